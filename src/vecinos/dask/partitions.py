"""Dask frames and arrays as lists of tasks, one for each partition."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.delayed import Delayed

from vecinos.dask.tasks import compute, later, sent
from vecinos.errors import VecinosError, counted
from vecinos.features.training import check_length


@dataclass(frozen=True)
class Partitions:
    """The pieces of a table or of a column, in order, and what a message calls each."""

    parts: list[Delayed]
    places: list[str]
    sizes: list[int] | None = None  # if they are known without computing


def partitions_of(table: Any) -> Partitions:
    """A table that is in memory is one partition."""
    if isinstance(table, Partitions):
        return table
    sizes = None
    if isinstance(table, dd.DataFrame | dd.Series):
        # Optimising may fuse the partitions of X and those of y differently.
        parts = table.to_delayed(optimize_graph=False)
    elif isinstance(table, da.Array):
        whole_rows = table.rechunk(dict.fromkeys(range(1, table.ndim), -1))
        parts = whole_rows.to_delayed().ravel().tolist()
        sizes = None if np.isnan(table.shape[0]) else list(table.chunks[0])
    else:
        parts = [sent(table)]
    return Partitions(parts, [f"partition {number}" for number in range(len(parts))], sizes)


def beside(table: Partitions, column: Any, role: str) -> list[Any]:
    """A column that goes with a table, cut where the table is; for no column, a None each."""
    if column is None:
        return [None] * len(table.parts)
    if isinstance(column, Partitions | dd.DataFrame | dd.Series):
        parts = partitions_of(column).parts
        if len(parts) != len(table.parts):
            raise VecinosError(
                f"the table has {counted(len(table.parts), 'partition')}, and {role} has "
                f"{len(parts):,}; take both from one frame"
            )
        return parts
    sizes = table.sizes or compute(*(later(len, part) for part in table.parts))
    if np.isscalar(column):
        return [later(np.full, shape=size, fill_value=column) for size in sizes]
    if isinstance(column, da.Array) and np.isnan(column.shape[0]):
        column = column.copy().compute_chunk_sizes()
    check_length(role, len(column), sum(sizes))
    if isinstance(column, da.Array):
        return partitions_of(column.rechunk({0: tuple(sizes)})).parts
    ends, whole = np.cumsum([0, *sizes]).tolist(), getattr(column, "iloc", column)
    return [sent(whole[start:end]) for start, end in pairwise(ends)]
