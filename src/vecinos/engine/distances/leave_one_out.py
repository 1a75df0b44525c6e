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
    `column` and `with_blanks` are those of the whole table, so only linear scalings can be fitted.
    """

    def __init__(self, whole: ColumnStatistics, rows: np.ndarray) -> None:
        self._whole, self._rows = whole, rows
        self._left_out = whole.values[rows]

    def column(self, position: int) -> np.ndarray:
        return self._whole.column(position)

    @property
    def with_blanks(self) -> np.ndarray:
        return self._whole.with_blanks

    def mean_gap(self, position: int, kind: str, transform: Transform | None = None) -> np.ndarray:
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
