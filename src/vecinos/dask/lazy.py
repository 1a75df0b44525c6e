"""Predictions that the workers make: as lazy Dask collections, or for queries on the client."""

from collections.abc import Callable
from functools import partial
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed
from distributed import get_client

from vecinos import progress
from vecinos.dask.collections import pieces_of
from vecinos.dask.index import ShardedIndex, batches, compile_engine
from vecinos.dask.neighbors import aggregated, merged
from vecinos.dask.tasks import compute, flattened, later, placed, sent
from vecinos.data.frames import as_frame
from vecinos.data.queries import QueryReader
from vecinos.data.schema import Target
from vecinos.errors import VecinosError, check_choice, listing
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN, fitted_model
from vecinos.model_selection.evaluation import Predict


def predict(model: Any, frame: Any, method: str = "predict", keep_columns: bool = False) -> Any:
    """Any fitted model's lazy predictions for a Dask frame or array, in the order of its rows.

    Parameters
    ----------
    model : fitted classifier or regressor
        Local or sharded. A local one goes to each worker once.
    frame : Dask frame or array
    method : {"predict", "predict_proba"}, default="predict"
    keep_columns : bool, default=False
        Whether to give the frame with the predictions as further columns.

    Returns
    -------
    Dask series, frame or array
        A series or frame for a Dask frame, and otherwise an array.

    Examples
    --------
    >>> import dask.array as da
    >>> import vecinos.dask
    >>> model = vecinos.KNNRegressor(1).fit([[0], [10]], [1.0, 2.0])
    >>> vecinos.dask.predict(model, da.from_array([[1], [9]], chunks=1)).compute()
    array([1., 2.])
    """
    model = fitted_model(model)
    target = model.schema.y
    check_choice("method", method, ["predict", *["predict_proba"] * target.has_classes])
    if keep_columns and not isinstance(frame, dd.DataFrame):
        raise VecinosError(f"keep_columns takes a Dask frame, not a {type(frame).__name__}")
    X = frame if isinstance(frame, dd.DataFrame | da.Array) else as_frame(frame).table
    if model.parameters.constraints:  # a blank class would change a partition's type
        raise VecinosError(
            "lazy predictions are not available for a model with same or earlier; use its own "
            "predict or predict_table"
        )
    vote = _voting_task(model)
    model.reader.positions(as_frame(_no_rows(X)))
    as_proba, table, reader = method == "predict_proba", pieces_of(X), sent(model.reader)
    answer = partial(_answer, decision=model.decision, target=target, as_proba=as_proba)
    answers = [
        later(answer, vote(later(_read, reader, part, place=place)))
        for part, place in zip(table.parts, table.places, strict=True)
    ]
    none = (
        np.empty((0, target.n_outputs))
        if as_proba
        else target.decoded(np.empty(0, int if target.has_classes else float))
    )
    if isinstance(X, dd.DataFrame):
        form = {"classes": target.classes if as_proba else None, "keep_columns": keep_columns}
        # Unless its columns are wanted, a partition need not wait in memory for its answers.
        frames = table.parts if keep_columns else [later(_no_columns, p) for p in table.parts]
        parts = [later(_labelled, *pair, **form) for pair in zip(answers, frames, strict=True)]
        meta = _labelled(none, _no_rows(X), **form)
        return dd.from_delayed(flattened(*parts), meta, X.divisions, verify_meta=False)
    heights = X.chunks[0] if isinstance(X, da.Array) else [len(X)]
    pairs = zip(flattened(*answers), heights, strict=True)
    return da.concatenate([da.from_delayed(a, (h, *none.shape[1:]), none.dtype) for a, h in pairs])


def on_the_workers(model: FittedKNN) -> Predict:
    """`model.predict`, with each batch of queries shared among the workers."""
    vote = _voting_task(model)

    def predict_there(queries: np.ndarray) -> Predictions:
        slots, found = sum(get_client().nthreads().values()), []
        with progress.task(N_("Predicting"), len(queries)) as advance:
            for part in batches(queries, model.parameters.n_neighbors) or [slice(0, 0)]:
                shares = np.array_split(queries[part], max(min(slots, part.stop - part.start), 1))
                found += compute(*(vote(later(np.asarray, a=share)) for share in shares))
                advance(part.stop - part.start)
        return model.decision.apply(Predictions.concatenate(found))

    return predict_there


def _voting_task(model: FittedKNN) -> Callable[[Delayed], Delayed]:
    """From a task that gives queries to one that gives their `Predictions`, by the plain vote."""
    index, parameters = model.index, model.parameters
    if not isinstance(index, ShardedIndex):
        compile_engine()
        return partial(later, FittedKNN.vote, sent(model.with_n_jobs(model.options.n_jobs or 1)))
    k, tolerance = parameters.n_neighbors, parameters.tie_tolerance

    def task(queries: Delayed) -> Delayed:
        depth = parameters.depth(k)
        lists = merged(index.lists(queries, depth, tolerance, model.threads), depth, tolerance)
        return later(
            Predictions.at,
            later(aggregated, lists, queries, aggregator=model.aggregator, ks=[k]),
            position=0,
        )

    return task


def _no_rows(table: Any) -> Any:
    if isinstance(table, dd.DataFrame):
        return dd.utils.make_meta(table)
    return np.empty((0, *table.shape[1:])) if isinstance(table, da.Array) else table


def _read(reader: QueryReader, table: Any, *, place: str) -> np.ndarray:
    with placed(place):
        return reader.read(table)


def _answer(
    voted: Predictions, *, decision: Decision, target: Target, as_proba: bool
) -> np.ndarray:
    return voted.estimates if as_proba else target.decoded(decision.apply(voted).predicted)


def _no_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(index=frame.index)


def _labelled(answers: np.ndarray, frame: pd.DataFrame, *, classes: Any, keep_columns: Any) -> Any:
    if classes is None:
        is_text = answers.dtype.kind in "OU"
        added = pd.Series(answers, frame.index, "string" if is_text else None, "prediction")
    else:
        added = pd.DataFrame(answers, frame.index, classes)
    if not keep_columns:
        return added
    added = added.to_frame() if classes is None else added.add_prefix("probability_")
    if taken := [name for name in added.columns if name in frame.columns]:
        raise VecinosError(f"the frame already has a column {listing(taken)}; rename it first")
    return pd.concat([frame, added], axis=1)
