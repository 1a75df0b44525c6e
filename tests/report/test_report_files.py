import html
import re

import matplotlib
import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.display import Table
from vecinos.report import save_plots, write_predictions, write_report
from vecinos.workflows import Reports

ONE_NUMBER = ["bill_length_mm", "island"]  # too few numeric columns for the neighbourhoods


@pytest.fixture(scope="module")
def plain(penguins):
    X, y = penguins
    return vecinos.KNNClassifier().fit(X[ONE_NUMBER], y)


@pytest.fixture
def page_of(tmp_path):
    def written(model, *rows, **options):
        write_report(model, tmp_path / "report.html", *rows, **options)
        return (tmp_path / "report.html").read_text("utf-8")

    return written


def figures(page):
    return re.findall(r'<figure id="(\w+)"', page)


def test_a_tuned_regressors_page_has_its_tuning_and_no_training_row(page_of):
    sizes = np.random.default_rng(0).uniform(100, 200, size=40).round(4)
    X = pl.DataFrame({"client": [f"secret-{at}" for at in range(40)], "size": sizes})
    model = vecinos.KNNRegressorCV([1, 3], cv=3, column_types={"client": "identifier"})
    before = dict(dict.items(matplotlib.rcParams))
    page = page_of(model.fit(X, 3 * sizes))
    assert figures(page) == ["predicted_vs_observed", "tuning_curve", "resamples"]
    assert [b for b in model.summary().blocks if isinstance(b, Table)][-1].as_html() in page
    assert "vecinos.KNNRegressorCV(column_types=" in page
    assert "secret" not in page and not [size for size in sizes if f"{size:.4f}" in page]
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_a_model_that_learned_its_weights_shows_them(penguins, page_of):
    page = page_of(vecinos.AutoKNNClassifier(outer_cv=3).fit(*penguins))
    assert {"column_weights", "resamples"} <= set(figures(page))
    assert "<h2>What was learned</h2>" in page and "##" not in page


def test_the_verdict_names_the_model_and_what_was_found_in_the_table(penguins, page_of):
    X, y = penguins
    X = X.with_columns(tag=pl.format("bird {}", pl.int_range(len(X))), copy=y)
    with pytest.warns(vecinos.VecinosWarning) as said:
        page = page_of(vecinos.KNNClassifier(7, metric="manhattan").fit(X, y))
    verdict = html.unescape(page[page.index('id="verdict"') : page.index('id="plots"')])
    assert "k = 7 nearest of 344 training rows, by manhattan distance" in verdict
    identifier, leak = (str(warning.message) for warning in said)
    assert "'tag'" in identifier and "'copy'" in leak
    assert re.findall("<li>(.*)</li>", verdict) == [
        f"L{identifier[1:]}.",
        f"A{leak[1:]}.",
        "19 cells of the predictors are blank.",
    ]


def test_each_statistic_is_explained_once_and_so_is_the_second_auc(penguins, page_of):
    table = penguins[0].drop_nulls()
    model = vecinos.KNNClassifierCV([5, 9], cv=3, scale=None).fit(table[ONE_NUMBER], table["sex"])
    page = page_of(model)
    listed = re.findall('<dt>(.*?)</dt>.*?class="aside">(.*?)</dd>', page)
    assert len(dict(listed)) == len(listed) == 18 and all(dict(listed).values())
    assert not re.search("Precision|Recall|No Information Rate|scaling is learned", page)
    pooled = model.evaluate_held_out().scores["roc_auc"]
    assert re.search(f"AUC is {pooled:.4f} with all .* has {model.best_score_:.4f} because", page)


def test_training_rows_are_called_optimistic_in_the_verdict_and_each_plot(penguins, plain, page_of):
    page = page_of(plain, *penguins)
    assert "<h2>These scores are optimistic" in page
    assert page.count("Optimistic: 344 training rows") == len(figures(page)) == 3


def test_rows_of_one_class_have_no_roc_curve(penguins, plain, page_of):
    X, y = penguins
    page = page_of(plain, evaluation=plain.evaluate(X[:3], y[:3]))
    assert figures(page) == ["confusion", "calibration"]


def test_a_failure_leaves_the_old_report(penguins, plain, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(vecinos.VecinosError, match="both X and y"):
        write_report(plain, path, penguins[0])
    with pytest.raises(vecinos.VecinosError, match="column_importance"):
        write_report(plain, path, importance=True)
    with pytest.raises(vecinos.VecinosError, match="it is a file"):
        save_plots(plain, path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_the_options_write_both_into_one_new_folder(plain, tmp_path):
    folder = tmp_path / "out"
    reports = Reports(folder / "report.html", folder, "vecinos train a.csv -t species")
    reports.check(["-", None])
    assert not folder.exists()
    assert len(reports.write(plain.fitted_, None, None, ())) == 3
    pictures = {path.stem: path.read_bytes()[:4] for path in folder.glob("*.png")}
    assert pictures == dict.fromkeys(["calibration", "confusion", "roc_curve"], b"\x89PNG")
    page = re.sub("</?span>", "", (folder / "report.html").read_text("utf-8"))
    assert "<pre>vecinos train a.csv -t species</pre>" in page


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"report": "./data.csv"}, "would overwrite the input"),
        ({"report": "./model"}, "named for two files"),
        ({"plots": "model"}, "named for two files"),
        ({"report": "new", "plots": "new"}, "named for two files"),
        ({"report": "new/confusion.png", "plots": "new"}, "named for two files"),
        ({"report": "missing/report.html"}, "folder does not exist"),
        ({"report": "."}, "it is a folder"),
        ({"report": "-"}, "standard output"),
        ({"plots": "data.csv"}, "it is a file"),
        ({"plots": "missing/plots"}, "parent folder does not exist"),
    ],
)
def test_a_bad_destination_is_refused_beforehand(options, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_text("a,b\n")
    with pytest.raises(vecinos.VecinosError, match=message):
        Reports(**options).check(["data.csv", None, "model"])


@pytest.mark.usefixtures("quietly")
@pytest.mark.parametrize(("n_filled", "is_shown"), [(1, False), (4, False), (5, True)])
def test_a_cell_that_few_rows_have_is_not_in_the_report(page_of, n_filled, is_shown):
    remarks = ["Call Ana on 600123456"] * n_filled + [None] * (40 - n_filled)
    X = pl.DataFrame({"size": np.sqrt(np.arange(40.0)), "remark": remarks})
    model = vecinos.KNNRegressor().fit(X, np.sin(np.arange(40)))
    assert ("600123456" in page_of(model)) == is_shown


@pytest.mark.parametrize("name", ["r.pdf", "r.docx", "r.csv", "r.vecinos"])
def test_a_report_is_not_written_under_the_name_of_another_format(name, plain, penguins, tmp_path):
    with pytest.raises(vecinos.VecinosError, match="a web page"):
        Reports(tmp_path / name).check([])
    with pytest.raises(vecinos.VecinosError, match="a web page"):
        write_report(plain, tmp_path / name)
    with pytest.raises(vecinos.VecinosError, match="a web page"):
        write_predictions(plain, tmp_path / name, penguins[0])
    assert list(tmp_path.iterdir()) == []
