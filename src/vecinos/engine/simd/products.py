"""A tile of a float32 matrix product, held in registers: `TILE_ROWS` rows by `TILE_AXES` axes."""

from llvmlite import ir
from llvmlite.ir import IRBuilder, Value
from numba import types

from vecinos.engine.simd.vector import (
    I64,
    REGISTER_BYTES,
    Vector,
    broadcast,
    call_llvm,
    joined,
    primitive,
    register_address,
    registers,
)

_WIDTH = REGISTER_BYTES // 4
# The 12 totals, two registers of axes and one for a row's cell fit the 16 registers of AVX2.
TILE_ROWS, TILE_AXES = 6, 2 * _WIDTH
_TILE = Vector(ir.FloatType(), _WIDTH, 2 * TILE_ROWS)


@primitive(_TILE)
def zero_tile(builder: IRBuilder) -> Value:
    return joined(builder, [_TILE.register(None)] * _TILE.parts)


@primitive(_TILE)
def add_column(builder: IRBuilder, tile: Value, cells: Value, stride: Value, axes: Value) -> Value:
    """Add the products of one cell of each row, `stride` apart, with one cell of each axis."""
    along = [builder.load(register_address(builder, axes, _TILE, part), align=4) for part in (0, 1)]
    name, totals = f"llvm.fmuladd.v{_WIDTH}f32", registers(builder, tile)
    for row in range(TILE_ROWS):
        cell = builder.load(builder.gep(cells, [builder.mul(stride, I64(row))]))
        repeated = broadcast(builder, cell, _WIDTH)
        for part, axis in enumerate(along, 2 * row):
            totals[part] = call_llvm(builder, name, _TILE.register, repeated, axis, totals[part])
    return joined(builder, totals)


@primitive(types.none)
def store_tile(builder: IRBuilder, pointer: Value, stride: Value, tile: Value) -> None:
    """Store the tile's rows `stride` apart."""
    for part, register in enumerate(registers(builder, tile)):
        row = builder.gep(pointer, [builder.mul(stride, I64(part // 2))])
        builder.store(register, register_address(builder, row, _TILE, part % 2), align=4)
