"""Columns of a file's text: tidying them, and the words that mean a missing value or a code."""

import re

import polars as pl

from vecinos.data.tables.names import name_words
from vecinos.data.tables.spelling import TIDYING

# Among numbers, dates and booleans these mean "no value", in any letter case.
MISSING_NUMBERS = [
    *("", "?", "na", "n/a", "n.a.", "<na>", "#n/a", "#n/d", "n/d", "nd", "n.d.", "s/d"),
    *("nan", "nat", "null", "none"),
]
# Among labels only these do, since a word such as "None" may be a category.
MISSING_TEXT = ("", "?", "NA", "#N/A", "#N/D")
# A cell that this does not match is tidy already.
_UNTIDY = r"[^ -~]|^ | $|  "
_CODE_NAME = re.compile(
    r"(.* )?(zip|zip ?code|post ?code|postal|postal code|(?<!of )code)"
    r"|(.* )?c[oó]d(igo)? ?postal( .*)?|c[oó]d(igo)?( .*)?"
)


def tidy_all(cells: pl.Series) -> pl.Series:
    """Tidy a whole column, as `spelling.tidy` does one cell."""
    if not cells.str.contains(_UNTIDY).any():
        return cells
    for pattern, replacement in TIDYING.items():
        cells = cells.str.replace_all(pattern, replacement)
    return cells.str.strip_chars().str.normalize("NFC")


def as_words(column: pl.Series) -> pl.Series:
    """Return a column of any type as text. Whole numbers are written without a point."""
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    words = column.cast(pl.String)
    return words.str.strip_suffix(".0") if column.dtype.is_float() else words


def is_code_name(name: str, example: str) -> bool:
    """Return whether digits under this name are labels, such as postcodes.

    `CP` has meanings besides "código postal", so under it the `example` must have five digits.
    """
    words = " ".join(name_words(name))
    return bool(_CODE_NAME.fullmatch(words)) or (words in ("cp", "c p") and len(example) == 5)
