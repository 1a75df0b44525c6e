"""Excel workbooks: choosing the sheet, and keeping stored numbers apart from typed text."""

import datetime
from collections import defaultdict
from pathlib import Path
from typing import Literal

import fastexcel
import polars as pl

from vecinos.errors import VecinosError, listing, notice
from vecinos.io.readers.choice import named_table, only_table
from vecinos.io.readers.grid import Chunk, Grid, keys
from vecinos.io.readers.header import SAMPLE_ROWS, find_header, report_header
from vecinos.io.readers.numbers import whole_as_integers
from vecinos.io.readers.options import ReadOptions, option
from vecinos.io.readers.text import as_words
from vecinos.io.readers.workbook import ErrorCells, SheetNotes, inspect_workbook


def read_sheet(file: Path, label: str, options: ReadOptions) -> Grid:
    notes = inspect_workbook(file, label)
    try:
        book = fastexcel.read_excel(file.read_bytes())
        if options.sheet is not None:
            name = named_table(label, "sheet", options.sheet, book.sheet_names)
            sheet = _Sheet(book, name)
        else:
            sheet = _only_sheet([_Sheet(book, name) for name in book.sheet_names], label)
        return SheetGrid(sheet, notes.get(sheet.name, SheetNotes({}, {})), label, options)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise VecinosError(f"{label} is damaged, or has a password: {cause}") from error


class _Sheet:
    """A sheet's cells as text. Row 0 is the sheet's first row, even if that is empty."""

    def __init__(self, book: fastexcel.ExcelReader, name: str) -> None:
        self._book, self.name = book, name
        self.text = self.cells_as("string")

    def cells_as(self, dtype: Literal["string", "float", "boolean"]) -> pl.DataFrame:
        sheet = self._book.load_sheet(self.name, header_row=None, skip_rows=0, dtypes=dtype)
        self.visible = sheet.visible == "visible"
        self.left = min((column.absolute_index for column in sheet.selected_columns), default=0)
        cells = sheet.to_polars()
        cells.columns = keys(cells.width)
        return cells

    def rows_of_at_least(self, cells: int) -> int:
        if self.text.is_empty():
            return 0
        filled = pl.sum_horizontal(pl.all().is_not_null())
        return self.text.select((filled >= cells).sum()).item()


def _only_sheet(sheets: list[_Sheet], label: str) -> _Sheet:
    """The one sheet that looks like a table. Notes have one cell a row."""
    filled = [sheet for sheet in sheets if sheet.rows_of_at_least(1)]
    shown = [sheet for sheet in filled if sheet.visible] or filled
    tables = [sheet for sheet in shown if sheet.rows_of_at_least(2) > 1] or shown
    name = only_table(label, "sheet", [sheet.name for sheet in tables])
    if others := [sheet.name for sheet in filled if sheet.name != name]:
        notice(
            f"{label}: read sheet {name!r} and not {listing(others)}; "
            f"for another, pass {option('sheet', others[0])}"
        )
    return tables[0]


class SheetGrid(Grid):
    def __init__(self, sheet: _Sheet, notes: SheetNotes, label: str, options: ReadOptions) -> None:
        self.label = f"{label}, sheet {sheet.name!r}"
        if notes.uncalculated:
            raise VecinosError(
                f"{self.label}: the formula in {notes.uncalculated} was saved with no result; "
                "open the workbook in a spreadsheet and save it again"
            )
        text = _with_errors(sheet.text, notes.errors, sheet.left)
        rows = _filled_rows(text)
        rows = rows.filter(rows >= (options.skip_rows or 0))
        if rows.is_empty():
            raise VecinosError(f"{self.label} is empty")
        top = at = rows[0]
        sample = text.slice(top, SAMPLE_ROWS).fill_null("").rows()
        if options.skip_rows is None:
            at += find_header(sample)
        self.header = list(sample[at - top])
        report_header(self.label, sample[: at - top], self.header, f"row {at + 1}")

        self._rows = rows.filter(rows > at)
        self.empty_rows = text.height - at - 1 - len(self._rows)
        formatted = {
            str(column - sheet.left): self._rows.is_in(percents)
            for column, percents in notes.percent_rows.items()
        }
        self.percent_cells = {key: cells for key, cells in formatted.items() if cells.any()}
        columns, stored = [], {}
        # Text that looks like a number loads as a float too, but only a true number as a boolean.
        floats, booleans = sheet.cells_as("float"), sheet.cells_as("boolean")
        for views in zip(text[self._rows], floats[self._rows], booleans[self._rows], strict=True):
            column, numbers = _column(*views)
            columns.append(column)
            if numbers is not None:
                stored[column.name] = self.as_shown(numbers.alias(column.name), 0)
        self._whole = Chunk(pl.DataFrame(columns), 0, stored)

    def whole(self) -> Chunk:
        return self._whole

    def lines_above(self, row: int) -> int:
        return self._rows[row]

    def place(self, row: int) -> str:
        return f"row {self._rows[row] + 1}"


def _filled_rows(text: pl.DataFrame) -> pl.Series:
    if text.is_empty():
        return pl.Series(dtype=pl.UInt32)
    filled = pl.any_horizontal(pl.all().str.strip_chars() != "")
    return text.select(filled.fill_null(False)).to_series().arg_true()


def _with_errors(text: pl.DataFrame, errors: ErrorCells, left: int) -> pl.DataFrame:
    """Put back the `#DIV/0!` and its kin, which fastexcel gives as empty cells."""
    by_column: dict[int, dict[int, str]] = defaultdict(dict)
    for (row, column), error in errors.items():
        if row < text.height and 0 <= column - left < text.width:
            by_column[column - left][row] = error
    return text.with_columns(
        text.to_series(column).scatter(list(cells), list(cells.values()))
        for column, cells in by_column.items()
    )


def _with_times(text: pl.Series) -> pl.Series:
    """A time or a duration comes as a moment counted from Excel's day zero."""
    early = text.str.contains(r"^(1899-12-31|1900-0[12]-\d\d) \d\d:").fill_null(False)
    if not early.any():
        return text
    moments = text.filter(early).str.to_datetime("%F %T%.f", strict=False)
    hours = (moments - datetime.datetime(1899, 12, 31)).dt.total_hours().cast(pl.String)
    return text.clone().scatter(
        early.arg_true(), hours.str.zfill(2) + moments.dt.strftime(":%M:%S")
    )


def _column(
    text: pl.Series, floats: pl.Series, booleans: pl.Series
) -> tuple[pl.Series, pl.Series | None]:
    """A column in the type that all its cells share; else as text, with its numbers beside."""
    is_boolean = booleans.is_not_null() & text.is_in(["true", "false"])
    is_number = booleans.is_not_null() & ~is_boolean
    filled = text.count()
    if filled and is_boolean.sum() == filled:
        return booleans, None
    if filled and is_number.sum() == filled:
        return whole_as_integers(floats), None
    text = _with_times(text).str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "$1")
    if not is_number.any():
        return text, None
    numbers = floats.set(~is_number, None)
    return as_words(numbers).fill_null(text), numbers
