import gzip
import sys
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from polars.testing import assert_frame_equal

from vecinos import VecinosError, VecinosWarning, read_table
from vecinos.data.tables.names import may_name_rows
from vecinos.io.readers.formats import table_file

FIXTURES = Path(__file__).parent / "fixtures"


def test_excel_keeps_stored_numbers_apart_from_text(workbook):
    rows = [[1.234, "12.500", 1 / 3], ["NA", "0,5", 1e-12], ["2,5", 1.125, "?"]]
    table = read_table(workbook(data=[["a", "b", "c"], *rows]))
    assert table.rows() == [(1.234, 12500, 1 / 3), (None, 0.5, 1e-12), (2.5, 1.125, None)]


def test_excel_table_away_from_the_corner(workbook):
    rows = [[], [], [None, 2019, None, "zip"], [None, 1, None, 28001], [], [None, 2, None, 41003]]
    assert read_table(workbook(data=rows)).to_dict(as_series=False) == {
        "2019": [1, 2],
        "zip": ["28001", "41003"],
    }
    assert read_table(workbook(data=[["a", "b"], *rows]), skip_rows=3).columns == ["2019", "zip"]


@pytest.mark.parametrize("cell", ["forty", "#DIV/0!"])
def test_excel_late_stray_cell_names_its_row(workbook, cell):
    rows = [[], [None, "a", "b"], *[[None, "x", 1.5]] * 1200, [None, "x", cell]]
    with pytest.warns(VecinosWarning, match=f"column 'b': 1 cell .* '{cell}', in row 1200"):
        assert read_table(workbook(data=rows))["b"].to_list() == [1.5] * 1200 + [None]


def test_excel_not_available_is_missing(workbook):
    assert read_table(workbook(data=[["a", "b"], ["x", 1], ["y", "#N/A"]]))["b"][1] is None


def test_excel_total_row(workbook):
    with pytest.raises(VecinosError, match=r"row 4: .*totals"):
        read_table(workbook(data=[["a", "b"], ["x", 1.5], ["y", 2], ["Total", 3.5]]))


def test_choice_of_sheet(workbook):
    table = [["a", "b"], [1, 2]]
    with pytest.warns(VecinosWarning, match="read sheet 'data' and not 'notes'"):
        assert read_table(workbook(notes=[["Read me"], ["first"]], data=table, blank=[])).width == 2
    path = workbook(north=table, south=[["c", "d"], [3, 4]])
    with pytest.raises(VecinosError, match=r"several sheets.*'north', 'south'.*sheet='north'"):
        read_table(path)
    assert read_table(path, sheet="South").columns == ["c", "d"]
    with pytest.raises(VecinosError, match="did you mean 'south'"):
        read_table(path, sheet="sout")
    with pytest.raises(VecinosError, match="no sheet with a table"):
        read_table(workbook(blank=[]))


@pytest.mark.parametrize("name", ["shirts.rds", "shirts.rda"])
def test_r_types(name):
    sizes = pl.Enum(["small", "medium", "large"])
    expected = {
        "size": pl.Series(["small", "large", None, "medium"], dtype=sizes),
        "batch": ["10", "2", "10", "7"],
        "town": ["Málaga", None, "León", "León"],
        "price": [9.5, None, 12.25, 20.0],
        "stock": [3, 0, None, 8],
        "sale": [True, False, None, True],
        "day": [date(2024, 1, 31), None, date(2024, 3, 1), date(1969, 12, 31)],
        "sold": [datetime(2024, 1, 31, 10, 30), None, None, None],
        "wait": [timedelta(hours=1), timedelta(hours=2), None, timedelta(hours=36)],
    }
    assert_frame_equal(read_table(FIXTURES / name), pl.DataFrame(expected))


def test_choice_of_r_object():
    with pytest.raises(VecinosError, match=r"several R objects.*'shirts', 'cars'"):
        read_table(FIXTURES / "two.RData")
    cars = read_table(FIXTURES / "two.RData", sheet="cars")
    assert cars.row(0, named=True) == {"unnamed_1": "Seat", "weight": 1.5, "scaled": -1}
    with pytest.raises(VecinosError, match="no R object with a table"):
        read_table(FIXTURES / "vector.rds")


def test_r_without_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    monkeypatch.delitem(sys.modules, "vecinos.io.readers.formats.r_data", raising=False)
    with pytest.raises(VecinosError, match=r"vecinos\[r\]"):
        read_table(FIXTURES / "shirts.rds")


def test_parquet_types(tmp_path):
    path, sizes = tmp_path / "table.parquet", pl.Enum(["s", "m"])
    pl.DataFrame(
        {
            "a": pl.Series([1], dtype=pl.Int8),
            "b": pl.Series([0.5], dtype=pl.Float32),
            "c": pl.Series(["1"], dtype=pl.Categorical),
            "d": pl.Series(["m"], dtype=sizes),
            "^e.*$": [[1]],
        }
    ).write_parquet(path)
    assert read_table(path).dtypes == [pl.Int64, pl.Float64, pl.String, sizes, pl.List(pl.Int64)]
    assert read_table(path, column_types={"a": "nominal", "c": "numeric"}).row(0)[:3] == (
        "1",
        0.5,
        1,
    )


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (b"a,b\n1,2\n", "t.xlsx", r"extension .xlsx says.*text.*\.csv"),
        (b"a,b\n1,2\n", "t.parquet", "extension .parquet"),
        (b"a,b\n1,2\n", "t.rds", "extension .rds"),
        (gzip.compress(b"a,b\n1,2\n", mtime=0)[:-9], "t.csv.gz", "cut short"),
        (b"PK\x03\x04....xl/", "t.csv", "looks like an Excel workbook"),
        (b"<html><table>", "t.xls", "a web page"),
        (b"%PDF-1.7", "t.csv", "a PDF"),
        (bytes(range(256)), "t.csv", "is not .*text"),
    ],
)
def test_file_that_is_not_what_it_says(saved, content, name, message):
    with pytest.raises(VecinosError, match=message):
        read_table(saved(content, name))


def test_absent_file_and_folder(tmp_path):
    with pytest.raises(VecinosError, match="No such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(VecinosError, match="a folder"):
        read_table(tmp_path)


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "rds"])
def test_cut_files_give_a_message(saved, workbook, tmp_path, kind):
    pl.DataFrame({"a": range(50)}).write_parquet(tmp_path / "whole.parquet")
    data = {
        "xlsx": workbook(data=[["a", "b"], [1, 2]]).read_bytes(),
        "parquet": (tmp_path / "whole.parquet").read_bytes(),
        "rds": gzip.decompress((FIXTURES / "shirts.rds").read_bytes()),
    }[kind]
    for length in np.random.default_rng(0).integers(8, len(data) - 30, 10):
        with pytest.raises(VecinosError, match="damaged"):
            read_table(saved(data[:length], f"cut.{kind}"))


def test_limit_on_columns(read):
    with pytest.raises(VecinosError, match="50,001 columns; the limit is 50,000"):
        read(",".join(f"c{at}" for at in range(table_file.MAX_COLUMNS + 1)))
    wide = ",".join(f"c{at}" for at in range(20_000)) + "\n" + ",".join(["7"] * 20_000)
    assert read(wide, columns=["c19999"]).item() == 7


def test_limits_on_unpacked_size(saved, workbook, monkeypatch):
    monkeypatch.setattr(table_file, "UNPACKED_BYTES", 1 << 20)
    with pytest.raises(VecinosError, match="unpacks to more than 1 MB"):
        read_table(saved(gzip.compress(b"1\n" * (1 << 20)), "t.csv.gz"))
    monkeypatch.setattr("vecinos.io.readers.formats.excel.MAX_WORKBOOK_BYTES", 1000)
    with pytest.raises(VecinosError, match="the limit for a workbook"):
        read_table(workbook(data=[["a"], [1]]))


def test_limit_on_a_sheets_span(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "a")
        sheet.write("XFD5000", 1)
    with pytest.raises(VecinosError, match="5,000 rows by 16,384 columns"):
        read_table(tmp_path / "far.xlsx")


def test_parquet_from_pandas_keeps_its_index_and_reports_a_lost_order(tmp_path):
    sizes = pd.Categorical(["m", "s", "m"], ["s", "m"], ordered=True)
    pd.DataFrame({"size": sizes}, index=[5, 9, 6]).to_parquet(tmp_path / "table.parquet")
    with pytest.warns(VecinosWarning, match="'size' was ordered in pandas"):
        table = read_table(tmp_path / "table.parquet")
    assert may_name_rows(table.columns[1])
