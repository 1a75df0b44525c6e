"""The integer screen: every row against every query, on 16-bit sketches.

Integer sums are exact, so the only error is the grid's rounding, and that has a known bound.
A register holds twice as many int16 as float32, and one instruction multiplies and adds them.
"""

import numpy as np

from vecinos.distances import sketch as steps
from vecinos.distances.base import Distance
from vecinos.distances.measure import distance_matrix
from vecinos.distances.sketch import CAPPED_GAPS, GAPS, SQUARES, Sketch
from vecinos.search.grid import Grid
from vecinos.search.shortlist import (
    KEYS,
    LENGTH,
    LIMIT,
    NO_LIMIT,
    Shortlist,
    cut,
    listed_rows,
    new_buffers,
)
from vecinos.search.threads import run_all, slices
from vecinos.simd.compiler import Ints, IntTable, LongTable, Pointer, inlined, kernel, subroutine
from vecinos.simd.layout import aligned_zeros, rounded_up
from vecinos.simd.scalars import at, lowest_bit
from vecinos.simd.tiles import (
    TILE_QUERIES,
    TILE_ROWS,
    any_negative,
    negative_bits,
    store_tile,
)

_BLOCK_PAIRS = 4096  # rows are screened in blocks that stay in the L1 cache
_MOST_PANELS = 62  # in a block, which has a bit of an int64 for each
_SAMPLE, _PROBES = 1024, 16

# step, pairs, panels, n_rows; then the queries' groups, biases and buffers, and a tile of scratch
Work = tuple[int, int, IntTable, int, IntTable, Ints, LongTable, Ints]


class Screen:
    @classmethod
    def over(cls, distance: Distance, points: np.ndarray, threads: int) -> "Screen | None":
        """None where the distance has no sketch, or the rows give it no scale."""
        order = np.random.default_rng(0).permutation(len(points)).astype(np.int32)
        sample = points[order[:_SAMPLE]]
        apart = distance_matrix(distance, sample, sample[:_PROBES])
        np.fill_diagonal(apart, 0)
        typical = float(np.median(np.where(apart > 0, apart, np.inf).min(axis=1)))
        sketch = distance.sketch(typical) if 1e-100 < typical < 1e100 else None
        if sketch is None:
            return None
        grid = Grid.fitted(sketch, sketch.coordinates(sample))
        return cls(sketch, grid, points, cls._row_order(distance, points, order, threads), threads)

    @staticmethod
    def _row_order(
        distance: Distance, points: np.ndarray, shuffled: np.ndarray, threads: int
    ) -> np.ndarray:
        return shuffled

    def __init__(
        self, sketch: Sketch, grid: Grid, points: np.ndarray, order: np.ndarray, threads: int
    ) -> None:
        self.sketch, self.grid = sketch, grid
        self.order = np.append(order, np.int32(-1))  # so that padding maps to padding
        planes = self._encoded_rows(points[:1]).shape[1]
        count = rounded_up(len(points), TILE_ROWS)
        self.panels = aligned_zeros((count // TILE_ROWS, planes * TILE_ROWS), np.int32)
        self.cost = count * (planes + 2) * 0.03

        def pack(part: slice) -> None:
            rows = points.take(order.take(np.arange(part.start, part.stop), mode="clip"), axis=0)
            panels = slice(part.start // TILE_ROWS, part.stop // TILE_ROWS)
            self.panels[panels] = interleaved(self._encoded_rows(rows), TILE_ROWS)

        run_all(pack, slices(count, rounded_up(2**17 // planes + 1, TILE_ROWS)), threads)

    def _encoded_rows(self, points: np.ndarray) -> np.ndarray:
        pairs, norms = self.grid.pairs(self.sketch.coordinates(points))
        if self.sketch.step == SQUARES:
            return np.column_stack([pairs.view(np.int32), norms])
        if self.sketch.step == CAPPED_GAPS:
            pairs = np.hstack([pairs, self.grid.caps(self.sketch.row_caps(points))])
        return pairs.view(np.int32)

    def shortlist(self, queries: np.ndarray, size: int) -> Shortlist:
        sketch, count = self.sketch, len(queries)
        padded = queries.take(np.arange(rounded_up(count, TILE_QUERIES)), axis=0, mode="clip")
        pairs, norms = self.grid.pairs(sketch.coordinates(padded))
        cells = pairs
        biases = np.full(len(padded), -NO_LIMIT, np.int32)
        if sketch.step == SQUARES:
            cells = -2 * pairs
            biases += norms
        elif sketch.step == CAPPED_GAPS:
            cells = np.hstack([pairs, self.grid.caps(sketch.query_caps(padded))])
        groups = interleaved(cells.view(np.int32), TILE_QUERIES)
        buffers = new_buffers(len(padded), size)
        tile = aligned_zeros((TILE_QUERIES * TILE_ROWS,), np.int32)
        rows_side = sketch.step, pairs.shape[1] // 2, self.panels, len(self.order) - 1
        self._fill((*rows_side, groups, biases, buffers, tile), size, pairs)
        rows = self.order[listed_rows(buffers[:count], size)]
        limits = buffers[:count, LIMIT]
        apart = np.sqrt(limits) if sketch.step == SQUARES else limits
        return Shortlist(rows, sketch.floors(queries, self.grid.bounds(apart)))

    def _fill(self, work: Work, size: int, queries: np.ndarray) -> None:
        """Fill the buffers. `queries` are rounded to the grid."""
        _screen(work, size)


def interleaved(rows: np.ndarray, lanes: int) -> np.ndarray:
    """Each `lanes` rows as one line, column by column."""
    by_column = rows.reshape(-1, lanes, rows.shape[1]).transpose(0, 2, 1)
    return np.ascontiguousarray(by_column).reshape(len(by_column), -1)


@kernel
def _screen(
    work: Work,
    size: int,
) -> None:
    _, _, panels, _, groups, _, _, _ = work
    block = min(max(1, _BLOCK_PAIRS // panels.shape[1]), _MOST_PANELS)
    for first in range(0, len(panels), block):
        last = min(first + block, len(panels))
        # Rows come in random order, so the share seen so far holds about that share of the
        # final list. Keeping little more makes the limit fall early; a rare bad guess only
        # lowers the floor.
        expected = size * last / len(panels)
        keep = min(size, int(expected + 2 * np.sqrt(expected)) + 3)
        for group in range(len(groups)):
            compare_panels(work, group, first, (1 << last - first) - 1, keep)


@inlined
def compare_panels(
    work: Work,
    group: int,
    first: int,
    chosen: int,
    keep: int,
) -> None:
    """Offer a group of queries the panels after `first` whose bits are set in `chosen`.

    A query's bias includes minus its limit, so a score below the limit comes out negative.
    """
    step, pairs, panels, n_rows, groups, biases, buffers, tile = work
    queries, bias = at(groups, group * groups.shape[1]), at(biases, group * TILE_QUERIES)
    while chosen:
        panel = first + lowest_bit(chosen)
        chosen &= chosen - 1
        rows = at(panels, panel * panels.shape[1])
        if step == SQUARES:
            excess = steps.squares(rows, queries, pairs, bias)
        elif step == GAPS:
            excess = steps.gaps(rows, queries, pairs, bias)
        elif step == CAPPED_GAPS:
            excess = steps.capped_gaps(rows, queries, pairs, bias)
        else:
            excess = steps.largest_gap(rows, queries, pairs, bias)
        if any_negative(excess):
            store_tile(at(tile, 0), excess)
            room = buffers.shape[1]
            lists = at(buffers, group * TILE_QUERIES * room)
            _admit(at(tile, 0), panel * TILE_ROWS, n_rows, lists, room, bias, keep)


@subroutine
def _admit(
    excess: Pointer,
    first_row: int,
    n_rows: int,
    lists: Pointer,
    room: int,
    bias: Pointer,
    keep: int,
) -> None:
    for q in range(TILE_QUERIES):
        buffer, scores = at(lists, q * room), at(excess, q * TILE_ROWS)
        hits = negative_bits(scores)
        while hits:
            lane = lowest_bit(hits)
            hits &= hits - 1
            buffer[KEYS + buffer[LENGTH]] = scores[lane] + buffer[LIMIT] << 32 | first_row + lane
            buffer[LENGTH] += first_row + lane < n_rows
        if buffer[LENGTH] > keep + keep // 2 + 2:
            before = buffer[LIMIT]
            cut(buffer, keep)
            bias[q] += before - buffer[LIMIT]
