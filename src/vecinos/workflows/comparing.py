"""From a table's file to one with the training rows behind each prediction."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vecinos import progress
from vecinos.data.query_notices import gathered_warnings
from vecinos.io.readers import Batch, ReadOptions
from vecinos.io.writers import OpenWriter, check_room, computed, table_writer
from vecinos.model.comparables import check_top
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.predicting import explained_lines, prediction_frame
from vecinos.workflows.explaining import check_explainable, check_rows
from vecinos.workflows.files import FilePath, check_output, model_columns, open_data
from vecinos.workflows.layout import Layout, with_queries
from vecinos.workflows.opening import opened_model


def comparables(
    model: FilePath,
    data: FilePath,
    output: FilePath | None = None,
    *,
    rows: Sequence[int] | None = None,
    top: int | None = None,
    coverage: float | None = None,
    keep: Sequence[str] | None = None,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
    writer: OpenWriter = table_writer,
) -> int:
    """Write a line for each row and each of its voters, in batches: `vecinos explain -o`.

    Parameters
    ----------
    model, data : str or path
    output : str or path, optional
        Its extension chooses the format. A workbook also gets a sheet of the predictions. By
        default, CSV goes to standard output.
    rows : list of int, optional
        By default all. Rows of a file count from 1, as do those in the output.
    top, coverage
        As in an estimator's `explain_table`.
    keep : list of str, optional
        The columns of `data` to repeat on each line; by default its identifier.
    reading : ReadOptions, optional
    n_jobs : int, optional
    writer : callable, optional
        Opens another writer, from `output` and the open table.

    Returns
    -------
    int
        The number of rows that were explained.

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> workflows.comparables("penguins.vecinos", "examples/penguins.csv", "alike.xlsx", top=3)
    344
    """
    check_explainable(model)
    check_top(top)
    check_output(output, data, model)
    n_read = n_explained = 0
    with (
        opened_model(model, None, n_jobs) as (fitted, _),
        gathered_warnings() as gathered,
        open_data(data, reading, fitted) as source,
        writer(output, source) as written,
        progress.task("Rows explained", None) as advance,
    ):
        layout, k = Layout(fitted, source, keep), fitted.parameters.n_neighbors
        if rows is None:
            check_room(written, source, 1 if fitted.parameters.constraints else min(k, top or k))
        for whole in source.batches(model_columns(fitted, source)):
            n_read += len(whole.cells)
            for batch in [whole] if rows is None else _runs(whole, rows):
                gathered.first_row = batch.first_row
                queries = fitted.reader.read(batch.typed)
                predictions = fitted.predict(queries)
                predicted = prediction_frame(fitted, queries, predictions, coverage)
                of_queries = layout.of_queries(batch)
                if written.has_sheets:
                    sheet = layout.predictions(batch, predicted, by_eye=True)
                    written.write(layout.numbered(batch, sheet), "predictions")
                for lines in explained_lines(fitted, queries, predictions, predicted, top, 1):
                    own = [column.take(lines["query"]) for column in of_queries]
                    numbered = lines.with_columns(lines["query"] + batch.first_row + 1)
                    columns = computed(numbered, _estimates(lines.columns, fitted))
                    written.write(with_queries(columns, own), "comparables")
                    advance(lines["query"].n_unique())
                n_explained += len(queries)
        check_rows(rows or (), n_read, data)
    return n_explained


def _runs(batch: Batch, rows: Sequence[int]) -> list[Batch]:
    """The stretches of a batch that `rows` name, which count from 1."""
    is_chosen = np.isin(np.arange(len(batch.cells)) + batch.first_row + 1, rows)
    edges = np.flatnonzero(np.diff(is_chosen, prepend=False, append=False)).reshape(-1, 2)
    return [
        replace(
            batch,
            cells=batch.cells[start:stop],
            typed=batch.typed[start:stop],
            values=batch.values[start:stop],
            first_row=batch.first_row + start,
        )
        for start, stop in edges.tolist()
    ]


def _estimates(names: list[str], model: FittedKNN) -> list[str]:
    """The columns that are amounts of the vote, and not the voters' own cells."""
    weight = names.index("weight")
    last = weight + 1 if model.parameters.aggregate == "median" else names.index("contribution")
    return names[1 : names.index("rank")] + names[weight - 1 : last + 1]
