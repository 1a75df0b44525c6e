"""What a model knows of its table: the columns, the target, and how the file was written."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.data.columns.base import Column
from vecinos.data.columns.coordinates import Coordinates
from vecinos.data.columns.quantities import NumberColumn
from vecinos.data.tables.names import is_month_of
from vecinos.data.tables.spelling import Level, level_key
from vecinos.data.tables.styles import NumberStyle, Style
from vecinos.language import N_


class Capped(NamedTuple):
    """A target that seemed mistyped. The model uses the nearest other target in its place."""

    row_number: int
    typed: float


@dataclass(frozen=True)
class Target:
    """The column to be predicted. It holds classes if it has `labels`, and otherwise numbers."""

    name: str | None
    labels: tuple[Level, ...] | None = None  # They are sorted.
    dtype: str = "float64"  # Predictions come back in the dtype that the labels had.
    positive: int = 0  # The position of the class that sensitivity refers to.
    missing_code: float | None = None  # A number, such as -999, that stands for a blank.
    low_value: float | None = None  # A real one that repeats far below the rest, such as -100.
    order: tuple[int, ...] | None = None  # For ordered classes, their positions from the lowest.
    capped: tuple[Capped, ...] = ()
    symbol: str | None = None  # This, `notation` and `style` are as in `Column`.
    notation: str | None = None
    style: Style | None = field(default=None, compare=False, repr=False)

    @property
    def column(self) -> Column:
        """The column that reads a numeric target's cells."""
        name = self.name or "y"
        return NumberColumn(name, symbol=self.symbol, notation=self.notation, style=self.style)

    @property
    def amount_style(self) -> NumberStyle:
        """The style whose unit and marks a prediction takes, and so does an adjustment."""
        style = self.style
        return style if isinstance(style, NumberStyle) else NumberStyle.of_unit(self.symbol)

    @property
    def unit(self) -> str | None:
        """Its `symbol`, or else the currency or unit that only a workbook's format showed."""
        if self.has_classes:
            return None
        return self.symbol or self.amount_style.with_unit("").strip() or None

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
    def written_labels(self) -> list[str]:
        """The labels as their owner wrote them, such as VERDADERO for True."""
        style, labels = self.style, self.classes.tolist()
        return [
            style.write(x) if style and not isinstance(x, str) else level_key(x) for x in labels
        ]

    @property
    def called(self) -> str:
        """How a message refers to it."""
        return N_("the target") if self.name is None else N_("the target {name!r}", name=self.name)

    def decoded(self, y: np.ndarray) -> np.ndarray:
        """Return targets as the user gave them. A class of -1, meaning no prediction, is None."""
        if not self.has_classes:
            return y
        return self.classes[y] if (y >= 0).all() else np.array([*self.classes.tolist(), None])[y]


class Written(NamedTuple):
    """What a file's reader found in a column, and its values no longer show. See `Column`."""

    name: str
    symbol: str | None
    notation: str | None


@dataclass(frozen=True)
class FileFormat:
    """How the training file was written, for later files that do not show it themselves.

    The decimal mark and the order of dates hold only for files with the same separator.
    """

    separator: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    missing: tuple[str, ...] = ()
    percents: tuple[str, ...] = ()  # The columns that were written as percentages.
    headerless_width: int | None = None  # If it had no header, how many columns it had.
    written: tuple[Written, ...] = ()  # Training moves these into the columns and the target.
    codes: tuple[str, ...] = ()  # The columns that were declared text, and would pass for amounts.
    # By the columns' names. Training moves these as it does `written`.
    styles: tuple[tuple[str, Style], ...] = field(default=(), compare=False, repr=False)


@dataclass(frozen=True)
class Schema:
    columns: tuple[Column, ...]
    named: bool  # Later tables are matched by column name, and not by position.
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
        """The columns' names, and then the target's if it has one."""
        return [*self.names, self.target.name] if self.target and self.target.name else self.names

    @cached_property
    def coordinates(self) -> Coordinates:
        """Where each column lies in a `Dataset`'s cells."""
        return Coordinates(self.columns)

    @property
    def usable(self) -> np.ndarray:
        """The positions of the columns that can count in a distance."""
        return np.flatnonzero([column.is_usable for column in self.columns])

    @property
    def fillable(self) -> np.ndarray:
        """The positions of the usable columns on whose values neighbours can vote."""
        return np.flatnonzero([c.is_usable and not c.is_vector for c in self.columns])

    @property
    def identifiers(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.is_identifier]

    @property
    def subjects(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.is_subject]

    @property
    def texts(self) -> list[int]:
        return [at for at, c in enumerate(self.columns) if c.is_text or c.holds_phrases]

    def unread_ids(self, used: np.ndarray) -> list[int]:
        """Return the identifiers, and the columns of subjects or of text that are not `used`."""
        return sorted(
            {*self.identifiers, *(at for at in self.subjects + self.texts if at not in used)}
        )

    @property
    def dates(self) -> list[int]:
        """The positions of the columns that tell a time in any form, or the month of its year."""
        times = [column.name for column in self.columns if column.is_date or column.orders_rows]
        return [
            at
            for at, column in enumerate(self.columns)
            if column.name in times or any(is_month_of(column.name, name) for name in times)
        ]

    def with_columns(self, changed: dict[int, Column]) -> "Schema":
        columns = tuple(changed.get(at, column) for at, column in enumerate(self.columns))
        return replace(self, columns=columns)
