"""Writing results, in the dialect of the file that they were made from."""

import gzip
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from vecinos.atomic import located, replacing
from vecinos.errors import VecinosError
from vecinos.io.readers import Source
from vecinos.io.writers.columns import OutputColumn, TableWriter, computed, copied
from vecinos.io.writers.delimited import DelimitedWriter

__all__ = [
    "OpenWriter",
    "OutputColumn",
    "TableWriter",
    "check_room",
    "computed",
    "copied",
    "refuse_overwriting",
    "table_writer",
]

FilePath = str | os.PathLike[str]
OpenWriter = Callable[[FilePath | None, Source | None], AbstractContextManager[TableWriter]]


@contextmanager
def table_writer(path: FilePath | None, source: Source | None) -> Iterator[TableWriter]:
    """Open a writer for the path's extension, or for CSV on standard output if it is None or "-".

    The file is written under a temporary name, and renamed only if the block raises no error.
    """
    if path is None or path == "-":
        sys.stdout.flush()
        yield DelimitedWriter(sys.stdout.buffer, source, bom=False, terminal=sys.stdout.isatty())
        sys.stdout.buffer.flush()
        return
    name = Path(path).name.lower()
    has_extension = name.endswith((".csv", ".tsv", ".txt", ".gz", ".xlsx", ".parquet"))
    if not has_extension or name.endswith((".xlsx.gz", ".parquet.gz")):
        raise VecinosError(
            "cannot tell the format of {path!r}; end its name in .csv, .tsv, .csv.gz, .tsv.gz, "
            ".xlsx or .parquet",
            path=str(path),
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
            is_gzip = name.endswith(".gz")
            text = stack.enter_context(gzip.GzipFile("", "wb", 6, stream, 0)) if is_gzip else stream
            yield DelimitedWriter(text, source, tabs=name.removesuffix(".gz").endswith(".tsv"))


def check_room(writer: TableWriter, source: Source, output_rows_per_row: int) -> None:
    """Raise now if the output would overflow a sheet, and not after minutes of writing."""
    if writer.has_sheets:
        from vecinos.io.writers.excel import check_size

        n_rows = sum(len(chunk.cells) for chunk in source.grid.chunks())
        check_size(1 + output_rows_per_row * n_rows, 1)


def refuse_overwriting(output: FilePath | None, inputs: Iterable[FilePath | None]) -> None:
    """Raise if `output` is one of the `inputs`, under any name or link."""
    if output is None or output == "-":
        return
    # The writer resolves the path too, so that missing/../a.csv would overwrite a.csv.
    final = located(output).resolve()
    if not final.exists():
        return
    for given in filter(None, inputs):
        try:
            status = os.fstat(sys.stdin.fileno()) if given == "-" else located(given).stat()
        except (OSError, ValueError):
            continue  # The code that reads this input will report the fault.
        if os.path.samestat(status, final.stat()):
            raise VecinosError(
                "the output {output!r} would overwrite the input {given!r}; choose another name",
                output=str(output),
                given=str(given),
            )
