"""Running kernels over chunks of work.

Numba's own parallel loops hang or abort after a fork and under concurrent callers. A pool
that lives for one call does neither, and short chunks let Ctrl-C through.
"""

import functools
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import TypeVar

import joblib

from vecinos.errors import VecinosError, spelled
from vecinos.simd.layout import rounded_up
from vecinos.simd.tiles import TILE_QUERIES

Part = TypeVar("Part")
Result = TypeVar("Result")

_allowed_cores = functools.cache(joblib.cpu_count)  # it heeds affinity and a container's quota


def thread_count(n_jobs: int | None) -> int:
    """None and -1 are every core that the process may use, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        option = spelled("n_jobs", "--jobs")
        raise VecinosError(f"{option} must be a number of threads, or -1 for all; got {n_jobs!r}")
    cores = _allowed_cores()
    if n_jobs is None:
        return cores
    return int(n_jobs) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def run_all(work: Callable[[Part], Result], parts: Sequence[Part], threads: int) -> list[Result]:
    if threads == 1 or len(parts) <= 1:
        return [work(part) for part in parts]
    pool = ThreadPoolExecutor(min(threads, len(parts)))
    try:
        return list(pool.map(work, parts))
    finally:
        pool.shutdown(cancel_futures=True)


def chunks(queries: int, cost: float, listed: int, threads: int) -> list[slice]:
    """Split queries that take `cost` nanoseconds each and list `listed` rows.

    A chunk is long enough to hide Python's share, and short enough for Ctrl-C and the caches.
    """
    most = min(2**17 / listed, 1e8 / cost, max(256, 4e6 / cost))
    count = math.ceil(queries / max(most, 1))
    if queries * cost > 5e5 * threads:
        count = math.ceil(count / threads) * threads
    size = math.ceil(queries / max(count, 1))
    return slices(queries, rounded_up(size, TILE_QUERIES) if size > 16 else max(size, 1))
