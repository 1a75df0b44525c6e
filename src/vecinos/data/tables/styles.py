"""How a column's owner wrote its values, so that results can write them in the same way.

A style holds marks, units and the order of a date's parts, and never a cell. Where it leaves a mark
or a word open, as a workbook does, that of the current language is used. `style_learning` finds the
style of some text.
"""

import datetime as dt
import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Context, Decimal
from functools import cache, cached_property
from typing import Any
from zoneinfo import ZoneInfo

from vecinos.data.tables.cells import EPOCH, MILLISECONDS_A_DAY
from vecinos.data.tables.units import with_unit
from vecinos.language import _, current

NUMBER = "{n}"  # This stands for the digits in the pattern of a number.
MOST_DECIMALS = 30
_FIELD = re.compile(r"\{([A-Za-z]+)\}")
_THOUSANDS = re.compile(r"\B(?=(?:[0-9]{3})+$)")
_AS_SPREADSHEETS_ROUND = Context(prec=100, rounding=ROUND_HALF_UP)


@dataclass(frozen=True)
class NumberStyle:
    """A number between a currency and a unit, as in `$1,250.50` or `(12) kg`."""

    positive: str = NUMBER
    negative: str = f"-{NUMBER}"
    decimal: str | None = None
    thousands: str | None = ""
    grouped_from: int = 1000  # Spanish writes 1250 beside 12.500.
    decimals_if_whole: int = 0
    least_decimals: int = 0
    most_decimals: int | None = None  # With None, nothing is rounded.
    mask: str = "0"  # The digits fill its zeros from the right, as in "00000" or "000-0000".

    @classmethod
    def of_unit(cls, symbol: str | None, decimals: int | None = None) -> "NumberStyle":
        """Return the style of numbers of which only the unit is known."""
        patterns = with_unit(NUMBER, symbol), with_unit(f"-{NUMBER}", symbol)
        return cls(*patterns, None, "", 1000, decimals or 0, decimals or 0, decimals)

    def write(self, value: float) -> str:
        digits = self._digits(abs(value))
        is_negative = value < 0 and digits.strip("0.,")
        return (self.negative if is_negative else self.positive).replace(NUMBER, digits)

    def with_unit(self, number: str) -> str:
        """Put the unit beside a number that is written already, and after any sign of it."""
        sign = number[:1] if number[:1] in "+-" else ""
        return sign + self.positive.removeprefix("+").replace(NUMBER, number[len(sign) :])

    @property
    def marks(self) -> tuple[str, str]:
        """The decimal mark, and the thousands mark that goes with it, even if no cell has that."""
        spoken = current()
        decimal = self.decimal or spoken.decimal
        usual = spoken.thousands if decimal == spoken.decimal else ".,".replace(decimal, "")
        return decimal, self.thousands or usual

    def _digits(self, size: float) -> str:
        decimal, thousands = self.marks
        text = str(size) if isinstance(size, int) else repr(float(size))
        if "n" in text or (size and not 1e-9 <= size < 1e21):
            return text.replace(".", decimal)
        if self.most_decimals is not None and "." in text:
            step = Decimal(1).scaleb(-max(min(self.most_decimals, MOST_DECIMALS), 0))
            text = f"{Decimal(text).quantize(step, context=_AS_SPREADSHEETS_ROUND):f}"
        elif "e" in text:
            text = f"{Decimal(text):f}"
        whole, _point, fraction = text.partition(".")
        fraction = fraction.rstrip("0")
        padded = self.least_decimals if fraction else self.decimals_if_whole
        fraction = fraction.ljust(min(padded, MOST_DECIMALS), "0")
        if self.thousands != "" and int(whole) >= self.grouped_from:
            whole = _THOUSANDS.sub(lambda _found: thousands, whole)
        elif self.mask != "0":
            whole = _masked(whole.lstrip("0") if fraction else whole, self.mask)
        return whole + decimal + fraction if fraction else whole


def _masked(digits: str, mask: str) -> str:
    left = list(digits)
    filled = [(left.pop() if left else "0") if one == "0" else one for one in reversed(mask)]
    return "".join([*left, *reversed(filled)])


@dataclass(frozen=True)
class DateStyle:
    """A date, whose `pattern` has a spreadsheet's codes in braces, as in `{dd}/{mm}/{yyyy}`.

    `{nn}` is the minutes, and `{date}` the language's own short date. Given a `language`, a name
    takes the letter case of its code, as in `{Mmm}`.
    """

    pattern: str = "{yyyy}-{mm}-{dd}"
    language: str | None = None  # of the names of months and weekdays
    zone: str | None = None  # a name such as Europe/Madrid, or an offset such as +02:00
    is_exact: bool = True  # A part that the pattern lacks is added if the value has it.

    def write(self, days: float) -> str:
        try:
            moment = EPOCH + dt.timedelta(milliseconds=round(days * MILLISECONDS_A_DAY))
            moment = moment.replace(tzinfo=dt.UTC).astimezone(self._zone)
        except (OverflowError, ValueError):
            return str(days)
        pattern, own = self.pattern, self.language
        if "{date}" in pattern:
            pattern = pattern.replace("{date}", _short_date(current().tag))
        if self.is_exact:
            if "{d}" not in pattern and "{dd}" not in pattern and moment.day != 1:
                pattern = DateStyle.pattern
            if "{nn}" not in pattern and (self.zone or moment.time() != dt.time()):
                pattern += " {hh}:{nn}" + " {zone}" * bool(self.zone)
            if "{ss}" not in pattern and (moment.second or moment.microsecond):
                pattern = pattern.replace("{nn}", "{nn}:{ss}")
            if "{fff}" not in pattern and moment.microsecond:
                pattern = pattern.replace("{ss}", "{ss}.{fff}")
        has_halves = "{a}" in pattern.lower()
        return _FIELD.sub(lambda code: _date_part(code[1], moment, own, has_halves), pattern)

    @cached_property
    def _zone(self) -> dt.tzinfo:
        with suppress(ValueError, KeyError, OSError):
            if self.zone and self.zone[0] in "+-":
                return dt.datetime.strptime(self.zone, "%z").tzinfo or dt.UTC
            return ZoneInfo(self.zone) if self.zone else dt.UTC
        return dt.UTC


def _date_part(code: str, moment: dt.datetime, own: str | None, has_halves: bool) -> str:
    spoken, is_as_in_cldr = own or current().tag, own is None
    hour = (moment.hour % 12 or 12) if has_halves else moment.hour
    numbers = {"d": moment.day, "m": moment.month, "h": hour, "n": moment.minute}
    numbers |= {"s": moment.second, "f": moment.microsecond // 1000, "y": moment.year}
    match plain := code.lower():
        case "mmm" | "mmmm":
            name = names_of("months", plain == "mmmm", spoken)[moment.month]
        case "ddd" | "dddd":
            name = names_of("days", plain == "dddd", spoken)[moment.weekday()]
        case "a":
            name = "a" if moment.hour < 12 else "p"
        case "th":
            last = 0 if moment.day in (11, 12, 13) else moment.day % 10
            return {1: "st", 2: "nd", 3: "rd"}.get(last, "th")
        case "zone":
            offset = moment.strftime("%z")
            return f"{offset[:3]}:{offset[3:5]}"
        case "yy":
            return f"{moment.year % 100:02}"
        case _:
            return str(numbers.get(plain[0], "")).zfill(len(code))
    if is_as_in_cldr and len(code) > 1:
        return name
    return name.upper() if code.isupper() else name.lower() if code.islower() else name.title()


@cache
def names_of(calendar: str, is_long: bool, spoken: str) -> dict[int, str]:
    """Return CLDR's names of the "months" or of the "days" of the week, by their numbers."""
    names = getattr(_locale(spoken), calendar)["format"]["wide" if is_long else "abbreviated"]
    # Files and spreadsheets cut every name to three letters, where CLDR has "sept".
    return {number: name if is_long else name[:3] for number, name in names.items()}


@cache
def _short_date(spoken: str) -> str:
    is_month_first = _locale(spoken).date_formats["short"].pattern.startswith("M")
    return "{m}/{d}/{yyyy}" if is_month_first else "{dd}/{mm}/{yyyy}"


def _locale(spoken: str) -> Any:
    from babel import Locale

    return Locale.parse(spoken, sep="-")


@dataclass(frozen=True)
class DurationStyle:
    """A length of time or a time of day, as in `{hh}:{nn}` or `{h}h {n}m`."""

    pattern: str = "{hh}:{nn}:{ss}"
    seconds_in_unit: int = 86_400  # A duration counts days, and `2h 50m` is a number of minutes.

    def write(self, value: float) -> str:
        seconds, thousandths = divmod(round(abs(value) * self.seconds_in_unit * 1000), 1000)
        parts = {"h": seconds // 3600, "n": seconds // 60 % 60, "s": seconds % 60}
        pattern = self.pattern
        if "{h" not in pattern:
            parts["n"] = seconds // 60
        if "{s" not in pattern and (parts["s"] or thousandths):
            pattern += ":{ss}" if ":" in pattern else " {s}s"
        fraction = f".{thousandths:03}".rstrip("0") if thousandths else ""

        def part(code: re.Match[str]) -> str:
            digits = str(parts.get(code[1][0], "")).zfill(len(code[1]))
            return digits + fraction * (code[1][0] == "s")

        return ("-" if value < 0 else "") + _FIELD.sub(part, pattern)


@dataclass(frozen=True)
class BooleanStyle:
    """The words for true and for false. Without them, they are a spreadsheet's."""

    true: str | None = None
    false: str | None = None

    def write(self, value: float) -> str:
        return (self.true or _("TRUE")) if value else (self.false or _("FALSE"))


Style = NumberStyle | DateStyle | DurationStyle | BooleanStyle
