"""What cross-validation found, for tuned, Auto and Dask models alike."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.folds import Folds, Resampling
from vecinos.display import Shown, figures
from vecinos.engine.search.neighbors import ROUNDING
from vecinos.language import _
from vecinos.metrics.counts import defined_mean, ratio
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import SCORES, all_scores
from vecinos.model.parameters import Parameters

_BRIER_MARGIN = 1.1


@dataclass(frozen=True)
class Candidate:
    """The parameters that tuning chooses among."""

    n_neighbors: int
    metric: str
    scale: str | None
    weights: str
    p: float = 2.0

    @classmethod
    def of(cls, parameters: Parameters) -> "Candidate":
        return cls(*(getattr(parameters, one.name) for one in fields(cls)))

    def as_params(self, with_p: bool = False) -> dict[str, Any]:
        """Return an estimator's parameters, without a `p` that the metric does not use."""
        has_p = with_p or self.metric == "minkowski"
        return {name: value for name, value in vars(self).items() if has_p or name != "p"}

    def applied_to(self, parameters: Parameters) -> Parameters:
        return replace(parameters, **vars(self))


@dataclass(frozen=True, eq=False)
class ScoreTable:
    candidates: tuple[Candidate, ...]
    scores: dict[str, np.ndarray]  # (candidates, folds); NaN where undefined

    def __add__(self, other: "ScoreTable") -> "ScoreTable":
        scores = {name: np.vstack([mine, other.scores[name]]) for name, mine in self.scores.items()}
        return ScoreTable(self.candidates + other.candidates, scores)

    def take(self, places: list[int]) -> "ScoreTable":
        scores = {name: table[places] for name, table in self.scores.items()}
        return ScoreTable(tuple(self.candidates[at] for at in places), scores)

    @property
    def tie_breaker(self) -> str:
        return "brier" if "brier" in self.scores else "rmse"

    def mean(self, score: str) -> np.ndarray:
        return defined_mean(self.scores[score])

    def folds_scored(self, score: str) -> np.ndarray:
        return np.count_nonzero(~np.isnan(self.scores[score]), axis=1)

    def deviation(self, score: str) -> np.ndarray:
        """Return the sample standard deviation over the folds, as caret does."""
        squares = np.nansum(np.square(self.scores[score] - self.mean(score)[:, None]), axis=1)
        return np.sqrt(ratio(squares, np.maximum(self.folds_scored(score) - 1, 0)))

    def signed_mean(self, score: str) -> np.ndarray:
        """Return the mean, signed so that higher is better, with -inf where it is undefined."""
        return np.nan_to_num(self.mean(score) * SCORES[score].direction, nan=-np.inf)

    def best(self, score: str, among: np.ndarray | None = None) -> int:
        """Return the best candidate. Ties go to the lower Brier or RMSE, and then the larger k."""
        places = np.arange(len(self.candidates)) if among is None else among
        ks = np.array([candidate.n_neighbors for candidate in self.candidates])
        for signed in (self.signed_mean(score), self.signed_mean(self.tie_breaker), ks):
            top = signed[places].max()
            places = places[signed[places] >= top - ROUNDING * abs(top)]
        return int(places[0])

    def near_best_brier(self) -> np.ndarray:
        """Return the candidates within 10% of the best Brier score.

        The default choice is limited to these, since a large k can rank well and yet vote badly.
        """
        brier = self.mean("brier")
        return np.flatnonzero(brier <= _BRIER_MARGIN * brier.min() + ROUNDING)

    def within_one_standard_error(self, score: str, among: np.ndarray | None = None) -> int:
        """Return the candidate of largest k that is within one standard error of the best."""
        best, signed = self.best(score, among), self.signed_mean(score)
        error = np.nan_to_num(self.deviation(score)[best] / np.sqrt(self.folds_scored(score)[best]))
        close = np.flatnonzero(signed >= signed[best] - error - ROUNDING * abs(signed[best]))
        close = close if among is None else np.intersect1d(close, among)
        ks = np.array([self.candidates[at].n_neighbors for at in close])
        return self.best(score, close[ks == ks.max()])

    def choose(self, score: str, select: str, limits_brier: bool) -> int:
        """Return the candidate that the rule `select` takes."""
        rule = self.within_one_standard_error if select == "one_se" else self.best
        return rule(score, self.near_best_brier() if limits_brier else None)

    def by_setting(self) -> list[list[int]]:
        """Group the positions of the candidates that differ only in k."""
        groups: dict[Candidate, list[int]] = {}
        for at, candidate in enumerate(self.candidates):
            groups.setdefault(replace(candidate, n_neighbors=1), []).append(at)
        return list(groups.values())

    def as_cv_results(self) -> dict[str, Any]:
        """Return the scores with the keys of GridSearchCV's `cv_results_`."""
        with_p = any(candidate.metric == "minkowski" for candidate in self.candidates)
        params = [candidate.as_params(with_p) for candidate in self.candidates]
        results: dict[str, Any] = {"params": params}
        for name in params[0]:
            dtype = int if name == "n_neighbors" else object
            results[f"param_{name}"] = np.array([one[name] for one in params], dtype)
        for name, table in self.scores.items():
            signed = self.signed_mean(name)
            results[f"mean_test_{name}"] = self.mean(name)
            results[f"std_test_{name}"] = self.deviation(name)
            results[f"rank_test_{name}"] = 1 + (signed > signed[:, None]).sum(axis=1)
            results |= {f"split{at}_test_{name}": fold for at, fold in enumerate(table.T.copy())}
        return results


class CVResultsDict(Shown, dict[str, Any]):
    """An estimator's `cv_results_`, which prints its best candidates and not every fold."""

    def __init__(self, results: dict[str, Any], scoring: str | None = None) -> None:
        super().__init__(results)
        self.scoring = scoring


@dataclass(frozen=True)
class TimeCheck:
    """A score on random folds, beside that on folds that go forward in the time of `column`."""

    column: str
    scoring: str
    random_score: float
    forward_score: float
    is_headline: bool  # whether the model's reported score and intervals use the forward folds

    def described(self, column: str) -> str:
        forward, random = figures([self.forward_score, self.random_score])
        return _(
            "{score} is {forward} on later rows, in the order of {column}, against {random} on "
            "random folds",
            score=SCORES[self.scoring].label,
            forward=forward,
            column=column,
            random=random,
        )


@dataclass(frozen=True, eq=False)
class CVResult:
    table: ScoreTable
    chosen: int
    scoring: str
    resampling: Resampling
    folds: Folds | None  # None if they stayed on a cluster
    voted: Predictions  # each row's first held-out vote, under the chosen candidate
    held_out: Predictions  # those votes after the `Decision`
    select: str = "best"
    limited_by_brier: bool = False  # whether `near_best_brier` ruled out a better-scoring one
    time_check: TimeCheck | None = None

    @property
    def candidate(self) -> Candidate:
        return self.table.candidates[self.chosen]

    @property
    def best_score(self) -> float:
        return self.score(self.scoring)

    def score(self, name: str) -> float:
        """Return the chosen candidate's mean over the folds of any score."""
        return float(self.table.mean(name)[self.chosen])

    @property
    def fold_scores(self) -> np.ndarray:
        """The chosen candidate's score in each fold."""
        return self.table.scores[self.scoring][self.chosen]

    def scores(self) -> dict[str, float]:
        return {name: self.score(name) for name in self.table.scores}

    def decided_scores(self) -> dict[str, float]:
        """Return `scores`, with those of the predicted classes taken after any `Decision`."""
        if np.array_equal(self.voted.predicted, self.held_out.predicted):
            return self.scores()
        decided = all_scores(self.held_out).items()
        return self.scores() | {n: float(value) for n, value in decided if SCORES[n].of_counts}

    @property
    def has_spread(self) -> bool:
        return self.table.scores[self.scoring].shape[1] > 1


def held_out_of(dataset: Dataset, rows: np.ndarray, predictions: Predictions) -> Predictions:
    """Attach the truth, weights and groups of some training rows to their predictions."""
    return replace(
        predictions,
        truth=dataset.y[rows],
        weights=None if dataset.sample_weight is None else dataset.sample_weight[rows],
        rows=rows,
        groups=dataset.groups.codes[rows] if dataset.groups else None,
    )
