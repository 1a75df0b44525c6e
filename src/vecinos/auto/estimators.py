"""The estimators that learn their own distance."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, Self

import numpy as np

from vecinos.auto.core import AutoCore
from vecinos.auto.explanation import with_adjustments
from vecinos.auto.learning import Wishes, learn
from vecinos.auto.order import usable_columns
from vecinos.auto.summary import (
    describe_learning,
    describe_validation,
    ignored_columns,
    score_table,
)
from vecinos.auto.validation import OUTER_FOLDS, Validation, decided_evaluation, own_folds, validate
from vecinos.display import Block, Text
from vecinos.errors import VecinosError
from vecinos.estimators.classifier import Classifier
from vecinos.estimators.core import Core
from vecinos.estimators.evaluation import Evaluation
from vecinos.estimators.explanation import Explanation
from vecinos.estimators.held_out import HeldOut
from vecinos.estimators.regressor import Regressor
from vecinos.estimators.setting import report_scaling, resolve
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.estimators.time_check import check_time
from vecinos.features.frames import incoming
from vecinos.features.inference import ColumnType
from vecinos.features.notices import report_groups
from vecinos.features.remarks import Remarks
from vecinos.features.training import Training
from vecinos.resampling.folds import Folds
from vecinos.resampling.schemes import make_folds
from vecinos.tuning.threshold import check_threshold
from vecinos.tuning.tuner import choose_scoring, seed_of

_FIXED = {"metric": "manhattan", "scale": "blend", "p": 2, "tie_tolerance": 1e-4}
_SCORED = (
    "validation_",
    "scoring_",
    "best_score_",
    "best_index_",
    "cv_results_",
    "n_splits_",
    "time_check_",
)


class AutoEstimator(SupervisedEstimator):
    _core: AutoCore

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Learn from all rows. In every choice and score, one of `groups` is held out whole.

        With `time`, a column's name or its values, the outer folds go forward in time.
        """
        training = self._read_training(X, y, sample_weight, groups, time)
        params = self.get_params(deep=False)
        wishes, start = _wishes(params, training), resolve(params | _FIXED, training)
        training = training.with_copies_grouped(start.used)
        folds = _outer_folds(params, training)
        scoring = choose_scoring(params["scoring"], training, folds or Folds("", len(training)))
        core = AutoCore(training, *learn(training, start, wishes, self._threads, tell=True))
        report_scaling(start.scale, start, training)
        self._install(core, wishes.positive)
        if folds is None:
            return self
        return self._install_validation(
            self._validate(folds, scoring, _is_auto(params["outer_cv"]))
        )

    def _install(self, core: Core, positive: int = 0) -> Self:
        assert isinstance(core, AutoCore)
        for name in _SCORED:
            self.__dict__.pop(name, None)
        self._validations: list[Validation] = []
        setting, learned = core.setting, core.learned
        names = [column.name for column in core.training.columns]
        self.column_weights_ = dict(zip(names, setting.column_weights, strict=True))
        self.ignored_columns_, self.adjusted_ = ignored_columns(core), bool(learned.strength)
        self.best_params_ = {
            "n_neighbors": setting.n_neighbors,
            "metric": setting.metric,
            "scale": setting.scale,
            "weights": setting.weights,
            "adjustment": learned.strength,
        }
        self._decision = learned.decision
        if core.outcomes.are_classes:
            self.threshold_ = learned.decision.cutoff
        return super()._install(core, positive)

    def _install_validation(self, validation: Validation) -> Self:
        self._validations = [validation]
        self.validation_, self.scoring_, self.best_index_ = validation, validation.scoring, 0
        self.cv_results_ = score_table(self._core, validation).as_cv_results()
        self.best_score_ = float(self.cv_results_[f"mean_test_{validation.scoring}"][0])
        self.n_splits_, self.time_check_ = validation.folds.count, validation.time_check
        return self

    def _validate(self, folds: Folds, scoring: str, time_may_lead: bool) -> Validation:
        core, threads = self._core, self._threads
        usable = np.isin(np.arange(len(core.training.columns)), usable_columns(core.training))
        start = replace(core.setting, column_weights=tuple(usable.astype(float).tolist()))

        def refit(rows: Training) -> AutoCore:
            return AutoCore(rows, *learn(rows, start, core.learned.wishes, threads))

        found = validate(refit, core.training, folds, scoring, self._positive, threads)
        check = check_time(
            core, found.held_out, scoring, found.score, self._positive, time_may_lead, threads
        )
        if check and check.is_headline:
            found = validate(
                refit, core.training, check.folds(core.training), scoring, self._positive, threads
            )
            return replace(found, time_check=check.reported(found.score))
        return replace(found, time_check=check and check.reported())

    @property
    def _validation(self) -> Validation:
        """Leaving a row out of the vote would not leave it out of the weights, so a model
        without outer folds draws its own when it first needs held-out predictions."""
        training = self._fitted.training
        if not self._validations:
            folds = own_folds(training)
            self._validations.append(
                self._validate(folds, choose_scoring(None, training, folds), True)
            )
        return self._validations[0]

    @property
    def _held_out(self) -> HeldOut:
        return self._validation.held_out

    def evaluate_held_out(self) -> Evaluation:
        """Every score for the training rows, each predicted once by a model that learned its
        weights, trend, k and cut-off without it."""
        found = self._validation
        return decided_evaluation(
            self._core.training, found.held_out, found.decided, self._positive
        )

    def explain(self, X: Any) -> Explanation:
        """For each row, the voters with their weights and adjustments, and how they add up."""
        rows, table = super().explain(X).rows, incoming(X).by_value()
        queries = self._encoder.table(table, self._positions(table), Remarks())
        pairs = zip(self._core.clamped(queries), rows, strict=True)
        return Explanation([with_adjustments(self._core, query, row) for query, row in pairs])

    def summary(self) -> Text:
        """The data, what was learned and, with `outer_cv`, the scores."""
        blocks: list[Block] = [*super().summary().blocks, "", *describe_learning(self._core), ""]
        return Text(blocks + describe_validation(self._core, getattr(self, "validation_", None)))


def _wishes(params: Mapping[str, Any], training: Training) -> Wishes:
    adjust, threshold = params["adjust"], params.get("threshold")
    if not isinstance(adjust, bool | np.bool_):
        raise VecinosError(f"adjust must be True or False; got {adjust!r}")
    check_threshold(threshold, training)
    threshold = float(threshold) if isinstance(threshold, Real) else threshold
    return Wishes(bool(adjust), threshold, training.y.positive(params.get("positive")))


def _is_auto(outer_cv: Any) -> bool:
    return isinstance(outer_cv, str) and outer_cv == "auto"


def _outer_folds(params: Mapping[str, Any], training: Training) -> Folds | None:
    seed, cv = seed_of(params["random_state"]), params["outer_cv"]
    if cv is not None or training.time is not None:
        return make_folds(OUTER_FOLDS if _is_auto(cv) else cv, params["n_repeats"], training, seed)
    for name in (name for name in ("n_repeats", "scoring") if params[name] is not None):
        raise VecinosError(f"{name} only applies to the outer folds; pass outer_cv='auto' too")
    if training.groups and training.groups.source != "given":
        report_groups(training.groups, kept_together=True)
    return None


class AutoKNNClassifier(AutoEstimator, Classifier):
    """A kNN that learns its column weights, its kernel, k, and whether to adjust the neighbours
    along a linear trend. No option is needed.

    Parameters
    ----------
    adjust : False keeps to the pure vote; True adjusts where that helps.
    column_types, class_weight, positive, threshold, n_jobs : as in `KNNClassifierCV`.
    outer_cv : folds that learn everything again to score the model, given as `KNNClassifierCV`'s
        `cv` is. "auto" is five folds, or folds forward in time where a date makes those clearly
        worse. With None, nothing is scored. They never change the model.
    n_repeats : how many times the outer folds are drawn.
    scoring : the score that `best_score_` reports: "roc_auc" by default.
    random_state : seeds the outer folds. Learning itself is not random.
    """

    def __init__(
        self,
        *,
        adjust: bool = True,
        column_types: Mapping[Any, ColumnType] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        positive: Any = None,
        threshold: float | str | None = "auto",
        outer_cv: Any = None,
        n_repeats: int | None = None,
        scoring: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class AutoKNNRegressor(AutoEstimator, Regressor):
    """The same for numbers. The parameters are those of `AutoKNNClassifier`, and `scoring` is
    "rmse" by default."""

    def __init__(
        self,
        *,
        adjust: bool = True,
        column_types: Mapping[Any, ColumnType] | None = None,
        outer_cv: Any = None,
        n_repeats: int | None = None,
        scoring: str | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
