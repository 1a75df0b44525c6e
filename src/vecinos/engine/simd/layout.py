"""Memory laid out for vector loads."""

import math

import numpy as np
from numpy.typing import DTypeLike

from vecinos.engine.simd.lanes import PANEL

_CACHE_LINE = 64


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.zeros(size + _CACHE_LINE, np.uint8)
    start = -space.ctypes.data % _CACHE_LINE
    return space[start : start + size].view(dtype).reshape(shape)


def rounded_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def padded_rows(table: np.ndarray, multiple: int) -> np.ndarray:
    """The table, with its last row repeated up to a multiple of some number of rows."""
    missing = -len(table) % multiple
    return np.concatenate([table, table[-1:].repeat(missing, axis=0)]) if missing else table


def empty_panels(rows: int, columns: int) -> np.ndarray:
    """Room for rows in panels: (panel, column, lane), so that one load reads a column."""
    return aligned_zeros((rounded_up(rows, PANEL) // PANEL, columns, PANEL), np.float64)


def as_panels(points: np.ndarray) -> np.ndarray:
    """The last point fills the lanes that are left."""
    panels, padded = empty_panels(*points.shape), padded_rows(points, PANEL)
    panels.transpose(0, 2, 1)[:] = padded.reshape(-1, PANEL, points.shape[1])
    return panels


def interleaved(rows: np.ndarray, lanes: int) -> np.ndarray:
    """Each `lanes` consecutive rows as one line, column by column, as tiles are loaded."""
    by_column = rows.reshape(-1, lanes, rows.shape[1]).transpose(0, 2, 1)
    return np.ascontiguousarray(by_column).reshape(len(by_column), -1)
