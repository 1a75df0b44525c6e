"""The one search and the one ridge that leave each group out, against refitting without it."""

import numpy as np
import pytest

import vecinos
from vecinos.auto import descent, learning, selection, trend
from vecinos.auto.ridge import fit_ridge

pytestmark = pytest.mark.usefixtures("quietly")


def slopes_of(terms, outcomes, shares, penalty):
    terms = terms - np.average(terms, axis=0, weights=shares)
    weighted = terms.T * shares
    return np.linalg.solve(weighted @ terms + penalty * np.eye(len(weighted)), weighted @ outcomes)


def penalty_of(ridge, terms, outcomes, shares):
    """At the optimum, the errors' covariance with the terms is the penalty times the slopes."""
    terms = terms - shares @ terms
    return (terms.T * shares @ (outcomes - terms @ ridge.slopes) / ridge.slopes).mean()


@pytest.fixture
def seen(monkeypatch):
    """Under "ridge", the first one's terms, outcomes and row shares, and its penalty."""
    seen = {}

    def spy(terms, outcomes, weights, *others):
        ridge = fit_ridge(terms, outcomes, weights, *others)
        fit = terms, outcomes, weights / weights.sum()
        seen.setdefault("ridge", (*fit, penalty_of(ridge, *fit)))
        return ridge

    monkeypatch.setattr(trend, "fit_ridge", spy)
    return seen


def trend_without(left_out, terms, outcomes, shares, penalty):
    return terms @ slopes_of(terms[~left_out], outcomes[~left_out], shares[~left_out], penalty)


def grouped_table(seed):
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(43), [1] * 30 + [2, 3, 4] * 4 + [25])
    X = random.normal(size=(len(groups), 3)) + random.normal(size=(43, 3))[groups]
    y = X @ [3, 2, 1] + random.normal(size=len(groups))
    return X, y, random.uniform(1, 2, len(y)), groups


@pytest.mark.parametrize("seed", range(3))
def test_the_vote_is_chosen_from_predictions_without_the_group(seed, monkeypatch):
    seen = {}

    def spy(vote, *others):
        seen["choice"] = vote.index, selection.choose(vote, *others)
        return seen["choice"][1]

    monkeypatch.setattr(learning, "choose", spy)
    for name, only in {"KS": (5,), "KERNELS": ("uniform",)}.items():
        monkeypatch.setattr(selection, name, only)
    X, y, row_weights, groups = grouped_table(seed)
    vecinos.AutoKNNClassifier(adjust=False).fit(X, y > np.median(y), row_weights, groups)

    index, (_, held_out) = seen["choice"]
    outcomes, shares = np.eye(2)[index.dataset.y], index.dataset.weights / row_weights.sum()
    codes = index.dataset.groups.codes
    points = index.engine.points_at(np.arange(len(codes))) * index.metric.factors
    for row, found in zip(held_out.rows, held_out.estimates, strict=True):
        others = np.flatnonzero(codes != codes[row])
        distances = abs(points[others] - points[row]).sum(axis=1)
        near = others[distances <= np.sort(distances)[4] * (1 + 1e-4) ** 0.5]
        expected = np.average(outcomes[near], axis=0, weights=shares[near])
        assert found == pytest.approx(expected + 0.1 / 5.5 * (shares @ outcomes - expected))


@pytest.mark.parametrize("kind", ["grouped", "single", "few values"])
def test_the_descent_sees_each_row_as_a_model_without_its_group_would(kind, seen, monkeypatch):
    gradient = descent.Descent.gradient

    def spy(self, vector, batch):
        seen.setdefault("step", (self.left_out, batch))
        return gradient(self, vector, batch)

    monkeypatch.setattr(descent.Descent, "gradient", spy)
    X, y, row_weights, groups = grouped_table(0)
    X = np.sign(X) if kind == "few values" else X
    groups = groups if kind == "grouped" else np.arange(len(y))
    vecinos.AutoKNNRegressor(n_neighbors=6).fit(X, y, row_weights, groups)

    (_, outcomes, shares, _), (run, batch) = seen["ridge"], seen["step"]
    y, point_of = outcomes[:, 0], run.index.engine.duplicates.group_of
    assert run.index.engine.duplicates.merged == (kind == "few values")
    for at, row in enumerate(batch.rows):
        left_out = run.groups == run.groups[row]
        line = trend_without(left_out, *seen["ridge"])[:, 0]
        distances = abs(run.index.engine.points[point_of] - batch.points[at]) @ run.metric.weights
        near = ~left_out & (distances <= np.sort(distances[~left_out])[5] * (1 + 1e-4) ** 0.5)
        listed = batch.voters.counts[at] > 0
        assert sorted(batch.voters.points[at, listed]) == sorted(set(point_of[near]))
        for place in np.flatnonzero(listed):
            rows = near & (point_of == batch.voters.points[at, place])
            mean = np.average(y[rows], weights=shares[rows])
            assert batch.targets[at, place, 0] * run.unit == pytest.approx(mean - y[row])
            assert batch.gaps[at, place, 0] * run.unit == pytest.approx(line[row] - line[rows][0])
            assert batch.weights[at, place] == pytest.approx(shares[rows].sum() * row_weights.sum())
