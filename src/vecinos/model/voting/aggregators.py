"""From neighbours to a prediction: a class vote, a mean or a median."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from vecinos.data.queries import all_blank
from vecinos.data.schema import Target
from vecinos.engine.search.neighbors import ROUNDING, Neighbors, count_with_ties
from vecinos.engine.search.threads import slices
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.sparse import SparseProba
from vecinos.model.index import NeighborIndex, VisitWithTargets
from vecinos.model.parameters import Parameters
from vecinos.model.voting import tallies
from vecinos.model.voting.targets import PointTargets
from vecinos.model.voting.voters import Voters
from vecinos.model.voting.weights import WEIGHTINGS

# Searches the queries at some positions, for k neighbours and with a tolerance for ties.
Search = Callable[[np.ndarray, int, float, VisitWithTargets], None]
# Estimates as (queries, ks, outputs), and classes as (queries, ks).
Tally = tuple[np.ndarray, np.ndarray]
# Stores some estimates at an index into all of them.
Keep = Callable[[Any, np.ndarray], None]

_CLASSES_WORTH_SPARSITY = 10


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
        asked, at_ks = np.flatnonzero(~blank), np.array(ks, np.int64)
        classes = np.zeros((len(blank), len(ks)), np.int32)

        def fill(keep: Keep) -> None:
            def store(index: Any, found: Tally) -> None:
                keep(index, found[0])
                classes[index] = found[1]

            def visit(positions: np.ndarray, neighbors: Neighbors, targets: PointTargets) -> None:
                queries = asked[positions]
                own = None if left_out is None else left_out[queries]
                for some_ks, found in self._at_each(at_ks, neighbors, targets, own):
                    store((queries, some_ks), found)

            if len(asked) < len(blank):
                store(blank, self.prior if left_out is None else self.overall(left_out[blank]))
            if len(asked):
                search(asked, self.parameters.depth(ks[-1]), self.parameters.tie_tolerance, visit)

        estimates = self._gathered((len(blank), len(ks), self.target.n_outputs), fill)
        return self.predictions(estimates, classes.T)

    def _gathered(self, shape: tuple[int, int, int], fill: Callable[[Keep], None]) -> np.ndarray:
        """The estimates that `fill` stores, with the axis of k moved to the front."""
        estimates = np.empty(shape)
        fill(estimates.__setitem__)
        return estimates.swapaxes(0, 1)

    def predictions(self, estimates: np.ndarray, classes: np.ndarray) -> Predictions:
        return Predictions(estimates)

    def weigh(self, queries: np.ndarray, found: Neighbors) -> tuple[Neighbors, np.ndarray]:
        """The voters among some queries' neighbours, and what each gives a unit of row weight.

        A point that does not vote has a count of 0.
        """
        parameters, k = self.parameters, self.parameters.n_neighbors
        n_voters = count_with_ties(found, np.array([k]), parameters.tie_tolerance)
        counts = found.counts * (np.arange(found.counts.shape[1]) < n_voters)
        weights = WEIGHTINGS[parameters.weights].weigh(found, k, n_voters[:, 0])
        return found._replace(counts=counts), weights

    def explain(
        self, queries: np.ndarray, voters: Voters
    ) -> tuple[np.ndarray, dict[str, np.ndarray]] | None:
        """If it is more than a vote: what it adds to each voter, and the parts of each estimate."""
        return None

    def _at_each(
        self,
        ks: np.ndarray,
        neighbors: Neighbors,
        targets: PointTargets,
        left_out: np.ndarray | None,
    ) -> Iterator[tuple[slice, Tally]]:
        """Some of the `ks`, and the tally at those."""
        n_voters = count_with_ties(neighbors, ks, self.parameters.tie_tolerance)
        weighting = WEIGHTINGS[self.parameters.weights]
        for some in slices(len(ks), 1 if weighting.depends_on_k else len(ks)):
            counts = np.ascontiguousarray(n_voters[:, some])
            weights = np.ascontiguousarray(
                weighting.weigh(neighbors, int(ks[some][-1]), counts[:, -1])
            )
            yield some, self.tally(neighbors, targets, counts, weights, left_out)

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
        classes, n_classes = np.empty(n_voters.shape, np.int32), len(self.sizes)
        own = targets.without(left_out, len(n_voters))
        proba, *buffers = self._room_for(neighbors, targets, n_voters)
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
            *self._sizes_and_weights(left_out),
            *buffers,
            classes,
            np.zeros(2 * n_classes),
            np.zeros(2 * n_classes, np.int64),
        )
        return proba, classes

    def _room_for(
        self, neighbors: Neighbors, targets: PointTargets, n_voters: np.ndarray
    ) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        """Probabilities, and the three arrays through which `class_votes` fills them."""
        proba = np.zeros((*n_voters.shape, len(self.sizes)))
        return proba, proba.ravel(), np.empty(0, np.int32), np.empty(0, np.int64)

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


class SparseVote(ClassVote):
    """The same vote as a `SparseProba`, so that tuning does not slow as the classes grow."""

    def _room_for(
        self, neighbors: Neighbors, targets: PointTargets, n_voters: np.ndarray
    ) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray]:
        entries = n_voters
        if len(targets.values) >= len(targets.starts):  # some point has several
            each = targets.starts[neighbors.points + 1] - targets.starts[neighbors.points]
            entries = np.take_along_axis(each.cumsum(axis=1), n_voters - 1, axis=1)
        most, spans = np.minimum(entries, len(self.sizes)).sum(), np.empty((*entries.shape, 2), int)
        found = SparseProba(spans, np.empty(most, np.int32), np.empty(most), len(self.sizes))
        return found, found.proba, found.classes, spans.ravel()

    def _gathered(self, shape: tuple[int, int, int], fill: Callable[[Keep], None]) -> Any:
        pieces: list[tuple[Any, Any]] = []
        fill(lambda index, proba: pieces.append((index, proba)))
        found = SparseProba.assembled(shape, pieces)
        return replace(found, spans=found.spans.swapaxes(0, 1).copy())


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
        own = targets.without(left_out, len(n_voters))
        tallies.medians(
            neighbors.points,
            n_voters,
            weights,
            targets.starts,
            targets.values,
            targets.running_weights,
            own.entries,
            own.weights,
            medians.ravel(),
            np.empty(4 * neighbors.points.shape[1], np.int64),
        )
        return medians, classes

    def overall(self, left_out: np.ndarray | None) -> Tally:
        """As the vote of one point that holds every row."""
        known, shape = self.targets, (1 if left_out is None else len(left_out), 1)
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
        return self.tally(point, everyone, one, np.ones(shape), left_out)


def make_aggregator(
    parameters: Parameters, target: Target, targets: PointTargets, n_ks: int = 1
) -> Aggregator:
    """`n_ks` is how many values of k it will `collect` at once."""
    if n_ks > 1 and target.n_outputs >= _CLASSES_WORTH_SPARSITY:
        return SparseVote(parameters, target, targets)
    kind = ClassVote if target.has_classes else Mean if targets.averaged else Median
    return kind(parameters, target, targets)
