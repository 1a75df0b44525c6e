"""The cells of a column of lists of numbers."""

from collections.abc import Sequence
from typing import Any

import numpy as np

_NUMBERS_SHOWN = 3


class Vectors(Sequence[str]):
    """Lists of numbers, stored end to end. As the levels of a column, they read as short texts."""

    def __init__(self, numbers: np.ndarray, lengths: np.ndarray) -> None:
        self.numbers = numbers if numbers.dtype == np.float32 else numbers.astype(float, copy=False)
        self.lengths, self._starts = lengths, np.cumsum(lengths) - lengths

    @classmethod
    def of_rows(cls, rows: Sequence[np.ndarray]) -> "Vectors":
        numbers = np.concatenate(rows) if rows else np.empty(0)
        return cls(numbers, np.array([len(row) for row in rows], np.int64))

    @classmethod
    def of_table(cls, table: np.ndarray) -> "Vectors":
        return cls(table.ravel(), np.full(len(table), table.shape[1]))

    def take(self, positions: np.ndarray) -> "Vectors":
        return Vectors.of_rows([self._row(at) for at in positions.tolist()])

    def _row(self, at: int) -> np.ndarray:
        return self.numbers[self._starts[at] : self._starts[at] + self.lengths[at]]

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, at: Any) -> Any:
        if isinstance(at, slice):
            return [self[one] for one in range(len(self))[at]]
        row = self._row(at)
        shown = [f"{number:.3g}" for number in row[:_NUMBERS_SHOWN].tolist()]
        return f"[{', '.join(shown + ['...'] * (len(row) > _NUMBERS_SHOWN))}]"


def as_vector(cell: Any) -> np.ndarray | None:
    """Return a list, tuple or array of numbers as floats, and None for any other cell."""
    if not isinstance(cell, list | tuple | np.ndarray):
        return None
    if isinstance(cell, np.ndarray) and cell.dtype.kind in "biuf":
        return cell if cell.ndim == 1 else None
    # NumPy would also read text such as "7" as a number.
    if any(kind is str or hasattr(kind, "__len__") for kind in set(map(type, cell))):
        return None
    try:
        return np.array(cell, float)
    except (TypeError, ValueError):
        return None


def parse_vector(text: str) -> np.ndarray | None:
    """Read numbers that commas or spaces part, in brackets or not, as pandas and NumPy write."""
    try:
        return np.array(text.strip("[](){} \r\n").replace(",", " ").split(), float)
    except ValueError:
        return None
