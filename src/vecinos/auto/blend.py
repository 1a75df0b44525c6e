"""Each number as a z-score and a rank, from which Auto makes its distances and its trend."""

from typing import NamedTuple

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import inverse
from vecinos.model.index import metric_of
from vecinos.model.parameters import Parameters


class Standardised(NamedTuple):
    """Some rows in three forms, each of shape (rows, columns that count)."""

    points: np.ndarray  # under the "blend" scaling; for a category, its code
    z: np.ndarray  # z-scores, after clamping to the training range
    ranks: np.ndarray  # ranks, standardised as the z-scores are


class Blend:
    """The "blend" scaling of the columns that count: the mean of z-score and scaled rank."""

    def __init__(self, dataset: Dataset, parameters: Parameters) -> None:
        self.cells, self.constraints = dataset.cells_of(parameters.used), parameters.constraints
        metric = metric_of(dataset, parameters, self.cells)
        assert isinstance(metric, Minkowski)
        self.metric, moments = metric, metric.statistics.moments
        self._ends = metric.embed(np.array([moments.low, moments.high]))

    def standardised(self, values: np.ndarray) -> Standardised:
        """Return some rows' points, z-scores and ranks.

        A point is the mean of the z-score and the rank, so the rank is recovered from the other
        two. Both are 0 for a category, and for an ordered level that training lacked.
        """
        metric, moments = self.metric, self.metric.statistics.moments
        cells, points = metric.filled(values), metric.embed(values)
        seen = np.isfinite(cells) & ~metric.nominal & (metric.scaling.factors > 0)
        z = (np.clip(cells, moments.low, moments.high) - moments.mean) * inverse(moments.deviation)
        ranks = 2 * np.clip(points, *self._ends) - z
        return Standardised(points, np.where(seen, z, 0), np.where(seen, ranks, 0))
