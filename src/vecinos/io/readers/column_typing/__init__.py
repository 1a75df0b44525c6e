"""Turning a file's cells into typed columns: survey every row, decide, and only then convert.

This settles only how cells are spelled and what `CellType` they have. Which kind of column they
make is decided later, in `vecinos.data.columns`, in the same way as for a frame. That package also
judges units and stray cells, for which see `irregular`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.number_or_word import numbers_in, why_not_amounts
from vecinos.data.schema import FileFormat, Written
from vecinos.data.tables.cells import Cells, CellType
from vecinos.data.tables.date_text import EXCEL_SERIALS
from vecinos.data.tables.names import is_code_name, is_date_name
from vecinos.data.tables.style_learning import MOST_SAMPLED
from vecinos.data.tables.styles import Style
from vecinos.errors import Answer, VecinosError, listing, spelled
from vecinos.io.readers import spellings
from vecinos.io.readers.as_written import column_style
from vecinos.io.readers.column_typing import converters, extra_rows, irregular
from vecinos.io.readers.column_typing.columns import FileColumns, each_column
from vecinos.io.readers.column_typing.converters import BadCell, Converter, Numbers, check_percents
from vecinos.io.readers.column_typing.marks import date_order, decimal_marks
from vecinos.io.readers.column_typing.survey import (
    DATES,
    EITHER_MARK,
    NUMBERS,
    Example,
    Form,
    Survey,
    as_categories,
    cell_error,
    first_example,
)
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.options import ReadOptions
from vecinos.io.readers.spellings import MISSING_TEXT, as_words, tidy_all
from vecinos.notices import Notice, record, typed
from vecinos.phrase import N_, join

# For each type of quantity, the forms in which its cells may be spelled.
_FORMS: dict[CellType, tuple[Form, ...]] = {
    "number": NUMBERS,
    "date": DATES,
    "duration": ("duration",),
}
_CELLS_FOR_STYLES = 3000  # A wide table has fewer cells of each column looked at.
_NOT_OF_TYPE: dict[CellType | None, str] = {
    "date": N_("which is not a date"),
    "duration": N_("which is not a time, such as 08:30"),
    "boolean": N_("which is not yes or no"),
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
        checks_rows = grid.typed_by_hand and not options.as_is
        missing = [*options.missing_markers, *trained.missing]
        self._file = file = FileColumns(grid, chunks, keys, expected, missing, checks_rows)
        # A file with another separator comes from another locale, so its conventions may differ.
        self._trained = trained if trained.separator == grid.separator else None
        self._grid, self._expected, self._options = grid, expected, options
        self._trained_percents = trained.percents
        unknown = [name for name in expected if expected[name].type not in ("text", "ordered")]
        self._surveys, first, last = file.survey(unknown)
        self._other_surveys: dict[str, Survey] | None = None
        self._dtypes = {name: last.cells[keys[name]].dtype for name in expected}
        used = {name: s for name, s in self._surveys.items() if not expected[name].is_optional}
        if checks_rows and grid.has_header:
            extra_rows.refuse_underline(grid, first)
            extra_rows.refuse_units_row(grid, used)
        self._types = {name: self._type_of(name) for name in expected}
        self._word_counts = file.count_words(
            name
            for name, one in expected.items()
            if self._types[name] == "text" and one.levels is None and not one.is_optional
        )
        self._mixed: dict[str, Cells] = {}  # The columns that are categories for their many units.
        self._irregular = {name: one for name in used if (one := self._irregular_column(name))}
        self._types |= {n: "date" if c.is_date else "number" for n, c in self._irregular.items()}
        numeric = {name: survey for name, survey in used.items() if self._types[name] == "number"}
        self._shapes = {
            n: irregular.Shapes.of(file.texts(n)) for n in numeric if n in self._irregular
        }
        columns = {name: expected[name].column for name in numeric}
        self.mark, self._marks = decimal_marks(
            grid, numeric, self._shapes, self._all_surveys, options.decimal, self._trained, columns
        )
        if checks_rows:
            extra_rows.refuse_totals(grid, first, last, chunks, self._numbers_of)
        self._date_orders: dict[str, str] = {}
        self._with_strays: set[str] = set()  # These irregular columns stay text.
        self._codes: list[str] = []  # These were declared text, and `fit` must take them so too.
        self._converters = {name: self._converter(name) for name in expected}
        self._styles = tuple((n, style) for n in expected if (style := self._style(n, last)))

    def file_format(self) -> FileFormat:
        """Return how the file was written, as far as its cells or the options show."""
        has_marks = first_example(self._surveys, ".", ",", *EITHER_MARK)
        orders = set(self._date_orders.values())
        written = [Written(name, None, order) for name, order in self._date_orders.items()]
        for name in (name for name in self._surveys if self._types[name] == "number"):
            symbol, own = self._symbol(name), self._marks.get(name)
            if symbol or name in self._irregular or own not in (None, self.mark):
                written.append(Written(name, symbol, own))
        return FileFormat(
            separator=self._grid.separator,
            decimal=self.mark if has_marks else None,
            date_order=orders.pop() if len(orders) == 1 else None,
            missing=tuple(self._file.missing),
            percents=tuple(name for name, survey in self._surveys.items() if survey.has_percents),
            written=tuple(written),
            codes=tuple(self._codes),
            styles=self._styles,
        )

    @property
    def as_typed(self) -> set[str]:
        """The columns that an output keeps as text, since values would lose a unit or a cell."""
        return {name for name in self._irregular if not self._surveys[name].holds_only(*NUMBERS)}

    def finished(self, table: pl.DataFrame) -> pl.DataFrame:
        """Turn the converted columns that stayed text, for their stray cells, into values."""
        for cells in self._mixed.values():
            record(*why_not_amounts(cells))
        return table.with_columns(
            irregular.to_values(replace(column, notation=self._marks.get(name)), table[name])
            for name, column in self._irregular.items()
            if name in self._with_strays
        )

    def convert(self, chunk: Chunk, whole: bool = False, names: Sequence[str] = ()) -> pl.DataFrame:
        """Return a chunk's typed columns, or only the named ones.

        If the chunk is the `whole` table, the numbers that the survey parsed are reused.
        """
        names = names or list(self._expected)
        columns = each_column(partial(self._column, whole=whole), names, chunk)
        return pl.DataFrame(dict(zip(names, columns, strict=True)))

    def _column(self, name: str, chunk: Chunk, whole: bool) -> pl.Series:
        converter, cells = self._converters[name], self._file.cells(name, chunk)
        try:
            if isinstance(converter, Numbers):
                column = converter(cells, self._parsed_numbers(name, chunk, whole))
            else:
                column = converter(self._file.text(name, chunk) if name in self._shapes else cells)
            has_signs = name in self._surveys and self._surveys[name].has_percents
            had_signs = name in self._trained_percents
            is_checked = not (self._expected[name].is_optional or self._options.as_is)
            if (has_signs or had_signs) and is_checked and column.dtype.is_numeric():
                largest = self._expected[name].largest_proportion
                check_percents(cells, column, has_signs, had_signs, largest)
        except BadCell as bad:
            example = Example(chunk.first_row + bad.position, bad.cell)
            if bad.fault:
                raise cell_error(self._grid, name, example, bad.fault) from None
            raise self._misfit(name, example) from None
        return column

    def _parsed_numbers(self, name: str, chunk: Chunk, whole: bool) -> pl.Series | None:
        """Return the numbers that a spreadsheet stored or the survey parsed, if there are any."""
        if (stored := self._file.stored(name, chunk)) is not None:
            return stored
        is_parsed = whole and self._surveys[name].parsed_mark in (None, self._mark_of(name))
        return self._surveys[name].parsed if is_parsed else None

    def _all_surveys(self) -> dict[str, Survey]:
        """Survey the other columns too, since they may show the decimal mark or the date order."""
        others = [name for name in self._file.keys if name not in self._expected]
        if others and self._other_surveys is None:
            self._other_surveys = self._file.survey(others)[0]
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
        # A column of numbers or dates with stray cells is text until `_irregular_column` judges it.
        fits = survey.holds_only(*_FORMS[best]) or best == "duration"
        if dtype != pl.Categorical and survey.mostly(count) and fits:
            return "text" if best == "number" and self._holds_codes(name) else best
        is_boolean = dtype != pl.Categorical and survey.count("boolean") == survey.filled > 0
        return "boolean" if is_boolean else "text"

    def _irregular_column(self, name: str) -> Column | None:
        """Return the column that `vecinos.data` makes of cells with units, or of stray ones."""
        expected, survey, found = self._expected[name], self._surveys[name], self._types[name]
        if self._dtypes[name] == pl.Boolean or irregular.is_regular(found, survey, expected.column):
            return None
        if expected.type is not None or found in ("duration", "boolean"):
            return expected.column
        has_levels = self._dtypes[name] == pl.Categorical and not expected.is_quantity
        if has_levels or not (survey.has_digits or survey.count(*NUMBERS)):
            return None
        if (cells := irregular.counted_cells(name, self._words_in(name))) is None:
            return None
        column = irregular.column_of(cells, expected, survey)
        if column is None and (text := numbers_in(cells)) and text.mixes_units:
            self._mixed[name], self._types[name] = cells, "text"
        return column

    def _words_in(self, name: str) -> pl.DataFrame:
        known = self._word_counts
        return known[name] if name in known else self._file.count_words([name])[name]

    def _style(self, name: str, chunk: Chunk) -> Style | None:
        """Return how a column was written, unless it holds labels or a model knows it already."""
        holds, expected = self._types[name], self._expected[name]
        if holds in ("text", "ordered") or expected.column or expected.is_optional:
            return None
        notation = self._date_orders.get(name) if holds == "date" else self._mark_of(name)
        most = min(_CELLS_FOR_STYLES // len(self._expected) + 2, MOST_SAMPLED)
        return column_style(self._grid, chunk, self._file.keys[name], holds, notation, most)

    def _symbol(self, name: str) -> str | None:
        column = self._irregular.get(name)
        return column.symbol if column else irregular.sign_of(self._surveys[name])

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
        for chunk in self._file.chunks():
            words = tidy_all(as_words(self._file.cells(name, chunk))).drop_nulls()
            if words.str.contains("^-[0-9]|[.,][0-9]*[1-9]").any():
                return False
            longest = max([longest, *words.head(20)], key=len)
        return is_code_name(name, len(longest))

    def _numbers_of(self, chunk: Chunk) -> np.ndarray:
        """Return the columns that are mostly numbers, with NaN for any other cell."""
        columns = [np.full(chunk.cells.height, np.nan)]
        for name in self._expected:
            cells, survey = self._file.cells(name, chunk), self._surveys.get(name)
            if cells.dtype.is_numeric():
                columns.append(cells.cast(pl.Float64).to_numpy())
            elif name in self._shapes:
                text, symbol = self._file.text(name, chunk), self._symbol(name)
                columns.append(irregular.to_numbers(symbol, self._mark_of(name), text).to_numpy())
            elif survey and 2 * survey.count(*NUMBERS) > survey.filled:
                convert = Numbers(self._mark_of(name), pl.Float64).lenient
                columns.append(convert(cells, self._file.stored(name, chunk)).to_numpy())
        return np.column_stack(columns)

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
            return self._irregular_converter(name, self._shapes[name])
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
        numbers = pl.concat(convert(self._file.cells(name, chunk)) for chunk in self._file.chunks())
        if numbers.count() and numbers.is_between(*EXCEL_SERIALS).all():
            record(
                Notice("maybe_serials", "read_as", (name,), cells=(numbers.cast(pl.Int64).min(),))
            )

    def _irregular_converter(self, name: str, shapes: irregular.Shapes) -> Converter:
        symbol, mark = self._symbol(name), self._mark_of(name)
        strays = shapes.text.reading(symbol, mark).strays
        if self._expected[name].is_target:
            strays = {at: kind for at, kind in strays.items() if kind != "error_markers"}
            for at in (at for at, kind in strays.items() if kind != "unknown_units"):
                raise self._misfit(name, shapes.examples[at])
        if strays:
            self._with_strays.add(name)
            return partial(irregular.to_settled_text, mark)
        return partial(irregular.to_numbers, symbol, mark)

    def _date_converter(self, name: str, survey: Survey) -> Converter:
        column, trained = self._expected[name].column, self._trained
        trained_order = (
            ((column.notation if column else None) or trained.date_order) if trained else None
        )
        order = self._options.date_order or date_order(
            self._grid, name, survey, self._all_surveys, trained_order
        )
        if survey.far_date and not self._expected[name].is_optional:
            record(Notice("two_digit_year", "read_as", (name,), cells=(survey.far_date,)))
        if survey.count("dmy", "mdy", "either date"):
            self._date_orders[name] = order
        if name in self._irregular:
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
        counts = self._words_in(name)
        self._word_counts.pop(name, None)
        if self._expected[name].keeps_case and irregular.needs_declaring(name, counts):
            self._codes.append(name)
        if survey and counts["word"].is_in(MISSING_TEXT).all():
            return Numbers(self.mark, pl.Float64)
        if survey and self._dtypes[name] == pl.String and name not in self._mixed:
            converters.report_doubtful_categories(name, survey, counts["word"])
        if survey and name in self._grid.lost_orders:
            record(Notice("lost_order", "read_as", (name,)))
        changes = converters.respellings(name, counts, self._expected[name])
        return partial(converters.to_words, changes)

    def _misfit(self, name: str, example: Example) -> VecinosError:
        """Say why a cell does not fit its column, and what to do about it."""
        expected, cell = self._expected[name], example.cell
        fault = _NOT_OF_TYPE.get(self._types[name], N_("which is not a number"))
        remedies: list[str] = [N_("fix it")]
        answers = []
        if name in self._shapes and (symbol := self._symbol(name)):
            fault = N_("which is not a number in {symbol}", symbol=symbol)
        if len(cell) <= 60 and (cell.startswith("#") or not any(map(str.isdigit, cell))):
            answers.append(Answer(N_("It means that the value is missing"), {"na": [cell]}))
            remedies.append(
                N_("or pass {option} if it means missing", option=answers[-1].spelled())
            )
        if expected.is_closed:
            fault = N_(
                "which is not one of its ordered levels ({levels})",
                levels=listing(expected.levels or ()),
            )
            remedies.append(
                N_("or add it to {option}", option=spelled("column_types", "--ordinal"))
            )
        elif expected.type is None and not expected.is_quantity:
            answers.append(as_categories(name))
            remedies.append(
                N_("or pass {option} if the column holds categories", option=answers[-1].spelled())
            )
        if (
            name not in self._shapes
            and self._types[name] == "number"
            and spellings.marks_that_fit(cell)
        ):
            fault = N_(
                "which is not a number with the decimal mark {mark!r}", mark=self._mark_of(name)
            )
            remedies, answers = remedies[:1], []
        complaint = join("; ", [fault, join(", ", remedies)])
        question = (
            N_("What does {cell!r} mean in column {name!r}?", cell=cell[:60], name=name)
            if answers
            else None
        )
        return cell_error(self._grid, name, example, complaint, question, answers)
