"""Columns of durations, or of times of day. A value is a number of days."""

from vecinos.data.columns.number import QuantityColumn
from vecinos.language import _


class DurationColumn(QuantityColumn):
    unit = "duration"
    cell_type = "duration"
    recognises = ("duration",)
    is_temporal = True

    @property
    def detail(self) -> str:
        return _("duration")
