"""How an Auto model predicts: votes that are pooled over several distances, and adjusted."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.queries import all_blank
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.points import Points
from vecinos.engine.search.constrained import ConstrainedSearch
from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import ROUNDING, Neighbors, count_with_ties
from vecinos.metrics.predictions import Predictions
from vecinos.model.aggregators import Aggregator, Tally
from vecinos.model.auto.trend import Trend
from vecinos.model.index import LocalIndex, NeighborIndex
from vecinos.model.parameters import Parameters
from vecinos.model.targets import PointTargets
from vecinos.model.voters import Voters
from vecinos.model.weights import WEIGHTINGS


@dataclass(frozen=True, eq=False)
class Learned:
    """What Auto learns beyond its `Parameters`."""

    perturbations: np.ndarray  # (pooled distances, columns that count), multiplying their weights
    trend: Trend | None
    smoothing: float  # the weight of the class shares in a probability


class PooledIndex(LocalIndex):
    """Several distances around the learned one, each of which gives a query its own neighbours.

    No one set of weights suits every region of a table whose columns interact, and the mistakes
    of several partly cancel. Listing neighbours still uses the learned distance.
    """

    def __init__(self, dataset: Dataset, parameters: Parameters, learned: Learned) -> None:
        super().__init__(dataset, parameters)
        assert isinstance(self.metric, Minkowski)
        points, duplicates = Points(self.points), self.engine.duplicates
        self._pool = [
            ConstrainedSearch(Index(self.metric.reweighted(by), points, duplicates), self.keys)
            for by in learned.perturbations
        ]

    @property
    def voting_searches(self) -> list[ConstrainedSearch]:
        return self._pool


class Comparison(NamedTuple):
    votes: np.ndarray  # (queries, outputs)
    gaps: np.ndarray  # the same shape: the query's trend less the voters' mean trend
    shares: np.ndarray  # (queries, listed): the share of the vote for each unit of a row's weight


class AdjustedVote(Aggregator):
    """Each voter's target moves along a trend by its gap from the query.

    A class is a 0 or 1 for each output, so that it can move too.
    """

    def __init__(
        self,
        vote: Aggregator,
        index: LocalIndex,
        trends: np.ndarray,
        learned: Learned | None = None,
    ) -> None:
        """`trends` are the training rows'. While k is being chosen, nothing is `learned` yet."""
        from scipy.sparse import csr_array

        super().__init__(vote.parameters, vote.target, vote.targets)
        self.vote, self.index, self.trends, self.learned = vote, index, trends, learned
        self.row_weights, rows = vote.row_weights, np.arange(len(trends))
        self._membership = csr_array((self.row_weights, (index.engine.duplicates.group_of, rows)))
        self._sums = self.by_point(trends)
        self.mean = self._weighted_sum(rows, self.row_weights / self.row_weights.sum())
        self._lowest = 0.0 if self.targets.row_values.min() >= 0 else -np.inf

    @classmethod
    def of(cls, vote: Aggregator, index: LocalIndex, learned: Learned) -> "AdjustedVote":
        trend, none = learned.trend, np.zeros((len(index.cells), 1))
        return cls(
            vote, index, trend.at(index, index.values, index.points) if trend else none, learned
        )

    def tally(
        self,
        neighbors: Neighbors,
        targets: PointTargets,
        n_voters: np.ndarray,
        weights: np.ndarray,
        left_out: np.ndarray | None,
    ) -> Tally:
        return self.vote.tally(neighbors, targets, n_voters, weights, left_out)

    def overall(self, left_out: np.ndarray | None) -> Tally:
        return self.vote.overall(left_out)

    def predict(self, index: NeighborIndex, queries: np.ndarray, threads: int) -> Predictions:
        assert self.learned is not None
        parameters, asked = self.parameters, np.flatnonzero(~all_blank(queries))
        k, tolerance = parameters.n_neighbors, parameters.tie_tolerance
        trends = self._trend_of(queries[asked])
        total = np.zeros((len(asked), self.target.n_outputs))

        def visit(positions: np.ndarray, neighbors: Neighbors, targets: PointTargets) -> None:
            n_voters = count_with_ties(neighbors, np.array([k]), tolerance)[:, 0]
            votes, gaps, _ = self.compare(
                neighbors, parameters.weights, k, n_voters, trends[positions]
            )
            total[positions] += votes + gaps

        index.search(queries[asked], parameters.depth(k), tolerance, visit, threads)
        estimates = np.tile(self.mean, (len(queries), 1))
        pooled = self.clipped(total / len(self.learned.perturbations))
        estimates[asked] = self.smoothed(pooled, self.learned.smoothing)
        return self.likeliest(estimates)

    def explain(
        self, queries: np.ndarray, voters: Voters
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        assert self.learned is not None
        adjustments = np.zeros((len(voters.rows), self.target.n_outputs))
        adjustments += self._trend_of(queries)[voters.queries] - self.trends[voters.rows]
        adjustments[all_blank(queries)[voters.queries]] = 0
        vote, adjustment = voters.mean(self.outputs(voters.rows)), voters.mean(adjustments)
        adjusted = vote + adjustment
        clipped = self.clipped(adjusted)
        return adjustments, {
            "vote": vote,
            "adjustment": adjustment,
            "clipping": (clipped - adjusted) * (adjusted < 0).any(axis=1, keepdims=True),
            "smoothing": self.smoothed(clipped, self.learned.smoothing) - clipped,
        }

    def compare(
        self,
        neighbors: Neighbors,
        weighting: str,
        k: int,
        n_voters: np.ndarray,
        trends: np.ndarray,
        left_out: np.ndarray | None = None,
    ) -> Comparison:
        """For queries with these `trends`, whose first `n_voters` neighbours vote."""
        from scipy.sparse import csr_array

        listed = int(n_voters.max())
        near = Neighbors(*(part[:, : listed + 1] for part in neighbors))
        weights = WEIGHTINGS[weighting].weigh(near, k, n_voters)[:, :listed]
        weights = weights * (np.arange(listed) < n_voters[:, None])
        votes, _ = self.tally(neighbors, self.targets, n_voters[:, None].copy(), weights, left_out)
        points, duplicates = neighbors.points[:, :listed], self.index.engine.duplicates
        starts = np.arange(len(points) + 1, dtype=np.int32) * listed
        shape = len(points), len(self._sums)
        sums = csr_array((weights.ravel(), points.ravel(), starts), shape=shape) @ self._sums
        # A query's own row has no gap from it, so only its weight needs taking out.
        gaps, total = sums[:, :1] * trends - sums[:, 1:], sums[:, :1]
        if left_out is not None and duplicates.merged:
            own = (weights * (points == duplicates.group_of[left_out, None])).sum(axis=1)
            total = total - (own * self.row_weights[left_out])[:, None]
        return Comparison(votes[:, 0], gaps / total, weights / total)

    def by_point(self, amounts: np.ndarray) -> np.ndarray:
        """For each point, its rows' total weight, and then their weighted sums of `amounts`."""
        return self._membership @ np.column_stack([np.ones(len(amounts)), amounts])

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """The targets of some training rows, as (rows, outputs)."""
        y = self.targets.row_values[rows, None]
        return (
            (y == np.arange(self.target.n_outputs)).astype(float) if self.target.has_classes else y
        )

    def clipped(self, estimates: np.ndarray) -> np.ndarray:
        """Nothing negative, unless some target was; and probabilities that sum to 1."""
        kept = np.maximum(estimates, self._lowest)
        return kept / kept.sum(axis=-1, keepdims=True) if self.target.has_classes else kept

    def smoothed(self, estimates: np.ndarray, smoothing: float) -> np.ndarray:
        return estimates + smoothing * (self.mean - estimates)

    def likeliest(self, estimates: np.ndarray) -> Predictions:
        """Of equally likely classes, the first wins."""
        leading = estimates >= estimates.max(axis=1, keepdims=True) - ROUNDING
        return self.vote.predictions(estimates, leading.argmax(axis=1).astype(np.int32))

    def _trend_of(self, queries: np.ndarray) -> np.ndarray:
        assert self.learned is not None
        if self.learned.trend is None:
            return np.zeros((len(queries), 1))
        values, points = self.index.measured(queries), self.index.embed(queries)
        return self.learned.trend.at(self.index, values, points)

    def _weighted_sum(self, rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        if self.target.has_classes:
            return np.bincount(self.targets.row_values[rows], weights, self.target.n_outputs)
        return weights @ self.outputs(rows)
