"""Columns of free text."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.embedding.embedding import Embedding
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import Level, level_key
from vecinos.errors import VecinosError
from vecinos.language import ngettext

LONGEST_TEXT = 100_000


@dataclass(frozen=True)
class TextColumn(Column):
    """Texts that are compared by their words. Its `levels` are the distinct ones, in order.

    The first coordinate is the text's position among the levels, or their number for a new text. It
    has no weight, and serves to show the text. The checks of a table see it alone, and the others
    are added with the `embedding`, once it is known which kind the model needs.
    """

    embedding: Embedding | None = None

    kind = "text"
    is_vector = True
    is_text = True
    expected_if_declared = Expectation("text", keeps_case=True)

    @classmethod
    def declare(cls, cells: Cells) -> Column:
        if not cells.n_filled:
            raise VecinosError(
                "column {name!r} cannot be text: it is blank in every row", name=cells.name
            )
        return cls(cells.name, tuple(sorted(set(map(_as_text, cells.coded[1])))))

    @cached_property
    def texts(self) -> list[str]:
        return list(map(_as_text, self.levels))

    @cached_property
    def _position_of(self) -> dict[str, int]:
        return {text: at for at, text in enumerate(self.texts)}

    @property
    def width(self) -> int:
        return 1 + self.embedding.width if self.embedding else 1

    @property
    def proportions(self) -> tuple[float, ...]:
        return (0.0, *[1 / (self.width - 1)] * (self.width - 1)) if self.embedding else (1.0,)

    @property
    def defining_width(self) -> int:
        return 1

    def encode(self, cells: Cells) -> np.ndarray:
        codes, levels = cells.coded
        texts = list(map(_as_text, levels))
        refuse_long_texts(cells)
        places = [self._position_of.get(text, len(self.levels)) for text in texts]
        if self.embedding is None:
            return np.array([*places, np.nan])[codes]
        return block_of(np.array(places), self.embedding.coordinates(texts), codes)

    def decode(self, values: np.ndarray) -> Cells:
        places = _places(values)
        codes = np.where(places < len(self.levels), places, -1).astype(np.intp)
        return Cells(self.name, "text", codes, self.levels)

    def is_unseen(self, values: np.ndarray) -> np.ndarray:
        return _places(values) >= len(self.levels)

    def erased(self) -> Column:
        return replace(self, levels=(), embedding=self.embedding and self.embedding.emptied())

    @property
    def detail(self) -> str:
        return ngettext("{n:,} distinct text", "{n:,} distinct texts", len(self.levels))

    @property
    def is_valid(self) -> bool:
        return self.embedding is not None and self.embedding.is_valid

    def can_hold(self, values: np.ndarray) -> bool:
        places = np.nan_to_num(_places(values))
        return bool(np.isin(places, np.arange(max(len(self.levels), 1))).all())


def block_of(places: np.ndarray, coordinates: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Return the values of rows, given each one's position among some distinct texts, or -1."""
    is_exact = places.max(initial=0) < 2**24
    table = np.full((len(places) + 1, 1 + coordinates.shape[1]), np.nan, "f" if is_exact else "d")
    table[:-1, 0], table[:-1, 1:] = places, coordinates
    return table[codes]


def refuse_long_texts(cells: Cells) -> None:
    lengths = [len(level) if isinstance(level, str) else 0 for level in cells.coded[1]]
    if max(lengths, default=0) > LONGEST_TEXT:
        code = int(np.argmax(lengths))
        raise VecinosError(
            "column {name!r} holds a text of {lengths:,} characters in {row}, and the limit is "
            "{longest_text:,}; shorten it, or leave the column out",
            name=cells.name,
            lengths=lengths[code],
            row=cells.first_row_of(code),
            longest_text=LONGEST_TEXT,
        )


def _as_text(level: Level) -> str:
    return level if isinstance(level, str) else level_key(level)


def _places(values: np.ndarray) -> np.ndarray:
    return values if values.ndim == 1 else values[:, 0]
