"""Columns of categories that run from a lowest level to a highest."""

from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.categorical import CategoricalColumn
from vecinos.data.columns.identifier import is_subject
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import Level, level_key
from vecinos.engine.distances.base import UNSEEN
from vecinos.errors import VecinosError, listing


class OrdinalColumn(CategoricalColumn):
    kind = "ordinal"
    measured_as = "ordinal"
    recognises = ("ordered",)

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """An ordered factor is ordinal unless it names subjects, as R's grouped data often does."""
        levels = tuple(cells.coded[1])
        return (
            None if is_subject(cells.name, len(levels), cells.n_filled) else cls(cells.name, levels)
        )

    @classmethod
    def with_order(cls, cells: Cells, declared: Any) -> Column:
        """Return the column whose levels the user listed. Every cell must be one of them."""
        order = np.array(declared, dtype=object)
        levels = tuple(v.item() if isinstance(v, np.generic) else v for v in order.ravel())
        has_repeats = len(set(map(level_key, levels))) < len(levels)
        if order.ndim != 1 or has_repeats or not all(isinstance(v, Level) for v in levels):
            raise VecinosError(
                f"the levels of column {cells.name!r} must be a list without repeats; got "
                f"{declared!r}"
            )
        column = cls(cells.name, levels)
        if (is_unlisted := column.encode(cells) == UNSEEN).any():
            codes, found = cells.coded
            code = codes[is_unlisted].min()
            raise VecinosError(
                f"column {cells.name!r} holds {listing([found[code]])} in "
                f"{cells.first_row_of(code)}, which is not among its ordered levels: "
                f"{listing(levels, 20)}"
            )
        return column

    def decode(self, values: np.ndarray) -> Cells:
        return replace(super().decode(values), type="ordered")

    @property
    def expected(self) -> Expectation:
        return Expectation("ordered", self.levels)

    @property
    def detail(self) -> str:
        levels = [str(level) for level in self.levels]
        return " < ".join(levels if len(levels) <= 6 else [*levels[:3], "...", levels[-1]])
