"""An open table: its names, and its rows whole or in batches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from vecinos.data.columns import declared_expectation
from vecinos.data.columns.base import Expectation
from vecinos.data.schema import FileFormat
from vecinos.errors import Answer, VecinosError
from vecinos.io.readers.column_typing import Typing
from vecinos.io.readers.formats.table_file import check_width
from vecinos.io.readers.grid import Chunk, Grid, keys
from vecinos.io.readers.names import column_names, distinct, find_name, numbered_names
from vecinos.io.readers.options import ColumnType, ReadOptions
from vecinos.io.readers.spellings import as_words, whole_as_integers
from vecinos.model.fitted import FittedKNN
from vecinos.notices import Notice, record
from vecinos.phrase import N_


@dataclass(frozen=True)
class Batch:
    """Some consecutive rows of a file."""

    cells: pl.DataFrame  # Every column, as the file has it.
    typed: pl.DataFrame  # The columns that were asked for, converted to their types.
    values: pl.DataFrame  # Every column, but with numbers, dates and booleans taken from `typed`.
    first_row: int


class Source:
    """An open table. `names` are its columns' tidy names, and `header` has the file's spellings."""

    def __init__(self, grid: Grid, options: ReadOptions, like: FittedKNN | None = None) -> None:
        self.grid, self._options = grid, options
        self._model = None if like is None else _expectations(like)
        self._trained = (like and like.schema.file_format) or FileFormat()
        check_width(grid.label, len(grid.header))
        header = dict(zip(keys(len(grid.header)), grid.header, strict=True))
        empty = _empty_columns(grid, [key for key in header if not header[key].strip()])
        self._headerless_width = None
        if not grid.has_header:
            while len(header) > (self._trained.headerless_width or 1) and [*header][-1] in empty:
                header.popitem()
            names = numbered_names(grid.label, len(header), like.schema if like else None)
            header, self._headerless_width = dict(zip(header, names, strict=True)), len(names)
        # An unnamed, empty column is dropped, unless the model knows it by its position.
        header = {k: n for k, n in header.items() if k not in empty or n in (self._model or ())}
        self.header = list(header.values())
        self.names = column_names(grid.label, self.header, self._model)
        self.keys = dict(zip(self.names, header, strict=True))
        self._cell_names = dict(zip(distinct(self.header), self.names, strict=True))
        self.declare(options.column_types or {})
        self._found, self._mark = FileFormat(), "."

    def declare(
        self,
        column_types: Mapping[str, ColumnType],
        target: str | None = None,
        is_strict: bool = True,
    ) -> None:
        """Say how some columns are to be read, in place of the options' `column_types`.

        If `is_strict`, a stray cell in the `target` is an error.
        """
        self._declared = {
            self.find(name): declared_expectation(kind) for name, kind in column_types.items()
        }
        if target is not None:
            declared = self._declared.get(target, Expectation())
            self._declared[target] = replace(declared, is_target=is_strict)

    def expect(self, model: FittedKNN) -> None:
        """Type the columns as this model has them, in place of the one given at opening."""
        self._model = _expectations(model)

    def find(self, name: str) -> str:
        """Return the entry of `names` that a user means by a name, a position from 1, or "last"."""
        if name in self.keys:
            return name
        places = {str(n): other for n, other in enumerate(self.names, 1)} | {"last": self.names[-1]}
        if name in places and name not in map(str.lower, self.names):
            return places[name]
        absent = N_("{label} has no column {name!r}; {advice}")
        return find_name(self.grid.label, absent, name, self.names)

    def keep_conventions(self) -> None:
        """Let later readings fall back on the decimal mark and the order of dates of the last."""
        found = self._found
        self._trained = FileFormat(found.separator, found.decimal, found.date_order)

    def read(
        self,
        columns: Sequence[str] | None = None,
        keeps_strays: bool = True,
        only: np.ndarray | None = None,
    ) -> pl.DataFrame:
        """Return all rows of the named columns, typed. The other columns are not checked.

        With `keeps_strays`, a column of amounts that has stray cells stays text. With `only`, a
        mask, the other rows are blank and have no part in the typing.
        """
        whole = self.grid.whole()
        if only is not None:
            names = self.names if columns is None else map(self.find, columns)
            whole = whole.only(only, [self.keys[name] for name in names])
        typing = self.settle(columns, lambda: [whole])
        typed = typing.convert(whole, whole=True)
        typed = typed if keeps_strays else typing.finished(typed)
        return pl.DataFrame({column.name: whole_as_integers(column) for column in typed})

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[Batch]:
        """Yield the rows in batches. A first pass over the file settles how cells are read."""
        typing = self.settle(columns, self.grid.chunks)
        as_typed = typing.as_typed
        for chunk in self.grid.chunks():
            cells = chunk.cells[list(self.keys.values())]
            cells.columns = list(self._cell_names)
            typed = typing.convert(chunk)
            values = cells.with_columns(
                typed[name].alias(cell_name)
                for cell_name, name in self._cell_names.items()
                if name in typed and cells[cell_name].dtype == pl.String
                if typed[name].dtype not in (pl.String, pl.Enum, pl.Duration)
                and name not in as_typed
            )
            yield Batch(cells, typed, values, chunk.first_row)
        if self._model and self.grid.empty_rows:
            details = {"file": self.grid.label}
            record(Notice("empty_rows", "left_out", count=self.grid.empty_rows, details=details))

    @property
    def file_format(self) -> FileFormat:
        """How the file was written, as far as the columns that were last read show it."""
        return replace(self._found, headerless_width=self._headerless_width)

    @property
    def decimal(self) -> str:
        """The mark to write numbers with beside this file's cells, once reading has begun."""
        return self._mark if self.grid.separator else "."

    def settle(
        self, columns: Sequence[str] | None, chunks: Callable[[], Iterable[Chunk]]
    ) -> Typing:
        """Survey the named columns, and decide how to read them."""
        known = (self._model or {}) | self._declared
        # A column that the file lacks is left for the model to report, with a better message.
        absent = known.keys() - self.keys.keys()
        names = (
            self.names if columns is None else (self.find(n) for n in columns if n not in absent)
        )
        expected = {n: known.get(n, Expectation(is_optional=bool(self._model))) for n in names}
        for name in expected:
            if (fault := self.grid.faults.get(self.keys[name])) and not expected[name].is_optional:
                raise VecinosError(
                    "{label}: column {name!r} {fault}",
                    label=self.grid.label,
                    name=name,
                    fault=fault,
                    question=N_("Should column {name!r} be read as it is?", name=name),
                    answers=[Answer(N_("Yes, read it as it is"), {"as_is": True})],
                )
        typing = Typing(self.grid, chunks, self.keys, expected, self._options, self._trained)
        # The typing itself is not kept, since it may hold the text of every cell.
        self._found, self._mark = typing.file_format(), typing.mark
        return typing


def _expectations(model: FittedKNN) -> dict[str, Expectation]:
    """Ask each of a model's columns, and its target, what a later file should hold."""
    expected = {}
    for column, largest in zip(model.schema.columns, model.totals.largest.tolist(), strict=True):
        proportion = largest if column.is_number and 0 < largest <= 1 else None
        expected[column.name] = replace(column.expected, largest_proportion=proportion)
    if (target := model.schema.target) and target.name is not None:
        labels = tuple(target.classes.tolist())
        of_target = Expectation.of_labels(labels) if labels else target.column.expected
        expected[target.name] = replace(of_target, keeps_accents=True, is_target=True)
    return expected


def _empty_columns(grid: Grid, unnamed: list[str]) -> list[str]:
    """Return those of the `unnamed` keys whose column holds nothing."""
    for chunk in grid.chunks() if unnamed else ():
        unnamed = [k for k in unnamed if not as_words(chunk.cells[k]).str.contains(r"\S").any()]
        if not unnamed:
            break
    return unnamed
