"""Parsing dates, for a file's column and for a frame's text alike. It needs polars."""

import polars as pl

from vecinos.data.tables.date_forms import DATE, FIRST_SHORT_YEAR, month_numbers, weekday_names

_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}[ T][0-9]{2}:[0-9]{2}:[0-5][0-9](?:\.[0-9]{1,6})?$"
ANY_DATE = f"(?i-u){DATE}"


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
    parts = cells.str.to_lowercase().str.extract_groups(ANY_DATE).struct.unnest()
    a, b, c, weekday = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("weekday")
    # Loading the names takes a while, so dates that are all digits do without.
    has_names = parts.select(pl.any_horizontal(a >= "a", b >= "a", weekday >= "a").any()).item()
    months = {name: str(n) for name, n in month_numbers().items()} if has_names else {"": ""}
    weekday = weekday.str.replace_many(["á", "é"], ["a", "e"])
    is_weekday = weekday.is_in(weekday_names() if has_names else [""]).fill_null(True)
    named_a, named_b = a.is_in(list(months)), b.is_in(list(months))
    year_first = (a.str.len_bytes() == 4) & ~named_a
    year = pl.when(year_first).then(a).otherwise(c)
    expanded = pl.when(year < str(FIRST_SHORT_YEAR)).then("20" + year).otherwise("19" + year)
    full_year = pl.when(year.str.len_bytes() == 4).then(year).when(year.str.len_bytes() == 2)
    # 1.2.10 is a version or a section number. A date with points and a short year is 01.02.10.
    version = pl.lit(cells.str.contains(r"^(?:[0-9]\.[0-9]+|[0-9]+\.[0-9])\.[0-9]{2}$"))
    year = pl.when(~version & is_weekday).then(full_year.then(expanded))
    parts = parts.with_columns(year=year, time=_time())

    def instant(month_first: bool) -> pl.Expr:
        swapped = named_a | (~year_first & ~named_b & month_first)
        month = pl.when(swapped).then(a).otherwise(b).replace(months)
        day = pl.when(year_first).then(c).when(swapped).then(b).otherwise(a)
        date = pl.concat_str("year", month, day, separator="-").str.to_date("%F", strict=False)
        return date.cast(pl.Datetime("us")) + pl.col("time")

    return parts.select(dmy=instant(False), mdy=instant(True))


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
    return pl.when(valid).then(as_duration(seconds))


def as_duration(seconds: pl.Expr) -> pl.Expr:
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us"))


def days_in_both_orders(cells: list[str]) -> pl.DataFrame:
    """Return what `parse_dates` does, as days since 1970."""
    instants = parse_dates(pl.Series(cells, dtype=pl.String))
    return instants.select(pl.all().dt.epoch("us") / 86_400e6)
