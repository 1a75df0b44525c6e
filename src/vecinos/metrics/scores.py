"""The scores by name. To add one, add its line to a table here.

Every result, option and plot follows. A model that was saved without it has NaN for it. A score of
the predicted classes alone is a function of `Counts`, given to `_by_class` or `_overall`.
"""

from collections import ChainMap
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from vecinos.language import N_
from vecinos.metrics.counts import Counts, defined_mean, ratio
from vecinos.metrics.predictions import Predictions

_MIN_PROBABILITY = 1e-15  # The log-loss clips probabilities to this, as caret does.


class Score(NamedTuple):
    """A score. `compute` reduces the axis of the rows, and keeps any axes before it.

    It should average with `Predictions.mean`, which allows for the rows' weights.
    """

    label: str
    compute: Callable[[Predictions], np.ndarray]
    direction: int = 1  # -1 where less is better
    # This is set if the score depends only on the predicted classes. A cut-off can be tuned for it.
    of_counts: Callable[[Counts], np.ndarray] | None = None

    @property
    def better(self) -> str:
        return N_("higher is better") if self.direction > 0 else N_("lower is better")


def _by_class(label: str, statistic: Callable[[Counts], np.ndarray]) -> Score:
    """Make a score from a statistic that has a value for each class."""
    return Score(label, lambda p: p.over_classes(statistic(p.counts)), of_counts=statistic)


def _overall(label: str, statistic: Callable[[Counts], np.ndarray]) -> Score:
    """Make a score from a statistic that has one value for all the classes."""
    return Score(label, lambda p: statistic(p.counts), of_counts=statistic)


def _log_loss(p: Predictions) -> np.ndarray:
    return -p.mean(np.log(np.maximum(p.true_proba, _MIN_PROBABILITY)))


def _r2(p: Predictions) -> np.ndarray:
    if p.variance:
        return 1 - p.mean(np.square(p.errors)) / p.variance
    variance = p.mean(np.square(p.y - p.mean(p.y)[..., None]))
    return 1 - ratio(p.mean(np.square(p.errors)), variance * (np.ptp(p.y, axis=-1) > 0))


def _mape(p: Predictions) -> np.ndarray:
    """Return the mean error as a proportion of the truth, leaving out rows whose truth is 0."""
    nonzero = p.y != 0
    return ratio(p.mean(abs(p.errors) * nonzero / np.where(nonzero, abs(p.y), 1)), p.mean(nonzero))


CLASSIFICATION_SCORES = {
    "roc_auc": Score(N_("ROC AUC"), lambda p: defined_mean(p.ranked.auc())),
    "average_precision": Score(
        N_("Avg precision"), lambda p: defined_mean(p.ranked.average_precision())
    ),
    "sensitivity": _by_class(N_("Sensitivity"), Counts.sensitivity),
    "specificity": _by_class(N_("Specificity"), Counts.specificity),
    "ppv": _by_class(N_("PPV"), Counts.ppv),
    "npv": _by_class(N_("NPV"), Counts.npv),
    "f1": _by_class(N_("F1"), Counts.f1),
    "accuracy": _overall(N_("Accuracy"), Counts.accuracy),
    "balanced_accuracy": _overall(N_("Balanced accuracy"), Counts.balanced_accuracy),
    "kappa": _overall(N_("Kappa"), Counts.kappa),
    "log_loss": Score(N_("Log-loss"), _log_loss, direction=-1),
    "brier": Score(N_("Brier"), lambda p: p.mean(p.squared_errors), direction=-1),
}
REGRESSION_SCORES = {
    "rmse": Score(N_("RMSE"), lambda p: np.sqrt(p.mean(np.square(p.errors))), direction=-1),
    "mae": Score(N_("MAE"), lambda p: p.mean(abs(p.errors)), direction=-1),
    "r2": Score(N_("R²"), _r2),
    "mape": Score(N_("MAPE"), _mape, direction=-1),
}
SCORES = ChainMap(REGRESSION_SCORES, CLASSIFICATION_SCORES)
# scikit-learn's names for scorers, where they differ from ours. An error keeps its own sign.
_SYNONYMS = {
    "neg_brier_score": "brier",
    "neg_log_loss": "log_loss",
    "neg_mean_absolute_error": "mae",
    "neg_mean_squared_error": "rmse",
    "neg_root_mean_squared_error": "rmse",
    "precision": "ppv",
    "recall": "sensitivity",
    "recall_macro": "balanced_accuracy",
    "roc_auc_ovr": "roc_auc",
}
# These match only with three classes or more. With two, ours score the positive class alone.
_MULTICLASS_SYNONYMS = {"f1_macro": "f1", "precision_macro": "ppv"}


def score_name(given: Any, n_classes: int) -> Any:
    """Return our name for one of scikit-learn's scorers. Anything else is returned unchanged."""
    synonyms = _SYNONYMS | (_MULTICLASS_SYNONYMS if n_classes > 2 else {})
    return synonyms.get(given, given) if isinstance(given, str) else given


def scores_for(has_classes: bool) -> dict[str, Score]:
    return CLASSIFICATION_SCORES if has_classes else REGRESSION_SCORES


def all_scores(predictions: Predictions) -> dict[str, np.ndarray]:
    scores = scores_for(predictions.classes is not None)
    return {name: score.compute(predictions) for name, score in scores.items()}
