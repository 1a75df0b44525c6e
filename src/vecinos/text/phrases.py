"""Phrases that several results share."""

from vecinos.data.schema import Target
from vecinos.errors import first_few
from vecinos.language import N_, _, number, pgettext
from vecinos.model.decision import Decision
from vecinos.model.parameters import Parameters

NEGATIVE_WEIGHTS = N_(
    "Some weights are negative, which offsets neighbours that lie on the same side of this row. "
    "All the weights still add up to 100%."
)


def decision_rule(decision: Decision, target: Target) -> str:
    labels = target.classes.tolist()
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
    """To go with the word "distance", or to stand `alone` in a table."""
    name = pgettext("metric" if alone else "the ... distance", parameters.metric)
    if parameters.metric != "minkowski":
        return name
    power = f"p = {number(parameters.p, 'g')}"
    return f"{name}, {power}" if alone else f"{name} ({power})"


def and_more(count: int) -> str:
    return _("... and {n:,} more", n=count)
