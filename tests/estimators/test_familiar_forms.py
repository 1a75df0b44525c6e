"""What a user of scikit-learn brings to our own estimators: graphs, places, names and dicts."""

import datetime

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.cluster import DBSCAN
from sklearn.metrics import get_scorer
from sklearn.metrics.pairwise import haversine_distances
from sklearn.model_selection import KFold, cross_val_score

import vecinos
from vecinos import VecinosError


def places(count):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {"lat": random.uniform(-90, 90, count), "lon": random.uniform(-180, 180, count)}
    )


@pytest.mark.usefixtures("quietly")
def test_a_mixed_table_is_clustered_through_its_graph(penguins):
    X = penguins[0].drop_nulls()
    graph = vecinos.NearestNeighbors(60).fit(X).kneighbors_graph(mode="distance")
    matrix, dbscan = vecinos.pairwise_distances(X), DBSCAN(0.06, metric="precomputed")
    np.testing.assert_allclose(graph.data.reshape(-1, 60), np.sort(matrix)[:, 1:61])
    clusters = dbscan.fit_predict(graph)
    assert clusters.max() >= 2
    np.testing.assert_array_equal(clusters, dbscan.fit_predict(matrix))


@pytest.mark.usefixtures("quietly")
def test_a_graph_counts_the_rows_that_were_left_out():
    model = vecinos.KNNRegressor(1).fit([[0.5], [1.5], [4.5], [9.5]], [1.5, None, 2.5, None])
    assert model.kneighbors_graph().toarray().tolist() == [
        [0, 0, 1, 0],
        [0] * 4,
        [1, 0, 0, 0],
        [0] * 4,
    ]
    assert model.kneighbors_graph([[8.0]]).toarray().tolist() == [[0, 0, 1, 0]]
    with pytest.raises(VecinosError, match="mode"):
        model.kneighbors_graph(mode="weights")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scale", ["auto", "rank"])
def test_haversine_takes_degrees_and_gives_kilometres(scale):
    table = places(3000)
    model = vecinos.NearestNeighbors(4, metric="haversine", scale=scale).fit(table[200:])
    distances, rows = model.kneighbors(table[:200])
    matrix = haversine_distances(np.radians(table[:200]), np.radians(table[200:])) * 6371.0088
    np.testing.assert_array_equal(rows, matrix.argsort()[:, :4])
    np.testing.assert_allclose(distances, np.sort(matrix)[:, :4], rtol=1e-10)


def test_a_model_of_places_is_tuned_explained_and_saved(tmp_path):
    table = places(400)
    table.loc[7, "lon"] = np.nan
    model = vecinos.KNNClassifierCV(metric="haversine").fit(table, table.sum(axis=1) > 20)
    assert model.best_score_ > 0.95
    assert "kilometres" in str(model.summary())
    assert "lat" in str(model.explain(table[:1]))
    vecinos.save(model, tmp_path / "places")
    loaded = vecinos.load(tmp_path / "places")
    np.testing.assert_array_equal(loaded.predict_proba(table), model.predict_proba(table))


@pytest.mark.usefixtures("quietly")
def test_haversine_refuses_what_is_no_place():
    table, search = places(50), vecinos.NearestNeighbors(metric="haversine")
    with pytest.raises(VecinosError, match="two columns, latitude and then longitude"):
        search.fit(table.assign(height=table["lat"] * 2))
    with pytest.raises(VecinosError, match=r"'x' holds .* a latitude is from -90 to 90"):
        search.fit(table[["lon", "lat"]].set_axis(["x", "y"], axis=1))
    with pytest.raises(VecinosError, match="'lat' holds 95"):
        search.fit(table).kneighbors({"lat": 95, "lon": 0})
    with pytest.raises(VecinosError, match="cannot weigh"):
        search.set_params(column_weights={"lat": 2}).fit(table)


@pytest.mark.parametrize(
    ("theirs", "ours"), [("l1", "manhattan"), ("l2", "euclidean"), ("infinity", "chebyshev")]
)
def test_names_of_metrics(theirs, ours):
    assert vecinos.NearestNeighbors(metric=theirs).fit(places(9)).effective_metric_ == ours


@pytest.mark.usefixtures("quietly")
@pytest.mark.parametrize(
    ("name", "n_classes"),
    [
        *[(name, 2) for name in ("recall", "precision", "recall_macro", "neg_brier_score")],
        *[(name, 3) for name in ("f1_macro", "precision_macro", "roc_auc_ovr", "recall_macro")],
        ("neg_mean_absolute_error", 0),
        ("neg_root_mean_squared_error", 0),
    ],
)
def test_a_scorer_s_name_gives_its_score(name, n_classes):
    X = np.random.default_rng(0).normal(size=(300, 3))
    y, options = X[:, 0] + X[:, 1] ** 3, {"weights": "distance"}
    plain, tuned = vecinos.KNNRegressor(7, **options), vecinos.KNNRegressorCV([7], **options)
    if n_classes:
        y = np.digitize(y, [0.3, 1.2][: n_classes - 1])
        plain = vecinos.KNNClassifier(7, **options)
        tuned = vecinos.KNNClassifierCV([7], threshold=None, **options)
    tuned.set_params(cv=KFold(3), scoring=name).fit(X, y)
    expected = cross_val_score(plain, X, y, cv=KFold(3), scoring=get_scorer(name)).mean()
    assert tuned.best_score_ == pytest.approx(abs(expected))
    assert vecinos.column_importance(tuned, scoring=name, n_repeats=1).scoring == tuned.scoring_


def test_a_macro_average_of_two_classes_is_not_taken_for_the_positive_class_s_score():
    table = places(60)
    with pytest.raises(VecinosError, match="f1_macro"):
        vecinos.KNNClassifierCV(scoring="f1_macro").fit(table, np.arange(60) % 2)


@pytest.mark.usefixtures("quietly")
def test_dicts_are_rows_or_columns(penguins):
    X, y = penguins
    X = X.with_columns(seen=np.datetime64("2024-01-01") + np.arange(344) * 7 % 90)
    model = vecinos.KNNClassifier().fit(X, y)
    expected = model.predict_proba(X)
    rows = [{k: v for k, v in reversed(row.items()) if v is not None} for row in X.to_dicts()]
    assert isinstance(rows[0]["seen"], datetime.date)
    np.testing.assert_array_equal(model.predict_proba(rows), expected)
    np.testing.assert_array_equal(model.predict_proba(rows[0]), expected[:1])
    for columns in X.to_dict(as_series=False), X.to_dict(), {c.name: c.to_numpy() for c in X}:
        np.testing.assert_array_equal(model.predict_proba(columns), expected)
    from_rows = vecinos.KNNClassifier().fit(rows, y)
    assert from_rows.column_types_ == model.column_types_
    np.testing.assert_allclose(from_rows.predict_proba(X), expected)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"lat": 1.0, "lom": 2.0}, "lon"),
        ({"lat": [1.0, 2.0], "lon": [2.0]}, "columns of 1 and 2 values"),
        ({"lat": [1.0, 2.0], "lon": 2.0}, "'lat' holds a list"),
        ({}, "no keys"),
        ([{"lat": 1.0, "lon": 2.0}, [1.0, 2.0]], "some rows are dicts"),
        (sparse.csr_array(np.eye(2)), "vecinos.neighbors"),
        (sparse.dok_array(np.eye(2)), "vecinos.neighbors"),
    ],
)
def test_rows_in_a_wrong_form(rows, message):
    with pytest.raises(VecinosError, match=message):
        vecinos.NearestNeighbors().fit(places(9)).kneighbors(rows)
