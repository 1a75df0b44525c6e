"""What the page of predictions holds, and when it is refused."""

import datetime as dt
import json
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.data.tables.cells import Cells
from vecinos.report import predicted_rows, write_predictions, write_report
from vecinos.report.script_columns import difference_style

pytestmark = pytest.mark.usefixtures("quietly")
PREDICT, EXPLAIN = ("predict", "m", "new.csv"), ("explain", "m", "new.csv")


def data_in(path):
    text = Path(path).read_text(encoding="utf-8")
    return json.loads(re.search(r'<script id="data"[^>]*>(.*?)</script>', text)[1])


@pytest.fixture
def cli(cli):
    rows = [f"known-{n:02},{n * 7 % 60},{n * 7 % 60 * 3 + n % 4}" for n in range(60)]
    Path("known.csv").write_text("\n".join(["id,x,y", *rows]))
    Path("new.csv").write_text("id,x,owner\nnew-1,0.1,Ada\nnew-2,,Bo\nnew-3,7.2,Cy\n")
    assert cli("train", "known.csv", "-t", "y", "-k", 2, "-o", "m").status == 0
    return cli


def test_the_page_changes_nothing_in_the_table_and_both_commands_write_the_same(cli):
    plain = cli(*PREDICT, "--coverage", "80%")
    with_page = cli(*PREDICT, "--coverage", "80%", "--report", "a.html")
    assert (with_page.out, with_page.err) == (plain.out, plain.err + "Wrote the page to a.html\n")
    assert cli(*EXPLAIN, "--coverage", "80%", "-o", "b.HTML").status == 0
    assert Path("a.html").read_bytes() == Path("b.HTML").read_bytes()
    table, data = pl.read_csv(plain.out.encode()), data_in("a.html")
    for name in ("prediction", "lower", "upper"):
        assert data[name]["values"] == pytest.approx(table[name].to_list())


def test_it_holds_only_the_kept_columns_and_the_training_rows_that_it_shows(cli):
    assert cli(*PREDICT, "--keep", "id", "--top", 1, "--report", "page.html").status == 0
    text = Path("page.html").read_text(encoding="utf-8")
    assert "This page holds rows of data" in text
    assert set(re.findall(r"known-\d+", text)) == {"known-00", "known-01"}
    assert "new-1" in text and "Ada" not in text and "owner" not in text
    write_report(vecinos.load("m"), "report.html")
    assert "known-0" not in Path("report.html").read_text(encoding="utf-8")


def test_a_long_set_of_classes_is_cut_short_in_the_pages_language(tmp_path):
    X = np.random.default_rng(0).normal(size=(240, 1))
    model = vecinos.KNNClassifier(3).fit(X, list("abcdefghijkl") * 20)
    with vecinos.using_language("es"):
        write_predictions(model, tmp_path / "page.html", X[:1], coverage=0.9)
    assert data_in(tmp_path / "page.html")["set"]["levels"][0].endswith(" y 4 más")


def test_choosing_no_rows_does_not_give_away_all_of_them(cli):
    with pytest.raises(vecinos.VecinosError, match="rows is empty"):
        vecinos.workflows.comparables("m", "new.csv", "page.html", rows=[])
    assert not Path("page.html").exists()


def test_chosen_rows_keep_their_numbers_in_the_page_and_in_notices(cli, monkeypatch):
    monkeypatch.setattr(predicted_rows, "MAX_ROWS", 2)
    run = cli(*EXPLAIN, "--row", "3,2,3", "-o", "page.html")
    assert "every predictor is blank in row 2" in run.err
    assert data_in("page.html")["row"]["values"] == [2, 3]


@pytest.mark.parametrize(
    ("limit", "value", "message"),
    [
        ("MAX_ROWS", 2, "at most 2 rows"),
        ("MAX_VALUES", 8, "at most 8 values"),
        ("MAX_VALUES", 40, "at most 40 values"),
        ("MAX_MEGABYTES", 0.01, "at most 0.01 MB"),
    ],
)
@pytest.mark.parametrize("output", [(), ("-o", "out.csv")])
def test_past_a_limit_nothing_is_written(cli, monkeypatch, limit, value, message, output):
    monkeypatch.setattr(predicted_rows, limit, value)
    Path("page.html").write_text("earlier")
    before = set(Path().iterdir())
    run = cli(*PREDICT, *output, "--report", "page.html")
    assert (run.status, run.out) == (2, "") and message in run.err
    assert set(Path().iterdir()) == before and Path("page.html").read_text() == "earlier"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((*PREDICT, "--report", "new.csv"), "would overwrite the input"),
        ((*PREDICT, "--report", "m"), "would overwrite the input"),
        ((*EXPLAIN, "-o", "link.html"), "would overwrite the input"),
        ((*PREDICT, "--report", "known.csv"), "would hold a web page"),
        ((*PREDICT, "--report", "-"), "--report cannot go to standard output"),
        ((*PREDICT, "--report", "out", "-o", "out"), "named for two files"),
        ((*PREDICT, "--report", "no/page.html"), "folder does not exist"),
        ((*PREDICT, "--report", "page.html", "-o", "out.doc"), "cannot tell the format"),
        ((*PREDICT, "--report", "page.html", "--coverage", "0.9999"), "held-out rows"),
        ((*PREDICT, "--report", "page.html", "--top", "0"), "1 or more"),
        ((*PREDICT, "-o", "page.html"), "give a page's name to --report"),
        ((*PREDICT, "--top", "3"), "add --report"),
        ((*EXPLAIN, "--row", "4", "-o", "page.html"), "there is no row 4"),
        (EXPLAIN, "say which row"),
    ],
)
def test_a_mistake_gets_one_message_and_touches_no_file(cli, arguments, message):
    Path("link.html").symlink_to("new.csv")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = cli(*arguments)
    assert (run.status, run.out) == (2, "") and message in run.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_columns_that_the_model_does_not_read_may_hold_anything(frame, tmp_path):
    model = vecinos.KNNRegressor(1).fit(frame({"x": [1.0, 2.0]}), [1, 2])
    others = {
        "code": [2**60 + 1, 3],
        "endless": [np.inf, 1.5],
        "flag": [True, False],
        "time": [dt.datetime(2024, 1, 1, 12), None],
        "nothing": [None, None],
        "vector": [[1], [2, 3]],
        "nested": [["a"], ["b", "c"]],
    }
    write_predictions(model, tmp_path / "page.html", frame({"x": [1.0, 2.0]} | others))
    data = data_in(tmp_path / "page.html")
    inputs = {column["name"]: column for column in data["inputs"]}
    assert inputs["code"]["levels"] == ["3", str(2**60 + 1)]
    assert inputs["endless"]["levels"] == ["1.5", "inf"]
    assert inputs["flag"]["levels"] == ["False", "True"]
    assert inputs["time"]["values"] == [19723.5, None]
    assert inputs["nothing"]["values"] == [None, None]
    assert inputs["vector"]["levels"] == ["[1]", "[2, 3]"]
    assert "nested" not in inputs
    assert "lower" not in data  # two rows are too few for an interval that nobody asked for


@pytest.mark.parametrize(
    ("numbers", "decimals", "grouped"),
    [
        ([1972, 2019, np.nan], 0, False),
        ([0.5, 212400], 1, True),
        (np.float32([39.1, 181.25]), 2, False),
        (47.6 + np.arange(1, 9) / 777, 6, False),
        ([1e-12, 3e-12], 16, False),
        ([], 0, False),
    ],
)
def test_a_column_is_written_with_the_decimals_that_it_needs(numbers, decimals, grouped):
    style = difference_style(None, Cells("x", "number", np.array(numbers, float)))
    assert (style["decimals"], style["grouped"]) == (decimals, grouped)


def test_the_library_refuses_too_many_rows_and_unknown_columns(tmp_path):
    model, path = vecinos.KNNRegressor(1).fit([[1], [2]], [1, 2]), tmp_path / "page.html"
    with pytest.raises(vecinos.VecinosError, match="at most 20,000 rows"):
        write_predictions(model, path, np.zeros((20_001, 1)))
    with pytest.raises(vecinos.VecinosError, match="keep names 'x1'"):
        write_predictions(model, path, [[1]], keep=["x1"])
    assert not path.exists()


def test_a_page_may_have_no_neighbours_at_all(tmp_path):
    known = pl.DataFrame({"x": [1.0, 2, 3, 4], "town": ["a", "a", "b", "b"]})
    for estimator in (vecinos.KNNRegressor, vecinos.KNNClassifier):
        model = estimator(1, same="town").fit(known, [1, 2, 1, 2])
        write_predictions(model, tmp_path / "page.html", known.with_columns(town=pl.lit("c")))
        data = data_in(tmp_path / "page.html")
        assert data["prediction"]["values"] == [None] * 4 and data["voters"]["known"] == []
