"""One training row more or less changes few of Auto's other predictions."""

import numpy as np
import polars as pl
import pytest

from vecinos import AutoKNNClassifier, AutoKNNRegressor, KNNRegressor
from vecinos.auto.learning import learn
from vecinos.auto.order import shuffles
from vecinos.auto.relevance import relevance

pytestmark = pytest.mark.usefixtures("quietly")


def shuffled(X, y):
    return shuffles(KNNRegressor().fit(X, y).fitted_.dataset, np.arange(X.shape[1]), 3)


def test_dropping_a_row_leaves_the_others_in_their_order():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(300, 4)), random.normal(size=300).round()
    X[0], y[0] = 0.1, 0
    np.testing.assert_array_equal(shuffled(X, y)[:, 1:].argsort(), shuffled(X[1:], y[1:]).argsort())


def test_equal_rows_are_spread_out():
    X = np.random.default_rng(0).integers(2, size=(2000, 3)) * 1.0
    y = X.sum(axis=1) + 0.5
    for places in shuffled(X, y):
        means = y[places.argsort()].reshape(10, -1).mean(axis=1)
        np.testing.assert_allclose(means, y.mean(), atol=0.25)


@pytest.mark.parametrize(("name", "target"), [("Sacramento", "price"), ("car_prices", "Price")])
@pytest.mark.slow
def test_few_predictions_move(real, name, target):
    rows, new = real(name)

    def predicted(dropped):
        kept = rows.filter(pl.int_range(len(rows)) != dropped)
        return AutoKNNRegressor().fit(kept.drop(target), kept[target]).predict(new)

    whole = predicted(-1)
    assert np.mean([abs(predicted(row) / whole - 1) > 0.01 for row in range(5)]) < 0.07


def test_the_first_weights_of_weak_columns_hardly_move():
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 12))
    dataset = KNNRegressor().fit(X, X[:, 0] + random.normal(size=300)).fitted_.dataset
    whole, *others = (
        relevance(dataset.take(np.flatnonzero(np.arange(300) != row)), np.arange(12))
        for row in range(-1, 20)
    )
    assert abs(others - whole).max(axis=1).mean() < 0.02


@pytest.mark.slow
def test_few_probabilities_move():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 5))
    y = X @ [1, 0.7, 0.4, 0.2, 0] + X[:, 0] * X[:, 1] > random.logistic(size=900)
    whole, *others = (
        AutoKNNClassifier().fit(X[:600][kept], y[:600][kept]).predict_proba(X[600:])
        for kept in np.arange(600) != np.arange(-1, 5)[:, None]
    )
    assert np.mean(abs(others - whole) > 0.01) < 0.16  # It is 0.28 if the last voters do not fade.


def test_the_rows_that_choose_k_are_nearly_the_same(monkeypatch):
    monkeypatch.setattr("vecinos.auto.selection._USUAL_ROWS", 300)
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 3))
    y = X.sum(axis=1) + random.normal(size=1000)
    X[0], y[0] = 0, 0

    def targets_left_out(first):
        model = AutoKNNRegressor(adjust=False).fit(X[first:], y[first:]).fitted_
        return set(learn(model.options, model.parameters, model.dataset, 1)[1].y)

    assert len(targets_left_out(0) ^ targets_left_out(1)) <= 2
