"""The report of a model, as one HTML page."""

import io
import os
import re
import threading
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes

from vecinos.atomic import write_file
from vecinos.explain.importance import Importance
from vecinos.language import _
from vecinos.model.fitted import FittedKNN
from vecinos.model.options import Options
from vecinos.model_selection.evaluation import Evaluation
from vecinos.notices import Notice
from vecinos.plots.canvas import figure_of
from vecinos.report.gallery import Exhibit, Results, drawn
from vecinos.report.privacy import RareCells
from vecinos.report.statistics import sections
from vecinos.report.templates import check_page, render
from vecinos.report.verdict import about_the_model, judge, notes, usual_voters
from vecinos.text.assessment import assessment_blocks
from vecinos.text.choices import choice_blocks, two_scores_note, whole_grid
from vecinos.text.model import column_table, settings_table, title
from vecinos.text.scores import evaluation_heading

# Keeping text as text in the SVG lets the browser search it, read it aloud and choose its fonts.
_SVG_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "vecinos"}]
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])
# Matplotlib's style belongs to the whole process, so only one thread at a time may change it.
_drawing = threading.Lock()


def write_report(
    model: Any,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    evaluation: Evaluation | None = None,
    importance: Importance | None = None,
    command: str | None = None,
    notices: Sequence[Notice] = (),
) -> None:
    """Write one self-contained HTML page about a model, whole or not at all.

    Parameters
    ----------
    model : fitted classifier or regressor
    path : str or path
    X, y : table and column, optional
        The rows to judge the model on. By default, its held-out predictions are judged.
    evaluation : Evaluation, optional
        One that was made earlier, in place of `X` and `y`.
    importance : Importance, optional
        A result of `column_importance`, to be drawn too.
    command : str, optional
        Shown as the way to repeat the run.
    notices : list of Notice, optional
        Listed besides those of the model and the evaluation, such as those from reading a file.

    Examples
    --------
    >>> import vecinos
    >>> table = vecinos.read_table("examples/penguins.csv")
    >>> model = vecinos.KNNRegressor().fit(table[["species", "sex"]], table["body_mass_g"])
    >>> vecinos.report.write_report(model, "report.html")
    """
    check_page(path)
    results = Results.of(model, X, y, evaluation, importance)
    write_file(path, _render(results, command, notices).encode())


def _render(results: Results, command: str | None, notices: Sequence[Notice]) -> str:
    rare, n_voters = RareCells(results.model, results.evaluation), usual_voters(results.model)
    every_notice = [*notices, *results.model.notices, *results.evaluation.notices]
    results = results.without(rare)
    model, result = results.model, results.model.cv_result
    verdict = judge(results.evaluation)
    return render(
        "page.html",
        title=title(model),
        results=results,
        verdict=verdict,
        about_the_model=about_the_model(model, n_voters),
        notes=[*notes(model, map(rare.notice, every_notice)), *rare.sentences()],
        two_scores=two_scores_note(result, results.evaluation, verdict.in_units)
        if result and results.from_training
        else [],
        scores_heading=evaluation_heading(results.evaluation),
        sections=sections(results.evaluation),
        pictures=_pictures(results),
        settings=[settings_table(model, quotes_cells=False)],
        choices=choice_blocks(model),
        whole_grid=whole_grid(model),
        assessment=assessment_blocks(model) if results.from_training else [],
        columns=column_table(model),
        command=command,
        fitting=_fitting(model),
    )


def _fitting(model: FittedKNN) -> str:
    """Write the calls that make and fit the estimator, with only the parameters that were set."""
    options, arguments = model.options, ["X", "y"]
    if test := model.test:
        # A split in time does not keep the share that was asked for, so that is worked out.
        share = round(test.n_rows / (model.n_rows + test.n_set_aside), 2)
        given_as = (test.scheme.proportion or share) if test.scheme else "(X_test, y_test)"
        arguments.append(f"test={given_as}")
    if model.peers:
        arguments.append("compare=True")
    defaults = Options(options.estimator).as_dict()
    given = [f"{n}={v!r}" for n, v in options.as_dict().items() if repr(v) != repr(defaults[n])]
    return f"vecinos.{options.estimator}({', '.join(given)}).fit({', '.join(arguments)})"


def _pictures(results: Results) -> list[dict[str, Any]]:
    with _drawing, matplotlib.style.context(_SVG_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return [_picture(exhibit, ax) for exhibit, ax in drawn(results)]


def _picture(exhibit: Exhibit, ax: Axes) -> dict[str, Any]:
    stream, figure, name = io.StringIO(), figure_of(ax), exhibit.plot.__name__
    figure.set_gid(f"{name}-drawing")
    figure.savefig(stream, format="svg", bbox_inches="tight", metadata=_NO_METADATA)
    document = stream.getvalue()
    width, height = map(float, re.findall(r'viewBox="0 0 (\S+) (\S+)"', document)[0])
    return {
        "name": name,
        "svg": Markup(document[document.index("<svg") :]),  # Matplotlib has escaped the text.
        "points": (width, height),
        "names_width": ax.get_position().x0 * figure.get_figwidth() * 72,
        "caption": _(exhibit.caption),
    }
