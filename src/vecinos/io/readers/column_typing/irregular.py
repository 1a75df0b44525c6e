"""Columns with units or stray cells, which `vecinos.data` judges just as it does a frame's text.

A file adds only what a frame cannot know: how to take a cell that has two readings. A column with
stray cells stays text, so that nothing is lost, and such cells are respelled to have one reading.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.number_or_word import DateOrWordColumn, NumberOrWordColumn, numbers_in
from vecinos.data.columns.quantities import DateColumn, NumberColumn, dates_in, mixed_units_error
from vecinos.data.tables.cells import Cells, CellType
from vecinos.data.tables.date_text import may_be_date
from vecinos.data.tables.frames import as_frame
from vecinos.data.tables.number_text import NumberText
from vecinos.data.tables.numbers import amounts_in
from vecinos.data.tables.spelling import has_variants
from vecinos.data.tables.strays import sampled_positions, stray_notices
from vecinos.data.tables.units import unit_of
from vecinos.errors import VecinosError
from vecinos.io.readers.column_typing.survey import DATES, EITHER_MARK, NUMBERS, Example, Survey
from vecinos.io.readers.spellings import whole_as_integers
from vecinos.notices import record


def sign_of(survey: Survey) -> str | None:
    """Return the currency or the percent sign that a column's numbers have, if any."""
    return NumberText(sorted(survey.signed.values())).symbol if survey.signed else None


def is_regular(found: CellType | None, survey: Survey, trained: Column | None) -> bool:
    """Return whether a column has only dates, or only numbers with at most one sign among them."""
    if found == "date":
        return survey.holds_only(*DATES)
    if found != "number" or not survey.holds_only(*NUMBERS):
        return False
    if not survey.signed:
        return True
    symbols = list(NumberText(list(survey.signed.values())).unit_counts())
    if survey.first(*EITHER_MARK) and not survey.first(".", ",") and symbols != ["%"]:
        return False  # Their currency may show the decimal mark.
    expected = [trained.symbol] if trained and trained.symbol else []
    return len(set(map(unit_of, symbols + expected))) <= 1


def counted_cells(name: str, counts: pl.DataFrame) -> Cells | None:
    """Return a column's counted words as cells, unless a sample shows no number and no date."""
    sample = counts["word"].gather(sampled_positions(counts["count"].to_numpy())).to_list()
    if not (any(amounts_in(sample)) or any(map(may_be_date, sample))):
        return None
    counts = counts.filter(counts["word"] != "").sort("word")
    sizes, words = counts["count"].to_numpy().astype(int), counts["word"].to_list()
    return Cells(name, "text", np.arange(len(words)), words, counts=sizes)


def column_of(cells: Cells, expected: Expectation, survey: Survey) -> Column | None:
    """Return the column of numbers or of dates that a training file's text makes, if any."""
    if not expected.is_target and (dates := dates_in(cells)):
        if not expected.is_quantity and (with_words := DateOrWordColumn.of(cells, dates)):
            return with_words
        # Even a few dates are dates here, and the file may show the order of ambiguous ones.
        return DateColumn.recognise(cells) if dates.is_month.any() else DateColumn(cells.name)
    is_declared = expected.is_quantity
    text = NumberText(cells.coded[1], cells.level_counts) if is_declared else numbers_in(cells)
    if text is None:
        return None
    is_classes = not (is_declared or text.suits_a_target or survey.holds_only(*NUMBERS))
    if expected.is_target and is_classes:
        return None
    if text.mixes_units and (is_declared or expected.is_target):
        raise mixed_units_error(cells.name, text)
    # If it holds too few numbers, its converter names the line of the first that is none.
    with suppress(VecinosError):
        return NumberColumn.declare(cells) if is_declared else NumberOrWordColumn.of(cells, text)
    return None


@dataclass(frozen=True)
class Shapes:
    """The first cell of each shape in a column of numbers, which shows as much as all of them."""

    examples: list[Example]
    text: NumberText

    @classmethod
    def of(cls, chunks: Iterable[tuple[int, pl.Series]]) -> "Shapes":
        """Go through a column's tidy cells, given in chunks with the first row of each."""
        first: dict[object, Example] = {}
        for first_row, cells in chunks:
            rows = (cells.is_first_distinct() & cells.is_not_null()).arg_true()
            distinct = cells.gather(rows).to_list()
            for key, at in NumberText(distinct).examples():
                first.setdefault(key, Example(first_row + rows[at], distinct[at]))
        examples = sorted(first.values())
        return cls(examples, NumberText([example.cell for example in examples]))

    def survey(self) -> Survey:
        """Return what the cells show of the decimal mark."""
        survey = Survey()
        for example, amount in zip(self.examples, amounts_in(self.text.cells), strict=True):
            if amount and amount.mark == "either":
                survey.record("either ." if "." in amount.digits else "either ,", 1, example)
            elif amount and amount.mark:
                survey.record("." if amount.mark == "." else ",", 1, example)
        return survey


def to_numbers(symbol: str | None, mark: str, cells: pl.Series) -> pl.Series:
    distinct = cells.drop_nulls().unique()
    values = NumberText(distinct.to_list()).reading(symbol, mark).values
    numbers = pl.Series(values, nan_to_null=True)
    return cells.replace_strict(distinct, numbers, default=None).cast(pl.Float64)


def to_settled_text(mark: str, cells: pl.Series) -> pl.Series:
    doubtful = cells.filter(cells.str.contains("[.,][0-9]{3}(?:[^0-9]|$)")).unique()
    settled = pl.Series(NumberText(doubtful.to_list()).settled(mark), dtype=pl.String)
    return cells.replace(doubtful, settled).replace("", None)


def to_values(column: Column, text: pl.Series) -> pl.Series:
    """Read a column that stayed text as numbers or dates, and say how its stray cells were read.

    One with words that are values of their own has no such type, and comes back as it is.
    """
    cells = as_frame(text.to_frame()).cells(0).as_levels()
    reading = column.read(cells)
    assert reading is not None
    record(*stray_notices(cells, reading, column.symbol))
    if column.levels:
        return text
    values = column.decode(np.append(reading.values, np.nan)[cells.data]).to_numpy()
    series = pl.Series(text.name, values, nan_to_null=True)
    return (
        series.dt.cast_time_unit("us") if series.dtype == pl.Datetime else whole_as_integers(series)
    )


def needs_declaring(name: str, counts: pl.DataFrame) -> bool:
    """Return whether `fit` would read some counted words as amounts, or merge them, unasked."""
    if 2 * len(counts) <= counts["count"].sum() and has_variants(counts["word"].to_list()):
        return True
    cells = counted_cells(name, counts)
    return cells is not None and bool(numbers_in(cells) or dates_in(cells))
