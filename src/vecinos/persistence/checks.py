"""Checking that a saved model's parts agree, since the kernels check no bounds."""

import numpy as np

from vecinos.auto.kriged import MOST_K, N_KINDS, LearnedKriging
from vecinos.auto.vote import LearnedVote
from vecinos.data.columns.quantities import LARGEST
from vecinos.data.dataset import Dataset
from vecinos.data.schema import Schema, Target
from vecinos.data.targets import MOST_CLASSES
from vecinos.engine.points import storage_type
from vecinos.engine.search.threads import thread_count
from vecinos.model.cv_result import CVResult
from vecinos.model.decision import Decision, check_threshold
from vecinos.model.fitted import FittedKNN, Learned, Setting, Situation
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters
from vecinos.model.voting.weights import KRIGING
from vecinos.persistence.document import require

_LABEL_DTYPES = {"object", "str", "bool"} | {np.dtype(code).name for code in "bhilqBHILQefd"}
_MOST_POWER = 10  # A far greater one could round every probability to 0.


def _require_numbers(array: np.ndarray | None, shape: tuple[int, ...], part: str) -> None:
    assert array is not None
    require(array.dtype == np.float64 and array.shape == shape and np.isfinite(array).all(), part)


def _require_positions(
    array: np.ndarray | None, below: float, part: str, length: int | None = None
) -> None:
    """Require integers from 0 and under `below`: `length` of them, or else at least one."""
    require(array is not None and array.dtype.kind == "i" and array.ndim == 1, part)
    assert array is not None
    require(len(array) if length is None else len(array) == length, part)
    require(((array >= 0) & (array < below)).all(), part)


def _require_targets(y: np.ndarray | None, target: Target, rows: int, part: str) -> None:
    if target.has_classes:
        _require_positions(y, target.n_outputs, part, rows)
    else:
        _require_numbers(y, (rows,), part)


def _require_weights(weights: np.ndarray | None, rows: int) -> None:
    if weights is not None:
        _require_numbers(weights, (rows,), "row weights")
        require((weights > 0).all(), "row weights")


def check_model(
    options: Options,
    parameters: Parameters,
    schema: Schema,
    decision: Decision,
    learned: Learned | None,
) -> None:
    thread_count(options.n_jobs)
    require(len(set(schema.names)) == len(schema.columns), "column names")
    require(len(parameters.column_weights) == len(schema.columns), "column weights")
    require(len(parameters.proportions) in (0, schema.coordinates.count), "column weights")
    require(all(0 <= at < len(schema.columns) for at in parameters.idle_columns), "idle columns")
    require(parameters.metric != "auto", "metric")
    require(parameters.constraints == options.constraints(schema.names), "constraints")
    parameters.constraints.check(schema)
    require((schema.target is not None) == options.has_target, "target")
    require((learned is not None) == options.is_auto, "learned distance")
    require(isinstance(learned, LearnedKriging) == (parameters.weights == KRIGING), "vote")
    if (target := schema.target) is None:
        return
    classes, weights = target.n_outputs, parameters.class_weights
    require(target.has_classes == options.has_classes, "target")
    if target.labels is not None:
        require(1 <= len(set(target.labels)) == classes <= MOST_CLASSES, "classes")
        require(target.dtype in _LABEL_DTYPES and len(target.classes) == classes, "classes")
        require(0 <= target.positive < classes, "positive class")
        require(sorted(target.shown) == list(range(classes)), "order of classes")
        require(weights is None or (len(weights) == classes and all(weights)), "class weights")
    require(decision.cutoff is None or (classes == 2 and 0 <= decision.cutoff <= 1), "threshold")
    require(decision.boosts is None or len(decision.boosts) == classes > 1, "class boosts")
    if learned is not None:
        check_threshold(options.asked_threshold, target)
        _check_learned(learned, parameters, schema)


def _check_learned(learned: Learned, parameters: Parameters, schema: Schema) -> None:
    require((parameters.metric, parameters.scale) == ("manhattan", "blend"), "metric")
    require(parameters.aggregate == "mean", "vote")
    assert isinstance(learned, LearnedKriging | LearnedVote)
    width = len(schema.coordinates.of(parameters.used))
    if isinstance(learned, LearnedKriging):
        _check_kriging(learned, parameters, schema, width)
    else:
        require(0 <= learned.smoothing < 1 and 0 <= learned.blank_cost <= 1, "vote")
    if trend := learned.trend:
        terms = trend.terms
        require(0 <= trend.strength <= 1, "trend")
        _require_positions(terms.numbers, width, "trend", terms.numbers.size)
        _require_positions(terms.level_columns, width, "trend", terms.level_codes.size)
        n_levels = max(len(column.levels) for column in schema.coordinates.scalars)
        _require_positions(terms.level_codes + 1, n_levels + 1, "trend", terms.level_codes.size)
        _require_numbers(trend.slopes, (len(terms.columns), schema.y.n_outputs), "trend")
        for columns in (terms.curved, terms.flagged):
            _require_positions(columns, width, "trend", columns.size)
        _require_numbers(terms.rank_ends, (2, terms.curved.size), "trend")
        require((terms.rank_ends[0] < terms.rank_ends[1]).all(), "trend")
        is_logistic = isinstance(learned, LearnedKriging) and schema.y.has_classes
        require((trend.intercepts is not None) == is_logistic, "trend")
        if trend.intercepts is not None:
            _require_numbers(trend.intercepts, (schema.y.n_outputs,), "trend")


def _check_kriging(
    learned: LearnedKriging, parameters: Parameters, schema: Schema, width: int
) -> None:
    require(parameters.n_neighbors <= MOST_K, "vote")
    require((learned.calibration is not None) == schema.y.has_classes, "calibration")
    if found := learned.calibration:
        require(0 <= found.trend_weight <= 1 and 0 <= found.smoothing < 1, "calibration")
        require(0 < found.power <= _MOST_POWER and learned.trend_weight == 0, "calibration")
    else:
        require(0 < learned.trend_weight < np.inf, "covariance")
    _require_numbers(learned.weights, (N_KINDS, width), "learned distance")
    require((learned.weights >= 0).all() and learned.weights.any(), "learned distance")
    amounts = learned.trend_spread, learned.rate, learned.noise
    require(all(0 < amount < np.inf for amount in amounts) and 0 <= learned.mix <= 1, "covariance")


def check_rows(dataset: Dataset) -> None:
    values, schema, rows = dataset.cells, dataset.schema, len(dataset)
    has_width = values.shape[1:] == (schema.coordinates.count,)
    is_table = values.dtype == storage_type(values.dtype) and has_width
    require(is_table and values.size and not (abs(values) > np.float64(LARGEST)).any(), "rows")
    for column, cells in zip(schema.columns, schema.coordinates.split(values), strict=True):
        require(column.can_hold(cells), "categories")
    _require_positions(dataset.row_numbers, dataset.n_rows_given, "row numbers", rows)
    names = dataset.row_names
    require(names is None or names.shape == (dataset.n_rows_given,), "row names")
    if target := schema.target:
        _require_targets(dataset.y, target, rows, "target")
        require(dataset.y.dtype == (np.int32 if target.has_classes else np.float64), "target")
    _require_weights(dataset.sample_weight, rows)
    for codes in (dataset.groups.codes, dataset.groups.copies) if dataset.groups else ():
        if codes is not None:
            _require_positions(codes, rows, "groups", rows)
            require(np.bincount(codes).all(), "groups")


def check_result(result: CVResult, target: Target) -> None:
    count, voted, part = len(result.table.candidates), result.voted, "held-out predictions"
    require(0 <= result.chosen < count, "choice")
    shape = count, *result.table.scores[result.scoring].shape[-1:]
    require(all(s.shape == shape and s.size for s in result.table.scores.values()), "scores")
    _require_positions(voted.rows, np.inf, "held-out rows")
    rows = np.asarray(voted.rows).size
    _require_numbers(voted.estimates, (rows, target.n_outputs), part)
    _require_targets(voted.truth, target, rows, part)
    for classes in (voted.classes, result.held_out.classes):
        require((classes is not None) == target.has_classes, part)
        if classes is not None:
            _require_positions(classes, target.n_outputs, part, rows)
    _require_weights(voted.weights, rows)
    if voted.groups is not None:
        _require_positions(voted.groups, result.resampling.n_rows, "groups", rows)


def check_settings(cautious: Setting, familiar: dict[Situation, Setting], model: FittedKNN) -> None:
    """Check that the settings read the same columns, and that their results fit the rows."""
    require(not familiar or (model.data.is_local and model.schema.target), "situations")
    require(all(any(situation) for situation in familiar), "situations")
    for setting in (cautious, *familiar.values()):
        require(np.array_equal(setting.parameters.used, cautious.parameters.used), "situations")
        require((setting.cv_result is None) == (cautious.cv_result is None), "situations")
        if model.data.is_local and model.dataset.as_trained:
            _check_scale(setting, model.dataset)
        if setting.cv_result:
            _check_held_out_rows(setting.cv_result, model)


def _check_scale(setting: Setting, dataset: Dataset) -> None:
    scale = setting.parameters.scale_as_trained(dataset)
    width = len(dataset.schema.coordinates.of(setting.parameters.used))
    require(scale and len(scale.statistics.with_blanks) == width, "record of training")


def _check_held_out_rows(result: CVResult, model: FittedKNN) -> None:
    """Check the folds and held-out rows against the training rows, if those are in memory."""
    if not model.data.is_local:
        return
    rows = len(model.dataset) - model.dataset.n_added  # No fold has a row that was added later.
    _require_positions(result.voted.rows, rows, "held-out rows")
    require(result.resampling.n_rows == rows and result.folds and result.folds.count, "folds")
    for split in result.folds.splits if result.folds else ():
        for listed in (split.test, split.train):
            if listed is not None:
                _require_positions(listed, rows, "folds")
