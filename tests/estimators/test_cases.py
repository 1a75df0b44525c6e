"""Small inputs that trip other kNN tools. Data is unscaled and Euclidean unless stated."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import LeaveOneOut

import vecinos
from vecinos import KNNClassifier, KNNRegressor, NearestNeighbors, VecinosError, pairwise_distances
from vecinos.engine.search.rounds import Searcher
from vecinos.metrics.curves import Ranked


def column(*values, dtype=float):
    return np.array(values, dtype)[:, None]


def classifier(k, X, y, **options):
    return KNNClassifier(k, scale=None, **options).fit(X, y)


def regressor(k, X, y, **options):
    return KNNRegressor(k, scale=None, **options).fit(X, y)


def test_row_order_does_not_change_the_answer():
    for labels in set(itertools.permutations(["no", "no", "yes", "yes", "yes"])):
        assert classifier(1, column(1, 1, 1, 1, 1), list(labels)).predict_proba([[1]])[0, 1] == 0.6


def test_a_split_vote_goes_to_the_nearer_class():
    model = classifier(2, column(1, 4), ["b", "a"])
    assert model.predict_proba([[2]]).tolist() == [[0.5, 0.5]]
    assert model.predict([[2]]).tolist() == ["b"]


def test_a_split_at_equal_distances_goes_to_the_commoner_class_and_then_the_first():
    assert classifier(2, column(1, 3, 50), ["a", "b", "b"]).predict([[2]]).tolist() == ["b"]
    assert classifier(2, column(1, 3), ["b", "a"]).predict([[2]]).tolist() == ["a"]


def test_there_are_never_too_many_ties():
    assert regressor(3, np.zeros((1500, 1)), [1] * 900 + [6] * 600).predict([[0]]).tolist() == [3.0]


def test_the_tolerance_is_on_squared_distances():
    X, y = [[100, 0], [100, 1], [100, 1.01]], [0, 2, 100]
    assert regressor(1, X, y).predict([[0, 0]]).tolist() == [1]
    assert regressor(1, X, y, tie_tolerance=0).predict([[0, 0]]).tolist() == [0]


def test_leave_one_out_drops_the_right_twin():
    X, y = column(5, 5, 9), ["a", "b", "a"]
    assert NearestNeighbors(1, scale=None).fit(X).kneighbors()[1][:2, 0].tolist() == [1, 0]
    model = vecinos.KNNClassifierCV(1, scale=None, cv="loo").fit(X, y)
    assert model.classes_[model.fitted_.cv_result.voted.classes[:2]].tolist() == ["b", "a"]


def test_float32_input_picks_the_right_row():
    model = classifier(1, column(10000, 10001, dtype=np.float32), ["a", "b"])
    query = column(10000.75, dtype=np.float32)
    assert model.kneighbors(query, 2)[0].tolist() == [[0.25, 0.75]]
    assert model.predict(query).tolist() == ["b"]


def test_exact_matches_share_all_the_weight():
    assert regressor(3, column(2, 2, 5), [10, 20, 90], weights="distance").predict([[2]]) == [15]


def test_column_weights_count():
    assert pairwise_distances([[0, 0], [3, 1]], column_weights={"x0": 1, "x1": 16})[0, 1] == 5


@pytest.mark.parametrize("dtype", [object, "str", "string[python]", "string[pyarrow]", "category"])
def test_mixed_columns_in_every_pandas_text_dtype(dtype, frame):
    table = pd.DataFrame(
        {"age": [20, 40, 60], "colour": pd.Series(["red", "blue", "red"], dtype=dtype)}
    )
    query = frame({"age": [30], "colour": ["red"]})
    assert pairwise_distances(table, query)[:, 0] == pytest.approx([0.125, 0.625, 0.375])


def test_mixed_columns_in_every_library(frame):
    table = frame({"age": [20, 40, 60], "colour": ["red", "blue", "red"]})
    query = frame({"age": [30], "colour": ["red"]})
    assert pairwise_distances(table, query)[:, 0] == pytest.approx([0.125, 0.625, 0.375])


def test_gower_on_whole_numbers():
    assert pairwise_distances([[1, 10], [3, 30], [5, 20]], metric="gower")[0].tolist() == [
        0,
        0.75,
        0.75,
    ]


@pytest.mark.parametrize("library", ["pandas", "polars", "arrow"])
def test_ordered_levels_get_credit(library):
    import pyarrow as pa

    levels, sizes = ["low", "mid", "high"], ["high", "low", "mid"]
    table = pd.DataFrame({"size": pd.Categorical(sizes, levels, ordered=True)})
    table = {
        "pandas": table,
        "polars": pl.DataFrame({"size": sizes}, {"size": pl.Enum(levels)}),
        "arrow": pa.table(table),
    }[library]
    assert pairwise_distances(table, pl.DataFrame({"size": ["low"]}))[:, 0].tolist() == [1, 0, 0.5]


@pytest.mark.parametrize("queries", [column(4), column(4, 1000)])
def test_queries_do_not_change_the_ranges(queries):
    assert pairwise_distances(column(0, 10), queries, "gower")[:, 0] == pytest.approx([0.4, 0.6])


def test_gower_leaves_out_missing_values():
    found = pairwise_distances([[0, 0], [10, None], [4, 8]], [[8, 2]], "gower")
    assert found[:, 0] == pytest.approx([0.525, 0.2, 0.575])


def test_a_nearly_empty_row_is_not_everyones_neighbour():
    model = NearestNeighbors(1).fit([[0, 0, "red"], [10, 10, "blue"], [None, None, "red"]])
    assert model.kneighbors([[1, 1, "red"]])[1].tolist() == [[0]]


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_a_blank_query_gets_the_training_shares_or_mean(metric):
    X, queries = column(2, 3, 4, 9), column(2, np.nan)
    with pytest.warns(vecinos.VecinosWarning, match="every predictor is blank in row 1"):
        assert classifier(1, X, list("abbb"), metric=metric).predict_proba(queries).tolist() == [
            [1, 0],
            [0.25, 0.75],
        ]
    with pytest.warns(vecinos.VecinosWarning, match="row 1"):
        assert regressor(1, X, [1, 2, 3, 6], metric=metric).predict(queries).tolist() == [1, 3]


def test_columns_are_matched_by_name(frame):
    model = classifier(1, frame({"a": [0, 9], "b": [9, 0]}), ["u", "v"])
    assert model.predict(frame({"id": [7], "b": [9], "a": [0]})).tolist() == ["u"]
    with pytest.raises(VecinosError, match="lacks column 'b'"):
        model.predict(frame({"id": [7], "a": [0]}))


def test_k_beyond_the_rows():
    assert regressor(3, column(1, 2, 4), [3, 6, 9]).predict([[0]]).tolist() == [6]
    with pytest.raises(VecinosError, match="is 4, but the training table has only 3 rows"):
        regressor(4, column(1, 2, 4), [3, 6, 9])


def test_mahalanobis_learns_its_own_matrix():
    found = pairwise_distances([[0, 0], [2, 0], [0, 20], [2, 20]], metric="mahalanobis")
    assert found[0, 1:3] == pytest.approx([3**0.5] * 2)


@pytest.mark.parametrize(
    ("class_weight", "share"), [(None, 1 / 3), ("balanced", 2 / 3), ({"yes": 4}, 2 / 3)]
)
def test_a_rare_class_has_a_say(class_weight, share):
    model = classifier(
        3, column(1, 2, 3, 8, 9), ["no", "no", "yes", "no", "no"], class_weight=class_weight
    )
    assert model.predict_proba([[2]])[0, 1] == pytest.approx(share)


def test_every_k_comes_from_one_search(monkeypatch):
    searches, search = [], Searcher.search_until_verified
    monkeypatch.setattr(
        Searcher, "search_until_verified", lambda *given: searches.append(search(*given))
    )
    model = vecinos.KNNRegressorCV([1, 2], scale=None, cv=LeaveOneOut()).fit(
        column(0, 1, 3, 7), [0, 10, 30, 70]
    )
    assert model.cv_results_["mean_test_mae"].tolist() == [20, 25]
    assert len(searches) == 1


def test_one_is_the_event():
    found = vecinos.confusion_matrix([1, 1, 1, 0, 0], [1, 1, 0, 0, 0]).to_dict()
    assert (found["positive"], found["sensitivity"], found["specificity"]) == (1, 2 / 3, 1)


def test_a_class_that_is_never_true():
    found = vecinos.confusion_matrix(list("aaa"), list("aba"))
    assert found.counts.shape == (2, 2)
    assert np.isnan(found.by_class()["b"]["sensitivity"])
    assert "NaN" in str(found)


def test_auc_is_never_flipped():
    assert (
        Ranked(np.array([True, True, False, False]), np.array([0.2, 0.4, 0.4, 0.8])).auc() == 0.125
    )
