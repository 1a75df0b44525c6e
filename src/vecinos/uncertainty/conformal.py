"""Conformal prediction: the radius of an interval, and the classes that cannot be ruled out."""

import math
from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from vecinos.data.queries import Queries
from vecinos.errors import VecinosError, spelled
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN, once
from vecinos.model.routing import Answer
from vecinos.model_selection.validation import validated, validation
from vecinos.notices import Notice, record
from vecinos.phrase import Nn_
from vecinos.uncertainty.blanks import Calibration, calibrations

_ROUNDING = 1e-12  # A probability that equals a threshold but for rounding still reaches it.


def _rows_needed(coverage: float) -> int:
    """Return the fewest held-out rows that can guarantee this coverage."""
    if not isinstance(coverage, Real) or not 0 < coverage < 1:
        option = spelled("coverage", "--coverage")
        raise VecinosError(
            "{option} must lie between 0 and 1, such as 0.9; got {coverage!r}",
            option=option,
            coverage=coverage,
        )
    return math.ceil(coverage / (1 - coverage) - 1e-9)


class SortedErrors:
    """The errors of some held-out `rows`, sorted once so that any coverage is a quick look-up."""

    def __init__(self, errors: np.ndarray, rows: Predictions) -> None:
        order, weights = np.argsort(errors), np.ones(len(errors))
        if rows.weights is not None and len(errors):
            weights = rows.weights / rows.weights.mean()
        self._errors, self._running_weights = errors[order], weights[order].cumsum()
        self._effect = _design_effect(errors, weights, rows.groups) if len(errors) else 1.0

    def __len__(self) -> int:
        return len(self._errors)

    def quantile(self, coverage: float) -> float:
        """Return the error that a new row stays within, with probability `coverage` or more.

        Of n independent errors, that is the quantile at (n + 1) / n times the coverage. Here n is
        the effective number, and the largest error serves if that is too few.
        """
        if (len(self) + 1) * coverage - 1e-9 > len(self):
            return math.inf
        wanted = (len(self) + self._effect) * coverage - 1e-9
        return float(self._errors.take(self._running_weights.searchsorted(wanted), mode="clip"))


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


def _require(coverage: float, rows: int, of_one_class: bool = False) -> None:
    if rows < (n := _rows_needed(coverage)):
        needed = (
            Nn_("{n:,} held-out row of one class", "{n:,} held-out rows of one class", n)
            if of_one_class
            else Nn_("{n:,} held-out row", "{n:,} held-out rows", n)
        )
        raise VecinosError(
            "a coverage of {coverage:g} needs {needed}, and there are {rows:,}; ask for {most} or "
            "less",
            coverage=coverage,
            needed=needed,
            rows=rows,
            most=math.floor(1000 * rows / (rows + 1)) / 1000,
        )


def interval_radius(errors: SortedErrors, coverage: float) -> float:
    """Return the half-width of an interval that covers this proportion of new rows."""
    _require(coverage, len(errors))
    return errors.quantile(coverage)


def _check_class_sizes(model: FittedKNN, coverage: float, labels: list[Any]) -> None:
    sizes = _held_out_sizes(model)
    _require(coverage, sizes.max(), of_one_class=True)
    few = [labels[at] for at in np.flatnonzero(sizes < _rows_needed(coverage))]
    if few:
        record(Notice("always_in_the_set", details={"labels": few, "coverage": float(coverage)}))


@once
def _held_out_sizes(model: FittedKNN) -> np.ndarray:
    """Count the held-out rows of each class. In regression, all the rows are as one class."""
    y, target = validation(model).held_out.y, model.schema.y
    return np.bincount(y, minlength=target.n_outputs) if target.has_classes else np.array([len(y)])


@once
def _sorted_by_calibration(model: FittedKNN) -> dict[Calibration, list[SortedErrors]]:
    return {}


def errors_by_class(model: FittedKNN, calibration: Calibration) -> list[SortedErrors]:
    """Return, for each class, the negated probabilities that its own rows were given.

    Each class is calibrated on its own rows. With one threshold for all, the overall coverage could
    be met while a rare class was seldom covered.
    """
    kept, held_out = _sorted_by_calibration(model), calibration.held_out
    if calibration not in kept:
        classes = (
            replace(held_out, estimates=held_out.estimates[:, at, None]).take(
                np.flatnonzero(held_out.y == at)
            )
            for at in range(held_out.n_outputs)
        )
        kept[calibration] = [SortedErrors(-rows.estimates[:, 0], rows) for rows in classes]
    return kept[calibration]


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
        count = _held_out_sizes(setting).max()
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
    _check_class_sizes(model, coverage, labels)
    inside = np.empty(proba.shape, bool)
    for rows, calibration in calibrations(model, queries):
        least = [-errors.quantile(coverage) for errors in errors_by_class(model, calibration)]
        inside[rows] = proba[rows] >= np.array(least) - _ROUNDING
    inside[np.arange(len(proba)), predictions.predicted] = predictions.predicted >= 0
    orders = np.argsort(np.where(inside, -proba, 1), axis=1, kind="stable").tolist()
    sizes = inside.sum(axis=1).tolist()
    return [[labels[at] for at in order[:size]] for order, size in zip(orders, sizes, strict=True)]
