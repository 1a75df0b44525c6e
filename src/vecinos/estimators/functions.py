"""The textbook's one-call functions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vecinos.data.columns import ColumnType
from vecinos.data.schema import Target
from vecinos.data.tables.frames import as_array
from vecinos.data.tables.spelling import positive_position
from vecinos.data.targets import (
    class_codes,
    column_cells,
    describe_classes,
    find_label,
    with_positive,
)
from vecinos.errors import VecinosError
from vecinos.estimators.plain import KNNClassifier, NearestNeighbors
from vecinos.metrics.confusion import ConfusionMatrix
from vecinos.model.parameters import check_amount
from vecinos.notices import Notice, record


def knn(train: Any, test: Any, labels: Any, k: int = 1, l: int = 0) -> np.ndarray:  # noqa: E741
    """Labels for `test`, as R's `class::knn` gives them: Euclidean, and unscaled.

    Parameters
    ----------
    train, test : table
        A vector is one column of `train`, and one row of `test`.
    labels : column
    k : int, default=1
    l : int, default=0
        A row whose winner has fewer than `l` of the k votes gets None. As in R, ties that bring
        in more than k voters raise that number by as many.

    Returns
    -------
    array

    Examples
    --------
    >>> import vecinos
    >>> vecinos.knn([1, 2, 8, 9], [1.5, 5], ["a", "a", "b", "b"], k=2, l=2).tolist()
    ['a', None]
    """
    if np.ndim(train) == 1:
        train = as_array(train)[:, None]
    if np.ndim(test) < 2:
        test = as_array(test).reshape((-1, 1) if np.shape(train)[1] == 1 else (1, -1))
    model = KNNClassifier(k, metric="euclidean", scale=None).fit(train, labels).fitted_
    least, queries = check_amount("l", l), model.reader.read(test)
    predictions = model.predict(queries)
    answers = model.schema.y.decoded(predictions.predicted)
    if not least:
        return answers
    n_voters = np.diff(model.voters(model.local_index.request(queries)).starts)
    dissenting = np.rint(n_voters * (1 - predictions.estimates.max(axis=1)))
    return np.where(dissenting <= k - least, answers.astype(object), None)  # type: ignore[call-overload]


def pairwise_distances(
    X: Any,
    Y: Any = None,
    metric: str = "auto",
    scale: str | None = None,
    *,
    p: float = 2,
    column_types: Mapping[Any, ColumnType] | None = None,
    column_weights: Mapping[Any, float] | None = None,
) -> np.ndarray:
    """The distance from each row of `X` to each row of `Y`.

    Parameters
    ----------
    X : table
        Types, ranges and scales come from it.
    Y : table, optional
        By default `X`.
    metric, scale, p, column_types, column_weights
        As in `KNNClassifier`, but nothing is scaled by default. Under "gower", a column that is
        blank in either row is left out, as in R's `daisy`.

    Returns
    -------
    array of shape (len(X), len(Y))

    Examples
    --------
    >>> import vecinos
    >>> vecinos.pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    """
    types = {"column_types": column_types, "column_weights": column_weights}
    model = NearestNeighbors(metric=metric, p=p, scale=scale).set_params(**types).fit(X).fitted_
    index = model.local_index
    others = None if Y is None else model.reader.read(Y, compare=False).values
    return index.metric.pairwise(index.values, others)


def confusion_matrix(y_true: Any, y_pred: Any, positive: Any = None) -> ConfusionMatrix:
    """The table of predicted against actual labels, with caret's statistics.

    Parameters
    ----------
    y_true, y_pred : column
        Rows where either is blank are left out.
    positive : label, optional
        By default the affirmative of a yes/no pair, or else the rarer class.

    Returns
    -------
    ConfusionMatrix
        It prints as caret's does, and `to_dict()` gives the statistics by name.

    Examples
    --------
    >>> import vecinos
    >>> matrix = vecinos.confusion_matrix(["yes", "yes", "no"], ["yes", "no", "no"])
    >>> matrix.to_dict()["sensitivity"]
    0.5
    """
    truth, predicted = column_cells(y_true, "y_true")[1], column_cells(y_pred, "y_pred")[1]
    if truth.n_rows != predicted.n_rows:
        raise VecinosError(
            "y_true has {true:,} labels, and y_pred has {predicted:,}",
            true=truth.n_rows,
            predicted=predicted.n_rows,
        )
    known = np.flatnonzero(~(truth.blank | predicted.blank))
    if not len(known):
        raise VecinosError("there is nothing to count: no row has both labels")
    if len(known) < truth.n_rows:
        record(Notice("blank_labels", "left_out", count=truth.n_rows - len(known)))
    both = truth.take(known), predicted.take(known)
    given = [label for cells in both for label in describe_classes(None, cells).classes.tolist()]
    if len({isinstance(label, str) for label in given}) > 1:
        raise VecinosError(
            "y_true holds labels like {given!r}, and y_pred labels like {other_given!r}",
            given=given[0],
            other_given=given[-1],
        )
    if positive is not None and len(set(given)) == 1 and find_label(positive, given[:1]) is None:
        given.append(positive)  # a class that was never true, nor predicted
    labels = sorted(dict.fromkeys(given), key=lambda label: (isinstance(label, str), label))
    codes = [class_codes(cells, labels) for cells in both]
    marked = positive_position(labels, np.bincount(codes[0], minlength=len(labels)).tolist())
    target = with_positive(Target(None, tuple(labels), positive=marked), positive)
    return ConfusionMatrix.of(codes[0], codes[1], labels, target.positive)
