"""Scores from outer folds, each of which learns everything again."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vecinos import progress
from vecinos.auto.core import AutoCore
from vecinos.auto.order import content_order, usable_columns
from vecinos.errors import VecinosError
from vecinos.estimators.core import Predictions
from vecinos.estimators.evaluation import Evaluation
from vecinos.estimators.held_out import HeldOut
from vecinos.estimators.sampling import count_to_score, evenly
from vecinos.estimators.time_check import TimeCheck
from vecinos.features.training import Training
from vecinos.resampling.folds import Folds, splits_by_label
from vecinos.stats.counts import defined_mean
from vecinos.stats.decision import Decision

USUAL_ROWS_HELD_OUT = 20_000
OUTER_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Validation:
    folds: Folds
    scoring: str
    scores: dict[str, np.ndarray]  # by fold; NaN where undefined
    held_out: HeldOut  # each row's first prediction, with the likeliest class as the winner
    decided: np.ndarray  # the classes of those rows under their own fold's cut-off
    time_check: TimeCheck | None = None

    @property
    def score(self) -> float:
        return float(defined_mean(self.scores[self.scoring]))


def decided_evaluation(
    training: Training, held_out: HeldOut, decided: np.ndarray, positive: int
) -> Evaluation:
    target, predictions = training.y, Predictions(held_out.estimates, decided)
    labels = None if target.labels is None else target.classes.tolist()
    truth, weights = target.values[held_out.rows], training.weights_of(held_out.rows)
    return Evaluation.of(truth, predictions, labels, Decision(), positive, weights=weights)


def validate(
    learn: Callable[[Training], AutoCore],
    training: Training,
    folds: Folds,
    scoring: str,
    positive: int,
    threads: int,
) -> Validation:
    is_scored = np.zeros(len(training), bool)
    order, _ = content_order(training, usable_columns(training))
    is_scored[order[evenly(len(training), count_to_score(training.y, USUAL_ROWS_HELD_OUT))]] = True
    results = []
    with progress.task("Scoring outer folds", folds.count) as advance:
        for train, test in folds:
            if len(rows := test[is_scored[test]]):
                core = learn(_without_repeats(training, train))
                found = core.predict(core.setting.used_values(training.values[rows]), threads)
                results.append((rows, *found, core.learned.decision.apply(*found, positive)))
            advance(1)
    rows, estimates, winners, decided = map(np.concatenate, zip(*results, strict=True))
    if folds.is_pooled:
        results = [(rows, estimates, winners, decided)]
    by_fold = [
        decided_evaluation(training, HeldOut(*r[:3]), r[3], positive).scores for r in results
    ]
    scores = {name: np.array([fold[name] for fold in by_fold]) for name in by_fold[0]}
    rows, first = np.unique(rows, return_index=True)
    held_out = HeldOut(rows, estimates[first], winners[first], folds.forward)
    return Validation(folds, scoring, scores, held_out, decided[first])


def own_folds(training: Training) -> Folds:
    """For a model that was given none. They suit a class of any size, and any order of rows."""
    order, _ = content_order(training, usable_columns(training))
    groups = training.groups.codes if training.groups else np.arange(len(training))
    places = np.argsort(np.argsort(np.unique(groups[order], return_index=True)[1]))
    if len(places) < 2:
        raise VecinosError("every row is in the same group, so none can be held out")
    splits = tuple(splits_by_label(places[groups] % OUTER_FOLDS))
    manner = "grouped" if training.groups else "stratified"
    return Folds(f"{manner} {len(splits)}-fold cross-validation", len(training), splits)


def _without_repeats(training: Training, rows: np.ndarray) -> Training:
    """A bootstrap's copies become weights, or each row would be tuned on its own copies."""
    distinct, copies = np.unique(rows, return_counts=True)
    taken = training.take(distinct)
    return taken if copies.max() == 1 else replace(taken, sample_weight=taken.masses * copies)
