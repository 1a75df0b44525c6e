"""From neighbours to a prediction: a class vote, a mean or a median.

An `Aggregator` tallies one chunk of a search's answer. Its `Collector` gathers those tallies, as
the chunks arrive from many threads.
"""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from vecinos.data.queries import Queries
from vecinos.data.schema import Target
from vecinos.engine.search.neighbors import ROUNDING, Neighbors, count_with_ties
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import slices
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.sparse import SparseProba
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters
from vecinos.model.voting import tallies
from vecinos.model.voting.targets import PointTargets, Votes
from vecinos.model.voting.voters import Voters

# The estimates, of shape (queries, ks, outputs), and the classes, of shape (queries, ks).
Tally = tuple[np.ndarray, np.ndarray]

_CLASSES_WORTH_SPARSITY = 10


class Collector(Protocol):
    """The predictions of one batch of queries. Its `add` is the `visit` of their search."""

    def add(self, positions: np.ndarray, neighbors: Neighbors) -> None:
        """Take in the neighbours of the queries at `positions`. Threads may call this at once."""

    def predictions(self) -> Predictions:
        """Return the predictions, once every query that was searched for has been added."""


class Aggregator(ABC):
    """A way to combine the neighbours' targets. `targets` are those of all training rows."""

    is_sparse = False  # whether `tally` gives its estimates as a `SparseProba`

    def __init__(self, parameters: Parameters, target: Target, targets: PointTargets) -> None:
        self.parameters, self.target, self.targets = parameters, target, targets

    @abstractmethod
    def tally(self, votes: Votes) -> Tally:
        """Return the estimates and classes of some queries at each k."""

    @abstractmethod
    def overall(self, own_rows: np.ndarray | None) -> Tally:
        """Return the vote of all rows, which is the prediction for a blank query."""

    @cached_property
    def prior(self) -> Tally:
        return self.overall(None)

    @cached_property
    def row_weights(self) -> np.ndarray:
        """The weight of each training row, before any weighting by distance."""
        return self.targets.row_weights

    def with_vote(self, index: LocalIndex) -> "Aggregator":
        """Return the aggregator of the same rows, for an index with another k or other weights."""
        return make_aggregator(index.parameters, self.target, self.targets)

    def without_rows(self) -> Self:
        """Return a copy for Dask's workers, which get the targets along with the neighbours."""
        light = copy(self)
        light.prior = self.prior
        light.targets = PointTargets.of(self.targets.values[:0], np.empty(0), self.targets.averaged)
        return light

    def collector(self, queries: Queries, request: Request) -> Collector:
        """Return what turns the answer to `request` into the predictions of these queries."""
        ks, own_rows = [self.parameters.n_neighbors], request.eligibility.own_rows
        return VoteCollector(self, request.is_skipped, ks, own_rows)

    def predictions(self, estimates: np.ndarray, classes: np.ndarray) -> Predictions:
        return Predictions(estimates)

    def weigh(self, points: np.ndarray, found: Neighbors) -> tuple[Neighbors, np.ndarray]:
        """Return the voters among the neighbours of some embedded queries, and their weights.

        A weight applies to each unit of row weight at that point. A point that does not vote is
        given a count of 0.
        """
        parameters, k = self.parameters, self.parameters.n_neighbors
        n_voters = count_with_ties(found, np.array([k]), parameters.tie_tolerance)
        counts = found.counts * (np.arange(found.counts.shape[1]) < n_voters)
        weights = parameters.weighting.weigh(found, k, n_voters[:, 0])
        return found._replace(counts=counts), weights

    def explain(
        self, queries: Queries, request: Request, voters: Voters
    ) -> tuple[np.ndarray, dict[str, np.ndarray]] | None:
        """Return each voter's adjustment and the parts of each estimate, or None for a vote."""
        return None


class ClassVote(Aggregator):
    """A class's probability is its proportion of the weight. `class_votes` breaks ties."""

    def __init__(self, parameters: Parameters, target: Target, targets: PointTargets) -> None:
        super().__init__(parameters, target, targets)
        sizes = np.bincount(targets.values, targets.weights, minlength=target.n_outputs)
        # The sizes in training balance the classes and break ties, whatever rows have changed.
        self.sizes = sizes if targets.trained_sizes is None else targets.trained_sizes
        self._change = sizes - self.sizes

    def _sizes_and_weights(self, own_rows: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the classes' sizes and weights: one row, or with `own_rows` one for each."""
        sizes = self.sizes[None]
        if own_rows is not None:
            is_own = self.targets.row_values[own_rows, None] == np.arange(len(self.sizes))
            sizes = sizes - is_own * self.targets.row_weights[own_rows, None]
        if self.parameters.balanced:
            return sizes, np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        return sizes, np.ones_like(sizes) * (self.parameters.class_weights or 1.0)

    def tally(self, votes: Votes) -> Tally:
        neighbors, targets, n_voters, weights, own_rows = votes
        classes, n_classes = np.empty(n_voters.shape, np.int32), len(self.sizes)
        own_entries, own_weights, _ = votes.left_out()
        proba, *buffers = self._allocate(votes)
        tallies.class_votes(
            neighbors.points,
            neighbors.distances,
            n_voters,
            weights,
            targets.starts,
            targets.values,
            targets.weights,
            own_entries,
            own_weights,
            *self._sizes_and_weights(own_rows),
            *buffers,
            classes,
            np.zeros(2 * n_classes),
            np.zeros(2 * n_classes, np.int64),
        )
        return proba, classes

    def _allocate(self, votes: Votes) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """Allocate the probabilities, and the three arrays through which the kernel fills them."""
        proba = np.zeros((*votes.n_voters.shape, len(self.sizes)))
        return proba, proba.ravel(), np.empty(0, np.int32), np.empty(0, np.int64)

    def overall(self, own_rows: np.ndarray | None) -> Tally:
        sizes, weights = self._sizes_and_weights(own_rows)
        votes = (sizes + self._change) * weights
        leading = votes >= votes.max(axis=1, keepdims=True) * (1 - ROUNDING)
        proba = votes / votes.sum(axis=1, keepdims=True)
        return proba[:, None], (sizes * leading).argmax(axis=1)[:, None]

    @property
    def class_weights(self) -> np.ndarray:
        return self._sizes_and_weights(None)[1][0]

    @cached_property
    def row_weights(self) -> np.ndarray:
        return self.targets.row_weights * self.class_weights[self.targets.row_values]

    def predictions(self, estimates: np.ndarray, classes: np.ndarray) -> Predictions:
        return Predictions(estimates, classes, self.target.positive)


class SparseVote(ClassVote):
    """A class vote with sparse probabilities, so that tuning does not slow as the classes grow."""

    is_sparse = True

    def _allocate(self, votes: Votes) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        neighbors, targets, n_voters, *_ = votes
        entries = n_voters
        if len(targets.values) >= len(targets.starts):  # Some point has several entries.
            each = targets.starts[neighbors.points + 1] - targets.starts[neighbors.points]
            entries = np.take_along_axis(each.cumsum(axis=1), n_voters - 1, axis=1)
        most, spans = np.minimum(entries, len(self.sizes)).sum(), np.empty((*entries.shape, 2), int)
        found = SparseProba(spans, np.empty(most, np.int32), np.empty(most), len(self.sizes))
        return found, found.proba, found.classes, spans.ravel()


class Mean(Aggregator):
    def tally(self, votes: Votes) -> Tally:
        neighbors, targets, n_voters, weights, _ = votes
        means = np.empty(n_voters.shape)
        tallies.means(
            neighbors.points,
            n_voters,
            weights,
            targets.weights,
            targets.values,
            *votes.left_out(),
            means.ravel(),
        )
        return _numbers(means)

    def overall(self, own_rows: np.ndarray | None) -> Tally:
        targets = self.targets
        total, weight = (targets.weights * targets.values).sum(), targets.weights.sum()
        if own_rows is not None:
            total = total - targets.row_weights[own_rows] * targets.row_values[own_rows]
            weight = weight - targets.row_weights[own_rows]
        return _numbers(np.reshape(total / weight, (-1, 1)))


class Median(Aggregator):
    def tally(self, votes: Votes) -> Tally:
        neighbors, targets, n_voters, weights, _ = votes
        own_entries, own_weights, _ = votes.left_out()
        medians = np.empty(n_voters.shape)
        tallies.medians(
            neighbors.points,
            n_voters,
            weights,
            targets.starts,
            targets.values,
            targets.running_weights,
            own_entries,
            own_weights,
            medians.ravel(),
            np.empty(4 * neighbors.points.shape[1], np.int64),
        )
        return _numbers(medians)

    def overall(self, own_rows: np.ndarray | None) -> Tally:
        """Return the median of all rows, as the vote of a single point that holds them all."""
        known, shape = self.targets, (1 if own_rows is None else len(own_rows), 1)
        values, entry_of = np.unique(known.values, return_inverse=True)
        everyone = replace(
            known,
            starts=np.array([0, len(values)], np.int32),
            values=values,
            weights=np.bincount(entry_of, known.weights),
            entry_of_row=entry_of[known.entry_of_row],
        )
        one = np.ones(shape, np.int32)
        point = Neighbors(np.zeros_like(one), np.zeros(shape), one)
        return self.tally(Votes(point, everyone, one, np.ones(shape), own_rows))


def _numbers(estimates: np.ndarray) -> Tally:
    """Return the tally of a regression, which has one output and whose classes are never read."""
    return estimates[..., None], np.zeros(estimates.shape, np.int32)


def make_aggregator(
    parameters: Parameters, target: Target, targets: PointTargets, n_ks: int = 1
) -> Aggregator:
    """Return the aggregator for a target. `n_ks` is how many values of k are tallied at once."""
    if n_ks > 1 and target.n_outputs >= _CLASSES_WORTH_SPARSITY:
        return SparseVote(parameters, target, targets)
    kind = ClassVote if target.has_classes else Mean if targets.averaged else Median
    return kind(parameters, target, targets)


class VoteCollector:
    """Collects an aggregator's plain vote at each of some increasing `ks`, from one search.

    The queries in the mask `is_blank` need no search, since all rows vote for them. `own_rows`
    names, for each query, a training row that does not vote.
    """

    def __init__(
        self,
        aggregator: Aggregator,
        is_blank: np.ndarray,
        ks: list[int],
        own_rows: np.ndarray | None = None,
    ) -> None:
        self.aggregator, self.ks, self.own_rows = aggregator, np.array(ks, np.int64), own_rows
        self._shape = len(is_blank), len(ks), aggregator.target.n_outputs
        self._classes = np.zeros(self._shape[:2], np.int32)
        # Sparse probabilities have no fixed size, so their pieces are kept until the end.
        self._estimates = None if aggregator.is_sparse else np.empty(self._shape)
        self._pieces: list[tuple[Any, Any]] = []
        if is_blank.any():
            vote = aggregator.prior if own_rows is None else aggregator.overall(own_rows[is_blank])
            self._store(is_blank, vote)

    def add(
        self, positions: np.ndarray, neighbors: Neighbors, targets: PointTargets | None = None
    ) -> None:
        """Tally some queries' neighbours. Neighbours from shards bring their own `targets`."""
        aggregator, ks, parameters = self.aggregator, self.ks, self.aggregator.parameters
        targets = targets or aggregator.targets
        own_rows = None if self.own_rows is None else self.own_rows[positions]
        n_voters = count_with_ties(neighbors, ks, parameters.tie_tolerance)
        weighting = parameters.weighting
        # Weights that are the same at every k let running sums give all the ks in one pass.
        for some in slices(len(ks), 1 if weighting.depends_on_k else len(ks)):
            counts = np.ascontiguousarray(n_voters[:, some])
            weights = weighting.weigh(neighbors, int(ks[some][-1]), counts[:, -1])
            weights = np.ascontiguousarray(weights)
            tally = aggregator.tally(Votes(neighbors, targets, counts, weights, own_rows))
            self._store((positions, some), tally)

    def _store(self, where: Any, tally: Tally) -> None:
        estimates, self._classes[where] = tally
        if self._estimates is None:
            self._pieces.append((where, estimates))
        else:
            self._estimates[where] = estimates

    def at_each_k(self) -> Predictions:
        """Return the predictions, with a first axis for the values of k."""
        estimates: Any
        if self._estimates is None:
            estimates = SparseProba.assembled(self._shape, self._pieces)
            estimates = replace(estimates, spans=estimates.spans.swapaxes(0, 1).copy())
        else:
            estimates = self._estimates.swapaxes(0, 1)
        return self.aggregator.predictions(estimates, self._classes.T)

    def predictions(self) -> Predictions:
        """Return the predictions at the first k, which is usually the only one."""
        return self.at_each_k().at(0)
