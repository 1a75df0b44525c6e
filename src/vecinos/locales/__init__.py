"""The languages, and which is in use. Each is a folder of gettext catalogues, read on first use.

English needs neither a catalogue nor Babel.
"""

import functools
import gettext
import json
import os
import re
import string
from collections.abc import Iterator
from contextvars import ContextVar
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

from vecinos.phrase import Phrase

CATALOGUES = Path(__file__).parent
_FIELD = re.compile(r'^(msg\S+) (".*"(?:\n".*")*)', re.MULTILINE)


class Translations:
    """All the catalogues of a folder, as one. A message that they lack stays in English."""

    def __init__(self, folder: Path | None = None) -> None:
        paths = sorted(folder.glob("*.po")) if folder else []
        self.forms = {key: forms for path in paths for key, forms in _entries(path)}
        header = self.forms.pop(("", ""), [""])[0]
        rule = re.search(r"plural=([^;]+)", header)
        self._form_for = gettext.c2py(rule[1]) if rule else lambda n: int(n != 1)

    def gettext(self, message: str) -> str:
        return self.pgettext("", message)

    def pgettext(self, context: str, message: str) -> str:
        return self.forms.get((context, message), [""])[0] or message

    def ngettext(self, singular: str, plural: str, n: int) -> str:
        forms = self.forms.get(("", singular))
        return (forms and forms[self._form_for(n)]) or (singular if n == 1 else plural)


def _entries(path: Path) -> Iterator[tuple[tuple[str, str], list[str]]]:
    """Read a .po file. Babel's reader takes several times as long, on every command."""
    fields = _FIELD.findall(path.read_text("utf-8"))
    texts = json.loads("[" + ",".join(text.replace('"\n"', "") for _, text in fields) + "]")
    context = ""
    for (field, _), text in zip(fields, texts, strict=True):
        if field == "msgctxt":
            context = text
        elif field == "msgid":
            forms: list[str] = []
            yield (context, text), forms
            context = ""
        elif field != "msgid_plural":
            forms.append(text)


class Language(NamedTuple):
    tag: str = "en"  # as in <html lang>
    translations: Translations = Translations()
    decimal: str = "."
    thousands: str = ","
    percent: str = "%"  # with the space before it, where one is written

    def translate(self, message: str, values: dict[str, Any] | None = None) -> str:
        """Translate a message or a `Phrase`, and fill in its values if it has any."""
        plural, values = None, values or {}
        if isinstance(message, Phrase):
            plural, values, message = message.plural, message.values | values, message.message
        if plural is None:
            template = self.translations.gettext(message)
        else:
            template = self.translations.ngettext(message, plural, int(values["n"]))
        return self.filled(template, values) if values else template

    def filled(self, template: str, values: dict[str, Any]) -> str:
        return _Formatter(self).vformat(template, (), values)

    def number(self, value: Any, spec: str = "") -> str:
        text = format(value, spec)
        if text.startswith("-") and not text.strip("-0.%"):
            text = format(0.0, spec)
        return self.with_marks(text)

    def with_marks(self, text: str) -> str:
        marks = {".": self.decimal, ",": self.thousands, "%": self.percent}
        return text if self is ENGLISH else text.translate(str.maketrans(marks))


class _Formatter(string.Formatter):
    def __init__(self, language: Language) -> None:
        self._language = language

    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, Phrase):
            value = self._language.translate(value)
        # Without a specification a number may be a user's label, which stays as typed.
        is_amount = spec and isinstance(value, Real)
        return self._language.number(value, spec) if is_amount else format(value, spec)


ENGLISH = Language()
default: str | None = None  # `set_language` sets this for every thread.
in_block: ContextVar[str | None] = ContextVar("language", default=None)


def name_in_use() -> str:
    return in_block.get() or default or os.environ.get("VECINOS_LANG") or "en"


def codes() -> list[str]:
    """List the languages that have catalogues."""
    return sorted({path.parent.name for path in CATALOGUES.glob("*/*.po")})


@functools.cache
def load(name: str) -> Language | None:
    """Return the language with a name such as "es", "es-MX" or "es_MX.UTF-8", if there is one."""
    code, *rest = re.split(r"[-_]", re.split(r"[.@]", name.strip())[0].lower())
    if code == "en":
        return ENGLISH
    if code not in codes():
        return None

    from babel import Locale, localedata, numbers

    regional = "_".join([code, *map(str.upper, rest[-1:])])
    locale = Locale.parse(regional if localedata.exists(regional) else code)
    return Language(
        tag=str(locale).replace("_", "-"),
        translations=Translations(CATALOGUES / code),
        decimal=numbers.get_decimal_symbol(locale),
        thousands=numbers.get_group_symbol(locale),
        percent=numbers.format_percent(0, locale=locale).lstrip("0"),
    )
