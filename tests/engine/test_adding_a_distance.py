"""The distance in the docstring of `vecinos.engine.distances`, registered, against NumPy."""

import doctest

import numpy as np
import oracle
import pytest
from scipy.spatial.distance import cdist
from sklearn.model_selection import KFold, LeaveOneOut

import vecinos
from vecinos.engine import distances
from vecinos.engine.distances.registry import METRICS, MetricEntry
from vecinos.engine.search.index import Index
from vecinos.engine.search.nearest import nearest_rows

pytestmark = pytest.mark.usefixtures("quietly")
KS = [1, 4, 9]


@pytest.fixture(autouse=True)
def roots(monkeypatch):
    names = {}
    for example in doctest.DocTestParser().get_examples(distances.__doc__):
        exec(example.source, names)
    monkeypatch.setitem(METRICS, "roots", MetricEntry(names["Roots"], "a toy"))


def numpy_coordinates(train, rows, scale):
    rows = np.where(np.isnan(rows), np.nanmedian(train, axis=0), rows)
    if scale == "standard":
        rows = (rows - np.nanmean(train, axis=0)) / np.nanstd(train, axis=0, ddof=1)
    return np.sign(rows) * np.sqrt(abs(rows))


def numpy_distances(train, queries, scale):
    return cdist(numpy_coordinates(train, queries, scale), numpy_coordinates(train, train, scale))


def problem(rows, blank):
    random = np.random.default_rng(0)
    X = oracle.mixed_table(random, rows, "nnnn", blank)
    return X, np.nan_to_num(X[:, 0]) + random.normal(size=rows)


@pytest.mark.parametrize(("scale", "blank"), [(None, 0), ("standard", 0.05)])
def test_predictions(scale, blank):
    X, y = problem(900, blank)
    model = vecinos.KNNRegressor(5, metric="roots", scale=scale).fit(X[:700], y[:700])
    expected = oracle.regress(numpy_distances(X[:700], X[700:], scale), y[:700], 5)
    np.testing.assert_allclose(model.predict(X[700:]), expected, atol=1e-10)


@pytest.mark.parametrize(("scale", "blank"), [(None, 0), ("standard", 0.05)])
@pytest.mark.parametrize(("cv", "rows"), [(KFold(3), 600), ("loo", 60)], ids=["folds", "loo"])
def test_tuning_and_leave_one_out(cv, rows, scale, blank):
    X, y = problem(rows, blank)
    model = vecinos.KNNRegressorCV(KS, metric="roots", scale=scale, cv=cv).fit(X, y)
    errors = []
    for train, test in (LeaveOneOut() if cv == "loo" else cv).split(X):
        matrix = numpy_distances(X[train], X[test], scale)
        errors.append([abs(oracle.regress(matrix, y[train], k) - y[test]).mean() for k in KS])
    np.testing.assert_allclose(model.cv_results_["mean_test_mae"], np.mean(errors, axis=0))


@pytest.mark.parametrize("width", [2, 3, 12])
def test_the_tree_serves_it(fitted, width):
    train, queries = np.split(np.random.default_rng(0).normal(size=(14_000, width)), [6000])
    metric = fitted(train, "roots")
    index = Index(metric, metric.points(train))
    _, rows = nearest_rows(index, metric.embed(queries), 5, 2)
    expected = numpy_distances(train, queries[:300], None).argsort()[:, :5]
    np.testing.assert_array_equal(rows[:300], expected)
    assert index.searcher.planner.tree


def test_each_column_gets_its_share_of_the_distance(fitted):
    X, _ = problem(20, 0.1)
    coordinates = numpy_coordinates(X, X, "standard")
    gaps = fitted(X, "roots", "standard").column_gaps(X, X[0])
    np.testing.assert_allclose(gaps, np.square(coordinates - coordinates[0]), atol=1e-12)
