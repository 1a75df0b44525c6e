"""Noticing that rows being scored are training rows."""

from collections.abc import Sequence

import numpy as np

from vecinos.data.checks import fingerprints
from vecinos.data.dataset import Dataset, Groups
from vecinos.data.partitions import Partitions

# Matches must exceed chance by this fraction of the rows. Fewer cannot inflate a score by much.
_LEAST_EXCESS = 0.02
_MOST_GATHERED = 4_000_000


def count_training_rows(
    data: Partitions,
    n_rows: int,
    used: np.ndarray,
    groups: Groups | None,
    queries: np.ndarray,
    truth: np.ndarray,
) -> tuple[int, bool]:
    """Count the queries that equal a training row, and say whether that is more than chance.

    A row is equal if its predictors and its target are. A large table on a cluster is judged on a
    sample that is chosen by fingerprint, so equal rows are either all in it or all out.
    """
    one_in = n_rows // data.gather_limit(_MOST_GATHERED) + 1
    asked = _fingerprints(queries, truth, one_in)
    if not len(asked):
        return 0, False
    trained = data.each(_of_dataset, used=used, one_in=one_in)
    found, is_more = data.result(data.call(_compare, trained, asked=asked, groups=groups))
    return min(found * one_in, len(queries)), is_more


def _fingerprints(values: np.ndarray, targets: np.ndarray, one_in: int) -> np.ndarray:
    """Hash each row as float32, so that a row which was stored in that type still matches."""
    with np.errstate(over="ignore"):
        found = fingerprints(*(part.astype(np.float32).astype(float) for part in (values, targets)))
    return found[found % one_in == 0]


def _of_dataset(dataset: Dataset, *, used: np.ndarray, one_in: int) -> np.ndarray:
    return _fingerprints(dataset.values_of(used), dataset.y, one_in)


def _compare(
    parts: Sequence[np.ndarray], *, asked: np.ndarray, groups: Groups | None
) -> tuple[int, bool]:
    trained = np.concatenate(parts)
    found = int(np.isin(asked, trained).sum())
    if len(asked) == len(trained) and np.array_equal(np.sort(asked), np.sort(trained)):
        return found, True
    # New rows match as often as training rows match one another, unless many of those were
    # copied on purpose.
    if groups and groups.source == "copies" and groups.codes.max() < 0.8 * len(trained):
        trained = trained[np.unique(groups.codes, return_index=True)[1]]
    counts = np.unique(trained, return_counts=True)[1]
    chance = counts[counts > 1].sum() / max(len(trained), 1)
    luck = 3 * np.sqrt(chance * (1 - chance) * (1 / len(asked) + 2 / max(len(trained), 1)))
    return found, bool(found / len(asked) - chance > max(luck, _LEAST_EXCESS))
