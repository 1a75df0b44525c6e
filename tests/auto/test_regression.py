"""What kriging gains, and the tables that could upset it."""

import numpy as np
import pandas as pd
import pytest

from vecinos import AutoKNNRegressor, KNNRegressor, VecinosError
from vecinos.auto.kriged import MOST_TIED

pytestmark = pytest.mark.usefixtures("quietly")


def waves(rows, width=3, noise=0.05, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(-2, 2, (rows, width))
    return X, np.sin(2 * X[:, 0]) * X[:, 1] + np.cos(X[:, 2]) + random.normal(0, noise, rows)


def weights_of(row):
    return np.array([voter.weight for voter in row.neighbours])


def test_it_follows_a_curve_far_better_than_the_pure_vote_which_has_no_negative_weight():
    X, y = waves(900)
    kriged, voted = (AutoKNNRegressor(adjust=one).fit(X[:600], y[:600]) for one in (True, False))
    assert 1 - kriged.score(X[600:], y[600:]) < (1 - voted.score(X[600:], y[600:])) / 4
    assert weights_of(kriged.explain(X[600:601])[0]).min() < 0
    assert "a negative weight" in str(kriged.explain(X[600:610]))
    assert min(weights_of(row).min() for row in voted.explain(X[600:])) >= 0


def test_noise_columns_are_ignored_and_a_query_need_not_have_them():
    X, y = waves(1300, width=30)
    X = pd.DataFrame(X).add_prefix("x")
    model = AutoKNNRegressor().fit(X[:1000], y[:1000])
    assert len(model.ignored_columns_) >= 15
    assert model.score(X[1000:].drop(columns=model.ignored_columns_), y[1000:]) > 0.95


@pytest.mark.parametrize("adjust", [True, False])
@pytest.mark.parametrize("k", [1, np.int64(5), 60])
def test_a_k_that_is_asked_for_is_how_many_rows_are_listed(task, adjust, k):
    kind, X, y = task
    model = kind(n_neighbors=k, adjust=adjust).fit(X[:280], y[:280])
    assert model.best_params_["n_neighbors"] == k
    assert np.median([len(row.neighbours) for row in model.explain(X[280:])]) == k


def test_a_fold_with_fewer_rows_than_k_uses_all_that_it_has():
    X, y = waves(20)
    assert np.isfinite(AutoKNNRegressor(n_neighbors=20, outer_cv=2).fit(X, y).best_score_)


@pytest.mark.parametrize(
    ("k", "message"),
    [(0, "at least 1"), ([3, 5], "one value"), (301, "only 300 rows"), (257, "at most 256")],
)
def test_a_wrong_k_is_refused(houses, k, message):
    with pytest.raises(VecinosError, match=message):
        AutoKNNRegressor(n_neighbors=k).fit(*houses)


def test_kriging_is_no_weighting_of_a_plain_model(houses):
    with pytest.raises(VecinosError, match="weights"):
        KNNRegressor(weights="kriging").fit(*houses)


def test_the_command_takes_k(cli, penguins_path):
    train = ["train", penguins_path, "-t", "body_mass_g", "--auto", "--folds", 2]
    assert "k = 5; kriging weights" in cli(*train, "-k", 5, "-o", "mass.vecinos").out
    [explained] = cli("explain", "mass.vecinos", penguins_path, "--row", 1, "--json").json
    assert len(explained["neighbours"]) == 5


def test_a_doubled_table_is_not_learned_from_its_own_copies():
    X, y = waves(700, noise=0.6)
    once = AutoKNNRegressor().fit(X[:300], y[:300])
    twice = AutoKNNRegressor().fit(np.tile(X[:300], (2, 1)), np.tile(y[:300], 2))
    assert twice.score(X[300:], y[300:]) > once.score(X[300:], y[300:]) - 0.04


def test_rows_of_tiny_weight_barely_count_and_the_weights_unit_not_at_all():
    X, y = waves(700)
    spoilt, row_weights = y[:400] + 50 * (np.arange(400) < 40), np.repeat([1e-9, 1], [40, 360])
    model = AutoKNNRegressor().fit(X[:400], spoilt, row_weights)
    assert model.score(X[400:], y[400:]) > 0.9
    scaled = AutoKNNRegressor().fit(X[:400], spoilt, row_weights * 2.0**100)
    np.testing.assert_allclose(scaled.predict(X[400:]), model.predict(X[400:]), atol=1e-6)


@pytest.mark.parametrize("told_apart_by", ["groups", "same"])
def test_rows_that_differ_only_in_their_group_may_come_in_any_order(told_apart_by):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(4, size=(400, 3)), columns=["a", "b", "city"])
    y, order = (X["a"] + X["b"] + random.integers(2, size=400)).to_numpy(), random.permutation(400)
    groups = random.integers(300, size=400) if told_apart_by == "groups" else np.arange(400)
    model = AutoKNNRegressor(same="city" if told_apart_by == "same" else None)
    expected = model.fit(X, y, groups=groups).predict(X)
    found = model.fit(X.iloc[order], y[order], groups=groups[order]).predict(X)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_the_units_of_a_target_with_ties_and_of_the_columns_change_nothing():
    X, y = waves(400)
    expected = AutoKNNRegressor().fit(X[:300], y[:300].round(1)).predict(X[300:])
    found = AutoKNNRegressor().fit(X[:300] * 3.3, y[:300].round(1) * 1000).predict(X[300:] * 3.3)
    np.testing.assert_allclose(found / 1000, expected, atol=1e-7)


def test_earlier_sales_in_the_same_city_are_adjusted_for_a_rising_market():
    random = np.random.default_rng(0)
    city, area, day = random.integers(8, size=700), random.normal(size=700), np.arange(700) // 2
    X = pd.DataFrame({"city": city, "area": area + city, "day": day})
    price = 1000 - 60 * city + 10 * X["area"] + day / 50 + random.normal(size=700)
    model = AutoKNNRegressor(same="city", earlier="day").fit(X[:660], price[:660])
    errors = model.predict(X[660:]) - price[660:]
    assert abs(errors.mean()) < 0.7 and errors.std() < 1.5


def test_a_long_tie_is_cut_short_alike_in_any_order():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop": np.repeat(np.arange(400), 3).astype(str), "big": [0, 1, 0] * 400})
    y = np.repeat(random.integers(20, size=400), 3) + 5 * X["big"] + random.integers(2, size=1200)
    order, query = random.permutation(1200), pd.DataFrame({"shop": ["new"], "big": [1]})
    types = {"shop": "nominal"}
    model = AutoKNNRegressor(column_types=types).fit(X, y)
    other = AutoKNNRegressor(column_types=types).fit(X.iloc[order, ::-1], y[order])
    assert len(model.explain(query)[0].neighbours) == 32 + MOST_TIED
    assert model.predict(query) == pytest.approx(other.predict(query), abs=1e-8)
    assert model.predict(query) == pytest.approx(y[X["big"] == 1].mean(), abs=1.5)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_small_table_gives_finite_predictions_that_its_lines_add_up_to(seed):
    random = np.random.default_rng(seed)
    rows = random.integers(4, 90)
    X = random.integers(random.integers(1, 6, 4), size=(rows, 4)) * 10.0 ** random.integers(
        -9, 9, 4
    )
    X[random.random(X.shape) < random.choice([0, 0.3])] = np.nan
    X[:, 0] = np.nan_to_num(X[:, 0]) + random.choice([0, 1e-13, 1]) * random.normal(size=rows)
    y = random.standard_cauchy(rows).round(random.choice([0, 9]))
    model = AutoKNNRegressor().fit(X, y, 10 ** random.uniform(-1, 1, rows) ** random.choice([1, 9]))
    for row in model.explain(np.vstack([X[:5], X[:5] * -1e6])):
        adjusted = [voter.target + voter.adjustment for voter in row.neighbours]
        assert weights_of(row).sum() == pytest.approx(1)
        assert weights_of(row) @ adjusted + row.parts["clipping"] == pytest.approx(row.prediction)
