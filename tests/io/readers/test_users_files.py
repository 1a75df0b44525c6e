"""Files as people have them, at training and at prediction, and the advice that they get."""

import io
import re
import shlex
import zipfile
from datetime import date, timedelta
from pathlib import Path

import polars as pl
import pyreadstat
import pytest
import xlsxwriter
import xlwt
from polars.testing import assert_frame_equal

from vecinos import KNNRegressor, VecinosError, VecinosWarning, read_table

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")
CASES, FIXTURES = Path(__file__).parent / "cases", Path(__file__).parent / "fixtures"
QUICK = ["-k", "1", "--folds", "2", "--json"]
ROWS = "".join(f"{'uv'[at % 2]},{at % 7}.5,{at * 3 % 11},{'pq'[at % 2]}\n" for at in range(20))
HEADER = "kind,a,b,y\n"


@pytest.mark.parametrize(
    ("name", "target", "width"),
    [
        ("merged.xlsx", "farm", 4),
        ("stray_cell.xlsx", "last", 2),
        ("trailing_header.csv", "band", 3),
        ("spaces_plain.txt", "band", 3),
        ("tiny.arff", "band", 3),
        ("tiny.dta", "band", 3),
        ("tiny.sav", "band", 3),
    ],
)
def test_forty_rows_train_and_predict(cli, tmp_path, name, target, width):
    path = CASES / name
    if name == "tiny.sav":
        pyreadstat.write_sav(read_table(CASES / "tiny.dta"), path := tmp_path / name)
    table = read_table(path)
    assert (table.shape, table.null_count().sum_horizontal().item()) == ((40, width), 0)
    assert cli("train", path, "-t", target, "-o", "m", *QUICK).json["n_rows"] == 40
    predicted = [row["prediction"] for row in cli("predict", "m", path, "--json").json]
    assert predicted == read_table(path, columns=[target]).to_series().to_list()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("first", ["#", "_id", "% grasa"])
@pytest.mark.parametrize("cell", ["España", "12 € más", "°C"])
def test_the_first_character_does_not_decide_the_encoding(read, fitted, encoding, first, cell):
    data = (f"{first};año\n1;{cell}\n" + "2;x\n" * 40).encode(encoding)
    for model in (None, fitted(año=[cell, "x"])):
        assert read(data, like=model).row(0, named=True) == {first: 1, "año": cell}


@pytest.mark.parametrize(
    "text",
    [
        'a b c\n1.5 2 "x y"\n30.5 4 z\n',
        '     a    b   c\n   1.5    2   "x y"  \n\n  30.5    4   z\n',
        'a  b\tc\n1.5   2\t"x y"\n30.5  4\t"z"\n',
        'a\tb\tc\n1.5\t\t2\t"x y"\n30.5\t4\tz\n',
        'a\xa0b c\n1,5 2 "x y"\n30,5 4 z\n',
    ],
)
@pytest.mark.parametrize("name", ["t.txt", "t.data", "t.dat"])
def test_columns_separated_by_spaces(saved, text, name):
    assert read_table(saved(text, name)).rows() == [(1.5, 2, "x y"), (30.5, 4, "z")]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("fecha de alta\n31 Jan 2024\n1 Feb 2024\n", date(2024, 1, 31)),
        ("total neto anual\n1 234,5\n2 500,5\n", 1234.5),
        ("what was said\nall is well here\nno\nnot so good\n", "all is well here"),
    ],
)
def test_one_column_with_spaces_in_it(read, text, first):
    assert read(text).row(0) == (first,)


def test_the_separator_can_be_given(read):
    assert read("a:b\n1:x\n", sep=":").row(0) == (1, "x")
    assert read("first last\nAna Gil\n", sep="space").row(0) == ("Ana", "Gil")


def test_a_note_with_no_separators_is_skipped(read):
    with pytest.warns(VecinosWarning, match="skipped 1 row of notes"):
        assert read(HEADER + ROWS + "\nFuente: INE\n").height == 20


@pytest.mark.parametrize(
    "text",
    [
        "nivel,horas\nBaja,10\nAlta,30\nMedia,20\n",
        "marca,litros,precio\nShell,20,1.5\nRepsol,10,1.6\nTotal,25,\n",
        "nivel,horas\n" + "Baja,10\nMedia,20\nAlta,30\n" * 4 + "Media,20\n",
    ],
)
def test_a_category_named_like_a_total_is_data(read, text):
    assert read(text).height == text.count("\n") - 1


def test_a_question_mark_is_a_blank_target(cli):
    run = cli("train", CASES / "weka_train.csv", "-t", "band", "-o", "m", *QUICK)
    assert run.json["n_rows"] == 40
    (*_, last) = cli("predict", "m", CASES / "weka_train.csv", "--json").json
    assert [name for name in last if "probability" in name] == [
        "probability_high",
        "probability_low",
    ]


def test_a_class_of_one_row_trains_with_a_notice(cli):
    run = cli("train", CASES / "one_member.csv", "-t", "band", *QUICK)
    assert run.json["n_rows"] == 41
    assert "only one row" in run.err


def test_declared_codes_keep_their_case(cli):
    path = CASES / "case_codes.csv"
    options = ["-t", "band", "--features", "token", "--nominal", "token", "-o", "m"]
    assert cli("train", path, *options, *QUICK).json["best_score"] == 1
    assert all(r["prediction"] == r["band"] for r in cli("predict", "m", path, "--json").json)


def test_durations_in_a_workbook(tmp_path):
    table = read_table(CASES / "durations.xlsx")
    assert table["long"].dt.total_hours().to_list() == [1404, 1428, 1452, 2400]
    assert table["neg"].dt.total_minutes().to_list() == [-90, -30, 30, 90]
    assert table["lap"].dt.total_milliseconds().to_list() == [10_200, 10_400, 10_600, 10_800]
    model = KNNRegressor(1).fit(table, [1, 2, 3, 4])
    assert_frame_equal(read_table(CASES / "durations.xlsx", like=model), table)
    with xlsxwriter.Workbook(tmp_path / "mac.xlsx", {"date_1904": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["clock", "day"])
        sheet.write(1, 0, 0.25, book.add_format({"num_format": "hh:mm"}))
        sheet.write(1, 1, date(2024, 1, 31), book.add_format({"num_format": "dd/mm/yyyy"}))
    assert read_table(tmp_path / "mac.xlsx").row(0) == (timedelta(hours=6), date(2024, 1, 31))


def test_xml_with_a_namespace_prefix():
    assert read_table(CASES / "prefixed_xml.xlsx", columns=["p"])["p"].to_list() == [*range(1, 13)]
    with pytest.warns(VecinosWarning, match="column 'e'.*'#DIV/0!', in row 1"):
        read_table(CASES / "prefixed_xml.xlsx")


@pytest.mark.parametrize(
    ("name", "column", "message"),
    [
        ("uncalculated.xlsx", "sum", "formula in row 2 that was saved with no result"),
        ("half_dates.xlsx", "day", "mixes date cells with text such as '03/13/2024' in row 14"),
    ],
)
def test_a_faulty_column_is_refused_only_if_it_is_read(fitted, name, column, message):
    trained = [date(2024, 1, 1), date(2024, 2, 1)] if column == "day" else [1, 5]
    for model in (None, fitted(**{column: trained})):
        with pytest.raises(VecinosError, match=f"column '{column}' .*{message}"):
            read_table(CASES / name, like=model)
    assert read_table(CASES / name, columns=["2"]).width == 1
    assert column in read_table(CASES / name, as_is=True)


def test_merged_cells_in_and_below_a_header_of_two_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.merge_range("A1:A2", "town")
        sheet.merge_range("B1:C1", "sales")
        sheet.write_row("B2", ["may", "june"])
        sheet.merge_range("A3:A4", "Lugo")
        sheet.merge_range("B3:C3", 5)
        sheet.write_row("B4", [1, 2])
        sheet.merge_range("A5:C5", "Fuente: INE")
    with pytest.warns(VecinosWarning, match="skipped 1 row"):
        table = read_table(tmp_path / "book.xlsx")
    assert table.to_dict(as_series=False) == {"town": ["Lugo"] * 2, "may": [5, 1], "june": [5, 2]}


def test_a_space_in_the_farthest_cell_is_nothing(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx", {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["a", 1, 2])
        sheet.write("XFD200000", " ")
    assert read_table(tmp_path / "far.xlsx").to_dict(as_series=False) == {"a": [1, 2]}


def test_xls(tmp_path, fitted):
    book, day = xlwt.Workbook(), xlwt.easyxf(num_format_str="dd/mm/yyyy")
    sheet = book.add_sheet("ventas")
    for place, name in enumerate(["población", "peso", "alta", "socio"]):
        sheet.write(0, place, name)
    sheet.write_merge(1, 2, 0, 0, "Málaga")
    for row, weight in ((1, 61.5), (2, "NA")):
        sheet.write(row, 1, weight)
        sheet.write(row, 2, date(2024, 1, 29 + row), day)
        sheet.write(row, 3, row == 1)
    book.save(tmp_path / "old.xls")
    expected = [
        ("Málaga", 61.5, date(2024, 1, 30), True),
        ("Málaga", None, date(2024, 1, 31), False),
    ]
    for model in (None, fitted(peso=[1.5, 2.5], población=["Málaga", "León"])):
        assert read_table(tmp_path / "old.xls", like=model).rows() == expected


def test_r_files_of_other_kinds():
    assert read_table(CASES / "integer64.rds")["revenue"].to_list() == [3e9, 5e9, -7, None]
    assert read_table(CASES / "latin1.rds")["city"][0] == "Málaga"
    for name in ("ascii.rds", "ascii.rda"):
        assert_frame_equal(read_table(FIXTURES / name), read_table(FIXTURES / "shirts.rds"))
    with pytest.warns(VecinosWarning, match="left out 'geometry'"):
        assert read_table(FIXTURES / "sf.rds").rows() == [("Lugo", 1.5), ("Vigo", 2.5)]


@pytest.mark.usefixtures("quietly")
def test_a_time_zone_as_an_offset_and_integers_of_128_bits():
    table = read_table(CASES / "offset_zone.parquet")
    assert str(table["t"][0]) == "2024-01-01 04:30:00+00:00"
    for X in (table, table.cast({"x": pl.Int128}), table.select(pl.col("x").cast(pl.Int128))):
        assert KNNRegressor(1).fit(X, [3, 4]).predict(X).tolist() == [3, 4]


def zipped(*names):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name in names:
            archive.writestr(name, "a,b\n1,2\n")
    return packed.getvalue()


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (zipped("mimetype", "content.xml"), "an OpenDocument file"),
        (zipped("[Content_Types].xml", "word/document.xml"), "a Word document"),
        (zipped("[Content_Types].xml", "xl/workbook.bin"), "a binary Excel workbook"),
        (zipped("iris.csv"), "a zip archive"),
        (bytes(12) + b"\xc2\xea\x81\x60" + bytes(99), "a SAS file"),
        (pl.DataFrame({"a": [1]}).write_ipc(None).getvalue(), "a Feather or Arrow file"),
        (b"SQLite format 3\0", "an SQLite"),
        (b'[\n  {\n    "a": 1}]', "JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_format_that_is_not_read_is_named(saved, content, kind):
    with pytest.raises(VecinosError, match=f"is {kind}.*which vecinos does not read"):
        read_table(saved(content, "table"))


def test_whole_lines_in_quotes_are_named():
    with pytest.raises(VecinosError, match="each whole line is quoted as one cell"):
        read_table(CASES / "whole_line_quoted.csv")


def test_advice_about_categories_fits_them(column):
    assert column("1Story", "2Story", "1.5Fin", "2Story", "SLvl").dtype == pl.String
    tickets = ["A/5 21171", "PC 17599", "113803", "373450", "330877", "17463"]
    with pytest.warns(VecinosWarning, match="'nominal'} if they are all codes") as notices:
        column(*tickets)
    assert "na=" not in str(notices[0].message)
    assert column(*tickets[1:], *map(str, range(20)), name="ticket_no").dtype == pl.String
    with pytest.warns(VecinosWarning, match="'size' is read as categories.* such as '10M'"):
        read_table(CASES / "units_and_word.csv")


def with_cell(cell, rows=1):
    return HEADER + ROWS + f"u,{cell},1,p\n" * rows


# For each file: the options that its message offers, and the rows that each then gives.
ADVICE = {
    "total": (HEADER + ROWS + "Total,67,97,p\n", {"--as-is": 21}),
    "units": (HEADER + "-,cm,kg,class\n" + ROWS, {"--skip-rows": 20, "--na": 21}),
    "note": (HEADER + ROWS + ",,,Nota: p\n", {"--as-is": 21}),
    "title": ("kind,,\n" + "u,v,p\nv,v,q\n" * 5, {"--skip-rows": 10}),
    "repeated header": ("k,j,y\n" + "u,v,p\nv,v,q\n" * 5 + "k,j,y\n", {"--as-is": 11}),
    "first row as data": (ROWS, {"--header": 19}),
    "first row as names": ("10,20,30\n" + "25,15,30\n12,30,9\n" * 9, {"--no-header": 19}),
    "letter case": (
        with_cell(1).replace("u,", "Lugo,", 2).replace("v,", "LUGO,"),
        {"--nominal": 21},
    ),
    "decimal mark": (with_cell('"1,250"').replace(".5", ""), {"--decimal": 21}),
    "date order": (re.sub("(?m)^[uv]", "01/02/2024", HEADER + ROWS), {"--date-order": 20}),
    "separator": ("a\tb;talla\nu\tv;1,8\nu\tw;1,6\nu\tv;1,7\nu\tw;1,9\n", {"--sep": 4}),
    "encoding": (
        (HEADER + ROWS).replace("u,", "\x81\x8d\x8f,").encode("latin-1"),
        {"--encoding": 20},
    ),
}


@pytest.mark.parametrize("kind", ADVICE)
def test_advice_works_when_followed(cli, saved, kind):
    content, expected = ADVICE[kind]
    task = ["--task", "regression"] if kind in ("separator", "first row as names") else []
    command = ["train", saved(content), "-t", "last", *task, *QUICK]
    message = cli(*command).err
    for flag, rows in expected.items():
        value = r"""(?: (?:'[^']*'|"[^"]*"|(?!if )[\w-]+))?"""
        options = shlex.split(re.search(f"(?: {flag}{value})+", message)[0])
        run = cli(*command, *options)
        assert run.json["n_rows"] == rows
        assert f" {flag}" not in run.err
