"""What is known about a column before its cells are seen: from the user, or from a model."""

from dataclasses import dataclass
from typing import Any, Literal

from vecinos.errors import VecinosError
from vecinos.readers.options import ColumnType
from vecinos.schema.columns import Column, Level

Expected = Literal[
    "anything",
    "quantity",
    "number",
    "date",
    "duration",
    "zero or one",
    "boolean",
    "text",
    "name",
    "ordered",
]


@dataclass(frozen=True)
class Expectation:
    """A "quantity" is numbers or dates, and a "name" is text whose letter case is kept.

    `levels` give the spelling of the categories. With `closed`, any other is a mistake.
    """

    kind: Expected = "anything"
    levels: tuple[Level, ...] | None = None
    closed: bool = False
    largest_share: float | None = None  # of a column that training saw only within -1 and 1

    @property
    def is_text(self) -> bool:
        return self.kind in ("text", "name", "ordered")


def from_option(wanted: ColumnType) -> Expectation:
    if not isinstance(wanted, str):
        return Expectation("ordered", tuple(wanted), closed=True)
    kinds: dict[str, Expected] = {"numeric": "quantity", "nominal": "text", "identifier": "name"}
    return Expectation(kinds.get(wanted, "anything"))


def from_model(model: Any) -> dict[str, Expectation]:
    """Every column that the model knows. It computes nothing from those that are "anything"."""
    if not hasattr(model, "columns_"):
        raise VecinosError(f"like must be a fitted vecinos model, not {type(model).__name__}")
    columns = zip(model.columns_, model._fitted.census.largest.tolist(), strict=True)
    expected = {column.name: _from_column(column, largest) for column, largest in columns}
    if (target := getattr(model, "target_name_", None)) is not None:
        classes = getattr(model, "classes_", None)
        expected[target] = (
            Expectation("number") if classes is None else _from_values(tuple(classes.tolist()))
        )
    return expected


def _from_column(column: Column, largest: float) -> Expectation:
    if column.kind == "numeric":
        units: dict[str, Expected] = {"date": "date", "duration": "duration", "empty": "anything"}
        return Expectation(
            units.get(column.unit, "number"), largest_share=largest if 0 < largest <= 1 else None
        )
    if column.kind == "identifier":
        named = any(isinstance(level, str) for level in column.levels[:1])
        return Expectation("name" if named else "anything")
    if column.kind == "binary":
        return _from_values(column.levels)
    return Expectation("ordered" if column.kind == "ordinal" else "text", column.levels)


def _from_values(values: tuple[Level, ...]) -> Expectation:
    if all(isinstance(value, bool) for value in values):
        return Expectation("boolean")
    if all(isinstance(value, int | float) for value in values):
        return Expectation("zero or one" if set(values) <= {0, 1} else "number")
    return Expectation("text", values)
