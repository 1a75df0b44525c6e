"""A folder of Parquet files as one table: in partitions for the workers, or in batches."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import polars as pl
from dask.utils import natural_sort_key

from vecinos.dask.partitions import Pieces
from vecinos.dask.tasks import compute, later, sent
from vecinos.data.tables.names import is_code_name
from vecinos.data.training.raw import check_names
from vecinos.engine.search.threads import slices
from vecinos.errors import VecinosError
from vecinos.io.readers import Source
from vecinos.io.readers.column_typing import Typing
from vecinos.io.readers.formats import is_parquet
from vecinos.io.readers.formats.parquet import ParquetGrid, with_plain_types
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.spellings import whole_as_integers
from vecinos.notices import Notice, record
from vecinos.phrase import N_

_CELLS_IN_A_PARTITION = 2**23


class StoredColumn(NamedTuple):
    key: str  # its name in a `Chunk`
    name: str  # its name in the files
    dtype: pl.DataType  # the type that holds its cells in all the files


class Span(NamedTuple):
    """The rows of one file that make up one partition."""

    file: Path
    rows: slice
    first_row: int  # the position of the first of them in the whole table

    @property
    def place(self) -> str:
        """What a message calls the partition."""
        file, row = repr(str(self.file)), self.rows.start
        return N_("{file} after row {row:,}", file=file, row=row) if row else file

    @property
    def n_rows(self) -> int:
        return self.rows.stop - self.rows.start


class ParquetFolder(Grid):
    """A folder's files as one grid, in the order of their names. Opening it reads only footers."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.label = repr(os.fspath(folder))
        grids = {file: ParquetGrid(file, repr(str(file))) for file in _files(Path(folder))}
        self.files = {file: grid for file, grid in grids.items() if grid.height}
        if not self.files:
            raise VecinosError("{label} holds no .parquet file with rows in it", label=self.label)
        first, *others = self.files.values()
        self.header, self.lost_orders = first.header, first.lost_orders
        self.schema = _schema_of(first)
        for other in others:
            check_names(first.header, first.label, other.header, other.label)
            self._widen(first, other)

    def _widen(self, first: ParquetGrid, other: ParquetGrid) -> None:
        """Widen each column's type so that it also holds the cells of `other`, or refuse."""
        for name, found in _schema_of(other).items():
            known = self.schema[name]
            if found in (known, pl.Null):
                continue
            if known == pl.Null:
                self.schema[name] = found
            elif known.is_numeric() and found.is_numeric():
                whole = known.is_integer() and found.is_integer()
                self.schema[name] = pl.Int64() if whole else pl.Float64()
            elif {known.base_type(), found.base_type()} <= {pl.String, pl.Categorical}:
                self.schema[name] = pl.String()
            else:
                raise VecinosError(
                    "the partitions' columns disagree: {name!r} holds {found} in {label}, and "
                    "{known} in the files from {other_label} on; give it one type throughout",
                    name=name,
                    found=found,
                    label=other.label,
                    known=known,
                    other_label=first.label,
                )

    def chunks(self) -> Iterator[Chunk]:
        first_row = 0
        for grid in self.files.values():
            for chunk in grid.chunks():
                cells = chunk.cells.rename(dict(zip(chunk.cells.columns, grid.header, strict=True)))
                cells = cells.select(self.header).cast(self.schema)
                cells.columns = chunk.cells.columns
                yield replace(chunk, cells=cells, first_row=first_row)
                first_row += len(cells)

    def __getstate__(self) -> dict[str, object]:
        """A worker that types a chunk needs the label, and none of the files."""
        return {**vars(self), "files": {}}


def folder_columns(source: Source, names: list[str]) -> "FolderColumns":
    """Return the named columns, typed as `source` types them, for the workers to read."""
    folder, stored = source.grid, {}
    assert isinstance(folder, ParquetFolder)
    for name in names:
        in_files = folder.header[int(source.keys[name])]
        stored[name] = StoredColumn(source.keys[name], in_files, folder.schema[in_files])
    # Typing needs all the rows only for text, or for a column whose name suggests codes.
    needs_pass = any(
        column.dtype in (pl.String, pl.Categorical, pl.Enum) or is_code_name(name)
        for name, column in stored.items()
    )
    first = next(folder.chunks()).rows(0, 1)
    typing = source.settle(names, folder.chunks if needs_pass else partial(list, [first]))
    height, first_row, spans = _CELLS_IN_A_PARTITION // len(names) + 1, 0, []
    for file, grid in folder.files.items():
        spans += [Span(file, rows, first_row + rows.start) for rows in slices(grid.height, height)]
        first_row += grid.height
    return FolderColumns(typing, stored, spans)


class FolderColumns:
    """A folder's columns. Indexing by a name or a list of names gives tasks that read them."""

    def __init__(self, typing: Typing, stored: dict[str, StoredColumn], spans: list[Span]):
        self.typing, self.stored, self.spans = typing, stored, spans

    def __len__(self) -> int:
        return sum(span.n_rows for span in self.spans)

    def __getitem__(self, names: str | list[str]) -> Pieces:
        names = [names] if isinstance(names, str) else names
        shared, stored = sent(self.typing), {name: self.stored[name] for name in names}
        # A worker may have another working directory, so it gets absolute paths.
        resolved = (span._replace(file=span.file.resolve()) for span in self.spans)
        return Pieces(
            [later(_read, shared, span=span, stored=stored) for span in resolved],
            [span.place for span in self.spans],
            [span.n_rows for span in self.spans],
        )

    def some_values(self, name: str, most: int) -> pl.Series:
        """Return a column's distinct values, or at least `most` + 1 of them if it has more."""
        found = compute(*(later(_distinct, part, most=most) for part in self[name].parts))
        return pl.concat(found, how="vertical_relaxed").to_series()


def _schema_of(grid: ParquetGrid) -> pl.Schema:
    return with_plain_types(pl.DataFrame(schema=grid.scan.collect_schema())).schema


def _files(folder: Path) -> list[Path]:
    """Return the Parquet files in Dask's order, in which part.2 comes before part.10."""
    relative = {file: file.relative_to(folder) for file in folder.rglob("*") if file.is_file()}
    visible = [
        f for f in relative if not any(part.startswith((".", "_")) for part in relative[f].parts)
    ]
    parquet = [file for file in visible if is_parquet(file)]
    if parquet and (others := sorted(str(relative[file]) for file in {*visible} - {*parquet})):
        record(Notice("other_files", "left_out", details={"folder": str(folder), "files": others}))
    for file in parquet:
        if "=" in str(relative[file].parent):
            raise VecinosError(
                "{parent!r} keeps a column in its name, which is not read; write the files with "
                "every column in them, into one folder",
                parent=str(file.parent),
            )
    return sorted(parquet, key=lambda file: natural_sort_key(str(file)))


def _read(typing: Typing, *, span: Span, stored: dict[str, StoredColumn]) -> pl.DataFrame:
    file, rows, first_row = span
    if not file.is_file():
        raise VecinosError(
            "a worker cannot see {file!r}; put it on a disk that all share", file=str(file)
        )
    grid = ParquetGrid(file, repr(str(file)))
    with grid.reading():
        scan = grid.scan.slice(rows.start, span.n_rows)
        cells = with_plain_types(scan.select(name for _, name, _ in stored.values()).collect())
    keyed = {key: cells[name].cast(dtype) for key, name, dtype in stored.values()}
    typed = typing.convert(Chunk(pl.DataFrame(keyed), first_row), names=list(stored))
    return pl.DataFrame({column.name: whole_as_integers(column) for column in typed})


def _distinct(column: pl.DataFrame, *, most: int) -> pl.DataFrame:
    return column.unique().head(most + 3)  # Two of them may be null and NaN.
