"""From probabilities to a class, where the plain majority would ignore a rare one."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from vecinos.data.schema import Target
from vecinos.engine.search.neighbors import ROUNDING
from vecinos.errors import VecinosError, check_choice
from vecinos.metrics.counts import Counts, effective_rows
from vecinos.metrics.curves import Ranked
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import CLASSIFICATION_SCORES
from vecinos.notices import Notice, record
from vecinos.phrase import Nn_

_POWERS = (0.25, 0.5, 0.75, 1.0)
_MOST_ACCURACY_LOST = 0.02
_STANDARD_ERRORS = 3.5  # This is high, since the candidate was itself chosen for its AUC.


@dataclass(frozen=True)
class Decision:
    """A cut-off for the positive class, a factor for each class's probability, or neither."""

    cutoff: float | None = None
    boosts: tuple[float, ...] | None = None

    @property
    def is_plain(self) -> bool:
        return self.cutoff is None and self.boosts is None

    def apply(self, voted: Predictions) -> Predictions:
        """Return the predictions with the plain vote's classes replaced by the decided ones."""
        proba, positive, plain = voted.estimates, voted.positive, voted.predicted
        if self.cutoff is not None:
            classes = np.where(proba[:, positive] >= self.cutoff - ROUNDING, positive, 1 - positive)
            return replace(voted, classes=np.where(plain < 0, plain, classes))
        if self.boosts is None:
            return voted
        boosted = proba * self.boosts
        leading = boosted >= boosted.max(axis=1, keepdims=True) * (1 - ROUNDING)
        stays = leading[np.arange(len(plain)), plain] | (plain < 0)
        return replace(voted, classes=np.where(stays, plain, leading.argmax(axis=1)))


def check_threshold(threshold: Any, target: Target) -> None:
    if not isinstance(threshold, Real):
        tunable = [name for name, score in CLASSIFICATION_SCORES.items() if score.of_counts]
        check_choice("threshold", threshold, ["auto", None, *tunable])
    elif not 0 < float(threshold) <= 1:
        raise VecinosError(
            "the threshold must be a probability above 0 and at most 1; got {threshold!r}",
            threshold=threshold,
        )
    elif target.n_outputs != 2:
        n = target.n_outputs
        raise VecinosError(
            Nn_(
                "a threshold given as a number needs two classes, and {target} has {n:,} class",
                "a threshold given as a number needs two classes, and {target} has {n:,} classes",
                n,
                target=target.called,
            )
        )


def decide(threshold: Any, held_out: Predictions) -> Decision:
    """Return the decision that the `threshold` option asks for.

    "auto" keeps the plain vote unless it neglects a rare class that can be predicted. It then
    maximises the balanced accuracy, among the decisions that cost little accuracy.
    """
    if threshold is None:
        return Decision()
    if isinstance(threshold, Real):
        return Decision(cutoff=float(threshold))
    if threshold != "auto":
        return _best_decision(held_out, threshold, 0.0)
    if not any(is_better_than_chance(held_out, at) for at in neglected_classes(held_out)):
        return Decision()
    counts = held_out.counts
    baseline = counts.actual.max() / counts.actual.sum()
    least = max(baseline, counts.accuracy() - _MOST_ACCURACY_LOST)
    return _best_decision(held_out, "balanced_accuracy", least - ROUNDING)


def report_decision(
    threshold: Any, decision: Decision, held_out: Predictions, target: Target
) -> None:
    """Record a notice if `threshold="auto"` changed the vote, given the votes that it chose on."""
    if threshold != "auto" or decision.is_plain:
        return
    labels = target.classes.tolist()
    details: dict[str, Any] = {"missed": [labels[at] for at in neglected_classes(held_out)]}
    if decision.cutoff is not None:
        details |= {"label": labels[target.positive], "cutoff": decision.cutoff}
    kind = "classes_boosted" if decision.cutoff is None else "cutoff_moved"
    record(Notice(kind, "changed", details=details, remedy={"threshold": None}))


def report_missed(
    threshold: Any,
    decision: Decision,
    held_out: Predictions,
    target: Target,
    chosen_on: Predictions | None = None,
) -> None:
    """Record a notice if `threshold="auto"` finds under half as much of a class as it could.

    A changed vote would otherwise pass for a cure, and an unchanged one for having no fault.
    `chosen_on` are the votes on which a decision is chosen, if they are not those that are scored.
    """
    if threshold != "auto":
        return
    decided = decision.apply(held_out)
    if not len(neglected := neglected_classes(decided)):
        return
    labels, remedy = target.classes.tolist(), {"threshold": "balanced_accuracy"}
    if decision.is_plain:
        if never := [labels[at] for at in neglected if not held_out.counts.predicted[at]]:
            record(Notice("never_predicted", details={"labels": never}, remedy=remedy))
            return
        neglected = np.array([at for at in neglected if is_better_than_chance(held_out, at)], int)
    best = _best_decision(chosen_on or held_out, "balanced_accuracy", 0.0).apply(held_out)
    found, possible = decided.counts.sensitivity(), best.counts.sensitivity()
    if missed := [at for at in neglected if 2 * found[at] < possible[at]]:
        at = min(missed, key=found.__getitem__)
        details = {"label": labels[at], "found": float(found[at]), "possible": float(possible[at])}
        details["accuracy"] = float(best.counts.accuracy())
        record(Notice("still_missed", details=details, remedy=remedy))


def neglected_classes(held_out: Predictions) -> np.ndarray:
    """Return the rare classes that have under half of their held-out rows predicted correctly.

    A class is rare if it has under two thirds of the rows that an even split would give it.
    """
    counts = held_out.counts
    rare = 3 * held_out.n_outputs * counts.actual < 2 * counts.rows
    return np.flatnonzero(rare & (2 * counts.hits < counts.actual))


def is_better_than_chance(held_out: Predictions, at: int, margin: float = 1) -> bool:
    """Return whether a class's AUC is clearly above 0.5. A group's rows count as one.

    `margin` multiplies the evidence that this takes.
    """
    events = held_out.y == at
    weights = np.ones(len(events)) if held_out.weights is None else held_out.weights
    groups = np.arange(len(events)) if held_out.groups is None else held_out.groups
    sizes = [effective_rows(np.bincount(groups[side], weights[side])) for side in (events, ~events)]
    standard_error = np.sqrt((sum(sizes) + 1) / (12 * np.prod(sizes)))
    auc = Ranked(events, held_out.estimates[:, at], held_out.weights).auc()
    return bool(auc > min(0.5 + margin * _STANDARD_ERRORS * standard_error, 1 - ROUNDING))


def _best_decision(held_out: Predictions, score: str, least_accuracy: float) -> Decision:
    """Return the decision with the best held-out score, or the plain vote if none beats it."""
    plain = np.nan_to_num(CLASSIFICATION_SCORES[score].compute(held_out), nan=-np.inf)
    search = _best_cutoff if held_out.n_outputs == 2 else _best_boosts
    best, decision = search(held_out, score, least_accuracy)
    return decision if best > plain + ROUNDING else Decision()


def _best_cutoff(
    held_out: Predictions, score: str, least_accuracy: float
) -> tuple[float, Decision]:
    positive, statistic = held_out.positive, CLASSIFICATION_SCORES[score].of_counts
    ranked = Ranked(held_out.y == positive, held_out.estimates[:, positive], held_out.weights)
    proba, positives, true_positives = ranked.cuts()
    if len(proba) < 2 or statistic is None:
        return -np.inf, Decision()
    # The counts at every cut-off at once, with the positive class first.
    rows, events = positives[-1], true_positives[-1]
    positives, true_positives = positives[:-1], true_positives[:-1]
    hits = np.column_stack([true_positives, rows - events - (positives - true_positives)])
    predicted = np.column_stack([positives, rows - positives])
    actual = np.array([[events, rows - events]])
    counts = Counts(hits, predicted, actual)
    scores = np.nan_to_num(statistic(counts).reshape(len(hits), -1)[:, 0], nan=-np.inf)
    scores[counts.accuracy() < least_accuracy] = -np.inf
    best = np.flatnonzero(scores >= scores.max() - ROUNDING)
    chosen = best[len(best) // 2]
    return scores[chosen], Decision(cutoff=float(proba[chosen : chosen + 2].mean()))


def _best_boosts(
    held_out: Predictions, score: str, least_accuracy: float
) -> tuple[float, Decision]:
    """Boost every class by the same power of its rarity. Free boosts would overfit rare ones."""
    sizes, tried = held_out.counts.actual, [(-np.inf, Decision())]
    sizes = np.where(sizes > 0, sizes, sizes.sum() / len(held_out))
    for power in _POWERS:
        decision = Decision(boosts=tuple(((sizes.max() / sizes) ** power).tolist()))
        decided = decision.apply(held_out)
        if decided.counts.accuracy() >= least_accuracy:
            found = CLASSIFICATION_SCORES[score].compute(decided)
            tried.append((float(np.nan_to_num(found, nan=-1)), decision))
    return max(tried, key=lambda pair: pair[0])
