"""Stray cells among numbers and dates, each read from a file and from every kind of frame."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from vecinos import VecinosError, workflows
from vecinos.workflows import frames

pytestmark = pytest.mark.usefixtures("quietly")
PLAIN = [str(n) for n in range(1, 21)]
DATES = [f"{day}/01/2024" for day in range(10, 30)]
FIRST_DAY = 19732  # 2024-01-10


@pytest.mark.parametrize(
    ("cell", "value", "kind"),
    [
        ("5+", 5, "bounds"),
        ("<0.5", 0.5, "bounds"),
        (">= 10", 10, "bounds"),
        ("más de 30", 30, "bounds"),
        ("4 or more", 4, "bounds"),
        ("#DIV/0!", None, "error_markers"),
        ("#¡VALOR!", None, "error_markers"),
        ("47 - 62", None, "stray_texts"),
        ("forty", None, "stray_texts"),
        ("x" * 100_000, None, "stray_texts"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_stray_cell_is_read_with_a_notice(learned, cell, value, kind):
    found = learned([*PLAIN[:3], cell, *PLAIN[3:]])
    assert (found.values, found.kinds) == ([1, 2, 3, value, *range(4, 21)], [kind])
    assert f"{cell[:60]!r}, in row 3" in found.said
    # A query's cell is judged by itself, whatever training held.
    for model in (found, learned(list(range(1, 21)))):
        values, notices = model.query([cell])
        assert (values, notices[kind].count) == ([value], 1)


def test_full_width_digits_are_digits(learned):
    found = learned(["\uff11", *PLAIN[1:]])
    assert (found.values, found.kinds) == (list(range(1, 21)), [])


def test_bounds_may_have_the_unit(learned):
    found = learned(["< 1 year", "1 year", "2 years", "3 years", "4 years", "10+ years"])
    assert (found.values, found.column.symbol) == ([1, 1, 2, 3, 4, 10], "years")


@pytest.mark.parametrize(
    "cells",
    [
        ["<18", "18-25", "26-65", ">65"] * 5,
        ["<=50", ">50"] * 5,
        ["08001", "28001", "41003", "46001"] * 5 + ["unknown"],
        [*PLAIN, "C168", "136A"],
        [*PLAIN[:8], "red", "green", "blue", "2x"],
    ],
)
def test_categories_that_hold_numbers_stay_categories(learned, cells):
    assert learned(cells).column.kind == "nominal"


def test_a_repeated_word_is_near_only_to_itself(learned):
    found = learned(["Studio", "Studio", "studio", "Loft", "Loft", *"1122334"])
    assert found.kinds == ["repeated_words"]
    assert found.values == ["Studio"] * 3 + ["Loft"] * 2 + [1, 1, 2, 2, 3, 3, 4]
    assert found.query(["STUDIO", "2", "Attic"])[0] == ["Studio", 2, None]
    distances = vecinos.pairwise_distances({"x": ["Studio", "Studio", "Loft", "Loft", *"11234"]})
    assert distances[0, 1] == 0
    assert distances[0, 2:].min() >= distances[4:, 4:].max() > 0


def test_a_column_that_is_declared_numeric_has_no_words(learned):
    found = learned([*PLAIN, "Studio", "Studio"], column_types={"x": "numeric"})
    assert found.values == [*range(1, 21), None, None]


def test_strays_among_dates(learned):
    found = learned([*DATES, "31/02/2024", "#REF!", "45292"])
    assert found.column.unit == "date"
    assert found.model.dataset.column(0).tolist()[:20] == list(range(FIRST_DAY, FIRST_DAY + 20))
    assert list(map(str, found.values[20:])) == ["None", "None", "2024-01-01"]
    assert sorted(found.kinds) == ["date_serials", "error_markers", "stray_texts"]
    assert list(map(str, found.query(["02/01/2024", "soon"])[0])) == ["2024-01-02", "None"]


def test_a_repeated_word_among_dates(learned):
    found = learned([*DATES, *["ongoing"] * 5])
    assert found.values[19:21] == ["2024-01-29", "ongoing"]
    assert found.query(["Ongoing", "12/01/2024"])[0] == ["ongoing", "2024-01-12"]


@pytest.fixture
def flats():
    rng = np.random.default_rng(0)
    beds, area = rng.integers(0, 6, 120), rng.uniform(30, 200, 120).round(1)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 120), "D")
    table = {
        "beds": [{0: "Studio", 5: "5+"}.get(n, str(n)) for n in beds.tolist()],
        "area": ["47 - 62", "#REF!", None, *map(str, area[3:])],
        "until": ["open", "open", "open", *days[3:].strftime("%d/%m/%Y")],
        "rent": np.where(beds == 0, 900, 100 * beds) + area / 10,
    }
    return pl.DataFrame(table)


@pytest.mark.parametrize("kind", ["KNNRegressor", "KNNRegressorCV", "AutoKNNRegressor"])
def test_every_estimator_learns_from_a_word_and_saves_it(flats, kind, tmp_path):
    model = getattr(vecinos, kind)().fit(flats.drop("rent"), flats["rent"])
    vecinos.save(model, tmp_path / "m.vecinos")
    loaded = vecinos.load(tmp_path / "m.vecinos")
    query = {"beds": "Studio", "area": 80, "until": "open"}
    assert loaded.predict(query) == model.predict(query) == pytest.approx(910, abs=40)
    assert loaded.explain(query)[0].neighbours[0].values["beds"] == "Studio"
    assert loaded.explain_table(query, top=1)["beds"][0] == "Studio"
    assert len(loaded.predict_table(flats, coverage=0.8)) == 120


def test_a_word_may_be_the_same_in_all_neighbours(flats):
    model = vecinos.KNNRegressor(same=["beds"], earlier="until")
    model.fit(flats.drop("rent"), flats["rent"])
    assert model.predict({"beds": "Studio", "area": 80, "until": "31/12/2024"}) > 900


@pytest.mark.parametrize("output", ["out.csv", "out.parquet"])
def test_outputs_keep_stray_cells_as_typed(flats, cli, tmp_path, output):
    flats.write_csv(tmp_path / "t.csv")
    run = cli("train", "t.csv", "-t", "rent", "-o", "m.vecinos", "--folds", "3", "--importance")
    assert run.status == 0
    read = pl.read_csv if output.endswith("csv") else pl.read_parquet
    assert cli("predict", "m.vecinos", "t.csv", "-o", output, "--report", "p.html").status == 0
    assert read(tmp_path / output)[:, :3].equals(flats[:, :3])
    assert "47 - 62" in (tmp_path / "p.html").read_text()
    assert cli("impute", "t.csv", "-o", output).status == 0
    filled = read(tmp_path / output)
    assert 30 < float(filled["area"][2]) < 200
    filled[2, "area"] = None
    assert filled[:, :3].equals(flats[:, :3])


def test_the_imputer_fills_only_blanks(flats, frame):
    table = flats.to_dict(as_series=False)
    table["beds"][5] = table["until"][6] = None
    filled = pl.DataFrame(vecinos.KNNImputer().fit_transform(frame(table)))
    assert filled["area"][:2].to_list() == ["47 - 62", "#REF!"]
    assert 30 < float(filled["area"][2]) < 200
    assert filled["beds"][5] in "12345" and filled["until"][6].startswith("2024-")


def test_check_lists_them_all_and_goes_on(flats, tmp_path):
    rents = ["call us", "#DIV/0!", "900+", *map(str, flats["rent"][3:])]
    flats = flats.with_columns(rent=pl.Series(rents))
    flats.write_csv(tmp_path / "t.csv")
    from_frame = vecinos.check_table(flats.drop("rent"), flats["rent"])
    for findings in (workflows.check(tmp_path / "t.csv", "rent"), from_frame):
        strays = {(f.column, f.row): f.value for f in findings if f.kind == "stray_cell"}
        n_beds = flats["beds"].is_in(["Studio", "5+"]).sum()
        assert len(strays) == n_beds + 2 + 3 + 3
        assert strays["area", 0] == "47 - 62" and strays["rent", 2] == "900+"
        assert "stops training" in str(findings)


@pytest.mark.parametrize("cells", [["5+"], ["forty"], ["ask", "ask"]])
def test_a_stray_target_stops_training(cells, tmp_path):
    table = pl.DataFrame({"y": [*PLAIN, *cells]}).with_columns(x=pl.int_range(pl.len()) / 3)
    table.write_csv(tmp_path / "t.csv")
    with pytest.raises(VecinosError, match=r"line 22: column 'y' holds .*not a number"):
        workflows.train(tmp_path / "t.csv", "y")
    with pytest.raises(VecinosError, match=r"'y' must hold numbers.*in row 20"):
        frames.train(table[["x"]], table["y"])


def test_an_error_marker_in_the_target_leaves_its_row_out(tmp_path):
    table = pl.DataFrame({"x": np.arange(21) / 3, "y": [*PLAIN, "#DIV/0!"]})
    table.write_csv(tmp_path / "t.csv")
    assert workflows.train(tmp_path / "t.csv", "y", cv=2).model.totals.n_rows == 20
    assert frames.train(table[["x"]], table["y"], cv=2).value.totals.n_rows == 20


def test_python_numbers_may_stand_among_text():
    cells = [1.234, 2, "3,5", "1.500", "5+", None, *range(6, 16)]
    model = vecinos.NearestNeighbors(1).fit(pd.DataFrame({"x": cells}))
    assert model.fitted_.dataset.column(0)[:5].tolist() == [1.234, 2, 3.5, 1500, 5]


def test_batches_give_one_notice(tmp_path, monkeypatch, cli):
    monkeypatch.setattr("vecinos.io.readers.formats.delimited.BLOCK_SIZE", 50)
    (tmp_path / "t.csv").write_text("x,y\n" + "".join(f"{n} kg,{n}.5\n" for n in PLAIN))
    (tmp_path / "new.csv").write_text("x,z\n" + "1 kg,a\n2 lb,a\n3 kg,a\n" * 30)
    cli("train", "t.csv", "-t", "y", "-o", "m.vecinos", "--folds", "2")
    said = " ".join(cli("predict", "m.vecinos", "new.csv", "-o", "out.csv").err.split())
    assert said.count("other units") == 1 and "'lb' (30), in row 2, row 5" in said


@pytest.mark.parametrize("dash", ["-", "--", "\u2014"])
def test_any_number_of_dashes_are_blanks(learned, dash):
    found = learned([*PLAIN, *[dash] * 15])
    assert found.values == [*range(1, 21), *[None] * 15] and found.kinds == ["stray_texts"]


@pytest.mark.parametrize(("name", "form"), [("x", "+34 600 123 4{}"), ("fono", "9123456{}")])
def test_telephones_beside_a_word_are_no_amounts(name, form):
    phones = [*map(form.format, range(40, 99)), "no tiene", "no tiene"]
    model = vecinos.NearestNeighbors().fit({name: phones, "z": np.arange(61) / 7})
    assert model.columns_[0].is_identifier


def test_a_line_under_the_header_is_refused(tmp_path):
    rows = "".join(f"{n} m2,{'xy'[n % 2]}\n" for n in range(20))
    (tmp_path / "t.csv").write_text(f"area,y\n----,-\n{rows}")
    with pytest.raises(VecinosError, match="line 2: this looks like a line under the header"):
        vecinos.read_table(tmp_path / "t.csv")
    assert vecinos.read_table(tmp_path / "t.csv", as_is=True).row(0) == (None, "-")


@pytest.fixture
def with_bounds(tmp_path):
    """A saved and loaded model in which `5+` stands beside a plain 5, below an unlabelled row."""
    X = pl.DataFrame({"beds": ["9+", *["1", "2,5", "5", "5+", "<1"] * 4], "z": range(0, 2100, 100)})
    model = vecinos.KNNRegressor(1, scale=None).fit(X, [None, *np.arange(20) / 2])
    vecinos.save(model, tmp_path / "m.vecinos")
    return vecinos.load(tmp_path / "m.vecinos"), X[1:6]


def test_explanations_and_neighbours_show_bounds_as_typed(with_bounds):
    model, X = with_bounds
    explained = model.explain(X).to_dicts()
    typed = [1, 2.5, 5, "5+", "<1"]
    assert [one["values"]["beds"] for one in explained] == typed
    assert [one["neighbours"][0]["values"]["beds"] for one in explained] == typed
    assert model.explain_table(X)["beds"].equals(X["beds"])
    assert "5+" in str(model.explain(X[3]))


def test_bounds_come_and_go_with_their_rows(with_bounds):
    model, _ = with_bounds
    model.remove_rows([4, 5, 10, 15, 20])
    assert model.columns_[0].bounds == (("5+", (9, 14, 19)),)
    added = pl.DataFrame({"beds": ["7", "5+", "6+"], "z": [2100, 2200, 2300]})
    model.add_rows(added, [None, 1.5, 2.5])
    assert model.explain_table(added[1:])["beds"].to_list() == ["5+", "6+"]
