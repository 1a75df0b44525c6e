"""Each way of saving one table gives the clean file's frame, at training and at prediction."""

import gzip
import re
import unicodedata
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from vecinos import KNNClassifier, read_table

pytestmark = pytest.mark.filterwarnings("ignore::vecinos.VecinosWarning")

CLEAN = """\
población,income,weight,member,joined,postcode,bought
Málaga,12500,61.5,TRUE,2024-01-31,08001,Sí
Madrid,1234.5,,FALSE,2023-12-05,28001,No
Madrid,980,70.25,TRUE,2024-02-01,28001,Sí
Málaga,-15.75,82,FALSE,2022-07-14,08001,No
Madrid,43000,55.5,TRUE,2024-03-09,41003,Sí
None,7,90.5,FALSE,2021-11-23,41003,Sí
"""
TABLE = pl.DataFrame(
    {
        "población": ["Málaga", "Madrid", "Madrid", "Málaga", "Madrid", "None"],
        "income": [12500, 1234.5, 980, -15.75, 43000, 7],
        "weight": [61.5, None, 70.25, 82, 55.5, 90.5],
        "member": [True, False] * 3,
        "joined": [date.fromisoformat(day) for day in re.findall(r"\d{4}-\d\d-\d\d", CLEAN)],
        "postcode": ["08001", "28001", "28001", "08001", "41003", "41003"],
        "bought": ["Sí", "No", "Sí", "No", "Sí", "Sí"],
    },
    strict=False,
)
LINES = CLEAN.splitlines()
SEMICOLONS = CLEAN.replace(",", ";")
SPANISH = SEMICOLONS.replace(".", ",")


def lines(change):
    return "".join(change(at, line) + "\n" for at, line in enumerate(LINES))


def cells(position, change, text=CLEAN, separator=","):
    header, *rows = (line.split(separator) for line in text.splitlines())
    for row in rows:
        row[position] = row[position] and change(row[position])
    return "\n".join(separator.join(row) for row in [header, *rows])


def dates(spelling):
    return cells(4, lambda day: date.fromisoformat(day).strftime(spelling))


FORMS = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SPANISH,
    "thousands points": SPANISH.replace("12500", "12.500").replace("1234,5", "1.234,5"),
    "thousands spaces": SPANISH.replace("12500", "12\xa0500").replace("1234,5", "1 234,5"),
    "thousands commas": CLEAN.replace("12500", '"12,500"').replace("1234.5", '"1,234.5"'),
    "euros": cells(1, "{} €".format, SPANISH, ";"),
    "dollars": cells(1, lambda cell: f"${cell}".replace("$-", "-$")),
    "accounting": CLEAN.replace("-15.75", "($15.75)"),
    "percent": cells(2, "{}%".format),
    "exponents": cells(2, lambda cell: f"{float(cell):e}"),
    "utf-8 with a mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16, big end first": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "utf-16 with no mark": CLEAN.encode("utf-16-le"),
    "windows-1252": CLEAN.encode("cp1252"),
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r", 2).replace("\n", "\r\n", 2),
    "sep line": "sep=;\r\n" + SPANISH,
    "title": "Customers, by town\n\n" + SEMICOLONS,
    "padded title": "Customers,,,,,,\n" + CLEAN,
    "export details": "Exported:,2024-05-01\nBy:,Ana\n\n" + CLEAN,
    "group names": "who,figures,,,,,result\n" + CLEAN,
    "empty rows": "\n" + lines(lambda at, line: line + ["", "\n", "\n,,,,,,", "\n  "][at % 4]),
    "empty columns": lines(lambda _, line: f",{line},,"),
    "separator after each row": lines(lambda at, line: line + "," * (at > 0)),
    "all quoted": lines(lambda _, line: '"' + line.replace(",", '","') + '"'),
    "spaces before quotes": lines(lambda _, line: '"' + line.replace(",", '", "') + '"'),
    "stray spaces": CLEAN.replace(",", " , "),
    "no-break spaces": CLEAN.replace(",", "\xa0,"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "both unicode forms": CLEAN.replace("á", "a\u0301", 1),
    "letter case": CLEAN.replace("Madrid", "MADRID", 1).replace("Sí", "SÍ", 1)[:-3] + "sí \n",
    "verdadero": CLEAN.replace("TRUE", "VERDADERO").replace("FALSE", "Falso"),
    "day first": dates("%d/%m/%Y"),
    "month first": dates("%m/%d/%Y"),
    "short years": dates("%d-%m-%y"),
    "dotted dates": dates("%d.%m.%Y"),
    "year first": dates("%Y/%m/%d"),
    "month names": dates("%d %b %Y"),
    "midnight": dates("%Y-%m-%d 00:00:00"),
    **{f"missing as {na}": CLEAN.replace(",,", f",{na},") for na in ("NA", "?", "#N/A", "nan")},
}
INDEXED = {
    "pandas index": lines(lambda at, line: f"{at - 1 if at else ''},{line}"),
    "write.csv": lines(lambda at, line: f'"{at or ""}",{line}'),
    "write.table": lines(lambda at, line: f'"{at}",{line}' if at else line),
    "write.table, unquoted": lines(lambda at, line: f"{at},{line}" if at else line),
    "write.table, spaces": lines(
        lambda at, line: f'"{at}" ' * (at > 0) + '"' + line.replace(",", '" "') + '"'
    ),
}
ONLY_WITH_A_MODEL = {
    "upper case": CLEAN.upper(),
    "ones and zeros": CLEAN.replace("TRUE", "1").replace("FALSE", "0"),
    "yes and no": CLEAN.replace("Sí", "yes").replace("TRUE", "sí").replace("FALSE", "no"),
    "lost zeros": CLEAN.replace("08001", "8001"),
}


@pytest.fixture(scope="module")
def model():
    return KNNClassifier(n_neighbors=3).fit(TABLE.drop("bought"), TABLE["bought"])


@pytest.mark.parametrize("form", FORMS)
def test_form_at_training_and_prediction(read, model, form):
    assert_frame_equal(read(FORMS[form]), TABLE)
    assert_frame_equal(read(FORMS[form], like=model), TABLE)


@pytest.mark.parametrize("form", ONLY_WITH_A_MODEL)
def test_form_takes_the_models_spelling(read, model, form):
    assert_frame_equal(read(ONLY_WITH_A_MODEL[form], like=model), TABLE)


@pytest.mark.parametrize("form", INDEXED)
def test_saved_index_is_no_predictor(read, model, form):
    table = read(INDEXED[form])
    assert_frame_equal(table.drop("unnamed_1"), TABLE)
    again = KNNClassifier(n_neighbors=3).fit(table.drop("bought"), table["bought"])
    assert again.columns_[0].kind == "identifier"
    assert (again.predict_proba(table) == model.predict_proba(TABLE)).all()
    assert_frame_equal(read(INDEXED[form], like=model).drop("unnamed_1"), TABLE)


def test_other_containers(saved, workbook, tmp_path, model):
    TABLE.write_parquet(tmp_path / "d[1].parquet")
    for path in [
        saved(gzip.compress(SPANISH.encode("cp1252")), "table.csv.gz"),
        saved(CLEAN, "d[1].CSV"),
        saved(CLEAN, "no extension"),
        tmp_path / "d[1].parquet",
        workbook(data=[["Customers"], [], TABLE.columns, *TABLE.rows()]),
    ]:
        assert_frame_equal(read_table(path), TABLE)
        assert_frame_equal(read_table(path, like=model), TABLE)
