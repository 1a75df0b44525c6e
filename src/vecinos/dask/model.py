"""Models that vote on a cluster's workers. Every prediction there comes from a `voting_task`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property, partial
from typing import Any

import numpy as np
from dask.delayed import Delayed
from distributed import get_client

from vecinos import progress
from vecinos.dask.neighbors import merged_votes, shard_lists
from vecinos.dask.partitions import ClusterPartitions
from vecinos.dask.statistics import merged_metric
from vecinos.dask.tasks import compute, later, sent
from vecinos.data.dataset import Dataset, Totals
from vecinos.data.partitions import Partitions
from vecinos.data.queries import Queries
from vecinos.data.schema import Schema
from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.engine.search.threads import slices
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import LocalIndex, voting_request
from vecinos.model.parameters import Parameters

_CELLS_PER_BATCH = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class ClusterModel(FittedKNN):
    """A model that is sent whole to each worker, which then votes for some of the queries."""

    @staticmethod
    def like(model: FittedKNN) -> "ClusterModel":
        if isinstance(model, ClusterModel):
            return model
        return ClusterModel(**{field.name: getattr(model, field.name) for field in fields(model)})

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached task, which belongs to one client."""
        return {name: value for name, value in vars(self).items() if name != "voting_task"}

    @cached_property
    def voting_task(self) -> Callable[[Delayed], Delayed]:
        """A function that takes a task for some `Queries`, and returns a task for their votes."""
        compile_engine()
        return partial(later, FittedKNN.vote, sent(self.with_n_jobs(self.options.n_jobs or 1)))

    @property
    def _n_tasks(self) -> int:
        """How many tasks a batch of queries is divided among."""
        return sum(get_client().nthreads().values())

    def vote(self, queries: Queries) -> Predictions:
        """Send the queries to the workers in batches, and wait for their votes."""
        size = _CELLS_PER_BATCH // max(queries.values.shape[1], self.parameters.n_neighbors) + 1
        found = []
        with progress.task(N_("Predicting"), len(queries)) as advance:
            for batch in slices(len(queries), size) or [slice(0, 0)]:
                count = batch.stop - batch.start
                n_tasks = min(self._n_tasks, count) or 1
                rows = np.array_split(np.arange(batch.start, batch.stop), n_tasks)
                parts = [later(Queries, **vars(queries.take(some))) for some in rows]
                found += compute(*map(self.voting_task, parts))
                advance(count)
        return Predictions.concatenate(found)


@dataclass(frozen=True, eq=False, repr=False)
class ShardedModel(ClusterModel):
    """A model whose rows are spread over the workers. Every shard is searched for every query."""

    index: "ShardedIndex"

    @cached_property
    def voting_task(self) -> Callable[[Delayed], Delayed]:
        shards, parameters, threads = self.index.shards, self.parameters, self.threads
        metric, aggregator = sent(self.index.metric), sent(self.aggregator)

        def task(queries: Delayed) -> Delayed:
            request = later(voting_request, metric, queries, parameters=parameters)
            lists = shards.each(shard_lists, request, threads=threads)
            votes = merged_votes(lists, request, aggregator, parameters, [parameters.n_neighbors])
            return later(Predictions.at, votes, position=0)

        return task

    @property
    def _n_tasks(self) -> int:
        return 1  # The shards already keep the workers busy.

    @property
    def totals(self) -> Totals:
        return self.index.totals

    @property
    def n_rows(self) -> int:
        return self.totals.n_rows

    @property
    def naming_columns(self) -> Sequence[int]:
        return self.schema.identifiers[:1]

    @property
    def groups(self) -> None:
        """The groups are needed only to draw the folds, and stay on the worker that did that."""


class ShardedIndex:
    """A `LocalIndex` for each partition, all with one metric. They are built when first needed."""

    key_encoder = None  # A sharded model has no constraints.

    def __init__(
        self, data: Partitions, schema: Schema, parameters: Parameters, totals: Totals
    ) -> None:
        self.data, self.schema, self.parameters, self.totals = data, schema, parameters, totals

    @cached_property
    def metric(self) -> Metric:
        task = merged_metric(
            self.data, self.schema, self.parameters, self.totals, for_new_rows=True
        )
        return self.data.result(task)

    @cached_property
    def shards(self) -> Partitions:
        indexes = self.data.each(LocalIndex, parameters=self.parameters, metric=self.metric)
        shards = self.data.holding(indexes)
        # From now on the rows are reached through their index, so that Dask counts them once.
        self.data = ClusterPartitions(shards.each(_dataset_of), shards.parts[0])
        return shards


def _dataset_of(index: LocalIndex) -> Dataset:
    return index.dataset


def compile_engine() -> None:
    """Compile on one worker first, so that those that share its cache need only load it."""
    compute(later(_call_a_kernel))


def _call_a_kernel() -> None:
    ColumnStatistics(np.zeros((1, 1))).moments  # noqa: B018
