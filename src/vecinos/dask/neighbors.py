"""Listing each shard's nearest rows, and merging the lists.

A shard lists all rows that tie with its own k-th neighbour, or are nearer. The k-th of all shards
is no further, so the merged lists hold every voter under the rule for ties.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from dask.delayed import Delayed

from vecinos.dask.tasks import later
from vecinos.data.dataset import Dataset
from vecinos.data.partitions import Partitions
from vecinos.data.schema import Target
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import batches, slices
from vecinos.metrics.predictions import Predictions
from vecinos.model.index import LocalIndex, targets_of
from vecinos.model.parameters import Parameters
from vecinos.model.voting.aggregators import Aggregator, VoteCollector, make_aggregator
from vecinos.model.voting.targets import PointTargets

_LISTS_PER_MERGE = 8  # One task merges this many shards' lists, which bounds its memory.


class NeighborLists(NamedTuple):
    """Pairs of a query and a nearby entry of `PointTargets`, in no order, as parallel arrays."""

    queries: np.ndarray
    distances: np.ndarray
    counts: np.ndarray  # of the rows in that entry
    values: np.ndarray
    weights: np.ndarray

    @classmethod
    def empty(cls, dataset: Dataset) -> "NeighborLists":
        whole, real = np.empty(0, np.int32), np.empty(0)
        return cls(whole, real, whole, dataset.y[:0], real)

    @classmethod
    def joined(cls, lists: Sequence["NeighborLists"]) -> "NeighborLists":
        return cls(*map(np.concatenate, zip(*lists, strict=True)))

    def sorted(self) -> Iterator[tuple[np.ndarray, Neighbors]]:
        """Yield groups of queries with their neighbours, nearest first.

        The `points` of these neighbours are positions in this object's arrays.
        """
        by_query, lengths = np.argsort(self.queries, kind="stable"), np.bincount(self.queries)
        starts = np.cumsum(lengths) - lengths
        # Lists of similar length are grouped, so that one long tie does not pad all the others.
        magnitudes = np.frexp(lengths)[1]
        for magnitude in np.unique(magnitudes[lengths > 0]):
            alike = np.flatnonzero(magnitudes == magnitude)
            ranks = np.arange(lengths[alike].max())
            for part in batches(len(alike), len(ranks)):
                queries = alike[part]
                listed = ranks < lengths[queries, None]
                pairs = by_query[(starts[queries, None] + ranks) * listed]
                order = np.argsort(np.where(listed, self.distances[pairs], np.inf), kind="stable")
                pairs = np.take_along_axis(pairs, order, axis=1).astype(np.int32)
                distances = np.where(listed, self.distances[pairs], np.inf)
                yield queries, Neighbors(pairs, distances, self.counts[pairs] * listed)


def shard_lists(index: LocalIndex, request: Request, *, threads: int) -> NeighborLists:
    """Answer a request among the rows of one shard."""
    k, tolerance, targets = min(request.k, len(index.cells)), request.tolerance, index.targets
    found, rows_in = [NeighborLists.empty(index.dataset)], np.bincount(targets.entry_of_row)

    def visit(positions: np.ndarray, neighbors: Neighbors) -> None:
        near = _within_reach(neighbors, k, tolerance)
        entries, counts = targets.entries(neighbors.points[near])
        pairs = (
            np.repeat(positions[near[0]].astype(np.int32), counts),
            np.repeat(neighbors.distances[near], counts),
        )
        votes = rows_in[entries].astype(np.int32), targets.values[entries], targets.weights[entries]
        found.append(NeighborLists(*pairs, *votes))

    index.search(replace(request, k=k), visit, threads)
    return NeighborLists.joined(found)


def _within_reach(neighbors: Neighbors, k: int, tolerance: float) -> tuple[np.ndarray, ...]:
    """Return the indices of each query's k nearest neighbours, and of their ties."""
    n_voters = count_with_ties(neighbors, np.array([k]), tolerance)
    return np.nonzero(np.arange(n_voters.max()) < n_voters)


def merged_votes(
    lists: list[Delayed],
    request: Delayed,
    aggregator: Delayed,
    parameters: Parameters,
    ks: list[int],
) -> Delayed:
    """Return a task for the vote at each of `ks`, from the shards' answers to a `voting_request`.

    Many lists are first merged in a tree of tasks, each of which drops the rows that cannot vote.
    """
    depth, tolerance = parameters.depth(ks[-1]), parameters.tie_tolerance
    while len(lists) > _LISTS_PER_MERGE:
        groups = (lists[part] for part in slices(len(lists), _LISTS_PER_MERGE))
        lists = [later(_nearest, group, k=depth, tolerance=tolerance) for group in groups]
    return later(_votes, lists, request, aggregator, ks=ks)


def _nearest(lists: Sequence[NeighborLists], *, k: int, tolerance: float) -> NeighborLists:
    pairs = NeighborLists.joined(lists)
    kept = [found.points[_within_reach(found, k, tolerance)] for _, found in pairs.sorted()]
    chosen = np.concatenate([np.empty(0, np.int32), *kept])
    return NeighborLists(*(part[chosen] for part in pairs))


def _votes(
    lists: Sequence[NeighborLists], request: Request, aggregator: Aggregator, *, ks: list[int]
) -> Predictions:
    collector = VoteCollector(aggregator, request.is_skipped, ks)
    joined = NeighborLists.joined(lists)
    targets = PointTargets.of(joined.values, joined.weights, averaged=False)
    for positions, neighbors in joined.sorted():
        collector.add(positions, neighbors, targets)
    return collector.at_each_k()


def merged_aggregator(data: Partitions, parameters: Parameters, target: Target) -> Delayed:
    """Return a task for the `Aggregator`, which needs the class sizes and the vote of all rows."""
    pooled = data.each(_pooled, parameters=parameters)
    return later(_aggregator, pooled, parameters=parameters, target=target)


def _pooled(dataset: Dataset, *, parameters: Parameters) -> tuple[np.ndarray, np.ndarray, bool]:
    """Sum up a shard's targets as if all its rows were one point, so that little is sent."""
    one_point = DuplicateGroups(np.zeros(len(dataset), np.intp), np.arange(min(len(dataset), 1)))
    targets = targets_of(dataset, parameters, one_point)
    return targets.values, targets.weights, targets.averaged


def _aggregator(
    pooled: Sequence[tuple[np.ndarray, np.ndarray, bool]], *, parameters: Parameters, target: Target
) -> Aggregator:
    values, weights, averaged = zip(*pooled, strict=True)
    targets = PointTargets.of(np.concatenate(values), np.concatenate(weights), averaged[0])
    return make_aggregator(parameters, target, targets).without_rows()
