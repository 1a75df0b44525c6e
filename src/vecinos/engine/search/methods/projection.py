"""A lower bound on a Euclidean distance, from a few principal components.

A point is replaced by its coordinates on a few axes, followed by the length of the residual that
those axes leave out. Two such points are never farther apart than the originals. The axes are
rounded to int16 and multiply the points' int16 codes exactly, so the bound holds however badly the
axes were estimated. Poor axes only make it loose.
"""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecinos.engine.points import Points
from vecinos.engine.search.methods.integer_loops import add_products
from vecinos.engine.search.methods.quantizer import ScalarQuantizer
from vecinos.engine.search.threads import batches, run_all
from vecinos.engine.simd.compiler import Ints, IntTable, kernel
from vecinos.engine.simd.layout import interleaved, padded_rows, rounded_up
from vecinos.engine.simd.scalars import at
from vecinos.engine.simd.tiles import TILE_QUERIES, TILE_ROWS, store_tile, zero_tile

# An axis is scaled to this length, so that its dot product with any point's codes fits in an int32.
_AXIS_LENGTH = 32000
_STORAGE_ERROR = 0.05  # This many steps cover the rounding of the residual, and of float32.
_CELLS_PER_TASK = 2**17  # A thread projects this many cells at a time.

# BLAS's thread limit is process-wide, so two overlapping changes could restore the wrong value.
_blas_lock = threading.Lock()


def principal_axes(codes: np.ndarray, count: int) -> np.ndarray:
    """Return `count` approximate principal axes of these rows, as rows, the widest first."""
    table = codes.astype(np.float32) / _AXIS_LENGTH
    with _one_blas_thread():
        axes = _orthonormal(_orthonormal(table[:count]) @ table.T @ table)  # one power iteration
        along = axes @ table.T
        return np.linalg.eigh(along @ along.T)[1].T[::-1] @ axes


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread. Its others would spin after a call, and slow the search."""
    with _blas_lock, _thread_pools().limit(limits=1, user_api="blas"):
        yield


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def _orthonormal(rows: np.ndarray) -> np.ndarray:
    """Orthonormalise rows by Cholesky's method. If they are dependent, some come out shorter."""
    wide = rows.astype(np.float64)
    products = wide @ wide.T
    products += np.eye(len(rows)) * (1e-12 * products.trace() + 1e-300)
    return (np.linalg.inv(np.linalg.cholesky(products)) @ wide).astype(np.float32)


@dataclass(frozen=True)
class Projection:
    """A projection onto some axes. Its coordinates are in the steps of `quantizer`."""

    quantizer: ScalarQuantizer
    panels: np.ndarray  # the axes, laid out as the points of a scan are
    n_axes: int
    stretch: float  # the most that the axes can lengthen a vector, which `project` divides out

    @classmethod
    def onto(cls, axes: np.ndarray, quantizer: ScalarQuantizer) -> "Projection":
        codes = np.zeros((rounded_up(len(axes), TILE_ROWS), axes.shape[1]), np.int16)
        lengths = np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1)
        codes[: len(axes)] = np.rint(axes / lengths * _AXIS_LENGTH)
        wide = codes.astype(np.float64)
        # No eigenvalue of a matrix exceeds the largest sum of a row's magnitudes.
        with _one_blas_thread():
            stretch = max(abs(wide @ wide.T).sum(axis=1).max(), 1) ** 0.5 * (1 + 1e-9)
        return cls(quantizer, interleaved(codes.view(np.int32), TILE_ROWS), len(axes), stretch)

    def project(self, points: Points, threads: int = 1) -> tuple[Points, float]:
        """Return the projected points, and the most steps that rounding has moved any of them."""
        projected = np.empty((len(points), self.n_axes + 1), np.float32)

        def fill(part: slice) -> float:
            count, rows = part.stop - part.start, np.arange(part.start, part.stop, dtype=np.int32)
            codes, squares, error = self.quantizer.quantize(points, padded_rows(rows, TILE_QUERIES))
            products = np.empty((len(codes), len(self.panels) * TILE_ROWS), np.int32)
            tile = np.empty(TILE_QUERIES * TILE_ROWS, np.int32)
            _multiply(self.panels, codes.view(np.int32), products, tile)
            along = products[:count, : self.n_axes] / self.stretch
            residual = squares[:count] - np.einsum("ij,ij->i", along, along)
            projected[part, :-1], projected[part, -1] = along, np.sqrt(np.maximum(residual, 0))
            return error

        parts = batches(len(points), points.width, _CELLS_PER_TASK)
        return Points(projected), max(run_all(fill, parts, threads)) + _STORAGE_ERROR

    def lower_bounds(self, distances: np.ndarray, error: float) -> np.ndarray:
        """Return the least coarse distance of points whose projections are this far apart."""
        return np.maximum(distances - error, 0) / self.quantizer.gain


@kernel
def _multiply(panels: IntTable, rows: IntTable, products: IntTable, tile: Ints) -> None:
    """Write to `products` the dot product of each row with each of the axes in `panels`."""
    pairs = rows.shape[1]
    for panel in range(len(panels)):
        axes = at(panels, panel * panels.shape[1])
        for first in range(0, len(rows), TILE_QUERIES):
            store_tile(tile, add_products(zero_tile(), axes, at(rows, first * pairs), pairs, pairs))
            for q in range(TILE_QUERIES):
                out = at(products, (first + q) * products.shape[1] + panel * TILE_ROWS)
                for lane in range(TILE_ROWS):
                    out[lane] = at(tile, q * TILE_ROWS)[lane]
