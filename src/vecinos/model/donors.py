"""For each blank cell, the vote of its donors: the k nearest rows that have its column.

One search of all rows, a little deeper than k, finds the donors of nearly every blank in a query.
The cells for which it lists too few are then searched for among their column's donors alone. The
first step only saves time: both give the same answer.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from vecinos import progress
from vecinos.data.queries import all_blank
from vecinos.data.schema import Target
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.engine.search.threads import slices
from vecinos.model.aggregators import Aggregator, make_aggregator
from vecinos.model.index import LocalIndex, VisitWithTargets
from vecinos.model.targets import PointTargets

_MOST_BLANKS_SHARED = 0.5  # a column with a larger share of blanks is searched alone
_QUERIES_AT_ONCE, _VOTES_AT_ONCE = 2**15, 2**22


class Donors:
    """The training rows that have the column at `position`."""

    def __init__(self, index: LocalIndex, position: int) -> None:
        self.index, self.position = index, position
        column, self._cells = index.dataset.schema.columns[position], index.dataset.cells
        self.target = Target(column.name, column.levels or None)
        self.has = ~np.isnan(self._cells[:, position])
        self.count = int(self.has.sum())
        self.k = min(index.parameters.n_neighbors, self.count)

    @property
    def blank_share(self) -> float:
        return 1 - self.count / len(self.has)

    def _y(self) -> np.ndarray:
        cells = np.where(self.has, self._cells[:, self.position], 0)
        return cells.astype(np.int32 if self.target.has_classes else np.float64)

    @cached_property
    def aggregator(self) -> Aggregator:
        """Over the points of the whole index, where a row that is no donor weighs nothing."""
        averaged, duplicates = not self.target.has_classes, self.index.engine.duplicates
        targets = PointTargets.of(self._y(), self.has.astype(float), averaged, duplicates)
        return make_aggregator(self.index.parameters, self.target, targets)

    @cached_property
    def _at_each_point(self) -> np.ndarray:
        return self.index.engine.duplicates.counts(self.has)

    def vote_among(self, listed: Neighbors) -> tuple[np.ndarray, np.ndarray]:
        """Which of the lists hold enough donors, and the vote of each of those."""
        counts = self._at_each_point.take(listed.points, mode="clip") * (listed.counts > 0)
        is_enough = counts.sum(axis=1) >= min(self.index.parameters.depth(self.k), self.count)
        counts = counts[is_enough]
        donors_first = np.argsort(counts == 0, axis=1, kind="stable")
        points, distances, counts = (
            np.take_along_axis(part, donors_first, axis=1)
            for part in (listed.points[is_enough], listed.distances[is_enough], counts)
        )
        distances[counts == 0] = np.inf

        def search(asked: np.ndarray, _k: int, _tolerance: float, visit: VisitWithTargets) -> None:
            visit(asked, Neighbors(points, distances, counts), self.aggregator.targets)

        votes = self.aggregator.collect(search, np.zeros(len(points), bool), [self.k])
        return is_enough, votes.at(0).predicted

    def vote(self, queries: np.ndarray, threads: int) -> np.ndarray:
        """From a search of the donors alone, under the distance that was fitted to all rows."""
        whole = self.index
        donors = replace(whole.dataset, schema=replace(whole.dataset.schema, target=self.target))
        parameters = replace(whole.parameters, n_neighbors=self.k)
        rows = replace(donors, y=self._y()).take(np.flatnonzero(self.has))
        index = LocalIndex(rows, parameters, whole.metric)
        aggregator = make_aggregator(parameters, self.target, index.targets)
        parts = slices(len(queries), self.queries_at_once)
        return np.concatenate(
            [aggregator.predict(index, queries[part], threads).predicted for part in parts]
        )

    @property
    def queries_at_once(self) -> int:
        """So few that the shares of a column with thousands of levels take little memory."""
        return max(_VOTES_AT_ONCE // self.target.n_outputs, 1)


def donor_votes(
    columns: list[Donors], queries: np.ndarray, wanted: np.ndarray, threads: int
) -> np.ndarray:
    """A mean or a level's position for each `wanted` cell, and NaN for the others.

    `queries` hold the columns that count in the distance, and `wanted` is (queries, `columns`).
    """
    # Coarse queries have the most ties, and also repeat the most: each is searched for once.
    alike = DuplicateGroups.among(queries)
    if not alike.merged:
        return _votes(columns, queries, wanted, threads)
    rows, places = np.nonzero(wanted)
    wanted_once = np.zeros((len(alike.representatives), len(columns)), bool)
    wanted_once[alike.group_of[rows], places] = True
    votes = _votes(columns, queries[alike.representatives], wanted_once, threads)
    return np.where(wanted, votes[alike.group_of], np.nan)


def _votes(
    columns: list[Donors], queries: np.ndarray, wanted: np.ndarray, threads: int
) -> np.ndarray:
    votes, is_blank = np.full(wanted.shape, np.nan), all_blank(queries)
    for at in np.flatnonzero(wanted[is_blank].any(axis=0)).tolist():
        aggregator = columns[at].aggregator
        overall = aggregator.predict(columns[at].index, queries[is_blank][:1], 1).predicted[0]
        votes[is_blank & wanted[:, at], at] = overall

    shares = np.array([donors.blank_share for donors in columns])
    shared = np.flatnonzero((shares <= _MOST_BLANKS_SHARED) & wanted.any(axis=0))
    rows = np.flatnonzero(wanted[:, shared].any(axis=1) & ~is_blank)
    with progress.task("Filling blanks", len(rows)) as advance:
        for part in slices(len(rows), _QUERIES_AT_ONCE):
            index, share = columns[0].index, shares[shared].max()
            for found, listed in _listed(index, queries, rows[part], share, threads, advance):
                for at in shared.tolist():
                    lines = np.flatnonzero(wanted[found, at])
                    for some in slices(len(lines), columns[at].queries_at_once):
                        lists = Neighbors(*(array[lines[some]] for array in listed))
                        is_enough, voted = columns[at].vote_among(lists)
                        votes[found[lines[some][is_enough]], at] = voted

    for at, donors in enumerate(columns):
        if len(rows := np.flatnonzero(wanted[:, at] & np.isnan(votes[:, at]))):
            votes[rows, at] = donors.vote(queries[rows], threads)
    return votes


def _listed(
    index: LocalIndex,
    queries: np.ndarray,
    rows: np.ndarray,
    blank_share: float,
    threads: int,
    advance: progress.Advance,
) -> Iterator[tuple[np.ndarray, Neighbors]]:
    """Some of the `rows`, with lists that miss no training row nearer than their last."""
    needed = index.parameters.depth(index.parameters.n_neighbors)
    # Three standard deviations to spare, and one more for the query's own row.
    enough = (needed + 3 * math.sqrt(needed * blank_share)) / (1 - blank_share) + 1
    depth = min(math.ceil(enough), len(index.dataset))
    by_width: dict[int, list[tuple[np.ndarray, ...]]] = defaultdict(list)

    def keep(positions: np.ndarray, found: Neighbors) -> None:
        lengths = count_with_ties(found, np.array([depth]), 0.0)
        width = min(1 << int(lengths.max() - 1).bit_length(), found.points.shape[1])
        points, distances, counts = (array[:, :width].copy() for array in found)
        counts[np.arange(width) >= lengths] = 0
        by_width[width].append((rows[positions], points, distances, counts))

    points = index.embed(queries[rows])
    index.engine.search(points, depth, 0.0, progress.counting(keep, advance), threads)
    for parts in by_width.values():
        found, *lists = map(np.concatenate, zip(*parts, strict=True))
        yield found, Neighbors(*lists)
