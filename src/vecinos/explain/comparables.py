"""Flat tables with a row for each query and each of its voters, or each of its nearest rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.choices import Choices
from vecinos.data.queries import Queries
from vecinos.data.query_notices import gathering_notices
from vecinos.data.tables.frames import as_frame
from vecinos.engine.search.neighbors import ROUNDING
from vecinos.engine.search.threads import slices
from vecinos.explain.adjustments import column_adjustments, report_if_unadjusted
from vecinos.explain.places import kilometres_to, query_places
from vecinos.explain.voter_table import VoterTable, voter_tables
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.parameters import check_k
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
from vecinos.phrase import N_
from vecinos.uncertainty.far import is_unusual
from vecinos.uncertainty.prediction_table import prediction_frame

NEIGHBORS_PER_BATCH = 2**16


def explanation_table(
    model: FittedKNN,
    X: Any,
    top: int | None,
    coverage: float | None,
    adjustments: bool = False,
    choices: Choices | None = None,
) -> pl.DataFrame:
    """Return the table of an estimator's `explain_table`."""
    model.data.require_local("explain")
    if adjustments:
        report_if_unadjusted(model)
    frame = as_frame(X)
    found = Comparables.of(model, frame, coverage, choices)
    table = pl.concat(found.lines(one, 0, adjustments) for one in found.voter_tables(top))
    positions = table["query"].to_numpy()
    for name in reversed(identifiers_among(model, frame.names)):
        if f"query_{name}" not in table:
            table.insert_column(1, given_column(frame, name)[positions].alias(f"query_{name}"))
    return table.with_columns(query=row_labels(frame.row_names, positions))


@dataclass(frozen=True, eq=False)
class Comparables:
    """Some queries with their predictions, whose voters are found and tabulated in batches."""

    model: FittedKNN
    queries: Queries
    predictions: Predictions
    predicted: pl.DataFrame  # the table of predictions
    places: np.ndarray | None  # see `query_places`

    @classmethod
    def of(
        cls, model: FittedKNN, X: Any, coverage: float | None, choices: Choices | None = None
    ) -> "Comparables":
        with gathering_notices() as gathered:
            gathered.lists_incomplete = True
            queries = model.reader.read(X, choices=choices)
            places = query_places(model, as_frame(X))
            is_far = is_unusual(model, queries)
            gathered.add_rows("far_rows", np.flatnonzero(is_far))
        predictions = model.predict(queries)
        predicted = prediction_frame(model, queries, predictions, coverage)
        predicted = predicted.with_columns(far_from_training=is_far)
        return cls(model, queries, predictions, predicted, places)

    def voter_tables(self, top: int | None) -> Iterator[VoterTable]:
        return voter_tables(self.model, self.queries, self.predictions, top)

    def amounts(self, table: VoterTable, by_column: bool) -> pl.DataFrame:
        """Return the `amounts_frame` of one of the `voter_tables`, and any `distance_km`."""
        model, parts = self.model, None
        if by_column:
            queries = self.queries.take(np.arange(len(table.outputs)) + table.first_query)
            parts = column_adjustments(model, queries, table.voters, table.outputs)
        amounts = amounts_frame(table, parts)
        if self.places is None:
            return amounts
        own, rows = self.places[amounts["query"].to_numpy()], amounts["row"].fill_null(-1)
        apart = kilometres_to(model, own, rows.to_numpy())
        return amounts.with_columns(distance_km=pl.Series(apart, nan_to_null=True))

    def lines(self, table: VoterTable, first_row: int, adjustments: bool) -> pl.DataFrame:
        """Return the comparables of one of the `voter_tables`, with a line or more for each query.

        `query` is a position among the queries. The training rows are numbered from `first_row`.
        """
        amounts, repeated = self.amounts(table, adjustments), self._repeated
        taken = ["query", *repeated.columns]
        voters = _voter_columns(self.model, amounts, table.top, first_row, taken)
        results = rows_at(repeated, amounts["query"].to_numpy())
        return amounts.select("query").hstack(results).hstack(voters)

    @cached_property
    def _repeated(self) -> pl.DataFrame:
        return _with_one_probability(self.predicted, self.predictions)


def amounts_frame(table: VoterTable, by_column: np.ndarray | None = None) -> pl.DataFrame:
    """Return each query's listed voters, heaviest first, and then a row for what remains.

    `row` is a position among the training rows. Where it is null, the frame's row stands for
    `n_rest` other voters, and for Auto's clipping and smoothing if `is_corrected`. A query with no
    eligible neighbour has one row, in which all but `query` is null. Given the voters'
    `column_adjustments`, the frame has them as the array column `by_column`.
    """
    voters, rest, corrections = table.voters, table.rest, table.corrections
    listed = {
        "query": voters.queries,
        "rank": voters.ranks,
        "row": voters.rows,
        "distance": voters.distances,
        "weight": voters.weights,
        "target": table.targets,
        "adjustment": table.estimate_adjustments,
        "contribution": table.contributions,
    }
    queries = np.arange(len(table.outputs))
    # Auto's weights can be negative, and means are meaningless if they cancel out.
    has_means = abs(rest.weight) > ROUNDING
    outputs = 0 if table.adjustments is None else table.outputs
    remainders = {
        "query": queries,
        "weight": rest.weight,
        "target": np.where(has_means, rest.target, np.nan),
        "adjustment": np.where(has_means, rest.adjustments[queries, outputs], np.nan),
        "contribution": rest.contribution + corrections,
        "n_rest": rest.n_rows,
        "is_corrected": corrections != 0,
    }
    if by_column is not None:
        listed["by_column"] = by_column
        remainders["by_column"] = np.where(has_means[:, None], table.rest_means(by_column), np.nan)
    frames = [
        pl.DataFrame(listed, nan_to_null=True).filter(table.is_listed),
        pl.DataFrame(remainders, nan_to_null=True).filter((rest.n_rows > 0) | (corrections != 0)),
        pl.DataFrame({"query": queries[np.diff(table.starts) == 0]}),
    ]
    amounts = pl.concat(frames, how="diagonal").sort("query", "rank", nulls_last=True)
    return amounts.with_columns(pl.col("query") + table.first_query)


def _with_one_probability(predicted: pl.DataFrame, predictions: Predictions) -> pl.DataFrame:
    """Replace the probabilities of all classes with that of the predicted class."""
    columns = [column for column in predicted if not column.name.startswith("probability_")]
    if predictions.classes is not None:
        proba = predictions.estimates[np.arange(len(predictions)), predictions.classes]
        columns.insert(1, pl.Series("probability", proba, nan_to_null=True))
    return pl.DataFrame(columns)


def _voter_columns(
    model: FittedKNN, amounts: pl.DataFrame, top: int | None, first_row: int, taken: list[str]
) -> pl.DataFrame:
    """Return the amounts that apply to this model, and then the voters' own cells.

    No column gets one of the `taken` names.
    """
    target, rows = model.schema.y, amounts["row"].fill_null(-1).to_numpy()
    cells, is_voter = rows_at(training_frame(model), rows), rows >= 0
    identifiers = identifiers_among(model, cells.columns)
    labels = training_labels(model, rows, first_row).scatter(np.flatnonzero(~is_voter), None)
    columns = {"rank": amounts["rank"], "neighbor": labels}
    columns |= {f"neighbor_{name}": cells[name] for name in identifiers}
    measures = "distance_km", "distance", "weight", "target"
    columns |= {name: amounts[name] for name in measures if name in amounts}
    is_median = model.parameters.aggregate == "median"
    if target.has_classes or is_median:
        # A mean target would say nothing here, so the row for the other voters has a blank.
        y = model.dataset.typed_y[rows]
        columns["target"] = targets_at(
            model, np.where(is_voter, y, -1 if target.labels else np.nan)
        )
    if target.capped:
        typed, counted = model.dataset.typed_y[rows], model.dataset.y[rows]
        is_capped = is_voter & (typed != counted)
        columns["target"] = columns["target"].zip_with(pl.Series(~is_capped), pl.Series(typed))
        columns["counted_as"] = pl.Series(np.where(is_capped, counted, np.nan), nan_to_null=True)
    if model.is_adjusted or "by_column" in amounts:
        columns["adjustment"] = amounts["adjustment"]
    if "by_column" in amounts:
        columns |= _adjustment_columns(model, amounts)
    if not is_median:
        columns["contribution"] = amounts["contribution"]
    if top or model.learned or model.parameters.constraints:
        columns["note"] = _notes(amounts, target.has_classes)
    used = {name.casefold() for name in (*columns, *taken)}
    if target.name and target.name.casefold() not in used:
        columns = {target.name if name == "target" else name: c for name, c in columns.items()}
    return beside(columns, (column for column in cells if column.name not in identifiers), taken)


def _adjustment_columns(model: FittedKNN, amounts: pl.DataFrame) -> dict[str, pl.Series]:
    """Return a column of adjustments for each predictor. One outside the distance has only 0."""
    schema = model.schema
    parts = np.zeros((len(amounts), len(schema.columns)))
    parts[:, model.parameters.used] = amounts["by_column"].to_numpy()
    parts[amounts["adjustment"].is_null().to_numpy()] = np.nan
    return {
        f"adjustment_{schema.columns[at].name}": pl.Series(parts[:, at], nan_to_null=True)
        for at in schema.usable
    }


def _notes(amounts: pl.DataFrame, has_classes: bool) -> pl.Series:
    """Say what each row without a voter stands for."""
    corrections = "smoothing and clipping" if has_classes else "clipping"
    # Few pairs of a count and a flag occur, so each pair is coded as a number and worded once.
    codes = amounts["n_rest"] * 2 + amounts["is_corrected"]
    notes = {}
    for code in codes.drop_nulls().unique():
        count, is_corrected = divmod(code, 2)
        rest = "1 more row" if count == 1 else f"{count:,} more rows"
        phrases = [rest] * bool(count) + [corrections] * is_corrected
        notes[code] = "; ".join(phrases)
    worded = codes.replace_strict(notes, default=None, return_dtype=pl.String)
    return worded.set(codes.is_null() & amounts["row"].is_null(), "no eligible row")


def neighbors_table(model: FittedKNN, X: Any, k: int) -> pl.DataFrame:
    """Return the k nearest rows to each row of `X` or, with no `X`, to each training row."""
    frame = None if X is None else as_frame(X)
    queries = None if frame is None else model.reader.read(frame)
    table = pl.concat(neighbor_batches(model, queries, k))
    positions = table["query"].to_numpy()
    if frame is None:
        return table.with_columns(query=training_labels(model, positions, 0))
    return table.with_columns(query=row_labels(frame.row_names, positions))


def neighbor_batches(
    model: FittedKNN, queries: Queries | None, k: int, first_row: int = 0
) -> Iterator[pl.DataFrame]:
    """Yield the table of neighbours in batches.

    With no queries, each training row is searched for among the others. `query` is a position among
    the queries or the training rows, and the neighbours are numbered from `first_row`.
    """
    model.data.require_local(N_("listing neighbours"))
    index, k = model.local_index, check_k(k)
    count = model.n_rows if queries is None else len(queries)
    unmatched: list[int] = []
    for part in slices(count, NEIGHBORS_PER_BATCH // k + 1) or [slice(0, 0)]:
        positions = np.arange(part.start, part.stop)
        if queries is None:
            distances, rows = index.nearest_others(positions, k, model.threads)
            unmatched += index.dataset.row_numbers[positions[rows[:, 0] < 0]].tolist()
        else:
            distances, rows = model.nearest(queries.take(part), k)
        listed = np.nonzero(rows >= 0)
        rows = rows[listed]
        cells = rows_at(training_frame(model), rows).get_columns()
        if target := model.schema.target:
            targets = targets_at(model, index.dataset.typed_y[rows])
            cells.append(targets.alias(target.name or "target"))
        columns = {
            "query": positions[listed[0]],
            "rank": listed[1] + 1,
            "neighbor": training_labels(model, rows, first_row),
            "distance": distances[listed],
        }
        yield beside(columns, cells)
    if unmatched:
        with gathering_notices() as gathered:
            gathered.constraints = model.parameters.constraints.described(model.schema)
            gathered.add_rows("no_neighbors", unmatched)
