"""The local tuner is the oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold

import vecinos
import vecinos.dask

pytestmark = pytest.mark.usefixtures("cluster", "quietly")
TARGETS = ["label", "amount"]


def tuned_alike(kind, table, parts, grouped=False, **parameters):
    target = "label" if kind == "KNNClassifierCV" else "amount"
    models = []
    for home, rows in ((vecinos, table), (vecinos.dask, parts)):
        model = getattr(home, kind)(**parameters)
        groups = rows["amount"] if grouped else None
        models.append(model.fit(rows.drop(columns=TARGETS), rows[target], groups=groups))
    local, sharded = models
    assert sharded.cv_results_["params"] == local.cv_results_["params"]
    for name, scores in local.fitted_.cv_result.table.scores.items():
        assert_allclose(
            sharded.fitted_.cv_result.table.scores[name], scores, rtol=0, atol=1e-9, err_msg=name
        )
    assert sharded.best_params_ == local.best_params_
    assert sharded.n_splits_ == local.n_splits_
    assert sharded.summary() == local.summary()
    assert sharded.evaluate_held_out().scores == pytest.approx(
        local.evaluate_held_out().scores, abs=1e-9, nan_ok=True
    )
    return local, sharded


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower"])
@pytest.mark.slow
def test_given_folds_on_ragged_partitions(mixed, cut, metric):
    table, rows = mixed(180, seed=0), np.arange(180)
    folds = [(rows[rows % 2 != fold], rows[rows % 2 == fold]) for fold in range(2)]
    parts = cut(table, 0, 1, 4, 100)
    tuned_alike("KNNClassifierCV", table, parts, metric=metric, cv=folds)


@pytest.mark.slow
def test_the_default_folds_and_the_threshold_for_a_rare_class(mixed, cut):
    table = mixed(150, seed=1, blanks=False)
    table["label"] = np.random.default_rng(0).random(150) < 0.1 + 0.2 * (table["smokes"] == "yes")
    local, sharded = tuned_alike(
        "KNNClassifierCV", table, cut(table, 60), n_neighbors=[9, 25], threshold="balanced_accuracy"
    )
    assert local.n_splits_ == 50
    assert local.threshold_ is not None
    assert sharded.threshold_ == pytest.approx(local.threshold_, abs=1e-9)
    assert_array_equal(sharded.predict(table).compute(), local.predict(table))
    assert sharded.predict_set(table, 0.8) == local.predict_set(table, 0.8)


@pytest.mark.parametrize(
    "parameters",
    [
        {"cv": KFold(2), "weights": ["distance", "epanechnikov"], "n_neighbors": [1, 4, 9]},
        {"cv": 2, "weights": ["optimal", "triweight"], "p": [1, 3], "n_neighbors": [2, 7]},
        {"cv": "bootstrap", "n_repeats": 2, "metric": "manhattan", "scale": "robust"},
        {"cv": 0.3, "aggregate": "median", "metric": "euclidean", "grouped": True},
    ],
    ids=["splitter", "powers", "bootstrap", "grouped hold-out"],
)
@pytest.mark.slow
def test_other_schemes_in_regression(mixed, cut, parameters):
    table = mixed(120, seed=2)
    local, sharded = tuned_alike("KNNRegressorCV", table, cut(table, 30), **parameters)
    # The neighbours' errors, which also size a local interval, are not on the client.
    bounds, expected = sharded.predict_interval(table), local.predict_interval(table)
    is_whole = np.isfinite(local.fitted_.reader.read(table).values).all(axis=1)
    assert_allclose(np.diff(bounds[is_whole]).mean(), np.diff(expected[is_whole]).mean(), rtol=0.2)
    with pytest.warns(vecinos.VecinosWarning, match="cannot measure what a blank"):
        guessed = sharded.predict_interval(table[~is_whole])
    assert np.diff(guessed).mean() > 0.9 * np.diff(expected[~is_whole]).mean()


def test_a_large_table_is_scored_on_the_local_sample(mixed, cut):
    table = mixed(104_000, seed=3, blanks=False)[["count", "smokes", *TARGETS]]
    table.loc[::50, "label"] = None
    parts = cut(table, 70_000)
    _, sharded = tuned_alike("KNNClassifierCV", table, parts, cv=2, n_neighbors=[5])
    assert (sharded.fitted_.cv_result.resampling.n_rows_scored, sharded.n_samples_fit_) == (
        50_000,
        101_920,
    )


def test_a_notice_about_the_folds_reaches_the_client(mixed, cut):
    table = mixed(40, seed=0, blanks=False)
    table["label"] = ["rare"] * 2 + ["usual"] * 38
    parts = cut(table, 20)
    with pytest.warns(vecinos.VecinosWarning, match="so 2 folds are used and not 4"):
        vecinos.dask.KNNClassifierCV(1, cv=4).fit(parts.drop(columns=TARGETS), parts["label"])
