"""The estimators, with the local ones' parameters, on Dask frames and arrays."""

import os
from typing import Any, Self

from vecinos.dask.backend import on_the_cluster
from vecinos.dask.lazy import predict
from vecinos.dask.saving import load_folder, save_folder
from vecinos.errors import VecinosError
from vecinos.estimators import plain, tuned
from vecinos.estimators.base import SupervisedEstimator
from vecinos.estimators.saving import own_model
from vecinos.model.options import Options
from vecinos.model_selection.backend import Backend


class ShardedEstimator(SupervisedEstimator):
    def _read(self, options: Options, *table: Any, **others: Any) -> Backend:
        return on_the_cluster(options, *table, **others)

    def _fit(self, table: list[Any], test: Any = None, compare: bool = False) -> Self:
        if test is not None or compare:
            raise VecinosError(
                "{option} is not available for a model whose rows are in shards; train on a "
                "table in memory",
                option="compare" if compare else "test",
            )
        return super()._fit(table)

    def predict(self, X: Any) -> Any:
        """Return lazy predictions: a Dask series for a Dask frame, and otherwise a Dask array."""
        return predict(self, X)


class ShardedClassifier(ShardedEstimator):
    def predict_proba(self, X: Any) -> Any:
        """Return lazy probabilities: a Dask frame for a Dask frame, and otherwise a Dask array."""
        return predict(self, X, "predict_proba")


class KNNClassifier(ShardedClassifier, plain.KNNClassifier):
    """`vecinos.KNNClassifier`, with its training rows on a cluster.

    It has the same parameters and attributes. `n_jobs` is the threads of one task, 1 by default.

    Examples
    --------
    >>> import dask.array as da
    >>> import vecinos.dask
    >>> X = da.from_array([[1], [2], [8], [9]], chunks=2)
    >>> vecinos.dask.KNNClassifier(1).fit(X, [0, 0, 1, 1]).predict(X).compute()
    array([0, 0, 1, 1])
    """


class KNNRegressor(ShardedEstimator, plain.KNNRegressor):
    """`vecinos.KNNRegressor`, with its training rows on a cluster.

    It has the same parameters and attributes. `n_jobs` is the threads of one task, 1 by default.

    Examples
    --------
    >>> import dask.array as da
    >>> import vecinos.dask
    >>> X = da.from_array([[1], [2], [8], [9]], chunks=2)
    >>> vecinos.dask.KNNRegressor(2).fit(X, [1, 2, 8, 9]).predict(X).compute()
    array([1.5, 1.5, 8.5, 8.5])
    """


class KNNClassifierCV(ShardedClassifier, tuned.KNNClassifierCV):
    """`vecinos.KNNClassifierCV`, with its training rows on a cluster, and the same folds.

    It has the same parameters and attributes. `n_jobs` is the threads of one task, 1 by default.

    Examples
    --------
    >>> import dask.array as da
    >>> import vecinos.dask
    >>> X = da.arange(20, chunks=10)[:, None]
    >>> vecinos.dask.KNNClassifierCV([1, 9], cv=2).fit(X, X[:, 0] > 9).n_splits_
    2
    """


class KNNRegressorCV(ShardedEstimator, tuned.KNNRegressorCV):
    """`vecinos.KNNRegressorCV`, with its training rows on a cluster, and the same folds.

    It has the same parameters and attributes. `n_jobs` is the threads of one task, 1 by default.

    Examples
    --------
    >>> import dask.array as da
    >>> import vecinos.dask
    >>> X = da.arange(20, chunks=10)[:, None]
    >>> vecinos.dask.KNNRegressorCV([1, 9], cv=2).fit(X, X[:, 0]).n_neighbors_
    1
    """


def save(model: ShardedEstimator, path: str | os.PathLike[str]) -> None:
    """Write a sharded model to a folder, whole or not at all.

    Parameters
    ----------
    model : fitted estimator of vecinos.dask
    path : str or path
        Each worker writes its own shards, so the folder must be on a disk that all share.

    Examples
    --------
    >>> import vecinos.dask
    >>> model = vecinos.dask.KNNRegressor(1).fit([[1], [2]], [4, 6])
    >>> vecinos.dask.save(model, "model.shards")
    """
    if not isinstance(model, ShardedEstimator):
        raise VecinosError(
            "only the estimators of vecinos.dask are saved as shards, and this is a "
            "{module}.{type}; use vecinos.save",
            module=type(model).__module__,
            type=type(model).__name__,
        )
    save_folder(own_model(model), path)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a folder of shards. The workers read the rows, and index them again.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    estimator
        Of the class that was saved, and fitted.

    Examples
    --------
    >>> import vecinos.dask
    >>> model = vecinos.dask.KNNRegressor(1).fit([[1], [2]], [4, 6])
    >>> vecinos.dask.save(model, "model.shards")
    >>> vecinos.dask.load("model.shards").predict([[2]]).compute()
    array([6.])
    """
    model = load_folder(path)
    kinds = KNNClassifier, KNNRegressor, KNNClassifierCV, KNNRegressorCV
    by_name = {kind.__name__: kind for kind in kinds}
    return by_name[model.options.estimator].from_fitted(model)
