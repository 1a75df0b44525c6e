"""A column of text as dates: the order of its days and months, and how each cell is read."""

import datetime as dt
import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from vecinos.data.tables.cells import days_of
from vecinos.data.tables.date_forms import has_date_shape, month_start
from vecinos.data.tables.spelling import Level, tidy
from vecinos.data.tables.strays import Reading, Stray, unread_kind

# Excel counts days from this one. Its numbers from 1954 to 2064 cannot be taken for years.
_EXCEL_EPOCH = days_of(dt.date(1899, 12, 30))
EXCEL_SERIALS = (20_000, 60_000)
_SEASON = re.compile("[0-9]{2}([0-9]{2})[-/]([0-9]{2})").fullmatch
_MONTH_AND_DAY = re.compile("[A-Za-z]{3,10}[.]?[-/]([0-9]{1,2})").fullmatch


class DateText:
    """Some distinct cells, parsed as days since 1970. A month stands for its first day."""

    def __init__(self, cells: Sequence[Level]) -> None:
        self.cells = cells
        self._day_first = np.array([_iso_days(cell) for cell in cells], float)
        self.is_month, shaped = np.zeros(len(cells), bool), {}
        for at in np.flatnonzero(np.isnan(self._day_first)).tolist():
            if start := month_start(text := tidy(str(cells[at]))):
                self._day_first[at], self.is_month[at] = days_of(start), True
            elif has_date_shape(text):
                shaped[at] = text
        self._month_first = self._day_first.copy()
        if shaped:
            from vecinos.data.tables.dates import days_in_both_orders

            days = days_in_both_orders(list(shaped.values())).to_numpy().T
            self._day_first[list(shaped)], self._month_first[list(shaped)] = days

    @property
    def own_order(self) -> str | None:
        """Return "dmy" or "mdy", if some cells fit only that order and none only the other."""
        as_dmy, as_mdy = ~np.isnan(self._day_first), ~np.isnan(self._month_first)
        only_dmy, only_mdy = (as_dmy & ~as_mdy).any(), (as_mdy & ~as_dmy).any()
        return None if only_dmy == only_mdy else "dmy" if only_dmy else "mdy"

    @property
    def first_ambiguous(self) -> int | None:
        """The position of the first cell that is a different date in each order."""
        differ = np.flatnonzero(abs(self._day_first - self._month_first) > 0)
        return int(differ[0]) if len(differ) else None

    @property
    def is_ambiguous(self) -> bool:
        """Whether the order matters, and the cells do not show it."""
        return self.own_order is None and self.first_ambiguous is not None

    @property
    def mimics_months(self) -> bool:
        """Whether the cells that pass for months are seasons (`2011-12`), or days (`Mar-31`)."""
        texts = [tidy(str(cell)) for cell in self.cells] if self.is_month.any() else []
        seasons = [(int(found[1]), int(found[2])) for found in map(_SEASON, texts) if found]
        if len(seasons) > 1 and all((start + 1) % 100 == end for start, end in seasons):
            return True
        # As years, the days of a month would run from the start of the century to 2030 or 2031.
        days = [int(found[1]) for found in map(_MONTH_AND_DAY, texts) if found]
        return bool(days) and 1 <= min(days) <= 9 and max(days) in (30, 31)

    def reading(self, order: str | None) -> Reading:
        """Read each cell by itself. The `order` matters only for one that has two readings."""
        first, second = (self._day_first, self._month_first)[:: -1 if order == "mdy" else 1]
        values, strays = np.where(np.isnan(first), second, first), dict[int, Stray]()
        for at in np.flatnonzero(np.isnan(values)).tolist():
            if days := _serial_days(self.cells[at]):
                values[at], strays[at] = days, "date_serials"
            elif kind := unread_kind(self.cells[at]):
                strays[at] = kind
        return Reading(values, strays)


def _serial_days(cell: Level) -> float | None:
    """Read the number that Excel shows for a date whose cell has lost its format."""
    if not re.fullmatch("[0-9]{5}([.,][0-9]+)?", text := str(cell).strip()):
        return None
    serial = float(text.replace(",", "."))
    return _EXCEL_EPOCH + serial if EXCEL_SERIALS[0] <= serial <= EXCEL_SERIALS[1] else None


def _iso_days(cell: Level) -> float | None:
    with suppress(ValueError, OverflowError):
        return days_of(dt.datetime.fromisoformat(str(cell)))
    return None


def is_iso_date(cell: Level) -> bool:
    """Without its two hyphens, a date such as 20240301 could as well be a code."""
    return isinstance(cell, str) and cell[4:8:3] == "--" and _iso_days(cell) is not None


def is_iso_month(cell: Level) -> bool:
    return isinstance(cell, str) and len(cell) == len("2024-03") and is_iso_date(f"{cell}-01")


def may_be_date(cell: Level) -> bool:
    """Screen a cell by its shape alone."""
    if not isinstance(cell, str) or len(cell) > 80:
        return False
    return has_date_shape(text := tidy(cell)) or month_start(text) is not None
