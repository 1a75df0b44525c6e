"""A fitted model's columns and settings, in words and tables."""

import math
from collections import Counter

from vecinos.data.schema import Target
from vecinos.display import Table, as_text, figures
from vecinos.engine.distances.minkowski import POWER_OF_NAME
from vecinos.errors import first_few
from vecinos.language import N_, _, ngettext, number, pgettext
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN
from vecinos.model.parameters import Parameters


def title(model: FittedKNN) -> str:
    target = model.schema.y
    if target.has_classes and target.name:
        return _("k-nearest neighbours classification of {target}", target=target.name)
    if target.has_classes:
        return _("k-nearest neighbours classification")
    if target.name:
        return _("k-nearest neighbours regression of {target}", target=target.name)
    return _("k-nearest neighbours regression")


def settings_table(model: FittedKNN, quotes_cells: bool = True) -> Table:
    """Without `quotes_cells`, the least and the greatest target are rounded outwards."""
    parameters, totals = model.parameters, model.totals
    rows = number(totals.n_rows, ",")
    changed = model.dataset if model.data.is_local and model.dataset.as_trained else None
    if changed:
        rows = _(
            "{rows} (since training, {added:,} added and {removed:,} removed)",
            rows=rows,
            added=changed.n_added,
            removed=changed.n_removed,
        )
    elif model.test and (n_set_aside := model.test.n_set_aside):
        rows = ngettext(
            "{rows} ({n:,} more set aside for the test)",
            "{rows} ({n:,} more set aside for the test)",
            n_set_aside,
            rows=rows,
        )
    if not changed and (left_out := model.n_left_out):
        rows = ngettext(
            "{rows} ({n:,} more left out)", "{rows} ({n:,} more left out)", left_out, rows=rows
        )
    weighted = zip(model.schema.columns, parameters.column_weights, strict=True)
    kinds = Counter(c.kind if c.is_vector else c.measured_as for c, weight in weighted if weight)
    by_kind = ", ".join(_counted_kind(kind, n) for kind, n in kinds.items())
    lines = [
        [_("Rows"), rows],
        [_("Predictors"), f"{number(kinds.total(), ',')}: {by_kind}"],
        *_predictor_lines(model),
        *_target_lines(model, quotes_cells),
        [_("Distance"), distance_name(parameters, alone=True)],
        [_("Preprocessing"), _preparation(model)],
        [_("Vote"), _vote(model)],
    ]
    if parameters.constraints:
        wanted = parameters.constraints.described(model.schema)
        lines.append([_("Neighbours"), _("only rows with {constraints}", constraints=wanted)])
    return Table(None, lines, left=2)


def _counted_kind(kind: str, n: int) -> str:
    return {
        "numeric": ngettext("{n:,} numeric", "{n:,} numeric", n),
        "binary": ngettext("{n:,} binary", "{n:,} binary", n),
        "ordinal": ngettext("{n:,} ordinal", "{n:,} ordinal", n),
        "nominal": ngettext("{n:,} nominal", "{n:,} nominal", n),
        "text": ngettext("{n:,} text", "{n:,} texts", n),
        "vector": ngettext("{n:,} vector", "{n:,} vectors", n),
    }[kind]


def _rounded_range(low: float, high: float) -> tuple[float, float]:
    """Widen a range to round numbers, since each of its ends is the cell of one row."""
    if not 0 < (span := high - low) < math.inf:
        return low, high
    step = 10.0 ** math.floor(math.log10(span / 2))
    return math.floor(low / step) * step, math.ceil(high / step) * step


def _target_lines(model: FittedKNN, quotes_cells: bool) -> list[list[str]]:
    target, totals = model.schema.y, model.totals
    if not target.has_classes:
        ends = totals.target_low, totals.target_high
        ends = ends if quotes_cells else _rounded_range(*ends)
        low, high, mean = figures([*ends, totals.target_sum / totals.n_rows])
        template = N_("between {low} and {high}, with mean {mean}")
        if quotes_cells:
            template = N_("from {low} to {high}, with mean {mean}")
        spread = _(template, low=low, high=high, mean=mean)
        if target.unit:
            spread = _("{spread}, in {unit}", spread=spread, unit=as_text(target.unit))
        return [[_("Target"), spread]]
    labels, sizes = target.classes.tolist(), totals.class_sizes.tolist()
    named = [f"{labels[at]} ({number(sizes[at], ',')})" for at in target.shown]
    lines = [[_("Classes"), f"{number(len(labels), ',')}: {as_text(first_few(named, 20))}"]]
    if len(labels) == 2:
        lines.append([_("Positive class"), str(labels[target.positive])])
    return lines


def _vote(model: FittedKNN) -> str:
    parameters, target = model.parameters, model.schema.y
    weights = _("{weights} weights", weights=pgettext("weights", parameters.weights))
    vote = [f"k = {parameters.n_neighbors}", weights, *[_("row weights")] * model.totals.weighted]
    if not target.has_classes:
        average = _("the median") if parameters.aggregate == "median" else _("the mean")
        return "; ".join([*vote, average])
    if parameters.balanced or parameters.class_weights:
        vote.append(_("balanced class weights") if parameters.balanced else _("class weights"))
    return "; ".join([*vote, decision_rule(model.decision, target)])


def column_table(model: FittedKNN) -> Table:
    """Tabulate every column with its type and treatment."""
    rows = []
    for at, column in enumerate(model.schema.columns):
        kind, blanks = pgettext("type", column.kind), number(model.totals.blanks[at], ",")
        rows.append([column.name, kind, column.detail, blanks, _weight(model, at)])
    return Table([_("Column"), _("Type"), _("Detail"), _("Blank"), _("Weight")], rows, left=3)


def _weight(model: FittedKNN, position: int) -> str:
    """Show a column's weight, or "filter only" if it only decides who may be a neighbour."""
    if weight := model.parameters.column_weights[position]:
        return number(weight, ".3g")
    if position in model.parameters.idle_columns:
        return _("for familiar rows")
    return _("filter only") if position in model.parameters.constraints.columns else _("left out")


def _predictor_lines(model: FittedKNN) -> list[list[str]]:
    """List the columns under their types, with those that are not in the distance set apart."""
    groups: dict[str, list[str]] = {}
    for at, column in enumerate(model.schema.columns):
        heading, detail = pgettext("type", column.kind), column.detail
        is_measured = bool(model.parameters.column_weights[at])
        if at in model.parameters.idle_columns:
            heading = _("for familiar rows")
        elif not is_measured and at in model.parameters.constraints.columns:
            heading, detail = _("filter only"), ""
        elif not is_measured:
            reason = column.detail or heading
            heading, detail = _("left out"), _("weight 0") if column.is_usable else reason
        elif column.measured_as == "binary":
            heading, detail = f"{heading} ({detail})", ""
        groups.setdefault(heading, []).append(
            f"{column.name} ({detail})" if detail else column.name
        )
    return [[f"  {heading}", first_few(names)] for heading, names in groups.items()]


def _preparation(model: FittedKNN) -> str:
    spec = model.parameters.metric_spec(model.schema)
    kind = type(model.index.metric)
    steps = [_(kind.preparation(spec))]
    if spec.of_kind("nominal").all() and spec.name in (*POWER_OF_NAME, "minkowski", "gower"):
        steps = [_("categories compared as equal or different")]
    if blanks := int(model.totals.blanks[model.parameters.used].sum()):
        is_charged = kind.blank_rule == "mean gap"
        treated = _("charged a typical difference") if is_charged else _("filled in")
        steps.append(
            ngettext("{n:,} blank {treated}", "{n:,} blanks {treated}", blanks, treated=treated)
        )
    if len(set(model.parameters.column_weights) - {0}) > 1:
        steps.append(_("columns weighted"))
    return "; ".join(steps)


def decision_rule(decision: Decision, target: Target) -> str:
    """Say which class is predicted, in words that complete "the model predicts ..."."""
    labels = target.written_labels
    if decision.cutoff is not None:
        return _(
            "{label} when its probability is {cutoff:.4g} or more",
            label=labels[target.positive],
            cutoff=decision.cutoff,
        )
    if decision.boosts is not None:
        boosts = [
            f"{label} x{number(by, '.3g')}"
            for label, by in zip(labels, decision.boosts, strict=True)
        ]
        return _(
            "the largest share, once rare classes are boosted: {boosts}", boosts=first_few(boosts)
        )
    return _("the majority")


def distance_name(parameters: Parameters, alone: bool = False) -> str:
    """Name the metric, either to precede the word "distance" or to stand `alone` in a table."""
    name = pgettext("metric" if alone else "the ... distance", parameters.metric)
    if parameters.metric != "minkowski":
        return name
    power = f"p = {number(parameters.p, 'g')}"
    return f"{name}, {power}" if alone else f"{name} ({power})"


def who_may_be_a_neighbour(model: FittedKNN) -> str:
    """Return a sentence that states the constraints, or an empty one if there are none."""
    wanted = model.parameters.constraints.described(model.schema)
    return wanted and _("Only rows with {constraints} may be neighbours.", constraints=wanted)
