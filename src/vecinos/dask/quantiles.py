"""Exact quantiles of a column that no worker holds whole, in two passes.

In the first pass each shard sends an evenly spaced sample of its sorted cells, its landmarks. They
give two values between which the quantile must lie. In the second pass each shard sends only its
few cells within that bracket, and the number of its cells below it.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.statistics import quantiles


class Landmarks(NamedTuple):
    cells: np.ndarray  # the last of every `step` sorted cells
    step: int
    n_filled: int


class Bracket(NamedTuple):
    position: float  # of the quantile among the sorted cells of all shards
    low: float
    high: float


class Window(NamedTuple):
    """One shard's cells within a bracket."""

    n_below: int
    distinct: np.ndarray
    counts: np.ndarray


def landmarks(cells: np.ndarray) -> Landmarks:
    filled = np.sort(cells[cells == cells])
    step = max(1, math.isqrt(len(filled)))
    return Landmarks(filled[step - 1 :: step].copy(), step, len(filled))


def bracket(shards: Sequence[Landmarks], proportion: float) -> Bracket:
    """Return two values between which the quantile at `proportion` is sure to lie."""
    position = proportion * max(sum(shard.n_filled for shard in shards) - 1, 0)
    cells = np.concatenate([shard.cells for shard in shards])
    steps = np.concatenate([np.full(len(shard.cells), shard.step) for shard in shards])
    order = np.argsort(cells)
    at_least_up_to = np.cumsum(steps[order])
    # Each shard may have up to step - 1 more cells below a value than its landmarks there count.
    at_most_below = at_least_up_to - steps[order] + sum(shard.step - 1 for shard in shards)
    ends = np.concatenate([[-np.inf], cells[order], [np.inf]])
    low = ends[np.searchsorted(at_most_below, math.floor(position), side="right")]
    high = ends[np.searchsorted(at_least_up_to, math.ceil(position), side="right") + 1]
    return Bracket(position, low, high)


def window(cells: np.ndarray, within: Bracket) -> Window:
    inside = cells[(cells >= within.low) & (cells <= within.high)]
    return Window(int(np.count_nonzero(cells < within.low)), *np.unique(inside, return_counts=True))


def quantile(shards: Sequence[Window], within: Bracket) -> float:
    """Return the quantile, or 0 for a column with no filled cell."""
    cells = np.concatenate([shard.distinct for shard in shards])
    if not len(cells):
        return 0.0
    order = np.argsort(cells)
    up_to = np.cumsum(np.concatenate([shard.counts for shard in shards])[order])
    up_to += sum(shard.n_below for shard in shards)
    ranks = [math.floor(within.position), math.ceil(within.position)]
    around = cells[order][np.searchsorted(up_to, ranks, side="right")]
    return float(quantiles(around, np.array([within.position % 1]), len(around))[0])
