"""From the code's types to those of format 3. `reading` goes the other way."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from msgspec import Struct

from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.vote import LearnedVote
from vecinos.data.columns.base import Column
from vecinos.data.columns.categories import OrdinalColumn
from vecinos.data.columns.number_or_word import AmountOrWordColumn
from vecinos.data.columns.text import TextColumn
from vecinos.data.columns.vector import VectorColumn
from vecinos.data.dataset import Dataset, Totals
from vecinos.data.limits import as_text
from vecinos.data.schema import Schema, Target
from vecinos.model.assessment import FinalTest
from vecinos.model.cv_result import CVResult
from vecinos.model.fitted import FittedKNN, Learned
from vecinos.model.options import Options
from vecinos.notices import Notice
from vecinos.persistence import format_3 as saved
from vecinos.persistence.as_trained import write_as_trained


def _saved(part: type[Struct], value: Any, **others: Any) -> Any:
    """Fill each key of a part from the attribute of that name, unless `others` gives it."""
    if value is None:
        return None
    keys = (key for key in part.__struct_fields__ if key not in others)
    return part(**{key: getattr(value, key) for key in keys}, **others)


def write_model(model: FittedKNN, schema: Schema) -> saved.Model:
    """`schema` is the model's own, without the levels of the identifiers that are not saved."""
    notices = (one if _holds_cells(schema, one) else one.without_cells() for one in model.notices)
    return saved.Model(
        estimator=model.options.estimator,
        options=_options(model.options),
        columns=tuple(map(_column, schema.columns)),
        named=schema.named,
        target=_saved(saved.Target, schema.target, style=_style(schema.target)),
        file_format=_saved(saved.FileFormat, schema.file_format),
        **_setting(model),
        familiar=tuple(
            saved.Familiar(*situation, **_setting(one)) for situation, one in model.familiar.items()
        ),
        notices=tuple(_saved(saved.Notice, notice) for notice in notices),
        test=_final_test(model.test) if model.test else None,
        peers=tuple(
            _saved(saved.Peer, one, validation=_scores(one.validation), test=_scores(one.test))
            for one in model.peers
        ),
    )


def _final_test(test: FinalTest) -> saved.FinalTest:
    scheme = _saved(saved.Scheme, test.scheme)
    return _saved(saved.FinalTest, test, scores=_scores(test.scores), scheme=scheme)


def _scores(scores: dict[str, float] | None) -> dict[str, float | None] | None:
    if scores is None:
        return None
    return {name: value if np.isfinite(value) else None for name, value in scores.items()}


def _column(column: Column) -> saved.Column:
    found = column.embedding if isinstance(column, TextColumn) else None
    embedding = found and _saved(saved.Embedding, found, **vars(found.vocabulary))
    length = column.length if isinstance(column, VectorColumn) else None
    word_value = column.word_value if isinstance(column, AmountOrWordColumn) else None
    places = column.places if isinstance(column, OrdinalColumn) else None
    return _saved(
        saved.Column,
        column,
        word_value=word_value,
        length=length,
        embedding=embedding,
        places=places,
        style=_style(column),
    )


def _style(column: Column | Target | None) -> saved.Style | None:
    style = column.style if column else None
    return _saved(getattr(saved, type(style).__name__), style) if style else None


def _setting(model: FittedKNN) -> dict[str, Any]:
    result, given = model.cv_result, model.parameters.constraints
    within = tuple(_saved(saved.Limit, limit) for limit in given.within)
    constraints = _saved(saved.Constraints, given, within=within)
    return {
        "parameters": _saved(saved.Parameters, model.parameters, constraints=constraints),
        "decision": _saved(saved.Decision, model.decision),
        "learned": _learned(model.learned) if model.learned else None,
        "validation": _validation(result, is_auto=bool(model.learned)) if result else None,
    }


def write_rows(dataset: Dataset) -> saved.Rows:
    names = dataset.row_names
    text = names.tolist() if names is not None and names.dtype == object else None
    return _saved(
        saved.Rows,
        dataset,
        values=dataset.cells,
        groups=_saved(saved.Groups, dataset.groups),
        row_names=text,
        row_ids=names if text is None else None,
        as_trained=write_as_trained(dataset.as_trained),
    )


def write_totals(totals: Totals) -> saved.Totals:
    return _saved(saved.Totals, totals)


def _learned(learned: Learned) -> saved.Vote | saved.Kriging:
    assert isinstance(learned, LearnedVote | LearnedKriging)
    trend = learned.trend
    trend = trend and _saved(saved.Trend, trend, terms=_saved(saved.Terms, trend.terms))
    if isinstance(learned, LearnedVote):
        return _saved(saved.Vote, learned, trend=trend)
    calibration = _saved(saved.Calibration, learned.calibration)
    return _saved(saved.Kriging, learned, trend=trend, calibration=calibration)


def _validation(result: CVResult, is_auto: bool) -> saved.Validation:
    splits = tuple(_saved(saved.Split, one) for one in result.folds.splits) if result.folds else ()
    scheme = _saved(saved.Scheme, result.resampling.scheme)
    return _saved(
        saved.Validation,
        result,
        candidates=tuple(_saved(saved.Candidate, one) for one in result.table.candidates),
        scores=result.table.scores,
        resampling=_saved(saved.Resampling, result.resampling, scheme=scheme),
        folds=_saved(saved.Folds, result.folds, splits=splits),
        held_out=_saved(saved.HeldOut, result.voted),
        decided=result.held_out.classes if is_auto else None,
        time_check=_saved(saved.TimeCheck, result.time_check),
    )


def _options(options: Options) -> dict[str, Any]:
    given = options.as_dict()
    for name in given.keys() & {"cv", "outer_cv"}:
        if not isinstance(given[name], str | Real | None):
            given[name] = saved.SAVED_FOLDS
    if not isinstance(given.get("random_state", 0), Real):
        given["random_state"] = None
    if given["within"]:
        given["within"] = {name: as_text(limit) for name, limit in given["within"].items()}
    return {name: _option(value) for name, value in given.items()}


def _option(value: Any) -> Any:
    """Return an option as JSON data. JSON's keys are all text, so a dict is saved as its pairs."""
    if isinstance(value, Mapping):
        return {"pairs": [[_option(key), _option(item)] for key, item in value.items()]}
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | Real | None) else [_option(item) for item in value]


def _holds_cells(schema: Schema, notice: Notice) -> bool:
    """Return whether the saved columns already hold every cell that the notice quotes.

    Any other cell may come from an identifier that is not kept, or from a column or a row that was
    left out, so it must not reach the file.
    """
    if "target" in notice.details:  # It can quote only targets, and those are all saved.
        return True
    quoted = {str(cell) for cell in (*notice.cells, *notice.remedy.get("na", ()))}
    held: set[str] = set()
    for column in schema.columns:
        if quoted and column.name in notice.columns:
            held.update(map(str, column.levels))
            held.update(str(column.cell(value)) for value in column.outliers)
            held.add(str(column.low_value))
    return quoted <= held
