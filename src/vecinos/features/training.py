"""The training rows as a model keeps them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecinos.errors import (
    VecinosError,
    counted,
    listing,
    notice,
    on_command_line,
    row_name,
    spelled,
)
from vecinos.features.encoding import Encoder
from vecinos.features.frames import Incoming, incoming
from vecinos.features.inference import ColumnType, by_position, describe
from vecinos.features.remarks import Remarks
from vecinos.features.target import Target, read_numbers
from vecinos.schema.columns import Column
from vecinos.schema.habits import Habits

_ROWS_FOR_A_DOUBT = 30


@dataclass(frozen=True, eq=False)
class Training:
    columns: tuple[Column, ...]
    values: np.ndarray  # (rows, columns), unscaled; a category is the position of its level
    named: bool  # whether later tables are matched by column name
    row_numbers: np.ndarray  # where each row stood in the table that was given
    rows_given: int
    target: Target | None = None
    sample_weight: np.ndarray | None = None
    habits: Habits | None = None  # of the file, where the command line read it

    def __len__(self) -> int:
        return len(self.values)

    @property
    def y(self) -> Target:
        assert self.target is not None
        return self.target

    @property
    def masses(self) -> np.ndarray:
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    def take(self, rows: np.ndarray) -> "Training":
        """Some rows, with the columns and classes of all."""
        return replace(
            self,
            values=self.values[rows],
            row_numbers=self.row_numbers[rows],
            target=self.target and replace(self.target, values=self.target.values[rows]),
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
        )


def read_training(
    X: Any,
    target: Target | None = None,
    column_types: Mapping[Any, ColumnType] | None = None,
    sample_weight: Any = None,
) -> Training:
    """Rows with no target, or a weight of zero, are left out before anything is learned."""
    table = incoming(X)
    _check_not_empty(table)
    weights = None if sample_weight is None else read_weights(sample_weight, len(table))
    kept = _usable_rows(len(table), target, weights)
    everyone = len(kept) == len(table)
    declared = by_position(column_types, table.names, spelled("column_types", "a type option"))

    def described(position: int) -> tuple[Column, Any]:
        cells = table.cells(position)
        usable = cells if everyone else cells.take(kept)
        return describe(usable, declared.get(position), table.named), cells

    positions = range(len(table.names))
    if table.numbers is not None:
        columns = tuple(described(position)[0] for position in positions)
        values = Encoder(columns).table(table, positions, Remarks())
    else:
        columns, values = (), np.empty((len(table), len(positions)))
        for position in positions:
            column, cells = described(position)
            values[:, position] = Encoder([column]).column(0, cells, Remarks())
            columns += (column,)
    report_unused(columns, declared)
    if table.named:
        _report_doubts(columns, declared, values)
    if everyone:
        return Training(columns, values, table.named, kept, len(table), target, weights)
    target, weights = target and target.take(kept), None if weights is None else weights[kept]
    return Training(columns, values[kept], table.named, kept, len(table), target, weights)


def _check_not_empty(table: Incoming) -> None:
    if not table.names:
        shape = f"0 feature(s) (shape=({len(table)}, 0)) while a minimum of 1 is required."
        raise VecinosError("the table has no predictor columns" + spelled(f": {shape}", ""))
    if not len(table):
        raise VecinosError("the table is empty: it has no rows to learn from")


def check_length(role: str, length: int, rows: int) -> None:
    if length != rows:
        raise VecinosError(
            f"inconsistent numbers of samples: the table has {counted(rows, 'row')}, and {role} "
            f"has {length:,}"
        )


def read_weights(sample_weight: Any, rows: int) -> np.ndarray:
    if np.isscalar(sample_weight):
        sample_weight = np.full(rows, sample_weight)
    read = read_numbers(sample_weight, "sample_weight")
    weights, called = read.values, repr(read.name) if read.name else "sample_weight"
    check_length(called, len(weights), rows)
    if not (weights >= 0).all():
        row = int(np.argmin(weights >= 0))
        found = "blank" if np.isnan(weights[row]) else f"negative ({weights[row]:g})"
        raise VecinosError(
            f"the weight in {row_name(row)} of {called} is {found}; weights must be 0 or more"
        )
    if not weights.any():
        raise VecinosError(f"the weights in {called} are all zero; at least one must be above zero")
    return weights


def _usable_rows(rows: int, target: Target | None, weights: np.ndarray | None) -> np.ndarray:
    usable = np.ones(rows, bool) if weights is None else weights > 0
    if target is not None:
        check_length(target.called, len(target.values), rows)
        usable &= ~target.blank
        if not usable.any():
            raise VecinosError(f"{target.called} is blank (NaN) in every row")
        if blank := int(target.blank.sum()):
            notice(f"left out {counted(blank, 'row')} with no value for {target.called}")
    return np.flatnonzero(usable)


def report_unused(columns: tuple[Column, ...], declared: Mapping[int, object]) -> None:
    found = [
        c.name for at, c in enumerate(columns) if c.kind == "identifier" and at not in declared
    ]
    if found:
        option = spelled("give it a type in column_types", "pass --numeric or --nominal")
        notice(
            "left out of the distance as an identifier, which only names the rows: "
            f"{listing(found)}; to use it, {option}"
        )
    if empty := [column.name for column in columns if column.unit == "empty"]:
        notice(f"left out of the distance, since it is blank in every row: {listing(empty)}")


def _report_doubts(
    columns: tuple[Column, ...], declared: Mapping[int, object], values: np.ndarray
) -> None:
    """Columns whose type follows the rules, and yet is likely not what the user means."""
    for at, column in enumerate(columns):
        if at in declared or len(values) < _ROWS_FOR_A_DOUBT:
            continue
        cells, name = values[:, at], column.name
        starts_so = column.kind == "numeric" and cells[0] in (0, 1) and cells[1] == cells[0] + 1
        if starts_so and (np.diff(cells) == 1).all():
            option = spelled(f"column_types={{{name!r}: 'identifier'}}", f"--identifier {name}")
            notice(
                f"column {name!r} counts the rows, and is used as a predictor; if it only numbers "
                f"them, pass {option}"
            )
        # On the command line, the reader has said so.
        if column.kind == "nominal" and len(column.levels) > 10 and not on_command_line.get():
            words = [v for v in column.levels if not re.fullmatch(r"[-+]?[\d.,]*\d", str(v))]
            if 1 <= len(words) <= 2:
                notice(
                    f"column {name!r} is taken for categories, but holds only numbers besides "
                    f"{listing(words)}; if that means missing, make it blank and the column numeric"
                )
