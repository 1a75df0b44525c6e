"""Columns of whole numbers that count the rows or the time."""

import math

import numpy as np

from vecinos.data.columns.base import LEAST_ROWS, NEARLY_ALL, Column
from vecinos.data.columns.quantities import NumberColumn
from vecinos.data.tables.cells import Cells


class SequenceColumn(NumberColumn):
    """A counter, or a time written as a number, such as a year. Later rows may lie beyond it."""

    unit = "sequence"
    recognises = ("number",)
    is_sequence = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """Recognise a counter. The checks of the table find the times, and judge each counter."""
        distinct = distinct_whole_numbers(cells) if may_be_counter(cells) else None
        is_found = distinct is not None and is_counter(distinct, cells.n_filled, cells.n_rows)
        return cls(cells.name) if is_found else None

    @classmethod
    def declare(cls, cells: Cells) -> Column | None:
        return None


def may_be_whole(cells: Cells) -> bool:
    """Screen a column by a few cells, which rule out nearly every one that has fractions."""
    if cells.type != "number":
        return False
    return not any(cell % 1 > 0 for cell in cells.data[:: len(cells.data) // 16 + 1].tolist())


def may_be_counter(cells: Cells) -> bool:
    """Screen a column by a sample of its cells, which must be whole numbers that mostly differ."""
    if not may_be_whole(cells):
        return False
    some = cells.data[:: len(cells.data) // 256 + 1]
    if some.dtype.kind == "f":
        some = some[some == some]
        if (some != np.rint(some)).any():
            return False
    return 2 * len(set(some.tolist())) >= len(some)


def distinct_whole_numbers(cells: Cells) -> np.ndarray | None:
    """Return a column's distinct numbers in order, or None if one is not whole."""
    ordered = np.sort(cells.numbers)
    distinct = np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])
    is_float = distinct.dtype.kind == "f"
    if is_float and not (np.isfinite(distinct) & (distinct == np.rint(distinct))).all():
        return None
    return distinct


def are_enough(n_filled: int, n_rows: int) -> bool:
    """Return whether there are enough cells for it to be telling that they all differ."""
    return n_rows >= LEAST_ROWS and n_filled >= min(LEAST_ROWS, NEARLY_ALL * n_rows)


def is_counter(distinct: np.ndarray, n_filled: int, n_rows: int) -> bool:
    """Return whether sorted whole numbers fill their range with far fewer repeats than chance."""
    if not are_enough(n_filled, n_rows) or len(distinct) < NEARLY_ALL * n_filled:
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
