"""Scores from outer folds, each of which learns everything again."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from vecinos import progress
from vecinos.auto.core import AutoCore
from vecinos.auto.order import content_order, usable_columns
from vecinos.estimators.core import Predictions
from vecinos.estimators.evaluation import Evaluation
from vecinos.estimators.sampling import count_to_score, evenly
from vecinos.estimators.supervised import HeldOut
from vecinos.features.training import Training
from vecinos.stats.decision import Decision
from vecinos.tuning.folds import Folds, splits_by_label

USUAL_ROWS_HELD_OUT = 20_000
_OWN_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Validation:
    folds: Folds
    scoring: str
    scores: dict[str, np.ndarray]  # by fold; NaN where undefined
    held_out: HeldOut  # each row's first prediction, with the likeliest class as the winner
    decided: np.ndarray  # the classes of those rows under their own fold's cut-off


def decided_evaluation(
    training: Training, held_out: HeldOut, decided: np.ndarray, positive: int
) -> Evaluation:
    target, predictions = training.y, Predictions(held_out.estimates, decided)
    labels = None if target.labels is None else target.classes.tolist()
    return Evaluation.of(target.values[held_out.rows], predictions, labels, Decision(), positive)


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
    with progress.task("Scoring outer folds", len(folds.splits) or folds.rows) as advance:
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
    held_out = HeldOut(rows, estimates[first], winners[first])
    return Validation(folds, scoring, scores, held_out, decided[first])


def own_folds(training: Training) -> Folds:
    """For a model that was given none. They suit a class of any size, and any order of rows."""
    labels = np.empty(len(training), int)
    order, _ = content_order(training, usable_columns(training))
    labels[order] = np.arange(len(training)) % _OWN_FOLDS
    description = f"stratified {_OWN_FOLDS}-fold cross-validation"
    return Folds(description, len(training), tuple(splits_by_label(labels)))


def _without_repeats(training: Training, rows: np.ndarray) -> Training:
    """A bootstrap's copies become weights, or each row would be tuned on its own copies."""
    distinct, copies = np.unique(rows, return_counts=True)
    taken = training.take(distinct)
    return taken if copies.max() == 1 else replace(taken, sample_weight=taken.masses * copies)
