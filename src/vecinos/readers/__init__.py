"""Reading tables as people save them.

A format (`delimited`, `excel`, `parquet`, `r_data`) finds the table in a file and gives it as a
`grid.Grid`. `column_typing` then surveys all rows, decides what each column is, and converts.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import polars as pl

from vecinos.errors import VecinosError
from vecinos.readers.formats import names_a_table, open_grid
from vecinos.readers.options import ColumnType, ReadOptions
from vecinos.readers.source import Batch, Source

__all__ = ["Batch", "ReadOptions", "Source", "names_a_table", "open_table", "read_table"]


@contextmanager
def open_table(
    path: str | os.PathLike[str], options: ReadOptions | None = None, like: Any = None
) -> Iterator[Source]:
    """A table to read whole or in batches. "-" is standard input."""
    if not isinstance(path, str | os.PathLike):
        raise VecinosError(f"give the path of a file, not a {type(path).__name__}")
    options = options or ReadOptions()
    with ExitStack() as cleanup:
        yield Source(open_grid(os.fspath(path), options, cleanup), options, like)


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
) -> pl.DataFrame:
    """A CSV, Excel, Parquet or R file as a typed polars frame. "-" is standard input.

    With `like`, a fitted model, columns are named and typed as they were in its training.
    `columns` keeps only those named. The other options override what would be found:
    `column_types` maps names to "numeric", "nominal", "binary", "identifier" or a list of ordered
    levels; `decimal` is "." or ","; `sheet` names a sheet or an R object; `skip_rows` counts the
    lines above the header; `na` lists more markers of a missing value; `date_order` is "dmy" or
    "mdy".
    """
    options = ReadOptions(column_types, decimal, encoding, sheet, skip_rows, na, date_order)
    with open_table(path, options, like) as source:
        return source.read(columns)
