"""Near copies: rows that repeat others after rounding, or in all but one idle column."""

from typing import NamedTuple

import numpy as np

from vecinos.data.checks.copies import RARE, fingerprints
from vecinos.data.columns.base import FEW_VALUES, NEARLY_ALL

_MOST_DECIMALS = 7  # With more, a float32 has rounded the number further anyway.
# Fewer near copies than this proportion of the rows could not move a score by much.
_LEAST_PROPORTION = 0.03
# Ignoring an idle column must join this many times the rows that ignoring any other would.
_STANDS_OUT = 4


class Likeness(NamedTuple):
    """What two rows may differ in and still be copies."""

    # These columns are rounded to so many places. The position -1 stands for the target.
    decimals: tuple[tuple[int, int], ...] = ()
    ignored: int | None = None

    @property
    def is_exact(self) -> bool:
        return not self.decimals and self.ignored is None

    def rounded(self, at: int, cells: np.ndarray) -> np.ndarray:
        """Return the cells of the column at one position, as they are compared."""
        if (places := dict(self.decimals).get(at)) is None:
            return cells
        cells = cells.astype(np.float64)
        with np.errstate(over="ignore"):
            return (cells.round(places) if places < _MOST_DECIMALS else cells).astype(np.float32)

    def applied(self, values: np.ndarray, has_target: bool = False) -> np.ndarray:
        """Return values in which near copies are equal. Any target is the last column."""
        if self.is_exact:
            return values
        values = values.astype(np.float64)
        for at, _ in self.decimals:
            if has_target or at >= 0:
                values[:, at] = self.rounded(at, values[:, at])
        if self.ignored is not None:
            values[:, self.ignored] = 0
        return values


def coarser_precisions(rows: np.ndarray) -> tuple[tuple[int, int], ...]:
    """Find the columns in which some of the numbers were rounded, and to how many places.

    By chance, a tenth of the distinct numbers with some count of decimals end in a zero. `rows`
    has the target last.
    """
    ordered = np.sort(rows, axis=0)
    with np.errstate(invalid="ignore", over="ignore"):
        counted = np.isfinite(ordered) & (np.diff(ordered, axis=0, prepend=np.inf) != 0)
        single = ordered.astype(np.float32)
        # A column that was stored as float32 holds no decimal fraction exactly.
        is_single = ((single == ordered) | ~counted).all(axis=0)
        rounded = (ordered.round(places) for places in range(_MOST_DECIMALS))
        fits = [
            (one == ordered) | (is_single & (one.astype(np.float32) == single)) for one in rounded
        ]
    fits += [single == ordered, counted]
    counts = np.array([(fit & counted).sum(axis=0) for fit in fits])
    total, by_chance = counts[-1], counts[1:] / 10
    margin = np.maximum(4 * np.sqrt(by_chance), _LEAST_PROPORTION * total)
    # A precision that holds every number, as the column's own does, is no rounding.
    is_coarser = (counts[:-1] > by_chance + margin) & (counts[:-1] < NEARLY_ALL * total)
    columns = np.flatnonzero(is_coarser.any(axis=0))
    places = is_coarser.argmax(axis=0)[columns].tolist()
    columns[columns == rows.shape[1] - 1] = -1
    return tuple(zip(columns.tolist(), places, strict=True))


def find_likeness(rows: np.ndarray, decimals: tuple[tuple[int, int], ...]) -> tuple[int, Likeness]:
    """Return how many more rows the best likeness joins than equality does, and that likeness.

    `rows` has the target last. It is a sample that holds each row's near copies with it.
    """
    best, n_equal = (0, Likeness()), _count_joined(fingerprints(rows))
    least = max(_LEAST_PROPORTION * len(rows), FEW_VALUES / 2)
    for rounding in dict.fromkeys([Likeness(), Likeness(decimals)]):
        for likeness in (rounding, _ignoring_idle_column(rounding, rows, least)):
            if likeness and not likeness.is_exact:
                values = likeness.applied(rows, has_target=True)
                gain = _count_joined(fingerprints(values)) - n_equal
                if gain >= best[0] + least and _are_copies(values):
                    best = gain, likeness
    return best


def _count_joined(hashes: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(np.sort(hashes)) == 0))


def _ignoring_idle_column(rounding: Likeness, rows: np.ndarray, least: float) -> Likeness | None:
    """Find the one predictor that alone keeps many rows apart, if there is one."""
    values = rounding.applied(rows, has_target=True)
    # A row's hash is the sum of its cells' hashes, so one subtraction leaves out a column.
    cells = fingerprints(values.reshape(-1, 1)).reshape(values.shape)
    cells *= np.random.default_rng(0).integers(2**62, size=values.shape[1], dtype=np.uint64) * 2 + 1
    whole = cells.sum(axis=1)
    without = np.sort(whole - cells.T[:-1], axis=1)
    gains = (np.diff(without, axis=1) == 0).sum(axis=1) - _count_joined(whole)
    if len(gains) < 2 or gains.max() < max(least, _STANDS_OUT * np.sort(gains)[-2]):
        return None
    return rounding._replace(ignored=int(gains.argmax()))


def _are_copies(values: np.ndarray) -> bool:
    """Return whether the rows with equal predictors are too alike for chance to explain.

    They must nearly always share their target, which they would not if the difference between them
    mattered. And columns as varied as these must seldom agree by chance.
    """
    predictors, both = fingerprints(values[:, :-1]), fingerprints(values)
    n_joined = _count_joined(predictors)
    classes = np.unique(values[:, -1], return_counts=True)[1] / len(values)
    if n_joined - _count_joined(both) > (1 - NEARLY_ALL) * (1 - classes @ classes) * n_joined:
        return False
    _, first, sizes = np.unique(both, return_index=True, return_counts=True)
    expected = np.full(len(first), float(len(first)))
    for cells in values[first].T:
        _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
        expected *= counts[codes] / len(first)
    return bool(np.median(expected[sizes > 1]) < RARE)
