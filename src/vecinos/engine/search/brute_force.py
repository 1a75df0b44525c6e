"""Brute force: every point against every query in float64, for any metric and any data."""

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.measure import measure
from vecinos.engine.search.candidates import (
    Candidates,
    finish_buffers,
    new_buffers,
    push,
    reduced_lower_bounds,
)
from vecinos.engine.simd.compiler import Floats, FloatTable, LongTable, kernel
from vecinos.engine.simd.lanes import PANEL
from vecinos.engine.simd.layout import as_panels
from vecinos.engine.simd.scalars import at

_BLOCK_CELLS = 2048  # points are measured in blocks that stay in the L1 cache


class BruteForce:
    def __init__(self, metric: Metric, points: np.ndarray) -> None:
        self.metric, self.n_points = metric, len(points)
        self.panels = as_panels(points).ravel()
        self.block_size = max(1, _BLOCK_CELLS // (PANEL * points.shape[1])) * PANEL
        self.cost = points.size * metric.ns_per_cell

    def candidates(self, queries: np.ndarray, size: int) -> Candidates:
        buffers, reduced = new_buffers(len(queries), size), np.empty(self.block_size)
        params = self.metric.kernel_params
        _brute_force(self.panels, self.n_points, queries, params, size, buffers, reduced)
        points = finish_buffers(buffers, size)
        return Candidates(points, self.metric.from_reduced(reduced_lower_bounds(buffers)))


@kernel
def _brute_force(
    panels: Floats,
    n_points: int,
    queries: FloatTable,
    params: Floats,
    size: int,
    buffers: LongTable,
    reduced: Floats,
) -> None:
    """`reduced` is scratch space, and its length is that of a block."""
    width = queries.shape[1]
    for first in range(0, n_points, len(reduced)):
        count, block = min(len(reduced), n_points - first), at(panels, first * width)
        for q in range(len(queries)):
            query = at(queries, q * width)
            measure(block, (count + PANEL - 1) // PANEL, query, at(params, 0), at(reduced, 0))
            push(at(buffers, q * buffers.shape[1]), at(reduced, 0), first, count, size)
