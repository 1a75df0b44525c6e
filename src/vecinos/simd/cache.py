"""The disk cache of compiled kernels."""

import functools
import hashlib
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_KERNEL_PACKAGES = ("simd", "distances", "search", "voting")


@functools.cache
def _source_digest() -> str:
    package = Path(__file__).parent.parent
    files = sorted(file for name in _KERNEL_PACKAGES for file in (package / name).glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


class _CheckedFiles(IndexDataCacheFile):
    """Damage inside machine code unpickles well and then crashes, so each entry has a digest."""

    def save(self, key: Any, data: Any) -> None:
        packed = self._dump(data)
        super().save(key, (self._digest(key, packed), packed))

    def load(self, key: Any) -> Any:
        digest, packed = super().load(key) or (None, b"")
        return pickle.loads(packed) if digest == self._digest(key, packed) else None

    def _digest(self, key: Any, packed: bytes) -> bytes:
        # The index is written first, so it can name a file of other source or another processor.
        origin = repr((self._index_name, self._version, self._source_stamp, key))
        return hashlib.sha256(origin.encode() + packed).digest()


class SourceKeyedCache(FunctionCache):
    """Numba's own cache overlooks an edit to a callee in another file, and runs stale code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(
            self.cache_path, self._impl.filename_base, _source_digest()
        )
        self._loaded: Any = None

    def holds(self, signature: Any, context: Any) -> bool:
        try:
            self._loaded = super().load_overload(signature, context)
        except Exception:  # a damaged cache file can raise anything while it is unpickled
            with suppress(OSError):
                self.flush()
        return self._loaded is not None

    def load_overload(self, signature: Any, context: Any) -> Any:
        return self._loaded

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs time in the next run, not this answer
            super().save_overload(signature, compiled)
