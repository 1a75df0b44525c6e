"""Phrases that several results share."""

from vecinos.data.schema import Target
from vecinos.model.decision import Decision


def first_few(names: list[str], most: int = 12) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def decision_rule(decision: Decision, target: Target) -> str:
    labels = target.classes.tolist()
    if decision.cutoff is not None:
        return f"{labels[target.positive]} when its probability is {decision.cutoff:.4g} or more"
    if decision.boosts is not None:
        boosts = [f"{label} x{by:.3g}" for label, by in zip(labels, decision.boosts, strict=True)]
        return f"the largest share, once rare classes are boosted: {first_few(boosts)}"
    return "the majority"
