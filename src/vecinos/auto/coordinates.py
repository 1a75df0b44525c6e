"""The distance that kriging learns: Manhattan, over several coordinates for each column."""

from dataclasses import replace

import numpy as np

from vecinos.auto.trend import Blend, Trend
from vecinos.engine.distances.base import CoarseMetric, Metric, MetricSpec, in_batches
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.language import N_

# The kinds of coordinate. A category has only its value: two of them are 0 or 1 apart.
VALUE, RANK, BLANK = range(3)
N_KINDS = 3


class LearnedMetric(Metric):
    """A weighted Manhattan distance over coordinates that are derived from the columns.

    A point is the trend, then the numbers' z-scores, ranks and flags for a blank, and then the
    categories. A coordinate of weight 0 is left out.

    Attributes
    ----------
    kinds, columns : the kind and the source column of each coordinate after the trend.
    weights : the weight of each coordinate.
    n_numbers : how many coordinates come before the categories.
    """

    def __init__(
        self, blend: Blend, weights: np.ndarray, trend: Trend, spread: float, trend_weight: float
    ) -> None:
        """`weights` is (kinds, columns). The trend's coordinate is in units of its `spread`."""
        super().__init__(blend.metric.spec, blend.metric.statistics)
        self.blend = blend
        self._trend = replace(trend, slopes=trend.slopes / spread)
        kinds, columns = np.nonzero(weights)
        is_category = blend.metric.nominal[columns]
        order = np.argsort(is_category, kind="stable")
        self.kinds, self.columns = kinds[order], columns[order]
        self.weights = np.append(trend_weight, weights[self.kinds, self.columns])
        self.n_numbers = len(self.weights) - int(is_category.sum())
        self.manhattan = _manhattan(self.weights, self.n_numbers)
        self.kernel_params = self.manhattan.kernel_params

    def embed(self, values: np.ndarray) -> np.ndarray:
        return in_batches(self._coordinates, values)

    def _coordinates(self, values: np.ndarray) -> np.ndarray:
        rows = self.blend.standardised(values)
        # Unlike the trend, the distance sees how far a number lies beyond the training range.
        z = np.where(np.isfinite(rows.points), 2 * rows.points - rows.ranks, 0)
        by_kind = np.hstack(
            [np.where(self.blend.metric.nominal, rows.points, z), rows.ranks, np.isnan(values)]
        )
        kept = by_kind.take(self.kinds * values.shape[1] + self.columns, axis=1)
        return np.hstack([self._trend.terms.times(self._trend.slopes, rows), kept])

    def coarse_metric(self, typical: float) -> CoarseMetric:
        return self.manhattan.coarse_metric(typical)

    def for_gaps(self, values: np.ndarray) -> np.ndarray:
        return self.embed(values)

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        """Sum the gaps of each column's coordinates. The trend belongs to none, and is omitted."""
        gaps = self.manhattan.column_gaps(values, query)[:, 1:]
        by_column = np.zeros((len(gaps), len(self.spec.kinds)))
        for kind in range(N_KINDS):
            by_column[:, self.columns[self.kinds == kind]] += gaps[:, self.kinds == kind]
        return by_column

    @classmethod
    def preparation(cls, spec: MetricSpec) -> str:
        return N_("numbers taken as z-scores and as ranks")


def _manhattan(weights: np.ndarray, n_numbers: int) -> Minkowski:
    """Return the Manhattan distance over coordinates that need no further scaling."""
    width = len(weights)
    spec = MetricSpec(
        name="manhattan",
        scale=None,
        weights=weights,
        kinds=("numeric",) * n_numbers + ("nominal",) * (width - n_numbers),
        column_names=("",) * width,
    )
    return Minkowski(spec, ColumnStatistics(np.zeros((1, width))))
