"""Turning shares of the vote into a class, when the plain majority would ignore a rare one."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.stats.counts import Counts
from vecinos.stats.curves import Ranked
from vecinos.stats.scores import CLASS_SCORES, ClassPredictions

_ROUNDING = 1e-12
_POWERS = (0.25, 0.5, 0.75, 1.0)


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


def neglects_a_rare_class(held_out: ClassPredictions) -> bool:
    """Rare is under two thirds of an even share (a third, of two classes); neglected is under
    half found."""
    counts = held_out.counts
    rare = 3 * held_out.classes * counts.actual < 2 * counts.rows
    return bool((rare & (2 * counts.hits < counts.actual)).any())


def best_decision(held_out: ClassPredictions, score: str) -> Decision:
    """The decision with the best held-out score; the plain vote, unless one beats it."""
    plain = np.nan_to_num(CLASS_SCORES[score].compute(held_out), nan=-np.inf)
    best, decision = (_best_cutoff if held_out.classes == 2 else _best_boosts)(held_out, score)
    return decision if best > plain + _ROUNDING else Decision()


class _Cut(NamedTuple):
    """What a score needs of the predictions at each of many cut-offs. Class 0 is positive."""

    counts: Counts

    def over_classes(self, by_class: np.ndarray) -> np.ndarray:
        return by_class[..., 0]


def _best_cutoff(held_out: ClassPredictions, score: str) -> tuple[float, Decision]:
    events = held_out.truth == held_out.positive
    shares, called, found = Ranked(events, held_out.shares[held_out.positive]).cuts()
    if len(shares) < 2:
        return -np.inf, Decision()
    called, found, rows, total = called[:-1], found[:-1], len(events), events.sum()
    hits = np.column_stack([found, rows - total - (called - found)])
    counts = Counts(
        hits, np.column_stack([called, rows - called]), np.array([[total, rows - total]])
    )
    scores = np.nan_to_num(CLASS_SCORES[score].compute(_Cut(counts)), nan=-np.inf)
    best = np.flatnonzero(scores >= scores.max() - _ROUNDING)
    chosen = best[len(best) // 2]
    return scores[chosen], Decision(cutoff=float(shares[chosen : chosen + 2].mean()))


def _best_boosts(held_out: ClassPredictions, score: str) -> tuple[float, Decision]:
    """One power of the classes' rarity: a boost of its own for each would overfit rare ones."""
    sizes, tried = np.maximum(held_out.counts.actual, 1), []
    for power in _POWERS:
        decision = Decision(boosts=tuple(((sizes.max() / sizes) ** power).tolist()))
        winners = decision.apply(held_out.shares.T, held_out.winners, held_out.positive)
        decided = ClassPredictions(held_out.truth, winners, held_out.shares, held_out.positive)
        tried.append((float(np.nan_to_num(CLASS_SCORES[score].compute(decided), nan=-1)), decision))
    return max(tried, key=lambda pair: pair[0])
