"""The logistic trend against scikit-learn, and what kriging and calibration gain for classes."""

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from vecinos import AutoKNNClassifier
from vecinos.auto import descent, logistic
from vecinos.auto.calibration import calibrate

pytestmark = pytest.mark.usefixtures("quietly")


def table(n_classes, rows=200):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, 4))
    return X, (X[:, :n_classes] + random.normal(0, 0.7, (rows, n_classes))).argmax(axis=1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("size", [1, 2, 10])
def test_the_trend_and_its_fit_without_a_group_equal_scikit_learns(n_classes, size, monkeypatch):
    monkeypatch.setattr(logistic, "PENALTIES", np.array([2.0]))
    (X, y), groups = table(n_classes), np.arange(200) // size
    weights = np.random.default_rng(1).uniform(1, 2, 200)
    weights *= weights.sum() / (weights @ weights)  # They now sum to the effective number of rows.
    found = logistic.fit_logistic(X, y, n_classes, weights, groups)

    def scores(kept):
        fitted = LogisticRegression(C=1 / 2, tol=1e-9)
        return fitted.fit(X[kept], y[kept] == n_classes - 1, weights[kept]).decision_function(X)

    whole = scores(groups >= 0)
    np.testing.assert_allclose((X @ found.slopes + found.intercepts)[:, -1], whole, atol=2e-3)
    for group in range(4):
        own = groups == group
        falls = found.design @ found.inverses[-1] @ (found.influence[own, -1] @ found.design[own])
        exact = whole - scores(~own)
        assert abs(falls - exact).max() < 0.1 * abs(exact).max() + 1e-4


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_gradient_equals_finite_differences(n_classes, monkeypatch):
    seen, gradient = [], descent.Descent.gradient
    monkeypatch.setattr(descent.Descent, "gradient", lambda *at: seen.append(at) or gradient(*at))
    AutoKNNClassifier(n_neighbors=8).fit(*table(n_classes))
    run, vector, batch = seen[5]

    def loss(vector):
        weights = run.left_out.solve(run._covariance(vector), descent._noise(vector), batch).weights
        adjusted = batch.targets + vector[descent.STRENGTH] * batch.gaps
        errors = (1 - vector[descent.TREND]) * np.einsum("qn,qnc->qc", weights, adjusted)
        return np.log(np.square(errors + vector[descent.TREND] * batch.trend_errors).sum())

    expected = [(loss(vector + h) - loss(vector - h)) / 2e-5 for h in 1e-5 * np.eye(len(vector))]
    run._usual_square = None
    np.testing.assert_allclose(gradient(run, vector, batch), expected, atol=1e-6)


@pytest.mark.parametrize(("trend_weight", "power"), [(0.1, 1.5), (0.55, 1.0), (0.9, 2.0)])
def test_calibration_recovers_the_mix_that_made_the_classes(trend_weight, power):
    random = np.random.default_rng(0)
    votes, trends = random.dirichlet([1, 1], (2, 4000))
    proba = ((1 - trend_weight) * votes + trend_weight * trends) ** power
    y = 1 * (random.uniform(size=4000) * proba.sum(axis=1) < proba[:, 1])
    _, found = calibrate(votes, 0 * votes, trends, y, np.ones(4000))
    assert found.trend_weight == pytest.approx(trend_weight, abs=0.08)
    assert found.power == pytest.approx(power, rel=0.15)


def test_a_rare_noisy_class_is_smoothed_and_a_sharp_pattern_is_not():
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 3))
    truth = expit(X @ [0.8, 0.5, 0.4] - 3)
    y = random.uniform(size=4000) < truth
    noisy = AutoKNNClassifier().fit(X[:1500], y[:1500])
    least = log_loss(y[1500:], truth[1500:])
    assert log_loss(y[1500:], noisy.predict_proba(X[1500:])) < 1.04 * least
    assert noisy.fitted_.learned.calibration.trend_weight > 0.7
    sharp = AutoKNNClassifier().fit(X[:600], np.sin(2 * X[:600, 0]) > X[:600, 1] * X[:600, 0])
    assert sharp.fitted_.learned.calibration.trend_weight < 0.3
    assert "the trend counts" in sharp.summary()


def test_k_rows_vote_and_the_pure_vote_has_no_negative_weight():
    X, y = table(3)
    for adjust in (True, False):
        model = AutoKNNClassifier(adjust=adjust).fit(X[:180], y[:180])
        for row in model.explain(X[180:185]):
            assert len(row.neighbours) == model.best_params_["n_neighbors"]
            assert adjust or all(v.weight >= 0 and not np.any(v.adjustment) for v in row.neighbours)
