"""Rows that are unlike every training row."""

import numpy as np

from vecinos.data.checks.numbers import times_beyond
from vecinos.data.queries import Queries
from vecinos.data.sampling import sample_rows
from vecinos.engine.distances.base import UNSEEN, Metric
from vecinos.engine.search.index import Index
from vecinos.engine.search.nearest import nearest_rows
from vecinos.engine.search.threads import batches
from vecinos.model.fitted import FittedKNN, once

_ROWS_FOR_FAR = 5000
_FAR_QUANTILE = 0.99


def is_far(model: FittedKNN, queries: Queries) -> np.ndarray:
    """Return a mask of the queries that are far from all training rows, eligible or not."""
    model.data.require_local("flagging far rows (is_far, --flag-far)")
    index = model.local_index
    points = index.metric.embed(queries.values)  # Dates are not clamped, so a distant one is far.
    nearest = nearest_rows(index.engine, points, 1, model.threads)[0][:, 0]
    is_distant = nearest > _far_distance(model) * (1 + 1e-9)
    return is_distant | _has_impossible_value(index.metric, queries.values)


def is_unusual(model: FittedKNN, queries: Queries) -> np.ndarray:
    """Flag the far rows, except blank ones and those with no neighbour, which have a notice."""
    return is_far(model, queries) & ~queries.is_blank & model.has_neighbors(queries)


def _has_impossible_value(metric: Metric, queries: np.ndarray) -> np.ndarray:
    """Return a mask of the queries with a number far beyond its column's training range.

    A distance can hide such a number, if it is a mean over many columns or compares ranks.
    """
    if metric.spoilt_by_scaling:  # It measures angles, so a row may be of any length.
        return np.zeros(len(queries), bool)
    numeric, found = metric.spec.of_kind("numeric", "binary"), np.zeros(len(queries), bool)
    _, low, high, _, deviation = (part[numeric] for part in metric.statistics.moments)
    for part in batches(len(queries), queries.shape[1]):
        cells = queries[part][:, numeric]
        # An unseen level of a binary column is infinity, and has a notice of its own.
        is_beyond = (times_beyond(cells, low, high, deviation) > 1) & (cells < UNSEEN)
        found[part] = is_beyond.any(axis=1)
    return found


@once
def _far_distance(model: FittedKNN) -> float:
    """Return a high quantile of the distance from a training row to the nearest different one."""
    index = model.local_index
    points = index.engine.points
    whole_rows = points.cells.view(f"V{points.cells[0].nbytes}")
    points = points.take(np.unique(whole_rows, return_index=True)[1])
    if len(points) == 1:
        return 0.0
    rows = sample_rows(len(points), _ROWS_FOR_FAR)
    distinct = Index(index.metric, points)
    apart, _ = nearest_rows(distinct, points[rows], 1, 1, distinct.leaving_out(rows))
    return float(np.quantile(apart, _FAR_QUANTILE, method="higher"))
