"""A row's dates are moved into the training range together."""

import numpy as np
import pandas as pd
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def stays(starts, nights):
    starts = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.asarray(starts, float), "D")
    return pd.DataFrame({"arrival": starts, "departure": starts + pd.to_timedelta(nights, "D")})


@pytest.mark.parametrize("model", [vecinos.AutoKNNRegressor(), vecinos.KNNRegressor(3)], ids=repr)
@pytest.mark.parametrize("start", [-400, 100, 130, 4000])
@pytest.mark.slow
def test_a_stay_keeps_its_length(model, start):
    random = np.random.default_rng(0)
    nights = random.integers(1, 30, 1000)
    model.fit(stays(random.integers(0, 120, 1000), nights), 100.0 * nights)
    found = model.predict(stays([start] * 3, [1, 14, 28]))
    np.testing.assert_allclose(found, [100, 1400, 2800], atol=250)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ([5, 12], [5, 12]),
        ([14, 16], [10, 12]),
        ([8, 25], [3, 20]),
        ([-7, -2], [0, 5]),
        ([50, np.nan], [10, np.nan]),
        ([np.nan, np.nan], [np.nan, np.nan]),
        ([5, 500], [0, 20]),
        ([-5, 25], [0, 20]),
    ],
)
def test_dates_move_by_as_little_as_they_can(query, expected):
    X = stays([0, 4, 10], [2, 3, 10]).assign(guests=[1, 2, 5])
    metric = vecinos.KNNRegressor(1).fit(X, [1.5, 2.5, 4]).fitted_.index.metric
    first = metric.statistics.moments.low[0]
    moved = metric.clamped(np.array([[*np.add(query, first), 9]]))[0]
    np.testing.assert_array_equal(moved, [*np.add(expected, first), 9])


def test_a_date_declared_numeric_does_not_move():
    X = stays([0, 4, 10], [2, 3, 10])
    model = vecinos.KNNRegressor(1, column_types={"departure": "numeric"}).fit(X, [1.5, 2.5, 4])
    values = model.fitted_.reader.read(stays([50], [1])).values
    assert (values - model.fitted_.index.metric.clamped(values)).tolist() == [[40, 0]]
