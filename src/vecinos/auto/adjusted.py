"""What Auto's two ways to predict share: each voter's target moves along a trend."""

from abc import abstractmethod
from copy import copy
from typing import Self

import numpy as np

from vecinos.auto.bounds import prediction_bounds
from vecinos.auto.calibration import rescaled
from vecinos.auto.trend import Blend, Trend
from vecinos.data.queries import Queries
from vecinos.data.schema import Target
from vecinos.engine.search.neighbors import ROUNDING, Neighbors
from vecinos.engine.search.request import Request
from vecinos.metrics.predictions import Predictions
from vecinos.model.index import LocalIndex
from vecinos.model.voting.aggregators import (
    Aggregator,
    ClassVote,
    Collector,
    Tally,
    make_aggregator,
)
from vecinos.model.voting.targets import Votes
from vecinos.model.voting.voters import Voters


def outputs_of(y: np.ndarray, target: Target) -> np.ndarray:
    """Return some targets with shape (rows, outputs). A class is one-hot encoded."""
    return 1.0 * (y[:, None] == np.arange(target.n_outputs)) if target.has_classes else y[:, None]


def summed_by_point(index: LocalIndex, weights: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Return each point's weighted sums of `amounts`, which has a row for each training row."""
    from scipy.sparse import csr_array

    places = index.engine.duplicates.group_of, np.arange(len(weights))
    return csr_array((weights, places)) @ amounts


def weighted_sums(weights: np.ndarray, points: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Return each query's weighted sums of the `amounts` at its points, without gathering them."""
    from scipy.sparse import csr_array

    starts, shape = np.arange(len(points) + 1) * points.shape[1], (len(points), len(amounts))
    return csr_array((weights.ravel(), points.ravel(), starts), shape=shape) @ amounts


class Adjusted(Aggregator):
    """Adds to each voter's target the trend at the query less the trend at that voter.

    A class is one-hot encoded, with an output for each class, so that it can be adjusted too.
    """

    blend: Blend
    trend: Trend | None
    trends: np.ndarray  # (training rows, outputs)
    strength: float  # the fraction of the gap in trend that is added

    def __init__(self, index: LocalIndex) -> None:
        super().__init__(index.parameters, index.dataset.schema.y, index.targets)
        self.index, self.vote = index, make_aggregator(self.parameters, self.target, self.targets)
        self.row_weights, y = self.vote.row_weights, self.targets.row_values
        proportions = self.row_weights / self.row_weights.sum()
        if self.target.has_classes:
            self.mean = np.bincount(y, proportions, self.target.n_outputs)
        else:
            self.mean = proportions @ y
        # Every prediction is smoothed and clipped by these, so they stay as they were in training.
        self.trained_mean, as_trained = self.mean, index.dataset.as_trained
        if as_trained and isinstance(self.vote, ClassVote):
            votes = self.vote.sizes * self.vote.class_weights
            self.trained_mean = votes / votes.sum()
        if as_trained and as_trained.bounds is not None:
            self._bounds = as_trained.bounds[0], as_trained.bounds[1]
        else:
            self._bounds = (0.0, np.inf) if self.target.has_classes else prediction_bounds(y)

    @abstractmethod
    def trend_of(self, queries: Queries, points: np.ndarray) -> np.ndarray:
        """Return the trend at some queries, as in `trends`. `points` are their embeddings."""

    @abstractmethod
    def adjusted_means(
        self, points: np.ndarray, trends: np.ndarray, neighbors: Neighbors
    ) -> np.ndarray:
        """Return the estimates of some embedded queries, before clipping and smoothing."""

    def smoothed(self, estimates: np.ndarray, trends: np.ndarray) -> np.ndarray:
        """Return the final estimates of some queries, from their clipped ones and their trends."""
        return estimates

    def with_vote(self, index: LocalIndex) -> Self:
        other = copy(self)
        other.index, other.parameters = index, index.parameters
        return other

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
        adjustments += self.strength * (trends[voters.queries] - self.trends[voters.rows])
        adjustments[request.is_skipped[voters.queries]] = 0
        vote, adjustment = voters.mean(self.outputs(voters.rows)), voters.mean(adjustments)
        adjusted = vote + adjustment
        clipped = self.clipped(adjusted)
        # Rescaling probabilities that need no clipping changes them only by rounding.
        is_outside = (adjusted.clip(*self._bounds) != adjusted).any(axis=1, keepdims=True)
        final = np.where(request.is_skipped[:, None], self.mean, self.smoothed(clipped, trends))
        return adjustments, {
            "vote": vote,
            "adjustment": adjustment,
            "clipping": (clipped - adjusted) * is_outside,
            "smoothing": (final - clipped) * self.target.has_classes,
        }

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        """Return the targets of some training rows, with shape (rows, outputs)."""
        return outputs_of(self.targets.row_values[rows], self.target)

    def clipped(self, estimates: np.ndarray) -> np.ndarray:
        """Keep numbers within their bounds, and make probabilities valid."""
        return rescaled(estimates) if self.target.has_classes else estimates.clip(*self._bounds)

    def likeliest(self, estimates: np.ndarray) -> Predictions:
        """Return predictions from estimates. Of equally likely classes, the first wins."""
        leading = estimates >= estimates.max(axis=1, keepdims=True) - ROUNDING
        return self.vote.predictions(estimates, leading.argmax(axis=1).astype(np.int32))


class _AdjustedCollector:
    def __init__(self, aggregator: Adjusted, queries: Queries, request: Request) -> None:
        self.aggregator, self._points = aggregator, request.queries
        self._trends = aggregator.trend_of(queries, request.queries)
        self._estimates = np.tile(aggregator.mean, (len(queries), 1))

    def add(self, positions: np.ndarray, neighbors: Neighbors) -> None:
        aggregator, trends = self.aggregator, self._trends[positions]
        means = aggregator.adjusted_means(self._points[positions], trends, neighbors)
        self._estimates[positions] = aggregator.smoothed(aggregator.clipped(means), trends)

    def predictions(self) -> Predictions:
        return self.aggregator.likeliest(self._estimates)
