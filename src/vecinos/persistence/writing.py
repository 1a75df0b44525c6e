"""From the code's types to those of format 3. `reading` goes the other way."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.trend import Trend
from vecinos.auto.vote import LearnedVote
from vecinos.data.columns.base import Column
from vecinos.data.dataset import Dataset, Totals
from vecinos.data.folds import Resampling
from vecinos.data.schema import FileFormat, Schema, Target
from vecinos.model.cv_result import CVResult, TimeCheck
from vecinos.model.fitted import FittedKNN, Learned
from vecinos.model.options import Options
from vecinos.model.parameters import Parameters
from vecinos.notices import Notice
from vecinos.persistence import format_3 as saved


def write_model(model: FittedKNN, schema: Schema) -> saved.Model:
    """`schema` is the model's own, without the levels of the identifiers that are not saved."""
    result = model.cv_result
    return saved.Model(
        estimator=model.options.estimator,
        options=_options(model.options),
        columns=tuple(map(_column, schema.columns)),
        named=schema.named,
        target=_target(schema.target) if schema.target else None,
        file_format=_file_format(schema.file_format) if schema.file_format else None,
        parameters=_parameters(model.parameters),
        decision=saved.Decision(model.decision.cutoff, model.decision.boosts),
        learned=_learned(model.learned) if model.learned else None,
        validation=_validation(result, is_auto=bool(model.learned)) if result else None,
        notices=tuple(_notice(notice, schema) for notice in model.notices),
    )


def write_rows(dataset: Dataset) -> saved.Rows:
    groups, names = dataset.groups, dataset.row_names
    text = names.tolist() if names is not None and names.dtype == object else None
    return saved.Rows(
        values=dataset.cells,
        row_numbers=dataset.row_numbers,
        n_rows_given=dataset.n_rows_given,
        y=dataset.y,
        sample_weight=dataset.sample_weight,
        groups=saved.Groups(groups.codes, groups.source, groups.column) if groups else None,
        row_names=text,
        row_ids=names if text is None else None,
    )


def write_totals(totals: Totals) -> saved.Totals:
    return saved.Totals(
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


def _options(options: Options) -> dict[str, Any]:
    given = options.as_dict()
    for name in given.keys() & {"cv", "outer_cv"}:
        if not isinstance(given[name], str | Real | None):
            given[name] = saved.SAVED_FOLDS
    if not isinstance(given.get("random_state", 0), Real):
        given["random_state"] = None
    return {name: _option(value) for name, value in given.items()}


def _option(value: Any) -> Any:
    """Return an option as JSON data. JSON's keys are all text, so a dict is saved as its pairs."""
    if isinstance(value, Mapping):
        return {"pairs": [[_option(key), _option(item)] for key, item in value.items()]}
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | Real | None) else [_option(item) for item in value]


def _column(column: Column) -> saved.Column:
    return saved.Column(
        name=column.name,
        kind=column.kind,
        levels=column.levels,
        unit=column.unit,
        declared=column.declared,
        missing_code=column.missing_code,
        outliers=column.wild,
        blank_is_absent=column.blank_is_absent,
    )


def _target(target: Target) -> saved.Target:
    return saved.Target(
        target.name, target.labels, target.dtype, target.positive, target.missing_code, target.order
    )


def _file_format(file_format: FileFormat) -> saved.FileFormat:
    return saved.FileFormat(
        separator=file_format.separator,
        decimal=file_format.decimal,
        date_order=file_format.date_order,
        missing=file_format.missing,
        percents=file_format.percents,
        headerless_width=file_format.headerless_width,
    )


def _parameters(parameters: Parameters) -> saved.Parameters:
    return saved.Parameters(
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
        constraints=saved.Constraints(parameters.constraints.same, parameters.constraints.earlier),
    )


def _learned(learned: Learned) -> saved.Vote | saved.Kriging:
    if isinstance(learned, LearnedVote):
        trend = _trend(learned.trend) if learned.trend else None
        return saved.Vote(learned.perturbations, learned.n_candidates, trend, learned.smoothing)
    assert isinstance(learned, LearnedKriging)
    return saved.Kriging(
        weights=learned.weights,
        trend=_trend(learned.trend),
        trend_spread=learned.trend_spread,
        trend_weight=learned.trend_weight,
        rate=learned.rate,
        mix=learned.mix,
        noise=learned.noise,
    )


def _trend(trend: Trend) -> saved.Trend:
    terms = saved.Terms(trend.terms.numbers, trend.terms.level_columns, trend.terms.level_codes)
    return saved.Trend(terms, trend.slopes, trend.strength)


def _validation(result: CVResult, is_auto: bool) -> saved.Validation:
    voted, folds = result.voted, None
    if result.folds:
        splits = tuple(saved.Split(split.test, split.train) for split in result.folds.splits)
        folds = saved.Folds(splits, result.folds.leaves_one_out)
    assert voted.rows is not None
    return saved.Validation(
        candidates=tuple(
            saved.Candidate(one.n_neighbors, one.metric, one.scale, one.weights)
            for one in result.table.candidates
        ),
        scores=result.table.scores,
        chosen=result.chosen,
        scoring=result.scoring,
        select=result.select,
        limited_by_brier=result.limited_by_brier,
        resampling=_resampling(result.resampling),
        folds=folds,
        held_out=saved.HeldOut(
            voted.estimates, voted.classes, voted.y, voted.weights, voted.rows, voted.groups
        ),
        decided=result.held_out.classes if is_auto else None,
        time_check=_time_check(result.time_check) if result.time_check else None,
    )


def _resampling(resampling: Resampling) -> saved.Resampling:
    scheme = resampling.scheme
    return saved.Resampling(
        scheme=saved.Scheme(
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


def _time_check(check: TimeCheck) -> saved.TimeCheck:
    return saved.TimeCheck(
        check.column, check.scoring, check.random_score, check.forward_score, check.is_headline
    )


def _notice(notice: Notice, schema: Schema) -> saved.Notice:
    if not _holds_cells(schema, notice):
        notice = notice.without_cells()
    return saved.Notice(
        kind=notice.kind,
        action=notice.action,
        columns=notice.columns,
        rows=notice.rows,
        count=notice.count,
        cells=notice.cells,
        details=dict(notice.details),
        remedy=dict(notice.remedy),
    )


def _holds_cells(schema: Schema, notice: Notice) -> bool:
    """Return whether the saved columns already hold every cell that the notice quotes.

    Any other cell may come from an identifier that is not kept, or from a column or a row that was
    left out, so it must not reach the file.
    """
    quoted = {str(cell) for cell in (*notice.cells, *notice.remedy.get("na", ()))}
    held: set[str] = set()
    for column in schema.columns:
        if quoted and column.name in notice.columns:
            held.update(map(str, column.levels))
            held.update(str(column.cell(value)) for value in column.wild)
    return quoted <= held
