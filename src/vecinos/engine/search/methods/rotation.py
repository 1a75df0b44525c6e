"""Rotating points to their principal components, for the Euclidean distance.

A rotation changes no distance, and leaving out the last axes can only shorten one. Correlated
columns then become a few wide ones, so boxes fit closely and a sum can be abandoned early. The
bound holds however badly the axes were estimated: poor axes only make it loose.
"""

import functools
import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy
from typing import Any

import numpy as np

from vecinos.engine.points import Points, Stored, read_row
from vecinos.engine.search.threads import batches, run_all
from vecinos.engine.simd.compiler import Floats, SingleTable, kernel
from vecinos.engine.simd.layout import aligned_zeros, interleaved, rounded_up
from vecinos.engine.simd.products import TILE_AXES, TILE_ROWS, add_column, store_tile, zero_tile
from vecinos.engine.simd.scalars import at

_CELLS_PER_TASK = 2**19
# Cells are clipped to this many usual spreads, which brings no points apart and keeps sums finite.
_MAX_CELL = 1e15

# BLAS's thread limit is process-wide, so two overlapping changes could restore the wrong value.
_blas_lock = threading.Lock()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread. Its others would spin after a call, and slow the search."""
    with _blas_lock, _thread_pools().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def principal_axes(centred: np.ndarray, count: int) -> np.ndarray:
    """Return `count` approximate principal axes of some float32 rows, as rows, the widest first."""
    if centred.shape[1] <= 2 * count:
        return np.linalg.eigh(centred.T @ centred)[1].T[::-1][:count]
    axes = _orthonormal(_orthonormal(centred[:count]) @ centred.T @ centred)  # a power iteration
    along = axes @ centred.T
    return np.linalg.eigh(along @ along.T)[1].T[::-1] @ axes


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Orthonormalise rows by Cholesky's method. If they are dependent, some come out shorter."""
    wide = rows.astype(np.float64)
    products = wide @ wide.T
    products += np.eye(len(rows)) * (1e-12 * products.trace() + 1e-300)
    return (np.linalg.inv(np.linalg.cholesky(products)) @ wide).astype(np.float32)


class Rotation:
    """Maps a point to `(point - centre) * factors / unit @ axes.T`, in float32.

    Two points that were d apart are then at most `d * stretch + error` apart, where the error is
    what `errors` gives for either of them.
    """

    def __init__(
        self, axes: np.ndarray, centre: np.ndarray, factors: np.ndarray, unit: float
    ) -> None:
        self.centre, self.factors, self.width = centre, factors / unit, len(axes)
        padded = np.zeros((rounded_up(len(axes), TILE_AXES), axes.shape[1]), np.float32)
        padded[: len(axes)] = axes
        self.panels = aligned_zeros((len(padded) // TILE_AXES, padded[:TILE_AXES].size), np.float32)
        self.panels[:] = interleaved(padded, TILE_AXES)
        # No eigenvalue of a matrix exceeds the largest sum of a row's magnitudes.
        wide = padded.astype(np.float64)
        longest = abs(wide @ wide.T).sum(axis=1).max() ** 0.5
        # Rounding moves a rotated point by at most this fraction of its distance from the centre.
        self._rounding = longest * len(axes) ** 0.5 * (axes.shape[1] + 4) * 2.0**-24 * 1.1
        self.stretch = (longest + self._rounding) / unit

    def first(self, count: int) -> "Rotation":
        """Return the rotation to only the first axes: all of them, or a multiple of 16."""
        fewer = copy(self)
        fewer.width, fewer.panels = count, self.panels[: math.ceil(count / TILE_AXES)]
        return fewer

    def rotated(self, points: Points, threads: int = 1) -> np.ndarray:
        """Return the rotated points, whose first `width` columns are the ones that count."""
        size = rounded_up(len(points), TILE_ROWS), len(self.panels) * TILE_AXES
        out, stored = np.empty(size, np.float32), points.stored

        def fill(part: slice) -> None:
            first, scratch = part.start * TILE_ROWS, np.empty((TILE_ROWS, points.width), np.float32)
            rows = first, len(points) - 1, out[first : part.stop * TILE_ROWS]
            settings = self.centre, self.factors, self.panels
            _rotate(stored, *rows, *settings, np.empty(points.width), scratch)

        run_all(
            fill, batches(len(out) // TILE_ROWS, TILE_ROWS * points.width, _CELLS_PER_TASK), threads
        )
        return out[: len(points)]

    def errors(self, queries: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            centred = (queries - self.centre) * self.factors
            lengths = np.sqrt(np.einsum("ij,ij->i", centred, centred))
        return 2 * self._rounding * np.fmin(lengths, 1e100) + 1e-30


@kernel
def _rotate(
    points: Stored,
    first: int,
    last: int,
    out: SingleTable,
    all_centres: Floats,
    all_factors: Floats,
    panels: SingleTable,
    widened: Floats,
    scratch: SingleTable,
) -> None:
    """Fill `out` with the rotated points from `first` on. Any after `last` repeat that one."""
    width, centre, factors = scratch.shape[1], at(all_centres, 0), at(all_factors, 0)
    for start in range(0, len(out), TILE_ROWS):
        for i in range(TILE_ROWS):
            row = read_row(points, min(first + start + i, last), at(widened, 0))
            cells = at(scratch, i * width)
            for j in range(width):
                x = (row[j] - centre[j]) * factors[j]
                x = x if x < _MAX_CELL else _MAX_CELL
                cells[j] = x if x > -_MAX_CELL else -_MAX_CELL
        for panel in range(len(panels)):
            tile, axes = zero_tile(), at(panels, panel * panels.shape[1])
            for j in range(width):
                tile = add_column(tile, at(scratch, j), width, at(axes, j * TILE_AXES))
            store_tile(at(out, start * out.shape[1] + panel * TILE_AXES), out.shape[1], tile)
