"""Held-out predictions for every fold and every k, and their scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from vecinos import progress
from vecinos.data.dataset import Dataset
from vecinos.data.folds import Folds, Resampling
from vecinos.data.queries import all_blank
from vecinos.data.sampling import rows_to_score
from vecinos.engine.search.constrained import Keys, count_outside_own_group
from vecinos.engine.search.folds import FoldSearch
from vecinos.engine.search.neighbors import visiting_among
from vecinos.engine.search.threads import CELLS_PER_BATCH
from vecinos.language import _
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import all_scores
from vecinos.model.cv_result import Candidate, ScoreTable, held_out_of
from vecinos.model.index import targets_of
from vecinos.model.parameters import Parameters
from vecinos.model.voting.aggregators import VoteCollector, make_aggregator

_CELLS_KEPT = 2**22  # At most this many held-out estimates are cached.

# Makes folds from the training rows. Of their columns, it may read only the dates.
FoldMaker = Callable[[Dataset], Folds | None]


@dataclass(frozen=True, eq=False)
class Plan:
    """The rows that some folds score. It is small however large the table is."""

    resampling: Resampling
    smallest_training: int
    n_held_out: int  # the total over all folds, including rows that are not scored
    scored: np.ndarray  # sorted positions among the training rows
    known: Dataset  # those rows, without their columns
    test_rows: list[np.ndarray]  # positions in `scored`, for each split and then the lone rows
    variance: float | None  # what every fold's R² is measured against, if not its own variance

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        folds: Folds,
        *,
        seed: int,
        scored: np.ndarray | None = None,
        keys: Keys | None = None,
    ) -> "Plan":
        """Plan some folds. With `keys`, only rows that have an eligible neighbour are scored."""
        scored = rows_to_score(dataset.y, dataset.schema.y, seed) if scored is None else scored
        place = np.full(folds.rows, -1)
        place[scored] = np.arange(len(scored))
        held_out = [split.test for split in folds.splits]
        if folds.leaves_one_out:
            held_out.append(folds.lone_rows)
        if keys:
            held_out = _with_neighbors(held_out, folds, keys)
        tests = [places[places >= 0] for places in (place[rows] for rows in held_out)]
        known = dataset.select([]).take(scored)
        n_held_out = sum(map(len, held_out))
        resampling, variance = scoring_of(dataset, folds, len(scored))
        return cls(resampling, folds.smallest_training, n_held_out, scored, known, tests, variance)


def scoring_of(dataset: Dataset, folds: Folds, n_scored: int) -> tuple[Resampling, float | None]:
    """Return the folds' summary, which says whether they are pooled, and the variance for R²."""
    resampling, groups = folds.summary(n_scored), dataset.groups
    if not dataset.schema.y.has_classes:
        return resampling, folds.target_variance(dataset.y, dataset.weights)
    # The AUC of one group only compares its rows with one another, and is often undefined.
    if (
        groups
        and folds.scheme.method == "k_fold"
        and groups.codes.max() < 2 * folds.scheme.n_folds - 1
    ):
        resampling = resampling._replace(is_pooled=True)
    return resampling, None


def _with_neighbors(held_out: list[np.ndarray], folds: Folds, keys: Keys) -> list[np.ndarray]:
    kept = [
        test[keys.take(split.training_rows(folds.rows)).count(keys.take(test)) > 0]
        for test, split in zip(held_out, folds.splits, strict=False)
    ]
    return kept + [lone[count_outside_own_group(keys)[lone] > 0] for lone in held_out[len(kept) :]]


class CrossValidator(ABC):
    """Some folds, and the way to predict their held-out rows."""

    folds: Folds | None = None  # None if they are on a cluster

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._first_pass = _first_pass(plan.test_rows, len(plan.scored))
        self._cache: list[tuple[Parameters, list[int], Predictions]] = []

    @abstractmethod
    def predict(
        self, parameters: Parameters, ks: list[int], fold_indices: Sequence[int]
    ) -> Iterator[Predictions]:
        """Yield the held-out predictions of each of these folds in turn, at every k."""

    def _with_truth(
        self, parameters: Parameters, ks: list[int], fold_indices: Sequence[int]
    ) -> Iterator[Predictions]:
        plan, folds = self.plan, self.predict(parameters, ks, fold_indices)
        for found, fold_index in zip(folds, fold_indices, strict=True):
            test = plan.test_rows[fold_index]
            held_out = held_out_of(plan.known, test, found)
            yield replace(held_out, rows=plan.scored[test], variance=plan.variance)

    def score(self, parameters: Parameters, ks: list[int]) -> ScoreTable:
        """Return the scores of each fold at each k. There are none if no fold scores a row."""
        count = len(self.plan.test_rows)
        folds = self._caching(parameters, ks, self._with_truth(parameters, ks, range(count)))
        if self.plan.resampling.is_pooled:
            folds, count = iter([Predictions.concatenate(list(folds))]), 1
        scores: dict[str, np.ndarray] = {}
        for batch in _batches_of_equal_size(folds):
            for name, found in all_scores(Predictions.stack(list(batch.values()))).items():
                table = scores.setdefault(name, np.full((len(ks), count), np.nan))
                table[:, list(batch)] = found.T
        candidates = tuple(replace(Candidate.of(parameters), n_neighbors=k) for k in ks)
        return ScoreTable(candidates, scores)

    def held_out(self, parameters: Parameters) -> Predictions:
        """Return each row's first held-out prediction, so that every row counts once."""
        k = parameters.n_neighbors
        for swept, ks, predictions in self._cache:
            if replace(swept, n_neighbors=k) == parameters and k in ks:
                return predictions.at(ks.index(k)).once_each()
        folds = list(self._with_truth(parameters, [k], self._first_pass))
        return Predictions.concatenate(folds).at(0).once_each()

    def _caching(
        self, parameters: Parameters, ks: list[int], folds: Iterator[Predictions]
    ) -> Iterator[Predictions]:
        """Yield the folds. While there is room, cache what would spare `held_out` a search."""
        room = _CELLS_KEPT - sum(kept.estimates.size for *_, kept in self._cache)
        wanted, first = set(self._first_pass), []
        for fold_index, fold in enumerate(folds):
            if fold_index in wanted and (room := room - fold.estimates.size) >= 0:
                first.append(fold)
            yield fold
        if room >= 0 and first:
            self._cache.append((parameters, ks, Predictions.concatenate(first)))


class LocalCrossValidator(CrossValidator):
    """Cross-validates rows in memory, with one search over all of them for every fold."""

    folds: Folds

    def __init__(
        self, plan: Plan, folds: Folds, dataset: Dataset, threads: int, keys: Keys | None
    ) -> None:
        super().__init__(plan)
        self.keys = keys
        self.folds, self.dataset, self.threads = folds, dataset, threads
        self._searches: dict[tuple[str, str | None, float], FoldSearch] = {}

    def _search_for(self, parameters: Parameters, values: np.ndarray) -> FoldSearch:
        """Return the search for a metric and scale. Only the latest is kept, as it is large."""
        key = parameters.metric, parameters.scale, parameters.p
        if key not in self._searches:
            self._searches.clear()
            spec = parameters.metric_spec(self.dataset.schema)
            self._searches[key] = FoldSearch(spec, values, self.threads, self.keys, self._groups)
        return self._searches[key]

    @cached_property
    def _groups(self) -> np.ndarray | None:
        """The rows' groups, if no fold trains on the group of a row that it holds out."""
        if not self.dataset.groups:
            return None
        codes, folds = self.dataset.groups.codes, self.folds
        sizes = np.bincount(codes)
        for split in folds.splits:
            n_trained = np.bincount(codes[split.training_rows(folds.rows)], minlength=len(sizes))
            if n_trained[codes[split.test]].any():
                return None
        return None if folds.leaves_one_out and (sizes[codes[folds.lone_rows]] > 1).any() else codes

    def predict(
        self, parameters: Parameters, ks: list[int], fold_indices: Sequence[int]
    ) -> Iterator[Predictions]:
        dataset, splits, plan = self.dataset, self.folds.splits, self.plan
        values = dataset.values_of(parameters.used)
        # All rows vote for a blank row, which needs no search, unless there are constraints.
        engine, blank = self._search_for(parameters, values), all_blank(values) & (not self.keys)
        everyone = targets_of(dataset, parameters, engine.duplicates)
        depth, tolerance = parameters.depth(ks[-1]), parameters.tie_tolerance
        if sum(fold_index < len(splits) for fold_index in fold_indices) > 1:
            held_out = plan.scored[np.unique(np.concatenate(plan.test_rows[: len(splits)]))]
            if len(held_out):
                engine.expect(held_out, depth, self._least_training_fraction())

        def fold(test: np.ndarray, train: np.ndarray | None) -> Predictions:
            """Predict the `test` rows from `train` or, with None, each from all the other rows."""
            targets = everyone if train is None else everyone.among(train)
            aggregator = make_aggregator(parameters, dataset.schema.y, targets, len(ks))
            collector = VoteCollector(aggregator, blank[test], ks, test if train is None else None)
            if len(searched := np.flatnonzero(~blank[test])):
                visit = progress.counting(visiting_among(collector.add, searched), advance)
                if train is None:
                    engine.leave_each_out(test[searched], depth, tolerance, visit)
                else:
                    engine.search(train, test[searched], depth, tolerance, visit)
            return collector.at_each_k()

        n_rows = sum(len(plan.test_rows[fold_index]) for fold_index in fold_indices)
        with progress.task(_("Tuning"), n_rows) as advance:
            for fold_index in fold_indices:
                is_split = fold_index < len(splits)
                train = splits[fold_index].training_rows(len(dataset)) if is_split else None
                yield fold(plan.scored[plan.test_rows[fold_index]], train)

    def _least_training_fraction(self) -> float:
        """Return the smallest fraction of the rows that any fold trains on."""
        rows = len(self.dataset)
        distinct = [
            rows - len(s.test) if s.train is None else np.count_nonzero(np.bincount(s.train))
            for s in self.folds.splits
        ]
        return min(distinct) / rows


def _batches_of_equal_size(folds: Iterator[Predictions]) -> Iterator[dict[int, Predictions]]:
    """Yield batches of folds, by their positions, that can be stacked and scored in one call."""
    waiting: dict[int, dict[int, Predictions]] = {}
    for fold_index, fold in enumerate(folds):
        if size := len(fold):
            waiting.setdefault(size, {})[fold_index] = fold
            if len(waiting[size]) * fold.estimates.size >= CELLS_PER_BATCH:
                yield waiting.pop(size)
    yield from waiting.values()


def _first_pass(tests: list[np.ndarray], rows: int) -> list[int]:
    """Return the folds that hold some row out for the first time."""
    seen, fold_indices = np.zeros(rows, bool), []
    for fold_index, test in enumerate(tests):
        if not seen[test].all():
            seen[test] = True
            fold_indices.append(fold_index)
    return fold_indices
