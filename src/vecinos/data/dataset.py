"""The training rows as a model keeps them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from vecinos.data.as_trained import AsTrained
from vecinos.data.columns.base import LEAST_ROWS, NEARLY_ALL, Column
from vecinos.data.columns.bounds import as_typed, bounds_in_rows
from vecinos.data.schema import Schema
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.names import (
    is_id_name,
    is_personal_name,
    is_saved_index_name,
    is_title_name,
    may_name_rows,
)
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.engine.points import widened


@dataclass(frozen=True, eq=False)
class Groups:
    """Rows that are held out together. `column` names the subjects, if that is their source."""

    codes: np.ndarray  # Each row's group, counted from 0.
    source: Literal["given", "subject", "copies", "counts"]
    column: str | None = None
    crossing: tuple[str, ...] = ()  # Other columns of subjects, which cut across these groups.
    # These codes mark the rows that stay together even if they are known.
    copies: np.ndarray | None = None

    @property
    def are_given(self) -> bool:
        return self.source == "given"

    @property
    def may_recur(self) -> bool:
        """Whether later rows may belong to these groups, which the user has not ruled out."""
        return self.source in ("subject", "copies")

    def take(self, rows: np.ndarray) -> "Groups":
        copies = None if self.copies is None else renumbered(self.copies[rows])
        return replace(self, codes=renumbered(self.codes[rows]), copies=copies)


def renumbered(codes: np.ndarray) -> np.ndarray:
    """Return codes that count from 0 without gaps, in the same order."""
    return np.unique(codes, return_inverse=True)[1].astype(np.int64)


def usual_group_size(codes: np.ndarray) -> float:
    """Return the size of a row's group, averaged over the rows."""
    return float(np.square(np.bincount(codes)).sum() / len(codes))


@dataclass(frozen=True, eq=False)
class Dataset:
    """All the training rows, or one partition of them.

    `cells` holds the unscaled values, as each `Column` encodes them, in the narrowest
    `storage_type` that is exact. The methods named `values` return them in float64.
    """

    schema: Schema
    cells: np.ndarray  # Its shape is (rows, coordinates), and most columns are one coordinate.
    row_numbers: np.ndarray  # Where each row stood in the table that was given.
    n_rows_given: int
    y: np.ndarray  # Numbers, or positions among the target's labels. Zeros if there is no target.
    sample_weight: np.ndarray | None = None
    groups: Groups | None = None
    time: np.ndarray | None = None  # The times that the user gave, to validate forward in time.
    row_names: np.ndarray | None = None  # A pandas index's labels, for each row that was given.
    as_trained: AsTrained | None = None  # It is there once rows have been added or removed.

    def __len__(self) -> int:
        return len(self.cells)

    def __sizeof__(self) -> int:
        """Report the bytes held, by which Dask decides what to spill and what to move."""
        return self.cells.nbytes + 24 * len(self)

    @property
    def weights(self) -> np.ndarray:
        return np.ones(len(self)) if self.sample_weight is None else self.sample_weight

    @property
    def mean_weight(self) -> float:
        """The mean weight of a row in training."""
        return self.as_trained.mean_weight if self.as_trained else float(self.weights.mean())

    @property
    def class_sizes(self) -> np.ndarray:
        """The total weight of each class in training."""
        if self.as_trained:
            return self.as_trained.class_sizes
        return np.bincount(self.y, self.weights, self.schema.y.n_outputs)

    @property
    def n_added(self) -> int:
        """How many of the rows were added after training. They are the last ones."""
        end = self.as_trained.batches[0].end if self.as_trained else self.n_rows_given
        return int(np.count_nonzero(self.row_numbers >= end))

    @property
    def n_removed(self) -> int:
        """How many of the rows that were trained on have been removed."""
        n_left = len(self) - self.n_added
        return self.as_trained.batches[0].n_rows - n_left if self.as_trained else 0

    @property
    def n_left_out(self) -> int:
        """How many of the rows that were given never joined the model."""
        batches = self.as_trained.batches if self.as_trained else ()
        return self.n_rows_given - (sum(batch.n_rows for batch in batches) or len(self))

    @cached_property
    def typed_y(self) -> np.ndarray:
        """The targets as the user gave them. In `y`, those that seemed mistyped are capped."""
        capped = self.schema.target.capped if self.schema.target else ()
        y = self.y.copy() if capped else self.y
        for row_number, typed in capped:
            y[self.row_numbers == row_number] = typed
        return y

    @cached_property
    def statistics(self) -> ColumnStatistics:
        """The statistics of all columns, cached since the checks and the metric both use them."""
        return ColumnStatistics(self.cells)

    def statistics_of(self, cells: np.ndarray) -> ColumnStatistics:
        return self.statistics if cells is self.cells else ColumnStatistics(cells)

    @property
    def values(self) -> np.ndarray:
        return widened(self.cells)

    def values_at(self, rows: np.ndarray | slice | int) -> np.ndarray:
        return widened(self.cells[rows])

    def column(self, position: int) -> np.ndarray:
        return widened(self.cells[:, self.schema.coordinates.place(position)])

    def first_coordinate(self, position: int) -> np.ndarray:
        """Return a column's values or, if it is a block, the first of each row's."""
        return widened(self.cells[:, self.schema.coordinates.start(position)])

    def values_in(self, rows: np.ndarray, columns: Sequence[int]) -> np.ndarray:
        """Return the values of some rows, in columns that may come in any order."""
        return widened(self.cells[rows].take(self.schema.coordinates.of(columns), axis=1))

    def values_of(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        return widened(self.cells_of(columns))

    def cells_of(self, columns: Sequence[int] | np.ndarray) -> np.ndarray:
        """Return the cells of some columns, in increasing order. The whole table is not copied."""
        if len(columns) == len(self.schema.columns):
            return self.cells
        return self.cells.take(np.asarray(self.schema.coordinates.of(columns), int), axis=1)

    def decoded(self, rows: np.ndarray | slice = slice(None)) -> list[Cells]:
        """Return each column's cells in some rows, as the user gave them."""
        return [self.decoded_column(at, rows) for at in range(len(self.schema.columns))]

    def decoded_column(self, position: int, rows: np.ndarray | slice = slice(None)) -> Cells:
        column = self.schema.columns[position]
        cells = column.decode(widened(self.cells[rows, self.schema.coordinates.place(position)]))
        return as_typed(cells, bounds_in_rows(column, self.row_numbers[rows]))

    def take(self, rows: np.ndarray) -> "Dataset":
        """Return some rows, which keep the schema of the whole table, and are scaled afresh."""
        return replace(
            self,
            cells=self.cells[rows],
            row_numbers=self.row_numbers[rows],
            y=self.y[rows],
            sample_weight=None if self.sample_weight is None else self.sample_weight[rows],
            groups=self.groups and self.groups.take(rows),
            time=None if self.time is None else self.time[rows],
            as_trained=None,
        )

    def for_known_groups(self) -> "Dataset":
        """Return the rows without their groups, except for the copies within a subject's rows.

        A new row of a known shop is still no copy of a training row.
        """
        copies = self.groups.copies if self.groups else None
        return replace(self, groups=None if copies is None else Groups(copies, "copies"))

    def select(self, columns: Sequence[int]) -> "Dataset":
        """Return some columns, in increasing order, with the target, weights and groups."""
        schema = replace(self.schema, columns=tuple(self.schema.columns[at] for at in columns))
        return replace(self, schema=schema, cells=self.cells_of(columns), as_trained=None)

    def with_columns(self, changed: Mapping[int, tuple[Column, np.ndarray]]) -> "Dataset":
        """Return the rows with other columns at some positions, each given with its values."""
        if not changed:
            return self
        parts = self.schema.coordinates.split(self.cells)
        for at, (_, values) in changed.items():
            parts[at] = values
        schema = self.schema.with_columns({at: column for at, (column, _) in changed.items()})
        return replace(self, schema=schema, cells=np.column_stack(parts), as_trained=None)

    def encoded_as(self, schema: Schema) -> "Dataset":
        """Return the rows as they would be read by a model that has learned other encodings."""
        pairs = enumerate(zip(self.schema.columns, schema.columns, strict=True))
        return self.with_columns(
            {
                at: (new, new.encode(old.decode(self.column(at))))
                for at, (old, new) in pairs
                if new != old
            }
        )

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

        The best is one that says little about a person and, among those, one that does not repeat.
        """
        columns = self.schema.columns
        if self.as_trained:
            return list(self.as_trained.naming_columns)
        found = [at for at in self.schema.identifiers if columns[at].levels]
        found += [
            at
            for at in self.schema.subjects
            if len(columns[at].levels) >= LEAST_ROWS and is_id_name(columns[at].name)
        ]

        # A description is no name, and must not be saved unless the model uses it.
        found = [
            at for at in found if not columns[at].holds_phrases or is_title_name(columns[at].name)
        ]

        def drawbacks(at: int) -> tuple[bool, ...]:
            name, repeats = columns[at].name, len(columns[at].levels) < NEARLY_ALL * len(self)
            is_personal = is_personal_name(name)
            return is_personal, repeats, is_saved_index_name(name), not may_name_rows(name)

        return [at for at in found if columns[at].declared] or sorted(found, key=drawbacks)[:1]

    def without_names(self, columns: Sequence[int]) -> "Dataset":
        """Return the rows with these columns erased, except for which cells are blank."""
        if not columns:
            return self
        nameless = {at: self.schema.columns[at].erased() for at in columns}
        cells = self.cells.copy()
        cells[:, self.schema.coordinates.of(columns)] *= 0
        return replace(self, schema=self.schema.with_columns(nameless), cells=cells)


class Totals(NamedTuple):
    """Figures that describe the training rows, and can be merged across their partitions."""

    n_rows: int
    n_rows_given: int
    blanks: np.ndarray  # How many blanks each column has.
    largest: np.ndarray  # Each column's largest absolute value.
    class_sizes: np.ndarray  # This is empty in regression.
    target_low: float
    target_high: float
    target_sum: float
    weighted: bool

    @classmethod
    def of(cls, dataset: Dataset) -> "Totals":
        moments, y, target = dataset.statistics.moments, dataset.y, dataset.schema.target
        labels, by_column = target.labels if target else None, dataset.schema.coordinates.first
        return cls(
            len(dataset),
            dataset.n_rows_given,
            len(dataset) - by_column(moments.filled).astype(np.int64),
            by_column(np.maximum(abs(moments.low), abs(moments.high))),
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
