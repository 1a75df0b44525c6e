"""What classifiers and regressors share."""

from typing import TYPE_CHECKING, Any, Self

import numpy as np

from vecinos.display import Text
from vecinos.errors import VecinosError
from vecinos.estimators.base import NeighboursEstimator
from vecinos.estimators.core import Core, Predictions, all_blank
from vecinos.estimators.description import describe_model
from vecinos.estimators.evaluation import Evaluation, evaluate, known_truth
from vecinos.estimators.explanation import Explanation, explain_rows
from vecinos.estimators.held_out import HeldOut, held_out_without_folds, refitting
from vecinos.estimators.sampling import rows_to_score
from vecinos.estimators.setting import report_scaling, resolve
from vecinos.estimators.time_check import check_time
from vecinos.features.frames import aligned, incoming
from vecinos.features.target import Target
from vecinos.features.training import Training, check_length, read_training, read_weights
from vecinos.stats.decision import Decision
from vecinos.stats.scores import SCORES

if TYPE_CHECKING:
    import polars as pl


class SupervisedEstimator(NeighboursEstimator):
    _decision = Decision()

    def _read_target(self, y: Any) -> Target:
        raise NotImplementedError

    def _answers(self, predictions: Predictions) -> np.ndarray:
        """The labels or the numbers that the user gets."""
        raise NotImplementedError

    def _answer_columns(
        self, queries: np.ndarray, predictions: Predictions, coverage: float | None
    ) -> dict[str, Any]:
        raise NotImplementedError

    def _read_training(
        self, X: Any, y: Any, sample_weight: Any, groups: Any = None, time: Any = None
    ) -> Training:
        if y is None:
            raise VecinosError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        X, y, *others = aligned(X, y=y, sample_weight=sample_weight, groups=groups, time=time)
        return read_training(X, self._read_target(y), self.column_types, *others)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a table and its target. A row's `sample_weight` multiplies its vote."""
        training = self._read_training(X, y, sample_weight)
        params = self.get_params(deep=False)
        positive = training.y.positive(params.get("positive"))
        setting = resolve(params, training)
        report_scaling(params["scale"], setting, training)
        return self._install(Core(training, setting), positive)

    def _install(self, core: Core, positive: int = 0) -> Self:
        self._held_out_cache: list[HeldOut] = []
        return super()._install(core, positive)

    @property
    def _held_out(self) -> HeldOut:
        """From the folds if there were any. Else they are made when first needed."""
        core = self._fitted
        if not self._held_out_cache:
            held_out, threads = held_out_without_folds(core, self._threads), self._threads
            scoring = "rmse" if core.training.y.labels is None else "roc_auc"
            score = SCORES[scoring].compute(
                held_out.beside_the_truth(core.training, self._positive)
            )
            check = check_time(core, held_out, scoring, float(score), self._positive, True, threads)
            if check and check.reported().is_headline:
                folds, scored = check.folds(core.training), rows_to_score(core.training.y)
                held_out = HeldOut.joined(list(refitting(core, folds, scored, threads)))
            self._held_out_cache.append(held_out)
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
        columns = self._answer_columns(
            queries, self._core.predict(queries, self._threads), coverage
        )
        if flag_far:
            columns["far_from_training"] = self._is_far(queries)
        return pl.DataFrame(columns)

    def evaluate(self, X: Any, y: Any) -> Evaluation:
        """Every score, and for classes the confusion matrix, on rows whose target is known."""
        X, y = aligned(X, y=y)
        queries, target = self._queries(X), self._read_target(y)
        check_length(target.called, len(target.values), len(queries))
        return evaluate(self._core, self._decision, self._positive, queries, target, self._threads)

    def _beside_the_truth(
        self, X: Any, y: Any, sample_weight: Any
    ) -> tuple[np.ndarray, Predictions, np.ndarray | None]:
        X, y, sample_weight = aligned(X, y=y, sample_weight=sample_weight)
        queries, target = self._queries(X), self._read_target(y)
        check_length(target.called, len(target.values), len(queries))
        rows, truth, _ = known_truth(self._core, target)
        weights = None if sample_weight is None else read_weights(sample_weight, len(queries))[rows]
        return truth, self._core.predict(queries[rows], self._threads), weights

    def evaluate_held_out(self) -> Evaluation:
        """The same for the training rows, each predicted once by a model that had not seen it."""
        return self._evaluate_held_out(self._decision)

    def _evaluate_held_out(self, decision: Decision) -> Evaluation:
        held_out, target = self._held_out, self._core.training.y
        labels = None if target.labels is None else target.classes.tolist()
        predictions = Predictions(held_out.estimates, held_out.winners)
        truth, weights = target.values[held_out.rows], self._core.training.weights_of(held_out.rows)
        return Evaluation.of(truth, predictions, labels, decision, self._positive, weights=weights)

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
            self._is_far(queries) & ~all_blank(queries),
            self._decision,
            self._positive,
        )

    def summary(self) -> Text:
        """The rows, the columns and how they are treated, and the settings."""
        return Text(describe_model(self._fitted, self._positive, self._decision))
