"""Excel workbooks: choosing the sheet, and keeping stored numbers apart from typed text."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
from python_calamine import (
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from vecinos.data.tables.spelling import level_key
from vecinos.errors import VecinosError, option
from vecinos.io.readers import limits
from vecinos.io.readers.extra_rows import LAST_ROWS, count_notes
from vecinos.io.readers.grid import Grid, LoadedGrid, TableFile, refusing_damage
from vecinos.io.readers.header import SAMPLE_ROWS, find_table
from vecinos.io.readers.names import find_name, only_table
from vecinos.io.readers.numbers import whole_as_integers
from vecinos.io.readers.workbook import Markup, inspect_workbook
from vecinos.language import N_
from vecinos.notices import Notice, record


class _Percent(float):
    """The number that a percentage cell shows, such as 80 where the cell stores 0.8."""


def read(file: TableFile) -> Grid:
    # The zip, the XML and calamine each have errors of their own.
    with refusing_damage(file.label, Exception, or_else=", or has a password"):
        content, markups = inspect_workbook(file)
        book = CalamineWorkbook.from_filelike(content)
        info = {s.name: s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet}
        wanted = file.options.sheet
        names = info if wanted is None else [find_name(file.label, "sheet", wanted, list(info))]
        sheets = {n: _Sheet(file.label, book, n, markups.get(n, Markup())) for n in names}
    filled = [name for name in sheets if sheets[name].rows or wanted]
    visible = [n for n in filled if info[n].visible == SheetVisibleEnum.Visible] or filled
    name = only_table(
        file.label, "sheet", [n for n in visible if sheets[n].is_a_table()] or visible
    )
    if others := [other for other in filled if other != name]:
        details = {"file": file.label, "sheet": name, "others": others}
        record(Notice("other_sheets", "left_out", details=details, remedy={"sheet": others[0]}))
    label = N_("{file}, sheet {sheet!r}", file=file.label, sheet=name)
    return SheetGrid(replace(file, label=label), sheets[name])


class _Sheet:
    """The cells of a worksheet. `rows` has the rows that are not blank, keyed by position."""

    def __init__(self, label: str, book: CalamineWorkbook, name: str, markup: Markup):
        span = markup.height * markup.width
        if span > min(limits.MAX_SHEET_CELLS, markup.filled + limits.MAX_EMPTY_CELLS):
            raise VecinosError(
                f"{label}, sheet {name!r} spans {markup.height:,} rows by {markup.width:,} "
                f"columns; the limit is {limits.MAX_SHEET_CELLS:,} cells, "
                f"{limits.MAX_EMPTY_CELLS:,} of them empty, so delete any stray far cell"
            )
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        self.markup, self.merged = markup, sheet.merged_cell_ranges
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        self.rows: dict[int, list[Any]] = {
            at: row for at, row in enumerate(rows) if any(_text(c).strip() for c in row)
        }
        for at, column in markup.percents:
            if isinstance(proportion := self.cell(at, column), float):
                self.rows[at][column] = _Percent(round(proportion * 100, 12))

    def cell(self, row: int, column: int) -> Any:
        return self.rows[row][column] if column < len(self.rows.get(row, ())) else None

    def fill_merged(self, across_from: float) -> None:
        """Copy the value of each merged range down, and also across from the row `across_from`."""
        height = max(self.rows, default=0) + 1
        for (top, left), (bottom, right) in self.merged:
            value, end = self.cell(top, left), (right if top >= across_from else left) + 1
            for row in filter(None, map(self.rows.get, range(top, min(bottom + 1, height)))):
                row[left:end] = [value] * len(row[left:end])

    def is_a_table(self) -> bool:
        """Return whether several rows have several cells, which a sheet of notes does not."""
        return sum(len(row) > 1 + row.count(None) for row in self.rows.values()) > 1


class SheetGrid(LoadedGrid):
    typed_by_hand = True

    def __init__(self, file: TableFile, sheet: _Sheet) -> None:
        def texts(rows: Sequence[int]) -> list[list[str]]:
            return [list(map(_text, sheet.rows.get(row, ()))) for row in rows]

        sheet.fill_merged(across_from=float("inf"))
        rows = [row for row in sheet.rows if row >= (file.options.skip_rows or 0)]
        top = min(rows, default=0)
        sample = texts(range(top, top + SAMPLE_ROWS))
        at, self.has_header = find_table(file, sample, lambda at: N_("row {row}", row=top + at + 1))
        self.first_line, start = top + at + 1, top + at + self.has_header
        self._rows = rows = [row for row in rows if row >= start]
        self.empty_rows = max(rows, default=start - 1) + 1 - start - len(rows)
        if not file.options.as_is:
            del rows[len(rows) - count_notes(file.label, texts(rows[-LAST_ROWS - 1 :])) :]
        sheet.fill_merged(across_from=start)
        columns, stored, faults = [], {}, {}
        for position, name in enumerate(sample[at]):
            values = [sheet.rows[row][position] for row in rows]
            column, numbers = _column(values)
            columns.append(column.alias(name if self.has_header else ""))
            if numbers is not None:
                stored[str(position)] = numbers
            formulas = [row for row in sheet.markup.formulas.get(position, ()) if row >= start]
            if fault := _uncalculated(sheet, position, formulas) or self._mixture(values):
                faults[str(position)] = (
                    f"{fault}, or pass {option('as_is', True)} to read it as it is"
                )
        super().__init__(file.label, columns, stored)
        self.faults = {} if file.options.as_is else faults

    def place(self, row: int) -> str:
        return f"row {self._rows[row] + 1}"

    def _mixture(self, values: list[Any]) -> str | None:
        """Describe the fault, if a column mixes percentages with numbers, or dates with text."""
        kinds = set(map(type, values))
        if _Percent in kinds and (bare := [v for v in values if type(v) is float and v]):
            return (
                f"holds {_text(bare[0])!r} in {self.place(values.index(bare[0]))}, among cells "
                "that are formatted as percentages; give them all one format"
            )
        dates = [v for v in values if isinstance(v, datetime.date)] if str in kinds else []
        if all(date.day <= 12 for date in dates) and any(d.day != d.month for d in dates):
            for row, value in enumerate(values):
                if isinstance(value, str) and re.match(r" *(\d\d?[-/.]){2}\d", value):
                    return (
                        f"mixes date cells with text such as {value!r} in {self.place(row)}, as "
                        "when Excel swaps day and month wherever it can; read the original CSV file"
                    )
        return None


def _uncalculated(sheet: _Sheet, column: int, formulas: list[int]) -> str | None:
    """Describe the fault, if a column's formulas were saved without their results.

    A program that cannot calculate formulas stores nothing for them, or 0 for all of them.
    """
    lacking = [row for row in formulas if sheet.cell(row, column) is None]
    if sheet.markup.is_stale and all(sheet.cell(row, column) == 0 for row in formulas):
        lacking = formulas
    if not lacking:
        return None
    return (
        f"has a formula in row {lacking[0] + 1} that was saved with no result; open the workbook "
        "in a spreadsheet, recalculate it and save it again"
    )


def _text(value: Any) -> str:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else level_key(value) + "%" * isinstance(value, _Percent)


def _elapsed(moment: datetime.date) -> datetime.timedelta:
    return datetime.datetime.fromisoformat(str(moment)) - datetime.datetime(1899, 12, 31)


def _column(values: list[Any]) -> tuple[pl.Series, pl.Series | None]:
    """Return a column in the type that its cells share, or as text and its stored numbers."""
    kinds = set(map(type, values)) - {type(None)}
    if kinds == {bool}:
        return pl.Series(values), None
    if kinds and kinds <= {int, float}:
        return whole_as_integers(pl.Series(values, dtype=pl.Float64)), None
    if datetime.time in kinds:  # calamine returns a time of 24 hours or more as a date.
        values = [_elapsed(v) if getattr(v, "year", None) == 1900 else v for v in values]
    text = pl.Series([_text(value) or None for value in values], dtype=pl.String)
    if not kinds & {int, float, _Percent}:
        return text, None
    numbers = [float(v) if type(v) in (int, float, _Percent) else None for v in values]
    return text, pl.Series(numbers, dtype=pl.Float64)
