"""The order of the rows in time, in whichever form the table holds it."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.tables.names import is_month_of, is_year_name, period_named

_YEARS = (1600, 2200)
_EPOCH_SECONDS = (6e8, 2.3e9)  # These run from 1989 to 2042.
_DAYS_A_YEAR, _SECONDS_A_DAY = 365.2425, 86_400
# A column named for a month or a day counts them only if it goes beyond the calendar's own cycle.
_CYCLES = {"year": 0, "month": 12, "day": 31}


class Order(NamedTuple):
    """The order of the rows in time."""

    name: str
    columns: tuple[str, ...]  # The column that gives the time, and then any month of its year.
    times: np.ndarray  # Each training row's time, or NaN.
    has_periods: bool = True  # A bare counter may be a rank, whose rows come in no periods.

    def times_of(self, values_in: Callable[[str], np.ndarray]) -> np.ndarray:
        """Return the times of other rows, given a way to get their values in a named column."""
        first, *month = map(values_in, self.columns)
        return 12 * first + month[0] if month else first


def calendar_year(name: str, numbers: np.ndarray) -> float | None:
    """Return the middle year of whole numbers, if they are years, yyyymm, yyyymmdd or epochs."""
    low, middle, high = numbers.min(), float(np.median(numbers)), numbers.max()
    if _YEARS[0] <= low <= high <= _YEARS[1]:
        is_named = is_year_name(name) or "year" in name.lower()
        return middle if is_named else None
    for per_year, cycles in ((100, [(1, 12)]), (10_000, [(100, 12), (1, 31)])):
        if _YEARS[0] <= low // per_year <= high // per_year <= _YEARS[1]:
            parts = ((numbers // unit % 100, most) for unit, most in cycles)
            is_valid = all(((part >= 1) & (part <= most)).all() for part, most in parts)
            return middle / per_year if is_valid else None
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EPOCH_SECONDS[0] <= low / per_second < high / per_second <= _EPOCH_SECONDS[1]:
            return 1970 + middle / per_second / _SECONDS_A_DAY / _DAYS_A_YEAR
    return None


def holds_times(name: str, numbers: np.ndarray) -> bool:
    """Return whether some whole numbers, with their column's least and greatest, are times."""
    if (period := period_named(name)) and numbers.max() > _CYCLES[period]:
        return True
    return calendar_year(name, numbers) is not None


def find_order(dataset: Dataset, names: Collection[str]) -> Order | None:
    """Return the order that one of the named columns gives the rows, unless the user gave one.

    Of several times the latest is taken, since a sale comes after the house was built, and a visit
    after the patient was born. A counter serves only where there is no calendar.
    """
    if dataset.time is not None:
        return None
    schema, found = dataset.schema, []
    values = {
        schema.columns[at].name: dataset.first_coordinate(at)
        for at in schema.dates
        if schema.columns[at].name in names
    }
    for column in schema.columns:
        if not (column.orders_rows and column.name in values):
            continue
        name, cells = column.name, values[column.name]
        if not len(filled := cells[~np.isnan(cells)]):
            continue
        months = [one for one in values if is_month_of(one, name) and _are_months(values[one])]
        order = Order(name, (name, *months[:1]), cells)
        order = order._replace(times=order.times_of(values.__getitem__))
        if column.is_date:
            year = 1970 + np.median(filled) / _DAYS_A_YEAR
        elif column.levels:
            year = int(str(column.levels[int(np.median(filled))])[:4])
        else:
            year = calendar_year(name, filled) or 0
            order = order._replace(has_periods=holds_times(name, filled))
        if np.fmin.reduce(order.times) < np.fmax.reduce(order.times):
            # Half a year is added to a bare year, so that it compares fairly with a date.
            found.append((year + 0.5 * (0 < year == int(year)), name, order))
    return max(found, key=lambda one: one[:2])[2] if found else None


def _are_months(values: np.ndarray) -> bool:
    return bool(np.fmin.reduce(values) >= 1 and np.fmax.reduce(values) <= 12)
