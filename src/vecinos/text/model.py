"""A fitted model in words."""

from collections import Counter

from vecinos.data.schema import Column
from vecinos.display import Table, Text, figure
from vecinos.engine.distances.registry import METRICS
from vecinos.errors import counted
from vecinos.model.fitted import FittedKNN
from vecinos.text.choices import choice_blocks
from vecinos.text.phrases import decision_rule, first_few


def summary(model: FittedKNN) -> Text:
    """The rows, the columns and how they are treated, the settings, and how those were chosen."""
    choices = choice_blocks(model)
    return Text([title(model), "", settings_table(model), *([""] if choices else []), *choices])


def title(model: FittedKNN) -> str:
    target = model.schema.y
    task = "classification" if target.has_classes else "regression"
    return f"k-nearest neighbours {task}" + (f" of {target.name}" if target.name else "")


def settings_table(model: FittedKNN) -> Table:
    parameters, target, totals = model.parameters, model.schema.y, model.totals
    left_out = totals.n_rows_given - totals.n_rows
    kinds = Counter(model.schema.columns[at].kind for at in parameters.used)
    lines = [
        ["Rows", f"{totals.n_rows:,}" + (f" ({left_out:,} more left out)" if left_out else "")],
        [
            "Predictors",
            f"{kinds.total():,}: " + ", ".join(f"{n:,} {kind}" for kind, n in kinds.items()),
        ],
        *_predictor_lines(model),
    ]
    vote = [f"k = {parameters.n_neighbors}", f"{parameters.weights} weights"]
    vote += ["row weights"] * totals.weighted
    if target.has_classes:
        labels, sizes = target.classes.tolist(), totals.class_sizes.tolist()
        named = [f"{labels[at]} ({sizes[at]:,})" for at in target.shown]
        lines.append(["Classes", f"{len(labels):,}: {first_few(named, 20)}"])
        if len(labels) == 2:
            lines.append(["Positive class", str(labels[target.positive])])
        if parameters.balanced or parameters.class_weights:
            vote.append("balanced class weights" if parameters.balanced else "class weights")
        vote.append(decision_rule(model.decision, target))
    else:
        low, high = figure(totals.target_low), figure(totals.target_high)
        mean = figure(totals.target_sum / totals.n_rows)
        lines.append(["Target", f"from {low} to {high}, with mean {mean}"])
        vote.append(f"the {parameters.aggregate}")
    power = f", p = {parameters.p:g}" if parameters.metric == "minkowski" else ""
    lines += [
        ["Distance", parameters.metric + power],
        ["Preprocessing", _preparation(model)],
        ["Vote", "; ".join(vote)],
    ]
    if parameters.constraints:
        lines.append(
            ["Neighbours", f"only rows with {parameters.constraints.described(model.schema)}"]
        )
    return Table(None, lines, left=2)


def column_table(model: FittedKNN) -> Table:
    """Every column, with its type and treatment."""
    columns = zip(
        model.schema.columns,
        model.parameters.column_weights,
        model.totals.blanks.tolist(),
        strict=True,
    )
    rows = [
        [
            column.name,
            column.kind,
            _detail(column),
            f"{blank:,}",
            f"{weight:.3g}" if weight else "left out",
        ]
        for column, weight, blank in columns
    ]
    return Table(["Column", "Type", "Detail", "Blank", "Weight"], rows, left=3)


def _detail(column: Column) -> str:
    """What a reader should know of how a column was understood."""
    if column.kind == "binary":
        return f"present: {column.levels[1]}"
    if column.kind == "ordinal":
        levels = [str(level) for level in column.levels]
        return " < ".join(levels if len(levels) <= 6 else [*levels[:3], "...", levels[-1]])
    if column.kind == "nominal":
        return counted(len(column.levels), "level")
    return {"date": "date", "duration": "duration", "empty": "all blank"}.get(column.unit, "")


def _predictor_lines(model: FittedKNN) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for at, column in enumerate(model.schema.columns):
        heading, detail = str(column.kind), _detail(column)
        if at in model.parameters.constraints.same:
            continue
        if not model.parameters.column_weights[at]:
            reason = "identifier" if column.kind == "identifier" else "all blank"
            heading, detail = "left out", "weight 0" if column.is_usable else reason
        elif column.kind == "binary":
            heading, detail = f"binary ({detail})", ""
        groups.setdefault(heading, []).append(
            f"{column.name} ({detail})" if detail else column.name
        )
    return [[f"  {heading}", first_few(names)] for heading, names in groups.items()]


def _preparation(model: FittedKNN) -> str:
    spec = model.parameters.metric_spec(model.schema)
    kind = METRICS[spec.name].kind
    steps = [kind.preparation(spec)]
    if blanks := int(model.totals.blanks[model.parameters.used].sum()):
        steps.append(f"{counted(blanks, 'blank')} {kind.blank_treatment}")
    if len(set(spec.weights)) > 1:
        steps.append("columns weighted")
    return "; ".join(steps)
