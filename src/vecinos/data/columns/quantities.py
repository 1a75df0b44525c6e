"""The kinds of column that hold amounts: numbers, dates and durations, or nothing at all."""

import datetime as dt
from contextlib import suppress
from typing import ClassVar, get_args

import numpy as np

from vecinos.data.columns.base import Column, Expectation, encode_levels
from vecinos.data.tables.cells import CONTENTS, Cells, CellType, days_of
from vecinos.data.tables.spelling import Level
from vecinos.engine.distances.base import UNSEEN
from vecinos.errors import VecinosError, listing, spelled
from vecinos.language import _

LARGEST = 1e300  # The difference of two numbers up to this size still fits in a float64.
_MOST_STRAY_WORDS = 0.1  # With a larger proportion of words, a column holds categories.
_FEW_DATES = 10  # Text with no more distinct dates than this more likely names some batches.


class QuantityColumn(Column):
    """A column of amounts, whose cells are all of one `cell_type`."""

    is_quantity = True
    expected_if_declared = Expectation(is_quantity=True)
    cell_type: ClassVar[CellType]

    @classmethod
    def declare(cls, cells: Cells) -> Column | None:
        return cls(cells.name) if cells.type == cls.cell_type else None

    def encode(self, cells: Cells) -> np.ndarray:
        if cells.levels is None:
            return checked_amounts(cells, self.cell_type)
        values = encode_levels(cells, self._parse)
        if (is_unread := values == UNSEEN).any():
            raise self._text_error(cells, cells.data[is_unread.argmax()])
        return values

    def decode(self, values: np.ndarray) -> Cells:
        return Cells(self.name, self.cell_type, values)

    @property
    def expected(self) -> Expectation:
        return Expectation(self.cell_type)

    def _parse(self, text: Level) -> float | None:
        return parse_number(text)

    def _text_error(self, cells: Cells, code: int) -> VecinosError:
        return VecinosError(
            f"column {self.name!r} held {CONTENTS[self.cell_type]} in training, but holds the text "
            f"{listing([cells.coded[1][code]])} in {cells.first_row_of(code)}; convert it, or read "
            "the file with read_table(path, like=model)"
        )


class NumberColumn(QuantityColumn):
    cell_type = "number"
    recognises: ClassVar[tuple[CellType, ...]] = ("number", "text")
    is_number = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """Text is never taken for numbers, but is refused if it is nearly all numbers."""
        if cells.levels is None:
            return cls(cells.name)
        refuse_stray_words(cells)
        return None

    @classmethod
    def declare(cls, cells: Cells) -> Column | None:
        return cls(cells.name)

    def _text_error(self, cells: Cells, code: int) -> VecinosError:
        return _stray_word_error(cells, code)


class DateColumn(QuantityColumn):
    """Dates, with or without a time of day. A value counts the days since 1970, in UTC."""

    unit = "date"
    cell_type = "date"
    recognises: ClassVar[tuple[CellType, ...]] = ("date", "text", "category")
    is_temporal = True
    is_date = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """Text such as 2024-03-01 counts too, since pandas leaves a file's dates in that form."""
        if cells.levels is None or len(cells.levels) <= _FEW_DATES:
            return cls.declare(cells)
        return cls(cells.name) if all(map(is_iso_date, cells.levels)) else None

    @property
    def detail(self) -> str:
        return _("date")

    def _parse(self, text: Level) -> float | None:
        return _parse_iso_date(text)


class MonthColumn(DateColumn):
    """Text such as 2024-03, which stands for the first day of that month."""

    unit = "month"
    recognises = ("text", "category")

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        levels = cells.coded[1]
        return cls(cells.name) if len(levels) > _FEW_DATES and all(map(is_month, levels)) else None

    def nearest_months(self, values: np.ndarray) -> np.ndarray:
        """Return the text of the month that starts nearest to each value, or None for a blank."""
        months = np.floor(values + 15).astype("M8[D]").astype("M8[M]")
        return np.where(np.isnan(values), np.array(None), months.astype(str))

    @property
    def expected(self) -> Expectation:
        return Expectation("text")

    def _parse(self, text: Level) -> float | None:
        return _parse_iso_date(f"{text}-01" if is_month(text) else text)


class DurationColumn(QuantityColumn):
    """Durations, or times of day. A value is a number of days."""

    unit = "duration"
    cell_type = "duration"
    recognises = ("duration",)
    is_temporal = True

    @property
    def detail(self) -> str:
        return _("duration")


class EmptyColumn(Column):
    """A column that was blank in every training row. Whatever it holds later is ignored."""

    unit = "empty"
    recognises = get_args(CellType)
    is_usable = False
    is_empty = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        # The first cell clears nearly every column, without a pass over the others.
        first = cells.data[0]
        starts_blank = first != first if cells.levels is None else first < 0
        return cls(cells.name) if starts_blank and cells.blank.all() else None

    @classmethod
    def declare(cls, cells: Cells) -> Column | None:
        return cls.recognise(cells) if cells.levels is None else None

    def encode(self, cells: Cells) -> np.ndarray:
        return np.full(len(cells.data), np.nan)

    def decode(self, values: np.ndarray) -> Cells:
        return Cells(self.name, "number", values)

    @property
    def expected(self) -> Expectation:
        return Expectation(is_optional=True)

    @property
    def detail(self) -> str:
        return _("all blank")


def parse_number(text: Level) -> float | None:
    """Return the number that a cell spells, or None if it is no number or too large."""
    with suppress(ValueError, OverflowError):
        return None if abs(float(text)) > LARGEST else float(text)
    return None


def checked_amounts(cells: Cells, trained: CellType) -> np.ndarray:
    """Return the data of cells without levels, which must be of the type that training had."""
    found: CellType = "number" if cells.type == "boolean" else cells.type
    if found != trained and not np.isnan(cells.data).all():
        raise VecinosError(
            f"column {cells.name!r} held {CONTENTS[trained]} in training, and here it "
            f"holds {CONTENTS[found]}"
        )
    return cells.data


def refuse_stray_words(cells: Cells) -> None:
    """Refuse Python objects that are nearly all numbers, or one word would make them categories."""
    codes, levels = cells.coded
    types = set(map(type, levels))
    if cells.type != "text" or str not in types or types == {str}:
        return
    is_word = np.array([isinstance(level, str) for level in levels])
    filled = codes >= 0
    if cells.count(filled & is_word[codes]) / cells.count(filled) <= _MOST_STRAY_WORDS + 1e-9:
        raise _stray_word_error(cells, int(is_word.argmax()))


def _stray_word_error(cells: Cells, code: int) -> VecinosError:
    option = spelled(f"column_types={{{cells.name!r}: 'nominal'}}", f"--nominal {cells.name}")
    return VecinosError(
        f"column {cells.name!r} is numeric, but holds {listing([cells.coded[1][code]])} in "
        f"{cells.first_row_of(code)}; fix it, or train with {option}"
    )


def _parse_iso_date(text: Level) -> float | None:
    with suppress(ValueError, OverflowError):
        return days_of(dt.datetime.fromisoformat(str(text)))
    return None


def is_month(text: Level) -> bool:
    return isinstance(text, str) and is_iso_date(f"{text}-01") and len(text) == len("2024-03")


def is_iso_date(text: Level) -> bool:
    """Without its two hyphens, a date such as 20240301 could as well be a code."""
    return isinstance(text, str) and text[4:8:3] == "--" and _parse_iso_date(text) is not None
