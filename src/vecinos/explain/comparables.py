"""The rows behind predictions as one flat table: a line for each query and voter."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.frames import as_frame
from vecinos.engine.search.neighbors import ROUNDING
from vecinos.errors import VecinosError, counted, option_name
from vecinos.explain.similar import LINES_AT_ONCE
from vecinos.explain.voter_batches import voter_batches
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.row_frames import (
    beside,
    given_column,
    identifiers_among,
    row_labels,
    rows_at,
    targets_at,
    training_frame,
    training_labels,
)
from vecinos.model.voting.voters import Voters
from vecinos.uncertainty import far
from vecinos.uncertainty.prediction_table import prediction_frame

_AMOUNTS = ("weight", "target", "adjustment", "contribution")


def check_top(top: Any) -> None:
    if top is not None and (not isinstance(top, Integral) or isinstance(top, bool) or top < 1):
        raise VecinosError(f"{option_name('top')} must be a whole number, 1 or more; got {top!r}")


def voter_lines(
    model: FittedKNN,
    queries: np.ndarray,
    predictions: Predictions,
    top: int | None,
    first_row: int,
    taken: list[str],
) -> Iterator[pl.DataFrame]:
    """A batch at a time, with at least one line for each query. `query` is its position.

    The training rows are numbered from `first_row`, and their columns avoid the `taken` names.
    """
    is_unusual = far.is_unusual(model, queries)
    for lines in voter_amounts(model, queries, predictions, top):
        lines = lines.with_columns(far_from_training=is_unusual[lines["query"].to_numpy()])
        yield _described(model, lines, top, first_row, taken)


def voter_amounts(
    model: FittedKNN, queries: np.ndarray, predictions: Predictions, top: int | None
) -> Iterator[pl.DataFrame]:
    """The numbers of `voter_lines`, in which `row` is a position among the training rows.

    A line with no `row` stands for `n_rest` more voters, and for Auto's corrections if
    `is_corrected`. These are null on the one line of a query that has no eligible row.
    """
    check_top(top)
    for asked, unmatched, voters in voter_batches(model, queries, LINES_AT_ONCE):
        lines = _amounts(model, queries[asked], predictions.take(asked), voters, top)
        lines = lines.with_columns(query=asked[lines["query"].to_numpy()])
        lines = pl.concat([lines, pl.DataFrame({"query": unmatched})], how="diagonal")
        yield lines.sort("query", maintain_order=True)


def _amounts(
    model: FittedKNN, queries: np.ndarray, predictions: Predictions, voters: Voters, top: int | None
) -> pl.DataFrame:
    """The heaviest voters, and then a line for the rest of each query's estimate.

    For classes, that estimate is the predicted class's probability, and a voter's target is 1 if
    it is of that class.
    """
    assert model.aggregator is not None
    owner, weights = voters.queries, voters.weights
    targets = model.data.in_memory("explain").y[voters.rows]
    output = np.zeros(len(queries), int) if predictions.classes is None else predictions.classes
    targets = targets if predictions.classes is None else (targets == output[owner]) * 1.0
    adjustments, correction = np.zeros(len(owner)), np.zeros(len(queries))
    if len(queries) and (explained := model.aggregator.explain(queries, voters)):
        adjustments = explained[0][np.arange(len(owner)), output[owner]]
        corrections = explained[1]["clipping"] + explained[1]["smoothing"]
        correction = corrections[np.arange(len(queries)), output]
    contributions = weights * (targets + adjustments)

    ranks, most = voters.ranks, top or len(owner)
    amounts = dict(zip(_AMOUNTS, (weights, targets, adjustments, contributions), strict=True))
    listed = {"query": owner, "rank": ranks, "row": voters.rows, "distance": voters.distances}
    heaviest = pl.DataFrame(listed | amounts, nan_to_null=True).filter(ranks <= most)

    def of_the_rest(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(owner, amounts * (ranks > most), minlength=len(queries)).astype(float)

    counts, weight = of_the_rest(np.ones(len(owner))).astype(int), of_the_rest(weights)
    divisor = np.where(abs(weight) > ROUNDING, weight, np.nan)  # Auto's may be negative
    means = (of_the_rest(weights * one) / divisor for one in (targets, adjustments))
    totals = weight, *means, of_the_rest(contributions) + correction
    rest = pl.DataFrame(
        {"query": np.arange(len(queries)), **dict(zip(_AMOUNTS, totals, strict=True))},
        nan_to_null=True,
    ).with_columns(n_rest=counts, is_corrected=correction != 0)
    lines = [heaviest.sort("query", "rank"), rest.filter((counts > 0) | (correction != 0))]
    return pl.concat(lines, how="diagonal")


def _notes(lines: pl.DataFrame, has_classes: bool) -> pl.Series:
    """What each line with no voter stands for."""
    corrections = "smoothing and clipping" if has_classes else "clipping"
    kinds = lines["n_rest"] * 2 + lines["is_corrected"]
    notes = {}
    for kind in kinds.drop_nulls().unique():
        count, is_corrected = divmod(kind, 2)
        parts = [counted(count, "more row")] * bool(count) + [corrections] * is_corrected
        notes[kind] = "; ".join(parts)
    written = kinds.replace_strict(notes, default=None, return_dtype=pl.String)
    return written.set(kinds.is_null() & lines["row"].is_null(), "no eligible row")


def _described(
    model: FittedKNN, lines: pl.DataFrame, top: int | None, first_row: int, taken: list[str]
) -> pl.DataFrame:
    """With the voters' own cells, and without the amounts that say nothing for this model."""
    target, rows = model.schema.y, lines["row"].fill_null(-1).to_numpy()
    own, is_voter = rows_at(training_frame(model), rows), rows >= 0
    names = identifiers_among(model, own.columns)
    labels = training_labels(model, rows, first_row).scatter(np.flatnonzero(~is_voter), None)
    ours = {name: lines[name] for name in ("query", "far_from_training", "rank")}
    ours["neighbor"] = labels
    ours |= {f"neighbor_{name}": own[name] for name in names}
    ours |= {"distance": lines["distance"], "weight": lines["weight"], "target": lines["target"]}
    is_median = model.parameters.aggregate == "median"
    if target.has_classes or is_median:  # of these, the rest have no mean to show
        y = model.data.in_memory("explain").y[rows]
        ours["target"] = targets_at(model, np.where(is_voter, y, -1 if target.labels else np.nan))
    lines = lines.with_columns(note=_notes(lines, target.has_classes))
    wanted = {
        "adjustment": model.adjustment,
        "contribution": not is_median,
        "note": top or model.learned or model.parameters.constraints,
    }
    ours |= {name: lines[name] for name, is_wanted in wanted.items() if is_wanted}
    used = {name.casefold() for name in (*ours, *taken)}
    if target.name and target.name.casefold() not in used:
        ours = {target.name if name == "target" else name: cells for name, cells in ours.items()}
    return beside(ours, (column for column in own if column.name not in names), taken)


def explained_lines(
    model: FittedKNN,
    queries: np.ndarray,
    predictions: Predictions,
    predicted: pl.DataFrame,
    top: int | None,
    first_row: int,
) -> Iterator[pl.DataFrame]:
    """The `voter_lines`, with each query's row of its `prediction_frame` after `query`.

    Of the probabilities, only the predicted class's is kept.
    """
    columns = [column for column in predicted if not column.name.startswith("probability_")]
    if predictions.classes is not None:
        chosen = predictions.estimates[np.arange(len(queries)), predictions.classes]
        columns.insert(1, pl.Series("probability", chosen, nan_to_null=True))
    brief = pl.DataFrame(columns)
    for lines in voter_lines(model, queries, predictions, top, first_row, brief.columns):
        yield lines[:, :1].hstack(rows_at(brief, lines["query"].to_numpy())).hstack(lines[:, 1:])


def explanation_table(
    model: FittedKNN, X: Any, top: int | None, coverage: float | None
) -> pl.DataFrame:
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
