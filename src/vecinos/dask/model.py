"""Voting on the workers. Every prediction on a cluster, lazy or not, comes from `voting_task`."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property, partial
from typing import Any

import numpy as np
from dask.delayed import Delayed
from distributed import get_client

from vecinos import progress
from vecinos.dask.index import ShardedIndex, compile_engine
from vecinos.dask.neighbors import aggregated, merged, shard_lists
from vecinos.dask.tasks import compute, later, sent
from vecinos.data.queries import Queries
from vecinos.engine.search.threads import slices
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import voting_request

_CELLS_PER_BATCH = 2**20


class ClusterModel(FittedKNN):
    """A model whose votes are counted on the workers, whether its rows are in shards or not."""

    @classmethod
    def like(cls, model: FittedKNN) -> "ClusterModel":
        return cls(**{field.name: getattr(model, field.name) for field in fields(model)})

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cached task, which belongs to one client."""
        return {name: value for name, value in vars(self).items() if name != "_task"}

    @cached_property
    def _task(self) -> Callable[[Delayed], Delayed]:
        return voting_task(self)

    def vote(self, queries: Queries) -> Predictions:
        """Send the queries to the workers in batches, and wait for their votes."""
        # Shards are searched side by side anyway. A model in one piece needs its queries divided.
        is_sharded = isinstance(self.index, ShardedIndex)
        n_tasks = 1 if is_sharded else sum(get_client().nthreads().values())
        size = _CELLS_PER_BATCH // max(queries.values.shape[1], self.parameters.n_neighbors) + 1
        found = []
        with progress.task(N_("Predicting"), len(queries)) as advance:
            for batch in slices(len(queries), size) or [slice(0, 0)]:
                count = batch.stop - batch.start
                rows = np.array_split(np.arange(batch.start, batch.stop), min(n_tasks, count) or 1)
                parts = [later(Queries, **vars(queries.take(some))) for some in rows]
                found += compute(*map(self._task, parts))
                advance(count)
        return Predictions.concatenate(found)


def voting_task(model: FittedKNN) -> Callable[[Delayed], Delayed]:
    """Return a function that takes a task for some queries, and gives a task for their votes."""
    index, parameters = model.index, model.parameters
    if not isinstance(index, ShardedIndex):
        compile_engine()
        return partial(later, FittedKNN.vote, sent(model.with_n_jobs(model.options.n_jobs or 1)))
    k, tolerance, metric = parameters.n_neighbors, parameters.tie_tolerance, sent(index.metric)
    depth, aggregator, threads = parameters.depth(k), model.aggregator, model.threads

    def task(queries: Delayed) -> Delayed:
        request = later(voting_request, metric, queries, parameters=parameters)
        lists = merged(index.shards.each(shard_lists, request, threads=threads), depth, tolerance)
        votes = later(aggregated, lists, request, aggregator=aggregator, ks=[k])
        return later(Predictions.at, votes, position=0)

    return task
