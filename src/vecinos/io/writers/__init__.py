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


def check_room(writer: TableWriter, source: Source, lines_a_row: int) -> None:
    """Refuse at once a sheet that would overflow after minutes of writing."""
    if writer.has_sheets:
        from vecinos.io.writers.excel import check_size

        check_size(1 + lines_a_row * sum(len(chunk.cells) for chunk in source.grid.chunks()), 1)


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
