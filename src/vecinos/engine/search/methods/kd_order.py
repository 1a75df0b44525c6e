"""Ordering points as the leaves of a k-d tree, so that points close in the order are close by.

Every aligned run of 2^i leaves is one cell of the tree. Cells are split by sorting, and not by
selecting medians: NumPy's vectorised sort is faster, and one sort makes several splits at once.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points, Stored, read_cell, read_row
from vecinos.engine.search.threads import run_all, slices
from vecinos.engine.simd.compiler import Floats, FloatTable, Longs, kernel
from vecinos.engine.simd.scalars import at

_MAX_HALVINGS_PER_SORT = 5  # One sort cuts a cell into at most 32 slabs along one column.
_POINTS_PER_TASK = 2**15  # One thread finishes a cell of this size, which stays in its cache.
_N_PROBES = 24  # This many points of a cell are sampled to find its widest column.
_POINT_MASK = 2**32 - 1  # The lower half of a sort key is the point's number.
_HUGE = 1e100  # As a category's factor, it takes any mismatch up to the cap. As a cap, it is none.


class Gaps(NamedTuple):
    """How to compare the columns' spreads, in order to split a cell along its widest column.

    The gap of two values is their difference times the column's factor, and at most its cap.
    """

    factors: np.ndarray
    caps: np.ndarray
    blank: float = np.nan  # the value that marks a blank, which adds nothing to a spread

    @classmethod
    def of(cls, weights: np.ndarray, categories: np.ndarray, blank: float = np.nan) -> "Gaps":
        factors, caps = np.where(categories, _HUGE, weights), np.where(categories, weights, _HUGE)
        return cls(factors, caps, blank)

    @classmethod
    def under(cls, metric: Metric) -> "Gaps":
        categories = kp.column_field(metric.kernel_params, kp.ROLE) == kp.CATEGORY
        return cls.of(kp.column_field(metric.kernel_params, kp.FACTOR), categories)


def kd_order(points: Points, gaps: Gaps, threads: int, leaf: int) -> np.ndarray:
    """Return a permutation of the points in which each run of `leaf` points is one leaf."""
    count, width = len(points), max(int(np.count_nonzero(gaps.factors * gaps.caps)), 1)
    keys = np.arange(count)

    def sort_runs(run: int, part: slice) -> None:
        """Sort each `run` consecutive points by the column in which they spread most."""
        own_keys = keys[part]
        _key_by_widest_column(points.stored, *gaps, own_keys, run, np.empty((3, points.width)))
        whole = len(own_keys) // run * run
        own_keys[:whole].reshape(-1, run).sort(axis=1)
        own_keys[whole:].sort()

    # Cells come out nearest to cubes when every column is cut equally often.
    halvings = ((count - 1) // leaf).bit_length()
    sorts = min(halvings, width * math.ceil(halvings / (_MAX_HALVINGS_PER_SORT * width)))
    runs = []
    for left in range(sorts, 0, -1):
        runs.append(leaf << halvings)
        halvings -= math.ceil(halvings / left)
    for run in runs:
        if run > _POINTS_PER_TASK:
            run_all(partial(sort_runs, run), slices(count, run), threads)

    def finish(part: slice) -> None:
        """Make all the remaining sorts of one small cell, while its points are in the cache."""
        for run in runs:
            if run <= _POINTS_PER_TASK:
                sort_runs(run, part)

    run_all(finish, slices(count, _POINTS_PER_TASK), threads)
    return keys.astype(np.int32)


@kernel
def _key_by_widest_column(
    points: Stored,
    all_factors: Floats,
    all_caps: Floats,
    blank: float,
    all_keys: Longs,
    run: int,
    scratch: FloatTable,
) -> None:
    """Prepare each run of keys to be sorted along the column in which its points spread most.

    The lower half of a key is a point's number. The upper half is set to the point's value in that
    column, as an integer. The order only guides the search, so about 30 bits of a value are enough.
    """
    width, factors, caps = scratch.shape[1], at(all_factors, 0), at(all_caps, 0)
    spreads, n_probes = at(scratch, 2 * width), min(_N_PROBES, run // 8 + 2)
    for start in range(0, len(all_keys), run):
        keys, count = at(all_keys, start), min(run, len(all_keys) - start)
        for j in range(width):
            spreads[j] = 0.0
        # The spread is estimated from the gaps between consecutive probes. They jump about the run,
        # since its last sort has left adjacent points close together in one column.
        last = read_row(points, keys[0] & _POINT_MASK, at(scratch, 0))
        for probe in range(1, n_probes + 1):
            point = keys[(probe * probe * 40503 & 0xFFFF) * count >> 16] & _POINT_MASK
            row = read_row(points, point, at(scratch, probe % 2 * width))
            for j in range(width):
                gap = abs(row[j] - last[j]) * factors[j]
                gap = caps[j] if gap > caps[j] else gap
                spreads[j] += (
                    gap * gap if (gap == gap) & (row[j] != blank) & (last[j] != blank) else 0
                )
            last = row
        column = 0
        for j in range(width):
            column = j if spreads[j] > spreads[column] else column
        origin, span = last[column], np.sqrt(spreads[column]) / factors[column]
        origin = origin if abs(origin) < np.inf else 0.0
        gain = 2.0**26 / span if span > 1e-290 and caps[column] == _HUGE else 1.0
        for i in range(count):
            point = keys[i] & _POINT_MASK
            x = (read_cell(points, point, column) - origin) * gain
            x = x if x < 2.0**30 else 2.0**30
            keys[i] = np.int64(x if x > -(2.0**30) else -(2.0**30)) << 32 | point
