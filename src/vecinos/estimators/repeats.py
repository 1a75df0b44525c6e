"""Noticing that rows being scored are training rows."""

from typing import NamedTuple

import numpy as np

from vecinos.features.checks import fingerprints

_LEAST_SHARE = 0.02  # of the rows, beyond chance; fewer cannot flatter a score by much


class Overlap(NamedTuple):
    rows: int = 0  # that have the predictors and target of a training row
    optimistic: bool = False  # they are more than new rows would be


def coarse_fingerprints(values: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """A row is still itself after a trip through float32."""
    with np.errstate(over="ignore"):
        return fingerprints(*(part.astype(np.float32).astype(float) for part in (values, targets)))


def overlap(asked: np.ndarray, trained: np.ndarray, natural: np.ndarray | None = None) -> Overlap:
    """By fingerprints. New rows match as often as the `natural` training rows do one another."""
    found = int(np.isin(asked, trained).sum())
    if len(asked) == len(trained) and np.array_equal(np.sort(asked), np.sort(trained)):
        return Overlap(found, True)
    counts = np.unique(trained if natural is None else natural, return_counts=True)[1]
    chance = counts[counts > 1].sum() / max(counts.sum(), 1)
    luck = 3 * np.sqrt(chance * (1 - chance) * (1 / len(asked) + 2 / max(counts.sum(), 1)))
    return Overlap(found, bool(found / len(asked) - chance > max(luck, _LEAST_SHARE)))
