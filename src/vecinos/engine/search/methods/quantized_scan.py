"""The quantised scan: every point against every query, on integer codes of the coarse metric.

A register holds twice as many int16 as float32, and one instruction multiplies and adds them.
Integer sums are exact, so the only error is the quantiser's rounding, which has a known bound.
Bytes are twice as fast again, and too coarse to stand alone: see `filtered_scan`.
"""

import numpy as np

from vecinos.engine.distances.coarse import CAPPED_L1, L1, L2, MAX_NORM
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import (
    THRESHOLD,
    Candidates,
    SearchMethod,
    listed_points,
    new_buffers,
    offer,
    quickselect,
    sorted_keys,
    with_padding,
)
from vecinos.engine.search.methods import integer_loops
from vecinos.engine.search.methods.codebook import Codebook
from vecinos.engine.search.methods.integer_loops import Layout
from vecinos.engine.search.methods.quantizer import LARGEST_BYTE, Quantized
from vecinos.engine.search.threads import run_all, slices
from vecinos.engine.simd.compiler import (
    Ints,
    IntTable,
    Longs,
    LongTable,
    Pointer,
    inlined,
    kernel,
    subroutine,
)
from vecinos.engine.simd.layout import aligned_zeros, padded_rows, rounded_up
from vecinos.engine.simd.scalars import at, lowest_bit
from vecinos.engine.simd.tiles import (
    TILE_QUERIES,
    TILE_ROWS,
    add,
    any_negative,
    first_of_pair,
    least_of_pairs,
    lesser,
    load_queries,
    load_tile,
    rows_below,
    second_of_pair,
    store_tile,
    zero_tile,
)

_BLOCK_PAIRS = 4096  # points are scanned in blocks that stay in the L1 cache
_MOST_PANELS = 24  # in a block
_TILE_SIZE = TILE_QUERIES * TILE_ROWS
_BYTES = -1  # in place of a layout's norm
_NS_PER_PAIR = {
    L2: 0.026,
    L1: 0.045,
    MAX_NORM: 0.04,
    CAPPED_L1: 0.048,
}  # and a third more with caps
_NS_PER_CANDIDATE, _SHORT_LIST = 110, 128  # each further candidate costs half


class QuantizedScan(SearchMethod):
    """`order` is a random permutation of the points."""

    points_per_element = 1

    def __init__(self, codebook: Codebook, points: Points, order: np.ndarray, threads: int) -> None:
        self.codebook = codebook
        norm, _, pairs, capped = codebook.layout
        panel_rows, lines = TILE_ROWS * self.points_per_element, pairs + capped + (norm == L2)
        padded, self.order = padded_rows(order, panel_rows), with_padding(order, panel_rows)
        self.panels = aligned_zeros((len(padded) // panel_rows, lines * TILE_ROWS), np.int32)

        def pack(part: slice) -> float:
            codes, squares, error = codebook.encode_points(points, padded[part])
            panels = self.panels[part.start // panel_rows : part.stop // panel_rows]
            _pack(codes.view(np.int32), squares, self.points_per_element == 2, panels)
            return error

        parts = slices(len(padded), rounded_up(2**16 // lines + 1, panel_rows))
        self.error = max(run_all(pack, parts, threads))

    @classmethod
    def cost_of(cls, layout: Layout, n_points: int, size: float) -> float:
        norm, _, pairs, capped = layout
        per_point = (pairs + capped / 3 + 2) * _NS_PER_PAIR[norm]
        scanning = n_points * per_point / cls.points_per_element
        return scanning + ((size + min(size, _SHORT_LIST)) / 2 + 8) * _NS_PER_CANDIDATE

    def cost(self, size: int) -> float:
        return self.cost_of(self.codebook.layout, len(self.order), size)

    def first_size(self, depth: int) -> int:
        """The scan guesses its thresholds, so it needs more spares than a tree."""
        return depth + depth // 8 + 4

    def candidates(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> Candidates:
        coarse = self.codebook.coarse
        reach = None if radii is None else coarse.reach(radii)
        points, bounds = self.ranked(queries, size, reach, with_every_bound=False)
        return Candidates(points, coarse.lower_bounds(queries, bounds[:, -1]))

    def ranked(
        self,
        queries: np.ndarray,
        size: int,
        reach: np.ndarray | None = None,
        with_every_bound: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """The candidates, and the least coarse distance of each and then of all other points.

        With `reach`, the coarse distances of a radius search, only the last of those is given.
        """
        count = len(queries)
        found, layout = self.codebook.encode_queries(padded_rows(queries, TILE_QUERIES))
        quantizer, error, thresholds = self.codebook.quantizer, self.error + found.error, None
        if reach is not None:
            squared = quantizer.scores_beyond(padded_rows(reach, TILE_QUERIES), error)
            thresholds = self._unsquared(squared)
        buffers = new_buffers(len(found.codes), size, thresholds)
        tiles = aligned_zeros((_MOST_PANELS + 3, _TILE_SIZE), np.int32)
        scratch = np.empty(3 * TILE_QUERIES + TILE_ROWS, np.int64)
        layout, cells, squares = self._prepared(found, layout)
        _scan(layout, self.panels, self.order, cells, squares, size, buffers, tiles, scratch)
        scores = buffers[:count, THRESHOLD, None]
        if with_every_bound and reach is None:
            keys = sorted_keys(buffers[:count], size)
            points, scores = keys.astype(np.int32), np.hstack([keys >> 32, scores])
        else:
            points = listed_points(buffers[:count], size, by_number=reach is not None)
        return points, quantizer.lower_bounds(self._squared(scores), error)

    def _prepared(self, found: Quantized, layout: Layout) -> tuple[Layout, np.ndarray, np.ndarray]:
        """For the kernel: the layout, the queries, and what their scores start from."""
        norm, numbers, _, _ = layout
        if norm == L2:
            found.codes[:, : 2 * numbers] *= -2
        return layout, found.codes.view(np.int32), found.squares * (norm == L2)

    def _squared(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def _unsquared(self, squared: np.ndarray) -> np.ndarray:
        return squared


class ByteScan(QuantizedScan):
    """For a Euclidean codebook of bytes. A score is |x|^2 / 2 - q.x + |q|^2 / 2, rounded up twice.

    The processor multiplies unsigned by signed bytes, so points are moved up by `LARGEST_BYTE`, and
    the query's term makes up for it. A score that wraps round is lower, and so still a bound.
    """

    points_per_element = 2

    def _prepared(self, found: Quantized, layout: Layout) -> tuple[Layout, np.ndarray, np.ndarray]:
        own_terms = (found.squares + 1 >> 1) + LARGEST_BYTE * found.codes.sum(axis=1)
        pairs = (-found.codes).astype(np.int8).view(np.uint16)
        cells = np.column_stack([pairs, own_terms & 0xFFFF]).astype(np.uint32) * 0x10001
        return (_BYTES, *layout[1:]), cells.view(np.int32), 0 * found.squares

    def _squared(self, scores: np.ndarray) -> np.ndarray:
        return 2 * np.maximum(scores - 1, 0)

    def _unsquared(self, squared: np.ndarray) -> np.ndarray:
        return squared // 2 + 2


@kernel
def _pack(pairs: IntTable, squares: Ints, as_bytes: bool, panels: IntTable) -> None:
    """Lay points out in panels, with their squares in the last line if there is one to spare.

    As bytes, the first halves of the elements hold `TILE_ROWS` points, and the second the next.
    """
    width, n_rows = pairs.shape[1], TILE_ROWS * (1 + as_bytes)
    for panel in range(len(panels)):
        first, lines = panel * n_rows, at(panels, panel * panels.shape[1])
        for j in range(width):
            cells, line = at(pairs, first * width + j), at(lines, j * TILE_ROWS)
            for i in range(TILE_ROWS):
                line[i] = cells[i * width]
            for i in range(TILE_ROWS if as_bytes else 0):
                line[i] = _two_bytes(line[i]) | _two_bytes(cells[(TILE_ROWS + i) * width]) << 16
        own, line = at(squares, first), at(lines, width * TILE_ROWS)
        for i in range(TILE_ROWS if panels.shape[1] > width * TILE_ROWS else 0):
            if as_bytes:
                line[i] = own[i] + 1 >> 1 & 0xFFFF | own[TILE_ROWS + i] + 1 >> 1 << 16
            else:
                line[i] = own[i]


@inlined
def _two_bytes(pair: int) -> int:
    """Of a pair of int16, each moved up so that it is not negative."""
    return pair + LARGEST_BYTE & 0xFF | ((pair >> 16) + LARGEST_BYTE & 0xFF) << 8


@kernel
def _scan(
    layout: Layout,
    panels: IntTable,
    order: Ints,
    all_queries: IntTable,
    squares: Ints,
    size: int,
    buffers: LongTable,
    tiles: IntTable,
    scratch: Longs,
) -> None:
    """Each group of queries takes a block of panels at its present thresholds.

    A query's bias subtracts its threshold, so one test of signs finds any candidate in a tile. The
    tiles are looked into only when the block ends, so that its loop has no branch to mispredict.
    """
    norm, pairs, stride, zero = layout[0], layout[2], all_queries.shape[1], zero_tile()
    block, one, last = min(_BLOCK_PAIRS // panels.shape[1] + 1, _MOST_PANELS), np.int64(1), 0
    bias = at(tiles, (_MOST_PANELS + 2) * _TILE_SIZE)
    # Without a guess at the thresholds, blocks start small, since all of the first are hits.
    guesses = size < TILE_ROWS and norm != _BYTES
    while last < len(panels):
        first, last = last, min(last + (block if guesses else min(last + 1, block)), len(panels))
        # The points are shuffled, so the first tenth of them holds about a tenth of the final
        # candidates, and so on. Keeping few more than that makes the threshold fall early. If
        # the guess is too low, the lower bound is still true, and the query is searched again.
        expected = size * last / len(panels)
        keep = min(size, int(expected + 1.7 * np.sqrt(expected)) + 3)
        for group in range(0, len(all_queries), TILE_QUERIES):
            queries, own = at(all_queries, group * stride), at(buffers, group * buffers.shape[1])
            for q in range(TILE_QUERIES):
                bias[q] = at(squares, group)[q] - own[q * buffers.shape[1] + THRESHOLD]
            with_hits = 0  # a bit for each panel
            for panel in range(first, last):
                points = at(panels, panel * panels.shape[1])
                if norm == _BYTES:
                    found = integer_loops.halved_squared_l2(zero, points, queries, stride, pairs)
                    excess = add(least_of_pairs(found), load_queries(zero, bias, one))
                elif norm == L2:
                    found = load_queries(zero, bias, one)
                    found = excess = integer_loops.add_squared_l2(
                        found, layout, points, queries, stride
                    )
                else:
                    found = integer_loops.scores(zero, layout, points, 0, queries, stride)
                    found = excess = add(found, load_queries(zero, bias, one))
                store_tile(at(tiles, (panel - first) * _TILE_SIZE), found)
                with_hits |= any_negative(excess) << panel - first
            if with_hits:
                block_found = at(tiles, 0), with_hits, first, norm == _BYTES, at(order, 0)
                n_guessed_from = last if guesses and not first else 0
                _offer_tiles(
                    block_found, own, buffers.shape[1], keep, n_guessed_from, at(scratch, 0)
                )


@inlined
def _guessed_threshold(lines: Pointer, keep: int, scratch: Pointer) -> int:
    """From the least score of each lane: one that `keep` points are below, and few more."""
    for lane in range(TILE_ROWS):
        scratch[lane] = np.int64(lines[lane]) << 32 | lane
    quickselect(scratch, np.int64(TILE_ROWS), keep)
    return scratch[keep] >> 32


@subroutine
def _offer_tiles(
    found: tuple[Pointer, int, int, bool, Pointer],
    buffers: Pointer,
    stride: int,
    keep: int,
    n_guessed_from: int,
    hits: Pointer,
) -> None:
    """Offer each point whose score was below its query's threshold.

    The tiles hold the scores less those thresholds, or for bytes the scores themselves. Masks of
    bits say which tiles, queries and rows to visit, since a test of each would be mispredicted.
    """
    tiles, with_hits, first_panel, are_bytes, order = found
    halves, offsets = at(tiles, _MOST_PANELS * _TILE_SIZE), at(hits, 2 * TILE_QUERIES)
    if n_guessed_from:
        least = load_tile(tiles)
        for panel in range(1, n_guessed_from):
            least = lesser(least, load_tile(at(tiles, panel * _TILE_SIZE)))
        store_tile(halves, least)
    for q in range(TILE_QUERIES):
        threshold = at(buffers, q * stride + THRESHOLD)
        offsets[q] = 0 if are_bytes else threshold[0]
        if n_guessed_from:
            line, spare = at(halves, q * TILE_ROWS), at(offsets, TILE_QUERIES)
            threshold[0] += min(_guessed_threshold(line, keep, spare), 0)
    while with_hits:
        panel = lowest_bit(with_hits)
        with_hits &= with_hits - 1
        tile, first, lines = at(tiles, panel * _TILE_SIZE), (first_panel + panel) * TILE_ROWS, 0
        if are_bytes:
            store_tile(halves, first_of_pair(load_tile(tile)))
            store_tile(at(halves, _TILE_SIZE), second_of_pair(load_tile(tile)))
            tile, first = halves, 2 * first
        for half in range(1 + are_bytes):
            for q in range(TILE_QUERIES):
                line, limit = half * TILE_QUERIES + q, buffers[q * stride + THRESHOLD] - offsets[q]
                hits[line] = rows_below(at(tile, line * TILE_ROWS), limit)
                lines |= (hits[line] != 0) << line
        while lines:
            line = lowest_bit(lines)
            lines &= lines - 1
            half = line >= TILE_QUERIES
            q, rows, start = line - half * TILE_QUERIES, hits[line], first + half * TILE_ROWS
            while rows:
                lane = lowest_bit(rows)
                rows &= rows - 1
                if order[start + lane] >= 0:  # and not padding
                    score = tile[line * TILE_ROWS + lane] + offsets[q]
                    offer(at(buffers, q * stride), score, order[start + lane], keep)
