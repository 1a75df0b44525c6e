"""The results that need held-out predictions: their scores, prediction sets and intervals."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vecinos.metrics.conformal import least_probabilities
from vecinos.metrics.predictions import Predictions
from vecinos.model.evaluation import Evaluation, Predict
from vecinos.model.fitted import FittedKNN, once
from vecinos.model.intervals import Intervals
from vecinos.model_selection.validation import validation

if TYPE_CHECKING:
    import polars as pl


def evaluate_held_out(model: FittedKNN) -> Evaluation:
    return Evaluation.of(_held_out(model), model.schema.y)


def _held_out(model: FittedKNN) -> Predictions:
    found = validation(model).held_out
    return replace(found, weights=None) if model.parameters.plain_calibration else found


def prediction_sets(model: FittedKNN, predictions: Predictions, coverage: float) -> list[list[Any]]:
    """For each row, its prediction and the classes that cannot be ruled out, likeliest first."""
    known, labels, proba = _held_out(model), model.schema.y.classes.tolist(), predictions.estimates
    inside = proba >= least_probabilities(known.y, known.estimates, coverage, labels, known.weights)
    inside[np.arange(len(proba)), predictions.predicted] = True
    orders = np.argsort(np.where(inside, -proba, 1), axis=1, kind="stable").tolist()
    sizes = inside.sum(axis=1).tolist()
    return [[labels[at] for at in order[:size]] for order, size in zip(orders, sizes, strict=True)]


@once
def _intervals(model: FittedKNN) -> Intervals:
    return Intervals(model, validation(model))


def prediction_intervals(
    model: FittedKNN, queries: np.ndarray, predictions: Predictions, coverage: float
) -> np.ndarray:
    return _intervals(model).around(predictions.predicted, queries, coverage, model.threads)


def prediction_table(
    model: FittedKNN,
    X: Any,
    coverage: float | None = None,
    flag_far: bool = False,
    predict: Predict | None = None,
) -> "pl.DataFrame":
    """`predict` does the model's own work elsewhere, such as on a cluster's workers."""
    import polars as pl

    queries, target = model.reader.read(X), model.schema.y
    predictions = (predict or model.predict)(queries)
    columns: dict[str, Any] = {"prediction": predictions.predicted}
    if target.has_classes:
        labels = target.classes.tolist()
        columns["prediction"] = pl.Series(labels).gather(predictions.predicted)
        columns |= {f"probability_{c}": predictions.estimates[:, at] for at, c in enumerate(labels)}
        if coverage is not None:
            sets = prediction_sets(model, predictions, coverage)
            columns["prediction_set"] = pl.Series(
                [" | ".join(map(str, s)) for s in sets], dtype=pl.String
            )
    elif coverage is not None:
        columns["lower"], columns["upper"] = prediction_intervals(
            model, queries, predictions, coverage
        ).T
    if flag_far:
        columns["far_from_training"] = model.is_far(queries)
    return pl.DataFrame(columns)
