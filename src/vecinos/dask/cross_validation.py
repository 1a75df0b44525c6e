"""Cross-validation over shards, with the folds and scored rows that a local model would have."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from dask.delayed import Delayed

from vecinos import progress
from vecinos.dask.neighbors import NeighborLists, aggregated, merged, merged_aggregator, shard_lists
from vecinos.dask.partitions import FoldPartitions
from vecinos.dask.statistics import check_mergeable, merged_metric
from vecinos.dask.tasks import compute, later, persist
from vecinos.data.dataset import Dataset, Groups, Totals
from vecinos.data.folds import Split
from vecinos.data.partitions import Partitions
from vecinos.data.queries import Queries
from vecinos.data.schema import Schema
from vecinos.engine.distances.base import Metric
from vecinos.engine.search.request import Request
from vecinos.engine.search.threads import slices
from vecinos.errors import VecinosError, spelled
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.model.index import LocalIndex, voting_request
from vecinos.model.parameters import Parameters
from vecinos.model_selection.cross_validation import CrossValidator, FoldMaker, Plan
from vecinos.notices import Notice, collecting, ignore, listening

_FOLDS_PER_BATCH = 5  # This keeps the workers busy, and bounds the memory of their lists.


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
                f"scales; use {spelled('cv=10', '--folds 10')}"
            )
        splits = tuple(
            Split(np.sort(s.test), s.train if s.train is None else np.sort(s.train))
            for s in folds.splits
        )
        return cls(
            splits, Plan.of(rows, replace(folds, splits=splits), seed=seed, scored=scored), notices
        )

    def for_the_client(self) -> tuple[Plan | None, list[Notice]]:
        return self.plan, self.notices

    def splits_within(self, *, start: int, end: int) -> list[Split]:
        """Return each fold's rows from `start` up to `end`, counted from `start`."""
        return [
            Split(
                _within(s.test, start, end),
                None if s.train is None else _within(s.train, start, end),
            )
            for s in self.splits
        ]


def _within(rows: np.ndarray, start: int, end: int) -> np.ndarray:
    return rows[slice(*np.searchsorted(rows, [start, end]))] - start


class ShardedCrossValidator(CrossValidator):
    """Each fold fits its own metric, and searches the rows that it trains on."""

    def __init__(
        self,
        plan: Plan,
        drawn: Delayed,
        data: Partitions,
        schema: Schema,
        totals: Totals,
        threads: int,
    ) -> None:
        super().__init__(plan)
        self.data, self.schema, self.totals, self.threads = data, schema, totals, threads
        spans = list(pairwise(np.cumsum([0, *compute(*data.each(len))]).tolist()))
        values = [
            later(_values_of, part, rows=_within(plan.scored, *span))
            for part, span in zip(data.parts, spans, strict=True)
        ]
        splits = (
            later(DrawnFolds.splits_within, drawn, start=start, end=end) for start, end in spans
        )
        self.scored_values, *self.splits = persist(later(np.concatenate, values), *splits)

    def predict(
        self, parameters: Parameters, ks: list[int], fold_indices: Sequence[int]
    ) -> Iterator[Predictions]:
        check_mergeable(parameters)
        with progress.task(N_("Tuning"), len(fold_indices)) as advance:
            for part in slices(len(fold_indices), _FOLDS_PER_BATCH):
                yield from compute(
                    *(self._fold(parameters, ks, fold_index) for fold_index in fold_indices[part])
                )
                advance(part.stop - part.start)

    def _fold(self, parameters: Parameters, ks: list[int], fold_index: int) -> Delayed:
        fold, used = FoldPartitions(self.data, self.splits, fold_index), parameters.used
        queries = later(
            _held_out, self.scored_values, rows=self.plan.test_rows[fold_index], used=used
        )
        spec, with_blanks = parameters.metric_spec(self.schema), self.totals.blanks[used] > 0
        metric = merged_metric(fold, spec, used, with_blanks, for_new_rows=False)
        deepest = replace(parameters, n_neighbors=ks[-1])
        request = later(voting_request, metric, queries, parameters=deepest)
        lists = fold.each(_search, metric, request, parameters=parameters, threads=self.threads)
        lists = merged(lists, parameters.depth(ks[-1]), parameters.tie_tolerance)
        aggregator = merged_aggregator(fold, parameters, self.schema.y)
        return later(aggregated, lists, request, aggregator, ks=ks)


def _values_of(dataset: Dataset, *, rows: np.ndarray) -> np.ndarray:
    return dataset.values_at(rows)


def _held_out(scored_values: np.ndarray, *, rows: np.ndarray, used: np.ndarray) -> Queries:
    return Queries(scored_values[rows].take(used, axis=1))


def _search(
    dataset: Dataset, metric: Metric, request: Request, *, parameters: Parameters, threads: int
) -> NeighborLists:
    if not len(dataset) or not len(request.queries):
        return NeighborLists.empty(dataset)
    return shard_lists(LocalIndex(dataset, parameters, metric), request, threads=threads)
