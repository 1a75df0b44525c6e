"""Scoring a grid of candidates and choosing one."""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Integral, Real
from typing import Any, Protocol

import numpy as np

from vecinos.errors import VecinosError, check_choice, counted, notice, spelled
from vecinos.estimators.sampling import rows_to_score
from vecinos.estimators.setting import Setting, check_k, resolve
from vecinos.estimators.supervised import HeldOut
from vecinos.features.training import Training
from vecinos.search.threads import thread_count
from vecinos.stats.decision import Decision, best_decision, neglects_a_rare_class
from vecinos.stats.scores import CLASS_SCORES, VALUE_SCORES, ClassPredictions
from vecinos.tuning.folds import Folds
from vecinos.tuning.results import Candidate, ScoreTable, Tuning
from vecinos.tuning.schemes import make_folds
from vecinos.tuning.sweep import Scorer, Sweep

DEFAULT_KS = (*range(1, 11), 15, 20, 30, 50, 75, 100)
_LEAST_K_WITH_CLASS_WEIGHTS = 10
_MOST_VOTES = 1.5e8  # k times the held-out predictions; the default grid climbs no further
THRESHOLD_SCORES = [name for name, score in CLASS_SCORES.items() if score.from_labels]


class Resampling(Protocol):
    """Folds, and the way to search them."""

    training: Training  # with at least the targets of the rows that are scored
    folds: Folds
    rows_scored: int
    rows_held_out: int  # over all folds, scored or not

    def sweep(self, setting: Setting) -> Scorer: ...


class _InMemory:
    def __init__(self, params: Mapping[str, Any], training: Training, groups: Any) -> None:
        self.training, self.threads = training, thread_count(params["n_jobs"])
        self.folds, self.scored = draw_folds(params, training, groups)
        self.rows_scored, self.rows_held_out = len(self.scored), count_held_out(self.folds)

    def sweep(self, setting: Setting) -> Scorer:
        return Sweep(self.training, setting, self.folds, self.scored, self.threads)


def draw_folds(
    params: Mapping[str, Any], training: Training, groups: Any
) -> tuple[Folds, np.ndarray]:
    """The folds, and the rows that are scored when they are held out."""
    seed = seed_of(params["random_state"])
    folds = make_folds(params["cv"], params["n_repeats"], training, groups, seed)
    return folds, rows_to_score(training.y, seed)


def count_held_out(folds: Folds) -> int:
    return sum(len(split.test) for split in folds.splits) or folds.rows


def tune(
    params: Mapping[str, Any], training: Training, positive: int, groups: Any
) -> tuple[Setting, Tuning]:
    """From a CV estimator's parameters."""
    return tune_over(params, _InMemory(params, training, groups), positive)


def tune_over(
    params: Mapping[str, Any], resampling: Resampling, positive: int
) -> tuple[Setting, Tuning]:
    training, folds = resampling.training, resampling.folds
    settings = grid(params, training)
    check_choice("select", params["select"], ["best", "one_se"])
    check_threshold(params.get("threshold"), training)
    scoring = choose_scoring(params["scoring"], training, folds)
    tuner = _Tuner(resampling, positive)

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
    chosen = table.within_one_standard_error(scoring) if one_se else table.best(scoring)

    setting = replace(settings[0], **vars(table.candidates[chosen]))
    held_out = tuner.sweep(setting).held_out(setting.rules())
    decision = decide(params.get("threshold"), training, held_out, positive)
    return setting, Tuning(
        table, chosen, scoring, params["select"], folds, resampling.rows_scored, held_out, decision
    )


class _Tuner:
    def __init__(self, resampling: Resampling, positive: int) -> None:
        self.resampling, self.folds, self.positive = resampling, resampling.folds, positive
        if resampling.rows_scored < self.folds.rows:
            notice(
                f"scoring a seeded sample of {resampling.rows_scored:,} of the "
                f"{self.folds.rows:,} rows, each against its whole training fold"
            )
        self._last: dict[tuple[str, str | None], Scorer] = {}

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
        last = table.best(scoring)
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
    given = ("brier" if folds.is_pooled else "roc_auc") if given is None else given
    check_choice("scoring for classification:", given, CLASS_SCORES)
    return str(given)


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


def check_threshold(threshold: Any, training: Training) -> None:
    if not isinstance(threshold, Real):
        check_choice("threshold", threshold, ["auto", None, *THRESHOLD_SCORES])
    elif not 0 < float(threshold) <= 1:
        raise VecinosError(
            f"the threshold must be a probability above 0 and at most 1; got {threshold!r}"
        )
    elif len(training.y.labels or ()) != 2:
        classes = counted(len(training.y.labels or ()), "class", "classes")
        raise VecinosError(
            f"a threshold given as a number needs two classes, and {training.y.called} has "
            f"{classes}"
        )


def decide(threshold: Any, training: Training, held_out: HeldOut, positive: int) -> Decision:
    if threshold is None:
        return Decision()
    if isinstance(threshold, Real):
        return Decision(cutoff=float(threshold))
    truth = training.y.values[held_out.rows]
    predictions = ClassPredictions(truth, held_out.winners, held_out.estimates.T, positive)
    if threshold != "auto":
        return best_decision(predictions, threshold)
    return (
        best_decision(predictions, "balanced_accuracy")
        if neglects_a_rare_class(predictions)
        else Decision()
    )
