"""The one search and the one ridge that leave each group out, against refitting without it."""

import numpy as np
import pytest

import vecinos
from vecinos.model.auto import learning, selection
from vecinos.model.auto.ridge import PENALTIES, fit_ridge

pytestmark = pytest.mark.usefixtures("quietly")


def slopes_of(terms, outcomes, shares, penalty):
    terms = terms - np.average(terms, axis=0, weights=shares)
    weighted = terms.T * shares
    return np.linalg.solve(weighted @ terms + penalty * np.eye(len(weighted)), weighted @ outcomes)


def penalty_of(ridge, terms, outcomes, shares):
    gaps = [abs(slopes_of(terms, outcomes, shares, p) - ridge.slopes).max() for p in PENALTIES]
    return PENALTIES[np.argmin(gaps)]


@pytest.mark.parametrize("seed", range(3))
def test_held_out_predictions_are_those_without_the_group(seed, monkeypatch):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(43), [1] * 30 + [2, 3, 4] * 4 + [25])
    X = random.normal(size=(len(groups), 3)) + random.normal(size=(43, 3))[groups]
    y = X @ [3, 2, 1] + random.normal(size=len(groups))
    seen = {}

    def ridge_spy(terms, outcomes, weights, *others):
        seen["fit"] = terms, outcomes, weights / weights.sum()
        return fit_ridge(terms, outcomes, weights, *others)

    def choice_spy(vote, ridge, threads):
        seen["choice"] = vote.index, ridge, *selection.choose(vote, ridge, threads)
        return seen["choice"][2:]

    monkeypatch.setattr(learning, "fit_ridge", ridge_spy)
    monkeypatch.setattr(learning, "choose", choice_spy)
    monkeypatch.setattr(selection, "KERNELS", ("uniform",))
    monkeypatch.setattr(selection, "KS", (5,))
    vecinos.AutoKNNRegressor().fit(X, y, random.uniform(1, 2, len(y)), groups)

    (terms, outcomes, shares), (index, ridge, choice, held_out) = seen["fit"], seen["choice"]
    penalty, codes = penalty_of(ridge, *seen["fit"]), index.dataset.groups.codes
    points = index.points * index.metric.factors
    strength = choice[0]
    assert strength > 0
    for row, found in zip(held_out.rows, held_out.estimates, strict=True):
        others = np.flatnonzero(codes != codes[row])
        trend = terms @ slopes_of(terms[others], outcomes[others], shares[others], penalty)
        distances = abs(points[others] - points[row]).sum(axis=1)
        near = others[distances <= np.sort(distances)[4] * (1 + 1e-4) ** 0.5]
        votes = outcomes[near] + strength * (trend[row] - trend[near])
        assert found == pytest.approx(np.average(votes, axis=0, weights=shares[near]), rel=1e-6)
