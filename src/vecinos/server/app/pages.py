"""The page's HTML, and the script and the styles that it shares with the page of predictions."""

import datetime as dt
from functools import cache
from importlib.resources import files
from typing import Any

import jinja2
from babel import Locale

from vecinos import language
from vecinos.data.columns.base import Column
from vecinos.data.tables.spelling import level_key
from vecinos.display import Table, as_text
from vecinos.errors import first_few
from vecinos.io.writers import OutputColumn
from vecinos.io.writers.excel import translated_heading
from vecinos.report.predictions import joined_script
from vecinos.server.app import messages
from vecinos.server.app.actions import example_files
from vecinos.server.app.downloads import all_commands, downloads, files_needed
from vecinos.server.app.settings import Format, Reading, Training
from vecinos.server.app.workspace import Workspace

_MOST_LEVELS_ORDERED = 20


@cache
def _templates() -> jinja2.Environment:
    loaders = [
        jinja2.PackageLoader("vecinos.server.app"),
        jinja2.PackageLoader("vecinos.report", "."),
    ]
    templates = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"as_text": as_text, "cell": _cell, "plainly": messages.plainly}
    templates.tests |= {"table": lambda block: isinstance(block, Table), "orderable": _is_orderable}
    templates.globals |= {
        "_": language._,
        "ngettext": language.ngettext,
        "number": language.number,
        "messages": messages,
        "first_few": first_few,
        "all_commands": all_commands,
        "files_needed": files_needed,
        "language_name": lambda code: (Locale(code).get_language_name() or code).capitalize(),
        "as_choices": lambda values: [(one, one) for one in dict.fromkeys(values) if one],
        "as_percents": lambda shares: [(one, language.number(one, ".0%")) for one in shares],
        "as_table": _table_of,
        "FORMAT": Format.names(),
        "READING": Reading.names(),
        "TRAINING": Reading.names() | Training.names(),
    }
    return templates


def render(template: str, /, **values: Any) -> str:
    return _templates().get_template(template).render(values, lang=language.current().tag)


def render_work(template: str, work: Workspace, **values: Any) -> str:
    """Render the five steps, or the page around them."""
    with work.lock:
        return render(
            template,
            work=work,
            table=work.table,
            model=work.model,
            queries=work.queries,
            downloads=downloads(work),
            example=example_files(work),
            **values,
        )


def _cell(value: object) -> str:
    if isinstance(value, float):
        return language.with_marks(level_key(float(f"{value:.10g}")))
    if isinstance(value, dt.datetime) and value.time() == dt.time():
        value = value.date()
    return "" if value is None else as_text(value)


def _table_of(columns: list[OutputColumn]) -> Table:
    cells = [
        [_cell(round(value, 3) if one.kind == "estimate" else value) for value in one.values]
        for one in columns
    ]
    header = [translated_heading(one.header) if one.is_ours else one.header for one in columns]
    return Table(header, list(zip(*cells, strict=True)), len(columns))


def _is_orderable(column: Column) -> bool:
    """Whether its levels are few, and can be written in the option that orders them."""
    levels = [level_key(level) for level in column.levels]
    is_written = "=" not in column.name and not any("," in level for level in levels)
    return 1 < len(levels) <= _MOST_LEVELS_ORDERED and is_written


@cache
def report_script() -> str:
    """Wrap the script of the page of predictions in functions, so that it can show any data."""
    return f"""export function rowOf(data, hooks) {{
{joined_script(with_table=False)}
return {{
  summary: element("div", {{}}, summary(0, false)),
  comparables: element("div", {{}}, neighbours(0, false)),
  prediction: textAt(prediction, 0),
}};
}}

export function tableOf(data, hooks) {{
{joined_script()}
return {{ replaceRow }};
}}
"""


@cache
def report_styles() -> str:
    """Confine the styles of that page to its part of this one, beneath the app's own."""
    folder = files("vecinos.report")
    rules = "".join((folder / name).read_text("utf-8") for name in ("page.css", "predictions.css"))
    return f"@layer report {{\n#predictions {{\n{rules.replace(':root', '&')}\n}}\n}}\n"
