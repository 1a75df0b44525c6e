"""Pointers and bit tricks for kernels."""

from llvmlite import ir
from numba import types

from vecinos.engine.simd.vector import I32, I64, call_llvm, primitive


@primitive(lambda array, _: types.CPointer(array.dtype))
def at(builder: ir.IRBuilder, data: ir.Value, offset: ir.Value) -> ir.Value:
    """A pointer to an element of a flattened array, or further along from another pointer."""
    return builder.gep(data, [offset])


@primitive(types.int64)
def lowest_bit(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.cttz(bits, ir.IntType(1)(1))


@primitive(types.int64)
def bits_of(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """The bits of a float64. For numbers that are not negative, they order as the numbers do."""
    return builder.bitcast(number, I64)


@primitive(types.none)
def prefetch(builder: ir.IRBuilder, pointer: ir.Value) -> None:
    """Start bringing a cache line in, for a read that comes soon."""
    address = builder.bitcast(pointer, ir.IntType(8).as_pointer())
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))
