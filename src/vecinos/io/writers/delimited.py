"""CSV in the input's dialect, safe to open in a spreadsheet or to show in a terminal."""

from collections.abc import Sequence
from io import BufferedIOBase
from typing import BinaryIO

import polars as pl

from vecinos.display import as_text
from vecinos.io.readers import Source
from vecinos.io.readers.spellings import ANY_NUMBER, as_words
from vecinos.io.writers.columns import OutputColumn

_FORMULA = r"^[\t\r\n]*[-=+@]"


class DelimitedWriter:
    has_sheets = False

    def __init__(
        self,
        stream: BinaryIO | BufferedIOBase,
        source: Source | None,
        *,
        tabs: bool = False,
        bom: bool = True,
        terminal: bool = False,
    ) -> None:
        self._stream, self._source = stream, source
        separator = (source and source.grid.separator) or ","
        self._separator = "\t" if tabs else separator.replace(" ", ",")
        self._bom, self._terminal = bom, terminal
        self._started = False

    def write(self, columns: Sequence[OutputColumn], sheet: str) -> None:
        if not self._started:
            self._started = True
            if self._bom and self._source and self._source.grid.needs_bom:
                self._stream.write("\ufeff".encode())
            names = pl.Series([column.header or None for column in columns], dtype=pl.String)
            self._write_rows(self._safe(names).to_frame().transpose())
        cells = (self._text(column.cells) for column in columns)
        self._write_rows(pl.DataFrame({str(at): column for at, column in enumerate(cells)}))

    def _write_rows(self, rows: pl.DataFrame) -> None:
        self._stream.write(rows.write_csv(include_header=False, separator=self._separator).encode())

    def _text(self, column: pl.Series) -> pl.Series:
        if not column.dtype.is_numeric():
            return self._safe(as_words(column))
        text, mark = column.cast(pl.String), self._source.decimal if self._source else "."
        return text if mark == "." else text.str.replace(".", mark, literal=True)

    def _safe(self, text: pl.Series) -> pl.Series:
        """Put an apostrophe before each cell that a spreadsheet would run as a formula.

        A signed number is left as it is. On a terminal, control codes are escaped too.
        """
        risky = text.str.contains(_FORMULA)
        if risky.any():
            risky &= text.cast(pl.Float64, strict=False).is_null()
        if risky.any():
            risky &= ~text.str.strip_chars_end().str.contains(ANY_NUMBER)
            text = ("'" + text).zip_with(risky.fill_null(False), text)
        if self._terminal:
            text = pl.Series([cell and as_text(cell) for cell in text], dtype=pl.String)
        return text
