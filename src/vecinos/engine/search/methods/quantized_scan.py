"""The quantised scan, which compares every point with every query on integer codes.

A register holds twice as many int16 as float32, and one instruction multiplies and adds them.
Integer sums are exact, so the only error is the quantiser's rounding, which has a known bound.
Bytes are twice as fast again, but too coarse to use alone, so `filtered_scan` refines their result.
"""

import numpy as np

from vecinos.engine.distances.base import CAPPED_L1, L1, L2, MAX_NORM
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
from vecinos.engine.search.methods.integer_loops import Layout
from vecinos.engine.search.methods.quantizer import MAX_BYTE_CODE, Codebook, Quantized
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
    load_queries,
    load_tile,
    minimum,
    rows_below,
    second_of_pair,
    store_tile,
    zero_tile,
)

# Points are scanned in blocks that stay in the L1 cache while every query is compared with them.
_PAIRS_PER_BLOCK, _MAX_PANELS_PER_BLOCK = 4096, 24
_PAIRS_PER_TASK = 2**16  # A thread encodes this many pairs of codes at a time.
_TILE_SIZE = TILE_QUERIES * TILE_ROWS
_BYTES = -1  # This takes the place of the norm in the layout of a byte scan.

# These are the planner's estimates. A pair with points' caps costs a third more, and each
# candidate beyond `_SHORT_LIST` costs half as much as the first ones.
_NS_PER_PAIR = {L2: 0.026, L1: 0.045, MAX_NORM: 0.04, CAPPED_L1: 0.048}
_NS_PER_CANDIDATE, _SHORT_LIST = 110, 128


class QuantizedScan(SearchMethod):
    """The points' int16 codes, laid out in panels.

    `order` must be a random permutation of the points. The scan relies on it to guess a query's
    final threshold from the first few panels.
    """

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

        parts = slices(len(padded), rounded_up(_PAIRS_PER_TASK // lines + 1, panel_rows))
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
        """Ask for more spare candidates than a tree does, since the scan guesses its thresholds."""
        return depth + depth // 8 + 4

    def candidates(
        self, queries: np.ndarray, size: int, radii: np.ndarray | None = None
    ) -> Candidates:
        coarse = self.codebook.coarse
        coarse_radii = None if radii is None else coarse.coarse_radii(radii)
        points, bounds = self.ranked(queries, size, coarse_radii, with_every_bound=False)
        return Candidates(points, coarse.lower_bounds(queries, bounds[:, -1]))

    def ranked(
        self,
        queries: np.ndarray,
        size: int,
        coarse_radii: np.ndarray | None = None,
        with_every_bound: bool = True,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each query's candidates, and lower bounds on their coarse distances.

        The bounds have a column for each candidate, and a last one for all other points. In a
        radius search, or without `with_every_bound`, there is only that last column.
        """
        count = len(queries)
        found, layout = self.codebook.encode_queries(padded_rows(queries, TILE_QUERIES))
        quantizer, error, thresholds = self.codebook.quantizer, self.error + found.error, None
        if coarse_radii is not None:
            limits = quantizer.scores_beyond(padded_rows(coarse_radii, TILE_QUERIES), error)
            thresholds = self._from_quantizer_scores(limits)
        buffers = new_buffers(len(found.codes), size, thresholds)
        tiles = aligned_zeros((_MAX_PANELS_PER_BLOCK + 3, _TILE_SIZE), np.int32)
        scratch = np.empty(3 * TILE_QUERIES + TILE_ROWS, np.int64)
        layout, cells, squares = self._kernel_arguments(found, layout)
        _scan(layout, self.panels, self.order, cells, squares, size, buffers, tiles, scratch)
        scores = buffers[:count, THRESHOLD, None]
        if with_every_bound and coarse_radii is None:
            keys = sorted_keys(buffers[:count], size)
            points, scores = keys.astype(np.int32), np.hstack([keys >> 32, scores])
        else:
            points = listed_points(buffers[:count], size, by_number=coarse_radii is not None)
        return points, quantizer.lower_bounds(self._to_quantizer_scores(scores), error)

    def _kernel_arguments(
        self, found: Quantized, layout: Layout
    ) -> tuple[Layout, np.ndarray, np.ndarray]:
        """Return the layout, the queries and their |q|^2 terms, in the form that `_scan` takes."""
        norm, numbers, _, _ = layout
        if norm == L2:
            found.codes[:, : 2 * numbers] *= -2
        return layout, found.codes.view(np.int32), found.squares * (norm == L2)

    def _to_quantizer_scores(self, scores: np.ndarray) -> np.ndarray:
        """Convert this scan's scores to those that the quantiser expects, rounding down."""
        return scores

    def _from_quantizer_scores(self, scores: np.ndarray) -> np.ndarray:
        """Convert the quantiser's scores to this scan's, rounding up."""
        return scores


class ByteScan(QuantizedScan):
    """The scan on byte codes, for the Euclidean distance.

    A score is half the squared distance, |x|^2 / 2 - q.x + |q|^2 / 2, with both halves rounded up.
    It is held in 16 bits. A score that wraps round becomes lower, and so is still a lower bound.

    The processor can only multiply unsigned bytes by signed ones. So the points' codes are shifted
    up by `MAX_BYTE_CODE`, and the query's own term cancels the shift.
    """

    points_per_element = 2

    def _kernel_arguments(
        self, found: Quantized, layout: Layout
    ) -> tuple[Layout, np.ndarray, np.ndarray]:
        own_terms = (found.squares + 1 >> 1) + MAX_BYTE_CODE * found.codes.sum(axis=1)
        pairs = (-found.codes).astype(np.int8).view(np.uint16)
        # Multiplying by 0x10001 copies each 16 bits to both halves of an int32, one for each point.
        cells = np.column_stack([pairs, own_terms & 0xFFFF]).astype(np.uint32) * 0x10001
        return (_BYTES, *layout[1:]), cells.view(np.int32), 0 * found.squares

    def _to_quantizer_scores(self, scores: np.ndarray) -> np.ndarray:
        return 2 * np.maximum(scores - 1, 0)

    def _from_quantizer_scores(self, scores: np.ndarray) -> np.ndarray:
        return scores // 2 + 2


@kernel
def _pack(pairs: IntTable, squares: Ints, as_bytes: bool, panels: IntTable) -> None:
    """Transpose points into panels. If a panel has one more line, it gets their sums of squares.

    With `as_bytes` a panel holds twice as many points: the first `TILE_ROWS` in the lower halves of
    its elements, and the next in the upper halves.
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
    """Pack a pair of int16 into two bytes, shifting each up so that it is not negative."""
    return pair + MAX_BYTE_CODE & 0xFF | ((pair >> 16) + MAX_BYTE_CODE & 0xFF) << 8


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
    """Score every point against every query, and collect each query's candidates in its buffer.

    The panels are taken a block at a time, and the queries in groups of `TILE_QUERIES`. Each
    query's threshold is subtracted from its scores in advance, through `bias`, so a point is a
    candidate, or *hit*, exactly if its element is negative. One test of signs then covers a tile.

    The loop over a block only stores the tiles and notes which have hits, so it has no branch to
    mispredict. `_offer_tiles` reads them afterwards. `tiles` has room for a block's tiles, for two
    more of scratch space, and for the biases.
    """
    norm, pairs, stride, zero = layout[0], layout[2], all_queries.shape[1], zero_tile()
    block = min(_PAIRS_PER_BLOCK // panels.shape[1] + 1, _MAX_PANELS_PER_BLOCK)
    one, last = np.int64(1), 0
    bias = at(tiles, (_MAX_PANELS_PER_BLOCK + 2) * _TILE_SIZE)
    # Until a query has a threshold, every point is a hit. For short lists, the first block is used
    # to guess one. Otherwise the blocks start small and double, so that a threshold is set early.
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
                n_panels_for_guess = last if guesses and not first else 0
                _offer_tiles(
                    block_found, own, buffers.shape[1], keep, n_panels_for_guess, at(scratch, 0)
                )


@inlined
def _guessed_threshold(lines: Pointer, keep: int, scratch: Pointer) -> int:
    """Return a threshold that at least `keep` points are below, and usually few more.

    `lines` holds the least score that each lane saw in the first block. Those belong to different
    points, so the one at rank `keep` will do.
    """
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
    n_panels_for_guess: int,
    hits: Pointer,
) -> None:
    """Offer to the buffers each point of a block whose score is below its query's threshold.

    `found` holds the stored tiles, a bit mask of those with hits, the number of the block's first
    panel, whether the scan is of bytes, and the points' order. The tiles hold the scores less the
    thresholds at the start of the block, or for bytes the scores themselves.

    Hits are rare and unpredictable, so testing each tile, query and row would mispredict branches.
    The loops walk the set bits of masks instead.
    """
    tiles, with_hits, first_panel, are_bytes, order = found
    halves, offsets = at(tiles, _MAX_PANELS_PER_BLOCK * _TILE_SIZE), at(hits, 2 * TILE_QUERIES)
    if n_panels_for_guess:
        least = load_tile(tiles)
        for panel in range(1, n_panels_for_guess):
            least = minimum(least, load_tile(at(tiles, panel * _TILE_SIZE)))
        store_tile(halves, least)
    for q in range(TILE_QUERIES):
        threshold = at(buffers, q * stride + THRESHOLD)
        offsets[q] = 0 if are_bytes else threshold[0]
        if n_panels_for_guess:
            line, spare = at(halves, q * TILE_ROWS), at(offsets, TILE_QUERIES)
            threshold[0] += min(_guessed_threshold(line, keep, spare), 0)
    while with_hits:
        panel = lowest_bit(with_hits)
        with_hits &= with_hits - 1
        tile, first, lines = at(tiles, panel * _TILE_SIZE), (first_panel + panel) * TILE_ROWS, 0
        if are_bytes:  # Split the two points of each element into two tiles.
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
                if order[start + lane] >= 0:  # Padding has the number -1.
                    score = tile[line * TILE_ROWS + lane] + offsets[q]
                    offer(at(buffers, q * stride), score, order[start + lane], keep)
