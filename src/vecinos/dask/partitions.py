"""Partitions whose calls are Dask tasks."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NoReturn

from dask.delayed import Delayed
from distributed import futures_of

from vecinos.dask.tasks import compute, in_partition, later, named, persist
from vecinos.data.dataset import Dataset
from vecinos.data.folds import Split
from vecinos.data.partitions import Lazy, Partitions
from vecinos.data.raw import RawPartition
from vecinos.errors import VecinosError


class ClusterPartitions(Partitions):
    is_local = False

    def __init__(self, parts: Sequence[Delayed], held: Delayed | None = None) -> None:
        """`held` is a persisted task behind the parts, by which we notice a closed cluster."""
        super().__init__(parts)
        self._held = held

    def call(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> Delayed:
        return later(named(partial(_naming_partition, function), function), *inputs, **constants)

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

    def in_memory(self, needed_for: str) -> NoReturn:
        raise VecinosError(
            f"{needed_for} is not available for a model whose rows are on a cluster; for that, "
            "train on one machine, with a sample of the rows if need be"
        )


def _naming_partition(function: Callable[..., Any], /, *inputs: Any, **constants: Any) -> Any:
    """Call the function. If it reads one of the user's partitions, its errors name that one."""
    with in_partition(inputs[0].place) if isinstance(inputs[0], RawPartition) else nullcontext():
        return function(*inputs, **constants)


class FoldPartitions(ClusterPartitions):
    """The training rows of one fold. Each task selects them anew, so no worker keeps a copy."""

    def __init__(self, data: Partitions, splits: Sequence[Delayed], fold: int) -> None:
        """`splits` has, for each partition, every fold's `Split` of its rows."""
        super().__init__(data.parts)
        self.splits, self.fold = splits, fold

    def each(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> list[Lazy]:
        on_the_fold = named(partial(_on_the_fold, function, self.fold), function)
        pairs = zip(self.parts, self.splits, strict=True)
        return [later(on_the_fold, part, splits, *inputs, **constants) for part, splits in pairs]


def _on_the_fold(
    function: Callable[..., Any],
    fold: int,
    dataset: Dataset,
    splits: list[Split],
    /,
    *inputs: Any,
    **constants: Any,
) -> Any:
    return function(dataset.take(splits[fold].training_rows(len(dataset))), *inputs, **constants)
