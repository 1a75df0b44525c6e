"""Weka's ARFF, SPSS and Stata."""

import struct
import sys
from datetime import date, timedelta

import polars as pl
import pyreadstat
import pytest

from vecinos import KNNClassifier, VecinosError, read_table
from vecinos.io.readers.formats import table_file

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")

ARFF = """\
% Ventas
@RELATION 'shop sales'
@attribute\t'unit price' REAL
@attribute stock integer
@attribute grade {1, 2, 3}
@attribute town{'A Coruña',Lugo}
@attribute note string
@attribute sold date "yyyy-MM-dd"
@data
1.5,2.5,3,'A Coruña',"50%, it's",2024-01-31
% a comment
?, 4, 1, ?, x, ?
{0 7, 4 y, 5 2024-02-01}
"""
SURVEY = pl.DataFrame(
    {
        "sex": [1.0, 2.0, 9.0, 1.0],
        "agrees": [3.0, 1.0, 2.0, 1.0],
        "age": [30.5, 99.0, 45.0, 90.0],
        "town": ["Málaga", "", "León", "León"],
        "day": [date(2024, 1, 31), None, date(1969, 12, 31), date(2000, 1, 1)],
    }
)
LABELS = {
    "sex": {1: "Mujer", 2: "Hombre", 9: "No contesta"},
    "agrees": {3: "Mucho", 1: "Nada", 2: "Algo"},
    "age": {90: "90 o más", 99: "No contesta"},
}


@pytest.fixture
def survey(tmp_path):
    def save(extension, table=SURVEY):
        path, options = tmp_path / f"survey.{extension}", {"variable_value_labels": LABELS}
        if extension == "dta":
            pyreadstat.write_dta(table, path, **options)
            return path
        options["missing_ranges"] = {"sex": [9], "age": [{"lo": 98, "hi": 99}]}
        options["variable_measure"] = {"agrees": "ordinal"}
        pyreadstat.write_sav(table, path, compress=extension == "zsav", **options)
        return path

    return save


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_arff(saved, encoding):
    table = read_table(saved(ARFF.replace("\n", "\r\n").encode(encoding), "shop.arff"))
    assert table.to_dict(as_series=False) == {
        "unit price": [1.5, None, 7],
        "stock": [2.5, 4, 0],
        "grade": ["3", "1", "1"],
        "town": ["A Coruña", None, "A Coruña"],
        "note": ["50%, it's", "x", "y"],
        "sold": [date(2024, 1, 31), None, date(2024, 2, 1)],
    }


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("2.5,3,", "2.5,4,", "line 10: a value is not among the levels"),
        ("?, 4,", "?, four,", "line 12: a numeric attribute holds text"),
        (",2024-01-31", "", "line 10: the row has too many or too few"),
        ("2, 3}", ",".join(map(str, range(2, 60))), "line 5: this is not valid ARFF"),
        ("note string", "note relational", "line 7: this is not valid ARFF"),
    ],
)
def test_a_fault_in_arff_names_its_line(saved, old, new, message):
    with pytest.raises(VecinosError, match=message):
        read_table(saved(ARFF.replace(old, new), "shop.arff"))


def test_wekas_csv_takes_the_levels_of_its_arff(saved, read):
    table = read_table(saved(ARFF.replace("1, ?,", "1, Lugo,"), "t.arff"), columns=["town"])
    model = KNNClassifier(1).fit(table, [0, 1, 0])
    assert read("town,x\n'A Coruña',1\n?,2\n", like=model)["town"].to_list() == ["A Coruña", None]


@pytest.mark.parametrize("extension", ["sav", "zsav"])
def test_spss_labels_and_missing_codes(survey, extension):
    table = read_table(survey(extension))
    assert table.to_dict(as_series=False) == {
        "sex": ["Mujer", "Hombre", None, "Mujer"],
        "agrees": ["Mucho", "Nada", "Algo", "Nada"],
        "age": [30.5, None, 45, 90],
        "town": ["Málaga", None, "León", "León"],
        "day": SURVEY["day"].to_list(),
    }
    assert table["agrees"].dtype == pl.Enum(["Nada", "Algo", "Mucho"])


def test_an_spss_time_keeps_its_days(tmp_path):
    seconds, path = pl.DataFrame({"stay": [90_000.0, None]}), tmp_path / "t.sav"
    pyreadstat.write_sav(seconds, path, variable_format={"stay": "TIME8"})
    assert read_table(path)["stay"].to_list() == [timedelta(hours=25), None]


def test_stata_labels_and_missing_codes(survey, tmp_path):
    table = read_table(survey("dta"), na=["99"])
    assert table["sex"].to_list() == ["Mujer", "Hombre", "No contesta", "Mujer"]
    assert table["age"].to_list() == [30.5, None, 45, 90]
    coded = pl.DataFrame({"q": pl.Series([1, "a", 2], dtype=pl.Object)})
    labels = {"q": {1: "Sí", 2: "No", "a": "Refused"}}
    options = {"variable_value_labels": labels, "missing_user_values": {"q": ["a"]}}
    pyreadstat.write_dta(coded, tmp_path / "coded.dta", **options)
    assert read_table(tmp_path / "coded.dta")["q"].to_list() == ["Sí", None, "No"]


@pytest.mark.parametrize("extension", ["sav", "dta"])
def test_codes_or_labels_as_the_user_or_the_model_has_them(survey, extension):
    as_numbers = read_table(survey(extension), column_types={"agrees": "numeric"})
    assert as_numbers["agrees"].to_list() == [3, 1, 2, 1]
    model = KNNClassifier(1).fit(read_table(survey(extension))["sex", "age"], [0, 1, 0, 1])
    later = SURVEY.head(2).with_columns(sex=pl.Series([2.0, 7.0]), age=90.0)
    found = read_table(survey(extension, later), like=model, columns=["sex", "age"])
    assert found.rows() == [("Hombre", 90), ("7", 90)]


@pytest.mark.parametrize("extension", ["sav", "zsav", "dta", "arff"])
def test_a_cut_or_misnamed_file_gets_one_message(survey, saved, extension):
    data = ARFF.encode() if extension == "arff" else survey(extension).read_bytes()
    end = data.index(b"\n1.5,") + 7 if extension == "arff" else len(data) - 30
    for length in range(end, 2, -end // 25):
        with pytest.raises(VecinosError, match="damaged"):
            read_table(saved(data[:length], f"cut.{extension}"))
    with pytest.raises(VecinosError, match=rf"rename it to end in \.{extension.lstrip('z')}"):
        read_table(saved(data, "table.csv"))
    with pytest.raises(VecinosError, match=r"rename it to end in \.csv"):
        read_table(saved("a,b\n1,2\n", f"table.{extension}"))


def test_a_file_that_claims_too_many_rows_is_refused_before_it_is_read(survey, saved):
    data = bytearray(survey("sav").read_bytes())
    data[80:84] = struct.pack("<i", 1_000_000_000)
    with pytest.raises(VecinosError, match="unpacks to more than 256 MB"):
        read_table(saved(bytes(data), "big.sav"))
    attributes = "".join(f"@attribute a{at} numeric\n" for at in range(5000))
    with pytest.raises(VecinosError, match="unpacks to more than 256 MB"):
        read_table(saved(f"@relation r\n{attributes}@data\n" + "{}\n" * 10_000, "sparse.arff"))


@pytest.mark.parametrize("extension", ["sav", "dta", "arff"])
def test_the_limit_on_columns(survey, saved, monkeypatch, extension):
    monkeypatch.setattr(table_file, "MAX_COLUMNS", 4)
    with pytest.raises(VecinosError, match="columns; the limit is 4"):
        read_table(saved(ARFF, "t.arff") if extension == "arff" else survey(extension))


def test_the_limit_holds_where_spss_does_not_count_its_rows(survey, saved, monkeypatch):
    data = bytearray(survey("zsav").read_bytes())
    data[80:84] = struct.pack("<i", -1)
    assert read_table(saved(bytes(data), "t.zsav")).height == 4
    monkeypatch.setattr(table_file.TableFile, "most_unpacked", 100)
    with pytest.raises(VecinosError, match="unpacks to more than"):
        read_table(saved(bytes(data), "t.zsav"))


def test_without_the_extra(survey, monkeypatch):
    path = survey("sav")
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    monkeypatch.delitem(sys.modules, "vecinos.io.readers.formats.readstat", raising=False)
    with pytest.raises(VecinosError, match=r"an SPSS file.*vecinos\[readstat\]"):
        read_table(path)
