"""The textbook's one-call functions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from vecinos.distances.gower import Daisy
from vecinos.distances.measure import distance_matrix
from vecinos.distances.sample import Sample
from vecinos.errors import VecinosError, counted, notice
from vecinos.estimators.classifier import KNNClassifier
from vecinos.estimators.neighbors import NearestNeighbors
from vecinos.estimators.setting import check_amount
from vecinos.features.frames import as_array
from vecinos.features.inference import ColumnType
from vecinos.features.target import Target, find_label, read_labels
from vecinos.stats.confusion import ConfusionMatrix


def knn(train: Any, test: Any, labels: Any, k: int = 1, l: int = 0) -> np.ndarray:  # noqa: E741
    """Labels for `test`, as R's `class::knn`: Euclidean, unscaled, and a vector is one row.

    With `l`, a row whose winner has fewer than `l` of the k votes gets None. As in R, ties
    that bring in more than k voters raise that number by as many.
    """
    if np.ndim(train) == 1:
        train = as_array(train)[:, None]
    if np.ndim(test) < 2:
        test = as_array(test).reshape((-1, 1) if np.shape(train)[1] == 1 else (1, -1))
    model = KNNClassifier(k, metric="euclidean", scale=None).fit(train, labels)
    if not check_amount("l", l):
        return model.predict(test)
    core, queries = model._fitted, model._queries(test)
    predictions = core.predict(queries, model._threads)
    voters = np.array([len(core.voters(query).rows) for query in queries])
    dissenting = np.rint(voters * (1 - predictions.estimates.max(axis=1)))
    return np.where(dissenting <= k - l, model._answers(predictions).astype(object), None)  # type: ignore[call-overload]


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
    """The distance from each row of `X` to each row of `Y` (or of `X`).

    Types, ranges and scales come from `X`. Gower's distance is exactly that of R's `daisy`.
    """
    model = NearestNeighbors(
        metric=metric, p=p, scale=scale, column_types=column_types, column_weights=column_weights
    ).fit(X)
    core = model._fitted
    distance = core.distance
    if core.setting.metric == "gower":
        space = core.setting.space(core.training)
        distance = Daisy(space, Sample.whole(space.tamed(core.values)))
    points = distance.embed(core.values)
    if Y is not None:
        return distance_matrix(
            distance, points, distance.embed(model._queries(Y, for_prediction=False))
        ).T
    matrix = distance_matrix(distance, points, points)
    if core.setting.metric != "russellrao":  # by which a row does differ from itself
        np.fill_diagonal(matrix, 0)
    return matrix


def confusion_matrix(y_true: Any, y_pred: Any, positive: Any = None) -> ConfusionMatrix:
    """The table of predicted against actual labels, with caret's statistics.

    It prints as caret's does, and `to_dict()` gives the statistics by name.
    """
    truth, predicted = read_labels(y_true, "y_true"), read_labels(y_pred, "y_pred")
    if len(truth.values) != len(predicted.values):
        raise VecinosError(
            f"y_true has {len(truth.values):,} labels, and y_pred has {len(predicted.values):,}"
        )
    known = ~(truth.blank | predicted.blank)
    if not known.any():
        raise VecinosError("there is nothing to count: no row has both labels")
    if not known.all():
        notice(f"left out {counted(int((~known).sum()), 'row')} with a blank label")
    truth, predicted = truth.take(known), predicted.take(known)
    given = [*truth.classes.tolist(), *predicted.classes.tolist()]
    if len({isinstance(label, str) for label in given}) > 1:
        raise VecinosError(
            f"y_true holds labels like {given[0]!r}, and y_pred labels like {given[-1]!r}"
        )
    if positive is not None and len(set(given)) == 1 and find_label(positive, (given[0],)) is None:
        given.append(positive)  # a class that was never true, nor predicted
    labels = sorted(dict.fromkeys(given), key=lambda label: (isinstance(label, str), label))
    codes = [
        np.array([labels.index(v) for v in t.classes.tolist()])[t.values]
        for t in (truth, predicted)
    ]
    return ConfusionMatrix.of(
        codes[0], codes[1], labels, Target(None, codes[0], tuple(labels)).positive(positive)
    )
