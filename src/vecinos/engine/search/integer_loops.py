"""The inner loops of the quantised scan: one tile of queries against one panel of points.

Coordinates are int16, two to an int32, so a point has `pairs` elements. Each loop but the last
returns, for every query and point of the tile, the integer distance plus that query's `bias`.
"""

from vecinos.engine.distances.coarse import L1, L2
from vecinos.engine.simd.compiler import Pointer, Registers, inlined
from vecinos.engine.simd.scalars import at
from vecinos.engine.simd.tiles import (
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


@inlined
def squared_l2(panel: Pointer, queries: Pointer, pairs: int, bias: Pointer) -> Registers:
    """|x|^2 - 2 q.x + |q|^2. Points end with |x|^2, queries hold -2 q, and the bias has |q|^2."""
    total = add(load_rows(at(panel, pairs * TILE_ROWS)), load_queries(bias))
    for j in range(pairs):
        x, q = load_rows(at(panel, j * TILE_ROWS)), load_queries(at(queries, j * TILE_QUERIES))
        total = add(total, pair_dot(x, q))
    return total


@inlined
def l1(panel: Pointer, queries: Pointer, pairs: int, bias: Pointer) -> Registers:
    """A sum that is too large saturates, and so is still a lower bound."""
    total = zero_tile()
    for j in range(pairs):
        x, q = load_rows(at(panel, j * TILE_ROWS)), load_queries(at(queries, j * TILE_QUERIES))
        total = pair_add(total, pair_gap(x, q))
    return add(sum_of_pair(total), load_queries(bias))


@inlined
def capped_l1(panel: Pointer, queries: Pointer, pairs: int, bias: Pointer) -> Registers:
    """Points and queries hold their caps after their coordinates. The lower cap applies."""
    total = zero_tile()
    for j in range(pairs):
        x, q = load_rows(at(panel, j * TILE_ROWS)), load_queries(at(queries, j * TILE_QUERIES))
        gap = pair_min(pair_gap(x, q), load_rows(at(panel, (pairs + j) * TILE_ROWS)))
        total = pair_add(
            total, pair_min(gap, load_queries(at(queries, (pairs + j) * TILE_QUERIES)))
        )
    return add(sum_of_pair(total), load_queries(bias))


@inlined
def max_norm(panel: Pointer, queries: Pointer, pairs: int, bias: Pointer) -> Registers:
    total = zero_tile()
    for j in range(pairs):
        x, q = load_rows(at(panel, j * TILE_ROWS)), load_queries(at(queries, j * TILE_QUERIES))
        total = pair_max(total, pair_gap(x, q))
    return add(max_of_pair(total), load_queries(bias))


@inlined
def distance_to_boxes(norm: int, boxes: Pointer, queries: Pointer, pairs: int) -> Registers:
    """The least integer distance that a point inside each box can have. Not for CAPPED_L1.

    Boxes hold their lows and then their highs. Queries hold q itself, even for L2.
    """
    total = zero_tile()
    for j in range(pairs):
        low = load_rows(at(boxes, j * TILE_ROWS))
        high = load_rows(at(boxes, (pairs + j) * TILE_ROWS))
        q = load_queries(at(queries, j * TILE_QUERIES))
        gap = pair_gap(pair_max(low, pair_min(high, q)), q)
        if norm == L2:
            total = add(total, pair_dot(gap, gap))
        elif norm == L1:
            total = add(total, sum_of_pair(gap))
        else:
            total = pair_max(total, max_of_pair(gap))
    return total
