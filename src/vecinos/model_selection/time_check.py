"""Whether a model with a date among its predictors does clearly worse on later rows.

Random folds leave a row's neighbours in time among its voters. A new row has none there.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from vecinos.data.columns.base import LEAST_ROWS
from vecinos.data.dataset import Dataset
from vecinos.data.folds import Folds, Scheme
from vecinos.data.sampling import sample_rows
from vecinos.data.schema import Schema
from vecinos.data.tables.names import is_birth_name
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import SCORES
from vecinos.model.cv_result import CVResult, TimeCheck
from vecinos.model.parameters import Parameters
from vecinos.model_selection.cross_validation import FoldMaker
from vecinos.model_selection.schemes import forward_splits
from vecinos.notices import Notice, record

_ROWS_SCORED = 5000
_LEAST_TRAINING_ROWS = 5
# To be clearly worse, the squared error must be larger by both this ratio and this margin.
_LEAST_RATIO, _STANDARD_ERRORS = 1.15, 2.5

# Scores the chosen model on other folds. If rows are given, only those are scored.
Validate = Callable[[FoldMaker, np.ndarray | None], CVResult | None]


def checked_in_time(
    result: CVResult,
    schema: Schema,
    parameters: Parameters,
    validate: Validate,
    start_again: Callable[[FoldMaker], CVResult | None] | None,
) -> CVResult:
    """Return the result to report, with a `TimeCheck` if some date scores clearly worse forward.

    `start_again` makes a result like the given one from other folds. If it is not None, a result
    from forward folds may replace the one from random folds.
    """
    if result.resampling.forward or result.resampling.n_rows < LEAST_ROWS:
        return result
    names = [schema.names[at] for at in parameters.used if schema.columns[at].is_time]
    found = {name: _if_worse(name, result, validate) for name in names}
    scores = {name: forward.best_score for name, forward in found.items() if forward}
    if not scores:
        return result
    name = min(scores, key=lambda name: scores[name] * SCORES[result.scoring].direction)
    check = TimeCheck(name, result.scoring, result.best_score, scores[name], is_headline=False)
    draw = partial(_folds_by_date, name=name)
    if start_again and _may_be_headline(check, schema) and (forward := start_again(draw)):
        check = replace(check, forward_score=forward.best_score, is_headline=True)
        result = forward
    _report(check)
    return replace(result, time_check=check)


def _may_be_headline(check: TimeCheck, schema: Schema) -> bool:
    """Return whether the forward folds may replace the random ones as the model's own."""
    is_only_date = sum(column.is_time for column in schema.columns) == 1
    # If each class has a period of its own, the forward score is undefined and cannot choose a k.
    return is_only_date and not is_birth_name(check.column) and not np.isnan(check.forward_score)


def _folds_by_date(dataset: Dataset, *, name: str, shuffled: bool = False) -> Folds | None:
    """Return the folds forward in a column that have enough rows to train on.

    `shuffled` permutes the column first, which gives a control with folds of the same sizes.
    """
    time = dataset.column(dataset.schema.names.index(name))
    if shuffled:
        time = np.random.default_rng(0).permutation(time)
        time = time if dataset.groups is None else time[dataset.groups.codes]
    rows = len(dataset)
    splits = [s for s in forward_splits(time) if len(s.training_rows(rows)) >= _LEAST_TRAINING_ROWS]
    scheme = Scheme("forward", len(splits), column=name)
    return Folds(scheme, rows, tuple(splits)) if splits else None


def _if_worse(name: str, result: CVResult, validate: Validate) -> CVResult | None:
    assert result.voted.rows is not None
    scored = result.voted.rows[sample_rows(len(result.voted), _ROWS_SCORED)]
    draw = partial(_folds_by_date, name=name)
    forward = validate(draw, scored)
    if forward is None or not _is_clearly_worse(forward.voted, result.voted):
        return None
    # Forward folds also train on fewer rows. Folds of the same sizes, shuffled, control for that.
    control = validate(partial(draw, shuffled=True), scored)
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
    date = check.column
    if check.is_headline:
        record(Notice("validated_forward", "changed", (date,), details=details, remedy={"cv": 10}))
    else:
        remedy = {"time": date}
        record(Notice("worse_on_later_rows", columns=(date,), details=details, remedy=remedy))
