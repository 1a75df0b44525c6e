"""Columns of numbers, and what they share with dates and durations."""

from contextlib import suppress
from typing import ClassVar

import numpy as np

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.categorical import encode_levels
from vecinos.data.tables.cells import CONTENTS, Cells, CellType
from vecinos.data.tables.spelling import Level
from vecinos.engine.distances.base import UNSEEN
from vecinos.errors import VecinosError, listing, spelled

LARGEST = 1e300  # The difference of two numbers up to this size still fits in a float64.
_MOST_STRAY_WORDS = 0.1  # With a larger proportion of words, a column holds categories.


class QuantityColumn(Column):
    """A column of amounts, whose cells are all of one `cell_type`."""

    kind = "numeric"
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
    recognises = ("number", "text")
    is_number = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """Text is never taken for numbers, but is refused if it is nearly all numbers."""
        if cells.levels is None:
            return cls(cells.name)
        refuse_stray_words(cells)
        return None

    @classmethod
    def declare(cls, cells: Cells) -> Column:
        return cls(cells.name)

    def _text_error(self, cells: Cells, code: int) -> VecinosError:
        return _stray_word_error(cells, code)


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
    if cells.type != "text":
        return
    codes, levels = cells.coded
    is_word = np.array([isinstance(level, str) for level in levels])
    if is_word.all() or not is_word.any():
        return
    filled = codes >= 0
    if cells.count(filled & is_word[codes]) / cells.count(filled) <= _MOST_STRAY_WORDS + 1e-9:
        raise _stray_word_error(cells, int(is_word.argmax()))


def _stray_word_error(cells: Cells, code: int) -> VecinosError:
    option = spelled(f"column_types={{{cells.name!r}: 'nominal'}}", f"--nominal {cells.name}")
    return VecinosError(
        f"column {cells.name!r} is numeric, but holds {listing([cells.coded[1][code]])} in "
        f"{cells.first_row_of(code)}; fix it, or train with {option}"
    )
