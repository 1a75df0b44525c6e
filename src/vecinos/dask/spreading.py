"""A model that fits on one machine, with its queries spread over the workers."""

import copy
from functools import partial
from typing import Any

import numpy as np
from dask.delayed import Delayed
from distributed import get_client

from vecinos.dask.core import compile_engine, predict_in_batches
from vecinos.dask.estimators import ShardedEstimator
from vecinos.dask.lazy import lazy_predictions
from vecinos.dask.tasks import later, sent
from vecinos.errors import VecinosError, check_choice
from vecinos.estimators.core import Predictions
from vecinos.estimators.supervised import SupervisedEstimator


def predict(model: Any, frame: Any, method: str = "predict", keep_columns: bool = False) -> Any:
    """A fitted model's lazy predictions for a Dask frame or array, in the order of its rows.

    The model goes to each worker once. `method` may also be "predict_proba". With
    `keep_columns`, the result is the frame with the predictions as further columns.
    """
    if not isinstance(model, SupervisedEstimator):
        raise VecinosError(
            f"predict takes a vecinos classifier or regressor, not a {type(model).__name__}"
        )
    check_choice("method", method, [m for m in ("predict", "predict_proba") if hasattr(model, m)])
    as_shares = method == "predict_proba"
    if isinstance(model, ShardedEstimator):
        return model._lazily(frame, as_shares, keep_columns)
    remote = _on_the_workers(model)
    search = partial(later, _predict, remote)
    return lazy_predictions(model, remote, frame, search, as_shares, keep_columns)


def spread(model: SupervisedEstimator) -> SupervisedEstimator:
    """The same model, which has the workers search for whatever it is asked to predict."""
    local, remote = model._fitted, _on_the_workers(model)

    def tasks(batch: np.ndarray) -> list[Delayed]:
        slots = sum(get_client().nthreads().values())
        parts = np.array_split(batch, max(min(slots, len(batch)), 1))
        return [later(_predict, remote, queries=part) for part in parts]

    def on_workers(queries: np.ndarray, threads: int, own_rows: Any = None) -> Predictions:
        if own_rows is not None:
            return local.predict(queries, threads, own_rows)
        return predict_in_batches(queries, local.setting, tasks)

    spreading = copy.copy(model)
    spreading._core = copy.copy(local)
    vars(spreading._core)["predict"] = on_workers
    return spreading


def _on_the_workers(model: SupervisedEstimator) -> Delayed:
    """Dask runs a task on each of a worker's threads, so a task takes one unless told otherwise."""
    remote = copy.copy(model)
    remote._core, remote.n_jobs = model._fitted, model.n_jobs or 1
    compile_engine()
    return sent(remote)


def _predict(model: SupervisedEstimator, queries: np.ndarray) -> Predictions:
    return model._core.predict(queries, model._threads)
