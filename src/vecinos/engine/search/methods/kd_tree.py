"""A k-d tree with wide nodes: one strip holds the bounding boxes of all 32 children of a node.

The distance to a box is the distance to the nearest place in it, so the vector loop that measures
a leaf's points measures a node's boxes too. A box that is beyond the query's threshold is skipped.

The tree has no pointers. A box at level 0 covers `LEAF` consecutive points of `kd_order`, and a box
at each higher level covers `LEAF` consecutive boxes of the level below.

`QuantizedTree` holds int16 codes, and serves any metric that has a `CoarseMetric`. `KDTree` holds
float64, for data that int16 is too coarse for.
"""

from abc import abstractmethod

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import (
    THRESHOLD,
    Candidates,
    SearchMethod,
    exact_buffers,
    exact_candidates,
    listed_points,
    new_buffers,
    offer_strip,
    score_panels,
    with_padding,
)
from vecinos.engine.search.methods import integer_loops
from vecinos.engine.search.methods.integer_loops import Layout
from vecinos.engine.search.methods.kd_order import Gaps, kd_order
from vecinos.engine.search.methods.quantizer import BLANK_CODE, Codebook
from vecinos.engine.search.threads import batches, run_all
from vecinos.engine.simd.compiler import (
    Floats,
    Ints,
    IntTable,
    Longs,
    LongTable,
    Pointer,
    kernel,
    subroutine,
)
from vecinos.engine.simd.lanes import PANEL, larger, load, smaller, store
from vecinos.engine.simd.layout import aligned_zeros, empty_panels, interleaved, padded_rows
from vecinos.engine.simd.scalars import as_float64, at
from vecinos.engine.simd.tiles import STRIP_ROWS, least_key_from, store_tile, zero_strip

LEAF = STRIP_ROWS
_NODE, _NEXT_KEY = range(2)  # the columns of `path` in `_descend`
_FLOAT64 = -1  # This takes the place of the norm in the layout of a float64 tree.
_FLOAT64_LAYOUT = _FLOAT64, 0, 0, 0
_CELLS_PER_TASK = 2**17  # A thread encodes or packs this many cells at a time.
_NS_PER_CANDIDATE = 100


class Tree(SearchMethod):
    """The structure and the search that both kinds of tree share.

    Attributes
    ----------
    leaves, nodes : the strips of points and of boxes, as rows of int32 whatever they hold.
    level_starts, box_counts : each level's first row in `nodes`, and its number of boxes.
    strips : how many leaves and nodes a query visits on average, as `count_work` last found.
    """

    ns_per_strip: float
    params = np.empty(0)

    def __init__(self, table: Points, gaps: Gaps, threads: int) -> None:
        order = kd_order(table, gaps, threads, LEAF)
        self.order = with_padding(order, LEAF)
        padded, width = padded_rows(order, LEAF), table.width
        strip_size = self._strips(table, padded[:LEAF]).size
        self.leaves = aligned_zeros((len(padded) // LEAF, strip_size), np.int32)
        boxes = np.empty((len(self.leaves), 2 * width))

        def pack(part: slice) -> None:
            rows = padded[part.start * LEAF : part.stop * LEAF]
            self.leaves[part] = self._strips(table, rows)
            boxes[part] = np.hstack(self._bounding_boxes(table, rows.reshape(-1, LEAF).T))

        run_all(pack, batches(len(boxes), LEAF * width, _CELLS_PER_TASK), threads)
        levels, counts = list[np.ndarray](), [len(boxes)]
        while not levels or counts[-1] > 1:
            levels.append(padded_rows(boxes, LEAF))
            children = levels[-1].reshape(-1, LEAF, 2 * width)
            low, high = children[..., :width].min(axis=1), children[..., width:].max(axis=1)
            boxes = np.hstack([low, high])
            counts.append(len(boxes))
        self.box_counts = np.array(counts[:-1])
        self.level_starts = np.cumsum([0, *counts[1:]])
        self.nodes = self._box_strips(np.concatenate(levels))
        self.strips, self._counted_size = float(len(self.leaves)), 1

    @abstractmethod
    def _strips(self, table: Points, rows: np.ndarray) -> np.ndarray:
        """Return the leaves for these rows: a row of int32 for each `LEAF` of them."""

    @abstractmethod
    def _bounding_boxes(self, table: Points, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the lowest and the highest cells of some leaves. Each column of `rows` is one."""

    @abstractmethod
    def _box_strips(self, boxes: np.ndarray) -> np.ndarray:
        """Return the nodes for these boxes, each given as its lowest cells and then its highest."""

    @abstractmethod
    def _search(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> tuple[Candidates, int]:
        """Return the candidates, and the number of strips that were visited."""

    def count_work(self, pilots: np.ndarray, size: int) -> None:
        """Search for the pilot queries, so that `cost` rests on a count and not on a guess."""
        self.strips, self._counted_size = self._search(pilots, size)[1] / len(pilots), size

    def cost(self, size: int) -> float:
        strips = min(self.strips * (size / self._counted_size) ** 0.5, 1.1 * len(self.leaves))
        return strips * self.ns_per_strip + size * _NS_PER_CANDIDATE

    def candidates(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> Candidates:
        return self._search(queries, size, radii)[0]

    def _descend(self, layout: Layout, queries: np.ndarray, size: int, buffers: np.ndarray) -> int:
        """Fill the queries' buffers, and return how many strips were visited."""
        path = np.empty((len(self.box_counts), 2), np.int64)
        scores = aligned_zeros(((len(path) + 1) * LEAF,), np.int32)
        scratch = empty_panels(LEAF, queries.shape[1] + 1).ravel()
        tree = self.leaves, self.order, self.nodes, self.level_starts, self.box_counts
        workspace = path, scores, scratch
        return _descend(*tree, layout, self.params, queries, size, buffers, *workspace)


class KDTree(Tree):
    """A tree of float64 points, which are measured by the metric's own loop."""

    @staticmethod
    def supports(metric: Metric) -> bool:
        """Return whether no point in a box can be nearer than the box is, under this metric."""
        return metric.kernel_params[kp.LOOP] in kp.NORM_LOOPS

    def __init__(self, metric: Metric, points: Points, threads: int) -> None:
        self.metric, self.params = metric, metric.kernel_params
        self.ns_per_strip = 30 + 2 * LEAF * points.width * metric.ns_per_cell
        super().__init__(points, Gaps.under(metric), threads)

    def _strips(self, table: Points, rows: np.ndarray) -> np.ndarray:
        return self._box_strips(table[rows])

    def _bounding_boxes(self, table: Points, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = table[rows.ravel()].reshape(*rows.shape, -1)
        return cells.min(axis=0), cells.max(axis=0)

    def _box_strips(self, boxes: np.ndarray) -> np.ndarray:
        return interleaved(boxes, PANEL).reshape(len(boxes) // LEAF, -1).view(np.int32)

    def _search(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> tuple[Candidates, int]:
        buffers = exact_buffers(self.metric, len(queries), size, radii)
        n_visited = self._descend(_FLOAT64_LAYOUT, queries.view(np.int32), size, buffers)
        return exact_candidates(self.metric, buffers, size, by_number=radii is not None), n_visited


class QuantizedTree(Tree):
    """A tree of int16 codes, which are measured by `integer_loops`."""

    def __init__(self, codebook: Codebook, points: Points, threads: int) -> None:
        self.codebook = codebook
        _, numbers, pairs, capped = codebook.layout
        self.ns_per_strip = 25 + 2.5 * (pairs + capped)
        codes = np.empty((len(points), 2 * (pairs + capped)), np.int16)

        def encode(part: slice) -> float:
            rows = np.arange(part.start, part.stop, dtype=np.int32)
            codes[part], _, error = codebook.encode_points(points, rows)
            return error

        parts = batches(len(points), points.width, _CELLS_PER_TASK)
        self.error = max(run_all(encode, parts, threads))
        coarse, columns = codebook.coarse, np.arange(codes.shape[1])
        weights = (columns < np.count_nonzero(~coarse.categories)).astype(float)
        mismatches = coarse.factors[coarse.categories] * codebook.quantizer.gain
        weights[2 * numbers : 2 * numbers + len(mismatches)] = mismatches
        gaps = Gaps.of(weights, columns >= 2 * numbers, BLANK_CODE)
        super().__init__(Points(codes), gaps, threads)

    def _strips(self, table: Points, rows: np.ndarray) -> np.ndarray:
        return interleaved(table.cells.take(rows, axis=0).view(np.int32), LEAF)

    def _bounding_boxes(self, table: Points, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Leave blanks out of the boxes, which their code would otherwise stretch very far.

        The bound stays true, because a blank costs its cap, and a box takes its points' lowest cap.
        """
        codes = table.cells.take(rows, axis=0)
        lows = codes.min(axis=0)
        if self.codebook.layout[3]:
            codes[codes == BLANK_CODE] = -(2**15)
        return lows, codes.max(axis=0)

    def _box_strips(self, boxes: np.ndarray) -> np.ndarray:
        return interleaved(boxes.astype(np.int16).view(np.int32), LEAF)

    def _search(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> tuple[Candidates, int]:
        coarse, quantizer = self.codebook.coarse, self.codebook.quantizer
        encoded, layout = self.codebook.encode_queries(queries)
        error, thresholds = self.error + encoded.error, None
        if radii is not None:
            thresholds = quantizer.scores_beyond(coarse.coarse_radii(radii), error)
        buffers = new_buffers(len(queries), size, thresholds)
        n_visited = self._descend(layout, encoded.codes.view(np.int32), size, buffers)
        points = listed_points(buffers, size, by_number=radii is not None)
        bounds = coarse.lower_bounds(queries, quantizer.lower_bounds(buffers[:, THRESHOLD], error))
        return Candidates(points, bounds), n_visited


@subroutine
def _score_float64(
    strip: Pointer,
    are_boxes: bool,
    query: Pointer,
    width: int,
    params: Pointer,
    scores: Pointer,
    scratch: Pointer,
) -> None:
    """Score a strip of float64 points, or of boxes, each through its place nearest the query."""
    panels = at(scratch, LEAF) if are_boxes else strip
    for panel in range(LEAF // PANEL if are_boxes else 0):
        for j in range(width):
            lows = at(strip, (2 * panel * width + j) * PANEL)
            nearest = larger(load(lows), smaller(load(at(lows, width * PANEL)), query[j]))
            store(at(panels, (panel * width + j) * PANEL), nearest)
    score_panels(panels, np.int64(LEAF), query, params, scratch, scores)


@kernel
def _descend(
    leaves: IntTable,
    order: Ints,
    nodes: IntTable,
    level_starts: Longs,
    box_counts: Longs,
    layout: Layout,
    params: Floats,
    queries: IntTable,
    size: int,
    buffers: LongTable,
    path: LongTable,
    all_scores: Ints,
    scratch: Floats,
) -> int:
    """Search the tree for each query, and return how many strips were visited in all.

    The search is depth first and nearest box first. It leaves a node when none of the remaining
    boxes is nearer than the query's threshold. A leaf counts as level -1.

    There is no recursion. `all_scores` holds the scores of the current leaf, and then those of the
    current node at each level. For each level, `path` holds that node's number and the key from
    which to look for its next child. A child's key is its score with its own position in the lowest
    bits, as `least_key_from` makes it.
    """
    stride, top, n_visited = queries.shape[1], len(box_counts) - 1, 0
    lines = leaves.shape[1] // LEAF
    for q in range(len(queries)):
        query, buffer = at(queries, q * stride), at(buffers, q * buffers.shape[1])
        level, node = top, 0
        while level <= top:
            n_visited, scores = n_visited + 1, at(all_scores, (level + 1) * LEAF)
            if level < 0:
                strip, highs = at(leaves, node * leaves.shape[1]), 0
            else:
                first_node = at(level_starts, level)[0]
                strip, highs = at(nodes, (first_node + node) * nodes.shape[1]), lines
            if layout[0] == _FLOAT64:
                point, boxes = as_float64(query), as_float64(strip)
                _score_float64(
                    boxes, level >= 0, point, stride // 2, at(params, 0), scores, at(scratch, 0)
                )
            else:
                found = integer_loops.scores(zero_strip(), layout, strip, highs, query, stride)
                store_tile(scores, found)
            if level < 0:
                offer_strip(buffer, scores, at(order, node * LEAF), size)
                level = 0
            else:
                at(path, 2 * level)[_NODE], at(path, 2 * level)[_NEXT_KEY] = node, 0
            # Go up to the first level that has a child left to visit.
            while level <= top:
                cursor = at(path, 2 * level)
                key = least_key_from(at(all_scores, (level + 1) * LEAF), cursor[_NEXT_KEY])
                cursor[_NEXT_KEY], node = key + 1, cursor[_NODE] * LEAF + (key & LEAF - 1)
                if key & -LEAF >= buffer[THRESHOLD]:
                    level += 1
                elif node < at(box_counts, level)[0]:  # Any later box is only padding.
                    level -= 1
                    break
    return n_visited
