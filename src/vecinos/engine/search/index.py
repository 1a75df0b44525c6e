"""The index: it chooses search methods, and repeats the search until every query is verified."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.search.brute_force import BruteForce
from vecinos.engine.search.candidates import Candidates, SearchMethod
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.kd_order import kd_order
from vecinos.engine.search.kd_tree import KDTree
from vecinos.engine.search.neighbors import Neighbors, Visit
from vecinos.engine.search.pruned_scan import PrunedScan
from vecinos.engine.search.quantized_scan import QuantizedScan
from vecinos.engine.search.threads import query_chunks, run_all
from vecinos.engine.search.verify import Verifier
from vecinos.engine.simd.tiles import TILE_QUERIES

_QUANTIZED_ROUNDS = 3  # before a float64 method takes over
_GROWTH = 4  # of the number of candidates, from one round to the next
_LEAST_POINTS_PER_CANDIDATE = 12  # with fewer, verifying costs more than the quantised scan saves
_QUERIES_WORTH_QUANTIZING, _QUERIES_WORTH_A_TREE = 48, 256


class Index:
    """Searches the `points` that `metric.embed` gave for the training rows.

    Identical points are merged, unless `duplicates` says which to merge. A method's structures
    are built only when enough queries have come to repay the work.

    Attributes
    ----------
    points : one for each group of `duplicates`.
    counts : how many training rows each of those stands for.
    methods : the search methods that have been built so far, by class.
    """

    def __init__(
        self, metric: Metric, points: np.ndarray, duplicates: DuplicateGroups | None = None
    ) -> None:
        self.metric, self.duplicates = metric, duplicates or DuplicateGroups.among(points)
        self.points, self.counts = self.duplicates.distinct(points), self.duplicates.counts()
        self.methods: dict[type, Any] = {}
        self._queries_seen = 0

    def __getstate__(self) -> dict[str, Any]:
        # The methods lay their data out for this processor's registers, so they are not pickled.
        return {**self.__dict__, "methods": {}}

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

    def search_other_groups(
        self,
        rows: np.ndarray,
        groups: np.ndarray,
        k: int,
        tolerance: float,
        visit: Visit,
        threads: int,
    ) -> None:
        """Search for each of some training `rows` among the rows outside its own group.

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
            queries = self.points[self.duplicates.group_of[rows[batch]]]
            self.search(queries, depth, tolerance, partial(drop_own_group, batch), threads)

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

        def attempt(method: SearchMethod, size: int, positions: np.ndarray) -> np.ndarray:
            candidates = method.candidates(queries.take(positions, axis=0), size)
            return verifier.verify(positions, candidates, visit)

        rounds = self._rounds(depth, threads, lambda: len(pending))
        while len(pending):
            method, size = next(rounds)
            cost = method.cost + verifier.cost(size)
            pending = self._in_order_for(method, queries, pending, threads)
            parts = [pending[part] for part in query_chunks(len(pending), cost, size, threads)]
            # If this round fails most of its first queries, the rest go straight to the next.
            first, rest = parts[:threads], parts[threads:]
            failed = run_all(partial(attempt, method, size), first, threads)
            if 2 * sum(map(len, failed)) < sum(map(len, first)):
                rest = run_all(partial(attempt, method, size), rest, threads)
            pending = np.concatenate(failed + rest)

    def candidates(
        self, queries: np.ndarray, size: int, threads: int, advance: Callable[[int], None]
    ) -> Candidates:
        """About the `size` nearest points of each query, from the fastest method, unverified."""
        count = len(queries)
        method, _ = next(self._rounds(size, threads, lambda: count))
        found = Candidates(np.empty((count, size), np.int32), np.empty(count))
        order = self._in_order_for(method, queries, np.arange(count), threads)

        def fill(part: slice) -> None:
            chunk = order[part]
            found.points[chunk], found.lower_bounds[chunk] = method.candidates(queries[chunk], size)
            advance(part.stop - part.start)

        run_all(fill, query_chunks(count, method.cost + 40 * size, size, threads), threads)
        return found

    def _in_order_for(
        self, method: SearchMethod, queries: np.ndarray, positions: np.ndarray, threads: int
    ) -> np.ndarray:
        """For a method that prunes, put similar queries together: they read the same memory."""
        if not isinstance(method, KDTree | PrunedScan):
            return positions
        return positions[kd_order(self.metric, queries[positions], threads, TILE_QUERIES)]

    def _rounds(
        self, depth: int, threads: int, n_pending: Callable[[], int]
    ) -> Iterator[tuple[SearchMethod, int]]:
        """Each round's method and number of candidates, from the cheapest to all the points."""
        count, width = self.points.shape
        self._queries_seen += n_pending()
        can_prune = self.metric.supports_kd_tree and count >= 1024
        can_prune &= self._queries_seen >= _QUERIES_WORTH_A_TREE
        size = depth + depth // 16 + 2
        if not (can_prune and _suits_a_tree(count, width)):
            kind = PrunedScan if can_prune and _suits_a_pruned_scan(count, width) else QuantizedScan
            # The full scan guesses its thresholds and rounds more columns, so it needs spares.
            first = size if kind is PrunedScan else depth + depth // 4 + 10
            is_worth_it = self._queries_seen >= _QUERIES_WORTH_QUANTIZING
            sizes = [first * _GROWTH**i for i in range(_QUANTIZED_ROUNDS)]
            sizes = [s for s in sizes if is_worth_it and s * _LEAST_POINTS_PER_CANDIDATE <= count]
            scan = self._built(kind, kind.build, threads) if sizes else None
            if scan:
                yield from ((scan, size) for size in sizes)
            # Data that defeats quantisation, such as tight clusters or one dominant column, suits
            # a tree even when it has many columns.
            can_prune &= bool(scan) and n_pending() >= _QUERIES_WORTH_A_TREE
        exact = self._built(KDTree, KDTree, threads) if can_prune else None
        if exact is None or exact.cost > self.points.size * self.metric.ns_per_cell:
            exact = self._built(BruteForce, BruteForce)
        while True:
            yield exact, min(size, count)
            size *= _GROWTH

    def _built(self, kind: type, build: Callable[..., Any], *options: int) -> Any:
        if kind not in self.methods:
            self.methods[kind] = build(self.metric, self.points, *options)
        return self.methods[kind]


# Both limits were measured on normally distributed data, in which pruning works least well.
def _suits_a_tree(count: int, width: int) -> bool:
    return count >= 8 * 5 ** min(width, 40)


def _suits_a_pruned_scan(count: int, width: int) -> bool:
    return count >= 150 * 2 ** min(width, 40)
