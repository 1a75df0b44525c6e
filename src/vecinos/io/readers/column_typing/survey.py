"""Counting what a file's cells look like."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from vecinos.data.tables.dates import ANY_DATE, parse_dates
from vecinos.data.tables.spelling import BOOLEANS
from vecinos.data.tables.strays import ERROR_MARKER, MISSING_NUMBERS
from vecinos.errors import Answer, VecinosError
from vecinos.io.readers import spellings
from vecinos.io.readers.grid import Grid
from vecinos.io.readers.spellings import ANY_NUMBER, DURATION, NUMBER, SIGNS
from vecinos.phrase import N_, Phrase

Form = Literal[
    "integer",  # 12
    "code",  # 08001, or more digits than an integer holds
    "number",  # 1e3, $12: the same under either decimal mark
    ".",  # 1.5, 1,234.5: a number under this decimal mark only
    ",",
    "either .",  # 12.500: a different number under each
    "either ,",
    "date",  # 2024-01-31: the same in either order
    "dmy",  # 31/01/2024: a date in this order only
    "mdy",
    "either date",  # 01/02/2024
    "duration",  # 08:30
    "boolean",
    "failure",  # #DIV/0!
    "word",
]
EITHER_MARK: tuple[Form, ...] = ("either .", "either ,")
NUMBERS: tuple[Form, ...] = ("integer", "code", "number", ".", ",", *EITHER_MARK)
DATES: tuple[Form, ...] = ("date", "dmy", "mdy", "either date")
_LEAST_PROPORTION = 0.9  # A column takes a type if this proportion of its cells have it.
_FAR_YEAR = 2040
# The fast path looks at the first few cells, and at some more that are spread over the rest.
_N_FIRST_CELLS, _N_SPREAD_CELLS = 20, 300
_CELL = pl.col("cell")


@dataclass(frozen=True, order=True)
class Example:
    row: int
    cell: str


@dataclass
class Survey:
    """How many cells have each form, with an example of each. Missing cells are not counted.

    `parsed` keeps the bare numbers of the last chunk, so that they need not be parsed twice.
    """

    counts: dict[Form, int] = field(default_factory=dict)
    examples: dict[Form, Example] = field(default_factory=dict)
    has_times: bool = False
    has_percents: bool = False
    has_digits: bool = False  # Some cell that is not a bare number has a digit.
    signed: dict[str, str] = field(default_factory=dict)  # a number with each currency, or with %
    far_date: object = None  # a cell whose two-digit year is read as far in the future
    parsed: pl.Series | None = None
    parsed_mark: str | None = None

    def count(self, *forms: Form) -> int:
        return sum(self.counts.get(form, 0) for form in forms)

    def first(self, *forms: Form) -> Example | None:
        return min((self.examples[form] for form in forms if form in self.examples), default=None)

    @property
    def filled(self) -> int:
        """The number of filled cells, less failed formulas, which do not show a column's type."""
        return sum(self.counts.values()) - self.count("failure")

    def holds_only(self, *forms: Form) -> bool:
        return self.count(*forms) == sum(self.counts.values())

    def mostly(self, count: int) -> bool:
        """Return whether `count` cells of one type are enough to give the column that type."""
        return count > 0 and count / self.filled >= _LEAST_PROPORTION

    def add(self, cells: pl.Series, first_row: int, stored: pl.Series | None = None) -> None:
        """Count the cells of one chunk. `stored` has the numbers behind them, as in `Chunk`."""
        if stored is not None:
            is_stored = stored.is_not_null()
            if len(rows := is_stored.arg_true()):
                if cells.gather(rows).str.contains("[0-9]%$").any():
                    self.has_percents, self.signed["%"] = True, "1%"
                is_whole = spellings.whole_as_integers(stored).dtype.is_integer()
                example = Example(first_row + rows[0], cells[rows[0]])
                self.record("integer" if is_whole else "number", len(rows), example)
            cells = cells.set(is_stored, None)
        self.parsed = self.parsed_mark = None
        rest = self._add_bare_numbers(cells, first_row)
        if rest is not None and rest.any():
            self._add_any(cells, rest, first_row)

    def record(self, form: Form, count: int, example: Example) -> None:
        self.counts[form] = self.count(form) + count
        self.examples[form] = min(example, self.examples.get(form, example))

    def _add_bare_numbers(self, cells: pl.Series, first_row: int) -> pl.Series | None:
        """Count plain numbers by casting them, which is much faster than matching patterns.

        Returns which cells are still to be counted, if any.
        """
        form, example = _likely_form(cells)
        if form == "word":
            return cells.is_not_null()
        if form == "integer":
            counted = self.parsed = cells.cast(pl.Int64, strict=False)
            padded = cells.str.starts_with("0") & (cells.str.len_bytes() > 1)
            if padded.any():
                counted = self.parsed = counted.set(padded.fill_null(False), None)
        else:
            # If one cell proves the decimal mark, every plain number is counted under that mark.
            self.parsed_mark = mark = form[-1]
            counted = self.parsed = spellings.plain_numbers(cells, mark)
            if form != mark:
                is_ambiguous = cells.str.contains(f"^-?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}$")
                counted = counted.set(~is_ambiguous.fill_null(False), None)
        self.record(form, counted.count(), Example(first_row + example.row, example.cell))
        if counted.null_count() == cells.null_count():
            return None
        return cells.is_not_null() & counted.is_null()

    def _add_any(self, cells: pl.Series, wanted: pl.Series, first_row: int) -> None:
        """Count the `wanted` cells by matching patterns, once for each distinct cell."""
        rows = pl.DataFrame({"cell": cells.filter(wanted), "row": wanted.arg_true()})
        found = rows.group_by("cell").agg(pl.col("row").min(), count=pl.len())
        found = found.with_columns(spellings.tidy_all(found["cell"]))
        found = found.filter(~_CELL.str.to_lowercase().is_in(MISSING_NUMBERS))
        if found.is_empty():
            return
        self.has_percents |= found["cell"].str.contains("%", literal=True).any()
        found = found.with_columns(form=self._forms(found["cell"]))
        numbers = found["cell"].filter(found["form"].is_in(NUMBERS)) if self.has_digits else None
        if numbers is not None and len(signed := numbers.filter(numbers.str.contains(SIGNS))):
            signs = signed.str.replace_all("[0-9., ]", "")
            first = signs.is_first_distinct()
            self.signed.update(zip(signs.filter(first), signed.filter(first), strict=True))
        totals = found.group_by("form").agg(
            pl.col("count").sum(), pl.col("row").min(), _CELL.get(pl.col("row").arg_min())
        )
        for form, count, row, cell in totals.iter_rows():
            self.record(form, count, Example(first_row + row, cell))

    def _forms(self, cells: pl.Series) -> pl.Series:
        """Return the form of each cell, which is that of the first rule that it passes."""
        table = cells.to_frame()
        rules: dict[Form, pl.Expr] = {
            "boolean": _CELL.str.to_lowercase().is_in(list(BOOLEANS)),
            "failure": _CELL.str.contains(ERROR_MARKER),
        }
        if cells.str.contains("[0-9]|^[-+]?(?i:inf)").any():
            self.has_digits = True
            if cells.str.contains(ANY_NUMBER).any():
                rules |= _number_rules()
            rules["duration"] = _CELL.str.contains(DURATION)
            if cells.str.contains(ANY_DATE).any():
                table = table.hstack(parse_dates(cells))
                instant = pl.coalesce("dmy", "mdy")
                self.has_times |= table.select((instant != instant.dt.truncate("1d")).any()).item()
                guessed = (instant.dt.year() >= _FAR_YEAR) & ~_CELL.str.contains("[0-9]{4}")
                self.far_date = self.far_date or table.filter(guessed)["cell"].first()
                rules["date"] = pl.col("dmy") == pl.col("mdy")
                rules["either date"] = pl.col("dmy") != pl.col("mdy")
                rules["dmy"] = pl.col("dmy").is_not_null()
                rules["mdy"] = pl.col("mdy").is_not_null()
        forms = [pl.when(test).then(pl.lit(form)) for form, test in rules.items()]
        return table.select(pl.coalesce(*forms, pl.lit("word"))).to_series()


def _number_rules() -> dict[Form, pl.Expr]:
    point, comma = (_CELL.str.contains(NUMBER[mark]) for mark in ".,")
    is_integer = _CELL.cast(pl.Int64, strict=False).is_not_null()
    return {
        "code": _CELL.str.contains("^0[0-9]+$") | (_CELL.str.contains("^[0-9]+$") & ~is_integer),
        "integer": is_integer,
        "either .": point & comma & _CELL.str.contains(r"[0-9]\.[0-9]"),
        "either ,": point & comma & _CELL.str.contains(",", literal=True),
        "number": point & comma,
        ".": point,
        ",": comma,
    }


def _likely_form(cells: pl.Series) -> tuple[Form, Example]:
    """Return the form of number to try casting to, judging by a sample of the cells.

    A cell that proves the decimal mark decides it. With no number at all, the form is "word".
    """
    found: dict[Form, Example] = {}
    step = max(len(cells) // _N_SPREAD_CELLS, _N_FIRST_CELLS)
    for stride, sample in ((1, cells.head(_N_FIRST_CELLS)), (step, cells.gather_every(step))):
        for at, cell in enumerate(sample.to_list()):
            if not cell:
                continue
            if cell.isascii() and cell.isdigit():
                if "integer" not in found and len(cell) < 19 and (cell == "0" or cell[0] != "0"):
                    found["integer"] = Example(at * stride, cell)
            elif (marks := spellings.marks_that_fit(cell)) in (".", ","):
                return "." if marks == "." else ",", Example(at * stride, cell)
            elif marks and cell[-4:-3] in (".", ",") and cell[-3:].isdigit():
                form: Form = "either ." if cell[-4] == "." else "either ,"
                found.setdefault(form, Example(at * stride, cell))
    return min(found.items(), default=("word", Example(0, "")))


Surveys = Mapping[str, Survey]


def as_categories(name: str) -> Answer:
    return Answer(N_("The column holds categories"), {"column_types": {name: "nominal"}})


def cell_error(
    grid: Grid,
    name: str,
    example: Example,
    complaint: str,
    question: Phrase | None = None,
    answers: Sequence[Answer] = (),
) -> VecinosError:
    cell = example.cell if len(example.cell) <= 60 else example.cell[:60] + "..."
    return VecinosError(
        "{label}, {place}: column {name!r} holds {cell!r}, {complaint}",
        label=grid.label,
        place=grid.place(example.row),
        name=name,
        cell=cell,
        complaint=complaint,
        question=question,
        answers=answers,
    )


def first_example(surveys: Surveys, *forms: Form) -> tuple[Example, str] | None:
    """Return the first cell that has one of these forms, with the name of its column."""
    found = ((survey.first(*forms), name) for name, survey in surveys.items())
    return min(((example, name) for example, name in found if example), default=None)
