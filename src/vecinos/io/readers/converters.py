"""Turning cells into values, once it is settled how. No converter looks beyond one cell."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import polars as pl

from vecinos.data.words import yes_or_no
from vecinos.io.readers.dates import parse_dates, parse_durations
from vecinos.io.readers.numbers import plain_numbers, spelled_numbers
from vecinos.io.readers.text import MISSING_NUMBERS, Levels, as_words, tidy_all


class BadCell(Exception):
    """The cell at `position` in the chunk does not fit its column's type."""

    def __init__(self, position: int, cell: str) -> None:
        self.position, self.cell = position, cell


def _require(values: pl.Series, tidy: pl.Series) -> None:
    """Every cell must have given a value, or be a marker of a missing one."""
    if values.null_count() > tidy.null_count():
        bad = values.is_null() & ~tidy.str.to_lowercase().is_in(MISSING_NUMBERS)
        if len(positions := bad.arg_true()):
            raise BadCell(positions[0], tidy[positions[0]])


def _answers(tidy: pl.Series) -> pl.Series:
    answers = {word: yes_or_no(word) for word in tidy.drop_nulls().unique()}
    return tidy.replace_strict(answers, default=None, return_dtype=pl.Boolean).cast(pl.Boolean)


@dataclass(frozen=True)
class Numbers:
    """With `answers`, yes/no words and booleans count as 1 and 0."""

    mark: str
    dtype: type[pl.Int64 | pl.Float64 | pl.Boolean]
    answers: bool = False

    @property
    def noun(self) -> str:
        return "yes or no" if self.dtype is pl.Boolean else "a number"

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
            found = found.fill_null(_answers(tidy).cast(dtype))
        return values.rechunk().clone().scatter(rest, found)

    def __call__(self, cells: pl.Series, known: pl.Series | None = None) -> pl.Series:
        values = self.lenient(cells, known)
        if self.dtype is pl.Boolean:
            values = values.replace_strict({0.0: False, 1.0: True}, default=None).cast(pl.Boolean)
        if values.null_count() > cells.null_count():
            _require(values, tidy_all(cells.set(values.is_not_null(), None)).fill_null(""))
        return values


@dataclass(frozen=True)
class Dates:
    order: str
    has_times: bool
    noun = "a date"

    def __call__(self, cells: pl.Series) -> pl.Series:
        tidy = tidy_all(cells)
        spellings = tidy.drop_nulls().unique()
        instants = parse_dates(spellings)[self.order]
        values = tidy.replace_strict(spellings, instants, default=None).cast(instants.dtype)
        _require(values, tidy)
        return values if self.has_times else values.cast(pl.Date)


@dataclass(frozen=True)
class Durations:
    noun = "a time, such as 08:30"

    def __call__(self, cells: pl.Series) -> pl.Series:
        tidy = tidy_all(cells)
        values = parse_durations(tidy)
        _require(values, tidy)
        return values


@dataclass(frozen=True)
class Words:
    """Text, respelled by `changes` or as the known `levels`. With `order`, it must be in it."""

    changes: Mapping[str, str | None] = field(default_factory=dict)
    levels: Levels | None = None
    order: tuple[str, ...] | None = None
    is_tidy: bool = False
    noun = "one of its ordered levels"

    def __call__(self, cells: pl.Series) -> pl.Series:
        words = as_words(cells) if self.is_tidy or self.levels else tidy_all(as_words(cells))
        changes = self.changes
        if self.levels:
            spelled = ((word, self.levels.spelling(word)) for word in words.drop_nulls().unique())
            changes = {word: known for word, known in spelled if known != word}
        if changes:
            words = words.replace(list(changes), pl.Series(changes.values(), dtype=pl.String))
        if self.order is None:
            return words
        ranked = words.cast(pl.Enum(self.order), strict=False)
        if len(unknown := (ranked.is_null() & words.is_not_null()).arg_true()):
            raise BadCell(unknown[0], words[unknown[0]])
        return ranked


@dataclass(frozen=True)
class Stored:
    """A column that the file's format has typed already, in the widest form of its type."""

    noun = "a value"

    def __call__(self, cells: pl.Series) -> pl.Series:
        if cells.dtype.is_integer() and cells.dtype not in (pl.UInt64, pl.Int128):
            return cells.cast(pl.Int64)
        if cells.dtype.is_float() or cells.dtype.is_decimal() or cells.dtype == pl.Null:
            return cells.cast(pl.Float64).fill_nan(None)
        return cells


Converter = Numbers | Dates | Durations | Words | Stored
