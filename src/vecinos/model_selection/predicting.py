"""The results that need held-out predictions: their scores, prediction sets and intervals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from vecinos.data.frames import as_frame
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
    inside[np.arange(len(proba)), predictions.predicted] = predictions.predicted >= 0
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
    queries = model.reader.read(X)
    table = prediction_frame(model, queries, (predict or model.predict)(queries), coverage)
    return table.with_columns(far_from_training=model.is_far(queries)) if flag_far else table


def prediction_frame(
    model: FittedKNN, queries: np.ndarray, predictions: Predictions, coverage: float | None
) -> "pl.DataFrame":
    """Where there is no prediction, every cell is null."""
    import polars as pl

    from vecinos.model.row_frames import targets_at

    target = model.schema.y
    columns: dict[str, Any] = {"prediction": targets_at(model, predictions.predicted)}
    if target.has_classes:
        labels = target.classes.tolist()
        columns |= {f"probability_{labels[n]}": predictions.estimates[:, n] for n in target.shown}
        if coverage is not None:
            sets = prediction_sets(model, predictions, coverage)
            columns["prediction_set"] = pl.Series(
                [" | ".join(map(str, s)) if s else None for s in sets], dtype=pl.String
            )
    elif coverage is not None:
        columns["lower"], columns["upper"] = prediction_intervals(
            model, queries, predictions, coverage
        ).T
    return pl.DataFrame(columns, nan_to_null=True)


def explained_lines(
    model: FittedKNN,
    queries: np.ndarray,
    predictions: Predictions,
    predicted: "pl.DataFrame",
    top: int | None,
    first_row: int,
) -> Iterator["pl.DataFrame"]:
    """The `voter_lines`, with each query's row of its `prediction_frame` after `query`.

    Of the probabilities, only the predicted class's is kept.
    """
    import polars as pl

    from vecinos.model.comparables import voter_lines
    from vecinos.model.row_frames import rows_at

    columns = [column for column in predicted if not column.name.startswith("probability_")]
    if predictions.classes is not None:
        chosen = predictions.estimates[np.arange(len(queries)), predictions.classes]
        columns.insert(1, pl.Series("probability", chosen, nan_to_null=True))
    brief = pl.DataFrame(columns)
    for lines in voter_lines(model, queries, predictions, top, first_row, brief.columns):
        yield lines[:, :1].hstack(rows_at(brief, lines["query"].to_numpy())).hstack(lines[:, 1:])


def explanation_table(
    model: FittedKNN, X: Any, top: int | None, coverage: float | None
) -> "pl.DataFrame":
    import polars as pl

    from vecinos.model.row_frames import given_column, identifiers_among, row_labels

    model.local_index("explain")
    frame = as_frame(X)
    predictions = model.predict(queries := model.reader.read(frame))
    predicted = prediction_frame(model, queries, predictions, coverage)
    table = pl.concat(explained_lines(model, queries, predictions, predicted, top, 0))
    positions = table["query"].to_numpy()
    for name in reversed(identifiers_among(model, frame.names)):
        if f"query_{name}" not in table:
            table.insert_column(1, given_column(frame, name)[positions].alias(f"query_{name}"))
    return table.with_columns(query=row_labels(frame.row_names, positions))
