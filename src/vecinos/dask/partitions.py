"""A table on a cluster: partitions whose calls are Dask tasks, made from frames and arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NoReturn

import dask.array as da
import dask.dataframe as dd
import numpy as np
from dask.delayed import Delayed
from distributed import futures_of

from vecinos.dask.tasks import compute, in_partition, later, persist, sent
from vecinos.data.dataset import Dataset
from vecinos.data.partitions import Lazy, Partitions
from vecinos.data.targets import check_length
from vecinos.data.training.raw import RawPartition
from vecinos.engine.distances.statistics import (
    Moments,
    PartialMoments,
    merge_moments,
    partial_moments,
)
from vecinos.errors import VecinosError
from vecinos.language import N_, Nn_


class ClusterPartitions(Partitions):
    is_local = False

    def __init__(self, parts: Sequence[Delayed], held: Delayed | None = None) -> None:
        """`held` is a persisted task behind the parts, by which we notice a closed cluster."""
        super().__init__(parts)
        self._held = held

    def call(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> Delayed:
        return later(function, *inputs, **constants)

    def result(self, value: Lazy) -> Any:
        return compute(value)[0]

    def kept(self, value: Lazy) -> Delayed:
        return persist(value)[0]

    def holding(self, parts: Sequence[Lazy]) -> "ClusterPartitions":
        kept = persist(*parts)
        return ClusterPartitions(kept, kept[0])

    def each(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> list[Lazy]:
        futures = futures_of(self._held)
        if any(held.cancelled() or held.client.status != "running" for held in futures):
            raise VecinosError(
                "this model's rows were on a cluster that has been closed or restarted; save the "
                "model with vecinos.dask.save while its cluster runs, and load it in the next"
            )
        return super().each(function, *inputs, **constants)

    def gather_limit(self, on_a_cluster: int) -> int:
        return on_a_cluster

    def threads(self, n_jobs: int | None) -> int:
        """Dask runs a task on each of a worker's threads, so by default a task takes only one."""
        return super().threads(1 if n_jobs is None else n_jobs)

    def moments(self, threads: int) -> Moments:
        return self.reduce(_partial_moments, merge_moments)

    def require_local(self, feature: str) -> NoReturn:
        raise VecinosError(
            "{feature} is not available for a model whose rows are on a cluster; for that, train "
            "on one machine, with a sample of the rows if need be",
            feature=feature,
        )

    @property
    def dataset(self) -> NoReturn:
        self.require_local(N_("work on all the training rows at once"))


def _partial_moments(dataset: Dataset) -> PartialMoments:
    return partial_moments(dataset.cells)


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
    # A column that is not given, or is given by its name, is the same for every partition.
    uncut = {role: c for role, c in columns.items() if c is None or isinstance(c, str)}
    cut = {role: _cut_like(table, c, role) for role, c in columns.items() if role not in uncut}
    return ClusterPartitions(
        [
            later(_raw, *parts, roles=list(cut), place=place, has_classes=has_classes, **uncut)
            for place, *parts in zip(table.places, table.parts, *cut.values(), strict=True)
        ]
    )


def _raw(X: Any, *columns: Any, roles: list[str], place: str, **others: Any) -> RawPartition:
    with in_partition(place):
        return RawPartition(X, **dict(zip(roles, columns, strict=True)), place=place, **others)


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


def _cut_like(table: Pieces, column: Any, role: str) -> list[Delayed]:
    """Cut a column into the same partitions as its table."""
    role = N_("the target") if role == "y" else role
    if isinstance(column, Pieces | dd.DataFrame | dd.Series):
        parts = pieces_of(column).parts
        if len(parts) != len(table.parts):
            raise VecinosError(
                Nn_(
                    "the table has {n:,} partition, and {role} has {count:,}; take both from one "
                    "frame",
                    "the table has {n:,} partitions, and {role} has {count:,}; take both from one "
                    "frame",
                    len(table.parts),
                    role=role,
                    count=len(parts),
                )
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
