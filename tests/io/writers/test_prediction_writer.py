import csv
import gzip
import io
import subprocess
import sys
from datetime import date, datetime
from decimal import Decimal

import openpyxl
import polars as pl
import pytest

from vecinos import VecinosError
from vecinos.io.readers import open_table
from vecinos.io.writers import computed, copied, refuse_overwriting, table_writer

FORMATS = ["csv", "tsv.gz", "xlsx", "parquet"]
FORMULAS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", "{=1}", "<r>x</r>"]


@pytest.fixture
def predict(tmp_path):
    """Pass a table through the writer, typing `columns` and adding one label and one number."""

    def run(table, name="out.csv", columns=(), label="yes"):
        path = tmp_path / ("in.parquet" if isinstance(table, pl.DataFrame) else "in.csv")
        if isinstance(table, pl.DataFrame):
            table.write_parquet(path)
        else:
            path.write_bytes(table if isinstance(table, bytes) else table.encode())
        output = name and tmp_path / name
        with open_table(path) as source, table_writer(output, source) as writer:
            for batch in source.batches(columns):
                added = pl.DataFrame({"prediction": [label] * batch.cells.height, "p": 0.25})
                writer.write(copied(batch, source) + computed(added), "predictions")
        return output

    return run


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr("vecinos.io.readers.formats.delimited.BLOCK_SIZE", 200)


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("a,b\n007, NA \n", "a,b,prediction,p\n007, NA ,yes,0.25\n"),
        ("a;b\n1.234,50 €;x\n", "a;b;prediction;p\n1.234,50 €;x;yes;0,25\n"),
        ("a;b\n1;x\n", "a;b;prediction;p\n1;x;yes;0,25\n"),
        ("a;b\n1;2.5\n", "a;b;prediction;p\n1;2.5;yes;0.25\n"),
        ('a,b\n"1,5",x\n', 'a,b,prediction,p\n"1,5",x,yes,"0,25"\n'),
        ("a\tb\n1\t\n", "a\tb\tprediction\tp\n1\t\tyes\t0.25\n"),
        (",a\n0,1\n", ",a,prediction,p\n0,1,yes,0.25\n"),
        ("a,b\n1,ñ\n".encode("cp1252"), "\ufeffa,b,prediction,p\n1,ñ,yes,0.25\n"),
    ],
)
def test_csv_keeps_dialect_and_cells(predict, given, written):
    assert predict(given, columns=["a"]).read_bytes().decode() == written


def test_tsv_and_gzip(predict):
    written = gzip.decompress(predict("a,b\n1,2\n", "out.TSV.gz").read_bytes())
    assert written == b"a\tb\tprediction\tp\n1\t2\tyes\t0.25\n"


@pytest.mark.parametrize("kind", FORMATS)
def test_batches_keep_their_order(predict, small_batches, kind):
    output = predict("a,b\n" + "".join(f"{n},x\n" for n in range(500)), f"out.{kind}", ["a"])
    with open_table(output) as source:
        assert source.read().rows() == [(n, "x", "yes", 0.25) for n in range(500)]


def test_formulas_stay_text_in_csv(predict):
    numbers = ["-5", "-1.5e3", "+7", "-5%", "-$1,234.5"]
    text = "=head,b\n" + "".join(f'"{cell}",1\n' for cell in FORMULAS + numbers)
    header, *rows = csv.reader(io.StringIO(predict(text, label="=label").read_text()))
    assert header[0] == "'=head"
    assert [row[0] for row in rows] == [f"'{c}" for c in FORMULAS[:5]] + FORMULAS[5:] + numbers
    assert rows[0][2] == "'=label"


def test_formulas_stay_text_in_excel(predict):
    text = "=head,b\n" + "".join(f'"{cell}",-1.5\n' for cell in FORMULAS)
    sheet = openpyxl.load_workbook(predict(text, "out.xlsx")).active
    assert [(c.value, c.data_type) for c in sheet["A"]] == [(f, "s") for f in ["=head", *FORMULAS]]
    assert sheet["B2"].value == -1.5


def test_typed_formats_get_values(predict):
    text, columns = "a;day;code\n1.234,5 €;31/01/2024;08001\n", ["a", "day", "code"]
    stored = pl.read_parquet(predict(text, "out.parquet", columns))
    assert stored.row(0) == (1234.5, date(2024, 1, 31), "08001", "yes", 0.25)
    sheet = openpyxl.load_workbook(predict(text, "out.xlsx", columns)).active
    assert [cell.value for cell in sheet[2]][:3] == [1234.5, datetime(2024, 1, 31), "08001"]


def test_stored_types_reach_every_format(predict):
    table = pl.DataFrame({"a": [[1, 2]], "b": [float("nan")], "c": ["12"], "d": [2**60]})
    assert pl.read_parquet(predict(table, "out.parquet")).select(table.columns).equals(table)
    assert predict(table).read_text().splitlines()[1] == f'"[1, 2]",NaN,12,{2**60},yes,0.25'
    sheet = openpyxl.load_workbook(predict(table, "out.xlsx")).active
    assert [cell.value for cell in sheet[2]][:4] == ["[1, 2]", "nan", "12", str(2**60)]


@pytest.mark.parametrize(
    ("given", "stored"),
    [
        ("123456789012345678", "123456789012345678"),
        ("-9007199254740993", "-9007199254740993"),
        ("1234567890123.4567", "1234567890123.4567"),
        ("123456789012345", 123456789012345),
        ("19.990000000000000000", 19.99),
    ],
)
def test_a_decimal_keeps_its_digits_in_excel(predict, given, stored):
    table = pl.DataFrame({"id": [Decimal(given)]})
    assert openpyxl.load_workbook(predict(table, "out.xlsx")).active["A2"].value == stored


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_the_first_days_of_1900_keep_their_dates_in_excel(predict, zone):
    days = [(1, 1, 0), (1, 1, 18), (1, 2, 6), (2, 28, 12), (3, 1, 12)]
    moments = [datetime(1900, *day) for day in days]
    output = predict(
        pl.DataFrame({"at": pl.Series(moments).dt.replace_time_zone(zone)}), "out.xlsx"
    )
    assert [cell.value for cell in openpyxl.load_workbook(output).active["A"][1:]] == moments
    with open_table(output) as source:
        assert source.read()["at"].to_list() == moments


@pytest.mark.parametrize(("terminal", "shown"), [(True, r"\x1b[31m"), (False, "\x1b[31m")])
def test_control_codes_stay_text_in_a_terminal(predict, capsys, monkeypatch, terminal, shown):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    predict("\x1b[31m,b\n\x1b[31m,1\n", None)
    assert capsys.readouterr().out == f"{shown},b,prediction,p\n{shown},1,yes,0.25\n"


@pytest.mark.parametrize("kind", FORMATS)
def test_bad_row_halfway_leaves_the_earlier_output(predict, tmp_path, small_batches, kind):
    output = tmp_path / f"out.{kind}"
    output.write_text("earlier")
    with pytest.raises(VecinosError, match="too many fields"):
        predict("a,b\n" + "1,x\n" * 300 + "1,x,oops\n", output.name, ["a"])
    assert output.read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"in.csv", output.name}


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_full_disk_leaves_the_earlier_output(tmp_path):
    script = """
import resource, sys
import polars as pl
from vecinos import VecinosError
from vecinos.io.readers import open_table
from vecinos.io.writers import computed, copied, table_writer

resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
for name in sys.argv[1:]:
    try:
        with open_table("in.csv") as source, table_writer(name, source) as writer:
            for batch in source.batches([]):
                added = computed(pl.DataFrame({"p": range(batch.cells.height)}))
                writer.write(copied(batch, source) + added, "predictions")
    except VecinosError as error:
        print(error)
"""
    names = [f"out.{kind}" for kind in FORMATS]
    (tmp_path / "in.csv").write_text("a,b\n" + "".join(f"{n**3},x\n" for n in range(5000)))
    for name in names:
        (tmp_path / name).write_text("earlier")
    command = [sys.executable, "-B", "-c", script, *names]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.stderr == ""
    assert [line.split(":")[0] for line in result.stdout.splitlines()] == [
        f"cannot write {name!r}" for name in names
    ]
    assert {(tmp_path / name).read_text() for name in names} == {"earlier"}
    assert len(list(tmp_path.iterdir())) == len(names) + 1


def test_more_than_excel_holds(predict, monkeypatch):
    with pytest.raises(VecinosError, match="32,767 characters"):
        predict(f"a,b\n{'x' * 40_000},1\n", "out.xlsx")
    monkeypatch.setattr("vecinos.io.writers.excel.MAX_ROWS", 2)
    with pytest.raises(VecinosError, match="at most 2 rows"):
        predict("a,b\n1,2\n3,4\n", "out.xlsx")


@pytest.mark.parametrize("name", ["out.json", "out", "out.xlsx.gz"])
def test_unknown_extension(predict, name):
    with pytest.raises(VecinosError, match="cannot tell the format"):
        predict("a,b\n1,2\n", name)


def test_output_that_names_an_input(tmp_path, monkeypatch):
    data, other = tmp_path / "data.csv", tmp_path / "other.csv"
    data.write_text("a\n1\n")
    other.write_text("a\n1\n")
    (tmp_path / "soft.csv").symlink_to(data)
    (tmp_path / "hard.csv").hardlink_to(data)
    for name in ["data.csv", "soft.csv", "hard.csv"]:
        with pytest.raises(VecinosError, match="would overwrite the input"):
            refuse_overwriting(tmp_path / name, [other, None, data])
    with data.open() as redirected, pytest.raises(VecinosError, match="would overwrite"):
        monkeypatch.setattr(sys, "stdin", redirected)
        refuse_overwriting(data, ["-"])
    refuse_overwriting(other, [data, tmp_path / "absent.csv"])
