"""The neighbours of queries in which one cell has changed, from those of the queries themselves.

A Euclidean or Manhattan reduced distance is a sum over the columns, so a change replaces one term
of it. The query's own neighbours are updated, nearest first, until the change cannot bring any
other point near enough. That costs the same however many columns there are.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.points import Stored, read_cell
from vecinos.engine.search.candidates import LARGEST_REDUCED
from vecinos.engine.search.index import Index
from vecinos.engine.search.neighbors import Neighbors, Visit, count_with_ties, tie_radius
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import batches
from vecinos.engine.simd.compiler import Floats, FloatTable, IntTable, Longs, inlined, kernel
from vecinos.engine.simd.scalars import at

_MIN_COLUMNS = 48  # With fewer, a change moves a query so far that a new search is cheaper.
_LISTED_PER_BATCH = 2**17  # The updated lists of a batch hold this many points, to fit the cache.
# If replacing a term leaves less than this fraction of a sum, too many of its digits are lost.
_MIN_FRACTION_LEFT = 1 / 16
_BOUND_MARGIN = 1 - 1e-9


class Changes(NamedTuple):
    """For each change: its query, in increasing order; its column; and the embedded new cell."""

    queries: np.ndarray
    columns: np.ndarray
    cells: np.ndarray


def suits_changed_cells(metric: Metric) -> bool:
    is_a_sum = isinstance(metric, Minkowski) and metric.p in (1, 2)
    return is_a_sum and len(metric.spec.kinds) >= _MIN_COLUMNS


def search_changed(
    index: Index, request: Request, changes: Changes, visit: Visit, threads: int
) -> None:
    """Answer the request for each changed query. `visit` gets positions among the `changes`.

    A change whose neighbours cannot be proved in this way is not visited.
    """
    queries, k, tolerance = request.queries, request.k, request.tolerance
    metric, size = index.metric, k + k // 4 + 4
    # With more columns, more changes share each query's list, so a longer list pays for itself.
    depth = min(queries.shape[1] + 4 * size, int(index.counts.sum()))
    old = queries[changes.queries, changes.columns]
    falls = _max_falls(index, changes, old)
    starts = np.searchsorted(changes.queries, np.arange(len(queries) + 1))
    sizes, whole = np.diff(starts), (index.points.stored, metric.kernel_params)

    def update(positions: np.ndarray, own: Neighbors) -> None:
        lengths = count_with_ties(own, np.array([depth]), 0.0)[:, 0].astype(np.int64)
        before = own.points, metric.to_reduced(own.distances), lengths, len(index.points)
        every = np.concatenate([starts[q] + np.arange(sizes[q]) for q in positions.tolist()])
        lists = np.repeat(np.arange(len(positions)), sizes[positions])
        for part in batches(len(every), size, _LISTED_PER_BATCH):
            some = every[part]
            points = np.zeros((len(some), size), np.int32)
            reduced, bounds = np.full(points.shape, np.inf), np.empty(len(some))
            what = lists[part], changes.columns[some], old[some], changes.cells[some], falls[some]
            _update(*whole, *before, *what, points, reduced, bounds)
            distances = metric.from_reduced(reduced)
            counts = index.counts[points] * (reduced < np.inf)
            kth = np.where(counts.cumsum(axis=1) >= k, distances, np.inf).min(axis=1)
            proven = tie_radius(kth, tolerance) < metric.from_reduced(bounds)
            if proven.any():
                visit(some[proven], Neighbors(points[proven], distances[proven], counts[proven]))

    index.search(replace(request, k=depth, tolerance=0.0), update, threads)


def _max_falls(index: Index, changes: Changes, old: np.ndarray) -> np.ndarray:
    """Return the most by which each change can lower a reduced distance, or NaN if unknown."""
    params, cells = index.metric.kernel_params, index.points.cells
    roles, factors, weights = (
        kp.column_field(params, field)[changes.columns] for field in (kp.ROLE, kp.FACTOR, kp.WEIGHT)
    )
    with np.errstate(all="ignore"):  # an unseen level is infinite
        moves = changes.cells - old
        falls = np.where(roles == kp.CATEGORY, weights, abs(moves) * factors)
        if params[kp.LOOP] == kp.EUCLIDEAN:
            # The difference of two squares is greatest at the end that the query moves towards.
            low, high = (end(cells, axis=0)[changes.columns] for end in (np.min, np.max))
            ends = np.where(moves > 0, high, low)
            reach = ((ends - old) + (ends - changes.cells)) * np.sign(moves) * factors
            falls *= np.where(roles == kp.CATEGORY, weights, reach)
        # A move within rounding could leave a point at distance zero, which only a search sees.
        return np.where(np.isfinite(moves) & (abs(moves) > 1e-12 * abs(old)), falls, np.nan)


@inlined
def _term(x: float, q: float, params: Floats, column: int) -> float:
    own = at(params, kp.HEADER_SIZE + kp.COLUMN_SIZE * column)
    gap = (x != q) * own[kp.WEIGHT] if own[kp.ROLE] == kp.CATEGORY else abs(x - q) * own[kp.FACTOR]
    return gap * gap if at(params, kp.LOOP)[0] == kp.EUCLIDEAN else gap


@kernel
def _update(
    all_points: Stored,
    params: Floats,
    own_points: IntTable,
    own_reduced: FloatTable,
    lengths: Longs,
    n_points: int,
    lists: Longs,
    columns: Longs,
    old: Floats,
    new: Floats,
    falls: Floats,
    out_points: IntTable,
    out_reduced: FloatTable,
    out_bounds: Floats,
) -> None:
    """List the nearest points after each change. `lists` says which query's list it starts from.

    `out_reduced` starts as infinity. No point that is left off a list is nearer than its bound.
    """
    size = out_points.shape[1]
    for c in range(len(lists)):
        first, length, column = lists[c] * own_points.shape[1], lengths[lists[c]], columns[c]
        listed, before = at(own_points, first), at(own_reduced, first)
        points, reduced = at(out_points, c * size), at(out_reduced, c * size)
        bound = np.inf if length == n_points else before[length - 1] * _BOUND_MARGIN - falls[c]
        for i in range(length):
            if before[i] * _BOUND_MARGIN - falls[c] >= reduced[size - 1]:
                break
            x = read_cell(all_points, listed[i], column)
            score = before[i] - _term(x, old[c], params, column) + _term(x, new[c], params, column)
            is_accurate = (
                before[i] * _MIN_FRACTION_LEFT <= score < LARGEST_REDUCED * _MIN_FRACTION_LEFT
            )
            if not (is_accurate and abs(falls[c]) < np.inf):
                bound = 0.0
                break
            if score < reduced[size - 1]:
                place = size - 1
                while place and reduced[place - 1] > score:
                    reduced[place], points[place] = reduced[place - 1], points[place - 1]
                    place -= 1
                reduced[place], points[place] = score, listed[i]
        at(out_bounds, c)[0] = max(min(bound, reduced[size - 1]), 0.0)
