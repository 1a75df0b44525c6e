"""A user's column weights are factors on the weights that Auto learns."""

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos import AutoKNNClassifier, AutoKNNRegressor
from vecinos.model_selection import validation

pytestmark = pytest.mark.usefixtures("quietly")
RANDOM = np.random.default_rng(0)
X = pl.DataFrame(RANDOM.normal(size=(150, 3)), list("abc"))
Y = X.to_numpy().sum(axis=1) + np.sin(3 * X["a"].to_numpy())


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize(("kind", "y"), [(AutoKNNRegressor, Y), (AutoKNNClassifier, Y > 0)])
def test_a_factor_multiplies_the_learned_weight(kind, y, adjust):
    free, weighted, even = (
        kind(adjust=adjust, column_weights=factors).fit(X, y)
        for factors in (None, {"b": 8}, dict.fromkeys("abc", 3))
    )
    expected = np.array(list(free.column_weights_.values())) * [1, 8, 1]
    assert list(weighted.column_weights_.values()) == pytest.approx(expected / expected.max())
    assert even.predict_table(X).equals(free.predict_table(X))

    def gap_in_b(model):
        table = model.neighbors_table(n_neighbors=5)
        return (table["b"] - X["b"][table["query"]]).abs().mean()

    assert gap_in_b(weighted) < 0.7 * gap_in_b(free)


def test_a_weight_of_zero_is_as_if_the_column_were_dropped(tmp_path):
    model = AutoKNNRegressor(column_weights={"c": 0}, outer_cv=[(range(100), range(100, 150))])
    without = AutoKNNRegressor(outer_cv=model.outer_cv).fit(X.drop("c"), Y)
    assert model.fit(X, Y).best_score_ == pytest.approx(without.best_score_)
    vecinos.save(model, tmp_path / "m")
    loaded = vecinos.load(tmp_path / "m")
    assert loaded.column_weights == {"c": 0}
    np.testing.assert_allclose(loaded.predict(X.drop("c") * 0.9), without.predict(X * 0.9))


def test_every_fold_has_the_factors(cli, monkeypatch):
    learn, weights = validation.learn, []

    def spy(*arguments):
        found = learn(*arguments)
        weights.append(found[0].column_weights)
        return found

    monkeypatch.setattr(validation, "learn", spy)
    X.with_columns(y=Y).write_csv("t.csv")
    for factor in (1, 100):
        options = "--auto", "--folds", 3, "--column-weight", f"c={factor}"
        assert cli("train", "t.csv", "-t", "y", *options).status == 0
    free, weighted = np.reshape([one["c"] / one["a"] for one in weights], (2, 3))
    np.testing.assert_allclose(weighted, 100 * free)


def test_a_vector_has_one_factor():
    table = pl.DataFrame({"v": X.select("a", "b").to_numpy(), "c": X["c"]})
    free, weighted = (AutoKNNRegressor(column_weights=w).fit(table, Y) for w in (None, {"v": 0.1}))
    ratios = [one.column_weights_["v"] / one.column_weights_["c"] for one in (free, weighted)]
    assert ratios[1] == pytest.approx(0.1 * ratios[0])


def test_a_factor_on_an_ignored_column_is_reported():
    table, options = X.with_columns(flat=1.0), {"auto": True, "task": "regression", "cv": 2}
    _, notices = vecinos.workflows.frames.train(table, Y, column_weights={"flat": 2}, **options)
    assert [n.columns for n in notices if n.kind == "factor_without_effect"] == [("flat",)]
