"""Under constraints, far rows and intervals are judged by the eligible rows."""

import numpy as np
import pandas as pd
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def sales(towns, seed):
    random = np.random.default_rng(seed)
    area, age = random.uniform(600, 3400, len(towns)), random.uniform(0, 80, len(towns))
    price = (150 * area - 800 * age + 100_000) * random.lognormal(0, 0.05, len(towns))
    return pd.DataFrame({"town": [f"t{town}" for town in towns], "area": area, "age": age}), price


@pytest.mark.parametrize(
    "kind", [vecinos.KNNRegressor, vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor]
)
def test_a_house_unlike_the_one_sale_of_its_town_is_far_and_has_a_wide_interval(kind):
    X, price = sales([9, *np.arange(400) % 4], 0)
    X.loc[0, ["area", "age"]], price[0] = (700, 40), 173_000
    model = kind(same="town", column_types={"town": "nominal"}).fit(X, price)
    new = pd.DataFrame({"town": ["t9", "t9", "t0"], "area": [3200, 705, 3200], "age": 40})
    found = model.predict_table(new, coverage=0.9, flag_far=True)
    assert found["far_from_training"].to_list() == [True, False, False]
    assert found["lower"][0] < 548_000 < found["upper"][0]
    widths = found["upper"] - found["lower"]
    assert widths[0] > 3 * max(widths[1:])
    assert model.explain(new)[0].far_from_training


@pytest.mark.parametrize("kind", [vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor])
@pytest.mark.parametrize("size", [1, 3, 10])
def test_small_towns_are_covered_and_large_ones_are_not_overcovered(kind, size):
    small = 4 + np.arange(40) // size
    model = kind(same="town", column_types={"town": "nominal"})
    model.fit(*sales([*small, *np.arange(600) % 4], size))
    for towns, most in (np.tile(small, 20), 1), (np.arange(800) % 4, 0.95):
        new, price = sales(towns, 0)
        low, high = model.predict_interval(new).T
        assert 0.84 < np.mean((low <= price) & (price <= high)) <= most
    assert model.is_far(new).mean() < 0.03


def test_only_earlier_rows_make_a_row_familiar():
    X = pd.DataFrame(
        {"day": np.arange(400), "area": np.arange(400) % 20 + np.repeat([0, 100], 200)}
    )
    model = vecinos.KNNRegressor(earlier="day", column_weights={"day": 0}).fit(X, X["area"] / 3)
    assert model.is_far(pd.DataFrame({"day": [150, 350], "area": 110})).tolist() == [True, False]


def test_towns_of_one_sale_each_give_no_scale_and_no_error():
    X, price = sales(np.arange(30), 0)
    model = vecinos.KNNRegressor(1, same="town", column_types={"town": "nominal"}).fit(X, price)
    assert not model.is_far(X).any()
