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

_LEAST_PROBABILITY = 1e-15  # in the log-loss, as in caret


class Score(NamedTuple):
    """`compute` reduces the rows' axis and keeps those before it; `p.mean` allows for weights."""

    label: str
    compute: Callable[[Predictions], np.ndarray]
    direction: int = 1  # -1 where less is better
    # Set for a score of the predicted classes alone, which a cut-off can then be tuned for.
    of_counts: Callable[[Counts], np.ndarray] | None = None

    @property
    def better(self) -> str:
        return N_("higher is better") if self.direction > 0 else N_("lower is better")


def _by_class(label: str, statistic: Callable[[Counts], np.ndarray]) -> Score:
    """From a statistic with a value for each class."""
    return Score(label, lambda p: p.over_classes(statistic(p.counts)), of_counts=statistic)


def _overall(label: str, statistic: Callable[[Counts], np.ndarray]) -> Score:
    return Score(label, lambda p: statistic(p.counts), of_counts=statistic)


def _log_loss(p: Predictions) -> np.ndarray:
    return -p.mean(np.log(np.maximum(p.true_proba, _LEAST_PROBABILITY)))


def _r2(p: Predictions) -> np.ndarray:
    variance = p.mean(np.square(p.y - p.mean(p.y)[..., None]))
    return 1 - ratio(p.mean(np.square(p.errors)), variance * (np.ptp(p.y, axis=-1) > 0))


def _mape(p: Predictions) -> np.ndarray:
    """As a share. An error is no share of zero, so rows whose truth is zero are left out."""
    counts = p.y != 0
    return ratio(p.mean(abs(p.errors) * counts / np.where(counts, abs(p.y), 1)), p.mean(counts))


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
# Of two classes, ours score the positive one alone, and so are other scores than these.
_MULTICLASS_SYNONYMS = {"f1_macro": "f1", "precision_macro": "ppv"}


def score_name(given: Any, n_classes: int) -> Any:
    """Our name for one of scikit-learn's scorers. Anything else is given back."""
    synonyms = _SYNONYMS | (_MULTICLASS_SYNONYMS if n_classes > 2 else {})
    return synonyms.get(given, given) if isinstance(given, str) else given


def scores_for(has_classes: bool) -> dict[str, Score]:
    return CLASSIFICATION_SCORES if has_classes else REGRESSION_SCORES


def all_scores(predictions: Predictions) -> dict[str, np.ndarray]:
    scores = scores_for(predictions.classes is not None)
    return {name: score.compute(predictions) for name, score in scores.items()}
