"""One list of what to look at in a table, from the checks that training uses."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, get_args

import numpy as np

from vecinos.checks.findings import Finding, Findings, Kind
from vecinos.checks.outliers import N_NEIGHBORS, unlike_their_neighbors
from vecinos.data.checks.numbers import find_extremes
from vecinos.data.checks.quotes import quotes_target
from vecinos.data.columns import ColumnType, declared_target_type
from vecinos.data.columns.base import Column
from vecinos.data.columns.quantities import NumberColumn
from vecinos.data.dataset import Dataset, Totals
from vecinos.data.partitions import Partitions
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.frames import Frame, aligned
from vecinos.data.tables.strays import stray_rows
from vecinos.data.targets import column_cells, infer_task, number_column, target_text
from vecinos.data.training.cleaning import leaks_in
from vecinos.data.training.grouping import find_copies
from vecinos.data.training.raw import RawPartition
from vecinos.data.training.reading import read_dataset
from vecinos.engine.search.threads import thread_count
from vecinos.errors import VecinosError, option_name
from vecinos.model.options import Options
from vecinos.model.parameters import resolve


def check_table(
    X: Any,
    y: Any = None,
    *,
    task: str | None = None,
    column_types: Mapping[Any, ColumnType] | None = None,
    column_weights: Mapping[Any, float] | None = None,
    n_jobs: int | None = None,
) -> Findings:
    """List what to look at in a table: stray and wild cells, far rows, copies, ids and codes.

    Parameters
    ----------
    X : table
        An array, a list of rows, or a pandas, polars or Arrow frame, with its text and blanks.
    y : column, optional
        With it, leaks and labels that the neighbours contradict are listed too. Rows where it is
        blank are left out.
    task : {"classification", "regression"}, optional
        Needed for whole numbers that could be classes or amounts, such as ratings from 1 to 5.
    column_types, column_weights, n_jobs
        As in `KNNClassifier`. A column whose type is declared is not checked.

    Returns
    -------
    Findings
        It prints as a table, and `to_frame()` has `kind`, `row`, `column` and `detail`.

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> table[7, "body_mass_g"] *= 100
    >>> vecinos.check_table(table).to_frame().row(0)
    ('wild_cell', 7, 'body_mass_g', 'it is 467500, where the other rows run from 2700 to 6300')
    """
    threads, (X, y) = thread_count(n_jobs), aligned(X, y=y)
    if y is None and task is not None:
        raise VecinosError("{task} only applies with a target", task=option_name("task"))
    has_classes = y is not None and infer_task(y, task) == "classification"
    y, strays = (None, []) if y is None else _without_strays(y, has_classes)
    raw = RawPartition(X, y, has_classes=has_classes)
    schema, data = read_dataset(Partitions([raw]), column_types, report=False)
    dataset, target = data.dataset, schema.target
    checks_target = declared_target_type(column_types, schema.names, target) != "numeric"
    found = [*_outlying_cells(dataset, checks_target), *_column_findings(dataset, raw.frame)]
    if target:
        found += _leaks(data)
        quoting = (at for at in schema.texts if quotes_target(dataset, at))
        found += [Finding("leak", column=schema.names[at], amount=1) for at in quoting]
    if len(schema.usable):
        options = Options("KNNRegressor", N_NEIGHBORS, aggregate="median")
        parameters = resolve(replace(options, column_weights=column_weights), schema, data)
        originals = find_copies(dataset, parameters.used)
        rows = np.arange(len(dataset))
        if originals is not None:
            copies = np.flatnonzero(originals != rows).tolist()
            found += [Finding("copy", row, expected=int(originals[row])) for row in copies]
            # A copy would be its original's nearest neighbour, and so hide it if it is an outlier.
            rows = rows[originals == rows]
        # An outlier makes its row far and its neighbours wrong, which needs no second finding.
        rows = np.setdiff1d(rows, [one.row for one in found if one.kind == "wild_cell"]).astype(int)
        found += unlike_their_neighbors(dataset, rows, parameters, threads)
    # So far, a row has been a position among the rows that were kept.
    found = [one.renumbered(dataset.row_numbers.item) for one in found]
    for column, cells in zip(schema.columns, raw.columns, strict=True):
        if cells.levels and (reading := column.read(cells)):
            strays += _stray_cells(cells, reading.strays)
    found += sorted(strays, key=lambda one: one.row or 0)
    found.sort(key=lambda one: get_args(Kind).index(one.kind))
    return Findings(tuple(found), dataset.n_rows_given)


def _stray_cells(cells: Cells, kinds: Mapping[int, str]) -> Iterator[Finding]:
    # A doubt about the decimal mark concerns the whole column, and has its notice.
    listed = [code for code, kind in kinds.items() if kind != "assumed_points"]
    for row in stray_rows(cells, listed).tolist():
        code = cells.data[row]
        yield Finding("stray_cell", row, cells.name, cells.coded[1][code], kinds[code])


def _without_strays(y: Any, has_classes: bool) -> tuple[Any, list[Finding]]:
    """Return the target with its stray cells blank, so that the check can go on, and those."""
    name, cells = column_cells(y, "y")
    if not cells.levels or (has_classes and not target_text(cells)):
        return y, []
    reading = number_column(cells).read(cells)
    if np.isnan(reading.values).all():
        return y, []
    kinds = {
        code: kind if kind in ("error_markers", "assumed_points") else "in_target"
        for code, kind in reading.strays.items()
    }
    reading.values[[code for code in kinds if kinds[code] == "in_target"]] = np.nan
    numbers = Cells(name or "", "number", np.append(reading.values, np.nan)[cells.data])
    return numbers, list(_stray_cells(cells, kinds))


def _outlying_cells(dataset: Dataset, checks_target: bool) -> list[Finding]:
    """Return the cells that lie far outside the rest of their column, the farthest first."""
    schema, found = dataset.schema, list[Finding]()
    for at, column in enumerate(schema.columns):
        if column.is_quantity and not column.declared:
            found += _outliers_in(column.scalars[0], dataset.first_coordinate(at))
    if checks_target and schema.target and not schema.target.has_classes:
        found += _outliers_in(NumberColumn(schema.target.name or "y"), dataset.y)
    return sorted(found, key=lambda one: -(one.amount or 0))


def _outliers_in(column: Column, cells: np.ndarray) -> Iterator[Finding]:
    if extremes := find_extremes(cells, column.outliers):
        others = column.cell(extremes.low), column.cell(extremes.high)
        for row, times in zip(extremes.rows.tolist(), extremes.times.tolist(), strict=True):
            value = column.cell(float(cells[row]))
            yield Finding("wild_cell", row, column.name, value, others, times)


def _column_findings(dataset: Dataset, frame: Frame) -> Iterator[Finding]:
    filled = (len(dataset) - Totals.of(dataset).blanks).tolist()
    for at, column in enumerate(dataset.schema.columns):
        name, count = column.name, len(column.levels)
        if column.is_empty:
            yield Finding("empty_column", column=name)
        elif column.missing_code is not None:
            coded = frame.cells(at).take(dataset.row_numbers).n_filled - filled[at]
            yield Finding("missing_code", column=name, value=column.missing_code, amount=coded)
        elif column.holds_phrases:
            continue
        elif column.is_subject or (column.is_identifier and not column.declared):
            example = column.levels[0] if column.is_subject else None
            yield Finding("identifier", column=name, value=example, amount=count)


def _leaks(data: Partitions) -> Iterator[Finding]:
    schema = data.dataset.schema
    for at, only_class, partner, _ in leaks_in(data):
        label = None if only_class is None else schema.y.classes.tolist()[only_class]
        other = None if partner is None else schema.names[partner]
        yield Finding("leak", column=schema.names[at], value=other, expected=label)
