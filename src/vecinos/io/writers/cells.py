"""Values as text, for formats that have no type for them."""

import polars as pl

from vecinos.io.readers import Source


def as_strings(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Object, pl.Duration):
        texts = [None if value is None else str(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String)


def header_row(source: Source, cells: pl.DataFrame, added: pl.DataFrame) -> list[str]:
    """The input's own names, blank ones included, and then the new ones."""
    return [
        *(source.header if cells.width == len(source.header) else cells.columns),
        *added.columns,
    ]
