"""Which file a training frame was read from, so that its model can keep the file's format.

A frame cannot carry that itself through `drop`, a split or `to_pandas`. So the last few reads
each leave a sample of their values here, by which a frame that came from one is recognised.
"""

from collections import deque
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.schema import FileFormat
from vecinos.engine.search.duplicates import row_hashes

if TYPE_CHECKING:
    import polars as pl

_COLUMNS_KEPT, _VALUES_KEPT = 3, 2048

# For each read: its format, the names of its columns, one in how many values is kept, and those.
_reads: deque[tuple[FileFormat, set[str], int, dict[str, np.ndarray]]] = deque(maxlen=32)


def remember_format(file_format: FileFormat, table: "pl.DataFrame") -> None:
    """By a few of the table's numeric columns, and all those of percentages."""
    numeric = [column.name for column in table if column.dtype.is_numeric()]
    kept = {*numeric[:_COLUMNS_KEPT], *file_format.percents} & {*numeric}
    numbers = {name: table[name].cast(float).to_numpy() for name in kept}
    one_in = max(map(len, numbers.values()), default=0) // _VALUES_KEPT + 1
    samples = {name: _sample(cells, one_in) for name, cells in numbers.items()}
    _reads.appendleft((file_format, set(table.columns), one_in, samples))


def remembered_format(dataset: Dataset) -> FileFormat | None:
    """Of the latest read that has most of these columns, and the values that they hold."""
    columns = dataset.schema.columns
    for file_format, names, one_in, samples in list(_reads):
        if 2 * sum(column.name in names for column in columns) <= len(columns):
            continue
        unchanged = {
            column.name: np.isin(_sample(dataset.column(at), one_in), samples[column.name]).all()
            for at, column in enumerate(columns)
            if column.is_quantity and column.name in samples
        }
        # The user may have changed some columns since, but hardly all.
        if any(unchanged.values()) or not unchanged:
            percents = tuple(name for name in file_format.percents if unchanged.get(name, True))
            return replace(file_format, percents=percents)
    return None


def _sample(cells: np.ndarray, one_in: int) -> np.ndarray:
    """By hash, so that any subset of the rows gives a subset of the sample."""
    filled = cells[~np.isnan(cells)] + 0.0
    if one_in > 1:
        filled = filled[(row_hashes(filled[:, None]) >> np.uint64(32)) % one_in == 0]
    return np.unique(filled)
