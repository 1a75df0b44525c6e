"""A k-d tree with wide nodes, whose leaves hold small integer codes. `traversal` searches it.

The tree has no pointers. A *leaf* is `LEAF` consecutive points of `kd_order`, a *block* is `LEAF`
consecutive leaves, and a *branch* is `PANEL` consecutive blocks. Each has a bounding box. Those of
branches and blocks are in float64. A block's leaves and their boxes are in its own frame of codes;
see `quantizer`.

Where boxes would skip little, the tree is *flat*: its points are shuffled, and form one block that
has no boxes. Only a flat tree may hold bytes, which are twice as fast as int16 but coarse.
"""

import math
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import CAPPED_L1, L1, L2, CoarseMetric
from vecinos.engine.points import Points, Stored, prefetch_row, widen_row
from vecinos.engine.search.candidates import (
    NO_WEIGHTS,
    SLACK,
    Candidates,
    SearchMethod,
    Wanted,
    new_buffers,
    read_buffers,
)
from vecinos.engine.search.methods import quantizer, traversal
from vecinos.engine.search.methods.kd_order import Gaps, kd_order
from vecinos.engine.search.methods.quantizer import (
    BLANK_CODE,
    ERROR,
    GAIN,
    LONGEST,
    N_PROBES,
    Codebook,
)
from vecinos.engine.search.methods.rotation import Rotation
from vecinos.engine.search.methods.tree_arrays import (
    BLOCK,
    LEAF,
    Exact,
    Nodes,
    Queries,
    new_scratch,
)
from vecinos.engine.search.threads import batches, run_all, slices
from vecinos.engine.simd.compiler import Floats, FloatTable, IntTable, Pointer, inlined, kernel
from vecinos.engine.simd.lanes import PANEL, is_blank, larger, load, smaller, store, where
from vecinos.engine.simd.layout import aligned_zeros, padded_rows, rounded_up
from vecinos.engine.simd.scalars import as_int16, at, row_of

# Boxes of rotated points, or of bytes, cover only this many columns. More would skip little more.
_BOX_COLUMNS = 32
_NARROW = 48  # With no more columns than this, measuring a point twice would not pay.
# The codes are trusted for a distance of this many times their error. With more columns, more
# points lie within that error of a query's last neighbour, and all of those must be verified.
_MIN_TRUST, _TRUST_PER_COLUMN = 40, 3
FLAT_PROBES = 128  # The one frame of a flat tree is fitted to this many points.
_CELLS_PER_TASK = 2**20  # A thread encodes at most about this many cells at a time.
# A run of a flat tree's codes and points stays in the cache while every query searches it.
_BYTES_PER_RUN = 2**19
_BLOCKS_IN_CACHE = 48  # In a larger tree, sorting all the queries repays its time.
_NS_PER_QUERY, _NS_PER_LINE, _NS_PER_CANDIDATE = 500, 1, 60
_NS_PER_HIT = 12  # to test a point against a window, or to measure it


class Coding(NamedTuple):
    """What a tree's leaves hold."""

    rotation: Rotation | None = None
    is_flat: bool = False
    in_bytes: bool = False

    @property
    def kind(self) -> tuple[int, bool, bool]:
        """The same, with the number of axes in place of the rotation."""
        return self.rotation.width if self.rotation else 0, self.is_flat, self.in_bytes


class KDTree(SearchMethod):
    """Serves any metric that has a `CoarseMetric`.

    Attributes
    ----------
    work : the queries searched so far, and the blocks, leaves and points that they measured.
    """

    def __init__(self, coarse: CoarseMetric, points: Points, coding: Coding, threads: int) -> None:
        self.coarse, self.coding, self.n_points = coarse, coding, len(points)
        self.work = np.zeros(4, np.int64)
        blank_costs = np.full(points.width, np.nan)  # NaN marks a column that has no blanks.
        if coarse.has_point_caps.any():
            costs = coarse.point_caps(blank_costs[None])[0]
            blank_costs = np.where(coarse.has_point_caps, costs, np.nan)
        stretch, table, space = 1.0, points, coarse
        if rotation := coding.rotation:
            table, stretch = Points(rotation.rotated(points, threads)), rotation.stretch
            ones = np.ones(rotation.width)
            space = CoarseMetric(L2, ones, ones == 0, coarse.typical * stretch)
        factors = Gaps.of(coarse.factors, coarse.categories).factors
        singles = np.empty(0, np.float32)
        is_single = points.cells.dtype == np.float32 and not len(points.inverse_lengths)
        is_in_range = (factors < 1e15) & ((factors > 1e-15) | (factors == 0))
        if is_single and coarse.is_euclidean and points.width > _NARROW and is_in_range.all():
            singles = factors[: None if np.ptp(factors) else 1].astype(np.float32)
        is_whole = len(space.factors) == points.width and not coding.in_bytes
        trust = max(_MIN_TRUST, _TRUST_PER_COLUMN * points.width) if is_whole else np.inf
        self.exact = Exact(
            factors,
            singles,
            blank_costs,
            stretch,
            float(trust),
            len(points) // 4 + BLOCK,
            NO_WEIGHTS,
        )
        self.points, width = points, len(space.factors)
        self.codebook = quantizer.codebook_for(space, rotation is not None, *coding[1:])
        n_boxed = min(width, _BOX_COLUMNS) if rotation else width
        n_boxed *= not coding.is_flat
        gaps = Gaps.of(space.factors[:n_boxed], space.categories[:n_boxed])
        self.nodes = self._built(table, space, gaps, threads)

    def _built(self, table: Points, space: CoarseMetric, gaps: Gaps, threads: int) -> Nodes:
        book, count, n_boxed = self.codebook, len(table), len(gaps.factors)
        (_, numbers, pairs, capped), n_blocks = book.layout, math.ceil(count / BLOCK)
        order = np.full(n_blocks * BLOCK, -1, np.int32)
        is_flat = self.coding.is_flat
        order[:count] = (
            np.random.default_rng(0).permutation(count)
            if is_flat
            else kd_order(table, gaps, threads, LEAF)
        )
        lines, box_lines = pairs + capped + book.is_expanded, pairs + capped
        if book.in_bytes:
            lines = (numbers + 1) // 2
            lines += math.ceil(lines / book.segment)
        if n_boxed < len(space.factors):
            box_lines = n_boxed // 2
        leaves = aligned_zeros((math.ceil(count / LEAF), lines * LEAF), np.int32)
        leaf_boxes = aligned_zeros((n_blocks, (2 * box_lines + 1) * LEAF), np.int32)
        leaf_boxes[:, -LEAF:] = order.view(np.uint32).reshape(n_blocks, LEAF, LEAF).min(axis=2)
        boxes = np.empty((n_blocks, 3, rounded_up(n_boxed, PANEL)))
        boxes[:] = np.array([[np.inf], [-np.inf], [np.inf]])
        padded = rounded_up(table.width, PANEL)
        blank_costs = np.full(max(padded, self.points.width), np.inf)
        blank_costs[: self.points.width] = self.exact.blank_costs
        sizes = np.minimum(count - BLOCK * np.arange(n_blocks), BLOCK)[:, None]
        probes = BLOCK * np.arange(n_blocks)[:, None] + (2 * np.arange(N_PROBES) + 1) * sizes // (
            2 * N_PROBES
        )

        def fitted(rows: np.ndarray) -> np.ndarray:
            cells = table[order[rows.ravel()]][:, : len(space.factors)]
            return quantizer.fit_frames(
                book, space, self.exact.blank_costs, cells.reshape(*rows.shape, -1)
            )

        shared = fitted(np.arange(min(count, FLAT_PROBES))[None]) if is_flat else None

        def fill(part: slice) -> np.ndarray:
            frames = (
                fitted(probes[part])
                if shared is None
                else shared.repeat(part.stop - part.start, axis=0)
            )
            own = slice(part.start * LEAF, part.stop * LEAF)
            _encode_blocks(
                book,
                table.stored,
                order.reshape(-1, LEAF)[own],
                blank_costs,
                frames,
                leaves[own],
                leaf_boxes[part],
                boxes[part].reshape(len(frames), boxes[0].size),
                aligned_zeros((LEAF, padded), np.float64),
                aligned_zeros((3, len(book.arranged)), np.float64),
                aligned_zeros((2 * LEAF, quantizer.room_for_codes(book)), np.int32),
            )
            return frames

        size = min(
            _CELLS_PER_TASK // (BLOCK * padded) + 1,
            max(math.ceil(n_blocks / threads), 16384 // BLOCK),
        )
        frames = np.concatenate(run_all(fill, slices(n_blocks, size), threads))
        frames = frames.max(axis=0, keepdims=True) if is_flat else frames
        firsts = leaf_boxes[:, -LEAF:].view(np.uint32).min(axis=1)
        blocks = np.column_stack([boxes[..., :n_boxed].reshape(n_blocks, 3 * n_boxed), firsts])
        block_boxes, branches = _in_panels(blocks, n_boxed)
        branch_boxes = _in_panels(branches, n_boxed)[0]
        leaf_bytes = leaves[0].nbytes + LEAF * self.points.cells[0].nbytes
        run = _BYTES_PER_RUN // leaf_bytes + 1 if is_flat else len(leaves)
        boxed = block_boxes, branch_boxes, gaps.factors
        return Nodes(order, leaves, leaf_boxes, frames, *boxed, run)

    def cost(self, count: int) -> float:
        n_queries, _, n_leaves, _ = self.work.tolist()
        # Before any query, the guess is that a tree measures the square root of its leaves.
        guess = len(self.nodes.leaves) ** (1 if self.coding.is_flat else 0.5)
        visited = n_leaves / n_queries if n_queries else guess
        lines = self.nodes.leaves.shape[1] // LEAF
        return _NS_PER_QUERY + visited * (lines + 4) * _NS_PER_LINE + count * _NS_PER_CANDIDATE

    def trial_cost(self, queries: np.ndarray, wanted: Wanted) -> float:
        """Search for some queries, and estimate from the work done what one of them costs."""
        before = self.work.copy()
        self.candidates(queries, wanted)
        _, _, n_leaves, n_hits = ((self.work - before) / len(queries)).tolist()
        scoring = n_leaves * (self.nodes.leaves.shape[1] // LEAF + 4) * _NS_PER_LINE
        return _NS_PER_QUERY + scoring + n_hits * _NS_PER_HIT + wanted.size * _NS_PER_CANDIDATE

    def in_order(self, queries: np.ndarray, positions: np.ndarray, threads: int) -> np.ndarray:
        """Sort the queries by their nearest block, so that adjacent ones read the same memory."""
        if len(positions) <= LEAF or len(self.nodes.frames) <= _BLOCKS_IN_CACHE:
            return positions

        def homes(part: slice) -> np.ndarray:
            return self._located(
                queries.take(positions[part], axis=0), Wanted(0), np.empty((0, 0), np.int64)
            ).homes

        parts = batches(len(positions), queries.shape[1] + PANEL, _CELLS_PER_TASK // 16)
        return positions[self._by_home(np.concatenate(run_all(homes, parts, threads)))]

    def _by_home(self, homes: np.ndarray) -> np.ndarray:
        # NumPy sorts 16 bits by radix. With more blocks than that, adjacent ones share a key.
        shift = max(len(self.nodes.frames).bit_length() - 16, 0)
        return np.argsort((homes >> shift).astype(np.uint16), kind="stable")

    def _located(self, queries: np.ndarray, wanted: Wanted, buffers: np.ndarray) -> Queries:
        """Return the queries as the kernels take them, with the nearest block of each."""
        count, coarse, rotation, book = (
            len(queries),
            self.coarse,
            self.coding.rotation,
            self.codebook,
        )
        cells = rotation.rotated(Points(queries)) if rotation else queries
        coordinates = np.zeros((count, rounded_up(cells.shape[1], PANEL)))
        coordinates[:, : cells.shape[1]] = cells
        # Only the Gower distance has caps that differ from query to query.
        caps = np.array(
            coarse.query_caps(queries if coarse.norm == CAPPED_L1 else queries[:1]), order="C"
        )
        has_singles = len(self.exact.single_factors) and len(buffers)
        with np.errstate(over="ignore"):
            singles = queries[: count if has_singles else 0].astype(np.float32)
        located = Queries(
            np.require(queries, requirements=["C", "W"]),
            singles if has_singles and np.array_equal(singles, queries) else singles[:0],
            coordinates,
            quantizer.in_columns(queries, book.arranged)
            if book.layout[1] < book.layout[2] and len(buffers)
            else coordinates,
            caps,
            quantizer.in_columns(caps[: len(buffers)], book.columns),
            rotation.errors(queries) if rotation and wanted.size else np.zeros(count),
            wanted.stops_among(self.n_points, count),
            wanted.filter,
            np.zeros(count, np.int64),
            np.empty((count, len(self.nodes.branch_boxes) * PANEL)),
            np.empty((count, PANEL)),
            buffers,
        )
        if not self.coding.is_flat:
            traversal.locate(coarse.norm, self.nodes, located)
        return located

    def candidates(self, queries: np.ndarray, wanted: Wanted) -> Candidates:
        coarse, book, count, radii = self.coarse, self.codebook, len(queries), wanted.radii
        power = 2 if coarse.norm == L2 else 1
        if radii is not None:
            with np.errstate(over="ignore"):
                radii = coarse.coarse_radii(queries, radii) ** power
        located = self._located(queries, wanted, new_buffers(count, wanted.quota, radii))
        if wanted.floors is not None:
            slack = coarse.coarse_radii(queries, wanted.floors) * (-1.0 if power == 2 else 1.0)
            located.buffers[:, SLACK] = slack.view(np.int64)
        # Only a blank or an unseen level gives a number a cap, so most tables need none.
        norm, numbers, pairs, capped = book.layout
        if norm == CAPPED_L1 and not capped and np.isinf(located.caps[:, ~coarse.categories]).all():
            book = book._replace(layout=(L1, numbers, pairs, 0))
        exact = self.exact if self.coding.is_flat else self.exact._replace(weights=wanted.weights)
        guesses = self.coding.is_flat and radii is None and wanted.size < self.n_points
        scratch = new_scratch(book, self.nodes, located)
        traversal.search(
            book,
            self.nodes,
            self.points.stored,
            exact,
            located,
            scratch,
            wanted.quota,
            guesses,
            self._by_home(located.homes),
        )
        self.work += scratch.work
        points, bounds = read_buffers(located.buffers, wanted)
        # The verifier adds the same terms in another order.
        bounds = (np.sqrt(bounds) if power == 2 else bounds) * (1 - 1e-12)
        true_bounds = coarse.lower_bounds(queries, bounds)
        true_bounds[np.isnan(bounds) | (true_bounds == 0) & (bounds > 0)] = np.nan
        return Candidates(points, true_bounds)


def _in_panels(boxes: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Return boxes in panels, and the box around each panel.

    A box is its lowest cells, its highest cells, the least cost of a blank in each column, and the
    number of its first point. Padding has no first point.
    """
    padded = padded_rows(boxes, PANEL).copy()
    padded[len(boxes) :, -1] = np.inf
    panels = padded.reshape(-1, PANEL, boxes.shape[1])
    around = panels.min(axis=1)
    around[:, width : 2 * width] = panels[..., width : 2 * width].max(axis=1)
    return np.ascontiguousarray(panels.transpose(0, 2, 1)).reshape(len(panels), -1), around


@inlined
def _transpose(rows: Pointer, stride: int, count: int, lines: Pointer) -> None:
    for j in range(count):
        for i in range(LEAF):
            lines[j * LEAF + i] = rows[i * stride + j]


@inlined
def _bound_codes(codes: Pointer, stride: int, count: int, lows: Pointer, highs: Pointer) -> None:
    """Write the lowest and the highest of a leaf's codes, into the lines of its block's boxes.

    Blanks are left out, since their code would stretch a box very far. The bound stays true,
    because a blank costs its cap, and a box takes its points' lowest cap.
    """
    for j in range(count):
        low, high = 2**15 - 1, -(2**15)
        for i in range(LEAF):
            code = codes[i * stride + j]
            low, high = min(low, code), max(high, code if code != BLANK_CODE else -(2**15))
        place = (j >> 1) * 2 * LEAF + (j & 1)
        lows[place], highs[place] = low, high


@kernel
def _encode_blocks(
    book: Codebook,
    table: Stored,
    order: IntTable,
    all_blank_costs: Floats,
    frames: FloatTable,
    leaves: IntTable,
    leaf_boxes: IntTable,
    boxes: FloatTable,
    rows: FloatTable,
    cell_scratch: FloatTable,
    scratch: IntTable,
) -> None:
    """Fill some blocks' leaves and boxes, and complete their frames. `order` has a row a leaf."""
    (_, numbers, pairs, capped), columns, arranged = (
        book.layout,
        at(book.columns, 0),
        at(book.arranged, 0),
    )
    padded, stride, n_boxed = rows.shape[1], scratch.shape[1], boxes.shape[1] // 3
    box_lines, blank_costs = leaf_boxes.shape[1] // (2 * LEAF), at(all_blank_costs, 0)
    steps, cells, caps = row_of(cell_scratch, 0), row_of(cell_scratch, 1), row_of(cell_scratch, 2)
    for leaf in range(len(leaves)):
        block, own = leaf // LEAF, at(order, leaf * LEAF)
        frame, box = at(frames, block * frames.shape[1]), at(boxes, block * 3 * n_boxed)
        for i in range(LEAF):
            ahead = min(leaf * LEAF + i + 1 + 256 // padded, len(leaves) * LEAF - 1)
            prefetch_row(table, max(at(order, ahead)[0], 0), 4096)
            widen_row(
                table, np.int64(own[i] if own[i] >= 0 else own[0]), at(rows, i * padded), padded
            )
        longest = worst = 0.0
        for i in range(LEAF):
            row, codes = at(rows, i * padded), at(scratch, i * stride)
            for j in range(len(book.arranged) if pairs > numbers else 0):
                cells[j] = row[arranged[j]] if arranged[j] >= 0 else 0.0
            squares, moved = quantizer.encode(
                book, cells if pairs > numbers else row, frame, book.radius, steps, codes
            )
            longest, worst = max(longest, squares), max(worst, moved)
            if book.is_expanded:
                quantizer.expand(codes, pairs, 1)
            for j in range(2 * capped):
                is_capped = columns[j] >= 0 and row[columns[j]] != row[columns[j]]
                caps[j] = blank_costs[columns[j]] if is_capped else np.inf
            quantizer.encode_caps(caps, 2 * capped, frame[GAIN], at(codes, pairs))
        frame[LONGEST] = max(frame[LONGEST], longest)
        frame[ERROR] = max(frame[ERROR], quantizer.error_of(book, worst))
        for j in range(0, n_boxed, PANEL):
            low, high = load(at(box, j)), load(at(box, n_boxed + j))
            for i in range(LEAF):
                x = load(at(rows, i * padded + j))
                low, high = smaller(x, low), larger(x, high)
            store(at(box, j), low)
            store(at(box, n_boxed + j), high)
            for i in range(LEAF if capped else 0):
                costs, x = at(box, 2 * n_boxed + j), load(at(rows, i * padded + j))
                store(costs, where(is_blank(x), load(at(blank_costs, j)), load(costs)))
        lows, codes = at(leaf_boxes, block * leaf_boxes.shape[1] + leaf % LEAF), at(scratch, 0)
        highs = as_int16(at(lows, box_lines * LEAF))
        _bound_codes(as_int16(codes), 2 * stride, 2 * box_lines, as_int16(lows), highs)
        if book.in_bytes:
            codes = at(scratch, LEAF * stride)
            for i in range(LEAF):
                quantizer.as_bytes(at(scratch, i * stride), book, False, at(codes, i * stride))
        _transpose(codes, stride, leaves.shape[1] // LEAF, at(leaves, leaf * leaves.shape[1]))
