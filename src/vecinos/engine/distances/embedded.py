"""The base of distances that are Euclidean once each row is mapped to other coordinates."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import L2, CoarseMetric, Metric, MetricSpec, in_batches
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import Statistics


class EmbeddedEuclidean(Metric):
    """A subclass writes `coordinates`. The package's docstring has an example.

    The reduced distance is the squared Euclidean distance between coordinates. For any other
    increasing function of it than the square root, override `from_reduced` and `to_reduced`.
    """

    # These say how close two points must be to count as equal. See `pack_params`.
    rtol: ClassVar[float] = 2 * kp.EPSILON
    rtol_offset: ClassVar[float] = 0.0

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        super().__init__(spec, statistics)
        spec.require("numeric", "binary", "ordinal")
        self._euclidean = Minkowski(replace(spec, name="euclidean"), statistics)
        self.is_data_independent = spec.scale is None and not statistics.with_blanks.any()
        self._width = self.embed(statistics.moments.mean[None]).shape[1]
        roles = np.full(self._width, kp.NUMBER)
        self.kernel_params = kp.pack_params(
            kp.EUCLIDEAN, roles, 1, 1, rtol=self.rtol, rtol_offset=self.rtol_offset
        )

    @abstractmethod
    def coordinates(self, scaled: np.ndarray) -> np.ndarray:
        """Return any number of finite coordinates for each row, from it and `self.spec` alone.

        In `scaled`, medians have replaced blanks and unseen levels, and the spec's scaling has been
        applied. Applying `self.spec.weights` is left to this method.
        """

    def embed(self, values: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(in_batches(self._embed_batch, values), np.float64)

    def _embed_batch(self, values: np.ndarray) -> np.ndarray:
        scaling = self._euclidean.scaling
        filled = self._euclidean.embed(np.where(np.isinf(values), np.nan, values))
        return self.coordinates((filled - scaling.centres) * scaling.factors)

    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        return np.sqrt(reduced)

    def to_reduced(self, distances: np.ndarray) -> np.ndarray:
        return distances**2

    def coarse_metric(self, typical: float) -> CoarseMetric:
        factors, categories = np.ones(self._width), np.zeros(self._width, bool)
        euclidean = float(self.to_reduced(np.array(typical))) ** 0.5
        return _CoarseEuclidean(L2, factors, categories, euclidean, self)

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        """Return how far the query's point moves, squared, if one column takes the row's value."""
        point, gaps = self.embed(np.atleast_2d(query)), np.empty(values.shape)
        for j in range(values.shape[1]):
            changed = np.broadcast_to(query, values.shape).copy()
            changed[:, j] = values[:, j]
            gaps[:, j] = np.square(self.embed(changed) - point).sum(axis=1)
        return gaps


@dataclass(frozen=True)
class _CoarseEuclidean(CoarseMetric):
    metric: Metric

    def lower_bounds(self, queries: np.ndarray, coarse: np.ndarray) -> np.ndarray:
        return self.metric.from_reduced(coarse**2)

    def coarse_radii(self, radii: np.ndarray) -> np.ndarray:
        return np.sqrt(self.metric.to_reduced(radii))
