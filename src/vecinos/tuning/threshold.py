"""From the `threshold` parameter to the rule that turns shares into a class."""

from numbers import Real
from typing import Any

import numpy as np

from vecinos.errors import VecinosError, check_choice, counted, listing, notice, spelled
from vecinos.estimators.description import decision_rule
from vecinos.estimators.held_out import HeldOut
from vecinos.features.training import Training
from vecinos.stats.decision import Decision, best_decision, cautious_decision, neglected_classes
from vecinos.stats.scores import CLASS_SCORES, ClassPredictions

THRESHOLD_SCORES = [name for name, score in CLASS_SCORES.items() if score.from_labels]


def check_threshold(threshold: Any, training: Training) -> None:
    if not isinstance(threshold, Real):
        check_choice("threshold", threshold, ["auto", None, *THRESHOLD_SCORES])
    elif not 0 < float(threshold) <= 1:
        raise VecinosError(
            f"the threshold must be a probability above 0 and at most 1; got {threshold!r}"
        )
    elif len(training.y.labels or ()) != 2:
        classes = counted(len(training.y.labels or ()), "class", "classes")
        raise VecinosError(
            f"a threshold given as a number needs two classes, and {training.y.called} has "
            f"{classes}"
        )


def decide(threshold: Any, training: Training, held_out: HeldOut, positive: int) -> Decision:
    if threshold is None:
        return Decision()
    if isinstance(threshold, Real):
        return Decision(cutoff=float(threshold))
    predictions = held_out.beside_the_truth(training, positive)
    assert isinstance(predictions, ClassPredictions)
    if threshold != "auto":
        return best_decision(predictions, threshold)
    groups = training.groups.codes if training.groups else np.arange(len(training))
    return cautious_decision(predictions, groups[held_out.rows])


def report_decision(
    threshold: Any, decision: Decision, training: Training, held_out: HeldOut, positive: int
) -> None:
    """Say what `threshold="auto"` came to."""
    if threshold != "auto":
        return
    predictions, labels = held_out.beside_the_truth(training, positive), training.y.classes.tolist()
    assert isinstance(predictions, ClassPredictions)
    neglected = neglected_classes(predictions)
    if not decision.is_plain:
        notice(
            f"the majority vote misses most of {listing(labels[at] for at in neglected)}, so the "
            f"model predicts {decision_rule(decision, labels, positive)}; to keep the majority, "
            f"pass {spelled('threshold=None', '--threshold none')}"
        )
    elif never := [labels[at] for at in neglected if not predictions.counts.predicted[at]]:
        option = spelled("threshold='balanced_accuracy'", "--threshold balanced_accuracy")
        notice(
            f"the model never predicts {listing(never)} for a held-out row, and no other rule "
            f"finds it without a loss of accuracy; to accept that loss, pass {option}"
        )
