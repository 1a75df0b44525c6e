"""Each type of value is stored as XlsxWriter would store it by itself."""

import datetime as dt

import numpy as np
import openpyxl
import polars as pl
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from vecinos.io.writers import computed, table_writer

PIECES = [*"a &<>\"'\n\r\t\x01=ñ😀\uffff", "_x0041_", "]]>", "&amp;"]


def random_table(n=40):
    random = np.random.default_rng(0)
    seconds = random.integers(2 * 86400, [10**7, 6 * 10**9], (n // 2, 2)).ravel().tolist()
    moments = [dt.datetime(1900, 1, 1) + dt.timedelta(seconds=one) for one in seconds]
    columns = {
        "<text> & more": ["".join(random.choice(PIECES, random.integers(1, 6))) for _ in range(n)],
        "float": random.normal(size=n) * 10.0 ** random.integers(-20, 20, n),
        "int": random.integers(-(10**14), 10**14, n),
        "bool": random.random(n) < 0.5,
        "moment": moments,
        "day": [one.date() for one in moments],
        "time": [one.time() for one in moments],
        "span": [dt.timedelta(seconds=one % 10**6) for one in seconds],
    }
    table = pl.DataFrame(columns)
    return pl.DataFrame([one.scatter(np.sort(random.choice(n - 1, 3)), None) for one in table])


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_against_xlsxwriter(tmp_path, monkeypatch):
    monkeypatch.setattr("vecinos.io.writers.excel._BATCH_SIZE", 7)
    table, ours, theirs = random_table(), tmp_path / "ours.xlsx", tmp_path / "theirs.xlsx"
    with table_writer(ours, None) as writer:
        writer.write(computed(table), "rows")
    formats = {"moment": "yyyy-mm-dd hh:mm:ss", "day": "yyyy-mm-dd", "time": "hh:mm:ss"}
    formats["span"] = "[h]:mm:ss"
    with xlsxwriter.Workbook(theirs, {"strings_to_formulas": False}) as book:
        sheet = book.add_worksheet()
        for at, column in enumerate(table):
            sheet.write(0, at, column.name)
            style = book.add_format({"num_format": formats.get(column.name, "General")})
            sheet.write_column(1, at, column.to_list(), style)

    found, expected = (
        CalamineWorkbook.from_path(path).get_sheet_by_index(0).to_python()
        for path in (ours, theirs)
    )
    assert found == expected
    # This reader is strict about XML, and trusts the size that a sheet declares.
    strict = openpyxl.load_workbook(ours, read_only=True)
    assert [len(row) for row in strict.active.values] == [table.width] * (table.height + 1)
    strict.close()
