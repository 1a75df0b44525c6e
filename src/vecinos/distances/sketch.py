"""Sketches: plain coordinates whose distance never exceeds the true one.

The screen rounds a sketch to 16-bit integers and compares a tile of queries with a tile of
rows at a time. The four integer steps are here; each returns the tile's scores plus `bias`.
"""

from dataclasses import dataclass

import numpy as np

from vecinos.simd.compiler import Pointer, inlined
from vecinos.simd.scalars import at
from vecinos.simd.tiles import (
    TILE_QUERIES,
    TILE_ROWS,
    add,
    load_queries,
    load_rows,
    max_of_pair,
    pair_add,
    pair_dot,
    pair_gap,
    pair_max,
    pair_min,
    sum_of_pair,
    zero_tile,
)

SQUARES, GAPS, CAPPED_GAPS, LARGEST_GAP = range(4)


@dataclass(frozen=True)
class Sketch:
    """Coordinates to be multiplied by `factors` and compared by `step`.

    `typical` is about how far apart neighbours are, in that comparison.
    """

    step: int
    factors: np.ndarray
    typical: float

    def coordinates(self, points: np.ndarray) -> np.ndarray:
        return points

    def row_caps(self, points: np.ndarray) -> np.ndarray:
        """For CAPPED_GAPS: the most that each cell of a training row can add."""
        raise NotImplementedError

    def query_caps(self, points: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def floors(self, queries: np.ndarray, bounds: np.ndarray) -> np.ndarray:
        """The least true distance of a row whose sketch is `bounds` or more from each query."""
        raise NotImplementedError


@inlined
def squares(rows: Pointer, queries: Pointer, pairs: int, bias: Pointer) -> Pointer:
    """|x|^2 - 2 q.x. The rows end with |x|^2, queries hold -2 q, and the bias holds |q|^2."""
    total = add(load_rows(at(rows, pairs * TILE_ROWS)), load_queries(bias))
    for j in range(pairs):
        x, q = load_rows(at(rows, j * TILE_ROWS)), load_queries(at(queries, j * TILE_QUERIES))
        total = add(total, pair_dot(x, q))
    return total


@inlined
def gaps(rows: Pointer, queries: Pointer, pairs: int, bias: Pointer) -> Pointer:
    total = zero_tile()
    for j in range(pairs):
        x, q = load_rows(at(rows, j * TILE_ROWS)), load_queries(at(queries, j * TILE_QUERIES))
        total = pair_add(total, pair_gap(x, q))
    return add(sum_of_pair(total), load_queries(bias))


@inlined
def capped_gaps(rows: Pointer, queries: Pointer, pairs: int, bias: Pointer) -> Pointer:
    """Rows and queries hold their caps after their coordinates."""
    total = zero_tile()
    for j in range(pairs):
        x, q = load_rows(at(rows, j * TILE_ROWS)), load_queries(at(queries, j * TILE_QUERIES))
        gap = pair_min(pair_gap(x, q), load_rows(at(rows, (pairs + j) * TILE_ROWS)))
        total = pair_add(
            total, pair_min(gap, load_queries(at(queries, (pairs + j) * TILE_QUERIES)))
        )
    return add(sum_of_pair(total), load_queries(bias))


@inlined
def largest_gap(rows: Pointer, queries: Pointer, pairs: int, bias: Pointer) -> Pointer:
    total = zero_tile()
    for j in range(pairs):
        x, q = load_rows(at(rows, j * TILE_ROWS)), load_queries(at(queries, j * TILE_QUERIES))
        total = pair_max(total, pair_gap(x, q))
    return add(max_of_pair(total), load_queries(bias))


@inlined
def to_boxes(step: int, boxes: Pointer, queries: Pointer, pairs: int) -> Pointer:
    """The least score that a row within each box can have, under a step without caps.

    Boxes hold their lows and then their highs, and queries hold q itself.
    """
    total = zero_tile()
    for j in range(pairs):
        low, high = (
            load_rows(at(boxes, j * TILE_ROWS)),
            load_rows(at(boxes, (pairs + j) * TILE_ROWS)),
        )
        q = load_queries(at(queries, j * TILE_QUERIES))
        gap = pair_gap(pair_max(low, pair_min(high, q)), q)
        if step == SQUARES:
            total = add(total, pair_dot(gap, gap))
        elif step == GAPS:
            total = add(total, sum_of_pair(gap))
        else:
            total = pair_max(total, max_of_pair(gap))
    return total
