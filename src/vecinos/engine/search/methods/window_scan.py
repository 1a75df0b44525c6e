"""Measuring every point in the leaves that a query's window touches, when those are few."""

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.measure import measure
from vecinos.engine.points import Points, Stored, prefetch_row, read_panel
from vecinos.engine.search.candidates import (
    LARGEST_REDUCED,
    NO_WEIGHTS,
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
from vecinos.engine.search.windows import Panels, WindowTree, inside, touching
from vecinos.engine.simd.compiler import Floats, FloatTable, Ints, LongTable, kernel
from vecinos.engine.simd.lanes import PANEL, lanes_below, load, smaller
from vecinos.engine.simd.layout import CACHE_LINE
from vecinos.engine.simd.scalars import at, from_bits, lowest_bit, row_of

_NS_PER_QUERY, _NS_PER_LEAF, _NS_PER_CANDIDATE = 200, 12, 80
_NS_PER_LIMIT = 10.0  # to test a leaf, and the boxes on the way to it, in one column of a window
_CACHED_CELLS = 2**22  # The leaves that a call has copied take at most about this many cells.


class WindowScan(SearchMethod):
    """It needs a `Wanted` whose filter has windows over the same columns as the `tree`."""

    def __init__(self, metric: Metric, points: Points, tree: WindowTree, n_leaves: float) -> None:
        """`n_leaves` is how many leaves a usual query touches."""
        self.metric, self.points, self.tree, self._n_leaves = metric, points, tree, n_leaves

    def cost(self, count: int) -> float:
        return float(scan_costs(self.metric, self.points, self.tree, self._n_leaves, count))

    def candidates(self, queries: np.ndarray, wanted: Wanted) -> Candidates:
        radii, size = wanted.radii, PANEL * self.points.width
        reduced_radii = None if radii is None else self.metric.to_reduced(radii)
        buffers = new_buffers(len(queries), wanted.quota, reduced_radii)
        n_leaves = len(self.tree.panels.leaves)
        n_slots = min(n_leaves, _CACHED_CELLS // size + 1)
        # The slots are not cleared, so those that no query reaches cost nothing.
        memory = np.empty((n_slots + 2) * size + CACHE_LINE)
        slots = memory[-memory.ctypes.data % CACHE_LINE // 8 :][: (n_slots + 2) * size]
        _scan(
            self.tree.panels,
            wanted.filter.windows,
            self.points.stored,
            queries,
            self.metric.kernel_params,
            wanted.quota,
            NO_WEIGHTS,
            buffers,
            slots.reshape(-1, size),
            np.full(n_leaves, -1, np.int32),
            np.empty((2, PANEL), np.int64),
        )
        points, bounds = read_buffers(buffers, wanted)
        return Candidates(points, self.metric.from_reduced(bounds))


def scan_costs(
    metric: Metric, points: Points, tree: WindowTree, n_leaves: np.ndarray | float, count: int
) -> np.ndarray:
    """Estimate the nanoseconds that queries take, if they touch this many leaves."""
    per_leaf = _NS_PER_LEAF + tree.values.shape[1] * _NS_PER_LIMIT
    per_leaf += PANEL * points.width * metric.ns_per_cell
    return _NS_PER_QUERY + np.asarray(n_leaves) * per_leaf + count * _NS_PER_CANDIDATE


@kernel
def _scan(
    tree: Panels,
    windows: FloatTable,
    points: Stored,
    queries: FloatTable,
    params: Floats,
    quota: Quota,
    weights: Ints,
    buffers: LongTable,
    slots: FloatTable,
    slot_of_leaf: Ints,
    scratch: LongTable,
) -> None:
    """Fill the queries' buffers.

    A leaf's points are copied into one of the `slots` when a query first needs them, and later
    queries find them there. Once the slots are full, the last is reused. Two more are scratch.
    """
    n_slots, n_filled, numbers = len(slots) - 2, 0, row_of(scratch, 0)
    widened, reduced = row_of(slots, n_slots), row_of(slots, n_slots + 1)
    for q in range(len(queries)):
        window, buffer, query = row_of(windows, q), row_of(buffers, q), row_of(queries, q)
        for panel in range(len(tree.block_boxes)):
            blocks = touching(tree.block_boxes, panel, window)
            while blocks:
                block, blocks = panel * PANEL + lowest_bit(blocks), blocks & blocks - 1
                leaves = touching(tree.leaf_boxes, block, window)
                while leaves:
                    leaf, leaves = block * PANEL + lowest_bit(leaves), leaves & leaves - 1
                    rows, own = inside(tree.leaves, leaf, window), at(tree.order, leaf * PANEL)
                    if not rows:
                        continue
                    slot = np.int64(at(slot_of_leaf, leaf)[0])
                    if slot < 0:
                        slot = np.int64(n_filled)
                        for lane in range(PANEL):
                            numbers[lane] = own[lane] if own[lane] >= 0 else own[0]
                            prefetch_row(points, numbers[lane], 256)
                        copy, offsets = row_of(slots, slot), row_of(scratch, 1)
                        read_panel(points, numbers, np.int64(PANEL), copy, widened, offsets)
                        if n_filled + 1 < n_slots:
                            at(slot_of_leaf, leaf)[0], n_filled = slot, n_filled + 1
                    measure(row_of(slots, slot), np.int64(1), query, at(params, 0), reduced)
                    threshold = from_bits(buffer[THRESHOLD] << 32)
                    hits = rows & lanes_below(smaller(load(reduced), LARGEST_REDUCED), threshold)
                    if hits:
                        while hits:
                            lane, hits = lowest_bit(hits), hits & hits - 1
                            offer(buffer, score_of(reduced[lane]), own[lane], quota)
                        settle(buffer, quota, weights)
