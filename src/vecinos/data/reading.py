"""The one gate for training rows: type the columns over all partitions, encode them, check them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np

from vecinos.data import checks, notices
from vecinos.data.cells import Cells
from vecinos.data.cleaning import cleaned, report_table
from vecinos.data.columns import ColumnType, declared_expectation, infer_column
from vecinos.data.columns.categorical import merge_labels
from vecinos.data.columns.identifier import is_subject
from vecinos.data.counting import check_names, merge_counts
from vecinos.data.inference import declared_target_type, declared_types
from vecinos.data.labels import check_some_weight, describe_classes, with_positive
from vecinos.data.names import is_id_name, may_name_rows
from vecinos.data.partitions import Partitions
from vecinos.data.raw import Contents, RawPartition
from vecinos.data.schema import Column, FileFormat, Level, Schema, Target
from vecinos.errors import VecinosError, listing
from vecinos.notices import Notice, record


class _Layout(NamedTuple):
    """What all partitions hold."""

    schema: Schema
    group_levels: list[Level] | None
    n_rows: list[int]  # for each partition
    n_kept: list[int]
    n_unlabelled: int
    target_may_be_coded: bool
    notices: list[Notice]  # A worker cannot record them, so they travel back with the rest.


def read_dataset(
    raw: Partitions,
    column_types: Any = None,
    positive: Any = None,
    file_format: FileFormat | None = None,
    report: Callable[[Schema, Partitions, int], None] | None = report_table,
    threads: int = 1,
) -> tuple[Schema, Partitions]:
    """From partitions of `RawPartition` to those of `Dataset`, without any that has no row left.

    A cluster computes the source twice, so that it is never held beside the encoded rows.
    `report` tells the user what the checks of a table found.
    """
    # A file's reader has merged the spellings already, with the options that it was given.
    merges = file_format is None
    layout = _layout(raw, column_types, None, merges)
    target = layout.schema.target
    is_declared = declared_target_type(column_types, layout.schema.names, target) == "numeric"
    if target and layout.target_may_be_coded and not is_declared:
        code = raw.reduce(RawPartition.target_numbers, _missing_code)
        if code is not None:
            notices.report_target_code(target.name, code)
            layout = _layout(raw, column_types, code, merges)
    if target and layout.n_unlabelled:
        notices.report_unlabelled(layout.n_unlabelled, target.name)
    record(*layout.notices)
    target = layout.schema.target
    schema = replace(
        layout.schema, target=target and with_positive(target, positive), file_format=file_format
    )

    starts = [0, *accumulate(layout.n_rows)]
    shared = {"schema": schema, "group_levels": layout.group_levels, "n_rows_given": starts[-1]}
    encoded = [
        raw.call(
            RawPartition.encoded, part, first_row=start, n_kept=n_kept, threads=threads, **shared
        )
        for part, start, n_kept in zip(raw.parts, starts, layout.n_kept, strict=False)
        if n_kept
    ]
    schema, data = cleaned(schema, raw.holding(encoded), sum(layout.n_kept), threads)
    if report:
        report(schema, data, sum(layout.n_kept))
    return schema, data


def _layout(
    raw: Partitions, column_types: Any, missing_code: float | None, merges: bool
) -> _Layout:
    options = {"column_types": column_types, "missing_code": missing_code}
    contents = raw.each(RawPartition.contents, counted=not raw.is_local, **options)
    return raw.result(
        raw.call(_lay_out, contents, keeps_names=raw.is_local, merges=merges, **options)
    )


def _missing_code(parts: Sequence[np.ndarray]) -> float | None:
    numbers = np.concatenate(parts)
    return checks.missing_code(*np.unique(numbers[~np.isnan(numbers)], return_counts=True))


def _lay_out(
    parts: Sequence[Contents],
    *,
    column_types: Any,
    missing_code: float | None,
    keeps_names: bool,
    merges: bool,
) -> _Layout:
    _check_some_row_is_kept(parts)
    n_rows, n_kept = [part.n_rows for part in parts], [part.n_kept for part in parts]
    starts = list(compress([0, *accumulate(n_rows)], n_kept))
    filled = [part for part in parts if part.n_kept]
    first, places, names = filled[0], [part.place for part in filled], list(filled[0].columns)
    for other in filled[1:]:
        check_names(names, first.place, list(other.columns), other.place)
    declared = declared_types(column_types, names, first.target)

    found: list[Notice] = []

    def whole(pieces: list[Cells], declared: ColumnType | None) -> Cells:
        """Join a column's partitions, and merge its spellings as far as its type allows."""
        cells = merge_counts(pieces, starts, places)
        # The order that a user lists gives the spellings itself.
        if merges and cells.levels is not None and isinstance(declared, str | None):
            keeps_case = declared is not None and declared_expectation(declared).keeps_case
            cells, merged = merge_labels(cells, keeps_case)
            found.extend(notice for notice in merged if notice not in found)
        return cells

    def typed(at: int, find_identifier: bool) -> Column:
        cells = whole([part.columns[names[at]] for part in filled], declared.get(at))
        # A partition gives only a few values of a column that it knows to be no identifier.
        column = infer_column(
            cells, declared.get(at), find_identifier and cells.n_rows == sum(n_kept)
        )
        if keeps_names or not column.is_identifier:
            return column
        if is_subject(column.name, len(column.levels), cells.n_filled):
            return column
        return replace(column, levels=column.levels[:1])  # one is enough to tell their type

    columns = [typed(at, first.named) for at in range(len(names))]
    if (only := _only_predictor(columns)) is not None:
        columns[only] = typed(only, find_identifier=False)
        found.append(Notice("identifier_kept", "read_as", (names[only],)))
    if not keeps_names:
        columns = [
            replace(c, levels=()) if c.is_identifier and len(c.levels) == 1 else c for c in columns
        ]
    target = first.target and replace(first.target, missing_code=missing_code)
    if target and (labels := [part.labels for part in filled if part.labels is not None]):
        cells = whole(labels, declared_target_type(column_types, names, target))
        target = describe_classes(target.name, cells)
        _check_classes(target, parts)
    group_levels = None
    if groups := [part.groups for part in filled if part.groups is not None]:
        name = groups[0].name
        cells = whole(groups, declared.get(names.index(name)) if name in names else None)
        group_levels = sorted(cells.coded[1], key=str)
        if name not in names:  # Only a predictor's type can be declared.
            found = [replace(n, remedy={}) if n.columns == (name,) else n for n in found]
    negatives = {value for part in parts for value in part.negative_targets}
    return _Layout(
        Schema(tuple(columns), first.named, target),
        group_levels,
        n_rows,
        n_kept,
        sum(part.n_unlabelled for part in parts),
        len(negatives) == 1 or (bool(negatives) and bool(checks.is_all_nines(min(negatives)))),
        found,
    )


def _check_some_row_is_kept(parts: Sequence[Contents]) -> None:
    n_rows, target = sum(part.n_rows for part in parts), parts[0].target
    if not n_rows:
        raise VecinosError("the table is empty: it has no rows to learn from")
    check_some_weight(any(part.any_weight for part in parts))
    if target and sum(part.n_unlabelled for part in parts) == n_rows:
        raise VecinosError(f"{target.called} is blank (NaN) in every row")
    if not any(part.n_kept for part in parts):
        raise VecinosError("no row has both a value for the target and a weight above zero")


def _check_classes(target: Target, parts: Sequence[Contents]) -> None:
    """Weights of zero may leave one class, as they do in some of a bagging ensemble's draws."""
    if max(target.n_outputs, *(part.n_labels_given for part in parts)) < 2:
        raise VecinosError(
            f"{target.called} has only one class, {listing(target.labels or ())}; telling classes "
            "apart takes two or more"
        )


def _only_predictor(columns: Sequence[Column]) -> int | None:
    """An identifier to be used after all, since nothing else is left. Names are of no use."""
    if any(column.is_usable for column in columns):
        return None
    found = [at for at, c in enumerate(columns) if c.is_identifier and not c.declared]
    numbers = [at for at in found if not isinstance(columns[at].levels[0], str)]
    if len(found) == 1:
        return found[0] if numbers or is_id_name(columns[found[0]].name) else None
    return next((at for at in numbers if not may_name_rows(columns[at].name)), None)
