"""Ordering points as the leaves of a k-d tree, so that points close in the order are close by.

Every aligned run of 2^i leaves is one cell of the tree. Cells are split by sorting, and not by
selecting medians: NumPy's vectorised sort is faster, and one sort makes several splits at once.
"""

import math
from functools import partial

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.kernel_params import FACTOR, column_field
from vecinos.engine.search.threads import run_all, slices
from vecinos.engine.simd.compiler import Floats, FloatTable, Longs, kernel
from vecinos.engine.simd.scalars import at

_MOST_HALVINGS_PER_SORT = 5
_POINTS_PER_TASK = 2**15
_N_PROBES = 16
_POINT_MASK = 2**32 - 1


def kd_order(metric: Metric, points: np.ndarray, threads: int, leaf: int) -> np.ndarray:
    """A permutation of the points, in which each run of `leaf` points is one leaf."""
    count, width = points.shape
    keys, factors = np.arange(count), column_field(metric.kernel_params, FACTOR).copy()

    def sort_runs(run: int, part: slice) -> None:
        """Sort each `run` consecutive points by the column in which they spread most."""
        own_keys = keys[part]
        _key_by_widest_column(points, factors, own_keys, run)
        whole = len(own_keys) // run * run
        own_keys[:whole].reshape(-1, run).sort(axis=1)
        own_keys[whole:].sort()

    # Cells come out nearest to cubes when every column is cut equally often.
    halvings = ((count - 1) // leaf).bit_length()
    sorts = min(halvings, width * math.ceil(halvings / (_MOST_HALVINGS_PER_SORT * width)))
    for left in range(sorts, 0, -1):
        run = leaf << halvings
        run_all(partial(sort_runs, run), slices(count, max(run, _POINTS_PER_TASK)), threads)
        halvings -= math.ceil(halvings / left)
    return keys.astype(np.int32)


@kernel
def _key_by_widest_column(points: FloatTable, factors: Floats, all_keys: Longs, run: int) -> None:
    """Set the upper half of each key, whose lower half is a point's number, for sorting.

    It gets the point's value in the column where a sample of its run spreads most. The order
    only guides the search, so about 30 bits of each value are enough.
    """
    width = points.shape[1]
    for start in range(0, len(all_keys), run):
        keys, count = at(all_keys, start), min(run, len(all_keys) - start)
        widest, column, origin, span = -1.0, 0, 0.0, 0.0
        for j in range(width):
            low, high = np.inf, -np.inf
            for probe in range(_N_PROBES):
                x = at(points, (keys[probe * count // _N_PROBES] & _POINT_MASK) * width)[j]
                low, high = x if x < low else low, x if x > high else high
            if (high - low) * factors[j] > widest:
                widest, column, origin, span = (high - low) * factors[j], j, low, high - low
        gain = 2.0**26 / span if span > 1e-290 else 1.0
        for i in range(count):
            point = keys[i] & _POINT_MASK
            x = (at(points, point * width)[column] - origin) * gain
            x = x if x < 2.0**30 else 2.0**30
            keys[i] = np.int64(x if x > -(2.0**30) else -(2.0**30)) << 32 | point
