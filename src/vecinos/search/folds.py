"""One search over all rows that serves every fold exactly, each with its own scaling.

Each held-out row keeps spare neighbours. A fold drops those that it does not train on, and
measures the rest by its own distance. That distance is at least a known share of the common
one, so the list's floor still proves when nobody is missing; other rows are searched again.
"""

from functools import cached_property

import numpy as np

from vecinos import progress
from vecinos.distances.base import Bound, Distance, Space
from vecinos.distances.catalogue import learn_distance
from vecinos.distances.left_out import LeftOutSample, SortedSample
from vecinos.distances.sample import Sample
from vecinos.search.index import Index, Visit, visit_settled
from vecinos.search.ranking import Ranking
from vecinos.search.shortlist import Shortlist
from vecinos.search.threads import chunks, run_all, slices
from vecinos.search.twins import Twins

_ROWS_FOR_A_LISTED_ONE = 12  # on smaller tables a fold's own search is cheaper than sharing
_MOST_LISTED = 2**26
_LEAST_RATIO = 0.8  # a fold whose scales moved further would settle too few rows
_RECIPE_CELLS = 2**19


class FoldSearch:
    """Searches in which both the training rows and the queries are rows of one table."""

    def __init__(self, space: Space, values: np.ndarray, threads: int) -> None:
        self.space, self.values, self.threads = space, values, threads
        self.twins = Twins.among(values)
        self._tame = space.tamed(values)
        self._sample = SortedSample(self._tame, np.arange(len(values)))
        self._common = learn_distance(space, Sample.whole(self._tame))
        self._wanted: tuple[np.ndarray, int] | None = None
        self._lists: Shortlist | None = None

    @cached_property
    def _index(self) -> Index:
        return Index(self._common, self._common.embed(self.values), self.twins)

    @cached_property
    def _points(self) -> np.ndarray:
        return self._common.embed_for_folds(self.twins.distinct(self.values))

    def expect(self, rows: np.ndarray, k: int, share: float) -> None:
        """Say which sorted rows will be held out, and the least share of all rows
        that a fold trains on."""
        size = int(k / share * 1.15 + 3 * (k / share) ** 0.5) + 4
        size = min(size, len(self.twins.leaders))
        pays = (
            size * _ROWS_FOR_A_LISTED_ONE <= len(self.values) and size * len(rows) <= _MOST_LISTED
        )
        is_new = self._wanted is None or not np.array_equal(rows, self._wanted[0])
        if self._lists is not None and (is_new or size > self._lists.rows.shape[1]):
            self._lists = None
        self._wanted = (rows, size) if pays else None

    def search(
        self, train: np.ndarray, test: np.ndarray, k: int, tolerance: float, visit: Visit
    ) -> None:
        distance = learn_distance(self.space, Sample(self._tame, train))
        copies = self.twins.copies(train)
        bound = distance.bound_from(self._common) if self._wanted else None
        if self._wanted is None or bound is None or bound.ratio < _LEAST_RATIO:
            self._search_alone(distance, copies, test, k, tolerance, visit)
            return
        if distance.date_ranges:
            # The common lists are not those of a row whose date this fold moves.
            dates = self.values[test][:, self.space.dates]
            moved = (abs(distance.clamped(self.values[test])[:, self.space.dates] - dates) > 0).any(
                1
            )
            if moved.any():
                self._search_alone(
                    distance, copies, test[moved], k, tolerance, _among(visit, moved)
                )
                test, visit = test[~moved], _among(visit, ~moved)
            if not len(test):
                return
        rows, size = self._wanted
        if self._lists is None:
            with progress.task("Searching", len(rows)) as advance:
                self._lists = self._index.shortlist(self._probes(rows), size, self.threads, advance)
        lists, places = self._lists, np.searchsorted(rows, test)
        queries = self._points[self.twins.group_of[test]]
        ranking = Ranking(distance, self._points, copies, queries, k, tolerance, bound=bound)

        def rerank(part: slice) -> np.ndarray:
            listed = Shortlist(lists.rows[places[part]], lists.floors[places[part]])
            return visit_settled(ranking, np.arange(part.start, part.stop), listed, visit)

        parts = chunks(
            len(test), ranking.cost(lists.rows.shape[1]), lists.rows.shape[1], self.threads
        )
        pending = np.concatenate(run_all(rerank, parts, self.threads))
        if len(pending):
            self._index.settle(ranking, self._probes(test), pending, 2 * size, visit, self.threads)

    def _probes(self, rows: np.ndarray) -> np.ndarray:
        return self._index.points[self.twins.group_of[rows]]

    def _search_alone(
        self,
        distance: Distance,
        copies: np.ndarray,
        test: np.ndarray,
        k: int,
        tolerance: float,
        visit: Visit,
    ) -> None:
        groups = np.flatnonzero(copies).astype(np.int32)
        points = distance.embed(self.values.take(self.twins.leaders[groups], axis=0))
        queries, alone = distance.embed(distance.clamped(self.values[test])), np.arange(len(groups))
        ranking = Ranking(distance, points, copies[groups], queries, k, tolerance)
        Index(distance, points, Twins(alone, alone)).settle(
            ranking,
            queries,
            np.arange(len(test)),
            k,
            lambda positions, found: visit(positions, found._replace(groups=groups[found.groups])),
            self.threads,
        )

    def leave_each_out(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        """Search each of `rows` among all the others, as learned without it."""
        at_an_end = self._alone_at_an_end(rows)
        if at_an_end.any():
            self._refit_for_each(rows[at_an_end], k, tolerance, _among(visit, at_an_end))
            rows, visit = rows[~at_an_end], _among(visit, ~at_an_end)
        if self._common.learned_nothing:
            self._index.search(self._probes(rows), k, tolerance, visit, self.threads, rows)
        elif self._common.can_leave_out(self.space):
            self._with_a_recipe_each(rows, k, tolerance, visit)
        else:
            self._refit_for_each(rows, k, tolerance, visit)

    def _alone_at_an_end(self, rows: np.ndarray) -> np.ndarray:
        """Whose date is beyond those of all the other rows."""
        beyond = np.zeros(len(rows), bool)
        for at in self.space.dates:
            if len(known := self._sample.column(at)) > 1:
                beyond |= (self.values[rows, at] < known[1]) | (self.values[rows, at] > known[-2])
        return beyond

    def _with_a_recipe_each(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        for part in slices(len(rows), _RECIPE_CELLS // self.values.shape[1] + 1):
            sample = LeftOutSample(self._tame, rows[part], self._sample)
            distance = learn_distance(self.space, sample)
            own, bound = self.twins.group_of[rows[part]], distance.bound_from(self._common)
            assert isinstance(bound, Bound)
            ranking = Ranking(
                distance,
                self._points,
                self._index.copies,
                self._points[own],
                k,
                tolerance,
                own,
                bound,
            )
            probes, depth = self._probes(rows[part]), k + k // 8 + 3
            shifted = _shifted(visit, part.start)
            self._index.settle(ranking, probes, np.arange(len(own)), depth, shifted, self.threads)

    def _refit_for_each(self, rows: np.ndarray, k: int, tolerance: float, visit: Visit) -> None:
        self.expect(rows, k, 1.0)
        everyone = np.arange(len(self.values))
        for position, row in enumerate(rows):
            train, test = np.delete(everyone, row), rows[position : position + 1]
            self.search(train, test, k, tolerance, _shifted(visit, position))


def _among(visit: Visit, chosen: np.ndarray) -> Visit:
    places = np.flatnonzero(chosen)
    return lambda positions, found: visit(places[positions], found)


def _shifted(visit: Visit, offset: int) -> Visit:
    return lambda positions, found: visit(positions + offset, found)
