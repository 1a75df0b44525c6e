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


def trained_order(dataset: Dataset, used: np.ndarray) -> np.ndarray:
    """Return the content order of the rows that were trained on, as it was in training."""
    if (as_trained := dataset.as_trained) is None:
        return content_order(dataset, used)[0]
    if as_trained.tie_order is not None:
        return np.argsort(as_trained.tie_order)
    return content_order(dataset.take(np.arange(len(dataset) - dataset.n_added)), used)[0]


def shuffles(dataset: Dataset, used: np.ndarray, count: int) -> np.ndarray:
    """Return each row's place in some random orders, with shape (count, rows).

    The orders come from a hash of each row's own cells, so adding or dropping a row moves every
    other by one place at most. The cells are taken as steps along their ranges, which do not
    change with the units. A row that sets a range does therefore change the orders.
    """
    stepped = replace(
        dataset,
        cells=np.column_stack([_steps(column) for column in dataset.values.T]),
        y=_steps(dataset.y),
        sample_weight=_steps(dataset.weights),
    )
    cells = stepped.cells_of(used)  # A constant column is all 0, and adds nothing.
    keys = _scrambled(_hashes(stepped.y)) + _hashes(cells).sum(axis=1, where=cells != 0)
    # Rows with the same hash are numbered, so that they do not all stay side by side.
    order = content_order(stepped, used)[0]
    order = order[np.argsort(keys[order], kind="stable")]
    keys[order] += (np.arange(len(keys)) - np.searchsorted(keys[order], keys[order])).astype(
        np.uint64
    )
    salts = _scrambled(np.arange(count, dtype=np.uint64))
    return _scrambled(keys + salts[:, None]).argsort(axis=1).argsort(axis=1)


def _steps(numbers: np.ndarray) -> np.ndarray:
    low, high = np.fmin.reduce(numbers), np.fmax.reduce(numbers)
    # With an irrational number of steps, no round fraction of the range is at the edge of one.
    return np.rint((numbers - low) / ((high - low) or 1) * (np.pi * 1e5))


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
