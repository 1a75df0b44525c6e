"""Excel workbooks, in which text is always stored as text and never as a formula."""

import datetime
import io
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from decimal import Decimal
from functools import cache
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

import polars as pl
import xlsxwriter
from xlsxwriter.exceptions import FileCreateError

from vecinos.engine.search.threads import slices
from vecinos.errors import VecinosError
from vecinos.io.readers import Source
from vecinos.io.writers.columns import OutputColumn
from vecinos.io.writers.form import Form, Formula
from vecinos.language import ENGLISH, N_, _, current, with_marks

MAX_ROWS, MAX_COLUMNS, MAX_CELL_LENGTH = 1_048_576, 16_384, 32_767
_EXACT_DIGITS = 15  # Excel keeps this many significant digits of a number.
_BATCH_SIZE = 2000  # This many rows are held as Python objects at a time.
_WIDEST, _ROOM_FOR_A_FILTER = 40, 5  # in characters
_DAY_ZERO = datetime.datetime(1899, 12, 31)  # Excel counts the days from this one.
_HEADER = {"bold": True, "bottom": 1, "bg_color": "#E8EEF4"}
_LEFT = {"align": "left", "indent": 1}
_RULED = {"text_wrap": True, "bottom": 1, "bottom_color": "#D0D5DB", "left_color": "#808890"}
_ROLES: dict[str, dict[str, Any]] = {
    "plain": {},
    "heading": _HEADER,
    "total": {"bold": True, "bg_color": "#F4F6F8"},
}
_TIMES = {
    datetime.date: "yyyy-mm-dd",
    datetime.datetime: "yyyy-mm-dd hh:mm:ss",
    datetime.time: "hh:mm:ss",
    datetime.timedelta: "[h]:mm:ss",
}

# People read a workbook, so our sheet names, headings and notes follow the language of results.
_SHEETS = (
    N_("predictions"),
    N_("comparables"),
    N_("neighbors"),
    N_("findings"),
    N_("filled"),
    N_("rejected"),
)
_HEADINGS = (
    *(N_("prediction"), N_("prediction_set"), N_("probability"), N_("lower"), N_("upper")),
    *(N_("far_from_training"), N_("query"), N_("rank"), N_("neighbor"), N_("distance")),
    *(N_("weight"), N_("target"), N_("adjustment"), N_("contribution"), N_("note")),
    *(N_("kind"), N_("row"), N_("column"), N_("detail"), N_("distance_km")),
    *(N_("excluded"), N_("only"), N_("reject"), N_("model_id")),
)
# A user's label or column name may follow these.
_PREFIXES = ("probability", "query", "neighbor", "adjustment")
_NOTES = (N_("clipping"), N_("smoothing and clipping"), N_("1 more row"), N_("no eligible row"))


class _Formats(NamedTuple):
    """The formats of a cell, of which the type of its value chooses one."""

    of_number: Any
    of_text: Any
    of_times: dict[type, Any]  # It has each type in `_TIMES`.


class ExcelWriter:
    has_sheets = True

    def __init__(self, book: xlsxwriter.Workbook, source: Source | None) -> None:
        self._book, self._source = book, source
        self.sheets: dict[str, _Sheet] = {}
        self._forms: dict[str, _FormSheet] = {}

    def write(self, columns: Sequence[OutputColumn], sheet: str) -> None:
        columns, sheet = _translated(columns), _(sheet) if sheet in _SHEETS else sheet
        written = self.sheets[sheet].n_rows if sheet in self.sheets else 1
        check_size(written + len(columns[0].values), len(columns))
        for part in slices(len(columns[0].values), _BATCH_SIZE) or [slice(0)]:
            values = [self._values(column, part) for column in columns]
            if sheet not in self.sheets:
                self.sheets[sheet] = _Sheet(self._book, sheet, columns, values)
            self.sheets[sheet].write(values)

    def write_form(self, form: Form, sheet: str) -> None:
        """Add a form below those that the sheet has."""
        if sheet not in self._forms:
            self._forms[sheet] = _FormSheet(self._book, sheet, form.typical_amount)
        self._forms[sheet].add(form)

    def _values(self, column: OutputColumn, rows: slice) -> list[Any]:
        """Return the cells to write for some rows of a column.

        Copied text that is a plain number becomes one, as when Excel opens a CSV. A code with a
        leading zero, or with too many digits, stays text.
        """
        values, source = column.values[rows], self._source
        if getattr(values.dtype, "time_zone", None):
            # Excel has no time zones, and our readers take a time without one to be in UTC.
            values = values.dt.convert_time_zone("UTC")
        if column.kind == "percent":
            values = (values / 100).round_sig_figs(_EXACT_DIGITS)
        is_typed_by_hand = column.kind == "copied" and source and source.grid.typed_by_hand
        if source is None or values.dtype != pl.String or not is_typed_by_hand:
            return values.to_list()
        mark = source.decimal
        plain = re.compile(f"-?(0|[1-9][0-9]{{0,{_EXACT_DIGITS - 1}}})({re.escape(mark)}[0-9]+)?")
        return [
            float(cell.replace(mark, ".")) if cell and plain.fullmatch(cell) else cell
            for cell in values.to_list()
        ]


class _Sheet:
    """A worksheet, whose formats and widths are chosen to suit the columns' `first_values`."""

    def __init__(
        self,
        book: xlsxwriter.Workbook,
        name: str,
        columns: Sequence[OutputColumn],
        first_values: list[list[Any]],
    ) -> None:
        self._sheet, self.n_rows = book.add_worksheet(name), 1
        times = {kind: book.add_format({"num_format": f}) for kind, f in _TIMES.items()}
        indented = book.add_format(_LEFT)
        self._formats: list[_Formats] = []
        self._sheet.freeze_panes(1, 0)
        for at, (column, values) in enumerate(zip(columns, first_values, strict=True)):
            decimals = _decimals(column.values) if column.kind == "estimate" else None
            pattern = "0.00%" if column.kind == "percent" else _pattern(decimals)
            of_number = book.add_format({"num_format": pattern})
            self._formats.append(_Formats(of_number, indented, times))
            longest = max((_shown_length(value, decimals) for value in values), default=0)
            width = max(longest + 3, len(column.header) + _ROOM_FOR_A_FILTER)
            self._sheet.set_column(at, at, min(width, _WIDEST))
            # Numbers align to the right, where their header must clear the filter's button.
            is_text = any(isinstance(v, str) for v in values) or all(v is None for v in values)
            alignment = _LEFT if is_text else {"align": "right", "indent": 2}
            if column.header:
                _write_text(self._sheet, 0, at, column.header, book.add_format(_HEADER | alignment))

    def write(self, columns: list[list[Any]]) -> None:
        for row in zip(*columns, strict=True):
            for at, value in enumerate(row):
                if value is not None and value != "":
                    _write_value(self._sheet, self.n_rows, at, value, self._formats[at])
            self.n_rows += 1

    def add_filter(self) -> None:
        self._sheet.autofilter(0, 0, self.n_rows - 1, len(self._formats) - 1)


class _FormSheet:
    """A worksheet of forms, one below another, each of which prints on a page of its own."""

    def __init__(self, book: xlsxwriter.Workbook, name: str, typical_amount: float) -> None:
        self._book, self._sheet, self._n_rows = book, book.add_worksheet(name), 0
        self._page_breaks: list[int] = []
        amount = _pattern(_decimals(pl.Series([typical_amount])))
        self._patterns = {
            "amount": amount,
            "signed": f"+{amount};-{amount};{amount}",
            "proportion": "0.0%",
            "kilometres": "#,##0.00",
        }
        self._formats = cache(self._formats_of)
        self._sheet.hide_gridlines(2)
        self._sheet.freeze_panes(0, 2)
        self._sheet.set_landscape()
        self._sheet.fit_to_pages(1, 0)

    def add(self, form: Form) -> None:
        sheet = self._sheet
        for at, width in enumerate(form.widths):
            sheet.set_column(at, at, width)
        for row, line in enumerate(form.lines, self._n_rows):
            for at, (value, kind) in enumerate(line.cells):
                is_sentence, is_first_of_a_pair = len(line.cells) == 1, at > 0 and at % 2 == 0
                formats = self._formats(kind, line.role, is_sentence, is_first_of_a_pair)
                if isinstance(value, Formula):
                    sheet.write_formula(row, at, value.text, formats.of_number, value.value)
                elif value is None or value == "":
                    sheet.write_blank(row, at, None, formats.of_text)
                else:
                    _write_value(sheet, row, at, value, formats)
        self._n_rows += len(form.lines)
        self._page_breaks.append(self._n_rows)
        sheet.set_h_pagebreaks(self._page_breaks)

    def _formats_of(
        self, kind: str, role: str, is_sentence: bool, has_left_border: bool
    ) -> _Formats:
        style: dict[str, Any] = {"align": "left" if kind == "label" else "right", "valign": "top"}
        style |= {"num_format": self._patterns.get(kind, "General"), "left": has_left_border}
        style |= {} if is_sentence else _RULED | _ROLES[role]
        times = {t: self._book.add_format(style | {"num_format": f}) for t, f in _TIMES.items()}
        plain = self._book.add_format(style)
        return _Formats(plain, plain, times)


def _write_value(sheet: Any, row: int, column: int, value: Any, formats: _Formats) -> None:
    if isinstance(value, str):
        _write_text(sheet, row, column, value, formats.of_text)
    elif isinstance(value, bool):
        sheet.write_boolean(row, column, value, formats.of_number)
    elif _fits_a_number(value):
        sheet.write_number(row, column, float(value), formats.of_number)
    elif type(value) in _TIMES and getattr(value, "year", 1900) >= 1900:
        sheet.write_number(row, column, _in_days(value), formats.of_times[type(value)])
    else:
        _write_text(sheet, row, column, str(value), formats.of_text)


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any) -> None:
    if len(text) > MAX_CELL_LENGTH:
        raise _too_large(
            N_("{max_cell_length:,} characters in a cell", max_cell_length=MAX_CELL_LENGTH)
        )
    if text.startswith("<r>") and text.endswith("</r>"):
        # Some releases of XlsxWriter would copy such text into the file as markup.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:], style)
    else:
        sheet.write_string(row, column, text, style)


def _in_days(value: datetime.date | datetime.time | datetime.timedelta) -> float:
    """Return Excel's number for a time. XlsxWriter's loses the date of any time on 1900-01-01."""
    if isinstance(value, datetime.timedelta):
        return value / datetime.timedelta(days=1)
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(_DAY_ZERO, value)
    elif not isinstance(value, datetime.datetime):
        value = datetime.datetime.combine(value, datetime.time())
    days = _in_days(value.replace(tzinfo=None) - _DAY_ZERO)
    return days + (days >= 60)  # Excel counts a 29 February in 1900, which had none.


def _pattern(decimals: int | None) -> str:
    return "General" if decimals is None else f"#,##0.{'0' * decimals}".rstrip(".")


def _translated(columns: Sequence[OutputColumn]) -> Sequence[OutputColumn]:
    """Translate our own columns. A heading gains a number if the user's table has taken it."""
    if current() is ENGLISH:
        return columns
    taken = {column.header.casefold() for column in columns if not column.is_ours}

    def translated(column: OutputColumn) -> OutputColumn:
        values, heading = column.values, translated_heading(column.header)
        if column.header == "note":
            values = values.replace({note: _note(note) for note in values.drop_nulls().unique()})
        header = f"{heading}_2" if heading.casefold() in taken else heading
        return column._replace(header=header, values=values)

    return [translated(column) if column.is_ours else column for column in columns]


def translated_heading(name: str) -> str:
    """Translate a heading, but not the user's label or the number that it may end in."""
    prefix, unnumbered = name.partition("_")[0], re.sub(r"(_\d+)+$", "", name)
    ours = prefix if prefix in _PREFIXES else unnumbered
    return _(ours) + name.removeprefix(ours) if ours in _HEADINGS else name


def _note(note: str) -> str:
    """Translate the note on a row of comparables that has no voter, as "3 more rows; clipping"."""

    def translated(part: str) -> str:
        if part.endswith(" more rows"):
            return _("{n} more rows", n=with_marks(part.removesuffix(" more rows")))
        return _(part) if part in _NOTES else part

    return "; ".join(map(translated, note.split("; ")))


def _decimals(values: pl.Series) -> int | None:
    """Return how many decimals show about three digits of a typical value, or None for General."""
    if not values.dtype.is_float():
        return None
    sizes = values.abs().filter(values.is_finite() & (values != 0))
    typical = sizes.quantile(0.75) if len(sizes) else 1.0
    assert isinstance(typical, float)
    if not 1e-4 <= typical < 1e15:
        return None
    if typical >= 10:
        return 0 if typical >= 1000 else 2
    return max(2 - math.floor(math.log10(typical)), 3)


def _shown_length(value: Any, decimals: int | None) -> int:
    if isinstance(value, float):
        return len(f"{value:.10g}" if decimals is None else f"{value:,.{decimals}f}")
    return 0 if value is None else len(str(value))


def check_size(n_rows: int, n_columns: int) -> None:
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise _too_large(
            N_(
                "{max_rows:,} rows and {max_columns:,} columns",
                max_rows=MAX_ROWS,
                max_columns=MAX_COLUMNS,
            )
        )


def _fits_a_number(value: object) -> bool:
    """Return whether Excel can store the value as a number. Longer ones are written as text."""
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, Decimal) and Decimal(f"{value:.{_EXACT_DIGITS}g}") != value:
        return False
    return isinstance(value, int | Decimal) and abs(value) < 10**_EXACT_DIGITS


def _too_large(limit: str) -> VecinosError:
    return VecinosError(
        "an Excel sheet holds at most {limit}; write .csv or .parquet instead", limit=limit
    )


@contextmanager
def excel_writer(stream: BinaryIO, source: Source | None) -> Iterator[ExcelWriter]:
    # The zip is built in memory, since one that fails on disk prints an error when it is freed.
    # Excel's limit on a sheet bounds its size.
    packed = io.BytesIO()
    with TemporaryDirectory(prefix="vecinos-") as folder:
        book = xlsxwriter.Workbook(
            packed, {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        )
        try:
            writer = ExcelWriter(book, source)
            yield writer
            for written in writer.sheets.values():
                written.add_filter()
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from error
        finally:
            # XlsxWriter has no way to abandon a workbook, and Windows cannot delete an open file.
            for sheet in book.worksheets():
                with suppress(OSError):
                    sheet.row_data_fh.close()
    stream.write(packed.getbuffer())
