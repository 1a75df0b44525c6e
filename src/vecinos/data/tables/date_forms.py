"""The shapes of dates in English and Spanish. The names of months and weekdays are CLDR's."""

import datetime as dt
import re
from functools import cache

from vecinos.data.tables.spelling import without_accents

_PART = "[0-9]{1,4}|[a-z]{3,10}"
_GAP = r"(?:st|nd|rd|th|º)?(?:\.? (?:del?|of) |[.,]? |\.?[-/]|\.)"
# The parts `a`, `b` and `c` are the day, the month and the year, in an order not yet known. The
# pattern is for text in lower case, and serves both Python's `re` and polars.
DATE = (
    r"^(?:(?P<weekday>(?:[a-z]|á|é|Á|É){3,9})\.?,? )?"
    f"(?P<a>{_PART}){_GAP}(?P<b>{_PART}){_GAP}(?P<c>[0-9]{{1,4}})"
    r"(?:(?:t|,? (?:at |a las? )?)(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    r"(?::(?P<second>[0-9]{2}(?:\.[0-9]+)?))? ?(?:(?P<half>[ap])\.? ?m\.?)? ?(?:z|utc|gmt)?"
    r"(?:(?P<east>[-+])(?P<zone_hours>[01]?[0-9]):?(?P<zone_minutes>[0-9]{2})?)?)?$"
)
_YEAR = "(?P<year>(?:1[89]|2[01])[0-9]{2})"
_MONTHS = [
    re.compile(pattern).fullmatch
    for pattern in (
        f"{_YEAR}[-/m](?P<month>[0-9]{{2}})",
        f"{_YEAR}[-/ ](?P<month>[a-z]{{3,10}})\\.?",
        f"(?P<month>[0-9]{{1,2}})[-/]{_YEAR}",
        f"(?P<month>[a-z]{{3,10}})\\.?(?:[-/]|,? | del? |){_YEAR}",
        # After a mere space, as in "Mar 24", two digits are more often a day.
        r"(?P<month>[a-z]{3,10})\.?(?:[-/]| ?')(?P<year>[0-9]{2})",
    )
]
FIRST_SHORT_YEAR = 69  # Years of two digits run from 1969 to 2068.


def _names(calendar: str) -> dict[str, int]:
    """Map each plain name of a month or a weekday, long or short, to its number."""
    from babel import Locale

    return {
        without_accents(name).lower().rstrip("."): number
        for locale in ("en", "es", "es_PE")  # Peru writes "setiembre".
        for width in ("wide", "abbreviated")
        for number, name in getattr(Locale.parse(locale), calendar)["format"][width].items()
    }


@cache
def month_numbers() -> dict[str, int]:
    return _names("months")


@cache
def weekday_names() -> list[str]:
    return [*_names("days"), "tues", "thur", "thurs"]


def has_date_shape(text: str) -> bool:
    return bool(re.match(DATE, text.lower()))


def month_start(text: str) -> dt.date | None:
    """Return the first day of a month such as `2023-01`, `ene-23` or `March 2024`, or None."""
    if len(text) > 24 or not (
        found := next(filter(None, (m(text.lower()) for m in _MONTHS)), None)
    ):
        return None
    month, year = found["month"], int(found["year"])
    number = int(month) if month.isdigit() else month_numbers().get(month, 0)
    if year < 100:
        year += 1900 if year >= FIRST_SHORT_YEAR else 2000
    return dt.date(year, number, 1) if 1 <= number <= 12 else None
