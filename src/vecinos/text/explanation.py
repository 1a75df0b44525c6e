"""The rows behind a prediction, in words and tables."""

from typing import Any

import numpy as np

from vecinos.display import Block, Table, Text, figure
from vecinos.errors import counted, spelled
from vecinos.model.explanation import Amount, ExplainedRow, Explanation
from vecinos.text.phrases import decision_rule

_QUERIES_PRINTED, _VOTERS_PRINTED, _COLUMNS_PRINTED, _CLASSES_PRINTED = 20, 100, 8, 6
_PARTS = {
    "vote": "Weighted mean of the targets",
    "adjustment": "Weighted mean of the adjustments",
    "clipping": "Clipping",
    "smoothing": "Smoothing toward the class shares",
}


def explanation_text(explanation: Explanation) -> Text:
    shown, rest = explanation.rows[:_QUERIES_PRINTED], len(explanation) - _QUERIES_PRINTED
    blocks = [block for row in shown for block in (*_row_blocks(explanation, row), "")]
    return Text([*blocks, f"... and {counted(rest, 'more row')}"] if rest > 0 else blocks[:-1])


def explanation_dicts(explanation: Explanation) -> list[dict[str, Any]]:
    return [
        {
            "name": f"row {row.row}",
            "values": row.values,
            "prediction": row.prediction,
            "probabilities": row.probabilities,
            "rule": _rule(explanation, row),
            "far_from_training": row.far_from_training,
            "neighbours": [voter.to_dict() for voter in row.neighbours],
            **({"parts": row.parts} if row.parts else {}),
        }
        for row in explanation.rows
    ]


def _rule(explanation: Explanation, row: ExplainedRow) -> str:
    """How the votes became the prediction."""
    rule = f"their weighted {explanation.aggregate}"
    if explanation.target.has_classes:
        is_likeliest = row.parts and explanation.decision.is_plain
        rule = (
            "the likeliest class"
            if is_likeliest
            else decision_rule(explanation.decision, explanation.target)
        )
    return rule + ", once each is adjusted along the trend" * explanation.adjusted


def _row_blocks(explanation: Explanation, row: ExplainedRow) -> list[Block]:
    blocks: list[Block] = [f"Prediction for row {row.row}: {_cell(row.prediction)}"]
    if row.probabilities:
        likeliest = sorted(row.probabilities.items(), key=lambda pair: -pair[1])
        blocks.append(
            "Probabilities: " + ", ".join(f"{c} {figure(p)}" for c, p in likeliest if p > 0)
        )
    voted = counted(len(row.neighbours), "training row")
    blocks.append(f"{voted} voted; the prediction is {_rule(explanation, row)}.")
    if row.far_from_training:
        blocks.append("This row is far from every training row, so trust the prediction less.")
    names = [name for name in row.values if name in row.notable[:_COLUMNS_PRINTED]]
    blocks += ["", _voters(row, names)]
    if len(row.neighbours) > _VOTERS_PRINTED or len(names) < len(row.values):
        blocks.append(
            f"Shown: {min(len(row.neighbours), _VOTERS_PRINTED):,} rows, and the {len(names)} "
            f"columns that differ most; {spelled('to_frame()', '--json')} has all."
        )
    return [*blocks, "", _sum(row, row.parts)] if row.parts else blocks


def _voters(row: ExplainedRow, names: list[str]) -> Table:
    has_names = row.neighbours[0].identifier is not None
    is_adjusted = bool(row.parts and np.any(row.parts["adjustment"]))
    output = list(row.probabilities).index(row.prediction) if row.probabilities else 0
    adjustment = f"Adjustment to {row.prediction}" if row.probabilities else "Adjustment"
    header = ["Row", *["Name"] * has_names, "Set apart by", "Distance", "Weight", "Target"]
    header += [adjustment] * is_adjusted
    lines: list[list[object]] = [
        ["query", *[""] * (len(header) - 1), *(_cell(row.values[n]) for n in names)]
    ]
    for voter in row.neighbours[:_VOTERS_PRINTED]:
        lines.append(
            [
                voter.row,
                *[_cell(voter.identifier)] * has_names,
                ", ".join(voter.set_apart_by) or "-",
                *(figure(voter.distance), figure(voter.weight), _cell(voter.target)),
                *([_signed(voter.adjustment or 0.0, output)] if is_adjusted else []),
                *(_cell(voter.values[name]) for name in names),
            ]
        )
    return Table([*header, *names], lines, left=2 + has_names)


def _sum(row: ExplainedRow, parts: dict[str, Amount]) -> Table:
    estimates = row.probabilities or {"Amount": 1.0}
    labels = list(estimates)
    shown = np.argsort(np.negative(list(estimates.values())), kind="stable")[:_CLASSES_PRINTED]
    total = np.sum([np.atleast_1d(amount) for amount in parts.values()], axis=0)
    lines = [
        [_PARTS[name], *(_signed(amount, at) for at in shown)]
        for name, amount in parts.items()
        if name == "vote" or np.any(amount)
    ]
    lines.append(["Total", *(figure(total[at]) for at in shown)])
    return Table(["How it adds up", *(labels[at] for at in shown)], lines)


def _signed(amount: Amount, output: int) -> str:
    value = amount[output] if isinstance(amount, list) else amount
    return "+" * (value > 0) + figure(value + 0.0)


def _cell(value: Any) -> str:
    if value is None:
        return "(blank)"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
