"""What a plot is drawn from."""

from typing import Any

from vecinos.errors import VecinosError
from vecinos.language import _, ngettext
from vecinos.model.fitted import fitted_model
from vecinos.model_selection.evaluation import Evaluation, evaluate, evaluate_held_out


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
    known, n_rows = evaluation.n_training_rows, evaluation.n_rows
    if evaluation.optimistic and known < n_rows:
        return _("Optimistic: {known:,} of {n:,} are training rows", known=known, n=n_rows)
    if evaluation.optimistic:
        return ngettext("Optimistic: {n:,} training row", "Optimistic: {n:,} training rows", n_rows)
    return ngettext("{n:,} held-out row", "{n:,} held-out rows", n_rows)
