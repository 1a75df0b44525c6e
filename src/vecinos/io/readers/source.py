"""An open table: its names, and its rows whole or in batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from vecinos.data.schema import FileFormat
from vecinos.errors import VecinosError, counted, notice, suggestion
from vecinos.io.readers.column_typing import Typing
from vecinos.io.readers.converters import Dates, Numbers
from vecinos.io.readers.expectations import Expectation, from_model, from_option
from vecinos.io.readers.extra_rows import without_notes
from vecinos.io.readers.grid import Chunk, Grid, keys
from vecinos.io.readers.names import column_names, distinct, folded
from vecinos.io.readers.numbers import whole_as_integers
from vecinos.io.readers.options import ColumnType, ReadOptions
from vecinos.io.readers.text import is_code_name
from vecinos.model.fitted import FittedKNN


@dataclass(frozen=True)
class Batch:
    """Consecutive rows: all their `cells` as the file has them, and the chosen columns `typed`."""

    cells: pl.DataFrame
    typed: pl.DataFrame
    first_row: int


@dataclass(frozen=True)
class Dialect:
    """How to write a CSV that opens wherever the input did."""

    separator: str
    decimal: str
    bom: bool


@dataclass(frozen=True)
class ChunkReader:
    """Types some columns of any chunk, wherever that is read. `keys` are theirs, by name."""

    typing: Typing
    keys: dict[str, str]

    def of(self, names: Sequence[str]) -> "ChunkReader":
        return ChunkReader(self.typing, {name: self.keys[name] for name in names})

    def __call__(self, chunk: Chunk) -> pl.DataFrame:
        return _finished(self.typing.convert(chunk, names=list(self.keys)))


def _finished(typed: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame({column.name: whole_as_integers(column) for column in typed})


class Source:
    """`names` are the columns' names; `header` has them as the file spells them."""

    def __init__(self, grid: Grid, options: ReadOptions, like: FittedKNN | None = None) -> None:
        self.grid, self._options = grid, options
        self._model = None if like is None else from_model(like)
        self._trained = (like and like.schema.file_format) or FileFormat()
        header = dict(zip(keys(len(grid.header)), grid.header, strict=True))
        for key in _empty_columns(grid, [key for key in header if not header[key].strip()]):
            del header[key]
        self.stores_types = not grid.typed_by_hand
        self.header = list(header.values())
        self.names = column_names(grid.label, self.header, self._model)
        self._keys = dict(zip(self.names, header, strict=True))
        self._cell_names = dict(zip(distinct(self.header), self.names, strict=True))
        self.declare(options.column_types or {})
        self._typing: Typing | None = None
        self._latest: Batch | None = None

    def declare(self, column_types: Mapping[str, ColumnType]) -> None:
        """Say how some columns are to be read, in place of the options' `column_types`."""
        self._declared = {self.find(name): from_option(kind) for name, kind in column_types.items()}

    def find(self, name: str) -> str:
        """The entry of `names` that a user means, despite letter case and spaces."""
        if name in self._keys:
            return name
        alike = [other for other in self.names if folded(other) == folded(str(name))]
        if len(alike) != 1:
            raise VecinosError(
                f"{self.grid.label} has no column {name!r}; {suggestion(name, self.names)}"
            )
        return alike[0]

    def read(self, columns: Sequence[str] | None = None) -> pl.DataFrame:
        """All rows of the named columns, typed. The other columns can raise no error."""
        (whole,) = without_notes(self.grid, [self.grid.whole()], tell=True)
        return _finished(self._settle(columns, lambda: [whole]).convert(whole, whole=True))

    def chunk_reader(self, columns: Sequence[str]) -> ChunkReader:
        """For a format that stores types. Only text, or a name for codes, takes a pass."""
        first = next(self.grid.chunks()).rows(0, 1)
        is_plain = all(
            first.cells[self._keys[name]].dtype not in (pl.String, pl.Categorical, pl.Enum)
            and not is_code_name(name, "00000")
            for name in columns
        )
        typing = self._settle(columns, partial(list, [first]) if is_plain else self.grid.chunks)
        return ChunkReader(typing, {name: self._keys[name] for name in columns})

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """The same, a batch at a time. A first pass over the file settles how cells are read."""
        grid = self.grid
        typing = self._settle(columns, lambda: without_notes(grid, grid.chunks(), tell=False))
        for chunk in without_notes(grid, grid.chunks(), tell=True):
            cells = chunk.cells[list(self._keys.values())]
            cells.columns = list(self._cell_names)
            self._latest = Batch(cells, typing.convert(chunk), chunk.first_row)
            yield self._latest
        if self._model and self.grid.empty_rows:
            notice(
                f"{self.grid.label}: passed over {counted(self.grid.empty_rows, 'row')} with no "
                "cell filled"
            )

    @property
    def file_format(self) -> FileFormat:
        """Of the columns that were last read."""
        return self._typing.file_format() if self._typing else FileFormat()

    @property
    def dialect(self) -> Dialect:
        """The decimal mark is known once reading has begun."""
        separator = "," if self.grid.separator in (None, " ") else str(self.grid.separator)
        usual = self._options.decimal or ("," if separator == ";" else ".")
        mark = self._typing.mark if self._typing else usual
        return Dialect(separator, mark if self.grid.separator else ".", self.grid.needs_bom)

    def with_values(self, cells: pl.DataFrame) -> pl.DataFrame:
        """The current batch's `cells`, with values in the columns typed as numbers or dates."""
        if not self._typing or not self._latest or cells is not self._latest.cells:
            return cells
        return cells.with_columns(
            self._latest.typed[name].alias(cell_name)
            for cell_name, name in self._cell_names.items()
            if isinstance(self._typing.converters.get(name), Numbers | Dates)
        )

    def _settle(
        self, columns: Sequence[str] | None, chunks: Callable[[], Iterable[Chunk]]
    ) -> Typing:
        model = self._model or {}
        if isinstance(columns, str):
            columns = [columns]
        # A model reports the columns that it misses, and better than a reader can.
        absent = model.keys() - self._keys.keys()
        names = (
            self.names if columns is None else [self.find(n) for n in columns if n not in absent]
        )
        known = model | self._declared
        expected = {name: known.get(name, Expectation()) for name in names}
        harmless = {name for name in names if self._model and expected[name].kind == "anything"}
        self._typing = Typing(
            self.grid, chunks, self._keys, expected, harmless, self._options, self._trained
        )
        return self._typing


def _empty_columns(grid: Grid, unnamed: list[str]) -> list[str]:
    for chunk in grid.chunks() if unnamed else ():
        unnamed = [key for key in unnamed if _is_empty(chunk.cells[key])]
        if not unnamed:
            break
    return unnamed


def _is_empty(cells: pl.Series) -> bool:
    if cells.dtype == pl.String:
        return not (cells.str.strip_chars() != "").any()
    return cells.count() == 0
