"""Explaining a saved model's predictions for some rows of a file."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from vecinos.data.query_notices import gathered_warnings
from vecinos.errors import VecinosError, counted
from vecinos.io.readers import ReadOptions
from vecinos.model import explanation
from vecinos.model.comparables import check_top
from vecinos.model.explanation import Explanation
from vecinos.workflows.files import (
    FilePath,
    is_folder,
    model_columns,
    open_data,
)
from vecinos.workflows.opening import opened_model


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
    with (
        opened_model(model, None, n_jobs) as (fitted, _),
        open_data(data, reading, fitted) as source,
    ):
        table = source.read(model_columns(fitted, source))
    rows = range(1, len(table) + 1) if rows is None else rows
    check_rows(rows, len(table), data)
    found = []
    with gathered_warnings() as gathered:
        # Rows that follow one another share a search.
        for _, run in groupby(enumerate(rows), lambda pair: pair[1] - pair[0]):
            first, *others = (number for _, number in run)
            gathered.first_row = first - 1
            some = table[first - 1 : first + len(others)]
            whole = explanation.explain(fitted, some, first, first_row=1)
            found += [replace(whole, rows=[row], top=top) for row in whole.rows]
    return found


def check_explainable(model: FilePath) -> None:
    if is_folder(model):
        raise VecinosError(
            "explain is not available for a model whose rows are in shards, and "
            f"{os.fspath(model)!r} is a folder"
        )


def check_rows(rows: Sequence[int], n_rows: int, data: FilePath) -> None:
    for number in rows:
        if not 1 <= number <= n_rows:
            raise VecinosError(
                f"there is no row {number}: {os.fspath(data)!r} has {counted(n_rows, 'row')}, "
                "numbered from 1"
            )
