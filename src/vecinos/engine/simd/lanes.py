"""Vectors of float64, each of which holds one column of a panel of `PANEL` points.

They support the arithmetic operators and `abs`, and a scalar operand applies to every lane. So a
distance loop is written as if for one point, and measures a whole panel. No operation is fused or
reordered, so each lane gets exactly what scalar float64 code would give.
"""

import functools
import operator
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types

from vecinos.engine.simd.vector import (
    I32,
    I64,
    REGISTER_BYTES,
    Emit,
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

PANEL = 32 if REGISTER_BYTES == 64 else 16
WORD_BITS = 52  # the bits of a float64's fraction, which can hold any pattern

_WIDTH = REGISTER_BYTES // 8
_LANES = Vector(ir.DoubleType(), _WIDTH, PANEL // _WIDTH)
_MASK = Vector(ir.IntType(1), _WIDTH, PANEL // _WIDTH)
_WORDS, _PAIR = ir.VectorType(I64, _WIDTH), ir.VectorType(ir.DoubleType(), 2)


@primitive(_LANES)
def load(builder: IRBuilder, pointer: Value) -> Value:
    """Load `PANEL` consecutive numbers."""
    places = [register_address(builder, pointer, _LANES, part) for part in range(_LANES.parts)]
    return joined(builder, [builder.load(place, align=8) for place in places])


@primitive(_LANES)
def gather(builder: IRBuilder, pointer: Value, offsets: Value) -> Value:
    """Load `pointer[offsets[lane]]` into each lane.

    It uses scalar loads, which are often faster than the processor's gather instruction.
    """
    parts = [_LANES.register(ir.Undefined)] * _LANES.parts
    for lane in range(PANEL):
        offset = builder.load(builder.gep(offsets, [I64(lane)]))
        cell, (part, place) = builder.load(builder.gep(pointer, [offset])), divmod(lane, _WIDTH)
        parts[part] = builder.insert_element(parts[part], cell, I64(place))
    return joined(builder, parts)


@primitive(types.none)
def gather_two(builder: IRBuilder, pointer: Value, offsets: Value, out: Value) -> None:
    """Gather two adjacent columns, and store them at `out` as two columns of a panel.

    Each point's two cells come in one 128-bit load, and shuffles then separate the columns. That
    takes half the loads of calling `gather` twice.
    """
    for part in range(_LANES.parts):
        pairs = []
        # In this order, the last shuffles stay within each 128 bits of a register.
        for lane in (*range(0, _WIDTH, 2), *range(1, _WIDTH, 2)):
            offset = builder.load(builder.gep(offsets, [I64(part * _WIDTH + lane)]))
            address = builder.bitcast(builder.gep(pointer, [offset]), _PAIR.as_pointer())
            pairs.append(builder.load(address, align=8))
        while len(pairs) > 2:
            both = range(2 * pairs[0].type.count)
            pairs = [
                shuffled(builder, pairs[i], pairs[i + 1], both) for i in range(0, len(pairs), 2)
            ]
        for column in range(2):
            places = [lane % 2 * _WIDTH + lane // 2 * 2 + column for lane in range(_WIDTH)]
            address = register_address(builder, out, _LANES, column * _LANES.parts + part)
            builder.store(shuffled(builder, pairs[0], pairs[1], places), address, align=8)


@primitive(types.none)
def store(builder: IRBuilder, pointer: Value, lanes: Value) -> None:
    for part, register in enumerate(registers(builder, lanes)):
        builder.store(register, register_address(builder, pointer, _LANES, part), align=8)


@primitive(types.none)
def store_as_int16(builder: IRBuilder, pointer: Value, lanes: Value) -> None:
    """Store whole numbers, each of which must fit an int16."""
    parts = [builder.fptosi(part, ir.VectorType(I32, _WIDTH)) for part in registers(builder, lanes)]
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [shuffled(builder, parts[i], parts[i + 1], both) for i in range(0, len(parts), 2)]
    codes = builder.trunc(parts[0], ir.VectorType(ir.IntType(16), PANEL))
    builder.store(codes, builder.bitcast(pointer, codes.type.as_pointer()), align=2)


def _reduced(builder: IRBuilder, lanes: Value, combine: Emit) -> Value:
    total = functools.reduce(combine, registers(builder, lanes))
    while (half := total.type.count // 2) >= 1:
        parts = range(half), range(half, 2 * half)
        total = combine(*(shuffled(builder, total, total, part) for part in parts))
    return builder.extract_element(total, I32(0))


@primitive(types.float64)
def sum_of_lanes(builder: IRBuilder, lanes: Value) -> Value:
    """Add up the lanes. The order depends on the processor, so use it only for bounds."""
    return _reduced(builder, lanes, builder.fadd)


@primitive(types.float64)
def least_of_lanes(builder: IRBuilder, lanes: Value) -> Value:
    return _reduced(
        builder, lanes, lambda a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
    )


@primitive(types.int64)
def lanes_below(builder: IRBuilder, lanes: Value, limit: Value) -> Value:
    """Return a bit mask, in which bit i is set if lane i is below the limit."""
    limits, bits = broadcast(builder, limit, _WIDTH), I64(0)
    for part, register in enumerate(registers(builder, lanes)):
        mask = builder.bitcast(builder.fcmp_ordered("<", register, limits), ir.IntType(_WIDTH))
        bits = builder.or_(bits, builder.shl(builder.zext(mask, I64), I64(part * _WIDTH)))
    return bits


@elementwise(_LANES)
def splat(builder: IRBuilder, number: Value) -> Value:
    """Return a vector with the same number in every lane."""
    return number


def _define_arithmetic(instruction: Emit, *operators: Any) -> None:
    """Make these Python operators apply an LLVM instruction to each lane of two vectors."""
    elementwise(_LANES, *operators)(lambda builder, a, b: instruction(builder, a, b))


_define_arithmetic(IRBuilder.fadd, operator.add, operator.iadd)
_define_arithmetic(IRBuilder.fsub, operator.sub)
_define_arithmetic(IRBuilder.fmul, operator.mul)
_define_arithmetic(IRBuilder.fdiv, operator.truediv)


@elementwise(_LANES, operator.pow)
def _power(builder: IRBuilder, a: Value, b: Value) -> Value:
    return call_llvm(builder, f"llvm.pow.v{_WIDTH}f64", a.type, a, b)


@elementwise(_LANES, abs)
def _absolute(builder: IRBuilder, a: Value) -> Value:
    return call_llvm(builder, f"llvm.fabs.v{_WIDTH}f64", a.type, a)


@elementwise(_LANES)
def sqrt(builder: IRBuilder, a: Value) -> Value:
    return call_llvm(builder, f"llvm.sqrt.v{_WIDTH}f64", a.type, a)


@elementwise(_LANES)
def larger(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@elementwise(_LANES)
def smaller(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


@elementwise(_MASK)
def equal(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.fcmp_ordered("==", a, b)


@elementwise(_MASK)
def is_below(builder: IRBuilder, a: Value, b: Value) -> Value:
    return builder.fcmp_ordered("<", a, b)


@elementwise(_MASK)
def is_blank(builder: IRBuilder, a: Value) -> Value:
    return builder.fcmp_unordered("uno", a, a)


@elementwise(_LANES)
def where(builder: IRBuilder, mask: Value, a: Value, b: Value) -> Value:
    return builder.select(mask, a, b)


def _count_bits(builder: IRBuilder, words: Value) -> Value:
    """Count the set bits among the lowest `WORD_BITS` of each word, as a float64."""
    fraction = builder.and_(words, _WORDS([2**WORD_BITS - 1] * _WIDTH))
    counts = call_llvm(builder, f"llvm.ctpop.v{_WIDTH}i64", _WORDS, fraction)
    narrow = builder.trunc(counts, ir.VectorType(ir.IntType(32), _WIDTH))
    return builder.sitofp(narrow, _LANES.register)


@elementwise(_LANES)
def shared_bits(builder: IRBuilder, a: Value, b: Value) -> Value:
    """Count the bits that are set in both words."""
    words = [builder.bitcast(number, _WORDS) for number in (a, b)]
    return _count_bits(builder, builder.and_(*words))


@elementwise(_LANES)
def differing_bits(builder: IRBuilder, a: Value, b: Value) -> Value:
    """Count the bits that are set in exactly one of the two words."""
    words = [builder.bitcast(number, _WORDS) for number in (a, b)]
    return _count_bits(builder, builder.xor(*words))
