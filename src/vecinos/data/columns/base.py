"""What every kind of column can do, and the questions that each kind answers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np

from vecinos.data.tables.cells import Cells, CellType
from vecinos.data.tables.spelling import Level, level_key
from vecinos.data.tables.strays import Reading
from vecinos.data.tables.styles import Style
from vecinos.engine.distances.base import UNSEEN

# The kinds of column and the checks of a table share these thresholds.
LEAST_ROWS = 30  # In a smaller table, it is no surprise if all the values of a column differ.
NEARLY_ALL = 0.9  # This proportion of the cells counts as all of them, allowing for slips.
FEW_VALUES = 10  # With no more distinct values than this, numbers may be codes or classes.


@dataclass(frozen=True)
class Expectation:
    """What a file's column should hold, as far as that is known before its cells are seen."""

    type: CellType | None = None  # With None, the cells decide.
    levels: tuple[Level, ...] | None = None  # Labels take the spelling of the level they match.
    is_closed: bool = False  # A label that matches no level is an error.
    is_quantity: bool = False  # The cells decide only between numbers, dates and durations.
    takes_yes_no: bool = False  # Among numbers, yes and no stand for 1 and 0.
    keeps_case: bool = False  # Labels that differ in letter case stay apart.
    keeps_accents: bool = False  # So do labels that differ in an accent.
    is_target: bool = False  # Among numbers, any stray cell but an error marker is an error.
    column: "Column | None" = None  # A model's column of amounts, which reads units and strays.
    is_optional: bool = False  # Cells that cannot be typed stay text, with no error or notice.
    # If training saw only numbers between -1 and 1, the largest size among them.
    largest_proportion: float | None = None

    @classmethod
    def of_labels(cls, labels: tuple[Level, ...]) -> "Expectation":
        """Expect these labels: as booleans or numbers if they all are, and otherwise as text."""
        if all(isinstance(label, bool) for label in labels):
            return cls("boolean")
        if all(isinstance(label, int | float) for label in labels):
            return cls("number", takes_yes_no=set(labels) <= {0, 1})
        return cls("text", labels)


@dataclass(frozen=True)
class Column:
    """One column of the training table. Each kind of column is a subclass.

    Its *cells* are what the user gave, and its *values* are their encoding as floats: a number is
    itself, a date counts the days since 1970, and a category is the position of its level. A blank
    is NaN, and a category that training never saw is `UNSEEN`.

    Attributes
    ----------
    name : str
    kind : {"numeric", "binary", "ordinal", "nominal", "text", "vector", "identifier"}
    levels : tuple
        The categories: sorted if nominal, lowest first if ordinal, and (absent, present) if binary.
        An identifier's levels are its distinct cells, if they were kept.
    unit : {"number", "date", "month", "sequence", "duration", "empty", "subject"}
        What a numeric column holds. A "sequence" is a counter, or a time written as a number. It is
        "empty" if it was blank in every training row. A nominal column is a "subject" if its levels
        are things that have several rows each, such as patients.
    declared : bool
        Whether the user gave its type. The checks of a table leave such a column as it is.
    missing_code : float or None
        A number, such as -999, that stands for a blank.
    low_value : float or None
        A real value that repeats far below the rest, such as a freezer's -20. It sets no scale.
    outliers : tuple of float
        The values that are too far out to set the column's scale.
    symbol : str or None
        The unit or the currency of its numbers, as it was typed, such as "m²".
    notation : str or None
        How to take text that has two readings: a decimal mark, or "dmy" or "mdy" for a date.
    blank_is_absent : bool
        Whether it is a binary column that holds one value or nothing.
    style : Style or None
        How its owner wrote its numbers, dates or booleans. It changes only how they are shown.
    holds_phrases : bool
        Whether its levels are free text, although they are compared as categories or not at all.
    bounds : tuple
        Each cell such as "5+" that counts as its number, with the numbers of its training rows.
    """

    name: str
    # A subclass sets `kind` and `unit`, which together name it in a saved model.
    kind: str = field(init=False, default="numeric")
    levels: tuple[Level, ...] = ()
    unit: str = field(init=False, default="number")
    declared: bool = False
    missing_code: float | None = None
    low_value: float | None = None
    outliers: tuple[float, ...] = ()
    blank_is_absent: bool = False
    symbol: str | None = None
    notation: str | None = None
    style: Style | None = field(default=None, compare=False, repr=False)
    holds_phrases: bool = False
    bounds: tuple[tuple[str, tuple[int, ...]], ...] = field(default=(), compare=False, repr=False)

    # How the engine compares two values: as "numeric", "binary", "ordinal" or "nominal".
    measured_as: ClassVar[str] = "numeric"
    # The types of cell that `recognise` is asked about. With none, the kind must be declared.
    recognises: ClassVar[tuple[CellType, ...]] = ()
    # What a file should hold if the user declares this kind. None if it has no name to declare.
    expected_if_declared: ClassVar[Expectation | None] = None

    is_usable: ClassVar[bool] = True  # It can count in a distance.
    is_identifier: ClassVar[bool] = False  # It only names the rows.
    is_subject: ClassVar[bool] = False  # Later rows may have its levels, or new ones, or lack it.
    is_empty: ClassVar[bool] = False  # It was blank in every training row.
    is_quantity: ClassVar[bool] = False  # Its values are amounts, so some may be outliers.
    is_number: ClassVar[bool] = False  # Its values are its cells themselves.
    is_temporal: ClassVar[bool] = False  # Its values are days: it holds dates or durations.
    is_date: ClassVar[bool] = False
    is_sequence: ClassVar[bool] = False  # Its numbers count the rows or the time.
    is_vector: ClassVar[bool] = False  # Its coordinates span one space, and so share one scale.
    is_text: ClassVar[bool] = False  # It is compared by its words.

    @property
    def width(self) -> int:
        """How many coordinates a cell becomes. With several, values have shape (rows, width)."""
        return 1

    @property
    def defining_width(self) -> int:
        """How many of the first coordinates tell which cell it is. Any others may be learned."""
        return self.width

    @property
    def scalars(self) -> tuple["Column", ...]:
        """For each coordinate, a column of that one alone, which says how it is measured."""
        return (self,) if self.width == 1 else (Column(self.name),) * self.width

    @property
    def proportions(self) -> tuple[float, ...]:
        """The proportion of the column's weight that each coordinate has."""
        return (1 / self.width,) * self.width

    @classmethod
    def recognise(cls, cells: Cells) -> "Column | None":
        """Return a column of this kind if undeclared training cells look like one."""
        return cls.declare(cells)

    @classmethod
    def declare(cls, cells: Cells) -> "Column | None":
        """Return the column for cells that were declared as `kind`.

        With None, the next class that has the same `kind` is asked.
        """
        return cls(cells.name)

    def encode(self, cells: Cells) -> np.ndarray:
        """Return the values of some cells, from training or from later rows."""
        raise NotImplementedError

    def read(self, cells: Cells) -> Reading | None:
        """If it holds amounts, say how it reads each distinct cell of some text."""
        return None

    def decode(self, values: np.ndarray) -> Cells:
        """Return the cells that some values stand for."""
        raise NotImplementedError

    def cell(self, value: float | np.ndarray) -> Any:
        """Decode one value to a Python object, which is None for a blank."""
        return self.decode(np.array([value], float)).to_list()[0]

    def shown(self, values: np.ndarray) -> list[str | None]:
        """Write some values as the column's owner wrote its cells. A blank is None."""
        return as_texts(self.decode(values), self.style)

    def styled_as(self, cells: Cells) -> "Column":
        """Return the column with the `style` that some training cells show, if they show one."""
        return self

    def is_unseen(self, values: np.ndarray) -> np.ndarray:
        """Return a mask of the rows that `decode` cannot restore, since training lacks them."""
        return (values == UNSEEN).reshape(len(values), self.width).any(axis=1)

    def erased(self) -> "Column":
        """Return the column without what it knows of its cells, for values that are all 0."""
        return replace(self, levels=())

    def recoded(self, values: np.ndarray) -> np.ndarray:
        """Apply `missing_code` and `blank_is_absent` to the values that `encode` gave."""
        if self.missing_code is not None:
            # The comparison is in float32, since either table may have stored -99.9 in that type.
            with np.errstate(over="ignore"):
                is_code = values.astype(np.float32) == np.float32(self.missing_code)
            return np.where(is_code, np.nan, values)
        return np.where(values == values, values, 0.0) if self.blank_is_absent else values

    @property
    def outside_the_scale(self) -> tuple[float, ...]:
        """The values that the column's scale is learned without."""
        return self.outliers if self.low_value is None else (self.low_value, *self.outliers)

    @property
    def keeps_numbers(self) -> bool:
        """Whether `encode` leaves numbers as they are, so an array of them can skip it."""
        return self.is_number

    @property
    def is_time(self) -> bool:
        """Whether later rows will lie beyond it. A date declared numeric is just a number."""
        return self.is_sequence or (self.is_date and not self.declared)

    @property
    def orders_rows(self) -> bool:
        """Whether its values may be the order in which the rows arrived."""
        return self.is_time

    @property
    def expected(self) -> Expectation:
        """What this column should hold in a later file."""
        return self.expected_if_declared or Expectation()

    @property
    def detail(self) -> str:
        """A few words, in the current language, on how the column was understood."""
        return ""

    @property
    def is_valid(self) -> bool:
        """Whether its fields suit its kind. Those of a damaged model file may not."""
        return not self.levels

    def can_hold(self, values: np.ndarray) -> bool:
        """Return whether these could be the column's training values."""
        return True


def as_texts(cells: Cells, style: Style | None) -> list[str | None]:
    """Write each distinct cell once. The `style` writes those that are not text already."""
    codes, levels = (replace(cells, type="number") if cells.type == "date" else cells).coded
    used, codes = np.unique(np.append(codes, -1), return_inverse=True)
    texts = [
        style.write(level) if style and not isinstance(level, str) else level_key(level)
        for level in map(levels.__getitem__, used[1:].tolist())
    ]
    return np.array([None, *texts], object)[codes[:-1]].tolist()


def encode_levels(cells: Cells, value_of: Callable[[Level], float | None]) -> np.ndarray:
    """Encode each distinct cell once. A cell for which `value_of` gives None is `UNSEEN`."""
    codes, levels = cells.coded
    values = [UNSEEN if value is None else value for value in map(value_of, levels)]
    return np.array([*values, np.nan])[codes]
