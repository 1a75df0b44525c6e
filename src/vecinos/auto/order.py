"""An order of rows and columns that comes from their content alone.

Learning samples rows and ranks columns. Doing both in this order makes the result the same
however the table was sorted.
"""

from dataclasses import replace

import numpy as np

from vecinos.data.dataset import Dataset


def _scrambled(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    bits = (bits ^ bits >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return bits ^ bits >> np.uint64(32)


def _hashes(numbers: np.ndarray) -> np.ndarray:
    return _scrambled(np.where(np.isnan(numbers), np.inf, numbers + 0.0).view(np.uint64))


def content_order(dataset: Dataset, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return an order of the rows, and one of the `used` columns, from hashes of their cells.

    Rows are sorted by target and then by hash. Rows that are equal in the `used` columns are
    ordered by the other columns, and then by their groups.
    """
    outcomes = _scrambled(_hashes(dataset.y)) + _hashes(dataset.weights)
    row_keys, column_keys = _keys(dataset, used, outcomes)
    others = np.setdiff1d(np.arange(len(dataset.schema.columns)), used)
    keys = [_keys(dataset, others, outcomes)[0], row_keys, dataset.y]
    if groups := dataset.groups:
        sums = np.zeros(groups.codes.max() + 1, np.uint64)
        np.add.at(sums, groups.codes, _scrambled(keys[0]) + row_keys)
        keys = [groups.codes, sums[groups.codes], *keys]
    names = np.array([dataset.schema.columns[at].name for at in used])  # These break ties.
    return np.lexsort(keys), used[np.lexsort((names, column_keys))]


def rank_order(dataset: Dataset, used: np.ndarray) -> np.ndarray:
    """Return the content order of the ranks, which does not change with the units."""

    def ranks(numbers: np.ndarray) -> np.ndarray:
        return np.unique(numbers, return_inverse=True)[1].astype(float)

    cells = np.column_stack([ranks(column) for column in dataset.cells.T])
    ranked = replace(dataset, cells=cells, y=ranks(dataset.y), sample_weight=ranks(dataset.weights))
    return content_order(ranked, used)[0]


def _keys(
    dataset: Dataset, columns: np.ndarray, outcomes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return a hash of each row, and one of each of the columns."""
    row_keys, column_keys = outcomes.copy(), np.empty(len(columns), np.uint64)
    for at, position in enumerate(columns):
        cells = _hashes(dataset.column(position))
        if cells.ndim == 2:  # The column is a block of coordinates.
            cells = cells.sum(axis=1)
        column_keys[at] = _scrambled(cells + outcomes).sum()
        row_keys += _scrambled(cells + column_keys[at])
    return row_keys, column_keys
