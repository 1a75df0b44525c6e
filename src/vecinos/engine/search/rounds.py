"""Searching for queries until each is verified. For nearly all of them, one round is enough."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Candidates, SearchMethod, Wanted
from vecinos.engine.search.methods.planner import Planner
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.threads import query_chunks, run_all
from vecinos.engine.search.verify import Verifier

_GROWTH = 6  # Each round allows for this many times the candidates of the one before.
_FAILURES_ACCEPTED = 0.1  # If more of a chunk fail, later chunks get more candidates,
_MAX_EXTRA = 4  # up to this many times as many.


class Subset(Protocol):
    """Says which of a searcher's points each query may have, and what the verifier calls them."""

    def narrowed(self, positions: np.ndarray, wanted: Wanted) -> Wanted: ...

    def renumbered(self, positions: np.ndarray, candidates: Candidates) -> Candidates: ...


class Chooser(Protocol):
    """Chooses the method for some queries, as a `Planner` does."""

    @property
    def brute_force(self) -> SearchMethod:
        """The method that never gives up."""

    def choose(
        self, queries: np.ndarray, positions: np.ndarray, count: int, threads: int
    ) -> SearchMethod: ...


class Searcher:
    """Proposes candidates among some points, by brute force or, if that repays it, by a tree."""

    def __init__(self, metric: Metric, points: Points, chooser: Chooser | None = None) -> None:
        self.metric, self.points, self.planner = metric, points, Planner(metric, points)
        self._chooser = chooser or self.planner

    def __getstate__(self) -> dict[str, Any]:
        # The tree lays its data out for this processor's registers, so it is not pickled.
        return {"metric": self.metric, "points": self.points}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Searcher.__init__(self, state["metric"], state["points"])

    def search_until_verified(
        self,
        verifier: Verifier,
        queries: np.ndarray,
        pending: np.ndarray,
        depth: int,
        visit: Visit,
        threads: int,
        subset: Subset | None = None,
    ) -> None:
        """Propose `depth` candidates or more for the `pending` queries until `verifier` accepts.

        `queries` are embedded by this searcher's metric, which need not be the verifier's.
        """
        n_points, planner = len(self.points), self._chooser
        gave_up, is_last_resort = np.zeros(len(queries), bool), False

        def attempt(method: SearchMethod, positions: np.ndarray, count: int) -> np.ndarray:
            wanted = verifier.wanted(positions, count)
            if is_last_resort:  # This lists every point, even if no bound can clear a radius.
                wanted = Wanted(count, radii=np.full(len(positions), np.inf))
            if wanted.size >= n_points:
                wanted = wanted._replace(size=n_points + 1)
            if subset:
                wanted = subset.narrowed(positions, wanted)
            found = method.candidates(queries.take(positions, axis=0), wanted)
            gave_up[positions] |= np.isnan(found.lower_bounds)
            if wanted.tied is not None:  # Only brute force can stop at the first of many ties.
                more = _GROWTH * wanted.size
                listing = method.cost(more) + verifier.cost(more)
                gave_up[positions] |= listing > planner.brute_force.cost(0)
            found = subset.renumbered(positions, found) if subset else found
            return verifier.verify(positions, found, visit)

        def round_by(
            method: SearchMethod, positions: np.ndarray, most: int, listed: int
        ) -> list[np.ndarray]:
            count = most

            def search(part: slice) -> np.ndarray:
                nonlocal count
                asked, failed = count, attempt(method, positions[part], count)
                if len(failed) > (part.stop - part.start) * _FAILURES_ACCEPTED + 2:
                    count = min(2 * asked, _MAX_EXTRA * most)
                return failed

            positions = method.in_order(queries, positions, threads)
            cost = method.cost(listed) + verifier.cost(listed)
            width = max(listed, self.points.width)
            return run_all(search, query_chunks(len(positions), cost, width, threads), threads)

        # Under the other distances a tree ranks by a bound, so the nearest may come a little later.
        if self.metric.kernel_params[kp.LOOP] not in (kp.EUCLIDEAN, kp.MANHATTAN, kp.CHEBYSHEV):
            depth += depth // 16 + 2
        while len(pending):
            most = verifier.wanted(pending, depth).size
            listed = min(max(depth, most // 8), n_points)  # Most radii hold few points.
            failed, is_hard = [], gave_up[pending]
            if len(easy := pending[~is_hard]):
                failed += round_by(
                    planner.choose(queries, easy, listed, threads), easy, most, listed
                )
            if is_hard.any():
                failed += round_by(planner.brute_force, pending[is_hard], most, listed)
            pending, is_last_resort = np.concatenate(failed), most > n_points
            depth = most * _GROWTH

    def candidates(
        self,
        queries: np.ndarray,
        size: int,
        threads: int,
        advance: Callable[[int], None],
        subset: Subset | None = None,
        positions: np.ndarray | None = None,
    ) -> Candidates:
        """Return about the `size` nearest points of each query, without verifying them.

        With `positions`, there is a list for each of those queries alone.
        """
        positions = np.arange(len(queries)) if positions is None else positions
        count, queries = len(positions), queries.take(positions, axis=0)
        method = self._chooser.choose(queries, np.arange(count), size, threads)
        found = Candidates(np.full((count, size), -1, np.int32), np.empty(count))
        order = method.in_order(queries, np.arange(count), threads)

        def fill(part: slice) -> None:
            chunk = order[part]
            wanted = subset.narrowed(positions[chunk], Wanted(size)) if subset else Wanted(size)
            points, found.lower_bounds[chunk] = method.candidates(queries[chunk], wanted)
            found.points[chunk, : points.shape[1]] = points
            advance(part.stop - part.start)

        width = max(size, self.points.width)
        run_all(fill, query_chunks(count, method.cost(size), width, threads), threads)
        if size >= len(self.points):
            found.lower_bounds[:] = np.inf
        return subset.renumbered(positions, found) if subset else found
