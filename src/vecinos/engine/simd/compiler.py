"""Decorators that turn annotated functions into compiled kernels.

Kernels allocate nothing and check no bounds: their Python callers size every buffer. A kernel may
call subroutines of the engine or of its own file, since its cache is keyed on those sources.
"""

import functools
import hashlib
import inspect
import logging
import os
import re
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import joblib
import numpy as np
from numba import njit, types

from vecinos.engine.simd import numba_internals
from vecinos.errors import VecinosError
from vecinos.language import _

Function = Callable[..., Any]

# The types of a kernel's arguments, all C-ordered. Declaring them read-only lets a kernel accept
# both read-only and writable arrays. It writes its outputs through pointers, which ignore that.
Floats = Annotated[np.ndarray, types.Array(types.float64, 1, "C", readonly=True)]
FloatTable = Annotated[np.ndarray, types.Array(types.float64, 2, "C", readonly=True)]
Ints = Annotated[np.ndarray, types.Array(types.int32, 1, "C", readonly=True)]
IntTable = Annotated[np.ndarray, types.Array(types.int32, 2, "C", readonly=True)]
Longs = Annotated[np.ndarray, types.Array(types.int64, 1, "C", readonly=True)]
LongTable = Annotated[np.ndarray, types.Array(types.int64, 2, "C", readonly=True)]
Bytes = Annotated[np.ndarray, types.Array(types.uint8, 1, "C", readonly=True)]
Singles = Annotated[np.ndarray, types.Array(types.float32, 1, "C", readonly=True)]
SingleTable = Annotated[np.ndarray, types.Array(types.float32, 2, "C", readonly=True)]

# For the annotations of subroutines, whose types Numba infers.
Pointer = Any  # what `scalars.at` returns
Registers = Any  # a vector of `lanes` or of `tiles`

_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
# Three options are left out on purpose.
# - `fastmath=True` lets LLVM assume there is no NaN, so `isnan` is false and blanks go unseen.
# - `cache=True` raises at import where no folder is writable. `_compile_all` attaches the cache.
# - `parallel=True` is unsafe after a fork and under concurrent callers; see search/threads.py.
_OPTIONS = {"nogil": True, "error_model": "numpy", **numba_internals.LEAN_OPTIONS}
_ENGINE_FOLDER = Path(__file__).parent.parent
_PACKAGE_FOLDER = _ENGINE_FOLDER.parent

_uncompiled: list[tuple[Any, tuple[Any, ...]]] = []  # dispatchers, and their argument types
_unsaved: list[Any] = []  # the dispatchers for whose cache no folder is writable
_lock = threading.Lock()


def _numba_type(hint: Any) -> Any:
    if get_origin(hint) is tuple:
        return types.Tuple([_numba_type(part) for part in get_args(hint)])
    if hasattr(hint, "_fields"):  # Numba converts nothing in a named tuple, so it is writable.
        kinds = map(_numba_type, hint.__annotations__.values())
        fields = [k.copy(readonly=False) if isinstance(k, types.Array) else k for k in kinds]
        return types.BaseTuple.from_types(fields, hint)
    return _SCALARS.get(hint) or hint.__metadata__[0]


def _jitted(function: Function, **options: Any) -> Any:
    # This is raised at import. At a kernel's first call it could come while a model is being
    # loaded, and would then be reported as damage to the model's file.
    if numba_internals.jit_is_disabled():
        raise VecinosError(
            "NUMBA_DISABLE_JIT is set, and the engine of vecinos only runs compiled; unset it, "
            "or set it to 0"
        )
    return njit(**options, **_OPTIONS)(function)


def subroutine(function: Function) -> Function:
    """Declare a compiled function that only kernels call."""
    return _jitted(function, **numba_internals.NOT_CALLED_FROM_PYTHON)


def inlined(function: Function) -> Function:
    """Declare a subroutine that is inlined into its caller, so that vectors stay in registers."""
    return _jitted(function, forceinline=True, **numba_internals.NOT_CALLED_FROM_PYTHON)


def kernel(function: Function) -> Function:
    """Declare a compiled function that Python calls, with exactly the types in its annotations.

    Nothing is compiled until the first call of any kernel.
    """
    dispatcher = _jitted(function)
    hints = [p.annotation for p in inspect.signature(function).parameters.values()]
    _uncompiled.append((dispatcher, tuple(map(_numba_type, hints))))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        if _uncompiled:
            _compile_all()
        return dispatcher(*arguments)

    return call


def large_kernel(function: Function) -> Function:
    """Declare a kernel that takes long to compile, so that the helper process starts with it."""
    call = kernel(function)
    _uncompiled.insert(0, _uncompiled.pop())
    return call


def compile_ahead() -> bool:
    """Load or compile the whole package's kernels, and return whether later runs can load them."""
    _declare_every_kernel()
    _compile_all()
    return not _unsaved


def _compile_all() -> None:
    """Load or compile every kernel at once, so that no later run has any left to compile."""
    with _lock, numba_internals.compiler_lock, ExitStack() as helpers:
        has_helper = False
        while _uncompiled:
            dispatcher, signature = _uncompiled[-1]
            try:
                is_cached = _attach_cache(dispatcher, signature)
            except RuntimeError:
                _unsaved.append(dispatcher)
                _announce(_("No folder is writable, so the engine is compiled on every run."))
            else:
                if not (is_cached or has_helper):
                    _announce(
                        _("Compiling the engine for this processor, once; later runs skip this.")
                    )
                    if dispatcher.__module__.startswith(f"{_PACKAGE_FOLDER.name}."):
                        _declare_every_kernel()
                    helpers.enter_context(_helper_process())
                    has_helper = True
                    continue
            numba_internals.compile_only_for(dispatcher, signature)
            _uncompiled.pop()


def _attach_cache(dispatcher: Any, signature: tuple[Any, ...]) -> bool:
    digest = _source_digest(inspect.getfile(inspect.unwrap(dispatcher)))
    return numba_internals.attach_cache(dispatcher, signature, digest)


def _declare_every_kernel() -> None:
    """Import each module that has a kernel, since this run may need only some of them."""
    for file in sorted(_PACKAGE_FOLDER.rglob("*.py")):
        if re.search(rb"^@(large_)?kernel\b", file.read_bytes(), re.MULTILINE):
            import_module(".".join(file.relative_to(_PACKAGE_FOLDER.parent).with_suffix("").parts))


@functools.cache
def _source_digest(kernel_file: str) -> str:
    """Return the key of a kernel's cache: a digest of its own file and of the whole engine.

    Numba's own key covers only the kernel's file. It does not notice an edit to a subroutine in
    another file, and would go on running the old machine code.
    """
    own_source = Path(kernel_file).read_bytes() if Path(kernel_file).is_file() else b""
    return hashlib.sha256(_engine_digest() + own_source).hexdigest()


@functools.cache
def _engine_digest() -> bytes:
    sources = (file.read_bytes() for file in sorted(_ENGINE_FOLDER.rglob("*.py")))
    return hashlib.sha256(b"".join(sources)).digest()


@contextmanager
def _helper_process() -> Iterator[None]:
    """Run a second process that compiles the same kernels in reverse order, into the same cache.

    Numba compiles on one core, so this shortens the first run. The helper is killed on exit.
    """
    if joblib.cpu_count() < 2 or not Path(sys.executable or "").name.startswith("python"):
        yield
        return
    modules = ", ".join(dict.fromkeys(dispatcher.__module__ for dispatcher, _ in _uncompiled))
    code = f"import {modules}, {__name__} as c; c._run_helper()"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    with ExitStack() as running:
        with suppress(OSError):
            helper = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
            )
            running.enter_context(helper)
            running.callback(helper.kill)
        yield


def _run_helper() -> None:
    """Compile the kernels from the other end of the list. The helper process runs this."""
    for dispatcher, signature in _uncompiled:
        # This write fails, and so ends the helper, once the parent has gone. A thread that waited
        # to read from the parent would, on Windows, keep this one from loading any library.
        os.write(1, b".")
        _attach_cache(dispatcher, signature)
        numba_internals.compile_only_for(dispatcher, signature)


@functools.cache
def _announce(message: str) -> None:
    """Log a message, once in a process."""
    logging.getLogger("vecinos").warning(message)
