"""Columns that only name the rows."""

import numpy as np

from vecinos.data.columns.base import LEAST_ROWS, NEARLY_ALL, Column, Expectation, encode_levels
from vecinos.data.columns.categories import CategoricalColumn
from vecinos.data.columns.quantities import refuse_stray_words
from vecinos.data.columns.sequence import (
    SequenceColumn,
    are_enough,
    distinct_whole_numbers,
    is_counter,
    may_be_counter,
    may_be_whole,
)
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.names import (
    is_id_name,
    is_row_number_name,
    is_saved_index_name,
    may_name_rows,
)
from vecinos.data.tables.spelling import LabelMatcher


class IdentifierColumn(CategoricalColumn):
    """Its `levels` may have been dropped, for privacy or for size. Every filled cell is then 0."""

    kind = "identifier"
    recognises = ("number", "text", "category", "ordered")
    is_usable = False
    is_identifier = True
    expected_if_declared = Expectation("text", keeps_case=True, is_optional=True)

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        if cells.levels is None:
            return cls.declare(cells) if _numbers_name_rows(cells) else None
        if not _is_nearly_unique(len(cells.levels), cells.n_filled, cells.n_rows):
            return None
        refuse_stray_words(cells)
        return cls.declare(cells)

    @classmethod
    def in_place_of(cls, column: Column, values: np.ndarray) -> Column | None:
        """Return the identifier or counter that a column is among the distinct rows alone."""
        filled = values[~np.isnan(values)]
        name, distinct, sizes = column.name, np.unique(filled), (len(filled), len(values))
        if column.levels:
            is_identifier = _is_nearly_unique(len(distinct), *sizes)
            return cls(name, column.levels) if is_identifier else None
        if (distinct % 1).any():
            return None
        if _is_identifier_number(name, distinct, *sizes):
            return cls.of_numbers(name, distinct)
        return SequenceColumn(name) if is_counter(distinct, *sizes) else None

    @classmethod
    def of_numbers(cls, name: str, distinct: np.ndarray) -> Column:
        return cls(name, tuple(map(int, distinct)))

    def encode(self, cells: Cells) -> np.ndarray:
        if not self.levels:
            return np.where(cells.blank, np.nan, 0.0)
        # Training's cells are the levels themselves, and a dict finds those far faster.
        codes, given = cells.coded
        if isinstance(self.levels[0], str):
            exact = dict(zip(self.levels, range(len(self.levels)), strict=True))
            if None not in (places := list(map(exact.get, given))):
                return np.array([*places, np.nan])[codes]
        # There is about a level for each row, so the matcher is not kept with the model.
        return encode_levels(cells, LabelMatcher(self.levels).find)

    @property
    def expected(self) -> Expectation:
        is_text = any(isinstance(level, str) for level in self.levels[:1])
        return Expectation("text" if is_text else None, is_optional=True)


def may_be_identifier(cells: Cells) -> bool:
    """Screen a column of numbers by a few cells, which rule out nearly every non-identifier."""
    return may_be_counter(cells) or (may_be_whole(cells) and may_name_rows(cells.name))


def _numbers_name_rows(cells: Cells) -> bool:
    if not (may_be_whole(cells) and may_name_rows(cells.name)):
        return False
    if (distinct := distinct_whole_numbers(cells)) is None:
        return False
    return _is_identifier_number(cells.name, distinct, cells.n_filled, cells.n_rows)


def _is_nearly_unique(n_distinct: int, n_filled: int, n_rows: int) -> bool:
    return are_enough(n_filled, n_rows) and n_distinct >= NEARLY_ALL * n_filled


def _is_identifier_number(name: str, distinct: np.ndarray, n_filled: int, n_rows: int) -> bool:
    """Return whether whole numbers are an identifier, given their sorted `distinct` values."""
    # The saved index of tables that were stacked has repeats, yet it only numbers the rows.
    if is_saved_index_name(name) and len(distinct) >= LEAST_ROWS:
        return True
    if not are_enough(n_filled, n_rows):
        return len(distinct) == n_filled and (is_id_name(name) or is_row_number_name(name))
    return len(distinct) >= NEARLY_ALL * n_filled and may_name_rows(name)
