"""Held-out predictions for every fold and every k of one setting, and their scores."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from vecinos import progress
from vecinos.estimators.core import all_blank
from vecinos.estimators.electorate import Electorate
from vecinos.estimators.held_out import HeldOut
from vecinos.estimators.setting import Setting
from vecinos.features.training import Training
from vecinos.resampling.folds import Folds, Split
from vecinos.search.folds import FoldSearch
from vecinos.stats.scores import ClassPredictions, ValuePredictions, all_scores
from vecinos.voting.ballots import Outcome
from vecinos.voting.poll import Poll, Rules

_CELLS_SCORED_AT_ONCE = 2**18
_CELLS_KEPT = 2**22


class FoldOutcome(NamedTuple):
    rows: np.ndarray
    outcome: Outcome


class Scorer(ABC):
    """Scores the outcomes of folds, wherever their neighbours were found."""

    def __init__(self, training: Training, folds: Folds, tests: list[np.ndarray]) -> None:
        self.training, self.folds, self._tests = training, folds, tests
        self._first_pass = _first_pass(tests, len(training))
        self._kept: list[tuple[Rules, FoldOutcome]] = []

    @abstractmethod
    def _outcomes(self, rules: Rules, numbers: Sequence[int]) -> Iterator[FoldOutcome]: ...

    def scores(self, rules: Rules, positive: int) -> dict[str, np.ndarray]:
        """Each score as (ks, folds). Folds of one size are scored in one call."""
        outcomes = self._keeping(rules, self._outcomes(rules, range(len(self._tests))))
        if self.folds.is_pooled:
            outcomes = iter([_joined(list(outcomes))])
        count = 1 if self.folds.is_pooled else len(self._tests)
        table: dict[str, np.ndarray] = {}
        waiting: dict[int, list[tuple[int, FoldOutcome]]] = {}

        def flush(size: int) -> None:
            numbers, batch = zip(*waiting.pop(size), strict=True)
            for name, scores in score_outcomes(self.training, batch, positive).items():
                table.setdefault(name, np.full((len(rules.ks), count), np.nan))[:, numbers] = (
                    scores.T
                )

        for number, fold in enumerate(outcomes):
            if size := len(fold.rows):
                waiting.setdefault(size, []).append((number, fold))
                if len(waiting[size]) * fold.outcome.estimates.size >= _CELLS_SCORED_AT_ONCE:
                    flush(size)
        for size in list(waiting):
            flush(size)
        return table

    def held_out(self, rules: Rules) -> HeldOut:
        """Each row's first held-out prediction, so that it counts once."""
        k = rules.ks[0]
        kept = (pair for pair in self._kept if pair[0].weights == rules.weights and k in pair[0].ks)
        swept, (rows, (estimates, winners)) = next(kept, None) or (
            rules,
            _joined(list(self._outcomes(rules, self._first_pass))),
        )
        (rows, first), at = np.unique(rows, return_index=True), np.searchsorted(swept.ks, k)
        return HeldOut(rows, estimates[first, at], winners[first, at], self.folds.forward)

    def _keeping(self, rules: Rules, outcomes: Iterator[FoldOutcome]) -> Iterator[FoldOutcome]:
        """Pass them on. While there is room, keep what would spare `held_out` a search."""
        room = _CELLS_KEPT - sum(fold.outcome.estimates.size for _, fold in self._kept)
        wanted, first = set(self._first_pass), []
        for number, fold in enumerate(outcomes):
            if number in wanted and (room := room - fold.outcome.estimates.size) >= 0:
                first.append(fold)
            yield fold
        if room >= 0:
            self._kept.append((rules, _joined(first)))


class Sweep(Scorer):
    """For one distance and scaling. `scored` are the rows that count when they are held out."""

    def __init__(
        self, training: Training, setting: Setting, folds: Folds, scored: np.ndarray, threads: int
    ) -> None:
        super().__init__(training, folds, scored_tests(folds, scored))
        values = setting.used_values(training.values)
        self._search = FoldSearch(setting.space(training), values, threads)
        self._electorate = Electorate(training, setting, self._search.twins)
        self._blank = all_blank(values)

    def _outcomes(self, rules: Rules, numbers: Sequence[int]) -> Iterator[FoldOutcome]:
        splits = self.folds.splits
        listed = [number for number in numbers if number < len(splits)]
        if len(listed) > 1:
            held_out = np.unique(np.concatenate(self._tests[: len(splits)]))
            self._search.expect(held_out, rules.depth, self._least_share())
        with progress.task("Tuning", len(listed)) as advance:
            for number in listed:
                yield self._fold(rules, splits[number], self._tests[number])
                advance(1)
        if len(listed) < len(numbers):
            yield self._leave_one_out(rules)

    def _least_share(self) -> float:
        rows = len(self.training)
        distinct = [
            rows - len(s.test) if s.train is None else np.count_nonzero(np.bincount(s.train))
            for s in self.folds.splits
        ]
        return min(distinct) / rows

    def _fold(self, rules: Rules, split: Split, test: np.ndarray) -> FoldOutcome:
        train = split.training_rows(len(self.training))
        poll = Poll(rules, self._electorate.ballots(train), self._blank[test])
        if len(poll.asked):
            self._search.search(train, test[poll.asked], rules.depth, rules.tolerance, poll.visit)
        return FoldOutcome(test, poll.outcome)

    def _leave_one_out(self, rules: Rules) -> FoldOutcome:
        rows, ballots = self._tests[-1], self._electorate.ballots(np.arange(len(self.training)))
        poll = Poll(rules, ballots, self._blank[rows], rows)
        with progress.task("Tuning", len(poll.asked)) as advance:
            self._search.leave_each_out(
                rows[poll.asked],
                rules.depth,
                rules.tolerance,
                progress.counting(poll.visit, advance),
            )
        return FoldOutcome(rows, poll.outcome)


def scored_tests(folds: Folds, scored: np.ndarray) -> list[np.ndarray]:
    """For each split, those of its held-out rows that are scored; then the lone rows."""
    is_scored = np.zeros(folds.rows, bool)
    is_scored[scored] = True
    tests = [split.test for split in folds.splits] + [folds.lone_rows] * folds.leaves_one_out
    return [test[is_scored[test]] for test in tests]


def _first_pass(tests: list[np.ndarray], rows: int) -> list[int]:
    """The folds that hold some row out for the first time."""
    seen, numbers = np.zeros(rows, bool), []
    for number, test in enumerate(tests):
        if not seen[test].all():
            seen[test] = True
            numbers.append(number)
    return numbers


def _joined(folds: list[FoldOutcome]) -> FoldOutcome:
    parts = zip(*(fold.outcome for fold in folds), strict=True)
    return FoldOutcome(
        np.concatenate([fold.rows for fold in folds]), Outcome(*map(np.concatenate, parts))
    )


def score_outcomes(
    training: Training, folds: Sequence[FoldOutcome], positive: int
) -> dict[str, np.ndarray]:
    """Each score as (folds, ks), for folds of one size."""
    rows = np.stack([fold.rows for fold in folds])[:, None]
    truth, weights = training.y.values[rows], training.weights_of(rows)
    estimates = np.array([fold.outcome.estimates.transpose(1, 2, 0) for fold in folds])
    if training.y.labels is None:
        return all_scores(ValuePredictions(truth, estimates[:, :, 0], weights))
    winners = np.array([fold.outcome.winners.T for fold in folds])
    return all_scores(ClassPredictions(truth, winners, estimates, positive, weights))
