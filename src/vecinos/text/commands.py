"""A model's summary, and what `train` and `info` print, as text and as the data of their JSON."""

from dataclasses import asdict
from typing import Any

from vecinos.display import Block, Table, Text
from vecinos.engine.distances.registry import METRICS
from vecinos.engine.distances.scaling import SCALINGS
from vecinos.language import N_, _, pgettext
from vecinos.metrics.scores import CLASSIFICATION_SCORES, SCORES
from vecinos.model.fitted import FittedKNN
from vecinos.model.voting.weights import WEIGHTINGS
from vecinos.model_selection.evaluation import evaluate_held_out
from vecinos.model_selection.tuning import best_of_each_setting
from vecinos.text.assessment import (
    assessment_blocks,
    assessment_data,
)
from vecinos.text.choices import choice_blocks, tabulated_scores
from vecinos.text.model import column_table, settings_table, title
from vecinos.text.scores import evaluation_blocks
from vecinos.text.situations import situation_data

AUTO_HINT = N_(
    "Try --auto, which also learns how much each column should count; it is often more accurate."
)


def summary(model: FittedKNN) -> Text:
    """Describe the rows, the columns, the settings, and how those settings were chosen."""
    return Text([*_settings_and_choices(model), *assessment_blocks(model)])


def _settings_and_choices(model: FittedKNN) -> list[Block]:
    choices = choice_blocks(model)
    return [title(model), "", settings_table(model), *([""] if choices else []), *choices]


def training_text(model: FittedKNN) -> Text:
    """A score that has a mean over the folds is not given again for the pooled rows."""
    held_out, blocks = evaluate_held_out(model), _settings_and_choices(model)
    if pooled := evaluation_blocks(held_out, without=tabulated_scores(model)):
        heading = _("Held-out predictions, each of {n:,} rows counted once:", n=held_out.n_rows)
        blocks += ["", heading, "", *pooled]
    return Text([*blocks, *assessment_blocks(model)])


def training_data(model: FittedKNN) -> dict[str, Any]:
    result, target, held_out = model.cv_result, model.schema.y, evaluate_held_out(model)
    assert result is not None
    results = result.table.as_cv_results()
    data = {"task": "classification" if target.has_classes else "regression", **_table_data(model)}
    if target.has_classes:
        data |= _class_data(model) | {"threshold": model.decision.cutoff}
    if model.learned:
        data |= {"column_weights": model.column_weights, "adjusted": bool(model.adjustment)}
    return data | {
        "resampling": str(result.resampling.scheme),
        "time_check": result.time_check and asdict(result.time_check),
        "situations": situation_data(model),
        "n_rows_scored": held_out.n_rows,
        "scoring": result.scoring,
        "best_params": model.best_params,
        "best_score": result.best_score,
        "held_out": held_out.to_dict(),
        **assessment_data(model),
        "best_of_each_setting": best_of_each_setting(model.options, result),
        "results": [
            dict(zip(results, line, strict=True)) for line in zip(*results.values(), strict=True)
        ],
    }


def model_text(model: FittedKNN) -> Text:
    k, metric = model.parameters.n_neighbors, pgettext("the ... distance", model.parameters.metric)
    searches = _("Search for the {k} nearest rows, by {metric} distance", k=k, metric=metric)
    if k == 1:
        searches = _("Search for the nearest row, by {metric} distance", metric=metric)
    if constraints := model.parameters.constraints:
        searches = _(
            "{search}, among those with {constraints}",
            search=searches,
            constraints=constraints.described(model.schema),
        )
    return Text(
        [*(summary(model).blocks if model.schema.target else [searches]), "", column_table(model)]
    )


def model_data(model: FittedKNN) -> dict[str, Any]:
    data = {
        "estimator": model.options.estimator,
        **_table_data(model),
        "settings": asdict(model.parameters),
    }
    data |= _class_data(model) if model.options.has_classes else {}
    return data | (training_data(model) if model.cv_result else {})


def _table_data(model: FittedKNN) -> dict[str, Any]:
    return {
        "target": model.schema.target and model.schema.target.name,
        "n_rows": model.totals.n_rows,
        "columns": {column.name: column.kind for column in model.schema.columns},
    }


def _class_data(model: FittedKNN) -> dict[str, Any]:
    labels = model.schema.y.classes.tolist()
    return {"classes": labels, "positive": labels[model.schema.y.positive]}


def choices_data() -> dict[str, dict[str, str]]:
    """Return every option that can be tuned, with the meaning of each of its values."""
    return {
        "k": {"1, 2, 3...": N_("the number of neighbours")},
        "metric": {name: metric.meaning for name, metric in METRICS.items()},
        "scale": {name or "none": scaler.meaning for name, scaler in SCALINGS.items()},
        "weights": {name: weighting.meaning for name, weighting in WEIGHTINGS.items()},
        "scoring": {
            name: N_(
                "{task}; {direction}",
                task=N_("classification") if name in CLASSIFICATION_SCORES else N_("regression"),
                direction=score.better,
            )
            for name, score in SCORES.items()
        },
    }


def choices_text() -> Text:
    blocks: list[Block] = [
        _("k-nearest neighbours does classification, with class probabilities, and regression."),
        _("train tunes k, and any list in --metric, --p, --scale or --weights, by --scoring."),
    ]
    for name, meanings in choices_data().items():
        flag = "-k" if name == "k" else f"--{name}"
        blocks += ["", flag, Table(None, list(meanings.items()), left=2)]
    return Text(blocks)
