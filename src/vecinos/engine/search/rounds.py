"""Searching in rounds, each with more candidates, until every query is verified."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Candidates, SearchMethod
from vecinos.engine.search.methods.brute_force import BruteForce
from vecinos.engine.search.methods.kd_order import Gaps, kd_order
from vecinos.engine.search.methods.kd_tree import Tree
from vecinos.engine.search.methods.planner import Planner
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.threads import query_chunks, run_all
from vecinos.engine.search.verify import Verifier

_GROWTH = 4  # Each round asks for this many times the candidates of the one before.
_FAILURES_ACCEPTED = 0.1  # This fraction of a chunk may fail, and so be searched a second time.
_QUERIES_PER_CELL = 32

# Given some queries' positions and a number of candidates, this returns those that fail.
Attempt = Callable[[np.ndarray, int], np.ndarray]
# Given some queries' positions and their candidates, this returns the candidates to verify.
Select = Callable[[np.ndarray, Candidates], Candidates]


class Searcher:
    """Proposes candidates among some points, by the method that its planner finds fastest."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric, self.points, self.planner = metric, points, Planner(metric, points)
        self._queries_seen = 0

    def __getstate__(self) -> dict[str, Any]:
        # The methods lay their data out for this processor's registers, so they are not pickled.
        return {**self.__dict__, "planner": Planner(self.metric, self.points)}

    def search_until_verified(
        self,
        verifier: Verifier,
        queries: np.ndarray,
        pending: np.ndarray,
        depth: int,
        visit: Visit,
        threads: int,
        select: Select | None = None,
    ) -> None:
        """Propose `depth` candidates or more for the `pending` queries until `verifier` accepts.

        `queries` are embedded by this searcher's metric, which need not be the verifier's. A
        searcher of only some of the verifier's points needs `select`, to renumber its candidates.
        """

        def attempt(method: SearchMethod, positions: np.ndarray, size: int) -> np.ndarray:
            found = verifier.ask(method, queries, positions, size)
            return verifier.verify(positions, select(positions, found) if select else found, visit)

        self._queries_seen += len(pending)
        n_points = len(self.points)
        for turn in itertools.count():
            if not len(pending):
                return
            # The first round's method serves later searches too, so it may cost more to build.
            n_queries = len(pending) if turn else self._queries_seen
            sample = queries[pending[:: len(pending) // 64 + 1]]
            method = self.planner.choose(sample, n_queries, depth, threads, turn)
            asked = self._in_order_for(method, queries, pending, threads)
            size, listed = verifier.sizes(method, depth, n_points, is_first_round=not turn)
            cost = method.cost(listed) + verifier.cost(listed)
            chunks = [asked[part] for part in query_chunks(len(asked), cost, listed, threads)]
            pending = self._round(partial(attempt, method), chunks, size, threads)
            # If brute force fails for most queries in a later round, many rows must be tied.
            are_tied = turn and isinstance(method, BruteForce) and 2 * len(pending) > len(asked)
            depth *= _GROWTH**2 if are_tied else _GROWTH

    def _round(
        self, attempt: Attempt, chunks: list[np.ndarray], size: int, threads: int
    ) -> np.ndarray:
        """Search each chunk of queries for `size` candidates. Return the queries still pending."""
        most, is_hopeless = max(min(_GROWTH * size, len(self.points)), size), False

        def search(positions: np.ndarray) -> np.ndarray:
            """Search one chunk. If many of its queries fail, later chunks get more candidates."""
            nonlocal size, is_hopeless
            if is_hopeless:
                return positions
            asked = size
            failed = attempt(positions, asked)
            if len(failed) > len(positions) * _FAILURES_ACCEPTED + 2:
                size = min(2 * asked, most)
                is_hopeless = asked == most and 2 * len(failed) > len(positions)
            return failed

        return np.concatenate(run_all(search, chunks, threads))

    def candidates(
        self, queries: np.ndarray, size: int, threads: int, advance: Callable[[int], None]
    ) -> Candidates:
        """Return about the `size` nearest points of each query, without verifying them."""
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
        """Order the queries so that, in a tree, consecutive ones read the same memory."""
        if not isinstance(method, Tree) or len(positions) <= _QUERIES_PER_CELL:
            return positions
        points = Points(queries.take(positions, axis=0))
        return positions[kd_order(points, Gaps.under(self.metric), threads, _QUERIES_PER_CELL)]
