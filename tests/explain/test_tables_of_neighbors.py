"""`explain_table` and `neighbors_table`, against a loop over the queries."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from vecinos import VecinosError

pytestmark = pytest.mark.usefixtures("quietly")


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("vecinos.explain.comparables.NEIGHBORS_PER_BATCH", 50)
    monkeypatch.setattr("vecinos.explain.voter_table.VOTERS_PER_BATCH", 50)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("top", [None, 1, 3, 50])
@pytest.mark.parametrize("seed", range(3))
def test_comparables_are_the_heaviest_voters_and_the_rest(seed, top):
    random = np.random.default_rng(seed)
    X, queries = random.normal(size=(120, 3)), random.normal(size=(90, 3))
    y, row_weights = random.normal(size=120), random.uniform(0.2, 5, 120)
    model = vecinos.KNNRegressor(6, weights="distance", scale=None, tie_tolerance=0)
    table, expected = model.fit(X, y, row_weights).explain_table(queries, top=top), []
    for at, query in enumerate(queries):
        apart = np.linalg.norm(X - query, axis=1)
        rows = np.argsort(apart)[:6]
        weights = row_weights[rows] / apart[rows] / (row_weights[rows] / apart[rows]).sum()
        rows, weights = rows[np.argsort(-weights)], np.sort(weights)[::-1]
        start = at, weights @ y[rows]
        for rank, (row, w) in enumerate(zip(rows[:top], weights, strict=False), 1):
            expected.append([*start, rank, row, apart[row], w, y[row], w * y[row], *X[row]])
        if top and top < 6:
            w, part, blanks = weights[top:].sum(), weights[top:] @ y[rows[top:]], [np.nan] * 3
            expected.append([*start, *blanks, w, part / w, part, *blanks])
    amounts = table.drop("far_from_training", "note", strict=False)
    np.testing.assert_allclose(amounts.to_numpy(), expected)
    assert (table["far_from_training"].to_numpy() == model.is_far(queries)[table["query"]]).all()


@pytest.mark.parametrize("top", [None, 2])
@pytest.mark.parametrize("kind", ["KNNClassifier", "AutoKNNClassifier", "AutoKNNRegressor"])
def test_contributions_sum_to_the_estimate(kind, top):
    random = np.random.default_rng(0)
    X, queries = random.normal(size=(200, 3)), 2 * random.normal(size=(40, 3))
    queries[5] = np.nan
    y = np.maximum(X[:, 0] + X[:, 1], 0) if "Regressor" in kind else X[:, :3].argmax(axis=1)
    model = getattr(vecinos, kind)().fit(X, y)
    table = model.explain_table(queries, top=top)
    sums = table.group_by("query", maintain_order=True).agg(pl.col("contribution", "weight").sum())
    estimates = (
        model.predict(queries) if "Regressor" in kind else model.predict_proba(queries).max(1)
    )
    np.testing.assert_allclose(sums["contribution"], estimates, atol=1e-12)
    np.testing.assert_allclose(sums["weight"], 1)
    assert ("adjustment" in table) == getattr(model, "adjusted_", False)


def test_a_median_has_no_contributions():
    model = vecinos.KNNRegressor(3, aggregate="median").fit([[1], [2], [4]], [10, 20, 90])
    table = model.explain_table([[0]], top=1)
    assert table.select("prediction", "target").rows() == [(20, 10), (20, None)]
    assert "contribution" not in table


def test_neighbors_keep_their_own_values(frame, tmp_path):
    columns = {
        "house_id": ["h1", "h2", "h3"],
        "distance": [1.5, None, 9.0],
        "rooms": [2, 3, None],
        "sold": [dt.date(2024, 1, 31), None, dt.date(2020, 2, 29)],
        "seen": [dt.datetime(2024, 1, 31, 8, 30), None, dt.datetime(2020, 2, 29, 0, 0, 1)],
        "listed": [dt.timedelta(hours=3), dt.timedelta(days=2), None],
        "pool": [True, False, True],
        "kind": ["=flat", None, "house"],
    }
    model = vecinos.KNNClassifier(2, column_types={"house_id": "identifier"})
    vecinos.save(model.fit(frame(columns), ["x", "y", "x"]), tmp_path / "m")
    table = vecinos.load(tmp_path / "m").neighbors_table()
    assert table.columns[:6] == [
        "query",
        "rank",
        "neighbor",
        "distance",
        "house_id",
        "neighbor_distance",
    ]
    for query, _, row, _, *own in table.rows():
        assert query != row
        assert own == [*(cells[row] for cells in columns.values()), "xyx"[row]]
    lines = model.explain_table(frame(columns), top=1).filter(rank=1)
    assert (
        lines["query_house_id"].to_list()
        == lines["neighbor_house_id"].to_list()
        == ["h1", "h2", "h3"]
    )


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (list("abcd"), list("abcd")),
        ([7, 5, 3, 1], [7, 5, 3, 1]),
        (pd.date_range("2024-01-01", periods=4), [f"2024-01-0{n}" for n in range(1, 5)]),
        (pd.MultiIndex.from_product([["a", "b"], [1, 2]]), ["a, 1", "a, 2", "b, 1", "b, 2"]),
    ],
)
def test_a_pandas_index_names_the_rows(index, names, tmp_path):
    X = pd.DataFrame({"x": [0.5, 1.5, 2.5, 9.5]}, index)
    vecinos.save(vecinos.KNNRegressor(1).fit(X, [1, None, 3, 4]), tmp_path / "m")
    model, (first, _, third, last) = vecinos.load(tmp_path / "m"), names
    pairs = model.neighbors_table().select("query", "neighbor").rows()
    assert pairs == [(first, third), (third, first), (last, third)]
    for table in (model.neighbors_table(X[2:]), model.explain_table(X[2:])):
        assert table.select("query", "neighbor").rows() == [(third, third), (last, last)]
    explanation = model.explain(X[3:])
    assert explanation[0].neighbours[0].identifier == last
    assert f"Prediction for row {last}" in str(explanation)


def test_each_column_that_a_line_cites_is_shown():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(300, 30))).add_prefix("v")
    explanation = vecinos.KNNRegressor(12).fit(X, X["v0"]).explain(X[:1] + 0.3)
    lines = str(explanation).splitlines()
    (header,) = (line.split() for line in lines if "Set apart by" in line)
    cited = {
        word.rstrip(",")
        for line in lines
        for word in line.split()
        if word[1:2].isdigit() and word[0] == "v"
    }
    assert {voter.set_apart_by[0] for voter in explanation[0].neighbours} <= cited <= set(header)


@pytest.mark.parametrize("top", [0, -1, 1.5, True, "5"])
def test_a_wrong_top(top):
    with pytest.raises(VecinosError, match="top must be a whole number"):
        vecinos.KNNRegressor(1).fit([[1], [2]], [1, 2]).explain_table([[1]], top=top)


def test_mape_leaves_out_a_truth_of_zero():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(80, 2)), random.integers(-3, 4, 80) * 1.5
    model = vecinos.KNNRegressorCV([1, 9], cv=4, scoring="mape").fit(X, y)
    shares = abs(model.predict(X + 0.1) - y)[y != 0] / abs(y[y != 0])
    assert model.evaluate(X + 0.1, y).scores["mape"] == pytest.approx(shares.mean())
    assert model.best_score_ == model.cv_results_["mean_test_mape"].min()


def test_an_ordered_target_keeps_its_order(tmp_path):
    levels, x = ["low", "mid", "high"], np.random.default_rng(0).uniform(0, 3, (90, 1))
    labels = np.array(levels)[x[:, 0].astype(int)]
    y = pd.Series(pd.Categorical(labels, ["none", *levels], ordered=True))
    vecinos.save(vecinos.KNNClassifierCV(4, cv=3).fit(x, y), tmp_path / "m")
    model, plain = vecinos.load(tmp_path / "m"), vecinos.KNNClassifierCV(4, cv=3).fit(x, labels)
    assert model.classes_.tolist() == sorted(levels)
    table = model.predict_table(x)
    assert table.columns[1:] == [f"probability_{level}" for level in levels]
    assert table.equals(plain.predict_table(x).select(table.columns))
    assert model.evaluate_held_out().confusion.labels == levels
    assert model.evaluate(x, y).confusion.labels == levels
    assert (
        model.evaluate(x, y).confusion.by_class()["mid"]
        == plain.evaluate(x, y).confusion.by_class()["mid"]
    )
    assert [t.get_text() for t in vecinos.plots.confusion(model).get_xticklabels()] == levels
    assert "3: low (" in str(model.summary())
