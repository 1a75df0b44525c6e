"""Ordering rows so that every aligned run of 2^i leaves is a cell of a k-d tree.

NumPy's vector sort is faster than a scalar selection, and one sort makes several cuts.
"""

import math
from functools import partial

import numpy as np

from vecinos.distances.base import Distance
from vecinos.distances.recipe import FACTOR, part_of
from vecinos.search.threads import run_all, slices
from vecinos.simd.compiler import Floats, FloatTable, Longs, kernel
from vecinos.simd.scalars import at

_MOST_HALVINGS_A_SORT = 5
_ROWS_A_TASK = 2**15
_PROBES = 16
_ROW_MASK = 2**32 - 1


def kd_order(distance: Distance, points: np.ndarray, threads: int, leaf: int) -> np.ndarray:
    count, width = points.shape
    keys, factors = np.arange(count), part_of(distance.recipe, FACTOR).copy()

    def sort_runs(run: int, part: slice) -> None:
        mine = keys[part]
        _key_by_widest_column(points, factors, mine, run)
        whole = len(mine) // run * run
        mine[:whole].reshape(-1, run).sort(axis=1)
        mine[whole:].sort()

    # Cells come out nearest to cubes when every column is cut equally often.
    halvings = ((count - 1) // leaf).bit_length()
    sorts = min(halvings, width * math.ceil(halvings / (_MOST_HALVINGS_A_SORT * width)))
    for left in range(sorts, 0, -1):
        run = leaf << halvings
        run_all(partial(sort_runs, run), slices(count, max(run, _ROWS_A_TASK)), threads)
        halvings -= math.ceil(halvings / left)
    return keys.astype(np.int32)


@kernel
def _key_by_widest_column(points: FloatTable, factors: Floats, all_keys: Longs, run: int) -> None:
    """Put above each row number its value in the column where a few rows of its run spread most.

    The order only guides the search, so 30 bits of each value are enough.
    """
    width = points.shape[1]
    for start in range(0, len(all_keys), run):
        keys, count = at(all_keys, start), min(run, len(all_keys) - start)
        widest, column, origin, span = -1.0, 0, 0.0, 0.0
        for j in range(width):
            low, high = np.inf, -np.inf
            for probe in range(_PROBES):
                x = at(points, (keys[probe * count // _PROBES] & _ROW_MASK) * width)[j]
                low, high = x if x < low else low, x if x > high else high
            if (high - low) * factors[j] > widest:
                widest, column, origin, span = (high - low) * factors[j], j, low, high - low
        gain = 2.0**26 / span if span > 1e-290 else 1.0
        for i in range(count):
            row = keys[i] & _ROW_MASK
            x = (at(points, row * width)[column] - origin) * gain
            x = x if x < 2.0**30 else 2.0**30
            keys[i] = np.int64(x if x > -(2.0**30) else -(2.0**30)) << 32 | row
