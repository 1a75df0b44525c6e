"""Exact search under limits, by whichever of two ways is cheaper for each query.

If few rows lie in a query's window, a `WindowScan` measures them all. If many do, a tree is
searched as usual, and skips each point that lies outside the window. That is slow if most points
do, so queries whose windows overlap may share a *region*: a tree of only the points near them.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from vecinos.engine.search.candidates import Candidates, SearchMethod, Wanted
from vecinos.engine.search.constrained import Keys
from vecinos.engine.search.methods.kd_tree import KDTree
from vecinos.engine.search.methods.window_scan import WindowScan, scan_costs
from vecinos.engine.search.neighbors import Neighbors, Visit
from vecinos.engine.search.rounds import Searcher
from vecinos.engine.search.threads import run_all
from vecinos.engine.search.verify import Verifier
from vecinos.engine.search.windows import Filter, around
from vecinos.engine.simd.lanes import PANEL

# A search of any tree takes this many nanoseconds for a query and for a candidate. Building one
# takes this many to start and for a point.
_NS_PER_QUERY, _NS_PER_CANDIDATE, _NS_TO_PLAN, _NS_PER_POINT = 600, 70, 1.5e6, 200
_N_PILOTS, _MIN_QUERIES_FOR_PILOTS = 16, 128
_QUERIES_PER_RUN = 256  # A region serves one run of this many queries, or two, or four, and so on.


class _Scanning:
    """Stands in for a `Planner`, where there is nothing to choose."""

    def __init__(self, method: SearchMethod) -> None:
        self.brute_force = method

    def choose(self, *_: object) -> SearchMethod:
        return self.brute_force


class _Region(NamedTuple):
    """The `Subset` of a searcher whose points are the index's `points`, or all if that is None."""

    windows: np.ndarray
    values: np.ndarray
    points: np.ndarray | None = None

    def narrowed(self, positions: np.ndarray, wanted: Wanted) -> Wanted:
        return wanted._replace(filter=Filter(self.windows.take(positions, axis=0), self.values))

    def renumbered(self, positions: np.ndarray, candidates: Candidates) -> Candidates:
        if self.points is None:
            return candidates
        return candidates._replace(points=np.append(self.points, np.int32(-1))[candidates.points])


_Job = Callable[[Searcher, _Region, np.ndarray, int], None]  # of some queries, in some threads


class LimitedSearcher:
    """Does what a `Searcher` does, for one batch of queries whose `Keys` have limits.

    A query for which no point is eligible is never visited.
    """

    def __init__(self, searcher: Searcher, keys: Keys, query_keys: Keys) -> None:
        self._searcher, self._tree = searcher, keys.tree
        self._windows = keys.windows_of(query_keys)
        self._whole = _Region(self._windows, self._tree.values)

    def search_until_verified(
        self,
        verifier: Verifier,
        queries: np.ndarray,
        pending: np.ndarray,
        depth: int,
        visit: Visit,
        threads: int,
    ) -> None:
        def visit_answered(positions: np.ndarray, found: Neighbors) -> None:
            if (is_answered := found.counts[:, 0] > 0).all():
                visit(positions, found)
            elif is_answered.any():
                visit(positions[is_answered], Neighbors(*(part[is_answered] for part in found)))

        def search(searcher: Searcher, region: _Region, some: np.ndarray, threads: int) -> None:
            searcher.search_until_verified(
                verifier, queries, some, depth, visit_answered, threads, region
            )

        self._run(search, queries, pending, depth, threads)

    def candidates(
        self, queries: np.ndarray, size: int, threads: int, advance: Callable[[int], None]
    ) -> Candidates:
        """Return about the `size` nearest eligible points of each query, without verifying them."""
        found = Candidates(np.full((len(queries), size), -1, np.int32), np.empty(len(queries)))

        def fill(searcher: Searcher, region: _Region, some: np.ndarray, threads: int) -> None:
            nearest = searcher.candidates(queries, size, threads, advance, region, some)
            found.points[some], found.lower_bounds[some] = nearest

        self._run(fill, queries, np.arange(len(queries)), size, threads)
        return found

    def _run(
        self, job: _Job, queries: np.ndarray, positions: np.ndarray, depth: int, threads: int
    ) -> None:
        """Deal the queries among the scan, the whole tree and the regions, and do their `job`."""
        if not len(positions):
            return
        tree, metric, points = self._tree, self._searcher.metric, self._searcher.points
        # Queries whose windows lie close together are searched together, and share what they read.
        positions = positions[tree.in_order(self._windows[positions], _QUERIES_PER_RUN)]
        n_leaves = tree.n_touched(windows := self._windows.take(positions, axis=0))
        scans, is_scanned = (
            scan_costs(metric, points, tree, n_leaves, depth),
            np.ones(len(positions), bool),
        )
        runs: list[np.ndarray] = []
        if (
            slopes := self._slopes(queries, positions, scans, n_leaves, depth, threads)
        ) is not None:
            runs = self._cheapest_runs(windows, scans, slopes, depth)
        for run in runs:
            is_scanned[run] = False

        def in_region(run: np.ndarray, threads: int = 1) -> None:
            own = tree.rows_near(around(windows[run], len(run))[0])
            if _is_most_of(len(own), len(points)):
                job(self._searcher, self._whole, positions[run], threads)
            elif len(own):
                region = _Region(self._windows, tree.values.take(own, axis=0), own)
                job(Searcher(metric, points.take(own)), region, positions[run], threads)
            else:
                is_scanned[run] = True

        if len(runs) >= 4 * threads:
            run_all(in_region, runs, threads)
        else:
            for run in runs:
                in_region(run, threads)
        if is_scanned.any():
            scan = _Scanning(WindowScan(metric, points, tree, n_leaves[is_scanned].mean()))
            job(Searcher(metric, points, scan), self._whole, positions[is_scanned], threads)

    def _slopes(
        self,
        queries: np.ndarray,
        positions: np.ndarray,
        scans: np.ndarray,
        n_leaves: np.ndarray,
        depth: int,
        threads: int,
    ) -> np.ndarray | None:
        """Return what each point of a tree costs each query, or None if no tree would be repaid.

        That depends on the distance, and on whether the nearest rows tend to lie in the window. So
        it is measured, by the work that a few queries take in the tree of all the points.
        """
        planner, n_points = self._searcher.planner, len(self._searcher.points)
        costly = np.flatnonzero(scans > 2 * _least_cost(depth))
        if not planner.tree and scans[costly].sum() < 2 * _NS_PER_POINT * n_points:
            # A scan of most points is brute force, and the planner knows when enough have come.
            costly = costly[_is_most_of(n_leaves[costly] * PANEL, n_points)]
        if not len(costly):
            return None
        if not isinstance(
            tree := planner.choose(queries, positions[costly], depth, threads), KDTree
        ):
            return None
        cost = tree.cost(depth)
        if len(costly) >= _MIN_QUERIES_FOR_PILOTS:
            # The first query has the most extreme window, so each pilot is the middle of its run.
            step = len(costly) // _N_PILOTS
            pilots = positions[costly[step // 2 :: step]]
            cost = tree.trial_cost(queries[pilots], self._whole.narrowed(pilots, Wanted(depth)))
        # The fewer rows a window holds, the farther a query must search to find its neighbours.
        rarities = n_leaves**-0.5
        return max(cost - _least_cost(depth), 0) / n_points * rarities / rarities[costly].mean()

    def _cheapest_runs(
        self, windows: np.ndarray, scans: np.ndarray, slopes: np.ndarray, depth: int
    ) -> list[np.ndarray]:
        """Return the queries of each tree to search, so that the estimated total cost is least.

        Runs of queries are joined in pairs, and then pairs of those. A joined run has a tree if
        that beats both scanning it and the best plans for its halves.
        """
        n_points, count, size = len(self._searcher.points), len(windows), _QUERIES_PER_RUN
        boxes, best = around(windows, size), np.add.reduceat(scans, np.arange(0, count, size))
        tree_of = np.full(count, -1)
        while True:
            firsts = np.arange(0, count, size)
            sizes = self._tree.n_touched(boxes) * PANEL
            is_whole = _is_most_of(sizes, n_points)
            sizes[is_whole] = n_points
            searches = _least_cost(depth) + slopes * sizes.repeat(size)[:count]
            totals = np.add.reduceat(np.minimum(searches, scans), firsts)
            totals += ~is_whole * (_NS_TO_PLAN + sizes * _NS_PER_POINT)
            wins = (totals <= best * (1 + 1e-9)).repeat(size)[:count]
            own = np.where(searches < scans, firsts.repeat(size)[:count], -1)
            tree_of[wins], best = own[wins], np.minimum(best, totals)
            if size >= count:
                break
            boxes, size = around(boxes, 2), 2 * size
            best = np.add.reduceat(best, np.arange(0, len(best), 2))
        searched = np.flatnonzero(tree_of >= 0)
        runs = np.split(searched, np.flatnonzero(np.diff(tree_of[searched])) + 1)
        return runs if len(searched) else []


def _least_cost(depth: int) -> float:
    return _NS_PER_QUERY + depth * _NS_PER_CANDIDATE


def _is_most_of(count: np.ndarray | int, total: int) -> np.ndarray:
    return np.greater(count * 3, total * 2)
