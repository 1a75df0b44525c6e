"""Notices are data: results carry them, and every edge says the same."""

import ast
import dataclasses
import html
import json
import pickle
import re
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.text.notices import WORDING
from vecinos.workflows import frames

ROWS = 240


def table(fault):
    """Return a table of `x`, `z` and the target `y`, with one fault that training reports."""
    random = np.random.default_rng(0)
    x, z = random.normal(50, 10, (2, ROWS))
    columns = {"x": x, "z": z, "y": x + random.normal(0, 5, ROWS)}
    if fault == "validated_forward":
        columns["day"] = np.datetime64("2020-01-01") + np.arange(ROWS)
        columns["y"] = random.normal(size=ROWS).cumsum()
    elif fault == "unlabelled_rows":
        columns["y"][:7] = np.nan
    elif fault == "missing_code":
        z[:9] = -999
    elif fault == "missing_code_in_target":
        columns["y"][:9] = -999
    elif fault == "outliers":
        z[11] = 765432.0
    elif fault == "blank_means_absent":
        columns["tick"] = [None, "x", None] * (ROWS // 3)
    elif fault == "cutoff_moved":
        columns["y"] = np.where(random.random(ROWS) < 0.45 * (x > 58), "rare", "usual")
    return pl.DataFrame(columns, nan_to_null=True)


def kinds(notices):
    return [notice.kind for notice in notices]


def notes_in(page):
    verdict = Path(page).read_text("utf-8").partition('id="plots"')[0]
    return [html.unescape(note) for note in re.findall("<li>(.*)</li>", verdict)]


def as_sentences(stderr):
    notes = re.findall("^(?:note|nota): (.*)", stderr, re.M)
    return [f"{note[0].upper()}{note[1:]}." for note in notes]


def test_every_kind_that_is_worded_is_one_that_the_code_records():
    package, literals = Path(vecinos.__file__).parent, set()
    for path in package.rglob("*.py"):
        if "text" not in path.relative_to(package).parts:
            nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
            literals |= {node.value for node in nodes if isinstance(node, ast.Constant)}
            for call in nodes:
                if isinstance(call, ast.Call) and getattr(call.func, "id", "") == "Notice":
                    first = next(iter(call.args), None)
                    assert not isinstance(first, ast.Constant) or first.value in WORDING
    assert WORDING.keys() - literals == set()


@pytest.mark.parametrize(
    "fault",
    [
        "validated_forward",
        "missing_code",
        "missing_code_in_target",
        "outliers",
        "blank_means_absent",
        "cutoff_moved",
    ],
)
def test_a_model_keeps_its_notices_and_each_remedy_works(fault, tmp_path):
    X, y = table(fault).drop("y"), table(fault)["y"]
    estimator = vecinos.KNNRegressorCV if y.dtype.is_float() else vecinos.KNNClassifierCV
    with pytest.warns(vecinos.VecinosWarning) as said:
        model = estimator().fit(X, y)
    assert [str(warning.message) for warning in said] == list(map(str, model.notices_))
    (notice,) = (one for one in model.notices_ if one.kind == fault)
    assert notice.action != "none"
    assert json.loads(json.dumps(dataclasses.asdict(notice)))["kind"] == fault

    vecinos.save(model, tmp_path / "model")
    loaded = vecinos.load(tmp_path / "model").notices_
    assert list(map(str, loaded)) == list(map(str, model.notices_))
    assert fault not in kinds(frames.train(X, y, **notice.remedy).notices)


@pytest.mark.parametrize(
    ("fault", "language"), [("validated_forward", "en"), ("unlabelled_rows", "es")]
)
def test_the_report_of_training_has_the_terminals_notices(cli, fault, language):
    text = table(fault).write_csv()
    Path("t.csv").write_text(f"Sales of 2020\n\n{text}")
    run = cli("train", "t.csv", "-t", "y", "--report", "r.html", "--lang", language)
    expected = as_sentences(run.err.replace("Sales of 2020", "…"))
    assert len(expected) == 2
    assert notes_in("r.html") == expected


def test_the_report_of_an_evaluation_has_the_terminals_notices_and_the_models(cli):
    table("missing_code").write_csv("old.csv")
    table("unlabelled_rows").with_columns(pl.col("x") * 1000).write_csv("new.csv")
    trained = cli("train", "old.csv", "-t", "y", "-k", "5", "-o", "m")
    run = cli("evaluate", "m", "new.csv", "--report", "r.html")
    assert "the unit" in run.err and "left out 7 rows" in run.err and "-999" in trained.err
    assert set(as_sentences(run.err + trained.err)) <= set(notes_in("r.html"))


@pytest.mark.usefixtures("quietly")
def test_the_report_of_an_untuned_model_has_the_notices_of_its_validation(tmp_path):
    rows = table("validated_forward")
    model = vecinos.KNNRegressor().fit(rows.drop("y"), rows["y"])
    model.predict_interval(rows[:1])  # This validates the model, which the report then reuses.
    vecinos.report.write_report(model, tmp_path / "r.html")
    assert any("on later rows" in note for note in notes_in(tmp_path / "r.html"))


def test_a_report_quotes_no_cell(cli):
    table("outliers").write_csv("t.csv")
    run = cli("train", "t.csv", "-t", "y", "-k", "5", "--report", "r.html")
    assert "holds 765432 in row 12" in run.err
    (note,) = notes_in("r.html")
    assert note.startswith("Column 'z' holds … in row 12")


def test_threads_that_predict_at_once_get_their_own_notices_in_their_own_language(penguins):
    X, y = penguins
    model, together = vecinos.KNNClassifier().fit(X, y), threading.Barrier(2)
    queries = {
        "en": X[:3].with_columns(island=pl.lit("Atlantis")),
        "es": X[:3].with_columns(pl.col("body_mass_g") * 1000),
    }

    def predict(language):
        said = set()
        with vecinos.using_language(language):
            for _ in range(30):
                together.wait(timeout=60)
                said.add(tuple(map(str, frames.predict(model, queries[language]).notices)))
        return said

    with warnings.catch_warnings(action="error"), ThreadPoolExecutor(2) as pool:
        [(english,)], [(spanish,)] = pool.map(predict, ["en", "es"])
    assert "never seen in training" in english and "Atlantis" in english
    assert "unidad" in spanish and "body_mass_g" in spanish


def test_set_language_is_the_default_of_every_thread_and_using_language_of_none():
    def in_another_thread():
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: str(vecinos.check_table([[1], [2]]))).result()

    with vecinos.using_language("es"):
        assert in_another_thread().startswith("Nothing")
    vecinos.set_language("es")
    try:
        with vecinos.using_language("en"):
            assert in_another_thread().startswith("Nada")
            assert str(vecinos.check_table([[1], [2]])).startswith("Nothing")
    finally:
        vecinos.set_language(None)


def test_a_result_prints_in_a_process_that_has_only_unpickled_it():
    rows = table("outliers")
    (notice,) = frames.train(rows.drop("y"), rows["y"], n_neighbors=5, cv=2).notices
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer))"
    printed = subprocess.check_output([sys.executable, "-c", code], input=pickle.dumps(notice))
    assert printed.decode().strip() == str(notice)
