"""Rows that are unlike every training row."""

import numpy as np

from vecinos.data.sampling import sample_rows
from vecinos.engine.search.index import Index
from vecinos.engine.search.nearest import nearest_rows
from vecinos.model.index import LocalIndex

_ROWS_FOR_FAR = 5000
_FAR_QUANTILE = 0.99


def are_far(index: LocalIndex, queries: np.ndarray, limit: float, threads: int) -> np.ndarray:
    """`limit` is the index's `far_distance`."""
    return index.nearest(queries, 1, threads)[0][:, 0] > limit * (1 + 1e-9)


def far_distance(index: LocalIndex) -> float:
    """How near the nearest different row is, for all but the loneliest rows."""
    points = index.engine.points
    whole_rows = points.cells.view(f"V{points.cells[0].nbytes}")
    points = points.take(np.unique(whole_rows, return_index=True)[1])
    if len(points) == 1:
        return 0.0
    rows = sample_rows(len(points), _ROWS_FOR_FAR)
    apart, _ = nearest_rows(Index(index.metric, points), points[rows], 1, 1, rows)
    return float(np.quantile(apart, _FAR_QUANTILE, method="higher"))
