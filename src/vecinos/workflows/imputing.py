"""From a table's file to one with its blanks filled."""

import datetime as dt
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.tables.frames import as_frame
from vecinos.data.tables.spelling import level_key
from vecinos.data.tables.units import with_unit
from vecinos.engine.search.threads import thread_count
from vecinos.impute.errors import Imputation, measure_imputation
from vecinos.impute.filling import Fill, filled_series
from vecinos.impute.imputer import FittedImputer
from vecinos.io.readers import Batch, ReadOptions, Source
from vecinos.io.writers import OutputColumn, check_room, copied, table_writer
from vecinos.workflows.columns import Columns
from vecinos.workflows.files import FilePath, check_output, open_data

_DATE_FORMS = {"dmy": "%d/%m/%Y", "mdy": "%m/%d/%Y", None: "%Y-%m-%d"}


def impute(
    data: FilePath,
    output: FilePath,
    *,
    n_neighbors: int = 5,
    weights: str = "uniform",
    columns: Columns | None = None,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
) -> Imputation:
    """Write a file's table with its blanks filled: the job of `vecinos impute`.

    Parameters
    ----------
    data : str or path
    output : str or path
        Its extension chooses the format. "-" is CSV on standard output.
    n_neighbors, weights
        As in `KNNImputer`.
    columns : Columns, optional
        A column that is left out is written as it is.
    reading : ReadOptions, optional
    n_jobs : int, optional

    Returns
    -------
    Imputation
        For each of its `columns`: how many blanks were filled, and the error on cells that were
        hidden, beside that of the median or mode. It prints as a table.

    Examples
    --------
    >>> from vecinos import workflows
    >>> workflows.impute("examples/penguins.csv", "filled.csv").n_filled
    19
    """
    columns, threads = columns or Columns(), thread_count(n_jobs)
    check_output(output, data)
    with (
        open_data(data, reading, names=columns.names()) as source,
        table_writer(output, source) as writer,
    ):
        check_room(writer, source, 1)
        table, options = columns.read(source)
        imputer = FittedImputer.fit(table, n_neighbors, weights, **options)
        fills, names = imputer.fills(as_frame(table), threads), table.columns
        fills = [_tidied(fill, table.dtypes[fill.position]) for fill in fills]
        dataset, parameters = imputer.index.dataset, imputer.index.parameters
        # Measuring the errors builds another index, so the first is freed beforehand.
        del table, imputer
        counts = {fill.position: len(fill.rows) for fill in fills}
        result = measure_imputation(dataset, parameters, counts, threads)
        del dataset
        for batch in source.batches(names):
            filled = copied(_filled(batch, fills, names, source), source)
            writer.write(_with_percents(filled, source), "filled")
    return result


def _with_percents(columns: list[OutputColumn], source: Source) -> list[OutputColumn]:
    """Mark the columns of percentages, so that a workbook shows them as such.

    Only `impute` does this: beside a prediction of 80, a cell stored as 0.8 would mislead.
    """
    percents = source.file_format.percents
    return [
        one._replace(kind="percent") if name in percents and one.values.dtype.is_numeric() else one
        for name, one in zip(source.names, columns, strict=True)
    ]


def _tidied(fill: Fill, dtype: pl.DataType) -> Fill:
    """Round the means: to whole numbers in an integer column, and otherwise to 14 digits."""
    if fill.values.dtype == object:
        return fill
    if dtype.is_integer():
        return fill._replace(values=np.rint(fill.values))
    return fill._replace(values=np.array([float(f"{mean:.14g}") for mean in fill.values.tolist()]))


def _filled(batch: Batch, fills: Sequence[Fill], names: list[str], source: Source) -> Batch:
    """Return the batch with the fills that fall within it, in both its text and its values."""
    cells, values = batch.cells.get_columns(), batch.values.get_columns()
    for fill in fills:
        start, end = np.searchsorted(fill.rows, [batch.first_row, batch.first_row + len(cells[0])])
        if start < end:
            name = names[fill.position]
            at = source.names.index(name)
            typed = Fill(at, fill.rows[start:end] - batch.first_row, fill.values[start:end])
            words = typed
            if cells[at].dtype in (pl.String, pl.Categorical):
                words = typed._replace(values=_as_words(typed.values, name, batch, source))
            is_text = values[at].dtype == cells[at].dtype
            cells[at] = filled_series(cells[at], words)
            values[at] = cells[at] if is_text else filled_series(values[at], typed)
    return replace(batch, cells=pl.DataFrame(cells), values=pl.DataFrame(values))


def _as_words(values: np.ndarray, name: str, batch: Batch, source: Source) -> np.ndarray:
    """Write values as the file would: with its decimal mark, unit and order of dates."""
    known = source.file_format
    _, symbol, notation = next((w for w in known.written if w.name == name), (name, None, None))
    amounts = {one.name for one in known.written}
    mark, spellings = notation if notation in (".", ",") else source.decimal, {}
    if batch.typed[name].dtype == pl.Boolean:
        cells = batch.cells.to_series(source.names.index(name))
        spellings = dict(zip(batch.typed[name], cells, strict=True))

    def word(value: Any) -> str:
        if isinstance(value, str) and name in amounts:  # It has its unit, and the reader's marks.
            return re.sub(r"(?<=[0-9])[.,](?=[0-9])", mark, value)
        if isinstance(value, str | bool):
            return spellings.get(value, str(value))
        if isinstance(value, dt.date):
            time = f" {value.time()}" if isinstance(value, dt.datetime) else ""
            return value.strftime(_DATE_FORMS[known.date_order]) + time
        if isinstance(value, dt.timedelta):
            return str(value)
        return with_unit(level_key(value).replace(".", mark), symbol)

    return np.array(list(map(word, values.tolist())), object)
