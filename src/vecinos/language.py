"""The language of results and errors, and how it writes numbers.

Mark whole sentences, and pass their values by name:

    _("Scores on {name}: {share:.1%}", name=name, share=0.25)
    ngettext("{n:,} row voted.", "{n:,} rows voted.", n)

Numbers take Python's format specifications, and come out with the language's own marks.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from vecinos import locales
from vecinos.errors import VecinosError, listing
from vecinos.locales import ENGLISH as ENGLISH
from vecinos.locales import Language
from vecinos.phrase import N_ as N_
from vecinos.phrase import Nn_ as Nn_
from vecinos.phrase import Phrase as Phrase


def set_language(language: str | None) -> None:
    """Choose every thread's language for summaries, explanations, notices, errors, plots and pages.

    JSON and the names of data columns stay in English.

    Parameters
    ----------
    language : str or None
        "en" or "es". A region, as in "es-MX", sets how numbers are written. None goes back to
        the environment variable VECINOS_LANG, or to English without it.

    Examples
    --------
    >>> import vecinos
    >>> vecinos.set_language("es")
    >>> vecinos.set_language(None)
    """
    locales.default = None if language is None else _checked(str(language), "language").tag


def current() -> Language:
    return _checked(locales.name_in_use(), "VECINOS_LANG")


@contextmanager
def using_language(language: str | None) -> Iterator[None]:
    """Choose the language of this thread or asyncio task, until the block ends.

    Parameters
    ----------
    language : str or None
        As in `set_language`, which it overrides. None keeps the current language.

    Examples
    --------
    >>> import vecinos
    >>> with vecinos.using_language("es"):
    ...     print(vecinos.check_table([[1], [2]]))
    Nada que revisar en 2 filas.
    """
    chosen = current() if language is None else _checked(str(language), "language")
    token = locales.in_block.set(chosen.tag)
    try:
        yield
    finally:
        locales.in_block.reset(token)


def _checked(name: str, option: str) -> Language:
    language = locales.load(name)
    if language is None:
        raise VecinosError(
            "unknown {option} {value!r}; choose from {choices}",
            option=option,
            value=name,
            choices=listing(["en", *locales.codes()]),
        )
    return language


def number(value: Any, spec: str = "") -> str:
    """Format a number with the language's separators. A value that rounds to zero has no sign."""
    return current().number(value, spec)


def with_marks(text: str) -> str:
    """Replace the separators of a number written in English with those of the current language."""
    return current().with_marks(text)


def joined(items: Iterable[str]) -> str:
    """Join items that hold decimals, with semicolons if the decimal mark is a comma."""
    return ("; " if current().decimal == "," else ", ").join(items)


def _(message: str, /, **values: Any) -> str:
    """Translate a message into the current language, and fill in its values."""
    return current().translate(message, values)


def pgettext(context: str, name: str) -> str:
    """Translate one of a set of names, such as the distances, for the given context."""
    return current().translations.pgettext(context, name)


def ngettext(singular: str, plural: str, n: int, /, **values: Any) -> str:
    """Translate the singular or the plural message, as suits `n`, which it can show as {n:,}."""
    language = current()
    template = language.translations.ngettext(singular, plural, int(n))
    return language.filled(template, {"n": n, **values})
