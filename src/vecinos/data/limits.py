"""The limits of `within`: how far a neighbour's value may lie from the query's."""

import datetime
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any

import numpy as np

from vecinos.data.columns import by_position
from vecinos.data.columns.base import Column
from vecinos.data.places import find_location, how_to_name_a_location
from vecinos.engine.distances.embedded import Haversine
from vecinos.engine.search.windows import Limited
from vecinos.errors import VecinosError, either, option_name, spelled
from vecinos.language import N_, Phrase

LOCATION = "location"
_DAYS = {"s": 1 / 86400, "min": 1 / 1440, "h": 1 / 24, "d": 1.0, "w": 7.0}
_MONTHS = {"mo": 1, "y": 12}  # These follow the calendar.
_KILOMETRES = {"m": 0.001, "km": 1.0, "mi": 1.609344}
_SPELLINGS = {
    word: unit
    for unit, words in {
        "s": "s sec second seconds segundo segundos",
        "min": "min minute minutes minuto minutos",
        "h": "h hour hours hora horas",
        "d": "d day days día días dia dias",
        "w": "w week weeks semana semanas",
        "mo": "mo month months mes meses",
        "y": "y yr year years año años",
        "m": "m metre metres meter meters metro metros",
        "km": "km kilometre kilometres kilometer kilometers kilómetro kilómetros",
        "mi": "mi mile miles milla millas",
    }.items()
    for word in words.split()
}
# A comma is a decimal mark, unless three digits follow it and it may separate thousands.
_AMOUNT = re.compile(
    r"\s*((?:\d+(?:\.\d*|,(?!\d{3}\b|\d{3}\D)\d+)?|\.\d+)(?:e[-+]?\d+)?)\s*(.*?)\s*"
)
# A value at the limit is within it, although 0.1 + 0.2 is not quite 0.3. This is a few roundings.
_SLACK = 1e-15
_MOST_MONTHS = 12 * 10**6  # More would overflow a date, and exclude nothing more.


@dataclass(frozen=True)
class Limit:
    """A limit on one column or, for a location, on its latitude and longitude."""

    columns: tuple[int, ...]
    amount: float
    unit: str  # "" for the column's own, "%" of the query's value, or a duration's or a length's

    @property
    def is_location(self) -> bool:
        return len(self.columns) == 2

    @property
    def text(self) -> str:
        """The limit as a user would type it."""
        return f"{self.amount:.15g}{self.unit}"

    def name_in(self, names: Sequence[str]) -> str | None:
        return None if self.is_location else names[self.columns[0]]

    def check(self, column: Column) -> None:
        """Raise an error unless the limit suits the kind of its column, or of one of the two."""
        unit, name = self.unit, column.name
        wanted: tuple[str, ...]
        if self.is_location:
            suits, holds = unit in _KILOMETRES, N_("a location")
            name, wanted = LOCATION, (N_("a distance"), "2km", "500m", "1mi")
        elif column.is_date:
            suits = unit in _DAYS or (unit in _MONTHS and self.amount * _MONTHS[unit] % 1 == 0)
            holds, wanted = N_("dates"), (N_("a duration, with months whole"), "365d", "6mo", "1y")
        elif column.is_temporal:
            suits, holds = unit in (*_DAYS, "%"), N_("durations")
            wanted = N_("a duration or a percentage"), "2h", "3d", "20%"
        elif column.measured_as == "ordinal":
            suits, holds, wanted = not unit, N_("ordered levels"), (N_("a number of steps"), "1")
        elif column.measured_as == "numeric":
            suits, holds = unit in ("", "%", _unit_of(column.symbol or "")), N_("numbers")
            wanted = N_("an amount in the column's own unit, or a percentage"), "10", "20%"
        else:
            raise VecinosError(
                "{within} names {name!r}, which holds categories with no order; to match them, "
                "name it in {same}",
                within=option_name("within"),
                name=name,
                same=option_name("same"),
            )
        if not suits:
            raise VecinosError(
                "{option} is the wrong kind of limit for {holds}; give {wanted}, such as "
                "{examples}",
                option=_as_typed(name, self.text),
                holds=holds,
                wanted=wanted[0],
                examples=reduce(lambda a, b: either([a, b]), wanted[1:]),
            )

    def reach(self, values: np.ndarray, column: Column) -> tuple[np.ndarray, np.ndarray]:
        """Return the ends of the interval around each of a column's values."""
        if column.is_date and self.unit in _MONTHS:
            months = int(min(self.amount * _MONTHS[self.unit], _MOST_MONTHS))
            return _months_later(values, -months), _months_later(values, months)
        reach: np.ndarray | float
        if self.unit == "%":
            reach = abs(values) * (self.amount / 100)
        else:
            reach = self.amount * (_DAYS[self.unit] if column.is_temporal else 1.0)
        return values - reach, values + reach

    @property
    def chord(self) -> float:
        """The straight line, through a globe of radius 1, between places at a location's limit."""
        angle = self.amount * _KILOMETRES[self.unit] / Haversine.radius
        return 2 * math.sin(min(angle, math.pi) / 2) + 4 * _SLACK


def limits_named(within: Any, location: Any, names: list[str]) -> tuple[Limit, ...]:
    """Return the limits that the user gave, in the order of their columns and a location's last."""
    if within is None:
        return ()
    option = option_name("within")
    if not isinstance(within, Mapping):
        raise VecinosError(
            "{option} must be a dict from column names to limits, such as {{'sqft': '20%'}}; got "
            "{within!r}",
            option=option,
            within=within,
        )
    given = {key: _parsed(key, limit) for key, limit in within.items()}
    of_place: tuple[Limit, ...] = ()
    if any(means_the_place(key, limit, names) for key, limit in within.items()):
        if (found := find_location(location, names)) is None:
            raise VecinosError(
                "{option} limits the location, but the columns' names do not show one latitude "
                "and one longitude; name them, as in {example}",
                option=option,
                example=how_to_name_a_location(),
            )
        of_place = (Limit(found, *given.pop(LOCATION)),)
    by_column = sorted(by_position(given, names, option).items())
    return (*(Limit((at,), *limit) for at, limit in by_column), *of_place)


def means_the_place(key: Any, limit: Any, names: Iterable[str]) -> bool:
    """Return whether a limit is on the place. A length is, even if a column has that name too."""
    return key == LOCATION and (LOCATION not in names or _parsed(key, limit)[1] in _KILOMETRES)


def as_text(limit: Any) -> Any:
    """Return a limit that was given as a duration in the form of text, and any other as it is."""
    if isinstance(limit, np.timedelta64) and np.datetime_data(limit.dtype)[0] in "YM":
        return f"{limit.astype('m8[M]').astype(int)}mo"
    if isinstance(limit, np.timedelta64 | datetime.timedelta):
        seconds = float(np.timedelta64(limit) / np.timedelta64(1, "s"))
        return f"{seconds / 86400:.0f}d" if seconds % 86400 == 0 else f"{seconds!r}s"
    return limit


def _parsed(key: Any, given: Any) -> tuple[float, str]:
    amount, unit, limit = math.nan, "", as_text(given)
    if isinstance(limit, Real) and not isinstance(limit, bool):
        amount = float(limit)
    elif isinstance(limit, str) and (match := _AMOUNT.fullmatch(limit)):
        amount, unit = float(match[1].replace(",", ".")), _unit_of(match[2])
    if not 0 <= amount < math.inf or re.match(r"[\d.,]", unit):
        raise VecinosError(
            "{option} is not a limit; give an amount of 0 or more, with no separator of "
            "thousands, such as 1500, 20%, 365d or 2km",
            option=_as_typed(key, given),
        )
    return amount, unit


def _unit_of(text: str) -> str:
    return _SPELLINGS.get(text.lower(), text)


def _as_typed(name: Any, limit: Any) -> str:
    return spelled(f"within={{{name!r}: {limit!r}}}", f"--within {name}={limit}")


def described_limit(name: str | None, text: str) -> Phrase:
    """Put a limit in words that complete "rows with ...". A location has no `name`."""
    number, unit = _parsed(name, text)
    amount: Any = int(number) if number.is_integer() else number
    if name is None:
        return N_("a location within {amount:,}{unit}", amount=amount, unit=unit)
    return N_("{column!r} within {amount:,}{unit}", column=name, amount=amount, unit=unit)


def limited(
    limits: Sequence[Limit], columns: Sequence[Column], cells: Mapping[int, np.ndarray]
) -> Limited:
    """Return some rows' limited values and their windows. `cells` has each column's values."""
    parts, chord = [], -1.0
    for limit in limits:
        if limit.is_location:
            north, east = (np.radians(cells[at]) for at in limit.columns)
            to_axis, chord = np.cos(north), limit.chord
            axes = to_axis * np.cos(east), to_axis * np.sin(east), np.sin(north)
            parts += [(axis, axis - chord, axis + chord) for axis in axes]
        else:
            at = limit.columns[0]
            # An ordered level that training never saw is infinity, but has no place in the order.
            own = np.where(np.isinf(cells[at]), np.nan, cells[at])
            with np.errstate(over="ignore"):
                parts.append((own, *limit.reach(own, columns[at])))
    values, lows, highs = map(np.column_stack, zip(*parts, strict=True))
    slack = np.maximum(abs(lows), abs(highs)) * _SLACK + 1e-300
    return Limited(values, lows - slack, highs + slack, chord)


def _months_later(days: np.ndarray, months: int) -> np.ndarray:
    """Move dates by whole months. The 31st becomes the last day of a shorter month."""
    whole = np.floor(np.nan_to_num(days))
    starts = whole.astype("M8[D]").astype("M8[M]")
    first, moved, next_first = (
        (starts + step).astype("M8[D]").astype(float) for step in (0, months, months + 1)
    )
    return np.minimum(moved + whole - first, next_first - 1) + (days - whole)
