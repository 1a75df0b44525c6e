"""What a model knows of its table: the columns, the target, and how the file was written."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from vecinos.language import N_

Kind = Literal["numeric", "binary", "ordinal", "nominal", "identifier"]
Unit = Literal["number", "date", "duration", "empty"]
Level = str | int | float | bool


@dataclass(frozen=True)
class Column:
    """One column of the training table.

    `levels` are its categories: sorted if nominal, lowest first if ordinal, and (absent, present)
    if binary. An identifier's are its distinct names, if they are kept. A numeric column has none.
    `unit` says what a numeric column's numbers stand for: dates are days since 1970, durations
    are days, and "empty" marks a column that had no value in training. The checks of a table set
    the fields after `declared`, and leave a declared column as it is.
    """

    name: str
    kind: Kind
    levels: tuple[Level, ...] = ()
    unit: Unit = "number"
    declared: bool = False
    missing_code: float | None = None  # a number that stands for a blank
    wild: tuple[float, ...] = ()  # values too far out to set the column's scale
    blank_is_absent: bool = False  # a binary column of one value or nothing

    @property
    def is_usable(self) -> bool:
        """Whether it can count in a distance."""
        return self.kind != "identifier" and self.unit != "empty"

    @property
    def is_time(self) -> bool:
        """A date, which later rows will go beyond. One declared numeric is just a number."""
        return self.unit == "date" and not self.declared


@dataclass(frozen=True)
class Target:
    """The column to be predicted: classes if it has `labels`, and otherwise numbers."""

    name: str | None
    labels: tuple[Level, ...] | None = None  # sorted
    dtype: str = "float64"  # of the labels as they were given
    positive: int = 0  # the class that sensitivity refers to
    missing_code: float | None = None  # a number that stands for a blank
    order: tuple[int, ...] | None = None  # of ordered classes: the labels' positions, lowest first

    @property
    def shown(self) -> list[int]:
        """The labels' positions, in the order that tables and plots list them."""
        return list(self.order or range(self.n_outputs))

    @property
    def has_classes(self) -> bool:
        return self.labels is not None

    @property
    def n_outputs(self) -> int:
        """A prediction is a probability for each class, or one number."""
        return 1 if self.labels is None else len(self.labels)

    @cached_property
    def classes(self) -> np.ndarray:
        return np.array(self.labels or (), dtype=self.dtype)

    @property
    def called(self) -> str:
        """How a message refers to it."""
        return N_("the target") if self.name is None else N_("the target {name!r}", name=self.name)

    def decoded(self, y: np.ndarray) -> np.ndarray:
        """As the user gave them. A class of -1, which is no prediction, is None."""
        if not self.has_classes:
            return y
        return self.classes[y] if (y >= 0).all() else np.array([*self.classes.tolist(), None])[y]


@dataclass(frozen=True)
class FileFormat:
    """How the training file was written, for later files that do not show it themselves.

    The decimal mark and the order of dates hold only for files with the same separator.
    """

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    percents: tuple[str, ...] = ()  # the columns that were written as percentages
    headerless_width: int | None = None  # how many columns it had, if it had no header


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool  # whether later tables are matched by column name, and not by position
    target: Target | None = None
    file_format: FileFormat | None = None

    @property
    def y(self) -> Target:
        """The target of a model that has one."""
        assert self.target is not None
        return self.target

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def all_names(self) -> list[str]:
        """With the target's, if it has one."""
        return [*self.names, self.target.name] if self.target and self.target.name else self.names

    @property
    def usable(self) -> np.ndarray:
        return np.flatnonzero([column.is_usable for column in self.columns])

    @property
    def identifiers(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.kind == "identifier"]

    @property
    def dates(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.unit == "date"]

    def with_columns(self, changed: dict[int, Column]) -> "Schema":
        columns = tuple(changed.get(at, column) for at, column in enumerate(self.columns))
        return replace(self, columns=columns)


def level_key(value: object) -> str:
    """The text by which a category is matched: 1, 1.0 and "1" are the same category."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
