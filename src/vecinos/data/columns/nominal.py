"""Columns of categories that have no order."""

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.categorical import CategoricalColumn, sorted_levels
from vecinos.data.tables.cells import Cells
from vecinos.language import ngettext


class NominalColumn(CategoricalColumn):
    kind = "nominal"
    measured_as = "nominal"
    recognises = ("text", "category", "ordered")
    is_ordered = False
    expected_if_declared = Expectation("text", keeps_case=True)

    @classmethod
    def declare(cls, cells: Cells) -> Column:
        return cls(cells.name, sorted_levels(cells))

    @property
    def expected(self) -> Expectation:
        return Expectation("text", self.levels)

    @property
    def detail(self) -> str:
        return ngettext("{n:,} level", "{n:,} levels", len(self.levels))
