"""Grids of settings, and the weights that R's kknn has."""

import itertools
import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos import KNNRegressor, KNNRegressorCV

pytestmark = pytest.mark.usefixtures("quietly")
KKNN = json.loads((Path(__file__).parent.parent / "reference" / "kknn.json").read_text())


def table(n=80):
    random = np.random.default_rng(0)
    X = random.lognormal(size=(n, 3)) * [1, 5, 30]
    return X, np.log(X[:, 0]) + np.log(X[:, 1]) + random.normal(size=n) / 3


@pytest.mark.parametrize("run", KKNN["runs"], ids=lambda run: f"{run['weights']}-{run['p']}")
def test_against_kknn_in_predictions_explanations_and_a_saved_model(run, tmp_path):
    rows = np.array(KKNN["rows"])
    model = KNNRegressor(7, weights=run["weights"], p=run["p"]).fit(rows[:40, :3], rows[:40, 3])
    vecinos.save(model, tmp_path / "m")
    voters = model.explain_table(rows[40:, :3]).group_by("query", maintain_order=True)
    explained = voters.agg(pl.sum("contribution"))["contribution"]
    for found in (vecinos.load(tmp_path / "m").predict(rows[40:, :3]), explained):
        np.testing.assert_allclose(found, run["predicted"], rtol=1e-9)


def test_each_power_and_weighting_scores_as_it_does_alone(tmp_path):
    X, y = table()
    model = KNNRegressorCV([3, 8], p=[1, 2, 3], weights=["optimal", "cos"], cv=3).fit(X, y)
    results, folds = model.cv_results_, list(model.fitted_.cv_result.folds)
    assert len(results["params"]) == 12 and set(results["param_metric"]) == {"minkowski"}
    for params, score in zip(results["params"], results["mean_test_mae"], strict=True):
        one = KNNRegressor(**params)
        errors = [abs(one.fit(X[a], y[a]).predict(X[b]) - y[b]).mean() for a, b in folds]
        assert score == pytest.approx(np.mean(errors))
    chosen = KNNRegressor(**model.best_params_).fit(X, y)
    vecinos.save(model, tmp_path / "m")
    loaded = vecinos.load(tmp_path / "m")
    np.testing.assert_array_equal(loaded.predict(X), chosen.predict(X))
    assert loaded.cv_results_["params"] == results["params"]


@pytest.mark.parametrize("kind", ["numbers", "outlier", "categories"])
def test_a_setting_is_skipped_only_if_another_has_its_distances(kind):
    X, y = table(60)
    metrics, scales = (
        ["euclidean", "minkowski", "gower"],
        ["auto", "standard", "range", "rank", None],
    )
    if kind == "outlier":
        X[0, 0] = 1e9
    if kind == "categories":
        X = np.array(list("abc"), object)[X.astype(int) % 3]
    else:
        metrics.append("mahalanobis")

    def distances(metric, scale):
        model = KNNRegressor(metric=metric, scale=scale).fit(X, y)
        return model.kneighbors(X[1:9], 30)[0]

    model = KNNRegressorCV(3, metric=metrics, scale=scales, cv=2).fit(X, y)
    kept = [distances(one["metric"], one["scale"]) for one in model.cv_results_["params"]]
    for setting in itertools.product(metrics, scales):
        assert any(np.allclose(distances(*setting), one) for one in kept), setting
    assert len(kept) == {"numbers": 7, "outlier": 10, "categories": 2}[kind]
    assert "same_settings" in [notice.kind for notice in model.notices_]


def test_the_command_prints_the_best_k_of_each_and_keeps_the_whole_table(cli, tmp_path):
    X, y = table()
    pl.DataFrame(X).with_columns(y=y).write_csv(path := tmp_path / "t.csv")
    common = ["train", path, "-t", "y", "-k", "1-12", "--folds", "3", "--repeats", "1"]
    grid = ["--p", "1,3", "--scale", "standard,rank"]
    lines = [line.split() for line in cli(*common, *grid).out.splitlines()]
    printed = [line[3:7] for line in lines if line[:1] == ["minkowski"]]
    expected = []
    for p, scale in itertools.product("13", ["standard", "rank"]):
        alone = cli(*common, "--p", p, "--scale", scale, "--json").json
        k, score = alone["best_params"]["n_neighbors"], alone["best_score"]
        expected.append([f"{p})", scale, str(k), f"{score:.4f}"])
    assert printed == expected
    assert len(cli(*common, *grid, "--json").json["results"]) == 48


@pytest.mark.slow
def test_the_report_has_the_whole_grid_the_test_and_the_comparison(tmp_path):
    X, y = table()
    model = KNNRegressorCV([2, 5, 9], p=[1, 3], cv=2).fit(X, y, test=0.2, compare=True)
    vecinos.report.write_report(model, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    scores = [
        *model.cv_results_["mean_test_rmse"],
        *(one["test_rmse"] for one in model.comparison_),
    ]
    assert all(f"{score:.4f}" in page for score in scores)


def test_powers_need_the_minkowski_metric():
    with pytest.raises(vecinos.VecinosError, match="minkowski"):
        KNNRegressorCV(metric="gower", p=[1, 2]).fit(*table())
