"""Scoring one model on held-out rows, with nothing to choose."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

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
from vecinos.model.fitted import FittedKNN, Setting, Situation, once, vote_of
from vecinos.model.parameters import Parameters, check_k, column_weights
from vecinos.model.voting.weights import KRIGING
from vecinos.model_selection.backend import Backend
from vecinos.model_selection.cross_validation import FoldMaker, scoring_of
from vecinos.model_selection.schemes import FOLDS, own_folds
from vecinos.model_selection.situations import (
    KnownRows,
    Trainer,
    has_known_rows,
    report_situations,
    validate_situations,
)
from vecinos.model_selection.tuning import choose_scoring
from vecinos.notices import Notice, collecting, record

USUAL_ROWS_HELD_OUT = 20_000  # Auto's folds are slow, so it scores about this many rows.
OUTER_FOLDS = 5
_ROWS_FOR_TEN_FOLDS = range(100, 2001)


def count_outer_folds(parameters: Parameters, dataset: Dataset) -> int:
    """Return Auto's default number of outer folds.

    On a small table, a regression without a fifth of the rows scores well below the whole model,
    so it gets twice as many, unless known groups need folds of their own too.
    """
    is_kriged = parameters.weights == KRIGING and not dataset.schema.y.has_classes
    is_small = is_kriged and len(dataset) in _ROWS_FOR_TEN_FOLDS
    return 2 * OUTER_FOLDS if is_small and not has_known_rows(dataset) else OUTER_FOLDS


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


def names_in_distance(parameters: Parameters, schema: Schema) -> list[str]:
    return [schema.names[at] for at in parameters.used]


class _Untuned(Trainer):
    def __init__(self, backend: Backend, model: FittedKNN, scoring: str) -> None:
        self.backend, self.model, self.scoring = backend, model, scoring
        self.names = names_in_distance(model.parameters, model.schema)

    def validate(
        self, draw: FoldMaker, scored: np.ndarray | None = None, like: CVResult | None = None
    ) -> CVResult | None:
        return at_given_parameters(self.backend, self.model.parameters, self.scoring, draw, scored)

    def setting(self, result: CVResult) -> Setting:
        return self.model.setting._replace(cv_result=result)


class _Auto(Trainer):
    """Cross-validates Auto, whose weights have seen every row, by learning anew in each fold."""

    n_folds, n_parts = OUTER_FOLDS, 2  # Each fold costs as much as a fit, so there are few.

    def __init__(self, model: FittedKNN, scoring: str, left_out: Sequence[int] = ()) -> None:
        self.model, self.scoring, schema = model, scoring, model.schema
        self.names = names_in_distance(model.parameters, schema)
        given, constraints = model.options.column_weights, model.parameters.constraints
        weights = column_weights(given, schema, constraints, left_out)
        self.start = replace(model.parameters, column_weights=weights, idle_columns=())

    def validate(
        self, draw: FoldMaker, scored: np.ndarray | None = None, like: CVResult | None = None
    ) -> CVResult | None:
        model, dataset, schema = self.model, self.model.dataset, self.model.schema
        if (folds := draw(dataset)) is None:
            return None
        if scored is None:
            count = count_to_score(dataset.y, schema.y, USUAL_ROWS_HELD_OUT)
            scored = content_order(dataset, schema.usable)[0][evenly(len(dataset), count)]
        is_scored = np.isin(np.arange(len(dataset)), scored)
        voted, decided = [], []
        with progress.task(N_("Scoring outer folds"), folds.count) as advance:
            for train, test in folds:
                if len(rows := test[is_scored[test]]):
                    trained_on = _without_repeats(dataset, train)
                    fitted, _ = learn(model.options, self.start, trained_on, model.threads)
                    if len(found := vote_on_held_out(fitted, dataset, rows)):
                        voted.append(found)
                        decided.append(fitted.decision.apply(found))
                    del fitted, trained_on  # The next fold needs their memory.
                advance(1)
        if not voted:
            return None
        return _result(model, self.scoring, folds, len(scored), voted, decided)

    def setting(self, result: CVResult) -> Setting:
        # The result may be that of the other rows' setting, where no folds can validate this one.
        table = replace(result.table, candidates=(Candidate.of(self.model.parameters),))
        return self.model.setting._replace(cv_result=replace(result, table=table))


def _without_repeats(dataset: Dataset, rows: np.ndarray) -> Dataset:
    """Take some rows, with repeats as weights, so that no row is tuned on its own copies."""
    distinct, copies = np.unique(rows, return_counts=True)
    taken = dataset.take(distinct)
    return taken if copies.max() == 1 else replace(taken, sample_weight=taken.weights * copies)


def _result(
    model: FittedKNN,
    scoring: str,
    folds: Folds,
    n_scored: int,
    voted: list[Predictions],
    decided: list[Predictions],
) -> CVResult:
    resampling, variance = scoring_of(model.dataset, folds, n_scored)
    voted, decided = ([replace(p, variance=variance) for p in part] for part in (voted, decided))
    scored = [Predictions.concatenate(decided)] if resampling.is_pooled else decided
    by_fold = [all_scores(fold) for fold in scored]
    scores = {name: np.array([[fold[name] for fold in by_fold]]) for name in by_fold[0]}
    table = ScoreTable((Candidate.of(model.parameters),), scores)
    votes, held_out = (Predictions.concatenate(found).once_each() for found in (voted, decided))
    return CVResult(table, 0, scoring, resampling, folds, votes, held_out)


def outer_validation(
    model: FittedKNN, scoring: str, folds: Folds, ids: Sequence[int], asked: FoldMaker | None
) -> FittedKNN:
    """Return an Auto model with its scores.

    Its cautious setting does without the `ids`. `asked` makes the folds, if the user chose them.
    """
    new, known = _Auto(model.alone, scoring, ids), model.familiar.get(Situation(True, None))
    result = new.validate(lambda _: folds)
    return _with_results(model, result, new, _Auto(known, scoring) if known else None, asked)


def _with_results(
    model: FittedKNN,
    result: CVResult | None,
    new: Trainer,
    known: Trainer | None,
    asked: FoldMaker | None = None,
) -> FittedKNN:
    """Return a model that has nothing to choose, with a result for each of its situations."""
    if result is None:
        raise none_is_eligible(model.parameters.constraints, model.schema)
    rows = KnownRows(known, model.dataset) if known else None
    cautious, familiar = validate_situations(result, new, rows, asked)
    model = replace(model, cv_result=cautious.cv_result).with_familiar(familiar)
    report_situations(model)
    return model


def validated(model: FittedKNN) -> FittedKNN:
    """Return the model itself or, if it was fitted without folds, a copy that is validated now."""
    if model.cv_result:
        return model
    return replace(_validated_with_notices(model)[0], options=model.options)


def validation(model: FittedKNN) -> CVResult:
    """Return the result of the most cautious setting."""
    return cast(CVResult, validated(model).cv_result)


def validation_notices(model: FittedKNN) -> tuple[Notice, ...]:
    """Return the notices from validating a model that was fitted without folds."""
    return () if model.cv_result else _validated_with_notices(model)[1]


@once
def _validated_with_notices(model: FittedKNN) -> tuple[FittedKNN, tuple[Notice, ...]]:
    with collecting() as notices:
        found = _validate(model)
    return found, tuple(notices)


def _validate(model: FittedKNN) -> FittedKNN:
    if not model.data.is_local:
        raise VecinosError(
            "held-out scores, prediction sets and intervals of an untuned model leave each row "
            "out, which is not available on a cluster; use the CV estimator, even for one k"
        )
    scoring = choose_scoring(None, model.schema.y, None)
    if model.learned:
        given, constraints = model.options.column_weights, model.parameters.constraints
        every_column = column_weights(given, model.schema, constraints)
        start = replace(model.parameters, column_weights=every_column)
        ids = Backend(model.options, model.schema, model.data).ids(start)
        return outer_validation(model, scoring, _folds_by_content(model.dataset), ids, asked=None)
    dataset = replace(model.dataset, groups=model.groups)
    backend = Backend(model.options, model.schema, Partitions([dataset]))
    model = replace(model.alone, data=backend.data, derived={})
    new = _Untuned(backend, model, scoring)
    if dataset.groups:
        report_groups(dataset.groups, kept_together=True)
        result = new.validate(partial(own_folds, folds=FOLDS))
    else:
        result = _leave_one_out(model, scoring)
    if result:
        report_unscored(backend.keys, model.parameters, model.schema)
    known = _Untuned(backend.without_groups(), model, scoring) if has_known_rows(dataset) else None
    return _with_results(model, result, new, known)


def _leave_one_out(model: FittedKNN, scoring: str) -> CVResult | None:
    """Predict each row from the others, with the model's own index.

    Unlike `cv="loo"`, this does not fit the distance again without each row.
    """
    index, k = model.local_index, model.parameters.n_neighbors
    dataset = index.dataset
    check_k(k, len(dataset) - 1, N_("the table less a held-out row"))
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
    return _result(model, scoring, folds, len(scored), voted, voted)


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
