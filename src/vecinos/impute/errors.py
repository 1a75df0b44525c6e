"""How well an imputer fills a table, measured on filled cells that are hidden from it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.display import Shown, plain_data
from vecinos.impute.donors import are_donors
from vecinos.impute.imputer import FittedImputer
from vecinos.model.parameters import Parameters

# Each fold hides a tenth of a column's filled cells, until this many have been hidden in all.
_FOLDS, _CELLS_HIDDEN = 10, 1000


@dataclass(frozen=True)
class ColumnImputation:
    """How well one column is filled. The errors are NaN if it has too few filled cells to hide."""

    column: str
    n_filled: int
    n_hidden: int
    measure: Literal["mae", "error_rate"]  # For dates and durations, the error is in days.
    error: float
    baseline_error: float  # the error of filling with the median, or the commonest level


@dataclass(frozen=True, repr=False)
class Imputation(Shown):
    """What was filled in a table, and how accurate the new values are likely to be."""

    n_rows: int
    n_neighbors: int
    columns: tuple[ColumnImputation, ...]
    in_days: frozenset[str]  # the columns of dates and durations

    @property
    def n_filled(self) -> int:
        return sum(column.n_filled for column in self.columns)

    def to_dict(self) -> dict[str, Any]:
        columns = [asdict(column) for column in self.columns]
        return plain_data({"n_rows": self.n_rows, "n_filled": self.n_filled, "columns": columns})


def measure_imputation(
    dataset: Dataset, parameters: Parameters, n_filled: Mapping[int, int], threads: int
) -> Imputation:
    """Measure the errors in the columns of `n_filled`, which maps positions to filled blanks."""
    columns, random, folds = dataset.schema.columns, np.random.default_rng(0), {}
    for at in n_filled:
        known = np.flatnonzero(are_donors(dataset, at))
        if len(known) > 1 and not columns[at].blank_is_absent:
            rows, size = random.permutation(known)[:_CELLS_HIDDEN], max(len(known) // _FOLDS, 1)
            folds[at] = np.split(rows, range(size, len(rows), size))[:_FOLDS]

    errors: dict[int, list[np.ndarray]] = {at: [] for at in n_filled}
    for fold in range(max(map(len, folds.values()), default=0)):
        hidden = {at: parts[fold] for at, parts in folds.items() if fold < len(parts)}
        for at, found in _errors(dataset, parameters, hidden, threads).items():
            errors[at].append(found)

    def result(at: int) -> ColumnImputation:
        found = np.concatenate([np.empty((0, 2)), *errors[at]])
        ours, baseline = found.mean(axis=0).tolist() if len(found) else (np.nan, np.nan)
        measure: Any = "error_rate" if columns[at].levels else "mae"
        return ColumnImputation(columns[at].name, n_filled[at], len(found), measure, ours, baseline)

    times = frozenset(c.name for c in columns if c.is_temporal)
    return Imputation(len(dataset), parameters.n_neighbors, tuple(map(result, n_filled)), times)


def _errors(
    dataset: Dataset, parameters: Parameters, hidden: Mapping[int, np.ndarray], threads: int
) -> dict[int, np.ndarray]:
    """Hide the given rows of each column, fit the imputer again, and return its errors.

    A column's result has a row for each hidden cell, with the error of the neighbours and the error
    of the median or the mode.
    """
    schema, cells = dataset.schema, dataset.cells.astype(np.float64)
    wanted = np.zeros((len(cells), len(schema.columns)), bool)
    for at, rows in hidden.items():
        cells[rows, schema.coordinates.place(at)], wanted[rows, at] = np.nan, True
    refitted = FittedImputer.of(replace(dataset, cells=cells), parameters)
    asked = np.flatnonzero(wanted.any(axis=1))
    values = np.ascontiguousarray(cells[asked][:, schema.coordinates.of(schema.usable)])
    votes = refitted.votes(values, wanted[asked][:, schema.fillable], threads)

    errors = {}
    for at, rows in hidden.items():
        voted, rows = votes[np.searchsorted(schema.fillable, at)], np.sort(rows)
        left = schema.coordinates.first(cells)[:, at]
        known, truth = left[~np.isnan(left)], dataset.first_coordinate(at)[rows]
        if (column := schema.columns[at]).levels:
            mode = np.bincount(known.astype(np.intp)).argmax()
            usual = np.floor(np.median(known)) if column.measured_as == "ordinal" else mode
            errors[at] = np.column_stack([voted != truth, usual != truth])
        else:
            errors[at] = abs(np.column_stack([voted - truth, np.median(known) - truth]))
    return errors
