"""The kinds of column that hold amounts: numbers, dates and durations, or nothing at all."""

from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, get_args

import numpy as np

from vecinos.data.columns.base import Column, Expectation, as_texts
from vecinos.data.tables.cells import CONTENTS, Cells, CellType, row_label
from vecinos.data.tables.date_text import DateText, is_iso_date, is_iso_month, may_be_date
from vecinos.data.tables.number_text import NumberText
from vecinos.data.tables.numbers import LARGEST
from vecinos.data.tables.spelling import Level, level_key
from vecinos.data.tables.strays import Reading, holds_amounts, sampled_levels, unread_kind
from vecinos.data.tables.style_learning import style_of
from vecinos.data.tables.styles import DateStyle, DurationStyle, NumberStyle, Style
from vecinos.data.tables.units import with_unit
from vecinos.errors import VecinosError, first_few, listing, spelled
from vecinos.language import N_, _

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
        return np.append(self.read(cells).values, np.nan)[cells.data]

    def read(self, cells: Cells) -> Reading:
        raise NotImplementedError

    def decode(self, values: np.ndarray) -> Cells:
        return Cells(self.name, self.cell_type, values)

    def shown(self, values: np.ndarray) -> list[str | None]:
        return as_texts(self.decode(values), self.style or plain_style(self.cell_type, self.symbol))

    def styled_as(self, cells: Cells) -> Column:
        if cells.zone:
            return replace(self, style=DateStyle(zone=cells.zone))
        style = cells.levels and style_of(cells.levels, self.cell_type, self.notation)
        return replace(self, style=style) if style else self

    @property
    def expected(self) -> Expectation:
        return Expectation(self.cell_type, column=self)


def plain_style(holds: CellType, symbol: str | None = None) -> Style | None:
    """Return the style of values whose text is not known, as in a frame."""
    if holds == "number":
        return NumberStyle.of_unit(symbol)
    return DateStyle() if holds == "date" else DurationStyle() if holds == "duration" else None


class NumberColumn(QuantityColumn):
    """Numbers. Text such as `85 m²` is recognised in `number_or_word.py`, and read here."""

    cell_type = "number"
    recognises: ClassVar[tuple[CellType, ...]] = ("number", "text")
    is_number = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        if cells.levels is None:
            return cls(cells.name)
        refuse_stray_words(cells)
        return None

    @classmethod
    def declare(cls, cells: Cells) -> Column | None:
        if cells.levels is None:
            return cls(cells.name)
        text = NumberText(cells.levels, cells.level_counts)
        if text.mixes_units:
            raise mixed_units_error(cells.name, text)
        column = cls(cells.name, symbol=text.symbol, notation=text.own_mark)
        reading = text.reading(column.symbol, column.notation)
        unread = [code for code, kind in reading.strays.items() if kind == "stray_texts"]
        if 2 * cells.count(np.isin(cells.data, unread)) >= cells.n_filled > 0:
            raise _stray_word_error(cells, unread[0])
        return column

    def read(self, cells: Cells) -> Reading:
        return NumberText(cells.coded[1], cells.level_counts).reading(self.symbol, self.notation)

    def as_text(self, values: np.ndarray) -> np.ndarray:
        """Write numbers as this column's text cells are, with its unit and its decimal mark."""
        mark = self.notation or "."
        numbers = (level_key(float(f"{x:.14g}")).replace(".", mark) for x in values.tolist())
        return np.array([with_unit(number, self.symbol) for number in numbers], object)

    @property
    def detail(self) -> str:
        return self.symbol or ""


class DateColumn(QuantityColumn):
    """Dates, with or without a time of day. A value counts the days since 1970, in UTC."""

    unit = "date"
    cell_type = "date"
    recognises: ClassVar[tuple[CellType, ...]] = ("date", "text", "category")
    is_temporal = True
    is_date = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """Text counts too, since pandas leaves a file's dates in that form."""
        if not cells.levels:
            return cls(cells.name) if cells.type == "date" else None
        if all(map(is_iso_date, cells.levels)) or all(map(is_iso_month, cells.levels)):
            kind = DateColumn if is_iso_date(cells.levels[0]) else MonthColumn
            return kind(cells.name) if len(cells.levels) > _FEW_DATES else None
        text = dates_in(cells)
        if text is None or text.is_ambiguous:
            return None
        is_dated = ~np.isnan(text.reading(None).values)
        kind = MonthColumn if text.is_month[is_dated].all() else DateColumn
        return kind(cells.name, notation=text.own_order)

    @classmethod
    def declare(cls, cells: Cells) -> Column | None:
        return DateColumn.recognise(cells)

    def read(self, cells: Cells) -> Reading:
        text = DateText(cells.coded[1])
        if self.notation is None and (code := text.first_ambiguous) is not None:
            raise VecinosError(
                "column {name!r} holds {cell!r} in {row}, which can be read two ways, day first "
                "or month first; write the year first, or read the file with read_table(path, "
                "like=model)",
                name=self.name,
                cell=text.cells[code],
                row=cells.first_row_of(code),
            )
        return text.reading(self.notation)

    @property
    def detail(self) -> str:
        return _("date")


class MonthColumn(DateColumn):
    """Text such as 2024-03 or `ene-23`, which stands for the first day of that month."""

    unit = "month"
    recognises = ()  # `DateColumn` finds it.

    def nearest_months(self, values: np.ndarray) -> np.ndarray:
        """Return the text of the month that starts nearest to each value, or None for a blank."""
        months = np.floor(values + 15).astype("M8[D]").astype("M8[M]")
        return np.where(np.isnan(values), np.array(None), months.astype(str))


def dates_in(cells: Cells) -> DateText | None:
    """Parse a column of text, if it holds dates or months and few other cells."""
    if not any(map(may_be_date, sampled_levels(cells))):
        return None
    text = DateText(cells.coded[1])
    return text if holds_amounts(cells, text.reading(None)) and not text.mimics_months else None


class DurationColumn(QuantityColumn):
    """Durations, or times of day. A value is a number of days."""

    unit = "duration"
    cell_type = "duration"
    recognises = ("duration",)
    is_temporal = True

    def read(self, cells: Cells) -> Reading:
        levels = cells.coded[1]
        strays = {code: kind for code, cell in enumerate(levels) if (kind := unread_kind(cell))}
        for code in (code for code, kind in strays.items() if kind == "stray_texts"):
            raise VecinosError(
                "column {name!r} held durations in training, but holds the text {cell} in {row}; "
                "convert it, or read the file with read_table(path, like=model)",
                name=self.name,
                cell=listing([levels[code]]),
                row=cells.first_row_of(code),
            )
        return Reading(np.full(len(levels), np.nan), strays)

    @property
    def expected(self) -> Expectation:
        return Expectation("duration")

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
            "column {name!r} held {trained} in training, and here it holds {found}",
            name=cells.name,
            trained=CONTENTS[trained],
            found=CONTENTS[found],
        )
    return cells.data


def is_within_bounds(numbers: np.ndarray) -> bool:
    if numbers.dtype.kind != "f" or not numbers.size:
        return True
    low, high = float(np.fmin.reduce(numbers, axis=None)), float(np.fmax.reduce(numbers, axis=None))
    return not (low < -LARGEST or high > LARGEST)


def check_finite(name: str, numbers: np.ndarray) -> np.ndarray:
    """Return a column's numbers, unless one is too large to measure a distance by."""
    if not is_within_bounds(numbers):
        row = int(np.argmax(abs(numbers.astype(np.float64)) > LARGEST))
        found = (
            N_("infinity")
            if np.isinf(numbers[row])
            else N_("{numbers:g}, too large to measure,", numbers=numbers[row])
        )
        raise VecinosError(
            "column {name!r} holds {found} in {row}; put a number there, or leave it blank",
            name=name,
            found=found,
            row=row_label(row),
        )
    return numbers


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
        "column {name!r} is numeric, but holds {cell} in {row}; fix it, or train with {option}",
        name=cells.name,
        cell=listing([cells.coded[1][code]]),
        row=cells.first_row_of(code),
        option=option,
    )


def mixed_units_error(name: str, text: NumberText) -> VecinosError:
    counted = [f"{symbol!r} ({count:,})" for symbol, count in text.unit_counts().most_common()]
    return VecinosError(
        "column {name!r} mixes the units {units}; convert its cells to one unit",
        name=name,
        units=first_few(counted, 8),
    )
