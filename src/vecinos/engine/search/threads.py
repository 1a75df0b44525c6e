"""Splitting work into batches, and running kernels over them in threads.

Kernels release the GIL and run in a pool of Python threads, which sleep between calls. They do
not use Numba's `parallel=True`: under its OpenMP layer that killed forked children, and under its
workqueue layer it aborted when two threads called at once. Short chunks also let Ctrl-C through.
"""

import functools
import math
import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from numbers import Integral
from typing import TypeVar

import joblib

from vecinos.errors import VecinosError, spelled

Part = TypeVar("Part")
Result = TypeVar("Result")

# Unlike `os.cpu_count`, this respects the process's affinity and a container's quota.
_allowed_cores = functools.cache(joblib.cpu_count)

# This is the usual size of a temporary array: 2 MB of float64. It takes little memory and stays in
# the cache, yet is large enough that the overhead of each NumPy call is small.
CELLS_PER_BATCH = 2**18

# A chunk of queries lists at most this many points, so that its lists stay in the cache.
_LISTED_PER_CHUNK = 2**17
# A chunk takes at most this long, so that Ctrl-C is noticed.
_MAX_NS_PER_CHUNK = 1e8
# Within those limits a chunk has this many queries, or more if it needs them to last this long,
# so that Python's overhead is small beside it.
_QUERIES_PER_CHUNK, _MIN_NS_PER_CHUNK = 2048, 3e6
_MAX_THREADS = 1024  # The pool starts a thread only when none is idle.
# Work is shared among the threads if each would get at least this much.
_MIN_NS_PER_THREAD = 7e5


def thread_count(n_jobs: int | None) -> int:
    """Return the threads for `n_jobs`: None and -1 mean every core, -2 all but one, and so on."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        option = spelled("n_jobs", "--jobs")
        raise VecinosError(
            "{option} must be a number of threads, or -1 for all; got {n_jobs!r}",
            option=option,
            n_jobs=n_jobs,
        )
    cores = _allowed_cores()
    if n_jobs is None:
        return cores
    return int(n_jobs) if n_jobs > 0 else max(1, cores + 1 + int(n_jobs))


def slices(count: int, size: int) -> list[slice]:
    """Return consecutive slices of at most `size` that cover `range(count)`."""
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


def batches(n_rows: int, width: int, cells: int = CELLS_PER_BATCH) -> list[slice]:
    """Return slices that split `n_rows` rows of `width` cells into batches of about `cells`."""
    return slices(n_rows, cells // max(width, 1) + 1)


def run_all(work: Callable[[Part], Result], parts: Sequence[Part], threads: int) -> list[Result]:
    """Call `work` on each part in up to `threads` threads, and return the results in order."""
    if threads == 1 or len(parts) <= 1:
        return [work(part) for part in parts]
    waiting, results = deque(enumerate(parts)), dict[int, Result]()

    def take_parts() -> None:
        try:
            while (taken := _next_of(waiting)) is not None:
                results[taken[0]] = work(taken[1])
        finally:
            waiting.clear()  # After an error or Ctrl-C, this stops the other threads too.

    # The calling thread works too, so that work starts before the others have woken.
    others = [_pool(os.getpid()).submit(take_parts) for _ in range(min(threads, len(parts)) - 1)]
    try:
        take_parts()
    finally:
        started = [other for other in others if not other.cancel()]
        wait(started)
    for other in started:
        other.result()
    return [results[number] for number in range(len(parts))]


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Return a process's own pool, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(_MAX_THREADS, "vecinos")


def _next_of(waiting: deque[Part]) -> Part | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def query_chunks(queries: int, cost: float, listed: int, threads: int) -> list[slice]:
    """Split `queries` queries, each of which takes `cost` nanoseconds and lists `listed` points.

    Work that is worth sharing is split evenly among the threads.
    """
    wanted = max(_QUERIES_PER_CHUNK, _MIN_NS_PER_CHUNK / cost)
    max_size = min(wanted, _LISTED_PER_CHUNK / listed, _MAX_NS_PER_CHUNK / cost)
    count = math.ceil(queries / max(max_size, 1))
    if queries * cost > _MIN_NS_PER_THREAD * threads:
        count = math.ceil(count / threads) * threads
    return slices(queries, max(math.ceil(queries / max(count, 1)), 1))
