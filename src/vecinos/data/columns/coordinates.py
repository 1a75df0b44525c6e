"""The one mapping from columns to the coordinates of a table of values."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from vecinos.data.columns.base import Column
from vecinos.errors import Answer, VecinosError, type_option
from vecinos.phrase import N_


class Coordinates:
    """Where each of some columns lies in a table that holds their values side by side.

    A column takes `width` consecutive coordinates, which are called its block. If every width is 1,
    columns and coordinates are the same, and the methods return their arguments without copying.
    """

    def __init__(self, columns: Sequence[Column]) -> None:
        self.widths = [column.width for column in columns]
        self.count = sum(self.widths)
        self.has_blocks = self.count != len(columns)
        self._starts: Any = range(self.count)
        # For each coordinate, a column of that one alone, with the name of the whole.
        self.scalars = self._columns = columns
        if self.has_blocks:
            self._starts = np.cumsum([0, *self.widths[:-1]])
            self.scalars = [scalar for column in columns for scalar in column.scalars]

    def start(self, position: int) -> int:
        """Return the index of one column's first coordinate."""
        return int(self._starts[position])

    def place(self, position: int) -> int | slice:
        """Return the index of one column: its only coordinate, or the slice of its block."""
        start, width = self._starts[position], self.widths[position]
        return start if width == 1 else slice(start, start + width)

    def of(self, positions: Any) -> Any:
        """Return the coordinates of the columns at some positions, in the same order."""
        if not self.has_blocks:
            return positions
        return [self._starts[at] + step for at in positions for step in range(self.widths[at])]

    def spread(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return which of `positions` each of their coordinates is for, and those coordinates."""
        widths = np.take(self.widths, positions)
        return np.repeat(np.arange(len(positions)), widths), np.asarray(self.of(positions))

    def split(self, values: np.ndarray) -> list[np.ndarray]:
        """Return each column's part of a table of values, as `Column.decode` takes it."""
        return [values[:, self.place(at)] for at in range(len(self.widths))]

    def first(self, by_coordinate: np.ndarray) -> np.ndarray:
        """Keep, along the last axis, the first coordinate of each column."""
        return by_coordinate[..., self._starts] if self.has_blocks else by_coordinate

    def defining(self, values: np.ndarray) -> np.ndarray:
        """Return a table of values with 0 for what was learned, so that equal cells are equal."""
        columns = enumerate(self._columns if self.has_blocks else ())
        learned = [at for place, c in columns for at in self.of([place])[c.defining_width :]]
        if learned:
            values = values.copy()
            values[:, learned] = 0
        return values

    def summed(self, by_coordinate: np.ndarray) -> np.ndarray:
        """Add up, along the last axis, the coordinates of each column."""
        if not self.has_blocks:
            return by_coordinate
        return np.add.reduceat(by_coordinate, self._starts, axis=-1)

    def repeated(self, by_column: np.ndarray) -> np.ndarray:
        """Repeat, along the last axis, each column's entry for each of its coordinates."""
        return np.repeat(by_column, self.widths, axis=-1) if self.has_blocks else by_column

    @property
    def proportions(self) -> np.ndarray:
        """The proportion of its column's weight that each coordinate has."""
        if not self.has_blocks:
            return np.ones(self.count)
        return np.concatenate([column.proportions for column in self._columns])

    @property
    def vectors(self) -> tuple[np.ndarray, ...]:
        """For each column whose coordinates share one scale, those that have a weight."""
        columns = enumerate(self._columns if self.has_blocks else ())
        return tuple(
            self._starts[at] + np.flatnonzero(c.proportions) for at, c in columns if c.is_vector
        )


def refuse_blocks(columns: Iterable[Column], feature: str) -> None:
    """Raise an error that names the feature, if one of the columns is a block.

    A feature that takes each column for one coordinate calls this once, at its entry.
    """
    for column in columns:
        if column.width > 1 and column.kind == "numeric" and column.levels:
            raise VecinosError(
                "{feature} cannot use column {name!r}, which also holds words such as {level!r}; "
                "to read those as blanks, pass {option}",
                feature=feature,
                name=column.name,
                level=column.levels[0],
                option=type_option(column.name, "numeric"),
                question=N_("What do the words in column {name!r} mean?", name=column.name),
                answers=[
                    Answer(
                        N_("They mean that the value is missing"),
                        {"column_types": {column.name: "numeric"}},
                    )
                ],
            )
        if column.width > 1 or column.is_vector:
            raise VecinosError(
                "{feature} cannot use column {name!r}, whose type {kind!r} makes several numbers "
                "of each cell; drop the column, or change its type",
                feature=feature,
                name=column.name,
                kind=column.kind,
            )
