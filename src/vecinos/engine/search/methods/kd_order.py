"""Ordering points as the leaves of a k-d tree, so that points close in the order are close by.

Every aligned run of 2^i leaves is one cell of the tree. A cell is halved by NumPy's vectorised
selection. With few columns it is sorted instead, since one sort makes several splits at once.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from vecinos.engine.points import Points, Stored, read_cell, widen_row
from vecinos.engine.search.threads import run_all, slices
from vecinos.engine.simd.compiler import Floats, FloatTable, Longs, kernel
from vecinos.engine.simd.scalars import at, prefetch

_MAX_HALVINGS_PER_SORT = 5  # One sort cuts a cell into at most 32 slabs along one column.
# One thread finishes a cell of up to this many points, which stay in its cache.
_MIN_POINTS_PER_TASK, _POINTS_PER_TASK = 2**12, 2**15
_N_PROBES = 24  # This many points of a cell are sampled to find its widest column.
_POINT_MASK = 2**32 - 1  # The lower half of a sort key is the point's number.
_HUGE = 1e100  # As a category's factor, it takes any mismatch up to the cap. As a cap, it is none.


class Gaps(NamedTuple):
    """How to compare the columns' spreads, in order to split a cell along its widest column.

    The gap of two values is their difference times the column's factor, and at most its cap.
    """

    factors: np.ndarray
    caps: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray, categories: np.ndarray) -> "Gaps":
        return cls(np.where(categories, _HUGE, weights), np.where(categories, weights, _HUGE))


def kd_order(
    points: Points, gaps: Gaps, threads: int, leaf: int, in_halves: bool = False
) -> np.ndarray:
    """Return a permutation of the points in which each run of `leaf` points is one leaf.

    Only the first columns, those that `gaps` describes, are split. With `in_halves`, which is
    slower, no cell is cut into slabs, so that the larger cells are near to cubes too.
    """
    count, width = len(points), max(int(np.count_nonzero(gaps.factors * gaps.caps)), 1)
    keys, stored = np.arange(count), points.stored

    def split_runs(run: int, cuts: int, part: slice) -> None:
        """Halve each `run` consecutive points `cuts` times, along their widest column."""
        own_keys = keys[part]
        _key_by_widest_column(stored, *gaps, own_keys, run, np.empty((3, points.width)))
        whole = len(own_keys) // run * run
        for runs in own_keys[:whole].reshape(-1, run), own_keys[None, whole:]:
            if cuts > 1:
                runs.sort(axis=1)
            elif runs.shape[1] > run // 2:
                runs.partition(run // 2, axis=1)

    # Cells come out nearest to cubes when every column is cut equally often.
    halvings = ((count - 1) // leaf).bit_length()
    sorts = width * math.ceil(halvings / (_MAX_HALVINGS_PER_SORT * width))
    splits = []
    for left in range(sorts if halvings > 2 * sorts and not in_halves else halvings, 0, -1):
        splits.append((leaf << halvings, math.ceil(halvings / left)))
        halvings -= splits[-1][1]
    task = 1 << (count // (2 * threads)).bit_length()
    task = min(max(task, _MIN_POINTS_PER_TASK), _POINTS_PER_TASK)
    for run, cuts in splits:
        if run > task:
            run_all(partial(split_runs, run, cuts), slices(count, run), threads)

    def finish(part: slice) -> None:
        """Make all the remaining splits of one small cell, while its points are in the cache."""
        for run, cuts in splits:
            if run <= task:
                split_runs(run, cuts, part)

    run_all(finish, slices(count, task), threads)
    return keys.astype(np.int32)


@kernel
def _key_by_widest_column(
    points: Stored,
    all_factors: Floats,
    all_caps: Floats,
    all_keys: Longs,
    run: int,
    scratch: FloatTable,
) -> None:
    """Prepare each run of keys to be sorted along the column in which its points spread most.

    The lower half of a key is a point's number. The upper half is set to the point's value in that
    column, as an integer. The order only guides the search, so about 30 bits of a value are enough.
    """
    width, factors, caps = len(all_factors), at(all_factors, 0), at(all_caps, 0)
    spreads, n_probes = at(scratch, 2 * scratch.shape[1]), min(_N_PROBES, run // 8 + 2)
    cells, cell_bytes, columns, _ = points
    for start in range(0, len(all_keys), run):
        keys, count = at(all_keys, start), min(run, len(all_keys) - start)
        for j in range(width):
            spreads[j] = 0.0
        # The spread is estimated from the gaps between consecutive probes. They jump about the run,
        # since its last sort has left adjacent points close together in one column.
        last = at(scratch, 0)
        widen_row(points, keys[0] & _POINT_MASK, last, width)
        for probe in range(1, n_probes + 1):
            point = keys[(probe * probe * 40503 & 0xFFFF) * count >> 16] & _POINT_MASK
            row = at(scratch, probe % 2 * scratch.shape[1])
            widen_row(points, point, row, width)
            for j in range(width):
                gap = abs(row[j] - last[j]) * factors[j]
                gap = caps[j] if gap > caps[j] else gap
                spreads[j] += gap * gap if gap == gap else 0
            last = row
        column = 0
        for j in range(width):
            column = j if spreads[j] > spreads[column] else column
        origin, span = last[column], np.sqrt(spreads[column]) / factors[column]
        origin = origin if abs(origin) < np.inf else 0.0
        gain = 2.0**26 / span if span > 1e-290 and caps[column] == _HUGE else 1.0
        for i in range(count):
            ahead = keys[min(i + 16, count - 1)] & _POINT_MASK
            prefetch(at(cells, (ahead * columns + column) * cell_bytes))
            point = keys[i] & _POINT_MASK
            x = (read_cell(points, point, column) - origin) * gain
            x = x if x < 2.0**30 else 2.0**30
            keys[i] = np.int64(x if x > -(2.0**30) else -(2.0**30)) << 32 | point
