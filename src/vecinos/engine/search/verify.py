"""Verifying candidates: measuring them exactly, and proving that no neighbour is missing."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import Metric, RelativeBound
from vecinos.engine.distances.measure import measure
from vecinos.engine.points import Points, Stored, prefetch_row, read_panel
from vecinos.engine.search.candidates import LARGEST_REDUCED, NO_WEIGHTS, Candidates, Wanted
from vecinos.engine.search.neighbors import Neighbors, Visit, tie_radius
from vecinos.engine.simd.compiler import (
    Floats,
    FloatTable,
    Ints,
    IntTable,
    Longs,
    Pointer,
    inlined,
    kernel,
)
from vecinos.engine.simd.lanes import PANEL, is_blank, load, store, where
from vecinos.engine.simd.layout import empty_panels
from vecinos.engine.simd.scalars import add_in_any_order, at, prefetch, row_of

_BOUND_MARGIN = 1 - 1e-11  # Lower bounds shrink by this, to allow for the rounding of float64.
_RADIUS_MARGIN = 1 + 1e-9  # A method searches this far past a radius, so that its bound clears it.
# A search within radii allows for at least this many points. Unused space costs no time.
_MIN_WITHIN_RADII = 512
_SHORT_LIST = 256  # A longer list is roughly sorted by `_bucket_sort` before it is sorted exactly.


@dataclass
class Verifier:
    """Measures queries' candidates, and decides whether they include the k nearest and all ties.

    The candidates may have been found under another metric, as long as `bound` relates the two.
    """

    metric: Metric  # with one array of kernel parameters, or one for each query
    points: Points
    counts: np.ndarray  # how many training rows each point stands for; 0 leaves it out
    queries: np.ndarray
    k: int
    tolerance: float
    own_points: np.ndarray | None = None  # for each query, a point that counts one row fewer
    bound: RelativeBound = field(default_factory=RelativeBound)
    # Given some queries' positions and their candidates, this returns a mask of those to drop.
    ineligible: Callable[[np.ndarray, np.ndarray], np.ndarray | None] | None = None
    needs_every_tie: bool = True  # If not, only the first k points at one distance are listed.
    has_copies: bool = False  # If so, a method may use the `counts` to stop at k rows.

    def __post_init__(self) -> None:
        # A query that fails leaves the reduced distance of its k-th candidate. No neighbour is
        # farther than that, so one search within that radius finishes the query.
        self._kth = np.full(len(self.queries), np.inf)
        # A point that equals a query but for rounding is put at distance zero. It really measures
        # at most this, so a lower bound must clear this too.
        self._floors, params = np.empty(len(self.queries)), np.atleast_2d(self.metric.kernel_params)
        _bound_rounding(np.ascontiguousarray(self.queries), params, self._floors)

    def verify(self, positions: np.ndarray, candidates: Candidates, visit: Visit) -> np.ndarray:
        """Check the candidates of the queries at `positions`.

        Queries whose neighbours are proven complete go to `visit`. Return the others' positions.
        """
        points, reduced, counts, kth = self._measure(positions, candidates.points)
        kth = np.maximum(kth, self._floors[positions])
        needed = tie_radius(self.metric.from_reduced(kth), self.tolerance)
        complete = self._is_proven(positions, needed, candidates.lower_bounds)
        if not complete.all():
            self._kth[positions] = np.minimum(self._kth[positions], kth)
            points, reduced, counts = points[complete], reduced[complete], counts[complete]
        if len(points):
            visit(positions[complete], Neighbors(points, self.metric.from_reduced(reduced), counts))
        return positions[~complete]

    def wanted(self, positions: np.ndarray, count: int) -> Wanted:
        """Return what to ask a method for: `count` points, or all within a known radius."""
        kth = self._kth[positions]
        if (kth == np.inf).all():
            # Distances may be the squares of the method's, so the tolerance is only ever too large.
            floors = 2 * self.metric.from_reduced(self._floors[positions])
            return Wanted(
                count, self.tolerance, floors, self.counts if self.has_copies else NO_WEIGHTS
            )
        ratio, slack = self._bound_at(positions)
        with np.errstate(all="ignore"):
            radii = (tie_radius(self.metric.from_reduced(kth), self.tolerance) + slack) / ratio
        wanted = Wanted(max(count, _MIN_WITHIN_RADII), radii=radii * _RADIUS_MARGIN)
        return wanted if self.needs_every_tie else wanted._replace(tied=kth, n_tied=self.k + 1)

    def _bound_at(self, positions: np.ndarray) -> list[np.ndarray | float]:
        return [part[positions] if isinstance(part, np.ndarray) else part for part in self.bound]

    def _is_proven(
        self, positions: np.ndarray, needed: np.ndarray, lower_bounds: np.ndarray
    ) -> np.ndarray:
        """Return, for each query, whether every point within `needed` must be a candidate."""
        ratio, slack = self._bound_at(positions)
        proven = np.minimum(lower_bounds, 1e300) * ratio * _BOUND_MARGIN
        return (lower_bounds == np.inf) | (needed + slack < proven)

    def _measure(self, positions: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the sorted points, their reduced distances and counts, and each k-th distance."""
        own = np.full(len(positions), -1) if self.own_points is None else self.own_points[positions]
        if self.ineligible and (dropped := self.ineligible(positions, candidates)) is not None:
            candidates = np.where(dropped, np.int32(-1), candidates)
        params = self.metric.kernel_params
        points, counts = np.empty((2, *candidates.shape), np.int32)
        reduced, kth = np.empty(candidates.shape), np.empty(len(candidates))
        # The scratch space holds scores, a panel and its widened rows, and is reused for sorting.
        columns = 2 * max(self.points.width, candidates.shape[1] // PANEL + 1) + 1
        _measure_and_sort(
            self.points.stored,
            self.counts,
            self.queries.take(positions, axis=0),  # a copy, in which the kernel may fill blanks
            own.astype(np.int32),
            params[None] if params.ndim == 1 else params[positions],
            self.k,
            candidates,
            points,
            counts,
            reduced,
            kth,
            empty_panels(PANEL, columns).ravel(),
            np.empty(PANEL, np.int64),
        )
        return points, reduced, counts, kth

    def cost(self, size: int) -> float:
        """Estimate how many nanoseconds it takes to verify `size` candidates of one query."""
        return size * (20 + self.points.width * (0.5 + self.metric.ns_per_cell))


@dataclass(kw_only=True)
class RadiusVerifier(Verifier):
    """Decides whether the candidates include every point within a radius. Its `k` is 0."""

    radii: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        self.radii = np.maximum(self.radii, self.metric.from_reduced(self._floors))

    def verify(self, positions: np.ndarray, candidates: Candidates, visit: Visit) -> np.ndarray:
        # The proof needs no distances, so lists that fail it are never measured.
        complete = self._is_proven(positions, self.radii[positions], candidates.lower_bounds)
        listed = candidates.points
        if not complete.all():
            listed = listed[complete]
            last = np.flatnonzero((listed >= 0).any(axis=0)).max(initial=0)
            listed = listed[:, : last + 1].copy()
        if len(listed):
            points, reduced, counts, _ = self._measure(positions[complete], listed)
            visit(positions[complete], Neighbors(points, self.metric.from_reduced(reduced), counts))
        return positions[~complete]

    def wanted(self, positions: np.ndarray, count: int) -> Wanted:
        return Wanted(max(count, _MIN_WITHIN_RADII), radii=self.radii[positions] * _RADIUS_MARGIN)


@inlined
def _fill_blanks(panel: Pointer, query: Pointer, params: Pointer, width: int) -> None:
    """Replace the blanks of a panel and of the query by the fill values in `params`."""
    for j in range(width):
        fill = params[kp.HEADER_SIZE + kp.COLUMN_SIZE * j + kp.BLANK]
        cells = load(at(panel, j * PANEL))
        store(at(panel, j * PANEL), where(is_blank(cells), fill, cells))
        query[j] = query[j] if query[j] == query[j] else fill


@inlined
def _equal_but_for_rounding(lane: Pointer, query: Pointer, params: Pointer, width: int) -> bool:
    """Return whether one point of a panel equals the query, within the tolerance in `params`."""
    for j in range(width):
        allowed = params[kp.RTOL] * (abs(lane[j * PANEL]) + params[kp.RTOL_OFFSET])
        if (
            not abs(lane[j * PANEL] - query[j]) <= allowed
            and params[kp.HEADER_SIZE + kp.COLUMN_SIZE * j + kp.FACTOR] > 0
        ):
            return False
    return True


@kernel
def _bound_rounding(queries: FloatTable, all_params: FloatTable, out: Floats) -> None:
    """Write the most reduced distance at which a point can be `_equal_but_for_rounding`."""
    width = queries.shape[1]
    for q in range(len(queries)):
        query, params, total = row_of(queries, q), row_of(all_params, q % len(all_params)), 0.0
        for j in range(width):
            column = at(params, kp.HEADER_SIZE + kp.COLUMN_SIZE * j)
            gap = (abs(query[j]) + params[kp.RTOL_OFFSET]) * column[kp.FACTOR]
            # Gower's distance is a mean, which is no more than the sum without the weights.
            gap = gap / column[kp.WEIGHT] if params[kp.LOOP] == kp.GOWER else gap
            total = add_in_any_order(total, gap if gap < np.inf else 0.0)
        total *= 1.01 * max(params[kp.RTOL], 0.0)
        at(out, q)[0] = min(
            total * total if params[kp.LOOP] == kp.EUCLIDEAN else total, LARGEST_REDUCED
        )


@inlined
def _bucket_sort(
    reduced: Pointer, points: Pointer, count: int, ends: Pointer, copy: Pointer
) -> int:
    """Sort the points into `count` equal ranges of distance. Return the fullest range's size.

    No point is then farther than that from its final place. `ends` has room for `count` numbers,
    and `copy` for twice as many.
    """
    low = high = reduced[0]
    for i in range(count):
        copy[2 * i], copy[2 * i + 1], ends[i] = reduced[i], points[i], 0
        low, high = min(low, reduced[i]), max(high, reduced[i])
    scale, largest, total = (count - 1) / max(high - low, 1e-290), 0, 0
    for i in range(count):
        ends[int((reduced[i] - low) * scale)] += 1
    for i in range(count):
        largest, ends[i], total = max(largest, ends[i]), total, total + ends[i]
    for i in range(count):
        end = at(ends, int((copy[2 * i] - low) * scale))
        reduced[end[0]], points[end[0]] = copy[2 * i], copy[2 * i + 1]
        end[0] += 1
    return largest


@inlined
def _shell_sort(reduced: Pointer, points: Pointer, count: int, max_offset: int) -> None:
    """Sort by (distance, point), with gaps that suit points up to `max_offset` out of place.

    On the usual list, which is nearly sorted already, this is a plain insertion sort.
    """
    gap = 1
    while gap * 64 < max_offset:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, count):
            score, point = reduced[i], points[i]
            while i >= gap and (
                reduced[i - gap] > score or (reduced[i - gap] == score and points[i - gap] > point)
            ):
                reduced[i], points[i] = reduced[i - gap], points[i - gap]
                i -= gap
            reduced[i], points[i] = score, point
        gap //= 3


@kernel
def _measure_and_sort(
    all_points: Stored,
    all_counts: Ints,
    queries: FloatTable,
    own_points: Ints,
    all_params: FloatTable,
    k: int,
    candidates: IntTable,
    out_points: IntTable,
    out_counts: IntTable,
    out_reduced: FloatTable,
    out_kth: Floats,
    scratch: Floats,
    scratch_offsets: Longs,
) -> None:
    """Measure each query's candidates in float64, and list them nearest first.

    `out_kth` gets the reduced distance of the k-th row, or infinity if there are fewer rows. With a
    k of 0, the candidates keep their order.

    A point that equals the query but for rounding is put at distance zero.
    """
    width, size, count_of = queries.shape[1], candidates.shape[1], at(all_counts, 0)
    scores, panel, offsets = at(scratch, 0), at(scratch, PANEL), at(scratch_offsets, 0)
    widened = at(panel, PANEL * width)
    for q in range(len(queries)):
        query = at(queries, q * width)
        params = at(all_params, q % len(all_params) * all_params.shape[1])
        points, counts = at(out_points, q * size), at(out_counts, q * size)
        reduced = at(out_reduced, q * size)
        own, n_kept = own_points[q], 0

        # Candidates are scattered in memory, so start loading the next query's first ones now.
        for i in range(min(size, PANEL) if q + 1 < len(queries) else 0):
            point = max(at(candidates, (q + 1) * size)[i], 0)
            prefetch_row(all_points, point, 256)
            prefetch(at(count_of, point))

        # Keep the candidates that still stand for a training row.
        for i in range(size):
            point = at(candidates, q * size)[i]
            if point >= 0:
                points[n_kept] = point
                n_kept += count_of[point] > (point == own)

        # Gather them into a panel at a time, and measure it.
        for start in range(0, n_kept, PANEL):
            lanes = min(PANEL, n_kept - start)
            for ahead in range(start + PANEL, min(start + 2 * PANEL, n_kept)):
                prefetch_row(all_points, points[ahead], 256)
            read_panel(all_points, at(points, start), lanes, panel, widened, offsets)
            if params[kp.FILLS_BLANKS]:
                _fill_blanks(panel, query, params, width)
            measure(panel, np.int64(1), query, params, scores)
            for lane in range(lanes):
                score = scores[lane] if scores[lane] < LARGEST_REDUCED else LARGEST_REDUCED
                if _equal_but_for_rounding(at(panel, lane), query, params, width):
                    score = 0.0
                reduced[start + lane] = score

        # Sort them, find the k-th row, and pad the rest of the list.
        n_sorted, max_offset = np.int64(n_kept if k else 0), 0
        if n_sorted > _SHORT_LIST:
            max_offset = _bucket_sort(reduced, points, n_sorted, counts, panel)
        _shell_sort(reduced, points, n_sorted, max_offset)
        seen, kth = 0, np.inf
        for i in range(n_kept):
            counts[i] = count_of[points[i]] - (points[i] == own)
            kth = reduced[i] if seen < k else kth
            seen += counts[i]
        at(out_kth, q)[0] = np.inf if seen < k else kth
        for i in range(n_kept, size):
            points[i], counts[i], reduced[i] = 0, 0, np.inf
