"""What a plot is drawn from."""

from typing import Any

from vecinos.errors import VecinosError, counted
from vecinos.model.evaluation import Evaluation, evaluate
from vecinos.model.fitted import fitted_model
from vecinos.model_selection.predicting import evaluate_held_out


def evaluation_of(source: Any, X: Any, y: Any) -> Evaluation:
    """An evaluation as it is; a model's on `X` and `y`; or else its held-out one."""
    if isinstance(source, Evaluation):
        if X is not None or y is not None:
            raise VecinosError("an evaluation already holds its rows; leave out X and y")
        return source
    model = fitted_model(source)
    if (X is None) != (y is None):
        raise VecinosError("give both X and y, or neither for the model's held-out predictions")
    return evaluate_held_out(model) if X is None else evaluate(model, X, y)


def rows_scored(evaluation: Evaluation) -> str:
    known = evaluation.n_training_rows
    if evaluation.optimistic and known < evaluation.n_rows:
        return f"Optimistic: {known:,} of {evaluation.n_rows:,} are training rows"
    if evaluation.optimistic:
        return f"Optimistic: {counted(evaluation.n_rows, 'training row')}"
    return counted(evaluation.n_rows, "held-out row")
