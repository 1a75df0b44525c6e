"""Columns that were blank in every training row. Whatever they hold later is ignored."""

from typing import get_args

import numpy as np

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.tables.cells import Cells, CellType
from vecinos.language import _


class EmptyColumn(Column):
    kind = "numeric"
    unit = "empty"
    recognises = get_args(CellType)
    is_usable = False
    is_empty = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        if cells.levels is None:
            return cls.declare(cells)
        return None if cells.n_filled else cls(cells.name)

    @classmethod
    def declare(cls, cells: Cells) -> Column | None:
        # The first cell clears nearly every column, without a pass over the others.
        first = cells.data[0]
        return cls(cells.name) if first != first and cells.blank.all() else None

    def encode(self, cells: Cells) -> np.ndarray:
        return np.full(len(cells.data), np.nan)

    def decode(self, values: np.ndarray) -> Cells:
        return Cells(self.name, "number", values)

    @property
    def expected(self) -> Expectation:
        return Expectation(is_optional=True)

    @property
    def detail(self) -> str:
        return _("all blank")
