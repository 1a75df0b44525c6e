"""The confusion matrix, with every statistic of caret's confusionMatrix."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from vecinos.display import Block, Shown, Table, Text, figure
from vecinos.stats.counts import Counts, effective_rows

_MOST_CLASSES_DRAWN = 30
_BY_CLASS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "pos_pred_value": "Pos Pred Value",
    "neg_pred_value": "Neg Pred Value",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "prevalence": "Prevalence",
    "detection_rate": "Detection Rate",
    "detection_prevalence": "Detection Prevalence",
    "balanced_accuracy": "Balanced Accuracy",
}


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
        winners: np.ndarray,
        labels: list[Any],
        positive: int,
        weights: np.ndarray | None = None,
    ) -> "ConfusionMatrix":
        """From positions in `labels`. Of two classes, the positive one is listed first."""
        size = len(labels)
        counts = np.bincount(winners * size + truth, weights, minlength=size**2).reshape(size, size)
        effective = None if weights is None else effective_rows(weights)
        if size != 2:
            return cls(labels, counts, None, effective)
        order = [positive, 1 - positive]
        return cls(
            [labels[at] for at in order], counts[order][:, order], labels[positive], effective
        )

    @property
    def _evidence(self) -> np.ndarray:
        """The counts that tests are made on: large weights are not more rows."""
        return self.counts * (self.n_effective / self.counts.sum() if self.n_effective else 1.0)

    @property
    def _totals(self) -> Counts:
        counts = self._evidence
        return Counts(counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0))

    def overall(self) -> dict[str, float]:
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

    def text(self) -> Text:
        overall = {name: figure(value) for name, value in self.overall().items()}
        lines = [
            ["Accuracy", overall["accuracy"]],
            ["95% CI", f"({overall['accuracy_lower']}, {overall['accuracy_upper']})"],
            ["No Information Rate", overall["no_information_rate"]],
            ["P-Value [Acc > NIR]", overall["accuracy_p_value"]],
            ["Kappa", overall["kappa"]],
            ["McNemar's Test P-Value", overall["mcnemar_p_value"]],
        ]
        by_class = self.by_class()
        if len(self.labels) != 2:
            return Text([self._grid(), "", Table(None, lines, 2), "", *_class_tables(by_class)])
        lines += [[_BY_CLASS[name], figure(v)] for name, v in by_class[self.positive].items()]
        return Text([self._grid(), "", Table(None, [*lines, ["Positive class", self.positive]], 2)])

    def _grid(self) -> Block:
        if len(self.labels) > _MOST_CLASSES_DRAWN:
            return (
                f"{len(self.labels):,} classes are too many to draw; their counts are in the data."
            )
        header, names = self.labels, self.labels
        if sum(len(str(label)) + 2 for label in self.labels) > 70:
            header = [f"({at})" for at in range(1, len(names) + 1)]
            names = [f"{number} {label}" for number, label in zip(header, names, strict=True)]
        rows = [
            [name, *map(count_text, line)]
            for name, line in zip(names, self.counts.tolist(), strict=True)
        ]
        return Table(["Predicted \\ Actual", *header], rows)


def count_text(count: float, thousands: str = "") -> str:
    """Of rows, or of their weights."""
    return f"{count:{thousands}.0f}" if count % 1 == 0 or count >= 1000 else f"{count:.4g}"


def _class_tables(by_class: dict[Any, dict[str, float]]) -> list[Block]:
    """Classes across, as caret has them, unless there are too many to fit."""
    if sum(max(len(str(label)), 6) + 2 for label in by_class) <= 70:
        rows = [
            [title, *(figure(figures[name]) for figures in by_class.values())]
            for name, title in _BY_CLASS.items()
        ]
        return [Table(["By class", *by_class], rows)]
    short = {
        **{"sensitivity": "Sens", "specificity": "Spec", "pos_pred_value": "PPV"},
        **{"neg_pred_value": "NPV", "f1": "F1", "prevalence": "Prev", "detection_rate": "Det Rate"},
        **{"detection_prevalence": "Det Prev", "balanced_accuracy": "Bal Acc"},
    }
    rows = [[label, *(figure(line[name]) for name in short)] for label, line in by_class.items()]
    return [Table(["Class", *short.values()], rows)]
