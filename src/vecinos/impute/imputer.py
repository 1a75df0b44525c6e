"""The fitted imputer: its distance, and the values that it gives a table's blanks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from vecinos.data import notices
from vecinos.data.dataset import Dataset
from vecinos.data.frames import Frame
from vecinos.data.partitions import Partitions
from vecinos.data.queries import QueryReader
from vecinos.data.raw import RawPartition
from vecinos.data.reading import read_dataset
from vecinos.data.schema import Column, Schema
from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.registry import fit_metric
from vecinos.engine.distances.statistics import inverse
from vecinos.impute.donors import Donors, donor_votes
from vecinos.impute.filling import Fill
from vecinos.model.index import LocalIndex
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, resolve

_DAY = 86_400_000  # in milliseconds


@dataclass(frozen=True, eq=False, repr=False)
class FittedImputer:
    """It fills the table's usable columns, of which some may weigh 0 in the distance."""

    index: LocalIndex

    @classmethod
    def fit(
        cls,
        X: Any,
        n_neighbors: Any,
        weights: Any,
        column_types: Any = None,
        column_weights: Any = None,
    ) -> "FittedImputer":
        schema, data = read_dataset(Partitions([RawPartition(X)]), column_types, report=_report)
        options = Options("NearestNeighbors", n_neighbors, "gower", weights=weights)
        parameters = resolve(replace(options, column_weights=column_weights), schema, data)
        # Whatever "auto" came to, it stays: under that name a wild cell sets no scale.
        return cls.of(data.in_memory("imputing"), replace(parameters, scale="auto"))

    @classmethod
    def of(cls, dataset: Dataset, parameters: Parameters) -> "FittedImputer":
        return cls(LocalIndex(dataset, parameters, _metric(dataset, parameters)))

    @property
    def schema(self) -> Schema:
        return self.index.dataset.schema

    @cached_property
    def donors(self) -> list[Donors]:
        return [Donors(self.index, at) for at in self.schema.usable.tolist()]

    @cached_property
    def _reader(self) -> QueryReader:
        dataset, usable = self.index.dataset, self.schema.usable
        moments = dataset.statistics_of(dataset.cells_of(usable)).moments
        return QueryReader(self.schema, usable, Partitions([dataset]), moments, "KNNImputer")

    def votes(self, values: np.ndarray, wanted: np.ndarray, threads: int) -> list[np.ndarray]:
        """As `donor_votes`. The `values` and `wanted` have a place for each usable column."""
        counts = np.isin(self.schema.usable, self.index.parameters.used)
        queries = values if counts.all() else np.ascontiguousarray(values[:, counts])
        return donor_votes(self.donors, queries, wanted, threads)

    def fills(self, frame: Frame, threads: int) -> list[Fill]:
        """For each of the frame's columns that has blanks to fill."""
        positions, columns = self._reader.positions(frame), self._reader.encoder.columns
        values = self._reader.encoder.table(frame, positions)
        wanted = np.isnan(values)
        for at, column in enumerate(columns):
            # The encoder made blanks of its codes, and absences of its blanks.
            if column.missing_code is not None or column.blank_is_absent:
                wanted[:, at] = frame.cells(positions[at]).blank
        if not wanted.any():
            return []
        ticked = np.array([column.blank_is_absent for column in columns])
        fills, votes = [], self.votes(values, wanted & ~ticked, threads)
        for at, column in enumerate(columns):
            if len(rows := np.flatnonzero(wanted[:, at])) and not _is_ticked_text(column):
                found = np.zeros(len(rows)) if ticked[at] else votes[at]
                fills.append(Fill(positions[at], rows, self._decoded(at, found)))
        return fills

    def _decoded(self, at: int, votes: np.ndarray) -> np.ndarray:
        position = self.donors[at].position
        column = self.schema.columns[position]
        if column.is_temporal:
            votes = _rounded_like(self.index.dataset.column(position)[self.donors[at].has], votes)
        cells = column.decode(votes).to_numpy()
        return cells if cells.dtype.kind == "f" else cells.astype(object)


def _report(schema: Schema, data: Partitions, n_rows: int) -> None:
    filled = data.in_memory("imputing").statistics.moments.filled
    notices.report_unfilled(schema.columns, (filled < n_rows).tolist())


def _metric(dataset: Dataset, parameters: Parameters) -> Metric:
    """Gower's distance, which alone passes over a query's blanks, on standardised columns.

    Gower divides a difference by the range, so a weight of range / deviation standardises it. A
    binary column counts as a category, since two absences say as much here as two presences.
    """
    spec = parameters.metric_spec(dataset.schema)
    statistics = dataset.statistics_of(spec.without_wild_cells(dataset.cells_of(parameters.used)))
    _, low, high, _, deviation = statistics.moments
    varies = ~spec.of_kind("nominal") & (deviation > 1e-300)
    weights = spec.weights * np.where(varies, (high - low) * inverse(deviation), 1)
    kinds = tuple("nominal" if kind == "binary" else kind for kind in spec.kinds)
    return fit_metric(replace(spec, kinds=kinds, weights=weights), statistics)


def _is_ticked_text(column: Column) -> bool:
    """Such a column has no word for absence but a blank."""
    return column.blank_is_absent and isinstance(column.levels[0], str)


def _rounded_like(known: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Round times to whole days, minutes, seconds or milliseconds, as the `known` ones all are."""
    milliseconds = np.rint(known * _DAY)
    step = next(step for step in (_DAY, 60_000, 1000, 1) if not (milliseconds % step).any())
    return np.rint(days * (_DAY / step)) * step / _DAY
