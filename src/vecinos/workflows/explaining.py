"""Explaining a saved model's predictions for some rows of a file."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import polars as pl

from vecinos.data.query_notices import QueryWarnings, gathered_warnings
from vecinos.errors import VecinosError
from vecinos.explain import explanation
from vecinos.explain.explanation import Explanation
from vecinos.explain.voter_table import check_top
from vecinos.io.readers import ReadOptions
from vecinos.workflows.files import FilePath, check_rows, is_folder, model_columns
from vecinos.workflows.opening import opened_inputs


def explain(
    model: FilePath,
    data: FilePath,
    rows: Sequence[int] | None = None,
    *,
    top: int | None = None,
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
        table = source.read(model_columns(fitted, source))
    rows = range(1, len(table) + 1) if rows is None else rows
    check_rows(rows, len(table), source)
    found = []
    with gathered_warnings() as gathered:
        for first, run in runs_of(table, rows, gathered):
            whole = explanation.explain(fitted, run, first, first_row=1, top=top)
            found += [replace(whole, rows=[row]) for row in whole.rows]
    return found


def runs_of(
    table: pl.DataFrame, rows: Sequence[int], gathered: QueryWarnings
) -> Iterator[tuple[int, pl.DataFrame]]:
    """Yield each run of consecutive `rows`, which can share a search, with its first number."""
    for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
        first, *others = (number for _, number in run)
        gathered.first_row = first - 1
        yield first, table[first - 1 : first + len(others)]


def check_explainable(model: FilePath) -> None:
    if is_folder(model):
        raise VecinosError(
            "explain is not available for a model whose rows are in shards, and "
            f"{os.fspath(model)!r} is a folder"
        )
