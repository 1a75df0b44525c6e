"""Filter and refine, for the Euclidean distance: a rough scan, and then float64 for what passes.

The scan runs on bytes or on principal components, which is fast but gives loose lower bounds. So it
lists several times as many points as are wanted. Those are measured in float64 in order of their
bounds, until the next bound shows that no remaining point can be among the nearest.
"""

import math

import numpy as np

from vecinos.engine.distances.base import CoarseMetric
from vecinos.engine.points import Points, Stored, prefetch_row, read_row
from vecinos.engine.search.candidates import (
    THRESHOLD,
    Candidates,
    SearchMethod,
    new_buffers,
    offer,
    reduced_lower_bounds,
    score_of,
    sorted_keys,
)
from vecinos.engine.search.methods.codebook import Codebook
from vecinos.engine.search.methods.projection import Projection
from vecinos.engine.search.methods.quantized_scan import ByteScan, QuantizedScan
from vecinos.engine.search.methods.quantizer import ScalarQuantizer
from vecinos.engine.search.threads import batches
from vecinos.engine.simd.compiler import (
    Floats,
    FloatTable,
    IntTable,
    LongTable,
    Pointer,
    inlined,
    kernel,
)
from vecinos.engine.simd.scalars import add_in_any_order, as_float32, at, bits_of

_ROUNDING = 1 - 1e-9  # Bounds shrink by this, since sums here are ordered unlike the verifier's.
_SAMPLE_SIZE = 1024  # The projected points' quantiser is fitted to this many.
# If a query's list ends too soon, it is scanned up to twice more, each time for 4 times as many.
_MAX_RESCANS, _GROWTH = 2, 4
_LISTED_PER_BATCH = 2**19  # A rescan lists this many points at a time, to limit memory.


class FilteredScan(SearchMethod):
    """A scan that lists more points than are asked for, and keeps the nearest in float64.

    Attributes
    ----------
    oversampling : how many points the scan lists for each candidate that is asked for.
    measured : how many of those are measured, on average. `count_work` sets both.
    """

    scan: QuantizedScan

    def __init__(self, coarse: CoarseMetric, points: Points) -> None:
        self.coarse, self.points = coarse, points
        self.oversampling = self.measured = 4.0

    def filter(
        self, queries: np.ndarray, size: int, coarse_radii: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Run the rough scan. The result is that of `QuantizedScan.ranked`."""
        return self.scan.ranked(queries, size, coarse_radii)

    @staticmethod
    def cost_of_measuring(points: Points) -> float:
        return 20 + points.width * (0.25 + 0.06 * points.cells.itemsize)

    def cost(self, size: int) -> float:
        measuring = self.measured * size * self.cost_of_measuring(self.points)
        return self.scan.cost(self._listed(size)) + measuring

    def first_size(self, depth: int) -> int:
        """Ask for few spare candidates: the distances are nearly exact, so only ties need them."""
        return depth + depth // 32 + 1

    def count_work(self, pilots: np.ndarray, size: int, expected: float) -> None:
        """Set `oversampling` and `measured` from the points that pass the filter for the pilots.

        `expected` is the planner's estimate of how many pass for each neighbour.
        """
        listed = min(math.ceil(_GROWTH * expected * size), len(self.points))
        _, radii, bounds = self._search(pilots, size, listed)
        needed = np.sort((bounds < radii[:, None]).sum(axis=1))
        # A list that is too short costs a second scan, so allow three standard deviations.
        self.measured = needed.mean() / size
        self.oversampling = max(self.measured + 3 * needed.std() / size, 1.75 * self.measured, 1.25)
        # If the filter rules out too little to be of use, a full cost steers the planner away.
        if needed[-1 - len(needed) // 8] > listed:
            self.oversampling = self.measured = len(self.points) / size

    def candidates(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> Candidates:
        if radii is not None:  # The verifier measures these, so they need no refining here.
            points, bounds = self.filter(queries, size, self.coarse.coarse_radii(radii))
            return Candidates(points, self.coarse.lower_bounds(queries, bounds[:, -1]))
        listed = self._listed(size)
        points, others, bounds = self._search(queries, size, listed)
        unlisted = bounds[:, -1].copy()
        for _ in range(_MAX_RESCANS):
            if not len(again := np.flatnonzero(unlisted < others)) or listed == len(self.points):
                break
            listed = min(listed * _GROWTH, len(self.points))
            for part in batches(len(again), listed, _LISTED_PER_BATCH):
                some = again[part]
                points[some], others[some], bounds = self._search(queries[some], size, listed)
                unlisted[some] = bounds[:, -1]
        least = np.minimum(others, unlisted) * _ROUNDING
        return Candidates(points, self.coarse.lower_bounds(queries, least))

    def _listed(self, size: int) -> int:
        return min(math.ceil(self.oversampling * size) + 2, len(self.points))

    def _search(
        self, queries: np.ndarray, size: int, n_listed: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Scan for `n_listed` points a query, and refine them to the nearest `size`.

        Return those points, a lower bound on the other listed points, and the bounds of `filter`.
        """
        listed, bounds = self.filter(queries, n_listed)
        buffers, scratch = new_buffers(len(queries), size), np.empty(self.points.width)
        points, factors = self.points.stored, self.coarse.factors
        _refine(points, queries, factors, listed, bounds, size, buffers, scratch)
        nearest = sorted_keys(buffers, size).astype(np.int32)
        return nearest, np.sqrt(reduced_lower_bounds(buffers)), bounds


class ByteFilter(FilteredScan):
    """Filters with a scan of byte codes."""

    def __init__(
        self,
        coarse: CoarseMetric,
        quantizer: ScalarQuantizer,
        points: Points,
        order: np.ndarray,
        threads: int,
    ) -> None:
        super().__init__(coarse, points)
        self.scan = ByteScan(Codebook(coarse, quantizer), points, order, threads)


class ProjectionFilter(FilteredScan):
    """Filters with an int16 scan of the points' principal components."""

    def __init__(
        self,
        coarse: CoarseMetric,
        projection: Projection,
        points: Points,
        order: np.ndarray,
        threads: int,
    ) -> None:
        super().__init__(coarse, points)
        self.projection = projection
        projected, self.error = projection.project(points, threads)
        typical = coarse.typical * projection.quantizer.gain
        metric = CoarseMetric.euclidean(np.ones(projected.width), typical)
        codebook = Codebook.fit(metric, projected[order[:_SAMPLE_SIZE]])
        self.scan = QuantizedScan(codebook, projected, order, threads)

    def filter(
        self, queries: np.ndarray, size: int, coarse_radii: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        projected, error = self.projection.project(Points(queries))
        if coarse_radii is not None:
            coarse_radii = coarse_radii * self.projection.quantizer.gain + self.error + error
        listed, bounds = self.scan.ranked(projected[:], size, coarse_radii)
        return listed, self.projection.lower_bounds(bounds, self.error + error)


@inlined
def _squared_distance(row: Pointer, query: Pointer, factors: Pointer, width: int) -> float:
    total = 0.0
    for j in range(width):
        gap = (row[j] - query[j]) * factors[j]
        total = add_in_any_order(total, gap * gap)
    return total


@kernel
def _refine(
    points: Stored,
    queries: FloatTable,
    all_factors: Floats,
    all_listed: IntTable,
    all_bounds: FloatTable,
    size: int,
    buffers: LongTable,
    scratch: Floats,
) -> None:
    """Measure each query's listed points in order, until one's bound reaches the threshold."""
    width, count, factors = queries.shape[1], all_listed.shape[1], at(all_factors, 0)
    (cells, cell_bytes, columns, _), ahead = points, 1 + 64 // width
    for q in range(len(queries)):
        query, buffer = at(queries, q * width), at(buffers, q * buffers.shape[1])
        listed, bounds = at(all_listed, q * count), at(all_bounds, q * (count + 1))
        for i in range(count):
            if listed[i] < 0 or bits_of(bounds[i] * bounds[i]) >> 32 >= buffer[THRESHOLD]:
                break
            prefetch_row(points, max(listed[min(i + ahead, count - 1)], 0), 4096)
            # Bytes and float32 are widened in registers, which is faster than through `scratch`.
            stored = at(cells, listed[i] * columns * cell_bytes)
            if cell_bytes == 1 and columns == width:
                total = _squared_distance(stored, query, factors, width)
            elif cell_bytes == 4 and columns == width:
                total = _squared_distance(as_float32(stored), query, factors, width)
            else:
                row = read_row(points, listed[i], at(scratch, 0))
                total = _squared_distance(row, query, factors, width)
            score = score_of(total)
            if score < buffer[THRESHOLD]:
                offer(buffer, score, listed[i], size)
