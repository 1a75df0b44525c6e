"""Help and usage errors in the language in use. Typer has no way to translate its own words."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from typer.core import TyperCommand, TyperGroup

from vecinos import locales
from vecinos.phrase import N_

if TYPE_CHECKING:
    _Base = TyperCommand
else:
    _Base = object

_RICH_WORDS = {
    "DEFAULT_STRING": N_("[default: {}]"),
    "REQUIRED_LONG_STRING": N_("[required]"),
    "ARGUMENTS_PANEL_TITLE": N_("Arguments"),
    "OPTIONS_PANEL_TITLE": N_("Options"),
    "COMMANDS_PANEL_TITLE": N_("Commands"),
    "ERRORS_PANEL_TITLE": N_("Error"),
    "RICH_HELP": N_("Try [blue]'{command_path} {help_option}'[/] for help."),
}
# Typer's errors are matched against these, in order, to recover their values.
_USAGE_ERRORS = (
    N_("Missing command."),
    N_("Missing argument {name}."),
    N_("Missing option {name}."),
    N_("No such command {name}. Did you mean {names}?"),
    N_("No such command {name}."),
    N_("No such option: {name} (Possible options: {names})"),
    N_("No such option: {name}"),
    N_("Option {name} requires an argument."),
    N_("Option {name} does not take a value."),
    N_("Got unexpected extra argument(s) ({names})"),
    N_("Got unexpected extra arguments ({names})"),
    N_("Got unexpected extra argument ({names})"),
)
_ABOUT_SPACES = N_("Put quotes around a name that has spaces, and no space after a list's commas.")
# Typer's words for a value of the wrong type differ between its versions.
_BAD_VALUES = {
    "valid int": N_("Invalid value for {name}: it must be a whole number."),
    "valid (number|float)": N_("Invalid value for {name}: it must be a number, such as 0.5."),
    "": N_("Invalid value for {name}."),
}


def language_asked(arguments: Sequence[str]) -> str | None:
    """Find the language before the arguments are parsed, since parsing prints help and errors.

    A name that is no language is left for the command to refuse.
    """
    names = []
    for word, after in zip(arguments, [*arguments[1:], ""], strict=False):
        if word == "--":
            break
        flag, equals, value = word.partition("=")
        if flag == "--lang":
            names.append(value if equals else after)
    return next((name for name in reversed(names) if locales.load(name)), None)


def _language() -> locales.Language:
    """Commands are also made where no error can be shown, so an unknown language is English."""
    return locales.load(locales.name_in_use()) or locales.ENGLISH


def reword(command: Any, translate: Callable[[str], str]) -> None:
    """Pass each text in a command's help through `translate`."""

    def placeholders(metavar: str) -> str:
        return re.sub("[A-Z]{3,}", lambda word: translate(word[0]), metavar)

    for owner in (command, *command.params):
        for name in ("help", "rich_help_panel", "metavar", "options_metavar", "subcommand_metavar"):
            if (text := getattr(owner, name, None)) and isinstance(text, str):
                setattr(owner, name, placeholders(text) if "metavar" in name else translate(text))


def _set_rich_words() -> None:
    from typer import rich_utils

    for name, words in _RICH_WORDS.items():
        setattr(rich_utils, name, _language().translate(words))


def _usage_error(message: str) -> str:
    for template in _USAGE_ERRORS:
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.+)", re.escape(template))
        if found := re.fullmatch(pattern, message, re.DOTALL):
            return _language().translate(template, found.groupdict())
    for cause, template in _BAD_VALUES.items() if _language() is not locales.ENGLISH else ():
        if found := re.match(f"Invalid value for (?P<name>.+?): .*{cause}", message, re.DOTALL):
            return _language().translate(template, found.groupdict())
    return message


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Typer does not export the class of its usage errors.
        if hasattr(error, "format_message"):
            _set_rich_words()
            message = _usage_error(english := error.format_message())
            if english.startswith("Got unexpected extra"):
                message += f". {_language().translate(_ABOUT_SPACES)}"
            vars(error)["format_message"] = lambda: message
        raise


class _Translated(_Base):
    """Typer makes its commands anew on each call, so each is translated as it is made."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        reword(self, _language().translate)

    def get_help_option(self, ctx: Any) -> Any:
        option: Any = super().get_help_option(ctx)
        option.metavar = ""  # Typer would show --help as taking a <bool>.
        option.help = _language().translate(N_("Show this message and exit."))
        return option

    def format_usage(self, ctx: Any, formatter: Any) -> None:
        pieces = " ".join(self.collect_usage_pieces(ctx))
        formatter.write_usage(ctx.command_path, pieces, _language().translate(N_("Usage:")) + " ")

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _set_rich_words()
        super().format_help(ctx, formatter)


class Command(_Translated, TyperCommand):
    pass


class Group(_Translated, TyperGroup):
    def make_context(self, *arguments: Any, **options: Any) -> Any:
        with _translating_errors():
            return super().make_context(*arguments, **options)

    def invoke(self, ctx: Any) -> Any:
        with _translating_errors():
            return super().invoke(ctx)
