"""A model seen through two of its columns, around one new point."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from vecinos.distances.measure import distance_matrix
from vecinos.errors import VecinosError, counted, suggestion
from vecinos.estimators.core import Core
from vecinos.estimators.setting import check_k
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.features.encoding import Encoder
from vecinos.features.frames import incoming
from vecinos.features.remarks import Remarks
from vecinos.plots.sources import core_of
from vecinos.schema.columns import Column

MOST_LEVELS = 12  # that an axis has room to name
_RADII_IN_VIEW = 8
_QUERIES_AT_ONCE = 5000  # each holds a share for every class


@dataclass(frozen=True, eq=False)
class Neighbourhood:
    k: int
    rows: np.ndarray  # those that vote, ties included
    radius: float  # between the last of them and the next row
    outcome: float  # a class's position, or a value


@dataclass(frozen=True, eq=False)
class Plane:
    """`core` is the model's own, or the same distance and vote on the two columns alone."""

    model: SupervisedEstimator
    core: Core
    drawn: list[int]  # the two columns, among those that `core` uses
    query: np.ndarray

    @classmethod
    def of(cls, model: SupervisedEstimator, columns: Sequence[Any] | None, point: Any) -> "Plane":
        core = core_of(model)
        pair = _telling_pair(core) if columns is None else _positions(core, columns)
        is_row = len(getattr(point, "shape", ())) == 2
        if not is_row and len(core.setting.used) > 2:
            weights = [w * (at in pair) for at, w in enumerate(core.setting.column_weights)]
            core = Core(core.training, replace(core.setting, column_weights=tuple(weights)))
        drawn = np.searchsorted(core.setting.used, pair).tolist()
        if is_row:
            queries = model._queries(point)
            if len(queries) != 1:
                raise VecinosError(f"the point must be one row; got {counted(len(queries), 'row')}")
            query = queries[0]
        else:
            query = np.empty(2)
            query[drawn] = _point(core, pair, point)
        for at, value in zip(pair, query[drawn], strict=True):
            if not np.isfinite(value):
                raise VecinosError(
                    f"the point cannot be drawn: its {core.training.columns[at].name!r} is blank, "
                    "or a category that training never saw"
                )
        return cls(model, core, drawn, query)

    @property
    def columns(self) -> list[Column]:
        return [self.core.training.columns[at] for at in self.core.setting.used[self.drawn]]

    @cached_property
    def places(self) -> np.ndarray:
        """(training rows, 2); NaN for a blank."""
        return self.core.values[:, self.drawn]

    @cached_property
    def _row_distances(self) -> np.ndarray:
        return self.distances(self.core.values)

    def distances(self, values: np.ndarray) -> np.ndarray:
        distance = self.core.distance
        return distance_matrix(distance, distance.embed(values), distance.embed(self.query[None]))[
            0
        ]

    def outcomes(self, queries: np.ndarray, core: Core | None = None) -> np.ndarray:
        core, model, parts = core or self.core, self.model, []
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            found = core.predict(queries[start : start + _QUERIES_AT_ONCE], model._threads)
            parts.append(
                found.estimates[:, 0]
                if core.training.y.labels is None
                else model._decision.apply(*found, model._positive)
            )
        return np.concatenate(parts)

    def neighbourhoods(self, ks: Sequence[int] | None) -> list[Neighbourhood]:
        """Smallest first. By default the model's k, and a third or three times as many."""
        own, rows = self.core.setting.n_neighbors, len(self.places)
        if ks is None:
            ks = [own, own // 3 if own >= 9 else min(3 * own, rows)]
        if np.ndim(ks) != 1 or not 1 <= len(ks) <= 2:
            raise VecinosError(f"ks must be one or two values of k, such as (3, 15); got {ks!r}")
        return [self._neighbourhood(k) for k in sorted({check_k(k, rows) for k in ks})]

    def _neighbourhood(self, k: int) -> Neighbourhood:
        core = self.core
        if k != core.setting.n_neighbors:
            core = Core(core.training, replace(core.setting, n_neighbors=k))
        voters = core.voters(self.query)
        last, others = voters.distances.max(), np.delete(self._row_distances, voters.rows)
        radius = (last + others.min()) / 2 if len(others) else 1.05 * last
        return Neighbourhood(k, voters.rows, radius, self.outcomes(self.query[None], core)[0])

    def view(self, widest: Neighbourhood) -> np.ndarray:
        """(2 columns, low and high). Far rows are left out if they would make it a speck."""
        near = self._row_distances <= _RADII_IN_VIEW * widest.radius
        places = np.vstack([self.places[near], self.query[self.drawn]])
        limits = []
        for column, cells in zip(self.columns, places.T, strict=True):
            if 0 < len(column.levels) <= MOST_LEVELS:
                cells = np.append(cells, [0, len(column.levels) - 1])
            low, high = np.nanmin(cells), np.nanmax(cells)
            margin = 0.5 if column.levels or low == high else 0.05 * (high - low)
            limits.append([low - margin, high + margin])
        return np.array(limits)

    def grid(self, view: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The centres of cells across and up, and a query for each: the point, moved there."""
        centres = view[:, :1] + np.diff(view) * (np.arange(steps) + 0.5) / steps
        queries = np.tile(self.query, (steps**2, 1))
        for at, column, cells in zip(self.drawn, self.columns, np.meshgrid(*centres), strict=True):
            queries[:, at] = (np.rint(cells) + 0.0 if column.levels else cells).ravel()
        return centres[0], centres[1], queries


def _positions(core: Core, columns: Sequence[Any]) -> list[int]:
    names = [column.name for column in core.training.columns]
    if np.ndim(columns) != 1 or len(columns) != 2:
        raise VecinosError(f"columns must be two names or positions; got {columns!r}")
    pair = []
    for given in columns:
        is_position = isinstance(given, Integral) and 0 <= int(given) < len(names)
        if not is_position and given not in names:
            raise VecinosError(f"the model has no column {given!r}; {suggestion(given, names)}")
        pair.append(int(given) if is_position else names.index(given))
        if not core.setting.column_weights[pair[-1]]:
            raise VecinosError(f"column {names[pair[-1]]!r} is left out of the model's distance")
    if pair[0] == pair[1]:
        raise VecinosError(f"columns names {names[pair[0]]!r} twice; choose two different ones")
    return pair


def numeric_columns(core: Core) -> list[int]:
    """The positions of those that the distance uses and that vary."""
    return [
        at
        for at, cells in zip(core.setting.used.tolist(), core.values.T, strict=True)
        if core.training.columns[at].kind == "numeric"
        and np.fmin.reduce(cells) < np.fmax.reduce(cells)
    ]


def _telling_pair(core: Core) -> list[int]:
    """The heaviest numeric columns; among equals, those that follow the target most closely."""
    if len(core.setting.used) == 2:
        return core.setting.used.tolist()
    candidates, target = numeric_columns(core), core.training.y
    if len(candidates) < 2:
        raise VecinosError("the model does not have two numeric columns; name two in `columns`")
    groups = target.values
    if target.labels is None:
        groups = np.searchsorted(np.quantile(groups, [0.2, 0.4, 0.6, 0.8]), groups)

    def merit(at: int) -> tuple[bool, float, float]:
        cells = core.training.values[:, at]
        scaled = np.nan_to_num((cells - np.nanmean(cells)) / np.nanstd(cells))
        between = np.bincount(groups, scaled) ** 2 / np.maximum(np.bincount(groups), 1)
        is_fine = len(np.unique(cells)) > MOST_LEVELS  # else its dots hide one another
        return is_fine, core.setting.column_weights[at], between.sum()

    return sorted(candidates, key=merit, reverse=True)[:2]


def _point(core: Core, pair: list[int], given: Any) -> np.ndarray:
    """The values of two columns as the model holds them; by default, the means."""
    columns = [core.training.columns[at] for at in pair]
    if given is None:
        means = np.nanmean(core.training.values[:, pair], axis=0)
        return np.array([round(m) if c.levels else m for c, m in zip(columns, means, strict=True)])
    if np.ndim(given) != 1 or len(given) != 2:
        raise VecinosError(
            f"the point must be a value for each of the two columns, or a table of one row; got "
            f"{given!r}"
        )
    return Encoder(columns).table(incoming([list(given)]), range(2), Remarks())[0]
