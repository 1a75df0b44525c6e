"""Columns that name or count the rows, or name the subjects that rows belong to."""

import math

import numpy as np

from vecinos.data.columns.base import LEAST_ROWS, NEARLY_ALL, Column, Expectation, encode_levels
from vecinos.data.columns.categories import CategoricalColumn, is_subject
from vecinos.data.columns.quantities import refuse_stray_words
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.names import (
    is_id_name,
    is_row_number_name,
    is_saved_index_name,
    is_year_name,
    may_name_rows,
)
from vecinos.data.tables.spelling import LabelMatcher

_YEARS = (1600, 2200)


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
        if not _is_identifier_text(cells.name, len(cells.levels), cells.n_filled, cells.n_rows):
            return None
        refuse_stray_words(cells)
        return cls.declare(cells)

    @classmethod
    def in_place_of(cls, column: Column, values: np.ndarray) -> Column | None:
        """Return the identifier that a column really is, judged by its distinct rows alone."""
        filled = values[~np.isnan(values)]
        name, distinct, sizes = column.name, np.unique(filled), (len(filled), len(values))
        if column.levels:
            is_identifier = _is_identifier_text(name, len(distinct), *sizes)
            return cls(name, column.levels) if is_identifier else None
        if (distinct % 1).any() or not _is_identifier_number(name, distinct, *sizes):
            return None
        return cls(name, tuple(map(int, distinct)))

    def encode(self, cells: Cells) -> np.ndarray:
        if not self.levels:
            return np.where(cells.blank, np.nan, 0.0)
        # There is about a level for each row, so the matcher is not kept with the model.
        return encode_levels(cells, LabelMatcher(self.levels).find)

    @property
    def expected(self) -> Expectation:
        is_text = any(isinstance(level, str) for level in self.levels[:1])
        return Expectation("text" if is_text else None, is_optional=True)

    def can_hold(self, values: np.ndarray) -> bool:
        return super().can_hold(values) if self.levels else not np.nan_to_num(values).any()


def may_be_identifier(cells: Cells) -> bool:
    """Screen a column of numbers by a few cells, which rule out nearly every non-identifier."""
    if cells.type != "number":
        return False
    for cell in cells.data[:: len(cells.data) // 16 + 1].tolist():
        if cell % 1 > 0:
            return False
    some = cells.data[:: len(cells.data) // 256 + 1]
    if some.dtype.kind == "f":
        some = some[some == some]
        if (some != np.rint(some)).any():
            return False
    return 2 * len(set(some.tolist())) >= len(some) or may_name_rows(cells.name)


def _numbers_name_rows(cells: Cells) -> bool:
    if not may_be_identifier(cells):
        return False
    ordered = np.sort(cells.numbers)
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    is_float = distinct.dtype.kind == "f"
    if is_float and not (np.isfinite(distinct) & (distinct == np.rint(distinct))).all():
        return False
    return _is_identifier_number(cells.name, distinct, cells.n_filled, cells.n_rows)


def _is_identifier_text(name: str, n_distinct: int, n_filled: int, n_rows: int) -> bool:
    """Return whether a column of text is nearly unique, or names subjects."""
    all_differ = _has_enough(n_filled, n_rows) and n_distinct >= NEARLY_ALL * n_filled
    return all_differ or is_subject(name, n_distinct, n_filled)


def _is_identifier_number(name: str, distinct: np.ndarray, n_filled: int, n_rows: int) -> bool:
    """Return whether whole numbers are an identifier, given their sorted `distinct` values."""
    # The saved index of tables that were stacked has repeats, yet it only numbers the rows.
    if is_saved_index_name(name) and len(distinct) >= LEAST_ROWS:
        return True
    if is_subject(name, len(distinct), n_filled):
        return True
    if not _has_enough(n_filled, n_rows):
        return len(distinct) == n_filled and (is_id_name(name) or is_row_number_name(name))
    if len(distinct) < NEARLY_ALL * n_filled:
        return False
    if may_name_rows(name):
        return True
    is_year = is_year_name(name) or _YEARS[0] <= distinct[0] <= distinct[-1] <= _YEARS[1]
    return not is_year and _is_counter(distinct, n_filled)


def _has_enough(n_filled: int, n_rows: int) -> bool:
    """Return whether there are enough cells for it to be telling that they all differ."""
    return n_rows >= LEAST_ROWS and n_filled >= min(LEAST_ROWS, NEARLY_ALL * n_rows)


def _is_counter(distinct: np.ndarray, n_filled: int) -> bool:
    """Return whether numbers fill their range with far fewer repeats than random draws would."""
    if len(distinct) < 2:
        return False
    # A counter may jump a few times, as from 1,250 to 2,001, so the largest steps are left out.
    steps = np.sort(np.diff(distinct.astype(float)))
    n_slots = len(distinct) * steps[: math.ceil(0.95 * len(steps))].mean()
    if not 0 < n_slots <= 4 * len(distinct):
        return False
    # These are the mean and deviation of the repeats when draws fall at random into the slots.
    load = n_filled / n_slots
    empty = math.exp(-load)
    by_chance = n_filled - n_slots * (1 - empty)
    deviation = math.sqrt(n_slots * empty * (1 - (1 + load) * empty))
    return n_filled - len(distinct) <= min(by_chance / 3, by_chance - 4 * deviation)
