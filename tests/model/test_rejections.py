"""`exclude` and `only`, against a plain loop, and through the workbook of comparables."""

from pathlib import Path

import numpy as np
import openpyxl
import oracle
import pandas as pd
import polars as pl
import pytest
from limited_tables import any_limits, distances, eligible, sales, without_filters

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def as_pairs(mask):
    return pl.DataFrame(dict(zip(("query", "neighbor"), np.nonzero(mask), strict=True)))


@pytest.mark.parametrize("seed", range(20))
def test_any_limits_and_rejections_match_a_loop_through_saving(seed, tmp_path):
    random = np.random.default_rng(seed)
    (X, y), (queries, _) = sales(random, 400, copies=seed % 2), sales(random, 50)
    limits, k = any_limits(random) if seed % 4 > 0 else {}, int(random.integers(1, 7))
    limits = {} if seed % 5 == 1 else limits
    weights = ["uniform", "distance", "rank"][seed % 3]
    options = {"metric": "euclidean", "weights": weights, "scale": None, **without_filters()}
    vecinos.save(vecinos.KNNRegressor(k, **options, **limits).fit(X, y), tmp_path / "m")
    apart, allowed = distances(X, queries), eligible(X, queries, **limits)
    ranks = np.where(allowed, apart, np.inf).argsort(axis=1).argsort(axis=1)
    rejected = (ranks < random.integers(0, 20, (50, 1))) & (random.random(ranks.shape) < 0.6)
    named = (random.random(ranks.shape) < 0.02) & (random.random((50, 1)) < 0.3) & ~rejected
    expected = np.full(50, np.nan)
    for at in range(50):
        rows = named[at] if named[at].any() else allowed[at] & ~rejected[at]
        if count := rows.sum() if named[at].any() else min(k, rows.sum()):
            expected[at] = oracle.regress(apart[at, rows][None], y[rows], count, weights)[0]
    model, given = (
        vecinos.load(tmp_path / "m"),
        {"exclude": as_pairs(rejected), "only": as_pairs(named)},
    )
    table = model.predict_table(queries, flag_far=True, **given)
    np.testing.assert_allclose(table["prediction"], expected)
    assert table["excluded"].to_list() == [
        ", ".join(map(str, r.nonzero()[0])) or None for r in rejected
    ]
    lines = model.explain_table(queries, **given).drop_nulls("neighbor")
    totals = np.bincount(lines["query"], lines["contribution"], 50)
    np.testing.assert_allclose(totals, np.nan_to_num(expected))


@pytest.mark.slow
@pytest.mark.parametrize("copies", [False, True])
@pytest.mark.parametrize(
    "model",
    [
        vecinos.AutoKNNRegressor(),
        vecinos.AutoKNNRegressor(adjust=False),
        vecinos.AutoKNNClassifier(),
        vecinos.KNNClassifierCV([5], weights="triangular", cv=3),
    ],
    ids=repr,
)
def test_a_rejection_is_a_removal_for_one_query_and_named_rows_all_vote(model, copies):
    random = np.random.default_rng(2)
    (X, y), (queries, _) = sales(random, 240, copies), sales(random, 6)
    model.fit(X, y if "Regressor" in type(model).__name__ else 1 * (y > 0))
    before = model.predict_table(queries, coverage=0.8)
    exclude = model.explain_table(queries).filter(pl.col("query") == 1, pl.col("rank") <= 2)
    only = pl.DataFrame({"query": [3] * 2 + [4] * 40, "neighbor": [7, 9, *range(40)]})
    after = model.predict_table(queries, coverage=0.8, exclude=exclude, only=only)
    assert after.select(before.columns)[[0, 2, 5]].equals(before[[0, 2, 5]])
    lines = model.explain_table(queries, exclude=exclude, only=only, adjustments=True)
    voters = lines.drop_nulls("neighbor").filter(pl.col("query").is_in([3, 4]))
    assert sorted(voters["query", "neighbor"].rows()) == sorted(only.rows())
    assert (voters["weight"].abs() > 1e-5).mean() > 0.9
    estimate = before.columns[1 if "probability" in lines else 0]
    removed = model.remove_rows(exclude["neighbor"]).predict_table(queries)
    assert after[estimate][1] == pytest.approx(removed[estimate][1])


def houses():
    ids = [f"H{n:03}" for n in range(60)]
    X, y = sales(np.random.default_rng(0), 60)
    return X["a", "b"].with_columns(house_id=pl.Series([*ids[:-1], "H000"])), y


def fitted():
    return vecinos.KNNRegressor(3, column_types={"house_id": "identifier"}).fit(*houses())


@pytest.mark.parametrize(
    "pairs",
    [
        {"query": [1], "neighbor": [5]},
        {"query": ["H001"], "neighbor": ["H005"]},
        {"query_house_id": ["H001"], "neighbor_house_id": ["H005"]},
        pd.DataFrame({"query": [1, 1, 2], "neighbor": [5, 5, np.nan]}),
        [(1, 5)],
    ],
)
def test_rows_are_named_by_number_or_identifier(pairs):
    table = fitted().predict_table(houses()[0][:3], only=pairs)
    assert table["only"].to_list() == [None, "5", None]
    assert table["prediction"][1] == houses()[1][5]


def test_a_pandas_index_names_rows():
    X = pd.DataFrame({"x": [0.0, 1, 5, 9]}, index=[30, 20, 10, 10])
    model = vecinos.KNNRegressor(1).fit(X, [1, 2, 3, 4])
    table = model.predict_table(X[:2], exclude=model.explain_table(X[:1]))
    assert table.rows() == [(2, "30"), (2, None)]
    with pytest.raises(vecinos.VecinosError, match="2 rows have that index label"):
        model.predict_table(X[:2], exclude=[(30, 10)])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"exclude": [(0, 60)]}, "neighbor 60, and there is none; give a row number from 0 to 59"),
        ({"exclude": [(0, -1)]}, "neighbor -1, and there is none"),
        ({"exclude": [(0, 1.5)]}, "neighbor 1.5, and there is none"),
        ({"exclude": [(3, 0)]}, "query 3, and there is none"),
        ({"only": {"query": [0], "neighbor": ["H999"]}}, "'H999', and there is none"),
        ({"only": {"query": [0], "neighbor": ["H000"]}}, "2 rows have that 'house_id': rows 0, 59"),
        ({"exclude": {"query": [0], "row": [1]}}, "lacks 'neighbor'"),
        ({"exclude": {"query": [None, 1], "neighbor": [1, 1]}}, "with no query"),
        ({"exclude": "pairs.csv"}, "takes a table"),
        ({"exclude": {"query": [0], "neighbor": [1], "neighbor_house_id": ["H002"]}}, "another"),
        ({"exclude": [(0, 1)], "only": [(0, 1)]}, "rejects every neighbour that query 0"),
        ({"exclude": [(0, row) for row in range(60)]}, "rejects every neighbour"),
    ],
)
def test_bad_pairs_are_refused(given, message):
    with pytest.raises(vecinos.VecinosError, match=message):
        fitted().predict_table(houses()[0][:3], **given)


def test_a_blank_query_can_name_neighbours_but_has_none_to_reject():
    X, y = houses()
    blank = X[:1].with_columns(a=None, b=None)
    assert fitted().predict_table(blank, only=[(0, 4)])["prediction"][0] == y[4]
    with pytest.raises(vecinos.VecinosError, match="row 0 is blank in every column"):
        fitted().predict_table(blank, exclude=[(0, 4)])


def mark(path, line, sheet=1):
    """Mark a line of the comparables, and return its query and its neighbour."""
    book = openpyxl.load_workbook(path)
    cells = book.worksheets[sheet]
    at = next(cell.column for cell in cells[1] if cell.value in ("reject", "rechazar"))
    cells.cell(line, at, "x")
    book.save(path)
    return cells.cell(line, 1).value, cells.cell(line, at - 1).value


@pytest.fixture
def files(cli):
    X, y = houses()
    vecinos.save(fitted(), "m")
    X[10:14].write_csv("q.csv")
    X[:2].with_columns(house_id=pl.Series(["N1", "N2"]), a=50.0, y=y[:2]).write_csv("new.csv")
    assert cli("explain", "m", "q.csv", "--top", "2", "-o", "1.xlsx").status == 0


@pytest.mark.parametrize("language", ["en", "es"])
def test_the_workbook_is_given_back_and_keeps_earlier_rejections(cli, files, language):
    with vecinos.using_language(language):
        vecinos.workflows.comparables("m", "q.csv", "1.xlsx")
        first = mark("1.xlsx", 2)
        vecinos.workflows.comparables("m", "q.csv", "2.xlsx", exclude="1.xlsx")
    second = mark("2.xlsx", 6)
    vecinos.save(
        vecinos.load("m").add_rows(
            houses()[0][:1].with_columns(a=50.0, house_id=pl.lit("N")), [1.0]
        ),
        "m",
    )
    rows = cli("predict", "m", "q.csv", "--exclude", "2.xlsx", "--json").json
    assert [row["excluded"] for row in rows] == [str(first[1]), str(second[1]), None, None]
    pairs = np.array([first, second]) - 1
    expected = fitted().predict_table(houses()[0][10:14], exclude=pairs)["prediction"]
    np.testing.assert_allclose([row["prediction"] for row in rows], expected)


def test_every_result_records_the_changes(cli, files):
    Path("no.csv").write_text("Query;Neighbour\n2;12\n")
    Path("only.csv").write_text("query,neighbor\nH012,H001\n3,5\n")
    explain = "explain", "m", "q.csv", "--row", "2-3", "--exclude", "no.csv", "--only", "only.csv"
    rejecting, naming = cli(*explain, "--json").json
    assert rejecting["excluded"] == [12] and 12 not in [v["row"] for v in rejecting["neighbours"]]
    assert naming["only"] == sorted(v["row"] for v in naming["neighbours"]) == [2, 5]
    assert "rejected: 12." in cli(*explain).out and "searched for: 2, 5." in cli(*explain).out
    assert cli(*explain, "-o", "page.html").status == 0
    assert "2, 5" in Path("page.html").read_text()


def test_a_workbook_for_something_else_is_refused(cli, files):
    mark("1.xlsx", 2)
    X, y = houses()
    vecinos.save(vecinos.KNNRegressor(3).fit(X.reverse(), y), "other")
    X[20:24].write_csv("others.csv")
    for inputs, message in {
        ("other", "q.csv"): "another model",
        ("m", "others.csv"): "other queries",
    }.items():
        run = cli("predict", *inputs, "--exclude", "1.xlsx", "-o", "out.csv")
        assert f"made for {message}" in " ".join(run.err.split()) and not Path("out.csv").exists()
    assert "overwrite" in cli("explain", "m", "q.csv", "--exclude", "1.xlsx", "-o", "1.xlsx").err
    mark("1.xlsx", 4)
    assert "no neighbour" in " ".join(
        cli("predict", "m", "q.csv", "--exclude", "1.xlsx").err.split()
    )


@pytest.mark.parametrize("adjust", [True, False])
def test_only_kriging_limits_the_named_neighbours(adjust):
    X = np.random.default_rng(0).normal(size=(520, 2))
    model = vecinos.AutoKNNRegressor(adjust=adjust).fit(X, X.sum(axis=1))
    named = np.arange(520) < np.array([[40], [500], [501]])
    lines = model.explain_table(X[:2], only=as_pairs(named[:2]), top=500)
    assert lines["query"].value_counts().sort("query")["count"].to_list() == [40, 500]
    if adjust:
        with pytest.raises(vecinos.VecinosError, match=r"at most 500 .* query 2 has 501"):
            model.predict_table(X[:3], only=as_pairs(named))
    else:
        assert model.predict_table(X[:3], only=as_pairs(named))["prediction"].is_finite().all()
