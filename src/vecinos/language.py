"""The language of results, and how it writes numbers.

Mark whole sentences, and pass their values by name:

    _("Scores on {name}: {share:.1%}", name=name, share=0.25)
    ngettext("{n:,} row voted.", "{n:,} rows voted.", n)

Numbers take Python's format specifications, and come out with the language's own marks. Each
language is one gettext catalogue in `locales`, read on first use. English needs neither a
catalogue nor Babel.
"""

import functools
import io
import os
import re
import string
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from gettext import GNUTranslations, NullTranslations
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from vecinos.errors import VecinosError
from vecinos.phrase import N_ as N_
from vecinos.phrase import Phrase

CATALOGUES = Path(__file__).parent / "locales"


class Language(NamedTuple):
    tag: str = "en"  # as in <html lang>
    translations: NullTranslations = NullTranslations()
    decimal: str = "."
    thousands: str = ","
    percent: str = "%"  # with the space before it, where one is written


ENGLISH = Language()
_default: Language | None = None  # `set_language` sets this for every thread.
_in_use: ContextVar[Language | None] = ContextVar("language", default=None)


def set_language(language: str | None) -> None:
    """Choose every thread's language for summaries, explanations, notices, plots and pages.

    Errors, JSON and the names of data columns stay in English.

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
    global _default
    _default = None if language is None else _load(str(language), "language")


def current() -> Language:
    chosen = _in_use.get() or _default
    return chosen or _load(os.environ.get("VECINOS_LANG") or "en", "VECINOS_LANG")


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
    token = _in_use.set(current() if language is None else _load(str(language), "language"))
    try:
        yield
    finally:
        _in_use.reset(token)


@functools.cache
def _load(name: str, option: str) -> Language:
    code, *rest = re.split(r"[-_]", re.split(r"[.@]", name.strip())[0].lower())  # es_MX.UTF-8
    if code == "en":
        return ENGLISH
    known = sorted(path.stem for path in CATALOGUES.glob("*.po"))
    if code not in known:
        choices = ", ".join(map(repr, ["en", *known]))
        raise VecinosError(f"unknown {option} {name!r}; choose from {choices}")

    from babel import Locale, localedata, numbers
    from babel.messages import mofile, pofile

    regional = "_".join([code, *map(str.upper, rest[-1:])])
    locale = Locale.parse(regional if localedata.exists(regional) else code)
    compiled = io.BytesIO()
    with (CATALOGUES / f"{code}.po").open("rb") as source:
        mofile.write_mo(compiled, pofile.read_po(source))
    return Language(
        tag=str(locale).replace("_", "-"),
        translations=GNUTranslations(io.BytesIO(compiled.getvalue())),
        decimal=numbers.get_decimal_symbol(locale),
        thousands=numbers.get_group_symbol(locale),
        percent=numbers.format_percent(0, locale=locale).lstrip("0"),
    )


def number(value: Any, spec: str = "") -> str:
    """Format a number with the language's separators. A value that rounds to zero has no sign."""
    text = format(value, spec)
    if text.startswith("-") and not text.strip("-0.%"):
        text = format(0.0, spec)
    return with_marks(text)


def with_marks(text: str) -> str:
    """Replace the separators of a number written in English with those of the current language."""
    language = current()
    marks = {".": language.decimal, ",": language.thousands, "%": language.percent}
    return text if language is ENGLISH else text.translate(str.maketrans(marks))


class _Formatter(string.Formatter):
    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, Phrase):
            value = _(value)
        # Without a specification a number may be a user's label, which stays as typed.
        return number(value, spec) if spec and isinstance(value, Real) else format(value, spec)


def joined(items: Iterable[str]) -> str:
    """Join items that hold decimals, with semicolons if the decimal mark is a comma."""
    return ("; " if current().decimal == "," else ", ").join(items)


def _(message: str, /, **values: Any) -> str:
    """Translate a message into the current language, and fill in its values."""
    if isinstance(message, Phrase):
        values, message = message.values | values, message.message
    return _Formatter().vformat(current().translations.gettext(message), (), values)


def pgettext(context: str, name: str) -> str:
    """Translate one of a set of names, such as the distances, for the given context."""
    return current().translations.pgettext(context, name)


def ngettext(singular: str, plural: str, n: int, /, **values: Any) -> str:
    """Translate the singular or the plural message, as suits `n`, which it can show as {n:,}."""
    message = current().translations.ngettext(singular, plural, int(n))
    return _Formatter().vformat(message, (), {"n": n, **values})
