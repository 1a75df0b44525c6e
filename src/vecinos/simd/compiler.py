"""Decorators that turn annotated functions into kernels.

Kernels allocate nothing and check no bounds: their Python callers size every buffer.
"""

import functools
import inspect
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import joblib
import numpy as np
from numba import njit, types
from numba.core import config
from numba.core.compiler_lock import global_compiler_lock

from vecinos.errors import VecinosError
from vecinos.simd.cache import SourceKeyedCache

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

_waiting: list[tuple[Any, tuple[Any, ...]]] = []
_lock = threading.Lock()


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is tuple:
        return types.Tuple([_numba_type(part) for part in get_args(hint)])
    return _SCALARS.get(hint) or hint.__metadata__[0]


def _compiled(function: Function, **options: bool) -> Any:
    # Refused here and not at the first call, where loading a model would blame its file.
    if config.DISABLE_JIT:
        raise VecinosError(
            "NUMBA_DISABLE_JIT is set, and the engine of vecinos only runs compiled; unset it, "
            "or set it to 0"
        )
    return njit(**options, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """A function that only kernels call."""
    return _compiled(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    """A subroutine that melts into its caller, so that vectors stay in registers."""
    return _compiled(function, forceinline=True, no_cpython_wrapper=True)


def kernel(function: Function) -> Function:
    """A function that Python calls, for exactly the types in its annotations."""
    dispatcher = _compiled(function)
    hints = [p.annotation for p in inspect.signature(function).parameters.values()]
    _waiting.append((dispatcher, tuple(map(_numba_type, hints))))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if _waiting:
            _prepare_all()
        return dispatcher(*arguments)

    return call


def _prepare_all(with_help: bool = True) -> None:
    """Load or compile every kernel at once, so that no later run has any left to compile."""
    with _lock, global_compiler_lock, ExitStack() as helpers:
        while _waiting:
            dispatcher, signature = _waiting[-1]
            try:
                cache = dispatcher._cache = SourceKeyedCache(dispatcher.py_func)
            except RuntimeError:
                _announce("No folder is writable, so the engine is compiled on every run.")
            else:
                if not cache.holds(signature, dispatcher.targetctx):
                    _announce(
                        "Compiling the engine for this processor, once; later runs skip this."
                    )
                    if with_help:
                        with_help = False
                        helpers.enter_context(_second_process())
            dispatcher.disable_compile(False)
            dispatcher.compile(signature)
            dispatcher.disable_compile()
            _waiting.pop()


@contextmanager
def _second_process() -> Iterator[None]:
    """Numba compiles on one core. This fills the cache from the other end of the list meanwhile."""
    if joblib.cpu_count() < 2 or not Path(sys.executable or "").name.startswith("python"):
        yield
        return
    modules = ", ".join(dict.fromkeys(dispatcher.__module__ for dispatcher, _ in _waiting))
    code = f"import {modules}, {__name__} as c; c._help()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with ExitStack() as running:
        with suppress(OSError):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            running.enter_context(helper)
            running.callback(helper.kill)
        yield


def _help() -> None:
    """The work of the second process."""

    def end_with_the_first() -> None:
        os.read(0, 1)  # the pipe closes even if the first is killed, as a cluster's worker is
        os._exit(0)

    threading.Thread(target=end_with_the_first, daemon=True).start()
    _waiting.reverse()
    _prepare_all(with_help=False)


@functools.cache
def _announce(message: str) -> None:
    logging.getLogger("vecinos").warning(message)
