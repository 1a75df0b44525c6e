"""From neighbours to a prediction: a class vote, a mean or a median."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from functools import cached_property
from typing import Self

import numpy as np

from vecinos.data.queries import all_blank
from vecinos.data.schema import Target
from vecinos.engine.search.neighbors import ROUNDING, Neighbors, count_with_ties
from vecinos.metrics.predictions import Predictions
from vecinos.model import tallies
from vecinos.model.index import NeighborIndex, VisitWithTargets, Voters
from vecinos.model.parameters import Parameters
from vecinos.model.targets import PointTargets
from vecinos.model.weights import WEIGHTINGS

# Searches the queries at some positions, for k neighbours and with a tolerance for ties.
Search = Callable[[np.ndarray, int, float, VisitWithTargets], None]
# Estimates as (queries, ks, outputs), and classes as (queries, ks).
Tally = tuple[np.ndarray, np.ndarray]


class Aggregator(ABC):
    """A way to combine the neighbours' targets. `targets` are those of all training rows."""

    def __init__(self, parameters: Parameters, target: Target, targets: PointTargets) -> None:
        self.parameters, self.target, self.targets = parameters, target, targets

    @abstractmethod
    def tally(
        self,
        neighbors: Neighbors,
        targets: PointTargets,
        n_voters: np.ndarray,
        weights: np.ndarray,
        left_out: np.ndarray | None,
    ) -> Tally:
        """`n_voters` is (queries, ks): how many of the listed neighbours vote at each k."""

    @abstractmethod
    def overall(self, left_out: np.ndarray | None) -> Tally:
        """The vote of all rows, for a query whose cells are all blank."""

    @cached_property
    def prior(self) -> Tally:
        return self.overall(None)

    @cached_property
    def row_weights(self) -> np.ndarray:
        """What each training row weighs before its distance is looked at."""
        return self.targets.row_weights

    def without_rows(self) -> Self:
        """A copy without the training targets, for workers whose neighbours bring their own."""
        light = copy(self)
        light.prior = self.prior
        light.targets = PointTargets.of(self.targets.values[:0], np.empty(0), self.targets.averaged)
        return light

    def predict(self, index: NeighborIndex, queries: np.ndarray, threads: int) -> Predictions:
        def search(asked: np.ndarray, k: int, tolerance: float, visit: VisitWithTargets) -> None:
            some = queries if len(asked) == len(queries) else queries[asked]
            index.search(some, k, tolerance, visit, threads)

        return self.collect(search, all_blank(queries), [self.parameters.n_neighbors]).at(0)

    def collect(
        self, search: Search, blank: np.ndarray, ks: list[int], left_out: np.ndarray | None = None
    ) -> Predictions:
        """At each of some increasing `ks`, from one search of the queries that are not `blank`.

        `left_out` names, for each query, a training row that the search leaves out.
        """
        estimates, classes = self._empty(len(blank), len(ks))
        asked, at_ks = np.flatnonzero(~blank), np.array(ks, np.int64)
        if len(asked) < len(blank):
            found = self.prior if left_out is None else self.overall(left_out[blank])
            estimates[blank], classes[blank] = found

        def visit(positions: np.ndarray, neighbors: Neighbors, targets: PointTargets) -> None:
            queries = asked[positions]
            own = None if left_out is None else left_out[queries]
            estimates[queries], classes[queries] = self._at_each(at_ks, neighbors, targets, own)

        if len(asked):
            search(asked, self.parameters.depth(ks[-1]), self.parameters.tie_tolerance, visit)
        return self.predictions(estimates.swapaxes(0, 1), classes.T)

    def predictions(self, estimates: np.ndarray, classes: np.ndarray) -> Predictions:
        return Predictions(estimates)

    def explain(
        self, query: np.ndarray, voters: Voters
    ) -> tuple[np.ndarray, dict[str, np.ndarray]] | None:
        """If it is more than a vote: what it adds to each voter, and the parts of the estimate."""
        return None

    def _at_each(
        self,
        ks: np.ndarray,
        neighbors: Neighbors,
        targets: PointTargets,
        left_out: np.ndarray | None,
    ) -> Tally:
        n_voters = count_with_ties(neighbors, ks, self.parameters.tie_tolerance)
        weighting = WEIGHTINGS[self.parameters.weights]
        if not weighting.depends_on_k:
            weights = weighting.weigh(neighbors, int(ks[-1]), n_voters[:, -1])
            return self.tally(neighbors, targets, n_voters, weights, left_out)
        estimates, classes = self._empty(*n_voters.shape)
        for at, k in enumerate(ks.tolist()):
            weights = np.ascontiguousarray(weighting.weigh(neighbors, k, n_voters[:, at]))
            one = slice(at, at + 1)
            found = self.tally(neighbors, targets, n_voters[:, one].copy(), weights, left_out)
            estimates[:, one], classes[:, one] = found
        return estimates, classes

    def _empty(self, queries: int, ks: int) -> Tally:
        return np.empty((queries, ks, self.target.n_outputs)), np.zeros((queries, ks), np.int32)


class ClassVote(Aggregator):
    """A probability is a class's share of the weight. `tallies.class_votes` settles split votes."""

    def __init__(self, parameters: Parameters, target: Target, targets: PointTargets) -> None:
        super().__init__(parameters, target, targets)
        self.sizes = np.bincount(targets.values, targets.weights, minlength=target.n_outputs)

    def _sizes_and_weights(self, left_out: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Of the classes: one line, or a line for each query."""
        sizes = self.sizes[None]
        if left_out is not None:
            is_own = self.targets.row_values[left_out, None] == np.arange(len(self.sizes))
            sizes = sizes - is_own * self.targets.row_weights[left_out, None]
        if self.parameters.balanced:
            return sizes, np.divide(1, sizes, out=np.zeros_like(sizes), where=sizes > 0)
        return sizes, np.ones_like(sizes) * (self.parameters.class_weights or 1.0)

    def tally(
        self,
        neighbors: Neighbors,
        targets: PointTargets,
        n_voters: np.ndarray,
        weights: np.ndarray,
        left_out: np.ndarray | None,
    ) -> Tally:
        proba, classes = self._empty(*n_voters.shape)
        own = targets.without(left_out, len(n_voters))
        class_sizes, class_weights = self._sizes_and_weights(left_out)
        scratch = np.empty(2 * len(self.sizes))
        tallies.class_votes(
            neighbors.points,
            neighbors.distances,
            n_voters,
            weights,
            targets.starts,
            targets.values,
            targets.weights,
            own.entries,
            own.weights,
            class_sizes,
            class_weights,
            proba.ravel(),
            classes,
            scratch,
        )
        return proba, classes

    def overall(self, left_out: np.ndarray | None) -> Tally:
        sizes, weights = self._sizes_and_weights(left_out)
        votes = sizes * weights
        leading = votes >= votes.max(axis=1, keepdims=True) * (1 - ROUNDING)
        proba = votes / votes.sum(axis=1, keepdims=True)
        return proba[:, None], (sizes * leading).argmax(axis=1)[:, None]

    @cached_property
    def row_weights(self) -> np.ndarray:
        class_weights = self._sizes_and_weights(None)[1][0]
        return self.targets.row_weights * class_weights[self.targets.row_values]

    def predictions(self, estimates: np.ndarray, classes: np.ndarray) -> Predictions:
        return Predictions(estimates, classes, self.target.positive)


class Mean(Aggregator):
    def tally(
        self,
        neighbors: Neighbors,
        targets: PointTargets,
        n_voters: np.ndarray,
        weights: np.ndarray,
        left_out: np.ndarray | None,
    ) -> Tally:
        means, classes = self._empty(*n_voters.shape)
        own = targets.without(left_out, len(n_voters))
        tallies.means(
            neighbors.points,
            n_voters,
            weights,
            targets.weights,
            targets.values,
            *own,
            means.ravel(),
        )
        return means, classes

    def overall(self, left_out: np.ndarray | None) -> Tally:
        targets = self.targets
        _, weight, value = targets.without(left_out, 1)
        total = (targets.weights * targets.values).sum() - weight * value
        return (total / (targets.weights.sum() - weight))[:, None, None], np.zeros((1, 1), np.int32)


class Median(Aggregator):
    def tally(
        self,
        neighbors: Neighbors,
        targets: PointTargets,
        n_voters: np.ndarray,
        weights: np.ndarray,
        left_out: np.ndarray | None,
    ) -> Tally:
        medians, classes = self._empty(*n_voters.shape)
        own, own_weight, _ = targets.without(left_out, len(n_voters))
        queries, places = np.nonzero(np.arange(n_voters.max()) < n_voters[:, -1:])
        entries, counts = targets.entries(neighbors.points[queries, places])
        queries, places = np.repeat(queries, counts), np.repeat(places, counts)
        order = np.lexsort((targets.values[entries], queries))
        queries, places, entries = queries[order], places[order], entries[order]
        votes = targets.weights[entries] - own_weight[queries] * (entries == own[queries])
        votes, values = votes * weights[queries, places], targets.values[entries]
        for at in range(n_voters.shape[1]):
            cast = np.flatnonzero((places < n_voters[queries, at]) & (votes > 0))
            medians[:, at, 0] = tallies.medians(queries[cast], values[cast], votes[cast])
        return medians, classes

    def overall(self, left_out: np.ndarray | None) -> Tally:
        targets, medians = self.targets, []
        order = np.argsort(targets.values)
        for own, weight, _ in zip(*targets.without(left_out, 1), strict=True):
            votes = targets.weights[order] - weight * (order == own)
            values = targets.values[order[votes > 0]]
            medians.append(tallies.medians(np.zeros(len(values), int), values, votes[votes > 0]))
        return np.array(medians)[:, None], np.zeros((1, 1), np.int32)


def make_aggregator(parameters: Parameters, target: Target, targets: PointTargets) -> Aggregator:
    kind = ClassVote if target.has_classes else Mean if targets.averaged else Median
    return kind(parameters, target, targets)
