"""A k-d tree with wide nodes: one panel holds the bounding boxes of all of a node's children.

The distance to a box is the distance to the nearest place in it, so the loop that measures a
leaf's points measures a node's boxes too. The tree has no pointers. A box at level 0 covers `LEAF`
consecutive points of `kd_order`, and a box at each level above covers `PANEL` boxes of the last.
"""

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.measure import measure
from vecinos.engine.search.candidates import (
    LENGTH,
    THRESHOLD,
    Candidates,
    cut,
    finish_buffers,
    new_buffers,
    push,
    reduced_lower_bounds,
)
from vecinos.engine.search.kd_order import kd_order
from vecinos.engine.search.threads import run_all, slices
from vecinos.engine.simd.compiler import Floats, FloatTable, Longs, LongTable, kernel
from vecinos.engine.simd.lanes import PANEL, larger, least_key_from, load, smaller, store
from vecinos.engine.simd.layout import as_panels, empty_panels, fill_panels, rounded_up
from vecinos.engine.simd.scalars import at

LEAF = 32
_NODE, _NEXT_KEY = range(2)  # positions in a level of the path
_FIRST_KEY = -(2**63)
_POINTS_PER_TASK = 2**14
_N_PROBES, _PROBE_SIZE = 8, 16  # the trial searches from which the cost is estimated
# For each point measured. Every query reads its own points from memory, where brute force shares
# each block of points among all queries while it is in the cache.
_SLOWER_THAN_BRUTE_FORCE = 3


class KDTree:
    def __init__(self, metric: Metric, points: np.ndarray, threads: int) -> None:
        self.metric, (count, width) = metric, points.shape
        order = kd_order(metric, points, threads, LEAF)
        self.order = np.append(order, np.int32(-1))  # so that the padding, -1, maps to itself
        padded = rounded_up(count, LEAF)
        panels = empty_panels(padded, width)
        low, high = np.empty((2, padded // LEAF, width))

        def pack(part: slice) -> None:
            rows = points.take(order[part], axis=0)
            filled = fill_panels(panels[part.start // PANEL : part.stop // PANEL], rows)
            leaves = slice(part.start // LEAF, part.stop // LEAF)
            _bound_leaves(filled.ravel(), low[leaves], high[leaves])

        run_all(pack, slices(padded, _POINTS_PER_TASK), threads)
        self.panels = panels.ravel()
        nodes: list[np.ndarray] = []
        self.box_counts = np.empty(0, np.int64)
        while not nodes or len(low) > 1:
            nodes.append(as_panels(np.hstack([low, high])))
            self.box_counts = np.append(self.box_counts, len(low))
            low, high = nodes[-1][:, :width].min(axis=2), nodes[-1][:, width:].max(axis=2)
        self.nodes = np.concatenate(nodes).reshape(-1, 2 * width * PANEL)
        self.level_starts = np.cumsum([0, *map(len, nodes)])
        probes = range(0, count, count // _N_PROBES + 1)
        measured = np.mean([self._search(points[i : i + 1], _PROBE_SIZE)[1] for i in probes])
        self.cost = _SLOWER_THAN_BRUTE_FORCE * float(measured) * width * metric.ns_per_cell

    def candidates(self, queries: np.ndarray, size: int) -> Candidates:
        buffers, _ = self._search(queries, size)
        points = self.order[finish_buffers(buffers, size)]
        return Candidates(points, self.metric.from_reduced(reduced_lower_bounds(buffers)))

    def _search(self, queries: np.ndarray, size: int) -> tuple[np.ndarray, int]:
        """The queries' buffers, and how many points were measured in all."""
        buffers = new_buffers(len(queries), size)
        path = np.empty((len(self.box_counts), 2), np.int64)
        scratch = empty_panels(PANEL, LEAF // PANEL + queries.shape[1] + len(path)).ravel()
        tree = self.panels, len(self.order) - 1, self.nodes, self.level_starts, self.box_counts
        return buffers, _descend(
            *tree, queries, self.metric.kernel_params, size, buffers, path, scratch
        )


@kernel
def _bound_leaves(panels: Floats, low: FloatTable, high: FloatTable) -> None:
    width = low.shape[1]
    for leaf in range(len(low)):
        for j in range(width):
            least, most = np.inf, -np.inf
            for i in range(LEAF):
                x = at(panels, (leaf * LEAF + i // PANEL * PANEL) * width + j * PANEL)[i % PANEL]
                least, most = x if x < least else least, x if x > most else most
            at(low, leaf * width)[j], at(high, leaf * width)[j] = least, most


@kernel
def _descend(
    panels: Floats,
    count: int,
    nodes: FloatTable,
    level_starts: Longs,
    box_counts: Longs,
    queries: FloatTable,
    params: Floats,
    size: int,
    buffers: LongTable,
    path: LongTable,
    scratch: Floats,
) -> int:
    """Depth first and nearest box first, until no box is nearer than the query's threshold.

    For each level, `path` holds the current node and the least key of a child not yet visited.
    A child's key is its box's distance with its own number in the lowest bits. `scratch` holds a
    leaf's distances, the nearest place in each of a node's boxes, and each level's box distances.
    """
    width, top = queries.shape[1], len(box_counts) - 1
    reduced, closest, measured = at(scratch, 0), at(scratch, LEAF), 0
    for q in range(len(queries)):
        query, buffer = at(queries, q * width), at(buffers, q * buffers.shape[1])
        level, entering = top, 0  # the node to measure next, or -1 on coming back to one
        while level <= top:
            cursor, to_boxes = at(path, 2 * level), at(closest, (width + level) * PANEL)
            if entering >= 0:
                boxes = at(nodes, (level_starts[level] + entering) * nodes.shape[1])
                for j in range(width):
                    low, high = load(at(boxes, j * PANEL)), load(at(boxes, (width + j) * PANEL))
                    store(at(closest, j * PANEL), larger(low, smaller(high, query[j])))
                measure(closest, np.int64(1), query, at(params, 0), to_boxes)
                cursor[_NODE], cursor[_NEXT_KEY], entering = entering, _FIRST_KEY, -1
            nearest = least_key_from(load(to_boxes), cursor[_NEXT_KEY])
            if nearest >> 32 >= buffer[THRESHOLD]:
                level += 1
                continue
            cursor[_NEXT_KEY], child = nearest + 1, cursor[_NODE] * PANEL + nearest % PANEL
            if child >= box_counts[level]:  # padding
                continue
            if level > 0:
                level, entering = level - 1, child
            else:
                leaf = at(panels, child * LEAF * width)
                measure(leaf, np.int64(LEAF // PANEL), query, at(params, 0), reduced)
                push(buffer, reduced, child * LEAF, min(LEAF, count - child * LEAF), size)
                if buffer[LENGTH] > size + size // 4:
                    cut(buffer, size)
                measured += LEAF
    return measured
