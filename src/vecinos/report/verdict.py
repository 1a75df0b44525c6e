"""How good the predictions are, in plain words, beside giving every row the same answer."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from vecinos.display import Format, Table, figures, format_for
from vecinos.language import N_, _, ngettext
from vecinos.metrics.counts import effective_rows
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import SCORES
from vecinos.model_selection.evaluation import Evaluation

_STANDARD_ERRORS = 2  # A smaller gain over the baseline may be luck.
_SIGNIFICANCE = 0.025  # This one-sided p-value matches two standard errors.

Grade = Literal["better", "mixed", "unproven", "optimistic"]
HEADLINES: dict[Grade, str] = {
    "better": N_("The model clearly beats the baseline."),
    "mixed": N_(
        "The model tells the classes apart, but is not clearly right more often than the baseline."
    ),
    "unproven": N_("The model does not clearly beat the baseline."),
    "optimistic": N_(
        "These scores are optimistic: they come from training rows, and each votes for itself."
    ),
}


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    sentences: list[str]
    comparison: Table
    in_units: Format | None  # formats any amount in the units of a numeric target

    @property
    def headline(self) -> str:
        return _(HEADLINES[self.grade])


def judge(evaluation: Evaluation) -> Verdict:
    baseline, found = _baseline(evaluation), evaluation.predictions
    both, in_units = (evaluation, baseline), None
    if evaluation.labels is None:
        names = ["rmse", "mae", "r2"]
        in_units = format_for((one.scores["rmse"] for one in both), thousands=",")
        grade, sentences = _grade_values(found), _about_values(evaluation, baseline, in_units)
    else:
        names = ["accuracy", "balanced_accuracy", "roc_auc", "brier"]
        grade, sentences = _grade_classes(evaluation, found), _about_classes(evaluation, found)
    rows = []
    for name in names:
        score, values = SCORES[name], [one.scores[name] for one in both]
        shown = map(in_units, values) if in_units and name != "r2" else figures(values)
        rows.append([_(score.label) + f" ({_(score.better)})" * (score.direction < 0), *shown])
    grade = "optimistic" if evaluation.optimistic else grade
    return Verdict(grade, sentences, Table([_("Score"), _("Model"), _("Baseline")], rows), in_units)


def _baseline(evaluation: Evaluation) -> Evaluation:
    """Score the best constant answer for these rows, as the no-information rate and R² do."""
    found = evaluation.predictions
    if evaluation.labels is None:
        answer, classes = found.mean(found.y), None
    else:
        answer = found.counts.actual / found.counts.actual.sum()
        classes = np.full(len(found), answer.argmax())
    same = replace(found, estimates=np.tile(answer, (len(found), 1)), classes=classes)
    return Evaluation(same, evaluation.labels)


def _grade_values(found: Predictions) -> Grade:
    gains = np.square(found.y - found.mean(found.y)) - np.square(found.errors)
    if found.weights is not None:
        gains *= found.weights / found.weights.mean()
    luck = _STANDARD_ERRORS * gains.std() / np.sqrt(max(len(gains) - 1, 1))
    return "better" if gains.mean() > luck else "unproven"


def _grade_classes(evaluation: Evaluation, found: Predictions) -> Grade:
    assert evaluation.confusion
    if evaluation.confusion.overall()["accuracy_p_value"] < _SIGNIFICANCE:
        return "better"
    # With a rare class, a useful model may be right less often than one that never predicts it.
    present = found.counts.actual > 0
    hits, sizes = found.counts.hits[present], found.counts.actual[present]
    if found.weights is not None:
        hits, sizes = (
            part * effective_rows(found.weights) / found.weights.sum() for part in (hits, sizes)
        )
    # Laplace's smoothing keeps the standard error above 0 when a class is never or always found.
    rates = (hits + 1) / (sizes + 2)
    luck = _STANDARD_ERRORS * np.sqrt((rates * (1 - rates) / sizes).sum())
    return "mixed" if (hits / sizes).sum() - 1 > luck else "unproven"


def _about_values(evaluation: Evaluation, baseline: Evaluation, in_units: Format) -> list[str]:
    r2 = evaluation.scores["r2"]
    error, mean, baseline_error = map(
        in_units,
        [evaluation.scores["mae"], baseline.predictions.predicted[0], baseline.scores["mae"]],
    )
    sentences = [
        ngettext(
            "On {n:,} row, its predictions are off by {error} on average.",
            "On {n:,} rows, its predictions are off by {error} on average.",
            evaluation.n_rows,
            error=error,
        )
        + " "
        + _(
            "The baseline, always answering their mean of {mean}, is off by {error}.",
            mean=mean,
            error=baseline_error,
        )
    ]
    if r2 > 0:
        sentences.append(
            _("The model accounts for {share:.1%} of the variation in the target.", share=r2)
        )
    return sentences


def _about_classes(evaluation: Evaluation, found: Predictions) -> list[str]:
    labels: list[Any] = evaluation.labels or []
    counts, rows = found.counts, found.counts.actual.sum()
    commonest = int(counts.actual.argmax())
    sentences = [
        _(
            "It is right for {part:,.0f} ({share:.1%}) of the {whole:,.0f} rows. The baseline, "
            "always answering “{label}”, is right for {baseline:.1%}.",
            label=labels[commonest],
            baseline=counts.actual[commonest] / rows,
            **_share(counts.hits.sum(), rows),
        )
    ]
    if found.n_outputs == 2:
        at = found.positive
        if counts.actual[at]:
            sentences.append(
                _(
                    "It finds {part:,.0f} ({share:.1%}) of the {whole:,.0f} rows that are "
                    "“{label}”, the positive class.",
                    label=labels[at],
                    **_share(counts.hits[at], counts.actual[at]),
                )
            )
        sentences.append(
            _(
                "It is right for {part:,.0f} ({share:.1%}) of the {whole:,.0f} rows that it calls "
                "“{label}”.",
                label=labels[at],
                **_share(counts.hits[at], counts.predicted[at]),
            )
            if counts.predicted[at]
            else _("It never answers “{label}”.", label=labels[at])
        )
    elif counts.hits.sum() < rows:
        at = int(np.nanargmin(counts.sensitivity()))
        sentences.append(
            _(
                "The hardest class is “{label}”: it finds {part:,.0f} ({share:.1%}) of the "
                "{whole:,.0f} such rows.",
                label=labels[at],
                **_share(counts.hits[at], counts.actual[at]),
            )
        )
    return sentences


def _share(part: float, whole: float) -> dict[str, float]:
    return {"part": part, "share": part / whole, "whole": whole}
