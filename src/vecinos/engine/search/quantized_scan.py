"""The quantised scan: every point against every query, on int16 codes of the coarse metric.

A register holds twice as many int16 as float32, and one instruction multiplies and adds them.
Integer sums are exact, so the only error is the quantiser's rounding, which has a known bound.
"""

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.coarse import CAPPED_L1, L1, L2, CoarseMetric
from vecinos.engine.distances.measure import distance_matrix
from vecinos.engine.search import integer_loops
from vecinos.engine.search.candidates import (
    KEYS,
    LENGTH,
    NO_THRESHOLD,
    THRESHOLD,
    Candidates,
    cut,
    finish_buffers,
    new_buffers,
)
from vecinos.engine.search.quantizer import ScalarQuantizer
from vecinos.engine.search.threads import run_all, slices
from vecinos.engine.simd.compiler import (
    Ints,
    IntTable,
    LongTable,
    Pointer,
    inlined,
    kernel,
    subroutine,
)
from vecinos.engine.simd.layout import aligned_zeros, interleaved, rounded_up
from vecinos.engine.simd.scalars import at, lowest_bit
from vecinos.engine.simd.tiles import (
    TILE_QUERIES,
    TILE_ROWS,
    any_negative,
    negative_bits,
    store_tile,
)

_BLOCK_PAIRS = 4096  # points are scanned in blocks that stay in the L1 cache
_MOST_PANELS_IN_A_BLOCK = 62  # since one int64 holds a bit for each
_SAMPLE_SIZE = 1024  # the points that the quantiser is fitted to
_N_PROBES = 16  # those of them whose nearest neighbours give the typical distance

# The arguments that the kernels of this scan and of the pruned one share.
ScanState = tuple[
    int,  # the norm
    int,  # pairs of coordinates in a point
    IntTable,  # the points, a panel of TILE_ROWS to a line
    int,  # how many points there are, without the padding
    IntTable,  # the queries, a group of TILE_QUERIES to a line
    Ints,  # each query's bias: minus its threshold, plus |q|^2 for L2
    LongTable,  # each query's buffer
    Ints,  # scratch space for one tile
]


class QuantizedScan:
    @classmethod
    def build(cls, metric: Metric, points: np.ndarray, threads: int) -> "QuantizedScan | None":
        """None if there is no coarse metric, or the points have no usable typical distance."""
        shuffled = np.random.default_rng(0).permutation(len(points)).astype(np.int32)
        sample = points[shuffled[:_SAMPLE_SIZE]]
        distances = distance_matrix(metric, sample, sample[:_N_PROBES])
        np.fill_diagonal(distances, 0)
        typical = float(np.median(np.where(distances > 0, distances, np.inf).min(axis=1)))
        coarse = metric.coarse_metric(typical) if 1e-100 < typical < 1e100 else None
        if coarse is None:
            return None
        quantizer = ScalarQuantizer.fit(coarse, coarse.coordinates(sample))
        order = cls._storage_order(metric, points, shuffled, threads)
        return cls(coarse, quantizer, points, order, threads)

    @staticmethod
    def _storage_order(
        metric: Metric, points: np.ndarray, shuffled: np.ndarray, threads: int
    ) -> np.ndarray:
        return shuffled

    def __init__(
        self,
        coarse: CoarseMetric,
        quantizer: ScalarQuantizer,
        points: np.ndarray,
        order: np.ndarray,
        threads: int,
    ) -> None:
        self.coarse, self.quantizer = coarse, quantizer
        self.order = np.append(order, np.int32(-1))  # so that the padding, -1, maps to itself
        width = self._encoded_points(points[:1]).shape[1]
        count = rounded_up(len(points), TILE_ROWS)
        self.panels = aligned_zeros((count // TILE_ROWS, width * TILE_ROWS), np.int32)
        self.cost = count * (width + 2) * 0.03

        def pack(part: slice) -> None:
            rows = points.take(order.take(np.arange(part.start, part.stop), mode="clip"), axis=0)
            panels = slice(part.start // TILE_ROWS, part.stop // TILE_ROWS)
            self.panels[panels] = interleaved(self._encoded_points(rows), TILE_ROWS)

        run_all(pack, slices(count, rounded_up(2**17 // width + 1, TILE_ROWS)), threads)

    def _encoded_points(self, points: np.ndarray) -> np.ndarray:
        """Rows of int32, as the norm's integer loop reads them."""
        codes, squares = self.quantizer.encode(self.coarse.coordinates(points))
        if self.coarse.norm == L2:
            return np.column_stack([codes.view(np.int32), squares])
        if self.coarse.norm == CAPPED_L1:
            codes = np.hstack([codes, self.quantizer.encode_caps(self.coarse.point_caps(points))])
        return codes.view(np.int32)

    def candidates(self, queries: np.ndarray, size: int) -> Candidates:
        coarse, count = self.coarse, len(queries)
        padded = queries.take(np.arange(rounded_up(count, TILE_QUERIES)), axis=0, mode="clip")
        codes, squares = self.quantizer.encode(coarse.coordinates(padded))
        cells, biases = codes, np.full(len(padded), -NO_THRESHOLD, np.int32)
        if coarse.norm == L2:
            cells = -2 * codes
            biases += squares
        elif coarse.norm == CAPPED_L1:
            cells = np.hstack([codes, self.quantizer.encode_caps(coarse.query_caps(padded))])
        groups = interleaved(cells.view(np.int32), TILE_QUERIES)
        buffers = new_buffers(len(padded), size)
        tile = aligned_zeros((TILE_QUERIES * TILE_ROWS,), np.int32)
        pairs, n_points = codes.shape[1] // 2, len(self.order) - 1
        state = coarse.norm, pairs, self.panels, n_points, groups, biases, buffers, tile
        self._fill_buffers(state, size, codes)
        points = self.order[finish_buffers(buffers[:count], size)]
        thresholds = buffers[:count, THRESHOLD]
        steps = np.sqrt(thresholds) if coarse.norm == L2 else thresholds
        return Candidates(points, coarse.lower_bounds(queries, self.quantizer.lower_bounds(steps)))

    def _fill_buffers(self, state: ScanState, size: int, query_codes: np.ndarray) -> None:
        _scan_all(state, size)


@kernel
def _scan_all(state: ScanState, size: int) -> None:
    _, _, panels, _, groups, _, _, _ = state
    block = min(max(1, _BLOCK_PAIRS // panels.shape[1]), _MOST_PANELS_IN_A_BLOCK)
    for first in range(0, len(panels), block):
        last = min(first + block, len(panels))
        # The points are shuffled, so the first tenth of them holds about a tenth of the final
        # candidates, and so on. Keeping few more than that makes the threshold fall early. If
        # the guess is too low, the lower bound is still true, and the query is searched again.
        expected = size * last / len(panels)
        keep = min(size, int(expected + 2 * np.sqrt(expected)) + 3)
        for group in range(len(groups)):
            scan_panels(state, group, first, (1 << last - first) - 1, keep)


@inlined
def scan_panels(state: ScanState, group: int, first: int, chosen: int, keep: int) -> None:
    """Compare a group of queries with panel `first + i`, for each bit i that is set in `chosen`.

    The bias subtracts each query's threshold, so one test of signs finds any candidate in a tile.
    """
    norm, pairs, panels, n_points, groups, biases, buffers, tile = state
    queries, bias = at(groups, group * groups.shape[1]), at(biases, group * TILE_QUERIES)
    while chosen:
        panel = first + lowest_bit(chosen)
        chosen &= chosen - 1
        points = at(panels, panel * panels.shape[1])
        if norm == L2:
            excess = integer_loops.squared_l2(points, queries, pairs, bias)
        elif norm == L1:
            excess = integer_loops.l1(points, queries, pairs, bias)
        elif norm == CAPPED_L1:
            excess = integer_loops.capped_l1(points, queries, pairs, bias)
        else:
            excess = integer_loops.max_norm(points, queries, pairs, bias)
        if any_negative(excess):
            store_tile(at(tile, 0), excess)
            stride = buffers.shape[1]
            own_buffers = at(buffers, group * TILE_QUERIES * stride)
            _push_tile(at(tile, 0), panel * TILE_ROWS, n_points, own_buffers, stride, bias, keep)


@subroutine
def _push_tile(
    tile: Pointer,
    first_point: int,
    n_points: int,
    buffers: Pointer,
    stride: int,
    bias: Pointer,
    keep: int,
) -> None:
    """Append each point whose entry is negative. When a threshold falls, its bias follows."""
    for q in range(TILE_QUERIES):
        buffer, excess = at(buffers, q * stride), at(tile, q * TILE_ROWS)
        hits = negative_bits(excess)
        while hits:
            lane = lowest_bit(hits)
            hits &= hits - 1
            key = excess[lane] + buffer[THRESHOLD] << 32 | first_point + lane
            buffer[KEYS + buffer[LENGTH]] = key
            buffer[LENGTH] += first_point + lane < n_points  # padding is not kept
        if buffer[LENGTH] > keep + keep // 2 + 2:
            before = buffer[THRESHOLD]
            cut(buffer, keep)
            bias[q] += before - buffer[THRESHOLD]
