"""The top of a report: how the model compares with a constant answer, and what to know of it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from vecinos.data.queries import Queries
from vecinos.data.sampling import sample_rows
from vecinos.data.tables.units import with_unit
from vecinos.display import Format, Table, as_text, figure, figures, format_for
from vecinos.language import N_, _, ngettext
from vecinos.metrics.counts import effective_rows
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import SCORES
from vecinos.model.decision import is_better_than_chance
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.evaluation import Evaluation
from vecinos.notices import Notice
from vecinos.text.model import distance_name, who_may_be_a_neighbour
from vecinos.text.scores import decision_note

_STANDARD_ERRORS = 2  # A smaller gain over the baseline may be luck.
_ROWS_FOR_VOTERS = 64
_NOTABLE = 0.1  # The number of voters is stated if it differs from k by this proportion.
_SIGNIFICANCE = 0.025  # This one-sided p-value matches two standard errors.

Grade = Literal["better", "mixed", "unproven", "worse", "optimistic"]
HEADLINES: dict[Grade, str] = {
    "better": N_("The model clearly beats the baseline."),
    "mixed": N_(
        "The model tells the classes apart, but is not clearly right more often than the baseline."
    ),
    "unproven": N_("The model does not clearly beat the baseline."),
    "worse": N_("The model is clearly worse than the baseline."),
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
    headline: str


def judge(evaluation: Evaluation) -> Verdict:
    baseline = _baseline(evaluation)
    both, in_units = (evaluation, baseline), None
    if evaluation.labels is None:
        names = ["rmse", "mae", "r2"]
        plain = format_for((one.scores["rmse"] for one in both), thousands=",")
        in_units = partial(_with_unit, plain, evaluation.symbol)
        grade = _grade_values(evaluation.predictions)
        sentences = _about_values(evaluation, baseline, in_units)
    else:
        names = ["accuracy", "balanced_accuracy", "roc_auc", "brier"]
        grade, sentences = _grade_classes(evaluation), _about_classes(evaluation)
        if grade in ("unproven", "worse") and _ranks_well(evaluation.predictions):
            ranking = N_("Its probabilities do rank the rows better than chance: ROC AUC is {auc}.")
            sentences.append(_(ranking, auc=figure(evaluation.scores["roc_auc"])))
    rows = []
    for name in names:
        score, values = SCORES[name], [one.scores[name] for one in both]
        shown = map(in_units, values) if in_units and name != "r2" else figures(values)
        rows.append([_(score.label) + f" ({_(score.better)})" * (score.direction < 0), *shown])
    grade = "optimistic" if evaluation.optimistic else grade
    headline = _(HEADLINES[grade])
    if evaluation.optimistic and evaluation.n_training_rows < evaluation.n_rows:
        headline = ngettext(
            "These scores are optimistic: {n:,} of the {rows:,} rows is a training row, and votes "
            "for itself.",
            "These scores are optimistic: {n:,} of the {rows:,} rows are training rows, and each "
            "votes for itself.",
            evaluation.n_training_rows,
            rows=evaluation.n_rows,
        )
    if evaluation.predictions.weights is not None:
        sentences.insert(0, _("In every score here, a row counts by its weight."))
    comparison = Table([_("Score"), _("Model"), _("Baseline")], rows)
    return Verdict(grade, sentences, comparison, in_units, headline)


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
    """Test whether the squared errors are smaller than the baseline's, row by row."""
    gains = np.square(found.y - found.mean(found.y)) - np.square(found.errors)
    if found.weights is not None:
        gains *= found.weights / found.weights.mean()
    luck = _STANDARD_ERRORS * gains.std() / np.sqrt(max(len(gains) - 1, 1))
    return "better" if gains.mean() > luck else "worse" if gains.mean() < -luck else "unproven"


def _grade_classes(evaluation: Evaluation) -> Grade:
    found = evaluation.predictions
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
    if (hits / sizes).sum() - 1 > luck:
        return "mixed"
    accuracy, baseline = hits.sum() / sizes.sum(), sizes.max() / sizes.sum()
    luck = _STANDARD_ERRORS * np.sqrt(baseline * (1 - baseline) / sizes.sum())
    return "worse" if accuracy < baseline - luck else "unproven"


def _ranks_well(found: Predictions) -> bool:
    has_two = found.n_outputs == 2 and np.ptp(found.y) > 0
    return bool(has_two and is_better_than_chance(found, found.positive))


def _with_unit(plain: Format, symbol: str | None, amount: float) -> str:
    return with_unit(plain(amount), symbol and as_text(symbol))


def _about_values(evaluation: Evaluation, baseline: Evaluation, in_units: Format) -> list[str]:
    of_model = ngettext(
        "On {n:,} row, its predictions are off by {error} on average.",
        "On {n:,} rows, its predictions are off by {error} on average.",
        evaluation.n_rows,
        error=in_units(evaluation.scores["mae"]),
    )
    of_baseline = _(
        "The baseline, always answering their mean of {mean}, is off by {error}.",
        mean=in_units(baseline.predictions.predicted[0]),
        error=in_units(baseline.scores["mae"]),
    )
    sentences = [f"{of_model} {of_baseline}"]
    if (r2 := evaluation.scores["r2"]) > 0:
        sentences.append(
            _("The model accounts for {share:.1%} of the variation in the target.", share=r2)
        )
    return sentences


def _about_classes(evaluation: Evaluation) -> list[str]:
    labels, found = evaluation.labels or [], evaluation.predictions
    counts, rows = found.counts, found.counts.actual.sum()
    commonest = int(counts.actual.argmax())

    def part_of(part: float, whole: float) -> str:
        if found.weights is not None:  # These are then sums of weights, and no numbers of rows.
            return _("{share:.1%} of the rows", share=part / whole)
        return ngettext(
            "{part:,.0f} ({share:.1%}) of {n:,} row",
            "{part:,.0f} ({share:.1%}) of the {n:,} rows",
            round(whole),
            part=part,
            share=part / whole,
        )

    sentences = [
        _(
            "It is right for {rows}. The baseline, always answering “{label}”, is right for "
            "{baseline:.1%}.",
            rows=part_of(counts.hits.sum(), rows),
            label=labels[commonest],
            baseline=counts.actual[commonest] / rows,
        )
    ]
    if found.n_outputs == 2:
        at = found.positive
        if counts.actual[at]:
            of_class = part_of(counts.hits[at], counts.actual[at])
            template = N_("It finds {rows} of “{label}”, the positive class.")
            sentences.append(_(template, rows=of_class, label=labels[at]))
        if counts.predicted[at]:
            called = part_of(counts.hits[at], counts.predicted[at])
            template = N_("When it answers “{label}”, it is right for {rows}.")
            sentences.append(_(template, rows=called, label=labels[at]))
        else:
            sentences.append(_("It never answers “{label}”.", label=labels[at]))
    elif np.nanmin(counts.sensitivity()) < 1:
        at = int(np.nanargmin(counts.sensitivity()))
        of_class = part_of(counts.hits[at], counts.actual[at])
        template = N_("The hardest class is “{label}”, of which it finds {rows}.")
        sentences.append(_(template, rows=of_class, label=labels[at]))
    return _about_the_decision(evaluation) + sentences


def _about_the_decision(evaluation: Evaluation) -> list[str]:
    if not (note := decision_note(evaluation)):
        return []
    (decision, *others), labels = evaluation.decisions, evaluation.labels or []
    if others or decision.cutoff is None:
        return [_("It does not always answer the likeliest class: it is scored {how}.", how=note)]
    return [
        _(
            "It answers “{label}” when the probability of that reaches a cut-off of {cutoff:.4g}.",
            label=labels[evaluation.predictions.positive],
            cutoff=decision.cutoff,
        )
    ]


def usual_voters(model: FittedKNN) -> int:
    """Return the median number of voters for some training rows, which ties and limits change."""
    model, parameters = model.alone, model.parameters
    rows = sample_rows(model.n_rows, _ROWS_FOR_VOTERS)
    queries = Queries.of_rows(model.dataset, rows, parameters.used, parameters.constraints)
    queries = queries.take(model.has_neighbors(queries) & ~queries.is_blank)
    if not len(queries):
        return parameters.n_neighbors
    return round(np.median(np.diff(model.voters(model.local_index.request(queries)).starts)))


def about_the_model(model: FittedKNN, n_voters: int) -> str:
    nearest = ngettext(
        "Each prediction comes from the k = {n} nearest of {rows:,} training rows, by {metric} "
        "distance.",
        "Each prediction comes from the k = {n} nearest of {rows:,} training rows, by {metric} "
        "distance.",
        model.parameters.n_neighbors,
        rows=model.n_rows,
        metric=distance_name(model.parameters),
    )
    k = model.parameters.n_neighbors
    if n_voters > (1 + _NOTABLE) * k:
        ties = N_("Rows that tie with the last of them vote too, so typically about {n:,} vote.")
        nearest += " " + _(ties, n=n_voters)
    elif n_voters < (1 - _NOTABLE) * k:
        nearest += " " + ngettext(
            "Typically only {n:,} row is eligible.",
            "Typically only {n:,} rows are eligible.",
            n_voters,
        )
    if any(one.parameters != model.parameters for one in model.familiar.values()):
        nearest += " " + _("Familiar rows have their own setting, which is listed below.")
    return f"{nearest} {who_may_be_a_neighbour(model)}".rstrip()


def notes(model: FittedKNN, notices: Iterable[Notice]) -> Iterator[str]:
    """Yield each notice as a sentence, and then what the rows lack."""
    for sentence in dict.fromkeys(map(str, notices)):
        first = sentence[0] if sentence.startswith("k =") else sentence[0].upper()
        yield f"{first}{sentence[1:]}."
    totals = model.totals
    n_unlabelled = sum(one.count for one in model.notices if one.kind == "unlabelled_rows")
    if (left_out := model.n_left_out) > n_unlabelled:
        yield ngettext(
            "{n:,} row was left out, having no target or no weight.",
            "{n:,} rows were left out, having no target or no weight.",
            left_out,
        )
    if blanks := int(totals.blanks[model.parameters.used].sum()):
        yield ngettext(
            "{n:,} cell of the predictors is blank.",
            "{n:,} cells of the predictors are blank.",
            blanks,
        )
