"""The one gate for training rows: type the columns over all partitions, encode them, check them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from vecinos.data.checks.numbers import LoneValue, is_all_nines, lone_value
from vecinos.data.columns import (
    declared_target_type,
    declared_types,
    infer_column,
)
from vecinos.data.columns.base import Column
from vecinos.data.columns.bounds import with_bounds
from vecinos.data.columns.number_or_word import why_not_amounts
from vecinos.data.columns.quantities import NumberColumn
from vecinos.data.partitions import Partitions
from vecinos.data.schema import FileFormat, Schema
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.names import is_id_name, may_name_rows
from vecinos.data.tables.spelling import Level
from vecinos.data.tables.strays import stray_notices
from vecinos.data.targets import check_some_weight, describe_classes, with_positive
from vecinos.data.training import notices
from vecinos.data.training.cleaning import cleaned, report_table
from vecinos.data.training.raw import Contents, RawPartition
from vecinos.data.training.spellings import with_spellings_merged
from vecinos.data.training.texts import (
    report_phrases,
    report_texts,
    with_phrases_marked,
    with_texts_sketched,
)
from vecinos.errors import VecinosError, listing, spelled
from vecinos.notices import Notice, record
from vecinos.phrase import N_


def read_dataset(
    raw: Partitions,
    column_types: Any = None,
    positive: Any = None,
    file_format: FileFormat | None = None,
    report: bool = True,
    threads: int = 1,
    sketches: bool = True,
) -> tuple[Schema, Partitions]:
    """Turn partitions of `RawPartition` into partitions of `Dataset`, dropping any left empty.

    A cluster computes the source twice, so that it never holds it beside the encoded rows.
    `file_format` is given for rows that come straight from a file's reader. With `report`, give
    notice of what the checks of the table found. Without `sketches`, texts are left to the caller.
    """

    def lay_out(missing_code: float | None) -> _Layout:
        options = {"column_types": column_types, "missing_code": missing_code}
        contents = raw.each(RawPartition.contents, counted=not raw.is_local, **options)
        return raw.result(raw.call(_lay_out, contents, keeps_names=raw.is_local, **options))

    if file_format is None and raw.is_local and len(raw.parts[0].frame):
        file_format = raw.parts[0].remembered_format()
    if file_format and file_format.codes and raw.is_local and isinstance(column_types or {}, dict):
        codes = set(file_format.codes).intersection(raw.parts[0].frame.names)
        column_types = dict.fromkeys(sorted(codes), "nominal") | (column_types or {})
    layout = lay_out(None)
    target, n_blank = layout.schema.target, layout.n_unlabelled
    if target and n_blank:
        notices.report_unlabelled(n_blank, target.name)
    may_hold_code = layout.target_may_hold_code
    if target and may_hold_code and (lone := raw.reduce(RawPartition.target_numbers, _lone_value)):
        if is_all_nines(lone.value) or _is_code_of_predictors(lone.value, raw, layout, threads):
            layout = lay_out(lone.value)
            notices.report_target_code(target.name, lone.value)
            notices.report_coded(layout.n_unlabelled - n_blank, target.name, lone.value)
            target = layout.schema.target
        elif lone.is_far:
            target = replace(target, low_value=lone.value)
            record(Notice("low_target", cells=(lone.value,), details={"target": target.name}))
    record(*layout.notices)
    schema = replace(layout.schema, target=target and with_positive(target, positive))
    schema = _with_format(schema, file_format) if file_format else schema
    schema, data = _encoded(raw, layout._replace(schema=schema), threads)
    if report:
        report_table(schema, data, sum(layout.n_kept))
    if schema.texts and report and sketches:
        phrases = [column for column in schema.columns if column.holds_phrases]
        report_phrases("phrases_not_used" if raw.is_local else "phrases_on_a_cluster", phrases)
    if schema.texts and raw.is_local:
        if report:
            report_texts(data.dataset)
        if sketches:
            data = Partitions([with_texts_sketched(data.dataset)])
            schema = data.dataset.schema
    return schema, data


def _with_format(schema: Schema, file_format: FileFormat) -> Schema:
    """Give the columns and the target the units, marks and styles that the reader took off."""
    written, changed, target = {one.name: one for one in file_format.written}, {}, schema.target
    for at, column in enumerate(schema.columns):
        if one := written.get(column.name):
            is_coded = column.levels and column.width == 1 and not column.declared
            if one.symbol not in (None, "%") and (is_coded or column.is_sequence):
                column = NumberColumn(column.name)  # With a unit, even 0 and 1 are amounts.
            if column.measured_as == "numeric" and column.is_date == (
                one.notation in ("dmy", "mdy")
            ):
                symbol = column.symbol or one.symbol
                changed[at] = replace(column, symbol=symbol, notation=one.notation)
    if target and not target.has_classes and (one := written.get(target.name or "")):
        target = replace(target, symbol=one.symbol, notation=one.notation)
    styles = dict(file_format.styles)
    for at, column in enumerate(schema.with_columns(changed).columns):
        if column.name in styles:
            changed[at] = replace(column, style=styles[column.name])
    if target and target.name in styles:
        target = replace(target, style=styles[target.name])
    file_format = replace(file_format, written=(), codes=(), styles=())
    return replace(schema.with_columns(changed), target=target, file_format=file_format)


def _encoded(raw: Partitions, layout: "_Layout", threads: int) -> tuple[Schema, Partitions]:
    """Encode the rows that are kept, and apply the checks of their columns."""
    schema = layout.schema
    starts = [0, *accumulate(layout.n_rows)]
    shared = {"schema": schema, "group_levels": layout.group_levels, "n_rows_given": starts[-1]}
    encoded = [
        raw.call(
            RawPartition.encoded, part, first_row=start, n_kept=n_kept, threads=threads, **shared
        )
        for part, start, n_kept in zip(raw.parts, starts, layout.n_kept, strict=False)
        if n_kept
    ]
    return cleaned(schema, raw.holding(encoded), sum(layout.n_kept), threads)


def _lone_value(parts: Sequence[np.ndarray]) -> LoneValue | None:
    numbers = np.concatenate(parts)
    return lone_value(*np.unique(numbers[~np.isnan(numbers)], return_counts=True))


def _is_code_of_predictors(value: float, raw: Partitions, layout: "_Layout", threads: int) -> bool:
    return any(c.missing_code == value for c in _encoded(raw, layout, threads)[0].columns)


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
    parts: Sequence[Contents], *, column_types: Any, missing_code: float | None, keeps_names: bool
) -> _Layout:
    """Type the predictors and the target. Unless `keeps_names`, no name of a row is kept."""
    _check_some_row_is_kept(parts)
    table = Contents.merged(parts)
    names, found = list(table.columns), list[Notice]()
    declared = {names[at]: t for at, t in declared_types(column_types, names, table.target).items()}
    target_type = declared_target_type(column_types, names, table.target)
    if table.target and target_type == "nominal" and table.labels is None:
        raise VecinosError(
            "{target} is declared nominal, and a regression needs numbers; leave that type out, "
            "or {option}",
            target=table.target.called,
            option=spelled(N_("use a classifier"), N_("pass --task classification")),
        )

    predictors = list(table.columns.values())
    # A partition gives only a few values of a column that it knows to be no identifier.
    columns = [
        infer_column(cells, declared.get(cells.name), table.named and cells.n_rows == table.n_kept)
        for cells in predictors
    ]
    columns = with_phrases_marked(columns, predictors)
    if (only := _only_predictor(columns)) is not None:
        columns[only] = infer_column(predictors[only], find_identifier=False)
        found.append(Notice("identifier_kept", "read_as", (names[only],)))
    for at, cells in enumerate(predictors):
        if cells.levels:
            columns[at], about_text = _with_text_read(columns[at], cells)
            found += about_text
        if cells.levels or cells.zone:
            columns[at] = columns[at].styled_as(cells)
    if not keeps_names:
        columns = list(map(_without_row_names, columns, predictors))

    target = table.target and replace(table.target, missing_code=missing_code)
    if target and table.labels is not None:
        target = describe_classes(target.name, table.labels)
        # Weights of zero may leave one class, as they do in some draws of a bagging ensemble.
        if max(target.n_outputs, table.n_labels_given) < 2:
            raise VecinosError(
                "{target} has only one class, {values}; telling classes apart takes two or more",
                target=target.called,
                values=listing(target.labels or ()),
            )
    group_levels = None if table.groups is None else sorted(table.groups.coded[1], key=str)
    negatives = table.negative_targets
    may_be_code = len(negatives) == 1 or (negatives and is_all_nines(min(negatives)))
    return _Layout(
        Schema(tuple(columns), table.named, target),
        group_levels,
        [part.n_rows for part in parts],
        [part.n_kept for part in parts],
        table.n_unlabelled,
        bool(may_be_code) and target_type != "numeric",
        found,
    )


def _with_text_read(column: Column, cells: Cells) -> tuple[Column, list[Notice]]:
    """Return a column with what it learns from its text, and notices of how that was read."""
    if reading := column.read(cells):
        found = list(stray_notices(cells, reading, column.symbol))
        # A cluster gives only the distinct cells, so the rows of its bounds are not known.
        return with_bounds(column, cells, reading) if cells.counts is None else column, found
    column, found = with_spellings_merged(column, cells)
    if cells.type == "text" and not column.declared:
        found += why_not_amounts(cells)
    return column, found


def _without_row_names(column: Column, cells: Cells) -> Column:
    """Drop an identifier's levels, unless some repeat, since validation must group those rows."""
    if column.is_identifier and len(column.levels) == cells.n_filled:
        return replace(column, levels=())
    return column


def _check_some_row_is_kept(parts: Sequence[Contents]) -> None:
    n_rows, target = sum(part.n_rows for part in parts), parts[0].target
    if not n_rows:
        raise VecinosError("the table is empty: it has no rows to learn from")
    check_some_weight(any(part.any_weight for part in parts))
    if target and sum(part.n_unlabelled for part in parts) == n_rows:
        raise VecinosError("{target} is blank (NaN) in every row", target=target.called)
    if not any(part.n_kept for part in parts):
        raise VecinosError("no row has both a value for the target and a weight above zero")


def _only_predictor(columns: Sequence[Column]) -> int | None:
    """Return the position of an identifier to use after all, since no other column is usable.

    Numbers or an id may still predict something, but people's names cannot.
    """
    if any(column.is_usable for column in columns):
        return None
    found = [at for at, c in enumerate(columns) if c.is_identifier and not c.declared]
    numbers = [at for at in found if not isinstance(columns[at].levels[0], str)]
    if len(found) == 1:
        return found[0] if numbers or is_id_name(columns[found[0]].name) else None
    return next((at for at in numbers if not may_name_rows(columns[at].name)), None)
