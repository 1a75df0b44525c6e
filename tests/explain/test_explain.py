"""Explanations, uncertainty and importance."""

import datetime as dt
import json

import numpy as np
import oracle
import polars as pl
import pytest

import vecinos
from vecinos import KNNClassifier, KNNRegressor, VecinosError

pytestmark = pytest.mark.usefixtures("quietly")


@pytest.mark.parametrize("weights", ["uniform", "distance", "triangular", "gaussian", "rank"])
@pytest.mark.parametrize("kinds", ["nnbc", "bc"])
def test_the_weights_reproduce_the_prediction(weights, kinds):
    random = np.random.default_rng(0)
    X, Q = (
        oracle.as_frame(oracle.mixed_table(random, n, kinds, 0.3, lattice=True), kinds)
        for n in (200, 25)
    )
    labels = random.integers(3, size=200)
    targets = random.normal(size=200)
    row_weights = random.random(200)
    model = KNNClassifier(weights=weights, class_weight="balanced").fit(X, labels, row_weights)
    for row, shares in zip(model.explain(Q), model.predict_proba(Q), strict=True):
        votes = [sum(v.weight for v in row.neighbours if v.target == c) for c in range(3)]
        assert votes == pytest.approx(shares, abs=1e-12)
    model = KNNRegressor(weights=weights).fit(X, targets, row_weights)
    means = [sum(v.weight * v.target for v in row.neighbours) for row in model.explain(Q)]
    assert means == pytest.approx(model.predict(Q), abs=1e-12)


def test_neighbours_are_named_and_shown_in_their_original_values():
    X = pl.DataFrame(
        {
            "id": [11, 12, 13, 14],
            "age": [99, 20, 60, 22],
            "joined": [dt.date(2020, 1, day) for day in (1, 5, 9, 6)],
            "town": ["Lugo", "Lugo", None, "León"],
        }
    )
    model = KNNClassifier(2).fit(X, [None, "no", "no", "yes"])
    explanation = model.explain(
        pl.DataFrame({"age": [21], "joined": [dt.date(2020, 1, 5)], "town": ["Lugo"]})
    )
    near, far = explanation[0].neighbours
    assert (near.row, near.identifier, near.target, near.set_apart_by) == (1, 12, "no", ["age"])
    assert far.values == X.row(3, named=True)
    assert far.set_apart_by == ["town", "joined", "age"]
    assert far.distance == pytest.approx((1 / 40 + 1 / 4 + 1) / 3)
    assert explanation.to_frame()["row"].to_list() == [1, 3]
    assert "León" in str(explanation)
    assert "<table>" in explanation._repr_html_()


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "mahalanobis", "cosine", "jaccard"])
def test_every_family_names_the_column_that_differs(metric):
    X = np.random.default_rng(0).integers(2, size=(60, 12))
    query = X[:1].copy()
    query[0, 4] ^= 1
    voters = KNNRegressor(60, metric=metric).fit(X, np.arange(60)).explain(query)[0].neighbours
    assert next(v for v in voters if v.row == 0).set_apart_by[0] == "x4"


def imbalanced(seed, rows):
    random = np.random.default_rng(seed)
    y = random.choice(3, rows, p=[0.8, 0.15, 0.05])
    return random.normal(size=(rows, 3)) + y[:, None] * 0.6, y


@pytest.mark.parametrize(
    "model", [KNNClassifier(60, weights="distance"), vecinos.KNNClassifierCV(cv=5)]
)
def test_sets_cover_each_class_and_are_never_empty(model):
    X, y = imbalanced(1, 8000)
    sets = model.fit(*imbalanced(0, 5000)).predict_set(X, 0.9)
    covered = np.array([label in found for label, found in zip(y, sets, strict=True)])
    assert min(covered[y == c].mean() for c in range(3)) > 0.86
    assert 1 < np.mean([len(found) for found in sets]) < 2.5
    assert all(model.predict_set(X, 0.05))


def test_an_interval_is_the_conformal_quantile_of_scaled_leave_one_out_errors():
    random = np.random.default_rng(0)
    X, y, queries = random.normal(size=(99, 2)), random.normal(size=99), random.normal(size=(4, 2))
    model = KNNRegressor(weights="distance").fit(X, y)
    matrix = oracle.distances(X, X, scale="standard") + 1e9 * np.eye(99)
    held_out, predicted = model.evaluate_held_out().predictions.predicted, model.predict(queries)

    def nearby(distances):
        totals = errors[np.argsort(distances)[:, :50]].sum(axis=1)
        return (totals + errors.mean()) / 51 + 0.05 * errors.mean()

    def alike(value, own):
        below = (held_out < value).sum() + (held_out <= value).sum()
        first = np.clip((below - 30) // 2, 0, 69)
        rows = np.setdiff1d(np.argsort(held_out)[first : first + 30], own)
        return scaled[rows].mean() + 0.05 * scaled.mean()

    errors = abs(held_out - y)
    scaled = errors / nearby(matrix)
    scores = scaled / [alike(value, row) for row, value in enumerate(held_out)]
    spread = X.std(axis=0, ddof=1)
    radii = np.sort(scores)[89] * nearby(np.linalg.norm((queries[:, None] - X) / spread, axis=2))
    radii *= [alike(value, -1) for value in predicted]
    expected = predicted[:, None] + np.outer(radii, [-1, 1])
    np.testing.assert_allclose(model.predict_interval(queries, 0.9), expected)


def test_a_class_too_small_to_rule_out_is_in_every_set():
    model = KNNClassifier(3).fit(np.arange(44)[:, None], ["a"] * 40 + ["b"] * 4)
    with pytest.warns(vecinos.VecinosWarning, match="every set holds 'b'"):
        assert model.predict_set([[0]]) == [["a", "b"]]


@pytest.mark.parametrize(
    ("coverage", "message"),
    [(0.99, "needs 99 held-out rows, and there are 20"), (90, "between 0 and 1")],
)
def test_a_coverage_that_cannot_be_had(coverage, message):
    with pytest.raises(VecinosError, match=message):
        KNNRegressor().fit(np.arange(20)[:, None], np.arange(20)).predict_interval([[3]], coverage)


@pytest.mark.parametrize("copies", [1, 30])
def test_only_far_rows_are_flagged(copies):
    random = np.random.default_rng(0)
    model = vecinos.NearestNeighbors().fit(np.repeat(random.normal(size=(400, 3)), copies, axis=0))
    assert model.is_far(random.normal(size=(500, 3))).mean() < 0.04
    assert model.is_far([[6, 6, 6]]).tolist() == [True]


@pytest.mark.parametrize("given", [False, True])
def test_importance_finds_the_column_that_matters(given):
    X = np.random.default_rng(0).normal(size=(500, 3))
    y = X[:, 1] > 0
    model = KNNClassifier(15).fit(X[:300], y[:300])
    found = vecinos.column_importance(model, *((X[300:], y[300:]) if given else ())).to_dict()
    assert next(iter(found)) == "x1"
    assert found["x1"] > 0.4 > 0.02 > abs(found["x0"])


@pytest.mark.parametrize("kind", [KNNRegressor, vecinos.AutoKNNRegressor])
def test_the_dicts_hold_each_voters_own_dict_and_share_nothing(kind):
    days = [dt.date(2020, 1, 1) + dt.timedelta(day) for day in range(40)]
    X = pl.DataFrame({"day": days, "size": [None, *range(39)]})
    queries = pl.concat([X[[3, 3]], X.clear(1)])
    explanation = kind(n_neighbors=3).fit(X, np.arange(40.0) ** 2).explain(queries)
    found = [row["neighbours"] for row in explanation.to_dicts()]
    expected = [[voter.to_dict() for voter in row.neighbours] for row in explanation]
    assert json.dumps(found) == json.dumps(expected)
    found[0][0]["values"].clear()
    assert found[1][0]["values"]
    assert explanation.to_dicts()[0]["neighbours"] == expected[0]
