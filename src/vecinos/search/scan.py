"""The float64 scan: every row against every query, for any distance and any data."""

import numpy as np

from vecinos.distances.base import Distance
from vecinos.distances.measure import measure
from vecinos.search.shortlist import Shortlist, listed_rows, new_buffers, offer, raw_floors
from vecinos.simd.compiler import Floats, FloatTable, LongTable, kernel
from vecinos.simd.lanes import PANEL
from vecinos.simd.layout import as_panels
from vecinos.simd.scalars import at

_BLOCK_CELLS = 2048  # rows are measured in blocks that stay in the L1 cache


class Scan:
    def __init__(self, distance: Distance, points: np.ndarray) -> None:
        self.distance, self.count = distance, len(points)
        self.panels = as_panels(points).ravel()
        self.block = max(1, _BLOCK_CELLS // (PANEL * points.shape[1])) * PANEL
        self.cost = points.size * distance.cell_cost

    def shortlist(self, queries: np.ndarray, size: int) -> Shortlist:
        buffers, raw = new_buffers(len(queries), size), np.empty(self.block)
        _scan(self.panels, self.count, queries, self.distance.recipe, size, buffers, raw)
        rows = listed_rows(buffers, size)
        return Shortlist(rows, self.distance.finish(raw_floors(buffers)))


@kernel
def _scan(
    panels: Floats,
    count: int,
    queries: FloatTable,
    recipe: Floats,
    size: int,
    buffers: LongTable,
    raw: Floats,
) -> None:
    width = queries.shape[1]
    for first in range(0, count, len(raw)):
        rows, block = min(len(raw), count - first), at(panels, first * width)
        for q in range(len(queries)):
            query = at(queries, q * width)
            measure(block, (rows + PANEL - 1) // PANEL, query, at(recipe, 0), at(raw, 0))
            offer(at(buffers, q * buffers.shape[1]), at(raw, 0), first, rows, size)
