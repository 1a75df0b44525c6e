"""R's numbers on the textbook's data."""

import numpy as np
import polars as pl
import pytest

import vecinos

TARGET = "CLS_PRO_pro13"
RUNS = [(None, "unscaled", 10, 0.6994133), ("standard", "standardised", 30, 0.9608395)]


@pytest.fixture(scope="module")
def chapter(shared):
    tables = (
        vecinos.read_table(shared / "chapter" / f"dp_{name}_NUM.csv") for name in ("entr", "test")
    )
    return [(table.drop(TARGET), table[TARGET]) for table in tables]


@pytest.mark.parametrize(("scale", "name", "k", "best"), RUNS)
def test_carets_tuning_table(shared, chapter, scale, name, k, best):
    labels = pl.read_csv(shared / "chapter" / "folds.csv").to_numpy().T
    folds = [
        (np.flatnonzero(r != fold), np.flatnonzero(r == fold))
        for r in labels
        for fold in range(1, 11)
    ]
    model = vecinos.KNNClassifierCV(cv=folds, scale=scale).fit(*chapter[0])
    caret, ours = pl.read_csv(shared / "chapter" / f"tuning_{name}.csv"), model.cv_results_
    np.testing.assert_array_equal(ours["param_n_neighbors"], caret["k"])
    np.testing.assert_allclose(ours["mean_test_roc_auc"], caret["ROC"], rtol=1e-9)
    np.testing.assert_allclose(ours["std_test_roc_auc"], caret["ROCSD"], rtol=1e-9)
    # R settles split votes at random.
    allowed = np.where(caret["k"].to_numpy() % 2, 0.005, 0.06)
    assert (abs(ours["mean_test_sensitivity"] - caret["Sens"].to_numpy()) <= allowed).all()
    assert (model.n_neighbors_, round(model.best_score_, 7), model.positive_) == (k, best, "S")


@pytest.mark.parametrize(("scale", "name", "k", "best"), RUNS)
@pytest.mark.parametrize("extension", ["csv", "rda"])
def test_the_same_from_the_command_line(cli, shared, scale, name, k, best, extension):
    folder, options = shared / "chapter", [] if scale else ["--scale", "none"]
    data = folder / f"dp_entr_NUM.{extension}"
    result = cli(
        "train", data, "--target", TARGET, "--folds-file", folder / "folds.csv", "--json", *options
    ).json
    found = [line["mean_test_roc_auc"] for line in result["results"]]
    np.testing.assert_allclose(found, pl.read_csv(folder / f"tuning_{name}.csv")["ROC"], rtol=1e-9)
    assert (result["best_params"]["n_neighbors"], round(result["best_score"], 7)) == (k, best)


def test_the_mixed_table_trains_with_gower_and_no_options(cli, shared):
    result = cli("train", shared / "chapter" / "dp_entr.csv", "--target", TARGET, "--json").json
    assert result["best_params"]["metric"] == "gower"
    assert result["best_score"] > 0.9


def test_knn3_and_knnreg_on_the_hold_out_rows(shared, chapter):
    (X, y), (test, _) = chapter
    caret = pl.read_csv(
        shared / "r-reference" / "holdout_predictions.csv", infer_schema_length=None
    )
    shares = vecinos.KNNClassifier(10, scale=None).fit(X, y).predict_proba(test)
    np.testing.assert_allclose(shares[:, 1], caret["probability_S_k10"], rtol=1e-9)
    model = vecinos.KNNRegressor(5, scale=None).fit(X.drop("ingresos_ano"), X["ingresos_ano"])
    np.testing.assert_allclose(model.predict(test), caret["ingresos_ano_k5"], rtol=1e-9)


def test_the_chapters_confusion_matrix_but_for_split_votes(chapter):
    X, y = chapter[0]
    model = vecinos.KNNClassifier(10, scale=None).fit(X, y)
    clear = model.predict_proba(X)[:, 1] != 0.5
    found = vecinos.confusion_matrix(y.filter(clear), model.predict(X)[clear])
    assert found.counts.tolist() == [[170, 51], [69, 200]]
