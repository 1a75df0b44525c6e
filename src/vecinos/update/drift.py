"""Whether a model predicts new rows clearly worse than it did its own."""

from typing import NamedTuple

import numpy as np

from vecinos.data.queries import Queries
from vecinos.data.sampling import sample_rows
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import held_out_of
from vecinos.model.fitted import FittedKNN, vote_of

_LEAST_ROWS, _ROWS_LEFT_OUT = 10, 500
_STANDARD_ERRORS = 3.0
# An error must grow by this factor. Brier's score is a squared one.
_LEAST_RATIOS = {"mae": 1.2, "brier": 1.2**2}


class Comparison(NamedTuple):
    """One score, "mae" or "brier", on new rows and on held-out training rows."""

    scoring: str
    new: float
    held_out: float
    has_drifted: bool


def compared(model: FittedKNN, queries: Queries, found: Predictions) -> Comparison | None:
    """Compare scored predictions with the held-out ones of each query's own situation.

    Return None if there are too few of either to tell.
    """
    if len(found) < _LEAST_ROWS:
        return None
    losses, proportions = _losses(found), _proportions(found)
    expected = variance = 0.0
    for setting, rows in model.routes(queries):
        held_out = setting.cv_result.held_out if setting.cv_result else _left_out(setting)
        if held_out is None or len(held_out) < _LEAST_ROWS:
            return None
        own, weights, part = _losses(held_out), _proportions(held_out), proportions[rows]
        mean = weights @ own
        expected += part.sum() * mean
        # The larger spread is taken, since a few rows of either side may hold no large error.
        spread = max(weights @ (own - mean) ** 2, float(losses[rows].var()))
        variance += spread * (part @ part + part.sum() ** 2 * (weights @ weights))
    scoring, new = "mae" if found.classes is None else "brier", float(proportions @ losses)
    least = max(_LEAST_RATIOS[scoring] * expected, expected + _STANDARD_ERRORS * variance**0.5)
    return Comparison(scoring, new, float(expected), bool(new > least))


def _losses(found: Predictions) -> np.ndarray:
    return abs(found.errors) if found.classes is None else found.squared_errors


def _proportions(found: Predictions) -> np.ndarray:
    weights = np.ones(len(found)) if found.weights is None else found.weights
    return weights / weights.sum()


def _left_out(model: FittedKNN) -> Predictions | None:
    """Predict some rows of a model that has no folds, each from the others.

    Rows of one group would give one another away, so a table with groups gets None.
    """
    index, aggregator = model.local_index, model.aggregator
    assert aggregator is not None
    if model.groups or model.n_rows <= model.parameters.n_neighbors:
        return None
    rows = sample_rows(model.n_rows, _ROWS_LEFT_OUT)
    if model.parameters.constraints:
        rows = np.intersect1d(rows, index.rows_with_neighbors())
    queries = index.queries_at(rows)
    found = vote_of(index, aggregator, queries, index.request(queries, rows), model.threads)
    return held_out_of(index.dataset, rows, found)
