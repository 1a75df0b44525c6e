"""How files spell missing values, numbers and times, in English and Spanish."""

import re

import polars as pl

from vecinos.data.tables.dates import as_duration
from vecinos.data.tables.numbers import APOSTROPHES, GAP, digits_pattern
from vecinos.data.tables.spelling import TIDYING

# Among labels only these mean "no value", since a word such as "None" may be a category.
MISSING_TEXT = ("", "?", "NA", "#N/A", "#N/D")
# A cell that this does not match is tidy already.
_UNTIDY = r"[^ -~]|^ | $|  "

# A number with one of these signs is read in polars. Any other unit is left to `vecinos.data`.
SIGNS = r"(?:US\$|R\$|S/\.?|[$€£¥₡₲%]|EUR|USD|GBP|MXN|ARS|CLP|COP|PEN)"
_MINUS = "\\-\u2212"
UNIT = re.compile(
    r"[(\[].+[)\]]|[%€$]|[°º][CF]?|[kcm]?[gml][23²³]?|\w+/\w+|a[ñn]os|years|d[ií]as|days|euros?"
    r"|eur|usd|min|units?|unidades",
    re.IGNORECASE,
)

DURATION = (
    r"^(?:(?<days>-?[0-9]{1,6}) days?,? \+?)?(?<hours>[0-9]{1,6}):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"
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


def _number_pattern(mark: str) -> str:
    """Return a pattern for a number with this decimal mark, and any grouping, currency or %."""
    digits = digits_pattern(mark)
    sign, before, after = f"[+{_MINUS}]", f"(?:{SIGNS}{GAP}?)", f"(?:{GAP}?{SIGNS})"
    # A hyphen that touches letters is part of a code, as in COP-21.
    symbol = f"(?:(?:US|R)?[$€£¥₡₲%]|S/[.]?|{SIGNS}{GAP})"
    return (
        f"^(?:(?:{sign}?{before}?|{symbol}{sign}){digits}{after}?"
        rf"|{before}?\({before}?{digits}{after}?\)|[-+]?(?i:inf|infinity))$"
    )


# These patterns, by decimal mark, serve both Python's `re` and polars.
NUMBER = {mark: _number_pattern(mark) for mark in ".,"}
ANY_NUMBER = "|".join(NUMBER.values())
_COMPILED = {mark: re.compile(pattern) for mark, pattern in NUMBER.items()}


def marks_that_fit(cell: str) -> str:
    """Return the decimal marks under which a cell is a number: "", ".", "," or ".,"."""
    return "".join(mark for mark, regex in _COMPILED.items() if regex.match(cell))


def rough_value(cell: str) -> float | None:
    """Read a number before the file's decimal mark is known, taking it for a point if that fits."""
    if not (marks := marks_that_fit(cell)):
        return None
    digits = re.sub(f"{SIGNS}|[^-+0-9eE{marks[0]}]", "", cell).replace(",", ".")
    return float(digits) if digits.strip("-+") else None  # "inf" has no digits.


def marker_pattern(marker: str, separator: str | None) -> str | None:
    """Return a pattern for all spellings of a missing marker such as -999, if it is a number."""
    if not (found := re.fullmatch("(-?[0-9]+)(?:[.,]([0-9]*?)0*)?", marker)):
        return None
    if found[2]:
        return f"^{found[1]}[.,]{found[2]}0*$"
    # Three zeros count only after the usual decimal mark, since the other may mark thousands.
    usual = "," if separator == ";" else "[.]"
    return f"^{found[1]}(?:[.,](?:0{{1,2}}|0{{4,}})|{usual}000)?$"


def plain_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Parse the cells that are bare numbers, at the speed of a cast. The others become null."""
    if mark == ",":
        # A cell with a point must fail the cast, since 12.500 means 12500 here and not 12.5.
        if cells.str.contains(".", literal=True).any():
            cells = cells.str.replace_all(".", "_", literal=True)
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False).fill_nan(None)


def spelled_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Parse tidy cells as numbers, however they are spelled. The others become null."""
    cell = pl.first()
    thousands = "," if mark == "." else "."
    magnitude = (
        cell.str.replace_all(f"{SIGNS}|{GAP}|[(){APOSTROPHES}{thousands}]", "")
        .str.strip_chars_start("+-\u2212")
        .str.replace(",", ".", literal=True)
        .cast(pl.Float64, strict=False)
    )
    is_negative = cell.str.contains(f"^[^0-9]*[({_MINUS}]")  # Accountants write -12 as (12).
    signed = pl.when(is_negative).then(-magnitude).otherwise(magnitude)
    number = pl.when(cell.str.contains(NUMBER[mark])).then(signed)
    return cells.to_frame().select(number).to_series()


def whole_as_integers(column: pl.Series) -> pl.Series:
    """Return floats as integers, if all of them are whole and small enough to be exact."""
    if column.dtype != pl.Float64 or column.null_count() == len(column):
        return column
    if any(value is not None and not value.is_integer() for value in column.head(20).to_list()):
        return column
    whole = (column == column.floor()) & (column.abs() <= 2.0**53)
    return column.cast(pl.Int64) if whole.all() else column


def parse_durations(cells: pl.Series) -> pl.Series:
    """Parse tidy cells such as `08:30`, `30:00:00` or `1 day, 6:00:00`. Any other is null."""
    parts = cells.str.extract_groups(DURATION).struct.unnest()
    days, hours, minutes, seconds = (pl.col(name).cast(pl.Float64) for name in parts.columns)
    total = ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds.fill_null(0)
    return parts.select(as_duration(total)).to_series()
