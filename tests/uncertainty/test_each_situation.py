"""Sets and intervals are calibrated on held-out rows of each query's own situation."""

from functools import partial

import numpy as np
import polars as pl
import pytest
from doubtful_tables import hires, orders_of

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")
orders = partial(orders_of, 200)
REGRESSORS = [vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor, vecinos.KNNRegressor]


def covered(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low - 1e-9 <= y) & (y <= high + 1e-9))


def width(model, X):
    return np.diff(model.predict_interval(X)).mean()


@pytest.mark.parametrize("estimator", REGRESSORS)
def test_copies_and_new_rows_are_each_calibrated_on_their_own_kind(estimator):
    model = estimator(**{"n_neighbors": 1} if estimator is vecinos.KNNRegressor else {})
    model.fit(*orders(900, 0))
    known, new = orders(300, 1), orders(300, 2, 200)
    assert model.score(*known) > 0.9 and model.evaluate_held_out().scores["r2"] < 0.5
    assert covered(model, *known) > 0.85 and covered(model, *new) > 0.82
    assert width(model, known[0]) < width(model, new[0]) / 2


@pytest.mark.parametrize("estimator", REGRESSORS)
def test_a_date_within_the_range_gets_the_narrow_interval(estimator):
    model = estimator().fit(*hires(400, 0))
    within, later = hires(300, 1), hires(300, 2, (3000, 3400))
    assert covered(model, *within) > 0.8 and covered(model, *later) > 0.8
    assert width(model, within[0]) < 0.8 * width(model, later[0])
    blank = within[0].with_columns(hired=pl.lit(None, pl.Date))
    assert width(model, blank) >= width(model, later[0])


@pytest.mark.parametrize("estimator", [vecinos.KNNClassifierCV, vecinos.AutoKNNClassifier])
def test_sets_are_calibrated_for_each_situation(estimator):
    X, y = orders(900, 0)
    model = estimator().fit(X, y > 0)
    (known, _), (new, truth) = orders(200, 1), orders(200, 2, 200)
    sets = model.predict_set(pl.concat([known, new]))
    assert np.mean(list(map(len, sets[:200]))) < 1.1
    assert np.mean([label in one for label, one in zip(truth > 0, sets[200:], strict=True)]) > 0.8


def test_too_few_familiar_rows_for_a_coverage_get_the_cautious_calibration():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 3))
    y, rows = X[:, 0] + random.normal(size=400), np.append(np.arange(400), np.arange(20))
    model = vecinos.KNNRegressorCV().fit(X[rows], y[rows])
    narrow, wide = (np.ptp(model.predict_interval(X[:1], coverage)) for coverage in (0.9, 0.99))
    assert narrow < 1e-9 and wide > 3
