"""The index: it repeats a search, with more candidates, until every query is verified."""

import itertools
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Candidates, SearchMethod
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.methods.brute_force import BruteForce
from vecinos.engine.search.methods.kd_order import Gaps, kd_order
from vecinos.engine.search.methods.kd_tree import Tree
from vecinos.engine.search.methods.planner import Planner
from vecinos.engine.search.neighbors import Neighbors, Visit
from vecinos.engine.search.threads import query_chunks, run_all
from vecinos.engine.search.verify import RadiusVerifier, Verifier

_GROWTH = 4  # of the number of candidates, from one round to the next
_FAILURES_ACCEPTED = 0.1  # each costs a second search
_QUERIES_PER_CELL = 32
_EXPECTED_IN_A_RADIUS = 16  # points, in the first round


class Index:
    """Searches the `points` that a metric gave for the training rows.

    Identical points are merged, unless `duplicates` says which to merge.

    Attributes
    ----------
    points : one for each group of `duplicates`.
    counts : how many training rows each of those stands for.
    """

    def __init__(
        self, metric: Metric, points: Points, duplicates: DuplicateGroups | None = None
    ) -> None:
        self.metric, self.duplicates = metric, duplicates or DuplicateGroups.among(points.cells)
        self.points, self.counts = self.duplicates.distinct(points), self.duplicates.counts()
        self.planner = Planner(metric, self.points)
        self._queries_seen = 0

    def under(self, metric: Metric) -> "Index":
        """The same points, under a metric that embeds rows as this one does."""
        index = copy(self)
        index.metric, index.planner, index._queries_seen = metric, Planner(metric, self.points), 0  # noqa: SLF001
        return index

    def __getstate__(self) -> dict[str, Any]:
        # The methods lay their data out for this processor's registers, so they are not pickled.
        return {**self.__dict__, "planner": Planner(self.metric, self.points)}

    def search(
        self,
        queries: np.ndarray,
        k: int,
        tolerance: float,
        visit: Visit,
        threads: int,
        own_rows: np.ndarray | None = None,
    ) -> None:
        """Give `visit` each embedded query's k nearest rows, and all that tie with the k-th.

        `own_rows` names, for each query, a training row to leave out.
        """
        own = None if own_rows is None else self.duplicates.group_of[own_rows]
        verifier = Verifier(self.metric, self.points, self.counts, queries, k, tolerance, own)
        depth = k + (own is not None)
        self.search_until_verified(
            verifier, queries, np.arange(len(queries)), depth, visit, threads
        )

    def search_within(
        self,
        queries: np.ndarray,
        radii: np.ndarray,
        visit: Visit,
        threads: int,
        own_rows: np.ndarray | None = None,
    ) -> None:
        """As `search`, for all the rows that are no farther from each query than its radius."""
        own = None if own_rows is None else self.duplicates.group_of[own_rows]
        verifier = RadiusVerifier(
            self.metric, self.points, self.counts, queries, 0, 0, own, radii=radii
        )
        self.search_until_verified(
            verifier, queries, np.arange(len(queries)), _EXPECTED_IN_A_RADIUS, visit, threads
        )

    def search_other_groups(
        self,
        queries: np.ndarray,
        rows: np.ndarray,
        groups: np.ndarray,
        k: int,
        tolerance: float,
        visit: Visit,
        threads: int,
    ) -> None:
        """Each query stands for one of the training `rows`, whose whole group is left out.

        `groups` has a code for every training row. Rows that the index has merged as duplicates
        must have the same code.
        """
        group_of_point = groups[self.duplicates.representatives]
        group_sizes = np.bincount(groups)[groups[rows]]

        def drop_own_group(batch: np.ndarray, positions: np.ndarray, found: Neighbors) -> None:
            own = groups[rows[batch[positions]], None]
            dropped = (group_of_point.take(found.points, mode="clip") == own) | (found.counts == 0)
            order = np.argsort(dropped, axis=1, kind="stable")
            points, distances, counts, dropped = (
                np.take_along_axis(part, order, axis=1) for part in (*found, dropped)
            )
            distances[dropped], counts[dropped] = np.inf, 0
            visit(batch[positions], Neighbors(points, distances, counts))

        # A row needs k neighbours plus its whole group, which is then dropped. Rows are batched by
        # the size of their group, so that one large group does not deepen every search.
        magnitudes = np.frexp(group_sizes // max(k // 4, 1))[1]
        for magnitude in np.unique(magnitudes):
            batch = np.flatnonzero(magnitudes == magnitude)
            depth = min(k + int(group_sizes[batch].max()), len(groups))
            self.search(queries[batch], depth, tolerance, partial(drop_own_group, batch), threads)

    def search_until_verified(
        self,
        verifier: Verifier,
        queries: np.ndarray,
        pending: np.ndarray,
        depth: int,
        visit: Visit,
        threads: int,
    ) -> None:
        """Propose `depth` candidates or more for the `pending` queries until `verifier` accepts.

        `queries` are embedded by this index's metric, which need not be the verifier's.
        """
        self._queries_seen += len(pending)
        for turn in itertools.count():
            if not len(pending):
                return
            # The first round's method serves later searches too, so it may cost more to build.
            n_queries = len(pending) if turn else self._queries_seen
            like = queries[pending[:: len(pending) // 64 + 1]]
            method = self.planner.choose(like, n_queries, depth, threads, turn)
            asked = self._in_order_for(method, queries, pending, threads)
            size, listed = verifier.sizes(method, depth, is_first_round=not turn)
            pending = _search_once(method, size, listed, verifier, queries, asked, visit, threads)
            # Where brute force fails again and again, many rows tie.
            are_tied = turn and isinstance(method, BruteForce) and 2 * len(pending) > len(asked)
            depth *= _GROWTH**2 if are_tied else _GROWTH

    def candidates(
        self, queries: np.ndarray, size: int, threads: int, advance: Callable[[int], None]
    ) -> Candidates:
        """About the `size` nearest points of each query, from the fastest method, unverified."""
        count = len(queries)
        self._queries_seen += count
        method = self.planner.choose(queries, self._queries_seen, size, threads)
        found = Candidates(np.empty((count, size), np.int32), np.empty(count))
        order = self._in_order_for(method, queries, np.arange(count), threads)

        def fill(part: slice) -> None:
            chunk = order[part]
            found.points[chunk], found.lower_bounds[chunk] = method.candidates(queries[chunk], size)
            advance(part.stop - part.start)

        run_all(fill, query_chunks(count, method.cost(size), size, threads), threads)
        return found

    def _in_order_for(
        self, method: SearchMethod, queries: np.ndarray, positions: np.ndarray, threads: int
    ) -> np.ndarray:
        """For a tree, put similar queries together: they read the same memory."""
        if not isinstance(method, Tree) or len(positions) <= _QUERIES_PER_CELL:
            return positions
        points = Points(queries.take(positions, axis=0))
        return positions[kd_order(points, Gaps.under(self.metric), threads, _QUERIES_PER_CELL)]


def _search_once(
    method: SearchMethod,
    size: int,
    listed: int,
    verifier: Verifier,
    queries: np.ndarray,
    pending: np.ndarray,
    visit: Visit,
    threads: int,
) -> np.ndarray:
    """One round, of about `listed` candidates a query. It returns those that are still pending."""
    most, is_hopeless = max(min(_GROWTH * size, len(verifier.points)), size), False

    def attempt(part: slice) -> np.ndarray:
        """Where many queries fail, as among ties, the later chunks get more candidates."""
        nonlocal size, is_hopeless
        positions, asked = pending[part], size
        if is_hopeless:
            return positions
        failed = verifier.verify(positions, verifier.ask(method, queries, positions, asked), visit)
        if len(failed) > len(positions) * _FAILURES_ACCEPTED + 2:
            size = min(2 * asked, most)
            is_hopeless = asked == most and 2 * len(failed) > len(positions)
        return failed

    parts = query_chunks(len(pending), method.cost(listed) + verifier.cost(listed), listed, threads)
    return np.concatenate(run_all(attempt, parts, threads))
