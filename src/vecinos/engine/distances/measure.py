"""The one place where distances are computed, so that every search method gets the same ones."""

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.binary import bit_ratio
from vecinos.engine.distances.gower import gower
from vecinos.engine.distances.minkowski import chebyshev, manhattan, minkowski, squared_euclidean
from vecinos.engine.search.threads import slices
from vecinos.engine.simd.compiler import Floats, FloatTable, Pointer, kernel, subroutine
from vecinos.engine.simd.lanes import PANEL, store
from vecinos.engine.simd.layout import as_panels
from vecinos.engine.simd.scalars import at

# Python notices Ctrl-C only between calls of a kernel, so each call compares about this many cells.
_CELLS_PER_CALL = 2**22


@subroutine
def measure(panels: Pointer, count: int, query: Pointer, params: Pointer, out: Pointer) -> None:
    """Write to `out` the reduced distance from one query to each point of `count` panels."""
    # The loop is chosen by a number, and not passed in. A kernel that takes another as an
    # argument, or holds it in a closure, never hits Numba's disk cache and compiles on every run.
    loop, size = params[kp.LOOP], int(params[kp.N_COLUMNS]) * PANEL
    for i in range(count):
        panel = at(panels, i * size)
        if loop == kp.EUCLIDEAN:
            reduced = squared_euclidean(panel, query, params)
        elif loop == kp.MANHATTAN:
            reduced = manhattan(panel, query, params)
        elif loop == kp.GOWER:
            reduced = gower(panel, query, params)
        elif loop == kp.CHEBYSHEV:
            reduced = chebyshev(panel, query, params)
        elif loop == kp.BIT_RATIO:
            reduced = bit_ratio(panel, query, params)
        else:
            reduced = minkowski(panel, query, params)
        store(at(out, i * PANEL), reduced)


def distance_matrix(metric: Metric, points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Return the distances, of shape (queries, points). Both tables come from `metric.embed`."""
    panels = as_panels(points)
    reduced = np.empty((len(queries), len(panels) * PANEL))
    for part in slices(len(queries), max(1, _CELLS_PER_CALL // panels.size)):
        _measure_all(panels.ravel(), queries[part], metric.kernel_params, reduced[part])
    return metric.from_reduced(reduced[:, : len(points)])


@kernel
def _measure_all(panels: Floats, queries: FloatTable, params: Floats, out: FloatTable) -> None:
    for q in range(len(queries)):
        query, out_row = at(queries, q * queries.shape[1]), at(out, q * out.shape[1])
        measure(at(panels, 0), out.shape[1] // PANEL, query, at(params, 0), out_row)
