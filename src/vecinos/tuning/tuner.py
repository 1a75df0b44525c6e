"""Scoring a grid of candidates and choosing one."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Protocol

import numpy as np

from vecinos.errors import VecinosError, check_choice, notice, spelled
from vecinos.estimators.core import Core
from vecinos.estimators.sampling import rows_to_score
from vecinos.estimators.setting import Setting, check_k, report_scaling, resolve
from vecinos.estimators.time_check import check_time
from vecinos.features.training import Training
from vecinos.resampling.folds import Folds
from vecinos.resampling.schemes import make_folds
from vecinos.search.threads import thread_count
from vecinos.stats.scores import CLASS_SCORES, VALUE_SCORES
from vecinos.tuning.results import Candidate, ScoreTable, Tuning
from vecinos.tuning.sweep import Scorer, Sweep
from vecinos.tuning.threshold import check_threshold, decide, report_decision

DEFAULT_KS = (*range(1, 11), 15, 20, 30, 50, 75, 100)
_LEAST_K_WITH_CLASS_WEIGHTS = 10
_MOST_VOTES = 1.5e8  # k times the held-out predictions; the default grid climbs no further


class Resampling(Protocol):
    """Folds, and the way to search them."""

    training: Training  # with at least the targets of the rows that are scored
    folds: Folds
    rows_scored: int
    rows_held_out: int  # over all folds, scored or not

    def sweep(self, setting: Setting) -> Scorer: ...


class _InMemory:
    def __init__(self, training: Training, folds: Folds, scored: np.ndarray, threads: int) -> None:
        self.training, self.folds, self.scored, self.threads = training, folds, scored, threads
        self.rows_scored, self.rows_held_out = len(scored), count_held_out(folds)

    def sweep(self, setting: Setting) -> Scorer:
        return Sweep(self.training, setting, self.folds, self.scored, self.threads)


def draw_folds(params: Mapping[str, Any], training: Training) -> tuple[Folds, np.ndarray]:
    """The folds, and the rows that are scored when they are held out."""
    seed = seed_of(params["random_state"])
    folds = make_folds(params["cv"], params["n_repeats"], training, seed)
    return folds, rows_to_score(training.y, seed)


def count_held_out(folds: Folds) -> int:
    return sum(len(split.test) for split in folds.splits) + len(folds.lone_rows)


def tune(params: Mapping[str, Any], training: Training, positive: int) -> tuple[Core, Tuning]:
    """From a CV estimator's parameters."""
    training = training.with_copies_grouped(grid(params, training)[0].used)
    (folds, scored), threads = draw_folds(params, training), thread_count(params["n_jobs"])
    setting, tuning = tune_over(params, _InMemory(training, folds, scored, threads), positive)
    core, is_default = Core(training, setting), params["cv"] is None
    check = check_time(
        core, tuning.held_out, tuning.scoring, tuning.best_score, positive, is_default, threads
    )
    # A fold must hold as many rows as the largest k that was asked for.
    if check and check.is_headline and params["n_neighbors"] is not None:
        fits = (
            max(_listed("n_neighbors", params["n_neighbors"]))
            <= check.folds(training).smallest_training
        )
        check = replace(check, is_headline=bool(fits))
    if check and check.is_headline:
        forward = _InMemory(training, check.folds(training), scored, threads)
        setting, tuning = tune_over(params, forward, positive)
        core = Core(training, setting)
    if check:
        tuning = replace(
            tuning, time_check=check.reported(tuning.best_score if check.is_headline else None)
        )
    report_choices(params, setting, tuning, training, positive)
    return core, tuning


def report_choices(
    params: Mapping[str, Any], setting: Setting, tuning: Tuning, training: Training, positive: int
) -> None:
    if tuning.rows_scored < tuning.folds.rows:
        notice(
            f"scoring a seeded sample of {tuning.rows_scored:,} of the {tuning.folds.rows:,} rows, "
            "each against its whole training fold"
        )
    report_scaling(params["scale"], setting, training)
    table, best = tuning.table, tuning.table.best(tuning.scoring)
    # The summary always tells of it; a notice is for when it makes a difference.
    if tuning.among_good_votes and any(
        abs(table.mean(name)[best] - table.mean(name)[tuning.chosen]) > gap
        for name, gap in (("roc_auc", 0.002), ("accuracy", 0.01))
    ):
        notice(
            f"k = {table.candidates[best].n_neighbors} has the best ROC AUC, but a Brier score "
            f"over 10% above the best, so k = {setting.n_neighbors} is chosen; for the best AUC "
            "alone, pass " + spelled("scoring='roc_auc'", "--scoring roc_auc")
        )
    report_decision(params.get("threshold"), tuning.decision, training, tuning.held_out, positive)


def tune_over(
    params: Mapping[str, Any], resampling: Resampling, positive: int
) -> tuple[Setting, Tuning]:
    training, folds = resampling.training, resampling.folds
    settings = grid(params, training)
    check_choice("select", params["select"], ["best", "one_se"])
    check_threshold(params.get("threshold"), training)
    scoring = choose_scoring(params["scoring"], training, folds)
    tuner = _Tuner(resampling, positive, params["scoring"] is None and scoring == "roc_auc")

    ks = _ks(params["n_neighbors"], folds.smallest_training)
    if params["n_neighbors"] is None and params.get("class_weight") is not None:
        # They change only a vote that holds several classes, and no AUC notices that they idle.
        ks = [k for k in ks if k >= _LEAST_K_WITH_CLASS_WEIGHTS] or ks[-1:]
    table = tuner.score(settings[0], ks)
    for setting in settings[1:]:
        table += tuner.score(setting, ks)
    if np.isinf(table.merit(scoring)).all():
        raise VecinosError(
            f"{scoring} is undefined in every fold; choose another score with "
            f"{spelled('scoring', '--scoring')}"
        )
    if params["n_neighbors"] is None:
        table = tuner.climb(table, settings[0], scoring)
    one_se = params["select"] == "one_se"
    if one_se and table.scores[scoring].shape[1] < 2:
        raise VecinosError(
            f"the one-standard-error rule needs several folds, and {folds.description} gives one "
            "score"
        )
    choose = table.within_one_standard_error if one_se else table.best
    chosen = choose(scoring, tuner.eligible(table))

    setting = replace(settings[0], **vars(table.candidates[chosen]))
    held_out = tuner.sweep(setting).held_out(setting.rules())
    decision = decide(params.get("threshold"), training, held_out, positive)
    return setting, Tuning(
        table,
        chosen,
        scoring,
        params["select"],
        folds,
        resampling.rows_scored,
        held_out,
        decision,
        chosen != choose(scoring),
    )


class _Tuner:
    def __init__(self, resampling: Resampling, positive: int, needs_good_votes: bool) -> None:
        self.resampling, self.folds, self.positive = resampling, resampling.folds, positive
        self.needs_good_votes = needs_good_votes
        self._last: dict[tuple[str, str | None], Scorer] = {}

    def eligible(self, table: ScoreTable) -> np.ndarray | None:
        return table.good_votes() if self.needs_good_votes else None

    def sweep(self, setting: Setting) -> Scorer:
        """Only the last is kept: vote weights share its search, and it is large."""
        key = setting.metric, setting.scale
        if key not in self._last:
            self._last.clear()
            self._last[key] = self.resampling.sweep(setting)
        return self._last[key]

    def score(self, setting: Setting, ks: list[int]) -> ScoreTable:
        candidates = tuple(Candidate(k, setting.metric, setting.scale, setting.weights) for k in ks)
        return ScoreTable(candidates, self.sweep(setting).scores(setting.rules(ks), self.positive))

    def climb(self, table: ScoreTable, base: Setting, scoring: str) -> ScoreTable:
        """If the largest k won, go on while both the score and the tie-breaker improve."""
        last = table.best(scoring, self.eligible(table))
        if table.candidates[last].n_neighbors != DEFAULT_KS[-1]:
            return table
        setting = replace(base, **vars(table.candidates[last]))
        held_out, scored = self.resampling.rows_held_out, self.resampling.rows_scored
        most = _MOST_VOTES * self.folds.rows / (held_out * scored)
        for ks in _larger_ks(min(self.folds.smallest_training, most)):
            further = self.score(setting, ks)
            for at in range(len(ks)):
                table += further.take([at])
                merits = table.merit(scoring), table.merit(table.tie_breaker)
                if not all(merit[-1] > merit[last] for merit in merits):
                    return table
                last = len(table.candidates) - 1
        return table


def _larger_ks(most: float) -> Iterator[list[int]]:
    for power in itertools.count(1):
        for steps in ((15, 20), (30, 50), (75, 100)):
            ks = [step * 10**power for step in steps if step * 10**power <= most]
            if not ks:
                return
            yield ks


def _listed(name: str, given: Any) -> list[Any]:
    values = list(given) if isinstance(given, list | tuple | range | np.ndarray) else [given]
    if not values:
        raise VecinosError(f"the grid of {name} is empty")
    return values


def grid(params: Mapping[str, Any], training: Training) -> list[Setting]:
    """One setting for each distance, scaling and vote weights. Their k is yet to be chosen."""
    names = ("metric", "scale", "weights")
    combinations = itertools.product(*(_listed(name, params[name]) for name in names))
    chosen = (
        {**params, **dict(zip(names, one, strict=True)), "n_neighbors": 1} for one in combinations
    )
    return list(dict.fromkeys(resolve(one, training) for one in chosen))


def _ks(given: Any, rows: int) -> list[int]:
    if given is None:
        return [
            check_k(k, rows, "the smallest training fold") for k in DEFAULT_KS if k <= max(rows, 1)
        ]
    ks = sorted({check_k(k) for k in _listed("n_neighbors", given)})
    check_k(ks[-1], rows, "the smallest training fold")
    return ks


def choose_scoring(given: Any, training: Training, folds: Folds) -> str:
    if training.y.labels is None:
        given = "rmse" if given is None else given
        check_choice("scoring for regression:", given, VALUE_SCORES)
        return str(given)
    # Pooled, each row's own class is one short among its voters, which biases the AUC.
    if given is None:
        given = "brier" if folds.is_pooled or not _can_rank(training, folds) else "roc_auc"
    check_choice("scoring for classification:", given, CLASS_SCORES)
    return str(given)


def _can_rank(training: Training, folds: Folds) -> bool:
    """Whether some fold holds out two classes. On a cluster the folds' rows are not at hand."""
    held_out = (training.y.values[split.test] for split in folds.splits)
    return not folds.splits or any(not len(c) or np.ptp(c) for c in held_out)


def seed_of(random_state: Any) -> int:
    if random_state is None or isinstance(
        random_state, np.random.Generator | np.random.RandomState
    ):
        source = random_state or np.random.default_rng()
        return int(source.random() * 2**32)
    if not isinstance(random_state, Integral) or int(random_state) < 0:
        raise VecinosError(
            f"{spelled('random_state', '--seed')} must be a whole number, 0 or more; got "
            f"{random_state!r}"
        )
    return int(random_state)
