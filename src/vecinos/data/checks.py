"""The checks of a table: what in it would flatter a score, or mislead a model.

Each judges values and names, never the order of the rows, and returns what it found. Those of
one column take its distinct values and their counts, which add up over the parts of a table.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vecinos.data.names import (
    is_id_name,
    is_row_number_name,
    is_saved_index_name,
    is_year_name,
    may_name_rows,
)
from vecinos.data.schema import Column
from vecinos.engine.distances.statistics import Moments
from vecinos.engine.search.duplicates import row_hashes

LEAST_ROWS = 30  # in fewer, values that all differ are no surprise
NEARLY_ALL = 0.9
_MOST_ROWS_OF_A_SUBJECT = 25
_YEARS = (1600, 2200)
_FEW_VALUES = 10
_WILD_RATIO, _MOST_WILD = 5, 5
_UNIT_LENGTH_TOLERANCE = 0.01  # allows for rows that were saved with two or three decimals


# Identifiers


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


# Codes for a blank, and wild cells


def suspect_columns(columns: Sequence[Column], moments: Moments, head: np.ndarray) -> list[int]:
    """Those that `checked_numbers` could change. `head` is any few of the table's rows."""
    one_negative = (moments.low < 0) & ~((head < 0) & (head != moments.low)).any(axis=0)
    farthest = np.maximum(moments.high - moments.mean, moments.mean - moments.low)
    # Wild cells hold nearly all of a column's variance between them.
    dominant = farthest > moments.deviation * np.sqrt(moments.filled / (2 * _MOST_WILD))
    return [
        at
        for at in np.flatnonzero(one_negative | dominant).tolist()
        if columns[at].kind == "numeric" and not columns[at].declared
    ]


def checked_numbers(column: Column, distinct: np.ndarray, counts: np.ndarray) -> Column:
    code = missing_code(distinct, counts) if column.unit == "number" else None
    if code is not None:
        distinct, counts = distinct[1:], counts[1:]
    return replace(column, missing_code=code, wild=wild_values(distinct, counts))


def missing_code(distinct: np.ndarray, counts: np.ndarray) -> float | None:
    """A number such as -999: the only negative one, repeated, and far below many others."""
    if len(distinct) <= _FEW_VALUES + 1 or not distinct[0] < 0 <= distinct[1]:
        return None
    code = float(distinct[0])
    if code == -1 or counts[0] < 2:
        return None
    tame = ~np.isin(distinct[1:], wild_values(distinct[1:], counts[1:]))
    is_customary = f"{-code:f}".startswith("99") or code % 100 == 0
    far = (0.75 if is_customary else 3) * _deviation(distinct[1:][tame], counts[1:][tame])
    return code if distinct[1] - code > far else None


def wild_values(distinct: np.ndarray, counts: np.ndarray) -> tuple[float, ...]:
    """Those of the cells whose leaving out cuts the standard deviation more than fivefold.

    Two such cells would hide each other, so each is judged without those beyond it.
    """
    if len(distinct) <= _FEW_VALUES:
        return ()
    median = distinct[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    outermost = np.argsort(-abs(distinct - median), kind="stable")[:_MOST_WILD]
    most, left, found = min(_MOST_WILD, 1 + counts.sum() // 100), counts.copy(), 0
    for number, at in enumerate(outermost, 1):
        if counts[outermost[:number]].sum() > most or len(distinct) - number < _FEW_VALUES:
            break
        left[at] = 1
        with_it = _deviation(distinct, left)
        left[at] = 0
        if with_it > _WILD_RATIO * _deviation(distinct, left):
            found = number
    return tuple(np.sort(distinct[outermost[:found]]).tolist())


def _deviation(distinct: np.ndarray, counts: np.ndarray) -> float:
    values, counts = distinct[counts > 0], counts[counts > 0]
    span = values[-1] - values[0]  # as the unit, so that no square overflows
    return float(span * np.sqrt(np.cov((values - values[0]) / span, fweights=counts)))


def has_unit_rows(values: np.ndarray) -> bool:
    """Whether every row has length 1, as embeddings and TF-IDF rows do, or is all zero."""

    def lengths(rows: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.sqrt(np.einsum("ij,ij->i", rows, rows))

    def fit(found: np.ndarray) -> np.ndarray:
        return abs(found - 1) <= _UNIT_LENGTH_TOLERANCE

    head = lengths(values[:16])
    if values.shape[1] < 2 or not fit(head[head > 0]).all():
        return False
    found = lengths(values)
    return bool(fit(found[found > 0]).all() and fit(found).mean() >= NEARLY_ALL)


# Copies of rows


def fingerprints(values: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
    """A 64-bit hash of each row, in which all blanks are alike, as are 0 and -0."""
    hashes = np.empty(len(values), np.uint64)
    for start in range(0, len(values), 2**14):
        part = slice(start, start + 2**14)
        cells = values[part] if targets is None else np.column_stack([values[part], targets[part]])
        hashes[part] = row_hashes(
            np.ascontiguousarray(np.where(cells == cells, cells + 0.0, np.nan))
        )
    return hashes


class Repeats(NamedTuple):
    """The rows that have the predictors and target of another. Each kind has one example."""

    first_of: np.ndarray  # for each row, the first that is the same
    examples: np.ndarray
    counts: np.ndarray
    expected: np.ndarray  # how many other rows chance would make the same, given the columns so far
    disputed: np.ndarray  # whether the same predictors also occur with another target

    def allowing_for(self, cells: np.ndarray) -> "Repeats":
        """One more column, taken as independent of the others."""
        shares = _share_of_others(cells, self.examples, self.counts)
        return self._replace(expected=self.expected * shares)

    def originals(self) -> np.ndarray | None:
        """For each row, the one that it is a copy of, or itself; None in a coarse table.

        There rows repeat by nature. New rows will meet their like too, so those are no copies.
        """
        natural = _is_likely(self.counts - 1, self.expected) | self.disputed
        if self.counts[~natural].sum() <= self.counts[natural].sum():
            return None
        is_copy = np.isin(self.first_of, self.examples[self.expected < 1])
        return np.where(is_copy, self.first_of, np.arange(len(is_copy)))


def find_repeats(predictors: np.ndarray, targets: np.ndarray) -> Repeats | None:
    """From the fingerprints of the predictors. No column of those has been allowed for yet."""
    both = np.column_stack([predictors, fingerprints(targets[:, None])])
    hashes = row_hashes(both.view(np.float64))
    if np.diff(np.sort(hashes)).all():
        return None
    _, first, kind_of, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    examples, counts = first[sizes > 1], sizes[sizes > 1]
    same_target = _share_of_others(targets, examples, counts)
    # Dependent columns repeat more than independent ones, and show it by other targets.
    disputed = (_count_equal(predictors, predictors[examples]) > counts) & (same_target > 0.01)
    return Repeats(first[kind_of], examples, counts, len(targets) * same_target, disputed)


def find_counted_combinations(predictors: np.ndarray) -> np.ndarray | None:
    """Each row's combination, if weighted rows that all differ are a table of counts.

    Holding out one such row alone would leave its combination with only the other targets.
    """
    combinations = np.unique(predictors, return_inverse=True)[1]
    return combinations if _FEW_VALUES < combinations.max() < 0.75 * len(predictors) else None


def _count_equal(cells: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    ordered = np.sort(cells)
    return np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted)


def _share_of_others(cells: np.ndarray, examples: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Of the rows that are not an example's copies, the share that have its value."""
    others = len(cells) - copies
    equal = _count_equal(cells, cells[examples]) - copies
    return np.where(others > 0, equal / np.maximum(others, 1), 1.0)


def _is_likely(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    from scipy.special import pdtrc

    return (expected >= 1) | (pdtrc(found - 1, expected) > 0.01)


# Leaks


class Leak(NamedTuple):
    column: int
    only_class: int | None = None  # if it is filled for one class only


def find_leaks(
    columns: Sequence[Column], values: np.ndarray, targets: np.ndarray, are_classes: bool
) -> list[Leak]:
    """The columns that give the target away, as one that was filled in afterwards does."""
    suspects = [at for at, column in enumerate(columns) if column.is_usable]
    if len(suspects) < 2 or len(values) < LEAST_ROWS:
        return []
    random = np.random.default_rng(0)
    # A few rows clear nearly every column, so few are left to be judged on many.
    for size, strictness in ((200, 0.2), (5000, 1.0)):
        rows = _with_the_rarest(targets, size, are_classes, random)
        outcomes = targets[rows] if are_classes else _mid_ranks(targets[rows])
        leaks = []
        for at in suspects:
            cells, column = values[rows, at], columns[at]
            if are_classes and (only := _only_class(column, cells, outcomes)) is not None:
                leaks.append(Leak(at, only))
            elif _settles(column, cells, outcomes, are_classes, strictness):
                leaks.append(Leak(at))
        if not (suspects := [leak.column for leak in leaks]):
            break
    return leaks


def _with_the_rarest(
    targets: np.ndarray, size: int, are_classes: bool, random: np.random.Generator
) -> np.ndarray:
    """A shuffled sample of rows, in which the rarest class is not lost."""
    rows = random.choice(len(targets), min(size, len(targets)), replace=False)
    if not are_classes or len(rows) == len(targets):
        return rows
    rare = np.flatnonzero(targets == np.bincount(targets).argmin())
    return random.permutation(np.union1d(rows, random.permutation(rare)[: size // 4]))


def _mid_ranks(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(numbers)
    return (np.searchsorted(ordered, numbers) + np.searchsorted(ordered, numbers, "right")) / 2


def _only_class(column: Column, cells: np.ndarray, classes: np.ndarray) -> int | None:
    filled = classes[cells == 1 if column.blank_is_absent else cells == cells]
    if not len(filled) or np.ptp(filled):
        return None
    size = np.count_nonzero(classes == filled[0])
    is_chance = (size / len(classes)) ** len(filled) > 1e-5
    return None if is_chance or 5 * len(filled) < size else int(filled[0])


def _settles(
    column: Column, cells: np.ndarray, outcomes: np.ndarray, are_classes: bool, strictness: float
) -> bool:
    """Whether rows that are next to each other in a column all but always agree on the target."""
    order = np.argsort(cells, kind="stable")
    steps = np.diff(outcomes[order])
    if column.kind != "numeric":
        steps = steps[np.diff(np.nan_to_num(cells[order], nan=-1)) == 0]
    if are_classes:
        by_chance = 1 - np.square(np.bincount(outcomes) / len(outcomes)).sum()
        found, allowed, evidence = np.count_nonzero(steps), 0.08, len(steps) * by_chance
    else:
        by_chance = 2 * outcomes.var()
        found, allowed, evidence = np.square(steps).sum(), 0.002, len(steps) * (by_chance > 0)
        found -= len(steps) * (column.kind == "numeric")  # next ranks differ by 1 at the least
    enough = evidence >= 12 * strictness and len(steps) >= strictness * len(cells) / 2
    return bool(enough and found * strictness <= allowed * by_chance * len(steps))


# Queries that are unlike the training rows


class Profile(NamedTuple):
    """By column, totals over some rows. They add up, so batches give one verdict."""

    rows: np.ndarray
    filled: np.ndarray
    beyond: np.ndarray  # cells far outside the training range
    nonzero: np.ndarray
    log_sizes: np.ndarray  # of the nonzero cells, summed
    log_squares: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, low: np.ndarray, high: np.ndarray) -> "Profile":
        margin, counted = (high - low) / 2, np.isfinite(values) & (values != 0)
        logs = np.log(abs(values), out=np.zeros_like(values), where=counted)
        beyond = (values < low - margin) | (values > high + margin)
        parts = values == values, beyond & (margin > 0), counted, logs, logs * logs
        return cls(np.full(len(low), len(values)), *np.array(parts).sum(axis=1))

    @classmethod
    def merged(cls, parts: Sequence["Profile"]) -> "Profile":
        return cls(*np.sum(parts, axis=0))


def mostly_blank(queries: Profile, training: Profile) -> np.ndarray:
    was_filled = 2 * training.filled > training.rows
    return was_filled & (queries.rows >= 5) & (queries.filled <= (1 - NEARLY_ALL) * queries.rows)


def changed_unit(queries: Profile, training: Profile) -> np.ndarray:
    """Most numbers are far outside the training range, or their usual size is another."""
    counts = np.maximum([queries.nonzero, training.nonzero], 1)
    means = np.array([queries.log_sizes, training.log_sizes]) / counts
    variance = np.maximum(training.log_squares / counts[1] - means[1] ** 2, 0)
    luck = 6 * np.sqrt(variance * (1 / counts).sum(axis=0))
    # Rows that were picked out, such as the largest, shift by a deviation or two.
    least = np.maximum(math.log(2), np.minimum(2.5 * np.sqrt(variance), math.log(7)))
    shifted = (counts.min(axis=0) >= 10) & (abs(means[0] - means[1]) > np.maximum(least, luck))
    return shifted | (2 * queries.beyond > queries.filled)
