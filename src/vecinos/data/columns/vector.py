"""Columns whose cells are lists of numbers, such as the embeddings of a sentence model."""

from dataclasses import dataclass

import numpy as np

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.quantities import LARGEST
from vecinos.data.tables.cells import CONTENTS, Cells
from vecinos.data.tables.vectors import Vectors, parse_vector
from vecinos.errors import VecinosError, listing
from vecinos.language import Nn_, ngettext

LONGEST_VECTOR = 2**14
_SHORTEST_IN_TEXT = 4  # Text such as "[0, 5]" more likely names a range.


@dataclass(frozen=True)
class VectorColumn(Column):
    """Lists of one `length`, whose numbers are its coordinates."""

    length: int = 1

    kind = "vector"
    recognises = ("vector", "text")
    is_vector = True
    expected_if_declared = Expectation(is_optional=True)

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """Text counts too if it is all long lists in brackets, as a frame is written to CSV."""
        if cells.type == "vector":
            return cls.declare(cells)
        levels = cells.coded[1]
        if not all(isinstance(one, str) and one[0] + one[-1] == "[]" for one in levels):
            return None
        lengths = {0 if one is None else len(one) for one in map(parse_vector, map(str, levels))}
        is_found = len(lengths) == 1 and max(lengths) >= _SHORTEST_IN_TEXT
        return cls(cells.name, length=max(lengths)) if is_found else None

    @classmethod
    def declare(cls, cells: Cells) -> Column:
        lengths = _vectors_in(cells).lengths
        if not len(lengths):
            raise VecinosError(
                "column {name!r} cannot be a vector: it is blank in every row", name=cells.name
            )
        if (length := int(np.bincount(lengths).argmax())) > LONGEST_VECTOR:
            raise VecinosError(
                "column {name!r} holds lists of {length:,} numbers, and the limit is "
                "{longest_vector:,}",
                name=cells.name,
                length=length,
                longest_vector=LONGEST_VECTOR,
            )
        return cls(cells.name, length=length)

    @property
    def width(self) -> int:
        return self.length

    def encode(self, cells: Cells) -> np.ndarray:
        vectors, codes = _vectors_in(cells), cells.coded[0]
        if (is_odd := vectors.lengths != self.length).any():
            code = int(is_odd.argmax())
            raise VecinosError(
                Nn_(
                    "column {name!r} holds a list of {n:,} number in {row}, where its lists have "
                    "{length:,}; they must all have one length, or else leave the column out",
                    "column {name!r} holds a list of {n:,} numbers in {row}, where its lists have "
                    "{length:,}; they must all have one length, or else leave the column out",
                    vectors.lengths[code],
                    name=self.name,
                    row=cells.first_row_of(code),
                    length=self.length,
                )
            )
        table = vectors.numbers.reshape(-1, self.length)
        if not (is_usable := (abs(table) <= np.float64(LARGEST)).all(1)).all():
            raise VecinosError(
                "column {name!r} has a blank or an infinity inside its list in {row}; fill it in, "
                "or leave the whole cell blank",
                name=self.name,
                row=cells.first_row_of(int(is_usable.argmin())),
            )
        values = np.full((len(codes), self.length), np.nan, table.dtype)
        values[codes >= 0] = table[codes[codes >= 0]]
        return values if self.length > 1 else values[:, 0]

    def decode(self, values: np.ndarray) -> Cells:
        """Return each vector as a short text, since no table has room for all its numbers."""
        table = values.reshape(-1, self.length)
        codes = np.where(np.isnan(table[:, 0]), -1, np.arange(len(table)))
        return Cells(self.name, "text", codes, Vectors.of_table(table))

    @property
    def detail(self) -> str:
        return ngettext("{n:,} number", "{n:,} numbers", self.length)

    @property
    def is_valid(self) -> bool:
        return not self.levels and 1 <= self.length <= LONGEST_VECTOR


def _vectors_in(cells: Cells) -> Vectors:
    """Return the distinct cells as vectors. A CSV file has them as text, such as "[0.5, 2]"."""
    if isinstance(cells.levels, Vectors):
        return cells.levels
    if cells.levels is None and cells.n_filled:
        raise VecinosError(
            "column {name!r} must hold lists of numbers, and it holds {contents}",
            name=cells.name,
            contents=CONTENTS[cells.type],
        )
    found = [parse_vector(str(level)) for level in cells.levels or ()]
    for code in (code for code, vector in enumerate(found) if vector is None):
        raise VecinosError(
            "column {name!r} must hold lists of numbers, such as [0.5, 2], and it holds {cell} in "
            "{row}",
            name=cells.name,
            cell=listing([cells.coded[1][code]]),
            row=cells.first_row_of(code),
        )
    return Vectors.of_rows([vector for vector in found if vector is not None])
