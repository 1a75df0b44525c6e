"""A k-d tree, flattened so that one panel holds the boxes of all of a node's children.

The distance to a box is the distance to its nearest point, so the same inner step that
measures a leaf's rows measures a node's boxes. The tree is implicit: a box at level 0 covers
`LEAF` consecutive rows of the ordering, and each level above covers `PANEL` times more.
"""

import numpy as np

from vecinos.distances.base import Distance
from vecinos.distances.measure import measure
from vecinos.search.partition import kd_order
from vecinos.search.shortlist import (
    LENGTH,
    LIMIT,
    Shortlist,
    cut,
    listed_rows,
    new_buffers,
    offer,
    raw_floors,
)
from vecinos.search.threads import run_all, slices
from vecinos.simd.compiler import Floats, FloatTable, Longs, LongTable, kernel
from vecinos.simd.lanes import PANEL, larger, least_key_from, load, smaller, store
from vecinos.simd.layout import as_panels, empty_panels, fill_panels, rounded_up
from vecinos.simd.scalars import at

LEAF = 32
_NODE, _NEXT_KEY = range(2)
_FIRST_KEY = -(2**63)
_PACKED_ROWS = 2**14
_PROBES, _PROBE_SIZE = 8, 16
_SLOWER_THAN_A_SCAN = 3


class Tree:
    def __init__(self, distance: Distance, points: np.ndarray, threads: int) -> None:
        self.distance, (count, width) = distance, points.shape
        order = kd_order(distance, points, threads, LEAF)
        self.order = np.append(order, np.int32(-1))  # so that padding maps to padding
        padded = rounded_up(count, LEAF)
        panels = empty_panels(padded, width)
        low, high = np.empty((2, padded // LEAF, width))

        def pack(part: slice) -> None:
            rows = points.take(order[part], axis=0)
            mine = fill_panels(panels[part.start // PANEL : part.stop // PANEL], rows)
            leaves = slice(part.start // LEAF, part.stop // LEAF)
            _bound_leaves(mine.ravel(), low[leaves], high[leaves])

        run_all(pack, slices(padded, _PACKED_ROWS), threads)
        self.panels = panels.ravel()
        nodes: list[np.ndarray] = []
        self.box_counts = np.empty(0, np.int64)
        while not nodes or len(low) > 1:
            nodes.append(as_panels(np.hstack([low, high])))
            self.box_counts = np.append(self.box_counts, len(low))
            low, high = nodes[-1][:, :width].min(axis=2), nodes[-1][:, width:].max(axis=2)
        self.nodes = np.concatenate(nodes).reshape(-1, 2 * width * PANEL)
        self.level_starts = np.cumsum([0, *map(len, nodes)])
        probes = range(0, count, count // _PROBES + 1)
        rows_measured = np.mean([self._search(points[i : i + 1], _PROBE_SIZE)[1] for i in probes])
        # One query at a time reads its rows from memory, where a scan shares them in the cache.
        self.cost = _SLOWER_THAN_A_SCAN * float(rows_measured) * width * distance.cell_cost

    def shortlist(self, queries: np.ndarray, size: int) -> Shortlist:
        buffers, _ = self._search(queries, size)
        rows = self.order[listed_rows(buffers, size)]
        return Shortlist(rows, self.distance.finish(raw_floors(buffers)))

    def _search(self, queries: np.ndarray, size: int) -> tuple[np.ndarray, int]:
        """The queries' buffers, and how many rows were measured in all."""
        buffers = new_buffers(len(queries), size)
        path = np.empty((len(self.box_counts), 2), np.int64)
        scratch = empty_panels(PANEL, LEAF // PANEL + queries.shape[1] + len(path)).ravel()
        tree = self.panels, len(self.order) - 1, self.nodes, self.level_starts, self.box_counts
        return buffers, _descend(*tree, queries, self.distance.recipe, size, buffers, path, scratch)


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
    recipe: Floats,
    size: int,
    buffers: LongTable,
    path: LongTable,
    scratch: Floats,
) -> int:
    """Nearest box first. `path` holds, by level, the node and the least key not yet visited."""
    width, top = queries.shape[1], len(box_counts) - 1
    raw, corner, measured = at(scratch, 0), at(scratch, LEAF), 0
    for q in range(len(queries)):
        query, buffer = at(queries, q * width), at(buffers, q * buffers.shape[1])
        level, entering = top, 0
        while level <= top:
            step, to_boxes = at(path, 2 * level), at(corner, (width + level) * PANEL)
            if entering >= 0:
                boxes = at(nodes, (level_starts[level] + entering) * nodes.shape[1])
                for j in range(width):
                    low, high = load(at(boxes, j * PANEL)), load(at(boxes, (width + j) * PANEL))
                    store(at(corner, j * PANEL), larger(low, smaller(high, query[j])))
                measure(corner, np.int64(1), query, at(recipe, 0), to_boxes)
                step[_NODE], step[_NEXT_KEY], entering = entering, _FIRST_KEY, -1
            nearest = least_key_from(load(to_boxes), step[_NEXT_KEY])
            if nearest >> 32 >= buffer[LIMIT]:
                level += 1
                continue
            step[_NEXT_KEY], child = nearest + 1, step[_NODE] * PANEL + nearest % PANEL
            if child >= box_counts[level]:  # padding
                continue
            if level > 0:
                level, entering = level - 1, child
            else:
                leaf = at(panels, child * LEAF * width)
                measure(leaf, np.int64(LEAF // PANEL), query, at(recipe, 0), raw)
                offer(buffer, raw, child * LEAF, min(LEAF, count - child * LEAF), size)
                if buffer[LENGTH] > size + size // 4:
                    cut(buffer, size)
                measured += LEAF
    return measured
