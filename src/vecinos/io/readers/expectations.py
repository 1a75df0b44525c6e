"""What is known about a column before its cells are seen: from the user, or from a model."""

from dataclasses import dataclass
from typing import Literal

import polars as pl

from vecinos.data.schema import Column, Level
from vecinos.io.readers.options import ColumnType
from vecinos.model.fitted import FittedKNN

Expected = Literal[
    "anything",
    "quantity",
    "number",
    "date",
    "duration",
    "zero or one",
    "boolean",
    "text",
    "ordered",
]


@dataclass(frozen=True)
class Expectation:
    """A "quantity" is numbers, dates or durations.

    `levels` give the spelling of the categories. With `closed`, any other is a mistake. A
    `harmless` column gives no error and no notice: where it cannot be typed, it stays text.
    """

    kind: Expected = "anything"
    levels: tuple[Level, ...] | None = None
    closed: bool = False
    keeps_case: bool = False
    harmless: bool = False
    largest_share: float | None = None  # of a column that training saw only within -1 and 1

    def takes(self, dtype: pl.DataType) -> bool:
        """Whether a column that its file stores in this type needs no reading as text."""
        if dtype.is_numeric():
            return self.kind in ("anything", "quantity", "number", "zero or one")
        if dtype.is_temporal():
            own = "date" if dtype in (pl.Date, pl.Datetime) else "duration"
            return self.kind in ("anything", "quantity", own)
        return self.kind == "anything" and dtype != pl.Categorical


def from_option(wanted: ColumnType) -> Expectation:
    if not isinstance(wanted, str):
        return Expectation("ordered", tuple(wanted), closed=True)
    if wanted in ("nominal", "identifier"):
        return Expectation("text", keeps_case=True, harmless=wanted == "identifier")
    return Expectation("quantity" if wanted == "numeric" else "anything")


def from_model(model: FittedKNN) -> dict[str, Expectation]:
    """Every column that the model knows."""
    columns = zip(model.schema.columns, model.totals.largest.tolist(), strict=True)
    expected = {column.name: _from_column(column, largest) for column, largest in columns}
    if (target := model.schema.target) and target.name is not None:
        labels = tuple(target.classes.tolist())
        expected[target.name] = _from_values(labels) if labels else Expectation("number")
    return expected


def _from_column(column: Column, largest: float) -> Expectation:
    if column.kind == "identifier" or column.unit == "empty":
        is_text = any(isinstance(level, str) for level in column.levels[:1])
        return Expectation("text" if is_text else "anything", harmless=True)
    if column.kind == "numeric":
        return Expectation(column.unit, largest_share=largest if 0 < largest <= 1 else None)
    if column.kind == "binary":
        return _from_values(column.levels)
    return Expectation("ordered" if column.kind == "ordinal" else "text", column.levels)


def _from_values(values: tuple[Level, ...]) -> Expectation:
    if all(isinstance(value, bool) for value in values):
        return Expectation("boolean")
    if all(isinstance(value, int | float) for value in values):
        return Expectation("zero or one" if set(values) <= {0, 1} else "number")
    return Expectation("text", values)
