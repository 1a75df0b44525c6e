"""How dates and times are spelled, in English and Spanish."""

import polars as pl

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
_PART = "[0-9]{1,4}|[a-z]{3,10}"
_GAP = r"\.? del? |[.,]? |\.?[-/]|\."
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$"
DURATION = (
    r"^(?:(?<days>-?[0-9]{1,6}) days?,? \+?)?(?<hours>[0-9]{1,6}):(?<minutes>[0-5][0-9])"
    r"(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"
)
PATTERN = (
    f"(?i-u)^(?<a>{_PART})(?:{_GAP})(?<b>{_PART})(?:{_GAP})(?<c>[0-9]{{1,4}})"
    r"(?:(?:t|,? )(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:\.[0-9]+)?))?"
    r" ?(?:(?<half>[ap])\.? ?m\.?)?"
    r" ?(?:z|utc|(?<east>[-+])(?<zone_hours>[0-9]{2}):?(?<zone_minutes>[0-9]{2})?)?)?$"
)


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
    parts = cells.str.to_lowercase().str.extract_groups(PATTERN).struct.unnest()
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
        date = pl.concat_str("year", month, day, separator="-").str.to_date(
            "%Y-%m-%d", strict=False
        )
        return date.cast(pl.Datetime("us")) + pl.col("time")

    return parts.select(dmy=instant(False), mdy=instant(True))


def parse_durations(cells: pl.Series) -> pl.Series:
    """Parse tidy cells such as `08:30`, `30:00:00` or `1 day, 6:00:00`. Any other is null."""
    parts = cells.str.extract_groups(DURATION).struct.unnest()
    days, hours, minutes, seconds = (pl.col(name).cast(pl.Float64) for name in parts.columns)
    total = ((days.fill_null(0) * 24 + hours) * 60 + minutes) * 60 + seconds.fill_null(0)
    return parts.select((total * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))).to_series()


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
    return pl.when(valid).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))
