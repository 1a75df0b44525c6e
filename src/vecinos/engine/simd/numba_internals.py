"""Every use of a part of Numba that is not its public interface. No other module has one.

A new Numba may move any of these. tests/engine/test_numba_internals.py then says which.
"""

# ruff: noqa: SLF001

import hashlib
import pickle
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate, infer_global, signature

compiler_lock = global_compiler_lock
pack_array = cgutils.pack_array
get_or_insert_function = cgutils.get_or_insert_function

# Options of `njit`. These leave out reference counting, and passes and wrappers that kernels do
# not need, which shortens compiling.
LEAN_OPTIONS = {"_nrt": False, "no_rewrites": True, "no_cfunc_wrapper": True}


class _SubroutineLibrary(codegen.JITCodeLibrary):
    """Leaves a subroutine as LLVM's intermediate code, which is all that its callers link.

    Numba would optimise it and make machine code, and then do both again in every caller.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # This keeps a copy for the callers.
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"
        super()._finalize_final_module()


class _SubroutineCompiler(Compiler):
    def __init__(self, typing: Any, target: Any, _: Any, *others: Any) -> None:
        super().__init__(typing, target, _SubroutineLibrary(target.codegen(), "part"), *others)


NOT_CALLED_FROM_PYTHON: dict[str, Any] = {
    "no_cpython_wrapper": True,
    "pipeline_class": _SubroutineCompiler,
}


def jit_is_disabled() -> bool:
    return bool(config.DISABLE_JIT)


def cpu_features() -> set[str]:
    """Return the features of the processor that Numba compiles for. NUMBA_CPU_FEATURES counts."""
    listed = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return {name[1:] for name in listed.split(",") if name.startswith("+")}


def declare_return_type(function: Any, return_type: Callable[..., Any]) -> None:
    """Tell Numba that `function` returns `return_type(*argument_types)`; None is no match."""

    class Template(AbstractTemplate):
        key = function

        def generic(self, arguments: Sequence[Any], keywords: Any) -> Any:
            kinds = [types.unliteral(kind) for kind in arguments]
            returned = return_type(*kinds)
            return None if returned is None else signature(returned, *kinds)

    infer_global(function, types.Function(Template))


def array_data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """Emit code that gives the pointer to an array's first element."""
    return context.make_array(kind)(context, builder, array).data


def none_value(context: Any) -> Any:
    """Return the value that stands for None in generated code."""
    return context.get_dummy_value()


def attach_cache(dispatcher: Any, argument_types: Any, source_digest: str) -> bool:
    """Give a jitted function a disk cache, and say whether that already holds its machine code.

    Raises RuntimeError if no folder is writable.
    """
    cache = dispatcher._cache = _Cache(dispatcher.py_func, source_digest)
    return cache.preload(argument_types, dispatcher.targetctx)


def compile_only_for(dispatcher: Any, argument_types: Any) -> None:
    """Load or compile one signature. A call with other types then raises, and does not compile."""
    dispatcher.disable_compile(False)
    dispatcher.compile(argument_types)
    dispatcher.disable_compile()


class _Cache(FunctionCache):
    """Numba's disk cache, valid for one digest of the sources, and unharmed by damaged files."""

    def __init__(self, function: Callable[..., Any], source_digest: str) -> None:
        super().__init__(function)
        self._cache_file = _ChecksummedFiles(
            self.cache_path, self._impl.filename_base, source_digest
        )
        self._preloaded: Any = None

    def preload(self, argument_types: Any, context: Any) -> bool:
        """Try to load the cached machine code, and return whether that worked."""
        # `load_overload` would first set up the whole compiler, which takes a third of a second.
        # Our kernels do no reference counting, so they can run without that setup.
        try:
            self._preloaded = self._load_overload(argument_types, context)
        except Exception:  # A damaged cache file can raise anything while it is unpickled.
            with suppress(OSError):
                self.flush()
        return self._preloaded is not None

    def load_overload(self, argument_types: Any, context: Any) -> Any:
        return self._preloaded

    def save_overload(self, argument_types: Any, compiled: Any) -> None:
        compiled.library._shared_module = _names_only(compiled.library)
        with suppress(OSError):  # A full disk only means that the next run compiles again.
            super().save_overload(argument_types, compiled)


def _names_only(library: Any) -> Any:
    """Return a module that defines the names of a library's functions, but holds none of its code.

    Numba saves that code for other compiled functions to link, and parsing it takes a tenth of a
    second at every start. Only Python calls a kernel, and for that Numba needs only the names.
    """
    module, byte = ir.Module(), ir.IntType(8)
    for function in library.get_defined_functions():
        ir.GlobalVariable(module, byte, function.name).initializer = byte(0)
    return binding.parse_assembly(str(module))


class _ChecksummedFiles(IndexDataCacheFile):
    """Cache files with checksums, since damaged machine code can unpickle and then crash."""

    def save(self, key: Any, data: Any) -> None:
        packed = self._dump(data)
        super().save(key, (self._checksum(key, packed), packed))

    def load(self, key: Any) -> Any:
        checksum, packed = super().load(key) or (None, b"")
        return pickle.loads(packed) if checksum == self._checksum(key, packed) else None

    def _checksum(self, key: Any, packed: bytes) -> bytes:
        # Numba writes its index before the entry. After an interruption, the index can therefore
        # name an intact entry for other source or another processor, so the checksum covers both.
        origin = repr((self._index_name, self._version, self._source_stamp, key))
        return hashlib.sha256(origin.encode() + packed).digest()
