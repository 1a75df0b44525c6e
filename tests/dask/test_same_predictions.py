"""The local estimator is the oracle, however the rows are cut."""

import dask
import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import vecinos
import vecinos.dask
from vecinos.dask.model import ClusterModel

pytestmark = pytest.mark.usefixtures("cluster", "quietly")
TARGETS = ["label", "amount"]
# Empty partitions, ones smaller than k, and ones of a single class.
RAGGED = (0, 1, 3, 3, 90, 200, 240)
MANY = tuple(range(20, 240, 20))  # more than are merged at once


def agree(kind, table, parts, queries, asked, row_weights=None, **parameters):
    target = "label" if kind == "KNNClassifier" else "amount"
    local = getattr(vecinos, kind)(**parameters)
    local.fit(table.drop(columns=TARGETS), table[target], row_weights)
    sharded = getattr(vecinos.dask, kind)(**parameters)
    sharded.fit(parts.drop(columns=TARGETS), parts[target], row_weights)
    if kind == "KNNClassifier":
        labels, shares = dask.compute(sharded.predict(asked), sharded.predict_proba(asked))
        assert_array_equal(labels, local.predict(queries))
        assert_allclose(shares, local.predict_proba(queries), rtol=0, atol=1e-9)
        assert list(shares.columns) == list(local.classes_)
    else:
        assert_allclose(sharded.predict(asked).compute(), local.predict(queries), rtol=0, atol=1e-9)
    assert sharded.summary() == local.summary()


@pytest.fixture(scope="module")
def queries(mixed):
    table = mixed(80, seed=1)
    table.iloc[5] = None
    table.loc[7, "town"] = "nowhere"
    return table


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower"])
@pytest.mark.parametrize("kind", ["KNNClassifier", "KNNRegressor"])
def test_ragged_partitions_with_ties_and_blanks(mixed, cut, queries, kind, metric):
    table = mixed(240, seed=0)
    asked = cut(queries, 0, 30)
    agree(kind, table, cut(table, *RAGGED), queries, asked, n_neighbors=6, metric=metric)


@pytest.mark.parametrize(
    ("kind", "cuts", "parameters"),
    [
        ("KNNClassifier", (), {"weights": "distance", "metric": "euclidean", "scale": "range"}),
        (
            "KNNClassifier",
            MANY,
            {"weights": "triangular", "metric": "manhattan", "n_neighbors": 30},
        ),
        ("KNNClassifier", (100,), {"weights": "rank", "class_weight": "balanced"}),
        ("KNNClassifier", (100,), {"n_neighbors": 240, "class_weight": {"top": 4}}),
        ("KNNClassifier", (7, 150), {"metric": "chebyshev", "scale": "robust", "tie_tolerance": 0}),
        ("KNNRegressor", (7, 150), {"aggregate": "median", "metric": "minkowski", "p": 3}),
        ("KNNRegressor", (120,), {"weights": "gaussian", "column_weights": {"far": 0, "town": 3}}),
        ("KNNRegressor", (120,), {"metric": "cosine", "column_weights": {"town": 0}}),
    ],
)
@pytest.mark.slow
def test_other_settings_with_row_weights(mixed, cut, queries, kind, cuts, parameters):
    table = mixed(260, seed=2)
    weights = np.random.default_rng(0).integers(1, 4, len(table)) / 2
    weights[:7] = 0
    agree(kind, table, cut(table, *cuts), queries, cut(queries), weights, **parameters)


def test_blank_queries_take_the_medians_of_a_table_that_had_no_blank(mixed, cut, queries):
    table = mixed(240, seed=3, blanks=False)
    table["count"] += np.random.default_rng(0).exponential(size=len(table))
    agree("KNNRegressor", table, cut(table, 50, 51), queries, cut(queries), metric="euclidean")


def test_thousands_of_identical_rows_vote_across_partitions(cut):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.integers(0, 2, (6000, 3)), columns=["a", "b", "c"])
    table = table.assign(label=random.choice(["x", "y"], 6000), amount=random.normal(size=6000))
    parts, queries = cut(table, 10, 4000), table[:50]
    agree("KNNClassifier", table, parts, queries, cut(queries), metric="jaccard")
    agree("KNNRegressor", table, parts, queries, cut(queries))


def test_arrays_however_they_are_chunked():
    random = np.random.default_rng(0)
    X, queries = random.normal(size=(5000, 12)), random.normal(size=(300, 12))
    y = (X[:, 0] + random.normal(size=5000) > 0).astype(np.int8)
    local = vecinos.KNNClassifier(8).fit(X, y)
    sharded = vecinos.dask.KNNClassifier(8).fit(
        da.from_array(X, chunks=((2, 0, 2498, 2500), 5)), da.from_array(y, chunks=999)
    )
    labels = sharded.predict(da.from_array(queries, chunks=(200, 7)))
    assert (labels.chunks, labels.dtype) == (((200, 100),), np.int8)
    assert_array_equal(labels.compute(), local.predict(queries))
    assert_allclose(sharded.predict_proba(queries).compute(), local.predict_proba(queries))
    assert sharded.score(X[:100], y[:100]) == local.score(X[:100], y[:100])


def test_columns_are_typed_over_all_partitions(joined):
    rows = np.arange(40)
    table = pd.DataFrame(
        {
            "id": rows,
            "shop_id": rows % 20,  # differs in every row of each partition, and not of the table
            "name": [f"n{row}" for row in rows],
            "street": [f"s{row % 20}" for row in rows],
            "late": np.where(rows < 39, rows % 2, 2),
            "answer": np.where(rows < 20, "no", "yes"),
            "side": np.where(rows < 25, "left", "right"),
            "sparse": np.where(rows < 20, np.nan, rows),
            "nothing": np.nan,
            "day": pd.date_range("2020-01-01", periods=40),
            "y": np.where(rows == 3, np.nan, rows % 3),
        }
    )
    first = table[:20].assign(sparse=None)
    parts = joined(first, table[20:][table.columns[::-1]])
    types = {"side": "binary"}
    local = vecinos.KNNClassifier(column_types=types).fit(table.drop(columns="y"), table["y"])
    with pytest.warns(vecinos.VecinosWarning) as notices:
        sharded = vecinos.dask.KNNClassifier(column_types=types)
        sharded.fit(parts.drop(columns="y"), parts["y"])
    assert [
        str(notice.message)[:24] for notice in notices if notice.category is vecinos.VecinosWarning
    ] == [
        "left out 1 row with no v",
        "left out of the distance",
        "left out of the distance",
    ]
    assert sharded.column_types_ == local.column_types_
    assert sharded.columns_[3:] == local.columns_[3:]
    assert sharded.summary() == local.summary()
    assert_array_equal(sharded.predict(table).compute(), local.predict(table), strict=True)


def test_predictions_are_lazy_and_keep_the_index(mixed, cut):
    table = mixed(60, seed=0).set_index(np.arange(60)[::-1] % 35)
    parts = cut(table, 25)
    model = vecinos.dask.KNNRegressor().fit(parts.drop(columns=TARGETS), parts["amount"])
    unreadable = parts.map_partitions(lambda part: 1 / 0, meta=parts._meta)
    lazy = model.predict(unreadable)
    with pytest.raises(ZeroDivisionError):
        lazy.compute()
    both = vecinos.dask.predict(model, parts, keep_columns=True).compute()
    assert list(both.columns) == [*table.columns, "prediction"]
    assert_array_equal(both.index, table.index)
    assert_allclose(both["prediction"], model.predict_table(parts)["prediction"])
    assert_array_equal(model.predict(parts).compute().index, table.index)


def test_evaluation_is_the_local_one_and_knows_training_rows(mixed, cut):
    table, fresh = (mixed(90, seed).assign(far=np.arange(90.0) + seed / 3) for seed in (0, 1))
    parts = cut(table, 40)
    local = vecinos.KNNClassifier().fit(table.drop(columns=TARGETS), table["label"])
    sharded = vecinos.dask.KNNClassifier().fit(parts.drop(columns=TARGETS), parts["label"])
    for rows, optimistic in ((table, True), (fresh, False)):
        evaluation = sharded.evaluate(cut(rows, 9), cut(rows, 9)["label"])
        assert evaluation.text() == local.evaluate(rows, rows["label"]).text()
        assert evaluation.optimistic is optimistic


@pytest.mark.parametrize("kind", ["KNNClassifier", "AutoKNNClassifier"])
def test_a_local_model_is_sent_once_for_many_queries(mixed, cut, queries, kind):
    table = pl.from_pandas(mixed(200, seed=0))
    model = getattr(vecinos, kind)().fit(table.drop(TARGETS), table["label"])
    asked = cut(queries, 0, 10, 50)
    labels = vecinos.dask.predict(model, asked)
    shares = vecinos.dask.predict(model, asked, method="predict_proba")
    assert_array_equal(labels.compute(), model.predict(queries))
    assert_array_equal(shares.compute(), model.predict_proba(queries))
    # The model and its reader, however many partitions there are.
    assert sum(str(key).startswith("constant") for key in labels.__dask_graph__()) == 2


def test_the_names_say_which_column_is_the_latitude(cut):
    table = pd.DataFrame(np.random.default_rng(0).uniform(-80, 80, (90, 2)), columns=["lon", "lat"])
    table["amount"] = table["lat"] * table["lon"]
    options, parts = {"metric": "haversine", "weights": "distance"}, cut(table[:60], 25)
    sharded = vecinos.dask.KNNRegressor(**options).fit(parts[["lon", "lat"]], parts["amount"])
    latitude_first = table[["lat", "lon"]].to_numpy()
    local = vecinos.KNNRegressor(**options).fit(latitude_first[:60], table["amount"][:60])
    found = sharded.predict(cut(table[60:][["lon", "lat"]], 10)).compute()
    assert_allclose(found, local.predict(latitude_first[60:]), rtol=1e-9)


@pytest.mark.parametrize("n_queries", [0, 1, 30])
@pytest.mark.parametrize("same", [None, "town"])
def test_a_model_in_one_piece_votes_on_the_workers_as_it_does_here(mixed, same, n_queries):
    table = mixed(80, seed=1)
    X = table.drop(columns=["label", "amount"])
    model = vecinos.KNNClassifier(3, same=same).fit(X, table["label"]).fitted_
    queries = model.reader.read(X[:n_queries])
    found, expected = ClusterModel.like(model).predict(queries), model.predict(queries)
    np.testing.assert_array_equal(found.estimates, expected.estimates)
    np.testing.assert_array_equal(found.classes, expected.classes)
