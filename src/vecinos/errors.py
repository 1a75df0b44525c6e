"""The one error and the one warning that users see, and the parts that messages share."""

import difflib
import errno
import inspect
import re
import sys
import warnings
from collections.abc import Collection, Iterable, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from vecinos import locales
from vecinos.phrase import N_, Phrase, join

# This only decides how messages spell options and count rows. No result depends on it.
on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)
# A warning skips the stack frames of these packages, to point at the line that the user wrote.
_NOT_THE_USERS = {"vecinos", "contextlib", "functools", "sklearn", "joblib"}
# These parameters have a flag with another name.
_FLAGS = {
    "column_weights": "--column-weight",
    "cv": "--folds",
    "groups": "--group",
    "n_neighbors": "-k",
}
_OS_REASONS = {
    errno.ENOENT: N_("No such file or directory"),
    errno.EACCES: N_("Permission denied"),
    errno.EPERM: N_("Operation not permitted"),
    errno.EEXIST: N_("File exists"),
    errno.EISDIR: N_("Is a directory"),
    errno.ENOTDIR: N_("Not a directory"),
    errno.ENAMETOOLONG: N_("File name too long"),
    errno.ELOOP: N_("Too many levels of symbolic links"),
    errno.ENOSPC: N_("No space left on device"),
    errno.EFBIG: N_("File too large"),
    errno.EROFS: N_("Read-only file system"),
    errno.EBUSY: N_("Device or resource busy"),
    errno.EMFILE: N_("Too many open files"),
    errno.EIO: N_("Input/output error"),
    errno.EADDRINUSE: N_("Address already in use"),
}


class Answer(NamedTuple):
    """One way to settle an ambiguous refusal."""

    label: str  # a `Phrase`, or the user's own text, such as a sheet's name
    options: dict[str, Any]  # what to add to the call, by the options' names in Python

    def spelled(self) -> str:
        """Write the options as this user would type them."""
        return spelled(", ", " ").join(option(*pair) for pair in self.options.items())


class VecinosError(ValueError):
    """A mistake in the user's data, files or options. Its message names the cause.

    It prints in the language in which it was raised, or in that of a `using_language` block.

    Attributes
    ----------
    message : str
        The message in English, whatever the language.
    question : str or None
        If the input was refused as ambiguous, what the user must decide, in English.
    answers : tuple
        The answers to `question`. Each has a `label`, and the `options` that settle it.

    Examples
    --------
    >>> import vecinos
    >>> vecinos.KNNRegressor(5).fit([[1], [2]], [4, 6])
    Traceback (most recent call last):
    vecinos.errors.VecinosError: k (n_neighbors) is 5, but the training table has only 2 rows...
    """

    def __init__(
        self,
        message: str = "",
        /,
        *,
        question: Phrase | None = None,
        answers: Iterable[Answer] = (),
        **values: Any,
    ) -> None:
        self.message = message if isinstance(message, Phrase) else N_(message, **values)
        self.question, self.answers = question, tuple(answers)
        # A traceback is printed after the `using_language` block that raised it has ended.
        self._language = locales.name_in_use()
        super().__init__(self.message)

    def __str__(self) -> str:
        language = locales.load(locales.in_block.get() or self._language)
        return (language or locales.ENGLISH).translate(self.message)


class VecinosWarning(UserWarning):
    """Something that vecinos decided on its own, and that the user should know.

    Examples
    --------
    >>> import warnings
    >>> import vecinos
    >>> with warnings.catch_warnings(action="ignore", category=vecinos.VecinosWarning):
    ...     model = vecinos.KNNRegressor(1).fit([[1], [2], [3]], [4, None, 6])
    """


def warn(warning: Warning) -> None:
    """Issue a Python warning that points at the user's line, and not at ours."""
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] in _NOT_THE_USERS:
        frame, depth = frame.f_back, depth + 1
    warnings.warn(warning, stacklevel=depth)


def spelled(in_python: str, as_flag: str) -> str:
    """Choose the wording that suits how this user calls vecinos: from Python, or as a command."""
    return as_flag if on_command_line.get() else in_python


def option_name(name: str) -> str:
    """Write an option's name: `folds_file` in Python, and `--folds-file` on the command line."""
    return spelled(name, flag_of(name))


def option(name: str, value: Any) -> str:
    """Write an option with its value, as this user would type it."""
    flag = flag_of(name)
    if isinstance(value, bool):
        flags = [flag if value else flag.replace("--", "--no-", 1)]
    elif name == "column_types":
        flags = [f"--{kind} {_as_argument(column)}" for column, kind in value.items()]
    else:
        values = value if isinstance(value, list) else ["none" if value is None else value]
        flags = [f"{flag} {_as_argument(str(one))}" for one in values]
    return spelled(f"{name}={value!r}", " ".join(flags))


def type_option(column: str, kind: str) -> str:
    return option("column_types", {column: kind})


def flag_of(name: str) -> str:
    return _FLAGS.get(name) or "--" + name.replace("_", "-")


def _as_argument(word: str) -> str:
    if re.fullmatch(r"\w[-\w]*|-[\d.]+", word):
        return word
    # Unlike a shell's quotes, `repr` shows control codes.
    return _in_quotes(word) if word.isprintable() else repr(word)


def as_command(words: Iterable[str]) -> str:
    """Join words into a line that this computer's shell splits into the same words."""
    return " ".join(w if re.fullmatch(r"[-\w+=:,./]+", w) else _in_quotes(w) for w in words)


def _in_quotes(word: str) -> str:
    # Windows' command prompt has no single quotes.
    if sys.platform != "win32":
        return "'" + word.replace("'", "'\\''") + "'"
    return '"' + re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') + '"'


def row_name(position: int) -> str:
    """Name a row in a message. Python counts rows from 0, and the command line from 1."""
    return N_("row {row}", row=position + on_command_line.get())


def listing(values: Iterable[object], most: int = 8) -> str:
    """List the first few values, quoted so that spaces and control codes show."""
    shown = [repr(str(value) if isinstance(value, str) else value) for value in values]
    return first_few(shown, most)


def first_few(names: Sequence[str], most: int = 12, total: int = 0) -> str:
    """Join the first few names, and count the rest. Give `total` if `names` is not all of them."""
    shown, rest = ", ".join(names[:most]), max(total, len(names)) - len(names[:most])
    return N_("{names} and {n:,} more", names=shown, n=rest) if rest else shown


def either(choices: Sequence[str]) -> str:
    """Join alternatives, as in "a, b or c"."""
    if len(choices) == 1:
        return choices[0]
    return N_("{first} or {last}", first=join(", ", choices[:-1]), last=choices[-1])


def any_of(answers: Sequence[Answer]) -> str:
    """Write the options of each answer, as the advice of a message."""
    return either([answer.spelled() for answer in answers])


def os_reason(error: OSError) -> str:
    """Say why the system refused, in words that can be translated if the cause is a common one."""
    return _OS_REASONS.get(error.errno or 0) or error.strerror or str(error)


def suggestion(wanted: object, names: Iterable[str]) -> str:
    """End a message about an unknown name with the nearest known one, or else with the choices."""
    by_fold = {name.casefold(): name for name in names}
    near = difflib.get_close_matches(str(wanted).casefold(), by_fold, n=1)
    if near:
        return N_("did you mean {name!r}?", name=by_fold[near[0]])
    return N_("choose from {choices}", choices=listing(by_fold.values(), 20))


def check_choice(option: str, value: object, choices: Collection[str | None]) -> None:
    if not isinstance(value, str | None) or value not in choices:
        advice: str = N_("choose from {choices}", choices=listing(choices, 20))
        if on_command_line.get():
            advice = suggestion(value, (choice or "none" for choice in choices))
        raise VecinosError(
            "unknown {option} {value!r}; {advice}", option=option, value=value, advice=advice
        )
