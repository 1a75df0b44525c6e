"""Predictions as a table, with their probabilities, sets or intervals, and a flag for far rows."""

from typing import TYPE_CHECKING, Any

from vecinos.data.choices import Choices
from vecinos.data.queries import Queries
from vecinos.data.query_notices import gathering_notices
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.uncertainty.conformal import prediction_sets
from vecinos.uncertainty.far import is_far
from vecinos.uncertainty.intervals import prediction_intervals

if TYPE_CHECKING:
    import polars as pl


def prediction_table(
    model: FittedKNN,
    X: Any,
    coverage: float | None = None,
    flag_far: bool = False,
    choices: Choices | None = None,
) -> "pl.DataFrame":
    with gathering_notices() as gathered:
        gathered.lists_incomplete = True
        queries = model.reader.read(X, choices=choices)
    table = prediction_frame(model, queries, model.predict(queries), coverage)
    return table.with_columns(far_from_training=is_far(model, queries)) if flag_far else table


def prediction_frame(
    model: FittedKNN, queries: Queries, predictions: Predictions, coverage: float | None
) -> "pl.DataFrame":
    """Return a table of predictions. A query with no prediction has a row of nulls."""
    import polars as pl

    from vecinos.model.row_frames import targets_at

    target = model.schema.y
    columns: dict[str, Any] = {"prediction": targets_at(model, predictions.predicted)}
    if target.has_classes:
        labels = target.classes.tolist()
        columns |= {f"probability_{labels[n]}": predictions.estimates[:, n] for n in target.shown}
        if coverage is not None:
            sets = prediction_sets(model, queries.unchanged, predictions, coverage)
            columns["prediction_set"] = pl.Series(
                [" | ".join(map(str, s)) if s else None for s in sets], dtype=pl.String
            )
    elif coverage is not None:
        columns["lower"], columns["upper"] = prediction_intervals(
            model, queries, predictions, coverage
        ).T
    changes = queries.choices.as_text() if queries.choices else {}
    columns |= {name: pl.Series(cells, dtype=pl.String) for name, cells in changes.items()}
    return pl.DataFrame(columns, nan_to_null=True)
