"""What tuning found, as plain data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vecinos.estimators.held_out import HeldOut
from vecinos.estimators.time_check import TimeCheck
from vecinos.resampling.folds import Folds
from vecinos.stats.counts import defined_mean, ratio
from vecinos.stats.decision import Decision
from vecinos.stats.scores import SCORES

_ROUNDING = 1e-12
_BRIER_MARGIN = 1.1


@dataclass(frozen=True)
class Candidate:
    n_neighbors: int
    metric: str
    scale: str | None
    weights: str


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

    def merit(self, score: str) -> np.ndarray:
        """The mean, turned so that more is better; lowest of all where it is undefined."""
        return np.nan_to_num(self.mean(score) * SCORES[score].direction, nan=-np.inf)

    def best(self, score: str, among: np.ndarray | None = None) -> int:
        """Equal scores go to the lower Brier score or RMSE, and then to the larger k."""
        places = np.arange(len(self.candidates)) if among is None else among
        ks = np.array([candidate.n_neighbors for candidate in self.candidates])
        for merit in (self.merit(score), self.merit(self.tie_breaker), ks):
            top = merit[places].max()
            places = places[merit[places] >= top - _ROUNDING * abs(top)]
        return int(places[0])

    def good_votes(self) -> np.ndarray:
        """Those within 10% of the best Brier score. A large k can rank well and yet vote badly."""
        brier = self.mean("brier")
        return np.flatnonzero(brier <= _BRIER_MARGIN * brier.min() + _ROUNDING)

    def within_one_standard_error(self, score: str, among: np.ndarray | None = None) -> int:
        """The largest k, so the smoothest model, that the best does not clearly beat."""
        best, merit = self.best(score, among), self.merit(score)
        error = np.nan_to_num(self.deviation(score)[best] / np.sqrt(self.folds_scored(score)[best]))
        close = np.flatnonzero(merit >= merit[best] - error - _ROUNDING * abs(merit[best]))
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
            merit = self.merit(name)
            results[f"mean_test_{name}"] = self.mean(name)
            results[f"std_test_{name}"] = self.deviation(name)
            results[f"rank_test_{name}"] = 1 + (merit > merit[:, None]).sum(axis=1)
            results |= {f"split{at}_test_{name}": fold for at, fold in enumerate(table.T.copy())}
        return results


@dataclass(frozen=True, eq=False)
class Tuning:
    table: ScoreTable
    chosen: int
    scoring: str
    select: str
    folds: Folds
    rows_scored: int  # fewer than the folds' rows when a sample stood for them
    held_out: HeldOut  # of the chosen candidate, by the plain vote
    decision: Decision
    among_good_votes: bool = False  # so a candidate with a better score was passed over
    time_check: TimeCheck | None = None

    @property
    def best_score(self) -> float:
        return float(self.table.mean(self.scoring)[self.chosen])
