"""One table, saved or spelled in ways that could silently give other values."""

import datetime as dt

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from vecinos import KNNRegressor, VecinosError, VecinosWarning, read_table


@pytest.mark.parametrize("cell", ["-999", "-999,0", "-999,00", "-999,000"])
def test_a_numeric_marker_is_matched_by_value(column, cell):
    assert column(cell, "3,5", "-999,5", na=["-999"]).to_list() == [None, 3.5, -999.5]


def test_a_marker_does_not_match_thousands(column):
    assert column("999.000", "3,5", "999", na=["999"]).to_list() == [999_000, 3.5, None]


@pytest.fixture
def formatted(tmp_path):
    def save(number_format, *cells):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            sheet, style = book.add_worksheet(), book.add_format({"num_format": number_format})
            sheet.write_row(0, 1, ["x", "other"])
            sheet.write_column(1, 1, cells, style)
            sheet.write_column(1, 2, [0.5] * len(cells))
        return tmp_path / "book.xlsx"

    return save


@pytest.mark.parametrize("middle", [0.15, "15%"])
@pytest.mark.parametrize("number_format", ["0%", "0.0%"])
def test_a_percentage_is_the_number_that_excel_shows(formatted, number_format, middle):
    table = read_table(formatted(number_format, 0.07, middle, 1))
    assert table.to_dict(as_series=False) == {"x": [7, 15, 100], "other": [0.5] * 3}


def test_a_quoted_percent_sign_in_a_format_is_only_decoration(formatted):
    assert read_table(formatted('0"%"', 7, 15))["x"].to_list() == [7, 15]


def test_a_percentage_in_the_title_leaves_the_column_below_it_alone(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "IVA")
        sheet.write(0, 1, 0.21, book.add_format({"num_format": "0%"}))
        for at, row in enumerate([["a", "b", "c"], [1, 1000, 2], [3, 2000, 4]], 2):
            sheet.write_row(at, 0, row)
    with pytest.warns(VecinosWarning, match="skipped 1 row"):
        assert read_table(tmp_path / "book.xlsx")["b"].to_list() == [1000, 2000]


@pytest.mark.parametrize("bare", [0.3, 1000])
def test_a_column_only_partly_formatted_as_percentages_is_refused(tmp_path, bare):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 0, bare])
        sheet.write(3, 0, 0.2, book.add_format({"num_format": "0%"}))
    with pytest.raises(VecinosError, match=rf"column 'x' holds '{bare}' in row 3, .*percentages"):
        read_table(tmp_path / "book.xlsx")


def test_what_may_be_a_share_is_refused_among_percentages(column):
    assert column("10%", "20", "0", "0,5%").to_list() == [10, 20, 0, 0.5]
    with pytest.raises(VecinosError, match=r"line 3: .*write it as 20% or 0.2%"):
        column("10%", "0,2", "30%")


def test_a_share_is_refused_where_training_had_percentages(saved, read):
    model = KNNRegressor(1).fit(read_table(saved("x\n2%\n80%\n")), [0, 1])
    with pytest.raises(VecinosError, match=r"line 2: .*training had percentages"):
        read("x\n0.8\n", like=model)
    assert read("x\n0.8\n40\n", like=model)["x"].to_list() == [0.8, 40]


def test_a_formula_saved_with_no_result_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1, 2])
        sheet.write_formula(3, 0, "=1+2", None, "")
    with pytest.raises(VecinosError, match="formula in row 4 that was saved with no result"):
        read_table(tmp_path / "book.xlsx")


def test_a_percentage_is_refused_where_the_model_saw_shares(fitted, read, formatted):
    model = fitted(x=[0.1, 0.8])
    with pytest.raises(VecinosError, match=r"line 2: .*'80%'.* write it as 0.8"):
        read("x\n80%\n", like=model)
    with pytest.raises(VecinosError, match=r"row 2: .*'80%'"):
        read_table(formatted("0%", 0.8), like=model)
    assert read("x\n1.2%\n", like=model)["x"].to_list() == [1.2]


def test_times_and_durations_are_amounts_in_every_format(formatted, column, fitted, tmp_path):
    expected = [dt.timedelta(hours=8.5), dt.timedelta(hours=30)]
    assert read_table(formatted("[h]:mm", 8.5 / 24, 1.25))["x"].to_list() == expected
    assert read_table(formatted("hh:mm", 8.5 / 24, 1.25))["x"].to_list() == expected
    assert column("08:30", "1 day, 6:00:00").to_list() == expected
    times = [dt.time(8, 30), dt.time(20)]
    model = fitted(x=times)
    for name, write in (
        ("t.csv", pl.DataFrame.write_csv),
        ("t.parquet", pl.DataFrame.write_parquet),
    ):
        write(pl.DataFrame({"x": times}), tmp_path / name)
        assert model.kneighbors(read_table(tmp_path / name, like=model))[0].tolist() == [[0], [0]]


def test_a_pandas_period_is_its_first_day(tmp_path):
    pd.DataFrame({"month": pd.period_range("2020-12", periods=2, freq="M")}).to_parquet(
        tmp_path / "t.parquet"
    )
    if not hasattr(pl, "Extension"):
        with pytest.raises(ValueError, match="needs a newer polars"):
            read_table(tmp_path / "t.parquet")
        return
    assert read_table(tmp_path / "t.parquet")["month"].to_list() == [
        dt.date(2020, 12, 1),
        dt.date(2021, 1, 1),
    ]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("a;b;c\nTotal;10;8\nx;1;2\ny;4;3\nz;5;3\n", 2),
        ("a;b;c\nx;1;2\ny;4;3\nz;5;3\nPromedio;3,3;2,7\n", 5),
    ],
)
def test_a_total_on_top_and_a_rounded_mean_are_not_data(read, text, line):
    with pytest.raises(VecinosError, match=f"line {line}: this looks like a row of totals"):
        read(text)


def test_a_first_row_that_is_only_called_total_is_data(read):
    assert len(read("firm;sales\nTotal;90\nShell;20\nRepsol;10\n")) == 3


def test_commas_in_names_and_numbers_do_not_make_the_separator(read):
    rows = "".join(f"{weight},5;1,{weight}\n" for weight in range(70, 90))
    table = read("Peso, kg;Talla, m\n" + rows)
    assert table.row(0, named=True) == {"Peso, kg": 70.5, "Talla, m": 1.7}


def test_si_with_and_without_its_accent_is_one_answer(column):
    with pytest.warns(VecinosWarning, match="merged"):
        assert column("Sí", "Si", "Sí", "No").to_list() == ["Sí", "Sí", "Sí", "No"]


def test_a_models_own_spelling_comes_before_tidying(fitted, column):
    spellings = ["Madrid", "Madrid "]  # An Enum keeps apart what training would merge.
    model = fitted(x=pl.Series(spellings, dtype=pl.Enum(spellings)))
    assert column("Madrid ", "Madrid", " Madrid", like=model).to_list() == [
        "Madrid ",
        "Madrid",
        "Madrid",
    ]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([*range(12), *["sin dato"] * 20], "near only to itself: 'sin dato'"),
        (["31/01/55", "13/02/72"], "'31/01/55' is read as 20xx"),
    ],
)
def test_a_doubtful_reading_gets_a_notice(column, cells, message):
    with pytest.warns(VecinosWarning, match=message):
        column(*cells)
