"""What classifiers and regressors share."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from vecinos.display import Text
from vecinos.errors import VecinosError
from vecinos.estimators.base import NeighboursEstimator
from vecinos.estimators.core import Core, Predictions
from vecinos.estimators.description import describe_model
from vecinos.estimators.evaluation import Evaluation, evaluate, known_truth
from vecinos.estimators.explanation import Explanation, explain_rows
from vecinos.estimators.setting import resolve
from vecinos.features.frames import incoming
from vecinos.features.target import Target
from vecinos.features.training import Training, check_length, read_training
from vecinos.stats.decision import Decision

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Training rows, each predicted once by a model that had not seen it."""

    rows: np.ndarray
    estimates: np.ndarray
    winners: np.ndarray


class SupervisedEstimator(NeighboursEstimator):
    _decision = Decision()

    def _read_target(self, y: Any) -> Target:
        raise NotImplementedError

    def _answers(self, predictions: Predictions) -> np.ndarray:
        """The labels or the numbers that the user gets."""
        raise NotImplementedError

    def _answer_columns(self, predictions: Predictions, coverage: float | None) -> dict[str, Any]:
        raise NotImplementedError

    def _read_training(self, X: Any, y: Any, sample_weight: Any) -> Training:
        if y is None:
            raise VecinosError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        return read_training(X, self._read_target(y), self.column_types, sample_weight)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table and its target. A row's `sample_weight` multiplies its vote."""
        training = self._read_training(X, y, sample_weight)
        params = self.get_params(deep=False)
        positive = training.y.positive(params.get("positive"))
        return self._install(Core(training, resolve(params, training)), positive)

    def _install(self, core: Core, positive: int = 0) -> Self:
        self._held_out_cache: list[HeldOut] = []
        return super()._install(core, positive)

    @property
    def _held_out(self) -> HeldOut:
        """From the folds if there were any, else by leaving each row out."""
        core = self._fitted
        if not self._held_out_cache:
            rows, predictions = core.leave_one_out(self._threads)
            self._held_out_cache.append(HeldOut(rows, *predictions))
        return self._held_out_cache[0]

    def _predict(self, X: Any) -> Predictions:
        return self._fitted.predict(self._queries(X), self._threads)

    def predict(self, X: Any) -> np.ndarray:
        """One prediction for each row."""
        return self._answers(self._predict(X))

    def predict_table(
        self, X: Any, *, coverage: float | None = None, flag_far: bool = False
    ) -> "pl.DataFrame":
        """From one search: `prediction`, each class's probability and, if asked for, the
        prediction set or interval, and `far_from_training`."""
        import polars as pl

        queries = self._queries(X)
        columns = self._answer_columns(self._core.predict(queries, self._threads), coverage)
        if flag_far:
            columns["far_from_training"] = self._is_far(queries)
        return pl.DataFrame(columns)

    def evaluate(self, X: Any, y: Any) -> Evaluation:
        """Every score, and for classes the confusion matrix, on rows whose target is known."""
        queries, target = self._queries(X), self._read_target(y)
        check_length(target.called, len(target.values), len(queries))
        return evaluate(self._core, self._decision, self._positive, queries, target, self._threads)

    def _beside_the_truth(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, Predictions, np.ndarray | None]:
        queries, target = self._queries(X), self._read_target(y)
        check_length(target.called, len(target.values), len(queries))
        rows, truth, _ = known_truth(self._core, target)
        weights = None if sample_weight is None else np.asarray(sample_weight)[rows]
        return truth, self._core.predict(queries[rows], self._threads), weights

    def evaluate_held_out(self) -> Evaluation:
        """The same for the training rows, each predicted once by a model that had not seen it."""
        return self._evaluate_held_out(self._decision)

    def _evaluate_held_out(self, decision: Decision) -> Evaluation:
        held_out, target = self._held_out, self._core.training.y
        labels = None if target.labels is None else target.classes.tolist()
        predictions = Predictions(held_out.estimates, held_out.winners)
        return Evaluation.of(
            target.values[held_out.rows], predictions, labels, decision, self._positive
        )

    def explain(self, X: Any) -> Explanation:
        """For each row, the training rows that voted: their values, distances and weights."""
        table, queries = incoming(X), self._queries(X)
        predictions = self._core.predict(queries, self._threads)
        cells = [table.cells(position) for position in self._positions(table)]
        return explain_rows(
            self._core,
            queries,
            cells,
            predictions,
            self._answers(predictions),
            self._decision,
            self._positive,
        )

    def summary(self) -> Text:
        """The rows, the columns and how they are treated, and the settings."""
        return Text(describe_model(self._fitted, self._positive, self._decision))
