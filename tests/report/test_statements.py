"""A report's sentences come from its results, and quote no cell that only a few rows have."""

import html
import re

import numpy as np
import openpyxl
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

import vecinos
from vecinos import plots, workflows
from vecinos.errors import on_command_line
from vecinos.notices import Notice, typed
from vecinos.report import gallery, save_plots, write_report

pytestmark = pytest.mark.usefixtures("quietly")
PRIVATE = "Ana Pérez 600123456"


@pytest.fixture
def words(tmp_path):
    def of(model, *rows, **options):
        write_report(model, tmp_path / "report.html", *rows, **options)
        page = (tmp_path / "report.html").read_text(encoding="utf-8").partition("<body>")[2]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())

    return of


def rare_class(n_rows, strength, proportion):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 1))
    risk = strength * X[:, 0] + random.logistic(size=n_rows)
    return X, np.where(risk > np.quantile(risk, 1 - proportion), "bad", "good")


def test_sums_of_weights_are_not_called_rows(words):
    X, y = rare_class(200, 2, 0.4)
    model = vecinos.KNNClassifierCV([9], cv=2).fit(X, y, sample_weight=np.arange(200) + 100)
    text = words(model)
    assert set(re.findall(r"([\d,]+) (?:held-out |training )?rows", text)) == {"200"}
    assert "a row counts by its weight" in text and text.count("sums of weights") == 2


@pytest.mark.parametrize(("n_values", "said"), [(4, "typically about 50 vote"), (200, None)])
def test_the_number_of_voters_is_given_if_ties_change_it(words, n_values, said):
    X = (np.arange(200) % n_values)[:, None] ** 1.5
    text = words(vecinos.KNNRegressor(20).fit(X, np.arange(200) % 7))
    assert said in text if said else "typically" not in text


@pytest.mark.slow
def test_autos_matrix_is_at_the_cut_off_that_is_stated_everywhere(words):
    model = vecinos.AutoKNNClassifier(outer_cv=3).fit(*rare_class(400, 2.5, 0.12))
    cutoff, found = model.fitted_.decision.cutoff, model.evaluate_held_out()
    called = (found.predictions.estimates[:, 0] >= cutoff).sum()
    assert found.confusion.counts[0].sum() == called
    assert (model.fitted_.cv_result.held_out.predicted == 0).sum() != called
    # The verdict, the matrix as a plot and as a table, and the ROC curve.
    assert words(model).count(f"a cut-off of {cutoff:.4g}") == 4


@pytest.mark.parametrize(("strength", "is_missed"), [(1.1, True), (3, False)])
def test_a_cut_off_that_finds_few_rows_is_not_offered_as_the_cure(words, strength, is_missed):
    rows = rare_class(3000, strength, 0.06)
    model = vecinos.KNNClassifierCV([60], cv=3).fit(*rows)
    notices = {notice.kind: notice for notice in model.notices_}
    assert "cutoff_moved" in notices and ("still_missed" in notices) == is_missed
    if is_missed:
        found = model.evaluate_held_out().scores["sensitivity"]
        assert f"finds only {found:.1%} of 'bad'" in words(model)
        advised = model.set_params(**notices["still_missed"].remedy).fit(*rows)
        possible = notices["still_missed"].details["possible"]
        assert advised.evaluate_held_out().scores["sensitivity"] == possible


def test_some_training_rows_do_not_read_as_all(words):
    X, y = rare_class(200, 2, 0.4)
    text = words(vecinos.KNNClassifier(3).fit(X[:140], y[:140]), X[100:], y[100:])
    assert "40 of the 100 rows are training rows" in text and "they come from" not in text


@pytest.mark.parametrize("language", ["en", "es"])
def test_there_is_no_nan_no_p_of_zero_and_no_plural_of_one(words, language):
    X = np.arange(4000.0)[:, None]
    classifier = vecinos.KNNClassifier(3).fit(X, np.where(X[:, 0] < 2000, "low", "high"))
    regressor = vecinos.KNNRegressor(3).fit(X, X[:, 0])
    with vecinos.using_language(language):
        texts = (
            words(classifier),
            words(classifier, [[0.5]], ["low"]),
            words(regressor, [[0.5]], [2]),
        )
    assert re.search("< 0[.,]0001", texts[0])
    assert not re.findall(r"NaN|\bnan\b|(?<![\d,.])1 (?:rows|filas)", " ".join(texts))


def test_no_rare_cell_is_quoted(words):
    random, n_rows = np.random.default_rng(0), 120

    def among(usual, n_rare=1):
        return [PRIVATE] * n_rare + [usual[at % len(usual)] for at in range(n_rare, n_rows)]

    X = pl.DataFrame(
        {
            "a": random.normal(size=n_rows),
            "b": random.normal(size=n_rows),
            "contact": among([None]),
            "rooms": among([*map(str, range(2, 20))], 4),
            "stray": among([*map(str, range(2, 20))]),
            "area": [f"3 km from {PRIVATE[:9]}", *(f"{at} m²" for at in range(1, n_rows))],
            "grade": pl.Series(among(["low", "high"]), dtype=pl.Enum(["low", "high", PRIVATE])),
        }
    )
    y = among(["owner", "tenant"])
    model = vecinos.KNNClassifierCV([3], cv=2).fit(X, y)
    plain = vecinos.KNNClassifierCV([3], cv=2).fit(X["a", "b"], y)
    assert "Pérez" in str(model.summary())
    serials = Notice("maybe_serials", "read_as", ("a",), cells=(45_123,))
    for text in words(model, notices=[serials]), words(plain), words(model, X, ["Pérez", *y[1:]]):
        assert "pérez" not in text.lower() and "45123" not in text
        assert "rare class 1" in text and "tenant" in text
    assert PRIVATE in plain.classes_ and PRIVATE in plain.evaluate_held_out().labels


def test_saved_plots_name_no_class_that_the_report_hides(tmp_path, monkeypatch):
    drawn = []

    def read(ax):
        drawn.extend(text.get_text() for text in ax.figure.findobj(Text))
        return b""

    monkeypatch.setattr(gallery, "as_png", read)
    X = np.random.default_rng(0).normal(size=(60, 2))
    y = [PRIVATE] * 2 + ["owner", "tenant"] * 29
    save_plots(vecinos.KNNClassifier(3).fit(X, y), tmp_path)
    assert "rare class 1" in drawn and "tenant" in drawn and "Pérez" not in "".join(drawn)


@pytest.mark.parametrize("cv", [2, "time"])
def test_the_code_in_the_report_repeats_the_run_with_its_test(words, cv):
    X, y = rare_class(100, 2, 0.5)
    X = pl.DataFrame({"x": X[:, 0], "day": pl.Series(np.arange(100) // 2).cast(pl.Date)})
    model = vecinos.KNNClassifierCV([3, 9], cv=cv).fit(X, y, test=0.25)
    code = re.search(r"vecinos\.KNN.*\)", words(model))[0]
    assert eval(code, {"vecinos": vecinos, "X": X, "y": y}).test_score_ == model.test_score_


def test_the_report_says_where_the_options_in_its_notes_belong(words):
    model = vecinos.KNNClassifier(3).fit(*rare_class(40, 2, 0.5))
    notices = [Notice("numbers_as_codes", "read_as", ("a",), remedy=typed("a", "numeric"))]
    assert "Options that start" not in words(model, notices=notices)
    token = on_command_line.set(True)
    try:
        text = words(model, notices=notices, command="vecinos train")
    finally:
        on_command_line.reset(token)
    assert "--numeric a" in text and "Options that start" in text


def test_the_least_and_the_greatest_target_are_not_quoted(words):
    salaries = np.linspace(21_345, 98_765, 50)
    text = words(vecinos.KNNRegressor(3).fit(np.arange(50)[:, None] ** 1.5, salaries))
    assert "between 20000 and 100000" in text and not re.search("21,?345|98,?765", text)


def test_classes_and_a_workbooks_currency_are_as_their_owner_wrote_them(words, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["x", "sold", "price"])
    for at in range(40):
        book.active.append([at**1.5, "VERDADERO" if at % 3 else "FALSO", 1000 * (at % 17)])
        book.active.cell(at + 2, 3).number_format = "[$£-809]#,##0"
    book.save(path := tmp_path / "sales.xlsx")
    assert "are off by £" in words(workflows.train(path, "price", cv=2).model)
    text = words(workflows.train(path, "sold", cv=2).model)
    assert "always answering “VERDADERO”" in text and "True" not in text


def test_bars_with_long_names_fit_on_a_sheet(tmp_path):
    names = [f"{at}. " + "How satisfied were you with it? " * 3 for at in range(20)]
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(30, 20)), names)
    model = vecinos.KNNRegressor(3, column_weights=list(range(1, 21))).fit(X, X[:, 0])
    write_report(model, tmp_path / "report.html")
    heights = re.findall(
        r'<svg [^>]*height="([\d.]+)pt"', (tmp_path / "report.html").read_text("utf-8")
    )
    assert 9 < max(map(float, heights)) / 72 < 11.6


def test_stacked_voters_show_the_rare_class_and_their_counts_do_not_overprint():
    random = np.random.default_rng(0)
    X = np.column_stack([random.integers(0, 40, 4000), 5 * random.integers(0, 2, 4000)])
    model = vecinos.KNNClassifier(600).fit(X, np.where(random.random(4000) < 0.05, "yes", "no"))
    ax = plots.neighbourhoods(model, point=(20, 5))
    FigureCanvasAgg(ax.figure).draw()
    boxes = [Text.get_window_extent(text) for text in ax.texts]
    assert len(boxes) > 5 and all(box.count_overlaps(boxes) == 1 for box in boxes)
    common, rare = (line for line in ax.lines if line.get_zorder() >= 6)
    assert len(rare.get_xdata()) > 3 and rare.get_zorder() > common.get_zorder()
