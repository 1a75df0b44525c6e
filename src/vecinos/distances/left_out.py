"""What each of some rows' leave-one-out folds would learn, without visiting the folds."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from vecinos.distances.sample import QUARTERS, Moments, Sample, quantiles

# Taking most of a sum of squares away would leave too few of its digits.
_LEAST_SHARE_LEFT = 0.01


@dataclass(frozen=True, eq=False)
class SortedSample(Sample):
    """A sample that keeps its sorted columns, for many left-out samples to share."""

    _sorted: dict[int, np.ndarray] = field(default_factory=dict)

    def column(self, position: int) -> np.ndarray:
        if position not in self._sorted:
            self._sorted[position] = super().column(position)
        return self._sorted[position]


@dataclass(frozen=True, eq=False)
class LeftOutSample(Sample):
    """Every statistic gains a first axis: the whole table less each of `rows` in turn."""

    whole_sample: SortedSample

    def column(self, position: int) -> np.ndarray:
        return self.whole_sample.column(position)

    @property
    def with_blanks(self) -> np.ndarray:
        return self.whole_sample.with_blanks

    @cached_property
    def left_out(self) -> np.ndarray:
        return self.values[self.rows]

    @cached_property
    def moments(self) -> Moments:
        whole, leaves = self.whole_sample.moments, ~np.isnan(self.left_out)
        filled = whole.filled - leaves
        away = np.where(leaves, self.left_out - whole.mean, 0)
        mean = whole.mean - away / np.maximum(filled, 1)
        squares = np.maximum(whole.filled - 1, 1)  # in units of the whole column's variance
        z = away / np.where(whole.deviation > 0, whole.deviation, 1)
        left = np.maximum(squares - z**2 * whole.filled / np.maximum(filled, 1), 0)
        deviation = whole.deviation * np.sqrt(left / np.maximum(filled - 1, 1))
        for i, j in np.argwhere(left < _LEAST_SHARE_LEFT * squares):
            rest = np.delete(self.values[:, j], self.rows[i])[:, None]
            deviation[i, j] = Sample.whole(rest).moments.deviation[0]
        low, high = self._quantiles(np.array([0.0, 1.0]))
        return Moments(filled, low, high, mean, deviation)

    @cached_property
    def quartiles(self) -> np.ndarray:
        return self._quantiles(QUARTERS)

    def _quantiles(self, shares: np.ndarray) -> np.ndarray:
        found = np.zeros((len(shares), *self.left_out.shape))
        for j in np.flatnonzero(self.whole_sample.moments.filled).tolist():
            cells = self.column(j)
            gaps = np.searchsorted(cells, self.left_out[:, j])  # past the end for a blank
            kept = len(cells) - (gaps < len(cells))
            places = shares[:, None] * np.maximum(kept - 1, 0)
            found[:, :, j] = quantiles(cells, places, gaps) * (kept > 0)
        return found
