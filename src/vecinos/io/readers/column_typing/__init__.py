"""Turning a file's cells into typed columns: survey every row, decide, and only then convert.

This settles only how cells are spelled and what `CellType` they have. Which kind of column they
make is decided later, in `vecinos.data.columns`, in the same way as for a frame. That package also
judges units and stray cells, for which see `irregular`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.number_or_word import NumberOrWordColumn, numbers_in, text_notices
from vecinos.data.columns.quantities import (
    DateColumn,
    NumberColumn,
    dates_in,
    mixed_units_error,
)
from vecinos.data.schema import FileFormat, Written
from vecinos.data.tables.cells import Cells, CellType
from vecinos.data.tables.date_text import EXCEL_SERIALS
from vecinos.data.tables.names import is_code_name, is_date_name
from vecinos.data.tables.number_text import NumberText
from vecinos.data.tables.units import unit_of
from vecinos.errors import VecinosError, listing, option, spelled, type_option
from vecinos.io.readers import spellings
from vecinos.io.readers.column_typing import converters, extra_rows
from vecinos.io.readers.column_typing.converters import BadCell, Converter, Numbers, check_percents
from vecinos.io.readers.column_typing.irregular import (
    Shapes,
    counted_cells,
    to_numbers,
    to_settled_text,
    to_values,
    with_stored,
)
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
    own_mark,
)
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.options import ReadOptions
from vecinos.io.readers.spellings import MISSING_TEXT, as_words, tidy_all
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
        self._trained_percents, self._was_like_training = trained.percents, self._trained is trained
        unknown = [name for name in expected if expected[name].type not in ("text", "ordered")]
        self._surveys, first, last = self._survey(unknown)
        self._other_surveys: dict[str, Survey] | None = None
        self._dtypes = {name: last.cells[keys[name]].dtype for name in expected}
        used = {name: s for name, s in self._surveys.items() if not expected[name].is_optional}
        if self._checks_rows and grid.has_header:
            extra_rows.refuse_units_row(grid, used)
        self._types = {name: self._type_of(name) for name in expected}
        self._word_counts = self._count_words(
            name
            for name, one in expected.items()
            if self._types[name] == "text" and one.levels is None and not one.is_optional
        )
        # These are the columns that `vecinos.data` reads, and those of them that stay text.
        self._spelled: dict[str, Column] = {}
        self._with_strays: set[str] = set()
        self._mixed: dict[str, Cells] = {}  # The columns that are categories for their many units.
        for name in used:
            if column := self._spelled_column(name):
                self._spelled[name] = column
                self._types[name] = "date" if column.is_date else "number"
        self._shapes = {
            name: Shapes.of((chunk.first_row, self._tidy(name, chunk)) for chunk in chunks())
            for name, column in self._spelled.items()
            if not column.is_date
        }
        self.mark, self._marks = self._decimal_marks(
            {name: survey for name, survey in used.items() if self._types[name] == "number"}
        )
        if self._checks_rows:
            extra_rows.refuse_totals(grid, first, last, chunks, self._numbers_of)
        self._date_orders: dict[str, str] = {}
        self._converters = {name: self._converter(name) for name in expected}
        self._word_counts.clear()

    def file_format(self) -> FileFormat:
        """Return how the file was written, as far as its cells or the options show."""
        has_marks = first_example(self._surveys, ".", ",", *EITHER_MARK)
        mark = self.mark if has_marks else None
        orders = set(self._date_orders.values())
        percents = tuple(name for name, survey in self._surveys.items() if survey.has_percents)
        written = [Written(name, None, order) for name, order in self._date_orders.items()]
        for name in self._expected:
            if self._types[name] == "number" and name in self._surveys:
                symbol, own = self._symbol(name), self._marks.get(name)
                if symbol or name in self._spelled or own not in (None, self.mark):
                    written.append(Written(name, symbol, own))
        order = orders.pop() if len(orders) == 1 else None
        missing = tuple(self._missing)
        return FileFormat(
            self._grid.separator, mark, order, missing, percents, None, tuple(written)
        )

    def finished(self, table: pl.DataFrame) -> pl.DataFrame:
        """Turn the converted columns that stayed text, for their stray cells, into values."""
        for name, cells in self._mixed.items():
            record(*text_notices(Column(name), cells))
        return table.with_columns(
            to_values(replace(column, notation=self._marks.get(name)), table[name])
            for name, column in self._spelled.items()
            if name in self._with_strays
        )

    @property
    def as_typed(self) -> set[str]:
        """The columns that an output keeps as text, since a number would lose their unit."""
        return set(self._spelled) - {n for n in self._spelled if self._holds_only_numbers(n)}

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
                column = converter(self._tidy(name, chunk) if name in self._shapes else cells)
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
        is_parsed = whole and self._surveys[name].parsed_mark in (None, self._mark_of(name))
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

    def _tidy(self, name: str, chunk: Chunk) -> pl.Series:
        return with_stored(self._cells(name, chunk), chunk.stored.get(self._keys[name]))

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
        # A column of numbers or dates with stray cells is text until `_spelled_column` judges it.
        has_no_stray = count == sum(survey.counts.values())
        if (
            dtype != pl.Categorical
            and survey.mostly(count)
            and (has_no_stray or best == "duration")
        ):
            return "text" if best == "number" and self._holds_codes(name) else best
        is_boolean = dtype != pl.Categorical and survey.count("boolean") == survey.filled > 0
        return "boolean" if is_boolean else "text"

    def _holds_only_numbers(self, name: str) -> bool:
        survey = self._surveys[name]
        return survey.count(*NUMBERS) == sum(survey.counts.values())

    def _is_plain(self, name: str) -> bool:
        """Return whether a column holds only dates, or only numbers with at most one known sign."""
        survey, trained = self._surveys[name], self._expected[name].column
        if self._types[name] == "date":
            return survey.count(*DATES) == sum(survey.counts.values())
        if not (self._types[name] == "number" and self._holds_only_numbers(name)):
            return False
        symbols = list(NumberText(list(survey.signed.values())).unit_counts())
        is_doubtful = survey.first(*EITHER_MARK) and not survey.first(".", ",")
        if symbols and is_doubtful and symbols != ["%"]:
            return False  # Their currency may show the decimal mark.
        expected = [trained.symbol] if trained and trained.symbol else []
        return len(set(map(unit_of, symbols + expected))) <= 1

    def _spelled_column(self, name: str) -> Column | None:
        """Return the column that `vecinos.data` makes of cells with units or of stray ones."""
        expected, survey = self._expected[name], self._surveys[name]
        if self._dtypes[name] == pl.Boolean or self._is_plain(name):
            return None
        if expected.type is not None or self._types[name] in ("duration", "boolean"):
            return expected.column
        if not (survey.has_digits or survey.count(*NUMBERS)):
            return None
        if self._dtypes[name] == pl.Categorical and not expected.is_quantity:
            return None
        counts = self._word_counts.get(name)
        cells = counted_cells(name, self._words_in(name) if counts is None else counts)
        if cells is None:
            return None
        if not expected.is_target and (dates := dates_in(cells)):
            return DateColumn.recognise(cells) if dates.is_month.any() else DateColumn(name)
        if expected.is_quantity:
            text = NumberText(cells.coded[1], cells.level_counts)
            if text.mixes_units:
                raise mixed_units_error(name, text)
            with suppress(
                VecinosError
            ):  # The converter names the line of a cell that is no number.
                return NumberColumn.declare(cells)
            return None
        if (found := numbers_in(cells)) is None:
            return None
        if expected.is_target and not (found.suits_a_target or self._holds_only_numbers(name)):
            return None
        if found.mixes_units:
            if expected.is_target:
                raise mixed_units_error(name, found)
            self._mixed[name], self._types[name] = cells, "text"
        return NumberOrWordColumn.recognise(cells)

    def _symbol(self, name: str) -> str | None:
        if name in self._spelled:
            return self._spelled[name].symbol
        return NumberText(sorted(self._surveys[name].signed.values())).symbol

    def _decimal_marks(self, numeric: dict[str, Survey]) -> tuple[str, dict[str, str]]:
        """Return the file's decimal mark, and that of each column in which a mark occurs."""
        marks, undecided, given = {}, {}, self._options.decimal
        for name, survey in numeric.items():
            shapes, trained = self._shapes.get(name), self._expected[name].column
            survey = shapes.survey() if shapes else survey
            has_both = survey.first(".") and survey.first(",")
            mark = given if given and has_both else own_mark(self._grid, name, survey) or given
            mark = mark or (shapes.text.own_mark if shapes else None)
            if not mark and trained and trained.notation and survey.first(*EITHER_MARK):
                was_its_own = self._was_like_training and trained.notation != self._trained.decimal
                mark = trained.notation if was_its_own or (shapes and shapes.text.symbol) else None
            if mark and survey.first(".", ",", *EITHER_MARK):
                marks[name] = mark
            elif survey.first(*EITHER_MARK):
                undecided[name] = survey
        of_file = given or decimal_mark(
            self._grid, numeric, undecided, self._all_surveys, self._trained.decimal
        )
        for name in undecided.keys() & self._shapes.keys():
            # Text with a unit often comes from elsewhere, and need not have the file's marks.
            if not self._holds_only_numbers(name) and self._shapes[name].text.symbol:
                example = undecided[name].first(*EITHER_MARK)
                assert example is not None
                details, other = {"mark": of_file}, {"decimal": "," if of_file == "." else "."}
                record(
                    Notice(
                        "borrowed_mark", "read_as", (name,), (), 0, (example.cell,), details, other
                    )
                )
        return of_file, marks | dict.fromkeys(undecided, of_file)

    def _mark_of(self, name: str) -> str:
        return self._marks.get(name, self.mark)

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
            elif name in self._shapes:
                tidied = self._tidy(name, chunk)
                columns.append(
                    to_numbers(self._symbol(name), self._mark_of(name), tidied).to_numpy()
                )
            elif survey and 2 * survey.count(*NUMBERS) > survey.filled:
                known = self._parsed_numbers(name, chunk, whole=False)
                columns.append(
                    Numbers(self._mark_of(name), pl.Float64).lenient(cells, known).to_numpy()
                )
        return np.column_stack(columns)

    def _words_in(self, name: str) -> pl.DataFrame:
        return self._count_words([name])[name]

    def _count_words(self, names: Iterable[str]) -> dict[str, pl.DataFrame]:
        """Count the tidy words of some columns."""
        parts: dict[str, list[pl.DataFrame]] = {name: [] for name in names}
        for chunk in self._chunks() if parts else ():
            for name, found in parts.items():
                cells = self._cells(name, chunk)
                counts = as_words(cells).alias("word").value_counts()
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
        if found == "number" and expected == Expectation() and is_date_name(name):
            self._report_serials(name)
        if survey is None:
            return converters.widened
        if name in self._shapes:
            return self._spelled_converter(name, self._shapes[name])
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
        return Numbers(self._mark_of(name), pl.Int64 if whole else pl.Float64, yes_no)

    def _report_serials(self, name: str) -> None:
        """Give notice of numbers that may be Excel's dates. Other programs count days otherwise."""
        convert = Numbers(self._mark_of(name), pl.Float64).lenient
        numbers = pl.concat(convert(self._cells(name, chunk)) for chunk in self._chunks())
        if numbers.count() and numbers.is_between(*EXCEL_SERIALS).all():
            record(Notice("maybe_serials", "read_as", (name,), cells=(numbers.min(),)))

    def _spelled_converter(self, name: str, shapes: Shapes) -> Converter:
        symbol, mark = self._symbol(name), self._mark_of(name)
        strays = shapes.text.reading(symbol, mark).strays
        if self._expected[name].is_target:
            for at in (at for at, kind in strays.items() if kind != "error_markers"):
                example, unit = shapes.examples[at], f" in {symbol}" * bool(symbol)
                complaint = self._complaint(name, example.cell).replace(";", f"{unit};", 1)
                raise cell_error(self._grid, name, example, complaint)
        elif strays:
            self._with_strays.add(name)
            return partial(to_settled_text, mark)
        return partial(to_numbers, symbol, mark)

    def _date_converter(self, name: str, survey: Survey) -> Converter:
        order = self._options.date_order or date_order(
            self._grid, name, survey, self._all_surveys, self._trained.date_order
        )
        if survey.far_date and not self._expected[name].is_optional:
            record(Notice("two_digit_year", "read_as", (name,), cells=(survey.far_date,)))
        if survey.count("dmy", "mdy", "either date"):
            self._date_orders[name] = order
        if name in self._spelled:
            self._with_strays.add(name)
            return partial(converters.to_iso_text, order)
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
        counts = self._word_counts[name] if name in self._word_counts else self._words_in(name)
        if survey and counts["word"].is_in(MISSING_TEXT).all():
            return Numbers(self.mark, pl.Float64)
        if survey and self._dtypes[name] == pl.String and name not in self._mixed:
            converters.report_doubtful_categories(name, survey, counts["word"])
        if survey and name in self._grid.lost_orders:
            record(Notice("lost_order", "read_as", (name,)))
        changes = converters.respellings(name, counts, self._expected[name])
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
        if (
            name not in self._shapes
            and self._types[name] == "number"
            and spellings.marks_that_fit(cell)
        ):
            noun += f" with the decimal mark {self._mark_of(name)!r}"
            remedy = "fix it"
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
