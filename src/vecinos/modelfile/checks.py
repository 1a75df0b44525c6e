"""Checking that a file's parts agree, since the kernels check no bounds."""

import numpy as np

from vecinos.auto.estimators import AutoEstimator
from vecinos.auto.learning import Learned
from vecinos.auto.validation import Validation
from vecinos.estimators.classifier import Classifier
from vecinos.estimators.held_out import HeldOut
from vecinos.estimators.regressor import Regressor
from vecinos.estimators.setting import Setting
from vecinos.features.encoding import LARGEST
from vecinos.features.target import MOST_CLASSES
from vecinos.features.training import Training
from vecinos.modelfile.codec import Malformed
from vecinos.modelfile.contents import ESTIMATORS, Contents
from vecinos.resampling.folds import Folds
from vecinos.stats.decision import Decision
from vecinos.stats.scores import CLASS_SCORES, VALUE_SCORES
from vecinos.tuning.estimators import TunedEstimator
from vecinos.tuning.results import Tuning
from vecinos.tuning.threshold import check_threshold

_LABEL_DTYPES = {"object", "str", "bool"} | {np.dtype(code).name for code in "bhilqBHILQefd"}
_MOST_POOLED = 16


def require(holds: object, part: str) -> None:
    if not holds:
        raise Malformed(f"its {part} cannot be right")


def require_numbers(array: np.ndarray, shape: tuple[int, ...], part: str) -> None:
    require(array.dtype == np.float64 and array.shape == shape and np.isfinite(array).all(), part)


def require_positions(array: np.ndarray, below: int, part: str, length: int | None = None) -> None:
    require(array.dtype.kind == "i" and array.ndim == 1 and length in (None, len(array)), part)
    require(len(array) and array.min() >= 0 and array.max() < below, part)


def check(contents: Contents) -> None:
    require(contents.estimator in ESTIMATORS, "estimator")
    kind, training, setting = ESTIMATORS[contents.estimator], contents.training, contents.setting
    check_rows(training)
    require(len(setting.column_weights) == len(training.columns), "column weights")
    require(setting.metric != "auto", "metric")
    target = training.target
    require((target is not None) == issubclass(kind, Classifier | Regressor), "target")
    require((contents.tuning is not None) == issubclass(kind, TunedEstimator), "tuning")
    require((contents.learned is not None) == issubclass(kind, AutoEstimator), "learned distance")
    require(contents.validation is None or contents.learned is not None, "scores")
    if target is None:
        return
    require((target.labels is not None) == issubclass(kind, Classifier), "target")
    if target.labels is None:
        require_numbers(target.values, (len(training),), "target")
    else:
        classes = len(target.labels)
        require(1 <= len(set(target.labels)) == classes <= MOST_CLASSES, "classes")
        require(target.dtype in _LABEL_DTYPES and target.values.dtype == np.int32, "classes")
        require_positions(target.values, classes, "target", len(training))
        require(len(np.unique(target.values)) == classes, "classes")
        require(0 <= contents.positive < classes, "positive class")
        weights = setting.class_weights
        require(weights is None or (len(weights) == classes and all(weights)), "class weights")
    if contents.tuning is not None:
        _check_tuning(contents.tuning, training)
    if contents.learned is not None:
        _check_learned(contents.learned, setting, training)
        require(contents.learned.wishes.positive == contents.positive, "positive class")
    if contents.validation is not None:
        _check_validation(contents.validation, training)


def check_rows(training: Training) -> None:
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
    require_positions(training.row_numbers, training.rows_given, "row numbers", len(values))
    if training.sample_weight is not None:
        require_numbers(training.sample_weight, (len(values),), "row weights")
        require((training.sample_weight > 0).all(), "row weights")
    if training.groups is not None:
        require_positions(training.groups.codes, len(values), "groups", len(values))
        require(np.bincount(training.groups.codes).all(), "groups")


def _check_tuning(tuning: Tuning, training: Training) -> None:
    count = len(tuning.table.candidates)
    require(0 <= tuning.chosen < count, "choice")
    _check_scores(tuning.table.scores, tuning.scoring, (count,), training)
    _check_folds(tuning.folds, training)
    _check_held_out(tuning.held_out, training)
    _check_decision(tuning.decision, training)


def _check_learned(learned: Learned, setting: Setting, training: Training) -> None:
    require((setting.metric, setting.scale) == ("manhattan", "blend"), "metric")
    require(setting.aggregate == "mean", "vote")
    tilts, slopes = learned.tilts, learned.slopes
    require_numbers(tilts, (*tilts.shape[:1], len(setting.used)), "pooled distances")
    require(0 < len(tilts) <= _MOST_POOLED and (tilts > 0).all(), "pooled distances")
    require(0 <= learned.strength <= 1 and (slopes is None) == (learned.strength == 0), "trend")
    if slopes is not None:
        require_numbers(slopes, (*slopes.shape[:1], _width(training)), "trend")
    check_threshold(learned.wishes.threshold, training)
    _check_decision(learned.decision, training)


def _check_validation(validation: Validation, training: Training) -> None:
    _check_scores(validation.scores, validation.scoring, (), training)
    _check_folds(validation.folds, training)
    _check_held_out(validation.held_out, training)
    rows = len(validation.held_out.rows)
    require_positions(validation.decided, _width(training), "held-out predictions", rows)


def _width(training: Training) -> int:
    """Of an estimate."""
    return len(training.y.labels or "1")


def _check_scores(
    scores: dict[str, np.ndarray], scoring: str, lines: tuple[int, ...], training: Training
) -> None:
    """Each is a table of some `lines`, by fold."""
    require(scores.keys() == (CLASS_SCORES if training.y.labels else VALUE_SCORES).keys(), "scores")
    require(scoring in scores, "choice")
    shape = *lines, *scores[scoring].shape[-1:]
    require(all(s.ndim and s.shape == shape and s.size for s in scores.values()), "scores")


def _check_folds(folds: Folds, training: Training) -> None:
    require(folds.rows == len(training) and folds.count, "folds")
    for split in folds.splits:
        for rows in (split.test, split.train):
            if rows is not None:
                require_positions(rows, len(training), "folds")


def _check_held_out(held_out: HeldOut, training: Training) -> None:
    width = _width(training)
    require_positions(held_out.rows, len(training), "held-out rows")
    require_numbers(held_out.estimates, (len(held_out.rows), width), "held-out predictions")
    require_positions(held_out.winners, width, "held-out predictions", len(held_out.rows))


def _check_decision(decision: Decision, training: Training) -> None:
    width = _width(training)
    require(decision.cutoff is None or (width == 2 and 0 <= decision.cutoff <= 1), "threshold")
    require(decision.boosts is None or len(decision.boosts) == width > 1, "class boosts")
