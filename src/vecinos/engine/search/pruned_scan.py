"""The quantised scan over points in k-d order, skipping each panel whose bounding box is far.

It suits a middling number of columns: too many points are near a query for the k-d tree to visit
them in float64, and yet most are plainly far. The boxes bound the codes themselves, so skipping
adds no error. A block is `TILE_ROWS` panels, since one tile measures that many boxes.
"""

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.coarse import CoarseMetric
from vecinos.engine.search.candidates import THRESHOLD
from vecinos.engine.search.integer_loops import distance_to_boxes
from vecinos.engine.search.kd_order import kd_order
from vecinos.engine.search.quantized_scan import QuantizedScan, ScanState, scan_panels
from vecinos.engine.search.quantizer import ScalarQuantizer
from vecinos.engine.simd.compiler import Ints, IntTable, Longs, kernel
from vecinos.engine.simd.layout import interleaved, rounded_up
from vecinos.engine.simd.scalars import at
from vecinos.engine.simd.tiles import (
    TILE_QUERIES,
    TILE_ROWS,
    add,
    load_queries,
    negative_bits,
    store_tile,
)

_SPEEDUP_FROM_PRUNING = 4


class PrunedScan(QuantizedScan):
    """For metrics that support a k-d tree."""

    @staticmethod
    def _storage_order(
        metric: Metric, points: np.ndarray, shuffled: np.ndarray, threads: int
    ) -> np.ndarray:
        return kd_order(metric, points, threads, TILE_ROWS)

    def __init__(
        self,
        coarse: CoarseMetric,
        quantizer: ScalarQuantizer,
        points: np.ndarray,
        order: np.ndarray,
        threads: int,
    ) -> None:
        super().__init__(coarse, quantizer, points, order, threads)
        count, pairs = len(self.panels), (len(coarse.factors) + 1) // 2
        boxes = np.empty((rounded_up(count, TILE_ROWS), 2 * pairs), np.int32)
        _bound_panels(self.panels, boxes)
        boxes[count:] = boxes[count - 1]
        self.boxes = interleaved(boxes, TILE_ROWS)
        corners = boxes.view(np.int16).reshape(len(self.boxes), 2 * TILE_ROWS, 2 * pairs)
        self.block_centres = corners.mean(axis=1, dtype=np.float32)
        self.cost /= _SPEEDUP_FROM_PRUNING

    def _fill_buffers(self, state: ScanState, size: int, query_codes: np.ndarray) -> None:
        by_group = query_codes.reshape(-1, TILE_QUERIES, query_codes.shape[1])
        group_centres = by_group.mean(axis=1, dtype=np.float32)
        # Not a matrix product, for which BLAS would start threads of its own inside ours.
        products = np.einsum("gj,bj->gb", group_centres, self.block_centres)
        # (groups, blocks): the squared distances of their centres, less a constant for each group
        distances = np.square(self.block_centres).sum(axis=1) - 2 * products
        nearest, order = distances.argmin(axis=1), distances.mean(axis=0).argsort()
        groups = interleaved(query_codes.view(np.int32), TILE_QUERIES)
        scratch = np.empty(TILE_QUERIES, np.int32)
        _scan_near_boxes(state, size, self.boxes, groups, nearest, order, scratch)


@kernel
def _bound_panels(panels: IntTable, boxes: IntTable) -> None:
    """Write each panel's lowest codes and then its highest.

    Each int16 of a pair is compared while it stands in the upper half of an int32.
    """
    pairs = boxes.shape[1] // 2
    for panel in range(len(panels)):
        for j in range(pairs):
            cells = at(panels, panel * panels.shape[1] + j * TILE_ROWS)
            low0 = low1 = np.int32(2**31 - 1)
            high0 = high1 = np.int32(-(2**31))
            for i in range(TILE_ROWS):
                first, second = np.int32(cells[i] << 16), cells[i]
                low0, high0 = min(low0, first), max(high0, first)
                low1, high1 = min(low1, second), max(high1, second)
            box = at(boxes, panel * 2 * pairs + j)
            box[0] = low1 & -65536 | low0 >> 16 & 65535
            box[pairs] = high1 & -65536 | high0 >> 16 & 65535


@kernel
def _scan_near_boxes(
    state: ScanState,
    size: int,
    boxes: IntTable,
    query_codes: IntTable,
    nearest_blocks: Longs,
    block_order: Longs,
    minus_thresholds: Ints,
) -> None:
    """Each group of queries first scans its nearest block, so that its thresholds fall early.

    Then all groups take the other blocks in one order, so that each is read from memory once.
    """
    norm, pairs, panels, _, groups, _, buffers, tile = state
    for turn in range(-1, len(boxes)):
        for group in range(len(groups)):
            block = nearest_blocks[group] if turn < 0 else block_order[turn]
            if turn >= 0 and block == nearest_blocks[group]:
                continue
            queries = at(query_codes, group * query_codes.shape[1])
            for q in range(TILE_QUERIES):
                threshold = at(buffers, (group * TILE_QUERIES + q) * buffers.shape[1])[THRESHOLD]
                at(minus_thresholds, q)[0] = -threshold
            least = distance_to_boxes(norm, at(boxes, block * boxes.shape[1]), queries, pairs)
            store_tile(at(tile, 0), add(least, load_queries(at(minus_thresholds, 0))))
            first, near = block * TILE_ROWS, 0  # `near` gets a bit for each panel worth scanning
            for q in range(TILE_QUERIES):
                near |= negative_bits(at(tile, q * TILE_ROWS))
            near &= (1 << min(TILE_ROWS, len(panels) - first)) - 1
            scan_panels(state, group, first, near, size)
