"""From a table's file to a list of what to look at in it."""

from contextlib import ExitStack

import polars as pl

from vecinos.io.readers import Batch, ReadOptions, Source
from vecinos.io.readers.grid import LoadedGrid
from vecinos.io.writers import prediction_writer, refuse_overwriting
from vecinos.model.checking import check_table
from vecinos.model.findings import FINDING_COLUMNS, Findings
from vecinos.workflows.columns import Columns
from vecinos.workflows.files import FilePath, files_of, open_data, refuse_inside


def check(
    data: FilePath,
    target: str | None = None,
    output: FilePath | None = None,
    *,
    task: str | None = None,
    columns: Columns | None = None,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
) -> Findings:
    """List what to look at in a file's table: the job of `vecinos check`.

    Parameters
    ----------
    data : str or path
    target : str, optional
        A column's name, its position from "1", or "last".
    output : str or path, optional
        A file for every finding. Its extension chooses the format.
    task : {"classification", "regression"}, optional
        As in `check_table`.
    columns : Columns, optional
    reading : ReadOptions, optional
    n_jobs : int, optional

    Returns
    -------
    Findings
        As from `check_table`.

    Examples
    --------
    >>> from vecinos import workflows
    >>> findings = workflows.check("examples/penguins.csv", "species", "findings.xlsx")
    >>> findings.to_frame().columns
    ['kind', 'row', 'column', 'detail']
    """
    columns = columns or Columns()
    refuse_overwriting(output, files_of(data))
    refuse_inside(output, data)
    with ExitStack() as stack:
        names = [*filter(None, [target]), *columns.names()]
        source = stack.enter_context(open_data(data, reading, names=names))
        # Opened first, so that a wrong name is refused before the work.
        writer = output and stack.enter_context(prediction_writer(output, _listing_like(source)))
        target = None if target is None else source.find(target)
        table, types, weights = columns.read(source, target)
        X, y = (table, None) if target is None else (table.drop(target), table[target])
        findings = check_table(
            X, y, task=task, column_types=types, column_weights=weights, n_jobs=n_jobs
        )
        if writer:
            listed = findings.to_frame()
            writer.write(Batch(listed, listed, listed, 0), pl.DataFrame())
    return findings


def _listing_like(source: Source) -> Source:
    """An empty table of findings, in the dialect of the table that they are about."""
    grid = LoadedGrid(source.grid.label, [pl.Series(name) for name in FINDING_COLUMNS], {})
    grid.separator, grid.needs_bom = source.grid.separator, source.grid.needs_bom
    return Source(grid, ReadOptions())
