"""Queries: new rows, read in the same way as the training rows were."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from vecinos.data.choices import Choices
from vecinos.data.columns.base import encode_levels
from vecinos.data.constraints import Constraints, KeyEncoder
from vecinos.data.dataset import Dataset
from vecinos.data.encoding import Encoder, positions_in, with_missing_keys
from vecinos.data.partitions import Partitions
from vecinos.data.query_notices import Profile, QueryNotices, gathering_notices
from vecinos.data.sampling import sample_rows
from vecinos.data.schema import Schema
from vecinos.data.tables.cells import row_label
from vecinos.data.tables.frames import Frame, as_frame
from vecinos.data.tables.spelling import LabelMatcher
from vecinos.engine.distances.base import UNSEEN
from vecinos.engine.distances.statistics import Moments
from vecinos.errors import VecinosError, option_name

_MOST_ROWS_PROFILED, _LEAST_ROWS_PROFILED, _CELLS_PROFILED = 1000, 100, 2**15


def all_blank(values: np.ndarray) -> np.ndarray:
    """Return a mask of the rows in which every value is blank."""
    blank = np.isnan(values[:, 0])
    if blank.any():
        blank[blank] = np.isnan(values[blank]).all(axis=1)
    return blank


@dataclass(frozen=True, eq=False)
class Queries:
    """Rows to predict, encoded as the training rows are and not yet scaled.

    Attributes
    ----------
    values : (queries, columns that count in the distance).
    constraint_values : (queries, `Constraints.columns`), or None if there are no constraints.
    is_named_in_training : whether a training row has each query's identifier, if that was read.
    choices : the neighbours that the user has rejected or named, if that was asked.
    """

    values: np.ndarray
    constraint_values: np.ndarray | None = None
    is_named_in_training: np.ndarray | None = None
    choices: Choices | None = None

    @classmethod
    def of_rows(
        cls, dataset: Dataset, rows: np.ndarray, used: np.ndarray, constraints: Constraints
    ) -> "Queries":
        """Return some rows of a dataset as queries, with the `used` columns as their values."""
        constraint_values = dataset.values_in(rows, constraints.columns) if constraints else None
        return cls(dataset.values_in(rows, used.tolist()), constraint_values)

    @classmethod
    def concatenate(cls, parts: Sequence["Queries"]) -> "Queries":
        tables = [part.constraint_values for part in parts if part.constraint_values is not None]
        named = [one for part in parts if (one := part.is_named_in_training) is not None]
        return cls(
            np.vstack([part.values for part in parts]),
            np.vstack(tables) if tables else None,
            np.concatenate(named) if len(named) == len(parts) else None,
        )

    def __len__(self) -> int:
        return len(self.values)

    def __sizeof__(self) -> int:
        """Report the bytes of the values, by which Dask decides whether to move them."""
        return self.values.nbytes

    def take(self, rows: np.ndarray | slice) -> "Queries":
        """Return the queries that some positions, a mask or a slice select."""
        others = self.constraint_values, self.is_named_in_training
        values, is_named = (None if one is None else one[rows] for one in others)
        return Queries(
            self.values[rows], values, is_named, self.choices and self.choices.take(rows)
        )

    @property
    def unchanged(self) -> "Queries":
        """The same queries, without the user's choices of neighbours."""
        return replace(self, choices=None) if self.choices else self

    @property
    def is_blank(self) -> np.ndarray:
        """A mask of the queries that have no value to measure a distance by."""
        return all_blank(self.values)

    @property
    def gets_overall_vote(self) -> np.ndarray:
        """A mask of the queries for which all training rows vote, so that no search is needed.

        These are the blank ones. Under constraints there are none, since not every row is eligible.
        """
        if self.constraint_values is not None:
            return np.zeros(len(self), bool)
        return self.is_blank & ~self.choices.is_changed if self.choices else self.is_blank


class QueryReader:
    """Reads the `used` columns of a table, and those of any constraints, as `Queries`.

    It keeps a profile of the training rows, in order to notice queries that are unlike them. If
    a table has the `identifier` column, it also tells which queries training has named.
    """

    def __init__(
        self,
        schema: Schema,
        used: np.ndarray,
        data: Partitions,
        moments: Moments,
        owner: str,
        key_encoder: KeyEncoder | None = None,
        identifier: int | None = None,
    ) -> None:
        self.schema, self.used, self.owner = schema, used, owner
        self.encoder = Encoder([schema.columns[at] for at in used])
        self.key_encoder = key_encoder
        self.identifier = None if identifier is None else schema.columns[identifier]
        self._scalars = self.encoder.coordinates.scalars
        # The moments may lack a column's low value, which is nonetheless within its range.
        low_values = np.array([column.low_value for column in self._scalars], float)
        moments = moments._replace(low=np.fmin(moments.low, low_values))
        self.low, self.high = moments.low, moments.high
        self.dates = [at for at, column in enumerate(self._scalars) if column.is_time]
        self._subjects = [at for at, column in enumerate(self._scalars) if column.is_subject]
        # The columns that never varied, by coordinate. A query that lacks one has its value.
        coordinates = self.encoder.coordinates
        is_constant = (self.low == self.high) & (
            coordinates.repeated(np.array(coordinates.widths)) == 1
        )
        self._constants = {
            at: self._scalars[at].name
            for at in np.flatnonzero(is_constant).tolist()
            if not self._scalars[at].outside_the_scale
        }
        affordable = max(_CELLS_PROFILED // len(used), _LEAST_ROWS_PROFILED)
        self._n_profiled = min(affordable, _MOST_ROWS_PROFILED)
        most = self._n_profiled // len(data) + 1
        self.training = data.reduce(_profile, Profile.merged, used=used, moments=moments, most=most)

    @cached_property
    def optional(self) -> list[str]:
        """The columns that a table may lack: ids, and those that never varied in training."""
        constraints = self.key_encoder.constraints.columns if self.key_encoder else []
        needed = {self.schema.columns[at].name for at in constraints}
        constants = (name for name in self._constants.values() if name not in needed)
        return list(dict.fromkeys([*(self._scalars[at].name for at in self._subjects), *constants]))

    def frame(self, X: Any) -> Frame:
        """Return a table as a frame, with blanks for any `optional` column or key it lacks."""
        frame = as_frame(X)
        if not (self.schema.named and frame.named):
            return frame
        if frame.dict_rows:
            constraints = self.key_encoder.constraints.columns if self.key_encoder else []
            read = (
                self.schema.columns[at].name for at in sorted({*self.used.tolist(), *constraints})
            )
            unneeded = set(self._constants.values()).intersection(self.optional) - set(frame.names)
            frame = with_missing_keys(frame, [n for n in read if n not in unneeded], self.schema)
        lacking = [name for name in self.optional if name not in frame.names]
        return frame.with_blank_columns(lacking) if lacking else frame

    def positions(self, frame: Frame, wanted: list[int] | None = None) -> list[int]:
        """Find the `wanted` or `used` columns in a frame: by name if both tables have names."""
        wanted = self.used.tolist() if wanted is None else wanted
        if self.schema.named and frame.named:
            return positions_in(frame, [self.schema.columns[at] for at in wanted])
        if len(frame.names) != len(self.schema.columns):
            raise VecinosError(
                "X has {count} features, but {owner} is expecting {expected} features as input",
                count=len(frame.names),
                owner=self.owner,
                expected=len(self.schema.columns),
            )
        return wanted

    def read(self, X: Any, compare: bool = True, choices: Choices | None = None) -> Queries:
        """Read a table. With `compare`, give notice of columns unlike those of training."""
        frame = self.frame(X).by_value()
        with gathering_notices() as gathered:
            values = self.encoder.table(frame, self.positions(frame), gathered)
            blank, has_neighbors = all_blank(values), np.ones(len(values), bool)
            for at, name in self._constants.items():
                if name in frame.names[len(frame.names) - frame.n_added :]:
                    values[~blank, at] = self.low[at]
            for at in self._subjects:  # A row without an id is as new as one with an unknown id.
                if len(rows := np.flatnonzero(np.isnan(values[:, at]) & ~blank)):
                    values[rows, at] = UNSEEN
                    gathered.without_id[self._scalars[at].name] += len(rows)
            if compare and len(values):
                self._compare(values, gathered)
            constraint_values = None
            if self.key_encoder:
                constraints = self.key_encoder.constraints
                constraint_values = self._read_columns(frame, constraints.columns)
                self.key_encoder.check(constraint_values)
                has_neighbors = self.key_encoder.has_neighbors(constraint_values, choices)
                gathered.constraints = constraints.described(self.schema)
                gathered.add_rows("no_neighbors", np.flatnonzero(~has_neighbors & compare))
                blank &= has_neighbors
            if choices:
                blank &= choices.counts("only") == 0
            if choices and not self.key_encoder:
                _refuse_rejections(np.flatnonzero(blank & choices.is_changed))
            gathered.add_rows("blank_rows", np.flatnonzero(blank))
            if gathered.lists_incomplete:
                blanks = np.isnan(values) & (has_neighbors & ~blank)[:, None]
                gathered.add_incomplete(self._scalars, blanks)
        return Queries(values, constraint_values, self._is_named_in_training(frame), choices)

    def _is_named_in_training(self, frame: Frame) -> np.ndarray | None:
        if not (self.identifier and frame.named and self.identifier.name in frame.names):
            return None
        cells = frame.cells(frame.names.index(self.identifier.name))
        return np.isfinite(encode_levels(cells, self._identifiers.find))

    @cached_property
    def _identifiers(self) -> LabelMatcher:
        assert self.identifier is not None
        return LabelMatcher(self.identifier.levels)

    def _read_columns(self, frame: Frame, wanted: list[int]) -> np.ndarray:
        encoder = Encoder([self.schema.columns[at] for at in wanted])
        return encoder.table(frame, self.positions(frame, wanted))

    def _compare(self, values: np.ndarray, gathered: QueryNotices) -> None:
        columns, some = self._scalars, values[:: len(values) // self._n_profiled + 1]
        gathered.add_profile(columns, Profile.of(some, self.low, self.high), self.training)
        for at in self.dates:
            is_beyond = (values[:, at] < self.low[at]) | (values[:, at] > self.high[at])
            if is_beyond.any():
                gathered.beyond[columns[at]] += int(is_beyond.sum())


def _refuse_rejections(blank_rows: np.ndarray) -> None:
    for at in blank_rows[:1].tolist():
        raise VecinosError(
            "{row} is blank in every column that the model measures, so it has no next neighbour "
            "to take; fill it in, or name its neighbours with {only}",
            row=row_label(at),
            only=option_name("only"),
        )


def _profile(dataset: Dataset, *, used: np.ndarray, moments: Moments, most: int) -> Profile:
    some = dataset.cells
    if len(some) > most:
        some = some[sample_rows(len(some), most)]
    if len(used) < len(dataset.schema.columns):
        some = some.take(dataset.schema.coordinates.of(used), axis=1)
    return Profile.of(some, moments.low, moments.high)
