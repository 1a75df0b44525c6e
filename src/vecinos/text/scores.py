"""Scores in words: a confusion matrix, an evaluation, importance, an imputer's errors."""

from collections.abc import Collection
from typing import Any

from vecinos.display import Block, Table, Text, as_text, figure, figures, p_value
from vecinos.errors import first_few
from vecinos.explain.importance import Importance
from vecinos.impute.errors import ColumnImputation, Imputation
from vecinos.language import N_, _, joined, ngettext, number
from vecinos.metrics.confusion import ConfusionMatrix
from vecinos.metrics.scores import SCORES
from vecinos.model_selection.evaluation import Evaluation

_MOST_CLASSES_DRAWN = 30
_WIDEST_TABLE = 70  # Columns of classes may take this many characters.
BY_CLASS = {
    "sensitivity": N_("Sensitivity (recall)"),
    "specificity": N_("Specificity"),
    "pos_pred_value": N_("Pos Pred Value (precision)"),
    "neg_pred_value": N_("Neg Pred Value"),
    "f1": N_("F1"),
    "prevalence": N_("Prevalence"),
    "detection_rate": N_("Detection Rate"),
    "detection_prevalence": N_("Detection Prevalence"),
    "balanced_accuracy": N_("Balanced Accuracy"),
}
# These scores are among the statistics of a confusion matrix, so they are not listed again.
_IN_THE_MATRIX = {"accuracy", "kappa", "ppv", "npv", *BY_CLASS}
_SCORE_NAMES = {"pos_pred_value": "ppv", "neg_pred_value": "npv"}
_SHORT = {
    "sensitivity": N_("Sens"),
    "specificity": N_("Spec"),
    "pos_pred_value": N_("PPV"),
    "neg_pred_value": N_("NPV"),
    "f1": N_("F1"),
    "prevalence": N_("Prev"),
    "detection_rate": N_("Det Rate"),
    "detection_prevalence": N_("Det Prev"),
    "balanced_accuracy": N_("Bal Acc"),
}


def confusion_text(matrix: ConfusionMatrix, without: Collection[str] = ()) -> Text:
    """`without` names the scores that are shown elsewhere."""
    overall, by_class = overall_figures(matrix), matrix.by_class()
    interval = _("95% CI of the accuracy") if "accuracy" in without else _("95% CI")
    lines = {
        "accuracy": [_("Accuracy"), overall["accuracy"]],
        "accuracy_interval": [interval, accuracy_interval(matrix)],
        "no_information_rate": [_("No Information Rate"), overall["no_information_rate"]],
        "accuracy_p_value": [_("P-Value [Acc > NIR]"), overall["accuracy_p_value"]],
        "kappa": [_("Kappa"), overall["kappa"]],
        "mcnemar_p_value": [_("McNemar's Test P-Value"), overall["mcnemar_p_value"]],
    }
    below: list[Block] = []
    if len(matrix.labels) == 2:
        for name, title in BY_CLASS.items():
            lines[_SCORE_NAMES.get(name, name)] = [title, figure(by_class[matrix.positive][name])]
        lines["positive"] = [_("Positive class"), matrix.positive]
    else:
        below = ["", class_table(by_class, BY_CLASS)]
    shown = [line for name, line in lines.items() if name not in without]
    return Text([counts_table(matrix), "", Table(None, shown, 2), *below])


def overall_figures(matrix: ConfusionMatrix) -> dict[str, str]:
    overall = matrix.overall().items()
    return {name: (p_value if name.endswith("p_value") else figure)(x) for name, x in overall}


def decision_note(evaluation: Evaluation) -> str:
    """Say how the scored rows got their classes, unless each simply got its likeliest."""
    if all(decision.is_plain for decision in evaluation.decisions):
        return ""
    if len(evaluation.decisions) > 1:
        return _("with the rule of each situation")
    if (cutoff := evaluation.decisions[0].cutoff) is None:
        return _("with rare classes boosted")
    return _("at a cut-off of {cutoff:.4g}", cutoff=cutoff)


def accuracy_interval(matrix: ConfusionMatrix) -> str:
    overall = matrix.overall()
    return f"({joined(figures([overall['accuracy_lower'], overall['accuracy_upper']]))})"


def counts_table(matrix: ConfusionMatrix) -> Block:
    header = names = matrix.labels
    if len(names) > _MOST_CLASSES_DRAWN:
        return _("{n:,} classes are too many to draw; their counts are in the data.", n=len(names))
    if sum(len(str(label)) + 2 for label in names) > _WIDEST_TABLE:
        header = [f"({at})" for at in range(1, len(names) + 1)]
        names = [f"{number} {label}" for number, label in zip(header, names, strict=True)]
    rows = [
        [name, *map(count_text, line)]
        for name, line in zip(names, matrix.counts.tolist(), strict=True)
    ]
    corner = _("Predicted \\ Actual")
    if matrix.n_effective is not None:
        corner = _("{heading} (sums of weights)", heading=corner)
    return Table([corner, *header], rows)


def count_text(count: float, thousands: str = "") -> str:
    """Format a number of rows, which is fractional if the rows are weighted."""
    return number(count, f"{thousands}.0f" if count % 1 == 0 or count >= 1000 else ".4g")


def class_table(
    by_class: dict[Any, dict[str, float]], titles: dict[str, Any], is_narrow: bool = True
) -> Table:
    """Tabulate the statistics with a column for each class, as caret does, or a row if too wide."""
    if sum(max(len(str(label)), 6) + 2 for label in by_class) <= _WIDEST_TABLE:
        rows = [
            [title, *(figure(line[name]) for line in by_class.values())]
            for name, title in titles.items()
        ]
        return Table([_("By class"), *by_class], rows)
    titles = _SHORT if is_narrow else titles
    rows = [[label, *(figure(line[name]) for name in titles)] for label, line in by_class.items()]
    return Table([_("Class"), *titles.values()], rows)


def other_scores(evaluation: Evaluation) -> dict[str, str]:
    """Format the scores that are not among the statistics of the confusion matrix."""
    return {name: figure(v) for name, v in evaluation.scores.items() if name not in _IN_THE_MATRIX}


def evaluation_blocks(evaluation: Evaluation, without: Collection[str] = ()) -> list[Block]:
    """`without` names the scores that are shown elsewhere."""
    scores, matrix = other_scores(evaluation), evaluation.confusion
    lines = [[SCORES[name].label, value] for name, value in scores.items() if name not in without]
    blocks = [*confusion_text(matrix, without).blocks, ""] if matrix else []
    return [*blocks, Table(None, lines, left=2)] if lines else blocks


def evaluation_text(evaluation: Evaluation) -> Text:
    return Text([evaluation_heading(evaluation), "", *evaluation_blocks(evaluation)])


def evaluation_heading(evaluation: Evaluation) -> str:
    heading = ngettext("Scores on {n:,} row", "Scores on {n:,} rows", evaluation.n_rows)
    if evaluation.symbol:
        heading = _("{spread}, in {unit}", spread=heading, unit=as_text(evaluation.symbol))
    known = evaluation.n_training_rows
    if not evaluation.optimistic:
        return heading
    if known == evaluation.n_rows:
        why = _("optimistic, since these are training rows and each votes for itself")
    else:
        why = ngettext(
            "optimistic, since {n:,} of them is a training row and votes for itself",
            "optimistic, since {n:,} of them are training rows and each votes for itself",
            known,
        )
    return f"{heading}: {why}"


def importance_text(importance: Importance) -> Text:
    shown, count = figures([*importance.mean, *importance.deviation]), len(importance.columns)
    rows = list(zip(importance.columns, shown[:count], shown[count:], strict=True))
    heading = ngettext(
        "Column importance: what shuffling each costs in {score}, on {n:,} held-out row",
        "Column importance: what shuffling each costs in {score}, on {n:,} held-out rows",
        importance.n_rows,
        score=SCORES[importance.scoring].label,
    )
    return Text([heading, "", Table([_("Column"), _("Loss"), _("SD")], rows)])


def imputation_text(result: Imputation) -> Text:
    rows = ngettext("{n:,} row", "{n:,} rows", result.n_rows)
    if not result.columns:
        return Text([_("There was no blank to fill in {rows}.", rows=rows)])
    header = [_("Column"), _("Error as"), _("Filled"), _("Hidden")]
    header += [_("Neighbours"), _("Median or mode")]
    lines = [_imputation_row(column, column.column in result.in_days) for column in result.columns]
    donors = ngettext("the {n:,} nearest row", "the {n:,} nearest rows", result.n_neighbors)
    blocks: list[Block] = [
        ngettext(
            "Filled {n:,} blank in {rows}, each from {donors} with its column.",
            "Filled {n:,} blanks in {rows}, each from {donors} with its column.",
            result.n_filled,
            rows=rows,
            donors=donors,
        ),
        _("The errors are on filled cells that were hidden, and then filled in the same way:"),
        "",
        Table(header, lines, left=2),
    ]
    if no_better := [c.column for c in result.columns if c.error >= c.baseline_error > 0]:
        names = first_few(no_better)
        blocks += ["", _("No better than the median or mode: {columns}.", columns=names)]
    return Text(blocks)


def _imputation_row(column: ColumnImputation, in_days: bool) -> list[str]:
    errors = column.error, column.baseline_error
    shown = figures(errors, 3)
    measure = _("mean absolute, days") if in_days else _("mean absolute")
    if column.measure == "error_rate":
        shown, measure = [number(error, ".1%") for error in errors], _("share wrong")
    counts = number(column.n_filled, ","), number(column.n_hidden, ",")
    return [column.column, measure, *counts, *(shown if column.n_hidden else ["-", "-"])]
