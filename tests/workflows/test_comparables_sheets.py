"""The commands that write neighbours, as an appraiser runs them."""

import io
import shutil
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vecinos
from vecinos import workflows
from vecinos.uncertainty import far

pytestmark = pytest.mark.usefixtures("quietly")
EXAMPLES = Path(__file__).parents[2] / "examples"
EXPLAIN = "explain", "m.vecinos", "houses.csv", "--row"


@pytest.fixture
def houses(cli, tmp_path):
    """A model of the sales, beside the houses, of which the second is in an unknown city."""
    shutil.copy(EXAMPLES / "sales.csv", tmp_path)
    table = pl.read_csv(EXAMPLES / "houses.csv", try_parse_dates=True)
    table[1, "city"], table[2, "parcel_id"] = "Nowhere", "=1+1"
    table.write_csv("houses.csv")
    columns = workflows.Columns(same=["city"], earlier="date")
    workflows.train("sales.csv", "price", "m.vecinos", columns=columns, n_neighbors=8, cv=3)
    return table


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("vecinos.io.readers.formats.delimited.BLOCK_SIZE", 3000)


def from_one(table):
    return table.with_columns(pl.col("query", "neighbor") + 1)


@pytest.mark.usefixtures("small_batches")
def test_the_command_writes_the_librarys_comparables(cli, houses):
    run = cli(*EXPLAIN, "all", "--top", 5, "--coverage", "90%", "-o", "c.parquet")
    assert "1 row has no neighbour" in run.err and "row 2" in run.err
    expected = from_one(vecinos.load("m.vecinos").explain_table(houses, top=5, coverage=0.9))
    assert_frame_equal(pl.read_parquet("c.parquet"), expected)
    some = cli(*EXPLAIN, "2-3,150", "--top", 5, "--coverage", 0.9, "-o", "-").out
    lines = pl.read_csv(io.StringIO(some))
    wanted = expected.filter(pl.col("query").is_in([2, 3, 150]))
    assert_frame_equal(lines["query", "neighbor", "upper"], wanted["query", "neighbor", "upper"])
    assert "'=1+1" in lines["query_parcel_id"]


def test_the_workbook_is_fit_to_send(cli, houses):
    assert cli(*EXPLAIN, "all", "--top", 5, "--coverage", "90%", "-o", "c.xlsx").status == 0
    book = openpyxl.load_workbook("c.xlsx")
    assert book.sheetnames == ["predictions", "comparables"]
    for sheet in book:
        assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", sheet.dimensions)
        assert sheet["A1"].font.bold
    prices, lines = book.worksheets
    assert [c.value for c in prices[1]][:6] == [
        "parcel_id",
        "prediction",
        "lower",
        "upper",
        "far_from_training",
        "city",
    ]
    assert [prices[f"{letter}2"].number_format for letter in "BJ"] == ["#,##0", "General"]
    assert (prices["A4"].value, prices["A4"].data_type, prices["B3"].value) == ("=1+1", "s", None)
    header, *rows = lines.values
    for row in (dict(zip(header, row, strict=True)) for row in rows):
        assert row["city"] in (None, houses["city"][row["query"] - 1])
    assert prices.max_row == 201 and len(rows) == 199 * 6 + 1
    assert all(cell.data_type != "f" for row in lines for cell in row)


def test_row_numbers_link_the_sheets_if_no_identifier_does(cli, houses):
    assert cli(*EXPLAIN, "5,7", "--keep", "sqft", "-o", "c.xlsx").status == 0
    prices, lines = (list(sheet.values) for sheet in openpyxl.load_workbook("c.xlsx"))
    assert prices[0] == ("query", "sqft", "prediction", "far_from_training")
    assert set(prices[1:]) == {line[:4] for line in lines[1:]}
    assert [row[:2] for row in prices[1:]] == [(5, houses["sqft"][4]), (7, houses["sqft"][6])]


def test_top_on_a_terminal_and_in_json(cli, houses):
    assert "6 more" in cli(*EXPLAIN, 1, "--top", 2).out
    (found,) = cli(*EXPLAIN, 1, "--top", 2, "--json").json
    parts = [*found["neighbours"], found["rest"]]
    assert len(parts) == 3
    assert sum(p["weight"] * p["target"] for p in parts) == pytest.approx(found["prediction"])


def test_keep_chooses_and_orders_the_columns(cli, houses):
    out = cli("predict", "m.vecinos", "houses.csv", "--keep", "SQFT,1").out
    assert out.splitlines()[0] == "sqft,parcel_id,prediction"
    (first, *_) = cli(*EXPLAIN, 1, "--keep", "sqft", "-o", "-", "--json").json
    assert list(first)[:3] == ["query", "query_sqft", "prediction"]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("queries", [[], ["houses.csv"]])
@pytest.mark.parametrize("data", ["sales.csv", "m.vecinos"])
def test_the_command_writes_the_librarys_neighbors(cli, houses, data, queries):
    model, options = vecinos.load("m.vecinos"), []
    if data == "sales.csv":
        options = ["--drop", "price", "--same", "city", "--metric", "manhattan"]
        model = vecinos.NearestNeighbors(metric="manhattan", same="city")
        model.fit(vecinos.read_table("sales.csv").drop("price"))
    run = cli("neighbors", data, *queries, "-k", 3, *options, "-o", "n.parquet")
    assert run.status == 0, run.err
    found = pl.read_parquet("n.parquet")
    expected = from_one(model.neighbors_table(houses if queries else None, 3))
    assert_frame_equal(found.drop("query_parcel_id"), expected)
    names = pl.read_csv(queries[0] if queries else "sales.csv")["parcel_id"]
    assert found["query_parcel_id"].to_list() == names[found["query"] - 1].to_list()


def test_neighbors_keep_the_files_dialect(cli):
    Path("t.csv").write_text("name;x\n@a;1,5\nb;2,5\nc;9,5\n")
    out = cli("neighbors", "t.csv", "-k", 1, "--identifier", "name", "--scale", "none").out
    assert out.splitlines()[:2] == [
        "query;query_name;rank;neighbor;distance;name;x",
        "1;'@a;1;2;1,0;b;2,5",
    ]


def test_a_constraint_need_not_be_among_the_features(cli, houses):
    chosen = "--features", "sqft", "--same", "city", "--earlier", "date"
    reports = "--report", "r.html", "--folds", 2, "--repeats", 1, "-k", 5
    run = cli("train", "sales.csv", "-t", "price", *chosen, *reports, "-o", "f.vecinos")
    assert "only rows with the same 'city' and an earlier 'date'" in run.out
    assert vecinos.load("f.vecinos").fitted_.column_weights == {"city": 0, "sqft": 1, "date": 0}


def test_an_ordinal_target(cli):
    levels = "Elm,Dunmore,Alder,Cedar Bay,Birch Hill"
    ordered = "-t", "city", "--ordinal", f"city={levels}", "-k", 5, "--folds", 2
    held_out = cli("train", EXAMPLES / "sales.csv", *ordered, "--json").json["held_out"]
    assert held_out["confusion_matrix"]["labels"] == levels.split(",")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["explain", "m.vecinos", "no_city.csv", "--row", "all"], "lacks column 'city'"),
        (["neighbors", "m.vecinos", "no_city.csv"], "lacks column 'city'"),
        ([*EXPLAIN, "all"], "an Excel sheet holds at most 500 rows"),
        (["neighbors", "sales.csv"], "an Excel sheet holds at most 500 rows"),
        ([*EXPLAIN, "201"], "there is no row 201"),
        ([*EXPLAIN, "1", "--top", "0"], "--top must be"),
        ([*EXPLAIN, "1", "--coverage", "most"], "such as 0.9 or 90%"),
        ([*EXPLAIN, "1", "--keep", "sqf"], "did you mean 'sqft'"),
        (["neighbors", "m.vecinos", "--keep", "sqf"], "did you mean 'sqft'"),
        (["neighbors", "m.vecinos", "--same", "beds"], "--same does not apply to a model"),
        (["neighbors", "sales.csv", "--same", "city", "--drop", "city"], "is dropped"),
        (["neighbors", "sales.csv", "-k", "0"], "at least 1"),
    ],
)
def test_a_mistake_leaves_the_earlier_file(cli, houses, monkeypatch, arguments, message):
    monkeypatch.setattr("vecinos.io.writers.excel.MAX_ROWS", 500)
    houses.drop("city").write_csv("no_city.csv")
    Path("out.xlsx").write_text("earlier")
    run = cli(*arguments, "-o", "out.xlsx")
    assert (run.status, run.err.count("error: ")) == (2, 1) and message in run.err
    assert Path("out.xlsx").read_text() == "earlier"


def test_neither_pandas_nor_scikit_learn_is_imported(houses):
    script = """
import sys
from vecinos import workflows
workflows.comparables("m.vecinos", "houses.csv", "c.xlsx", top=2, coverage=0.9)
workflows.neighbors("sales.csv", output="n.csv")
sys.exit(bool({"pandas", "sklearn"} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-W", "ignore", "-c", script]).returncode == 0


def test_far_rows_are_flagged_and_those_with_a_blank_are_named(cli, houses):
    houses[1, "sqft"] = houses[2, "sqft"] = None  # the first of these has no neighbour
    houses[3, "sqft"] = 185_600
    houses[:4].write_csv("houses.csv")
    blank = "1 row has a blank in 'sqft', so trust its prediction less: row 3"
    assert blank in cli("predict", "m.vecinos", "houses.csv").err
    said = cli(*EXPLAIN, "2-4", "-o", "c.xlsx").err
    assert blank in said and "nearest neighbour, so trust its prediction less: row 4" in said
    for header, *rows in (list(sheet.values) for sheet in openpyxl.load_workbook("c.xlsx")):
        flags = [row[header.index("far_from_training")] for row in rows]
        assert (flags[0], flags[-1]) == (False, True)


def test_a_workbook_of_comparables_searches_for_far_rows_once(tmp_path, monkeypatch):
    table = pl.DataFrame({"size": [1.0, 2.5, 4.0, 8.5], "price": [10.0, 20.0, 45.0, 80.0]})
    table.write_csv(tmp_path / "t.csv")
    vecinos.save(vecinos.KNNRegressor(2).fit(table[["size"]], table["price"]), tmp_path / "m")
    is_far = Mock(wraps=far.is_far)
    monkeypatch.setattr(far, "is_far", is_far)
    vecinos.workflows.comparables(tmp_path / "m", tmp_path / "t.csv", tmp_path / "c.xlsx")
    assert is_far.call_count == 1
