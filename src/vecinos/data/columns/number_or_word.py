"""Recognising text that spells numbers, and the kinds of column with words among their amounts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.categories import NominalColumn
from vecinos.data.columns.quantities import (
    DateColumn,
    NumberColumn,
    QuantityColumn,
    check_finite,
    dates_in,
)
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.date_text import DateText
from vecinos.data.tables.names import is_code_name, is_id_name, is_personal_name
from vecinos.data.tables.number_text import NumberText, are_bare_numbers
from vecinos.data.tables.numbers import amounts_in
from vecinos.data.tables.spelling import LabelMatcher
from vecinos.data.tables.strays import (
    Reading,
    holds_amounts,
    repeated_words,
    sampled_levels,
    unit_counts,
)
from vecinos.errors import first_few
from vecinos.language import _
from vecinos.notices import Notice, typed

_PHONE = 7  # A telephone or a card has a number of at least this length.


def numbers_in(cells: Cells) -> NumberText | None:
    """Parse a column of text, if it holds numbers and few other cells.

    Text in which every cell is a bare number was made text on purpose, and is left so.
    """
    name, levels = cells.name, cells.coded[1]
    if not any(amounts_in(sampled_levels(cells))) or are_bare_numbers(levels) or is_id_name(name):
        return None
    if len(levels) == 1:  # One label or nothing says whether something is present.
        return None
    text = NumberText(levels, cells.level_counts)
    if not (symbol := text.symbol):
        n_digits = max(len(amount.digits) for amount in text.amounts)
        if (
            text.are_codes
            or is_code_name(name, n_digits)
            or (n_digits >= _PHONE and is_personal_name(name))
        ):
            return None
    return text if holds_amounts(cells, text.reading(symbol, text.own_mark)) else None


def still_numbers(kept: Cells, whole: Cells) -> Cells:
    """Return the `kept` cells of a text column, so that they are numbers if the `whole` is.

    Its only stray cells may be in rows that were left out. A missing marker that no cell holds then
    shows that the others were not made text on purpose.
    """
    if kept.type == "text" and are_bare_numbers(kept.coded[1]) and numbers_in(whole):
        return replace(kept, levels=[*kept.coded[1], "NA"])
    return kept


@dataclass(frozen=True)
class AmountOrWordColumn(Column):
    """Amounts among which some words repeat, as `Studio` does among counts of bedrooms.

    A cell has two coordinates. The first is its amount, and the second a category: 0 for any
    amount, and otherwise one more than the word's position in `levels`. Every word has the median,
    `word_value`, as its amount. So it is at no distance from itself, and a whole category away from
    all else.
    """

    word_value: float | None = None
    amount_kind: ClassVar[type[QuantityColumn]]

    @classmethod
    def beside(cls, amount: Column, cells: Cells, reading: Reading) -> Column | None:
        """Return the column, if some words repeat among the cells that `amount` cannot read."""
        if not (words := repeated_words(cells, reading)):
            return None
        order = np.argsort(reading.values)[: np.count_nonzero(~np.isnan(reading.values))]
        ranks = np.cumsum(np.take(cells.level_counts, order))
        median = float(reading.values[order[ranks.searchsorted(ranks[-1] / 2)]])
        written: dict[str, Any] = {"symbol": amount.symbol, "notation": amount.notation}
        return cls(cells.name, tuple(words), word_value=median, **written)

    @classmethod
    def declare(cls, cells: Cells) -> Column | None:
        return None

    @property
    def width(self) -> int:
        return 2

    @cached_property
    def amount(self) -> QuantityColumn:
        return self.amount_kind(self.name, symbol=self.symbol, notation=self.notation)

    @property
    def scalars(self) -> tuple[Column, ...]:
        return self.amount, NominalColumn(self.name, ("", *self.levels))

    @property
    def proportions(self) -> tuple[float, ...]:
        """Two amounts are as far apart as they would be without the words."""
        return 1.0, 1.0

    def _read_words(self, cells: Cells) -> tuple[Reading, np.ndarray]:
        """Return the reading of the distinct cells, and the category of each."""
        reading, words = self.amount.read(cells), LabelMatcher(self.levels, keeps_accents=False)
        categories = 0 * reading.values
        for code, kind in reading.strays.items():
            if kind == "stray_texts" and (at := words.find(cells.coded[1][code])) is not None:
                reading.values[code], categories[code] = self.word_value, at + 1
                reading.strays[code] = "repeated_words"
        return reading, abs(categories)

    def read(self, cells: Cells) -> Reading:
        return self._read_words(cells)[0]

    def encode(self, cells: Cells) -> np.ndarray:
        if cells.levels is None:
            numbers = check_finite(self.name, self.amount.encode(cells)).astype(float)
            return np.column_stack([numbers, np.where(numbers == numbers, 0.0, np.nan)])
        reading, categories = self._read_words(cells)
        return np.vstack([np.column_stack([reading.values, categories]), [np.nan] * 2])[cells.data]

    def decode(self, values: np.ndarray) -> Cells:
        is_word = values[:, 1] > 0
        numbers = self.amount.decode(np.where(is_word, np.nan, values[:, 0]))
        codes, levels = numbers.coded
        codes[is_word] = len(levels) - 1 + values[is_word, 1]
        return replace(numbers, type="text", data=codes, levels=[*levels, *self.levels])

    def shown(self, values: np.ndarray) -> list[str | None]:
        amounts = replace(self.amount, style=self.style).shown(values[:, 0])
        pairs = zip(amounts, values[:, 1].tolist(), strict=True)
        return [str(self.levels[int(word) - 1]) if word > 0 else text for text, word in pairs]

    def styled_as(self, cells: Cells) -> Column:
        return replace(self, style=self.amount.styled_as(cells).style)

    @property
    def expected(self) -> Expectation:
        return replace(self.amount.expected, column=self)

    @property
    def detail(self) -> str:
        words = first_few(list(map(str, self.levels)), 3)
        return _("{number}, or {words}", number=self.amount.detail or _("a number"), words=words)

    @property
    def is_valid(self) -> bool:
        return bool(self.levels) and self.word_value is not None

    def can_hold(self, values: np.ndarray) -> bool:
        categories = values[:, 1][~np.isnan(values[:, 1])]
        return bool(np.isin(categories, np.arange(len(self.levels) + 1)).all())


class NumberOrWordColumn(AmountOrWordColumn):
    unit = "number_or_word"
    recognises = ("text",)
    amount_kind = NumberColumn

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """Recognise any text that spells numbers. With no repeated word it is a `NumberColumn`."""
        text = numbers_in(cells)
        return None if text is None else cls.of(cells, text)

    @classmethod
    def of(cls, cells: Cells, text: NumberText) -> Column | None:
        if text.mixes_units:
            return None
        number = NumberColumn(cells.name, symbol=text.symbol, notation=text.own_mark)
        return cls.beside(number, cells, text.reading(number.symbol, number.notation)) or number


class DateOrWordColumn(AmountOrWordColumn):
    """Dates beside a word such as `ongoing`."""

    unit = "date_or_word"
    recognises = ("text",)
    amount_kind = DateColumn
    is_date = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        has_word = any(str(level)[:1].isalpha() for level in cells.coded[1])
        text = dates_in(cells) if has_word else None
        return cls.of(cells, text) if text and not text.is_ambiguous else None

    @classmethod
    def of(cls, cells: Cells, text: DateText) -> Column | None:
        date = DateColumn(cells.name, notation=text.own_order)
        return cls.beside(date, cells, text.reading(date.notation))


def why_not_amounts(cells: Cells) -> Iterator[Notice]:
    """Say why a column of text that seems to hold numbers or dates could not be read as such."""
    name = cells.name
    if (numbers := numbers_in(cells)) and numbers.mixes_units:
        details, remedy = unit_counts(numbers.unit_counts()), typed(name, "nominal")
        yield Notice("mixed_units", "read_as", (name,), details=details, remedy=remedy)
    elif (dates := dates_in(cells)) and dates.is_ambiguous:
        example = dates.cells[dates.first_ambiguous or 0]
        yield Notice("unknown_date_order", "read_as", (name,), cells=(example,))
