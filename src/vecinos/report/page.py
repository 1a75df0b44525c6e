"""The HTML page."""

import io
import os
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import jinja2
import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes

from vecinos import __version__
from vecinos.atomic import check_writable, replacing
from vecinos.display import Block, Table, Text, as_text
from vecinos.estimators.description import column_table
from vecinos.estimators.evaluation import Evaluation
from vecinos.estimators.supervised import SupervisedEstimator
from vecinos.plots.canvas import figure_of
from vecinos.report.findings import Findings
from vecinos.report.gallery import drawn
from vecinos.report.verdict import judge
from vecinos.tuning.importance import Importance

# Text stays text, which can be searched and read aloud, and which the browser has fonts for.
_SVG_STYLE: list[Any] = ["default", {"svg.fonttype": "none", "svg.hashsalt": "vecinos"}]
_NO_METADATA = dict.fromkeys(["Creator", "Date", "Format", "Type"])


class Picture(NamedTuple):
    name: str
    svg: Markup
    inches: float
    reading: str


def write_report(
    model: SupervisedEstimator,
    path: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    *,
    evaluation: Evaluation | None = None,
    importance: Importance | None = None,
    command: str | None = None,
) -> None:
    """Write one self-contained HTML page about a fitted classifier or regressor.

    It judges the model on `X` and `y`, on an `evaluation` made earlier, or else on its held-out
    predictions. `importance` is a result of `column_importance`, and `command` is shown as the
    way to repeat the run.
    """
    check_writable(path)
    page = _render(Findings.of(model, X, y, evaluation, importance), command)
    with replacing(path) as stream:
        stream.write(page.encode())


def _render(findings: Findings, command: str | None) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("vecinos.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"blocks": _as_html, "as_text": as_text}
    model = findings.model
    # A summary is a title, a table of the settings, and then how those were arrived at.
    title, *summary = model.summary().blocks
    settings = 1 + next(at for at, block in enumerate(summary) if isinstance(block, Table))
    return templates.get_template("page.html").render(
        title=title,
        findings=findings,
        verdict=judge(findings.evaluation),
        pictures=_pictures(findings),
        settings=summary[:settings],
        choices=summary[settings:],
        columns=column_table(model._fitted),
        command=command,
        estimator=repr(model),
        version=__version__,
    )


def _as_html(blocks: Sequence[Block]) -> Markup:
    return Markup(Text(blocks)._repr_html_())  # which escapes every value


def _pictures(findings: Findings) -> list[Picture]:
    with matplotlib.style.context(_SVG_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        return [
            Picture(
                exhibit.plot.__name__, _as_svg(ax), figure_of(ax).get_figwidth(), exhibit.reading
            )
            for exhibit, ax in drawn(findings)
        ]


def _as_svg(ax: Axes) -> Markup:
    stream = io.StringIO()
    figure_of(ax).savefig(stream, format="svg", bbox_inches="tight", metadata=_NO_METADATA)
    document = stream.getvalue()
    return Markup(document[document.index("<svg") :])  # Matplotlib escapes its texts
