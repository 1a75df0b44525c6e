"""Adapters that search scikit-learn's arrays, under its metrics, with the engine's indexes."""

import math
from abc import ABC, abstractmethod
from functools import cached_property, lru_cache
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import Metric, MetricSpec
from vecinos.engine.distances.embedded import Cosine, GreatCircle
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.engine.points import storage_type
from vecinos.engine.search.duplicates import DuplicateGroups
from vecinos.engine.search.index import Index
from vecinos.engine.search.methods.sparse import SPARSE_METRICS, Matrix, SparseIndex
from vecinos.engine.search.nearest import RowLists, nearest_rows, rows_within
from vecinos.engine.search.request import Eligibility

_NAMES = {
    **dict.fromkeys(["euclidean", "l2"], "euclidean"),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], "manhattan"),
    **{name: name for name in ("chebyshev", "minkowski", "cosine", "haversine")},
}
_NAME_OF_POWER = {1.0: "manhattan", 2.0: "euclidean", math.inf: "chebyshev"}
# Dense rows are searched as sparse ones if they are this wide, and at most this fraction nonzero.
_MIN_SPARSE_WIDTH, _MAX_SPARSE_DENSITY = 64, 0.05
_MIN_ROWS_TO_MERGE = 256  # Among fewer rows, looking for duplicates costs more than it can save.


def engine_metric(metric: Any, p: Any, parameters: dict[str, Any]) -> tuple[str, float] | None:
    """Return the engine's name and power for a scikit-learn metric, or None if it has none."""
    name = _NAMES.get(metric) if isinstance(metric, str) else None
    if name != "minkowski":
        return (name, 2.0) if name and not parameters else None
    p = parameters.get("p", p)
    if set(parameters) - {"p"} or not isinstance(p, Real) or not float(p) >= 1:
        return None
    return _NAME_OF_POWER.get(float(p), name), float(p)


def search_for(rows: Matrix, metric: str, p: float) -> "Search | None":
    """Return a search of rows that scikit-learn has validated, or None if the engine cannot."""
    if rows.dtype.kind not in "biuf" or max(rows.shape) >= 2**31:
        return None
    if sparse.issparse(rows):
        return SparseSearch(rows, metric, p) if metric in SPARSE_METRICS else None
    # Among wide rows that are nearly all zeros, most distances tie. The dense methods would be
    # slow there, since they list every tie.
    if metric in SPARSE_METRICS and rows.shape[1] >= _MIN_SPARSE_WIDTH:
        sample = rows[:: len(rows) // 256 + 1]
        if np.count_nonzero(sample) < _MAX_SPARSE_DENSITY * sample.size:
            return SparseSearch(rows, metric, p)
    if metric == "haversine" and rows.shape[1] != 2:
        return None
    return (CosineSearch if metric == "cosine" else DenseSearch)(rows, metric, p)


class Search(ABC):
    """A search of some training rows. The first query builds the index, which is never pickled."""

    def __init__(self, rows: Matrix, metric: str, p: float) -> None:
        self.rows, self.metric, self.p = rows, metric, p

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.rows, self.metric, self.p)

    @abstractmethod
    def nearest(self, queries: Matrix, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """Return the distances and the rows of the neighbours, each of shape (queries, k)."""

    def nearest_others(self, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """Return each training row's k nearest other rows.

        If a row has so many duplicates that it is not among its own k + 1 nearest, the first of
        those is dropped, as in scikit-learn.
        """
        distances, rows = self.nearest(self.rows, k + 1, threads)
        is_other = rows != np.arange(len(rows))[:, None]
        is_other[:, 0] &= ~is_other.all(axis=1)
        return distances[is_other].reshape(-1, k), rows[is_other].reshape(-1, k)

    @abstractmethod
    def within(
        self, queries: Matrix | None, radii: np.ndarray, threads: int, by_distance: bool
    ) -> RowLists:
        """Return the rows within each radius. With no queries, each row searches the others."""

    def gives_float32(self, queries: Matrix | None) -> bool:
        """Return whether scikit-learn would give float32 distances, as its matrix products do."""
        queries = self.rows if queries is None else queries
        return self.rows.dtype == queries.dtype == np.float32 and (
            self.metric == "cosine" or (self.metric == "euclidean" and sparse.issparse(queries))
        )


class SparseSearch(Search):
    @cached_property
    def index(self) -> SparseIndex:
        return SparseIndex(_as_sparse(self.rows), self.metric)

    def nearest(self, queries: Matrix, k: int, threads: int) -> tuple[np.ndarray, ...]:
        return self.index.nearest(_as_sparse(queries), k, threads)

    def within(
        self, queries: Matrix | None, radii: np.ndarray, threads: int, by_distance: bool
    ) -> RowLists:
        return self.index.within(_as_sparse(queries), radii, threads, by_distance)


def _as_sparse(table: Matrix | None) -> Matrix | None:
    if table is None or sparse.issparse(table):
        return table
    cells = np.divmod(np.flatnonzero(table != 0), table.shape[1])
    return sparse.csr_array((table[cells].astype(np.float64), cells), shape=table.shape)


class DenseSearch(Search):
    @cached_property
    def index(self) -> Index:
        rows = np.ascontiguousarray(self.rows, storage_type(self.rows.dtype))
        # With no scaling and no blanks, a metric needs only the span of the values, to keep their
        # squares in range. All ordinary spans are passed as 1, so that they share a cached metric.
        span = float(rows.max()) - float(rows.min())
        metric = _metric(self.metric, self.p, rows.shape[1], 1.0 if 1e-80 < span < 1e80 else span)
        unmerged = DuplicateGroups.unmerged(len(rows)) if len(rows) < _MIN_ROWS_TO_MERGE else None
        return Index(metric, metric.points(rows), unmerged)

    def _embedded(self, queries: np.ndarray) -> np.ndarray:
        return self.index.metric.embed(np.ascontiguousarray(queries, np.float64))

    def nearest(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray, ...]:
        return nearest_rows(self.index, self._embedded(queries), k, threads)

    def within(
        self, queries: np.ndarray | None, radii: np.ndarray, threads: int, by_distance: bool
    ) -> RowLists:
        points = self._embedded(self.rows if queries is None else queries)
        eligibility = Eligibility(own_rows=np.arange(len(points)) if queries is None else None)
        return rows_within(self.index, points, radii, threads, eligibility, by_distance)


@lru_cache(maxsize=16)  # Fitting a metric takes longer than searching a small table.
def _metric(name: str, p: float, width: int, span: float) -> Metric:
    spec = MetricSpec(
        name=name,
        scale=None,
        p=p,
        weights=np.ones(width),
        kinds=("numeric",) * width,
        column_names=("",) * width,
    )
    kind = {"cosine": _Cosine, "haversine": GreatCircle}.get(name, Minkowski)
    metric = kind(spec, ColumnStatistics(np.repeat([[0], [min(span, 1e300)]], width, axis=1)))
    metric.kernel_params[kp.RTOL] = 0  # As in scikit-learn, only exactly equal rows are 0 apart.
    return metric


class _Cosine(Cosine):
    def from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        """Round away the error in distances of 1 and 2, since 1 is the default radius."""
        distances, whole = reduced / 2, np.clip(np.rint(reduced / 2), 1, 2)
        return np.where(abs(distances - whole) < 1e-14, whole, distances)


class CosineSearch(DenseSearch):
    """scikit-learn puts a query of zeros at distance 1 from every row, even from a row of zeros."""

    def _embedded(self, queries: np.ndarray) -> np.ndarray:
        """Replace each query of zeros by a training point, since it would tie with every row.

        The callers overwrite the results of those queries.
        """
        points = super()._embedded(queries)
        points[_zero_rows(queries)] = self.index.points[:1]
        return points

    def nearest(self, queries: np.ndarray, k: int, threads: int) -> tuple[np.ndarray, ...]:
        (distances, rows), zeros = super().nearest(queries, k, threads), _zero_rows(queries)
        distances[zeros], rows[zeros] = 1, np.arange(k)
        return distances, rows

    def within(
        self, queries: np.ndarray | None, radii: np.ndarray, threads: int, by_distance: bool
    ) -> RowLists:
        lists = super().within(queries, radii, threads, by_distance)
        for q in _zero_rows(self.rows if queries is None else queries):
            rows = np.arange(len(self.rows) if radii[q] >= 1 else 0)
            lists.rows[q] = rows[rows != q] if queries is None else rows
            lists.distances[q] = np.ones(len(lists.rows[q]))
        return lists


def _zero_rows(rows: np.ndarray) -> np.ndarray:
    return np.flatnonzero(~rows.any(axis=1))
