"""Building a tree's `Nodes`: ordering its points, fitting frames, and encoding leaves and boxes."""

import math

import numpy as np

from vecinos.engine.distances.base import CoarseMetric
from vecinos.engine.points import Points, Stored, prefetch_row, widen_row
from vecinos.engine.search.methods import quantizer
from vecinos.engine.search.methods.kd_order import Gaps, kd_order
from vecinos.engine.search.methods.quantizer import (
    BLANK_CODE,
    ERROR,
    GAIN,
    LONGEST,
    N_PROBES,
    Codebook,
)
from vecinos.engine.search.methods.tree_arrays import BLOCK, LEAF, Nodes
from vecinos.engine.search.threads import run_all, slices
from vecinos.engine.simd.compiler import Floats, FloatTable, IntTable, Pointer, inlined, kernel
from vecinos.engine.simd.lanes import PANEL, is_blank, larger, load, smaller, store, where
from vecinos.engine.simd.layout import aligned_zeros, padded_rows, rounded_up
from vecinos.engine.simd.scalars import as_int16, at, row_of

FLAT_PROBES = 128  # The one frame of a flat tree is fitted to this many points.
# A thread encodes at most about this many cells at a time, and at least this many blocks.
_CELLS_PER_TASK, _MIN_BLOCKS_PER_TASK = 2**20, 16
# A run of a flat tree's codes and points stays in the cache while every query searches it.
_BYTES_PER_RUN = 2**19


def build_nodes(
    table: Points,
    space: CoarseMetric,
    book: Codebook,
    n_boxed: int,
    blank_costs: np.ndarray,
    point_bytes: int,
    threads: int,
) -> Nodes:
    """Return the nodes of a tree whose boxes cover the first `n_boxed` columns: none if it is flat.

    `table` holds the points as the leaves will, so it is rotated if the tree is. A point that the
    search measures takes `point_bytes`.
    """
    count, n_blocks, is_flat = len(table), math.ceil(len(table) / BLOCK), not n_boxed
    gaps = Gaps.of(space.factors[:n_boxed], space.categories[:n_boxed])
    order = np.full(n_blocks * BLOCK, -1, np.int32)
    if is_flat:
        order[:count] = np.random.default_rng(0).permutation(count)
    else:
        order[:count] = kd_order(table, gaps, threads, LEAF)
    lines, box_lines = _line_counts(book, n_boxed, len(space.factors))
    leaves = aligned_zeros((math.ceil(count / LEAF), lines * LEAF), np.int32)
    leaf_boxes = aligned_zeros((n_blocks, (2 * box_lines + 1) * LEAF), np.int32)
    leaf_boxes[:, -LEAF:] = order.view(np.uint32).reshape(n_blocks, LEAF, LEAF).min(axis=2)
    boxes = np.empty((n_blocks, 3, rounded_up(n_boxed, PANEL)))
    boxes[:] = np.array([[np.inf], [-np.inf], [np.inf]])
    padded = rounded_up(table.width, PANEL)
    padded_costs = np.concatenate([blank_costs, np.full(padded, np.inf)])

    def fitted(places: np.ndarray) -> np.ndarray:
        cells = table[order[places.ravel()]][:, : len(space.factors)]
        return quantizer.fit_frames(book, space, blank_costs, cells.reshape(*places.shape, -1))

    shared = fitted(np.arange(min(count, FLAT_PROBES))[None]) if is_flat else None

    def encode(part: slice) -> np.ndarray:
        if shared is None:
            frames = fitted(_probes(part, count))
        else:
            frames = shared.repeat(part.stop - part.start, axis=0)
        own = slice(part.start * LEAF, part.stop * LEAF)
        _encode_blocks(
            book,
            table.stored,
            order.reshape(-1, LEAF)[own],
            padded_costs,
            frames,
            leaves[own],
            leaf_boxes[part],
            boxes[part].reshape(len(frames), boxes[0].size),
            aligned_zeros((LEAF, padded), np.float64),
            aligned_zeros((3, len(book.arranged)), np.float64),
            aligned_zeros((2 * LEAF, quantizer.room_for_codes(book)), np.int32),
        )
        return frames

    share = max(math.ceil(n_blocks / threads), _MIN_BLOCKS_PER_TASK)
    parts = slices(n_blocks, min(share, _CELLS_PER_TASK // (BLOCK * padded) + 1))
    frames = np.concatenate(run_all(encode, parts, threads))
    frames = frames.max(axis=0, keepdims=True) if is_flat else frames
    firsts = leaf_boxes[:, -LEAF:].view(np.uint32).min(axis=1)
    blocks = np.column_stack([boxes[..., :n_boxed].reshape(n_blocks, 3 * n_boxed), firsts])
    block_boxes, branches = _in_panels(blocks, n_boxed)
    branch_boxes, _ = _in_panels(branches, n_boxed)
    run = _BYTES_PER_RUN // (leaves[0].nbytes + LEAF * point_bytes) + 1 if is_flat else len(leaves)
    return Nodes(order, leaves, leaf_boxes, frames, block_boxes, branch_boxes, gaps.factors, run)


def _line_counts(book: Codebook, n_boxed: int, width: int) -> tuple[int, int]:
    """Return how many lines a leaf has, and how many hold either corner of the leaves' boxes."""
    _, numbers, pairs, capped = book.layout
    lines = pairs + capped + book.is_expanded
    if book.in_bytes:
        lines = (numbers + 1) // 2
        lines += math.ceil(lines / book.segment)
    return lines, n_boxed // 2 if n_boxed < width else pairs + capped


def _probes(blocks: slice, count: int) -> np.ndarray:
    """Return evenly spaced places within each of some blocks, in a tree of `count` points."""
    starts = BLOCK * np.arange(blocks.start, blocks.stop)[:, None]
    sizes = np.minimum(count - starts, BLOCK)
    return starts + (2 * np.arange(N_PROBES) + 1) * sizes // (2 * N_PROBES)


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
