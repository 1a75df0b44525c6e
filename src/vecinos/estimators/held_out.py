"""Predictions of training rows by models that have not seen them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from vecinos.estimators.core import Core
from vecinos.estimators.sampling import rows_to_score
from vecinos.features.notices import report_groups
from vecinos.features.training import Training
from vecinos.resampling.folds import Folds
from vecinos.resampling.schemes import FOLDS, own_folds
from vecinos.stats.scores import ClassPredictions, ValuePredictions


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Training rows, each predicted once by a model that had not seen it."""

    rows: np.ndarray
    estimates: np.ndarray
    winners: np.ndarray
    forward: bool = False  # that model had seen only earlier rows

    @classmethod
    def joined(cls, folds: list["HeldOut"]) -> "HeldOut":
        """In the order of the rows, each with its first prediction."""
        rows, estimates, winners = (
            np.concatenate([getattr(fold, part) for fold in folds])
            for part in ("rows", "estimates", "winners")
        )
        rows, first = np.unique(rows, return_index=True)
        return cls(rows, estimates[first], winners[first], folds[0].forward)

    def beside_the_truth(
        self, training: Training, positive: int
    ) -> ClassPredictions | ValuePredictions:
        truth, weights = training.y.values[self.rows], training.weights_of(self.rows)
        if training.y.labels is None:
            return ValuePredictions(truth, self.estimates[:, 0], weights)
        return ClassPredictions(truth, self.winners, self.estimates.T, positive, weights)


def refitting(core: Core, folds: Folds, scored: np.ndarray, threads: int) -> Iterator[HeldOut]:
    """For each fold that holds out some of the `scored` rows, their predictions."""
    for train, test in folds:
        if len(rows := test[np.isin(test, scored, kind="table")]):
            fitted = core.refitted(core.training.take(train), threads)
            yield HeldOut(rows, *fitted.predict(core.values[rows], threads), folds.forward)


def held_out_without_folds(core: Core, threads: int) -> HeldOut:
    """Each row left out in turn or, where rows belong together, a tenth of them at a time."""
    training = core.grouped_training
    if training.groups is None:
        rows, predictions = core.leave_one_out(threads)
        return HeldOut(rows, *predictions)
    report_groups(training.groups, kept_together=True)
    folds = own_folds(FOLDS, training)
    return HeldOut.joined(list(refitting(core, folds, rows_to_score(training.y), threads)))
