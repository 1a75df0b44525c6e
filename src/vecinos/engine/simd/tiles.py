"""Integer tiles: `TILE_QUERIES` queries against `TILE_ROWS` rows, held in registers.

Each int32 element is either one total or a pair of int16 columns. Operations named
`pair_...` treat it as the pair.
"""

import functools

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

_WIDTH = REGISTER_BYTES // 4
_ROW_PARTS = 3  # 9 totals, 3 rows and a query fill most of the 16 registers of AVX2
TILE_QUERIES = 3
TILE_ROWS = _ROW_PARTS * _WIDTH

_TILE = Vector(I32, _WIDTH, TILE_QUERIES * _ROW_PARTS)
_PAIRS = ir.VectorType(ir.IntType(16), 2 * _WIDTH)
_X86_PAIR_DOT = {16: "sse2.pmadd.wd", 32: "avx2.pmadd.wd", 64: "avx512.pmaddw.d.512"}


@primitive(_TILE)
def load_rows(builder: IRBuilder, pointer: Value) -> Value:
    """Load one element for each of the tile's rows, and repeat them for every query."""
    places = [register_address(builder, pointer, _TILE, part) for part in range(_ROW_PARTS)]
    return joined(builder, [builder.load(place, align=4) for place in places] * TILE_QUERIES)


@primitive(_TILE)
def load_queries(builder: IRBuilder, pointer: Value) -> Value:
    """Load one element for each of the tile's queries, and repeat them for every row."""
    scalars = [builder.load(builder.gep(pointer, [I64(query)])) for query in range(TILE_QUERIES)]
    spread = [broadcast(builder, scalar, _WIDTH) for scalar in scalars]
    return joined(builder, [register for register in spread for _ in range(_ROW_PARTS)])


@primitive(_TILE)
def zero_tile(builder: IRBuilder) -> Value:
    return joined(builder, [_TILE.register(None)] * _TILE.parts)


@primitive(types.none)
def store_tile(builder: IRBuilder, pointer: Value, tile: Value) -> None:
    for part, register in enumerate(registers(builder, tile)):
        builder.store(register, register_address(builder, pointer, _TILE, part), align=4)


def _signs(builder: IRBuilder, register: Value) -> Value:
    negative = builder.icmp_signed("<", register, register.type(None))
    return builder.bitcast(negative, ir.IntType(register.type.count))


@primitive(types.boolean)
def any_negative(builder: IRBuilder, tile: Value) -> Value:
    signs = _signs(builder, functools.reduce(builder.or_, registers(builder, tile)))
    return builder.icmp_unsigned("!=", signs, signs.type(0))


@primitive(types.int64)
def negative_bits(builder: IRBuilder, pointer: Value) -> Value:
    """A bit for each negative one of `TILE_ROWS` stored elements."""
    place = builder.bitcast(pointer, ir.VectorType(I32, TILE_ROWS).as_pointer())
    return builder.zext(_signs(builder, builder.load(place, align=4)), I64)


@elementwise(_TILE)
def add(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.add(a, b)


def _constant(value: int) -> Value:
    return _TILE.register([value] * _WIDTH)


def _on_pairs(builder: IRBuilder, operation: str, a: Value, b: Value) -> Value:
    pairs = [builder.bitcast(register, _PAIRS) for register in (a, b)]
    result = call_llvm(builder, f"llvm.{operation}.v{_PAIRS.count}i16", _PAIRS, *pairs)
    return builder.bitcast(result, _TILE.register)


@elementwise(_TILE)
def pair_dot(builder: IRBuilder, a: Value, b: Value) -> Value:
    """a0 * b0 + a1 * b1, of signed pairs."""
    if IS_X86:
        pairs = [builder.bitcast(register, _PAIRS) for register in (a, b)]
        name = f"llvm.x86.{_X86_PAIR_DOT[REGISTER_BYTES]}"
        return call_llvm(builder, name, _TILE.register, *pairs)
    half = _constant(16)
    firsts = [builder.ashr(builder.shl(register, half), half) for register in (a, b)]
    seconds = [builder.ashr(register, half) for register in (a, b)]
    return builder.add(builder.mul(*firsts), builder.mul(*seconds))


@elementwise(_TILE)
def pair_gap(builder: IRBuilder, a: Value, b: Value) -> Value:
    """|a - b|, for signed pairs whose difference fits."""
    difference = builder.sub(builder.bitcast(a, _PAIRS), builder.bitcast(b, _PAIRS))
    gap = call_llvm(builder, f"llvm.abs.v{_PAIRS.count}i16", _PAIRS, difference, ir.IntType(1)(0))
    return builder.bitcast(gap, _TILE.register)


@elementwise(_TILE)
def pair_add(builder: IRBuilder, a: Value, b: Value) -> Value:
    """Unsigned sums, which saturate at 65,535."""
    return _on_pairs(builder, "uadd.sat", a, b)


@elementwise(_TILE)
def pair_min(builder: IRBuilder, a: Value, b: Value) -> Value:
    return _on_pairs(builder, "smin", a, b)


@elementwise(_TILE)
def pair_max(builder: IRBuilder, a: Value, b: Value) -> Value:
    return _on_pairs(builder, "smax", a, b)


def _halves(builder: IRBuilder, a: Value) -> tuple[Value, Value]:
    return builder.and_(a, _constant(0xFFFF)), builder.lshr(a, _constant(16))


@elementwise(_TILE)
def sum_of_pair(builder: IRBuilder, a: Value) -> Value:
    return builder.add(*_halves(builder, a))


@elementwise(_TILE)
def max_of_pair(builder: IRBuilder, a: Value) -> Value:
    return _on_pairs(builder, "smax", *_halves(builder, a))
