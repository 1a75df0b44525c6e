"""Overrides of the methods in which scikit-learn's neighbours search. All others are inherited.

A call goes to the parent class if the engine has no kernel for it, or if its arguments are invalid.
So every error is scikit-learn's own.
"""

from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from joblib import effective_n_jobs
from scipy.sparse import issparse
from sklearn.neighbors import VALID_METRICS, BallTree, KDTree
from sklearn.utils._openmp_helpers import _openmp_effective_n_threads
from sklearn.utils.validation import validate_data

from vecinos.neighbors.searches import Search, engine_metric, search_for

# Each mixin is always combined with a scikit-learn estimator. The type checker is told so, since it
# would otherwise reject the inherited attributes.
if TYPE_CHECKING:
    from sklearn.base import BaseEstimator as _Parent
else:
    _Parent = object

# For a larger array of queries, scikit-learn's validation takes little time beside the search.
_MAX_CELLS_UNVALIDATED = 2**16


class EngineMixin(_Parent):
    algorithm: str
    _search: Search | None = None  # It stays None if scikit-learn must do the searching.

    def _fit(self, X: Any, y: Any = None) -> Self:
        self._search, algorithm = None, self.algorithm
        metric = engine_metric(self.metric, self.p, self.metric_params or {})
        is_allowed = algorithm == "auto" or self.metric in VALID_METRICS[algorithm]
        has_tree = isinstance(X, BallTree | KDTree) or getattr(X, "_tree", None) is not None
        if not metric or not is_allowed or has_tree:
            return super()._fit(X, y)
        # The parent validates and keeps the rows. Asked for brute force, it builds no tree.
        if not issparse(X):
            self.algorithm = "brute"
        try:
            super()._fit(X, y)
        finally:
            self.algorithm = algorithm
        self._search = search_for(self._fit_X, *metric)
        return self if self._search or issparse(X) else super()._fit(X, y)

    def _search_of(self, X: Any) -> Search | None:
        """Return the engine's search, or None if it cannot answer these queries."""
        return None if self._search and issparse(X) and not issparse(self._fit_X) else self._search

    def _for_parent(self, X: Any) -> Self:
        """Return the estimator on which to call the parent's method.

        scikit-learn's trees refuse sparse queries. `_fit` hid a request for a tree from the parent,
        so it is restored here, for the parent to raise its usual error.
        """
        is_refused = self._search and not self._search_of(X)
        if is_refused and self.algorithm in ("ball_tree", "kd_tree"):
            return self._copy_with(_fit_method=self.algorithm)
        return self

    def _copy_with(self, **attributes: Any) -> Self:
        """Return a shallow copy with some attributes changed, so that `self` stays thread-safe."""
        changed = object.__new__(type(self))
        changed.__dict__ = {**vars(self), **attributes}
        return changed

    def _validated(self, X: Any) -> Any:
        # Validating one query takes longer than searching for it, so an array that is clearly
        # valid skips scikit-learn's checks.
        if X is None or (
            type(X) is np.ndarray
            and X.dtype.kind == "f"
            and X.shape[1:] == self._fit_X.shape[1:]
            and 0 < X.size < _MAX_CELLS_UNVALIDATED
            and not hasattr(self, "feature_names_in_")
            and np.isfinite(X).all()
        ):
            return X
        return validate_data(self, X, accept_sparse="csr", reset=False, order="C")

    def _threads(self) -> int:
        """Return how many threads to use.

        The default is that of scikit-learn's brute force, which takes fewer inside joblib workers.
        """
        if self.n_jobs is None:
            return _openmp_effective_n_threads()
        return effective_n_jobs(self.n_jobs)


class KNeighborsMixin(EngineMixin):
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """Return the distances and rows of each query's nearest neighbours, as in scikit-learn."""
        search, k = self._search_of(X), self.n_neighbors if n_neighbors is None else n_neighbors
        max_k = search.rows.shape[0] - (X is None) if search else 0
        if not (search and isinstance(k, Integral) and 0 < int(k) <= max_k):
            parent: Any = super(KNeighborsMixin, self._for_parent(X))
            return parent.kneighbors(X, n_neighbors, return_distance)
        queries = self._validated(X)
        if queries is None:
            distances, rows = search.nearest_others(int(k), self._threads())
        else:
            distances, rows = search.nearest(queries, int(k), self._threads())
        if not return_distance:
            return rows
        return distances.astype(np.float32) if search.gives_float32(queries) else distances, rows


class RadiusNeighborsMixin(EngineMixin):
    def radius_neighbors(
        self,
        X: Any = None,
        radius: Any = None,
        return_distance: bool = True,
        sort_results: bool = False,
    ) -> Any:
        """Return the distances and rows of the neighbours within a radius, as in scikit-learn."""
        search, radii = self._search_of(X), np.asarray(self.radius if radius is None else radius)
        is_radius = radii.dtype.kind in "iuf" and radii.ndim <= 1 and (radii >= 0).all()
        if search and is_radius and (return_distance or not sort_results):
            queries = self._validated(X)
            count = self.n_samples_fit_ if queries is None else queries.shape[0]
            if radii.size in (1, count):
                radii = np.full(count, radii, np.float64)
                found = search.within(queries, radii, self._threads(), sort_results)
                if return_distance and search.gives_float32(queries):
                    for q, distances in enumerate(found.distances):
                        found.distances[q] = distances.astype(np.float32)
                return (found.distances, found.rows) if return_distance else found.rows
        parent: Any = super(RadiusNeighborsMixin, self._for_parent(X))
        return parent.radius_neighbors(X, radius, return_distance, sort_results)


class VotingMixin(EngineMixin):
    def predict_proba(self, X: Any) -> Any:
        """Return the proportion of the votes that each class gets, as in scikit-learn."""
        # For "uniform", the parent would search and vote in one loop of its own. None means the
        # same, and makes it ask for the neighbours.
        is_uniform = self._search and self.weights == "uniform"
        estimator = self._copy_with(weights=None) if is_uniform else self
        return super(VotingMixin, estimator).predict_proba(X)
