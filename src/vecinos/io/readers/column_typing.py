"""The one step that types columns: survey every row, decide, and only then convert."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import TypeVar

import polars as pl

from vecinos.data.schema import FileFormat
from vecinos.errors import VecinosError, listing, notice, spelled
from vecinos.io.readers import conventions, extra_rows, text
from vecinos.io.readers.conventions import cell_error
from vecinos.io.readers.converters import (
    BadCell,
    Converter,
    Dates,
    Durations,
    Numbers,
    Stored,
    Words,
)
from vecinos.io.readers.doubts import doubt_categories
from vecinos.io.readers.expectations import Expectation, Expected
from vecinos.io.readers.grid import Chunk, Grid
from vecinos.io.readers.numbers import marks_that_fit, same_number
from vecinos.io.readers.options import ReadOptions, option, type_option
from vecinos.io.readers.percents import Percents
from vecinos.io.readers.spellings import Spellings
from vecinos.io.readers.survey import DATES, NUMBERS, Example, Survey

_Result = TypeVar("_Result")


class Typing:
    """How the `expected` columns of a file are read. `chunks` is called once for each pass.

    `keys` maps every name of the file to its column in a chunk. A `harmless` column gives no
    error and no notice: where it cannot be typed, it stays text.
    """

    def __init__(
        self,
        grid: Grid,
        chunks: Callable[[], Iterable[Chunk]],
        keys: Mapping[str, str],
        expected: Mapping[str, Expectation],
        harmless: set[str],
        options: ReadOptions,
        trained: FileFormat,
    ) -> None:
        self._missing = [*options.missing_markers, *trained.missing]
        self._trained = trained if trained.separator == grid.separator else FileFormat()
        self._grid, self._chunks, self._keys = grid, chunks, keys
        self._expected, self._harmless, self._options = expected, harmless, options
        self._surveys, first, last = self._survey([n for n in expected if not expected[n].is_text])
        self._dtypes = {name: last.cells[keys[name]].dtype for name in expected}
        used = {name: s for name, s in self._surveys.items() if name not in harmless}
        if grid.typed_by_hand:
            extra_rows.refuse_units_row(grid, used)
        self._kinds = {name: self._kind(name) for name in expected}
        self.mark = options.decimal or self._decimal_mark(used)
        if grid.typed_by_hand:
            extra_rows.refuse_total_rows(grid, first, last, chunks, self._numbers_of)
        self._percents = Percents(grid, keys, self._surveys, expected, trained.percents)
        self._spellings = self._count_spellings()
        self.converters = {name: self._converter(name) for name in expected}

    def file_format(self) -> FileFormat:
        """What this file shows of how it was written, or was said about it."""
        shown = conventions.witness(self._surveys, ".", ",", "either .", "either ,")
        orders = {
            converter.order
            for name, converter in self.converters.items()
            if isinstance(converter, Dates)
            and self._surveys[name].count("dmy", "mdy", "either date")
        }
        order = orders.pop() if len(orders) == 1 else None
        percents = tuple(filter(self._percents.shown_in, self._expected))
        return FileFormat(
            self._grid.separator,
            self.mark if shown else None,
            order,
            tuple(self._missing),
            percents,
        )

    def convert(
        self, chunk: Chunk, whole: bool = False, names: list[str] | None = None
    ) -> pl.DataFrame:
        """The typed columns, or the named ones. Of the `whole` table, much is parsed already."""

        def attempt(name: str) -> pl.Series | BadCell:
            try:
                return self._column(name, chunk, whole)
            except BadCell as bad:
                return bad

        names, typed = names or list(self._expected), {}
        for name, column in zip(names, _each(attempt, names, chunk), strict=True):
            if isinstance(column, BadCell):
                example = Example(chunk.first_row + column.position, column.cell)
                raise self._misfit(name, example, self.converters[name].noun)
            if column.dtype.is_numeric() and name not in self._harmless:
                self._percents.check(name, chunk, column)
            typed[name] = column
        return pl.DataFrame(typed)

    def _column(self, name: str, chunk: Chunk, whole: bool) -> pl.Series:
        converter, cells = self.converters[name], self._cells(name, chunk)
        if isinstance(converter, Numbers):
            if cells.dtype != pl.String:
                return Numbers(".", converter.dtype, True)(text.as_words(cells))
            return converter(cells, self._known(name, chunk, whole))
        if isinstance(converter, Stored) and cells.dtype.is_numeric():
            cells = self._grid.as_shown(cells, chunk.first_row)
        return converter(cells)

    def _known(self, name: str, chunk: Chunk, whole: bool) -> pl.Series | None:
        """Numbers that need no parsing: those a spreadsheet stored, or the survey's."""
        if (stored := chunk.stored.get(self._keys[name])) is not None:
            return stored.set(self._cells(name, chunk).is_null(), None)
        survey = self._surveys[name]
        return survey.parsed if whole and survey.parsed_mark in (None, self.mark) else None

    def _cells(self, name: str, chunk: Chunk) -> pl.Series:
        """A column, with the user's own missing markers emptied."""
        cells = chunk.cells[self._keys[name]]
        keeps_order = self._expected.get(name, Expectation()).kind == "anything"
        if cells.dtype == pl.Categorical or (cells.dtype == pl.Enum and not keeps_order):
            cells = cells.cast(pl.String)
        if self._missing and _is_simple(cells.dtype):
            words = text.tidy_all(text.as_words(cells))
            marked = words.is_in(self._missing)
            for pattern in filter(
                None, (same_number(m, self._grid.separator) for m in self._missing)
            ):
                marked |= words.str.contains(pattern)
            cells = pl.select(pl.when(~marked).then(cells)).to_series()
        return cells

    def _survey(self, names: list[str]) -> tuple[dict[str, Survey], Chunk, Chunk]:
        """Also the first row, and the last chunk."""
        surveys: dict[str, Survey] = {}
        first = chunk = None

        def add(name: str) -> None:
            assert chunk is not None
            if (cells := self._cells(name, chunk)).dtype == pl.String:
                stored = chunk.stored.get(self._keys[name])
                stored = None if stored is None else stored.set(cells.is_null(), None)
                surveys.setdefault(name, Survey()).add(cells, chunk.first_row, stored)

        for chunk in self._chunks():
            _each(add, names if chunk.cells.height else [], chunk)
            first = first or chunk.rows(0, 1)
        if first is None or chunk is None or chunk.cells.is_empty():
            raise VecinosError(f"{self._grid.label} is empty: it has column names but no rows")
        return {name: surveys[name] for name in names if name in surveys}, first, chunk

    @cached_property
    def _all_surveys(self) -> dict[str, Survey]:
        """The columns that nobody asked for may still show the file's conventions."""
        others = [name for name in self._keys if name not in self._expected]
        return self._surveys | (self._survey(others)[0] if others else {})

    def _kind(self, name: str) -> Expected:
        """What a column is: as expected, or else what its cells show."""
        kind, survey, dtype = self._expected[name].kind, self._surveys.get(name), self._dtypes[name]
        if kind not in ("anything", "quantity"):
            return kind
        if survey is None:
            if kind == "quantity":
                return "anything" if dtype.is_temporal() else "zero or one"
            is_code = dtype.is_numeric() and self._holds_codes(name)
            return "text" if is_code else kind
        numbers, dates = survey.count(*NUMBERS), survey.count(*DATES)
        if kind == "quantity" and survey.count("duration") > max(numbers, dates):
            return "duration"
        if kind == "quantity":
            return "date" if dates > numbers else "zero or one" if not numbers else "number"
        if dtype == pl.Categorical:
            return "text"
        if survey.mostly(numbers):
            return "text" if self._holds_codes(name) else "number"
        if survey.mostly(dates):
            return "date"
        if survey.mostly(survey.count("duration")):
            return "duration"
        if survey.count("boolean") == survey.filled > 0:
            return "boolean"
        return "text"

    def _holds_codes(self, name: str) -> bool:
        survey = self._surveys.get(name)
        if survey and (code := survey.first("code")):
            if survey.count("code", "integer") < survey.count(*NUMBERS):
                return False
            rare = survey.count("code") < survey.filled / 10
            if rare and name not in self._harmless and not text.is_code_name(name, code.cell):
                notice(
                    f"column {name!r} is read as codes, since it holds {code.cell!r}; "
                    f"if they are numbers, pass {type_option(name, 'numeric')}"
                )
            return True
        if not text.is_code_name(name, "00000"):
            return False
        example = ""
        for chunk in self._chunks():
            words = text.tidy_all(text.as_words(self._cells(name, chunk))).drop_nulls()
            if words.str.contains("^-[0-9]|[.,][0-9]*[1-9]").any():
                return False
            example = max([example, *words.head(20)], key=len)
        return text.is_code_name(name, example)

    def _decimal_mark(self, used: Mapping[str, Survey]) -> str:
        numeric = {n: s for n, s in used.items() if self._kinds[n] in ("number", "zero or one")}
        others = {}
        doubtful = conventions.witness(numeric, "either .", "either ,")
        # The mark of a file of whole numbers still matters to whoever writes in its dialect.
        if not conventions.witness(numeric, ".", ",") and (
            doubtful or self._grid.separator not in (",", None)
        ):
            others = {
                name: survey
                for name, survey in self._all_surveys.items()
                if survey.mostly(survey.count(*NUMBERS))
            }
        return conventions.decimal_mark(self._grid, numeric, others, self._trained.decimal)

    def _numbers_of(self, chunk: Chunk) -> list[pl.Series]:
        """The columns that are mostly numbers, with null for any other cell."""
        columns = []
        for name in self._expected:
            cells, survey = self._cells(name, chunk).alias(name), self._surveys.get(name)
            if cells.dtype.is_numeric():
                columns.append(cells)
            elif survey and 2 * survey.count(*NUMBERS) > survey.filled:
                known = self._known(name, chunk, whole=False)
                columns.append(Numbers(self.mark, pl.Float64).lenient(cells, known).alias(name))
        return columns

    def _count_spellings(self) -> dict[str, Spellings]:
        """The distinct words of the text columns whose reading depends on them."""
        counts: dict[str, Spellings] = {}
        for name, kind in self._kinds.items():
            expected = self._expected[name]
            if kind in ("text", "name", "ordered") and not _is_simple(self._dtypes[name]):
                raise VecinosError(
                    f"{self._grid.label}: column {name!r} holds {self._dtypes[name]}, not labels"
                )
            if (kind == "text" and expected.levels is None and name not in self._harmless) or (
                kind == "ordered" and not expected.closed
            ):
                counts[name] = Spellings()
        for chunk in self._chunks() if counts else ():
            for name, spellings in counts.items():
                spellings.add(self._cells(name, chunk))
        return counts

    def _converter(self, name: str) -> Converter:
        kind, survey, dtype = self._kinds[name], self._surveys.get(name), self._dtypes[name]
        if kind == "name" or (kind == "text" and name in self._harmless):
            return Words(dict.fromkeys(text.MISSING_TEXT))
        if kind in ("text", "ordered"):
            return self._words(name)
        if survey is None:
            return self._stored(name, kind, dtype)
        if name in self._harmless and not self._is_plain(survey):
            return Words(dict.fromkeys(text.MISSING_TEXT))
        if kind == "date":
            return self._dates(name, survey)
        if kind == "duration":
            return Durations()
        if kind == "boolean":
            return Numbers(self.mark, pl.Boolean, answers=True)
        whole = survey.count("integer") == survey.count(*NUMBERS) and survey.filled
        return Numbers(self.mark, pl.Int64 if whole else pl.Float64, kind == "zero or one")

    def _stored(self, name: str, kind: Expected, dtype: pl.DataType) -> Converter:
        """A column that came with a type, which must be one that was expected."""
        temporal = {"date": (pl.Date, pl.Datetime), "duration": (pl.Duration, pl.Time)}
        if kind == "anything" or dtype == pl.Null or dtype in temporal.get(kind, ()):
            return Stored()
        if kind not in temporal and (dtype.is_numeric() or dtype == pl.Boolean):
            if kind == "boolean":
                return Numbers(".", pl.Boolean)
            return Numbers(".", pl.Int64) if dtype == pl.Boolean else Stored()
        for chunk in self._chunks():
            cells = self._cells(name, chunk)
            if len(filled := cells.is_not_null().arg_true()):
                example = Example(chunk.first_row + filled[0], str(cells[filled[0]]))
                raise self._misfit(name, example, f"a {kind}" if kind in temporal else "a number")
        return Stored()

    def _dates(self, name: str, survey: Survey) -> Converter:
        undecided = survey.count("either date") and not survey.count("dmy", "mdy")
        order = self._options.date_order or conventions.date_order(
            self._grid,
            name,
            survey,
            self._all_surveys if undecided else {},
            self._trained.date_order,
        )
        if survey.far_date and name not in self._harmless:
            notice(
                f"column {name!r}: the year of {survey.far_date!r} is read as 20xx, as is any from "
                "00 to "
                "68; if it is 19xx, write the years in full"
            )
        return Dates(order, survey.has_times)

    def _is_plain(self, survey: Survey) -> bool:
        """Whether a column converts with no error and no guess."""
        forms = {form for form in survey.counts if survey.count(form)}
        numbers = {"integer", "number", self.mark}
        if self._options.decimal or self.mark in forms:
            numbers |= {"either .", "either ,"}
        elif self._grid.separator == "," and self.mark == ".":
            numbers.add("either .")
        order = self._options.date_order or ("dmy" if "dmy" in forms else "mdy")
        dates = {"date", order, "either date"} if order in forms else {"date"}
        return forms <= numbers or forms <= dates or forms in ({"boolean"}, {"duration"})

    def _words(self, name: str) -> Converter:
        expected, spellings = self._expected[name], self._spellings.get(name) or Spellings()
        if expected.levels is not None:
            levels = text.Levels(expected.levels)
            # A category that training never saw has no rank, so its column stays plain text.
            ranked = set(map(levels.spelling, spellings.words)) <= {None, *levels.names}
            order = tuple(levels.names) if expected.kind == "ordered" and ranked else None
            return Words(levels=levels, order=order)

        missing = spellings.missing_markers()
        if expected.kind == "anything" and name in self._surveys:
            if len(missing) == len(spellings.words):
                return Numbers(self.mark, pl.Float64)
            if self._dtypes[name] == pl.String:
                doubt_categories(name, self._surveys[name], spellings)
            if name in self._grid.lost_orders:
                notice(
                    f"column {name!r} was ordered in pandas, but is read as plain categories; "
                    f"give its levels in order with {spelled('column_types', '--ordinal')}"
                )
        if "NA" in missing and spellings.stand_beside_codes():
            missing.remove("NA")
            notice(
                f"column {name!r}: 'NA' is read as a category, like the codes beside it; "
                f"if it means missing, pass {option('na', 'NA')}"
            )
        if merged := spellings.merged():
            notice(
                f"column {name!r}: merged spellings that differ only in letter case, reading "
                f"{listing(sorted(merged), 4)} as {listing(map(merged.get, sorted(merged)), 4)}"
            )
        return Words({**merged, **dict.fromkeys(missing)}, is_tidy=spellings.is_tidy)

    def _misfit(self, name: str, example: Example, noun: str) -> VecinosError:
        expected = self._expected[name]
        remedy = f"fix it, or pass {option('na', example.cell[:60])} if it means missing"
        if expected.closed:
            noun += f" ({listing(expected.levels or ())})"
            remedy += f", or add it to {spelled('column_types', '--ordinal')}"
        elif expected.kind == "anything":
            remedy += f", or {type_option(name, 'nominal')} if the column holds categories"
        if self._kinds[name] == "number" and marks_that_fit(example.cell):
            noun += f" with the decimal mark {self.mark!r}"
            remedy = f"fix it, or pass {option('decimal', ',' if self.mark == '.' else '.')}"
        return cell_error(self._grid, name, example, f"which is not {noun}; {remedy}")


def _is_simple(dtype: pl.DataType) -> bool:
    return not (dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration))


def _each(work: Callable[[str], _Result], names: list[str], chunk: Chunk) -> list[_Result]:
    """Columns are independent and polars frees the interpreter, so long ones share the cores."""
    if chunk.cells.height < 20_000:
        return [work(name) for name in names]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, names))
