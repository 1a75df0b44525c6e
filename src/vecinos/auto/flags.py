"""The vote's distance on a table with blank numbers.

A blank number is filled with its median, so a nearly empty row lies at the centre of the table,
which is near to everything. A further coordinate, the *flag*, therefore charges for each blank.
"""

from dataclasses import replace

import numpy as np

from vecinos.auto.trend import Blend
from vecinos.engine.distances.base import CoarseMetric, Metric
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.engine.points import Points, widened

BLANK_COST = 0.8  # This is how far a normal variable lies from its centre, on average.


class FlaggedMetric(Metric):
    """The blend's distance, plus `cost` times a column's weight where only one row is flagged."""

    def __init__(self, blend: Blend, cost: float) -> None:
        super().__init__(blend.metric.spec, blend.metric.statistics)
        self.blend, spec, factors = blend, self.spec, blend.metric.scaling.factors
        self.columns = blend.with_blanks
        added = len(self.columns)
        spec = replace(
            spec,
            scale=None,
            weights=np.append(spec.weights, cost * spec.weights[self.columns]),
            kinds=spec.kinds + ("numeric",) * added,
        )
        self.manhattan = Minkowski(spec, ColumnStatistics(np.zeros((1, len(spec.kinds)))))
        self.manhattan.set_factors(np.append(factors, np.ones(added)), widest_span=1.0)
        self.kernel_params = self.manhattan.kernel_params

    def embed(self, values: np.ndarray) -> np.ndarray:
        flags = self.blend.matching_blanks(values)[:, self.columns]
        return np.hstack([self.blend.metric.embed(values), flags])

    def for_gaps(self, values: np.ndarray) -> np.ndarray:
        """Embed rows with a flag for every blank, as the training rows are."""
        return np.hstack([self.blend.metric.embed(values), np.isnan(values[:, self.columns])])

    def points(self, values: np.ndarray) -> Points:
        return Points(self.for_gaps(widened(values)))

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        width, gaps = len(self.spec.kinds), self.manhattan.column_gaps(values, query)
        gaps[:, self.columns] += gaps[:, width:]
        return gaps[:, :width]

    def coarse_metric(self, typical: float) -> CoarseMetric:
        return self.manhattan.coarse_metric(typical)


def vote_metric(blend: Blend, blank_cost: float) -> Minkowski | FlaggedMetric:
    return (
        FlaggedMetric(blend, blank_cost) if blank_cost and len(blend.with_blanks) else blend.metric
    )
