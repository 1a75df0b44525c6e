"""A fitted kNN whose rows are on the workers."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NoReturn

import numpy as np
from dask.delayed import Delayed
from distributed import futures_of

from vecinos import progress
from vecinos.dask.shards import Shards
from vecinos.dask.statistics import check_reducible, learn
from vecinos.dask.survey import Layout
from vecinos.dask.tasks import compute, later, persist
from vecinos.dask.votes import IndexedShard, outcome_of, whole_of
from vecinos.distances.sample import Sample
from vecinos.errors import VecinosError
from vecinos.estimators.core import Core, Predictions
from vecinos.estimators.repeats import Overlap, coarse_fingerprints, overlap
from vecinos.estimators.setting import Setting, check_k
from vecinos.features.census import Census
from vecinos.features.training import Training
from vecinos.search.threads import slices
from vecinos.voting.ballots import Outcome

_CELLS_SENT_AT_ONCE = 2**20
_MOST_COMPARED = 4_000_000


def refuse(what: str) -> NoReturn:
    raise VecinosError(
        f"{what} is not available for a model whose rows are on a cluster; for that, train on one "
        "machine, with a sample of the rows if need be"
    )


def outline(
    layout: Layout,
    census: Census,
    scored: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> Training:
    """The client's stand-in for the training table: its columns, and no values.

    Its targets are those of the `scored` rows, then each class or else the lowest and highest.
    """
    target = layout.target
    labels, ends = target.labels, [census.target_low, census.target_high]
    known = np.array(range(len(labels)) if labels else ends, target.values.dtype)
    targets = known if scored is None else np.concatenate([scored, known])
    return Training(
        layout.columns,
        np.empty((len(targets), 0)),
        layout.named,
        np.arange(len(targets)),
        sum(layout.rows_given),
        replace(target, values=targets),
        np.append([] if weights is None else weights, np.ones(len(known)))
        if census.weighted
        else None,
    )


class Outline(Core):
    """All of a sharded model but its rows: enough to describe it, and to read queries for it."""

    has_rows, profile = False, None

    def __init__(self, training: Training, setting: Setting, census: Census) -> None:
        check_k(setting.n_neighbors, census.rows)
        check_reducible(setting)
        self.training, self.setting, self.census = training, setting, census
        self.grouped_training = training

    @cached_property
    def values(self) -> np.ndarray:  # type: ignore[override]
        refuse("a report, a plot or column importance on the training rows")

    def refitted(self, training: Training, threads: int) -> NoReturn:
        refuse("column importance on the training rows")

    def leave_one_out(self, threads: int) -> NoReturn:
        raise VecinosError(
            "held-out scores, prediction sets and intervals of an untuned model leave each row "
            "out, which is not available on a cluster; use the CV estimator, even for one k"
        )

    def clamped(self, queries: np.ndarray) -> np.ndarray:
        return queries

    def nearest(self, queries: np.ndarray | None, k: int, threads: int) -> NoReturn:
        refuse("listing neighbours (kneighbors) or flagging far rows (is_far, --flag-far)")


class ShardedCore(Outline):
    def __init__(
        self, training: Training, setting: Setting, census: Census, shards: Shards
    ) -> None:
        super().__init__(training, setting, census)
        distance = learn(shards, setting, setting.space(training), census, for_new_rows=True)
        indexed = shards.each(IndexedShard, *persist(distance), setting=setting)
        self._whole, *indexed = persist(whole_of(shards, setting), *indexed)
        self._shards = Shards(indexed)
        compute(*self.shards.each(len))  # so that fitting, not predicting, shows an error

    @property
    def shards(self) -> Shards:
        futures = futures_of(self._whole)
        if any(held.cancelled() or held.client.status != "running" for held in futures):
            raise VecinosError(
                "this model's rows were on a cluster that has been closed or restarted; save the "
                "model with vecinos.dask.save while its cluster runs, and load it in the next"
            )
        return self._shards

    def overlap(self, queries: np.ndarray, truth: np.ndarray) -> Overlap:
        """Judged on a share of the fingerprints, which keeps equal rows together."""
        one_in, asked = self.census.rows // _MOST_COMPARED + 1, coarse_fingerprints(queries, truth)
        asked = asked[asked % one_in == 0]
        trained = self.shards.each(_fingerprints, setting=self.setting, one_in=one_in)
        found = compute(later(_compare, trained, asked=asked))[0] if len(asked) else Overlap()
        return found._replace(rows=min(found.rows * one_in, len(queries)))

    def predict_later(self, queries: Delayed, threads: int) -> Delayed:
        """A task that gives the `Predictions`, from one that gives the queries' values."""
        rules = self.setting.rules()
        lists = [
            later(IndexedShard.votes, shard, queries, rules=rules, threads=threads)
            for shard in self.shards.parts
        ]
        return later(_at_one_k, outcome_of(lists, queries, self._whole, self.setting, rules))

    def predict(
        self, queries: np.ndarray, threads: int, own_rows: np.ndarray | None = None
    ) -> Predictions:
        def tasks(batch: np.ndarray) -> list[Delayed]:
            return [self.predict_later(later(np.asarray, a=batch), threads)]

        return predict_in_batches(queries, self.setting, tasks)


def _fingerprints(training: Training, *, setting: Setting, one_in: int) -> np.ndarray:
    found = coarse_fingerprints(setting.used_values(training.values), training.y.values)
    return found[found % one_in == 0]


def _compare(shards: list[np.ndarray], *, asked: np.ndarray) -> Overlap:
    return overlap(asked, np.concatenate(shards))


def _at_one_k(outcome: Outcome) -> Predictions:
    return Predictions(outcome.estimates[:, 0], outcome.winners[:, 0])


def predict_in_batches(
    queries: np.ndarray, setting: Setting, tasks: Callable[[np.ndarray], list[Delayed]]
) -> Predictions:
    """For queries that the client holds. `tasks` give the `Predictions` of a batch, in order."""
    size, found = _CELLS_SENT_AT_ONCE // max(queries.shape[1], setting.n_neighbors) + 1, []
    with progress.task("Predicting", len(queries)) as advance:
        for part in slices(len(queries), size) or [slice(0)]:
            found += compute(*tasks(queries[part]))
            advance(len(queries[part]))
    return Predictions(*map(np.concatenate, zip(*found, strict=True)))


def _call_a_kernel() -> None:
    Sample.whole(np.zeros((1, 1))).moments  # noqa: B018


def compile_engine() -> None:
    """On one worker first, so that those that share its cache load what it compiled."""
    compute(later(_call_a_kernel))
