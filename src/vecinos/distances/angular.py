"""Cosine, Pearson and Spearman distances: 1 - the cosine of the angle between two rows.

For unit vectors that is half the squared Euclidean distance, which keeps its digits when
the angle is small.
"""

from dataclasses import dataclass, replace

import numpy as np

from vecinos.distances import recipe as r
from vecinos.distances.base import Distance, Space, by_batches
from vecinos.distances.minkowski import Minkowski
from vecinos.distances.sample import Sample
from vecinos.distances.sketch import SQUARES, Sketch


class Cosine(Distance):
    """A row with no direction is at distance 1 from every row that has one."""

    grows_by_column = True

    def __init__(self, space: Space, sample: Sample) -> None:
        space.require("numeric", "binary", "ordinal")
        self.weights = space.weights
        self._numbers = Minkowski(replace(space, metric="euclidean"), sample)
        self.learned_nothing = space.scale is None and not sample.with_blanks.any()
        roles = np.full(len(self.weights) + 1, r.NUMBER)
        self.recipe = r.write_recipe(r.EUCLIDEAN, roles, 1, 1, rounding=8 * r.EPSILON, grain=1)

    def profile(self, scaled: np.ndarray) -> np.ndarray:
        return scaled

    def embed(self, values: np.ndarray) -> np.ndarray:
        return by_batches(self._unit_vectors, values)

    def _unit_vectors(self, values: np.ndarray) -> np.ndarray:
        scaling = self._numbers.scaling
        known = self._numbers.embed(np.where(np.isinf(values), np.nan, values))
        rows = self.profile((known - scaling.centres) * scaling.factors) * np.sqrt(self.weights)
        largest = abs(rows).max(axis=1, keepdims=True)
        points = np.hstack([rows / np.where(largest > 0, largest, 1), largest == 0])
        return points / np.sqrt(np.square(points).sum(axis=1, keepdims=True))

    def finish(self, raw: np.ndarray) -> np.ndarray:
        return raw / 2

    def sketch(self, typical: float) -> Sketch:
        return _ChordSketch(SQUARES, np.ones(len(self.weights) + 1), (2 * typical) ** 0.5)

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        return np.square(self.embed(values) - self.embed(query[None]))[:, :-1]

    @classmethod
    def preparation(cls, space: Space) -> str:
        return Minkowski.preparation(space)


class Pearson(Cosine):
    def profile(self, scaled: np.ndarray) -> np.ndarray:
        shifted = scaled - scaled[:, :1]  # a constant row comes out exactly zero
        return shifted - (shifted * self.weights).sum(axis=1, keepdims=True) / self.weights.sum()


class Spearman(Pearson):
    def profile(self, scaled: np.ndarray) -> np.ndarray:
        from scipy.stats import rankdata

        return super().profile(rankdata(scaled, axis=1))


@dataclass(frozen=True)
class _ChordSketch(Sketch):
    def floors(self, queries: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        return bounds**2 / 2
