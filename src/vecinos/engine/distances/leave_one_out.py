"""The statistics of many leave-one-out folds at once, derived from those of the whole table."""

from functools import cached_property

import numpy as np

from vecinos.engine.distances.statistics import (
    QUARTERS,
    ColumnStatistics,
    Moments,
    Transform,
    mean_gaps_without,
    quantiles,
)

# If less than this fraction of a sum of squares is left once a row is subtracted, too few of its
# digits are right, and it is summed again from the other rows.
_MIN_FRACTION_LEFT = 0.01


class LeaveOneOutStatistics:
    """The statistics of the `whole` table without each of `rows` in turn.

    Moments, each quartile and mean gaps gain a first axis, with an entry for each of `rows`.
    `column` and `with_blanks` are those of the whole table, so only the linear scalings and the
    ranks can be fitted.
    """

    def __init__(self, whole: ColumnStatistics, rows: np.ndarray) -> None:
        self._whole, self._rows = whole, rows
        self._left_out = whole.values[rows]
        self.ranked: dict[int, LeaveOneOutRanks] = {}  # the columns whose `ranks` were asked for

    def ranks(self, position: int) -> "LeaveOneOutRanks":
        self.ranked[position] = LeaveOneOutRanks(self.column(position), self._left_out[:, position])
        return self.ranked[position]

    def column(self, position: int) -> np.ndarray:
        return self._whole.column(position)

    @property
    def with_blanks(self) -> np.ndarray:
        return self._whole.with_blanks

    def mean_gap(self, position: int, kind: str, transform: Transform | None = None) -> np.ndarray:
        if isinstance(transform, LeaveOneOutRanks):
            return transform.mean_gaps()
        return mean_gaps_without(self.column(position), kind, self._left_out[:, position])

    @cached_property
    def moments(self) -> Moments:
        whole, is_filled = self._whole.moments, ~np.isnan(self._left_out)
        filled = whole.filled - is_filled
        from_mean = np.where(is_filled, self._left_out - whole.mean, 0)
        mean = whole.mean - from_mean / np.maximum(filled, 1)
        # Sums of squares are in units of the whole column's variance, so they cannot overflow.
        squares = np.maximum(whole.filled - 1, 1)
        z = from_mean / np.where(whole.deviation > 0, whole.deviation, 1)
        squares_left = np.maximum(squares - z**2 * whole.filled / np.maximum(filled, 1), 0)
        deviation = whole.deviation * np.sqrt(squares_left / np.maximum(filled - 1, 1))
        for i, j in np.argwhere(squares_left < _MIN_FRACTION_LEFT * squares):
            rest = np.delete(self._whole.values[:, j], self._rows[i])[:, None]
            deviation[i, j] = ColumnStatistics(rest).moments.deviation[0]
        low, high = self._quantiles(np.array([0.0, 1.0]))
        return Moments(filled, low, high, mean, deviation)

    @cached_property
    def quartiles(self) -> np.ndarray:
        return self._quantiles(QUARTERS)

    def _quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Return the quantiles at `levels`, with shape (levels, left-out rows, columns)."""
        found = np.zeros((len(levels), *self._left_out.shape))
        for j in np.flatnonzero(self._whole.moments.filled).tolist():
            cells = self.column(j)
            skipped = np.searchsorted(cells, self._left_out[:, j])  # A blank sorts past the end.
            kept = len(cells) - (skipped < len(cells))
            places = levels[:, None] * np.maximum(kept - 1, 0)
            found[:, :, j] = quantiles(cells, places, skipped) * (kept > 0)
        return found


class LeaveOneOutRanks:
    """Mid-ranks from 0 to 1 among some sorted `cells`, without each of `left_out` in turn."""

    def __init__(self, cells: np.ndarray, left_out: np.ndarray) -> None:
        self._knots, first, self._counts = np.unique(cells, return_index=True, return_counts=True)
        self._ranks = first + (self._counts - 1) / 2
        self._own = self._place(left_out)
        self._own_ranks = np.where(left_out == left_out, self._ranks[self._own], np.nan)
        self._own_counts = self._counts[self._own] * (left_out == left_out)
        self._kept = len(cells) - (left_out == left_out)
        self.divisors = np.maximum(self._kept - 1, 1)

    def _place(self, cells: np.ndarray) -> np.ndarray:
        return np.minimum(np.searchsorted(self._knots, cells), len(self._knots) - 1)

    def in_whole_table(self, cells: np.ndarray) -> np.ndarray:
        """Return the mid-ranks of some training cells with no row left out, counted from 0."""
        return np.where(cells == cells, self._ranks[self._place(cells)], np.nan)

    def __call__(self, cells: np.ndarray) -> np.ndarray:
        """Return the ranks of cells whose last axis is the folds, each within its own fold."""
        above = self._place(cells)
        below = above - (self._knots[above] > cells)
        # If only the left-out row had some value, that knot is missing from its fold, and the
        # interpolation must step over it.
        removed = np.where(self._own_counts == 1, self._own, -2)
        below, above = below - (below == removed), above + (above == removed)
        below = np.where(below < 0, above, below)
        above = np.where(above == len(self._knots), below, above)
        low, high = (
            lowered(self._ranks[at], self._own_ranks) / self.divisors for at in (below, above)
        )
        width = np.where(above > below, self._knots[above] - self._knots[below], 1)
        return (high - low) / width * (cells - self._knots[below]) + low

    def mean_gaps(self) -> np.ndarray:
        """Return each fold's mean difference between two ranks.

        Among n mid-ranks, the gaps of all pairs sum to (n³ - the sum of the ties' sizes cubed) / 6.
        """
        kept, own = self._kept.astype(float), self._own_counts.astype(float)
        cubes = (self._counts**3.0).sum() - own**3 + np.maximum(own - 1, 0) ** 3
        return (kept**3 - cubes) / (3 * np.maximum(kept * (kept - 1), 1) * self.divisors)


def lowered(ranks: np.ndarray, left_out: np.ndarray) -> np.ndarray:
    """Return mid-ranks once the cell of rank `left_out` is removed. NaN removes none."""
    # Different mid-ranks are at least 1 apart, so this is 0 below it, a half at it, and 1 above.
    fall = ranks - (np.where(left_out == left_out, left_out, np.inf) - 0.5)
    return np.subtract(ranks, np.clip(fall, 0, 1, out=fall), out=fall)
