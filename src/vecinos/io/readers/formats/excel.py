"""Excel workbooks: choosing the sheet, and keeping stored numbers apart from typed text.

calamine reads the cells. A scan of the XML adds what it omits: sizes, formulas and number formats.
"""

import datetime
import io
import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from operator import itemgetter
from typing import Any
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

import numpy as np
import polars as pl
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from vecinos.data.tables.spelling import level_key
from vecinos.errors import Answer, VecinosError, listing, option
from vecinos.io.readers.formats.header import SAMPLE_ROWS, count_notes, find_table
from vecinos.io.readers.formats.number_formats import BUILT_IN, GENERAL, is_percent
from vecinos.io.readers.formats.table_file import TableFile, refusing_damage
from vecinos.io.readers.grid import LAST_ROWS, Grid, LoadedGrid
from vecinos.io.readers.names import find_name
from vecinos.io.readers.spellings import whole_as_integers
from vecinos.language import N_
from vecinos.notices import Notice, record

# A workbook beyond these sizes is refused before it can use up the memory.
MAX_WORKBOOK_BYTES = 1 << 30
MAX_SHEET_CELLS = 50_000_000
MAX_EMPTY_CELLS = 10_000_000
_NAMESPACES = (
    "http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    "http://purl.oclc.org/ooxml/spreadsheetml/main",
)


class _Markup:
    """What a scan of one sheet's XML found. Rows and columns count from 0."""

    def __init__(self) -> None:
        self.percents: list[tuple[int, int]] = []  # the cells formatted as percentages
        # For each column, the rows at which its number format changes, each with the new one.
        self.formats: dict[int, list[tuple[int, str]]] = {}
        self.formulas: dict[int, list[int]] = {}  # each column's rows with a non-text formula
        self.is_stale = False  # The program that wrote the file left the formulas uncalculated.
        self.height = self.width = self.filled = 0


_NO_SHEET = N_("{label} has no sheet {name!r}; {advice}")


class _Percent(float):
    """The number that a percentage cell shows, such as 80 where the cell stores 0.8."""


def read(file: TableFile) -> Grid:
    # The zip, the XML and calamine each have errors of their own.
    with refusing_damage(file.label, Exception, or_else=N_("or has a password")):
        content, markups = _inspect(file)
        book = CalamineWorkbook.from_filelike(content)
        info = {s.name: s for s in book.sheets_metadata if s.typ == SheetTypeEnum.WorkSheet}
        wanted = file.options.sheet
        names = info if wanted is None else [find_name(file.label, _NO_SHEET, wanted, list(info))]
        sheets = {n: _Sheet(file.label, book, n, markups.get(n, _Markup())) for n in names}
    filled = [name for name in sheets if sheets[name].rows or wanted]
    visible = [n for n in filled if info[n].visible == SheetVisibleEnum.Visible] or filled
    tables = [name for name in visible if sheets[name].is_a_table()]
    if not (tables := tables or visible):
        raise VecinosError("{label} has no sheet with a table in it", label=file.label)
    if len(tables) > 1:
        raise VecinosError(
            "{label} has several sheets that could be the table: {names}; choose one, as in "
            "{sheet}",
            label=file.label,
            names=listing(tables),
            sheet=option("sheet", tables[0]),
            question=N_("Which sheet holds the table?"),
            answers=[Answer(name, {"sheet": name}) for name in tables],
        )
    name = tables[0]
    if others := [other for other in filled if other != name]:
        details = {"file": file.label, "sheet": name, "others": others}
        record(Notice("other_sheets", "left_out", details=details, remedy={"sheet": others[0]}))
    label = N_("{file}, sheet {sheet!r}", file=file.label, sheet=name)
    return SheetGrid(replace(file, label=label), sheets[name])


class _Sheet:
    """The cells of a worksheet. `rows` has the rows that are not blank, keyed by position."""

    def __init__(self, label: str, book: CalamineWorkbook, name: str, markup: _Markup):
        span = markup.height * markup.width
        if span > min(MAX_SHEET_CELLS, markup.filled + MAX_EMPTY_CELLS):
            raise VecinosError(
                "{label}, sheet {name!r} spans {height:,} rows by {width:,} columns; the limit is "
                "{max_sheet_cells:,} cells, {max_empty_cells:,} of them empty, so delete any "
                "stray far cell",
                label=label,
                name=name,
                height=markup.height,
                width=markup.width,
                max_sheet_cells=MAX_SHEET_CELLS,
                max_empty_cells=MAX_EMPTY_CELLS,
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

    def uncalculated(self, column: int, first_row: int) -> str | None:
        """Describe the fault, if a column's formulas were saved without their results.

        A program that cannot calculate formulas stores nothing for them, or 0 for all of them.
        """
        formulas = [row for row in self.markup.formulas.get(column, ()) if row >= first_row]
        lacking = [row for row in formulas if self.cell(row, column) is None]
        if self.markup.is_stale and all(self.cell(row, column) == 0 for row in formulas):
            lacking = formulas
        if not lacking:
            return None
        return N_(
            "has a formula in row {row} that was saved with no result; open the workbook in a "
            "spreadsheet, recalculate it and save it again",
            row=lacking[0] + 1,
        )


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
            key = str(position)
            values = [sheet.rows[row][position] for row in rows]
            column, numbers = _column(values)
            columns.append(column.alias(name if self.has_header else ""))
            if numbers is not None:
                stored[key] = numbers
            if fault := sheet.uncalculated(position, start) or self._mixture(values):
                faults[key] = N_(
                    "{fault}, or pass {as_is} to read it as it is",
                    fault=fault,
                    as_is=option("as_is", True),
                )
        super().__init__(file.label, columns, stored)
        self.faults = {} if file.options.as_is else faults
        self._formats = sheet.markup.formats

    def number_formats(self, key: str, rows: np.ndarray) -> list[str]:
        changes = [(-1, GENERAL), *self._formats.get(int(key), ())]
        found = (bisect_right(changes, self._rows[row], key=itemgetter(0)) for row in rows.tolist())
        return [changes[at - 1][1] for at in found]

    def place(self, row: int) -> str:
        return N_("row {row}", row=self._rows[row] + 1)

    def _mixture(self, values: list[Any]) -> str | None:
        """Describe the fault, if a column mixes percentages with numbers, or dates with text."""
        kinds = set(map(type, values))
        if _Percent in kinds and (bare := [v for v in values if type(v) is float and v]):
            return N_(
                "holds {text!r} in {place}, among cells that are formatted as percentages; give "
                "them all one format",
                text=_text(bare[0]),
                place=self.place(values.index(bare[0])),
            )
        dates = [v for v in values if isinstance(v, datetime.date)] if str in kinds else []
        if all(date.day <= 12 for date in dates) and any(d.day != d.month for d in dates):
            for row, value in enumerate(values):
                if isinstance(value, str) and re.match(r" *(\d\d?[-/.]){2}\d", value):
                    return N_(
                        "mixes date cells with text such as {value!r} in {place}, as when Excel "
                        "swaps day and month wherever it can; read the original CSV file",
                        value=value,
                        place=self.place(row),
                    )
        return None


def _text(value: Any) -> str:
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else level_key(value) + "%" * isinstance(value, _Percent)


def _elapsed(moment: datetime.date) -> datetime.timedelta:
    """Return the time since Excel's day 0."""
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


def _inspect(file: TableFile) -> tuple[io.BytesIO, dict[str, _Markup]]:
    """Check the size of a workbook, and return its bytes for calamine and each sheet's markup."""
    content = io.BytesIO(file.path.read_bytes())
    if not content.getvalue().startswith(b"PK"):
        return content, {}  # The old .xls format is not compressed, and its sheets are small.
    archive = ZipFile(content)
    if (size := sum(part.file_size for part in archive.infolist())) > MAX_WORKBOOK_BYTES:
        raise VecinosError(
            "{label} unpacks to {size:,} MB; the limit for a workbook is {max_workbook_bytes:,} "
            "MB, so save the table as CSV",
            label=file.label,
            size=size >> 20,
            max_workbook_bytes=MAX_WORKBOOK_BYTES >> 20,
        )
    book, links = _tree(archive, "xl/workbook.xml"), _tree(archive, "xl/_rels/workbook.xml.rels")
    parts = {link.get("Id"): "xl/" + link.attrib["Target"].removeprefix("/xl/") for link in links}
    is_stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
    formats, sheets, changed = _number_formats(archive), {}, {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        part = next(parts[link] for key, link in sheet.items() if key.endswith("}id"))
        markup = _scan(archive.read(part), formats)
        # calamine loads a full rectangle, so one far cell that holds a space takes gigabytes.
        if markup.height * markup.width > 100_000 + 4 * markup.filled:
            changed[part] = _without_spaces(archive, part)
            markup = _scan(changed[part], formats)
        markup.is_stale, sheets[sheet.attrib["name"]] = is_stale, markup
    if changed:
        with ZipFile(content := io.BytesIO(), "w") as copy:
            for part in archive.namelist():
                copy.writestr(part, changed.get(part) or archive.read(part))
    content.seek(0)
    return content, sheets


def _tree(archive: ZipFile, part: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(part) if part in archive.namelist() else "<none/>")


def _number_formats(archive: ZipFile) -> dict[str, str]:
    """Return the number format of each cell style, by the style's number."""
    styles, codes = _tree(archive, "xl/styles.xml"), dict(BUILT_IN)
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        codes[custom.get("numFmtId", "")] = custom.get("formatCode", GENERAL)
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(at): codes.get(style.get("numFmtId", ""), GENERAL) for at, style in used}


def _scan(xml: bytes, formats: dict[str, str]) -> _Markup:
    markup, row, column = _Markup(), 0, 0
    percent_styles = {style for style, code in formats.items() if is_percent(code)}
    latest: dict[int, str | None] = {}  # the style of each column's latest cell
    cell: dict[str, str] = {}
    tags = {f"{space} {tag}": tag for space in _NAMESPACES for tag in ("row", "c", "v", "is", "f")}

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, cell
        tag = tags.get(name)
        if tag == "c":
            cell = attributes
            column = _column_number(cell["r"].rstrip("0123456789")) if "r" in cell else column + 1
        elif tag in ("v", "is"):
            markup.filled += 1
            if row > markup.height or column > markup.width:
                markup.height, markup.width = max(row, markup.height), max(column, markup.width)
            if (style := cell.get("s")) != latest.get(column):
                latest[column], code = style, formats.get(style or "", GENERAL)
                markup.formats.setdefault(column - 1, []).append((row - 1, code))
            if style in percent_styles:
                markup.percents.append((row - 1, column - 1))
        elif tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag == "f" and cell.get("t") != "str":
            markup.formulas.setdefault(column - 1, []).append(row - 1)

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = start
    parser.Parse(xml, True)
    return markup


def _without_spaces(archive: ZipFile, part: str) -> bytes:
    """Return a sheet's XML, with the cells that hold only spaces made empty."""
    shared = ["".join(text.itertext()) for text in _tree(archive, "xl/sharedStrings.xml")]
    sheet = _tree(archive, part)
    for cell in sheet.iterfind("{*}sheetData/{*}row/{*}c"):
        text = "".join(cell.itertext()).strip()
        if not (shared[int(text)].strip() if text and cell.get("t") == "s" else text):
            cell[:] = []
            cell.attrib.pop("t", None)
    return ElementTree.tostring(sheet)


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))
