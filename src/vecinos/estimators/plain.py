"""The textbook method, at a given k."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from vecinos.data.columns import ColumnType
from vecinos.estimators.base import Classifier, ColumnKey, KNNEstimator, Regressor


class KNNClassifier(Classifier):
    """The vote of the k nearest training rows, and of every row tied with the k-th.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric : str, default="auto"
        "auto" is Euclidean when every column is numeric or binary, and Gower otherwise.
        `vecinos info` lists the others.
    p : float, default=2
        The power of the "minkowski" metric.
    scale : {"auto", "standard", "range", "robust", "rank", "bins", "blend", None}, default="auto"
        "auto" is "standard", except for angles, rows of length 1 and wild cells.
    weights : str, default="uniform"
        Or "distance", "triangular", "quadratic", "epanechnikov", "biweight", "triweight", "cos",
        "gaussian", "rank" or "optimal".
    column_types : dict, optional
        A name to "numeric", "nominal", "binary", "text", "vector", "identifier", or a list of
        ordered levels.
    column_weights : dict, optional
        A name to a number that multiplies that column's term in the distance.
    class_weight : "balanced" or dict, optional
        A label to a number that multiplies that class's votes.
    positive : label, optional
        The class that sensitivity refers to: by default the affirmative of a yes/no pair, or else
        the rarer class. It does not change predictions.
    tie_tolerance : float, default=1e-4
        Squared distances within this share of the k-th tie with it, as in R.
    same : str or list of str, optional
        Only rows that share the query's values in these columns are neighbours. With none, the
        prediction is blank. These columns are then no part of the distance.
    earlier : str, optional
        Only rows with a lower value than the query's in this column are neighbours.
    within : dict, optional
        A name to how far a neighbour's value may be from the query's: an amount, "20%" of the
        query's, or a duration such as "365d". The name "location" takes a distance, such as "2km".
    location : pair of str, optional
        The columns of a row's latitude and longitude, in degrees. By default they are found by
        name.
    n_jobs : int, optional
        Threads; by default, every core that the process may use.

    Attributes
    ----------
    classes_ : array
        The labels, sorted.
    positive_ : label
    n_neighbors_ : int
    effective_metric_ : str
        What `metric` came to.
    column_types_ : dict
        Each column's name to its type.

    Examples
    --------
    >>> import vecinos
    >>> X = [[1.0, "red"], [1.2, "red"], [5.0, "blue"], [None, "blue"]]
    >>> model = vecinos.KNNClassifier(1).fit(X, ["a", "a", "b", "b"])
    >>> model.predict([[1.1, "red"]]).tolist(), model.effective_metric_
    (['a'], 'gower')
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "auto",
        p: float = 2,
        scale: str | None = "auto",
        weights: str = "uniform",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        positive: Any = None,
        tie_tolerance: float = 1e-4,
        same: ColumnKey | Sequence[ColumnKey] | None = None,
        earlier: ColumnKey | None = None,
        within: Mapping[Any, Any] | None = None,
        location: Sequence[ColumnKey] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class KNNRegressor(Regressor):
    """The mean target of the k nearest training rows, and of every row tied with the k-th.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric, p, scale, weights
        The distance and the votes' weights, as in `KNNClassifier`.
    aggregate : {"mean", "median"}, default="mean"
    column_types, column_weights, tie_tolerance, same, earlier, within, location, n_jobs
        As in `KNNClassifier`.

    Attributes
    ----------
    n_neighbors_, effective_metric_, column_types_
        As in `KNNClassifier`.

    Examples
    --------
    >>> import vecinos
    >>> vecinos.KNNRegressor(2).fit([[1], [2], [9]], [10, 20, 90]).predict([[1.4]])
    array([15.])
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "auto",
        p: float = 2,
        scale: str | None = "auto",
        weights: str = "uniform",
        aggregate: str = "mean",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        tie_tolerance: float = 1e-4,
        same: ColumnKey | Sequence[ColumnKey] | None = None,
        earlier: ColumnKey | None = None,
        within: Mapping[Any, Any] | None = None,
        location: Sequence[ColumnKey] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class NearestNeighbors(KNNEstimator):
    """Exact nearest neighbours, with no target.

    Parameters
    ----------
    n_neighbors : int, default=5
    metric, p, scale, column_types, column_weights, same, earlier, within, location, n_jobs
        As in `KNNClassifier`, so columns are scaled unless `scale=None`.

    Attributes
    ----------
    n_neighbors_, effective_metric_, column_types_
        As in `KNNClassifier`.

    Examples
    --------
    >>> import vecinos
    >>> vecinos.NearestNeighbors(2, scale=None).fit([[0], [3], [10]]).kneighbors([[4]])
    (array([[1., 4.]]), array([[1, 0]]))
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "auto",
        p: float = 2,
        scale: str | None = "auto",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        same: ColumnKey | Sequence[ColumnKey] | None = None,
        earlier: ColumnKey | None = None,
        within: Mapping[Any, Any] | None = None,
        location: Sequence[ColumnKey] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())

    def fit(self, X: Any, y: Any = None) -> Self:
        """Index the rows of a table. `y` is ignored."""
        return self._fit([X])
