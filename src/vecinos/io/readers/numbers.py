"""How numbers are spelled. The patterns serve both Python's `re` and polars."""

import re

import polars as pl

_SIGNS = r"(?:US\$|R\$|S/\.?|[$€£¥₡₲%]|EUR|USD|GBP|MXN|ARS|CLP|COP|PEN)"
_GAP = "[ \u00a0\u202f\u2009]"
_MINUS = "\\-\u2212"
_APOSTROPHES = "'\u2019"
UNIT = re.compile(
    r"[(\[].+[)\]]|[%€$]|[°º][CF]?|[kcm]?[gml][23²³]?|\w+/\w+|a[ñn]os|years|d[ií]as|days|euros?"
    r"|eur|usd|min|units?|unidades",
    re.IGNORECASE,
)


def pattern(mark: str) -> str:
    """Return a pattern for a number with this decimal mark, and any grouping, currency or %."""
    point, thousands = re.escape(mark), re.escape("," if mark == "." else ".")
    groups = "|".join(f"(?:{gap}[0-9]{{3}})+" for gap in (thousands, _GAP, f"[{_APOSTROPHES}]"))
    digits = (
        f"(?:(?:[0-9]+(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
        f"|[1-9][0-9]{{0,2}}(?:{groups})(?:{point}[0-9]+)?)"
    )
    sign, before, after = f"[+{_MINUS}]", f"(?:{_SIGNS}{_GAP}?)", f"(?:{_GAP}?{_SIGNS})"
    return (
        f"^(?:(?:{sign}?{before}?|{before}{sign}){digits}{after}?"
        rf"|{before}?\({before}?{digits}{after}?\)|[-+]?(?i:inf|infinity))$"
    )


PATTERNS = {mark: pattern(mark) for mark in ".,"}
_COMPILED = {mark: re.compile(text) for mark, text in PATTERNS.items()}


def marks_that_fit(cell: str) -> str:
    """Return the decimal marks under which a cell is a number: "", ".", "," or ".,"."""
    return "".join(mark for mark, regex in _COMPILED.items() if regex.match(cell))


def rough_value(cell: str) -> float | None:
    """Read a number before the file's decimal mark is known, taking it for a point if that fits."""
    if not (marks := marks_that_fit(cell)):
        return None
    digits = re.sub(f"{_SIGNS}|[^-+0-9eE{marks[0]}]", "", cell).replace(",", ".")
    return float(digits) if digits.strip("-+") else None  # "inf" has no digits.


def same_number(marker: str, separator: str | None) -> str | None:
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
        # Points are spoilt first, or 12.500 would be read as 12.5 when it means 12500.
        if cells.str.contains(".", literal=True).any():
            cells = cells.str.replace_all(".", "_", literal=True)
        cells = cells.str.replace(",", ".", literal=True)
    return cells.cast(pl.Float64, strict=False).fill_nan(None)


def spelled_numbers(cells: pl.Series, mark: str) -> pl.Series:
    """Parse tidy cells as numbers, however they are spelled. The others become null."""
    cell = pl.first()
    thousands = "," if mark == "." else "."
    size = (
        cell.str.replace_all(f"{_SIGNS}|{_GAP}|[(){_APOSTROPHES}{thousands}]", "")
        .str.strip_chars_start("+-\u2212")
        .str.replace(",", ".", literal=True)
        .cast(pl.Float64, strict=False)
    )
    signed = pl.when(cell.str.contains(f"^[^0-9]*[({_MINUS}]")).then(-size).otherwise(size)
    number = pl.when(cell.str.contains(PATTERNS[mark])).then(signed)
    return cells.to_frame().select(number).to_series()


def whole_as_integers(column: pl.Series) -> pl.Series:
    """Return floats as integers, if all of them are whole and small enough to be exact."""
    if column.dtype != pl.Float64 or column.null_count() == len(column):
        return column
    if any(value is not None and not value.is_integer() for value in column.head(20).to_list()):
        return column
    whole = (column == column.floor()) & (column.abs() <= 2.0**53)
    return column.cast(pl.Int64) if whole.all() else column
