"""From a document of format 3 to the code's types, checking it on the way."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.trend import Terms, Trend
from vecinos.auto.vote import LearnedVote
from vecinos.data.columns import saved_column
from vecinos.data.columns.base import Column
from vecinos.data.constraints import Constraints
from vecinos.data.dataset import Dataset, Groups, Totals
from vecinos.data.folds import Folds, Resampling, Scheme, Split
from vecinos.data.schema import FileFormat, Schema, Target
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import scores_for
from vecinos.model.cv_result import Candidate, CVResult, ScoreTable, TimeCheck
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN, Learned
from vecinos.model.options import OPTIONS_OF, Options
from vecinos.model.parameters import Parameters
from vecinos.notices import Notice
from vecinos.persistence import checks
from vecinos.persistence import format_3 as saved
from vecinos.persistence.document import parsed, require

# Reads the training rows, from a file or from shards, and builds the model on them.
WithRows = Callable[[Options, Parameters, Schema, Learned | None], FittedKNN]


def read_model(data: Any, with_rows: WithRows) -> FittedKNN:
    model = parsed(data, saved.Model, "model")
    options, schema, parameters = _options(model), _schema(model), _parameters(model.parameters)
    decision = Decision(cutoff=model.decision.cutoff, boosts=model.decision.boosts)
    learned = _learned(model.learned) if model.learned else None
    checks.check_model(options, parameters, schema, decision, learned)
    require(model.validation or not options.is_tuned, "tuning")
    result = _validation(model.validation, schema.y, decision) if model.validation else None
    if result and options.cv == saved.SAVED_FOLDS:
        options = replace(options, cv=result.folds or options.cv)
    if result and options.outer_cv == saved.SAVED_FOLDS:
        options = replace(options, outer_cv=result.folds or options.outer_cv)
    fitted = with_rows(options, parameters, schema, learned)
    if result:
        checks.check_held_out_rows(result, fitted)
    notices = tuple(map(_notice, model.notices))
    return replace(fitted, decision=decision, cv_result=result, notices=notices)


def read_rows(data: Any, schema: Schema) -> Dataset:
    rows = parsed(data, saved.Rows, "rows")
    groups = rows.groups
    dataset = Dataset(
        schema=schema,
        cells=rows.values,
        row_numbers=rows.row_numbers,
        n_rows_given=rows.n_rows_given,
        y=rows.y,
        sample_weight=rows.sample_weight,
        groups=Groups(groups.codes, groups.source, groups.column) if groups else None,
        row_names=rows.row_ids if rows.row_names is None else np.array(rows.row_names, object),
    )
    checks.check_rows(dataset)
    return dataset


def read_totals(data: Any, schema: Schema) -> Totals:
    totals = parsed(data, saved.Totals, "totals")
    require(totals.blanks.shape == totals.largest.shape == (len(schema.columns),), "totals")
    require(len(totals.class_sizes) == len(schema.y.labels or ()), "class sizes")
    return Totals(
        n_rows=totals.n_rows,
        n_rows_given=totals.n_rows_given,
        blanks=totals.blanks,
        largest=totals.largest,
        class_sizes=totals.class_sizes,
        target_low=totals.target_low,
        target_high=totals.target_high,
        target_sum=totals.target_sum,
        weighted=totals.weighted,
    )


def _options(model: saved.Model) -> Options:
    require(model.estimator in OPTIONS_OF, "estimator")
    require(model.options.keys() <= set(OPTIONS_OF[model.estimator]), "options")
    given = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value
        for name, value in model.options.items()
    }
    return Options(model.estimator, **given)


def _schema(model: saved.Model) -> Schema:
    return Schema(
        columns=tuple(map(_column, model.columns)),
        named=model.named,
        target=_target(model.target) if model.target else None,
        file_format=_file_format(model.file_format) if model.file_format else None,
    )


def _column(column: saved.Column) -> Column:
    found = saved_column(
        name=column.name,
        kind=column.kind,
        levels=column.levels,
        unit=column.unit,
        declared=column.declared,
        missing_code=column.missing_code,
        wild=column.outliers,
        blank_is_absent=column.blank_is_absent,
    )
    require(found is not None, "levels")
    assert found is not None
    return found


def _target(target: saved.Target) -> Target:
    return Target(
        target.name, target.labels, target.dtype, target.positive, target.missing_code, target.order
    )


def _file_format(file_format: saved.FileFormat) -> FileFormat:
    return FileFormat(
        separator=file_format.separator,
        decimal=file_format.decimal,
        date_order=file_format.date_order,
        missing=file_format.missing,
        percents=file_format.percents,
        headerless_width=file_format.headerless_width,
    )


def _parameters(parameters: saved.Parameters) -> Parameters:
    return Parameters(
        n_neighbors=parameters.n_neighbors,
        metric=parameters.metric,
        scale=parameters.scale,
        weights=parameters.weights,
        column_weights=parameters.column_weights,
        p=parameters.p,
        tie_tolerance=parameters.tie_tolerance,
        aggregate=parameters.aggregate,
        class_weights=parameters.class_weights,
        balanced=parameters.balanced,
        constraints=Constraints(parameters.constraints.same, parameters.constraints.earlier),
    )


def _learned(learned: saved.Vote | saved.Kriging) -> Learned:
    if isinstance(learned, saved.Vote):
        trend = _trend(learned.trend) if learned.trend else None
        return LearnedVote(learned.perturbations, learned.n_candidates, trend, learned.smoothing)
    return LearnedKriging(
        weights=learned.weights,
        trend=_trend(learned.trend),
        trend_spread=learned.trend_spread,
        trend_weight=learned.trend_weight,
        rate=learned.rate,
        mix=learned.mix,
        noise=learned.noise,
    )


def _trend(trend: saved.Trend) -> Trend:
    terms = Terms(trend.terms.numbers, trend.terms.level_columns, trend.terms.level_codes)
    return Trend(terms, trend.slopes, trend.strength)


def _validation(validation: saved.Validation, target: Target, decision: Decision) -> CVResult:
    resampling, held_out, folds = _resampling(validation.resampling), validation.held_out, None
    if validation.folds:
        splits = tuple(Split(split.test, split.train) for split in validation.folds.splits)
        folds = Folds(resampling.scheme, resampling.n_rows, splits, validation.folds.leaves_one_out)
    voted = Predictions(
        estimates=held_out.estimates,
        classes=held_out.classes,
        positive=target.positive,
        truth=held_out.truth,
        weights=held_out.weights,
        rows=held_out.rows,
        groups=held_out.groups,
    )
    result = CVResult(
        table=_score_table(validation, target),
        chosen=validation.chosen,
        scoring=validation.scoring,
        resampling=resampling,
        folds=folds,
        voted=voted,
        held_out=voted
        if validation.decided is None
        else replace(voted, classes=validation.decided),
        select=validation.select,
        limited_by_brier=validation.limited_by_brier,
        time_check=_time_check(validation.time_check) if validation.time_check else None,
    )
    checks.check_result(result, target)
    return replace(result, held_out=decision.apply(voted)) if validation.decided is None else result


def _score_table(validation: saved.Validation, target: Target) -> ScoreTable:
    """A score that was added since the model was saved is NaN, and a retired one is dropped."""
    known, scores = scores_for(target.has_classes), validation.scores
    require(validation.scoring in known and validation.scoring in scores, "choice")
    undefined = np.full(scores[validation.scoring].shape, np.nan)
    candidates = tuple(
        Candidate(one.n_neighbors, one.metric, one.scale, one.weights)
        for one in validation.candidates
    )
    return ScoreTable(candidates, {name: scores.get(name, undefined) for name in known})


def _resampling(resampling: saved.Resampling) -> Resampling:
    scheme = resampling.scheme
    return Resampling(
        scheme=Scheme(
            method=scheme.method,
            n_folds=scheme.n_folds,
            n_repeats=scheme.n_repeats,
            proportion=scheme.proportion,
            grouping=scheme.grouping,
            column=scheme.column,
            splitter=scheme.splitter,
        ),
        n_rows=resampling.n_rows,
        n_rows_scored=resampling.n_rows_scored,
        n_splits=resampling.n_splits,
        is_pooled=resampling.is_pooled,
    )


def _time_check(check: saved.TimeCheck) -> TimeCheck:
    return TimeCheck(
        check.column, check.scoring, check.random_score, check.forward_score, check.is_headline
    )


def _notice(notice: saved.Notice) -> Notice:
    return Notice(
        kind=notice.kind,
        action=notice.action,
        columns=notice.columns,
        rows=notice.rows,
        count=notice.count,
        cells=notice.cells,
        details=notice.details,
        remedy=notice.remedy,
    )
