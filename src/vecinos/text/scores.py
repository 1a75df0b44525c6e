"""Scores in words and tables: the confusion matrix, an evaluation, column importance."""

from typing import Any

from vecinos.display import Block, Table, Text, figure
from vecinos.errors import counted
from vecinos.metrics.confusion import ConfusionMatrix
from vecinos.metrics.scores import SCORES
from vecinos.model.evaluation import Evaluation
from vecinos.model_selection.importance import Importance

_MOST_CLASSES_DRAWN = 30
_BY_CLASS = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "pos_pred_value": "Pos Pred Value",
    "neg_pred_value": "Neg Pred Value",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "prevalence": "Prevalence",
    "detection_rate": "Detection Rate",
    "detection_prevalence": "Detection Prevalence",
    "balanced_accuracy": "Balanced Accuracy",
}


def confusion_text(matrix: ConfusionMatrix) -> Text:
    overall = {name: figure(value) for name, value in matrix.overall().items()}
    lines = [
        ["Accuracy", overall["accuracy"]],
        ["95% CI", f"({overall['accuracy_lower']}, {overall['accuracy_upper']})"],
        ["No Information Rate", overall["no_information_rate"]],
        ["P-Value [Acc > NIR]", overall["accuracy_p_value"]],
        ["Kappa", overall["kappa"]],
        ["McNemar's Test P-Value", overall["mcnemar_p_value"]],
    ]
    by_class = matrix.by_class()
    if len(matrix.labels) != 2:
        return Text([_grid(matrix), "", Table(None, lines, 2), "", *_class_tables(by_class)])
    lines += [[_BY_CLASS[name], figure(v)] for name, v in by_class[matrix.positive].items()]
    return Text([_grid(matrix), "", Table(None, [*lines, ["Positive class", matrix.positive]], 2)])


def _grid(matrix: ConfusionMatrix) -> Block:
    if len(matrix.labels) > _MOST_CLASSES_DRAWN:
        return f"{len(matrix.labels):,} classes are too many to draw; their counts are in the data."
    header, names = matrix.labels, matrix.labels
    if sum(len(str(label)) + 2 for label in matrix.labels) > 70:
        header = [f"({at})" for at in range(1, len(names) + 1)]
        names = [f"{number} {label}" for number, label in zip(header, names, strict=True)]
    rows = [
        [name, *map(count_text, line)]
        for name, line in zip(names, matrix.counts.tolist(), strict=True)
    ]
    return Table(["Predicted \\ Actual", *header], rows)


def count_text(count: float, thousands: str = "") -> str:
    """Of rows, or of their weights."""
    return f"{count:{thousands}.0f}" if count % 1 == 0 or count >= 1000 else f"{count:.4g}"


_IN_THE_MATRIX = {
    "accuracy",
    "kappa",
    "sensitivity",
    "specificity",
    "ppv",
    "npv",
    "f1",
    "balanced_accuracy",
}


def _class_tables(by_class: dict[Any, dict[str, float]]) -> list[Block]:
    """Classes across, as caret has them, unless there are too many to fit."""
    if sum(max(len(str(label)), 6) + 2 for label in by_class) <= 70:
        rows = [
            [title, *(figure(figures[name]) for figures in by_class.values())]
            for name, title in _BY_CLASS.items()
        ]
        return [Table(["By class", *by_class], rows)]
    short = {
        **{"sensitivity": "Sens", "specificity": "Spec", "pos_pred_value": "PPV"},
        **{"neg_pred_value": "NPV", "f1": "F1", "prevalence": "Prev", "detection_rate": "Det Rate"},
        **{"detection_prevalence": "Det Prev", "balanced_accuracy": "Bal Acc"},
    }
    rows = [[label, *(figure(line[name]) for name in short)] for label, line in by_class.items()]
    return [Table(["Class", *short.values()], rows)]


def evaluation_blocks(evaluation: Evaluation) -> list[Block]:
    """The confusion matrix, and the scores that are not among its statistics."""
    scores = evaluation.scores.items()
    lines = [[SCORES[name].label, figure(v)] for name, v in scores if name not in _IN_THE_MATRIX]
    matrix = [*confusion_text(evaluation.confusion).blocks, ""] if evaluation.confusion else []
    return [*matrix, Table(None, lines, left=2)]


def evaluation_text(evaluation: Evaluation) -> Text:
    heading, known = f"Scores on {counted(evaluation.n_rows, 'row')}", evaluation.n_training_rows
    if evaluation.optimistic:
        some = "these" if known == evaluation.n_rows else f"{known:,} of them"
        heading += f": optimistic, since {some} are training rows and each votes for itself"
    return Text([heading, "", *evaluation_blocks(evaluation)])


def importance_text(importance: Importance) -> Text:
    losses = zip(importance.columns, importance.mean, importance.deviation, strict=True)
    rows = [[name, f"{mean:.4f}", f"{sd:.4f}"] for name, mean, sd in losses]
    label, scored = SCORES[importance.scoring].label, counted(importance.n_rows, "held-out row")
    heading = f"Column importance: what shuffling each costs in {label}, on {scored}"
    return Text([heading, "", Table(["Column", "Loss", "SD"], rows)])
