"""Predictions as lazy Dask collections."""

from functools import partial
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd

from vecinos.dask.model import ClusterModel
from vecinos.dask.partitions import pieces_of
from vecinos.dask.tasks import flattened, in_partition, later, sent
from vecinos.data.queries import Queries, QueryReader
from vecinos.data.schema import Target
from vecinos.data.tables.frames import as_frame
from vecinos.errors import VecinosError, check_choice, listing
from vecinos.metrics.predictions import Predictions
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN, fitted_model


def predict(model: Any, frame: Any, method: str = "predict", keep_columns: bool = False) -> Any:
    """Return a fitted model's lazy predictions for a Dask frame or array, in its rows' order.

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
        raise VecinosError(
            "keep_columns takes a Dask frame, not a {type}", type=type(frame).__name__
        )
    X = frame if isinstance(frame, dd.DataFrame | da.Array) else as_frame(frame).table
    if model.parameters.constraints:
        # A row with no eligible neighbour has a blank class, which would change a partition's type.
        raise VecinosError(
            "lazy predictions are not available for a model with same, earlier or within; use its "
            "own predict or predict_table"
        )
    vote, decision = ClusterModel.like(model).voting_task, model.decision
    if model.familiar:  # Each setting has its own decision, so the workers make it as they vote.
        whole = sent(model.with_n_jobs(model.options.n_jobs or 1))
        vote, decision = partial(later, FittedKNN.predict, whole), Decision()
    # A missing column is refused now, not later.
    model.reader.positions(model.reader.frame(_no_rows(X)))
    as_proba, table, reader = method == "predict_proba", pieces_of(X), sent(model.reader)
    decide = partial(later, _decided, decision=decision, target=target, as_proba=as_proba)
    results = [
        decide(vote(later(_read, reader, part, place=place)))
        for part, place in zip(table.parts, table.places, strict=True)
    ]
    # Dask needs an empty result, from which it learns the type and the shape of the others.
    if as_proba:
        empty = np.empty((0, target.n_outputs))
    else:
        empty = target.decoded(np.empty(0, int if target.has_classes else float))
    if isinstance(X, dd.DataFrame):
        form = {"classes": target.classes if as_proba else None, "keep_columns": keep_columns}
        # Unless its columns are wanted, a partition need not wait in memory for its predictions.
        frames = table.parts if keep_columns else [later(_no_columns, p) for p in table.parts]
        parts = [later(_as_pandas, *pair, **form) for pair in zip(results, frames, strict=True)]
        meta = _as_pandas(empty, _no_rows(X), **form)
        return dd.from_delayed(flattened(*parts), meta, X.divisions, verify_meta=False)
    heights = X.chunks[0] if isinstance(X, da.Array) else [len(X)]
    return da.concatenate(
        [
            da.from_delayed(result, (height, *empty.shape[1:]), empty.dtype)
            for result, height in zip(flattened(*results), heights, strict=True)
        ]
    )


def _no_rows(table: Any) -> Any:
    if isinstance(table, dd.DataFrame):
        return dd.utils.make_meta(table)
    return np.empty((0, *table.shape[1:])) if isinstance(table, da.Array) else table


def _read(reader: QueryReader, table: Any, *, place: str) -> Queries:
    with in_partition(place):
        return reader.read(table)


def _decided(
    votes: Predictions, *, decision: Decision, target: Target, as_proba: bool
) -> np.ndarray:
    return votes.estimates if as_proba else target.decoded(decision.apply(votes).predicted)


def _no_columns(frame: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(index=frame.index)


def _as_pandas(results: np.ndarray, frame: pd.DataFrame, *, classes: Any, keep_columns: Any) -> Any:
    """Give the results the index of `frame`. They are probabilities if there are `classes`."""
    if classes is None:
        is_text = results.dtype.kind in "OU"
        added = pd.Series(results, frame.index, "string" if is_text else None, "prediction")
    else:
        added = pd.DataFrame(results, frame.index, classes)
    if not keep_columns:
        return added
    added = added.to_frame() if classes is None else added.add_prefix("probability_")
    if taken := [name for name in added.columns if name in frame.columns]:
        raise VecinosError(
            "the frame already has a column {values}; rename it first", values=listing(taken)
        )
    return pd.concat([frame, added], axis=1)
