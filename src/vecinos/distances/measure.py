"""The one place where a recipe becomes distances, for every search method alike."""

import numpy as np

from vecinos.distances import recipe as r
from vecinos.distances.base import Distance
from vecinos.distances.binary import bit_ratio
from vecinos.distances.gower import gower
from vecinos.distances.minkowski import chebyshev, manhattan, minkowski, squared_euclidean
from vecinos.simd.compiler import Floats, FloatTable, Pointer, kernel, subroutine
from vecinos.simd.lanes import PANEL, store
from vecinos.simd.layout import as_panels
from vecinos.simd.scalars import at


@subroutine
def measure(panels: Pointer, count: int, query: Pointer, recipe: Pointer, raw: Pointer) -> None:
    """Write the raw score of each row of `count` panels against one query."""
    step, size = recipe[r.STEP], int(recipe[r.COLUMNS]) * PANEL
    for i in range(count):
        panel = at(panels, i * size)
        if step == r.EUCLIDEAN:
            scores = squared_euclidean(panel, query, recipe)
        elif step == r.MANHATTAN:
            scores = manhattan(panel, query, recipe)
        elif step == r.GOWER:
            scores = gower(panel, query, recipe)
        elif step == r.CHEBYSHEV:
            scores = chebyshev(panel, query, recipe)
        elif step == r.BITS:
            scores = bit_ratio(panel, query, recipe)
        else:
            scores = minkowski(panel, query, recipe)
        store(at(raw, i * PANEL), scores)


def distance_matrix(distance: Distance, points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """(queries, points)"""
    panels = as_panels(points)
    raw = np.empty((len(queries), len(panels) * PANEL))
    batch = max(1, 2**22 // panels.size)  # short calls let Ctrl-C through
    for start in range(0, len(queries), batch):
        part = slice(start, start + batch)
        _measure_all(panels.ravel(), queries[part], distance.recipe, raw[part])
    return distance.finish(raw[:, : len(points)])


@kernel
def _measure_all(panels: Floats, queries: FloatTable, recipe: Floats, raw: FloatTable) -> None:
    for q in range(len(queries)):
        query, scores = at(queries, q * queries.shape[1]), at(raw, q * raw.shape[1])
        measure(at(panels, 0), raw.shape[1] // PANEL, query, at(recipe, 0), scores)
