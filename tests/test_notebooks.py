"""The tutorial's notebooks run in Jupyter, and results show there as pandas' and seaborn's do."""

import pickle
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from IPython.core.formatters import DisplayFormatter
from nbclient import NotebookClient

import vecinos

DOCS = Path(__file__).parent.parent / "docs"
MARKUP = "<b>$a$</b>"
# These cells follow the tutorial's, with the number of pictures that each must show.
FURTHER = {
    "plots.confusion(model)": 1,
    'ax = plots.roc_curve(model)\nax.set_title("Mine")': 1,
    "plots.confusion(model)\nplots.calibration(model);": 2,
}
# What the tutorial's prose says of its results.
CLAIMS = """
by_scale = results.groupby(results.param_scale != "none").mean_test_roc_auc.max()
by_metric = results.groupby("param_metric").mean_test_roc_auc.max()
assert by_scale[True] - by_scale[False] > 5 * (by_metric.max() - by_metric.min())
assert 1 < model.n_neighbors_ < 100 and model.n_splits_ == 50
assert min(prices.comparison_, key=lambda line: line["validation_rmse"])["model"] != "knn"
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "word", "report"),
    [
        ("chapter.ipynb", "Sensitivity", "penguins.html"),
        ("chapter.es.ipynb", "Sensibilidad", "pinguinos.html"),
    ],
)
def test_the_tutorial_runs(name, word, report, tmp_path, monkeypatch):
    monkeypatch.delenv("MPLBACKEND", raising=False)
    notebook = nbformat.read(DOCS / name, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells += [nbformat.v4.new_code_cell(code) for code in (*FURTHER, CLAIMS)]
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()

    pages = ""
    for cell in (cell for cell in notebook.cells if cell.cell_type == "code"):
        shown = [output.get("data", {}) for output in cell.outputs]
        n_pictures = FURTHER.get(cell.source, cell.source.count("plt.show()"))
        assert sum("image/png" in one for one in shown) == n_pictures, cell.source
        assert not any("Warning" in output.get("text", "") for output in cell.outputs), cell.outputs
        pages += "".join(one.get("text/html", "") for one in shown)
    assert word in pages
    assert word in (tmp_path / report).read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def table():
    table = pd.read_csv(vecinos.examples.path("penguins")).dropna()
    table = table.replace({"Adelie": MARKUP, "Torgersen": MARKUP})
    return table.drop(columns="species").rename(columns={"year": MARKUP}), table["species"]


@pytest.fixture(scope="module")
def model(table):
    return vecinos.KNNClassifierCV(range(30, 60), cv=3).fit(*table)


@pytest.mark.parametrize(
    "result",
    [
        "model.summary()",
        "model.fitted_",
        "model.cv_results_",
        "model.explain(X[:1])",
        "model.explain(X)[0]",
        "model.explain(X)[0].neighbours",
        "model.explain(X)[0].neighbours[0]",
        "model.evaluate(X, y)",
        "model.evaluate_held_out().confusion",
        "vecinos.column_importance(model)",
    ],
)
def test_a_result_is_a_short_table_in_which_text_stays_text(result, model, table):
    X, y = table
    shown, _ = DisplayFormatter().format(
        eval(result, {"vecinos": vecinos, "model": model, "X": X, "y": y})
    )
    lines, page = shown["text/plain"].splitlines(), shown["text/html"]
    assert len(lines) < 80 and max(map(len, lines)) < 200
    assert "<table>" in page and "<b>" not in page and "$a$" not in page
    assert (MARKUP in shown["text/plain"]) == ("cv_results_" not in result)


def test_cv_results_are_still_a_dict(model):
    results = pickle.loads(pickle.dumps(model.cv_results_))
    frame = pd.DataFrame(results)
    assert isinstance(results, dict) and frame.shape == (30, len(results))
    best = repr(results).splitlines()[2].split()
    assert (int(best[0]), float(best[-2])) == (
        frame["rank_test_roc_auc"].idxmin(),
        round(frame["mean_test_roc_auc"].max(), 4),
    )
    del results["params"]
    assert repr(results) == repr(dict(results))
