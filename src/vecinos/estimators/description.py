"""A fitted model in words."""

from collections import Counter

from vecinos.display import Block, Table, figure
from vecinos.distances.catalogue import METRICS
from vecinos.errors import counted
from vecinos.estimators.core import Core
from vecinos.schema.columns import Column
from vecinos.stats.decision import Decision

_MOST_NAMED = 12


def _named(names: list[str], most: int = _MOST_NAMED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def column_detail(column: Column) -> str:
    """What a reader should know of how a column was understood."""
    levels = [str(level) for level in column.levels]
    if column.kind == "binary":
        return f"present: {levels[1]}"
    if column.kind == "ordinal":
        return " < ".join(levels if len(levels) <= 6 else [*levels[:3], "...", levels[-1]])
    if column.kind == "nominal":
        return counted(len(levels), "level")
    return {"date": "date", "duration": "duration", "empty": "all blank"}.get(column.unit, "")


def column_table(core: Core) -> Table:
    """Every column, with its type and treatment."""
    blanks = core.census.blanks.tolist()
    rows = [
        [
            column.name,
            column.kind,
            column_detail(column),
            f"{blank:,}",
            f"{weight:.3g}" if weight else "left out",
        ]
        for column, weight, blank in zip(
            core.training.columns, core.setting.column_weights, blanks, strict=True
        )
    ]
    return Table(["Column", "Type", "Detail", "Blank", "Weight"], rows, left=3)


def _predictor_lines(core: Core) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for column, weight in zip(core.training.columns, core.setting.column_weights, strict=True):
        heading, detail = str(column.kind) if weight else "left out", column_detail(column)
        if heading == "binary":
            heading, detail = f"binary ({detail})", ""
        elif not weight:
            detail = (
                "identifier"
                if column.kind == "identifier"
                else "all blank"
                if column.unit == "empty"
                else "weight 0"
            )
        groups.setdefault(heading, []).append(
            f"{column.name} ({detail})" if detail else column.name
        )
    return [[f"  {heading}", _named(names)] for heading, names in groups.items()]


def preparation(core: Core) -> str:
    space = core.setting.space(core.training)
    steps = [METRICS[space.metric].kind.preparation(space)]
    if blanks := int(core.census.blanks[core.setting.used].sum()):
        treated = "charged a typical difference" if space.metric == "gower" else "filled in"
        steps.append(f"{counted(blanks, 'blank')} {treated}")
    if len(set(space.weights)) > 1:
        steps.append("columns weighted")
    return "; ".join(steps)


def decision_rule(decision: Decision, labels: list[object], positive: int) -> str:
    if decision.cutoff is not None:
        return f"{labels[positive]} when its probability is {decision.cutoff:.4g} or more"
    if decision.boosts is not None:
        boosts = [
            f"{label} x{boost:.3g}" for label, boost in zip(labels, decision.boosts, strict=True)
        ]
        return f"the largest share, once rare classes are boosted: {_named(boosts)}"
    return "the majority"


def describe_model(core: Core, positive: int, decision: Decision) -> list[Block]:
    training, setting, target = core.training, core.setting, core.training.y
    census = core.census
    left_out = training.rows_given - census.rows
    kinds = Counter(training.columns[at].kind for at in setting.used)
    lines = [
        ["Rows", f"{census.rows:,}" + (f" ({left_out:,} more left out)" if left_out else "")],
        [
            "Predictors",
            f"{kinds.total():,}: " + ", ".join(f"{n:,} {kind}" for kind, n in kinds.items()),
        ],
        *_predictor_lines(core),
    ]
    vote = [f"k = {setting.n_neighbors}", f"{setting.weights} weights"]
    if target.labels is None:
        low, high = figure(census.target_low), figure(census.target_high)
        mean = figure(census.target_total / census.rows)
        lines.append(["Target", f"from {low} to {high}, with mean {mean}"])
        vote.append(f"the {setting.aggregate}")
    else:
        labels, sizes = target.classes.tolist(), census.class_sizes.tolist()
        named = _named(
            [f"{label} ({size:,})" for label, size in zip(labels, sizes, strict=True)], 20
        )
        lines.append(["Classes", f"{len(labels):,}: {named}"])
        if len(labels) == 2:
            lines.append(["Positive class", str(labels[positive])])
        if setting.balanced or setting.class_weights:
            vote.append("balanced class weights" if setting.balanced else "class weights")
        vote.append(decision_rule(decision, labels, positive))
    if training.sample_weight is not None:
        vote.insert(2, "row weights")
    power = f", p = {setting.p:g}" if setting.metric == "minkowski" else ""
    lines += [
        ["Distance", setting.metric + power],
        ["Preprocessing", preparation(core)],
        ["Vote", "; ".join(vote)],
    ]
    task = "regression" if target.labels is None else "classification"
    title = f"k-nearest neighbours {task}" + (f" of {target.name}" if target.name else "")
    return [title, "", Table(None, lines, left=2)]
