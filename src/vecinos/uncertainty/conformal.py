"""Conformal prediction: the radius of an interval, and the classes that cannot be ruled out."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from vecinos.data.queries import Queries
from vecinos.errors import VecinosError, counted, spelled
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.routing import Answer
from vecinos.model_selection.validation import validated, validation
from vecinos.notices import Notice, record
from vecinos.uncertainty.blanks import calibrations

_ROUNDING = 1e-12  # A probability that equals a threshold but for rounding still reaches it.


def _rows_needed(coverage: float) -> int:
    """Return the fewest held-out rows that can guarantee this coverage."""
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        option = spelled("coverage", "--coverage")
        raise VecinosError(f"{option} must lie between 0 and 1, such as 0.9; got {coverage!r}")
    return math.ceil(coverage / (1 - coverage) - 1e-9)


def _quantile(errors: np.ndarray, coverage: float, rows: Predictions) -> float:
    """Return the error that a new row stays within, with probability `coverage` or more.

    Of n independent errors, that is the quantile at (n + 1) / n times the coverage. Here n is the
    effective number, and the largest error serves if that is too few.
    """
    if (len(errors) + 1) * coverage - 1e-9 > len(errors):
        return math.inf
    order = np.argsort(errors)
    weights = np.ones(len(errors)) if rows.weights is None else rows.weights / rows.weights.mean()
    wanted = (len(errors) + _design_effect(errors, weights, rows.groups)) * coverage - 1e-9
    return float(errors[order].take(np.searchsorted(weights[order].cumsum(), wanted), mode="clip"))


def _design_effect(errors: np.ndarray, weights: np.ndarray, groups: np.ndarray | None) -> float:
    """Return how many of the rows tell as much as one independent row. The weights average 1.

    Uneven weights raise it, and so do groups whose rows share their errors: 800 rows of 8 patients
    may say little more about a new patient than 8 rows would.
    """
    by_weights = float(np.square(weights).mean())
    if groups is None or not np.ptp(errors):
        return by_weights
    ordered = np.sort(errors)
    ranks = np.searchsorted(ordered, errors) + np.searchsorted(ordered, errors, "right")
    offsets = weights * (ranks - np.average(ranks, weights=weights))
    totals = np.bincount(groups, offsets)
    n_groups = np.count_nonzero(np.bincount(groups))
    by_groups = np.square(totals).sum() / np.square(offsets).sum() * n_groups / max(n_groups - 1, 1)
    return by_weights * max(float(by_groups), 1.0)


def _require(coverage: float, rows: int, of_what: str) -> None:
    if rows < _rows_needed(coverage):
        raise VecinosError(
            f"a coverage of {coverage:g} needs {counted(_rows_needed(coverage), 'held-out row')}"
            f"{of_what}, and there are {rows:,}; ask for "
            f"{math.floor(1000 * rows / (rows + 1)) / 1000} or less"
        )


def interval_radius(errors: np.ndarray, coverage: float, rows: Predictions) -> float:
    """Return the half-width of an interval that covers this proportion of new rows."""
    _require(coverage, len(errors), "")
    return _quantile(abs(errors), coverage, rows)


def _check_class_sizes(held_out: Predictions, coverage: float, labels: list[Any]) -> None:
    sizes = np.bincount(held_out.y, minlength=len(labels))
    _require(coverage, sizes.max(), " of one class")
    few = [labels[at] for at in np.flatnonzero(sizes < _rows_needed(coverage))]
    if few:
        record(Notice("always_in_the_set", details={"labels": few, "coverage": float(coverage)}))


def _least_probabilities(held_out: Predictions, coverage: float) -> np.ndarray:
    """Return, for each class, the lowest probability at which it is included in a set.

    Each class is calibrated on its own rows. With one threshold for all, the overall coverage could
    be met while a rare class was seldom covered.
    """
    least = np.empty(held_out.n_outputs)
    for at in range(len(least)):
        own = np.flatnonzero(held_out.y == at)
        rows = replace(held_out, estimates=held_out.estimates[:, at, None]).take(own)
        least[at] = -_quantile(-rows.estimates[:, 0], coverage, rows)
    return least - _ROUNDING


def by_situation(
    calibrated: Callable[[FittedKNN, Queries, Predictions, float], Answer],
    model: FittedKNN,
    queries: Queries,
    predictions: Predictions,
    coverage: float,
) -> Answer:
    """Return the sets or intervals that `calibrated` gives each query under its own setting."""
    whole = validated(model)
    if not whole.familiar:
        return calibrated(whole, queries, predictions, coverage)

    def answer(setting: FittedKNN, own: Queries, rows: np.ndarray) -> Answer:
        # A familiar situation may have too few held-out rows for this coverage.
        y = validation(setting).held_out.y
        count = np.bincount(y).max() if model.schema.y.has_classes else len(y)
        setting = setting if count >= _rows_needed(coverage) else whole.alone
        return calibrated(setting, own, predictions.take(rows), coverage)

    # A query is calibrated by its situation's own setting, whichever neighbours the user chose.
    return whole.routed(
        queries.unchanged, lambda one, _, rows: answer(one, queries.take(rows), rows)
    )


def prediction_sets(
    model: FittedKNN, queries: Queries, predictions: Predictions, coverage: float
) -> list[list[Any]]:
    """For each row, its prediction and the classes that cannot be ruled out, likeliest first."""
    return by_situation(_sets, model, queries, predictions, coverage)


def _sets(
    model: FittedKNN, queries: Queries, predictions: Predictions, coverage: float
) -> list[list[Any]]:
    labels, proba = model.schema.y.classes.tolist(), predictions.estimates
    _check_class_sizes(validation(model).held_out, coverage, labels)
    inside = np.empty(proba.shape, bool)
    for rows, calibration in calibrations(model, queries):
        inside[rows] = proba[rows] >= _least_probabilities(calibration.held_out, coverage)
    inside[np.arange(len(proba)), predictions.predicted] = predictions.predicted >= 0
    orders = np.argsort(np.where(inside, -proba, 1), axis=1, kind="stable").tolist()
    sizes = inside.sum(axis=1).tolist()
    return [[labels[at] for at in order[:size]] for order, size in zip(orders, sizes, strict=True)]
