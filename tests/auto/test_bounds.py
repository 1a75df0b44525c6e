"""Auto follows a trend past an open end of the targets, and past no other."""

import numpy as np
import pytest

from vecinos import AutoKNNRegressor, KNNRegressor
from vecinos.auto.bounds import piled_ends

pytestmark = pytest.mark.usefixtures("quietly")


def scores(seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(1500, 3))
    return X, X @ [1, 0.5, 0] + random.normal(0, 0.2, 1500)


@pytest.mark.parametrize("seed", range(3))
def test_a_price_stays_positive_and_its_lines_add_up(seed):
    X, score = scores(seed)
    price = np.exp(11 + score)[:400]
    model = AutoKNNRegressor().fit(X[:400], price)
    predicted = model.predict(X[400:])
    assert predicted.min() >= price.min() / 2
    for row in model.explain(X[400:][np.argsort(predicted)[:5]]):
        assert sum(row.parts.values()) == pytest.approx(row.prediction)


@pytest.mark.parametrize(("low", "high"), [(0, 100), (40, 100), (-500, 120), (55, 500)])
@pytest.mark.parametrize("decimals", [0, 3])
def test_nothing_passes_an_end_where_the_targets_pile_up(low, high, decimals):
    X, score = scores(0)
    marks = np.clip(70 + 25 * score, low, high).round(decimals)
    model = AutoKNNRegressor().fit(X[:500], marks[:500])
    predicted = model.predict(X[500:])
    assert low <= predicted.min() and predicted.max() <= high
    for row in model.explain(X[500:][[predicted.argmin(), predicted.argmax()]]):
        assert sum(row.parts.values()) == pytest.approx(row.prediction)


@pytest.mark.parametrize("offset", [-3, 10])
@pytest.mark.parametrize("copies", [1, 3])
def test_an_open_end_is_passed(offset, copies):
    X = np.tile(np.random.default_rng(0).uniform(size=(200, 6)), (copies, 1))
    model = AutoKNNRegressor().fit(X, X.sum(axis=1) + offset)
    corners = np.repeat([[0.02], [0.98]], 6, axis=1)
    np.testing.assert_allclose(model.predict(corners), corners.sum(axis=1) + offset, atol=0.05)


@pytest.mark.parametrize(
    ("counts", "is_pile"),
    [
        ([500, 1, 2], False),
        ([500, 2, 3], True),
        ([500, 3, 3], False),
        ([56, 40, 4], False),
        ([55, 40, 5], True),
    ],
)
def test_what_counts_as_a_pile(counts, is_pile):
    y = np.repeat([1.0, 2.0, 3.0], counts)
    assert piled_ends(y) == (1, 3 if is_pile else np.inf)
    assert piled_ends(-y) == (-3 if is_pile else -np.inf, -1)


@pytest.mark.parametrize("kind", [AutoKNNRegressor, KNNRegressor])
def test_an_interval_stops_at_a_pile_too(kind):
    X, score = scores(1)
    marks = np.clip(70 + 25 * score, 30, 100)
    low, high = kind().fit(X[:500], marks[:500]).predict_interval(X[500:]).T
    assert (low.min(), high.max()) == (30, 100)
    assert np.mean((low <= marks[500:]) & (marks[500:] <= high)) > 0.86
