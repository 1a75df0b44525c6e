"""CSV and its relatives: from bytes to rows of text, in blocks."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import TextIO

import numpy as np
import polars as pl

from vecinos.errors import VecinosError, counted, notice, spelled
from vecinos.io.readers import limits
from vecinos.io.readers.dialect import (
    find_encoding,
    find_separator,
    has_space_before_quotes,
    usual_width,
)
from vecinos.io.readers.grid import Chunk, Grid, keys, without_empty_rows
from vecinos.io.readers.header import SAMPLE_ROWS, find_header, is_blank, report_header
from vecinos.io.readers.options import ReadOptions, option

BLOCK_SIZE = 4 << 20
_SAMPLE_SIZE = 1 << 18


class DelimitedGrid(Grid):
    separator: str

    def __init__(self, file: Path, label: str, options: ReadOptions) -> None:
        self.file, self.label = file, label
        self.encoding = options.encoding or find_encoding(file, label)
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE_LENGTH))
        with self._text() as stream:
            first = self._line(stream)
            self.needs_bom = first.startswith("\ufeff") or not re.fullmatch(
                "(?i)utf[-_]?8|ascii", self.encoding
            )
        declared = re.fullmatch(r'\ufeff?"?sep=(.)"?[,;\s]*', first, re.IGNORECASE)
        self._top = max(options.skip_rows or 0, 1 if declared else 0)
        lines = self._first_lines()
        self.separator = declared[1] if declared else find_separator(lines)
        self._spaced = has_space_before_quotes(lines, self.separator)
        self._find_table(lines, search=options.skip_rows is None)

    @contextmanager
    def _text(self, skip: int | None = None) -> Iterator[TextIO]:
        """The file as text; with `skip`, past its byte-order mark and that many lines."""
        try:
            with self.file.open(encoding=self.encoding, newline="") as stream:
                if skip is not None and stream.read(1) != "\ufeff":
                    stream.seek(0)
                for _ in islice(self._lines(stream), skip or 0):
                    pass
                yield stream
        except UnicodeError as error:
            raise VecinosError(
                f"{self.label} is not all {self.encoding} text ({error}); save it as UTF-8, "
                f"or name its encoding, as in {option('encoding', 'cp1252')}"
            ) from error
        except OSError as error:
            raise VecinosError(f"cannot read {self.label}: {error.strerror or error}") from error

    def _line(self, stream: TextIO) -> str:
        line = stream.readline(limits.MAX_LINE_LENGTH)
        if len(line) == limits.MAX_LINE_LENGTH:
            raise VecinosError(
                f"{self.label} has a line beyond the limit of {len(line):,} characters"
            )
        return line

    def _lines(self, stream: TextIO) -> Iterator[str]:
        return iter(lambda: self._line(stream), "")

    def _first_lines(self) -> list[str]:
        lines: list[str] = []
        size = filled = 0
        with self._text(self._top) as stream:
            for line in self._lines(stream):
                lines.append(line)
                size, filled = size + len(line), filled + bool(line.strip(",;\t\r\n "))
                if filled >= SAMPLE_ROWS or (size > _SAMPLE_SIZE and filled >= 10):
                    break
                limits.check_width(self.label, max(map(line.count, ",;\t")) * (filled == 1))
        if sum(line.count("\0") for line in lines) * 4 > size:
            raise VecinosError(
                f"{self.label} is not a text file, or is UTF-16 without its mark; "
                f"if so, pass {option('encoding', 'utf-16-le')}"
            )
        return lines

    def _sample(self, lines: list[str], separator: str) -> list[tuple[int, list[str]]]:
        """Rows, each with the count of lines up to its end. Faults are reported later."""
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=self._spaced)
        return [(self._top + reader.line_num, row) for row in reader]

    def _find_table(self, lines: list[str], search: bool) -> None:
        sample = self._sample(lines, self.separator)
        rows = [row for _, row in sample]
        filled = [at for at, row in enumerate(rows) if not is_blank(row)]
        if not filled:
            below = f" below line {self._top}" if self._top else ""
            raise VecinosError(f"{self.label} is empty{below}")
        width = usual_width([rows[at] for at in filled])
        at = find_header([row[: max(width, 2)] for row in rows]) if search else filled[0]
        self.header, self._above_data = rows[at], sample[at][0]
        limits.check_width(self.label, len(self.header))
        report_header(self.label, rows[:at], self.header, f"line {self._above_data}")

        body = [rows[below] for below in filled if below > at]
        if body and all(len(row) == len(self.header) + 1 for row in body[:-1] or body):
            quoted = lines[self._above_data - self._top].startswith('"')
            if not quoted and not any(row[-1].strip() for row in body):
                self.header.append("")  # a separator ends every row but the header
            elif _are_row_names([row[0] for row in body], quoted):
                self.header.insert(0, "")
                notice(f"{self.label}: the first field of each row is read as R's row name")

    def _records(self, lines: Iterable[str], above: int) -> Iterator[tuple[int, int, list[str]]]:
        """Each row with its first and last line. This parser defines what the file means."""
        reader = csv.reader(
            lines, delimiter=self.separator, skipinitialspace=self._spaced, strict=True
        )
        end, width = above, len(self.header)
        try:
            for row in reader:
                start, end = end + 1, above + reader.line_num
                if len(row) != width and not is_blank(row):
                    raise self._ragged(start, row)
                yield start, end, row
        except csv.Error as error:
            raise VecinosError(
                f"{self.label}, line {end + 1}: a quoted cell is not closed properly ({error}); "
                'end it with a quote, and double any quote inside it ("")'
            ) from error

    def _ragged(self, line: int, row: list[str]) -> VecinosError:
        width = len(self.header)
        if len(row) > width:
            fault, remedy = "many", f"put quotes around any cell that holds {self.separator!r}"
        else:
            fault, remedy = "few", "complete the row or delete it"
        return VecinosError(
            f"{self.label}, line {line}: too {fault} fields, {len(row):,} where the header on "
            f"line {self._above_data} has {counted(width, 'name')}; {remedy}, or pass "
            f"{spelled('skip_rows', '--skip-rows')} if the header is further down"
        )

    def chunks(self) -> Iterator[Chunk]:
        schema = dict.fromkeys(keys(len(self.header)), pl.String)
        first_row, line, self.empty_rows = 0, self._above_data, 0
        with self._text(self._above_data) as stream:
            while block := stream.read(BLOCK_SIZE) + self._line(stream):
                parsed = None if self._spaced else _regular(block, self.separator, schema)
                cells, lines = parsed or self._irregular(block, stream, line)
                line += lines
                height, cells = cells.height, without_empty_rows(cells)
                self.empty_rows += height - cells.height
                if cells.height:
                    yield Chunk(cells, first_row)
                    first_row += cells.height

    def _irregular(self, block: str, stream: TextIO, above: int) -> tuple[pl.DataFrame, int]:
        """A block read row by row, and on into the stream if a quoted cell is still open."""
        lines = io.StringIO(block, newline="").readlines()
        rows = []
        for _, end, row in self._records(chain(lines, self._lines(stream)), above):
            if not is_blank(row):
                rows.append(row)
            elif row or len(self.header) == 1:
                self.empty_rows += 1
            if end >= above + len(lines):
                break
        schema = dict.fromkeys(keys(len(self.header)), pl.String)
        cells = pl.DataFrame(rows, schema=schema, orient="row")
        return cells.select(pl.when(pl.all() != "").then(pl.all())), end - above

    def whole(self) -> Chunk:
        parts = [chunk.cells for chunk in self.chunks()]
        return Chunk(pl.concat(parts, rechunk=False) if parts else pl.DataFrame())

    def lines_above(self, row: int) -> int:
        with self._text(self._above_data) as stream:
            records = self._records(self._lines(stream), self._above_data)
            starts = (start for start, _, cells in records if not is_blank(cells))
            return next(islice(starts, row, None)) - 1

    def place(self, row: int) -> str:
        return f"line {self.lines_above(row) + 1}"


def _are_row_names(cells: list[str], quoted: bool) -> bool:
    """R quotes its row names, or else they are row numbers in order."""
    if quoted:
        return len(set(cells)) == len(cells)
    numbered = len(cells) > 2 and all(cell.isdecimal() for cell in cells)
    return numbered and all(int(one) < int(other) for one, other in pairwise(cells))


def _regular(
    block: str, separator: str, schema: dict[str, type[pl.String]]
) -> tuple[pl.DataFrame, int] | None:
    """A block read at polars' speed, with its count of lines; None if it might read it wrongly.

    polars pads a short row in silence, and takes a bare inch mark for an opening quote.
    """
    data = block.encode()
    codes = np.frombuffer(b"\n" + data + b"\n", np.uint8)
    if b"\r" in data and (codes[np.flatnonzero(codes == 13) + 1] != 10).any():
        return None
    if not separator.isascii() or block.startswith("\ufeff"):
        return None
    is_separator = codes == ord(separator)
    separators = np.count_nonzero(is_separator)
    if b'"' in data:
        quotes = np.flatnonzero(codes == ord('"'))
        outside = np.concatenate([codes[quotes[::2] - 1], codes[quotes[1::2] + 1]])
        if len(quotes) % 2 or not np.isin(outside, list(f'{separator}"\r\n'.encode())).all():
            return None
        separators -= np.add.reduceat(is_separator, quotes, dtype=np.int32)[::2].sum()
    try:
        cells = pl.read_csv(data, has_header=False, separator=separator, schema=schema)
    except pl.exceptions.PolarsError:
        return None
    if separators != cells.height * (cells.width - 1):
        return None
    if b'""' in data:
        cells = cells.select(pl.when(pl.all() != "").then(pl.all()))
    return cells, int(np.count_nonzero(codes == 10)) - 2
