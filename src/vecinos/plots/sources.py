"""What a plot is drawn from."""

from typing import Any

from vecinos.errors import VecinosError, counted
from vecinos.estimators.core import Core
from vecinos.estimators.evaluation import Evaluation
from vecinos.estimators.supervised import SupervisedEstimator

Source = SupervisedEstimator | Evaluation


def core_of(model: SupervisedEstimator) -> Core:
    if not isinstance(model, SupervisedEstimator):
        raise VecinosError(
            f"this needs a fitted vecinos classifier or regressor; got a {type(model).__name__}"
        )
    return model._fitted


def evaluation_of(source: Source, X: Any, y: Any) -> Evaluation:
    """An evaluation as it is; a model's on `X` and `y`; or else its held-out one."""
    if isinstance(source, Evaluation):
        if X is not None or y is not None:
            raise VecinosError("an evaluation already holds its rows; leave out X and y")
        return source
    core_of(source)
    if (X is None) != (y is None):
        raise VecinosError("give both X and y, or neither for the model's held-out predictions")
    return source.evaluate_held_out() if X is None else source.evaluate(X, y)


def rows_scored(evaluation: Evaluation) -> str:
    if evaluation.optimistic:
        return f"Optimistic: {counted(evaluation.n_rows, 'training row')}"
    return counted(evaluation.n_rows, "held-out row")
