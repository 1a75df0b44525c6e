"""Resampling over shards, with the local estimator's folds and scored rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import polars as pl
from dask.delayed import Delayed

from vecinos import progress
from vecinos.dask.core import outline, refuse
from vecinos.dask.partitions import partitions_of
from vecinos.dask.shards import Shard, Shards, without_values
from vecinos.dask.statistics import check_reducible, learn
from vecinos.dask.survey import Layout
from vecinos.dask.tasks import compute, held_notices, later, persist
from vecinos.dask.votes import IndexedShard, Votes, outcome_of, whole_of
from vecinos.distances.base import Distance
from vecinos.errors import VecinosError, notice, spelled
from vecinos.estimators.setting import Setting
from vecinos.features.census import Census
from vecinos.features.training import Training, read_groups
from vecinos.resampling.folds import Folds, Split
from vecinos.search.threads import slices
from vecinos.tuning.sweep import FoldOutcome, Scorer, scored_tests
from vecinos.tuning.tuner import count_held_out, draw_folds, grid, seed_of
from vecinos.voting.poll import Rules

_FOLDS_AT_ONCE = 5  # enough to keep the workers busy, and few enough to bound their lists


@dataclass(frozen=True, eq=False, repr=False)
class FoldOutline(Folds):
    """Folds whose rows stay on the workers: `splits` only says how many there are."""

    least_training: int = 0

    @property
    def smallest_training(self) -> int:
        return self.least_training

    def __iter__(self) -> NoReturn:
        refuse("listing the folds' rows, or column importance on them,")


@dataclass(frozen=True, eq=False)
class _Draw:
    folds: Folds  # with their rows sorted
    scored: np.ndarray
    targets: np.ndarray  # of the scored rows
    weights: np.ndarray
    notices: list[str]

    def __sizeof__(self) -> int:
        """So that Dask cuts the folds where they are, and sends no worker all of them."""
        return 8 * count_held_out(self.folds)


class ShardedResampling:
    def __init__(
        self,
        params: Mapping[str, Any],
        shards: Shards,
        layout: Layout,
        census: Census,
        groups: Any,
        threads: int,
    ) -> None:
        for setting in grid(params, outline(layout, census)):
            check_reducible(setting)
        self.census, self.threads = census, threads
        targets = shards.each(without_values)
        groups = [] if groups is None else partitions_of(groups).parts
        (draw,) = persist(later(_draw, targets, groups, params=_fold_parameters(params)))
        (brief,) = compute(later(_brief, draw))
        self.folds, self.tests, scored, self.rows_held_out, notices = brief
        for message in notices:
            notice(message)
        self.training, self.rows_scored = outline(layout, census, *scored), len(scored[0])
        ends = np.cumsum([0, *filter(None, layout.rows_kept)]).tolist()
        spans = [{"start": start, "end": end} for start, end in pairwise(ends)]
        scored_rows = later(_scored, draw)
        values = [
            later(_scored_values, shard, scored_rows, **span)
            for shard, span in zip(shards.parts, spans, strict=True)
        ]
        self.scored_values, *splits = persist(
            later(np.concatenate, values), *(later(_splits_within, draw, **span) for span in spans)
        )
        self.shards = Shards(shards.parts, splits)

    def sweep(self, setting: Setting) -> Scorer:
        return _ShardedSweep(self, setting)


def _fold_parameters(params: Mapping[str, Any]) -> dict[str, Any]:
    """As a pure task needs them: with the seed drawn, and a generator spent."""
    cv = params["cv"]
    if isinstance(cv, FoldOutline) or (
        isinstance(cv, Iterable) and not isinstance(cv, str | Folds)
    ):
        cv = list(cv)
    seed = seed_of(params["random_state"])
    return {"cv": cv, "n_repeats": params["n_repeats"], "random_state": seed}


def _draw(shards: Sequence[Training], groups: list[Any], *, params: Mapping[str, Any]) -> _Draw:
    """On one worker, which for this holds the whole target."""
    targets = np.concatenate([shard.y.values for shard in shards])
    whole = replace(
        shards[0],
        values=np.empty((len(targets), 0)),
        row_numbers=np.concatenate([shard.row_numbers for shard in shards]),
        target=replace(shards[0].y, values=targets),
        sample_weight=np.concatenate([shard.masses for shard in shards]),
    )
    with held_notices() as notices:
        whole = replace(whole, groups=read_groups(_joined(groups), whole) if groups else None)
        folds, scored = draw_folds(params, whole)
    if folds.leaves_one_out:
        raise VecinosError(
            "leave-one-out is not available on a cluster, since each row would learn its own "
            f"scales; use {spelled('cv=10', '--folds 10')}"
        )
    splits = tuple(
        Split(np.sort(s.test), s.train if s.train is None else np.sort(s.train))
        for s in folds.splits
    )
    return _Draw(
        replace(folds, splits=splits), scored, targets[scored], whole.masses[scored], notices
    )


def _joined(column: list[Any]) -> Any:
    if len(column) == 1:
        return column[0]
    if isinstance(column[0], pl.DataFrame):
        return pl.concat(column)
    return pd.concat(column) if isinstance(column[0], pd.Series) else np.concatenate(column)


def _brief(draw: _Draw) -> tuple[FoldOutline, list[np.ndarray], Any, int, list[str]]:
    """For the client. Each fold's held-out rows are positions among those that are scored."""
    folds = draw.folds
    unlisted = (Split(np.arange(0)),) * len(folds.splits)
    return (
        FoldOutline(
            folds.description,
            folds.rows,
            unlisted,
            folds.is_pooled,
            least_training=folds.smallest_training,
        ),
        [np.searchsorted(draw.scored, test) for test in scored_tests(folds, draw.scored)],
        (draw.targets, draw.weights),
        count_held_out(folds),
        draw.notices,
    )


def _within(rows: np.ndarray, start: int, end: int) -> np.ndarray:
    return rows[slice(*np.searchsorted(rows, [start, end]))] - start


def _scored(draw: _Draw) -> np.ndarray:
    return draw.scored


def _scored_values(shard: Shard, scored: np.ndarray, *, start: int, end: int) -> np.ndarray:
    return shard.training.values[_within(scored, start, end)]


def _splits_within(draw: _Draw, *, start: int, end: int) -> list[Split]:
    return [
        Split(
            _within(s.test, start, end), None if s.train is None else _within(s.train, start, end)
        )
        for s in draw.folds.splits
    ]


class _ShardedSweep(Scorer):
    """Each fold learns its own distance, and searches the rows that it trains on."""

    def __init__(self, resampling: ShardedResampling, setting: Setting) -> None:
        super().__init__(resampling.training, resampling.folds, resampling.tests)
        self.resampling, self.setting = resampling, setting

    def _outcomes(self, rules: Rules, numbers: Sequence[int]) -> Iterator[FoldOutcome]:
        with progress.task("Tuning", len(numbers)) as advance:
            for part in slices(len(numbers), _FOLDS_AT_ONCE):
                outcomes = compute(*(self._fold(rules, number) for number in numbers[part]))
                for number, outcome in zip(numbers[part], outcomes, strict=True):
                    yield FoldOutcome(self._tests[number], outcome)
                advance(len(outcomes))

    def _fold(self, rules: Rules, number: int) -> Delayed:
        source, setting = self.resampling, self.setting
        shards, space = replace(source.shards, fold=number), setting.space(self.training)
        queries = later(_held_out, source.scored_values, rows=self._tests[number], setting=setting)
        distance = learn(shards, setting, space, source.census, for_new_rows=False)
        lists = shards.each(
            _search_fold, distance, queries, setting=setting, rules=rules, threads=source.threads
        )
        return outcome_of(lists, queries, whole_of(shards, setting), setting, rules)


def _held_out(scored_values: np.ndarray, *, rows: np.ndarray, setting: Setting) -> np.ndarray:
    return setting.used_values(scored_values[rows])


def _search_fold(
    training: Training,
    distance: Distance,
    queries: np.ndarray,
    *,
    setting: Setting,
    rules: Rules,
    threads: int,
) -> Votes:
    if not len(training):
        return Votes.none(training.y)
    shard = IndexedShard(training, distance, setting=setting)
    return shard.votes(queries, rules=rules, threads=threads)
