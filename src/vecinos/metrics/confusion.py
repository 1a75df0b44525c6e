"""The confusion matrix, with every statistic of caret's confusionMatrix."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from vecinos.display import Shown
from vecinos.metrics.counts import Counts, effective_rows

_BY_CLASS = (
    *("sensitivity", "specificity", "pos_pred_value", "neg_pred_value", "precision", "recall"),
    *("f1", "prevalence", "detection_rate", "detection_prevalence", "balanced_accuracy"),
)


@dataclass(frozen=True, repr=False, eq=False)
class ConfusionMatrix(Shown):
    """`counts[predicted, actual]`, as caret lays it out: the transpose of scikit-learn's."""

    labels: list[Any]
    counts: np.ndarray
    positive: Any = None  # with two classes
    n_effective: float | None = None  # where the counts are sums of weights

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
        """From positions in `labels`. Of two classes, the positive one is listed first, and more
        are listed in `order`."""
        size = len(labels)
        counts = np.bincount(predicted * size + truth, weights, minlength=size**2).reshape(
            size, size
        )
        effective = None if weights is None else effective_rows(weights)
        order = [positive, 1 - positive] if size == 2 else order or list(range(size))
        listed, marked = [labels[at] for at in order], labels[positive] if size == 2 else None
        return cls(listed, counts[np.ix_(order, order)], marked, effective)

    @property
    def _evidence(self) -> np.ndarray:
        """The counts that tests are made on: large weights are not more rows."""
        return self.counts * (self.n_effective / self.counts.sum() if self.n_effective else 1.0)

    @property
    def _totals(self) -> Counts:
        counts = self._evidence
        return Counts(counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0))

    def overall(self) -> dict[str, float]:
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
        """As R: corrected for continuity with two classes, and Bowker's test with more."""
        from scipy import special

        upper = np.triu_indices(len(self.labels), 1)
        above, below = self._evidence[upper], self._evidence.T[upper]
        if not len(above) or (above + below == 0).any():
            return math.nan
        gaps = abs(above - below) - (len(above) == 1 and above[0] != below[0])
        return float(special.chdtrc(len(above), (gaps**2 / (above + below)).sum()))

    def by_class(self) -> dict[Any, dict[str, float]]:
        totals = self._totals
        sensitivity, specificity = totals.sensitivity(), totals.specificity()
        columns = (
            *(sensitivity, specificity, totals.ppv(), totals.npv(), totals.ppv(), sensitivity),
            np.where(totals.hits > 0, totals.f1(), np.nan),  # caret's 2PR / (P + R) needs a hit
            *(count / totals.rows for count in (totals.actual, totals.hits, totals.predicted)),
            (sensitivity + specificity) / 2,
        )
        lines = np.column_stack(columns).tolist()
        return {
            label: dict(zip(_BY_CLASS, line, strict=True))
            for label, line in zip(self.labels, lines, strict=True)
        }

    def to_dict(self) -> dict[str, Any]:
        """With two classes, the positive class's figures stand at the top level too."""
        by_class = self.by_class()
        own = by_class[self.positive] if len(self.labels) == 2 else {}
        return {
            "labels": self.labels,
            "counts": self.counts.tolist(),
            "positive": self.positive,
            **self.overall(),
            **own,
            **({"ppv": own["pos_pred_value"], "npv": own["neg_pred_value"]} if own else {}),
            "by_class": by_class,
        }
