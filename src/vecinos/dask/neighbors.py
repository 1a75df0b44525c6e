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
from vecinos.model.voting.aggregators import Aggregator, make_aggregator
from vecinos.model.voting.collectors import VoteCollector
from vecinos.model.voting.targets import PointTargets

_LISTS_PER_MERGE = 8  # One task merges this many shards' lists, which bounds its memory.


class NeighborLists(NamedTuple):
    """A line for each query and each entry of `PointTargets` near it, in no order."""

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
        """Some queries and their neighbours, nearest first. Each line is a point."""
        by_query, lengths = np.argsort(self.queries, kind="stable"), np.bincount(self.queries)
        starts = np.cumsum(lengths) - lengths
        # Lists of like length go together, so that one long tie does not pad all the others.
        magnitudes = np.frexp(lengths)[1]
        for magnitude in np.unique(magnitudes[lengths > 0]):
            alike = np.flatnonzero(magnitudes == magnitude)
            places = np.arange(lengths[alike].max())
            for part in batches(len(alike), len(places)):
                queries = alike[part]
                listed = places < lengths[queries, None]
                lines = by_query[(starts[queries, None] + places) * listed]
                order = np.argsort(np.where(listed, self.distances[lines], np.inf), kind="stable")
                lines = np.take_along_axis(lines, order, axis=1).astype(np.int32)
                distances = np.where(listed, self.distances[lines], np.inf)
                yield queries, Neighbors(lines, distances, self.counts[lines] * listed)


def shard_lists(index: LocalIndex, request: Request, *, threads: int) -> NeighborLists:
    """Answer a request among the rows of one shard."""
    k, tolerance, targets = min(request.k, len(index.cells)), request.tolerance, index.targets
    found, rows_in = [NeighborLists.empty(index.dataset)], np.bincount(targets.entry_of_row)

    def visit(positions: np.ndarray, neighbors: Neighbors) -> None:
        near = _within_reach(neighbors, k, tolerance)
        entries, counts = targets.entries(neighbors.points[near])
        lines = (
            np.repeat(positions[near[0]].astype(np.int32), counts),
            np.repeat(neighbors.distances[near], counts),
        )
        votes = rows_in[entries].astype(np.int32), targets.values[entries], targets.weights[entries]
        found.append(NeighborLists(*lines, *votes))

    index.search(replace(request, k=k), visit, threads)
    return NeighborLists.joined(found)


def _within_reach(neighbors: Neighbors, k: int, tolerance: float) -> tuple[np.ndarray, ...]:
    n_voters = count_with_ties(neighbors, np.array([k]), tolerance)
    return np.nonzero(np.arange(n_voters.max()) < n_voters)


def merged(
    lists: list[Delayed], k: int, tolerance: float, most: int = _LISTS_PER_MERGE
) -> list[Delayed]:
    """Tasks that give at `most` so many lists, without the lines that can no longer vote."""
    while len(lists) > most:
        groups = (lists[part] for part in slices(len(lists), _LISTS_PER_MERGE))
        lists = [later(_nearest, group, k=k, tolerance=tolerance) for group in groups]
    return lists


def _nearest(lists: Sequence[NeighborLists], *, k: int, tolerance: float) -> NeighborLists:
    lines = NeighborLists.joined(lists)
    kept = [found.points[_within_reach(found, k, tolerance)] for _, found in lines.sorted()]
    chosen = np.concatenate([np.empty(0, np.int32), *kept])
    return NeighborLists(*(part[chosen] for part in lines))


def aggregated(
    lists: Sequence[NeighborLists], request: Request, aggregator: Aggregator, *, ks: list[int]
) -> Predictions:
    """Return the vote at each of `ks`, from the shards' answers to a `voting_request`."""
    collector = VoteCollector(aggregator, request.is_skipped, ks)
    joined = NeighborLists.joined(lists)
    targets = PointTargets.of(joined.values, joined.weights, averaged=False)
    for positions, neighbors in joined.sorted():
        collector.add(positions, neighbors, targets)
    return collector.at_each_k()


def merged_aggregator(data: Partitions, parameters: Parameters, target: Target) -> Delayed:
    """A task that gives the `Aggregator`, which knows the classes' sizes and the vote of all."""
    pooled = data.each(_pooled, parameters=parameters)
    return later(_aggregator, pooled, parameters=parameters, target=target)


def _pooled(dataset: Dataset, *, parameters: Parameters) -> tuple[np.ndarray, np.ndarray, bool]:
    """The fewest entries that give the vote of all these rows."""
    one_point = DuplicateGroups(np.zeros(len(dataset), np.intp), np.arange(min(len(dataset), 1)))
    targets = targets_of(dataset, parameters, one_point)
    return targets.values, targets.weights, targets.averaged


def _aggregator(
    pooled: Sequence[tuple[np.ndarray, np.ndarray, bool]], *, parameters: Parameters, target: Target
) -> Aggregator:
    values, weights, averaged = zip(*pooled, strict=True)
    targets = PointTargets.of(np.concatenate(values), np.concatenate(weights), averaged[0])
    return make_aggregator(parameters, target, targets).without_rows()
