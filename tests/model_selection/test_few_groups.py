"""Scores and intervals where a fold has only a few groups, or a short period."""

import numpy as np
import pandas as pd
import pytest
from doubtful_tables import hires

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def visits(n_patients, size, seed, first=0, effect=1.0):
    """Return rows whose columns tell the patient, and nothing about a new one."""
    random, ids = np.random.default_rng(seed), np.repeat(np.arange(n_patients), size)
    cells = random.normal(size=(n_patients, 4))[ids] + random.normal(0, 0.15, (len(ids), 4))
    y = effect * random.normal(size=n_patients)[ids] + random.normal(0, 0.2, len(ids))
    return pd.DataFrame(cells, columns=list("abcd")).assign(patient_id=first + ids), y


def table_r2(model):
    return model.cv_results_["mean_test_r2"][model.best_index_]


@pytest.mark.parametrize("n_patients", [10, 20, 40])
def test_the_mean_r2_of_grouped_folds_is_that_of_all_their_rows(n_patients):
    X, y = visits(n_patients, 12, 0)
    model = vecinos.KNNRegressorCV(scoring="r2").fit(X, y)
    errors = model.fitted_.cv_result.held_out.errors
    assert model.best_score_ == pytest.approx(1 - np.mean(errors**2) / y.var())


def test_the_auc_of_folds_of_one_group_is_that_of_all_their_rows():
    X, y = visits(8, 30, 0)
    model = vecinos.KNNClassifierCV(scoring="roc_auc").fit(X, y > 0)
    assert model.best_score_ == pytest.approx(model.evaluate_held_out().scores["roc_auc"])
    assert vecinos.KNNClassifierCV(select="one_se").fit(X, y > 0).fitted_.cv_result.has_spread


def test_r2_forward_in_time_is_measured_within_the_periods(tmp_path):
    X, y = hires(600, 0)
    model = vecinos.KNNRegressorCV().fit(X, y, time="hired")
    result = model.fitted_.cv_result
    spread = sum(y[test].var() * len(test) for _, test in result.folds)
    expected = 1 - np.square(result.held_out.errors).sum() / spread
    assert table_r2(model) == pytest.approx(expected, abs=0.01)
    vecinos.save(model, tmp_path / "m")
    assert vecinos.load(tmp_path / "m").evaluate_held_out().scores["r2"] == pytest.approx(expected)


def test_a_rank_has_no_periods():
    random, rank = np.random.default_rng(0), np.arange(60)
    X = pd.DataFrame({"wealth_rank": rank, "area": random.normal(size=60)})
    model = vecinos.KNNRegressorCV().fit(X, 6 * rank + random.normal(0, 20, 60))
    assert model.time_check_.is_headline and table_r2(model) > 0


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def test_a_few_patients_get_intervals_that_cover_new_ones():
    new = visits(400, 1, 99, first=100)
    models = (vecinos.KNNRegressor(60).fit(*visits(8, 20, seed)) for seed in range(30))
    assert np.mean([coverage(model, *new) for model in models]) > 0.86


def test_groups_that_share_no_error_do_not_widen_the_intervals():
    model = vecinos.KNNRegressor(60).fit(*visits(8, 150, 0, effect=0))
    assert 0.86 < coverage(model, *visits(2000, 1, 1, first=100, effect=0)) < 0.94


def test_a_few_heavy_rows_do_not_narrow_the_intervals():
    random, found = np.random.default_rng(0), []
    for _ in range(40):
        X, y = random.normal(size=(400, 2)), random.normal(size=400)
        model = vecinos.KNNRegressor(20).fit(X[:100], y[:100], random.lognormal(0, 2, 100))
        found.append(coverage(model, X[100:], y[100:]))
    assert np.mean(found) > 0.88
