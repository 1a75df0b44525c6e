"""Rows stay paired with their targets, and labels and categories keep their meaning."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import KFold

import vecinos
from vecinos import VecinosError

pytestmark = pytest.mark.usefixtures("quietly")
RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.normal(size=(200, 3)), columns=[*"abc"])
y = (X["a"] > 0).rename("y")
CLASSIFIERS = pytest.mark.parametrize(
    "kind", [vecinos.KNNClassifier, vecinos.KNNClassifierCV, vecinos.AutoKNNClassifier]
)


def test_y_is_not_the_size_s(train, cli, tmp_path):
    table = pl.DataFrame({"a": np.arange(90) / 7, "size": np.repeat([*"SML"], 30)})
    model, new = train(table, "size").model, table.with_columns(pl.col("size").replace("S", "Y"))
    assert model.evaluate(new, new["size"]).labels == [*"LMSY"]
    vecinos.save(model, tmp_path / "m")
    new.write_csv(tmp_path / "new.csv")
    assert cli("evaluate", "m", "new.csv", "--json").json["confusion_matrix"]["labels"] == [*"LMSY"]


@CLASSIFIERS
@pytest.mark.parametrize("rows", [20, 200])
def test_long_codes_keep_their_digits_beside_a_blank(kind, rows):
    codes = (10**17 + np.arange(rows) % 2).tolist()
    model = kind(column_types={"code": "nominal"}).fit(
        pl.DataFrame({"code": codes}), np.arange(rows) % 2
    )
    asked = [*codes, None]
    for frame in (pl.DataFrame({"code": asked}), pd.DataFrame({"code": pd.array(asked, "Int64")})):
        assert model.predict(frame)[:-1].tolist() == (np.arange(rows) % 2).tolist()


@CLASSIFIERS
@pytest.mark.parametrize(
    "levels",
    [
        [dt.time(8), dt.time(20)],
        pd.to_timedelta([1, 2], "h"),
        pd.date_range("2024-01-01 08:00", periods=2, tz="Europe/Madrid"),
    ],
)
def test_categories_of_times_in_a_few_rows(kind, levels):
    table = pd.DataFrame({"shift": pd.Categorical.from_codes(np.arange(100) % 2, levels)})
    assert kind().fit(table, np.arange(100) % 2).predict(table[:4]).tolist() == [0, 1, 0, 1]


def test_names_that_differ_only_in_type_are_refused():
    with pytest.raises(VecinosError, match="more than one column named '1'"):
        vecinos.KNNClassifier().fit(X.set_axis([1, "1", "c"], axis=1), y)


@CLASSIFIERS
def test_neighbours_are_aligned_with_the_table(kind):
    distances, rows = kind().fit(X, y.astype(float).mask(X.index == 3)).kneighbors(n_neighbors=2)
    packed = kind().fit(X.drop(3), y.drop(3)).kneighbors(n_neighbors=2)[1]
    np.testing.assert_array_equal(np.delete(rows, 3, axis=0), packed + (packed >= 3))
    assert (rows[3] == -1).all() and np.isnan(distances[3]).all()


@CLASSIFIERS
def test_indexes_in_another_order_get_a_notice(kind, notices):
    model = kind()
    for call in (model.fit, model.score, model.evaluate):
        assert "y.loc[X.index]" in notices(call, X, y[::-1])[0]
    assert notices(model.score, X[50:], y[50:].reset_index(drop=True)) == []
    with pytest.raises(VecinosError, match="20 rows, and sample_weight has 50"):
        model.score(X[:20], y[:20], np.ones(50))


@pytest.mark.parametrize("copies", [1, 2])
def test_evaluate_counts_the_training_rows(train, copies, cli, tmp_path):
    table = pl.from_pandas(X.assign(y=X.sum(axis=1) ** 2))
    model = train(pl.concat([table[:100]] * copies), "y").model
    found = {
        name: model.evaluate(rows, rows["y"])
        for name, rows in {
            "some": table[51:151],
            "all": table[:100].cast(pl.Float32),
            "new": table[100:],
        }.items()
    }
    assert [(e.n_training_rows, e.optimistic) for e in found.values()] == [
        (49, True),
        (100, True),
        (0, False),
    ]
    vecinos.save(model, tmp_path / "m")
    table[51:151].write_csv(tmp_path / "some.csv")
    assert "optimistic, since 49 of them" in cli("evaluate", "m", "some.csv").out


@pytest.mark.parametrize(
    "model", [vecinos.KNNClassifierCV(cv=KFold(3)), vecinos.AutoKNNClassifier(outer_cv=KFold(3))]
)
def test_saved_folds_are_not_used_on_another_table(model, tmp_path):
    vecinos.save(model.fit(X[:40], y[:40]), tmp_path / "m")
    with pytest.raises(VecinosError, match="folds are those of a table of 40 rows"):
        clone(vecinos.load(tmp_path / "m")).fit(X, y)


@CLASSIFIERS
def test_bagging_with_two_positives(kind):
    rare = np.arange(90) < 2
    rows = X[:90].to_numpy() + 9 * rare[:, None]
    shares = BaggingClassifier(kind(), 20, random_state=0).fit(rows, rare).predict_proba(rows)
    assert shares[:2, 1].min() > shares[2:, 1].max()


def test_long_arrow_integers_beside_a_null():
    codes = pd.array([10**17 + 1, 10**17 + 2, None], "int64[pyarrow]")
    X = pd.DataFrame({"code": codes})
    model = vecinos.KNNClassifier(1, column_types={"code": "nominal"}).fit(X, [*"abc"])
    assert model.predict(X[:2]).tolist() == ["a", "b"]
