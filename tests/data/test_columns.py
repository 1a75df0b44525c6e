"""How frames, targets and labels come in."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

from vecinos import (
    KNNClassifier,
    KNNRegressor,
    NearestNeighbors,
    VecinosError,
    VecinosWarning,
    pairwise_distances,
)


def test_kinds_are_inferred_alike_in_every_library(frame):
    columns = {
        "amount": [1.5, None, 3.0],
        "count": [1, None, 5],
        "flag": [True, None, False],
        "dummy": [0, 1, None],
        "answer": ["Sí", "no", None],
        "colour": ["red", None, "blue"],
        "day": [dt.date(2024, 1, 1), None, dt.date(2024, 1, 11)],
        "year": [2001, 2002, 2003],
        "customer_id": [7, 8, 2**62 + 1],
    }
    with pytest.warns(VecinosWarning, match="identifier.*'customer_id'"):
        model = NearestNeighbors().fit(frame(columns))
    kinds = "numeric numeric binary binary binary nominal numeric numeric identifier"
    assert " ".join(model.column_types_.values()) == kinds
    assert model.columns_[4].levels == ("no", "Sí")
    assert model.columns_[-1].levels == (7, 8, 2**62 + 1)
    assert model.effective_metric_ == "gower"


@pytest.mark.parametrize(("rows", "kind"), [(29, "nominal"), (30, "identifier")])
@pytest.mark.usefixtures("quietly")
def test_distinct_text_is_an_identifier_from_thirty_rows(rows, kind):
    table = pl.DataFrame({"who": [f"person {i}" for i in range(rows)], "x": np.arange(rows) / 2})
    model = NearestNeighbors(1).fit(table)
    assert model.column_types_["who"] == kind
    assert model.effective_metric_ == ("euclidean" if kind == "identifier" else "gower")


@pytest.mark.parametrize(
    "cells",
    [
        pd.array([2, None, 7], "Int64"),
        pd.array([2, None, 7], "Float32"),
        pd.array([2, None, 7], "int64[pyarrow]"),
        pd.Series([2, pd.NA, 7.0], dtype=object),
        pd.Series([Decimal(2), None, Decimal(7)]),
        pd.to_datetime(["2024-01-02", None, "2024-01-07"]),
        pd.to_datetime(["2024-01-02", None, "2024-01-07"]).tz_localize("Europe/Madrid"),
        pd.to_timedelta([2, None, 7], unit="D"),
    ],
)
def test_numbers_and_dates_of_any_pandas_dtype(cells):
    distances = pairwise_distances(pd.DataFrame({"x": cells}), metric="euclidean")
    assert distances[0].tolist() == [0, 2.5, 5]


@pytest.mark.usefixtures("quietly")
def test_a_few_pandas_rows_are_read_as_many_are():
    random = np.random.default_rng(0)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(random.integers(4, size=80), unit="D")
    table = pd.DataFrame(
        {
            "amount": random.random(80).astype(np.float32),
            "count": pd.array([*random.integers(9, size=79), None], "Int64"),
            "moment": days + pd.to_timedelta(random.integers(86_400, size=80), unit="s"),
            "day": pd.Categorical(days),
            "code": pd.Categorical(2**60 + random.integers(3, size=80)),
            "flag": random.random(80) < 0.5,
            "size": pd.cut(random.random(80), 3),
        }
    )
    model = NearestNeighbors().fit(table)
    np.testing.assert_equal(model.kneighbors(table[-5:]), [p[-5:] for p in model.kneighbors(table)])


def test_categories_are_matched_by_value_not_by_code():
    train = pd.DataFrame(
        {"colour": pd.Categorical(["red", "blue"]), "zone": pd.Categorical([10, 20])}
    )
    query = pd.DataFrame({"colour": pd.Categorical(["red"], ["x", "y", "red"]), "zone": [10.0]})
    assert pairwise_distances(train, query)[:, 0].tolist() == [0, 1]


@pytest.mark.parametrize("later", [True, 1, "YES", "sí"])
def test_a_yes_no_column_takes_any_affirmative(later):
    found = pairwise_distances(pl.DataFrame({"a": ["N", "S"]}), pl.DataFrame({"a": [later]}))
    assert found[:, 0].tolist() == [1, 0]


def test_a_declared_binary_marks_its_rarer_value_as_present():
    model = KNNRegressor(1, column_types={"sex": "binary"}).fit(
        pl.DataFrame({"sex": list("fmm")}), [1, 2, 3]
    )
    assert "binary (present: f)" in model.summary()


def test_an_array_of_text_keeps_its_numbers():
    table = np.array([[20, "red"], [40, "blue"], [60, "red"]])
    assert pairwise_distances(table)[0].tolist() == [0, 0.75, 0.5]


def test_a_column_with_no_value_is_left_out():
    table = pl.DataFrame({"x": [2, 5], "notes": pl.Series([None, None], dtype=pl.String)})
    with pytest.warns(VecinosWarning, match="blank in every row: 'notes'"):
        model = KNNRegressor(1).fit(table, [1, 2])
    assert model.predict(pl.DataFrame({"x": [5], "notes": ["late"]})).tolist() == [2]


def test_the_model_keeps_its_own_copy_of_the_rows():
    X = np.array([[2.0], [9.0]])
    model = KNNRegressor(1).fit(X, [1, 2])
    X[:] = X[::-1].copy()
    assert model.predict([[2]]).tolist() == [1]


@pytest.mark.parametrize(
    "y",
    [
        np.array(["b", "a"]),
        np.array([7, 3], np.int16),
        np.array([True, False]),
        np.array([1.5, 0.5]),
        np.array(["b", "a"], object),
    ],
)
def test_labels_come_back_as_given(y):
    found = KNNClassifier(1).fit([[2], [9]], y).predict([[2], [9]])
    assert found.dtype == y.dtype
    assert found.tolist() == y.tolist()


@pytest.mark.parametrize(
    "y", [pl.Series([7, None, 3]), pd.Series([7, None, 3], dtype="Int64"), [7, None, 3]]
)
def test_rows_with_no_target_are_left_out_and_counted(y):
    with pytest.warns(VecinosWarning, match="left out 1 row with no value"):
        model = KNNClassifier(1).fit([[2], [5], [9]], y)
    assert repr(model.predict([[6]]).tolist()) == "[3]"
    assert model.kneighbors([[6]])[1].tolist() == [[2]]


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (["N", "S", "S"], "S"),
        (["No", "Sí", "Sí"], "Sí"),
        ([0, 1, 1], 1),
        (["ill", "well", "well"], "ill"),
        (["a", "b"], "b"),
    ],
)
def test_the_positive_class(labels, positive):
    assert (
        KNNClassifier(1).fit(np.arange(2, 2 + len(labels))[:, None], labels).positive_ == positive
    )


@pytest.mark.parametrize(
    ("X", "y", "options", "message"),
    [
        ({"age": [2.0, np.inf]}, "ab", {}, "column 'age' holds infinity in row 1"),
        ({"age": []}, "", {}, "the table is empty"),
        ({"age": [2, 3]}, "aa", {}, "only one class, 'a'"),
        ({"age": [2, 3]}, "abb", {}, "2 rows, and the target has 3"),
        ({"age": ["two", "forty"]}, "ab", {"column_types": {"age": "numeric"}}, "'two' in row 0"),
        (
            {"age": [2, 3]},
            "ab",
            {"metric": "euclid"},
            "unknown metric 'euclid'; choose from 'auto', 'euclidean'",
        ),
        ({"age": [2, 3]}, "ab", {"scale": "z"}, "unknown scale 'z'"),
        ({"age": [2, 3]}, "ab", {"weights": len}, "unknown weights"),
        ({"age": [2, 3]}, "ab", {"n_neighbors": 0}, "at least 1; got 0"),
        ({"age": [2, 3]}, "ab", {"positive": "c"}, "positive 'c' is not a class"),
        ({"age": [2, 3]}, "ab", {"column_types": {"agee": "numeric"}}, "did you mean 'age'"),
        ({"age": [2, 3]}, "ab", {"column_types": {"age": "word"}}, "unknown type for column 'age'"),
        (
            {"age": [2, 3]},
            "ab",
            {"column_types": {"age": [1, 2]}},
            "holds 3 in row 1, which is not among",
        ),
        ({"age": [2, 3, 4]}, "abb", {"column_types": {"age": "binary"}}, "it has 3 values"),
        ({"age": [2, 3]}, "ab", {"column_weights": {"age": -1}}, "weight of column 'age' must be"),
        ({"age": [2, 3]}, "ab", {"column_weights": {"age": 0}}, "no column is left"),
        ({"age": [2, 3]}, "ab", {"class_weight": {"a": 0, "b": 0}}, "class 'a' is zero"),
        ({"age": [2, 3]}, "ab", {"n_jobs": 0}, "n_jobs must be"),
    ],
)
def test_bad_input_names_its_cause(X, y, options, message):
    with pytest.raises(VecinosError, match=message):
        KNNClassifier(**{"n_neighbors": 1} | options).fit(pd.DataFrame(X), list(y))


def test_too_many_classes_are_refused():
    with pytest.raises(VecinosError, match="2,001 classes, and the limit is 2,000"):
        KNNClassifier().fit(np.ones((2001, 1)), np.arange(2001))


def test_a_repeated_column_name_is_refused():
    with pytest.raises(VecinosError, match="more than one column named 'a'"):
        NearestNeighbors().fit(pd.DataFrame([[1, 2]], columns=["a", "a"]))


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        (-np.inf, "infinity in row 0"),
        (dt.date(2024, 1, 1), "here it holds dates"),
    ],
)
def test_a_bad_query_names_its_cause(cell, message):
    with pytest.raises(VecinosError, match=f"column 'age' .*{message}"):
        NearestNeighbors(1).fit(pl.DataFrame({"age": [2, 3]})).kneighbors(
            pl.DataFrame({"age": [cell]})
        )


def test_no_queries_give_no_predictions(penguins):
    assert KNNClassifier().fit(*penguins).predict_proba(penguins[0][:0]).shape == (0, 3)


def test_columns_named_by_numbers_are_matched_by_name_too():
    table = pd.DataFrame([[0, 9], [9, 0]], columns=[2020, 2021])
    assert KNNClassifier(1).fit(table, ["u", "v"]).predict(table[[2021, 2020]]).tolist() == [
        "u",
        "v",
    ]


def test_an_arrow_dictionary_inside_pandas():
    import pyarrow as pa

    levels = pa.DictionaryArray.from_arrays([2, 0, 1], ["low", "mid", "high"], ordered=True)
    table = pa.table({"size": levels}).to_pandas(types_mapper=pd.ArrowDtype)
    assert pairwise_distances(table)[0].tolist() == [0, 1, 0.5]


@pytest.mark.parametrize("name", ["...1", "N°", "Núm.", "Nº cliente", "customerid", "idcliente"])
@pytest.mark.usefixtures("quietly")
def test_the_usual_names_of_a_row_counter(name):
    model = NearestNeighbors().fit(pl.DataFrame({name: [1, 2, 3], "Nº hijos": [0, 2, 5]}))
    assert list(model.column_types_.values()) == ["identifier", "numeric"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"id": range(1, 41)}, "'id' seems only to name the rows"),
        ({"X": [*map(str, range(20)), *"*" * 20]}, r"only numbers besides '\*'"),
    ],
)
def test_a_doubtful_type_gets_a_notice(table, message):
    with pytest.warns(VecinosWarning, match=message):
        NearestNeighbors().fit(pl.DataFrame(table))


@pytest.mark.usefixtures("quietly")
def test_score_takes_the_targets_that_fit_takes():
    X = [[2], [5], [9], [20]]
    assert (
        KNNClassifier(1).fit(X, ["a", None, "b", "b"]).score(X, ["a", None, "b", "a"], [1, 9, 2, 1])
        == 0.75
    )
    assert KNNRegressor(1).fit(X, [1, None, 3, 4]).score(X, [1, None, 3, 4]) == 1


def test_p_alone_chooses_minkowski():
    assert pairwise_distances([[0, 0], [3, 4]], p=1)[0, 1] == 7


@pytest.mark.usefixtures("quietly")
def test_the_saved_index_of_stacked_tables_is_no_predictor():
    table = pl.DataFrame({"Unnamed: 0": [*range(40), *range(5)], "x": np.arange(45) / 2})
    assert NearestNeighbors().fit(table).column_types_["Unnamed: 0"] == "identifier"
