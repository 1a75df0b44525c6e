"""Brute force: every point against every query in float64, for any metric and any data.

It builds nothing, so a few queries pay for no index.
"""

import itertools
import math

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points, Stored, read_panel
from vecinos.engine.search.candidates import (
    Candidates,
    SearchMethod,
    exact_buffers,
    exact_candidates,
    offer_strip,
    score_panels,
)
from vecinos.engine.simd.compiler import Floats, FloatTable, IntTable, Longs, LongTable, kernel
from vecinos.engine.simd.lanes import PANEL
from vecinos.engine.simd.layout import empty_panels
from vecinos.engine.simd.scalars import at
from vecinos.engine.simd.tiles import STRIP_ROWS

_CELLS_PER_BLOCK = 2048  # A block of points stays in the L1 cache while every query measures it.
_GOLDEN_SECTION = 0.382  # Steps of this fraction of a table spread most evenly over it.
_NS_PER_CANDIDATE, _NS_PER_CELL_READ = 120, 0.7


class BruteForce(SearchMethod):
    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric, self.points = metric, points
        self.cost_of_a_call = len(points) * points.width * _NS_PER_CELL_READ
        n_strips = math.ceil(len(points) / STRIP_ROWS)
        # A step that shares no factor with the number of strips visits each of them exactly once.
        steps = itertools.count(round(n_strips * _GOLDEN_SECTION))
        self.step = next(step for step in steps if math.gcd(step, n_strips) == 1)
        self.block_size = max(1, _CELLS_PER_BLOCK // (STRIP_ROWS * points.width)) * STRIP_ROWS

    def cost(self, size: int) -> float:
        per_point = 0.3 + self.points.width * self.metric.ns_per_cell
        return len(self.points) * per_point + size * _NS_PER_CANDIDATE

    def candidates(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> Candidates:
        buffers = exact_buffers(self.metric, len(queries), size, radii)
        block = self.block_size
        _brute_force(
            self.points.stored,
            len(self.points),
            self.step,
            queries,
            self.metric.kernel_params,
            size,
            buffers,
            empty_panels(block + PANEL, self.points.width + 1).ravel(),
            np.empty((2, block), np.int32),
            np.empty(PANEL, np.int64),
        )
        return exact_candidates(self.metric, buffers, size, by_number=radii is not None)


@kernel
def _brute_force(
    points: Stored,
    n_points: int,
    step: int,
    queries: FloatTable,
    params: Floats,
    size: int,
    buffers: LongTable,
    scratch: Floats,
    int_scratch: IntTable,
    offsets: Longs,
) -> None:
    """Copy the points into panels a block at a time, and measure each block against every query.

    Strips are visited `step` apart and not in order. If the table is sorted, most points in order
    would be nearer than those before them, and each would have to be added to the buffer.
    `int_scratch` has two rows as long as a block, for the points' numbers and their scores.
    """
    width, block = queries.shape[1], int_scratch.shape[1]
    reduced, panels, widened = at(scratch, 0), at(scratch, block), at(scratch, block * (width + 1))
    rows, scores = at(int_scratch, 0), at(int_scratch, block)
    padded, start = (n_points + STRIP_ROWS - 1) & -STRIP_ROWS, 0  # rounded up to whole strips
    for done in range(0, padded, block):
        count = min(block, padded - done)
        for strip in range(0, count, STRIP_ROWS):
            for i in range(STRIP_ROWS):
                rows[strip + i] = min(start + i, n_points - 1)
            for i in range(strip, strip + STRIP_ROWS, PANEL):
                panel = at(panels, i * width)
                read_panel(points, at(rows, i), np.int64(PANEL), panel, widened, at(offsets, 0))
            for i in range(n_points - start, STRIP_ROWS):
                rows[strip + i] = -1
            start = (start + step * STRIP_ROWS) % padded
        for q in range(len(queries)):
            buffer = at(buffers, q * buffers.shape[1])
            score_panels(panels, count, at(queries, q * width), at(params, 0), reduced, scores)
            for i in range(0, count, STRIP_ROWS):
                offer_strip(buffer, at(scores, i), at(rows, i), size)
