"""The fitted imputer: its distance, and the values that it gives a table's blanks."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from vecinos.data.columns.base import NEARLY_ALL, Column
from vecinos.data.columns.quantities import MonthColumn, NumberColumn
from vecinos.data.dataset import Dataset, Totals
from vecinos.data.partitions import Partitions
from vecinos.data.queries import QueryReader
from vecinos.data.schema import Schema
from vecinos.data.tables.frames import Frame
from vecinos.data.tables.spelling import yes_or_no
from vecinos.data.tables.strays import stray_rows
from vecinos.data.training import notices
from vecinos.data.training.raw import RawPartition
from vecinos.data.training.reading import read_dataset
from vecinos.data.training.texts import report_phrases
from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.registry import fit_metric
from vecinos.engine.distances.statistics import inverse
from vecinos.impute.donors import Donors, donor_votes
from vecinos.impute.filling import Fill
from vecinos.model.index import LocalIndex
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, resolve
from vecinos.notices import Notice, record

_DAY = 86_400_000  # in milliseconds
# More blanks than this are hardly lapses: in any column of text, and in one of nearly one level.
_MOST_BLANKS, _MOST_BLANKS_BESIDE_ONE_LEVEL = 0.5, 0.2


@dataclass(frozen=True, eq=False, repr=False)
class FittedImputer:
    """Fills the `fillable` columns, even one that has a weight of 0 in the distance."""

    index: LocalIndex
    unfilled: tuple[str, ...] = ()  # The columns in which a blank may mean "none".

    @classmethod
    def fit(
        cls,
        X: Any,
        n_neighbors: Any,
        weights: Any,
        column_types: Any = None,
        column_weights: Any = None,
    ) -> "FittedImputer":
        schema, data = read_dataset(Partitions([RawPartition(X)]), column_types, report=False)
        has_blanks = Totals.of(data.dataset).blanks > 0
        notices.report_unfilled(schema.columns, has_blanks.tolist())
        report_phrases("phrases_not_used", [c for c in schema.columns if c.holds_phrases])
        with_blanks = np.flatnonzero(has_blanks).tolist()
        unfilled = tuple(
            schema.columns[at].name for at in with_blanks if _blank_may_mean_none(data.dataset, at)
        )
        if unfilled:
            remedy = {"column_types": dict.fromkeys(unfilled, "nominal")}
            record(Notice("blank_may_mean_none", "left_blank", unfilled, remedy=remedy))
        options = Options("NearestNeighbors", n_neighbors, "gower", weights=weights)
        parameters = resolve(replace(options, column_weights=column_weights), schema, data)
        # Outliers are left out of the columns' scales only if the scale is called "auto".
        return replace(cls.of(data.dataset, replace(parameters, scale="auto")), unfilled=unfilled)

    @classmethod
    def of(cls, dataset: Dataset, parameters: Parameters) -> "FittedImputer":
        return cls(LocalIndex(dataset, parameters, _metric(dataset, parameters)))

    @property
    def schema(self) -> Schema:
        return self.index.dataset.schema

    @cached_property
    def donors(self) -> list[Donors]:
        return [Donors(self.index, at) for at in self.schema.fillable.tolist()]

    @cached_property
    def _reader(self) -> QueryReader:
        dataset, usable = self.index.dataset, self.schema.usable
        moments = dataset.statistics_of(dataset.cells_of(usable)).moments
        return QueryReader(self.schema, usable, Partitions([dataset]), moments, "KNNImputer")

    def votes(self, values: np.ndarray, wanted: np.ndarray, threads: int) -> list[np.ndarray]:
        """Return the `donor_votes` for the usable columns' `values`.

        `wanted` has a column for each fillable one.
        """
        is_used = np.isin(self.schema.usable, self.index.parameters.used)
        in_distance = self._reader.encoder.coordinates.repeated(is_used)
        queries = values if in_distance.all() else np.ascontiguousarray(values[:, in_distance])
        return donor_votes(self.donors, queries, wanted, threads)

    def fills(self, frame: Frame, threads: int) -> list[Fill]:
        """Return the new values for each of the frame's columns that has blanks to fill."""
        encoder, fillable = self._reader.encoder, self.schema.fillable
        values = encoder.table(frame, self._reader.positions(frame))
        positions = self._reader.positions(frame, fillable.tolist())
        columns = [self.schema.columns[at] for at in fillable]
        wanted = np.isnan(encoder.coordinates.first(values))[
            :, np.isin(self.schema.usable, fillable)
        ]
        is_text = [False] * len(columns)
        for at, column in enumerate(columns):
            # The encoder turns a code like -999 into NaN, and a blank that means "absent" into 0.
            # Only the cells that the user left blank are to be filled.
            if column.missing_code is not None or column.blank_is_absent:
                wanted[:, at] = frame.cells(positions[at]).blank
            # Nor is a stray cell, though it counts as a blank in the distance.
            if wanted[:, at].any() and column.scalars[0].is_quantity:
                cells = frame.cells(positions[at])
                if cells.levels and (reading := column.read(cells)):
                    wanted[stray_rows(cells, list(reading.strays)), at] = False
                    is_text[at] = any(isinstance(level, str) for level in cells.levels)
            if column.name in self.unfilled:
                wanted[:, at] = False
        if not wanted.any():
            return []
        means_absent = np.array([column.blank_is_absent for column in columns])
        fills, votes = [], self.votes(values, wanted & ~means_absent, threads)
        for at, column in enumerate(columns):
            if len(rows := np.flatnonzero(wanted[:, at])) and not _absence_stays_blank(column):
                found = np.zeros(len(rows)) if means_absent[at] else votes[at]
                fills.append(Fill(positions[at], rows, self._decoded(at, found, is_text[at])))
        return fills

    def _decoded(self, at: int, votes: np.ndarray, as_text: bool) -> np.ndarray:
        donors = self.donors[at]
        column = self.schema.columns[donors.position].scalars[0]
        if as_text and isinstance(column, NumberColumn):
            filled = self.index.dataset.first_coordinate(donors.position)[donors.mask]
            return column.as_text(votes if (filled % 1).any() else np.rint(votes))
        if isinstance(column, MonthColumn):
            return column.nearest_months(votes)
        if not column.is_temporal:
            return column.decode(votes).to_numpy()
        step = _time_step(self.index.dataset.first_coordinate(donors.position)[donors.mask])
        times = column.decode(np.rint(votes * (_DAY / step)) * step / _DAY).to_numpy()
        # If the column has times of day, votes that all fall on midnight keep theirs too.
        if times.dtype.kind == "M" and step < _DAY:
            times = times.astype("M8[ms]")
        return times.astype(object)


def _metric(dataset: Dataset, parameters: Parameters) -> Metric:
    """Fit Gower's distance to standardised columns. No other metric skips a query's blanks.

    Gower divides a difference by the range, so a weight of range / deviation standardises it. A
    binary column counts as a category, since two absences say as much here as two presences.
    """
    spec = parameters.metric_spec(dataset.schema)
    statistics = dataset.statistics_of(spec.without_outliers(dataset.cells_of(parameters.used)))
    _, low, high, _, deviation = statistics.moments
    varies = ~spec.of_kind("nominal") & ~spec.in_vectors & (deviation > 1e-300)
    weights = spec.weights * np.where(varies, (high - low) * inverse(deviation), 1)
    kinds = tuple("nominal" if kind == "binary" else kind for kind in spec.kinds)
    return fit_metric(replace(spec, kinds=kinds, weights=weights), statistics)


def _blank_may_mean_none(dataset: Dataset, position: int) -> bool:
    """Return whether a column of text seems to be filled only in the rows that have something.

    No neighbour can vote for "none" there, so filling it would give every house a garage.
    """
    column = dataset.schema.columns[position]
    if column.declared or column.measured_as != "nominal":
        return False
    answers = [yes_or_no(level) for level in column.levels]
    if False in answers or not all(isinstance(level, str) for level in column.levels):
        return False
    cells = dataset.column(position)
    sizes = np.bincount(cells[~np.isnan(cells)].astype(np.intp))
    is_nearly_one_level = sizes.max() >= NEARLY_ALL * sizes.sum()
    most = _MOST_BLANKS_BESIDE_ONE_LEVEL if is_nearly_one_level else _MOST_BLANKS
    # A single letter, such as the S of a size or a port, is too often a code to be read as a yes.
    commonest = sizes.argmax()
    says_yes = answers[commonest] and len(str(column.levels[commonest])) > 1
    return bool(says_yes or np.isnan(cells).mean() > most)


def _absence_stays_blank(column: Column) -> bool:
    """Whether a column holds a mark such as "x" or nothing, and so has no value for "absent"."""
    return column.blank_is_absent and isinstance(column.levels[0], str)


def _time_step(days: np.ndarray) -> int:
    """Return the times' precision in milliseconds: a day, a minute, a second or 1."""
    milliseconds = np.rint(days * _DAY)
    return next(step for step in (_DAY, 60_000, 1000, 1) if not (milliseconds % step).any())
