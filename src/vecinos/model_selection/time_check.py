"""Whether a model with a date among its predictors does clearly worse on later rows.

Random folds leave a row's neighbours in time among its voters. A new row has none there.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from vecinos.data.limits import LEAST_ROWS
from vecinos.data.sampling import sample_rows
from vecinos.data.schema import Schema
from vecinos.data.tables.names import is_birth_name
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import SCORES
from vecinos.model.cv_result import CVResult, TimeCheck
from vecinos.model.parameters import Parameters
from vecinos.model_selection.cross_validation import FoldMaker
from vecinos.model_selection.forward import folds_by_date
from vecinos.notices import Notice, record

_ROWS_SCORED = 5000
_LEAST_TRAINING_ROWS = 5
# To be clearly worse, the squared error must be larger by both this ratio and this margin.
_LEAST_RATIO, _STANDARD_ERRORS = 1.15, 2.5

# Scores the chosen model on other folds. If rows are given, only those are scored.
Validate = Callable[[FoldMaker, np.ndarray | None], CVResult | None]


def check_time(
    schema: Schema, parameters: Parameters, result: CVResult, validate: Validate
) -> TimeCheck | None:
    """Return the check of the date whose forward folds score worst.

    Return None unless some date scores clearly worse than `result`, which is from random folds.
    """
    names = [schema.names[at] for at in parameters.used if schema.columns[at].is_time]
    if result.resampling.forward or result.resampling.n_rows < LEAST_ROWS:
        return None
    found = {name: _if_worse(name, result, validate) for name in names}
    scores = {name: forward.best_score for name, forward in found.items() if forward}
    if not scores:
        return None
    name = min(scores, key=lambda name: scores[name] * SCORES[result.scoring].direction)
    return TimeCheck(name, result.scoring, result.best_score, scores[name], is_headline=False)


def may_be_headline(check: TimeCheck, schema: Schema) -> bool:
    """Return whether the forward folds may replace the random ones as the model's own."""
    is_only_date = sum(column.is_time for column in schema.columns) == 1
    # If each class has a period of its own, the forward score is undefined and cannot choose a k.
    return is_only_date and not is_birth_name(check.column) and not np.isnan(check.forward_score)


def with_time_check(result: CVResult, check: TimeCheck) -> CVResult:
    """Attach the check to the result that the model reports, and record its notice."""
    if result.resampling.forward:
        check = replace(check, forward_score=result.best_score, is_headline=True)
    _report(check)
    return replace(result, time_check=check)


def forward_by(name: str, shuffled: bool = False) -> FoldMaker:
    return partial(folds_by_date, name=name, least_rows=_LEAST_TRAINING_ROWS, shuffled=shuffled)


def _if_worse(name: str, result: CVResult, validate: Validate) -> CVResult | None:
    assert result.voted.rows is not None
    scored = result.voted.rows[sample_rows(len(result.voted), _ROWS_SCORED)]
    forward = validate(forward_by(name), scored)
    if forward is None or not _is_clearly_worse(forward.voted, result.voted):
        return None
    # Forward folds also train on fewer rows. Folds of the same sizes, shuffled, control for that.
    control = validate(forward_by(name, shuffled=True), scored)
    return forward if control and _is_clearly_worse(forward.voted, control.voted) else None


def _is_clearly_worse(one: Predictions, other: Predictions) -> bool:
    """Compare the squared errors, or Brier's scores, of the rows that both hold out."""
    assert one.rows is not None and other.rows is not None
    rows, mine, theirs = np.intersect1d(one.rows, other.rows, return_indices=True)
    if len(rows) < 2:
        return False
    one, other = one.take(mine), other.take(theirs)
    truth = one.y[:, None] if one.classes is None else one.y[:, None] == np.arange(one.n_outputs)
    unit, weights = float(np.ptp(one.y)) or 1.0, 1.0 if one.weights is None else one.weights
    errors, others = (
        np.square((p.estimates - truth) / unit).sum(axis=1) * weights for p in (one, other)
    )
    margin = _STANDARD_ERRORS * np.std(errors - others, ddof=1) / np.sqrt(len(rows))
    return bool(errors.mean() > max(_LEAST_RATIO * others.mean(), others.mean() + margin))


def _report(check: TimeCheck) -> None:
    details = {
        "scoring": check.scoring,
        "forward": check.forward_score,
        "random": check.random_score,
    }
    if check.is_headline:
        record(
            Notice(
                "validated_forward", "changed", (check.column,), details=details, remedy={"cv": 10}
            )
        )
    else:
        record(
            Notice(
                "worse_on_later_rows",
                columns=(check.column,),
                details=details,
                remedy={"time": check.column},
            )
        )
