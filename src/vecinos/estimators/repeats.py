"""Noticing that the rows being scored are the training rows."""

import numpy as np

from vecinos.search.twins import row_hashes


def fingerprints(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return row_hashes(np.nan_to_num(np.column_stack([values, targets]), nan=np.pi) + 0.0)


def repeat_training_rows(asked: np.ndarray, trained: np.ndarray) -> bool:
    """By their fingerprints: far more often than the training rows repeat one another."""
    known, counts = np.unique(trained, return_counts=True)
    if len(asked) == len(trained) and np.array_equal(np.sort(asked), np.repeat(known, counts)):
        return True
    by_chance = counts[counts > 1].sum() / max(len(trained), 1)
    return bool(np.isin(asked, known).mean() > (1 + by_chance) / 2)
