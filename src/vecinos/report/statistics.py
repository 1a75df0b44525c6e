"""The statistics of the page: each under one name, with what it means."""

from typing import NamedTuple

from vecinos.display import Block, Undefined, figure
from vecinos.language import N_, _
from vecinos.metrics.confusion import ConfusionMatrix
from vecinos.metrics.scores import SCORES
from vecinos.model_selection.evaluation import Evaluation
from vecinos.text.scores import (
    BY_CLASS,
    accuracy_interval,
    class_table,
    counts_table,
    decision_note,
    other_scores,
    overall_figures,
)

MEANINGS = {
    "accuracy": N_("The share of rows that are predicted right."),
    "kappa": N_("Agreement beyond chance: 0 is guessing, and 1 is perfect."),
    "sensitivity": N_("Of the rows of the class, the share that are found."),
    "specificity": N_("Of the other rows, the share that are not mistaken for the class."),
    "pos_pred_value": N_("Of the rows predicted as the class, the share that are of it."),
    "neg_pred_value": N_("Of the rows not predicted as the class, the share that are not of it."),
    "f1": N_("High only if the class is both found and rarely predicted in error."),
    "prevalence": N_("The share of rows that are of the class."),
    "detection_rate": N_("The share of all rows that are of the class and are found."),
    "detection_prevalence": N_("The share of rows that are predicted as the class."),
    "balanced_accuracy": N_("Accuracy as it would be if the classes were equally common."),
    "roc_auc": N_(
        "How often a row of the class gets a higher probability than a row of another: "
        "{half:.1f} is guessing, and 1 is perfect.",
        half=0.5,
    ),
    "average_precision": N_("How well the highest probabilities pick out the class: 1 is perfect."),
    "log_loss": N_("An error of the probabilities that punishes confident mistakes: 0 is perfect."),
    "brier": N_("The mean squared error of the probabilities: 0 is perfect."),
    "rmse": N_("The typical error, in the target's units, with large errors counting more."),
    "mae": N_("The mean size of the errors, in the target's units."),
    "r2": N_("The share of the target's variation that is accounted for: 1 is perfect."),
    "mape": N_("The mean error as a share of the true value."),
}
_BY_CLASS = BY_CLASS | {
    "pos_pred_value": N_("Positive predictive value (PPV)"),
    "neg_pred_value": N_("Negative predictive value (NPV)"),
}


class Statistic(NamedTuple):
    name: str
    value: str
    meaning: str


class Section(NamedTuple):
    heading: str
    blocks: list[Block]
    statistics: list[Statistic]  # Their values are empty if the blocks show them.


def sections(evaluation: Evaluation) -> list[Section]:
    matrix = evaluation.confusion
    scores = [
        _statistic(name, SCORES[name].label, value)
        for name, value in other_scores(evaluation).items()
    ]
    if matrix is None:
        return [Section("", [], scores)]
    heading, note = _("Confusion matrix"), decision_note(evaluation)
    return [
        Section(
            f"{heading}, {note}" if note else heading, [counts_table(matrix)], _overall(matrix)
        ),
        _of_classes(matrix),
        Section(_("The probabilities"), [], scores),
    ]


def _statistic(name: str, title: str, value: str) -> Statistic:
    return Statistic(_(title), value, _(MEANINGS[name]) if name in MEANINGS else "")


def _overall(matrix: ConfusionMatrix) -> list[Statistic]:
    """List the overall statistics. The verdict shows the no-information rate, as the baseline."""
    shown = overall_figures(matrix)
    statistics = [
        _statistic("accuracy", SCORES["accuracy"].label, shown["accuracy"]),
        Statistic(
            _("95% CI"), accuracy_interval(matrix), _("Where the true accuracy probably lies.")
        ),
        Statistic(
            _("P-value against the baseline"),
            shown["accuracy_p_value"],
            _(
                "Small if luck cannot explain an accuracy above the baseline's, which is also "
                "called the no-information rate."
            ),
        ),
        _statistic("kappa", SCORES["kappa"].label, shown["kappa"]),
        Statistic(
            _("McNemar's Test P-Value"),
            shown["mcnemar_p_value"],
            _("Small if the mistakes go more in one direction than in the other."),
        ),
    ]
    return [statistic for statistic in statistics if not isinstance(statistic.value, Undefined)]


def _of_classes(matrix: ConfusionMatrix) -> Section:
    by_class = matrix.by_class()
    # Use each score's own label, so that it has the same name as in the page's other tables.
    titles = {
        name: SCORES[name].label if name in SCORES else title for name, title in _BY_CLASS.items()
    }
    if len(matrix.labels) != 2:
        meanings = [_statistic(name, title, "") for name, title in titles.items()]
        table = class_table(by_class, titles, is_narrow=False)
        return Section(_("Each class against the rest"), [table], meanings)
    own = by_class[matrix.positive]
    statistics = [_statistic(name, title, figure(own[name])) for name, title in titles.items()]
    return Section(_("The positive class, “{label}”", label=matrix.positive), [], statistics)
