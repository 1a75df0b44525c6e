"""From a table's file to the page of its predictions."""

import os
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from vecinos.data.choices import Choices
from vecinos.data.queries import Queries
from vecinos.data.query_notices import gathering_notices
from vecinos.data.tables.frames import as_frame
from vecinos.errors import VecinosError
from vecinos.io.readers import ReadOptions, Source
from vecinos.io.readers.as_written import as_written
from vecinos.io.readers.grid import LoadedGrid
from vecinos.language import _
from vecinos.model.fitted import FittedKNN
from vecinos.notices import ignore, listening
from vecinos.workflows.batches import Layout, runs_of
from vecinos.workflows.files import FilePath, check_rows, explained_columns


def names_a_page(path: FilePath | None) -> bool:
    return path is not None and os.fspath(path).lower().endswith((".html", ".htm"))


def page_of(
    model: FittedKNN,
    source: Source,
    rows: Sequence[int] | None,
    top: int | None,
    coverage: float | None,
    keep: Sequence[str] | None,
    reading: ReadOptions | None,
    adjustments: bool = False,
    choices: Choices | None = None,
) -> tuple[bytes, int]:
    """Return the page of predictions, and how many rows it has. `rows` count from 1."""
    from vecinos.report.predicted_rows import PredictedRows, check_size
    from vecinos.report.predictions import predictions_page

    read, kept = explained_columns(model, source), Layout(model, source, keep).kept
    kept = source.names if kept is None else kept
    names, n_rows = sorted({*read, *kept}, key=source.names.index), 0
    chosen = None if rows is None else sorted(set(rows))
    if chosen == []:
        raise VecinosError("rows is empty; a page needs at least one")
    for count in (len(c.cells) for c in source.grid.chunks()) if chosen is None else [len(chosen)]:
        n_rows += count
        check_size(n_rows, n_rows * len(names))
    table = source.read(names)
    check_rows(chosen := chosen or list(range(1, len(table) + 1)), len(table), source)
    with gathering_notices() as gathered:
        queries = []
        for first, run in runs_of(table[read], chosen, gathered):
            own = choices and choices.take(slice(first - 1, first - 1 + len(run)))
            queries.append(model.reader.read(run, choices=own))
    table, whole = table[np.array(chosen) - 1], source.grid.whole()
    typed = (as_written(source.grid, whole, source.keys[n], np.array(chosen) - 1) for n in names)
    written = {name: cells for name, cells in zip(names, typed, strict=True) if cells}
    texts = [table[name] for name in names if name not in read and table[name].dtype == pl.String]
    table = table.with_columns(_in_order(text, source, reading) for text in texts)
    choices = choices and choices.take(np.array(chosen) - 1)
    for name, cells in choices.as_text().items() if choices else ():
        heading = _(name)
        while heading in table or heading in model.schema.all_names:
            heading += "_"
        table, kept = table.with_columns(pl.Series(heading, cells, pl.String)), [*kept, heading]
    predicted = PredictedRows(
        model,
        as_frame(table),
        replace(Queries.concatenate(queries), choices=choices),
        numbers=np.array(chosen),
        first_row=1,
        kept=kept,
        top=top,
        coverage=coverage,
        written=written,
        adjustments=adjustments,
    )
    return predictions_page(predicted), len(table)


def _in_order(text: pl.Series, source: Source, reading: ReadOptions | None) -> pl.Series:
    """Turn text such as $1,200 or 01/02/2024 into ordered categories, to sort by its value.

    The reader leaves a column that the model does not use as text if typing it takes a guess. Here
    a wrong guess only affects the order, since the cells stay as they were written.
    """
    distinct = text.drop_nulls().unique(maintain_order=True)
    grid = LoadedGrid(source.grid.label, [distinct], {})
    given = reading or ReadOptions()
    order = given.date_order or source.file_format.date_order or "dmy"
    options = ReadOptions(decimal=given.decimal or source.decimal, date_order=order, na=given.na)
    try:
        with listening(ignore):
            values = Source(grid, options).read().to_series()
    except VecinosError:
        return text
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        return text
    return text.cast(pl.Enum(distinct.gather(values.arg_sort(nulls_last=True))))
