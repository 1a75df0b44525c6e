"""Fitting and cross-validating on the workers, with the folds that a local model would have."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, update_wrapper
from itertools import pairwise
from typing import Any

import numpy as np
from dask.delayed import Delayed

from vecinos import progress
from vecinos.dask.model import ShardedIndex, ShardedModel, compile_engine
from vecinos.dask.neighbors import NeighborLists, merged_aggregator, merged_votes, shard_lists
from vecinos.dask.partitions import ClusterPartitions, raw_partitions
from vecinos.dask.statistics import merged_metric
from vecinos.dask.tasks import compute, later, persist
from vecinos.data.columns.coordinates import refuse_blocks
from vecinos.data.dataset import Dataset, Groups, Totals
from vecinos.data.folds import Split
from vecinos.data.partitions import Lazy, Partitions
from vecinos.data.queries import Queries
from vecinos.data.schema import FileFormat
from vecinos.data.training.grouping import find_groups
from vecinos.data.training.reading import read_dataset
from vecinos.engine.distances.base import Metric
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import slices
from vecinos.errors import VecinosError, option_name, spelled
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import LocalIndex, voting_request
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters, check_k
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import CrossValidator, FoldMaker, Plan
from vecinos.model_selection.training import check_target_is_given
from vecinos.notices import Notice, collecting, ignore, listening, record

_FOLDS_PER_BATCH = 5  # This keeps the workers busy, and bounds the memory of their lists.


class ClusterBackend(Backend):
    _groups: Lazy = None  # The task that finds which rows are held out together.

    @cached_property
    def totals(self) -> Totals:
        return self.data.reduce(Totals.of, Totals.merged)

    def group_rows(self, used: np.ndarray) -> None:
        self._groups = find_groups(self.schema, self.data, used)

    @property
    def groups(self) -> Lazy:
        return self._groups

    def fit(self, parameters: Parameters) -> FittedKNN:
        check_k(parameters.n_neighbors, self.totals.n_rows)
        index = ShardedIndex(self.data, self.schema, parameters, self.totals)
        # Wait for the shards' indexes, so that any error is raised by fitting, not by predicting.
        index.shards.reduce(id, len)
        aggregator = index.data.result(merged_aggregator(index.data, parameters, self.schema.y))
        return ShardedModel(self.options, parameters, self.schema, index.data, index, aggregator)

    def cross_validator(
        self, draw: FoldMaker, seed: int = 0, scored: np.ndarray | None = None
    ) -> CrossValidator | None:
        """Draw the folds on one worker, which gathers the whole target and the dates for that."""
        rows = self.data.gather(self.schema.dates)
        drawing = later(DrawnFolds.of, rows, self._groups, draw=draw, seed=seed, scored=scored)
        drawn = self.data.kept(drawing)
        plan, notices = self.data.result(later(DrawnFolds.for_the_client, drawn))
        record(*notices)
        return plan and ShardedCrossValidator(plan, drawn, self)


def on_the_cluster(
    options: Options,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    file_format: FileFormat | None = None,
) -> ClusterBackend:
    """Read and check a table on the workers, and return the backend that trains on it."""
    check_target_is_given(options, y)
    for name in ("same", "earlier", "within", "location"):
        if getattr(options, name) is not None:
            raise VecinosError(
                "{option} is not available for a model whose rows are in shards; train on a table "
                "in memory",
                option=option_name(name),
            )
    columns = {"y": y, "sample_weight": sample_weight, "groups": groups, "time": time}
    raw = raw_partitions(X, options.has_classes, **columns)
    compile_engine()
    try:
        schema, data = read_dataset(raw, options.column_types, options.positive, file_format)
    except VecinosError:
        raise
    except (KeyError, ValueError) as error:  # Dask may fail before our checks can run.
        raise VecinosError(
            "Dask cannot compute a partition of the table, as happens when the partitions' "
            "columns disagree: {type}: {error}",
            type=type(error).__name__,
            error=str(error),
        ) from error
    refuse_blocks(schema.columns, N_("a model on a cluster"))
    return ClusterBackend(options, schema, data)


@dataclass(frozen=True, eq=False)
class DrawnFolds:
    """Folds that stay on the worker that drew them. The client gets only the plan and notices."""

    splits: tuple[Split, ...]  # with their rows sorted
    plan: Plan | None
    notices: list[Notice]

    def __sizeof__(self) -> int:
        """Report the real size, so that Dask runs tasks beside the folds and does not copy them."""
        return sum(s.test.nbytes + (0 if s.train is None else s.train.nbytes) for s in self.splits)

    @classmethod
    def of(
        cls,
        rows: Dataset,
        groups: Groups | None,
        *,
        draw: FoldMaker,
        seed: int,
        scored: np.ndarray | None,
    ) -> "DrawnFolds":
        rows = replace(rows, groups=groups)
        with listening(ignore), collecting() as notices:
            folds = draw(rows)
        if folds is None:
            return cls((), None, notices)
        if folds.leaves_one_out:
            raise VecinosError(
                "leave-one-out is not available on a cluster, since each row would learn its own "
                "scales; use {option}",
                option=spelled("cv=10", "--folds 10"),
            )
        splits = tuple(_transformed(split, np.sort) for split in folds.splits)
        plan = Plan.of(rows, replace(folds, splits=splits), seed=seed, scored=scored)
        return cls(splits, plan, notices)

    def for_the_client(self) -> tuple[Plan | None, list[Notice]]:
        return self.plan, self.notices

    def splits_within(self, *, start: int, end: int) -> list[Split]:
        """Return each fold's rows from `start` up to `end`, counted from `start`."""
        return [_transformed(s, partial(_within, start=start, end=end)) for s in self.splits]


def _transformed(split: Split, change: Callable[[np.ndarray], np.ndarray]) -> Split:
    train = None if split.train is None else change(split.train)
    return replace(split, test=change(split.test), train=train)


def _within(rows: np.ndarray, start: int, end: int) -> np.ndarray:
    return rows[slice(*np.searchsorted(rows, [start, end]))] - start


class ShardedCrossValidator(CrossValidator):
    """Each fold fits its own metric, and searches the rows that it trains on."""

    def __init__(self, plan: Plan, drawn: Delayed, backend: ClusterBackend) -> None:
        super().__init__(plan)
        self.backend = backend
        ends = np.cumsum([0, *compute(*backend.data.each(len))]).tolist()
        values, splits = [], []
        for part, (start, end) in zip(backend.data.parts, pairwise(ends), strict=True):
            values.append(later(Dataset.values_at, part, rows=_within(plan.scored, start, end)))
            splits.append(later(DrawnFolds.splits_within, drawn, start=start, end=end))
        self.scored_values, *self.splits = persist(later(np.concatenate, values), *splits)

    def predict(
        self, parameters: Parameters, ks: list[int], fold_indices: Sequence[int]
    ) -> Iterator[Predictions]:
        with progress.task(N_("Tuning"), len(fold_indices)) as advance:
            for part in slices(len(fold_indices), _FOLDS_PER_BATCH):
                yield from compute(*(self._votes(parameters, ks, at) for at in fold_indices[part]))
                advance(part.stop - part.start)

    def _votes(self, parameters: Parameters, ks: list[int], fold_index: int) -> Delayed:
        backend, test = self.backend, self.plan.test_rows[fold_index]
        fold = FoldPartitions(backend.data, self.splits, fold_index)
        metric = merged_metric(fold, backend.schema, parameters, backend.totals, for_new_rows=False)
        queries = later(_held_out, self.scored_values, rows=test, used=parameters.used)
        deepest = replace(parameters, n_neighbors=ks[-1])
        request = later(voting_request, metric, queries, parameters=deepest)
        lists = fold.each(_search, metric, request, parameters=parameters, threads=backend.threads)
        aggregator = merged_aggregator(fold, parameters, backend.schema.y)
        return merged_votes(lists, request, aggregator, parameters, ks)


def _held_out(scored_values: np.ndarray, *, rows: np.ndarray, used: np.ndarray) -> Queries:
    return Queries(scored_values[rows].take(used, axis=1))


def _search(
    dataset: Dataset, metric: Metric, request: Request, *, parameters: Parameters, threads: int
) -> NeighborLists:
    if not len(dataset) or not len(request.queries):
        return NeighborLists.empty(dataset)
    return shard_lists(LocalIndex(dataset, parameters, metric), request, threads=threads)


class FoldPartitions(ClusterPartitions):
    """The training rows of one fold. Each task selects them anew, so no worker keeps a copy."""

    def __init__(self, data: Partitions, splits: Sequence[Delayed], fold: int) -> None:
        """`splits` has, for each partition, every fold's `Split` of its rows."""
        super().__init__(data.parts)
        self.splits, self.fold = splits, fold

    def each(self, function: Callable[..., Any], *inputs: Lazy, **constants: Any) -> list[Lazy]:
        # The wrapper takes the function's name, which Dask's messages show for the task.
        call = update_wrapper(
            partial(_on_fold, partial(function, **constants), self.fold), function
        )
        return [later(call, *shard, *inputs) for shard in zip(self.parts, self.splits, strict=True)]


def _on_fold(
    function: Callable[..., Any], fold: int, dataset: Dataset, splits: list[Split], *inputs: Any
) -> Any:
    return function(dataset.take(splits[fold].training_rows(len(dataset))), *inputs)
