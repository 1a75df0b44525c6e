"""Predictions beside the truth."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from vecinos.display import Block, Shown, Table, Text, figure
from vecinos.errors import VecinosError, counted, listing, notice
from vecinos.estimators.core import Core, Predictions
from vecinos.estimators.repeats import Overlap
from vecinos.features.target import Target, find_label
from vecinos.stats.confusion import ConfusionMatrix
from vecinos.stats.decision import Decision
from vecinos.stats.scores import SCORES, ClassPredictions, ValuePredictions, all_scores


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Shown):
    """`labels` are the model's classes, then any others that the truth holds; None for numbers."""

    predictions: ClassPredictions | ValuePredictions
    labels: list[Any] | None
    optimistic: bool = False  # more of the rows are training rows than chance would give
    n_training_rows: int = 0

    @classmethod
    def of(
        cls,
        truth: np.ndarray,
        predicted: Predictions,
        labels: list[Any] | None,
        decision: Decision,
        positive: int,
        overlap: Overlap = Overlap(),  # noqa: B008
        weights: np.ndarray | None = None,
    ) -> "Evaluation":
        if labels is None:
            values = ValuePredictions(truth, predicted.estimates[:, 0], weights)
            return cls(values, None, overlap.optimistic, overlap.rows)
        shares = np.pad(
            predicted.estimates.T, ((0, len(labels) - predicted.estimates.shape[1]), (0, 0))
        )
        winners = decision.apply(*predicted, positive)
        classes = ClassPredictions(truth, winners, shares, positive, weights)
        return cls(classes, labels, overlap.optimistic, overlap.rows)

    @property
    def n_rows(self) -> int:
        return len(self.predictions.truth)

    @cached_property
    def scores(self) -> dict[str, float]:
        return {name: float(score) for name, score in all_scores(self.predictions).items()}

    @cached_property
    def confusion(self) -> ConfusionMatrix | None:
        found = self.predictions
        if isinstance(found, ValuePredictions):
            return None
        return ConfusionMatrix.of(
            found.truth, found.winners, self.labels or [], found.positive, found.weights
        )

    def to_dict(self) -> dict[str, Any]:
        matrix = {"confusion_matrix": self.confusion.to_dict()} if self.confusion else {}
        return {
            "n_rows": self.n_rows,
            "optimistic": self.optimistic,
            "n_training_rows": self.n_training_rows,
            **self.scores,
            **matrix,
        }

    def blocks(self) -> list[Block]:
        lines = [
            [SCORES[n].label, figure(v)]
            for n, v in self.scores.items()
            if not SCORES[n].from_labels
        ]
        matrix = [*self.confusion.text().blocks, ""] if self.confusion else []
        return [*matrix, Table(None, lines, left=2)]

    def text(self) -> Text:
        heading = f"Scores on {counted(self.n_rows, 'row')}"
        if self.optimistic:
            some = (
                "these"
                if self.n_training_rows == self.n_rows
                else f"{self.n_training_rows:,} of them"
            )
            heading += f": optimistic, since {some} are training rows and each votes for itself"
        return Text([heading, "", *self.blocks()])


def known_truth(core: Core, target: Target) -> tuple[np.ndarray, np.ndarray, list[Any] | None]:
    """The rows that have a target, that target in the model's terms, and the labels."""
    target = target.without_code(core.training.y.missing_code)
    rows = np.flatnonzero(~target.blank)
    if not len(rows):
        raise VecinosError(f"there is nothing to score: no row has a value for {target.called}")
    if len(rows) < len(target.values):
        notice(
            f"left out {counted(len(target.values) - len(rows), 'row')} with no value for "
            f"{target.called}"
        )
    target, trained = target.take(rows), core.training.y
    if target.labels is None:
        return rows, target.values, None
    found = [find_label(label, trained.labels or ()) for label in target.labels]
    new = [label for label, at in zip(target.labels, found, strict=True) if at is None]
    labels = trained.classes.tolist()
    if len(new) == len(found):
        raise VecinosError(
            f"{target.called} holds {listing(new)}, and none of the model's classes: "
            f"{listing(labels)}"
        )
    if new:
        notice(
            f"{target.called} holds classes that the model never saw, and cannot predict: "
            f"{listing(new)}"
        )
    codes = [
        len(labels) + new.index(label) if at is None else at
        for label, at in zip(target.labels, found, strict=True)
    ]
    return rows, np.array(codes)[target.values], labels + new


def evaluate(
    core: Core, decision: Decision, positive: int, queries: np.ndarray, target: Target, threads: int
) -> Evaluation:
    rows, truth, labels = known_truth(core, target)
    queries = queries[rows]
    overlap = core.overlap(queries, truth)
    return Evaluation.of(truth, core.predict(queries, threads), labels, decision, positive, overlap)
