"""What Auto's two ways to predict share: each voter's target moves along a trend."""

from abc import abstractmethod

import numpy as np

from vecinos.data.queries import all_blank
from vecinos.engine.search.neighbors import ROUNDING, Neighbors
from vecinos.metrics.predictions import Predictions
from vecinos.model.index import LocalIndex, NeighborIndex
from vecinos.model.voting.aggregators import Aggregator, Tally, make_aggregator
from vecinos.model.voting.targets import PointTargets
from vecinos.model.voting.voters import Voters


class Adjusted(Aggregator):
    """A voter's target moves by its gap from the query along the trend.

    A class is a 0 or 1 for each output, so that it can move too.
    """

    trends: np.ndarray  # (training rows, outputs), times the strength
    smoothing = 0.0  # the weight of the class shares in a probability

    def __init__(self, index: LocalIndex) -> None:
        super().__init__(index.parameters, index.dataset.schema.y, index.targets)
        self.index, self.vote = index, make_aggregator(self.parameters, self.target, self.targets)
        self.row_weights, y = self.vote.row_weights, self.targets.row_values
        shares = self.row_weights / self.row_weights.sum()
        has_classes = self.target.has_classes
        self.mean = np.bincount(y, shares, self.target.n_outputs) if has_classes else shares @ y
        self._lowest = 0.0 if y.min() >= 0 else -np.inf

    @abstractmethod
    def trend_of(self, queries: np.ndarray) -> np.ndarray:
        """As `trends`."""

    @abstractmethod
    def adjusted_means(self, queries: np.ndarray, threads: int) -> np.ndarray:
        """(queries, outputs), before clipping and smoothing. No query is blank."""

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
        estimates, asked = np.tile(self.mean, (len(queries), 1)), ~all_blank(queries)
        means = self.clipped(self.adjusted_means(queries[asked], threads))
        estimates[asked] = self.smoothed(means, self.smoothing)
        return self.likeliest(estimates)

    def explain(
        self, queries: np.ndarray, voters: Voters
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        adjustments = np.zeros((len(voters.rows), self.target.n_outputs))
        adjustments += self.trend_of(queries)[voters.queries] - self.trends[voters.rows]
        adjustments[all_blank(queries)[voters.queries]] = 0
        vote, adjustment = voters.mean(self.outputs(voters.rows)), voters.mean(adjustments)
        adjusted = vote + adjustment
        clipped = self.clipped(adjusted)
        return adjustments, {
            "vote": vote,
            "adjustment": adjustment,
            "clipping": (clipped - adjusted) * (adjusted < 0).any(axis=1, keepdims=True),
            "smoothing": self.smoothed(clipped, self.smoothing) - clipped,
        }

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
