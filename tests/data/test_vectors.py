"""Columns of lists of numbers, against NumPy."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.metrics import r2_score

import vecinos
from vecinos import workflows

pytestmark = pytest.mark.usefixtures("quietly")


def rows(count, seed=0, length=12):
    random = np.random.default_rng(seed)
    vectors = random.normal(size=(count, length)) * np.geomspace(3, 0.1, length)
    size = random.normal(50, 10, count)
    return vectors, size, vectors[:, 0] - vectors[:, 1] + size / 10


def frame(vectors, size):
    return pl.DataFrame({"embedding": list(vectors), "size": size})


FORMS = {
    "polars lists": lambda v, s: pl.DataFrame({"embedding": v.tolist(), "size": s}),
    "polars arrays": lambda v, s: pl.DataFrame({"embedding": v, "size": s}),
    "pandas arrays": lambda v, s: pd.DataFrame({"embedding": list(v), "size": s}),
    "pandas tuples": lambda v, s: pd.DataFrame({"embedding": list(map(tuple, v)), "size": s}),
    "arrow": lambda v, s: pa.table({"embedding": v.tolist(), "size": s}),
    "dicts": lambda v, s: [{"embedding": a, "size": b} for a, b in zip(v.tolist(), s, strict=True)],
    "columns": lambda v, s: {"embedding": v, "size": s},
    "text": lambda v, s: {"embedding": list(map(str, v.tolist())), "size": s},
}


@pytest.mark.parametrize("form", FORMS)
def test_a_vector_weighs_as_one_column_and_keeps_its_shape(form):
    (known, size, y), (asked, sizes, _) = rows(200), rows(20, seed=1)
    model = vecinos.KNNRegressor(4).fit(FORMS[form](known, size), y)
    of_vector = np.square(asked[:, None] - known).sum(axis=2) / known.var(axis=0, ddof=1).sum()
    expected = np.sort(
        np.sqrt(of_vector + (np.subtract.outer(sizes, size) / size.std(ddof=1)) ** 2)
    )
    np.testing.assert_allclose(model.kneighbors(FORMS[form](asked, sizes))[0], expected[:, :4])
    one = {"embedding": asked[0].tolist(), "size": sizes[0]}
    np.testing.assert_allclose(model.kneighbors(one)[0], expected[:1, :4])
    assert model.column_types_ == {"embedding": "vector", "size": "numeric"}


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_unscaled_it_has_the_distances_of_its_matrix(metric):
    vectors = rows(50)[0]
    found = vecinos.pairwise_distances(pl.DataFrame({"v": vectors}), metric=metric, scale=None)
    np.testing.assert_allclose(
        found, vecinos.pairwise_distances(vectors, metric=metric, scale=None)
    )


@pytest.mark.parametrize("cv", [4, "loo"])
@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_each_fold_scales_it_by_its_own_rows(cv, metric):
    vectors, size, y = rows(40)
    X = frame(vectors, size)
    result = (
        vecinos.KNNRegressorCV([3], metric=metric, cv=cv, n_repeats=None)
        .fit(X, y)
        .fitted_.cv_result
    )
    for train, test in list(result.folds)[:4]:
        expected = vecinos.KNNRegressor(3, metric=metric).fit(X[train], y[train]).predict(X[test])
        found = result.voted.estimates[np.isin(result.voted.rows, test), 0]
        np.testing.assert_allclose(np.sort(found), np.sort(expected))


@pytest.mark.slow
@pytest.mark.parametrize("length", [12, 100])
def test_auto_learns_from_a_vector_in_parquet(length, tmp_path):
    (known, size, y), (asked, sizes, truth) = rows(300, 0, length), rows(100, 1, length)
    frame(known, size).with_columns(y=y).write_parquet(tmp_path / "t.parquet")
    frame(asked, sizes).write_parquet(tmp_path / "new.parquet")
    workflows.train(tmp_path / "t.parquet", "y", tmp_path / "m.vecinos", auto=True, outer_cv=2)
    for name in ("out.csv", "out.xlsx", "out.parquet"):
        workflows.predict(tmp_path / "m.vecinos", tmp_path / "new.parquet", tmp_path / name)
    found = pl.read_parquet(tmp_path / "out.parquet")
    assert found["embedding"].to_list() == asked.tolist() and r2_score(truth, found[:, -1]) > 0.9
    (row,) = vecinos.load(tmp_path / "m.vecinos").explain(frame(asked, sizes)[:1])
    assert list(row.values) == ["embedding", "size"] and row.values["embedding"].startswith("[")


@pytest.mark.parametrize("library", [pl, pd])
@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ([1.0, 2.0], "a list of 2 numbers in row 7, where its lists have 12"),
        ([None, *[1.0] * 11], "a blank or an infinity inside its list in row 7"),
        ([np.inf] * 12, "a blank or an infinity inside its list in row 7"),
    ],
)
def test_a_bad_vector_is_named(library, cell, message):
    vectors, _, y = rows(40)
    good, bad = vectors.tolist(), [*vectors[:7].tolist(), cell, *vectors[8:].tolist()]
    model = vecinos.KNNRegressor().fit(library.DataFrame({"v": good}), y)
    for use in (model.predict, lambda table: vecinos.KNNRegressor().fit(table, y)):
        with pytest.raises(vecinos.VecinosError, match=message):
            use(library.DataFrame({"v": bad}))


@pytest.mark.parametrize("library", [pl, pd])
def test_a_blank_or_empty_cell_is_a_blank_and_nobodys_neighbour(library):
    vectors, _, y = rows(100, length=64)
    vectors /= vectors.std(axis=0)
    X = library.DataFrame({"v": [None, [], *vectors[2:].tolist()]})
    assert vecinos.KNNRegressor(2).fit(X, y).kneighbors(X[2:])[1].min() >= 2


def test_a_vector_is_far_only_as_a_whole():
    known, size, y = rows(200)
    asked, sizes = known[:2].copy(), size[:2]
    asked[0, -1], asked[1] = 1.5, 30
    model = vecinos.KNNRegressor().fit(frame(known, size), y)
    assert model.is_far(frame(asked, sizes)).tolist() == [False, True]


def test_lists_where_there_were_none_and_none_where_there_were():
    vectors, size, y = rows(40)
    model = vecinos.KNNRegressor().fit(frame(vectors, size), y)
    with pytest.raises(vecinos.VecinosError, match="'embedding' must hold lists of numbers"):
        model.predict({"embedding": 3, "size": 4})
    with pytest.raises(vecinos.VecinosError, match="'size' holds a list in row 0"):
        model.predict([{"embedding": vectors[0], "size": [4, 5]}])
    with pytest.raises(vecinos.VecinosError, match="can only be 'vector'"):
        vecinos.KNNRegressor(column_types={"embedding": "numeric"}).fit(frame(vectors, size), y)


def test_auto_finds_the_column_of_earlier_after_a_vector():
    vectors, size, y = rows(80, length=3)
    X = frame(vectors, size).with_columns(day=np.arange(80) * 1.5)
    voters = vecinos.AutoKNNRegressor(earlier="day").fit(X, y).explain_table(X[40])
    assert len(voters) > 1 and voters["day"].max() < X["day"][40]
