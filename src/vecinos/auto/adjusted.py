"""What Auto's two ways to predict share: each voter's target moves along a trend."""

from abc import abstractmethod

import numpy as np

from vecinos.auto.bounds import prediction_bounds
from vecinos.data.queries import Queries
from vecinos.engine.search.neighbors import ROUNDING, Neighbors
from vecinos.engine.search.request import Request
from vecinos.metrics.predictions import Predictions
from vecinos.model.index import LocalIndex
from vecinos.model.voting.aggregators import Aggregator, Collector, Tally, make_aggregator
from vecinos.model.voting.targets import Votes
from vecinos.model.voting.voters import Voters


class Adjusted(Aggregator):
    """Adds to each voter's target the trend at the query less the trend at that voter.

    A class is one-hot encoded, with an output for each class, so that it can be adjusted too.
    """

    trends: np.ndarray  # (training rows, outputs), times the strength
    smoothing = 0.0  # the weight that the classes' overall proportions get in a probability

    def __init__(self, index: LocalIndex) -> None:
        super().__init__(index.parameters, index.dataset.schema.y, index.targets)
        self.index, self.vote = index, make_aggregator(self.parameters, self.target, self.targets)
        self.row_weights, y = self.vote.row_weights, self.targets.row_values
        proportions = self.row_weights / self.row_weights.sum()
        if self.target.has_classes:
            self.mean = np.bincount(y, proportions, self.target.n_outputs)
        else:
            self.mean = proportions @ y
        self._bounds = (0.0, np.inf) if self.target.has_classes else prediction_bounds(y)

    @abstractmethod
    def trend_of(self, queries: Queries, points: np.ndarray) -> np.ndarray:
        """Return the trend at some queries, as in `trends`. `points` are their embeddings."""

    @abstractmethod
    def adjusted_means(
        self, points: np.ndarray, trends: np.ndarray, neighbors: Neighbors
    ) -> np.ndarray:
        """Return the estimates of some embedded queries, before clipping and smoothing."""

    def tally(self, votes: Votes) -> Tally:
        return self.vote.tally(votes)

    def overall(self, own_rows: np.ndarray | None) -> Tally:
        return self.vote.overall(own_rows)

    def collector(self, queries: Queries, request: Request) -> Collector:
        return _AdjustedCollector(self, queries, request)

    def explain(
        self, queries: Queries, request: Request, voters: Voters
    ) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        trends = self.trend_of(queries, request.queries)
        adjustments = np.zeros((len(voters.rows), self.target.n_outputs))
        adjustments += trends[voters.queries] - self.trends[voters.rows]
        adjustments[request.is_skipped[voters.queries]] = 0
        vote, adjustment = voters.mean(self.outputs(voters.rows)), voters.mean(adjustments)
        adjusted = vote + adjustment
        clipped = self.clipped(adjusted)
        # Rescaling probabilities that need no clipping changes them only by rounding.
        is_outside = (adjusted.clip(*self._bounds) != adjusted).any(axis=1, keepdims=True)
        return adjustments, {
            "vote": vote,
            "adjustment": adjustment,
            "clipping": (clipped - adjusted) * is_outside,
            "smoothing": self.smoothed(clipped, self.smoothing) - clipped,
        }

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """Return the targets of some training rows, with shape (rows, outputs)."""
        y = self.targets.row_values[rows, None]
        classes = np.arange(self.target.n_outputs)
        return (y == classes).astype(float) if self.target.has_classes else y

    def clipped(self, estimates: np.ndarray) -> np.ndarray:
        """Keep numbers within their bounds, and make probabilities valid."""
        kept = estimates.clip(*self._bounds)
        return kept / kept.sum(axis=-1, keepdims=True) if self.target.has_classes else kept

    def smoothed(self, estimates: np.ndarray, smoothing: float) -> np.ndarray:
        return estimates + smoothing * (self.mean - estimates)

    def likeliest(self, estimates: np.ndarray) -> Predictions:
        """Return predictions from estimates. Of equally likely classes, the first wins."""
        leading = estimates >= estimates.max(axis=1, keepdims=True) - ROUNDING
        return self.vote.predictions(estimates, leading.argmax(axis=1).astype(np.int32))


class _AdjustedCollector:
    """Averages each query's adjusted means over the distances under which it is searched."""

    def __init__(self, aggregator: Adjusted, queries: Queries, request: Request) -> None:
        self.aggregator, self.request = aggregator, request
        self._trends = aggregator.trend_of(queries, request.queries)
        self._totals = np.zeros((len(queries), aggregator.target.n_outputs))

    def add(self, positions: np.ndarray, neighbors: Neighbors) -> None:
        points, trends = self.request.queries[positions], self._trends[positions]
        self._totals[positions] += self.aggregator.adjusted_means(points, trends, neighbors)

    def predictions(self) -> Predictions:
        aggregator, searched = self.aggregator, self.request.positions
        means = aggregator.clipped(self._totals[searched] / aggregator.index.n_distances)
        estimates = np.tile(aggregator.mean, (len(self._totals), 1))
        estimates[searched] = aggregator.smoothed(means, aggregator.smoothing)
        return aggregator.likeliest(estimates)
