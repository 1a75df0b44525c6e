import warnings
from datetime import date, datetime

import numpy as np
import polars as pl
import pytest

from vecinos import VecinosError, VecinosWarning

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")
NINE = [str(number) for number in range(1, 10)]


def test_options_mend_a_stray_word(column, read):
    assert column(*NINE, "forty", na=["forty"]).to_list() == [*range(1, 10), None]
    assert column(*NINE, "forty", column_types={"x": "nominal"}).to_list() == [*NINE, "forty"]
    text = "x,y\n" + "".join(f"{cell},a\n" for cell in [*NINE, "forty"])
    assert read(text, columns=["Y"]).columns == ["y"]


def test_under_nine_tenths_of_numbers_are_categories_with_a_notice(column):
    with pytest.warns(VecinosWarning, match=r"read as categories.*'more'"):
        assert column(*NINE[:8], "more").dtype == pl.String
    with pytest.warns(VecinosWarning, match="'10 varas'"):
        assert column(*(f"{n} varas" for n in range(10, 20))).dtype == pl.String


def test_failed_formulas_are_never_categories(column):
    with pytest.warns(VecinosWarning, match="2 cells hold a spreadsheet's error"):
        assert column("1", "#DIV/0!", "#¡VALOR!").to_list() == [1, None, None]


@pytest.mark.parametrize(
    ("cells", "separator", "values"),
    [
        (["12.500", "3.125"], ",", [12.5, 3.125]),
        (["12.500", "0.125"], ";", [12.5, 0.125]),
        (["12.500", "1.234.567"], ";", [12500, 1234567]),
        (["12.500", "2,5"], ",", [12500, 2.5]),
        (["1,234", "2.5"], "\t", [1234, 2.5]),
        (["1,5E-3", "\u22122", "+3", ",5"], ";", [0.0015, -2, 3, 0.5]),
        (["S/. 12,5", "S/3", "4 PEN", "S/-5"], ";", [12.5, 3, 4, -5]),
        (["1'234.5", "-Inf"], ";", [1234.5, float("-inf")]),
        (["9007199254740993", "1"], ";", [9007199254740993, 1]),
    ],
)
def test_numbers(column, cells, separator, values):
    assert column(*cells, separator=separator).to_list() == values


def test_whole_numbers_are_integers(column):
    assert column("1.0", "2.0", "").dtype == pl.Int64
    assert column("1", "2.5").dtype == pl.Float64


@pytest.mark.parametrize(("cell", "separator"), [("12.500", ";"), ("1,234", ","), ("1.234", "\t")])
def test_number_with_two_readings_is_refused(column, cell, separator):
    with pytest.raises(VecinosError, match=r"line 3: column 'x'.*two ways.*decimal="):
        column("7", cell, separator=separator)
    readings = {column(cell, separator=separator, decimal=mark)[0] for mark in ".,"}
    assert max(readings) == min(readings) * 1000


def test_semicolons_vouch_for_a_decimal_comma_with_a_notice(column):
    with pytest.warns(VecinosWarning, match="decimal comma"):
        assert column("1,234")[0] == 1.234


def test_a_column_that_is_not_read_still_decides_the_mark(read):
    assert read("a;b\n12.500;0,5\n", columns=["a"]).item() == 12500
    assert read("a;b\n12.500;0.5\n", columns=["a"]).item() == 12.5


@pytest.mark.parametrize(("last", "first"), [("0.5", 12.5), ("0,5", 12500)])
def test_the_last_of_many_cells_decides_the_mark(column, last, first):
    assert column(*["12.500", "7"] * 500, "", last).gather([0, 1, -1]).to_list() == [first, 7, 0.5]


def test_two_decimal_marks_in_a_column_are_refused(read):
    with pytest.raises(VecinosError, match=r"line 3: column 'b' holds '2.5'.*'1,5' on line 2"):
        read("a;b\n1;1,5\n2;2.5\n")
    with pytest.raises(VecinosError, match=r"'2.5'.*with the decimal mark ','"):
        read("a;b\n1;2.5\n1;1,5\n", decimal=",")


@pytest.mark.parametrize("name", ["zip", "ZipCode", "Código Postal", "cod_postal", "CP"])
def test_digits_under_a_code_name_are_codes(column, name):
    assert column("28001", "41003", name=name).to_list() == ["28001", "41003"]


@pytest.mark.parametrize("name", ["lines_of_code", "zip_population", "cp", "year"])
def test_other_names_leave_numbers_alone(column, name):
    assert column("2001", "2002", name=name).to_list() == [2001, 2002]


def test_leading_zeros_and_very_long_digits_are_codes(column):
    assert column("28001", "08001", "NA").to_list() == ["28001", "08001", None]
    assert column("1" * 25, "2").to_list() == ["1" * 25, "2"]
    assert column("0", "05", "0.5").to_list() == [0, 5, 0.5]
    assert column("08001", column_types={"x": "numeric"}).to_list() == [8001]
    with pytest.warns(VecinosWarning, match=r"codes.*'05'"):
        assert column(*NINE, *NINE, "05").dtype == pl.String


def test_letter_case(column):
    assert column("AA", "Aa", "aa").to_list() == ["AA", "Aa", "aa"]
    with pytest.warns(VecinosWarning, match="'Lugo' as 'LUGO'"):
        assert set(column("Lugo", "LUGO", "LUGO")) == {"LUGO"}
    with pytest.warns(VecinosWarning, match="letter case"):
        assert set(column("S", "s", "S", "N")) == {"S", "N"}
    assert column("Lugo", "LUGO", column_types={"x": "identifier"}).n_unique() == 2


@pytest.mark.parametrize("others", [["red", "None"], ["M", "F"], ["SI", "NO"], ["ALTO", "BAJO"]])
def test_na_is_missing(column, others):
    assert column(*others, "NA").to_list() == [*others, None]


def test_na_among_codes_is_a_code(column):
    with pytest.warns(VecinosWarning, match="'NA' is read as a category"):
        assert column("EU", "NA", "").to_list() == ["EU", "NA", None]
    assert column("EU", "NA", na=["NA"]).to_list() == ["EU", None]


def test_own_missing_marker_may_be_a_number(column):
    assert column("5", "-999", " -999", na=[-999]).to_list() == [5, None, None]


def test_a_column_with_no_value_is_kept_empty(column):
    assert column("", "NA").to_list() == [None, None]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("3 de febrero de 2024", date(2024, 2, 3)),
        ("03-ene-24", date(2024, 1, 3)),
        ("Feb 3, 2024", date(2024, 2, 3)),
        ("June 3, 1999", date(1999, 6, 3)),
        ("5/5/70", date(1970, 5, 5)),
        ("2024-02-03T10:30:15.25", datetime(2024, 2, 3, 10, 30, 15, 250000)),
        ("2024-02-03T00:30:00+01:00", datetime(2024, 2, 2, 23, 30)),
        ("2/13/2024 12:05 AM", datetime(2024, 2, 13, 0, 5)),
        ("13/02/2024 1:05 p. m.", datetime(2024, 2, 13, 13, 5)),
        ("1.2.10", "1.2.10"),
        ("2024-02-31", "2024-02-31"),
        ("red hot 12", "red hot 12"),
    ],
)
def test_dates(column, cell, value):
    assert column(cell, "").to_list() == [value, None]


def test_date_with_two_readings(column, read):
    with pytest.raises(VecinosError, match=r"line 2.*'01/02/2024'.*two ways.*date_order='dmy'"):
        column("01/02/2024")
    assert column("01/02/2024", date_order="mdy")[0] == date(2024, 1, 2)
    assert read("a,b\n01/02/2024,31/01/2024", columns=["a"]).item() == date(2024, 2, 1)
    with pytest.raises(VecinosError, match=r"line 3.*'01/31/2024', which is not a date"):
        column("31/01/2024", "01/31/2024")


def test_ordered_levels(column):
    types = {"X": ["low", "medium", "high"]}
    ranked = column("HIGH", "low", "NA", column_types=types)
    assert ranked.dtype == pl.Enum(types["X"])
    assert ranked.to_list() == ["high", "low", None]
    assert column("2", "1.0", column_types={"x": [2, 1]}).to_physical().to_list() == [0, 1]
    with pytest.raises(VecinosError, match=r"line 3.*'huge'.*'low', 'medium', 'high'"):
        column("low", "huge", column_types=types)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"decimal": ";"}, "unknown decimal mark"),
        ({"encoding": "zip"}, "unknown encoding"),
        ({"skip_rows": -1}, "whole number"),
        ({"column_types": {"x": "prose"}}, "unknown column type"),
        ({"column_types": {"x": ["a", "a"]}}, "once"),
        ({"column_types": {"otter": "nominal"}}, "did you mean 'other'"),
        ({"column_types": {"other": "numeric"}}, "'a', which is not a number"),
        ({"like": "model.vecinos"}, "fitted"),
    ],
)
def test_bad_options(column, options, message):
    with pytest.raises(VecinosError, match=message):
        column("1", **options)


@pytest.mark.parametrize("seed", range(40))
def test_any_spelling_gives_the_true_numbers_or_says_it_has_two_readings(column, seed):
    rng = np.random.default_rng(seed)
    size, places = rng.integers(1, 40), rng.integers(0, 5)
    values = (rng.normal(size=size) * 10.0 ** rng.integers(0, 7)).round(places)
    mark, thousands = [(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")][rng.integers(5)]
    dress = rng.choice(["{}", " {} ", "{} €", "${}", "{}%"])
    cells = [
        dress.format(f"{value:_.{places}f}".replace(".", mark).replace("_", thousands))
        for value in values
    ]
    try:
        found = column(*cells, separator="\t")
    except VecinosError as error:
        assert "two ways" in str(error)
        assert places in (0, 3)
        found = column(*cells, separator="\t", decimal=mark)
    assert found.to_list() == values.tolist()


@pytest.mark.parametrize("seed", range(40))
def test_order_of_rows_changes_no_reading(column, seed):
    rng = np.random.default_rng(seed)
    pool = ["1", "25", "-3", "007", "1.5", "2,5", "1.250", "1e3", "nan", "", "x", "TRUE", "4 €"]
    pool += ["2024-01-31", "01/02/2024", "13/02/2024", "#REF!", "Lugo", "LUGO", "NA", "inf"]
    cells = rng.choice(rng.choice(pool, 3), 45, p=[0.85, 0.1, 0.05])

    def outcome(order):
        try:
            with warnings.catch_warnings(action="ignore"):
                return column(*cells[order]).gather(np.argsort(order)).to_list()
        except VecinosError:
            return "refused"

    assert outcome(np.argsort(cells)) == outcome(np.argsort(cells)[::-1]) == outcome(np.arange(45))


@pytest.mark.filterwarnings("error::vecinos.VecinosWarning")
def test_codes_with_leading_zeros_are_not_taken_for_measures(column):
    codes = [f"{7000 + n:07}VK" for n in range(12)]
    assert column(*codes).to_list() == codes
