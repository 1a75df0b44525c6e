"""The `NeighborIndex` whose rows are on the workers."""

from functools import cached_property

import numpy as np

from vecinos.dask.partitions import ClusterPartitions
from vecinos.dask.statistics import merged_metric
from vecinos.dask.tasks import compute, later
from vecinos.data.dataset import Dataset, Totals
from vecinos.data.partitions import Partitions
from vecinos.data.schema import Schema
from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters


class ShardedIndex:
    """A `LocalIndex` for each partition, all with one metric. They are built when first needed."""

    def __init__(
        self, data: Partitions, schema: Schema, parameters: Parameters, totals: Totals
    ) -> None:
        self.data, self.schema, self.parameters, self.totals = data, schema, parameters, totals

    @cached_property
    def metric(self) -> Metric:
        spec, used = self.parameters.metric_spec(self.schema), self.parameters.used
        task = merged_metric(self.data, spec, used, self.totals.blanks[used] > 0, for_new_rows=True)
        return self.data.result(task)

    @cached_property
    def shards(self) -> Partitions:
        shards = self.data.holding(
            self.data.each(LocalIndex, parameters=self.parameters, metric=self.metric)
        )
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
