"""The notices about a training table: what was found in it, and what was done about that."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from vecinos.data.checks.leaks import Leak
from vecinos.data.columns.base import LEAST_ROWS, Column
from vecinos.data.dataset import Groups
from vecinos.data.schema import Schema
from vecinos.notices import Action, Notice, record, typed


def _report_each(kind: str, action: Action, columns: list[Column], undo: str = "") -> None:
    """Give one notice for all the `columns`, if any. `undo` is the type that undoes the action."""
    if names := tuple(column.name for column in columns):
        remedy = {"column_types": dict.fromkeys(names, undo)} if undo else {}
        record(Notice(kind, action, names, remedy=remedy))


def _found_identifiers(columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if c.is_identifier and not c.declared]


def _found_flags(columns: Sequence[Column]) -> list[Column]:
    return [c for c in columns if c.blank_is_absent and not c.declared]


def report_columns(columns: Sequence[Column]) -> None:
    _report_each(
        "identifier", "left_out", [c for c in _found_identifiers(columns) if not c.holds_phrases]
    )
    _report_each("empty_column", "left_out", [c for c in columns if c.is_empty])
    _report_each("blank_means_absent", "read_as", _found_flags(columns), "nominal")
    for column in columns:
        if (code := column.missing_code) is not None:
            name, remedy = column.name, typed(column.name, "numeric")
            record(
                Notice("missing_code", "read_as", (name,), details={"code": code}, remedy=remedy)
            )
        if column.low_value is not None:
            record(Notice("low_value", columns=(column.name,), cells=(column.low_value,)))


def report_unfilled(columns: Sequence[Column], has_blanks: Sequence[bool]) -> None:
    """Say what the checks of a table mean for an imputer, which changes no filled cell."""
    blank = [c for c, has_blank in zip(columns, has_blanks, strict=True) if has_blank]
    _report_each("empty_column_unfilled", "left_blank", [c for c in columns if c.is_empty])
    _report_each("identifier_unfilled", "left_blank", _found_identifiers(blank))
    _report_each("blank_filled_as_absent", "read_as", _found_flags(columns), "nominal")
    for column in columns:
        names, remedy = (column.name,), typed(column.name, "numeric")
        if column.outliers:
            cells = _cells(column, column.outliers)
            record(Notice("outlier_fills_nothing", "left_out", names, cells=cells, remedy=remedy))
        if column.low_value is not None:
            record(Notice("low_value", columns=names, cells=(column.low_value,)))
        if column.missing_code is not None:
            details = {"code": column.missing_code}
            record(Notice("code_fills_nothing", "left_out", names, details=details, remedy=remedy))


def _cells(column: Column, values: Sequence[float]) -> tuple[str, ...]:
    return tuple(map(str, column.decode(np.array(values)).to_list()))


def report_target_code(target: str | None, code: float) -> None:
    details, remedy = {"target": target, "code": code}, typed(target or "y", "numeric")
    record(Notice("missing_code_in_target", "read_as", details=details, remedy=remedy))


def report_outliers(column: Column, rows: Sequence[int], values: Sequence[float]) -> None:
    cells, remedy = _cells(column, values), typed(column.name, "numeric")
    record(Notice("outliers", "changed", (column.name,), tuple(rows), len(rows), cells, {}, remedy))


def report_leaks(leaks: Sequence[Leak], schema: Schema) -> None:
    names, about = schema.names, {"target": schema.y.name}
    alone = (leak for leak in leaks if leak.only_class is None and leak.partner is None)
    if whole := tuple(names[leak.column] for leak in alone):
        record(Notice("leak", columns=whole, details=about))
    for column, only_class, partner, operation in leaks:
        if only_class is not None:
            details = about | {"label": schema.y.classes.tolist()[only_class]}
            record(Notice("filled_for_one_class", columns=(names[column],), details=details))
        elif partner is not None:
            pair, details = (names[column], names[partner]), about | {"operation": operation}
            record(Notice("leaking_pair", columns=pair, details=details))


def report_groups(groups: Groups, kept_together: bool) -> None:
    """Report the groups that were found, but not those that the user gave."""
    if groups.crossing:
        held_by = None if groups.are_given else groups.column
        record(Notice("crossed_groups", columns=groups.crossing, details={"held_by": held_by}))
    if groups.are_given:
        return
    n_groups = int(groups.codes.max()) + 1
    found: dict[str, Any] = {
        "columns": () if groups.column is None else (groups.column,),
        "count": len(groups.codes) - n_groups if groups.source == "copies" else n_groups,
        "details": {"source": groups.source},
    }
    if kept_together:
        record(Notice("held_out_together", "changed", **found))
    else:
        record(Notice("groups_split_by_folds", **found))


def report_unlabelled(n_rows: int, target: str | None) -> None:
    record(Notice("unlabelled_rows", "left_out", count=n_rows, details={"target": target}))


def report_coded(n_rows: int, target: str | None, code: float) -> None:
    """Report the rows that are left out because their target is the code for a blank."""
    record(Notice("coded_rows", "left_out", count=n_rows, details={"target": target, "code": code}))


def report_doubtful_categories(columns: Sequence[Column], rows: int) -> None:
    """Report the columns of categories that hold only numbers, besides a word or two."""
    for column in columns if rows >= LEAST_ROWS else ():
        if column.measured_as == "nominal" and len(column.levels) > 10 and not column.declared:
            words = [v for v in column.levels if not re.fullmatch(r"[-+]?[\d.,]*\d", str(v))]
            if 1 <= len(words) <= 2:
                record(Notice("word_among_numbers", "read_as", (column.name,), cells=tuple(words)))
