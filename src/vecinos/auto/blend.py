"""Each number as a z-score and a rank, from which Auto makes its distances and its trend."""

from typing import NamedTuple

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.scaling import inverse
from vecinos.model.index import metric_of
from vecinos.model.parameters import Parameters


class Standardised(NamedTuple):
    """Some rows, as tables of (rows, columns that count)."""

    points: np.ndarray  # under the "blend" scaling; for a category, its code
    z: np.ndarray  # of numbers that are clamped to their training range
    ranks: np.ndarray  # standardised too


class Blend:
    """The columns that count, under the "blend" scaling."""

    def __init__(self, dataset: Dataset, parameters: Parameters) -> None:
        self.cells, self.constraints = dataset.cells_of(parameters.used), parameters.constraints
        metric = metric_of(dataset, parameters, self.cells)
        assert isinstance(metric, Minkowski)
        self.metric, moments = metric, metric.statistics.moments
        self._ends = metric.embed(np.array([moments.low, moments.high]))

    def standardised(self, values: np.ndarray) -> Standardised:
        """A point is the mean of z-score and rank, so it gives the rank. A category has 0 for
        both, and so has an ordered level that training lacked."""
        metric, moments = self.metric, self.metric.statistics.moments
        cells, points = metric.filled(values), metric.embed(values)
        seen = np.isfinite(cells) & ~metric.nominal & (metric.scaling.factors > 0)
        z = (np.clip(cells, moments.low, moments.high) - moments.mean) * inverse(moments.deviation)
        ranks = 2 * np.clip(points, *self._ends) - z
        return Standardised(points, np.where(seen, z, 0), np.where(seen, ranks, 0))
