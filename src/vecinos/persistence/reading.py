"""From a document of format 3 to the code's types, checking it on the way."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict

from vecinos.auto.calibration import Calibration
from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.trend import Terms, Trend
from vecinos.auto.vote import LearnedVote
from vecinos.data.columns import saved_column
from vecinos.data.columns.base import Column
from vecinos.data.constraints import Constraints
from vecinos.data.dataset import Dataset, Groups, Totals
from vecinos.data.embedding.embedding import Embedding
from vecinos.data.embedding.ngrams import Vocabulary
from vecinos.data.folds import Folds, Resampling, Scheme, Split
from vecinos.data.limits import Limit
from vecinos.data.schema import FileFormat, Schema, Target
from vecinos.data.tables import styles
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import scores_for
from vecinos.model.assessment import FinalTest, Peer
from vecinos.model.cv_result import Candidate, CVResult, ScoreTable, TimeCheck
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN, Learned, Setting, Situation
from vecinos.model.options import OPTIONS_OF, Options
from vecinos.model.parameters import Parameters
from vecinos.notices import Notice
from vecinos.persistence import checks
from vecinos.persistence import format_3 as saved
from vecinos.persistence.as_trained import with_as_trained
from vecinos.persistence.document import parsed, require

# Reads the training rows, from a file or from shards, and builds the model on them.
WithRows = Callable[[Options, Parameters, Schema, Learned | None], FittedKNN]


def _built(make: Callable[..., Any], part: Struct | None, **others: Any) -> Any:
    """Pass each key of a part to `make` as the argument of that name, unless `others` gives it."""
    return None if part is None else make(**asdict(part) | others)


def read_model(data: Any, with_rows: WithRows) -> FittedKNN:
    model = parsed(data, saved.Model, "model")
    options, schema = _options(model), _schema(model)
    cautious = _setting(model, options, schema)
    parameters, learned, decision, result = cautious
    familiar = {Situation(at.rows, at.time): _setting(at, options, schema) for at in model.familiar}
    if result and options.cv == saved.SAVED_FOLDS:
        options = replace(options, cv=result.folds or options.cv)
    if result and options.outer_cv == saved.SAVED_FOLDS:
        options = replace(options, outer_cv=result.folds or options.outer_cv)
    fitted = with_rows(options, parameters, schema, learned)
    checks.check_settings(cautious, familiar, fitted)
    notices = tuple(_built(Notice, notice) for notice in model.notices)
    fitted = replace(fitted, decision=decision, cv_result=result, notices=notices)
    return _with_assessment(fitted, model).with_familiar(familiar)


def _with_assessment(fitted: FittedKNN, model: saved.Model) -> FittedKNN:
    if not (model.test or model.peers):
        return fitted
    require(fitted.cv_result and fitted.data.is_local, "test")

    def known(scores: dict[str, float | None] | None) -> Any:
        """As in `_score_table`, a score that the file lacks is NaN."""
        names = scores_for(fitted.schema.y.has_classes)
        return scores and {n: np.nan if scores.get(n) is None else scores[n] for n in names}

    test = None
    if part := model.test:
        require(part.scores and 0 <= part.n_set_aside <= fitted.dataset.n_left_out, "test")
        test = _built(
            FinalTest, part, scores=known(part.scores), scheme=_built(Scheme, part.scheme)
        )
    for one in model.peers:
        require(
            one.validation and bool(one.test) == bool(test) and one.fold_scores.ndim == 1, "test"
        )
    peers = (
        _built(Peer, p, validation=known(p.validation), test=known(p.test)) for p in model.peers
    )
    return replace(fitted, test=test, peers=tuple(peers))


def _setting(part: saved.Model | saved.Familiar, options: Options, schema: Schema) -> Setting:
    within = tuple(_built(Limit, limit) for limit in part.parameters.constraints.within)
    constraints = _built(Constraints, part.parameters.constraints, within=within)
    parameters = _built(Parameters, part.parameters, constraints=constraints)
    decision = _built(Decision, part.decision)
    learned = _learned(part.learned) if part.learned else None
    checks.check_model(options, parameters, schema, decision, learned)
    require(part.validation or not options.is_tuned, "tuning")
    found = part.validation
    result = _validation(found, schema.y, decision, parameters.p) if found else None
    return Setting(parameters, learned, decision, result)


def read_rows(data: Any, schema: Schema) -> Dataset:
    rows = parsed(data, saved.Rows, "rows")
    dataset = Dataset(
        schema=schema,
        cells=rows.values,
        row_numbers=rows.row_numbers,
        n_rows_given=rows.n_rows_given,
        y=rows.y,
        sample_weight=rows.sample_weight,
        groups=_built(Groups, rows.groups),
        row_names=rows.row_ids if rows.row_names is None else np.array(rows.row_names, object),
    )
    checks.check_rows(dataset)
    return with_as_trained(dataset, rows.as_trained)


def read_totals(data: Any, schema: Schema) -> Totals:
    totals = parsed(data, saved.Totals, "totals")
    require(totals.blanks.shape == totals.largest.shape == (len(schema.columns),), "totals")
    require(len(totals.class_sizes) == len(schema.y.labels or ()), "class sizes")
    return _built(Totals, totals)


def _schema(model: saved.Model) -> Schema:
    columns: list[Any] = list(map(_column, model.columns))
    require(all(columns), "levels")
    target = _built(Target, model.target, style=_style(model.target))
    return Schema(tuple(columns), model.named, target, _built(FileFormat, model.file_format))


def _style(column: saved.Column | saved.Target | None) -> styles.Style | None:
    style = column.style if column else None
    return _built(getattr(styles, type(style).__name__), style) if style else None


def _column(column: saved.Column) -> Column | None:
    fields: dict[str, Any] = asdict(column) | {"style": _style(column)}
    if found := column.embedding:
        vocabulary = Vocabulary(found.hashes, found.rarities)
        fields["embedding"] = Embedding(vocabulary, found.axes, found.slopes)
    # A field that only some kinds have is None in the others.
    return saved_column(**{name: value for name, value in fields.items() if value is not None})


def _learned(learned: saved.Vote | saved.Kriging) -> Learned:
    trend = learned.trend and _built(Trend, learned.trend, terms=_built(Terms, learned.trend.terms))
    if isinstance(learned, saved.Vote):
        return _built(LearnedVote, learned, trend=trend)
    calibration = _built(Calibration, learned.calibration)
    return _built(LearnedKriging, learned, trend=trend, calibration=calibration)


def _validation(
    validation: saved.Validation, target: Target, decision: Decision, p: float
) -> CVResult:
    scheme, folds = _built(Scheme, validation.resampling.scheme), None
    if validation.folds:
        splits = tuple(_built(Split, split) for split in validation.folds.splits)
        folds = Folds(scheme, validation.resampling.n_rows, splits, validation.folds.leaves_one_out)
    voted = _built(Predictions, validation.held_out, positive=target.positive)
    decided = voted if validation.decided is None else replace(voted, classes=validation.decided)
    result = CVResult(
        table=_score_table(validation, target, p),
        chosen=validation.chosen,
        scoring=validation.scoring,
        resampling=_built(Resampling, validation.resampling, scheme=scheme),
        folds=folds,
        voted=voted,
        held_out=decided,
        select=validation.select,
        limited_by_brier=validation.limited_by_brier,
        time_check=_built(TimeCheck, validation.time_check),
    )
    checks.check_result(result, target)
    return replace(result, held_out=decision.apply(voted)) if validation.decided is None else result


def _options(model: saved.Model) -> Options:
    require(model.estimator in OPTIONS_OF, "estimator")
    require(model.options.keys() <= set(OPTIONS_OF[model.estimator]), "options")
    given = {
        name: dict(value["pairs"]) if isinstance(value, dict) else value
        for name, value in model.options.items()
    }
    return Options(model.estimator, **given)


def _score_table(validation: saved.Validation, target: Target, p: float) -> ScoreTable:
    """A score that was added since the model was saved is NaN, and a retired one is dropped."""
    known, scores = scores_for(target.has_classes), validation.scores
    require(validation.scoring in known and validation.scoring in scores, "choice")
    undefined = np.full(scores[validation.scoring].shape, np.nan)
    candidates = tuple(_built(Candidate, one, p=one.p or p) for one in validation.candidates)
    return ScoreTable(candidates, {name: scores.get(name, undefined) for name in known})
