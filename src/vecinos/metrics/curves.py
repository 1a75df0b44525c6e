"""Statistics of how well probabilities rank the rows of a class above the others."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecinos.engine.simd.compiler import Floats, Ints, Longs, LongTable, kernel
from vecinos.engine.simd.scalars import at
from vecinos.metrics.counts import ratio, running_totals
from vecinos.metrics.sparse import SparseProba

_BITS = 40
_STEPS = 2.0**_BITS  # probabilities that differ only by rounding are tied


@dataclass(frozen=True)
class Ranking:
    """Some lines of rows, each by falling probability, as runs of rows that count as tied."""

    shape: tuple[int, ...]  # of the lines
    line: np.ndarray  # for each run
    rows: np.ndarray  # in its line, up to its end
    events: np.ndarray  # among those

    @cached_property
    def _before(self) -> tuple[np.ndarray, np.ndarray]:
        follows = np.append(False, self.line[1:] == self.line[:-1])
        return np.roll(self.rows, 1) * follows, np.roll(self.events, 1) * follows

    @cached_property
    def _totals(self) -> tuple[np.ndarray, np.ndarray]:
        last = np.flatnonzero(np.append(self.line[1:] != self.line[:-1], True))
        return self.rows[last].reshape(self.shape), self.events[last].reshape(self.shape)

    def _sum(self, by_run: np.ndarray) -> np.ndarray:
        return np.bincount(self.line, by_run).reshape(self.shape)

    def auc(self) -> np.ndarray:
        """The chance that an event outranks another row; a tie counts half."""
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
        """Highest first: the probabilities, events and rows so far, and where each tie ends."""
        keys = np.rint(self.proba * -_STEPS).astype(np.int64) << 1 | self.events
        if self.weights is None:
            keys.sort(axis=-1)
            found = np.cumsum(keys & 1, axis=-1)
            rows = np.broadcast_to(np.arange(1, keys.shape[-1] + 1), keys.shape)
        else:
            order = keys.argsort(axis=-1)
            keys = np.take_along_axis(keys, order, axis=-1)
            weights = np.take_along_axis(np.broadcast_to(self.weights, keys.shape), order, axis=-1)
            found, rows = np.cumsum((keys & 1) * weights, axis=-1), np.cumsum(weights, axis=-1)
        keys >>= 1
        closes = np.ones(keys.shape, bool)
        closes[..., :-1] = keys[..., 1:] != keys[..., :-1]
        return keys, found, rows, closes

    @cached_property
    def ranking(self) -> Ranking:
        _, found, counted, closes = self._sorted
        line = np.flatnonzero(closes) // found.shape[-1]
        return Ranking(found.shape[:-1], line, counted[closes], found[closes])

    def auc(self) -> np.ndarray:
        return self.ranking.auc()

    def cuts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For one line: each distinct probability, falling, and the rows and events up to it."""
        keys, *_, closes = self._sorted
        return keys[closes] / -_STEPS + 0.0, self.ranking.rows, self.ranking.events


def each_against_the_rest(
    proba: SparseProba, truth: np.ndarray, own: np.ndarray, weights: np.ndarray | None
) -> Ranking:
    """A line for each class, where `own` is each row's probability for its `truth`.

    Only a class's own rows are sorted. Their probabilities, and 0, are its cuts. The other rows
    are just counted, in a run above each cut and a run at it.
    """
    *leading, n_rows, n_classes = proba.shape
    every_line = np.arange(math.prod(leading) * n_classes)
    line_of = (every_line[::n_classes].reshape(*leading, 1) + truth).ravel()
    weights = np.broadcast_to(1.0 if weights is None else weights, own.shape).flatten()
    # A key holds a line, and then a probability's steps below 1.
    steps = np.append(_STEPS - np.rint(own * _STEPS), np.full(len(every_line), _STEPS))
    keys = np.append(line_of, every_line) << _BITS + 1 | steps.astype(np.int64)
    keys, cut_of = np.unique(keys, return_inverse=True)
    line, cuts = keys >> _BITS + 1, keys & 2 ** (_BITS + 1) - 1
    starts = np.append(0, cut_of[len(line_of) :] + 1)

    events = np.bincount(2 * cut_of[: len(line_of)] + 1, weights, minlength=2 * len(keys))
    others, spans = np.zeros_like(events), np.ascontiguousarray(proba.spans.reshape(-1, 2))
    listed = spans, proba.classes, proba.proba
    _count_others(*listed, n_rows, n_classes, line_of, weights, starts, cuts, others)
    # Those that are not listed have a probability of 0, which is each line's last run.
    sizes = np.bincount(line_of, weights, minlength=len(every_line)).reshape(-1, n_classes)
    rest = (sizes.sum(axis=1, keepdims=True) - sizes).ravel()
    others[2 * starts[1:] - 1] += np.maximum(rest - np.add.reduceat(others, 2 * starts[:-1]), 0)
    kept = np.flatnonzero(others + events)
    others, events = (running_totals(part, 2 * starts)[kept] for part in (others, events))
    return Ranking((*leading, n_classes), line[kept // 2], others + events, events)


@kernel
def _count_others(
    spans: LongTable,
    classes: Ints,
    proba: Floats,
    n_rows: int,
    n_classes: int,
    line_of: Longs,
    weights: Floats,
    starts: Longs,
    cuts: Longs,
    runs: Floats,
) -> None:
    cut, start = at(cuts, 0), at(starts, 0)
    for row in range(len(line_of)):
        first_line, own_line = row // n_rows * n_classes, at(line_of, row)[0]
        weight = at(weights, row)[0]
        for i in range(at(spans, 2 * row)[0], at(spans, 2 * row)[1]):
            line = first_line + at(classes, i)[0]
            steps = int(_STEPS - np.rint(at(proba, i)[0] * _STEPS))
            # Bisect for the first cut that is not above it.
            place, left = start[line], start[line + 1] - start[line]
            while left > 1:
                half = left >> 1
                place += half & (cut[place + half - 1] - steps >> 63)
                left -= half
            at(runs, 2 * place + (cut[place] == steps))[0] += weight * (line != own_line)
