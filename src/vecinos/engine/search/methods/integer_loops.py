"""The inner loops of the tree, which score two queries against a strip of points or of boxes.

Codes are int16, packed in pairs of adjacent columns, so every count here is in pairs:

    a point:  numbers | categories | caps of its first `capped` pairs, if the metric has such caps
    a query:  numbers | categories | caps of all of its pairs

A cap is the most that a cell can add to the distance, and a category's cap in the query is what a
mismatch costs. See `simd.tiles` for strips and lines.
"""

from vecinos.engine.distances.base import CAPPED_L1, L1, L2, MAX_NORM
from vecinos.engine.simd.compiler import Pointer, Registers, inlined
from vecinos.engine.simd.scalars import do_not_unroll
from vecinos.engine.simd.tiles import (
    IS_TILE_NARROW,
    add,
    add_byte_products,
    add_byte_terms,
    add_gap,
    add_mismatch,
    add_products,
    add_squared_gaps,
    any_below,
    load_line,
    load_queries,
    max_gap,
    max_of_pair,
    pair_max,
    pair_min,
    pair_mismatch,
    sum_of_pair,
    summed_bytes,
    zero_tile,
)

# A layout is (norm, numbers, pairs, capped): the norm, how many pairs hold numbers, how many hold
# numbers or categories, and how many have caps in the points.
Layout = tuple[int, int, int, int]
Pointers = tuple[Pointer, Pointer]  # one for each query of a tile


@inlined
def _nearest(lines: Pointer, line: int, highs: int, q: Registers) -> Registers:
    """Load a line of points' codes, or for boxes, the code in each box that is nearest to `q`."""
    x = load_line(lines, line)
    return pair_max(x, pair_min(load_line(lines, highs + line), q)) if highs else x


@inlined
def scores(layout: Layout, lines: Pointer, highs: int, queries: Pointers) -> Registers:
    """Return the integer distances, squared for L2. A sum that saturates is still a lower bound.

    If `highs` is not 0, the lines hold boxes: first their lowest codes, and from line `highs` on
    their highest. The distance to a box is the distance to the nearest place in it.

    Each case has its own loop, since a branch within one would force the tile out of registers.
    """
    (norm, numbers, pairs, capped), total = layout, zero_tile()
    if norm == L2:
        for j in range(numbers):
            do_not_unroll()
            q = load_queries(queries, j)
            total = add_squared_gaps(total, q, _nearest(lines, j, highs, q))
        for j in range(numbers, pairs):
            do_not_unroll()
            q, cost = load_queries(queries, j), load_queries(queries, pairs + j)
            gaps = pair_mismatch(_nearest(lines, j, highs, q), q, cost)
            total = add_squared_gaps(total, gaps, zero_tile())
        return total
    if norm == MAX_NORM:
        for j in range(numbers):
            do_not_unroll()
            q = load_queries(queries, j)
            total = max_gap(total, _nearest(lines, j, highs, q), q)
        for j in range(numbers, pairs):
            do_not_unroll()
            q, cost = load_queries(queries, j), load_queries(queries, pairs + j)
            total = pair_max(total, pair_mismatch(_nearest(lines, j, highs, q), q, cost))
        return max_of_pair(total)
    for j in range(numbers if norm == L1 else 0):
        do_not_unroll()
        q = load_queries(queries, j)
        total = add_gap(total, _nearest(lines, j, highs, q), q)
    for j in range(min(numbers, capped)):
        do_not_unroll()
        q, cap = load_queries(queries, j), load_queries(queries, pairs + j)
        total = add_gap(total, _nearest(lines, j, highs, q), q, cap, load_line(lines, pairs + j))
    for j in range(capped, numbers if norm == CAPPED_L1 else 0):
        do_not_unroll()
        q, cap = load_queries(queries, j), load_queries(queries, pairs + j)
        total = add_gap(total, _nearest(lines, j, highs, q), q, cap)
    for j in range(numbers, capped):
        do_not_unroll()
        q, cost = load_queries(queries, j), load_queries(queries, pairs + j)
        x = _nearest(lines, j, highs, q)
        total = add_mismatch(total, x, q, cost, load_line(lines, pairs + j))
    for j in range(max(numbers, capped), pairs):
        do_not_unroll()
        q, cost = load_queries(queries, j), load_queries(queries, pairs + j)
        total = add_mismatch(total, _nearest(lines, j, highs, q), q, cost)
    return sum_of_pair(total)


@inlined
def squared_l2(
    lines: Pointer, queries: Pointers, count: int, segment: int, limits: tuple[int, int]
) -> Registers:
    """Return the squared distances over `count` lines, or stop once all reach the `limits`."""
    total, j = zero_tile(), 0
    while True:
        end = min(j + segment, count)
        while True:
            do_not_unroll()
            total = add_squared_gaps(total, load_queries(queries, j), load_line(lines, j))
            j += 1
            if j == end:
                break
        if j == count:
            return total
        first, second = any_below(total, *limits)
        if not first | second:
            return total


@inlined
def expanded_squared_l2(lines: Pointer, queries: Pointers, count: int) -> Registers:
    """Return |x|^2 + |q|^2 - 2 q.x, which takes fewer instructions. See `quantizer.expand`."""
    total = add(load_line(lines, count), load_queries(queries, count))
    for j in range(count):
        do_not_unroll()
        total = add_products(total, load_line(lines, j), load_queries(queries, j))
    return total


@inlined
def halved_squared_l2(
    lines: Pointer, queries: Pointers, start: int, end: int, terms: int
) -> Registers:
    """Return half the squared distances over one segment of bytes, less `BYTE_BIAS`.

    That is |x|^2 / 2 + |q|^2 / 2 - q.x. The first two terms are in line `terms`, and are rounded
    up. So the result may be 2 too high, or far too low if it wraps round.
    """
    total, j = add_byte_terms(load_line(lines, terms), load_queries(queries, terms)), start
    if IS_TILE_NARROW:  # A second total takes every other line.
        other = zero_tile()
        while j + 2 < end:
            do_not_unroll()
            total = add_byte_products(total, load_line(lines, j), load_queries(queries, j))
            other = add_byte_products(other, load_line(lines, j + 1), load_queries(queries, j + 1))
            j += 2
        total = add_byte_terms(total, other)
    while True:
        do_not_unroll()
        total = add_byte_products(total, load_line(lines, j), load_queries(queries, j))
        j += 1
        if j == end:
            return summed_bytes(total)
