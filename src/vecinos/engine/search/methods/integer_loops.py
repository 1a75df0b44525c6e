"""The inner loops of the quantised methods: a tile's queries against one panel of points.

Codes are int16, two to an int32. A point has its numbers, then its categories, and for some
metrics a cap for each of the first of those. A query has its numbers, its categories and always
their caps, and the cap of a category is what a mismatch costs. Queries are `stride` elements apart.
"""

from vecinos.engine.distances.coarse import CAPPED_L1, L1, L2, MAX_NORM
from vecinos.engine.simd.compiler import Pointer, Registers, inlined
from vecinos.engine.simd.scalars import at, do_not_unroll
from vecinos.engine.simd.tiles import (
    add,
    add_gap,
    add_mismatch,
    byte_dot,
    load_queries,
    load_rows,
    max_gap,
    max_of_pair,
    pair_add_wrapping,
    pair_dot,
    pair_max,
    pair_min,
    pair_mismatch,
    pair_sub,
    sum_of_pair,
)

# The norm, the pairs of numbers, those and the pairs of categories, and the pairs of points' caps.
Layout = tuple[int, int, int, int]


@inlined
def _nearest(like: Registers, panel: Pointer, line: int, highs: int, q: Registers) -> Registers:
    x = load_rows(like, panel, line)
    return pair_max(x, pair_min(load_rows(like, panel, highs + line), q)) if highs else x


@inlined
def _cells_and_caps(like: Registers, cells: Pointer, pairs: int, stride: int) -> Registers:
    return load_queries(like, cells, stride), load_queries(like, at(cells, pairs), stride)


@inlined
def _add_columns(
    total: Registers,
    layout: Layout,
    first: int,
    panel: Pointer,
    highs: int,
    queries: Pointer,
    stride: int,
) -> Registers:
    """Add the gaps of the numbers from pair `first` on, and of the categories.

    Sums that saturate are still lower bounds. The columns with points' caps have loops of their
    own, since a branch within a loop would spill the tile.
    """
    norm, numbers, pairs, capped = layout
    for j in range(min(numbers, capped)):
        do_not_unroll()
        q, cap = _cells_and_caps(total, at(queries, j), pairs, stride)
        x = _nearest(total, panel, j, highs, q)
        total = add_gap(total, x, q, cap, load_rows(total, panel, pairs + j))
    for j in range(max(first, capped), numbers):
        do_not_unroll()
        q = load_queries(total, at(queries, j), stride)
        x = _nearest(total, panel, j, highs, q)
        if norm == L2:
            total = add(total, pair_dot(pair_sub(x, q), pair_sub(x, q)))
        elif norm == MAX_NORM:
            total = max_gap(total, x, q)
        elif norm == L1:
            total = add_gap(total, x, q)
        else:
            total = add_gap(total, x, q, load_queries(total, at(queries, pairs + j), stride))
    for j in range(numbers, capped if norm == CAPPED_L1 else 0):
        do_not_unroll()
        q, cost = _cells_and_caps(total, at(queries, j), pairs, stride)
        x = _nearest(total, panel, j, highs, q)
        total = add_mismatch(total, x, q, cost, load_rows(total, panel, pairs + j))
    for j in range(max(numbers, capped), pairs):
        do_not_unroll()
        q, cost = _cells_and_caps(total, at(queries, j), pairs, stride)
        x = _nearest(total, panel, j, highs, q)
        if norm == L2:
            total = add(total, pair_dot(pair_mismatch(x, q, cost), cost))
        elif norm == MAX_NORM:
            total = pair_max(total, pair_mismatch(x, q, cost))
        else:
            total = add_mismatch(total, x, q, cost)
    return total


@inlined
def scores(
    zero: Registers, layout: Layout, panel: Pointer, highs: int, queries: Pointer, stride: int
) -> Registers:
    """The integer distances, squared for L2, in a tile of the shape of `zero`.

    If `highs` is not 0, the panel holds boxes: their lowest codes, and from that line on their
    highest. A box is as far as the nearest place in it.
    """
    # Each call names its norm, so that it compiles to a loop for that norm alone.
    (norm, numbers, pairs, capped), cells = layout, (panel, highs, queries, stride)
    if norm == L2:
        return _add_columns(zero, (L2, numbers, pairs, 0), 0, *cells)
    if norm == MAX_NORM:
        return max_of_pair(_add_columns(zero, (MAX_NORM, numbers, pairs, 0), 0, *cells))
    if norm == L1:
        return sum_of_pair(_add_columns(zero, (L1, numbers, pairs, 0), 0, *cells))
    return sum_of_pair(_add_columns(zero, (CAPPED_L1, numbers, pairs, capped), 0, *cells))


@inlined
def add_products(
    total: Registers, panel: Pointer, queries: Pointer, stride: int, pairs: int
) -> Registers:
    for j in range(pairs):
        x, q = load_rows(total, panel, j), load_queries(total, at(queries, j), stride)
        total = add(total, pair_dot(x, q))
    return total


@inlined
def add_squared_l2(
    total: Registers, layout: Layout, panel: Pointer, queries: Pointer, stride: int
) -> Registers:
    """L2 in fewer steps than `scores`, as |x|^2 - 2 q.x, to which the caller adds |q|^2.

    Points end with |x|^2, and the numbers of the queries are -2 q.
    """
    _, numbers, pairs, _ = layout
    total = add_products(
        add(total, load_rows(total, panel, pairs)), panel, queries, stride, numbers
    )
    return _add_columns(total, (L2, numbers, pairs, 0), numbers, panel, 0, queries, stride)


@inlined
def halved_squared_l2(
    like: Registers, panel: Pointer, queries: Pointer, stride: int, pairs: int
) -> Registers:
    """The same on bytes, halved and modulo 65,536. Each half of an element is another point.

    Points and queries end with their own terms of the sum.
    """
    own_terms = load_rows(like, panel, pairs), load_queries(like, at(queries, pairs), stride)
    total = pair_add_wrapping(*own_terms)
    for j in range(pairs):
        x, q = load_rows(like, panel, j), load_queries(like, at(queries, j), stride)
        total = pair_add_wrapping(total, byte_dot(x, q))
    return total
