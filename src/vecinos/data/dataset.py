"""The training rows as a model keeps them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from vecinos.data.cells import Cells
from vecinos.data.limits import NEARLY_ALL
from vecinos.data.names import is_personal_name, is_saved_index_name, may_name_rows
from vecinos.data.schema import Schema
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.engine.points import widened


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows that are held out together. `column` names the subjects, if that is their source."""

    codes: np.ndarray  # each row's group, counted from 0
    source: Literal["given", "subject", "copies", "counts"]
    column: str | None = None
    parted: tuple[str, ...] = ()  # other columns of subjects, which cut across these groups

    @property
    def are_given(self) -> bool:
        return self.source == "given"

    def take(self, rows: np.ndarray) -> "Groups":
        return replace(self, codes=renumbered(self.codes[rows]))


def renumbered(codes: np.ndarray) -> np.ndarray:
    return np.unique(codes, return_inverse=True)[1].astype(np.int64)


def usual_group_size(codes: np.ndarray) -> float:
    """The mean, over the rows, of their group's size."""
    return float(np.square(np.bincount(codes)).sum() / len(codes))


@dataclass(frozen=True, eq=False)
class Dataset:
    """All the training rows, or one partition of them.

    `cells` holds the values in as narrow a `storage_type` as they came in, and the methods give
    them in float64. They are unscaled. A category is the position of its level, and a blank is NaN.
    In queries, a level that training never saw is infinity, which no number in a table may be.
    """

    schema: Schema
    cells: np.ndarray  # (rows, columns)
    row_numbers: np.ndarray  # where each row stood in the table that was given
    n_rows_given: int
    y: np.ndarray  # numbers, or positions among the target's labels; zeros if there is no target
    sample_weight: np.ndarray | None = None
    groups: Groups | None = None
    time: np.ndarray | None = None  # as the user gave it, for validation forward in time
    row_names: np.ndarray | None = None  # a pandas index's labels, for each row that was given

    def __len__(self) -> int:
        return len(self.cells)

    def __sizeof__(self) -> int:
        """Dask weighs this when it spills, and when it chooses between moving rows and queries."""
        return self.cells.nbytes + 24 * len(self)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    @cached_property
    def statistics(self) -> ColumnStatistics:
        """The checks of a table and its metric both need the moments."""
        return ColumnStatistics(self.cells)

    def statistics_of(self, cells: np.ndarray) -> ColumnStatistics:
        return self.statistics if cells is self.cells else ColumnStatistics(cells)

    @property
    def values(self) -> np.ndarray:
        return widened(self.cells)

    def values_at(self, rows: np.ndarray | slice | int) -> np.ndarray:
        return widened(self.cells[rows])

    def column(self, position: Any) -> np.ndarray:
        return widened(self.cells[:, position])

    def values_in(self, rows: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """Of some rows, and of columns in any order."""
        return widened(self.cells[rows].take(columns, axis=1))

    def values_of(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        return widened(self.cells_of(columns))

    def cells_of(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Of some columns, in increasing order. All of them are not copied."""
        is_all = len(columns) == self.cells.shape[1]
        return self.cells if is_all else self.cells.take(np.asarray(columns, int), axis=1)

    def decoded(self, rows: np.ndarray | slice = slice(None)) -> list[Cells]:
        """Return each column's cells in some rows, as the user gave them."""
        columns = zip(self.schema.columns, self.values_at(rows).T, strict=True)
        return [column.decode(values) for column, values in columns]

    def take(self, rows: np.ndarray) -> "Dataset":
        """Some rows, with the columns and classes of all."""
        return replace(
            self,
            cells=self.cells[rows],
            row_numbers=self.row_numbers[rows],
            y=self.y[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            groups=self.groups and self.groups.take(rows),
            time=None if self.time is None else self.time[rows],
        )

    def select(self, columns: Sequence[int]) -> "Dataset":
        """Some columns, in increasing order, with all that goes with the rows."""
        schema = replace(self.schema, columns=tuple(self.schema.columns[at] for at in columns))
        return replace(self, schema=schema, cells=self.cells_of(columns))

    @staticmethod
    def concatenate(parts: Sequence["Dataset"]) -> "Dataset":
        first = parts[0]
        if len(parts) == 1:
            return first
        fields = ("cells", "row_numbers", "y", "sample_weight", "time")
        arrays = {name: [getattr(part, name) for part in parts] for name in fields}
        joined = {name: np.concatenate(a) for name, a in arrays.items() if a[0] is not None}
        codes = [part.groups.codes for part in parts if part.groups]
        groups = first.groups and replace(first.groups, codes=np.concatenate(codes))
        return replace(first, groups=groups, **joined)  # type: ignore[arg-type]

    @property
    def naming_columns(self) -> list[int]:
        """The identifiers that were declared, or else the one that best names a neighbour.

        That is one that says little about a person and, among those, one that tells rows apart.
        """
        columns = self.schema.columns
        found = [at for at in self.schema.identifiers if columns[at].levels]

        def drawbacks(at: int) -> tuple[bool, ...]:
            name, repeats = columns[at].name, len(columns[at].levels) < NEARLY_ALL * len(self)
            is_personal = is_personal_name(name)
            return is_personal, repeats, is_saved_index_name(name), not may_name_rows(name)

        return [at for at in found if columns[at].declared] or sorted(found, key=drawbacks)[:1]

    def without_names(self, columns: Sequence[int]) -> "Dataset":
        """Of these identifiers, only whether each cell is blank."""
        if not columns:
            return self
        nameless = {at: replace(self.schema.columns[at], levels=()) for at in columns}
        cells = self.cells.copy()
        cells[:, columns] *= 0
        return replace(self, schema=self.schema.with_columns(nameless), cells=cells)


class Totals(NamedTuple):
    """What describes the training rows, and adds up over their partitions."""

    n_rows: int
    n_rows_given: int
    blanks: np.ndarray  # for each column
    largest: np.ndarray  # each column's largest magnitude
    class_sizes: np.ndarray  # empty in regression
    target_low: float
    target_high: float
    target_sum: float
    weighted: bool

    @classmethod
    def of(cls, dataset: Dataset) -> "Totals":
        moments, y, target = dataset.statistics.moments, dataset.y, dataset.schema.target
        labels = target.labels if target else None
        return cls(
            len(dataset),
            dataset.n_rows_given,
            len(dataset) - moments.filled.astype(np.int64),
            np.maximum(abs(moments.low), abs(moments.high)),
            np.bincount(y, minlength=len(labels)) if labels else np.zeros(0, np.int64),
            float(y.min()),
            float(y.max()),
            float(y.sum()),
            dataset.sample_weight is not None,
        )

    @classmethod
    def merged(cls, parts: Sequence["Totals"]) -> "Totals":
        return cls(
            sum(part.n_rows for part in parts),
            parts[0].n_rows_given,
            np.sum([part.blanks for part in parts], axis=0),
            np.max([part.largest for part in parts], axis=0),
            np.sum([part.class_sizes for part in parts], axis=0),
            min(part.target_low for part in parts),
            max(part.target_high for part in parts),
            sum(part.target_sum for part in parts),
            parts[0].weighted,
        )
