"""How good the predictions are, in plain words, beside giving every row the same answer."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from vecinos.display import Table, figure
from vecinos.errors import counted
from vecinos.metrics.counts import effective_rows
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import SCORES
from vecinos.model.evaluation import Evaluation
from vecinos.plots.canvas import amount

_STANDARD_ERRORS = 2  # a smaller gain may be luck
_CLEARLY = 0.025  # the same, as a one-sided p-value

Grade = Literal["better", "mixed", "unproven", "optimistic"]
HEADLINES: dict[Grade, str] = {
    "better": "The model clearly beats the baseline.",
    "mixed": "The model tells the classes apart, but is not clearly right more often than the "
    "baseline.",
    "unproven": "The model does not clearly beat the baseline.",
    "optimistic": "These scores are optimistic: they come from training rows, and each votes for "
    "itself.",
}


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    sentences: list[str]
    comparison: Table

    @property
    def headline(self) -> str:
        return HEADLINES[self.grade]


def judge(evaluation: Evaluation) -> Verdict:
    baseline, found = _baseline(evaluation), evaluation.predictions
    if evaluation.labels is None:
        names = ["rmse", "mae", "r2"]
        grade, sentences = _grade_values(found), _about_values(evaluation, baseline)
    else:
        names = ["accuracy", "balanced_accuracy", "roc_auc", "brier"]
        grade, sentences = _grade_classes(evaluation, found), _about_classes(evaluation, found)
    rows = [
        [
            SCORES[name].label + " (lower is better)" * (SCORES[name].direction < 0),
            *(figure(one.scores[name]) for one in (evaluation, baseline)),
        ]
        for name in names
    ]
    grade = "optimistic" if evaluation.optimistic else grade
    return Verdict(grade, sentences, Table(["Score", "Model", "Baseline"], rows))


def _baseline(evaluation: Evaluation) -> Evaluation:
    """The best single answer for these very rows, as caret's no-information rate and R² take."""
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
    if evaluation.confusion.overall()["accuracy_p_value"] < _CLEARLY:
        return "better"
    # With a rare class, a useful model may be right less often than one that never predicts it.
    present = found.counts.actual > 0
    hits, sizes = found.counts.hits[present], found.counts.actual[present]
    if found.weights is not None:
        hits, sizes = (
            part * effective_rows(found.weights) / found.weights.sum() for part in (hits, sizes)
        )
    rates = (hits + 1) / (sizes + 2)  # so that none found, or all, still leaves some doubt
    luck = _STANDARD_ERRORS * np.sqrt((rates * (1 - rates) / sizes).sum())
    return "mixed" if (hits / sizes).sum() - 1 > luck else "unproven"


def _about_values(evaluation: Evaluation, baseline: Evaluation) -> list[str]:
    mean, r2 = baseline.predictions.predicted[0], evaluation.scores["r2"]
    sentences = [
        f"On {counted(evaluation.n_rows, 'row')}, its predictions are off by "
        f"{amount(evaluation.scores['mae'])} on average. The baseline, always answering their "
        f"mean of {amount(mean)}, is off by {amount(baseline.scores['mae'])}."
    ]
    if r2 > 0:
        sentences.append(f"The model accounts for {r2:.1%} of the variation in the target.")
    return sentences


def _about_classes(evaluation: Evaluation, found: Predictions) -> list[str]:
    labels: list[Any] = evaluation.labels or []
    counts, rows = found.counts, found.counts.actual.sum()
    commonest = int(counts.actual.argmax())
    sentences = [
        f"It is right for {_share(counts.hits.sum(), rows)} rows. The baseline, always answering "
        f"“{labels[commonest]}”, is right for {counts.actual[commonest] / rows:.1%}."
    ]
    if found.n_outputs == 2:
        at = found.positive
        if counts.actual[at]:
            sentences.append(
                f"It finds {_share(counts.hits[at], counts.actual[at])} rows that are "
                f"“{labels[at]}”, the positive class."
            )
        sentences.append(
            f"It is right for {_share(counts.hits[at], counts.predicted[at])} rows that it calls "
            f"“{labels[at]}”."
            if counts.predicted[at]
            else f"It never answers “{labels[at]}”."
        )
    elif counts.hits.sum() < rows:
        at = int(np.nanargmin(counts.sensitivity()))
        sentences.append(
            f"The hardest class is “{labels[at]}”: it finds "
            f"{_share(counts.hits[at], counts.actual[at])} such rows."
        )
    return sentences


def _share(part: float, whole: float) -> str:
    return f"{part:,.0f} ({part / whole:.1%}) of the {whole:,.0f}"
