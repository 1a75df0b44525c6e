"""Columns with units or stray cells, which `vecinos.data` reads in the same way as a frame's text.

A file adds only what a frame cannot know: the decimal mark of a cell that has two readings. A
column with stray cells stays text, so that nothing is lost, with such cells respelled to have one.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from vecinos.data.columns.base import Column
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.date_text import may_be_date
from vecinos.data.tables.frames import as_frame
from vecinos.data.tables.number_text import NumberText
from vecinos.data.tables.numbers import amounts_in
from vecinos.data.tables.strays import stray_notices
from vecinos.io.readers.column_typing.survey import Example, Form, Survey
from vecinos.io.readers.spellings import tidy_all, whole_as_integers
from vecinos.notices import record

_N_SAMPLED = 16


def counted_cells(name: str, counts: pl.DataFrame) -> Cells | None:
    """Return a column's counted words as cells, unless a sample shows no number and no date."""
    ends = counts["count"].to_numpy().cumsum()
    if not len(ends):
        return None
    chosen = ends.searchsorted(np.linspace(1, ends[-1], _N_SAMPLED).clip(max=ends[-1]))
    sample = counts["word"].gather(np.unique(chosen)).to_list()
    if not (any(amounts_in(sample)) or any(map(may_be_date, sample))):
        return None
    counts = counts.filter(counts["word"] != "").sort("word")
    sizes, words = counts["count"].to_numpy().astype(int), counts["word"].to_list()
    return Cells(name, "text", np.arange(len(words)), words, counts=sizes)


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
            for shape, row, cell in zip(NumberText(distinct).shapes(), rows, distinct, strict=True):
                if shape not in first:
                    first[shape] = Example(first_row + row, cell)
        examples = sorted(first.values())
        return cls(examples, NumberText([example.cell for example in examples]))

    def survey(self) -> Survey:
        """Return what the cells show of the decimal mark."""
        survey = Survey()
        for example, amount in zip(self.examples, amounts_in(self.text.cells), strict=True):
            if amount and amount.mark:
                form = f"either {amount.digits[-4]}" if amount.mark == "either" else amount.mark
                survey.record(_FORMS[form], 1, example)
        return survey


_FORMS: dict[str, Form] = {".": ".", ",": ",", "either .": "either .", "either ,": "either ,"}


def with_stored(cells: pl.Series, stored: pl.Series | None) -> pl.Series:
    """Return tidy cells, in which a number that a spreadsheet stored has only one reading."""
    cells = tidy_all(cells)
    if stored is None:
        return cells
    # With an exponent and no point, it says nothing of the marks in the text around it either.
    point = r"^(-?[0-9]+)\.([0-9]+)(%?)$"
    parts = cells.str.extract_groups(point).struct.unnest()
    whole, fraction, sign = (pl.col(name) for name in parts.columns)
    exact = parts.select(pl.format("{}{}e-{}{}", whole, fraction, fraction.str.len_bytes(), sign))
    return exact.to_series().zip_with(stored.is_not_null(), cells).fill_null(cells)


def to_numbers(symbol: str | None, mark: str, cells: pl.Series) -> pl.Series:
    distinct = cells.drop_nulls().unique()
    values = NumberText(distinct.to_list()).reading(symbol, mark).values
    numbers = pl.Series(values, nan_to_null=True)
    return cells.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64)


def to_settled_text(mark: str, cells: pl.Series) -> pl.Series:
    doubtful = cells.filter(cells.str.contains("[.,][0-9]{3}")).unique()
    settled = pl.Series(NumberText(doubtful.to_list()).settled(mark), dtype=pl.String)
    return cells.replace(doubtful, settled).replace("", None)


def to_values(column: Column, text: pl.Series) -> pl.Series:
    """Read a column that stayed text as numbers or dates, and say how its stray cells were read.

    One with words that are values of their own has no such type, and comes back as it is.
    """
    cells = as_frame(text.to_frame()).cells(0).as_levels()
    if (reading := column.read(cells)) is None:
        return text
    record(*stray_notices(cells, reading, column.symbol))
    if column.levels:
        return text
    values = column.decode(np.append(reading.values, np.nan)[cells.data]).to_numpy()
    series = pl.Series(text.name, values, nan_to_null=True)
    return (
        series.dt.cast_time_unit("us") if series.dtype == pl.Datetime else whole_as_integers(series)
    )
