"""Integer tiles: the running scores of some queries against some points, held in registers.

A tile has an int32 element for each pair of a query and a point, which is called a row here. It
has one of two shapes:

- `TILE_QUERIES` queries by `TILE_ROWS` rows, for the scans. As in a matrix product, each load of
  rows then serves several queries, so the loop is limited by arithmetic and not by memory.
- One query by `STRIP_ROWS` rows, for the trees, in which each query takes its own path.

An element holds either one int32 total or a *pair* of int16, which are usually the codes of two
adjacent columns. Operations with `pair` in their names treat it as a pair. A *line* of a panel is
one such pair of columns, with an element for each row. A parameter named `like` is any tile of the
wanted shape; its contents are ignored.
"""

import functools
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types

from vecinos.engine.simd.vector import (
    I32,
    I64,
    IS_X86,
    REGISTER_BYTES,
    Vector,
    broadcast,
    call_llvm,
    elementwise,
    joined,
    primitive,
    register_address,
    registers,
)

_WIDTH = REGISTER_BYTES // 4  # the int32 elements in a register
# A tile is 3 registers of rows by 3 queries. Its 9 totals, the 3 registers of rows and one for a
# query take 13 of the 16 registers of AVX2, which leaves a few for temporary values.
_ROW_PARTS = 3
TILE_QUERIES = 3
TILE_ROWS = _ROW_PARTS * _WIDTH
STRIP_ROWS = 32

_TILE = Vector(I32, _WIDTH, TILE_QUERIES * _ROW_PARTS)
_STRIP = Vector(I32, _WIDTH, STRIP_ROWS // _WIDTH)
_REGISTER = _TILE.register
_PAIRS = ir.VectorType(ir.IntType(16), 2 * _WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), 4 * _WIDTH)
_X86_PAIR_DOT = {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}
_X86_BYTE_DOT = {32: "avx2.pmadd.ub.sw", 64: "avx512.pmaddubs.w.512"}
# Without an instruction that multiplies bytes, a scan of bytes is no faster than one of int16.
HAS_BYTE_DOT = IS_X86 and REGISTER_BYTES in _X86_BYTE_DOT

# These decorate an operation whose result has the shape of its first argument. The second turns an
# operation on single registers into one on whole tiles of either shape.
_of_first_shape = primitive(lambda first, *_: first)
_elementwise = elementwise(lambda first, *_: first)


def _shape(tile: Value) -> tuple[int, int]:
    """Return a tile's number of queries, and its number of registers for each query."""
    return (TILE_QUERIES, _ROW_PARTS) if tile.type.count == _TILE.parts else (1, _STRIP.parts)


@primitive(_TILE)
def zero_tile(builder: IRBuilder) -> Value:
    return joined(builder, [_REGISTER(None)] * _TILE.parts)


@primitive(_STRIP)
def zero_strip(builder: IRBuilder) -> Value:
    return joined(builder, [_REGISTER(None)] * _STRIP.parts)


@_of_first_shape
def load_rows(builder: IRBuilder, like: Value, panel: Value, line: Value) -> Value:
    """Load a line of a panel, which has an element for each row, and repeat it for every query."""
    n_queries, parts = _shape(like)
    start = builder.gep(panel, [builder.mul(line, I64(parts * _WIDTH))])
    places = [register_address(builder, start, _TILE, part) for part in range(parts)]
    return joined(builder, [builder.load(place, align=4) for place in places] * n_queries)


@_of_first_shape
def load_queries(builder: IRBuilder, like: Value, first: Value, stride: Value) -> Value:
    """Load an element for each query, `stride` apart, and repeat them for every row."""
    n_queries, parts = _shape(like)
    places = [builder.gep(first, [builder.mul(stride, I64(query))]) for query in range(n_queries)]
    spread = [broadcast(builder, builder.load(place), _WIDTH) for place in places]
    return joined(builder, [register for register in spread for _ in range(parts)])


@primitive(_TILE)
def load_tile(builder: IRBuilder, pointer: Value) -> Value:
    places = [register_address(builder, pointer, _TILE, part) for part in range(_TILE.parts)]
    return joined(builder, [builder.load(place, align=4) for place in places])


@primitive(types.none)
def store_tile(builder: IRBuilder, pointer: Value, tile: Value) -> None:
    for part, register in enumerate(registers(builder, tile)):
        builder.store(register, register_address(builder, pointer, _TILE, part), align=4)


def _bits(builder: IRBuilder, mask: Value) -> Value:
    """Pack a vector of booleans into the lowest bits of an int64."""
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


def _load(builder: IRBuilder, pointer: Value, count: int) -> Value:
    return builder.load(builder.bitcast(pointer, ir.VectorType(I32, count).as_pointer()), align=4)


@primitive(types.boolean)
def any_negative(builder: IRBuilder, tile: Value) -> Value:
    merged = functools.reduce(builder.or_, registers(builder, tile))
    signs = _bits(builder, builder.icmp_signed("<", merged, _REGISTER(None)))
    return builder.icmp_unsigned("!=", signs, I64(0))


def _below(count: int) -> Any:
    """Return a primitive that compares `count` stored int32 with a limit.

    The primitive returns a bit mask, in which bit i is set if element i is below the limit.
    """

    def bits(builder: IRBuilder, pointer: Value, limit: Value) -> Value:
        limits = broadcast(builder, builder.trunc(limit, I32), count)
        return _bits(builder, builder.icmp_signed("<", _load(builder, pointer, count), limits))

    return primitive(types.int64)(bits)


rows_below, strip_below = _below(TILE_ROWS), _below(STRIP_ROWS)


@primitive(types.int64)
def least_key_from(builder: IRBuilder, pointer: Value, start: Value) -> Value:
    """Return the least key of a strip that is at least `start`, or else 2^31 or more.

    `pointer` holds `STRIP_ROWS` scores, none negative. A score's key is the score with its lowest
    bits replaced by its position, so all keys differ. Starting each call just above the last result
    visits the scores in increasing order, without sorting them.
    """
    elements = _load(builder, pointer, STRIP_ROWS)
    high = builder.and_(elements, elements.type([-STRIP_ROWS] * STRIP_ROWS))
    keys = builder.or_(high, elements.type(list(range(STRIP_ROWS))))
    # In unsigned arithmetic, the keys below `start` wrap round and become the largest.
    above = builder.sub(keys, broadcast(builder, builder.trunc(start, I32), STRIP_ROWS))
    least = call_llvm(builder, f"llvm.vector.reduce.umin.v{STRIP_ROWS}i32", I32, above)
    return builder.add(builder.zext(least, I64), start)


@_elementwise
def add(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.add(a, b)


@_elementwise
def minimum(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.select(builder.icmp_signed("<", a, b), a, b)


def _constant(value: int) -> Value:
    return _REGISTER([value] * _WIDTH)


def _pairs(builder: IRBuilder, *values: Value) -> list[Value]:
    return [builder.bitcast(register, _PAIRS) for register in values]


def _on_pairs(builder: IRBuilder, operation: str, a: Value, b: Value) -> Value:
    """Apply an LLVM intrinsic, such as "smin", to two registers taken as int16."""
    name = f"llvm.{operation}.v{_PAIRS.count}i16"
    return builder.bitcast(call_llvm(builder, name, _PAIRS, *_pairs(builder, a, b)), _REGISTER)


@_elementwise
def pair_dot(builder: IRBuilder, a: Value, b: Value) -> Value:
    """Return a0 * b0 + a1 * b1 for each two pairs of signed int16, as an int32."""
    if IS_X86:
        name = f"llvm.x86.{_X86_PAIR_DOT[REGISTER_BYTES]}"
        return call_llvm(builder, name, _REGISTER, *_pairs(builder, a, b))
    half = _constant(16)
    firsts = [builder.ashr(builder.shl(register, half), half) for register in (a, b)]
    seconds = [builder.ashr(register, half) for register in (a, b)]
    return builder.add(builder.mul(*firsts), builder.mul(*seconds))


@_elementwise
def byte_dot(builder: IRBuilder, a: Value, b: Value) -> Value:
    """Return a dot product of two bytes in each half of an element, as an int16.

    The bytes of `a` are unsigned and those of `b` are signed, as the x86 instruction requires. The
    caller must make sure that the result fits.
    """
    if HAS_BYTE_DOT:
        name = f"llvm.x86.{_X86_BYTE_DOT[REGISTER_BYTES]}"
        dots = call_llvm(builder, name, _PAIRS, *(builder.bitcast(x, _BYTES) for x in (a, b)))
    else:
        (a, b), half = _pairs(builder, a, b), _PAIRS([8] * _PAIRS.count)
        firsts = builder.lshr(builder.shl(a, half), half), builder.ashr(builder.shl(b, half), half)
        seconds = builder.lshr(a, half), builder.ashr(b, half)
        dots = builder.add(builder.mul(*firsts), builder.mul(*seconds))
    return builder.bitcast(dots, _REGISTER)


@_elementwise
def pair_sub(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.bitcast(builder.sub(*_pairs(builder, a, b)), _REGISTER)


def _gap(builder: IRBuilder, a: Value, b: Value) -> Value:
    """Return |a - b| for each int16."""
    name, is_int_min_poison = f"llvm.abs.v{_PAIRS.count}i16", ir.IntType(1)(0)
    return call_llvm(builder, name, _PAIRS, builder.sub(*_pairs(builder, a, b)), is_int_min_poison)


def _mismatch(builder: IRBuilder, a: Value, b: Value, cost: Value) -> Value:
    """Return `cost` for each int16 in which `a` and `b` differ, and 0 for the others."""
    a, b, cost = _pairs(builder, a, b, cost)
    costs = builder.select(builder.icmp_signed("!=", a, b), cost, _PAIRS(None))
    return builder.bitcast(costs, _REGISTER)


def _add_capped(builder: IRBuilder, total: Value, term: Value, *caps: Value) -> Value:
    """Add the least of `term` and the `caps` to unsigned int16 totals, saturating at 65,535."""
    for cap in caps:
        term = _on_pairs(builder, "smin", term, cap)
    return _on_pairs(builder, "uadd.sat", total, term)


pair_mismatch = _elementwise(_mismatch)

# Each of the next three operations fuses several steps, and finishes one register of the tile
# before it starts the next. Doing each step to the whole tile would need more registers than AVX2
# has.


@_elementwise
def add_gap(builder: IRBuilder, total: Value, a: Value, b: Value, *caps: Value) -> Value:
    """Add |a - b| to each int16 total, or the lowest of the `caps` if that is less."""
    return _add_capped(builder, total, _gap(builder, a, b), *caps)


@_elementwise
def add_mismatch(
    builder: IRBuilder, total: Value, a: Value, b: Value, cost: Value, *caps: Value
) -> Value:
    """Add `cost` where `a` and `b` differ, or the lowest of the `caps` if that is less."""
    return _add_capped(builder, total, _mismatch(builder, a, b, cost), *caps)


@_elementwise
def max_gap(builder: IRBuilder, total: Value, a: Value, b: Value) -> Value:
    """Raise each int16 total to |a - b|, if that is greater."""
    return _on_pairs(builder, "smax", total, _gap(builder, a, b))


@_elementwise
def pair_add_wrapping(builder: IRBuilder, a: Value, b: Value) -> Value:
    """Add each two int16, modulo 65,536."""
    return builder.bitcast(builder.add(*_pairs(builder, a, b)), _REGISTER)


@_elementwise
def pair_min(builder: IRBuilder, a: Value, b: Value) -> Value:
    return _on_pairs(builder, "smin", a, b)


@_elementwise
def pair_max(builder: IRBuilder, a: Value, b: Value) -> Value:
    return _on_pairs(builder, "smax", a, b)


def _halves(builder: IRBuilder, a: Value) -> tuple[Value, Value]:
    """Return the first and the second of each pair, each as an unsigned number in an int32."""
    return builder.and_(a, _constant(0xFFFF)), builder.lshr(a, _constant(16))


@_elementwise
def first_of_pair(builder: IRBuilder, a: Value) -> Value:
    return _halves(builder, a)[0]


@_elementwise
def second_of_pair(builder: IRBuilder, a: Value) -> Value:
    return _halves(builder, a)[1]


@_elementwise
def sum_of_pair(builder: IRBuilder, a: Value) -> Value:
    return builder.add(*_halves(builder, a))


@_elementwise
def max_of_pair(builder: IRBuilder, a: Value) -> Value:
    return _on_pairs(builder, "smax", *_halves(builder, a))


@_of_first_shape
def least_of_pairs(builder: IRBuilder, tile: Value) -> Value:
    """Reduce a tile of unsigned int16 to int32 minima, for a quick test against a threshold.

    Each element becomes the minimum of several of its query's int16, and every int16 is covered.
    So some element is below a threshold exactly if some int16 of that query is.
    """
    (n_queries, parts), every = _shape(tile), registers(builder, tile)
    lower, least = functools.partial(_on_pairs, builder, "umin"), []
    for query in range(n_queries):
        pairs = functools.reduce(lower, every[query * parts : (query + 1) * parts])
        least += [lower(pairs, builder.lshr(pairs, _constant(16)))] * parts
    return joined(builder, least)
