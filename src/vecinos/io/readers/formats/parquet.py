"""Parquet files."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import polars as pl

from vecinos.io.readers.formats.table_file import TableFile, refusing_damage
from vecinos.io.readers.grid import Chunk, Grid, batch_height, keys
from vecinos.language import N_

_HAS_EXTENSION_TYPES = hasattr(pl, "Extension")  # They came with polars 1.36.


class ParquetGrid(Grid):
    def __init__(self, file: Path, label: str) -> None:
        self.label = label
        # Without this, polars panics on a time zone such as +05:30. `_plain` replaces it.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        with self.reading(), file.open("rb") as stream:
            scan = pl.scan_parquet(file.resolve(), glob=False, hive_partitioning=False)
            self.header = scan.collect_schema().names()
            self.height: int = scan.select(pl.len()).collect().item()
            self.lost_orders = _ordered_in_pandas(pl.read_parquet_metadata(stream).get("pandas"))
        self.scan = scan

    def reading(self) -> AbstractContextManager[None]:
        errors = pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError
        too_old = N_("or needs a newer polars (pip install --upgrade polars)")
        return refusing_damage(self.label, *errors, or_else="" if _HAS_EXTENSION_TYPES else too_old)

    def _rows(self, start: int, height: int) -> Chunk:
        with self.reading():
            cells = self.scan.slice(start, height).collect()
        cells = with_plain_types(cells)
        cells.columns = keys(cells.width)
        return Chunk(cells, start)

    def whole(self) -> Chunk:
        return self._rows(0, self.height)

    def chunks(self) -> Iterator[Chunk]:
        height = batch_height(len(self.header))
        return (self._rows(start, height) for start in range(0, self.height, height))


def read(file: TableFile) -> Grid:
    return ParquetGrid(file.path, file.label)


def with_plain_types(cells: pl.DataFrame) -> pl.DataFrame:
    """Convert the types that polars cannot work with.

    A time with a fixed offset moves to UTC, a pandas period becomes its first day, and any other
    extension type becomes the type that stores it.
    """
    return pl.DataFrame([_plain(column) for column in cells])


def _plain(column: pl.Series) -> pl.Series:
    if isinstance(column.dtype, pl.Datetime) and ":" in (column.dtype.time_zone or ""):
        return column.to_physical().cast(pl.Datetime(column.dtype.time_unit, "UTC"))
    if not (_HAS_EXTENSION_TYPES and isinstance(column.dtype, pl.Extension)):
        return column
    stored = column.ext.storage()
    frequency = re.search(r'"freq": ?"(D|M|Q-DEC|[AY]-DEC)"', column.dtype.ext_metadata() or "")
    if column.dtype.ext_name() != "pandas.period" or not frequency:
        return stored
    unit = {"D": "d", "M": "mo", "Q": "q"}.get(frequency[1][0], "y")
    first_day = pl.date(1970, 1, 1).dt.offset_by(pl.lit(stored.cast(pl.String) + unit))
    return pl.select(first_day.alias(column.name)).to_series()


def _ordered_in_pandas(description: str | None) -> set[str]:
    """Return the names of pandas' ordered categoricals, whose order polars does not read."""
    try:
        columns = json.loads(description or "{}")["columns"]
        return {column["name"] for column in columns if (column["metadata"] or {}).get("ordered")}
    except (ValueError, KeyError, TypeError):
        return set()
