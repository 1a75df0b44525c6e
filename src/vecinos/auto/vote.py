"""Auto's kernel-weighted vote, which predicts classes, and numbers if `adjust` is off."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.auto.adjusted import Adjusted
from vecinos.auto.blend import Blend
from vecinos.auto.pool import PooledIndex
from vecinos.auto.trend import Trend
from vecinos.data.dataset import Dataset
from vecinos.data.queries import Queries
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters
from vecinos.model.voting.weights import WEIGHTINGS


@dataclass(frozen=True, eq=False)
class LearnedVote:
    """What Auto's vote learns beyond the `Parameters`. The first two are for `PooledIndex`."""

    perturbations: np.ndarray
    n_candidates: int | None
    trend: Trend | None
    smoothing: float

    @property
    def adjustment(self) -> float:
        return self.trend.strength if self.trend else 0.0

    def build(self, dataset: Dataset, parameters: Parameters) -> tuple[LocalIndex, "AdjustedVote"]:
        blend = Blend(dataset, parameters)
        index = PooledIndex(
            dataset, parameters, blend.metric, self.perturbations, self.n_candidates
        )
        return index, AdjustedVote(index, blend, self.trend, self.smoothing)


class Comparison(NamedTuple):
    votes: np.ndarray  # (queries, outputs)
    gaps: np.ndarray  # the same shape: the query's trend less the voters' mean trend
    weights: np.ndarray  # (queries, listed): the part of the vote that a unit of row weight has


class AdjustedVote(Adjusted):
    def __init__(
        self, index: LocalIndex, blend: Blend, trend: Trend | None = None, smoothing: float = 0.0
    ) -> None:
        from scipy.sparse import csr_array

        super().__init__(index)
        self.blend, self.trend, self.smoothing = blend, trend, smoothing
        self.trends, rows = self._trend_at(index.cells), np.arange(len(index.cells))
        self._membership = csr_array((self.row_weights, (index.engine.duplicates.group_of, rows)))
        self._sums = self.by_point(self.trends)

    def trend_of(self, queries: Queries, points: np.ndarray) -> np.ndarray:
        return self._trend_at(self.blend.metric.clamped(queries.values))

    def _trend_at(self, values: np.ndarray) -> np.ndarray:
        return self.trend.at(self.blend, values) if self.trend else np.zeros((len(values), 1))

    def adjusted_means(
        self, points: np.ndarray, trends: np.ndarray, neighbors: Neighbors
    ) -> np.ndarray:
        parameters, k = self.parameters, self.parameters.n_neighbors
        n_voters = count_with_ties(neighbors, np.array([k]), parameters.tie_tolerance)[:, 0]
        votes, gaps, _ = self.compare(neighbors, parameters.weights, k, n_voters, trends)
        return votes + gaps

    def compare(
        self,
        neighbors: Neighbors,
        weighting: str,
        k: int,
        n_voters: np.ndarray,
        trends: np.ndarray,
        own_rows: np.ndarray | None = None,
    ) -> Comparison:
        """Return the vote of each query's first `n_voters` neighbours, and its gap in trend."""
        from scipy.sparse import csr_array

        listed = int(n_voters.max())
        near = Neighbors(*(part[:, : listed + 1] for part in neighbors))
        weights = WEIGHTINGS[weighting].weigh(near, k, n_voters)[:, :listed]
        weights = weights * (np.arange(listed) < n_voters[:, None])
        votes, _ = self.tally(neighbors, self.targets, n_voters[:, None].copy(), weights, own_rows)
        points, duplicates = neighbors.points[:, :listed], self.index.engine.duplicates
        starts = np.arange(len(points) + 1, dtype=np.int32) * listed
        shape = len(points), len(self._sums)
        sums = csr_array((weights.ravel(), points.ravel(), starts), shape=shape) @ self._sums
        # A query's own row has no gap from it, so only its weight needs taking out.
        gaps, total = sums[:, :1] * trends - sums[:, 1:], sums[:, :1]
        if own_rows is not None and duplicates.merged:
            own = (weights * (points == duplicates.group_of[own_rows, None])).sum(axis=1)
            total = total - (own * self.row_weights[own_rows])[:, None]
        return Comparison(votes[:, 0], gaps / total, weights / total)

    def by_point(self, amounts: np.ndarray) -> np.ndarray:
        """Return, for each point, its rows' total weight and then their weighted sums."""
        return self._membership @ np.column_stack([np.ones(len(amounts)), amounts])
