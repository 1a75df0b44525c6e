"""The inner loops of the quantised methods, which score a tile's queries against a panel of points.

Codes are int16, packed in pairs of adjacent columns, so every count here is in pairs:

    a point:  numbers | categories | caps of its first `capped` pairs, if the metric has such caps
    a query:  numbers | categories | caps of all of its pairs

A cap is the most that a cell can add to the distance, and a category's cap in the query is what a
mismatch costs. Consecutive queries are `stride` elements apart. See `simd.tiles` for tiles.
"""

from vecinos.engine.distances.base import CAPPED_L1, L1, L2, MAX_NORM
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

# A layout is (norm, numbers, pairs, capped): the norm, how many pairs hold numbers, how many hold
# numbers or categories, and how many have caps in the points.
Layout = tuple[int, int, int, int]


@inlined
def _nearest(like: Registers, panel: Pointer, line: int, highs: int, q: Registers) -> Registers:
    """Load a line of points' codes, or for boxes, the code in each box that is nearest to `q`."""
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
    """Add to `total` the gaps of the numbers from pair `first` on, and of all the categories.

    A sum that saturates is still a lower bound. There are four loops, for numbers and categories
    with and without points' caps, since a branch within one loop would force the tile out of the
    registers. The tests of `norm` cost nothing, because every caller passes a constant.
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
    """Return the integer distances, squared for L2, in a tile of the shape of `zero`.

    If `highs` is not 0, the panel holds boxes: first their lowest codes, and from line `highs` on
    their highest. The distance to a box is the distance to the nearest place in it.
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
    """Add to `total` the dot product of each query with each point, over the first `pairs`."""
    for j in range(pairs):
        x, q = load_rows(total, panel, j), load_queries(total, at(queries, j), stride)
        total = add(total, pair_dot(x, q))
    return total


@inlined
def add_squared_l2(
    total: Registers, layout: Layout, panel: Pointer, queries: Pointer, stride: int
) -> Registers:
    """Add |x|^2 - 2 q.x to `total`, which takes fewer instructions than squaring differences.

    The caller supplies |q|^2 in `total`. The panel's last line must hold |x|^2, and the queries'
    numbers must already be multiplied by -2.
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
    """Return half the squared distances between byte codes, modulo 65,536.

    Each half of an element is a different point, so a panel holds twice as many. The last line of
    the points and the last element of each query hold the terms that depend on them alone.
    """
    own_terms = load_rows(like, panel, pairs), load_queries(like, at(queries, pairs), stride)
    total = pair_add_wrapping(*own_terms)
    for j in range(pairs):
        x, q = load_rows(like, panel, j), load_queries(like, at(queries, j), stride)
        total = pair_add_wrapping(total, byte_dot(x, q))
    return total
