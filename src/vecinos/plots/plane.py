"""A model seen through two of its columns, around one new point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.learning import check_asked_k
from vecinos.data.columns.base import Column
from vecinos.data.columns.coordinates import refuse_blocks
from vecinos.data.encoding import Encoder
from vecinos.data.queries import Queries
from vecinos.data.tables.frames import as_frame
from vecinos.engine.distances.measure import distance_matrix
from vecinos.errors import VecinosError, suggestion
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import check_k
from vecinos.model.voting.weights import KRIGING
from vecinos.phrase import N_

MOST_LEVELS = 12  # An axis has room to name this many categories.
_RADII_SEARCHED, _RADII_IN_VIEW = 8, 1.5
_VIEW_STEPS = 200
_BATCH_SIZE = 5000  # Batches bound the memory, since each query has a probability per class.


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    k: int
    rows: np.ndarray  # the training rows that vote, ties included
    radius: float  # halfway between the farthest voter and the next row
    outcome: float  # a class's position, or a value


@dataclass(frozen=True, eq=False)
class Plane:
    """Two columns of a model, and the query whose neighbours are drawn in them."""

    model: FittedKNN
    is_whole: bool  # `model` is the user's own, and not a copy that measures only the two columns.
    drawn: list[int]  # the two columns, among those that `model` uses
    query: np.ndarray

    @classmethod
    def of(cls, whole: FittedKNN, columns: Sequence[Any] | None, point: Any) -> "Plane":
        if whole.parameters.constraints:
            raise VecinosError(
                "this plot draws every row as a possible neighbour, so it is not available for a "
                "model with same, earlier or within"
            )
        refuse_blocks(whole.reader.encoder.columns, N_("the plot of neighbourhoods"))
        is_row = len(getattr(point, "shape", ())) == 2
        queries = whole.reader.read(point) if is_row else None
        whole = model = whole.alone if queries is None else whole.routes(queries)[0][0]
        pair = _most_informative_pair(whole) if columns is None else _positions(whole, columns)
        if not is_row and len(model.parameters.used) > 2:
            weights = [w * (at in pair) for at, w in enumerate(model.parameters.column_weights)]
            model = _plain_vote(model, column_weights=tuple(weights), idle_columns=())
        drawn = np.searchsorted(model.parameters.used, pair).tolist()
        if queries is not None:
            if len(queries) != 1:
                raise VecinosError(
                    "the point must be one row; got {count:,} rows", count=len(queries)
                )
            query = queries.values[0]
        else:
            query = np.empty(2)
            query[drawn] = _point(model, pair, point)
        for at, value in zip(pair, query[drawn], strict=True):
            if not np.isfinite(value):
                raise VecinosError(
                    "the point cannot be drawn: its {name!r} is blank, or a category that "
                    "training never saw",
                    name=model.schema.columns[at].name,
                )
        return cls(model, model is whole, drawn, query)

    @property
    def columns(self) -> list[Column]:
        return [self.model.schema.columns[at] for at in self.model.parameters.used[self.drawn]]

    @cached_property
    def coordinates(self) -> np.ndarray:
        """The two drawn values of each training row, with NaN for a blank."""
        return rows_of(self.model).values[:, self.drawn]

    @property
    def targets(self) -> np.ndarray:
        return rows_of(self.model).dataset.y

    @cached_property
    def _row_distances(self) -> np.ndarray:
        return self.distances(rows_of(self.model).values)

    def distances(self, values: np.ndarray) -> np.ndarray:
        metric = self.model.index.metric
        return distance_matrix(metric, metric.embed(values), metric.embed(self.query[None]))[0]

    def outcomes(self, queries: np.ndarray) -> np.ndarray:
        parts = np.split(queries, range(_BATCH_SIZE, len(queries), _BATCH_SIZE))
        return np.concatenate([self.model.predict(Queries(part)).predicted for part in parts])

    def neighbourhoods(self, ks: Sequence[int] | None) -> list[Neighbourhood]:
        """Return a neighbourhood for each k, smallest first.

        By default they are those of the model's k, and of a third of it or three times it.
        """
        own, rows = self.model.parameters.n_neighbors, len(self.coordinates)
        if ks is None:
            ks = [own, own // 3 if own >= 9 else min(3 * own, rows)]
        if np.ndim(ks) != 1 or not 1 <= len(ks) <= 2:
            raise VecinosError(
                "ks must be one or two values of k, such as (3, 15); got {ks!r}", ks=ks
            )
        return [self._neighbourhood(k) for k in sorted({check_k(k, rows) for k in ks})]

    def _neighbourhood(self, k: int) -> Neighbourhood:
        model = self.model if k == self.model.parameters.n_neighbors else _with_k(self.model, k)
        query = Queries(self.query[None])
        voters = model.voters(rows_of(model).request(query))
        last, others = voters.distances.max(), np.delete(self._row_distances, voters.rows)
        radius = (last + others.min()) / 2 if len(others) else 1.05 * last
        return Neighbourhood(k, voters.rows, radius, model.predict(query).predicted[0])

    def view(self, widest: Neighbourhood) -> np.ndarray:
        """Return the (low, high) limits of each axis, close enough in to count the voters."""
        voters = self.coordinates[widest.rows]
        if len(self.query) > 2:
            return self._limits_around(voters, margin=0.2)
        # A distance has no formula for its outline, so a grid over the nearer rows finds it.
        nearer = self.coordinates[self._row_distances <= _RADII_SEARCHED * widest.radius]
        cells = self.grid(self._limits_around(nearer, margin=0.05), _VIEW_STEPS)[2]
        near = cells[self.distances(cells) <= _RADII_IN_VIEW * widest.radius]
        return self._limits_around(np.vstack([near[:, self.drawn], voters]), margin=0.03)

    def _limits_around(self, coordinates: np.ndarray, margin: float) -> np.ndarray:
        """Return limits that hold these rows and the point, with `margin` of their range spare."""
        points, limits = np.vstack([coordinates, self.query[self.drawn]]), []
        for column, cells in zip(self.columns, points.T, strict=True):
            if 0 < len(column.levels) <= MOST_LEVELS:
                cells = np.append(cells, [0, len(column.levels) - 1])
            low, high = np.nanmin(cells), np.nanmax(cells)
            spare = 0.5 if column.levels or low == high else margin * (high - low)
            limits.append([low - spare, high + spare])
        return np.array(limits)

    def grid(self, view: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the x and y centres of a grid, and a copy of the query moved to each cell."""
        centres = view[:, :1] + np.diff(view) * (np.arange(steps) + 0.5) / steps
        queries = np.tile(self.query, (steps**2, 1))
        for at, column, cells in zip(self.drawn, self.columns, np.meshgrid(*centres), strict=True):
            queries[:, at] = (np.rint(cells) + 0.0 if column.levels else cells).ravel()
        return centres[0], centres[1], queries


def rows_of(model: FittedKNN) -> LocalIndex:
    model.data.require_local(N_("a plot of the training rows"))
    return model.local_index


def _with_k(model: FittedKNN, k: int) -> FittedKNN:
    """Return the model at another k. Kriging keeps its learned distance, since that is drawn."""
    if not isinstance(model.learned, LearnedKriging):
        return _plain_vote(model, n_neighbors=k)
    check_asked_k(k, model.n_rows)
    parameters = replace(model.parameters, n_neighbors=k)
    other = FittedKNN.of(model.options, parameters, rows_of(model).dataset, model.learned)
    return replace(other, schema=model.schema, decision=model.decision)


def _plain_vote(model: FittedKNN, **changes: Any) -> FittedKNN:
    """Return a model of the same rows and cut-off with these changes, without a trend."""
    weights = "uniform" if model.parameters.weights == KRIGING else model.parameters.weights
    parameters = replace(model.parameters, weights=weights, **changes)
    other = FittedKNN.of(model.options, parameters, rows_of(model).dataset)
    return replace(other, schema=model.schema, decision=model.decision)


def _positions(model: FittedKNN, columns: Sequence[Any]) -> list[int]:
    names = model.schema.names
    if np.ndim(columns) != 1 or len(columns) != 2:
        raise VecinosError(
            "columns must be two names or positions; got {columns!r}", columns=columns
        )
    pair = []
    for given in columns:
        is_position = isinstance(given, Integral) and 0 <= int(given) < len(names)
        if not is_position and given not in names:
            raise VecinosError(
                "the model has no column {given!r}; {advice}",
                given=given,
                advice=suggestion(given, names),
            )
        pair.append(int(given) if is_position else names.index(given))
        if not model.parameters.column_weights[pair[-1]]:
            raise VecinosError(
                "column {name!r} is left out of the model's distance", name=names[pair[-1]]
            )
    if pair[0] == pair[1]:
        raise VecinosError(
            "columns names {name!r} twice; choose two different ones", name=names[pair[0]]
        )
    return pair


def has_default_plane(model: FittedKNN) -> bool:
    """Return whether the model's neighbourhoods can be drawn in two numeric columns."""
    if model.parameters.constraints or model.reader.encoder.coordinates.has_blocks:
        return False
    return len(_numeric_columns(model)) >= 2


def _numeric_columns(model: FittedKNN) -> list[int]:
    """Return the positions of the numeric columns that the distance uses and that vary."""
    return [
        at
        for at, cells in zip(model.parameters.used.tolist(), rows_of(model).values.T, strict=True)
        if model.parameters.column_weights[at]
        and model.schema.columns[at].is_quantity
        and np.fmin.reduce(cells) < np.fmax.reduce(cells)
    ]


def _most_informative_pair(model: FittedKNN) -> list[int]:
    """Return the two heaviest numeric columns. Ties go to those that best explain the target."""
    if len(model.parameters.used) == 2 and not model.parameters.idle_columns:
        return model.parameters.used.tolist()
    candidates, target = _numeric_columns(model), model.schema.y
    if len(candidates) < 2:
        raise VecinosError("the model does not have two numeric columns; name two in `columns`")
    groups = rows_of(model).dataset.y
    if not target.has_classes:
        groups = np.searchsorted(np.quantile(groups, [0.2, 0.4, 0.6, 0.8]), groups)

    def preference(at: int) -> tuple[bool, float, float]:
        cells = _without_outliers(model, at)
        scaled = np.nan_to_num((cells - np.nanmean(cells)) / np.nanstd(cells))
        between = np.bincount(groups, scaled) ** 2 / np.maximum(np.bincount(groups), 1)
        # In a column of few values, the dots would hide one another.
        has_many_values = len(np.unique(cells)) > MOST_LEVELS
        return has_many_values, model.parameters.column_weights[at], between.sum()

    return sorted(candidates, key=preference, reverse=True)[:2]


def _without_outliers(model: FittedKNN, position: int) -> np.ndarray:
    cells = rows_of(model).dataset.column(position)
    return np.where(np.isin(cells, model.schema.columns[position].outliers), np.nan, cells)


def _point(model: FittedKNN, pair: list[int], given: Any) -> np.ndarray:
    """Return the encoded values of the point in two columns, by default their means."""
    columns = [model.schema.columns[at] for at in pair]
    if given is None:
        means = [np.nanmean(_without_outliers(model, at)) for at in pair]
        return np.array([round(m) if c.levels else m for c, m in zip(columns, means, strict=True)])
    if np.ndim(given) != 1 or len(given) != 2:
        raise VecinosError(
            "the point must be a value for each of the two columns, or a table of one row; got "
            "{given!r}",
            given=given,
        )
    return Encoder(columns).table(as_frame([list(given)]), range(2))[0]
