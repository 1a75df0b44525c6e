"""Leaks through two columns, and through a column that is filled mostly for one class."""

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.data.checks.leaks import find_leaks
from vecinos.data.columns.quantities import NumberColumn
from vecinos.model_selection.validation import validation

pytestmark = pytest.mark.usefixtures("quietly")
FORMULAS = {
    "product": lambda a, b: a * b,
    "ratio": lambda a, b: a / b,
    "sum": lambda a, b: a + b,
    "difference": lambda a, b: a - b,
}


def leaks(X, y):
    columns = [NumberColumn(f"x{at}") for at in range(X.shape[1])]
    return find_leaks(columns, X, y, are_classes=y.dtype.kind == "i")


def amounts(rows, width, seed=0):
    return np.random.default_rng(seed).uniform(40, 250, (rows, width)).round(1)


@pytest.mark.parametrize("operation", FORMULAS)
@pytest.mark.parametrize(("rows", "width"), [(40, 3), (150, 30), (3000, 8), (300, 200)])
@pytest.mark.parametrize("form", ["exact", "in other units", "with blanks", "with slips", "sorted"])
def test_two_columns_that_make_the_target_are_named(operation, rows, width, form):
    X = amounts(rows, width)
    y = FORMULAS[operation](X[:, -1], X[:, 0]).round(4)
    if form == "in other units":
        y = np.log10(y) if y.min() > 0 else -1.21 * y
    elif form == "with blanks":
        X[np.random.default_rng(1).random(X.shape) < 0.08] = np.nan
    elif form == "with slips":
        y[99::100] = y[: rows // 100]
    elif form == "sorted":
        X, y = X[np.argsort(y)], np.sort(y)
    (leak,) = leaks(X, y)
    assert ({leak.column, leak.partner}, leak.operation) == ({0, width - 1}, operation)


@pytest.mark.parametrize("operation", FORMULAS)
@pytest.mark.parametrize(("rows", "width", "prior"), [(150, 3, 0.5), (4000, 40, 0.1)])
def test_two_columns_that_make_a_class_are_named(operation, rows, width, prior):
    X = amounts(rows, width)
    result = FORMULAS[operation](X[:, 2], X[:, 0])
    (leak,) = leaks(X, (result > np.quantile(result, prior)).astype(int))
    assert {leak.column, leak.partner} == {0, 2}
    blurred = result + np.random.default_rng(0).normal(0, result.std() / 5, rows)
    assert leaks(X, (blurred > np.quantile(result, prior)).astype(int)) == []


@pytest.mark.parametrize("rows", [30, 60, 400])
def test_strong_predictors_are_no_leak(rows):
    for seed in range(15):
        X, noise = amounts(rows, 20, seed), np.random.default_rng(seed).normal(size=rows)
        a, b = X[:, 0], X[:, 1]
        for y in (noise, a + b + 12 * noise, a * b * np.exp(noise / 10), a + b + X[:, 2]):
            assert leaks(X, y) == leaks(X[np.argsort(y)].round(-2), np.sort(y)) == []


@pytest.mark.parametrize(
    ("prior", "inside", "outside", "is_leak"),
    [
        (0.45, 0.9, 0.02, True),
        (0.03, 0.9, 0.03, True),
        (0.3, 1.0, 0.08, True),
        (0.3, 1.0, 0.13, False),
        (0.3, 0.5, 0.015, True),
        (0.3, 0.5, 0.04, False),
        (0.3, 0.25, 0.0, True),
        (0.3, 0.15, 0.0, False),
        (0.97, 0.7, 0.7, False),
    ],
)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_column_filled_mostly_for_one_class(prior, inside, outside, is_leak, n_classes):
    random, X = np.random.default_rng(0), amounts(6000, 3)
    y = np.where(random.random(6000) < prior, 0, random.integers(1, n_classes, 6000))
    X[random.random(6000) >= np.where(y == 0, inside, outside), 1] = np.nan
    assert [leak[:2] for leak in leaks(X, y)] == [(1, 0)] * is_leak


def sales(rows=150):
    area, per_m2, rooms = amounts(rows, 3).T
    return pl.DataFrame({"area": area, "rooms": rooms, "per_m2": per_m2, "price": area * per_m2})


@pytest.mark.parametrize(
    "estimator", [vecinos.KNNRegressor, vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor]
)
def test_the_score_without_each_of_a_pair_is_that_of_leaving_it_out(estimator):
    X, y = sales(80).drop("price"), sales(80)["price"]
    _, *scores = estimator().fit(X, y).notices_
    assert [notice.columns for notice in scores] == [("area",), ("per_m2",)]
    folds = {"outer_cv": 3} if estimator is vecinos.AutoKNNRegressor else {}
    result = validation(estimator(**folds).fit(X.drop("per_m2"), y).fitted_)
    assert scores[1].details["score"] == pytest.approx(result.table.mean("r2")[result.chosen])


@pytest.mark.parametrize("rows", [200, 2500])
def test_the_score_without_a_column_filled_for_one_class(rows):
    random = np.random.default_rng(0)
    y = random.random(rows) < 0.4
    is_filled = random.random(rows) < np.where(y, 0.9, 0.02)
    ward = pl.Series(np.where(is_filled, random.choice([*"pq"], rows), None).tolist())
    X = pl.DataFrame({"age": random.normal(size=rows), "ward": ward})
    folds = [(np.arange(rows // 2), np.arange(rows // 2, rows))]
    model = vecinos.KNNClassifierCV(cv=folds, column_weights=[1, 2]).fit(X, y)
    (notice,) = (one for one in model.notices_ if one.kind.endswith("score_without"))
    assert notice.details["score"] < 0.65 < 0.85 < model.best_score_
    assert "without 'ward', ROC AUC is 0." in str(notice)
    assert ("sample of 2,000" in str(notice)) == (rows > 2000)


def test_training_and_check_name_the_pair(train):
    assert train(sales(), "price").said("leak", "the product of 'area' and 'per_m2'")
    findings = vecinos.check_table(sales().drop("price"), sales()["price"])
    (leak,) = (finding for finding in findings if finding.kind == "leak")
    assert leak.column == "area" and "with 'per_m2'" in leak.detail


def test_a_number_that_only_breaks_the_ties_of_a_date_is_no_leak(notices):
    random, months = np.random.default_rng(0), np.arange(96) // 8
    X = {"month": np.datetime64("2023-01-01") + 30 * months, "x": random.random(96)}
    found = notices(vecinos.KNNRegressor().fit, X, 5 * months + X["x"])
    assert not [one for one in found if "leak" in one]
