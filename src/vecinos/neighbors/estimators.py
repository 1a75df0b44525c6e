"""scikit-learn's estimators and graph functions, each with its search replaced by the engine's."""

from typing import Any, Self

import numpy as np
from sklearn import neighbors
from sklearn.base import BaseEstimator
from sklearn.neighbors import kneighbors_graph as _kneighbors_graph
from sklearn.neighbors import radius_neighbors_graph as _radius_neighbors_graph

from vecinos.neighbors.mixins import KNeighborsMixin, RadiusNeighborsMixin, VotingMixin


class NearestNeighbors(KNeighborsMixin, RadiusNeighborsMixin, neighbors.NearestNeighbors):
    """Finds the nearest rows, or those within a radius.

    The parameters, attributes and results are those of
    `sklearn.neighbors.NearestNeighbors`.

    Examples
    --------
    >>> from vecinos.neighbors import NearestNeighbors
    >>> search = NearestNeighbors(n_neighbors=2).fit([[0, 0], [3, 4], [6, 8]])
    >>> search.kneighbors([[6, 8]])
    (array([[0., 5.]]), array([[2, 1]]))
    >>> search.radius_neighbors([[0, 0]], radius=5, return_distance=False)[0]
    array([0, 1])
    """


class KNeighborsClassifier(VotingMixin, KNeighborsMixin, neighbors.KNeighborsClassifier):
    """Classifies by the vote of exactly k neighbours.

    The parameters, attributes and results are those of
    `sklearn.neighbors.KNeighborsClassifier`.

    Examples
    --------
    >>> from vecinos.neighbors import KNeighborsClassifier
    >>> model = KNeighborsClassifier(3).fit([[1], [2], [4], [8], [9]], list("aabbb"))
    >>> model.predict([[2.5], [7]]).tolist()
    ['a', 'b']
    """


class KNeighborsRegressor(KNeighborsMixin, neighbors.KNeighborsRegressor):
    """Predicts the mean target of exactly k neighbours.

    The parameters, attributes and results are those of
    `sklearn.neighbors.KNeighborsRegressor`.

    Examples
    --------
    >>> from vecinos.neighbors import KNeighborsRegressor
    >>> KNeighborsRegressor(2).fit([[1], [2], [8]], [10, 20, 70]).predict([[3]])
    array([15.])
    """


class RadiusNeighborsClassifier(
    VotingMixin, RadiusNeighborsMixin, neighbors.RadiusNeighborsClassifier
):
    """Classifies by the vote of the rows within a radius.

    The parameters, attributes and results are those of
    `sklearn.neighbors.RadiusNeighborsClassifier`.

    Examples
    --------
    >>> from vecinos.neighbors import RadiusNeighborsClassifier
    >>> model = RadiusNeighborsClassifier(2, outlier_label="most_frequent")
    >>> model.fit([[1], [2], [8]], list("aab")).predict([[7], [50]]).tolist()
    ['b', 'a']
    """


class RadiusNeighborsRegressor(RadiusNeighborsMixin, neighbors.RadiusNeighborsRegressor):
    """Predicts the mean target of the rows within a radius.

    The parameters, attributes and results are those of
    `sklearn.neighbors.RadiusNeighborsRegressor`, except that a query with no neighbour is
    predicted as NaN even if the target holds integers.

    Examples
    --------
    >>> from vecinos.neighbors import RadiusNeighborsRegressor
    >>> RadiusNeighborsRegressor(2).fit([[1], [2], [8]], [10.0, 20.0, 70.0]).predict([[3]])
    array([15.])
    """

    _y: np.ndarray

    def _fit(self, X: Any, y: Any = None) -> Self:
        super()._fit(X, y)
        # For a query with no neighbour, scikit-learn casts NaN to the target's type, which for
        # integers gives an arbitrary number.
        if self._y.dtype.kind in "biu":
            self._y = self._y.astype(np.float64)
        return self


class KNeighborsTransformer(KNeighborsMixin, neighbors.KNeighborsTransformer):
    """Turns rows into the sparse graph of their nearest neighbours.

    The parameters, attributes and results are those of
    `sklearn.neighbors.KNeighborsTransformer`.

    Examples
    --------
    >>> from vecinos.neighbors import KNeighborsTransformer
    >>> KNeighborsTransformer(n_neighbors=1).fit_transform([[1], [2], [8]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 6., 0.]])
    """


class RadiusNeighborsTransformer(RadiusNeighborsMixin, neighbors.RadiusNeighborsTransformer):
    """Turns rows into the sparse graph of their neighbours within a radius.

    The parameters, attributes and results are those of
    `sklearn.neighbors.RadiusNeighborsTransformer`.

    Examples
    --------
    >>> from vecinos.neighbors import RadiusNeighborsTransformer
    >>> RadiusNeighborsTransformer(radius=2).fit_transform([[1], [2], [8]]).toarray()
    array([[0., 1., 0.],
           [1., 0., 0.],
           [0., 0., 0.]])
    """


class LocalOutlierFactor(KNeighborsMixin, neighbors.LocalOutlierFactor):
    """Finds the rows whose surroundings are much sparser than their neighbours'.

    The parameters, attributes and results are those of
    `sklearn.neighbors.LocalOutlierFactor`.

    Examples
    --------
    >>> from vecinos.neighbors import LocalOutlierFactor
    >>> LocalOutlierFactor(2).fit_predict([[1], [2], [3], [4], [40]])
    array([ 1,  1,  1,  1, -1])
    """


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
    """Return the sparse graph of each row's nearest neighbours.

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
    """Return the sparse graph of each row's neighbours within a radius.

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
    """Return an estimator of ours fitted to `X`, from which scikit-learn can make the graph.

    Invalid input is returned unchanged, so that scikit-learn's function raises its own error.
    """
    if isinstance(X, BaseEstimator):
        return X
    try:
        return NearestNeighbors(**parameters).fit(X)
    except (TypeError, ValueError):
        return X
