"""Filter and refine, for the Euclidean distance: a rough scan, and then float64 for what passes.

The scan runs on bytes or on principal components, which is fast but gives loose lower bounds. So it
lists several times as many points as are wanted. Those are measured in float64 in order of their
bounds, until the next bound shows that no remaining point can be among the nearest.
"""

import functools
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from vecinos.engine.distances.base import L2, CoarseMetric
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
from vecinos.engine.search.methods.integer_loops import add_products
from vecinos.engine.search.methods.quantized_scan import ByteScan, QuantizedScan
from vecinos.engine.search.methods.quantizer import Codebook, ScalarQuantizer
from vecinos.engine.search.threads import batches, run_all
from vecinos.engine.simd.compiler import (
    Floats,
    FloatTable,
    Ints,
    IntTable,
    LongTable,
    Pointer,
    inlined,
    kernel,
)
from vecinos.engine.simd.layout import interleaved, padded_rows, rounded_up
from vecinos.engine.simd.scalars import add_in_any_order, as_float32, at, bits_of
from vecinos.engine.simd.tiles import TILE_QUERIES, TILE_ROWS, store_tile, zero_tile

# Bounds shrink by this factor, since the verifier adds the same terms in another order.
_BOUND_MARGIN = 1 - 1e-9
_SAMPLE_SIZE = 1024  # The projected points' quantiser is fitted to this many.
# If a query's list ends too soon, it is scanned up to twice more, each time for 4 times as many.
_MAX_RESCANS, _GROWTH = 2, 4
_LISTED_PER_BATCH = 2**19  # A rescan lists this many points at a time, to limit memory.

# An axis is scaled to this length, so that its dot product with any point's codes fits in an int32.
_AXIS_LENGTH = 32000
_STORAGE_ERROR = 0.05  # This many steps cover the rounding of the residual, and of float32.
_CELLS_PER_TASK = 2**17  # A thread projects this many cells at a time.

# BLAS's thread limit is process-wide, so two overlapping changes could restore the wrong value.
_blas_lock = threading.Lock()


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
        least = np.minimum(others, unlisted) * _BOUND_MARGIN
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

    def __init__(self, codebook: Codebook, points: Points, order: np.ndarray, threads: int) -> None:
        super().__init__(codebook.coarse, points)
        self.scan = ByteScan(codebook, points, order, threads)


class ProjectionFilter(FilteredScan):
    """Filters with an int16 scan of the points' principal components."""

    def __init__(
        self, codebook: Codebook, axes: np.ndarray, points: Points, order: np.ndarray, threads: int
    ) -> None:
        super().__init__(codebook.coarse, points)
        self.projection = Projection(axes, codebook.quantizer)
        projected, self.error = self.projection.project(points, threads)
        typical = self.coarse.typical * codebook.quantizer.gain
        factors, categories = np.ones(projected.width), np.zeros(projected.width, bool)
        euclidean = CoarseMetric(L2, factors, categories, typical)
        of_projected = Codebook.fit(euclidean, projected[order[:_SAMPLE_SIZE]])
        self.scan = QuantizedScan(of_projected, projected, order, threads)

    def filter(
        self, queries: np.ndarray, size: int, coarse_radii: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        projected, error = self.projection.project(Points(queries))
        if coarse_radii is not None:
            coarse_radii = coarse_radii * self.projection.quantizer.gain + self.error + error
        listed, bounds = self.scan.ranked(projected[:], size, coarse_radii)
        return listed, self.projection.lower_bounds(bounds, self.error + error)


def principal_axes(codes: np.ndarray, count: int) -> np.ndarray:
    """Return `count` approximate principal axes of these rows, as rows, the widest first."""
    table = codes.astype(np.float32) / _AXIS_LENGTH
    with _one_blas_thread():
        axes = _orthonormal(_orthonormal(table[:count]) @ table.T @ table)  # one power iteration
        along = axes @ table.T
        return np.linalg.eigh(along @ along.T)[1].T[::-1] @ axes


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread. Its others would spin after a call, and slow the search."""
    with _blas_lock, _thread_pools().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Orthonormalise rows by Cholesky's method. If they are dependent, some come out shorter."""
    wide = rows.astype(np.float64)
    products = wide @ wide.T
    products += np.eye(len(rows)) * (1e-12 * products.trace() + 1e-300)
    return (np.linalg.inv(np.linalg.cholesky(products)) @ wide).astype(np.float32)


class Projection:
    """A lower bound on a Euclidean distance, from a few principal components.

    A point is replaced by its coordinates on a few axes, in the steps of `quantizer`, followed by
    the length of the residual that those axes leave out. Two such points are never farther apart
    than the originals. The axes are rounded to int16 and multiply the points' int16 codes exactly,
    so the bound holds however badly the axes were estimated. Poor axes only make it loose.
    """

    def __init__(self, axes: np.ndarray, quantizer: ScalarQuantizer) -> None:
        self.quantizer, self.n_axes = quantizer, len(axes)
        codes = np.zeros((rounded_up(len(axes), TILE_ROWS), axes.shape[1]), np.int16)
        lengths = np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1)
        codes[: len(axes)] = np.rint(axes / lengths * _AXIS_LENGTH)
        self.panels = interleaved(codes.view(np.int32), TILE_ROWS)  # as a scan lays out its points
        wide = codes.astype(np.float64)
        # `stretch` is the most that the axes can lengthen a vector, which `project` divides out.
        # No eigenvalue of a matrix exceeds the largest sum of a row's magnitudes.
        with _one_blas_thread():
            self.stretch = max(abs(wide @ wide.T).sum(axis=1).max(), 1) ** 0.5 * (1 + 1e-9)

    def project(self, points: Points, threads: int = 1) -> tuple[Points, float]:
        """Return the projected points, and the most steps that rounding has moved any of them."""
        projected = np.empty((len(points), self.n_axes + 1), np.float32)

        def fill(part: slice) -> float:
            count, rows = part.stop - part.start, np.arange(part.start, part.stop, dtype=np.int32)
            codes, squares, error = self.quantizer.quantize(points, padded_rows(rows, TILE_QUERIES))
            products = np.empty((len(codes), len(self.panels) * TILE_ROWS), np.int32)
            tile = np.empty(TILE_QUERIES * TILE_ROWS, np.int32)
            _multiply(self.panels, codes.view(np.int32), products, tile)
            along = products[:count, : self.n_axes] / self.stretch
            residual = squares[:count] - np.einsum("ij,ij->i", along, along)
            projected[part, :-1], projected[part, -1] = along, np.sqrt(np.maximum(residual, 0))
            return error

        parts = batches(len(points), points.width, _CELLS_PER_TASK)
        return Points(projected), max(run_all(fill, parts, threads)) + _STORAGE_ERROR

    def lower_bounds(self, distances: np.ndarray, error: float) -> np.ndarray:
        """Return the least coarse distance of points whose projections are this far apart."""
        return np.maximum(distances - error, 0) / self.quantizer.gain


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


@kernel
def _multiply(panels: IntTable, rows: IntTable, products: IntTable, tile: Ints) -> None:
    """Write to `products` the dot product of each row with each of the axes in `panels`."""
    pairs = rows.shape[1]
    for panel in range(len(panels)):
        axes = at(panels, panel * panels.shape[1])
        for first in range(0, len(rows), TILE_QUERIES):
            store_tile(tile, add_products(zero_tile(), axes, at(rows, first * pairs), pairs, pairs))
            for q in range(TILE_QUERIES):
                out = at(products, (first + q) * products.shape[1] + panel * TILE_ROWS)
                for lane in range(TILE_ROWS):
                    out[lane] = at(tile, q * TILE_ROWS)[lane]
