"""Voting on the value of blank cells.

The donors of a blank cell are the k nearest rows in which its column is filled. Searching once for
each column would be slow, so there are three steps, which all give the same answer:

1. One search of all rows, for a few more than k neighbours, finds the donors of nearly every blank.
2. A deeper search of all rows finds those of most others.
3. Each remaining cell is searched for among the rows that have its column.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from vecinos import progress
from vecinos.data.columns.number_or_word import AmountOrWordColumn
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
from vecinos.model.voting.aggregators import Aggregator, VoteCollector, make_aggregator
from vecinos.model.voting.targets import PointTargets

# A column with a larger proportion of blanks goes straight to the third step.
_MOST_BLANKS_IN_SHARED_SEARCH = 0.5
# The second search is this many times as deep, and is made only if few of the queries need it.
_SECOND_SEARCH_DEPTH, _MOST_LEFT_FOR_SECOND_SEARCH = 4, 0.1
# A list that ties make more than this many times as long as the search's depth is not kept.
_LONGEST_LIST = 8
_NEIGHBORS_PER_BATCH, _PROBA_PER_BATCH = 2**19, 2**21

Lists = tuple[np.ndarray, Neighbors]  # some queries' positions, and their neighbours


def are_donors(dataset: Dataset, position: int) -> np.ndarray:
    """Return a mask of the rows whose cell is neither blank nor an outlier, which spoils a mean."""
    cells, column = dataset.first_coordinate(position), dataset.schema.columns[position]
    is_donor = ~(np.isnan(cells) | np.isin(cells, column.outliers))
    if isinstance(column, AmountOrWordColumn):  # Its blanks are filled with amounts.
        is_donor &= dataset.column(position)[:, 1] == 0
    return is_donor


class Donors:
    """The training rows in which the column at `position` is filled, and how they vote."""

    def __init__(self, index: LocalIndex, position: int) -> None:
        self.index, self.position = index, position
        column = index.dataset.schema.columns[position].scalars[0]
        # Ordered levels vote as numbers, by the median of their positions.
        self.is_ordered = column.measured_as == "ordinal"
        self.target = Target(column.name, None if self.is_ordered else column.levels or None)
        self.mask = are_donors(index.dataset, position)
        self.count = int(self.mask.sum())
        self.blank_proportion = 1 - self.count / len(self.mask)
        k = min(index.parameters.n_neighbors, self.count)
        aggregate = "median" if self.is_ordered else "mean"
        self.parameters = replace(index.parameters, n_neighbors=k, aggregate=aggregate)
        # A query gets a probability for each level, so many levels call for small batches.
        self._batch_size = max(_PROBA_PER_BATCH // self.target.n_outputs, 1)

    def _y(self) -> np.ndarray:
        cells = np.where(self.mask, self.index.dataset.first_coordinate(self.position), 0)
        return cells.astype(np.int32 if self.target.has_classes else np.float64)

    def _aggregator(self) -> Aggregator:
        """Return an aggregator for neighbours from the whole index, in which only donors weigh."""
        averaged = not self.target.has_classes and not self.is_ordered
        duplicates = self.index.engine.duplicates
        targets = PointTargets.of(self._y(), self.mask.astype(float), averaged, duplicates)
        return make_aggregator(self.parameters, self.target, targets)

    def overall(self) -> float:
        """Return the vote of all donors, which is what a wholly blank query gets."""
        collector = VoteCollector(self._aggregator(), np.ones(1, bool), [1])
        return float(collector.predictions().predicted[0])

    def votes_among(
        self, all_lists: list[Lists], wanted: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the `wanted` queries whose lists hold enough donors, and their votes."""
        aggregator = self._aggregator()
        donors_at_point = self.index.engine.duplicates.counts(self.mask)
        needed = min(self.parameters.depth(self.parameters.n_neighbors), self.count)
        for queries, listed in all_lists:
            chosen = np.flatnonzero(wanted[queries])
            counts = donors_at_point.take(listed.points[chosen], mode="clip")
            counts *= listed.counts[chosen] > 0
            is_enough = counts.sum(axis=1) >= needed
            chosen, counts = chosen[is_enough], counts[is_enough]
            for part in slices(len(chosen), self._batch_size):
                some = chosen[part]
                found = Neighbors(listed.points[some], listed.distances[some], counts[part])
                yield queries[some], _vote(aggregator, _compacted(found))

    def votes(self, queries: np.ndarray, threads: int) -> np.ndarray:
        """Return the votes from a search of the donors alone, under the metric of all rows."""
        whole = self.index.dataset
        rows = replace(whole, schema=replace(whole.schema, target=self.target), y=self._y())
        index = LocalIndex(rows.take(np.flatnonzero(self.mask)), self.parameters, self.index.metric)
        aggregator = make_aggregator(self.parameters, self.target, index.targets)
        parts = slices(len(queries), self._batch_size)
        chunks = (Queries(queries[part]) for part in parts)
        votes = (vote_of(index, aggregator, some, index.request(some), threads) for some in chunks)
        return np.concatenate([vote.predicted for vote in votes])


def _compacted(listed: Neighbors) -> Neighbors:
    """Move the points that hold no donor to the end of each list, where they are padding."""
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
    """Return, for each column, the votes on its `wanted` cells: means, or positions of levels.

    `queries` hold the columns that count in the distance. `wanted` is a mask with a row for each
    query and a column for each of `columns`.
    """
    # Identical queries are searched for once. Those that repeat most also have the costliest ties.
    alike = DuplicateGroups.among(queries)
    if not alike.merged:
        return _DonorSearch(columns, queries, wanted, threads).run()
    rows, positions = np.nonzero(wanted)
    wanted_once = np.zeros((len(alike.representatives), len(columns)), bool)
    wanted_once[alike.group_of[rows], positions] = True
    votes = _DonorSearch(columns, queries[alike.representatives], wanted_once, threads).run()
    return [
        found[np.searchsorted(np.flatnonzero(wanted_once[:, at]), alike.group_of[wanted[:, at]])]
        for at, found in enumerate(votes)
    ]


class _DonorSearch:
    """The three steps of `donor_votes`. `pending` marks the cells that have no vote yet."""

    def __init__(
        self, columns: list[Donors], queries: np.ndarray, wanted: np.ndarray, threads: int
    ) -> None:
        self.columns, self.queries, self.threads = columns, queries, threads
        self.index, self.pending = columns[0].index, wanted.copy()
        self.rows = [np.flatnonzero(cells) for cells in wanted.T]
        self.votes = [np.empty(len(rows)) for rows in self.rows]

    def run(self) -> list[np.ndarray]:
        is_blank = all_blank(self.queries)
        for at in np.flatnonzero(self.pending[is_blank].any(axis=0)).tolist():
            rows = np.flatnonzero(is_blank & self.pending[:, at])
            self._keep(at, rows, self.columns[at].overall())

        proportions = np.array([donors.blank_proportion for donors in self.columns])
        shared = np.flatnonzero(
            (proportions <= _MOST_BLANKS_IN_SHARED_SEARCH) & self.pending.any(axis=0)
        )
        if len(shared):
            parameters, proportion = self.index.parameters, proportions[shared].max()
            needed = parameters.depth(parameters.n_neighbors)
            # The number of donors among the neighbours is binomial. Search deep enough to have
            # three standard deviations to spare, and one row more for the query's own.
            depth = math.ceil((needed + 3 * math.sqrt(needed * proportion)) / (1 - proportion)) + 1
            asked = self._pending_in(shared)
            self._search_together(asked, shared, depth)
            left = self._pending_in(shared)
            if len(left) <= _MOST_LEFT_FOR_SECOND_SEARCH * len(asked) + 1:
                self._search_together(left, shared, _SECOND_SEARCH_DEPTH * depth)

        for at in np.flatnonzero(self.pending.any(axis=0)).tolist():
            rows = np.flatnonzero(self.pending[:, at])
            self._keep(at, rows, self.columns[at].votes(self.queries[rows], self.threads))
        return self.votes

    def _pending_in(self, columns: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.pending[:, columns].any(axis=1))

    def _keep(self, at: int, rows: np.ndarray, votes: np.ndarray | float) -> None:
        if self.columns[at].is_ordered:  # An even split has its median between two levels.
            votes = np.floor(votes)
        self.votes[at][np.searchsorted(self.rows[at], rows)] = votes
        self.pending[rows, at] = False

    def _search_together(self, rows: np.ndarray, columns: np.ndarray, depth: int) -> None:
        depth = min(depth, len(self.index.dataset))
        with progress.task(N_("Filling blanks"), len(rows)) as advance:
            for part in batches(len(rows), depth, _NEIGHBORS_PER_BATCH):
                lists = self._lists(rows[part], depth, advance)
                for at in columns[self.pending[rows[part]][:, columns].any(axis=0)].tolist():
                    for found, votes in self.columns[at].votes_among(lists, self.pending[:, at]):
                        self._keep(at, found, votes)

    def _lists(self, rows: np.ndarray, depth: int, advance: progress.Advance) -> list[Lists]:
        """Return each query's `depth` nearest rows and their ties, grouped by the lists' length."""
        by_width: dict[int, list[tuple[np.ndarray, ...]]] = defaultdict(list)

        def keep(positions: np.ndarray, found: Neighbors) -> None:
            lengths = count_with_ties(found, np.array([depth]), 0.0)[:, 0]
            for least, most in (0, depth), (depth, _LONGEST_LIST * depth):
                chosen = np.flatnonzero((least < lengths) & (lengths <= most))
                points, distances, counts = (array[chosen, :most] for array in found)
                counts[np.arange(counts.shape[1]) >= lengths[chosen, None]] = 0
                by_width[counts.shape[1]].append(
                    (rows[positions[chosen]], points, distances, counts)
                )

        request = Request(self.index.embed(self.queries[rows]), depth)
        self.index.engine.search(request, progress.counting(keep, advance), self.threads)
        joined = (map(np.concatenate, zip(*parts, strict=True)) for parts in by_width.values())
        return [(queries, Neighbors(*arrays)) for queries, *arrays in joined]
