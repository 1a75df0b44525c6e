"""Turning cells into values, once it is settled how. No converter looks beyond one cell."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import polars as pl

from vecinos.data.words import yes_or_no
from vecinos.io.readers.dates import parse_dates, parse_durations
from vecinos.io.readers.expectations import Expectation
from vecinos.io.readers.numbers import plain_numbers, spelled_numbers
from vecinos.io.readers.text import MISSING_NUMBERS, Levels, as_words, tidy_all

Converter = Callable[[pl.Series], pl.Series]


class BadCell(Exception):
    """The cell at `position` in the chunk does not fit its column's type, or has that `fault`."""

    def __init__(self, position: int, cell: str, fault: str | None = None) -> None:
        self.position, self.cell, self.fault = position, cell, fault


def _required(values: pl.Series, tidy: pl.Series) -> pl.Series:
    """Every cell must have given a value, or be a marker of a missing one."""
    if values.null_count() > tidy.null_count():
        bad = values.is_null() & ~tidy.str.to_lowercase().is_in(MISSING_NUMBERS)
        if len(positions := bad.arg_true()):
            raise BadCell(positions[0], tidy[positions[0]])
    return values


@dataclass(frozen=True)
class Numbers:
    """With `answers`, yes/no words and booleans count as 1 and 0."""

    mark: str
    dtype: type[pl.Int64 | pl.Float64 | pl.Boolean]
    answers: bool = False

    def lenient(self, cells: pl.Series, known: pl.Series | None = None) -> pl.Series:
        """Null for what is no number. `known` holds values that are parsed already."""
        exact = self.dtype is pl.Int64
        dtype = pl.Int64 if exact else pl.Float64
        if known is not None:
            values = known.cast(dtype)
        else:
            values = cells.cast(dtype, strict=False) if exact else plain_numbers(cells, self.mark)
        if values.null_count() == cells.null_count():
            return values
        rest = (values.is_null() & cells.is_not_null()).arg_true()
        tidy = tidy_all(cells.gather(rest))
        found = tidy.cast(dtype, strict=False) if exact else spelled_numbers(tidy, self.mark)
        if self.answers:
            words = tidy.unique()
            answers = pl.Series(list(map(yes_or_no, words)), dtype=pl.Boolean).cast(dtype)
            found = found.fill_null(tidy.replace_strict(words, answers))
        return values.rechunk().clone().scatter(rest, found)

    def __call__(self, cells: pl.Series, known: pl.Series | None = None) -> pl.Series:
        values = self.lenient(cells, known)
        if self.dtype is pl.Boolean:
            values = values.replace_strict({0.0: False, 1.0: True}, default=None).cast(pl.Boolean)
        if values.null_count() > cells.null_count():
            _required(values, tidy_all(cells.set(values.is_not_null(), None)).fill_null(""))
        return values


def to_dates(order: str, has_times: bool, cells: pl.Series) -> pl.Series:
    tidy = tidy_all(cells)
    spellings = tidy.drop_nulls().unique()
    instants = parse_dates(spellings)[order]
    values = tidy.replace_strict(spellings, instants, default=None).cast(instants.dtype)
    return _required(values, tidy).cast(instants.dtype if has_times else pl.Date)


def to_durations(cells: pl.Series) -> pl.Series:
    tidy = tidy_all(cells)
    return _required(parse_durations(tidy), tidy)


def to_words(changes: Mapping[str, str | None], cells: pl.Series) -> pl.Series:
    return tidy_all(as_words(cells)).replace(
        list(changes), pl.Series(changes.values(), dtype=pl.String)
    )


def to_levels(expected: Expectation, cells: pl.Series) -> pl.Series:
    """Text in the spelling of the known levels. A new one has no rank, so it undoes an order."""
    levels, found = Levels(expected.levels or ()), cells.drop_nulls().unique()
    words = cells.replace(found, pl.Series(list(map(levels.spelling, found)), dtype=pl.String))
    if expected.kind != "ordered":
        return words
    ranked = words.cast(pl.Enum(levels.names), strict=False)
    if len(unknown := (ranked.is_null() & words.is_not_null()).arg_true()) and expected.closed:
        raise BadCell(unknown[0], words[unknown[0]])
    return words if len(unknown) else ranked


def widened(cells: pl.Series) -> pl.Series:
    """A column that the file's format has typed already, in the widest form of its type."""
    if cells.dtype.is_integer() and cells.dtype not in (pl.UInt64, pl.Int128):
        return cells.cast(pl.Int64)
    if cells.dtype.is_float() or cells.dtype.is_decimal() or cells.dtype == pl.Null:
        return cells.cast(pl.Float64).fill_nan(None)
    return cells
