import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest
from sklearn.pipeline import make_pipeline

import vecinos
from vecinos import plots
from vecinos.display import figures
from vecinos.errors import listing
from vecinos.language import _, ngettext, number

pytestmark = pytest.mark.usefixtures("quietly")
QUICK = ["-k", "3,9", "--folds", "3", "--repeats", "2"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("es", "12.345 filas, 2,5\N{NO-BREAK SPACE}%"),
        ("ES_es.UTF-8", "12.345 filas, 2,5\N{NO-BREAK SPACE}%"),
        ("es-MX", "12,345 filas, 2.5%"),
        ("es-ZZ", "12.345 filas, 2,5\N{NO-BREAK SPACE}%"),
        ("en_GB", "12,345 rows, 2.5%"),
        ("", "12,345 rows, 2.5%"),
    ],
)
def test_a_region_sets_the_numbers(name, expected, monkeypatch):
    monkeypatch.setenv("VECINOS_LANG", name)
    assert f"{ngettext('{n:,} row', '{n:,} rows', 12345)}, {number(0.025, '.1%')}" == expected


def test_the_option_overrides_the_variable_for_one_command(cli, monkeypatch):
    monkeypatch.setenv("VECINOS_LANG", "es")
    assert "number of neighbours" in cli("info", "--lang", "en").out
    assert "número de vecinos" in cli("info").out


def test_an_unknown_language_is_refused_before_any_work(cli, monkeypatch):
    refused = cli("train", "missing.csv", "-t", "y", "--lang", "../es")
    assert refused == (2, "", "error: unknown language '../es'; choose from 'en', 'es'\n")
    monkeypatch.setenv("VECINOS_LANG", "fr")
    assert "unknown VECINOS_LANG 'fr'" in cli("info").err


def test_english_loads_no_babel():
    code = "import sys, vecinos.language as l; l._('{n:,}', n=1); sys.exit('babel' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.usefixtures("spanish")
def test_other_threads_speak_it():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(_, "Plots").result() == "Gráficos"


@pytest.mark.usefixtures("spanish")
def test_a_shared_part_is_english_in_an_error_and_spanish_in_a_result():
    part = pickle.loads(pickle.dumps(listing(["{a}", "b", "c"], 1)))
    assert f"{part}" == "'{a}' and 2 more"
    assert _("note: {message}", message=part) == "nota: '{a}' y 2 más"


def test_json_data_files_and_models_are_the_same_in_both(cli, penguins_path):
    def outputs(language):
        def run(*arguments):
            return cli(*arguments, "--lang", language)

        train = ["train", penguins_path, "-t", "sex", *QUICK, "--threshold", "0.4", "-o", "m"]
        printed = [
            run(*train, "--importance", "--json"),
            run("info", "--json"),
            run("info", "m", "--json"),
            run("evaluate", "m", penguins_path, "--json"),
            run("explain", "m", penguins_path, "--row", "1,4", "--json"),
            run("explain", "m", penguins_path, "--row", "1,4", "--top", "1", "-o", "-"),
            run("predict", "m", penguins_path, "--coverage", "0.9"),
            run("check", penguins_path, "-t", "sex", "--json"),
            run("check", penguins_path, "-t", "sex", "-o", "-"),
            run("impute", penguins_path, "-o", "filled.csv", "--json"),
        ]
        assert [one.err for one in printed if one.status] == []
        return [one.out for one in printed], Path("m").read_bytes()

    assert outputs("es") == outputs("en")


@pytest.mark.usefixtures("spanish")
def test_users_text_stays_as_typed(tmp_path):
    labels, names = ["{n} 1.5%", "%s $x$"], ["{0}.", "Weight"]
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), names)
    y = pl.Series("{target} %(a)s", np.where(X[:, 0] > 0, *labels))
    model = vecinos.KNNClassifierCV([3, 5], cv=3, threshold=0.4).fit(X, y)
    vecinos.report.write_report(model, tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert '<html lang="es">' in page
    for text in (model.summary(), page):
        assert [word for word in (*labels, *names, y.name) if word not in text] == []


@pytest.mark.usefixtures("spanish")
def test_classes_that_are_numbers_keep_their_point():
    model = vecinos.KNNClassifier(1).fit([[0.25], [9.0]], ["1.5", "2.5"])
    text = str(model.explain([[0.25]]))
    assert "Predicción para la fila 0: 1.5" in text and "0,25" in text


def test_a_workbook_has_our_headings_in_spanish_and_the_users_as_typed(cli):
    table = {"note": [1.5, 2, 3, 4] * 3, "weight": range(12), "distancia": [5, 3, 8] * 4}
    pl.DataFrame(table | {"y": np.arange(12) * 1.5}, strict=False).write_csv("t.csv")
    cli("train", "t.csv", "-t", "y", "-k", "2", "--folds", "2", "--numeric", "weight", "-o", "m")
    assert cli("explain", "m", "t.csv", "--row", "1", "-o", "e.xlsx", "--lang", "es").status == 0
    book = openpyxl.load_workbook("e.xlsx")
    assert book.sheetnames == ["predicciones", "comparables"]
    assert next(book["comparables"].values) == (
        *("consulta", "predicción", "lejos_del_entrenamiento", "puesto", "vecino", "rechazar"),
        *("distancia_2", "peso_del_voto", "y", "contribución", "note", "vecino_weight"),
        *("distancia", "id_del_modelo"),
    )


def test_our_heading_is_translated_though_the_target_has_its_name(cli):
    pl.DataFrame({"x": [1.5, 2.5, 4.5] * 4, "weight": np.arange(12) * 1.5}).write_csv("t.csv")
    cli("train", "t.csv", "-t", "weight", "-k", "2", "--folds", "2", "-o", "m")
    assert cli("explain", "m", "t.csv", "--row", "1", "-o", "e.xlsx", "--lang", "es").status == 0
    headings = next(openpyxl.load_workbook("e.xlsx")["comparables"].values)
    assert headings[-5:-1] == ("peso_del_voto", "variable_objetivo", "contribución", "x")


def test_a_plot_keeps_the_language_that_it_was_made_in(penguins):
    model = vecinos.KNNClassifier().fit(*penguins)
    vecinos.set_language("es")
    try:
        ax = plots.roc_curve(model)
    finally:
        vecinos.set_language(None)
    assert "0,2" in [label.get_text() for label in ax.get_xticklabels()]


def test_figures_side_by_side_share_a_format_and_zero_has_no_sign():
    assert figures([0.5, 123.456, -1e-9]) == ["0.500", "123.456", "0.000"]
    assert figures([-0.0, np.nan]) == ["0.0000", "NaN"]


def test_a_warning_points_at_the_users_line():
    X = pl.DataFrame({"size": [1.0, 2, 3, 4], "shop": list("abab")})
    model = make_pipeline(vecinos.KNNRegressor(1))
    with pytest.warns(vecinos.VecinosWarning) as caught:
        model.fit(X, [1, None, 3, 4])
        model.predict(X.with_columns(shop=pl.lit("c")))
        vecinos.KNNImputer(1).fit_transform(X.with_columns(empty=None))
    assert [warning.filename for warning in caught] == [__file__] * 3
