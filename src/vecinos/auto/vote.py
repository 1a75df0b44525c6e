"""Auto's kernel-weighted vote, for when `adjust` is off or there are too many classes to krige."""

from dataclasses import dataclass

import numpy as np

from vecinos.auto.adjusted import Adjusted, summed_by_point, weighted_sums
from vecinos.auto.flags import vote_metric
from vecinos.auto.trend import Blend, Trend
from vecinos.data.dataset import Dataset
from vecinos.data.queries import Queries
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters
from vecinos.model.voting.aggregators import Aggregator
from vecinos.model.voting.targets import Votes
from vecinos.model.voting.weights import WEIGHTINGS


@dataclass(frozen=True, eq=False)
class LearnedVote:
    """What Auto's vote learns beyond the `Parameters`."""

    trend: Trend | None  # Only a model that was saved in format 1 or 2 has one.
    smoothing: float
    blank_cost: float  # as in `FlaggedMetric`

    @property
    def adjustment(self) -> float:
        return self.trend.strength if self.trend else 0.0

    def build(
        self, dataset: Dataset, parameters: Parameters, before: Aggregator | None = None
    ) -> tuple[LocalIndex, "AdjustedVote"]:
        blend = Blend(dataset, parameters)
        index = LocalIndex(dataset, parameters, vote_metric(blend, self.blank_cost))
        return index, AdjustedVote(index, blend, self.trend, self.smoothing)


class AdjustedVote(Adjusted):
    def __init__(
        self, index: LocalIndex, blend: Blend, trend: Trend | None = None, smoothing: float = 0.0
    ) -> None:
        super().__init__(index)
        self.blend, self.trend, self.smoothing = blend, trend, smoothing
        self.strength, self.trends = trend.strength if trend else 0.0, self._trend_at(index.cells)
        totals = np.column_stack([np.ones(len(self.trends)), self.trends])
        self._sums = summed_by_point(index, self.row_weights, totals)

    def trend_of(self, queries: Queries, points: np.ndarray) -> np.ndarray:
        return self._trend_at(self.index.clamped(queries))

    def _trend_at(self, values: np.ndarray) -> np.ndarray:
        return self.trend.at(self.blend, values) if self.trend else np.zeros((len(values), 1))

    def adjusted_means(
        self, points: np.ndarray, trends: np.ndarray, neighbors: Neighbors
    ) -> np.ndarray:
        parameters, k = self.parameters, self.parameters.n_neighbors
        n_voters = count_with_ties(neighbors, np.array([k]), parameters.tie_tolerance)[:, 0]
        votes = self.votes(neighbors, parameters.weights, k, n_voters)
        sums = weighted_sums(votes.weights, neighbors.points[:, : n_voters.max()], self._sums)
        return self.tally(votes)[0][:, 0] + self.strength * (trends - sums[:, 1:] / sums[:, :1])

    def smoothed(self, estimates: np.ndarray, trends: np.ndarray) -> np.ndarray:
        return estimates + self.smoothing * (self.trained_mean - estimates)

    def votes(
        self,
        neighbors: Neighbors,
        weighting: str,
        k: int,
        n_voters: np.ndarray,
        own_rows: np.ndarray | None = None,
    ) -> Votes:
        """Return the votes of each query's first `n_voters` neighbours."""
        listed = int(n_voters.max())
        near = Neighbors(*(part[:, : listed + 1] for part in neighbors))
        weights = WEIGHTINGS[weighting].weigh(near, k, n_voters)[:, :listed]
        weights = weights * (np.arange(listed) < n_voters[:, None])
        return Votes(neighbors, self.targets, n_voters[:, None].copy(), weights, own_rows)
