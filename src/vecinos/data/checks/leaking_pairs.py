"""Finding two columns whose product, ratio, sum or difference gives the target away.

A price beside an area and a price per square metre is the usual case. Every pair is screened on a
few rows, and only the most promising are tested on many.
"""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from vecinos.data.columns.base import FEW_VALUES, LEAST_ROWS
from vecinos.data.sampling import evenly, sample_rows

Operation = Literal["product", "ratio", "sum", "difference"]
_OPERATIONS: dict[Operation, np.ufunc] = {
    "product": np.multiply,
    "ratio": np.divide,
    "sum": np.add,
    "difference": np.subtract,
}
_ROWS_SCREENED, _ROWS_TESTED = 32, 1000
_MOST_PAIRS_SCREENED, _MOST_PAIRS_TESTED = 2048, 8
_LEAST_AGREEMENT = 0.7  # A pair is tested if it agrees so well with the order of the screened rows.
# Sorted by a leaking pair, the target's squared steps are at most this part of those by chance.
_MOST_DISORDER = 0.001
_LEAST_GAIN = 20  # Either column by itself must leave this many times as much disorder.
_EXCEPTIONS = 0.04  # This proportion of the steps is passed over, for mistyped cells.


class Pair(NamedTuple):
    first: int
    second: int
    operation: Operation


def find_leaking_pair(
    values: np.ndarray, columns: list[int], targets: np.ndarray, are_classes: bool
) -> Pair | None:
    """Return two of the `columns` that together put the targets in order, if there are any.

    The target may be in another unit than their result, or be its logarithm. It may also be one of
    two classes, as "late" is when one date is after another.
    """
    if len(columns) < 2:
        return None
    rows = sample_rows(len(targets), _ROWS_TESTED)
    outcomes = targets[rows]
    distinct, one_of_each = np.unique(outcomes, return_index=True)
    if are_classes and len(distinct) == 2:
        classes = [np.flatnonzero(outcomes == label) for label in distinct]
        half = min(_ROWS_SCREENED // 2, *map(len, classes))
        rising = np.concatenate([members[evenly(len(members), half)] for members in classes])
    elif not are_classes and len(distinct) > FEW_VALUES:
        rising = one_of_each[evenly(len(distinct), _ROWS_SCREENED)]
    else:
        return None
    screened = values[rows[rising]][:, columns].astype(float)
    with np.errstate(all="ignore"):
        for first, second, operation in _promising(screened, are_classes):
            pair = Pair(columns[first], columns[second], operation)
            cells = values[rows[:, None], pair[:2]].T.astype(float)
            if _settles(cells, operation, outcomes, are_classes):
                return pair
    return None


def _promising(cells: np.ndarray, are_classes: bool) -> Iterator[Pair]:
    """Yield the pairs whose result most steadily rises, or falls, down the rows of `cells`.

    For classes, each half of the rows is one class, and their results must not overlap.

    A wide table has too many pairs, so one of the two must be among those that follow the target
    best by themselves.
    """
    width, half = cells.shape[1], len(cells) // 2
    firsts = np.arange(width)
    if width * width > _MOST_PAIRS_SCREENED:
        early, late = cells[:half], cells[-half:, None]
        rises = np.subtract(late > early, late < early, dtype=np.int8).sum((0, 1), np.int16)
        firsts = np.argsort(-abs(rises), kind="stable")[: _MOST_PAIRS_SCREENED // width + 1]
    results = np.empty((len(_OPERATIONS), len(cells), len(firsts), width))
    for result, combine in zip(results, _OPERATIONS.values(), strict=True):
        combine(cells[:, firsts, None], cells[:, None, :], out=result)
    agreement = _separation(results) if are_classes else _steadiness(results)
    found = np.nonzero(agreement >= _LEAST_AGREEMENT)
    for at in np.argsort(-agreement[found], kind="stable")[:_MOST_PAIRS_TESTED].tolist():
        operation, first, second = (int(positions[at]) for positions in found)
        yield Pair(int(firsts[first]), second, list(_OPERATIONS)[operation])


def _steadiness(results: np.ndarray) -> np.ndarray:
    """Return from 0 to 1 how far the steps along axis 1 all go one way."""
    before, after = results[:, :-1], results[:, 1:]
    ups, downs = (steps.sum(axis=1, dtype=np.int8) for steps in (after > before, after < before))
    # A step to or from a blank is neither, and the 2 keeps a handful of steps from agreeing fully.
    return abs(ups - downs) / (ups + downs + 2)


def _separation(results: np.ndarray) -> np.ndarray:
    """Return 1 where the two halves of axis 1 do not overlap, and otherwise 0."""
    halves = np.split(results, 2, axis=1)
    low, high = ([end.reduce(half, axis=1) for half in halves] for end in (np.fmin, np.fmax))
    return ((high[0] < low[1]) | (high[1] < low[0])).astype(float)


def _settles(
    cells: np.ndarray, operation: Operation, targets: np.ndarray, are_classes: bool
) -> bool:
    """Return whether the result of two columns sorts the targets, and neither column alone does."""
    result = _OPERATIONS[operation](*cells)
    # The rows are shuffled, or else a table that is sorted by its target would settle every tie.
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isfinite(result)))
    distinct, ranks = np.unique(targets[rows], return_inverse=True)
    if len(rows) < LEAST_ROWS or (len(distinct) <= FEW_VALUES and not are_classes):
        return False
    # Honest columns often separate two classes but for a few rows, so there none is passed over.
    n_steps = len(rows) - 1 - (0 if are_classes else int(_EXCEPTIONS * len(rows)))

    def disorder(keys: np.ndarray) -> float:
        steps = np.sort(np.diff(ranks[np.argsort(keys, kind="stable")]) ** 2)
        # Even in perfect order, there is a step of 1 from each rank to the next.
        return max(float(steps[:n_steps].sum()) - len(distinct), 0.0)

    found = disorder(result[rows])
    if found > _MOST_DISORDER * disorder(np.arange(len(rows))):
        return False
    return all(disorder(column[rows]) > _LEAST_GAIN * (found + 1) for column in cells)
