"""A Numba type for a group of vector registers, and decorators that define operations on it.

The register width is that of the processor compiled for: AVX-512, AVX2, or else 128 bits. A value
spans several registers so that the processor always has independent instructions to overlap.
"""

import platform
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model

from vecinos.engine.simd import numba_internals

_FEATURES = numba_internals.cpu_features()
REGISTER_BYTES = 64 if "avx512bw" in _FEATURES else 32 if "avx2" in _FEATURES else 16
IS_X86 = platform.machine().lower() in {"x86_64", "amd64"} and "sse2" in _FEATURES
HAS_SDOT = "dotprod" in _FEATURES  # Arm's dot product of bytes
# This is x86's, which has one name for each width of register.
HAS_VNNI = {32: "avxvnni", 64: "avx512vnni"}.get(REGISTER_BYTES) in _FEATURES

I32, I64 = ir.IntType(32), ir.IntType(64)
Emit = Callable[..., Any]  # writes LLVM instructions with a builder, and returns their result


class Vector(types.Type):
    """`parts` registers of `width` elements each, which act as one value."""

    def __init__(self, element: Any, width: int, parts: int) -> None:
        self.element, self.width, self.parts = element, width, parts
        super().__init__(f"{parts}x{width}x{element}")

    @property
    def register(self) -> ir.VectorType:
        return ir.VectorType(self.element, self.width)

    def __reduce__(self) -> tuple[Any, ...]:
        return Vector, (self.element, self.width, self.parts)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    """Tells Numba to represent a `Vector` as an LLVM array of vectors."""

    def __init__(self, manager: Any, kind: Vector) -> None:
        super().__init__(manager, kind, ir.ArrayType(kind.register, kind.parts))


def registers(builder: ir.IRBuilder, vector: ir.Value) -> list[ir.Value]:
    """Split a `Vector` value into its registers. `joined` is the inverse."""
    return [builder.extract_value(vector, part) for part in range(vector.type.count)]


def joined(builder: ir.IRBuilder, parts: Sequence[ir.Value]) -> ir.Value:
    return numba_internals.pack_array(builder, parts)


def broadcast(builder: ir.IRBuilder, scalar: ir.Value, width: int) -> ir.Value:
    """Return a register with `scalar` in each of its `width` lanes."""
    first = builder.insert_element(ir.VectorType(scalar.type, width)(None), scalar, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, width)(None))


def shuffled(builder: ir.IRBuilder, a: ir.Value, b: ir.Value, places: Sequence[int]) -> ir.Value:
    """Return the elements at these `places` of two registers laid end to end."""
    return builder.shuffle_vector(a, b, ir.VectorType(I32, len(places))(list(places)))


def register_address(builder: ir.IRBuilder, pointer: ir.Value, kind: Vector, part: int) -> ir.Value:
    """Return the address of register number `part` of a `Vector` stored at `pointer`."""
    first = builder.bitcast(pointer, kind.register.as_pointer())
    return builder.gep(first, [I64(part)])


def call_llvm(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Emit a call of the LLVM intrinsic `name`, declaring it first if necessary."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(
        numba_internals.get_or_insert_function(builder.module, kind, name), arguments
    )


def primitive(result: Any) -> Callable[[Emit], Any]:
    """Make `emit(builder, *values)` callable from kernels. Arrays arrive as their data pointer.

    `result` is the returned type, or a function from the argument types to it.
    """

    def decorate(emit: Emit) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, called: Any, values: Sequence[Any]) -> Any:
            plain = [
                numba_internals.array_data(context, builder, kind, value)
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(called.args, values, strict=True)
            ]
            emitted = emit(builder, *plain)
            return numba_internals.none_value(context) if emitted is None else emitted

        numba_internals.declare_return_type(
            emit, (lambda *_: result) if isinstance(result, types.Type) else result
        )
        lower_builtin(emit, types.VarArg(types.Any))(lower)
        return emit

    return decorate


def elementwise(result: Any, *operators: Any) -> Callable[[Emit], Any]:
    """Apply `emit(builder, *registers)` to each register of some vectors; scalars are broadcast.

    `result` is as for `primitive`, but must be a `Vector` if any argument may be a scalar. The
    operation also becomes the meaning of the given Python `operators` when a vector comes first.
    """

    def decorate(emit: Emit) -> Any:
        def emit_vector(builder: ir.IRBuilder, *values: ir.Value) -> ir.Value:
            columns = [
                registers(builder, value)
                if isinstance(value.type, ir.ArrayType)
                else [broadcast(builder, value, result.width)] * result.parts
                for value in values
            ]
            return joined(builder, [emit(builder, *parts) for parts in zip(*columns, strict=True)])

        def lower(_: Any, builder: ir.IRBuilder, __: Any, values: Sequence[Any]) -> ir.Value:
            return emit_vector(builder, *values)

        for operator in operators:
            numba_internals.declare_return_type(
                operator, lambda *kinds: result if _starts_with_vector(kinds) else None
            )
            others = [types.Any] * (emit.__code__.co_argcount - 2)
            lower_builtin(operator, Vector, *others)(lower)
        return primitive(result)(emit_vector)

    return decorate


def _starts_with_vector(kinds: Sequence[Any]) -> bool:
    return bool(kinds) and isinstance(kinds[0], Vector)
