"""Rows of float32 or small integers stay as they came, and give the results of float64."""

import pickle

import numpy as np
import polars as pl
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def problem(dtype, rows=400, width=6):
    random = np.random.default_rng(0)
    X = random.uniform(-120 if dtype != np.uint8 else 0, 120, (rows, width)).astype(dtype)
    return X, X[:, 0].astype(float) - X[:, 1] + random.normal(0, 20, rows)


def results(model, X, y, folder):
    vecinos.save(model.fit(X[:300], y[:300]), folder / "model")
    queries = X[300:]
    return [
        model.predict(queries),
        vecinos.load(folder / "model").predict(queries),
        *model.kneighbors(queries),
        *model.kneighbors(),
        model.predict_interval(queries),
        model.is_far(queries),
        model.explain(queries[:3]).to_frame()["distance"].to_numpy(),
    ]


@pytest.mark.parametrize(
    ("dtype", "model"),
    [
        (np.float32, vecinos.KNNRegressor()),
        (np.float32, vecinos.KNNRegressor(metric="cosine")),
        (np.float32, vecinos.AutoKNNRegressor(outer_cv=None)),
        (np.float16, vecinos.KNNRegressor(metric="gower")),
        (np.int8, vecinos.KNNRegressor(metric="mahalanobis")),
        (np.int16, vecinos.KNNRegressorCV([3, 5], scale="rank")),
        (np.uint8, vecinos.KNNRegressor(metric="manhattan", scale="robust")),
    ],
)
def test_the_type_changes_no_result(dtype, model, tmp_path):
    X, y = problem(dtype)
    narrow, wide = (results(model, table, y, tmp_path) for table in (X, X.astype(float)))
    for ours, expected in zip(narrow, wide, strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_codes_for_a_blank_and_wild_cells_are_found_in_narrow_rows(dtype, tmp_path):
    X, y = problem(dtype)
    X[:, 2] = abs(X[:, 2])
    X[::20, 2], X[5, 3] = -999, 32000
    model = vecinos.KNNRegressor()
    narrow, wide = (results(model, table, y, tmp_path) for table in (X, X.astype(float)))
    columns = model.fitted_.schema.columns
    assert (columns[2].missing_code, columns[3].outliers) == (-999, (32000,))
    for ours, expected in zip(narrow, wide, strict=True):
        np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("as_table", [np.asarray, pl.from_numpy])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_pickle_holds_the_rows_once_and_in_their_own_type(as_table, metric):
    X, y = problem(np.float32, 3000, 200)
    model = vecinos.KNNRegressor(metric=metric).fit(as_table(X), y)
    model.predict(as_table(X[:300]))
    assert len(pickle.dumps(model)) < 1.2 * X.nbytes


@pytest.mark.parametrize(
    ("last", "stored"),
    [(255, np.uint8), (-1, np.int16), (0.5, np.float32), (np.nan, np.float32), (0.1, float)],
)
def test_a_large_table_is_stored_in_the_narrowest_type_that_holds_every_cell(last, stored):
    X = np.random.default_rng(0).integers(200, size=(11_000, 100)).astype(float)
    X[-1, -1] = last
    dataset = vecinos.NearestNeighbors().fit(X).fitted_.index.dataset
    assert dataset.cells.dtype == stored
    np.testing.assert_array_equal(dataset.values, X)


def test_changing_the_array_afterwards_does_not_change_the_model():
    X, y = problem(np.float32)
    model, queries = vecinos.KNNRegressor().fit(X, y), X.copy()
    before = model.predict(queries)
    X[:] = 0
    np.testing.assert_array_equal(model.predict(queries), before)
