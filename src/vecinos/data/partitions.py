"""A table in partitions, and the way to compute on them.

A table in memory is one partition, on which each call runs at once. `vecinos.dask` has a subclass
whose calls are tasks. Code that is written with `each`, `call` and `result` serves both.
"""

from collections.abc import Callable, Sequence
from typing import Any

from vecinos.data.dataset import Dataset

Lazy = Any  # a value or, on a cluster, the task that gives it


class Partitions:
    is_local = True

    def __init__(self, parts: Sequence[Lazy]) -> None:
        self.parts = list(parts)

    def __len__(self) -> int:
        return len(self.parts)

    def call(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> Lazy:
        """An input may also be a list of lazy values."""
        return function(*inputs, **constants)

    def result(self, value: Lazy) -> Any:
        return value

    def kept(self, value: Lazy) -> Lazy:
        """For a value that is used again, and should be computed once."""
        return value

    def holding(self, parts: Sequence[Lazy]) -> "Partitions":
        """Other partitions, in the same place as these."""
        return Partitions(parts)

    def each(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> list[Lazy]:
        """`function` of each partition, which is its first argument."""
        return [self.call(function, part, *inputs, **constants) for part in self.parts]

    def reduce(
        self, function: Callable[..., Any], merge: Callable[..., Any], **constants: Any
    ) -> Any:
        """The result of `merge` on the list of each partition's `function`."""
        return self.result(self.call(merge, self.each(function, **constants)))

    def gather(self, columns: Sequence[int]) -> Lazy:
        """Some columns of all rows, as one `Dataset` in one place."""
        return self.call(Dataset.concatenate, self.each(Dataset.select, columns=columns))

    def in_memory(self, needed_for: str) -> Dataset:
        """All rows. A cluster refuses, and names what they were needed for."""
        (dataset,) = self.parts
        return dataset
