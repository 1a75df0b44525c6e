"""Phrases that several results share."""

from vecinos.data.schema import Target
from vecinos.errors import first_few
from vecinos.language import N_, _, number, pgettext
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN
from vecinos.model.parameters import Parameters

NEGATIVE_WEIGHTS = N_(
    "A neighbour gets a negative weight when it lies beyond nearer ones, in the same direction. "
    "Subtracting a little of it carries the trend, from it to them, on to this row. The weights "
    "still add up to 100%."
)
HAS_BLANKS = N_("This row has a blank in a column that counts, so trust the prediction less.")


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


def and_more(count: int) -> str:
    return _("... and {n:,} more", n=count)
