"""The kinds of column, listed in `KINDS`, and the types that a user declares for columns.

A kind is a subclass of `base.Column`. It recognises its cells, encodes them as the numbers that the
engine measures, decodes those again, and answers every question that other code has about it.
To add a kind, write that class and put it in `KINDS`.

A kind may encode a cell as a block of several coordinates. A feature that cannot carry a block
says so by calling `coordinates.refuse_blocks`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.categories import (
    BinaryColumn,
    NominalColumn,
    OrdinalColumn,
    SubjectColumn,
)
from vecinos.data.columns.identifier import IdentifierColumn
from vecinos.data.columns.number_or_word import DateOrWordColumn, NumberOrWordColumn
from vecinos.data.columns.quantities import (
    DateColumn,
    DurationColumn,
    EmptyColumn,
    MonthColumn,
    NumberColumn,
)
from vecinos.data.columns.sequence import SequenceColumn
from vecinos.data.columns.text import TextColumn
from vecinos.data.columns.vector import VectorColumn
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import Level
from vecinos.errors import VecinosError, check_choice, spelled, suggestion
from vecinos.phrase import N_

if TYPE_CHECKING:
    from vecinos.data.schema import Target

# What a user may declare a column to be: the name of a kind, or its levels from lowest to highest.
ColumnType = str | Sequence[Level]

# The first kind that accepts a column's cells is that column's kind.
KINDS: list[type[Column]] = [
    EmptyColumn,
    VectorColumn,
    DateOrWordColumn,
    DateColumn,
    MonthColumn,
    DurationColumn,
    NumberOrWordColumn,
    OrdinalColumn,
    BinaryColumn,
    IdentifierColumn,
    SubjectColumn,
    SequenceColumn,
    NumberColumn,
    NominalColumn,
    TextColumn,
]


def infer_column(
    cells: Cells, declared: ColumnType | None = None, find_identifier: bool = True
) -> Column:
    """Return the column that some training cells make, as declared or else as they suggest."""
    if declared is None:
        for kind in KINDS:
            may_name_rows = kind.is_identifier or kind.is_subject or kind.is_sequence
            is_asked = cells.type in kind.recognises and (find_identifier or not may_name_rows)
            if is_asked and (column := kind.recognise(cells)):
                return column
        raise AssertionError("each type of cell has a kind that accepts any such cells")
    if cells.type == "vector" and not (isinstance(declared, str) and declared == "vector"):
        raise VecinosError(
            "column {name!r} holds lists, so its type can only be 'vector'", name=cells.name
        )
    if not isinstance(declared, str):
        return replace(OrdinalColumn.with_order(cells, declared), declared=True)
    check_choice(N_("type for column {name!r}:", name=cells.name), declared, type_names())
    found = (kind.declare(cells) for kind in KINDS if kind.kind == declared and not kind.is_subject)
    return replace(next(filter(None, found)), declared=True)


def type_names() -> list[str]:
    """Return the names that `column_types` accepts."""
    return list(dict.fromkeys(kind.kind for kind in KINDS if kind.expected_if_declared))


def declared_expectation(declared: ColumnType) -> Expectation:
    """Return what a column should hold, given the type that the user declared for it."""
    if not isinstance(declared, str):
        return Expectation("ordered", tuple(declared), is_closed=True)
    found = (kind.expected_if_declared for kind in KINDS if kind.kind == declared)
    return next(filter(None, found), Expectation())


def saved_column(kind: str, unit: str, **fields: Any) -> Column | None:
    """Build a column from its saved fields. Return None if they describe no valid column."""
    found = (one(**fields) for one in KINDS if (one.kind, one.unit) == (kind, unit))
    return next((column for column in found if column.is_valid), None)


def by_position(choices: Mapping[Any, Any] | None, names: list[str], option: str) -> dict[int, Any]:
    """Key a user's choices by column position. The user may give names or positions."""
    if not isinstance(choices, Mapping | None):
        raise VecinosError(
            "{option} must be a dict from column names to choices; got {choices!r}",
            option=option,
            choices=choices,
        )
    place, found = {name: at for at, name in enumerate(names)}, {}
    for key, choice in (choices or {}).items():
        if str(key) in place:
            found[place[str(key)]] = choice
        elif isinstance(key, Integral) and 0 <= int(key) < len(names):
            found[int(key)] = choice
        else:
            raise VecinosError(
                "{option} names {key!r}, which is not a predictor; {advice}",
                option=option,
                key=key,
                advice=suggestion(key, names),
            )
    return found


def declared_types(
    column_types: Any, names: list[str], target: "Target | None"
) -> dict[int, ColumnType]:
    """Return the types that the user declared for predictors, by the predictors' positions."""
    if target and declared_target_type(column_types, names, target):
        column_types = {k: v for k, v in column_types.items() if k != (target.name or "y")}
    return by_position(column_types, names, spelled("column_types", N_("a type option")))


def declared_target_type(
    column_types: Any, names: list[str], target: "Target | None"
) -> str | None:
    """Return the type that the user declared for the target, if it is one that a target can have.

    In a "numeric" target no number is taken for a missing-value code.
    """
    name = target and (target.name or "y")
    if not isinstance(column_types, Mapping) or name is None or name in names:
        return None
    declared = column_types.get(name)
    return declared if isinstance(declared, str) and declared in ("numeric", "nominal") else None
