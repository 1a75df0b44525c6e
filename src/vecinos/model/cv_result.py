"""What cross-validation found, for tuned, Auto and Dask models alike."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.folds import Folds, Resampling
from vecinos.display import figures
from vecinos.engine.search.neighbors import ROUNDING
from vecinos.language import _
from vecinos.metrics.counts import defined_mean, ratio
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import SCORES
from vecinos.model.parameters import Parameters

_BRIER_MARGIN = 1.1


@dataclass(frozen=True)
class Candidate:
    n_neighbors: int
    metric: str
    scale: str | None
    weights: str

    @classmethod
    def of(cls, parameters: Parameters) -> "Candidate":
        return cls(parameters.n_neighbors, parameters.metric, parameters.scale, parameters.weights)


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
        """The sample standard deviation over the folds, as in caret."""
        squares = np.nansum(np.square(self.scores[score] - self.mean(score)[:, None]), axis=1)
        return np.sqrt(ratio(squares, np.maximum(self.folds_scored(score) - 1, 0)))

    def signed_mean(self, score: str) -> np.ndarray:
        """The mean, turned so that more is better; lowest of all where it is undefined."""
        return np.nan_to_num(self.mean(score) * SCORES[score].direction, nan=-np.inf)

    def best(self, score: str, among: np.ndarray | None = None) -> int:
        """Equal scores go to the lower Brier score or RMSE, and then to the larger k."""
        places = np.arange(len(self.candidates)) if among is None else among
        ks = np.array([candidate.n_neighbors for candidate in self.candidates])
        for signed in (self.signed_mean(score), self.signed_mean(self.tie_breaker), ks):
            top = signed[places].max()
            places = places[signed[places] >= top - ROUNDING * abs(top)]
        return int(places[0])

    def near_best_brier(self) -> np.ndarray:
        """Those within 10% of the best Brier score. A large k can rank well and yet vote badly."""
        brier = self.mean("brier")
        return np.flatnonzero(brier <= _BRIER_MARGIN * brier.min() + ROUNDING)

    def within_one_standard_error(self, score: str, among: np.ndarray | None = None) -> int:
        """The largest k, so the smoothest model, that the best does not clearly beat."""
        best, signed = self.best(score, among), self.signed_mean(score)
        error = np.nan_to_num(self.deviation(score)[best] / np.sqrt(self.folds_scored(score)[best]))
        close = np.flatnonzero(signed >= signed[best] - error - ROUNDING * abs(signed[best]))
        close = close if among is None else np.intersect1d(close, among)
        ks = np.array([self.candidates[at].n_neighbors for at in close])
        return self.best(score, close[ks == ks.max()])

    def as_cv_results(self) -> dict[str, Any]:
        """Keyed as GridSearchCV's `cv_results_`."""
        params = [dict(vars(candidate)) for candidate in self.candidates]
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


@dataclass(frozen=True)
class TimeCheck:
    """One score, on random folds and forward in the time of `column`."""

    column: str
    scoring: str
    random_score: float
    forward_score: float
    is_headline: bool  # the model reports the forward folds, and they size its intervals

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
    voted: Predictions  # of the chosen candidate: each held-out row's first, by the plain vote
    held_out: Predictions  # the same, after the decision
    select: str = "best"
    limited_by_brier: bool = False  # so a candidate with a better score was passed over
    time_check: TimeCheck | None = None

    @property
    def candidate(self) -> Candidate:
        return self.table.candidates[self.chosen]

    @property
    def best_score(self) -> float:
        return float(self.table.mean(self.scoring)[self.chosen])

    @property
    def has_spread(self) -> bool:
        return self.table.scores[self.scoring].shape[1] > 1


def held_out_of(dataset: Dataset, rows: np.ndarray, predictions: Predictions) -> Predictions:
    """The predictions of some training rows, with what is known of those."""
    return replace(
        predictions,
        truth=dataset.y[rows],
        weights=None if dataset.sample_weight is None else dataset.sample_weight[rows],
        rows=rows,
        groups=dataset.groups.codes[rows] if dataset.groups else None,
    )
