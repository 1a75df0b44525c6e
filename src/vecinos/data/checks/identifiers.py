"""Columns that name or count the rows, or the subjects that rows belong to."""

import math

import numpy as np

from vecinos.data.checks.limits import LEAST_ROWS, NEARLY_ALL
from vecinos.data.names import (
    is_id_name,
    is_row_number_name,
    is_saved_index_name,
    is_year_name,
    may_name_rows,
)

_MOST_ROWS_OF_A_SUBJECT = 25
_YEARS = (1600, 2200)


def is_identifier_text(name: str, distinct: int, filled: int, rows: int) -> bool:
    all_differ = _has_enough(filled, rows) and distinct >= NEARLY_ALL * filled
    return all_differ or is_subject(name, distinct, filled)


def _has_enough(filled: int, rows: int) -> bool:
    return rows >= LEAST_ROWS and filled >= min(LEAST_ROWS, NEARLY_ALL * rows)


def is_identifier_number(name: str, distinct: np.ndarray, filled: int, rows: int) -> bool:
    """For a column of whole numbers, whose `distinct` values are sorted."""
    # The saved index of tables that were stacked repeats, and still only numbers the rows.
    if is_saved_index_name(name) and len(distinct) >= LEAST_ROWS:
        return True
    if is_subject(name, len(distinct), filled):
        return True
    if not _has_enough(filled, rows):
        return len(distinct) == filled and (is_id_name(name) or is_row_number_name(name))
    if len(distinct) < NEARLY_ALL * filled:
        return False
    if may_name_rows(name):
        return True
    is_year = is_year_name(name) or _YEARS[0] <= distinct[0] <= distinct[-1] <= _YEARS[1]
    return not is_year and _is_counter(distinct, filled)


def _is_counter(distinct: np.ndarray, filled: int) -> bool:
    """Whether numbers fill their range, with far fewer repeats than draws from it would have."""
    if len(distinct) < 2:
        return False
    # A counter may jump a few times, as from 1,250 to 2,001.
    steps = np.sort(np.diff(distinct.astype(float)))
    places = len(distinct) * steps[: math.ceil(0.95 * len(steps))].mean()
    if not 0 < places <= 4 * len(distinct):
        return False
    load = filled / places
    empty = math.exp(-load)
    by_chance = filled - places * (1 - empty)
    deviation = math.sqrt(places * empty * (1 - (1 + load) * empty))
    return filled - len(distinct) <= min(by_chance / 3, by_chance - 4 * deviation)


def is_subject(name: str, distinct: int, filled: int) -> bool:
    """Whether a column names something that has several rows, such as a patient."""
    several = distinct < NEARLY_ALL * filled <= NEARLY_ALL * _MOST_ROWS_OF_A_SUBJECT * distinct
    return distinct >= LEAST_ROWS and several and is_id_name(name)
