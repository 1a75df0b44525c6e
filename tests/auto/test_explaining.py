import json

import numpy as np
import pytest

from vecinos import AutoKNNClassifier, AutoKNNRegressor


def own_values(model, row):
    targets = np.array([voter.target for voter in row.neighbours])[:, None]
    return targets == model.classes_ if row.probabilities else targets


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("names", [slice(None), ["rooms", "garden"]], ids=["all", "few values"])
def test_the_lines_add_up_to_the_prediction(task, estimates, quietly, adjust, names):
    kind, X, y = task
    options = {"class_weight": {"steep": 2}} if kind is AutoKNNClassifier else {}
    row_weights = np.random.default_rng(0).uniform(1, 3, 280)
    model = kind(adjust=adjust, **options).fit(X.loc[:279, names], y[:280], row_weights)
    queries = X[280:].astype({"garden": float})
    queries.iloc[0], queries.loc[281, "district"] = np.nan, "nowhere"
    for row, expected in zip(model.explain(queries), estimates(model, queries), strict=True):
        weights = np.array([voter.weight for voter in row.neighbours])
        adjustments = np.array([np.atleast_1d(voter.adjustment) for voter in row.neighbours])
        voted = weights @ (own_values(model, row) + adjustments)
        assert weights.sum() == pytest.approx(1)
        assert voted + row.parts["clipping"] + row.parts["smoothing"] == pytest.approx(expected)
        assert voted == pytest.approx(np.add(row.parts["vote"], row.parts["adjustment"]))
        assert adjust or not adjustments.any()


def test_probabilities_are_clipped_into_range_and_the_explanation_says_so(houses):
    X, price = houses
    model = AutoKNNClassifier().fit(X[:200], price[:200] > np.median(price))
    shares = model.predict_proba(X[200:])
    assert shares.min() > 0 and shares.sum(axis=1) == pytest.approx(1, abs=1e-14)
    explained = model.explain(X[200:][np.isclose(shares[:, 1], shares[:, 1].max())][:1])
    assert explained[0].parts["clipping"][1] < 0
    assert all(line in str(explained) for line in ("Adjustment to True", "Clipping", "Smoothing"))
    assert json.loads(json.dumps(explained.to_dicts()))[0]["parts"] == explained[0].parts
    assert explained.to_frame()["adjustment"].list.len().unique().to_list() == [2]


def test_a_target_that_is_never_negative_is_never_predicted_negative():
    X = np.random.default_rng(0).uniform(size=(200, 6))
    y, corner = X.sum(axis=1) - X.sum(axis=1).min(), np.zeros((1, 6))
    model = AutoKNNRegressor().fit(X, y)
    assert model.predict(corner) == 0
    assert model.explain(corner)[0].parts["clipping"] > 0.5
    assert AutoKNNRegressor().fit(X, y - 0.01).predict(corner) < -0.5


def test_the_adjustment_sees_a_query_clamped_to_the_training_ranges():
    X = np.random.default_rng(0).uniform(size=(200, 2))
    model = AutoKNNRegressor().fit(X, X @ [3, 2])
    far = model.predict([[5, 0.5], [1e9, 0.5], [1e300, 0.5]])
    assert far == pytest.approx(3 * X[:, 0].max() + 1, abs=0.01)
