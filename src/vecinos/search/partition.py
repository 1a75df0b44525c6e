"""Ordering rows so that every aligned run of 2^i leaves is a cell of a k-d tree."""

import numpy as np

from vecinos.search.shortlist import select
from vecinos.search.threads import run_all
from vecinos.simd.compiler import Floats, FloatTable, Longs, kernel
from vecinos.simd.scalars import at

LEAF = 32
_CACHED_CELLS = 2**16  # a run this small is copied, and then finished within the cache
_PROBES = 16
_ROW_MASK = 2**32 - 1


def kd_order(points: np.ndarray, factors: np.ndarray, threads: int) -> np.ndarray:
    keys = np.arange(len(points))
    run = LEAF << (max(len(points) - 1, LEAF) // LEAF).bit_length()

    def halve(start: int) -> None:
        _halve_runs(points, factors, keys[start : start + run], run)

    def finish(start: int) -> None:
        rows = keys[start : start + run] & _ROW_MASK
        local, local_keys, local_run = points.take(rows, axis=0), np.arange(len(rows)), run
        while local_run > LEAF:
            _halve_runs(local, factors, local_keys, local_run)
            local_run //= 2
        keys[start : start + run] = rows[local_keys & _ROW_MASK]

    while run > LEAF and run * points.shape[1] > _CACHED_CELLS:
        run_all(halve, range(0, len(points), run), threads)
        run //= 2
    run_all(finish, range(0, len(points), run), threads)
    return keys.astype(np.int32)


@kernel
def _halve_runs(points: FloatTable, factors: Floats, all_keys: Longs, run: int) -> None:
    """Split each run of keys at run / 2, along the column in which a few of its rows spread most.

    The split only guides the search, so 30 bits of each value are enough.
    """
    width = points.shape[1]
    for start in range(0, len(all_keys) - run // 2, run):
        keys, count = at(all_keys, start), min(run, len(all_keys) - start)
        widest, column, middle, span = -1.0, 0, 0.0, 0.0
        for j in range(width):
            low, high = np.inf, -np.inf
            for probe in range(_PROBES):
                x = at(points, (keys[probe * count // _PROBES] & _ROW_MASK) * width)[j]
                low, high = x if x < low else low, x if x > high else high
            if (high - low) * factors[j] > widest:
                widest, column, middle, span = (high - low) * factors[j], j, low, high - low
        gain = 2.0**28 / span if span > 1e-290 else 1.0
        for i in range(count):
            row = keys[i] & _ROW_MASK
            x = (at(points, row * width)[column] - middle) * gain
            x = x if x < 2.0**30 else 2.0**30
            keys[i] = np.int64(x if x > -(2.0**30) else -(2.0**30)) << 32 | row
        select(keys, count, run // 2)
