"""The training rows as a model keeps them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecinos.distances.sample import Sample
from vecinos.errors import VecinosError, counted, notice, row_name, spelled, suggestion
from vecinos.features import checks, notices
from vecinos.features.cells import Cells
from vecinos.features.encoding import Encoder, recoded
from vecinos.features.frames import Incoming, incoming
from vecinos.features.groups import Groups, renumbered, subject_groups
from vecinos.features.inference import ColumnType, by_position, describe, is_identifier
from vecinos.features.remarks import Remarks
from vecinos.features.target import Target, column_cells, read_numbers
from vecinos.schema.columns import Column
from vecinos.schema.habits import Habits
from vecinos.schema.names import is_id_name, is_personal_name, is_saved_index_name, may_name_rows

_MOST_COPIES = 10  # for each distinct row; a table with more is coarse, not copied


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
    groups: Groups | None = None
    time: np.ndarray | None = None  # as the user gave it, for validation forward in time

    def __len__(self) -> int:
        return len(self.values)

    @property
    def y(self) -> Target:
        assert self.target is not None
        return self.target

    @property
    def masses(self) -> np.ndarray:
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    @property
    def naming_columns(self) -> list[int]:
        """The identifiers that were declared, or else the one that best names a neighbour.

        That is one that tells rows apart and, of those, the one that says least about a person.
        """
        found = [
            at
            for at, column in enumerate(self.columns)
            if column.kind == "identifier" and column.levels
        ]

        def drawbacks(at: int) -> tuple[bool, ...]:
            name, repeats = (
                self.columns[at].name,
                len(self.columns[at].levels) < checks.NEARLY_ALL * len(self),
            )
            return (
                is_personal_name(name),
                repeats,
                is_saved_index_name(name),
                not may_name_rows(name),
            )

        return [at for at in found if self.columns[at].declared] or sorted(found, key=drawbacks)[:1]

    def weights_of(self, rows: np.ndarray) -> np.ndarray | None:
        return None if self.sample_weight is None else self.sample_weight[rows]

    def used_values(self, used: np.ndarray) -> np.ndarray:
        return self.values if len(used) == len(self.columns) else self.values.take(used, axis=1)

    def has_unit_rows(self, used: np.ndarray) -> bool:
        return bool(self.values.size) and checks.has_unit_rows(self.used_values(used))

    def wild_cells(self, column: int) -> tuple[np.ndarray | None, np.ndarray]:
        """Their rows in the table that was given, if those are known, and their values."""
        rows = np.flatnonzero(np.isin(self.values[:, column], self.columns[column].wild))
        return self.row_numbers[rows], self.values[rows, column]

    def with_copies_grouped(self, used: np.ndarray) -> "Training":
        """Judged on the `used` columns. Groups that the user gave stay as they are."""
        if self.groups and self.groups.source == "given":
            return self
        originals = checks.find_copies(self.used_values(used), self.y.values)
        if originals is None and self.sample_weight is not None and not self.groups:
            cells = checks.find_counted_cells(self.used_values(used), self.y.values)
            return self if cells is None else replace(self, groups=Groups(cells, "counts"))
        if originals is None:
            return self
        if self.groups:
            return replace(self, groups=self.groups.joined(originals))
        return replace(self, groups=Groups(renumbered(originals), "copies"))

    def take(self, rows: np.ndarray) -> "Training":
        """Some rows, with the columns and classes of all."""
        return replace(
            self,
            values=self.values[rows],
            row_numbers=self.row_numbers[rows],
            target=self.target and replace(self.target, values=self.target.values[rows]),
            sample_weight=self.weights_of(rows),
            groups=self.groups and self.groups.take(rows),
            time=None if self.time is None else self.time[rows],
        )


def read_training(
    X: Any,
    target: Target | None = None,
    column_types: Mapping[Any, ColumnType] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
) -> Training:
    """Rows with no target, or a weight of zero, are left out before anything is learned."""
    table = incoming(X)
    _check_not_empty(table)
    weights = None if sample_weight is None else read_weights(sample_weight, len(table))
    column_types, is_declared = without_the_target(column_types, target, table.names)
    if target and target.labels is None and not is_declared:
        target = _without_a_code(target)
    kept = _usable_rows(len(table), target, weights)
    if len(kept) < len(table):
        target, weights = target and target.take(kept), None if weights is None else weights[kept]
    declared = by_position(column_types, table.names, spelled("column_types", "a type option"))
    columns, values = _Columns(table, kept, declared).read(target)
    notices.report_columns(columns)
    if table.named:
        notices.report_doubtful_categories(columns, len(kept))
    training = Training(columns, values, table.named, kept, len(table), target, weights)
    if target is None:
        return training
    leaks = checks.find_leaks(columns, values, target.values, target.labels is not None)
    notices.report_leaks(leaks, columns, target)
    return replace(
        training,
        groups=subject_groups(columns, values) if groups is None else read_groups(groups, training),
        time=None if time is None else _read_time(time, table, training),
    )


class _Columns:
    """Types and encodes the columns of a table, from the rows that are `kept`."""

    def __init__(self, table: Incoming, kept: np.ndarray, declared: dict[int, ColumnType]) -> None:
        self.table, self.kept, self.declared = table, kept, declared
        self.everyone = len(kept) == len(table)

    def read(self, target: Target | None) -> tuple[tuple[Column, ...], np.ndarray]:
        table, positions = self.table, range(len(self.table.names))
        if table.numbers is None:
            self.columns: list[Column] = [Column(name, "numeric") for name in table.names]
            self.values = np.empty((len(self.kept), len(positions)))
            for at in positions:
                self._encode(at, find_identifier=table.named)
        else:
            self.columns = [self._describe(at, table.cells(at), False) for at in positions]
            values = Encoder(self.columns).table(table, positions, Remarks())
            self.values = values if self.everyone else values[self.kept]
        if table.named:
            self._find_copied_identifiers(target)
            if (only := only_predictor(self.columns)) is not None:
                notices.report_kept_identifier(table.names[only])
                self._encode(only, find_identifier=False)
        self._check_numbers()
        return tuple(self.columns), self.values

    def _usable(self, cells: Cells) -> Cells:
        return cells if self.everyone else cells.take(self.kept)

    def _describe(self, at: int, cells: Cells, find_identifier: bool) -> Column:
        return describe(self._usable(cells), self.declared.get(at), find_identifier)

    def _encode(self, at: int, find_identifier: bool, kind: str | None = None) -> None:
        cells = self.table.cells(at)
        if kind is None:
            column = self._describe(at, cells, find_identifier)
        else:
            column = replace(describe(self._usable(cells), kind, False), declared=False)
        values = Encoder([column]).column(0, cells, Remarks())
        self.columns[at], self.values[:, at] = (
            column,
            values if self.everyone else values[self.kept],
        )

    def _find_copied_identifiers(self, target: Target | None) -> None:
        """Where rows were copied, names and counters differ only among the distinct ones."""
        hashes = checks.fingerprints(self.values, target.values if target else None)
        count = 1 + np.count_nonzero(np.diff(np.sort(hashes)))
        if not max(checks.LEAST_ROWS, len(hashes) / _MOST_COPIES) <= count < len(hashes):
            return
        distinct = self.kept[np.unique(hashes, return_index=True)[1]]
        for at, column in enumerate(self.columns):
            if column.kind in ("numeric", "nominal") and not column.declared:
                some = self.values[np.searchsorted(self.kept, distinct[:256]), at]
                could_be = 2 * len(np.unique(some)) > len(some) and not (some % 1 > 0).any()
                if could_be and is_identifier(self.table.cells(at).take(distinct)):
                    self._encode(at, True, "identifier")

    def _check_numbers(self) -> None:
        values = self.values
        for at in checks.suspect_columns(self.columns, Sample.whole(values).moments, values[:256]):
            cells = values[:, at]
            distinct, counts = np.unique(cells[cells == cells], return_counts=True)
            self.columns[at] = checks.checked_numbers(self.columns[at], distinct, counts)
            values[:, at] = recoded(self.columns[at], cells)


def only_predictor(columns: Sequence[Column]) -> int | None:
    """An identifier to be used after all, since nothing else is left. Names are of no use."""
    if any(column.is_usable for column in columns):
        return None
    found = [at for at, c in enumerate(columns) if c.kind == "identifier" and not c.declared]
    numbers = [at for at in found if not isinstance(columns[at].levels[0], str)]
    if len(found) == 1:
        return found[0] if numbers or is_id_name(columns[found[0]].name) else None
    return next((at for at in numbers if not may_name_rows(columns[at].name)), None)


def without_the_target(column_types: Any, target: Target | None, names: list[str]) -> Any:
    """The types of the predictors, and whether the target is declared numeric beside them."""
    name = target and (target.name or "y")
    if not isinstance(column_types, Mapping) or name in names or name not in column_types:
        return column_types, False
    if not isinstance(column_types[name], str) or column_types[name] != "numeric":
        return column_types, False
    return {key: kind for key, kind in column_types.items() if key != name}, True


def _without_a_code(target: Target) -> Target:
    negative = target.values[target.values < 0]
    if not len(negative) or np.ptp(negative):
        return target
    code = checks.missing_code(*np.unique(target.values[~target.blank], return_counts=True))
    if code is not None:
        notices.report_code(target.called, target.name or "y", code)
    return target.without_code(code)


def read_groups(groups: Any, training: Training) -> Groups:
    _, cells, _ = column_cells(groups, "groups")
    check_length("groups", len(cells.data), training.rows_given)
    codes, levels = cells.take(training.row_numbers).coded()
    if (codes < 0).any():
        row = row_name(int(training.row_numbers[codes.argmin()]))
        raise VecinosError(f"{cells.name!r} is blank in {row}; every row needs a group")
    return Groups(renumbered(np.argsort(np.argsort(np.array(levels, dtype=str)))[codes]), "given")


def _read_time(time: Any, table: Incoming, training: Training) -> np.ndarray:
    """From a column's name or its values: numbers, dates, ordered levels, or dates as ISO text."""
    if not isinstance(time, str):
        cells = column_cells(time, "time")[1]
    elif time in table.names:
        cells = table.cells(table.names.index(time))
    else:
        raise VecinosError(
            f"time names {time!r}, which is no column; {suggestion(time, table.names)}"
        )
    check_length("time", len(cells.data), training.rows_given)
    if cells.levels is None:
        moments = cells.data.astype(np.float64)
    elif cells.source == "ordered":
        moments = np.where(cells.data < 0, np.nan, cells.data)
    else:
        try:
            dates = np.array([*map(str, cells.levels), "NaT"], "datetime64[us]")
        except ValueError:
            raise VecinosError(
                f"the time {cells.name!r} holds text, such as {cells.levels[0]!r}; give dates, "
                "numbers or ordered levels"
            ) from None
        moments = ((dates - np.datetime64(0, "s")) / np.timedelta64(1, "D"))[cells.data]
    return moments[training.row_numbers]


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
