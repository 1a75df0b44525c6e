"""Predicting some rows of an open table again: without some neighbours, or with other values."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.choices import Choices
from vecinos.errors import VecinosError
from vecinos.explain.voter_table import voter_tables
from vecinos.io.readers import ReadOptions
from vecinos.model.fitted import FittedKNN
from vecinos.model.pairs import Naming, choices_of
from vecinos.model.row_frames import training_labels
from vecinos.report.predicted_rows import MAX_ROWS, MAX_VALUES, PredictedRows
from vecinos.uncertainty.prediction_table import prediction_table
from vecinos.workflows.files import FilePath
from vecinos.workflows.opening import opened_inputs
from vecinos.workflows.predictions_page import PageTable
from vecinos.workflows.rejections import read_choices

Pairs = Collection[tuple[int, int]]  # Each is a query and a neighbour, which count from 1.


def first_rows(model: FilePath, data: FilePath, *, reading: ReadOptions | None = None) -> PageTable:
    """Read as many of a file's rows as a page can show."""
    with opened_inputs(model, data, reading, None) as (fitted, source):
        # Each row may bring a neighbour's cells with it, and a few values of its own.
        most = min(MAX_ROWS, MAX_VALUES // (2 * len(source.names) + 10))
        table = PageTable.of(fitted, source, None, reading, most=most)
    table.queries(fitted)  # This refuses bad cells, and gives the notices.
    return table


def rejections_in(
    model: FilePath, data: FilePath, *, exclude: FilePath, reading: ReadOptions | None = None
) -> frozenset[tuple[int, int]]:
    """Return the pairs that a file rejects, as `predict` reads them."""
    with opened_inputs(model, data, reading, None) as (fitted, source):
        choices = read_choices(fitted, source, exclude, None)
    if choices is None or (rows := choices.rows("excluded")) is None:
        return frozenset()
    queries, numbers = np.nonzero(rows >= 0)[0], fitted.dataset.row_numbers[rows[rows >= 0]]
    return frozenset(zip((queries + 1).tolist(), (numbers + 1).tolist(), strict=True))


def can_cover(model: FittedKNN, table: PageTable, coverage: float) -> bool:
    """Return whether a model has held out enough rows to give intervals, or sets, this sure."""
    try:
        prediction_table(model, table.cells[table.read].head(1), coverage)
    except VecinosError:
        return False
    return True


def revised(
    model: FittedKNN, table: PageTable, rejected: Pairs, top: int, coverage: float | None
) -> PredictedRows:
    """Predict a table's rows without their rejected neighbours."""
    return table.predicted(model, top, coverage, choices=_choices(model, table, exclude=rejected))


def with_values(
    model: FittedKNN,
    table: PageTable,
    rejected: Pairs,
    before: PredictedRows,
    values: Mapping[str, Any],
    holds_neighbors: bool,
) -> PredictedRows:
    """Predict a table of one row with other `values`: from its neighbours `before`, or afresh."""
    held: list[tuple[int, int]] = []
    if holds_neighbors and not before.queries.is_blank[0]:
        (found,) = voter_tables(model, before.queries, model.predict(before.queries))
        numbers = model.dataset.row_numbers[found.voters.rows] + 1
        held = [(int(table.numbers[0]), number) for number in numbers.tolist()]
    choices = _choices(model, table, only=held) or _choices(model, table, exclude=rejected)
    cells = table.cells.with_columns(
        pl.Series(name, [value], table.cells.schema[name] if value is None else None)
        for name, value in values.items()
    )
    written = {name: texts for name, texts in table.written.items() if name not in values}
    changed = replace(table, cells=cells, written=written)
    return changed.predicted(model, before.top, before.coverage, choices=choices)


def has_rows(model: FittedKNN, numbers: Sequence[int]) -> np.ndarray:
    """Return a mask of those numbers, from 1, that are training rows of the model."""
    return np.isin(np.array(numbers, float) - 1, model.dataset.row_numbers)


def neighbor_names(model: FittedKNN, numbers: Sequence[int]) -> list[str]:
    """Name some training rows, which count from 1, by their identifiers. Some may have none."""
    dataset = model.dataset
    rows = np.searchsorted(dataset.row_numbers, np.array(numbers, int) - 1)
    kept = [at for at in model.naming_columns if model.schema.columns[at].levels]
    columns = [dataset.decoded_column(at, rows).to_list() for at in kept]
    return [
        ", ".join(str(cells[at]) for cells in columns if cells[at] is not None)
        for at in range(len(rows))
    ]


def neighbor_numbers(rows: PredictedRows) -> list[int]:
    """Number the training rows that a page lists, in its order, from 1."""
    return (rows.model.dataset.row_numbers[rows.known_rows] + 1).tolist()


def pairs_table(model: FittedKNN, pairs: Pairs) -> pl.DataFrame:
    """Return pairs as the table that `exclude` and `only` take."""
    queries, numbers = np.array(sorted(pairs), int).reshape(-1, 2).T
    rows = np.searchsorted(model.dataset.row_numbers, numbers - 1)
    return pl.DataFrame({"query": queries, "neighbor": training_labels(model, rows, 1)})


def _choices(model: FittedKNN, table: PageTable, **given: Pairs) -> Choices | None:
    tables = {name: pairs_table(model, pairs) for name, pairs in given.items() if pairs}
    queries = Naming("query", table.n_rows, 1, None, {})
    return choices_of(model, queries, tables) if tables else None
