"""Statistics of how well probabilities rank the rows of a class above the others."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vecinos.metrics.counts import ratio

_STEPS = 2.0**40  # probabilities that differ only by rounding are tied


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
    def _runs(self) -> tuple[np.ndarray, ...]:
        """For each run of ties: its line, and the rows and events before it and up to its end."""
        _, found, counted, closes = self._sorted
        line = np.flatnonzero(closes) // found.shape[-1]
        rows, events = counted[closes], found[closes]
        follows = np.append(False, line[1:] == line[:-1])
        return line, np.roll(rows, 1) * follows, np.roll(events, 1) * follows, rows, events

    def _total(self, by_run: np.ndarray) -> np.ndarray:
        return np.bincount(self._runs[0], by_run).reshape(self._sorted[1].shape[:-1])

    def auc(self) -> np.ndarray:
        """The chance that an event outranks another row; a tie counts half."""
        _, rows_before, events_before, rows, events = self._runs
        others = (rows - rows_before) - (events - events_before)
        total, count = self._sorted[1][..., -1], self._sorted[2][..., -1]
        return ratio(self._total(others * (events + events_before) / 2), total * (count - total))

    def average_precision(self) -> np.ndarray:
        _, _, events_before, rows, events = self._runs
        return ratio(
            self._total((events - events_before) * events / rows), self._sorted[1][..., -1]
        )

    def cuts(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For one line: each distinct probability, falling, and the rows and events up to it."""
        keys, *_, closes = self._sorted
        return keys[closes] / -_STEPS + 0.0, *self._runs[3:]  # type: ignore[return-value]
