"""Scoring one model on held-out rows, with nothing to choose."""

from dataclasses import replace
from functools import partial

import numpy as np

from vecinos import progress
from vecinos.auto.learning import learn, vote_on_held_out
from vecinos.auto.order import content_order
from vecinos.data.constraints import none_is_eligible
from vecinos.data.dataset import Dataset
from vecinos.data.folds import Folds, Scheme, splits_by_label
from vecinos.data.partitions import Partitions
from vecinos.data.sampling import count_to_score, evenly, rows_to_score
from vecinos.data.schema import Schema
from vecinos.data.training.notices import report_groups
from vecinos.engine.search.constrained import Keys, count_outside_own_group
from vecinos.errors import VecinosError
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import all_scores
from vecinos.model.cv_result import Candidate, CVResult, ScoreTable, held_out_of
from vecinos.model.fitted import FittedKNN, once, vote_of
from vecinos.model.parameters import Parameters, check_k, column_weights
from vecinos.model.voting.weights import KRIGING
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import FoldMaker
from vecinos.model_selection.schemes import FOLDS, own_folds
from vecinos.model_selection.time_check import checked_in_time
from vecinos.model_selection.tuning import choose_scoring
from vecinos.notices import Notice, collecting, record

USUAL_ROWS_HELD_OUT = 20_000  # Auto's folds are slow, so it scores about this many rows.
OUTER_FOLDS = 5
_ROWS_FOR_TEN_FOLDS = range(100, 2001)


def count_outer_folds(parameters: Parameters, n_rows: int) -> int:
    """Return Auto's default number of outer folds.

    On a small table, kriging without a fifth of the rows scores well below the whole model, so it
    gets twice as many.
    """
    is_small = parameters.weights == KRIGING and n_rows in _ROWS_FOR_TEN_FOLDS
    return 2 * OUTER_FOLDS if is_small else OUTER_FOLDS


def report_unscored(keys: Keys | None, parameters: Parameters, schema: Schema) -> None:
    """Record a notice if some rows have no eligible neighbour, and so cannot be scored."""
    if keys and (alone := int((count_outside_own_group(keys) == 0).sum())):
        details = parameters.constraints.named_in(schema)
        record(Notice("rows_not_scored", "left_out", count=alone, details=details))


def at_given_parameters(
    backend: Backend,
    parameters: Parameters,
    scoring: str,
    draw: FoldMaker,
    scored: np.ndarray | None = None,
) -> CVResult | None:
    """Cross-validate one set of parameters, or return None if the folds score no row."""
    if (validator := backend.cross_validator(draw, scored=scored)) is None:
        return None
    plan = validator.plan
    k = min(parameters.n_neighbors, plan.smallest_training)
    table = validator.score(parameters, [k])
    if not table.scores:
        return None
    voted = validator.held_out(replace(parameters, n_neighbors=k))
    return CVResult(table, 0, scoring, plan.resampling, validator.folds, voted, voted)


def _learning_again(
    model: FittedKNN, scoring: str, draw: FoldMaker, scored: np.ndarray | None = None
) -> CVResult | None:
    """Cross-validate Auto, whose weights have seen every row, by learning anew in each fold."""
    dataset, schema = model.dataset, model.schema
    if (folds := draw(dataset)) is None:
        return None
    if scored is None:
        count = count_to_score(dataset.y, schema.y, USUAL_ROWS_HELD_OUT)
        scored = content_order(dataset, schema.usable)[0][evenly(len(dataset), count)]
    is_scored = np.isin(np.arange(len(dataset)), scored)
    weights = column_weights(None, schema, model.parameters.constraints)
    start = replace(model.parameters, column_weights=weights)
    voted, decided = [], []
    with progress.task(N_("Scoring outer folds"), folds.count) as advance:
        for train, test in folds:
            if len(rows := test[is_scored[test]]):
                fitted, _ = learn(
                    model.options, start, _without_repeats(dataset, train), model.threads
                )
                if len(found := vote_on_held_out(fitted, dataset, rows)):
                    voted.append(found)
                    decided.append(fitted.decision.apply(found))
            advance(1)
    return _result(model.parameters, scoring, folds, len(scored), voted, decided) if voted else None


def _without_repeats(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """Take some rows, with repeats as weights, so that no row is tuned on its own copies."""
    distinct, copies = np.unique(rows, return_counts=True)
    taken = dataset.take(distinct)
    return taken if copies.max() == 1 else replace(taken, sample_weight=taken.weights * copies)


def _result(
    parameters: Parameters,
    scoring: str,
    folds: Folds,
    n_scored: int,
    voted: list[Predictions],
    decided: list[Predictions],
) -> CVResult:
    scored = [Predictions.concatenate(decided)] if folds.is_pooled else decided
    by_fold = [all_scores(fold) for fold in scored]
    scores = {name: np.array([[fold[name] for fold in by_fold]]) for name in by_fold[0]}
    table = ScoreTable((Candidate.of(parameters),), scores)
    votes, held_out = (Predictions.concatenate(found).once_each() for found in (voted, decided))
    return CVResult(table, 0, scoring, folds.summary(n_scored), folds, votes, held_out)


def outer_validation(
    model: FittedKNN, scoring: str, draw: FoldMaker, may_go_forward: bool
) -> CVResult:
    validate = partial(_learning_again, model, scoring)
    if (result := validate(draw)) is None:
        raise none_is_eligible(model.parameters.constraints, model.schema)
    start_again = validate if may_go_forward else None
    return checked_in_time(result, model.schema, model.parameters, validate, start_again)


def validation(model: FittedKNN) -> CVResult:
    return validation_with_notices(model)[0]


@once
def validation_with_notices(model: FittedKNN) -> tuple[CVResult, tuple[Notice, ...]]:
    """Return the model's own result or, if it was fitted without folds, validate it now."""
    with collecting() as notices:
        result = model.cv_result or _validate(model)
    return result, tuple(notices)


def _validate(model: FittedKNN) -> CVResult:
    if not model.data.is_local:
        raise VecinosError(
            "held-out scores, prediction sets and intervals of an untuned model leave each row "
            "out, which is not available on a cluster; use the CV estimator, even for one k"
        )
    scoring = choose_scoring(None, model.schema.y, None)
    if model.learned:
        return outer_validation(model, scoring, _folds_by_content, may_go_forward=True)
    dataset = replace(model.dataset, groups=model.groups)
    backend = Backend(model.options, model.schema, Partitions([dataset]))
    validate = partial(at_given_parameters, backend, model.parameters, scoring)
    if dataset.groups:
        report_groups(dataset.groups, kept_together=True)
        result = validate(partial(own_folds, folds=FOLDS))
    else:
        result = _leave_one_out(model, scoring)
    if result is None:
        raise none_is_eligible(model.parameters.constraints, model.schema)
    report_unscored(backend.keys, model.parameters, model.schema)
    return checked_in_time(result, model.schema, model.parameters, validate, start_again=validate)


def _leave_one_out(model: FittedKNN, scoring: str) -> CVResult | None:
    """Predict each row from the others, with the model's own index.

    Unlike `cv="loo"`, this does not fit the distance again without each row.
    """
    index, k = model.local_index, model.parameters.n_neighbors
    dataset = index.dataset
    check_k(k, len(dataset) - 1, "the table less a held-out row")
    scored = rows_to_score(dataset.y, model.schema.y)
    keys = index.engine.keys
    rows = scored[count_outside_own_group(keys)[scored] > 0] if keys else scored
    if not len(rows):
        return None
    assert model.aggregator is not None
    queries = index.queries_at(rows)
    request = index.request(queries, own_rows=rows)
    found = vote_of(index, model.aggregator, queries, request, model.threads)
    folds = Folds(Scheme("leave_one_out"), len(dataset), leaves_one_out=True)
    voted = [held_out_of(dataset, rows, found)]
    return _result(model.parameters, scoring, folds, len(scored), voted, voted)


def _folds_by_content(dataset: Dataset) -> Folds:
    """Return folds that suit a class of any size, and do not depend on the order of the rows."""
    order, _ = content_order(dataset, dataset.schema.usable)
    groups = dataset.groups.codes if dataset.groups else np.arange(len(dataset))
    places = np.argsort(np.argsort(np.unique(groups[order], return_index=True)[1]))
    if len(places) < 2:
        raise VecinosError("every row is in the same group, so none can be held out")
    splits = tuple(splits_by_label(places[groups] % OUTER_FOLDS))
    scheme = Scheme("k_fold", len(splits), grouping="groups" if dataset.groups else None)
    return Folds(scheme, len(dataset), splits)
