import runpy
import sys

import matplotlib.pyplot as plt
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import vecinos
from vecinos import plots

# Matplotlib would refuse the first as a formula, and keep the second out of a legend.
LABELS, COLUMNS = ["$a_$", "_b"], ["$c^$", "_d"]
NAMES_DRAWN = {
    "calibration": ["$a_$"],
    "column_weights": COLUMNS,
    "confusion": LABELS,
    "importance": COLUMNS,
    "neighbourhoods": LABELS + COLUMNS,
    "roc_curve": ["$a_$"],
}


@pytest.fixture(scope="module")
def model_for():
    X = pl.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), COLUMNS)
    signal = X.sum_horizontal().to_numpy()
    classifier = vecinos.KNNClassifierCV([3, 5], cv=3, n_repeats=1, positive="$a_$")
    classifier.fit(X, np.where(signal > 0, *LABELS))
    regressor = vecinos.KNNRegressor().fit(X, signal)
    return lambda name: regressor if name == "predicted_vs_observed" else classifier


@pytest.mark.parametrize("name", plots.__all__)
def test_it_is_pyplots_current_plot_with_names_as_typed(name, model_for):
    earlier = plt.gca()
    before = dict(plt.rcParams)
    ax = getattr(plots, name)(model_for(name))
    assert plt.gca() is ax and ax.figure is not earlier.figure
    ax.figure.draw_without_rendering()
    assert dict(plt.rcParams) == before
    literal = " ".join(text.get_text() for text in ax.findobj(Text) if not text.get_parse_math())
    assert [word for word in NAMES_DRAWN.get(name, []) if word not in literal] == []


def test_a_report_needs_no_pyplot(model_for, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)  # so that importing it fails
    monkeypatch.delattr("matplotlib.pyplot")
    model = model_for("confusion")
    vecinos.report.write_report(model, tmp_path / "report.html")
    assert "data:image/png" in (tmp_path / "report.html").read_text(encoding="utf-8")
    with pytest.raises(ImportError):
        plots.confusion(model)


@pytest.mark.parametrize("name", plots.__all__)
def test_it_draws_on_the_axes_that_it_is_given(name, model_for):
    figure = Figure((9, 4))
    left, right = figure.subplots(1, 2)
    assert getattr(plots, name)(model_for(name), ax=right) is right
    assert right.has_data() and not left.has_data()
    assert figure.get_size_inches().tolist() == [9, 4]


@pytest.mark.parametrize("is_users", [False, True])
@pytest.mark.parametrize("name", plots.__all__)
def test_a_users_title_replaces_ours_and_clears_the_note(name, is_users, model_for):
    ax = getattr(plots, name)(model_for(name), ax=Figure().add_subplot() if is_users else None)
    ours = ax.get_title()
    title = ax.set_title("Mine")
    ax.figure.draw_without_rendering()
    assert ours and ours not in [text.get_text() for text in ax.findobj(Text)]
    assert title.get_window_extent().y0 >= ax.child_axes[0].xaxis.label.get_window_extent().y1 - 1


def test_the_chapters_figures_are_redrawn(shared, penguins_path, tmp_path, capsys):
    script = runpy.run_path(str(penguins_path.with_name("chapter_figures.py")))
    script["draw"](shared / "chapter", tmp_path)
    printed = pl.read_csv(shared / "chapter" / "tuning_unscaled.csv")["ROC"].max()
    assert f"k = 10, ROC AUC {printed:.7f}" in capsys.readouterr().out
    names = sorted(path.name for path in tmp_path.iterdir())
    assert names == ["neighbourhoods.png", "resamples.png", "tuning_curve.png"]
