"""Columns of dates, with or without a time of day. A value counts the days since 1970, in UTC."""

import datetime as dt
from contextlib import suppress

from vecinos.data.columns.base import Column
from vecinos.data.columns.number import QuantityColumn
from vecinos.data.tables.cells import Cells, days_of
from vecinos.data.tables.spelling import Level
from vecinos.language import _

_FEW_DATES = 10  # Text with no more distinct dates than this more likely names some batches.


class DateColumn(QuantityColumn):
    unit = "date"
    cell_type = "date"
    recognises = ("date", "text", "category")
    is_temporal = True
    is_date = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """Text such as 2024-03-01 counts too, since pandas leaves a file's dates in that form."""
        if cells.levels is None or len(cells.levels) <= _FEW_DATES:
            return cls.declare(cells)
        return cls(cells.name) if all(map(_is_iso_date, cells.levels)) else None

    @property
    def detail(self) -> str:
        return _("date")

    def _parse(self, text: Level) -> float | None:
        return _parse_iso_date(text)


def _parse_iso_date(text: Level) -> float | None:
    with suppress(ValueError, OverflowError):
        return days_of(dt.datetime.fromisoformat(str(text)))
    return None


def _is_iso_date(text: Level) -> bool:
    """Without its two hyphens, a date such as 20240301 could as well be a code."""
    return isinstance(text, str) and text[4:8:3] == "--" and _parse_iso_date(text) is not None
