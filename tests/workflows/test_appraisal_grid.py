"""The workbook's grid, against the table of comparables and against LibreOffice."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import vecinos
from vecinos import workflows

pytestmark = pytest.mark.usefixtures("quietly")
EXAMPLES = Path(__file__).parents[2] / "examples"
EXPLAIN = "explain", "m.vecinos", "houses.csv", "-o", "c.xlsx"
TOTALS = {"Net adjustment", "Adjusted value", "Contribution", "Prediction"}
HOSTILE = {"beds": "=SUM(A1:A9)", "price": "=2+2"}


@pytest.fixture(scope="module")
def model():
    sales = vecinos.read_table(EXAMPLES / "sales.csv")[:300].rename(HOSTILE)
    sales = sales.with_columns(address="=" + pl.col("address"))
    sales[0, "=2+2"] = 10**9  # This is mistyped, and counts as less.
    types = dict.fromkeys(["parcel_id", "address"], "identifier")
    model = vecinos.AutoKNNRegressor(same="city", column_types=types)
    return model.fit(sales.drop("=2+2"), sales["=2+2"])


@pytest.fixture
def houses(cli, model):
    """The second has no neighbour, the third is clipped, and the fourth has a mistyped one."""
    table = vecinos.read_table(EXAMPLES / "houses.csv")[:6]
    table[1, "city"], table[4, "address"], table[5, "sqft"] = "Nowhere", "{=1+1}", None
    table[2, "city"], table[2, "sqft"], table[2, "built"] = "Dunmore", 1, 1900
    first = vecinos.read_table(EXAMPLES / "sales.csv").drop("price")[:1]
    table = pl.concat([table[:3], first, table[4:]]).rename(HOSTILE, strict=False)
    table.write_csv("houses.csv")
    vecinos.save(model, "m.vecinos")
    return table


def forms(path, sheet="grid"):
    """Each query's lines, by label, as they were saved."""
    found = [{}]
    for label, *cells in openpyxl.load_workbook(path, data_only=True)[sheet].values:
        if label or any(cells):
            found[-1][label] = cells
        else:
            found.append({})
    return [form for form in found if form]


def test_the_grid_has_the_tables_amounts(cli, model, houses):
    assert cli(*EXPLAIN, "--top", 3).status == 0
    table, found = model.explain_table(houses, top=3, adjustments=True), forms("c.xlsx")
    assert [form["Row"][0] for form in found] == [1, 2, 3, 4, 5, 6]
    assert "Prediction" not in found[1] and "Counted as" in found[3]
    for at in (0, 2, 3, 4, 5):
        form, lines = found[at], table.filter(query=at)
        assert form["Prediction"][0] == pytest.approx(lines["prediction"][0])
        assert form["address"][1:7:2] == lines["neighbor_address"][:3].to_list()
        assert form["sqft"][0] == houses["sqft"][at]
        np.testing.assert_allclose(form["Distance (km)"][1:7:2], lines["distance_km"][:3])
        amounts = {"Net adjustment": "adjustment", "Weight": "weight", "sqft": "adjustment_sqft"}
        for label, name in amounts.items():
            np.testing.assert_allclose([cell or 0 for cell in form[label][2::2]], lines[name])


def test_only_the_totals_are_formulas(cli, houses):
    assert cli(*EXPLAIN, "--adjustments").status == 0
    book = openpyxl.load_workbook("c.xlsx")
    formulas = [c for sheet in book for row in sheet for c in row if c.data_type == "f"]
    labels = {(cell.parent.title, cell.parent.cell(cell.row, 1).value) for cell in formulas}
    assert labels == {("grid", label) for label in TOTALS}
    texts = {c.value for row in book["grid"] for c in row if c.data_type == "s"}
    assert {"{=1+1}", *HOSTILE.values()} <= texts


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_calculates_the_saved_values(cli, houses, tmp_path, monkeypatch):
    # With a higher floor, the third house's price is clipped.
    monkeypatch.setattr("vecinos.auto.adjusted.prediction_bounds", lambda y: (150_000, np.inf))
    assert cli(*EXPLAIN, "--coverage", "90%").status == 0
    openpyxl.load_workbook("c.xlsx").save("bare.xlsx")  # This drops the saved values.
    assert forms("bare.xlsx")[0]["Prediction"][0] is None
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    convert = "--headless", "--convert-to", "xlsx", "--outdir", "out", "bare.xlsx"
    subprocess.run(["soffice", profile, *convert], check=True, capture_output=True, timeout=120)
    saved, calculated = forms("c.xlsx"), forms("out/bare.xlsx")
    assert "Clipping" in saved[2] and len(saved) == len(calculated)
    for form, other in zip(saved, calculated, strict=True):
        for label in form.keys() & TOTALS:
            both = (np.array(one[label], float) for one in (other, form))
            np.testing.assert_allclose(*both, rtol=1e-9, atol=1e-6)


def test_the_grid_says_where_it_ends(cli, houses, monkeypatch):
    monkeypatch.setattr("vecinos.workflows.appraisal_grid.MOST_QUERIES_UNASKED", 2)
    assert cli(*EXPLAIN, "--row", "1,4-6", "--lang", "es").status == 0
    *shown, last = forms("c.xlsx", "cuadro")
    assert [form["Fila"][0] for form in shown] == [1, 4] and "tras 2 filas" in next(iter(last))


def test_a_plain_model_has_a_grid_if_it_is_asked_for(cli):
    Path("houses.csv").write_text("1,10\n2,20\n4,40\n8,80\n")
    vecinos.save(vecinos.KNNRegressor(2).fit([[1, 10], [2, 20], [9, 90]], [5, 7, 30]), "m.vecinos")
    reading = workflows.ReadOptions(header=False)
    workflows.comparables("m.vecinos", "houses.csv", "c.xlsx", reading=reading)
    assert "grid" not in openpyxl.load_workbook("c.xlsx")
    workflows.comparables("m.vecinos", "houses.csv", "c.xlsx", reading=reading, adjustments=True)
    form = forms("c.xlsx")[2]
    assert (form["Prediction"][0], form["x1"]) == (6, [40, 20, None, 10, None])


def test_a_query_is_in_its_comparables_units(cli):
    Path("s.csv").write_text("walk,view,price\n1h 5m,sea,$10\n2h 0m,park,$20\n0h 30m,sea,$40\n")
    Path("houses.csv").write_text("walk,view\n1h 10m,lake\n")
    sales = vecinos.read_table("s.csv")
    vecinos.save(vecinos.KNNRegressor(1).fit(sales.drop("price"), sales["price"]), "m.vecinos")
    assert cli(*EXPLAIN, "--adjustments").status == 0
    (form,) = forms("c.xlsx")
    assert (form["walk (min)"][:2], form["view"][:2]) == ([70, 65], ["lake", "sea"])
    assert form["price ($)"][1] == 10


def test_the_grid_records_what_the_user_changed(cli, houses):
    Path("no.csv").write_text("query,neighbor\n4,1\n")
    Path("yes.csv").write_text("query,neighbor\n1,5\n1,9\n")
    assert cli(*EXPLAIN, "--exclude", "no.csv", "--only", "yes.csv").status == 0
    named, _, _, without, *_ = forms("c.xlsx")
    assert "Training rows that were rejected: 1." in without and 1 not in without["Row"]
    assert "Its neighbours were named, not searched for: 5, 9." in named
    parts = [named[name][2] or 0 for name in named if name in houses.columns]
    assert sum(parts) == pytest.approx(named["Net adjustment"][2])
