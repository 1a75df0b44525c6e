"""For each blank cell, the vote of its donors: the k nearest rows that have its column.

One search of all rows, a little deeper than k, finds the donors of nearly every blank in a query,
and a deeper one those of most others. The cells that are left are then searched for among their
column's donors alone. The first steps only save time: all give the same answer.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vecinos import progress
from vecinos.data.dataset import Dataset
from vecinos.data.queries import Queries, all_blank
from vecinos.data.schema import Target
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import batches, slices
from vecinos.language import N_
from vecinos.model.fitted import vote_of
from vecinos.model.index import LocalIndex
from vecinos.model.voting.aggregators import Aggregator, make_aggregator
from vecinos.model.voting.collectors import VoteCollector
from vecinos.model.voting.targets import PointTargets

_MOST_BLANKS_SHARED = 0.5  # a column with a larger share of blanks is searched alone
_DEEPER, _FEW_LEFT = 4, 0.1  # the second search, and the share of queries for which it is worth it
_LONGEST_LIST = 8  # times the depth; more ties than that are not held, but searched for again
# To limit memory, a batch of rows has at most this many listed neighbours, or probabilities.
_LISTED_PER_BATCH, _PROBA_PER_BATCH = 2**19, 2**21

Lists = tuple[np.ndarray, Neighbors]  # some queries' positions, and their neighbours


def are_donors(dataset: Dataset, position: int) -> np.ndarray:
    """Whether each row has the column. A wild cell would spread to every mean that it is in."""
    cells = dataset.column(position)
    return ~(np.isnan(cells) | np.isin(cells, dataset.schema.columns[position].wild))


class Donors:
    """The training rows that have the column at `position`."""

    def __init__(self, index: LocalIndex, position: int) -> None:
        self.index, self.position = index, position
        column = index.dataset.schema.columns[position]
        self.target = Target(column.name, column.levels or None)
        self.has = are_donors(index.dataset, position)
        self.count = int(self.has.sum())
        self.parameters = replace(
            index.parameters, n_neighbors=min(index.parameters.n_neighbors, self.count)
        )
        # So few that the shares of a column with thousands of levels take little memory.
        self._batch_size = max(_PROBA_PER_BATCH // self.target.n_outputs, 1)

    @property
    def blank_share(self) -> float:
        return 1 - self.count / len(self.has)

    def _y(self) -> np.ndarray:
        cells = np.where(self.has, self.index.dataset.cells[:, self.position], 0)
        return cells.astype(np.int32 if self.target.has_classes else np.float64)

    def _aggregator(self) -> Aggregator:
        """Over the points of the whole index, where a row that is no donor weighs nothing."""
        averaged, duplicates = not self.target.has_classes, self.index.engine.duplicates
        targets = PointTargets.of(self._y(), self.has.astype(float), averaged, duplicates)
        return make_aggregator(self.parameters, self.target, targets)

    def overall(self) -> float:
        """The vote of them all, for a query that has nothing to be near in."""
        collector = VoteCollector(self._aggregator(), np.ones(1, bool), [1])
        return float(collector.predictions().predicted[0])

    def votes_among(
        self, all_lists: list[Lists], wanted: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Those of the `wanted` queries whose lists hold enough donors, and their votes."""
        aggregator, at_each_point = (
            self._aggregator(),
            self.index.engine.duplicates.counts(self.has),
        )
        needed = min(self.parameters.depth(self.parameters.n_neighbors), self.count)
        for queries, listed in all_lists:
            lines = np.flatnonzero(wanted[queries])
            counts = at_each_point.take(listed.points[lines], mode="clip")
            counts *= listed.counts[lines] > 0
            is_enough = counts.sum(axis=1) >= needed
            lines, counts = lines[is_enough], counts[is_enough]
            for part in slices(len(lines), self._batch_size):
                some = lines[part]
                found = Neighbors(listed.points[some], listed.distances[some], counts[part])
                yield queries[some], _vote(aggregator, _without_gaps(found))

    def votes(self, queries: np.ndarray, threads: int) -> np.ndarray:
        """From a search of the donors alone, under the distance that was fitted to all rows."""
        whole = self.index.dataset
        rows = replace(whole, schema=replace(whole.schema, target=self.target), y=self._y())
        index = LocalIndex(rows.take(np.flatnonzero(self.has)), self.parameters, self.index.metric)
        aggregator = make_aggregator(self.parameters, self.target, index.targets)
        parts = slices(len(queries), self._batch_size)
        batches = (Queries(queries[part]) for part in parts)
        votes = (vote_of(index, aggregator, some, index.request(some), threads) for some in batches)
        return np.concatenate([vote.predicted for vote in votes])


def _without_gaps(listed: Neighbors) -> Neighbors:
    """With the points that count for no row moved to the end, as padding."""
    order = np.argsort(listed.counts == 0, axis=1, kind="stable")
    points, distances, counts = (np.take_along_axis(part, order, axis=1) for part in listed)
    distances[counts == 0] = np.inf
    return Neighbors(points, distances, counts)


def _vote(aggregator: Aggregator, found: Neighbors) -> np.ndarray:
    count, k = len(found.points), aggregator.parameters.n_neighbors
    collector = VoteCollector(aggregator, np.zeros(count, bool), [k])
    collector.add(np.arange(count), found)
    return collector.predictions().predicted


def donor_votes(
    columns: list[Donors], queries: np.ndarray, wanted: np.ndarray, threads: int
) -> list[np.ndarray]:
    """For each column, the mean or the level's position for each of its `wanted` cells.

    `queries` hold the columns that count in the distance, and `wanted` is (queries, `columns`).
    """
    # Coarse queries have the most ties, and also repeat the most: each is searched for once.
    alike = DuplicateGroups.among(queries)
    if not alike.merged:
        return _Votes(columns, queries, wanted, threads).all()
    rows, places = np.nonzero(wanted)
    once = np.zeros((len(alike.representatives), len(columns)), bool)
    once[alike.group_of[rows], places] = True
    votes = _Votes(columns, queries[alike.representatives], once, threads).all()
    return [
        found[np.searchsorted(np.flatnonzero(once[:, at]), alike.group_of[wanted[:, at]])]
        for at, found in enumerate(votes)
    ]


class _Votes:
    """The work of one `donor_votes`. `pending` marks the cells that have no vote yet."""

    def __init__(
        self, columns: list[Donors], queries: np.ndarray, wanted: np.ndarray, threads: int
    ) -> None:
        self.columns, self.queries, self.threads = columns, queries, threads
        self.index, self.pending = columns[0].index, wanted.copy()
        self.rows = [np.flatnonzero(cells) for cells in wanted.T]
        self.votes = [np.empty(len(rows)) for rows in self.rows]

    def all(self) -> list[np.ndarray]:
        is_blank = all_blank(self.queries)
        for at in np.flatnonzero(self.pending[is_blank].any(axis=0)).tolist():
            rows = np.flatnonzero(is_blank & self.pending[:, at])
            self._keep(at, rows, self.columns[at].overall())

        shares = np.array([donors.blank_share for donors in self.columns])
        shared = np.flatnonzero((shares <= _MOST_BLANKS_SHARED) & self.pending.any(axis=0))
        if len(shared):
            k, share = self.index.parameters.n_neighbors, shares[shared].max()
            needed = self.index.parameters.depth(k)
            # Three standard deviations to spare, and one more for the query's own row.
            depth = math.ceil((needed + 3 * math.sqrt(needed * share)) / (1 - share)) + 1
            asked = self._pending_in(shared)
            self._search_together(asked, shared, depth)
            if len(left := self._pending_in(shared)) <= _FEW_LEFT * len(asked) + 1:
                self._search_together(left, shared, _DEEPER * depth)

        for at in np.flatnonzero(self.pending.any(axis=0)).tolist():
            rows = np.flatnonzero(self.pending[:, at])
            self._keep(at, rows, self.columns[at].votes(self.queries[rows], self.threads))
        return self.votes

    def _pending_in(self, places: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.pending[:, places].any(axis=1))

    def _keep(self, at: int, rows: np.ndarray, votes: np.ndarray | float) -> None:
        self.votes[at][np.searchsorted(self.rows[at], rows)] = votes
        self.pending[rows, at] = False

    def _search_together(self, rows: np.ndarray, places: np.ndarray, depth: int) -> None:
        depth = min(depth, len(self.index.dataset))
        with progress.task(N_("Filling blanks"), len(rows)) as advance:
            for part in batches(len(rows), depth, _LISTED_PER_BATCH):
                lists = self._lists(rows[part], depth, advance)
                for at in places[self.pending[rows[part]][:, places].any(axis=0)].tolist():
                    for found, votes in self.columns[at].votes_among(lists, self.pending[:, at]):
                        self._keep(at, found, votes)

    def _lists(self, rows: np.ndarray, depth: int, advance: progress.Advance) -> list[Lists]:
        """Lists that miss no training row as near as their last, in a few tables by length."""
        by_width: dict[int, list[tuple[np.ndarray, ...]]] = defaultdict(list)

        def keep(positions: np.ndarray, found: Neighbors) -> None:
            lengths = count_with_ties(found, np.array([depth]), 0.0)[:, 0]
            for least, most in (0, depth), (depth, _LONGEST_LIST * depth):
                lines = np.flatnonzero((least < lengths) & (lengths <= most))
                points, distances, counts = (array[lines, :most] for array in found)
                counts[np.arange(counts.shape[1]) >= lengths[lines, None]] = 0
                by_width[counts.shape[1]].append(
                    (rows[positions[lines]], points, distances, counts)
                )

        request = Request(self.index.embed(self.queries[rows]), depth)
        self.index.engine.search(request, progress.counting(keep, advance), self.threads)
        joined = (
            list(map(np.concatenate, zip(*parts, strict=True))) for parts in by_width.values()
        )
        return [(queries, Neighbors(*arrays)) for queries, *arrays in joined]
