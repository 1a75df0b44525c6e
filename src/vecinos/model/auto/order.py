"""An order of rows and columns that comes from their content alone.

Learning samples rows and ranks columns. Doing both in this order makes the result the same
however the table was sorted.
"""

import numpy as np

from vecinos.data.dataset import Dataset


def _scrambled(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ bits >> np.uint64(32)


def _hashes(numbers: np.ndarray) -> np.ndarray:
    return _scrambled(np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64))


def content_order(dataset: Dataset, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows by their target and then as if at random, and the `used` columns."""
    outcomes = _scrambled(_hashes(dataset.y)) + _hashes(dataset.weights)
    row_keys, column_keys = outcomes.copy(), np.empty(len(used), np.uint64)
    for at, position in enumerate(used):
        cells = _hashes(dataset.column(position))
        column_keys[at] = _scrambled(cells + outcomes).sum()
        row_keys += _scrambled(cells + column_keys[at])
    names = np.array([dataset.schema.columns[at].name for at in used])  # for columns that are equal
    return np.lexsort((row_keys, dataset.y)), used[np.lexsort((names, column_keys))]
