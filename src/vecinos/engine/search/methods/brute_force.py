"""Brute force: every point against every query in float64, for any metric and any data.

It builds nothing, so a few queries pay for no index.
"""

import itertools
import math

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.measure import measure
from vecinos.engine.points import Points, Stored, read_panel
from vecinos.engine.search.candidates import (
    NO_THRESHOLD,
    SLACK,
    THRESHOLD,
    Candidates,
    Quota,
    SearchMethod,
    Wanted,
    new_buffers,
    offer,
    read_buffers,
    score_of,
    settle,
)
from vecinos.engine.search.windows import Filter, has_rules, passes
from vecinos.engine.simd.compiler import (
    Floats,
    FloatTable,
    Ints,
    IntTable,
    Longs,
    LongTable,
    kernel,
)
from vecinos.engine.simd.lanes import PANEL
from vecinos.engine.simd.layout import empty_panels
from vecinos.engine.simd.scalars import at, lowest_bit
from vecinos.engine.simd.tiles import STRIP_ROWS, rows_below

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

    def cost(self, count: int) -> float:
        per_point = 0.3 + self.points.width * self.metric.ns_per_cell
        return len(self.points) * per_point + count * _NS_PER_CANDIDATE

    def candidates(self, queries: np.ndarray, wanted: Wanted) -> Candidates:
        count, block, radii = len(queries), self.block_size, wanted.radii
        reduced_radii = None if radii is None else self.metric.to_reduced(radii)
        buffers = new_buffers(count, wanted.quota, reduced_radii)
        if wanted.floors is not None:
            buffers[:, SLACK] = self.metric.to_reduced(wanted.floors).view(np.int64)
        _brute_force(
            self.points.stored,
            len(self.points),
            self.step if wanted.tied is None else 1,
            queries,
            self.metric.kernel_params,
            wanted.quota,
            wanted.weights,
            wanted.stops_among(len(self.points), count),
            wanted.filter,
            np.full(count, np.nan) if wanted.tied is None else wanted.tied,
            np.full(count, wanted.n_tied),
            buffers,
            empty_panels(block + PANEL, self.points.width + 1).ravel(),
            np.empty((2, block), np.int32),
            np.empty(PANEL, np.int64),
        )
        points, bounds = read_buffers(buffers, wanted)
        return Candidates(points, self.metric.from_reduced(bounds))


@kernel
def _brute_force(
    points: Stored,
    n_points: int,
    step: int,
    queries: FloatTable,
    params: Floats,
    quota: Quota,
    weights: Ints,
    stops: Longs,
    test: Filter,
    all_tied: Floats,
    ties_left: Longs,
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
                rows[strip + i] = n_points
            start = (start + step * STRIP_ROWS) % padded
        for q in range(len(queries)):
            buffer = at(buffers, q * buffers.shape[1])
            stop, tied, n_left = at(stops, q)[0], at(all_tied, q)[0], at(ties_left, q)
            measure(panels, count // PANEL, at(queries, q * width), at(params, 0), reduced)
            for i in range(count):
                is_spare = (reduced[i] == tied) & (n_left[0] <= 0)
                scores[i] = NO_THRESHOLD if (rows[i] >= stop) | is_spare else score_of(reduced[i])
            for strip in range(0, count, STRIP_ROWS):
                hits = rows_below(at(scores, strip), buffer[THRESHOLD])
                has_hits = hits != 0
                while hits:
                    i = strip + lowest_bit(hits)
                    hits &= hits - 1
                    if has_rules(test) and not passes(test, q, np.int64(rows[i])):
                        continue
                    n_left[0] -= reduced[i] == tied
                    if reduced[i] != tied or n_left[0] >= 0:
                        offer(buffer, scores[i], rows[i], quota)
                if has_hits:
                    settle(buffer, quota, weights)
