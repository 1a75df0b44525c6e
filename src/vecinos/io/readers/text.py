"""The rules for text: what is tidied away, what is missing, and which spellings are one."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from vecinos.data.names import name_words
from vecinos.data.schema import Level, level_key
from vecinos.data.words import yes_or_no

# Among numbers, dates and booleans these mean "no value", in any letter case.
MISSING_NUMBERS = [
    *("", "?", "na", "n/a", "n.a.", "<na>", "#n/a", "#n/d", "n/d", "nd", "n.d.", "s/d"),
    *("nan", "nat", "null", "none"),
]
MISSING_TEXT = ("", "?", "NA", "#N/A", "#N/D")
BOOLEANS = {"true": True, "verdadero": True, "false": False, "falso": False}

_TIDYING = {
    "[\x00\u200b\ufeff]": "",
    "[ \u00a0\u2007\u2009\u202f]+": " ",
    "\r\n?": "\n",
}
_UNTIDY = r"[^ -~]|^ | $|  "
_CODE_NAME = re.compile(
    r"(.* )?(zip|zip ?code|post ?code|postal|postal code|(?<!of )code)"
    r"|(.* )?c[oó]d(igo)? ?postal( .*)?|c[oó]d(igo)?( .*)?"
)


def tidy(cell: str) -> str:
    """A cell without stray spaces, in one Unicode form."""
    for found, put in _TIDYING.items():
        cell = re.sub(found, put, cell)
    return unicodedata.normalize("NFC", cell.strip())


def tidy_all(cells: pl.Series) -> pl.Series:
    """`tidy`, for a column."""
    if not cells.str.contains(_UNTIDY).any():
        return cells
    for found, put in _TIDYING.items():
        cells = cells.str.replace_all(found, put)
    return cells.str.strip_chars().str.normalize("NFC")


def as_words(column: pl.Series) -> pl.Series:
    """A column of any type as text, with whole numbers written without a point."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    words = column.cast(pl.String)
    return words.str.strip_suffix(".0") if column.dtype.is_float() else words


def is_code_name(name: str, example: str) -> bool:
    """Whether digits under this name are labels. `CP` has other meanings, so it needs five."""
    words = " ".join(name_words(name))
    return bool(_CODE_NAME.fullmatch(words)) or (words in ("cp", "c p") and len(example) == 5)


def case_is_noise(word: str) -> bool:
    """In a short code such as `Aa`, letter case may be the meaning."""
    return sum(map(str.isalpha, word)) >= 4 or yes_or_no(word) is not None


class Levels:
    """Finds which of the known categories a cell means."""

    def __init__(self, levels: Iterable[Level]) -> None:
        self.names = [level_key(level) for level in levels]
        self._exact = {tidy(name): name for name in self.names} | {n: n for n in self.names}
        answers = [yes_or_no(name) for name in self.names]
        self._yes_no = len(answers) == 2 and set(answers) == {True, False}
        self._loose: dict[object, list[str]] = defaultdict(list)
        for name in self.names:
            self._loose[self._loose_key(tidy(name))].append(name)

    def _loose_key(self, word: str) -> object:
        """What survives a change of case or dialect, or a spreadsheet's loss of leading zeros."""
        word = word.strip("'")  # Weka's quotes
        if self._yes_no and (answer := yes_or_no(re.sub("[.,]0+$", "", word))) is not None:
            return ("answer", answer)
        if number := re.fullmatch("(-?)0*([0-9]+)(?:[.,]([0-9]*?)0*)?", word):
            return number.groups("")
        if word.casefold() in BOOLEANS:
            return BOOLEANS[word.casefold()]
        return word.casefold() if case_is_noise(word) else word

    def spelling(self, word: str) -> str | None:
        """The known spelling; None for a missing value; the word itself if it is new."""
        if word in self._exact or (word := tidy(word)) in self._exact:
            return self._exact[word]
        if word in MISSING_TEXT or (self._yes_no and word.lower() in MISSING_NUMBERS):
            return None
        alike = self._loose.get(self._loose_key(word), [])
        return alike[0] if len(alike) == 1 else word
