"""Exact quantiles of a column that no worker holds whole, in two passes.

Each shard first gives every so-many-th of its sorted cells. These landmarks bracket the quantile
between two values, and each shard then gives only its few cells between them.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.statistics import quantiles


class Landmarks(NamedTuple):
    cells: np.ndarray  # each the last of `step` sorted cells
    step: int
    filled: int


class Bracket(NamedTuple):
    place: float  # of the quantile among all sorted cells
    low: float
    high: float


class Window(NamedTuple):
    """One shard's cells within a bracket."""

    below: int
    distinct: np.ndarray
    counts: np.ndarray


def landmarks(cells: np.ndarray) -> Landmarks:
    filled = np.sort(cells[cells == cells])
    step = max(1, math.isqrt(len(filled)))
    return Landmarks(filled[step - 1 :: step].copy(), step, len(filled))


def bracket(shards: Sequence[Landmarks], share: float) -> Bracket:
    place = share * max(sum(shard.filled for shard in shards) - 1, 0)
    cells = np.concatenate([shard.cells for shard in shards])
    steps = np.concatenate([np.full(len(shard.cells), shard.step) for shard in shards])
    order = np.argsort(cells)
    at_least_up_to = np.cumsum(steps[order])
    # In each shard, up to step - 1 cells lie below a value with no landmark to show for them.
    at_most_below = at_least_up_to - steps[order] + sum(shard.step - 1 for shard in shards)
    ends = np.concatenate([[-np.inf], cells[order], [np.inf]])
    low = ends[np.searchsorted(at_most_below, math.floor(place), side="right")]
    high = ends[np.searchsorted(at_least_up_to, math.ceil(place), side="right") + 1]
    return Bracket(place, low, high)


def window(cells: np.ndarray, within: Bracket) -> Window:
    inside = cells[(cells >= within.low) & (cells <= within.high)]
    return Window(int(np.count_nonzero(cells < within.low)), *np.unique(inside, return_counts=True))


def quantile(shards: Sequence[Window], within: Bracket) -> float:
    """0 for a column with no filled cell."""
    cells = np.concatenate([shard.distinct for shard in shards])
    if not len(cells):
        return 0.0
    order = np.argsort(cells)
    up_to = np.cumsum(np.concatenate([shard.counts for shard in shards])[order])
    up_to += sum(shard.below for shard in shards)
    ranks = [math.floor(within.place), math.ceil(within.place)]
    around = cells[order][np.searchsorted(up_to, ranks, side="right")]
    return float(quantiles(around, np.array([within.place % 1]), len(around))[0])
