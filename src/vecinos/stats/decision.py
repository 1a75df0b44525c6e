"""Turning shares of the vote into a class, when the plain majority would ignore a rare one."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from vecinos.stats.counts import Counts, effective_rows
from vecinos.stats.curves import Ranked
from vecinos.stats.scores import CLASS_SCORES, ClassPredictions

_ROUNDING = 1e-12
_POWERS = (0.25, 0.5, 0.75, 1.0)
_MOST_ACCURACY_LOST = 0.02
_STANDARD_ERRORS = 3.5  # high, since the candidate was itself chosen for its AUC


@dataclass(frozen=True)
class Decision:
    """A cut-off on the positive class's share, a boost for each class's share, or neither."""

    cutoff: float | None = None
    boosts: tuple[float, ...] | None = None

    @property
    def is_plain(self) -> bool:
        return self.cutoff is None and self.boosts is None

    def apply(self, shares: np.ndarray, winners: np.ndarray, positive: int) -> np.ndarray:
        """`shares` is (rows, classes), and `winners` the plain vote's."""
        if self.cutoff is not None:
            return np.where(shares[:, positive] >= self.cutoff - _ROUNDING, positive, 1 - positive)
        if self.boosts is None:
            return winners
        boosted = shares * self.boosts
        leading = boosted >= boosted.max(axis=1, keepdims=True) * (1 - _ROUNDING)
        return np.where(leading[np.arange(len(winners)), winners], winners, leading.argmax(axis=1))


def neglected_classes(held_out: ClassPredictions) -> np.ndarray:
    """Rare is under two thirds of an even share (a third, of two classes); neglected is under
    half found."""
    counts = held_out.counts
    rare = 3 * held_out.classes * counts.actual < 2 * counts.rows
    return np.flatnonzero(rare & (2 * counts.hits < counts.actual))


def cautious_decision(held_out: ClassPredictions, groups: np.ndarray) -> Decision:
    """The best balanced accuracy that costs little accuracy, if a rare class needs it."""
    if not any(_is_told_apart(held_out, at, groups) for at in neglected_classes(held_out)):
        return Decision()
    counts = held_out.counts
    baseline = counts.actual.max() / counts.actual.sum()
    least = max(baseline, counts.accuracy() - _MOST_ACCURACY_LOST)
    return best_decision(held_out, "balanced_accuracy", least - _ROUNDING)


def _is_told_apart(held_out: ClassPredictions, at: int, groups: np.ndarray) -> bool:
    """Whether a class's AUC is clearly above a half. The rows of a group count as one."""
    events = held_out.truth == at
    weights = np.ones(len(events)) if held_out.weights is None else held_out.weights
    sizes = [effective_rows(np.bincount(groups[side], weights[side])) for side in (events, ~events)]
    luck = np.sqrt((sum(sizes) + 1) / (12 * np.prod(sizes)))
    auc = Ranked(events, held_out.shares[at], held_out.weights).auc()
    return bool(auc > min(0.5 + _STANDARD_ERRORS * luck, 1 - _ROUNDING))


def best_decision(held_out: ClassPredictions, score: str, least_accuracy: float = 0) -> Decision:
    """The decision with the best held-out score; the plain vote, unless one beats it."""
    plain = np.nan_to_num(CLASS_SCORES[score].compute(held_out), nan=-np.inf)
    search = _best_cutoff if held_out.classes == 2 else _best_boosts
    best, decision = search(held_out, score, least_accuracy)
    return decision if best > plain + _ROUNDING else Decision()


class _Cut(NamedTuple):
    """What a score needs of the predictions at each of many cut-offs. Class 0 is positive."""

    counts: Counts

    def over_classes(self, by_class: np.ndarray) -> np.ndarray:
        return by_class[..., 0]


def _best_cutoff(
    held_out: ClassPredictions, score: str, least_accuracy: float
) -> tuple[float, Decision]:
    events = held_out.truth == held_out.positive
    shares, called, found = Ranked(
        events, held_out.shares[held_out.positive], held_out.weights
    ).cuts()
    if len(shares) < 2:
        return -np.inf, Decision()
    called, found, rows, total = called[:-1], found[:-1], called[-1], found[-1]
    hits = np.column_stack([found, rows - total - (called - found)])
    counts = Counts(
        hits, np.column_stack([called, rows - called]), np.array([[total, rows - total]])
    )
    scores = np.nan_to_num(CLASS_SCORES[score].compute(_Cut(counts)), nan=-np.inf)
    scores[counts.accuracy() < least_accuracy] = -np.inf
    best = np.flatnonzero(scores >= scores.max() - _ROUNDING)
    chosen = best[len(best) // 2]
    return scores[chosen], Decision(cutoff=float(shares[chosen : chosen + 2].mean()))


def _best_boosts(
    held_out: ClassPredictions, score: str, least_accuracy: float
) -> tuple[float, Decision]:
    """One power of the classes' rarity: a boost of its own for each would overfit rare ones."""
    sizes, tried = held_out.counts.actual, [(-np.inf, Decision())]
    sizes = np.where(sizes > 0, sizes, sizes.sum() / len(held_out.truth))
    for power in _POWERS:
        decision = Decision(boosts=tuple(((sizes.max() / sizes) ** power).tolist()))
        winners = decision.apply(held_out.shares.T, held_out.winners, held_out.positive)
        decided = replace(held_out, winners=winners)
        if decided.counts.accuracy() >= least_accuracy:
            tried.append(
                (float(np.nan_to_num(CLASS_SCORES[score].compute(decided), nan=-1)), decision)
            )
    return max(tried, key=lambda pair: pair[0])
