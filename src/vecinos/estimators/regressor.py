"""Regression."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from vecinos.estimators.core import Core, Predictions
from vecinos.estimators.intervals import Intervals
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.features.inference import ColumnType
from vecinos.features.target import Target, read_numbers


class Regressor(RegressorMixin, SupervisedEstimator):
    """What every regressor does once it is fitted."""

    def _read_target(self, y: Any) -> Target:
        return read_numbers(y)

    def _answers(self, predictions: Predictions) -> np.ndarray:
        return predictions.estimates[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², over the rows whose target is known."""
        from sklearn.metrics import r2_score

        truth, predictions, weights = self._beside_the_truth(X, y, sample_weight)
        return float(r2_score(truth, self._answers(predictions), sample_weight=weights))

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """(rows, 2): bounds that hold the true value about `coverage` of the time."""
        queries = self._queries(X)
        return self._intervals(queries, self._core.predict(queries, self._threads), coverage)

    def _install(self, core: Core, positive: int = 0) -> Self:
        self._intervals_cache: list[Intervals] = []
        return super()._install(core, positive)

    def _intervals(
        self, queries: np.ndarray, predictions: Predictions, coverage: float
    ) -> np.ndarray:
        if not self._intervals_cache:
            self._intervals_cache.append(Intervals(self._core, self._held_out, self._threads))
        return self._intervals_cache[0].around(
            self._answers(predictions), queries, coverage, self._threads
        )

    def _answer_columns(
        self, queries: np.ndarray, predictions: Predictions, coverage: float | None
    ) -> dict[str, Any]:
        columns = {"prediction": self._answers(predictions)}
        if coverage is not None:
            columns["lower"], columns["upper"] = self._intervals(queries, predictions, coverage).T
        return columns


class KNNRegressor(Regressor):
    """The mean target of the k nearest training rows, and of every row tied with the k-th.

    The parameters are those of `KNNClassifier`. `aggregate="median"` takes the median instead.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str = "auto",
        p: float = 2,
        scale: str | None = "auto",
        weights: str = "uniform",
        aggregate: str = "mean",
        column_types: Mapping[Any, ColumnType] | None = None,
        column_weights: Mapping[Any, float] | None = None,
        tie_tolerance: float = 1e-4,
        n_jobs: int | None = None,
    ) -> None:
        self._keep_parameters(locals())
