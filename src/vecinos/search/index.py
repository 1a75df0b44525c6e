"""Choosing search methods, and repeating the search until every query is settled."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from vecinos.distances.base import Distance
from vecinos.search.ranking import Ranking
from vecinos.search.scan import Scan
from vecinos.search.screen import Screen
from vecinos.search.shortlist import Method, Shortlist
from vecinos.search.threads import chunks, run_all
from vecinos.search.tree import Tree
from vecinos.search.twins import Twins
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
            if isinstance(method, Tree):
                pending = pending[method.locality(queries[pending], threads)]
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

        def fill(part: slice) -> None:
            lists.rows[part], lists.floors[part] = method.shortlist(queries[part], size)
            advance(part.stop - part.start)

        run_all(fill, chunks(len(queries), method.cost + 40 * size, size, threads), threads)
        return lists

    def _rounds(
        self, depth: int, queries: int, threads: int, pending: Callable[[], int]
    ) -> Iterator[tuple[Method, int]]:
        """Methods and list sizes, from the cheapest to the one that cannot fail."""
        count, width = self.points.shape
        self._queries_seen += queries
        can_prune = self.distance.grows_by_column and count >= 1024
        can_prune &= self._queries_seen >= _QUERIES_WORTH_A_TREE
        if not (can_prune and suits_a_tree(count, width)):
            can_screen = self._queries_seen >= _QUERIES_WORTH_A_SCREEN
            sizes = [(depth + depth // 4 + 10) * _GROWTH**i for i in range(_SCREEN_ROUNDS)]
            sizes = [s for s in sizes if can_screen and s * _ROWS_FOR_A_LISTED_ONE <= count]
            screen = self._built(Screen, Screen.over, threads) if sizes else None
            if screen:
                yield from ((screen, size) for size in sizes)
            # What defeats a screen, such as clusters or one dominant column, suits a tree.
            can_prune &= bool(screen) and pending() >= _QUERIES_WORTH_A_TREE
        exact = self._built(Tree, Tree, threads) if can_prune else None
        if exact is None or exact.cost > self.points.size * self.distance.cell_cost:
            exact = self._built(Scan, Scan)
        size = depth + depth // 16 + 2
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
    """Measured on normal data, which is the hardest for a tree."""
    return count >= 600 * 2 ** min(width, 40)
