"""What `train` prints gives a score one value, and names each setting as it acts."""

import re

import pytest

import vecinos
from vecinos.text.commands import training_text
from vecinos.workflows import frames


@pytest.mark.parametrize(
    ("target", "once"),
    [
        ("sex", ["ROC AUC", "Accuracy ", "Kappa", "Sensitivity", "Specificity", "F1", "Brier"]),
        ("body_mass_g", ["RMSE", "MAE", "R²", "MAPE"]),
    ],
)
def test_no_score_is_both_averaged_and_pooled(target, once):
    table = vecinos.examples.penguins()
    model = frames.train(table.drop(target), table[target], n_neighbors=5, cv=3).value
    text = training_text(model).replace("Balanced Accuracy", "")
    assert [text.count(name) for name in once] == [1] * len(once)
    assert "k = 5 is the only candidate" in text


def test_the_summary_says_what_is_done_to_the_columns():
    table = vecinos.examples.penguins()
    grid = {"metric": ["euclidean", "gower"], "scale": [None, "standard"], "cv": 2}
    assert re.search(
        "gower +range", str(frames.train(table[2:].drop("sex"), table[2:, "sex"], **grid).value)
    )
    model = frames.train(table[["island"]], table["species"], metric="manhattan", cv=2).value
    assert "equal or different" in str(model)


def test_the_columns_print_a_line_each():
    model = vecinos.NearestNeighbors().fit({"town": [f"t{n % 90}" for n in range(900)]})
    assert repr(model.columns_).splitlines()[1].split() == ["0", "town", "nominal", "90", "levels"]
    assert (
        model.columns_ == model.fitted_.schema.columns and "<table>" in model.columns_._repr_html_()
    )
