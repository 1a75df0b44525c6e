"""Counting what the cells of a text column look like, over any number of chunks."""

from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from vecinos.readers import dates, numbers
from vecinos.readers.text import BOOLEANS, MISSING_NUMBERS, tidy_all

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
    "boolean",
    "failure",  # #DIV/0!
    "word",
]
NUMBERS: tuple[Form, ...] = ("integer", "code", "number", ".", ",", "either .", "either ,")
DATES: tuple[Form, ...] = ("date", "dmy", "mdy", "either date")
_PEEK = 20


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
    parsed: pl.Series | None = None

    def count(self, *forms: Form) -> int:
        return sum(self.counts.get(form, 0) for form in forms)

    def first(self, *forms: Form) -> Example | None:
        return min((self.examples[form] for form in forms if form in self.examples), default=None)

    @property
    def filled(self) -> int:
        """Cells that say what the column is; a failed formula does not."""
        return sum(self.counts.values()) - self.count("failure")

    def add(self, cells: pl.Series, first_row: int, stored: pl.Series | None = None) -> None:
        if stored is not None:
            is_stored = stored.is_not_null()
            for form, these in zip(("integer", "number"), _by_wholeness(stored), strict=True):
                if len(rows := these.arg_true()):
                    self._record(form, len(rows), Example(first_row + rows[0], cells[rows[0]]))
            cells = cells.set(is_stored, None)
        self.parsed = self._add_bare_numbers(cells, first_row)
        if self.parsed is None:
            self._add_any(cells, cells.is_not_null(), first_row)
        elif self.parsed.null_count() > cells.null_count():
            self._add_any(cells, cells.is_not_null() & self.parsed.is_null(), first_row)

    def _record(self, form: Form, count: int, example: Example) -> None:
        self.counts[form] = self.count(form) + count
        self.examples[form] = min(example, self.examples.get(form, example))

    def _add_bare_numbers(self, cells: pl.Series, first_row: int) -> pl.Series | None:
        """The fast path: the first cells suggest a cast, and what passes it needs no pattern."""
        peek = [(at, cell) for at, cell in enumerate(cells.head(_PEEK).to_list()) if cell]
        for at, cell in peek:
            # One cell that proves the decimal mark settles every other bare number.
            if not cell.isdigit() and (mark := numbers.marks_that_fit(cell)) in (".", ","):
                values = numbers.plain_numbers(cells, mark)
                form: Form = "." if mark == "." else ","
                self._record(form, values.count(), Example(first_row + at, cell))
                return values
        if not any(cell.isdigit() for _, cell in peek):
            return None
        values = cells.cast(pl.Int64, strict=False)
        padded = cells.str.starts_with("0") & (cells.str.len_bytes() > 1)
        if padded.any():
            values = values.set(padded.fill_null(False), None)
        if count := values.count():
            at = values.is_not_null().arg_max() or 0 if values[0] is None else 0
            self._record("integer", count, Example(first_row + at, cells[at]))
        return values

    def _add_any(self, cells: pl.Series, wanted: pl.Series, first_row: int) -> None:
        rows = pl.DataFrame({"cell": cells.filter(wanted), "row": wanted.arg_true()})
        found = rows.group_by("cell").agg(pl.col("row").min(), count=pl.len())
        found = found.with_columns(tidy_all(found["cell"]))
        found = found.filter(~_CELL.str.to_lowercase().is_in(MISSING_NUMBERS))
        if found.is_empty():
            return
        found = found.with_columns(form=self._forms(found["cell"]))
        totals = found.group_by("form").agg(
            pl.col("count").sum(), pl.col("row").min(), _CELL.get(pl.col("row").arg_min())
        )
        for form, count, row, cell in totals.iter_rows():
            self._record(form, count, Example(first_row + row, cell))

    def _forms(self, cells: pl.Series) -> pl.Series:
        table = cells.to_frame()
        rules: list[tuple[pl.Expr, Form]] = [
            (_CELL.str.to_lowercase().is_in(list(BOOLEANS)), "boolean"),
            (_CELL.str.contains(r"^#(?:[A-Z¡¿/0]+[!?])$"), "failure"),
        ]
        if cells.str.contains("[0-9]|^[-+]?(?i:inf)").any():
            rules += _number_rules()
            if cells.str.contains(dates.PATTERN).any():
                table = table.hstack(dates.parse_dates(cells))
                instant = pl.coalesce("dmy", "mdy")
                self.has_times |= table.select((instant != instant.dt.truncate("1d")).any()).item()
                rules += _DATE_RULES
        forms = [pl.when(test).then(pl.lit(form)) for test, form in rules]
        return table.select(pl.coalesce(*forms, pl.lit("word"))).to_series()


_CELL = pl.col("cell")
_DATE_RULES: list[tuple[pl.Expr, Form]] = [
    (pl.col("dmy") == pl.col("mdy"), "date"),
    (pl.col("dmy") != pl.col("mdy"), "either date"),
    (pl.col("dmy").is_not_null(), "dmy"),
    (pl.col("mdy").is_not_null(), "mdy"),
]


def _number_rules() -> list[tuple[pl.Expr, Form]]:
    point, comma = (_CELL.str.contains(numbers.PATTERNS[mark]) for mark in ".,")
    is_integer = _CELL.cast(pl.Int64, strict=False).is_not_null()
    return [
        (_CELL.str.contains("^0[0-9]+$") | (_CELL.str.contains("^[0-9]+$") & ~is_integer), "code"),
        (is_integer, "integer"),
        (point & comma & _CELL.str.contains(r"[0-9]\.[0-9]"), "either ."),
        (point & comma & _CELL.str.contains(",", literal=True), "either ,"),
        (point & comma, "number"),
        (point, "."),
        (comma, ","),
    ]


def _by_wholeness(stored: pl.Series) -> tuple[pl.Series, pl.Series]:
    whole = (stored == stored.floor()) & (stored.abs() < 1e15)
    return whole.fill_null(False), (~whole).fill_null(False)
