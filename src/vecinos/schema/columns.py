"""The description of a column that a model keeps."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["numeric", "binary", "ordinal", "nominal", "identifier"]
Unit = Literal["number", "date", "duration", "empty"]
Level = str | int | float | bool

# In a table of values a category is the position of its level, and a blank is NaN. A level
# that training never saw is infinity, which no number in a table may be.
UNSEEN = float("inf")


@dataclass(frozen=True)
class Column:
    """One column of the training table.

    `levels` are its categories: sorted if nominal, lowest first if ordinal, (absent, present)
    if binary, and the distinct names if an identifier. A numeric column has none.
    `unit` says what a numeric column's numbers stand for: dates are days since 1970, durations
    are days, and "empty" marks a column that had no value in training. The checks of a
    table set the fields after `declared`, and leave a declared column as it is.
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


def level_key(value: object) -> str:
    """The text by which a category is matched: 1, 1.0 and "1" are the same category."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)
