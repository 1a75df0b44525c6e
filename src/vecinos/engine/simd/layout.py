"""NumPy functions that align, pad and transpose arrays so that kernels can load whole vectors."""

import math

import numpy as np
from numpy.typing import DTypeLike

from vecinos.engine.simd.lanes import PANEL

CACHE_LINE = 64  # in bytes


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Return zeros that start on a cache line, so that no vector load straddles two lines."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.zeros(size + CACHE_LINE, np.uint8)
    start = -space.ctypes.data % CACHE_LINE
    return space[start : start + size].view(dtype).reshape(shape)


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded_rows(table: np.ndarray, multiple: int) -> np.ndarray:
    """Return the table with its last row repeated until its length is a multiple of `multiple`."""
    missing = -len(table) % multiple
    return np.concatenate([table, table[-1:].repeat(missing, axis=0)]) if missing else table


def empty_panels(rows: int, columns: int) -> np.ndarray:
    """Return zeroed space for `rows` points, with shape (panels, columns, lanes)."""
    return aligned_zeros((rounded_up(rows, PANEL) // PANEL, columns, PANEL), np.float64)


def as_panels(points: np.ndarray) -> np.ndarray:
    """Return the points in panels. The last point is repeated to fill the last panel."""
    panels, padded = empty_panels(*points.shape), padded_rows(points, PANEL)
    panels.transpose(0, 2, 1)[:] = padded.reshape(-1, PANEL, points.shape[1])
    return panels


def interleaved(rows: np.ndarray, lanes: int) -> np.ndarray:
    """Return a row for each group of `lanes` rows, which holds that group column by column."""
    by_column = rows.reshape(-1, lanes, rows.shape[1]).transpose(0, 2, 1)
    return np.ascontiguousarray(by_column).reshape(len(by_column), -1)
