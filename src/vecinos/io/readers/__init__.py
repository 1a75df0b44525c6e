"""Reading tables as people save them.

There are two steps, each with its package. `formats` finds the table in a file and gives it as a
`grid.Grid`. `column_typing` then surveys all its rows, decides each column's type, and converts.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import polars as pl

from vecinos.data.training.format_cache import remember_format
from vecinos.errors import VecinosError
from vecinos.io.readers.formats import names_a_table, open_grid
from vecinos.io.readers.options import ColumnType, ReadOptions
from vecinos.io.readers.source import Batch, Source
from vecinos.model.fitted import fitted_model

__all__ = ["Batch", "ReadOptions", "Source", "names_a_table", "open_table", "read_table"]


@contextmanager
def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions | None = None,
    like: Any = None,
    names: Iterable[str] = (),
) -> Iterator[Source]:
    """Open a table, to read it whole or in batches.

    `like` is a fitted model, as in `read_table`. A first row that holds one of the `names` is taken
    to be the header.
    """
    if not isinstance(path, str | os.PathLike):
        raise VecinosError("give the path of a file, not a {type}", type=type(path).__name__)
    options = options or ReadOptions()
    model = None if like is None else fitted_model(like, needs_target=False)
    asked = [str(name) for name in (*names, *(options.column_types or ()))]
    trained = model.schema.names if model else []
    with ExitStack() as cleanup:
        yield Source(open_grid(os.fspath(path), options, asked, trained, cleanup), options, model)


def read_table(
    path: str | os.PathLike[str],
    like: Any = None,
    *,
    columns: Sequence[str] | None = None,
    column_types: Mapping[str, ColumnType] | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_rows: int | None = None,
    na: Sequence[str] | None = None,
    date_order: str | None = None,
    header: bool | None = None,
    sep: str | None = None,
    as_is: bool = False,
) -> pl.DataFrame:
    """Read a CSV, Excel, Parquet, R, SPSS, Stata or ARFF file as a typed polars frame.

    A model that is then trained on those rows keeps how the file was written, as one from
    `vecinos train` does.

    Parameters
    ----------
    path : str or path
        "-" is standard input.
    like : fitted model, optional
        Columns are then named and typed as they were in its training.
    columns : list of str, optional
        The only columns to read: names, positions from "1", or "last".
    column_types : dict, optional
        A name to "numeric", "nominal", "binary", "identifier", or a list of ordered levels.
    decimal : {".", ","}, optional
    encoding : str, optional
    sheet : str, optional
        A workbook's sheet, or an R object.
    skip_rows : int, optional
        The number of lines above the table.
    na : list of str, optional
        More markers of a missing value.
    date_order : {"dmy", "mdy"}, optional
    header : bool, optional
        Whether the first row holds names. Without them, the columns are `column_1` and so on.
    sep : {",", ";", "|", ":", "tab", "space"}, optional
    as_is : bool, default=False
        Take as data what looks like a total, a note or another mistake.

    Returns
    -------
    polars.DataFrame

    Examples
    --------
    >>> import vecinos
    >>> vecinos.read_table("examples/penguins.csv", columns=["species", "year"]).row(0)
    ('Adelie', 2007)
    """
    options = ReadOptions(
        column_types, decimal, encoding, sheet, skip_rows, na, date_order, header, sep, as_is
    )
    columns = [columns] if isinstance(columns, str) else columns
    with open_table(path, options, like, columns or ()) as source:
        table = source.read(columns, keeps_strays=False)
    if like is None:
        remember_format(source.file_format, table)
    return table
