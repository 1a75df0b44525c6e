"""Predictions as lazy Dask collections, cut as their queries are."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.delayed import Delayed

from vecinos.dask.partitions import partitions_of
from vecinos.dask.tasks import flattened, later, placed
from vecinos.errors import VecinosError, listing
from vecinos.estimators.core import Predictions
from vecinos.features.frames import incoming


def lazy_predictions(
    model: Any,
    reader: Delayed,
    X: Any,
    predict: Callable[[Delayed], Delayed],
    as_shares: bool,
    keep_columns: bool,
) -> Any:
    """A frame or series for a Dask frame, and otherwise an array.

    `reader` gives a model that reads queries and words answers as `model` does. `predict` makes
    the task that lies between the two.
    """
    if keep_columns and not isinstance(X, dd.DataFrame):
        raise VecinosError(f"keep_columns takes a Dask frame, not a {type(X).__name__}")
    if not isinstance(X, dd.DataFrame | da.Array):
        X = incoming(X).table
    model._positions(incoming(X._meta if isinstance(X, dd.DataFrame) else _no_rows(X)))
    table, answers = partitions_of(X), []
    for part, place in zip(table.parts, table.places, strict=True):
        predictions = predict(later(_read, reader, part, place=place))
        answers.append(later(_answer, reader, predictions, as_shares=as_shares))
    classes = getattr(model, "classes_", None)
    width = 1 if classes is None else len(classes)
    none = _answer(model, Predictions(np.empty((0, width)), np.empty(0, int)), as_shares=as_shares)
    if isinstance(X, dd.DataFrame):
        form = {"classes": classes if as_shares else None, "keep_columns": keep_columns}
        # Unless its columns are wanted, a partition need not wait in memory for its answers.
        frames = table.parts if keep_columns else [later(_no_columns, p) for p in table.parts]
        parts = [later(_labelled, *pair, **form) for pair in zip(answers, frames, strict=True)]
        meta = _labelled(none, X._meta, **form)
        return dd.from_delayed(flattened(*parts), meta, X.divisions, verify_meta=False)
    heights = X.chunks[0] if isinstance(X, da.Array) else [len(X)]
    return da.concatenate(
        [
            da.from_delayed(answer, (height, *none.shape[1:]), none.dtype)
            for answer, height in zip(flattened(*answers), heights, strict=True)
        ]
    )


def _no_rows(table: Any) -> Any:
    return np.empty((0, *table.shape[1:])) if isinstance(table, da.Array) else table


def _read(model: Any, table: Any, *, place: str) -> np.ndarray:
    with placed(place):
        return model._queries(table)


def _answer(model: Any, predictions: Predictions, *, as_shares: bool) -> np.ndarray:
    return predictions.estimates if as_shares else model._answers(predictions)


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
