"""The private parts of Numba that the engine uses. If Numba moves one, a test here names it."""

import importlib
import inspect
import re
from functools import reduce
from pathlib import Path

import numba
import pytest

import vecinos

PACKAGE = Path(vecinos.__file__).parent
ADVICE = f"in Numba {numba.__version__}; update engine/simd/numba_internals.py"

# By module, each name with its number of parameters where the engine overrides or relies on them.
USED = {
    "cgutils": {"pack_array": None, "get_or_insert_function": 3},
    "codegen": {
        "get_host_cpu_features": 0,
        "CPUCodeLibrary._optimize_final_module": 1,
        "CPUCodeLibrary._get_module_for_linking": 1,
        "CPUCodeLibrary.get_defined_functions": 1,
        "JITCodeLibrary.__init__": 3,
        "CPUCodeLibrary._finalize_final_module": 1,
    },
    "compiler": {"Compiler.__init__": 8},
    "config": {"DISABLE_JIT": None, "CPU_FEATURES": None},
    "compiler_lock": {"global_compiler_lock": None},
    "typing.templates": {"AbstractTemplate": None, "infer_global": None, "signature": None},
    "base": {"BaseContext.make_array": 2, "BaseContext.get_dummy_value": 1},
    "dispatcher": {"Dispatcher.compile": 2, "Dispatcher.disable_compile": 2},
    "cpu": {
        f"CPUTargetOptions.{option}": None
        for option in ("_nrt", "no_rewrites", "no_cfunc_wrapper", "no_cpython_wrapper")
    },
    "caching": {
        "FunctionCache.load_overload": 3,
        "FunctionCache._load_overload": 3,
        "FunctionCache.save_overload": 3,
        "FunctionCache.flush": 1,
        "FunctionCache.cache_path": None,
        "IndexDataCacheFile.__init__": 4,
        "IndexDataCacheFile.save": 3,
        "IndexDataCacheFile.load": 2,
        "IndexDataCacheFile._dump": 2,
    },
}


def double(x):
    return 2 * x


@pytest.mark.parametrize(
    ("module", "name"), [(module, name) for module, names in USED.items() for name in names]
)
def test_a_private_name_is_still_there(module, name):
    try:
        found = reduce(getattr, name.split("."), importlib.import_module(f"numba.core.{module}"))
    except (ImportError, AttributeError):
        pytest.fail(f"numba.core.{module}.{name} is gone {ADVICE}", pytrace=False)
    if (count := USED[module][name]) is not None:
        assert len(inspect.signature(found).parameters) == count, f"{name} has changed {ADVICE}"


@pytest.mark.parametrize(
    "path",
    [
        "py_func",
        "targetctx",
        "_cache._impl.filename_base",
        "_cache._cache_file._index_name",
        "_cache._cache_file._version",
        "_cache._cache_file._source_stamp",
    ],
)
def test_a_private_attribute_is_still_there(path):
    # The engine assigns `_cache` and `_cache_file`, which would fail silently if they moved.
    try:
        reduce(getattr, path.split("."), numba.njit(cache=True)(double))
    except AttributeError:
        pytest.fail(f"a dispatcher has no {path} {ADVICE}", pytrace=False)


def test_numba_uses_the_attached_cache(tmp_path, monkeypatch):
    from vecinos.engine.simd.numba_internals import attach_cache, compile_only_for

    def is_loaded_from_disk(digest):
        dispatcher = numba.njit(double)
        is_cached = attach_cache(dispatcher, (numba.int64,), digest)
        compile_only_for(dispatcher, (numba.int64,))
        assert dispatcher(21) == 42
        assert bool(dispatcher.stats.cache_hits) == is_cached, f"the cache is ignored {ADVICE}"
        return is_cached

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    found = [is_loaded_from_disk(digest) for digest in ("old", "old", "new")]
    assert found == [False, True, False], f"the cache is not keyed on the digest {ADVICE}"


def test_a_cached_kernel_keeps_no_code_for_linking(tmp_path, monkeypatch):
    from vecinos.engine.simd.numba_internals import attach_cache, compile_only_for

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    for dispatcher in numba.njit(double), numba.njit(double):
        attach_cache(dispatcher, (numba.int64,), "digest")
        compile_only_for(dispatcher, (numba.int64,))
    (loaded,) = dispatcher.overloads.values()
    assert dispatcher.stats.cache_hits
    assert not list(loaded.library._get_module_for_linking().functions), f"code is kept {ADVICE}"


def test_no_other_module_imports_them():
    private = re.compile(r"numba\.(core|_)|from numba import .*\b(core|config)\b")
    users = [file.name for file in PACKAGE.rglob("*.py") if private.search(file.read_text("utf-8"))]
    assert users == ["numba_internals.py"]
