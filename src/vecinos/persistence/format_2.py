"""Format version 2: the document of a model, and that of its rows.

The shapes below are the format. A key's name is that of its field only by choice: when a field is
renamed, its key stays.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from vecinos.auto.kriged import LearnedKriging
from vecinos.auto.trend import Terms, Trend
from vecinos.auto.vote import LearnedVote
from vecinos.data.constraints import Constraints
from vecinos.data.dataset import Dataset, Groups, Totals
from vecinos.data.folds import Folds, Split
from vecinos.data.schema import Column, FileFormat, Schema, Target
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import scores_for
from vecinos.model.cv_result import Candidate, CVResult, Resampling, ScoreTable, TimeCheck
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN, Learned
from vecinos.model.options import OPTIONS_OF, Options
from vecinos.model.parameters import Parameters
from vecinos.persistence import checks
from vecinos.persistence.document import conforms, require

Array, Level = np.ndarray, (str, int, float, bool)
SAVED_FOLDS = "the saved folds"  # a splitter is code, so its folds stand for it

COLUMN = {
    "name": str,
    "kind": ("numeric", "binary", "ordinal", "nominal", "identifier"),
    "levels": [Level],
    "unit": ("number", "date", "duration", "empty"),
    "declared": bool,
    "missing_code": (float, None),
    "wild": [float],
    "blank_is_absent": bool,
}
TARGET = {
    "name": (str, None),
    "labels": ([Level], None),
    "dtype": str,
    "positive": int,
    "missing_code": (float, None),
    "order": ([int], None),
}
FILE_FORMAT = {
    "separator": (str, None),
    "decimal": (str, None),
    "date_order": (str, None),
    "missing": [str],
    "percents": [str],
    "headerless_width": (int, None),
}
CANDIDATE = {"n_neighbors": int, "metric": str, "scale": (str, None), "weights": str}
CONSTRAINTS = {"same": [int], "earlier": (int, None)}
PARAMETERS = CANDIDATE | {
    "column_weights": [float],
    "p": float,
    "tie_tolerance": float,
    "aggregate": str,
    "class_weights": ([float], None),
    "balanced": bool,
    "constraints": CONSTRAINTS,
}
DECISION = {"cutoff": (float, None), "boosts": ([float], None)}
TERMS = {"numbers": Array, "level_columns": Array, "level_codes": Array}
TREND = {"terms": TERMS, "slopes": Array, "strength": float}
VOTE = {
    "perturbations": Array,
    "n_candidates": (int, None),
    "trend": (TREND, None),
    "smoothing": float,
}
KRIGING = {
    "weights": Array,
    "trend": TREND,
    "trend_spread": float,
    "trend_weight": float,
    "rate": float,
    "mix": float,
    "noise": float,
}
RESAMPLING = {
    "description": str,
    "n_rows": int,
    "n_rows_scored": int,
    "n_splits": int,
    "is_pooled": bool,
    "forward": bool,
}
SPLIT = {"test": Array, "train": (Array, None)}
HELD_OUT = {
    "estimates": Array,
    "classes": (Array, None),
    "truth": Array,
    "weights": (Array, None),
    "rows": Array,
    "groups": (Array, None),
}
TIME_CHECK = {
    "column": str,
    "scoring": str,
    "random_score": float,
    "forward_score": float,
    "is_headline": bool,
}
VALIDATION = {
    "candidates": [CANDIDATE],
    "scores": {str: Array},
    "chosen": int,
    "scoring": str,
    "select": str,
    "limited_by_brier": bool,
    "resampling": RESAMPLING,
    "folds": ({"splits": [SPLIT], "leaves_one_out": bool}, None),
    "held_out": HELD_OUT,
    "decided": (Array, None),  # where each fold had a decision of its own
    "time_check": (TIME_CHECK, None),
}
MODEL = {
    "estimator": tuple(OPTIONS_OF),
    "options": {str: object},
    "columns": [COLUMN],
    "named": bool,
    "target": (TARGET, None),
    "file_format": (FILE_FORMAT, None),
    "parameters": PARAMETERS,
    "decision": DECISION,
    "learned": (VOTE, KRIGING, None),
    "validation": (VALIDATION, None),
}
GROUPS = {"codes": Array, "source": ("given", "subject", "copies", "counts"), "column": (str, None)}
ROWS = {
    "values": Array,
    "row_numbers": Array,
    "n_rows_given": int,
    "y": Array,
    "sample_weight": (Array, None),
    "groups": (GROUPS, None),
    "row_names": (Array, [str], None),
}
TOTALS = {
    "n_rows": int,
    "n_rows_given": int,
    "blanks": Array,
    "largest": Array,
    "class_sizes": Array,
    "target_low": float,
    "target_high": float,
    "target_sum": float,
    "weighted": bool,
}


def _written(value: Any, shape: Mapping[str, Any], **others: Any) -> Any:
    """The fields that a shape names, with `others` in place of some."""
    if value is None:
        return None
    return {key: others[key] if key in others else getattr(value, key) for key in shape}


def _read(kind: Callable[..., Any], data: Any, **others: Any) -> Any:
    if data is None:
        return None
    return kind(**{k: tuple(v) if isinstance(v, list) else v for k, v in data.items()} | others)


def _checked(data: Any, shape: dict[str, Any], part: str) -> None:
    require(isinstance(data, dict) and data.keys() == shape.keys(), part)
    for key in shape:
        require(conforms(data[key], shape[key]), key.replace("_", " "))


def write_rows(dataset: Dataset) -> dict[str, Any]:
    names, groups = dataset.row_names, _written(dataset.groups, GROUPS)
    plain = names.tolist() if names is not None and names.dtype == object else names
    return _written(dataset, ROWS, values=dataset.cells, groups=groups, row_names=plain)


def read_rows(data: Any, schema: Schema) -> Dataset:
    _checked(data, ROWS, "rows")
    fields = {"cells" if key == "values" else key: value for key, value in data.items()}
    if isinstance(data["row_names"], list):
        fields["row_names"] = np.array(data["row_names"], object)
    dataset = _read(Dataset, fields, schema=schema, groups=_read(Groups, data["groups"]))
    checks.check_rows(dataset)
    return dataset


def write_totals(totals: Totals) -> dict[str, Any]:
    return _written(totals, TOTALS)


def read_totals(data: Any, schema: Schema) -> Totals:
    _checked(data, TOTALS, "totals")
    totals = _read(Totals, data)
    require(totals.blanks.shape == totals.largest.shape == (len(schema.columns),), "totals")
    require(len(totals.class_sizes) == len(schema.y.labels or ()), "class sizes")
    return totals


def write_model(model: FittedKNN, schema: Schema) -> dict[str, Any]:
    """`schema` is the model's, less the identifiers that are not to be saved."""
    learned: Any = model.learned
    trend = learned and learned.trend
    return {
        "estimator": model.options.estimator,
        "options": _write_options(model.options),
        "columns": [_written(column, COLUMN) for column in schema.columns],
        "named": schema.named,
        "target": _written(schema.target, TARGET),
        "file_format": _written(schema.file_format, FILE_FORMAT),
        "parameters": _written(
            model.parameters,
            PARAMETERS,
            constraints=_written(model.parameters.constraints, CONSTRAINTS),
        ),
        "decision": _written(model.decision, DECISION),
        "learned": _written(
            learned,
            KRIGING if isinstance(learned, LearnedKriging) else VOTE,
            trend=trend and _written(trend, TREND, terms=_written(trend.terms, TERMS)),
        ),
        "validation": model.cv_result and _write_validation(model.cv_result, bool(learned)),
    }


def read_model(
    data: Any, with_rows: Callable[[Options, Parameters, Schema, Learned | None], FittedKNN]
) -> FittedKNN:
    """`with_rows` reads the training rows, and makes the model on them."""
    data["parameters"].pop("plain_calibration", None)
    _checked(data, MODEL, "model")
    columns = tuple(_read(Column, column) for column in data["columns"])
    target, file_format = _read(Target, data["target"]), _read(FileFormat, data["file_format"])
    schema = Schema(columns, data["named"], target, file_format)
    constraints = _read(Constraints, data["parameters"]["constraints"])
    parameters = _read(Parameters, data["parameters"], constraints=constraints)
    decision, learned = _read(Decision, data["decision"]), data["learned"]
    if learned:
        trend = learned["trend"] and _read(
            Trend, learned["trend"], terms=_read(Terms, learned["trend"]["terms"])
        )
        learned = _read(LearnedKriging if "noise" in learned else LearnedVote, learned, trend=trend)
    require(data["options"].keys() <= set(OPTIONS_OF[data["estimator"]]), "options")
    given = {n: dict(v["pairs"]) if isinstance(v, dict) else v for n, v in data["options"].items()}
    options = Options(data["estimator"], **given)
    checks.check_model(options, parameters, schema, decision, learned)
    require(data["validation"] or not options.is_tuned, "tuning")
    result = data["validation"] and _read_validation(data["validation"], schema.y, decision)
    if result and result.folds:
        saved = [name for name in ("cv", "outer_cv") if given.get(name) == SAVED_FOLDS]
        options = Options(data["estimator"], **given | dict.fromkeys(saved, result.folds))
    model = with_rows(options, parameters, schema, learned)
    if result:
        checks.check_held_out_rows(result, model)
    return replace(model, decision=decision, cv_result=result)


def _write_options(options: Options) -> dict[str, Any]:
    given = options.as_dict()
    for name in given.keys() & {"cv", "outer_cv"}:
        given[name] = given[name] if isinstance(given[name], str | Real | None) else SAVED_FOLDS
    if not isinstance(given.get("random_state", 0), Real):
        given["random_state"] = None
    return {name: _plain(value) for name, value in given.items()}


def _plain(value: Any) -> Any:
    """JSON's keys are all text, so a dict is kept as its pairs."""
    if isinstance(value, Mapping):
        return {"pairs": [[_plain(key), _plain(item)] for key, item in value.items()]}
    if isinstance(value, np.generic):
        return value.item()
    return value if isinstance(value, str | Real | None) else [_plain(item) for item in value]


def _write_validation(result: CVResult, folds_decide: bool) -> dict[str, Any]:
    folds = result.folds
    return _written(
        result,
        VALIDATION,
        candidates=[_written(candidate, CANDIDATE) for candidate in result.table.candidates],
        scores=result.table.scores,
        resampling=_written(result.resampling, RESAMPLING),
        folds=folds
        and {
            "splits": [_written(s, SPLIT) for s in folds.splits],
            "leaves_one_out": folds.leaves_one_out,
        },
        held_out=_written(result.voted, HELD_OUT),
        decided=result.held_out.classes if folds_decide else None,
        time_check=_written(result.time_check, TIME_CHECK),
    )


def _read_validation(data: dict[str, Any], target: Target, decision: Decision) -> CVResult:
    known, scoring = scores_for(target.has_classes), data["scoring"]
    require(scoring in known and scoring in data["scores"], "choice")
    # A score that was added since has no value, and one that was dropped is passed over.
    undefined = np.full(data["scores"][scoring].shape, np.nan)
    scores = {name: data["scores"].get(name, undefined) for name in known}
    table = ScoreTable(tuple(_read(Candidate, one) for one in data["candidates"]), scores)
    resampling, folds = _read(Resampling, data["resampling"]), None
    if data["folds"]:
        splits = tuple(_read(Split, split) for split in data["folds"]["splits"])
        kind = resampling.is_pooled, data["folds"]["leaves_one_out"], resampling.forward
        folds = Folds(resampling.description, resampling.n_rows, splits, *kind)
    voted = _read(Predictions, data["held_out"], positive=target.positive)
    decided = voted if data["decided"] is None else replace(voted, classes=data["decided"])
    result = CVResult(table, data["chosen"], scoring, resampling, folds, voted, decided)
    checks.check_result(result, target)
    return replace(
        result,
        held_out=decision.apply(voted) if data["decided"] is None else decided,
        select=data["select"],
        limited_by_brier=data["limited_by_brier"],
        time_check=_read(TimeCheck, data["time_check"]),
    )
