"""Excel workbooks, in which text is always stored as text and never as a formula."""

import datetime
import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from vecinos.errors import VecinosError
from vecinos.io.readers import Batch, Source

MAX_ROWS, MAX_COLUMNS, MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
_EXACT_DIGITS = 15


class ExcelWriter:
    def __init__(self, book: xlsxwriter.Workbook, source: Source) -> None:
        self._source, self._row = source, 0
        self._sheet = book.add_worksheet("predictions")
        self._sheet.freeze_panes(1, 0)
        self._formats = {
            datetime.date: book.add_format({"num_format": "yyyy-mm-dd"}),
            datetime.datetime: book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
            datetime.time: book.add_format({"num_format": "hh:mm:ss"}),
            datetime.timedelta: book.add_format({"num_format": "[h]:mm:ss"}),
        }

    def write(self, batch: Batch, added: pl.DataFrame) -> None:
        cells = batch.values
        if max(self._row, 1) + cells.height > MAX_ROWS or cells.width + added.width > MAX_COLUMNS:
            raise _too_large(f"{MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns")
        if self._row == 0:
            names = self._source.header + added.columns
            for column, name in enumerate(names):
                self._sheet.set_column(column, column, min(max(len(name) + 2, 12), 40))
            self._write_row(names)
        columns = [self._values(column) for column in cells]
        for row in zip(*columns, *(column.to_list() for column in added), strict=True):
            self._write_row(row)

    def _values(self, column: pl.Series) -> list[Any]:
        """Text that is a plain number becomes one, as when Excel opens a CSV; codes stay text."""
        if getattr(column.dtype, "time_zone", None):  # Excel has no zones, and we read UTC
            column = column.dt.convert_time_zone("UTC")
        if column.dtype != pl.String or not self._source.grid.typed_by_hand:
            return column.to_list()
        mark = self._source.decimal
        plain = re.compile(f"-?(0|[1-9][0-9]{{0,{_EXACT_DIGITS - 1}}})({re.escape(mark)}[0-9]+)?")
        return [
            float(cell.replace(mark, ".")) if cell and plain.fullmatch(cell) else cell
            for cell in column.to_list()
        ]

    def _write_row(self, values: Sequence[Any]) -> None:
        sheet, row = self._sheet, self._row
        for column, value in enumerate(values):
            if value is None or value == "":
                continue
            if isinstance(value, bool):
                sheet.write_boolean(row, column, value)
            elif _fits_a_number(value):
                sheet.write_number(row, column, value)
            elif type(value) in self._formats and getattr(value, "year", 1900) >= 1900:
                sheet.write_datetime(row, column, value, self._formats[type(value)])
            elif len(text := str(value)) > MAX_CELL_LENGTH:
                raise _too_large(f"{MAX_CELL_LENGTH:,} characters in a cell")
            elif text.startswith("<r>") and text.endswith("</r>"):
                # xlsxwriter would copy such text into the file as markup.
                sheet.write_rich_string(row, column, text[0], text[1], text[2:])
            else:
                sheet.write_string(row, column, text)
        self._row += 1


def _fits_a_number(value: object) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**_EXACT_DIGITS
    return isinstance(value, float | Decimal) and math.isfinite(value)


def _too_large(limit: str) -> VecinosError:
    return VecinosError(f"an Excel sheet holds at most {limit}; write .csv or .parquet instead")


@contextmanager
def excel_writer(stream: BinaryIO, source: Source) -> Iterator[ExcelWriter]:
    # Packed in memory, which a sheet's size bounds: a failed zip would complain as it is freed.
    packed = io.BytesIO()
    with TemporaryDirectory(prefix="vecinos-") as folder:
        book = xlsxwriter.Workbook(
            packed,
            {"constant_memory": True, "tmpdir": folder, "remove_timezone": True, "use_zip64": True},
        )
        try:
            yield ExcelWriter(book, source)
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from error
        finally:
            for sheet in book.worksheets():
                with suppress(OSError):
                    sheet.row_data_fh.close()
    stream.write(packed.getbuffer())
