"""The estimators that tune themselves, and then refit on all rows."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from vecinos.display import Block, Text
from vecinos.estimators.classifier import Classifier
from vecinos.estimators.description import decision_rule
from vecinos.estimators.regressor import Regressor
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.features.inference import ColumnType
from vecinos.stats.decision import Decision
from vecinos.tuning.results import Tuning
from vecinos.tuning.summary import describe_decision, describe_tuning
from vecinos.tuning.tuner import tune


class TunedEstimator(SupervisedEstimator):
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, time: Any = None
    ) -> Self:
        """Tune, then refit on all rows. Rows of one of `groups` are always held out together.

        With `time`, a column's name or its values, later rows are predicted from earlier ones.
        """
        training = self._read_training(X, y, sample_weight, groups, time)
        del X  # if the caller has let go too, its memory serves the tuning
        params = self.get_params(deep=False)
        positive = training.y.positive(params.get("positive"))
        core, tuning = tune(params, training, positive)
        return self._install(core, positive)._install_tuning(tuning)

    def _install_tuning(self, tuning: Tuning) -> Self:
        self.tuning_, self._decision = tuning, tuning.decision
        self._held_out_cache = [tuning.held_out]
        self.cv_results_ = tuning.table.as_cv_results()
        self.best_index_, self.scoring_ = tuning.chosen, tuning.scoring
        self.best_params_ = dict(self.cv_results_["params"][tuning.chosen])
        self.best_score_ = float(self.cv_results_[f"mean_test_{tuning.scoring}"][tuning.chosen])
        self.n_splits_ = tuning.folds.count
        self.time_check_ = tuning.time_check
        if self._core.training.y.labels is not None:
            self.threshold_ = tuning.decision.cutoff
        return self

    def summary(self) -> Text:
        """As caret's: the data, preprocessing, resampling, each candidate, and the choice."""
        blocks: list[Block] = [*super().summary().blocks, ""]
        labels = list(self._core.training.y.labels or ())
        blocks += describe_tuning(self.tuning_, len(labels))
        if not self._decision.is_plain:
            rule = decision_rule(
                self._decision, self._core.training.y.classes.tolist(), self._positive
            )
            plain = self._evaluate_held_out(Decision())
            blocks += ["", *describe_decision(plain, self.evaluate_held_out(), rule)]
        return Text(blocks)


class KNNClassifierCV(TunedEstimator, Classifier):
    """`KNNClassifier`, with k chosen by resampling and then refitted on all rows.

    A list for `n_neighbors`, `metric`, `scale` or `weights` is a grid. The default grid of k is
    1-10, 15, 20, 30, 50, 75 and 100, and goes on upward while that helps.

    Parameters
    ----------
    cv : None for 10 stratified folds, 5 times; a number of folds; a share to hold out; "loo";
        "bootstrap"; "time"; a scikit-learn splitter; or (train, test) pairs of row numbers.
    n_repeats : how many times the folds, the hold-out or the bootstrap are drawn.
    scoring : the score that chooses: by default the best ROC AUC among those with a Brier score
        within 10% of the best, or "brier" under leave-one-out.
    select : "best", or "one_se" for the largest k within a standard error of the best.
    threshold : "auto" leaves the majority vote only if it neglects a rare class; None never
        does. A number is the least probability at which the positive class is predicted, and a
        score's name tunes that number for it.
    positive : by default the affirmative of a yes/no pair, or else the rarer class.
    random_state : seeds the folds.
    """

    def __init__(
        self,
        n_neighbors: int | Sequence[int] | None = None,
        *,
        metric: str | Sequence[str] = "auto",
        p: float = 2,
        scale: str | Sequence[str | None] | None = "auto",
        weights: str | Sequence[str] = "uniform",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        tie_tolerance: float = 1e-4,
        cv: Any = None,
        n_repeats: int | None = None,
        scoring: str | None = None,
        select: str = "best",
        threshold: float | str | None = "auto",
        positive: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())


class KNNRegressorCV(TunedEstimator, Regressor):
    """`KNNRegressor`, with k chosen by resampling and then refitted on all rows.

    The parameters are those of `KNNClassifierCV`. Folds are stratified by quantiles of the
    target, and `scoring` is "rmse" by default.
    """

    def __init__(
        self,
        n_neighbors: int | Sequence[int] | None = None,
        *,
        metric: str | Sequence[str] = "auto",
        p: float = 2,
        scale: str | Sequence[str | None] | None = "auto",
        weights: str | Sequence[str] = "uniform",
        aggregate: str = "mean",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        tie_tolerance: float = 1e-4,
        cv: Any = None,
        n_repeats: int | None = None,
        scoring: str | None = None,
        select: str = "best",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
