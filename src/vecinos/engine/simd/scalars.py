"""Pointers, bit operations and hints to the compiler, for use in kernels.

Kernels index through pointers because Numba's array indexing tests for negative indices, which
keeps LLVM from vectorising a loop.
"""

from typing import Any

from llvmlite import ir
from numba import types

from vecinos.engine.simd.compiler import Pointer, inlined
from vecinos.engine.simd.vector import I32, I64, broadcast, call_llvm, primitive, shuffled


@primitive(lambda array, _: types.CPointer(array.dtype))
def at(builder: ir.IRBuilder, data: ir.Value, offset: ir.Value) -> ir.Value:
    """Return a pointer to element `offset` of a flattened array, or that far past a pointer."""
    return builder.gep(data, [offset])


@inlined
def row_of(table: Any, row: int) -> Pointer:
    """Return a pointer to the start of a row of a two-dimensional array."""
    return at(table, row * table.shape[1])


@primitive(types.int64)
def lowest_bit(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    """Return the position of the lowest bit that is set. `bits` must not be 0."""
    return builder.cttz(bits, ir.IntType(1)(1))


@primitive(types.int64)
def count_bits(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.ctpop(bits)


@primitive(types.int64)
def bits_of(builder: ir.IRBuilder, number: ir.Value) -> ir.Value:
    """Return the bits of a float64 as an int64. Non-negative numbers keep their order."""
    return builder.bitcast(number, I64)


@primitive(types.float64)
def from_bits(builder: ir.IRBuilder, bits: ir.Value) -> ir.Value:
    return builder.bitcast(bits, ir.DoubleType())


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


@primitive(lambda total, _: total)
def add_square(builder: ir.IRBuilder, total: ir.Value, term: ir.Value) -> ir.Value:
    """Add a square as `add_in_any_order` would, in one instruction if the processor has one."""
    return add_in_any_order(builder, total, builder.fmul(term, term, flags=("reassoc", "contract")))


@primitive(types.none)
def do_not_unroll(builder: ir.IRBuilder) -> None:
    """Keep LLVM from unrolling the enclosing loop, which would spill a tile from the registers."""
    nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
    nothing.attributes.add("convergent")


SORTED_IN_REGISTERS = 16


@primitive(types.none)
def insert_sorted(builder: ir.IRBuilder, pointer: ir.Value, key: ir.Value) -> None:
    """Insert a key among `SORTED_IN_REGISTERS` sorted int64, with no branch. The last is lost."""
    kind = ir.VectorType(I64, SORTED_IN_REGISTERS)
    address = builder.bitcast(pointer, kind.as_pointer())
    keys, new = builder.load(address, align=8), broadcast(builder, key, kind.count)
    before = shuffled(builder, keys, kind(None), [kind.count, *range(kind.count - 1)])
    lower = call_llvm(builder, f"llvm.smin.v{kind.count}i64", kind, keys, new)
    builder.store(
        call_llvm(builder, f"llvm.smax.v{kind.count}i64", kind, before, lower), address, align=8
    )


def _cast(kind: types.Type, element: ir.Type) -> Any:
    """Return a primitive that reinterprets any pointer as a pointer to `kind`."""

    def cast(builder: ir.IRBuilder, pointer: ir.Value) -> ir.Value:
        return builder.bitcast(pointer, element.as_pointer())

    return primitive(types.CPointer(kind))(cast)


as_float64, as_float32 = _cast(types.float64, ir.DoubleType()), _cast(types.float32, ir.FloatType())
as_int16, as_int32 = _cast(types.int16, ir.IntType(16)), _cast(types.int32, I32)
