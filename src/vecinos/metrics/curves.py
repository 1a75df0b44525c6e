"""Statistics of how well probabilities rank the rows of a class above the others.

As in caret, an *event* is a row of the class in question. Many curves are computed at once, one for
each fold, k and class. A *run* is a group of rows that tie in probability, and so one point of a
curve.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecinos.engine.simd.compiler import Floats, Ints, Longs, LongTable, kernel
from vecinos.engine.simd.scalars import at
from vecinos.metrics.counts import ratio, running_totals
from vecinos.metrics.sparse import SparseProba

# Probabilities are rounded to this many bits, so that those that differ only by rounding tie.
_BITS = 40
_STEPS = 2.0**_BITS


@dataclass(frozen=True)
class Ranking:
    """The runs of several curves, end to end. Each curve's runs go by falling probability."""

    shape: tuple[int, ...]  # the shape of the array of curves, and so of each statistic
    curve: np.ndarray  # the curve that each run belongs to
    rows: np.ndarray  # the rows in that curve up to the end of the run, or their weight
    events: np.ndarray  # the events among those rows

    @cached_property
    def _before(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the events that come before each run in its curve."""
        follows = np.append(False, self.curve[1:] == self.curve[:-1])
        return np.roll(self.rows, 1) * follows, np.roll(self.events, 1) * follows

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        """The rows and the events of each whole curve."""
        last = np.flatnonzero(np.append(self.curve[1:] != self.curve[:-1], True))
        return self.rows[last].reshape(self.shape), self.events[last].reshape(self.shape)

    def _sum(self, by_run: np.ndarray) -> np.ndarray:
        return np.bincount(self.curve, by_run).reshape(self.shape)

    def auc(self) -> np.ndarray:
        """Return the chance that an event outranks a row that is not one. A tie counts half."""
        (rows_before, events_before), (count, total) = self._before, self._totals
        others = (self.rows - rows_before) - (self.events - events_before)
        return ratio(self._sum(others * (self.events + events_before) / 2), total * (count - total))

    def average_precision(self) -> np.ndarray:
        gained = self.events - self._before[1]
        return ratio(self._sum(gained * self.events / self.rows), self._totals[1])


@dataclass(frozen=True)
class Ranked:
    """Whether each row is an event, and its probability, with the rows on the last axis."""

    events: np.ndarray
    proba: np.ndarray
    weights: np.ndarray | None = None

    @cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Sort by falling probability.

        The result is the negated, rounded probabilities, the cumulative events, the cumulative
        rows, and a mask of the last row of each run.
        """
        # The lowest bit of a key marks an event, so that a plain sort carries the events along.
        keys = np.rint(self.proba * -_STEPS).astype(np.int64) << 1 | self.events
        if self.weights is None:
            keys.sort(axis=-1)
            n_events = np.cumsum(keys & 1, axis=-1)
            rows = np.broadcast_to(np.arange(1, keys.shape[-1] + 1), keys.shape)
        else:
            order = keys.argsort(axis=-1)
            keys = np.take_along_axis(keys, order, axis=-1)
            weights = np.take_along_axis(np.broadcast_to(self.weights, keys.shape), order, axis=-1)
            n_events, rows = np.cumsum((keys & 1) * weights, axis=-1), np.cumsum(weights, axis=-1)
        keys >>= 1
        ends_run = np.ones(keys.shape, bool)
        ends_run[..., :-1] = keys[..., 1:] != keys[..., :-1]
        return keys, n_events, rows, ends_run

    @cached_property
    def ranking(self) -> Ranking:
        _, n_events, n_rows, ends_run = self._sorted
        curve = np.flatnonzero(ends_run) // n_events.shape[-1]
        return Ranking(n_events.shape[:-1], curve, n_rows[ends_run], n_events[ends_run])

    def auc(self) -> np.ndarray:
        return self.ranking.auc()

    def cuts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return one curve's distinct probabilities, falling, with cumulative rows and events."""
        keys, *_, ends_run = self._sorted
        return keys[ends_run] / -_STEPS + 0.0, self.ranking.rows, self.ranking.events


def each_against_the_rest(
    proba: SparseProba, truth: np.ndarray, true_proba: np.ndarray, weights: np.ndarray | None
) -> Ranking:
    """Return a curve for each class. `true_proba` is each row's probability for its `truth`.

    Sorting every row for every class would be slow with many classes. But the statistics depend
    only on how the other rows fall between a class's own. So only a class's own probabilities, and
    0, are sorted, to serve as its *cuts*. The other rows are just counted, in two runs for each
    cut: those above it, and those equal to it.
    """
    *leading, n_rows, n_classes = proba.shape
    every_curve = np.arange(math.prod(leading) * n_classes)
    curve_of = (every_curve[::n_classes].reshape(*leading, 1) + truth).ravel()
    weights = np.broadcast_to(1.0 if weights is None else weights, true_proba.shape).flatten()
    # A key's upper bits are the curve, and its lower bits are 1 - the probability, in steps.
    steps = np.append(_STEPS - np.rint(true_proba * _STEPS), np.full(len(every_curve), _STEPS))
    keys = np.append(curve_of, every_curve) << _BITS + 1 | steps.astype(np.int64)
    keys, cut_of = np.unique(keys, return_inverse=True)
    curve, cuts = keys >> _BITS + 1, keys & 2 ** (_BITS + 1) - 1
    starts = np.append(0, cut_of[len(curve_of) :] + 1)

    events = np.bincount(2 * cut_of[: len(curve_of)] + 1, weights, minlength=2 * len(keys))
    others, spans = np.zeros_like(events), np.ascontiguousarray(proba.spans.reshape(-1, 2))
    listed = spans, proba.classes, proba.proba
    _count_others(*listed, n_rows, n_classes, curve_of, weights, starts, cuts, others)
    # The rows that the sparse array omits have a probability of 0, which is each curve's last run.
    sizes = np.bincount(curve_of, weights, minlength=len(every_curve)).reshape(-1, n_classes)
    rest = (sizes.sum(axis=1, keepdims=True) - sizes).ravel()
    others[2 * starts[1:] - 1] += np.maximum(rest - np.add.reduceat(others, 2 * starts[:-1]), 0)
    kept = np.flatnonzero(others + events)
    others, events = (running_totals(part, 2 * starts)[kept] for part in (others, events))
    return Ranking((*leading, n_classes), curve[kept // 2], others + events, events)


@kernel
def _count_others(
    spans: LongTable,
    classes: Ints,
    proba: Floats,
    n_rows: int,
    n_classes: int,
    curve_of: Longs,
    weights: Floats,
    starts: Longs,
    cuts: Longs,
    runs: Floats,
) -> None:
    """Add each row's weight to the matching run in the curve of every class but its own."""
    cut, start = at(cuts, 0), at(starts, 0)
    for row in range(len(curve_of)):
        first_curve, own_curve = row // n_rows * n_classes, at(curve_of, row)[0]
        weight = at(weights, row)[0]
        for i in range(at(spans, 2 * row)[0], at(spans, 2 * row)[1]):
            curve = first_curve + at(classes, i)[0]
            steps = int(_STEPS - np.rint(at(proba, i)[0] * _STEPS))
            # Bisect for the first cut that is not above this probability. The shift turns the
            # comparison into a mask, which avoids an unpredictable branch.
            place, left = start[curve], start[curve + 1] - start[curve]
            while left > 1:
                half = left >> 1
                place += half & (cut[place + half - 1] - steps >> 63)
                left -= half
            at(runs, 2 * place + (cut[place] == steps))[0] += weight * (curve != own_curve)
