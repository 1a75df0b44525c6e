"""The one gate for training rows: type the columns over all partitions, encode them, check them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np

from vecinos.data.checks.numbers import is_all_nines, missing_code
from vecinos.data.columns import (
    ColumnType,
    declared_expectation,
    declared_target_type,
    declared_types,
    infer_column,
)
from vecinos.data.columns.base import Column
from vecinos.data.columns.categories import is_subject, merge_labels
from vecinos.data.partitions import Partitions
from vecinos.data.schema import FileFormat, Schema, Target
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.names import is_id_name, may_name_rows
from vecinos.data.tables.spelling import Level
from vecinos.data.targets import check_some_weight, describe_classes, with_positive
from vecinos.data.training import notices
from vecinos.data.training.cleaning import cleaned, report_table
from vecinos.data.training.raw import Contents, RawPartition, check_names, merge_counts
from vecinos.errors import VecinosError, listing
from vecinos.notices import Notice, record


def read_dataset(
    raw: Partitions,
    column_types: Any = None,
    positive: Any = None,
    file_format: FileFormat | None = None,
    report: Callable[[Schema, Partitions, int], None] | None = report_table,
    threads: int = 1,
) -> tuple[Schema, Partitions]:
    """Turn partitions of `RawPartition` into partitions of `Dataset`, dropping any left empty.

    A cluster computes the source twice, so that it never holds it beside the encoded rows.
    `file_format` is given for rows that come straight from a file's reader. `report` gives notice
    of what the checks of the table found.
    """

    def lay_out(missing_code: float | None) -> _Layout:
        options = {"column_types": column_types, "missing_code": missing_code}
        contents = raw.each(RawPartition.contents, counted=not raw.is_local, **options)
        # A file's reader has merged the spellings already, under the options that it was given.
        options |= {"keeps_names": raw.is_local, "merges_labels": file_format is None}
        return raw.result(raw.call(_lay_out, contents, **options))

    layout = lay_out(None)
    if (target := layout.schema.target) and layout.target_may_hold_code:
        code = raw.reduce(RawPartition.target_numbers, _missing_code)
        if code is not None:
            notices.report_target_code(target.name, code)
            layout = lay_out(code)
    if target and layout.n_unlabelled:
        notices.report_unlabelled(layout.n_unlabelled, target.name)
    record(*layout.notices)
    if file_format is None and raw.is_local:
        file_format = raw.parts[0].remembered_format()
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


def _missing_code(parts: Sequence[np.ndarray]) -> float | None:
    numbers = np.concatenate(parts)
    return missing_code(*np.unique(numbers[~np.isnan(numbers)], return_counts=True))


class _Layout(NamedTuple):
    """What all the partitions hold together."""

    schema: Schema
    group_levels: list[Level] | None
    n_rows: list[int]  # This and `n_kept` have an entry for each partition.
    n_kept: list[int]
    n_unlabelled: int
    target_may_hold_code: bool  # One of its numbers may stand for a blank.
    notices: list[Notice]  # A worker cannot record them, so they travel back with the rest.


def _lay_out(
    parts: Sequence[Contents],
    *,
    column_types: Any,
    missing_code: float | None,
    keeps_names: bool,
    merges_labels: bool,
) -> _Layout:
    _check_some_row_is_kept(parts)
    table = _WholeTable(parts, column_types, merges_labels)
    columns = table.columns(keeps_names)
    target_type = declared_target_type(column_types, table.names, parts[0].target)
    target, group_levels = table.target(target_type, missing_code), table.group_levels()
    negatives = {value for part in parts for value in part.negative_targets}
    may_be_code = len(negatives) == 1 or (negatives and is_all_nines(min(negatives)))
    return _Layout(
        Schema(tuple(columns), table.parts[0].named, target),
        group_levels,
        [part.n_rows for part in parts],
        [part.n_kept for part in parts],
        sum(part.n_unlabelled for part in parts),
        bool(may_be_code) and target_type != "numeric",
        table.notices,
    )


class _WholeTable:
    """Types the columns of a table from the `Contents` of its partitions."""

    def __init__(self, parts: Sequence[Contents], column_types: Any, merges_labels: bool) -> None:
        n_kept = [part.n_kept for part in parts]
        self.parts = list(compress(parts, n_kept))
        self.starts = list(compress([0, *accumulate(part.n_rows for part in parts)], n_kept))
        self.places = [part.place for part in self.parts]
        self.n_kept, self.n_labels_given = sum(n_kept), max(p.n_labels_given for p in parts)
        first, *others = self.parts
        self.names, self.merges_labels = list(first.columns), merges_labels
        for other in others:
            check_names(self.names, first.place, list(other.columns), other.place)
        declared = declared_types(column_types, self.names, first.target)
        self.declared = {self.names[at]: declared[at] for at in declared}
        self.notices: list[Notice] = []

    def columns(self, keeps_names: bool) -> list[Column]:
        """Type the predictors. Unless `keeps_names`, an identifier of rows loses its levels."""
        columns = [self._column(name, self.parts[0].named, keeps_names) for name in self.names]
        if (only := _only_predictor(columns)) is not None:
            columns[only] = self._column(self.names[only], False, keeps_names)
            self.notices.append(Notice("identifier_kept", "read_as", (self.names[only],)))
        if keeps_names:
            return columns
        return [
            replace(c, levels=()) if c.is_identifier and len(c.levels) == 1 else c for c in columns
        ]

    def _column(self, name: str, find_identifier: bool, keeps_names: bool) -> Column:
        declared = self.declared.get(name)
        cells = self._joined([part.columns[name] for part in self.parts], declared)
        # A partition gives only a few values of a column that it knows to be no identifier.
        column = infer_column(cells, declared, find_identifier and cells.n_rows == self.n_kept)
        if keeps_names or not column.is_identifier:
            return column
        if is_subject(name, len(column.levels), cells.n_filled):
            return column
        # One level stays for now, by which `_only_predictor` tells text from numbers.
        return replace(column, levels=column.levels[:1])

    def target(self, declared: str | None, missing_code: float | None) -> Target | None:
        target = self.parts[0].target
        labels = [part.labels for part in self.parts if part.labels is not None]
        if not target or not labels:
            return target and replace(target, missing_code=missing_code)
        target = describe_classes(target.name, self._joined(labels, declared))
        # Weights of zero may leave one class, as they do in some draws of a bagging ensemble.
        if max(target.n_outputs, self.n_labels_given) < 2:
            raise VecinosError(
                f"{target.called} has only one class, {listing(target.labels or ())}; telling "
                "classes apart takes two or more"
            )
        return target

    def group_levels(self) -> list[Level] | None:
        if not (groups := [part.groups for part in self.parts if part.groups is not None]):
            return None
        name = groups[0].name
        levels = sorted(self._joined(groups, self.declared.get(name)).coded[1], key=str)
        if name not in self.names:  # It is no predictor, so no type can be declared as a remedy.
            self.notices = [
                replace(one, remedy={}) if one.columns == (name,) else one for one in self.notices
            ]
        return levels

    def _joined(self, pieces: list[Cells], declared: ColumnType | None) -> Cells:
        """Join a column's partitions, and merge the spellings of its labels as its type allows."""
        cells = merge_counts(pieces, self.starts, self.places)
        # If the user listed the levels, their spellings stand.
        if self.merges_labels and cells.levels is not None and isinstance(declared, str | None):
            keeps_case = declared is not None and declared_expectation(declared).keeps_case
            cells, merged = merge_labels(cells, keeps_case)
            self.notices += [notice for notice in merged if notice not in self.notices]
        return cells


def _check_some_row_is_kept(parts: Sequence[Contents]) -> None:
    n_rows, target = sum(part.n_rows for part in parts), parts[0].target
    if not n_rows:
        raise VecinosError("the table is empty: it has no rows to learn from")
    check_some_weight(any(part.any_weight for part in parts))
    if target and sum(part.n_unlabelled for part in parts) == n_rows:
        raise VecinosError(f"{target.called} is blank (NaN) in every row")
    if not any(part.n_kept for part in parts):
        raise VecinosError("no row has both a value for the target and a weight above zero")


def _only_predictor(columns: Sequence[Column]) -> int | None:
    """Return the position of an identifier to use after all, since no other column is usable.

    Numbers or an id may still predict something, but free text or people's names cannot.
    """
    if any(column.is_usable for column in columns):
        return None
    found = [at for at, c in enumerate(columns) if c.is_identifier and not c.declared]
    numbers = [at for at in found if not isinstance(columns[at].levels[0], str)]
    if len(found) == 1:
        return found[0] if numbers or is_id_name(columns[found[0]].name) else None
    return next((at for at in numbers if not may_name_rows(columns[at].name)), None)
