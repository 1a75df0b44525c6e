"""How files spell missing values, numbers, dates and times, in English and Spanish."""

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

_SIGNS = r"(?:US\$|R\$|S/\.?|[$€£¥₡₲%]|EUR|USD|GBP|MXN|ARS|CLP|COP|PEN)"
_GAP = "[ \u00a0\u202f\u2009]"
_MINUS = "\\-\u2212"
_APOSTROPHES = "'\u2019"
UNIT = re.compile(
    r"[(\[].+[)\]]|[%€$]|[°º][CF]?|[kcm]?[gml][23²³]?|\w+/\w+|a[ñn]os|years|d[ií]as|days|euros?"
    r"|eur|usd|min|units?|unidades",
    re.IGNORECASE,
)

_MONTHS = (
    "january jan enero ene",
    "february feb febrero",
    "march mar marzo",
    "april apr abril abr",
    "may mayo",
    "june jun junio",
    "july jul julio",
    "august aug agosto ago",
    "september sep sept septiembre setiembre set",
    "october oct octubre",
    "november nov noviembre",
    "december dec diciembre dic",
)
_MONTH_NUMBERS = {name: str(n) for n, names in enumerate(_MONTHS, 1) for name in names.split()}
_DATE_PART = "[0-9]{1,4}|[a-z]{3,10}"
_DATE_GAP = r"\.? del? |[.,]? |\.?[-/]|\."
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$"
DURATION = (
    r"^(?:(?<days>-?[0-9]{1,6}) days?,? \+?)?(?<hours>[0-9]{1,6}):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"
)
# The parts `a`, `b` and `c` are the day, the month and the year, in an order not yet known.
DATE = (
    f"(?i-u)^(?<a>{_DATE_PART})(?:{_DATE_GAP})(?<b>{_DATE_PART})(?:{_DATE_GAP})(?<c>[0-9]{{1,4}})"
    r"(?:(?:t|,? )(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?:(?<half>[ap])\.? ?m\.?)?"
    r" ?(?:z|utc|(?<east>[-+])(?<zone_hours>[0-9]{2}):?(?<zone_minutes>[0-9]{2})?)?)?$"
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


def is_code_name(name: str, n_digits: int = 5) -> bool:
    """Return whether digits under this name are labels, such as postcodes.

    `CP` has meanings besides "código postal", so under it the numbers must have five digits.
    """
    words = " ".join(name_words(name))
    return bool(_CODE_NAME.fullmatch(words)) or (words in ("cp", "c p") and n_digits == 5)


def _number_pattern(mark: str) -> str:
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
    digits = re.sub(f"{_SIGNS}|[^-+0-9eE{marks[0]}]", "", cell).replace(",", ".")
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
        cell.str.replace_all(f"{_SIGNS}|{_GAP}|[(){_APOSTROPHES}{thousands}]", "")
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


def parse_dates(cells: pl.Series) -> pl.DataFrame:
    """Parse tidy cells twice: with the day first (`dmy`), and with the month first (`mdy`).

    A cell is null in a column whose order it does not fit, and the two columns agree wherever the
    spelling leaves no doubt. A time with a zone becomes UTC.
    """
    if len(cells) and cells.str.contains(_ISO).all():
        # A log may have millions of distinct times, all in this form, so it has a fast path.
        seconds = cells.str.replace("T", " ", literal=True)
        instants = seconds.str.to_datetime("%F %T%.f", time_unit="us", strict=False, cache=False)
        return pl.DataFrame({"dmy": instants, "mdy": instants})
    parts = cells.str.to_lowercase().str.extract_groups(DATE).struct.unnest()
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    named_a, named_b = a.is_in(list(_MONTH_NUMBERS)), b.is_in(list(_MONTH_NUMBERS))
    year_first = (a.str.len_bytes() == 4) & ~named_a
    year = pl.when(year_first).then(a).otherwise(c)
    expanded = pl.when(year < "69").then("20" + year).otherwise("19" + year)
    full_year = pl.when(year.str.len_bytes() == 4).then(year).when(year.str.len_bytes() == 2)
    # 1.2.10 is a version or a section number. A date with points and a short year is 01.02.10.
    version = pl.lit(cells.str.contains(r"^(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$"))
    parts = parts.with_columns(year=pl.when(~version).then(full_year.then(expanded)), time=_time())

    def instant(month_first: bool) -> pl.Expr:
        swapped = named_a | (~year_first & ~named_b & month_first)
        month = pl.when(swapped).then(a).otherwise(b).replace(_MONTH_NUMBERS)
        day = pl.when(year_first).then(c).when(swapped).then(b).otherwise(a)
        date = pl.concat_str("year", month, day, separator="-").str.to_date("%F", strict=False)
        return date.cast(pl.Datetime("us")) + pl.col("time")

    return parts.select(dmy=instant(False), mdy=instant(True))


def parse_durations(cells: pl.Series) -> pl.Series:
    """Parse tidy cells such as `08:30`, `30:00:00` or `1 day, 6:00:00`. Any other is null."""
    parts = cells.str.extract_groups(DURATION).struct.unnest()
    days, hours, minutes, seconds = (pl.col(name).cast(pl.Float64) for name in parts.columns)
    total = ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds.fill_null(0)
    return parts.select(_as_duration(total)).to_series()


def _time() -> pl.Expr:
    """Return the time since midnight in UTC, or null for an impossible time such as 25:61."""
    hour, minute, second, zone_hours, zone_minutes = (
        pl.col(name).cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "zone_hours", "zone_minutes")
    )
    valid = (hour < 24) & (minute < 60) & (second < 61)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p").cast(int) * 12)
    zone = (zone_hours * 60 + zone_minutes) * pl.when(pl.col("east") == "-").then(-1).otherwise(1)
    seconds = (hour * 60 + minute - zone) * 60 + second
    return pl.when(valid).then(_as_duration(seconds))


def _as_duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))
