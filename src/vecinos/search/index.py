"""Choosing search methods, and repeating the search until every query is settled."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from vecinos.distances.base import Distance
from vecinos.search.boxes import BoxedScreen
from vecinos.search.partition import kd_order
from vecinos.search.ranking import Ranking
from vecinos.search.scan import Scan
from vecinos.search.screen import Screen
from vecinos.search.shortlist import Method, Shortlist
from vecinos.search.threads import chunks, run_all
from vecinos.search.tree import Tree
from vecinos.search.twins import Twins
from vecinos.simd.tiles import TILE_QUERIES
from vecinos.voting.ties import Neighbours

# Called from worker threads with the positions of some settled queries, and their neighbours.
Visit = Callable[[np.ndarray, Neighbours], None]

_SCREEN_ROUNDS = 3
_GROWTH = 4
_ROWS_FOR_A_LISTED_ONE = 12  # with fewer, ranking the list costs more than the screen saves
_QUERIES_WORTH_A_SCREEN, _QUERIES_WORTH_A_TREE = 48, 256


class Index:
    """Points and their distance. Each method's structures are built once they would pay."""

    def __init__(self, distance: Distance, points: np.ndarray, twins: Twins | None = None) -> None:
        self.distance, self.twins = distance, twins or Twins.among(points)
        self.points, self.copies = self.twins.distinct(points), self.twins.copies()
        self._methods: dict[type, Any] = {}
        self._queries_seen = 0

    def __getstate__(self) -> dict[str, Any]:
        # The methods' layouts suit one processor.
        return {**self.__dict__, "_methods": {}}

    def search(
        self,
        queries: np.ndarray,
        k: int,
        tolerance: float,
        visit: Visit,
        threads: int,
        own_rows: np.ndarray | None = None,
    ) -> None:
        """Give `visit` every query once, with at least all rows that tie with its k-th.

        `own_rows` names, for each query, a training row that is left out.
        """
        own = None if own_rows is None else self.twins.group_of[own_rows]
        ranking = Ranking(self.distance, self.points, self.copies, queries, k, tolerance, own)
        self.settle(
            ranking, queries, np.arange(len(queries)), k + (own is not None), visit, threads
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
        """Search each of some training `rows` among those of the other `groups`.

        Rows that the index has merged must be of one group.
        """
        group_of_point, sizes = groups[self.twins.leaders], np.bincount(groups)[groups[rows]]

        def without_their_own(mine: np.ndarray, positions: np.ndarray, found: Neighbours) -> None:
            own = groups[rows[mine[positions]], None]
            dropped = (group_of_point.take(found.groups, mode="clip") == own) | (found.copies == 0)
            order = np.argsort(dropped, axis=1, kind="stable")
            points, distances, copies, dropped = (
                np.take_along_axis(part, order, axis=1) for part in (*found, dropped)
            )
            distances[dropped], copies[dropped] = np.inf, 0
            visit(mine[positions], Neighbours(points, distances, copies))

        # A list must be longer by its row's group, so rows of like groups go together.
        magnitudes = np.frexp(sizes // max(k // 4, 1))[1]
        for magnitude in np.unique(magnitudes):
            mine = np.flatnonzero(magnitudes == magnitude)
            depth = min(k + int(sizes[mine].max()), len(groups))
            queries = self.points[self.twins.group_of[rows[mine]]]
            self.search(queries, depth, tolerance, partial(without_their_own, mine), threads)

    def settle(
        self,
        ranking: Ranking,
        queries: np.ndarray,
        pending: np.ndarray,
        depth: int,
        visit: Visit,
        threads: int,
    ) -> None:
        """Shortlist the `pending` queries, at least `depth` deep, until `ranking` accepts them."""

        def attempt(method: Method, size: int, positions: np.ndarray) -> np.ndarray:
            shortlist = method.shortlist(queries.take(positions, axis=0), size)
            return visit_settled(ranking, positions, shortlist, visit)

        rounds = self._rounds(depth, len(pending), threads, lambda: len(pending))
        while len(pending):
            method, size = next(rounds)
            cost = method.cost + ranking.cost(size)
            pending = self._in_order_for(method, queries, pending, threads)
            parts = [pending[part] for part in chunks(len(pending), cost, size, threads)]
            # A round that fails most of its first queries is not worth trying on the rest.
            pilot, rest = parts[:threads], parts[threads:]
            left = run_all(partial(attempt, method, size), pilot, threads)
            if 2 * sum(map(len, left)) < sum(map(len, pilot)):
                rest = run_all(partial(attempt, method, size), rest, threads)
            pending = np.concatenate(left + rest)

    def shortlist(
        self, queries: np.ndarray, size: int, threads: int, advance: Callable[[int], None]
    ) -> Shortlist:
        """Lists of about the `size` nearest points, from the fastest method, settled or not."""
        method, _ = next(self._rounds(size, len(queries), threads, lambda: len(queries)))
        lists = Shortlist(np.empty((len(queries), size), np.int32), np.empty(len(queries)))

        order = self._in_order_for(method, queries, np.arange(len(queries)), threads)

        def fill(part: slice) -> None:
            mine = order[part]
            lists.rows[mine], lists.floors[mine] = method.shortlist(queries[mine], size)
            advance(part.stop - part.start)

        run_all(fill, chunks(len(queries), method.cost + 40 * size, size, threads), threads)
        return lists

    def _in_order_for(
        self, method: Method, queries: np.ndarray, positions: np.ndarray, threads: int
    ) -> np.ndarray:
        """Where a method skips far rows, like queries in a run find their rows in the cache."""
        if not isinstance(method, Tree | BoxedScreen):
            return positions
        return positions[kd_order(self.distance, queries[positions], threads, TILE_QUERIES)]

    def _rounds(
        self, depth: int, queries: int, threads: int, pending: Callable[[], int]
    ) -> Iterator[tuple[Method, int]]:
        """Methods and list sizes, from the cheapest to the one that cannot fail."""
        count, width = self.points.shape
        self._queries_seen += queries
        can_prune = self.distance.grows_by_column and count >= 1024
        can_prune &= self._queries_seen >= _QUERIES_WORTH_A_TREE
        size = depth + depth // 16 + 2
        if not (can_prune and suits_a_tree(count, width)):
            kind = BoxedScreen if can_prune and suits_boxes(count, width) else Screen
            # The plain screen guesses its limits, and rounds many columns, so it lists spare rows.
            first = size if kind is BoxedScreen else depth + depth // 4 + 10
            can_screen = self._queries_seen >= _QUERIES_WORTH_A_SCREEN
            sizes = [first * _GROWTH**i for i in range(_SCREEN_ROUNDS)]
            sizes = [s for s in sizes if can_screen and s * _ROWS_FOR_A_LISTED_ONE <= count]
            screen = self._built(kind, kind.over, threads) if sizes else None
            if screen:
                yield from ((screen, size) for size in sizes)
            # What defeats a screen, such as clusters or one dominant column, suits a tree.
            can_prune &= bool(screen) and pending() >= _QUERIES_WORTH_A_TREE
        exact = self._built(Tree, Tree, threads) if can_prune else None
        if exact is None or exact.cost > self.points.size * self.distance.cell_cost:
            exact = self._built(Scan, Scan)
        while True:
            yield exact, min(size, count)
            size *= _GROWTH

    def _built(self, kind: type, build: Callable[..., Any], *options: int) -> Any:
        if kind not in self._methods:
            self._methods[kind] = build(self.distance, self.points, *options)
        return self._methods[kind]


def visit_settled(
    ranking: Ranking, positions: np.ndarray, shortlist: Shortlist, visit: Visit
) -> np.ndarray:
    """Pass on the queries that their lists settle, and return the others."""
    settled, neighbours = ranking.settle(positions, shortlist)
    if len(neighbours.groups):
        visit(positions[settled], neighbours)
    return positions[~settled]


def suits_a_tree(count: int, width: int) -> bool:
    """Measured, like the next, on normal data, which is the hardest to skip rows in."""
    return count >= 8 * 5 ** min(width, 40)


def suits_boxes(count: int, width: int) -> bool:
    return count >= 150 * 2 ** min(width, 40)
