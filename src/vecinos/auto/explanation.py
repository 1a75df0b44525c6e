"""An explanation whose lines add up to an adjusted prediction.

For classes every amount is a list, in the order of `classes_`, and a voter's own value is 1 for
its class and 0 for the others.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from vecinos.auto.core import AutoCore
from vecinos.display import Block, Table, figure
from vecinos.estimators.explanation import ExplainedRow, Voter

Amount = float | list[float]
_CLASSES_PRINTED = 6
_MEANINGS = {
    "vote": "Weighted mean of the targets",
    "adjustment": "Weighted mean of the adjustments",
    "clipping": "Clipping",
    "smoothing": "Smoothing toward the class shares",
}


@dataclass(frozen=True)
class AdjustedVoter(Voter):
    adjustment: Amount  # what the trend adds to its target, for how it differs from the query


@dataclass(frozen=True)
class AdjustedRow(ExplainedRow):
    parts: dict[str, Amount]  # vote, adjustment, clipping and smoothing, which sum to the estimate

    def _likeliest(self) -> list[int]:
        shares = list(self.probabilities.values()) if self.probabilities else [1.0]
        return np.argsort(np.negative(shares), kind="stable")[:_CLASSES_PRINTED].tolist()

    def own_cells(self, voter: Voter) -> dict[str, str]:
        assert isinstance(voter, AdjustedVoter)
        if not np.any(self.parts["adjustment"]):
            return {}
        if self.probabilities is None:
            return {"Adjustment": _signed(voter.adjustment, 0)}
        at = list(self.probabilities).index(self.prediction)
        return {f"Adjustment to {self.prediction}": _signed(voter.adjustment, at)}

    def blocks(self) -> list[Block]:
        shown, labels = self._likeliest(), list(self.probabilities or ["Amount"])
        total = np.sum([np.atleast_1d(amount) for amount in self.parts.values()], axis=0)
        lines = [
            [_MEANINGS[name], *(_signed(amount, at) for at in shown)]
            for name, amount in self.parts.items()
            if name == "vote" or np.any(amount)
        ]
        lines.append(["Total", *(figure(total[at]) for at in shown)])
        return [
            *super().blocks(),
            "",
            Table(["How it adds up", *(labels[a] for a in shown)], lines),
        ]


def _signed(amount: Amount, at: int) -> str:
    value = amount[at] if isinstance(amount, list) else amount
    return "+" * (value > 0) + figure(value + 0.0)


def _rule(core: AutoCore, row: ExplainedRow) -> str:
    is_majority = row.probabilities is not None and core.learned.decision.is_plain
    rule = "the likeliest class" if is_majority else row.rule
    return rule + ", once each is adjusted along the trend" * bool(core.learned.strength)


def with_adjustments(core: AutoCore, query: np.ndarray, row: ExplainedRow) -> AdjustedRow:
    def amount(values: np.ndarray) -> Amount:
        return values.item() if row.probabilities is None else values.tolist()

    voters = core.voters(query)
    adjustments = core.adjustments(query, voters.rows)
    vote = core.outcomes.weighted_sum(voters.rows, voters.weights)
    adjustment = voters.weights @ adjustments
    adjusted = vote + adjustment
    clipped = core.outcomes.clipped(adjusted)
    parts = {
        "vote": vote,
        "adjustment": adjustment,
        "clipping": (clipped - adjusted) * (adjusted < 0).any(),
        "smoothing": core.outcomes.smoothed(clipped, core.setting.n_neighbors) - clipped,
    }
    neighbours = [
        AdjustedVoter(**vars(voter), adjustment=amount(own))
        for voter, own in zip(row.neighbours, adjustments, strict=True)
    ]
    fields: dict[str, Any] = vars(row) | {"neighbours": neighbours, "rule": _rule(core, row)}
    return AdjustedRow(**fields, parts={name: amount(part) for name, part in parts.items()})
