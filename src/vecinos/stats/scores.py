"""The scores by name. Each takes predictions with the rows on the last axis, so one call scores
every fold and every k."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from vecinos.stats.counts import Counts, defined_mean, ratio, row_mean
from vecinos.stats.curves import Ranked

_LEAST_SHARE = 1e-15  # in the log-loss, as in caret


@dataclass(frozen=True)
class ClassPredictions:
    """With two classes a score is the positive class's; with more, the mean over the classes."""

    truth: np.ndarray  # (..., rows)
    winners: np.ndarray  # (..., rows)
    shares: np.ndarray  # (..., classes, rows)
    positive: int
    weights: np.ndarray | None = None  # (..., rows)

    @property
    def classes(self) -> int:
        return self.shares.shape[-2]

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.truth, self.winners, self.classes, self.weights)

    def over_classes(self, by_class: np.ndarray) -> np.ndarray:
        return by_class[..., self.positive] if self.classes == 2 else defined_mean(by_class)

    @cached_property
    def ranked(self) -> Ranked:
        scored = [self.positive] if self.classes == 2 else list(range(self.classes))
        events = self.truth[..., None, :] == np.array(scored)[:, None]
        weights = None if self.weights is None else self.weights[..., None, :]
        return Ranked(events, self.shares[..., scored, :], weights)

    def brier(self) -> np.ndarray:
        errors = self.ranked.shares - self.ranked.events
        return row_mean(np.einsum("...cr,...cr->...r", errors, errors), self.weights)

    def log_loss(self) -> np.ndarray:
        given = np.take_along_axis(self.shares, self.truth[..., None, :], axis=-2)[..., 0, :]
        return -row_mean(np.log(np.maximum(given, _LEAST_SHARE)), self.weights)


@dataclass(frozen=True)
class ValuePredictions:
    truth: np.ndarray
    predicted: np.ndarray
    weights: np.ndarray | None = None

    @cached_property
    def errors(self) -> np.ndarray:
        return self.predicted - self.truth

    def mean(self, values: np.ndarray) -> np.ndarray:
        return row_mean(values, self.weights)

    def r2(self) -> np.ndarray:
        varies = np.ptp(self.truth, axis=-1) > 0
        variance = self.mean(np.square(self.truth - self.mean(self.truth)[..., None]))
        return 1 - ratio(self.mean(np.square(self.errors)), variance * varies)


class Score(NamedTuple):
    label: str
    compute: Callable[[Any], np.ndarray]
    direction: int = 1  # -1 where less is better
    from_labels: bool = False  # so that a cut-off changes it


def _by_class(label: str, statistic: Callable[[Counts], np.ndarray]) -> Score:
    return Score(label, lambda p: p.over_classes(statistic(p.counts)), from_labels=True)


def _overall(label: str, statistic: Callable[[Counts], np.ndarray]) -> Score:
    return Score(label, lambda p: statistic(p.counts), from_labels=True)


CLASS_SCORES = {
    "roc_auc": Score("ROC AUC", lambda p: defined_mean(p.ranked.auc())),
    "average_precision": Score(
        "Avg precision", lambda p: defined_mean(p.ranked.average_precision())
    ),
    "sensitivity": _by_class("Sensitivity", Counts.sensitivity),
    "specificity": _by_class("Specificity", Counts.specificity),
    "ppv": _by_class("PPV", Counts.ppv),
    "npv": _by_class("NPV", Counts.npv),
    "f1": _by_class("F1", Counts.f1),
    "accuracy": _overall("Accuracy", Counts.accuracy),
    "balanced_accuracy": _overall("Balanced accuracy", Counts.balanced_accuracy),
    "kappa": _overall("Kappa", Counts.kappa),
    "log_loss": Score("Log-loss", ClassPredictions.log_loss, direction=-1),
    "brier": Score("Brier", ClassPredictions.brier, direction=-1),
}
VALUE_SCORES = {
    "rmse": Score("RMSE", lambda p: np.sqrt(p.mean(np.square(p.errors))), direction=-1),
    "mae": Score("MAE", lambda p: p.mean(abs(p.errors)), direction=-1),
    "r2": Score("R²", ValuePredictions.r2),
}
SCORES = CLASS_SCORES | VALUE_SCORES


def all_scores(predictions: ClassPredictions | ValuePredictions) -> dict[str, np.ndarray]:
    scores = CLASS_SCORES if isinstance(predictions, ClassPredictions) else VALUE_SCORES
    return {name: score.compute(predictions) for name, score in scores.items()}
