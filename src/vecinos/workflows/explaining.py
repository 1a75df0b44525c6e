"""Explaining a saved model's predictions for the rows of a file, as text or as a table."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from vecinos.atomic import check_writable, write_file
from vecinos.data.query_notices import gathering_notices
from vecinos.errors import VecinosError
from vecinos.explain import explanation
from vecinos.explain.adjustments import report_if_unadjusted
from vecinos.explain.comparables import Comparables
from vecinos.explain.explanation import Explanation
from vecinos.explain.voter_table import check_top
from vecinos.io.readers import Batch, ReadOptions
from vecinos.io.writers import OpenWriter, check_room, computed, table_writer
from vecinos.language import N_
from vecinos.model.fitted import FittedKNN
from vecinos.workflows.batches import BatchJob, Layout, batch_job, runs_of, with_queries
from vecinos.workflows.files import FilePath, check_output, check_rows, explained_columns, is_folder
from vecinos.workflows.opening import opened_inputs
from vecinos.workflows.predictions_page import names_a_page, page_of
from vecinos.workflows.rejections import MARK, read_choices, rejected_lines, with_marks

if TYPE_CHECKING:
    from vecinos.workflows.appraisal_grid import AppraisalGrid


def explain(
    model: FilePath,
    data: FilePath,
    rows: Sequence[int] | None = None,
    *,
    top: int | None = None,
    adjustments: bool = False,
    exclude: FilePath | None = None,
    only: FilePath | None = None,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
) -> list[Explanation]:
    """List the training rows behind some rows' predictions: the job of `vecinos explain`.

    Parameters
    ----------
    model, data : str or path
    rows : list of int, optional
        By default all. Rows of a file count from 1, under its header. So do the training rows in
        the result.
    top : int, optional
        How many of the heaviest voters an explanation prints, before one line for the rest.
    adjustments : bool, default=False
        As in an estimator's `explain`.
    exclude, only : str or path, optional
        As in `predict`.
    reading : ReadOptions, optional
    n_jobs : int, optional

    Returns
    -------
    list of Explanation
        One for each row.

    Examples
    --------
    >>> from vecinos import workflows
    >>> run = workflows.train("examples/penguins.csv", "species", "penguins.vecinos", cv=2)
    >>> (found,) = workflows.explain("penguins.vecinos", "examples/penguins.csv", [1])
    >>> found[0].prediction, found[0].neighbours[0].row
    ('Adelie', 1)
    """
    check_explainable(model)
    check_top(top)
    with opened_inputs(model, data, reading, n_jobs) as (fitted, source):
        choices = read_choices(fitted, source, exclude, only)
        naming = (fitted.schema.names[at] for at in fitted.naming_columns)
        read = [*explained_columns(fitted, source), *(n for n in naming if n in source.names)]
        table = source.read(list(dict.fromkeys(read)))
    rows = range(1, len(table) + 1) if rows is None else rows
    check_rows(rows, len(table), source)
    if adjustments:
        report_if_unadjusted(fitted)
    found = []
    with gathering_notices() as gathered:
        for first, run in runs_of(table, rows, gathered):
            own = choices and choices.take(slice(first - 1, first - 1 + len(run)))
            whole = explanation.explain(fitted, run, first, 1, top, adjustments, own)
            found += [replace(whole, rows=[row]) for row in whole.rows]
    return found


def check_explainable(model: FilePath) -> None:
    if is_folder(model):
        raise VecinosError(
            "explain is not available for a model whose rows are in shards, and {path!r} is a "
            "folder",
            path=os.fspath(model),
        )


def comparables(
    model: FilePath,
    data: FilePath,
    output: FilePath | None = None,
    *,
    rows: Sequence[int] | None = None,
    top: int | None = None,
    coverage: float | None = None,
    keep: Sequence[str] | None = None,
    adjustments: bool = False,
    exclude: FilePath | None = None,
    only: FilePath | None = None,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
    writer: OpenWriter = table_writer,
) -> int:
    """Write a line for each row and each of its voters, in batches: `vecinos explain -o`.

    Parameters
    ----------
    model, data : str or path
    output : str or path, optional
        Its extension chooses the format. A workbook also gets a sheet of the predictions and, if
        a number is adjusted, an appraisal grid. .html is the page that `report.write_predictions`
        writes. By default, CSV goes to standard output.
    rows : list of int, optional
        By default all. Rows of a file count from 1, as do those in the output.
    top, coverage, adjustments
        As in an estimator's `explain_table`.
    keep : list of str, optional
        The columns of `data` to repeat on each line; by default its identifier. A page's table
        lists them, and by default all.
    exclude, only : str or path, optional
        As in `predict`.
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
    check_output(output, data, model, exclude, only)
    with opened_inputs(model, data, reading, n_jobs) as (fitted, source):
        if adjustments:
            report_if_unadjusted(fitted)
        choices = read_choices(fitted, source, exclude, only)
        if output is not None and names_a_page(output):
            check_writable(output)
            page, n_rows = page_of(
                fitted, source, rows, top, coverage, keep, reading, adjustments, choices
            )
            write_file(output, page)
            return n_rows
        layout, n_rows = Layout(fitted, source, keep), 0
        k = min(one.parameters.n_neighbors for _, one in fitted.situations())
        with batch_job(N_("Rows explained"), writer, output, source) as job:
            if rows is None:
                lines_a_row = 1 if fitted.parameters.constraints or only else min(k, top or k)
                check_room(job.written, source, lines_a_row)
            grid = None
            if job.written.has_sheets:  # Only a workbook needs its library to be imported.
                from vecinos.workflows.appraisal_grid import AppraisalGrid

                grid = AppraisalGrid.of(job.written, fitted, source, adjustments)
            for batch in job.batches(fitted, source, rows, explained_columns(fitted, source)):
                own = choices and choices.take(
                    slice(batch.first_row, batch.first_row + len(batch.cells))
                )
                found = Comparables.of(fitted, batch.typed, coverage, own)
                _write_batch(job, found, layout, grid, batch, top, adjustments)
                n_rows += len(batch.cells)
    return n_rows


def _write_batch(
    job: BatchJob,
    found: Comparables,
    layout: Layout,
    grid: "AppraisalGrid | None",
    batch: Batch,
    top: int | None,
    adjustments: bool,
) -> None:
    model, choices, of_queries = found.model, found.queries.choices, layout.of_queries(batch)
    if job.written.has_sheets:
        sheet = layout.predictions(batch, found.predicted, by_eye=True)
        job.written.write(layout.numbered(batch, sheet), "predictions")
    for table in found.voter_tables(top):
        lines = found.lines(table, 1, adjustments)
        own = [column.take(lines["query"]) for column in of_queries]
        numbered = lines.with_columns(lines["query"] + batch.first_row + 1)
        # A target whose name one of our columns has is headed "target" instead.
        users = model.schema.names if "target" in lines else model.schema.all_names
        columns = computed(numbered, _estimates(lines.columns, model), users)
        columns = with_queries(columns, own)
        job.written.write(
            with_marks(columns, model) if job.written.has_sheets else columns, "comparables"
        )
        if grid:
            grid.write(batch, found, table)
        job.advance(lines["query"].n_unique())
    if job.written.has_sheets and choices and choices.counts("excluded").any():
        lines = rejected_lines(choices)
        own = [column.take(lines["query"]) for column in of_queries]
        columns = computed(lines.with_columns(lines["query"] + batch.first_row + 1), ())
        job.written.write(with_marks(with_queries(columns, own), model, MARK), "rejected")


def _estimates(names: list[str], model: FittedKNN) -> list[str]:
    """Name the columns that the vote computed, as opposed to the voters' own cells."""
    weight = names.index("weight")
    last = weight + 1 if model.parameters.aggregate == "median" else names.index("contribution")
    first = weight - (2 if names[weight - 2] == "distance_km" else 1)
    return names[1 : names.index("far_from_training")] + names[first : last + 1]
