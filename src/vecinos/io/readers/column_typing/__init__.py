"""Turning a file's cells into typed columns: survey every row, decide, and only then convert.

This settles only how cells are spelled and what `CellType` they have. Which kind of column they
make is decided later, in `vecinos.data.columns`, in the same way as for a frame.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.columns.base import Expectation
from vecinos.data.schema import FileFormat
from vecinos.data.tables.cells import CellType
from vecinos.errors import VecinosError, listing, option, spelled, type_option
from vecinos.io.readers import spellings
from vecinos.io.readers.column_typing import converters, extra_rows
from vecinos.io.readers.column_typing.converters import BadCell, Converter, Numbers, check_percents
from vecinos.io.readers.column_typing.survey import (
    DATES,
    EITHER_MARK,
    NUMBERS,
    Example,
    Form,
    Survey,
    cell_error,
    date_order,
    decimal_mark,
    first_example,
)
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.options import ReadOptions
from vecinos.io.readers.spellings import MISSING_TEXT, as_words, is_code_name, tidy_all
from vecinos.notices import Notice, record, typed

# For each type of quantity, the forms in which its cells may be spelled.
_FORMS: dict[CellType, tuple[Form, ...]] = {
    "number": NUMBERS,
    "date": DATES,
    "duration": ("duration",),
}
_NOUNS: dict[CellType | None, str] = {
    "date": "a date",
    "duration": "a time, such as 08:30",
    "boolean": "yes or no",
}


class Typing:
    """Decides how to read the `expected` columns of a file, and then converts its chunks.

    `chunks` is called once for each pass over the file. `keys` maps each of the file's names to its
    column in a chunk. `trained` is the format of the file that the model was trained on.
    """

    def __init__(
        self,
        grid: Grid,
        chunks: Callable[[], Iterable[Chunk]],
        keys: Mapping[str, str],
        expected: Mapping[str, Expectation],
        options: ReadOptions,
        trained: FileFormat,
    ) -> None:
        self._missing = [*options.missing_markers, *trained.missing]
        # A file with another separator comes from another locale, so its conventions may differ.
        self._trained = trained if trained.separator == grid.separator else FileFormat()
        self._grid, self._chunks, self._keys = grid, chunks, keys
        self._expected, self._options = expected, options
        self._checks_rows = grid.typed_by_hand and not options.as_is
        self._trained_percents = trained.percents
        unknown = [name for name in expected if expected[name].type not in ("text", "ordered")]
        self._surveys, first, last = self._survey(unknown)
        self._other_surveys: dict[str, Survey] | None = None
        self._dtypes = {name: last.cells[keys[name]].dtype for name in expected}
        used = {name: s for name, s in self._surveys.items() if not expected[name].is_optional}
        if self._checks_rows and grid.has_header:
            extra_rows.refuse_units_row(grid, used)
        self._types = {name: self._type_of(name) for name in expected}
        numeric = {n: s for n, s in used.items() if self._types[n] == "number"}
        self.mark = options.decimal or decimal_mark(
            grid, numeric, self._all_surveys, self._trained.decimal
        )
        if self._checks_rows:
            extra_rows.refuse_totals(grid, first, last, chunks, self._numbers_of)
        self._word_counts = self._count_words()
        self._date_orders: set[str] = set()
        self._converters = {name: self._converter(name) for name in expected}

    def file_format(self) -> FileFormat:
        """Return how the file was written, as far as its cells or the options show."""
        has_marks = first_example(self._surveys, ".", ",", *EITHER_MARK)
        mark = self.mark if has_marks else None
        order = min(self._date_orders) if len(self._date_orders) == 1 else None
        percents = tuple(name for name, survey in self._surveys.items() if survey.has_percents)
        return FileFormat(self._grid.separator, mark, order, tuple(self._missing), percents)

    def convert(self, chunk: Chunk, whole: bool = False, names: Sequence[str] = ()) -> pl.DataFrame:
        """Return a chunk's typed columns, or only the named ones.

        If the chunk is the `whole` table, the numbers that the survey parsed are reused.
        """
        names = names or list(self._expected)
        columns = _each_column(partial(self._column, whole=whole), names, chunk)
        return pl.DataFrame(dict(zip(names, columns, strict=True)))

    def _column(self, name: str, chunk: Chunk, whole: bool) -> pl.Series:
        converter, cells = self._converters[name], self._cells(name, chunk)
        try:
            if isinstance(converter, Numbers):
                column = converter(cells, self._parsed_numbers(name, chunk, whole))
            else:
                column = converter(cells)
            has_signs = name in self._surveys and self._surveys[name].has_percents
            had_signs = name in self._trained_percents
            is_checked = not (self._expected[name].is_optional or self._options.as_is)
            if (has_signs or had_signs) and is_checked and column.dtype.is_numeric():
                largest = self._expected[name].largest_proportion
                check_percents(cells, column, has_signs, had_signs, largest)
        except BadCell as bad:
            example = Example(chunk.first_row + bad.position, bad.cell)
            fault = bad.fault or self._complaint(name, bad.cell)
            raise cell_error(self._grid, name, example, fault) from None
        return column

    def _parsed_numbers(self, name: str, chunk: Chunk, whole: bool) -> pl.Series | None:
        """Return the numbers that a spreadsheet stored or the survey parsed, if there are any."""
        if (stored := chunk.stored.get(self._keys[name])) is not None:
            return stored.set(self._cells(name, chunk).is_null(), None)
        is_parsed = whole and self._surveys[name].parsed_mark in (None, self.mark)
        return self._surveys[name].parsed if is_parsed else None

    def _cells(self, name: str, chunk: Chunk) -> pl.Series:
        """Return a column with its missing markers blank. It is text unless it is typed already."""
        cells = chunk.cells[self._keys[name]]
        if not _is_typed_as(self._expected.get(name, Expectation()), cells.dtype):
            cells = as_words(cells)
        if self._missing:
            words = tidy_all(as_words(cells))
            marked = words.is_in(self._missing)
            patterns = (
                spellings.marker_pattern(marker, self._grid.separator) for marker in self._missing
            )
            for pattern in filter(None, patterns):
                marked |= words.str.contains(pattern)
            if (stored := chunk.stored.get(self._keys[name])) is not None:
                marked |= as_words(stored).is_in(self._missing).fill_null(False)
            cells = pl.select(pl.when(~marked).then(cells)).to_series()
        return cells

    def _survey(self, names: list[str]) -> tuple[dict[str, Survey], Chunk, Chunk]:
        """Survey some text columns. Also return the file's first row and its last chunk."""
        surveys: dict[str, Survey] = {}
        first = last = None

        def add(name: str, chunk: Chunk) -> None:
            if (cells := self._cells(name, chunk)).dtype == pl.String:
                stored = self._parsed_numbers(name, chunk, whole=False)
                surveys.setdefault(name, Survey()).add(cells, chunk.first_row, stored)

        for last in (chunk for chunk in self._chunks() if chunk.cells.height):
            if self._checks_rows:
                extra_rows.refuse_repeated_header(self._grid, last)
            _each_column(add, names, last)
            first = first or last.rows(0, 1)
        if first is None or last is None:
            raise VecinosError(f"{self._grid.label} is empty: it has column names but no rows")
        return {name: surveys[name] for name in names if name in surveys}, first, last

    def _all_surveys(self) -> dict[str, Survey]:
        """Survey the other columns too, since they may show the decimal mark or the date order."""
        others = [name for name in self._keys if name not in self._expected]
        if others and self._other_surveys is None:
            self._other_surveys = self._survey(others)[0]
        return self._surveys | (self._other_surveys or {})

    def _type_of(self, name: str) -> CellType | None:
        """Return the expected type, or else the one that the cells show. None keeps the file's."""
        expected, survey, dtype = self._expected[name], self._surveys.get(name), self._dtypes[name]
        if expected.type is not None:
            return expected.type
        if survey is None:
            is_code = not expected.is_quantity and dtype.is_numeric() and self._holds_codes(name)
            return "text" if is_code else None
        best = max(_FORMS, key=lambda cell_type: survey.count(*_FORMS[cell_type]))
        count = survey.count(*_FORMS[best])
        if expected.is_quantity:
            return best
        if dtype != pl.Categorical and survey.mostly(count):
            return "text" if best == "number" and self._holds_codes(name) else best
        is_boolean = dtype != pl.Categorical and survey.count("boolean") == survey.filled > 0
        return "boolean" if is_boolean else "text"

    def _holds_codes(self, name: str) -> bool:
        """Return whether whole numbers are labels, going by their leading zeros or their name."""
        survey = self._surveys.get(name)
        if survey and (code := survey.first("code")):
            if survey.count("code", "integer") < survey.count(*NUMBERS):
                return False
            is_rare = survey.count("code") < survey.filled / 10
            is_doubtful = is_rare and not is_code_name(name, len(code.cell))
            if is_doubtful and not self._expected[name].is_optional:
                cells, remedy = (code.cell,), typed(name, "numeric")
                record(Notice("numbers_as_codes", "read_as", (name,), cells=cells, remedy=remedy))
            return True
        if not is_code_name(name):
            return False
        longest = ""
        for chunk in self._chunks():
            words = tidy_all(as_words(self._cells(name, chunk))).drop_nulls()
            if words.str.contains("^-[0-9]|[.,][0-9]*[1-9]").any():
                return False
            longest = max([longest, *words.head(20)], key=len)
        return is_code_name(name, len(longest))

    def _numbers_of(self, chunk: Chunk) -> np.ndarray:
        """Return the columns that are mostly numbers, with NaN for any other cell."""
        columns = [np.full(chunk.cells.height, np.nan)]
        for name in self._expected:
            cells, survey = self._cells(name, chunk), self._surveys.get(name)
            if cells.dtype.is_numeric():
                columns.append(cells.cast(pl.Float64).to_numpy())
            elif survey and 2 * survey.count(*NUMBERS) > survey.filled:
                known = self._parsed_numbers(name, chunk, whole=False)
                columns.append(Numbers(self.mark, pl.Float64).lenient(cells, known).to_numpy())
        return np.column_stack(columns)

    def _count_words(self) -> dict[str, pl.DataFrame]:
        """Count the tidy words of each text column whose levels are not known beforehand."""
        parts: dict[str, list[pl.DataFrame]] = {
            name: []
            for name, expected in self._expected.items()
            if self._types[name] == "text" and expected.levels is None and not expected.is_optional
        }
        for chunk in self._chunks() if parts else ():
            for name, found in parts.items():
                counts = as_words(self._cells(name, chunk)).alias("word").value_counts()
                found.append(counts.with_columns(tidy_all(counts["word"])).drop_nulls())
        return {name: pl.concat(found).group_by("word").sum() for name, found in parts.items()}

    def _converter(self, name: str) -> Converter:
        found, survey, expected = self._types[name], self._surveys.get(name), self._expected[name]
        if expected.levels is not None:
            return partial(converters.to_levels, expected)
        if expected.is_optional and (
            found == "text" or (survey and not self._is_unambiguous(survey))
        ):
            return partial(converters.to_words, dict.fromkeys(MISSING_TEXT))
        if found == "text":
            return self._word_converter(name, survey)
        if survey is None:
            return converters.widened
        if found == "date":
            return self._date_converter(name, survey)
        if found == "duration":
            return converters.to_durations
        if found == "boolean":
            return Numbers(self.mark, pl.Boolean, takes_yes_no=True)
        whole = survey.count("integer") == survey.count(*NUMBERS) and survey.filled
        # A column that was declared numeric, and holds no number, may hold yes and no instead.
        yes_no = expected.takes_yes_no or (expected.is_quantity and not survey.count(*NUMBERS))
        yes_no |= self._dtypes[name] == pl.Boolean
        return Numbers(self.mark, pl.Int64 if whole else pl.Float64, yes_no)

    def _date_converter(self, name: str, survey: Survey) -> Converter:
        order = self._options.date_order or date_order(
            self._grid, name, survey, self._all_surveys, self._trained.date_order
        )
        if survey.far_date and not self._expected[name].is_optional:
            record(Notice("two_digit_year", "read_as", (name,), cells=(survey.far_date,)))
        if survey.count("dmy", "mdy", "either date"):
            self._date_orders.add(order)
        return partial(converters.to_dates, order, survey.has_times)

    def _is_unambiguous(self, survey: Survey) -> bool:
        """Return whether a column would convert with no error and no guess."""
        forms = {form for form in survey.counts if survey.count(form)}
        numbers = {"integer", "number", self.mark}
        if self._options.decimal or self.mark in forms:
            numbers.update(EITHER_MARK)
        elif self._grid.separator == "," and self.mark == ".":
            numbers.add("either .")
        order = self._options.date_order or ("dmy" if "dmy" in forms else "mdy")
        dates = {"date", order, "either date"} if order in forms else {"date"}
        return forms <= numbers or forms <= dates or forms in ({"boolean"}, {"duration"})

    def _word_converter(self, name: str, survey: Survey | None) -> Converter:
        counts = self._word_counts.pop(name)
        if survey and counts["word"].is_in(MISSING_TEXT).all():
            return Numbers(self.mark, pl.Float64)
        if survey and self._dtypes[name] == pl.String:
            converters.report_doubtful_categories(name, survey, counts["word"])
        if survey and name in self._grid.lost_orders:
            record(Notice("lost_order", "read_as", (name,)))
        changes = converters.respellings(name, counts, self._expected[name].keeps_case)
        return partial(converters.to_words, changes)

    def _complaint(self, name: str, cell: str) -> str:
        """Say why a cell does not fit its column, and what to do about it."""
        expected, noun = self._expected[name], _NOUNS.get(self._types[name], "a number")
        remedy = "fix it"
        if len(cell) <= 60 and (cell.startswith("#") or not any(map(str.isdigit, cell))):
            remedy += f", or pass {option('na', [cell])} if it means missing"
        if expected.is_closed:
            noun = f"one of its ordered levels ({listing(expected.levels or ())})"
            remedy += f", or add it to {spelled('column_types', '--ordinal')}"
        elif expected.type is None and not expected.is_quantity:
            remedy += f", or pass {type_option(name, 'nominal')} if the column holds categories"
        if self._types[name] == "number" and spellings.marks_that_fit(cell):
            noun += f" with the decimal mark {self.mark!r}"
            remedy = f"fix it, or pass {option('decimal', ',' if self.mark == '.' else '.')}"
        return f"which is not {noun}; {remedy}"


def _is_typed_as(expected: Expectation, dtype: pl.DataType) -> bool:
    """Return whether a column that its file stores in this type needs no reading as text."""
    if dtype.is_numeric():
        return expected.type in (None, "number")
    if dtype.is_temporal():
        return expected.type in (None, "date" if dtype in (pl.Date, pl.Datetime) else "duration")
    return expected.type is None and not expected.is_quantity and dtype != pl.Categorical


def _each_column(
    work: Callable[[str, Chunk], Any], names: Sequence[str], chunk: Chunk
) -> list[Any]:
    """Apply `work` to each named column. Long ones run in threads, as polars releases the GIL."""
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        run = pool.map if chunk.cells.height >= 20_000 else map
        return list(run(lambda name: work(name, chunk), names))
