"""The screen over rows in k-d order, which skips each panel whose box is too far away.

It suits the widths between the tree's and the plain screen's: too many rows are near a query for
the tree to visit them in float64, and yet most are plainly far. The boxes are on the screen's own
grid, so skipping adds no error. A block is as many panels as one tile holds boxes.
"""

import numpy as np

from vecinos.distances.base import Distance
from vecinos.distances.sketch import Sketch, to_boxes
from vecinos.search.grid import Grid
from vecinos.search.partition import kd_order
from vecinos.search.screen import Screen, Work, compare_panels, interleaved
from vecinos.search.shortlist import LIMIT
from vecinos.simd.compiler import Ints, IntTable, Longs, kernel
from vecinos.simd.layout import rounded_up
from vecinos.simd.scalars import at
from vecinos.simd.tiles import (
    TILE_QUERIES,
    TILE_ROWS,
    add,
    load_queries,
    negative_bits,
    store_tile,
)

_FASTER_THAN_THE_SCREEN = 4


class BoxedScreen(Screen):
    """For distances that grow by column."""

    @staticmethod
    def _row_order(
        distance: Distance, points: np.ndarray, shuffled: np.ndarray, threads: int
    ) -> np.ndarray:
        return kd_order(distance, points, threads, TILE_ROWS)

    def __init__(
        self, sketch: Sketch, grid: Grid, points: np.ndarray, order: np.ndarray, threads: int
    ) -> None:
        super().__init__(sketch, grid, points, order, threads)
        count, pairs = len(self.panels), (len(sketch.factors) + 1) // 2
        boxes = np.empty((rounded_up(count, TILE_ROWS), 2 * pairs), np.int32)
        _bound_panels(self.panels, boxes)
        boxes[count:] = boxes[count - 1]
        self.boxes = interleaved(boxes, TILE_ROWS)
        corners = boxes.view(np.int16).reshape(len(self.boxes), 2 * TILE_ROWS, 2 * pairs)
        self.centres = corners.mean(axis=1, dtype=np.float32)
        self.cost /= _FASTER_THAN_THE_SCREEN

    def _fill(self, work: Work, size: int, queries: np.ndarray) -> None:
        middles = queries.reshape(-1, TILE_QUERIES, queries.shape[1]).mean(axis=1, dtype=np.float32)
        # Not a matrix product, whose library would start threads of its own inside ours.
        products = np.einsum("gj,bj->gb", middles, self.centres)
        apart = np.square(self.centres).sum(axis=1) - 2 * products
        homes, order = apart.argmin(axis=1), apart.mean(axis=0).argsort()
        plain = interleaved(queries.view(np.int32), TILE_QUERIES)
        limits = np.empty(TILE_QUERIES, np.int32)
        _screen_near_boxes(work, size, self.boxes, plain, homes, order, limits)


@kernel
def _bound_panels(panels: IntTable, boxes: IntTable) -> None:
    """Each int16 of a pair is compared while it stands in the upper half of an int32."""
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
def _screen_near_boxes(
    work: Work,
    size: int,
    boxes: IntTable,
    plain_groups: IntTable,
    homes: Longs,
    order: Longs,
    minus_limits: Ints,
) -> None:
    """A group's nearest block comes first, so that its limits fall early.

    Then all groups take the blocks in one order, so that each is read from memory once.
    """
    step, pairs, panels, _, groups, _, buffers, tile = work
    for turn in range(-1, len(boxes)):
        for group in range(len(groups)):
            block = homes[group] if turn < 0 else order[turn]
            if turn >= 0 and block == homes[group]:
                continue
            queries = at(plain_groups, group * plain_groups.shape[1])
            for q in range(TILE_QUERIES):
                limit = at(buffers, (group * TILE_QUERIES + q) * buffers.shape[1])[LIMIT]
                at(minus_limits, q)[0] = -limit
            least = to_boxes(step, at(boxes, block * boxes.shape[1]), queries, pairs)
            store_tile(at(tile, 0), add(least, load_queries(at(minus_limits, 0))))
            first, near = block * TILE_ROWS, 0
            for q in range(TILE_QUERIES):
                near |= negative_bits(at(tile, q * TILE_ROWS))
            near &= (1 << min(TILE_ROWS, len(panels) - first)) - 1
            compare_panels(work, group, first, near, size)
