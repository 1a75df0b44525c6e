"""A table in partitions, and the way to compute on them.

A table in memory is one partition, on which each call runs at once. `vecinos.dask` has a subclass
whose calls are tasks. Code that is written with `each`, `call` and `result` serves both.
"""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from vecinos.data.dataset import Dataset
from vecinos.engine.distances.statistics import Moments
from vecinos.engine.search.threads import thread_count

Lazy = Any  # In memory this is a value, and on a cluster it is the task that computes one.


class Partitions:
    is_local = True

    def __init__(self, parts: Sequence[Lazy]) -> None:
        self.parts = list(parts)

    def __len__(self) -> int:
        return len(self.parts)

    def call(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> Lazy:
        """Call a function on lazy values, or lists of them, and return its lazy result."""
        return function(*inputs, **constants)

    def result(self, value: Lazy) -> Any:
        return value

    def kept(self, value: Lazy) -> Lazy:
        """Mark a value that will be used again, so that it is computed only once."""
        return value

    def holding(self, parts: Sequence[Lazy]) -> "Partitions":
        """Wrap other partitions that live in the same place as these."""
        return Partitions(parts)

    def each(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> list[Lazy]:
        """Call `function` with each partition as its first argument."""
        return [self.call(function, part, *inputs, **constants) for part in self.parts]

    def reduce(
        self, function: Callable[..., Any], merge: Callable[..., Any], **constants: Any
    ) -> Any:
        """Call `function` on each partition, and return what `merge` makes of the results."""
        return self.result(self.call(merge, self.each(function, **constants)))

    def gather(self, columns: Sequence[int]) -> Lazy:
        """Collect some columns of all rows, as one `Dataset` in one place."""
        return self.call(Dataset.concatenate, self.each(Dataset.select, columns=columns))

    def gather_limit(self, on_a_cluster: int) -> int:
        """Return how many rows a check may bring to one place. Rows in memory are there already."""
        return sys.maxsize

    def threads(self, n_jobs: int | None) -> int:
        """Return how many threads work on one partition."""
        return thread_count(n_jobs)

    def moments(self, threads: int) -> Moments:
        """Return each column's count, range, mean and deviation over all rows."""
        self.dataset.statistics.threads = threads
        return self.dataset.statistics.moments

    def require_local(self, feature: str) -> None:
        """On a cluster, raise an error that names the feature.

        A feature that needs the rows in memory calls this once, at its entry.
        """

    @property
    def dataset(self) -> Dataset:
        """All the rows, for a feature that has called `require_local`."""
        (dataset,) = self.parts
        return dataset
