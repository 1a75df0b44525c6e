"""The other models' scores, against scikit-learn's own pipelines and cross-validation."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error, roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def table(n=150):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(n, 2)) * [1, 50], columns=["x", "z"])
    X["colour"] = pd.Categorical(random.choice(list("rgb"), n))
    y = X["x"] + (X["colour"] == "r") + random.normal(size=n) / 2
    X.loc[::7, "z"] = np.nan
    return X, y


def linear(model):
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    columns = make_column_transformer((numbers, ["x", "z"]), (OneHotEncoder(), ["colour"]))
    return make_pipeline(columns, model)


def test_a_classifier_against_cross_val_score_and_on_the_test_rows():
    X, y = table()
    y, test = y > 0.3, slice(110, None)
    model = vecinos.KNNClassifierCV(cv=3).fit(
        X[:110], y[:110], test=(X[test], y[test]), compare=True
    )
    ours, theirs, _ = model.comparison_
    oracle, folds = linear(LogisticRegression(max_iter=1000)), list(model.fitted_.cv_result.folds)
    expected = cross_val_score(oracle, X[:110], y[:110], cv=folds, scoring="roc_auc")
    assert theirs["validation_roc_auc"] == pytest.approx(expected.mean())
    assert theirs["std_validation_roc_auc"] == pytest.approx(expected.std(ddof=1))
    proba = oracle.fit(X[:110], y[:110]).predict_proba(X[test])[:, 1]
    assert theirs["test_roc_auc"] == pytest.approx(roc_auc_score(y[test], proba))
    assert ours["validation_roc_auc"] == model.best_score_
    assert ours["test_roc_auc"] == model.test_score_


def test_weighted_regression_against_a_loop_and_after_saving(tmp_path):
    (X, y), weights = table(), np.random.default_rng(1).uniform(0.1, 5, 150)
    model = vecinos.KNNRegressorCV(cv=2).fit(X, y, weights, compare=True)
    weights = weights / weights.mean()
    oracles = linear(Ridge()), make_pipeline(HistGradientBoostingRegressor())
    for line, oracle in zip(model.comparison_[1:], oracles, strict=True):
        errors, option = [], f"{oracle.steps[-1][0]}__sample_weight"
        for train, test in model.fitted_.cv_result.folds:
            found = oracle.fit(X.iloc[train], y[train], **{option: weights[train]}).predict(
                X.iloc[test]
            )
            errors.append(mean_squared_error(y[test], found, sample_weight=weights[test]) ** 0.5)
        assert line["validation_rmse"] == pytest.approx(np.mean(errors))
    assert "kNN has a worse RMSE than the best other model (Ridge regression)" in model.summary()
    vecinos.save(model, tmp_path / "m")
    assert vecinos.load(tmp_path / "m").summary() == model.summary()


def test_the_other_models_get_the_ids_that_a_test_shares_with_training():
    random, codes = np.random.default_rng(0), np.arange(400) % 40
    X = pd.DataFrame({"x": random.normal(size=400), "patient_id": [f"P{code}" for code in codes]})
    y = random.normal(size=40)[codes] * 5 + X["x"]
    model = vecinos.KNNRegressorCV([1, 5], cv=2)
    linear = model.fit(X[:320], y[:320], test=(X[320:], y[320:]), compare=True).comparison_[1]
    assert linear["validation_r2"] < 0.2 and linear["test_r2"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("estimator", [vecinos.KNNClassifierCV, vecinos.AutoKNNClassifier])
def test_the_other_models_read_text_and_vectors_and_learn_nothing_from_noise(estimator):
    random = np.random.default_rng(0)
    words = [f"word{at}" for at in range(300)]
    notes = [" ".join(random.choice(words, 6)) for _ in range(200)]
    y = random.integers(2, size=200)
    X = pd.DataFrame({"notes": notes, "vector": list(random.normal(size=(200, 3)))})
    folds = {"cv" if estimator is vecinos.KNNClassifierCV else "outer_cv": 2}
    model = estimator(column_types={"notes": "text"}, **folds)
    for line in model.fit(X, y, compare=True).comparison_[1:]:
        assert line["validation_roc_auc"] < 0.62
    X["notes"] += np.where(y, " muy bueno", " bastante malo")
    for line in model.fit(X, y, test=0.2, compare=True).comparison_[1:]:
        assert min(line["validation_roc_auc"], line["test_roc_auc"]) > 0.95


@pytest.mark.slow
def test_leave_one_out_and_a_class_that_a_fold_lacks():
    X, y = table(24)
    y = np.where(np.arange(24) == 0, "rare", np.where(y > 0, "a", "b"))
    model = vecinos.KNNClassifierCV(3, cv="loo", threshold=None).fit(X, y, compare=True)
    expected = cross_val_score(
        linear(LogisticRegression(max_iter=1000)), X, y, cv=list(model.fitted_.cv_result.folds)
    )
    assert model.comparison_[1]["validation_accuracy"] == pytest.approx(expected.mean())
    with pytest.raises(vecinos.VecinosError, match="1,001 times"):
        vecinos.KNNRegressorCV(cv="loo").fit(*table(1001), compare=True)


@pytest.mark.slow
def test_only_a_comparison_imports_scikit_learn():
    code = (
        "import sys, vecinos; from vecinos.text import commands; "
        "run = vecinos.workflows.train('examples/penguins.csv', 'species', cv=2, test=0.2); "
        "commands.training_text(run.model); sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
