"""Reading later rows as the training rows were read."""

from typing import Any

import numpy as np

from vecinos.data.checks import Profile
from vecinos.data.constraints import Eligibility
from vecinos.data.dataset import Dataset
from vecinos.data.encoding import Encoder, positions_in
from vecinos.data.frames import Frame, as_frame
from vecinos.data.partitions import Partitions
from vecinos.data.query_notices import QueryWarnings, gathered_warnings
from vecinos.data.sampling import sample_rows
from vecinos.data.schema import Schema
from vecinos.engine.distances.statistics import Moments
from vecinos.errors import VecinosError

_MOST_ROWS_PROFILED, _LEAST_ROWS_PROFILED, _CELLS_PROFILED = 1000, 100, 2**15


def all_blank(values: np.ndarray) -> np.ndarray:
    blank = np.isnan(values[:, 0])
    if blank.any():
        blank[blank] = np.isnan(values[blank]).all(axis=1)
    return blank


class QueryReader:
    """Gives the values of the `used` columns, whose training `moments` it compares them with.

    The columns of the constraints, if there are any, follow those.
    """

    def __init__(
        self,
        schema: Schema,
        used: np.ndarray,
        data: Partitions,
        moments: Moments,
        owner: str,
        eligibility: Eligibility | None = None,
    ) -> None:
        self.schema, self.used, self.owner = schema, used, owner
        self.encoder = Encoder([schema.columns[at] for at in used])
        self.eligibility = eligibility
        self.low, self.high = moments.low, moments.high
        self.dates = [at for at, column in enumerate(self.encoder.columns) if column.is_time]
        affordable = max(_CELLS_PROFILED // len(used), _LEAST_ROWS_PROFILED)
        self._n_profiled = min(affordable, _MOST_ROWS_PROFILED)
        most = self._n_profiled // len(data) + 1
        self.training = data.reduce(_profile, Profile.merged, used=used, moments=moments, most=most)

    def positions(self, frame: Frame) -> list[int]:
        """Where the columns that count are: by name between frames, else by position."""
        return self._positions(frame, self.used.tolist())

    def _positions(self, frame: Frame, wanted: list[int]) -> list[int]:
        if self.schema.named and frame.named:
            return positions_in(frame, [self.schema.columns[at] for at in wanted])
        if len(frame.names) != len(self.schema.columns):
            raise VecinosError(
                f"X has {len(frame.names)} features, but {self.owner} is expecting "
                f"{len(self.schema.columns)} features as input"
            )
        return wanted

    def read(self, X: Any, compare: bool = True) -> np.ndarray:
        """With `compare`, a notice tells of columns that are unlike those of training."""
        frame = as_frame(X).by_value()
        with gathered_warnings() as gathered:
            values = self.encoder.table(frame, self.positions(frame), gathered)
            blank, has_neighbors = all_blank(values), np.ones(len(values), bool)
            if compare and len(values):
                self._compare(values, gathered)
            if self.eligibility:
                values = np.hstack([values, self._constraint_values(frame, self.eligibility)])
                has_neighbors = self.eligibility.has_neighbors(values)
                gathered.constraints = self.eligibility.constraints.described(self.schema)
                gathered.unmatched.add(np.flatnonzero(~has_neighbors & compare).tolist())
                blank &= has_neighbors
            gathered.blank.add(np.flatnonzero(blank).tolist())
            if gathered.lists_incomplete:
                blanks = np.isnan(values[:, : len(self.used)]) & (has_neighbors & ~blank)[:, None]
                gathered.add_incomplete(self.encoder.columns, blanks)
        return values

    def _constraint_values(self, frame: Frame, eligibility: Eligibility) -> np.ndarray:
        wanted = eligibility.constraints.columns
        encoder = Encoder([self.schema.columns[at] for at in wanted])
        return encoder.table(frame, self._positions(frame, wanted))

    def _compare(self, values: np.ndarray, gathered: QueryWarnings) -> None:
        columns, some = self.encoder.columns, values[:: len(values) // self._n_profiled + 1]
        gathered.add_profile(columns, Profile.of(some, self.low, self.high), self.training)
        for at in self.dates:
            if moved := int(
                ((values[:, at] < self.low[at]) | (values[:, at] > self.high[at])).sum()
            ):
                gathered.moved_dates[columns[at].name] += moved


def _profile(dataset: Dataset, *, used: np.ndarray, moments: Moments, most: int) -> Profile:
    some = dataset.cells
    if len(some) > most:
        some = some[sample_rows(len(some), most)]
    if len(used) < some.shape[1]:
        some = some.take(used, axis=1)
    return Profile.of(some, moments.low, moments.high)
