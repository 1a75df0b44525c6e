"""Checking that a file's parts agree, since the kernels check no bounds."""

import numpy as np

from vecinos.estimators.classifier import Classifier
from vecinos.estimators.regressor import Regressor
from vecinos.estimators.supervised import HeldOut
from vecinos.features.encoding import LARGEST
from vecinos.features.target import MOST_CLASSES
from vecinos.features.training import Training
from vecinos.modelfile.codec import Malformed
from vecinos.modelfile.contents import ESTIMATORS, Contents
from vecinos.stats.decision import Decision
from vecinos.stats.scores import CLASS_SCORES, VALUE_SCORES
from vecinos.tuning.estimators import TunedEstimator
from vecinos.tuning.results import Tuning

_LABEL_DTYPES = {"object", "str", "bool"} | {np.dtype(code).name for code in "bhilqBHILQefd"}


def require(holds: object, part: str) -> None:
    if not holds:
        raise Malformed(f"its {part} cannot be right")


def require_numbers(array: np.ndarray, shape: tuple[int, ...], part: str) -> None:
    require(array.dtype == np.float64 and array.shape == shape and np.isfinite(array).all(), part)


def _require_positions(array: np.ndarray, below: int, part: str, length: int | None = None) -> None:
    require(array.dtype.kind == "i" and array.ndim == 1 and length in (None, len(array)), part)
    require(len(array) and array.min() >= 0 and array.max() < below, part)


def check(contents: Contents) -> None:
    require(contents.estimator in ESTIMATORS, "estimator")
    kind, training, setting = ESTIMATORS[contents.estimator], contents.training, contents.setting
    _check_rows(training)
    require(len(setting.column_weights) == len(training.columns), "column weights")
    require(setting.metric != "auto", "metric")
    target = training.target
    require((target is not None) == issubclass(kind, Classifier | Regressor), "target")
    require((contents.tuning is not None) == issubclass(kind, TunedEstimator), "tuning")
    if target is None:
        return
    require((target.labels is not None) == issubclass(kind, Classifier), "target")
    if target.labels is None:
        require_numbers(target.values, (len(training),), "target")
    else:
        classes = len(target.labels)
        require(2 <= len(set(target.labels)) == classes <= MOST_CLASSES, "classes")
        require(target.dtype in _LABEL_DTYPES and target.values.dtype == np.int32, "classes")
        _require_positions(target.values, classes, "target", len(training))
        require(len(np.unique(target.values)) == classes, "classes")
        require(0 <= contents.positive < classes, "positive class")
        weights = setting.class_weights
        require(weights is None or (len(weights) == classes and all(weights)), "class weights")
    if contents.tuning is not None:
        _check_tuning(contents.tuning, training)


def _check_rows(training: Training) -> None:
    values, columns = training.values, training.columns
    require(
        values.dtype == np.float64 and values.shape[1:] == (len(columns),) and values.size, "rows"
    )
    require(len({column.name for column in columns}) == len(columns), "column names")
    require(not (abs(values) > LARGEST).any(), "rows")
    for column, cells in zip(columns, values.T, strict=True):
        count = len(column.levels)
        require({"numeric": count == 0, "binary": count == 2}.get(column.kind, True), "levels")
        if column.kind != "numeric":
            codes = cells[~np.isnan(cells)]
            require(((codes >= 0) & (codes < count) & (codes % 1 == 0)).all(), "categories")
    _require_positions(training.row_numbers, training.rows_given, "row numbers", len(values))
    if training.sample_weight is not None:
        require_numbers(training.sample_weight, (len(values),), "row weights")
        require((training.sample_weight > 0).all(), "row weights")


def _check_tuning(tuning: Tuning, training: Training) -> None:
    scores, count = tuning.table.scores, len(tuning.table.candidates)
    require(scores.keys() == (CLASS_SCORES if training.y.labels else VALUE_SCORES).keys(), "scores")
    require(tuning.scoring in scores and 0 <= tuning.chosen < count, "choice")
    shape = count, *scores[tuning.scoring].shape[1:2]
    require(all(s.ndim == 2 and s.shape == shape and s.size for s in scores.values()), "scores")
    require(tuning.folds.rows == len(training), "folds")
    for split in tuning.folds.splits:
        for rows in (split.test, split.train):
            if rows is not None:
                _require_positions(rows, len(training), "folds")
    check_held_out(tuning.held_out, tuning.decision, training)


def check_held_out(held_out: HeldOut, decision: Decision, training: Training) -> None:
    width = len(training.y.labels or "1")
    _require_positions(held_out.rows, len(training), "held-out rows")
    require_numbers(held_out.estimates, (len(held_out.rows), width), "held-out predictions")
    _require_positions(held_out.winners, width, "held-out predictions", len(held_out.rows))
    require(decision.cutoff is None or (width == 2 and 0 <= decision.cutoff <= 1), "threshold")
    require(decision.boosts is None or len(decision.boosts) == width > 1, "class boosts")
