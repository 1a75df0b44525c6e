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
from vecinos.estimators.core import Predictions
from vecinos.features.frames import incoming


def lazy_predictions(
    model: Any, reader: Delayed, X: Any, predict: Callable[[Delayed], Delayed], as_shares: bool
) -> Any:
    """A frame or series for a Dask frame, and otherwise an array.

    `reader` gives a model that reads queries and words answers as `model` does. `predict` makes
    the task that lies between the two.
    """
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
        columns = classes if as_shares else None
        parts = [
            later(_labelled, answer, later(_index, part), columns=columns)
            for answer, part in zip(answers, table.parts, strict=True)
        ]
        meta = _labelled(none, X._meta.index, columns=columns)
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


def _index(frame: pd.DataFrame) -> pd.Index:
    return frame.index


def _labelled(answers: np.ndarray, index: pd.Index, *, columns: np.ndarray | None) -> Any:
    if columns is not None:
        return pd.DataFrame(answers, index, columns)
    is_text = answers.dtype.kind in "OU"
    return pd.Series(answers, index, "string" if is_text else None, "prediction")
