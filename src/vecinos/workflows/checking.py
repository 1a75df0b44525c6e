"""From a table's file to a list of what to look at in it."""

from contextlib import nullcontext

import polars as pl

from vecinos.checks.findings import Findings
from vecinos.checks.table import check_table
from vecinos.io.readers import ReadOptions
from vecinos.io.writers import computed, table_writer
from vecinos.language import pgettext
from vecinos.workflows.columns import Columns
from vecinos.workflows.files import FilePath, check_output, open_data


def check(
    data: FilePath,
    target: str | None = None,
    output: FilePath | None = None,
    *,
    task: str | None = None,
    columns: Columns | None = None,
    reading: ReadOptions | None = None,
    n_jobs: int | None = None,
    first_row: int = 0,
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
    first_row : int, default=0
        The number of the first row. The command counts from 1.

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
    check_output(output, data)
    with (
        open_data(data, reading, names=[*filter(None, [target]), *columns.names()]) as source,
        nullcontext() if output is None else table_writer(output, source) as writer,
    ):
        target = None if target is None else source.find(target)
        table, options = columns.read(source, target)
        X, y = (table, None) if target is None else (table.drop(target), table[target])
        findings = check_table(X, y, task=task, n_jobs=n_jobs, **options).numbered_from(first_row)
        if writer:
            listed = _for_reading(findings) if writer.has_sheets else findings.to_frame()
            writer.write(computed(listed, estimates=()), "findings")
    return findings


def _for_reading(findings: Findings) -> pl.DataFrame:
    """Return the findings in the current language, since `to_frame` is always in English."""
    return findings.to_frame().with_columns(
        pl.Series("kind", [pgettext("finding", one.kind) for one in findings], pl.String),
        pl.Series("detail", [one.detail for one in findings], pl.String),
    )
