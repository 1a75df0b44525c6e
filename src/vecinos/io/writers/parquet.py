"""Parquet, written without holding the whole table in memory."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import polars as pl

from vecinos.io.writers.columns import OutputColumn, as_frame


class ParquetWriter:
    """polars cannot append to a file, so each batch waits on disk until all can be joined."""

    has_sheets = False

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parts: list[Path] = []
        self._largest_batch = 1

    def write(self, columns: Sequence[OutputColumn], sheet: str) -> None:
        rows = as_frame(columns)
        self._parts.append(self._folder / f"{len(self._parts)}.parquet")
        self._largest_batch = max(self._largest_batch, rows.height)
        with _as_os_error():
            rows.write_parquet(self._parts[-1], compression="lz4", statistics=False)

    def finish(self, stream: BinaryIO) -> None:
        joined = self._folder / "joined.parquet"
        with _as_os_error():
            rows = pl.scan_parquet(self._parts, glob=False) if self._parts else pl.LazyFrame()
            rows.sink_parquet(joined, row_group_size=self._largest_batch)
        with joined.open("rb") as finished:
            shutil.copyfileobj(finished, stream)


@contextmanager
def _as_os_error() -> Iterator[None]:
    """Raise an OSError for a full disk, which polars reports as a ComputeError."""
    try:
        yield
    except pl.exceptions.ComputeError as error:
        raise OSError(str(error)) from error


@contextmanager
def parquet_writer(stream: BinaryIO) -> Iterator[ParquetWriter]:
    with TemporaryDirectory(prefix="vecinos-") as folder:
        writer = ParquetWriter(Path(folder))
        yield writer
        writer.finish(stream)
