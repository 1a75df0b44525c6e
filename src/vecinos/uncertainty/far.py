"""Rows that are unlike every training row that may be their neighbour."""

import numpy as np

from vecinos.data.checks.numbers import times_beyond
from vecinos.data.choices import eligible_counts
from vecinos.data.queries import Queries, QueryReader
from vecinos.data.sampling import sample_rows
from vecinos.engine.distances.base import UNSEEN, Metric
from vecinos.engine.search.constrained import count_outside_own_group
from vecinos.engine.search.index import Index
from vecinos.engine.search.nearest import nearest_rows
from vecinos.engine.search.threads import batches
from vecinos.model.fitted import FittedKNN, once
from vecinos.phrase import N_

_ROWS_FOR_FAR = 5000
_MOST_CAUSES = 3
_FAR_QUANTILE = 0.99
_USUAL_QUANTILE = 0.9  # Held-out errors speak for queries that are served as well as most rows.


def is_far(model: FittedKNN, queries: Queries) -> np.ndarray:
    """Return a mask of the queries that are far from all their eligible training rows."""
    model.data.require_local(N_("flagging far rows (is_far, --flag-far)"))
    index = model.local_index
    points = index.metric.embed(queries.values)  # Dates are not clamped, so a distant one is far.
    is_distant = _to_nearest(model, queries, points) > _apart(model, _FAR_QUANTILE) * (1 + 1e-9)
    return is_distant | _impossible_values(index.metric, model.reader, queries.values).any(axis=1)


def far_columns(model: FittedKNN, queries: Queries) -> list[list[str]]:
    """Name, for each of some far queries, the columns that make it so, with the chief one first."""
    index, encoder = model.local_index, model.reader.encoder
    metric, coordinates = index.metric, encoder.coordinates
    impossible = coordinates.summed(_impossible_values(metric, model.reader, queries.values) + 0.0)
    nearest = _nearest(model, queries, metric.embed(queries.values))[1]
    own, theirs = metric.for_gaps(queries.values), metric.for_gaps(index.values_at(nearest))
    found = []
    # The gaps of one call share a scale, on which one very far query would leave the others none.
    for at, beyond in enumerate(impossible):
        gaps = coordinates.summed(metric.column_gaps(theirs[at : at + 1], own[at : at + 1]))[0]
        gaps = beyond if beyond.any() else gaps
        widest = np.argsort(-gaps, kind="stable")[:_MOST_CAUSES]
        causes = [place for place in widest.tolist() if 0 < gaps[place] >= gaps.max() / 2]
        found.append([encoder.columns[place].name for place in causes])
    return found


def is_unusual(model: FittedKNN, queries: Queries) -> np.ndarray:
    """Flag the far rows, except blank ones and those with no neighbour, which have a notice."""
    return is_far(model, queries) & ~queries.is_blank & model.has_neighbors(queries)


def widening_under_constraints(model: FittedKNN, queries: Queries) -> np.ndarray:
    """Return how many times wider each interval must be, for eligible rows that are far or few.

    Once a query is far, each further usual distance adds the usual error again. A mean of n rows
    adds 1/n to the variance of the error, so fewer rows than usual widen it too.
    """
    index = model.local_index
    nearest = np.nan_to_num(_to_nearest(model, queries, index.embed(queries.values)))
    usual_distance = _apart(model, _USUAL_QUANTILE)
    beyond = np.maximum(nearest - _apart(model, _FAR_QUANTILE), 0)
    by_distance = 1 + beyond / usual_distance if usual_distance else 1.0
    usual_count, keys = _usual_count(model), (index.engine.keys, index.query_keys(queries))
    counts = eligible_counts(*keys, queries.choices, model.n_rows, usual_count).clip(1)
    return by_distance * np.sqrt((1 + 1 / counts) / (1 + 1 / usual_count))


def _to_nearest(model: FittedKNN, queries: Queries, points: np.ndarray) -> np.ndarray:
    """Return each query's distance to its nearest eligible row, or NaN if it has none."""
    return _nearest(model, queries, points)[0]


def _nearest(model: FittedKNN, queries: Queries, points: np.ndarray) -> tuple[np.ndarray, ...]:
    index = (model.alone.serving(queries.choices) if queries.choices else model).local_index
    eligibility = index.eligibility(queries)
    distances, rows = nearest_rows(index.engine, points, 1, model.threads, eligibility)
    return distances[:, 0], rows[:, 0]


def _impossible_values(metric: Metric, reader: QueryReader, queries: np.ndarray) -> np.ndarray:
    """Return a mask of the queries' numbers that are far beyond their column's training range.

    A distance can hide such a number, if it is a mean over many columns or compares ranks. A range
    may start at a low value that the metric was fitted without.
    """
    if metric.spoilt_by_scaling:  # It measures angles, so a row may be of any length.
        return np.zeros(queries.shape, bool)
    numeric, found = metric.spec.of_kind("numeric", "binary"), np.zeros(queries.shape, bool)
    # One number of a text or a vector means nothing by itself.
    encoder = reader.encoder
    numeric &= ~encoder.coordinates.repeated(np.array([c.is_vector for c in encoder.columns]))
    moments = metric.statistics.moments._replace(low=reader.low, high=reader.high)
    _, low, high, _, deviation = (part[numeric] for part in moments)
    for part in batches(len(queries), queries.shape[1]):
        cells = queries[part][:, numeric]
        # An unseen level of a binary column is infinity, and has a notice of its own.
        is_beyond = (times_beyond(cells, low, high, deviation) > 1) & (cells < UNSEEN)
        found[part, numeric] = is_beyond
    return found


@once
def _usual_count(model: FittedKNN) -> int:
    """Return how many voters most training rows have."""
    if (keys := model.local_index.engine.keys) is None:
        return model.parameters.n_neighbors
    counts = count_outside_own_group(keys, most=model.parameters.n_neighbors)
    return int(np.quantile(counts[counts > 0], 1 - _USUAL_QUANTILE)) if counts.any() else 1


def _apart(model: FittedKNN, quantile: float) -> float:
    distances = _distances_between_rows(model)
    return float(np.quantile(distances, quantile, method="higher")) if len(distances) else 0.0


@once
def _distances_between_rows(model: FittedKNN) -> np.ndarray:
    """Return the distances from some training rows to their nearest different, eligible rows."""
    engine = model.local_index.engine
    keys = engine.keys and engine.keys.take(engine.duplicates.representatives)
    cells, order = engine.points.cells, np.arange(len(engine.points))
    if keys:  # Of equal rows with one label and the same limits, the earliest stands for all.
        order, limited = np.lexsort(keys.columns), [keys.limited.values] if keys.limited else []
        cells = np.ascontiguousarray(np.column_stack([cells, keys.labels, *limited])[order])
    kept = order[np.unique(cells.view(f"V{cells[0].nbytes}"), return_index=True)[1]]
    if len(kept) == 1:
        return np.empty(0)
    points, rows = engine.points.take(kept), sample_rows(len(kept), _ROWS_FOR_FAR)
    distinct = Index(engine.metric, points, keys=keys and keys.take(kept))
    apart, _ = nearest_rows(distinct, points[rows], 1, 1, distinct.leaving_out(rows))
    return apart[apart > 0 if keys and keys.limited else ~np.isnan(apart)]
