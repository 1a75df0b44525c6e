import numpy as np
import pandas as pd
import pytest

from vecinos import AutoKNNClassifier, AutoKNNRegressor, VecinosError, VecinosWarning


def test_constant_blank_and_identifying_columns_change_nothing(task, estimates):
    kind, X, y = task
    padded = X.assign(flat=1.5, word="same", blank=np.nan, id=np.arange(len(y)))
    with pytest.warns(VecinosWarning, match="left out of the distance"):
        model = kind().fit(padded, y)
    assert model.ignored_columns_ == ["flat", "word"]
    np.testing.assert_allclose(estimates(model, X), estimates(kind().fit(X, y), X), atol=1e-9)


def test_duplicated_columns_weigh_alike(task):
    kind, X, y = task
    X = X.assign(again=X["area"], ward=X["district"])
    model = kind().fit(X[:240], y[:240])
    assert model.column_weights_["again"] == model.column_weights_["area"]
    assert model.score(X[240:], y[240:]) > 0.7


def test_nothing_but_constant_columns_predicts_the_mean():
    assert AutoKNNRegressor().fit(np.ones((20, 2)), np.arange(20)).predict(
        [[1, 5]]
    ) == pytest.approx(9.5)


def test_a_constant_target(houses):
    X, _ = houses
    assert AutoKNNRegressor().fit(X, np.full(len(X), 7.0)).predict(X) == pytest.approx(7)


def test_thousands_of_meaningless_categories_do_not_drown_the_signal(quietly):
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": random.normal(size=5000), "shop": random.integers(3000, size=5000).astype(str)}
    )
    y = X["x"] + random.normal(size=5000) > 0
    model = AutoKNNClassifier().fit(X[:4000], y[:4000])
    assert model.column_weights_["shop"] < 0.35
    assert model.score(X[4000:], y[4000:]) > 0.72


def test_hundreds_of_small_categories_that_matter_are_used(quietly):
    random = np.random.default_rng(0)
    shops = random.integers(600, size=3000)
    X = pd.DataFrame({"x": random.normal(size=3000), "shop": shops.astype(str)})
    y = X["x"] + random.normal(size=600)[shops]
    assert AutoKNNRegressor().fit(X[:2400], y[:2400]).score(X[2400:], y[2400:]) > 0.7


def test_more_columns_than_rows():
    random = np.random.default_rng(0)
    y = np.arange(160) % 2
    X = random.normal(size=(160, 1000)) + 1.5 * y[:, None] * (np.arange(1000) < 20)
    assert AutoKNNClassifier().fit(X[:60], y[:60]).score(X[60:], y[60:]) > 0.9


def test_a_class_of_two_rows(houses):
    X, price = houses
    y = np.where(price > np.median(price), "high", "low").astype(object)
    y[:2] = "odd"
    with pytest.warns(VecinosWarning, match="only 2 rows, so 2 folds"):
        model = AutoKNNClassifier(outer_cv=5, class_weight="balanced").fit(X, y)
    assert model.best_score_ > 0.7
    assert model.predict_proba(X).sum(axis=1) == pytest.approx(1)


def test_a_class_of_one_row_is_in_every_set(houses):
    X, price = houses
    model = AutoKNNClassifier().fit(X, np.append(2, price[1:] > np.median(price)))
    with pytest.warns(VecinosWarning, match="every set holds 2"):
        assert all(2 in found for found in model.predict_set(X[:5]))


def test_many_classes_are_voted_on_unadjusted():
    y = np.arange(600) % 150
    X = y[:, None] + np.random.default_rng(0).normal(0, 0.05, (600, 2))
    model = AutoKNNClassifier().fit(X[:450], y[:450])
    assert model.score(X[450:], y[450:]) == 1
    assert "more than 100 classes" in model.summary()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
@pytest.mark.filterwarnings("error")
def test_the_units_of_columns_and_target_do_not_matter(unit):
    X = np.random.default_rng(0).normal(size=(150, 3))
    y = X @ [3, 2, 1] + X[:, 0] ** 2
    expected = AutoKNNRegressor().fit(X[:100], y[:100]).predict(X[100:])
    found = AutoKNNRegressor().fit(X[:100] * unit, y[:100] * unit).predict(X[100:] * unit)
    np.testing.assert_allclose(found / unit, expected, rtol=1e-6)


def test_a_level_of_an_ordered_column_that_training_lacked(quietly):
    sizes = ["S", "M", "L"]
    X = pd.DataFrame({"size": sizes * 30, "x": np.linspace(0, 1, 90)})
    y = np.tile([1, 2, 3], 30) + X["x"]
    model = AutoKNNRegressor(column_types={"size": sizes}).fit(X, y)
    assert 1.5 <= model.predict(pd.DataFrame({"size": ["XXL"], "x": [0.5]})) <= 3.5


def test_three_rows_work_and_two_get_a_message():
    model = AutoKNNRegressor().fit([[0], [1], [3]], [0, 1, 3])
    assert model.predict([[1]]) == pytest.approx(1, abs=0.01)
    with pytest.raises(VecinosError, match=r"takes 3 rows or more.* only 2 rows"):
        model.fit([[0], [1]], [0, 1])


def test_a_telling_column_is_seldom_ignored_among_twenty_rows():
    random, ignored = np.random.default_rng(0), 0
    for _ in range(20):
        X = np.column_stack([random.normal(size=21), random.integers(2, size=21)])
        y = X @ [1, 2] + random.normal(0, 0.2, 21)
        ignored += len(AutoKNNRegressor().fit(X, y).ignored_columns_)
    assert ignored <= 5
