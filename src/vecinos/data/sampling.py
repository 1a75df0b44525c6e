"""Which rows of a large table are scored."""

import numpy as np

from vecinos.data.schema import Target

USUAL_ROWS_SCORED, _MOST_ROWS_SCORED = 50_000, 200_000
_ROWS_OF_THE_RAREST_CLASS = 30


def sample_rows(count: int, most: int, seed: int = 0) -> np.ndarray:
    if count <= most:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, most, replace=False))


def evenly(count: int, most: int) -> np.ndarray:
    """Evenly spaced positions, which among rows sorted by their target are a stratified sample."""
    taken = min(count, most)
    return np.arange(taken) * count // taken


def count_holding(classes: np.ndarray, of_the_rarest: int) -> int:
    """How large a stratified sample must be to hold so many rows of the rarest class."""
    return of_the_rarest * len(classes) // int(np.unique(classes, return_counts=True)[1].min())


def count_to_score(y: np.ndarray, target: Target, usual: int) -> int:
    """More than `usual` for a rare class. Taking more of it alone would flatter its precision."""
    if not target.has_classes:
        return usual
    return max(usual, min(count_holding(y, _ROWS_OF_THE_RAREST_CLASS), _MOST_ROWS_SCORED))


def rows_to_score(y: np.ndarray, target: Target, seed: int = 0) -> np.ndarray:
    if not target.has_classes or len(y) <= USUAL_ROWS_SCORED:
        return sample_rows(len(y), USUAL_ROWS_SCORED, seed)
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    return np.sort(order[evenly(len(y), count_to_score(y, target, USUAL_ROWS_SCORED))])
