"""Decorators that turn annotated functions into kernels.

Kernels allocate nothing and check no bounds: their Python callers size every buffer.
"""

import functools
import hashlib
import inspect
import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numba import njit, types
from numba.core.caching import FunctionCache

Function = Callable[..., Any]

# Kernels write through pointers, so "read-only" only widens what they accept.
Floats = Annotated[np.ndarray, types.Array(types.float64, 1, "C", readonly=True)]
FloatTable = Annotated[np.ndarray, types.Array(types.float64, 2, "C", readonly=True)]
Ints = Annotated[np.ndarray, types.Array(types.int32, 1, "C", readonly=True)]
IntTable = Annotated[np.ndarray, types.Array(types.int32, 2, "C", readonly=True)]
Longs = Annotated[np.ndarray, types.Array(types.int64, 1, "C", readonly=True)]
LongTable = Annotated[np.ndarray, types.Array(types.int64, 2, "C", readonly=True)]
Shorts = Annotated[np.ndarray, types.Array(types.int16, 1, "C", readonly=True)]
Pointer = Any

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "no_rewrites": True,
    "_nrt": False,
}
_KERNEL_PACKAGES = ("simd", "distances", "search", "voting")

_waiting: list[tuple[Any, tuple[Any, ...]]] = []
_lock = threading.Lock()


def subroutine(function: Function) -> Function:
    """A function that only kernels call."""
    return njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """A subroutine that melts into its caller, so that vectors stay in registers."""
    return njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(function)


def kernel(function: Function) -> Function:
    """A function that Python calls, for exactly the types in its annotations."""
    dispatcher = njit(**_OPTIONS)(function)
    hints = [p.annotation for p in inspect.signature(function).parameters.values()]
    _waiting.append((dispatcher, tuple(_SCALARS.get(h) or h.__metadata__[0] for h in hints)))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if _waiting:
            _prepare_all()
        return dispatcher(*arguments)

    return call


def _prepare_all() -> None:
    """Load or compile every kernel at once, so that no later run has any left to compile."""
    with _lock:
        while _waiting:
            dispatcher, signature = _waiting[-1]
            try:
                dispatcher._cache = _SourceKeyedCache(dispatcher.py_func)
            except RuntimeError:
                _announce("No folder is writable, so the engine is compiled on every run.")
            dispatcher.disable_compile(False)
            dispatcher.compile(signature)
            dispatcher.disable_compile()
            _waiting.pop()


@functools.cache
def _announce(message: str) -> None:
    logging.getLogger("vecinos").warning(message)


@functools.cache
def source_digest() -> str:
    package = Path(__file__).parent.parent
    files = sorted(file for name in _KERNEL_PACKAGES for file in (package / name).glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _SourceKeyedCache(FunctionCache):
    """Numba's own cache overlooks an edit to a callee in another file, and runs stale code."""

    def __init__(self, function: Function) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = source_digest()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            loaded = super().load_overload(signature, context)
        except Exception:  # a damaged cache file can raise anything while it is unpickled
            loaded = None
            with suppress(OSError):
                self.flush()
        if loaded is None:
            _announce("Compiling the engine for this processor, once; later runs skip this.")
        return loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs time in the next run, not this answer
            super().save_overload(signature, compiled)
