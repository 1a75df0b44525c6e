"""The graphs of neighbours. scikit-learn's functions make them, from an estimator of ours."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.neighbors import kneighbors_graph as _kneighbors_graph
from sklearn.neighbors import radius_neighbors_graph as _radius_neighbors_graph

from vecinos.neighbors.estimators import NearestNeighbors


def kneighbors_graph(
    X: Any,
    n_neighbors: int,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """The sparse graph of each row's nearest neighbours.

    The parameters and the result are those of `sklearn.neighbors.kneighbors_graph`.

    Examples
    --------
    >>> from vecinos.neighbors import kneighbors_graph
    >>> kneighbors_graph([[1], [2], [8]], 1, mode="distance").toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 6., 0.]])
    """
    search = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    fitted = _fitted(X, n_neighbors=n_neighbors, **search)
    return _kneighbors_graph(fitted, n_neighbors, mode=mode, include_self=include_self, **search)


def radius_neighbors_graph(
    X: Any,
    radius: float,
    *,
    mode: str = "connectivity",
    metric: Any = "minkowski",
    p: float | None = 2,
    metric_params: dict[str, Any] | None = None,
    include_self: bool | str = False,
    n_jobs: int | None = None,
) -> Any:
    """The sparse graph of each row's neighbours within a radius.

    The parameters and the result are those of `sklearn.neighbors.radius_neighbors_graph`.

    Examples
    --------
    >>> from vecinos.neighbors import radius_neighbors_graph
    >>> radius_neighbors_graph([[1], [2], [8]], 2).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """
    search = {"metric": metric, "p": p, "metric_params": metric_params, "n_jobs": n_jobs}
    fitted = _fitted(X, radius=radius, **search)
    return _radius_neighbors_graph(fitted, radius, mode=mode, include_self=include_self, **search)


def _fitted(X: Any, **parameters: Any) -> Any:
    """An estimator fitted to `X`. Bad input is given back, for the function to raise its error."""
    if isinstance(X, BaseEstimator):
        return X
    try:
        return NearestNeighbors(**parameters).fit(X)
    except (TypeError, ValueError):
        return X
