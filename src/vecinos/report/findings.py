"""What a report is about."""

from dataclasses import dataclass
from typing import Any

from vecinos.errors import VecinosError
from vecinos.estimators.evaluation import Evaluation
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.plots.sources import core_of, evaluation_of
from vecinos.tuning.importance import Importance
from vecinos.tuning.results import Tuning


@dataclass(frozen=True)
class Findings:
    model: SupervisedEstimator
    evaluation: Evaluation
    importance: Importance | None
    from_training: bool  # the rows scored are the training rows, each held out in turn

    @classmethod
    def of(
        cls,
        model: SupervisedEstimator,
        X: Any,
        y: Any,
        evaluation: Evaluation | None,
        importance: Importance | None,
    ) -> "Findings":
        core_of(model)
        if not isinstance(evaluation, Evaluation | None):
            raise VecinosError("evaluation must be a result of model.evaluate(X, y)")
        if not isinstance(importance, Importance | None):
            raise VecinosError("importance must be a result of vecinos.column_importance(model)")
        scored = evaluation_of(evaluation or model, X, y)
        return cls(model, scored, importance, evaluation is None and X is None)

    @property
    def tuning(self) -> Tuning | None:
        return getattr(self.model, "tuning_", None)
