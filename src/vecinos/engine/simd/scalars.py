"""Pointers, bit operations and hints to the compiler, for use in kernels.

Kernels index through pointers because Numba's array indexing tests for negative indices, which
keeps LLVM from vectorising a loop.
"""

from typing import Any

from llvmlite import ir
from numba import types

from vecinos.engine.simd.vector import I32, I64, call_llvm, primitive


@primitive(lambda array, _: types.CPointer(array.dtype))
def at(builder: ir.IRBuilder, data: ir.Value, offset: ir.Value) -> ir.Value:
    """Return a pointer to element `offset` of a flattened array, or that far past a pointer."""
    return builder.gep(data, [offset])


@primitive(types.int64)
def lowest_bit(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """Return the position of the lowest bit that is set. `bits` must not be 0."""
    return builder.cttz(bits, ir.IntType(1)(1))


@primitive(types.int64)
def bits_of(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """Return the bits of a float64 as an int64. Non-negative numbers keep their order."""
    return builder.bitcast(number, I64)


@primitive(types.none)
def prefetch(builder: ir.IRBuilder, pointer: ir.Value) -> None:
    """Start loading a cache line that will soon be read."""
    address = builder.bitcast(pointer, ir.IntType(8).as_pointer())
    call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), address, I32(0), I32(3), I32(1))


@primitive(types.float64)
def add_in_any_order(builder: ir.IRBuilder, total: ir.Value, term: ir.Value) -> ir.Value:
    """Add in a way that LLVM may reorder, and so vectorise.

    The rounding then depends on the processor, so use it for bounds and never for results.
    """
    return builder.fadd(total, term, flags=("reassoc", "contract"))


@primitive(types.none)
def do_not_unroll(builder: ir.IRBuilder) -> None:
    """Keep LLVM from unrolling the enclosing loop, which would spill a tile from the registers."""
    nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
    nothing.attributes.add("convergent")


def _cast(kind: types.Type, element: ir.Type) -> Any:
    """Return a primitive that reinterprets any pointer as a pointer to `kind`."""

    def cast(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
        return builder.bitcast(pointer, element.as_pointer())

    return primitive(types.CPointer(kind))(cast)


as_float64, as_float32 = _cast(types.float64, ir.DoubleType()), _cast(types.float32, ir.FloatType())
as_int16 = _cast(types.int16, ir.IntType(16))
