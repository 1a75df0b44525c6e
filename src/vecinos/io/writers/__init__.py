"""Writing predictions beside the cells that they were made from."""

import gzip
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

import polars as pl

from vecinos.atomic import located, replacing
from vecinos.errors import VecinosError
from vecinos.io.readers import Batch, Source
from vecinos.io.writers.delimited import DelimitedWriter

__all__ = ["PredictionWriter", "prediction_writer", "refuse_overwriting"]

FilePath = str | os.PathLike[str]


class PredictionWriter(Protocol):
    def write(self, batch: Batch, added: pl.DataFrame) -> None:
        """Add a batch of the source, with its new columns."""


@contextmanager
def prediction_writer(path: FilePath | None, source: Source) -> Iterator[PredictionWriter]:
    """A writer in the format of the path's extension; with None or "-", CSV on standard output.

    The file takes its name only once the block ends well.
    """
    if path is None or path == "-":
        sys.stdout.flush()
        yield DelimitedWriter(sys.stdout.buffer, source, bom=False, terminal=sys.stdout.isatty())
        sys.stdout.buffer.flush()
        return
    name = Path(path).name.lower()
    if not name.endswith((".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet")) or name.endswith(
        (".xlsx.gz", ".parquet.gz")
    ):
        raise VecinosError(
            f"cannot tell the format of {str(path)!r}; end its name in .csv, .tsv, .csv.gz, "
            ".tsv.gz, .xlsx or .parquet"
        )
    with ExitStack() as stack:
        stream = stack.enter_context(replacing(path))
        if name.endswith(".xlsx"):
            from vecinos.io.writers.excel import excel_writer

            yield stack.enter_context(excel_writer(stream, source))
        elif name.endswith(".parquet"):
            from vecinos.io.writers.parquet import parquet_writer

            yield stack.enter_context(parquet_writer(stream))
        else:
            packed = name.endswith(".gz")
            text = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, 0)) if packed else stream
            yield DelimitedWriter(text, source, tabs=name.removesuffix(".gz").endswith(".tsv"))


def refuse_overwriting(output: FilePath | None, inputs: Iterable[FilePath | None]) -> None:
    """Raise if `output` is one of the `inputs`, under any name or link."""
    if output is None or output == "-":
        return
    final = located(output).resolve()  # as the writer does, for which missing/../a.csv is a.csv
    if not final.exists():
        return
    for given in filter(None, inputs):
        try:
            status = os.fstat(sys.stdin.fileno()) if given == "-" else located(given).stat()
        except (OSError, ValueError):
            continue  # whoever reads it will say what is wrong
        if os.path.samestat(status, final.stat()):
            raise VecinosError(
                f"the output {str(output)!r} would overwrite the input {str(given)!r}; "
                "choose another name"
            )
