"""The confusion matrix, with every statistic of caret's confusionMatrix."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecinos.display import Shown, plain_data
from vecinos.metrics.counts import Counts, effective_rows

_SHORT_NAMES = {"ppv": "pos_pred_value", "npv": "neg_pred_value"}


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionMatrix(Shown):
    """A table of `counts[predicted, actual]`, as in caret. scikit-learn's is its transpose."""

    labels: list[Any]
    counts: np.ndarray
    positive: Any = None  # the positive label, if there are two classes
    n_effective: float | None = None  # the effective sample size, if the counts are weighted

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        predicted: np.ndarray,
        labels: list[Any],
        positive: int,
        weights: np.ndarray | None = None,
        order: list[int] | None = None,
    ) -> "ConfusionMatrix":
        """Count true and predicted classes, which are given as positions in `labels`.

        With two classes the positive one is listed first. With more, they are listed in `order`.
        """
        size = len(labels)
        cells = predicted * size + truth
        counts = np.bincount(cells, weights, minlength=size**2).reshape(size, size)
        effective = None if weights is None else effective_rows(weights)
        order = [positive, 1 - positive] if size == 2 else order or list(range(size))
        listed, marked = [labels[at] for at in order], labels[positive] if size == 2 else None
        return cls(listed, counts[np.ix_(order, order)], marked, effective)

    @property
    def _effective_counts(self) -> np.ndarray:
        """The counts scaled to the effective sample size, so that weights cannot inflate a test."""
        return self.counts * (self.n_effective / self.counts.sum() if self.n_effective else 1.0)

    @property
    def _totals(self) -> Counts:
        counts = self._effective_counts
        return Counts(counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0))

    def overall(self) -> dict[str, float]:
        """Return the accuracy with its exact 95% interval, kappa, and caret's two tests."""
        from scipy import special

        totals = self._totals
        rows, right = totals.rows.item(), totals.hits.sum()
        wrong, no_information = max(rows - right, 0), totals.actual.max() / rows
        statistics = {
            "accuracy": totals.accuracy(),
            "accuracy_lower": special.betaincinv(right, wrong + 1, 0.025) if right else 0,
            "accuracy_upper": special.betaincinv(right + 1, wrong, 0.975) if wrong else 1,
            "no_information_rate": no_information,
            "accuracy_p_value": special.betainc(right, wrong + 1, no_information) if right else 1,
            "kappa": totals.kappa(),
            "mcnemar_p_value": self._mcnemar(),
        }
        return {name: float(value) for name, value in statistics.items()}

    def _mcnemar(self) -> float:
        """Return McNemar's p-value as in R: continuity-corrected, or Bowker's for more classes."""
        from scipy import special

        upper = np.triu_indices(len(self.labels), 1)
        above, below = self._effective_counts[upper], self._effective_counts.T[upper]
        if not len(above) or (above + below == 0).any():
            return math.nan
        gaps = abs(above - below) - (len(above) == 1 and above[0] != below[0])
        return float(special.chdtrc(len(above), (gaps**2 / (above + below)).sum()))

    def by_class(self) -> dict[Any, dict[str, float]]:
        """Return caret's statistics for each class against the rest."""
        totals = self._totals
        sensitivity, specificity = totals.sensitivity(), totals.specificity()
        statistics = {
            "sensitivity": sensitivity,
            "specificity": specificity,
            "pos_pred_value": totals.ppv(),
            "neg_pred_value": totals.npv(),
            "precision": totals.ppv(),
            "recall": sensitivity,
            # caret computes F1 as 2PR / (P + R), which is undefined without a true positive.
            "f1": np.where(totals.hits > 0, totals.f1(), np.nan),
            "prevalence": totals.actual / totals.rows,
            "detection_rate": totals.hits / totals.rows,
            "detection_prevalence": totals.predicted / totals.rows,
            "balanced_accuracy": (sensitivity + specificity) / 2,
        }
        return {
            label: {name: float(values[at]) for name, values in statistics.items()}
            for at, label in enumerate(self.labels)
        }

    def to_dict(self) -> dict[str, Any]:
        """Return plain data. Of two classes, the positive one's figures are also at the top."""
        by_class = self.by_class()
        positive = by_class[self.positive] if len(self.labels) == 2 else {}
        data = {
            "labels": self.labels,
            "counts": self.counts.tolist(),
            "positive": self.positive,
            **self.overall(),
            **positive,
            **{short: positive[name] for short, name in _SHORT_NAMES.items() if positive},
            "by_class": by_class,
        }
        return plain_data(data)
