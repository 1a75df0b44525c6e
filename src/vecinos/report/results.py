"""What a report is about."""

from dataclasses import dataclass
from typing import Any

from vecinos.errors import VecinosError
from vecinos.explain.importance import Importance
from vecinos.model.fitted import FittedKNN, fitted_model
from vecinos.model_selection.evaluation import Evaluation
from vecinos.plots.predictions import evaluation_of


@dataclass(frozen=True)
class Results:
    model: FittedKNN
    evaluation: Evaluation
    importance: Importance | None
    from_training: bool  # The rows that were scored are held-out training rows.

    @classmethod
    def of(
        cls,
        model: Any,
        X: Any,
        y: Any,
        evaluation: Evaluation | None,
        importance: Importance | None,
    ) -> "Results":
        model = fitted_model(model)
        if not isinstance(evaluation, Evaluation | None):
            raise VecinosError("evaluation must be a result of model.evaluate(X, y)")
        if not isinstance(importance, Importance | None):
            raise VecinosError("importance must be a result of vecinos.column_importance(model)")
        scored = evaluation_of(evaluation or model, X, y)
        return cls(model, scored, importance, evaluation is None and X is None)
