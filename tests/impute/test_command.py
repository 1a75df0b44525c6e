"""`vecinos impute`, from file to file."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import vecinos
from vecinos.io.readers import grid

SPANISH = """\
x;precio;día;parte;hora;vale;cp;nota
0,5;1.000,50;13/03/2024;10%;08:00;VERDADERO;08001;=1+1
1,5;2.000,00;15/03/2024;15,5%;09:00;VERDADERO;08001;=1+1
1,0;;;n/d;;;;
50,5;9,10;28/03/2024;80%;20:00;FALSO;28001;bien
51,5;9,20;29/03/2024;90%;21:00;FALSO;28002;mal
"""


@pytest.mark.parametrize("name", ["filled.csv", "filled.xlsx", "filled.parquet"])
def test_it_writes_what_the_library_gives(cli, penguins_path, name, monkeypatch):
    monkeypatch.setattr(grid, "BATCH_CELLS", 1000)
    vecinos.read_table(penguins_path).write_parquet("given.parquet")
    expected = vecinos.KNNImputer(3).fit_transform(vecinos.read_table(penguins_path))
    for given in (penguins_path, "given.parquet"):
        assert cli("impute", given, "-k", 3, "-o", name, "--json").json["n_filled"] == 19
        assert_frame_equal(vecinos.read_table(name), expected, rel_tol=1e-12, abs_tol=0)


def test_filled_cells_keep_their_spelling_and_new_ones_follow_it(cli):
    Path("datos.csv").write_text(SPANISH, encoding="utf-8")
    run = cli("impute", "datos.csv", "-k", 2, "-o", "-")
    blank, new = "1,0;;;n/d;;;;", "1,0;1500,25;14/03/2024;12,75%;8:30:00;VERDADERO;08001;=1+1"
    assert run.out == SPANISH.replace(blank, new).replace("=", "'=")
    assert "Filled 7 blanks" in run.err
    assert cli("impute", "datos.csv", "-k", 2, "-o", "datos.xlsx").status == 0
    row = openpyxl.load_workbook("datos.xlsx").active[4]
    assert [(cell.value, cell.data_type) for cell in (row[1], *row[6:])] == [
        (1500.25, "n"),
        ("08001", "s"),
        ("=1+1", "s"),
    ]


def test_percentages_stay_percentages_from_workbook_to_workbook(cli):
    Path("t.csv").write_text("x,rate\n1.5,10.5%\n2.5,\n9.5,0.7%\n")
    for given, output in (("t.csv", "a.xlsx"), ("a.xlsx", "b.xlsx")):
        assert cli("impute", given, "-k", 1, "-o", output).status == 0
        cells = openpyxl.load_workbook(output).active["B"][1:]
        assert [cell.value for cell in cells] == [0.105, 0.105, 0.007]
        assert {cell.number_format for cell in cells} == {"0.00%"}
        assert vecinos.read_table(output)["rate"].to_list() == [10.5, 10.5, 0.7]


def test_the_errors_tell_a_column_that_follows_the_others_from_noise(cli):
    random = np.random.default_rng(0)
    x, noise = random.normal(size=(2, 3000))
    table = pl.DataFrame(
        {"x": x, "twice": 2 * x, "noise": noise, "sign": np.where(x > 0, "p", "n")}
    )
    for at, name in enumerate(("twice", "noise", "sign"), 1):
        table[list(range(at, 3000, 50)), name] = None
    table.write_csv("t.csv")
    twice, noise, sign = cli("impute", "t.csv", "-o", "f.csv", "--json").json["columns"]
    assert (twice["n_filled"], twice["n_hidden"], twice["measure"]) == (60, 1000, "mae")
    assert twice["baseline_error"] == pytest.approx(2 * 0.8, rel=0.1)  # the mean of |2x|
    assert twice["error"] < 0.2
    assert noise["error"] > noise["baseline_error"]  # so no hidden cell voted for itself
    assert sign["error"] < 0.1 and 0.4 < sign["baseline_error"] < 0.6
    assert "No better than the median or mode: noise." in cli("impute", "t.csv", "-o", "f.csv").out


def test_columns_that_are_blank_or_dropped_are_written_as_they_are(cli):
    Path("t.csv").write_text("x,y,none,skip\n1.5,4.5,,\n2.5,,,b\n9.5,7.5,,b\n")
    run = cli("impute", "t.csv", "-k", 1, "--drop", "skip", "-o", "f.csv")
    assert "no row has a value to fill it from: 'none'" in run.err
    assert Path("f.csv").read_text() == "x,y,none,skip\n1.5,4.5,,\n2.5,4.5,,b\n9.5,7.5,,b\n"
    assert "no blank to fill" in cli("impute", "f.csv", "--drop", "skip", "-o", "g.csv").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "t.csv"], "would overwrite the input"),
        (["-o", "f.doc"], "cannot tell the format"),
        (["-o", "f.csv", "-k", 0], "at least 1"),
        (["-o", "f.csv", "--drop", "x,y"], "no column is left"),
        (["-o", "f.csv", "--nominal", "z"], "'z'"),
        (["-o", "-", "--json"], "standard output"),
    ],
)
def test_a_mistake_loses_nothing(cli, arguments, message):
    Path("t.csv").write_text("x,y\n1.5,\n2.5,3\n")
    Path("f.csv").write_text("earlier")
    run = cli("impute", "t.csv", *arguments)
    assert run.status == 2 and message in run.err
    files = {file.name: file.read_text() for file in Path().iterdir()}
    assert files == {"t.csv": "x,y\n1.5,\n2.5,3\n", "f.csv": "earlier"}


def test_more_rows_than_excel_holds(cli, penguins_path, monkeypatch):
    monkeypatch.setattr("vecinos.io.writers.excel.MAX_ROWS", 100)
    run = cli("impute", penguins_path, "-o", "f.xlsx")
    assert run.status == 2 and "write .csv or .parquet" in run.err
    assert not list(Path().iterdir())


def test_neither_job_imports_scikit_learn_or_pandas(penguins_path, tmp_path):
    code = f"""
import sys
from vecinos import workflows
str(workflows.impute({str(penguins_path)!r}, "f.csv"))
str(workflows.check({str(penguins_path)!r}, "species", "c.csv"))
print(sorted({{"sklearn", "pandas"}} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path).strip() == b"[]"
