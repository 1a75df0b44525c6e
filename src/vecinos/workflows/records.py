"""Rows that arrive as JSON objects, read as the model's own file was.

A cell that JSON has typed already, such as a number in a column of numbers, needs no reading. A
column with any other cell goes through the reader of files, with the conventions of training.
"""

import datetime as dt
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import polars as pl

from vecinos.data.encoding import missing_columns
from vecinos.data.schema import FileFormat
from vecinos.data.tables.spelling import level_key, tidy
from vecinos.data.tables.strays import MISSING_NUMBERS
from vecinos.errors import VecinosError
from vecinos.io.readers import ReadOptions, Source
from vecinos.io.readers.grid import LoadedGrid
from vecinos.io.readers.spellings import MISSING_TEXT
from vecinos.language import _
from vecinos.model.fitted import FittedKNN

Row = dict[str, Any]
_MOST_CELLS = 5_000_000  # Rows that each have their own keys would make a huge table of blanks.
_LARGEST_EXACT = 2**53


class Records(NamedTuple):
    typed: list[Row]  # what the model reads
    shown: list[Row]  # every column of every row, as a command would copy it beside its results


class RecordReader:
    """Reads rows for one model. Threads can share it."""

    def __init__(self, model: FittedKNN, reading: ReadOptions | None = None) -> None:
        self._model, self._reading = model, reading or ReadOptions()
        self._trained = model.schema.file_format or FileFormat()
        self._markers = {*self._reading.missing_markers, *self._trained.missing}
        self._types: dict[str, str] = {}  # for each column that holds no labels, what it holds
        self._blanks: dict[str, set[str]] = {}  # for each other column, the text that means blank
        self._places = {model.schema.names[at] for at in model.location or ()}
        self._inputs = {model.schema.names[at] for at in model.parameters.input_columns}
        for column in model.schema.columns:
            expected = column.expected
            if expected.type in ("number", "boolean", "date", "duration"):
                self._types[column.name] = expected.type
            elif column.name in self._inputs:
                blanks = set(MISSING_TEXT)
                if column.kind == "binary":
                    cases = str.lower, str.upper, str.title
                    blanks |= {case(word) for word in MISSING_NUMBERS for case in cases}
                self._blanks[column.name] = blanks.difference(column.levels) | self._markers

    def read(self, rows: Sequence[Mapping[str, Any]], with_places: bool = False) -> Records:
        """Read some rows. `with_places` also types a location that the model does not measure."""
        names = dict.fromkeys(name for row in rows for name in row)
        if not names:
            raise missing_columns(sorted(self._inputs), [])
        if len(names) * len(rows) > _MOST_CELLS:
            raise VecinosError("the rows have too many different keys; send only the model's")
        typed, shown = [dict(row) for row in rows], [{**names, **row} for row in rows]
        spelled: dict[str, list[Any]] = {}
        for name in names:
            if name not in self._inputs and not (with_places and name in self._places):
                continue
            cells = [row[name] for row in shown]
            if name in self._blanks:
                _put(typed, name, [self._label(name, cell) for cell in cells])
            elif self._types.get(name) == "date" and (dates := self._iso_dates(cells)):
                _put(typed, name, dates)
                _put(shown, name, dates)
            elif name in self._types and not all(self._is_typed(name, cell) for cell in cells):
                spelled[name] = cells
        if spelled:
            for name, (values, copies) in self._as_in_a_file(spelled).items():
                _put(typed, name, values)
                _put(shown, name, copies)
        return Records(typed if self._model.schema.named else self._in_order(typed, names), shown)

    def _label(self, name: str, cell: Any) -> Any:
        if cell is None or isinstance(cell, list | dict):
            return cell
        if tidy(word := level_key(cell)) in self._blanks[name]:
            return None
        return word if type(cell) is int and abs(cell) > _LARGEST_EXACT else cell

    def _is_typed(self, name: str, cell: Any) -> bool:
        if cell is None:
            return True
        if self._markers and level_key(cell) in self._markers:
            return False
        if self._types[name] != "number":
            return self._types[name] == "boolean" and type(cell) is bool
        if type(cell) is not float and (type(cell) is not int or abs(cell) > _LARGEST_EXACT):
            return False
        # Among percentages, the file's reader decides whether 0.8 can be told from 80%.
        return name not in self._trained.percents or not 0 < abs(cell) < 1

    def _iso_dates(self, cells: list[Any]) -> list[dt.date | None] | None:
        """Return the cells as dates if all that are filled are like 2024-03-01, or else None."""
        with suppress(TypeError, ValueError):
            dates = [None if cell is None else dt.date.fromisoformat(cell) for cell in cells]
            if [date and str(date) for date in dates] == cells and self._markers.isdisjoint(cells):
                return dates
        return None

    def _as_in_a_file(self, columns: dict[str, list[Any]]) -> dict[str, tuple[list, list]]:
        """Return each column's values, and its cells as a command would copy them."""
        words, stored = [], {}
        for key, (name, cells) in enumerate(columns.items()):
            words.append(pl.Series(name, [_as_word(name, cell) for cell in cells], pl.String))
            # As in a spreadsheet, a number beside text has one reading, whatever the decimal mark.
            numbers = [cell if _is_number(cell) else None for cell in cells]
            if self._types[name] == "number" and numbers.count(None) < len(numbers):
                stored[str(key)] = pl.Series(numbers, dtype=pl.Float64)
        grid = LoadedGrid(_("the request"), words, stored)
        grid.separator = self._trained.separator
        batches = list(Source(grid, self._reading, self._model).batches(list(columns)))
        return {
            name: (
                [cell for batch in batches for cell in batch.typed[name].to_list()],
                [cell for batch in batches for cell in batch.values[name].to_list()],
            )
            for name in columns
        }

    def _in_order(self, rows: list[Row], given: Mapping[str, Any]) -> list[Row]:
        """Order the keys for a model of an array, which matches its columns by position."""
        names = self._model.schema.names
        if missing := [name for name in names if name in self._inputs and name not in given]:
            raise missing_columns(missing, [name for name in given if name not in names])
        return [{name: row.get(name) for name in names} for row in rows]


def _put(rows: list[Row], name: str, cells: list[Any]) -> None:
    """Replace a column's cells. A row that lacks the key still lacks it, and so gets its notice."""
    for row, cell in zip(rows, cells, strict=True):
        if name in row:
            row[name] = cell


def _is_number(cell: Any) -> bool:
    return type(cell) is float or (type(cell) is int and abs(cell) <= _LARGEST_EXACT)


def _as_word(name: str, cell: Any) -> str | None:
    if isinstance(cell, list | dict):
        raise VecinosError(
            "column {name!r} holds a list or an object, and held single values in training",
            name=name,
        )
    return None if cell is None else str(cell)
