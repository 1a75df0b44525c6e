"""Dask frames and arrays as lists of tasks, one for each partition."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.delayed import Delayed

from vecinos.dask.partitions import ClusterPartitions
from vecinos.dask.tasks import compute, in_partition, later, sent
from vecinos.data.labels import check_length
from vecinos.data.raw import RawPartition
from vecinos.errors import VecinosError, counted
from vecinos.language import N_


@dataclass(frozen=True)
class Pieces:
    """The tasks that give the partitions of a table or a column, and what a message calls each."""

    parts: list[Delayed]
    places: list[str]
    sizes: list[int] | None = None  # if they are known without computing


def raw_partitions(X: Any, has_classes: bool, **columns: Any) -> ClusterPartitions:
    """Pair each partition of `X` with its part of the target, weights, groups and time.

    One task computes them together, so they stay paired even after a shuffle with no fixed order.
    """
    table = pieces_of(X)
    others = [_cut_like(table, column, role) for role, column in columns.items()]
    names = {role: column for role, column in columns.items() if isinstance(column, str)}
    return ClusterPartitions(
        [
            later(
                _raw, *parts, roles=list(columns), names=names, has_classes=has_classes, place=place
            )
            for place, *parts in zip(table.places, table.parts, *others, strict=True)
        ]
    )


def _raw(
    X: Any, *columns: Any, roles: list[str], names: dict[str, Any], has_classes: bool, place: str
) -> RawPartition:
    with in_partition(place):
        given = dict(zip(roles, columns, strict=True)) | names
        return RawPartition(X, **given, has_classes=has_classes, place=place)


def pieces_of(table: Any) -> Pieces:
    """Split a table or a column into tasks. One that is in memory is a single partition."""
    if isinstance(table, Pieces):
        return table
    sizes = None
    if isinstance(table, dd.DataFrame | dd.Series):
        # Optimising the graph might fuse the partitions of X and those of y differently.
        parts = table.to_delayed(optimize_graph=False)
    elif isinstance(table, da.Array):
        whole_rows = table.rechunk(dict.fromkeys(range(1, table.ndim), -1))
        parts = whole_rows.to_delayed().ravel().tolist()
        sizes = None if np.isnan(table.shape[0]) else list(table.chunks[0])
    else:
        parts = [sent(table)]
    return Pieces(parts, [N_("partition {n}", n=number) for number in range(len(parts))], sizes)


def _cut_like(table: Pieces, column: Any, role: str) -> list[Any]:
    """Cut a column into the same partitions as its table. None, or a name, gives Nones."""
    if column is None or isinstance(column, str):
        return [None] * len(table.parts)
    role = "the target" if role == "y" else role
    if isinstance(column, Pieces | dd.DataFrame | dd.Series):
        parts = pieces_of(column).parts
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
        return pieces_of(column.rechunk({0: tuple(sizes)})).parts
    ends, whole = np.cumsum([0, *sizes]).tolist(), getattr(column, "iloc", column)
    return [sent(whole[start:end]) for start, end in pairwise(ends)]
