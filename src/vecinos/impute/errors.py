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

_FOLDS = 10  # so a tenth of a column is hidden at once
_CELLS_HIDDEN = 1000  # in each column, over all folds


@dataclass(frozen=True)
class ColumnImputation:
    """The errors are NaN if the column has too few filled cells to hide one."""

    column: str
    n_filled: int
    n_hidden: int
    measure: Literal["mae", "error_rate"]  # of dates and durations, in days
    error: float
    baseline_error: float  # of the median, or the commonest level


@dataclass(frozen=True, repr=False)
class Imputation(Shown):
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
    """`n_filled` has the number of blanks that were filled, by the position of their column."""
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
    """(cells, 2) for each column: the errors of the neighbours, and of the median or the mode.

    All is learned again without the `hidden` rows of each column.
    """
    usable = dataset.schema.usable
    cells, wanted = dataset.cells.astype(np.float64), np.zeros(dataset.cells.shape, bool)
    for at, rows in hidden.items():
        cells[rows, at], wanted[rows, at] = np.nan, True
    again = FittedImputer.of(replace(dataset, cells=cells), parameters)
    asked = np.flatnonzero(wanted.any(axis=1))
    values = np.ascontiguousarray(cells[asked][:, usable])
    votes = again.votes(values, wanted[asked][:, usable], threads)

    errors = {}
    for at, rows in hidden.items():
        voted, rows = votes[np.searchsorted(usable, at)], np.sort(rows)
        known, truth = cells[~np.isnan(cells[:, at]), at], dataset.values_at(rows)[:, at]
        if dataset.schema.columns[at].levels:
            mode = np.bincount(known.astype(np.intp)).argmax()
            errors[at] = np.column_stack([voted != truth, mode != truth])
        else:
            errors[at] = abs(np.column_stack([voted - truth, np.median(known) - truth]))
    return errors
