"""The kinds of column: one module for each, and `KINDS`, which lists them in order.

A kind is a subclass of `base.Column`. It recognises its cells, encodes them as the numbers that the
engine measures, decodes those again, and answers every question that other code has about it.
To add a kind, write that class and put it in `KINDS`.

A kind may encode a cell as a block of several coordinates: see `coordinates`. Fitting, tuning,
predicting, explaining and saving carry blocks. Auto, the imputer, `column_importance`,
`check_table`, `same`, `earlier`, the plots and Dask still take each column for one coordinate.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.binary import BinaryColumn
from vecinos.data.columns.date import DateColumn
from vecinos.data.columns.duration import DurationColumn
from vecinos.data.columns.empty import EmptyColumn
from vecinos.data.columns.identifier import IdentifierColumn
from vecinos.data.columns.nominal import NominalColumn
from vecinos.data.columns.number import NumberColumn
from vecinos.data.columns.ordinal import OrdinalColumn
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import Level
from vecinos.errors import check_choice

# What a user may declare a column to be: the name of a kind, or its levels from lowest to highest.
ColumnType = str | Sequence[Level]

# The first kind that accepts a column's cells is that column's kind.
KINDS: list[type[Column]] = [
    EmptyColumn,
    DateColumn,
    DurationColumn,
    OrdinalColumn,
    BinaryColumn,
    IdentifierColumn,
    NumberColumn,
    NominalColumn,
]


def infer_column(
    cells: Cells, declared: ColumnType | None = None, find_identifier: bool = True
) -> Column:
    """Return the column that some training cells make, as declared or else as they suggest."""
    if declared is None:
        for kind in KINDS:
            is_asked = cells.type in kind.recognises and (find_identifier or not kind.is_identifier)
            if is_asked and (column := kind.recognise(cells)):
                return column
        raise AssertionError("each type of cell has a kind that accepts any such cells")
    if not isinstance(declared, str):
        return replace(OrdinalColumn.with_order(cells, declared), declared=True)
    check_choice(f"type for column {cells.name!r}:", declared, type_names())
    found = (kind.declare(cells) for kind in KINDS if kind.kind == declared)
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
