"""Integer tiles: the running scores of two queries against `STRIP_ROWS` points, held in registers.

A *strip* has an int32 element for each point, which is called a row here, and a tile is a strip for
each query. As in a matrix product, each load of rows then serves both queries. An element holds one
int32, a *pair* of int16, or four bytes. The last two are usually the codes of adjacent columns. A
*line* is a strip of those, and the points are stored line by line.

x86 multiplies int16 with `pmaddwd`, and bytes with VNNI's `vpdpbusd` or else with `pmaddubsw`. Arm
uses `smlal` and `sdot`.
"""

import functools
import itertools

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types

from vecinos.engine.simd.vector import (
    HAS_SDOT,
    HAS_VNNI,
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
    shuffled,
)

STRIP_ROWS = 32
MAX_SCORE = 2**31 - 1

_WIDTH = REGISTER_BYTES // 4  # the int32 elements in a register
_PARTS = STRIP_ROWS // _WIDTH
_TILE, _STRIP = Vector(I32, _WIDTH, 2 * _PARTS), ir.VectorType(I32, STRIP_ROWS)
_REGISTER = _TILE.register
_PAIRS = ir.VectorType(ir.IntType(16), 2 * _WIDTH)
_BYTES = ir.VectorType(ir.IntType(8), 4 * _WIDTH)
_X86_PAIR_DOT = {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}
_X86_BYTE_DOT = {32: "avx2.pmadd.ub.sw", 64: "avx512.pmaddubs.w.512"}
_HAS_PMADDUBSW = IS_X86 and REGISTER_BYTES in _X86_BYTE_DOT and not HAS_VNNI
# Without an instruction that multiplies bytes, they are no faster than int16.
HAS_BYTE_DOT = _HAS_PMADDUBSW or HAS_VNNI or HAS_SDOT
MAX_BYTE_CODE = 90 if _HAS_PMADDUBSW else 127  # `pmaddubsw` adds two products in an int16.
# x86 takes one factor as unsigned, so the points' codes are shifted up.
_BYTE_SHIFT = MAX_BYTE_CODE if _HAS_PMADDUBSW or HAS_VNNI else 0
# `summed_bytes` is this much too low, since it sums each half of an element as if it were signed.
BYTE_BIAS = 2**16 if _HAS_PMADDUBSW else 0
# With so few registers in a tile, each `vpdpbusd` would wait for the result of the last.
IS_TILE_NARROW = HAS_VNNI and _TILE.parts < 8
BYTES_PER_PACK = 32  # `pack_bytes` converts this many codes.

_elementwise = elementwise(_TILE)


@primitive(_TILE)
def zero_tile(builder: IRBuilder) -> Value:
    return joined(builder, [_REGISTER(None)] * _TILE.parts)


def _loaded(builder: IRBuilder, pointer: Value) -> list[Value]:
    places = [register_address(builder, pointer, _TILE, part) for part in range(_PARTS)]
    return [builder.load(place, align=4) for place in places]


@primitive(_TILE)
def load_line(builder: IRBuilder, lines: Value, line: Value) -> Value:
    """Load a line of points, and repeat it for both queries."""
    start = builder.gep(lines, [builder.mul(line, I64(STRIP_ROWS))])
    return joined(builder, _loaded(builder, start) * 2)


@primitive(_TILE)
def load_queries(builder: IRBuilder, queries: Value, position: Value) -> Value:
    """Load an element from each of two pointers, and repeat it for every row."""
    places = [builder.gep(builder.extract_value(queries, i), [position]) for i in (0, 1)]
    first, second = (broadcast(builder, builder.load(place), _WIDTH) for place in places)
    return joined(builder, [first] * _PARTS + [second] * _PARTS)


@primitive(_TILE)
def load_tile(builder: IRBuilder, strips: Value) -> Value:
    first, second = (_loaded(builder, builder.extract_value(strips, i)) for i in (0, 1))
    return joined(builder, first + second)


@primitive(types.none)
def store_tile(builder: IRBuilder, strips: Value, tile: Value) -> None:
    """Store each query's strip at its own pointer."""
    for part, register in enumerate(registers(builder, tile)):
        strip = builder.extract_value(strips, part // _PARTS)
        builder.store(register, register_address(builder, strip, _TILE, part % _PARTS), align=4)


def _load(builder: IRBuilder, pointer: Value, kind: ir.VectorType = _STRIP) -> Value:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=2)


def _repeated(builder: IRBuilder, number: Value, count: int = STRIP_ROWS) -> Value:
    return broadcast(builder, builder.trunc(number, I32), count)


def _bits(builder: IRBuilder, mask: Value) -> Value:
    """Pack a vector of booleans into the lowest bits of an int64."""
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), I64)


@primitive(types.UniTuple(types.boolean, 2))
def any_below(builder: IRBuilder, tile: Value, first_limit: Value, second_limit: Value) -> Value:
    """Return, for each query, whether any of its scores is below its limit."""

    def lower(a: Value, b: Value) -> Value:
        return builder.select(builder.icmp_signed("<", a, b), a, b)

    answers, parts = [], registers(builder, tile)
    for strip, limit in (parts[:_PARTS], first_limit), (parts[_PARTS:], second_limit):
        least, limits = functools.reduce(lower, strip), _repeated(builder, limit, _WIDTH)
        bits = _bits(builder, builder.icmp_signed("<", least, limits))
        answers.append(builder.icmp_unsigned("!=", bits, I64(0)))
    return joined(builder, answers)


# The next three test a stored strip, and return a mask with bit i set if element i passes.


@primitive(types.int64)
def rows_below(builder: IRBuilder, strip: Value, limit: Value) -> Value:
    return _bits(
        builder, builder.icmp_signed("<", _load(builder, strip), _repeated(builder, limit))
    )


@primitive(types.int64)
def rows_in_range(builder: IRBuilder, strip: Value, stop: Value) -> Value:
    elements, stops = _load(builder, strip), _repeated(builder, stop)
    return _bits(builder, builder.icmp_unsigned("<", elements, stops))


@primitive(types.int64)
def rows_with_bit(builder: IRBuilder, strip: Value, bit: Value) -> Value:
    shifted = builder.shl(_load(builder, strip), _repeated(builder, builder.sub(I64(31), bit)))
    return _bits(builder, builder.icmp_signed("<", shifted, _STRIP(None)))


def _keys(builder: IRBuilder, scores: Value) -> Value:
    """Replace each score's lowest bits by its position, so that all differ."""
    high = builder.and_(_load(builder, scores), _STRIP([-STRIP_ROWS] * STRIP_ROWS))
    return builder.or_(high, _STRIP(list(range(STRIP_ROWS))))


@primitive(types.none)
def store_ranks(builder: IRBuilder, ranks: Value, scores: Value) -> None:
    """Store each score's position in their sorted order, or nearly. It takes no branch."""
    keys, out = _keys(builder, scores), builder.bitcast(ranks, _STRIP.as_pointer())
    builder.store(keys, out, align=4)
    total = _STRIP(None)
    for i in range(STRIP_ROWS):
        key = builder.load_atomic(builder.gep(ranks, [I64(i)]), "monotonic", align=4)
        is_after = builder.icmp_signed(">", keys, broadcast(builder, key, STRIP_ROWS))
        total = builder.sub(total, builder.sext(is_after, _STRIP))
    builder.store(total, out, align=4)


def _is_out(builder: IRBuilder, rows: Value) -> Value:
    """Unpack a bit mask into a vector that is true for the rows that it lacks."""
    flags = _STRIP([1 << i if i < 31 else -(2**31) for i in range(STRIP_ROWS)])
    return builder.icmp_signed("==", builder.and_(_repeated(builder, rows), flags), _STRIP(None))


@primitive(types.int64)
def least_row(builder: IRBuilder, scores: Value, rows: Value) -> Value:
    """Return which of the `rows`, a bit mask, has the least score, or nearly."""
    keys = builder.or_(_keys(builder, scores), builder.sext(_is_out(builder, rows), _STRIP))
    least = call_llvm(builder, f"llvm.vector.reduce.umin.v{STRIP_ROWS}i32", I32, keys)
    return builder.and_(builder.zext(least, I64), I64(STRIP_ROWS - 1))


@primitive(types.none)
def store_rows(builder: IRBuilder, out: Value, scores: Value, rows: Value) -> None:
    """Copy the scores of the `rows`, a bit mask, and give the others `MAX_SCORE`."""
    highest = _STRIP([MAX_SCORE] * STRIP_ROWS)
    kept = builder.select(_is_out(builder, rows), highest, _load(builder, scores))
    builder.store(kept, builder.bitcast(out, _STRIP.as_pointer()), align=4)


@primitive(types.none)
def store_least(builder: IRBuilder, out: Value, scores: Value) -> None:
    """Lower each element of `out` to the score in the same row."""
    strips = _load(builder, out), _load(builder, scores)
    least = call_llvm(builder, f"llvm.smin.v{STRIP_ROWS}i32", _STRIP, *strips)
    builder.store(least, builder.bitcast(out, _STRIP.as_pointer()), align=4)


@_elementwise
def add(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.add(a, b)


def _constant(value: int) -> Value:
    return _REGISTER([value] * _WIDTH)


def _pairs(builder: IRBuilder, *values: Value) -> list[Value]:
    return [builder.bitcast(register, _PAIRS) for register in values]


def _on_pairs(builder: IRBuilder, operation: str, a: Value, b: Value) -> Value:
    """Apply an LLVM intrinsic, such as "smin", to two registers taken as int16."""
    name = f"llvm.{operation}.v{_PAIRS.count}i16"
    return builder.bitcast(call_llvm(builder, name, _PAIRS, *_pairs(builder, a, b)), _REGISTER)


def _every_other(builder: IRBuilder, two: list[Value], first: int) -> Value:
    a, b = two
    return shuffled(builder, a, b, range(first, 2 * a.type.count, 2))


def _half_products(builder: IRBuilder, a: Value, b: Value) -> list[Value]:
    """Return the int32 products of two registers' int16: their first halves, then the others."""
    products = []
    for half in range(_WIDTH), range(_WIDTH, 2 * _WIDTH):
        narrow = [shuffled(builder, one, one, half) for one in _pairs(builder, a, b)]
        products.append(builder.mul(*(builder.sext(one, _REGISTER) for one in narrow)))
    return products


def _pair_dot(builder: IRBuilder, a: Value, b: Value) -> Value:
    """Return a0 * b0 + a1 * b1 for each two pairs of signed int16, as an int32."""
    if IS_X86:
        name = f"llvm.x86.{_X86_PAIR_DOT[REGISTER_BYTES]}"
        return call_llvm(builder, name, _REGISTER, *_pairs(builder, a, b))
    products = _half_products(builder, a, b)
    return builder.add(*(_every_other(builder, products, first) for first in (0, 1)))


def _add_products(builder: IRBuilder, total: Value, a: Value, b: Value, of_gaps: bool) -> Value:
    def factors(x: Value, y: Value) -> list[Value]:
        return [builder.sub(x, y)] * 2 if of_gaps else [x, y]

    totals = registers(builder, total)
    xs, ys = (_pairs(builder, *registers(builder, tile)) for tile in (a, b))
    for i, half in itertools.product(range(0, len(totals), 2), (0, 1)):
        if IS_X86:
            dots = _pair_dot(builder, *factors(xs[i + half], ys[i + half]))
            totals[i + half] = builder.add(totals[i + half], dots)
        else:  # `smlal` adds one product to each total, so the two columns are taken apart.
            x, y = (_every_other(builder, v[i : i + 2], half) for v in (xs, ys))
            products = _half_products(builder, *factors(x, y))
            totals[i : i + 2] = map(builder.add, totals[i : i + 2], products)
    return joined(builder, totals)


@primitive(_TILE)
def add_products(builder: IRBuilder, total: Value, a: Value, b: Value) -> Value:
    """Add a0 * b0 + a1 * b1 to each int32 total."""
    return _add_products(builder, total, a, b, of_gaps=False)


@primitive(_TILE)
def add_squared_gaps(builder: IRBuilder, total: Value, a: Value, b: Value) -> Value:
    """Add (a0 - b0)^2 + (a1 - b1)^2 to each int32 total."""
    return _add_products(builder, total, a, b, of_gaps=True)


@primitive(types.int64)
def pack_bytes(builder: IRBuilder, codes: Value, out: Value, is_query: Value) -> Value:
    """Store `BYTES_PER_PACK` int16 codes as the bytes that `add_byte_products` takes.

    Return twice what they add to the `byte_terms`: for the first two columns of every four in the
    lower 32 bits, and for the other two in the upper. The results of several calls may be added.
    """
    wide = ir.VectorType(ir.IntType(16), BYTES_PER_PACK)
    x, shift = _load(builder, codes, wide), wide([_BYTE_SHIFT] * wide.count)
    stored = builder.select(is_query, builder.neg(x), builder.add(x, shift))
    stored = builder.trunc(stored, ir.VectorType(ir.IntType(8), wide.count))
    builder.store(stored, builder.bitcast(out, stored.type.as_pointer()), align=4)
    # The query's term also cancels the shift of the points' codes.
    other = builder.select(is_query, builder.add(x, builder.add(shift, shift)), x)
    terms = []
    for start in range(0, wide.count, _PAIRS.count):
        part = range(start, start + _PAIRS.count)
        terms.append(_pair_dot(builder, *(shuffled(builder, v, v, part) for v in (x, other))))
    total = functools.reduce(builder.add, terms)
    while (half := total.type.count // 2) >= 2:
        parts = range(half), range(half, 2 * half)
        total = builder.add(*(shuffled(builder, total, total, part) for part in parts))
    low, high = (builder.sext(builder.extract_element(total, I32(i)), I64) for i in (0, 1))
    return builder.add(low, builder.shl(high, I64(32)))


@primitive(types.int32)
def byte_terms(builder: IRBuilder, packed: Value, is_query: Value) -> Value:
    """Turn a sum of `pack_bytes` into an element: half of the squared length, rounded up."""
    low = builder.trunc(packed, I32)
    high = builder.trunc(builder.ashr(builder.sub(packed, builder.sext(low, I64)), I64(32)), I32)
    low, high = (builder.ashr(builder.add(part, I32(1)), I32(1)) for part in (low, high))
    if not _HAS_PMADDUBSW:
        return builder.add(low, high)
    both = builder.or_(builder.and_(low, I32(0xFFFF)), builder.shl(high, I32(16)))
    return builder.xor(both, builder.select(is_query, I32(-0x7FFF8000), I32(0)))  # the bias


def _add_byte_totals(builder: IRBuilder, a: Value, b: Value) -> Value:
    if not _HAS_PMADDUBSW:
        return builder.add(a, b)
    return builder.bitcast(builder.add(*_pairs(builder, a, b)), _REGISTER)


add_byte_terms = _elementwise(_add_byte_totals)


@_elementwise
def add_byte_products(builder: IRBuilder, total: Value, rows: Value, query: Value) -> Value:
    """Add the products of four bytes of each row with four of the query.

    With `pmaddubsw` an element holds two totals, of 16 bits each, which wrap round.
    """
    a, b = (builder.bitcast(register, _BYTES) for register in (rows, query))
    if HAS_SDOT:
        return call_llvm(builder, "llvm.aarch64.neon.sdot.v4i32.v16i8", _REGISTER, total, a, b)
    if HAS_VNNI:
        name = f"llvm.x86.avx512.vpdpbusd.{8 * REGISTER_BYTES}"
        return call_llvm(builder, name, _REGISTER, total, rows, query)
    if _HAS_PMADDUBSW:
        dots = call_llvm(builder, f"llvm.x86.{_X86_BYTE_DOT[REGISTER_BYTES]}", _PAIRS, a, b)
        return _add_byte_totals(builder, total, dots)
    for first in range(4):
        narrow = (shuffled(builder, x, x, range(first, _BYTES.count, 4)) for x in (a, b))
        total = builder.add(total, builder.mul(*(builder.sext(x, _REGISTER) for x in narrow)))
    return total


@_elementwise
def summed_bytes(builder: IRBuilder, total: Value) -> Value:
    """Return each row's total from `add_byte_products`. One that wrapped round comes out lower."""
    return _pair_dot(builder, total, _constant(0x10001)) if _HAS_PMADDUBSW else total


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
def pair_min(builder: IRBuilder, a: Value, b: Value) -> Value:
    return _on_pairs(builder, "smin", a, b)


@_elementwise
def pair_max(builder: IRBuilder, a: Value, b: Value) -> Value:
    return _on_pairs(builder, "smax", a, b)


def _halves(builder: IRBuilder, a: Value) -> tuple[Value, Value]:
    """Return the first and the second of each pair, each as an unsigned number in an int32."""
    return builder.and_(a, _constant(0xFFFF)), builder.lshr(a, _constant(16))


@_elementwise
def sum_of_pair(builder: IRBuilder, a: Value) -> Value:
    return builder.add(*_halves(builder, a))


@_elementwise
def max_of_pair(builder: IRBuilder, a: Value) -> Value:
    return _on_pairs(builder, "smax", *_halves(builder, a))
