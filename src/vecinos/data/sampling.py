"""Choosing samples of rows, such as those on which a large table's model is scored."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from vecinos.data.schema import Target

USUAL_ROWS_SCORED, _MOST_ROWS_SCORED = 50_000, 200_000
_ROWS_OF_THE_RAREST_CLASS = 30


def sample_rows(count: int, most: int, seed: int = 0) -> np.ndarray:
    """Return the sorted positions of a random sample of at most `most` out of `count` rows."""
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def evenly(count: int, most: int) -> np.ndarray:
    """Return evenly spaced positions. Among rows sorted by target, they are a stratified sample."""
    taken = min(count, most)
    return np.arange(taken) * count // taken


def count_holding(classes: np.ndarray, of_the_rarest: int) -> int:
    """Return how large a stratified sample must be to hold that many rows of the rarest class."""
    return of_the_rarest * len(classes) // int(np.unique(classes, return_counts=True)[1].min())


def count_to_score(y: np.ndarray, target: "Target", usual: int) -> int:
    """Return how many rows to score: `usual`, or more if a rare class needs them.

    The whole sample grows, since taking more of the rare class alone would flatter its precision.
    """
    if not target.has_classes:
        return usual
    return max(usual, min(count_holding(y, _ROWS_OF_THE_RAREST_CLASS), _MOST_ROWS_SCORED))


def rows_to_score(y: np.ndarray, target: "Target", seed: int = 0) -> np.ndarray:
    """Return the sorted positions of the rows to score. A sample of classes is stratified."""
    if not target.has_classes or len(y) <= USUAL_ROWS_SCORED:
        return sample_rows(len(y), USUAL_ROWS_SCORED, seed)
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    return np.sort(order[evenly(len(y), count_to_score(y, target, USUAL_ROWS_SCORED))])
