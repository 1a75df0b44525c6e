"""What the page can ask for. Each action is a function of the workspace and the page's values.

An action on something says which, in `about`, since a tab may show what another has replaced.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import ConfigDict, validate_call
from pydantic import Field as Limits

from vecinos import examples, locales
from vecinos.data.tables.spelling import level_key
from vecinos.errors import VecinosError
from vecinos.io.writers import computed, table_writer
from vecinos.language import N_, _, using_language
from vecinos.server.app import downloads
from vecinos.server.app.fields import values_in
from vecinos.server.app.files import File
from vecinos.server.app.settings import Format, Reading, Showing, Similar, Training
from vecinos.server.app.state import Model, Problem, Queries, Table
from vecinos.server.app.workspace import Source, Workspace
from vecinos.workflows.revising import can_cover

ACTIONS: dict[str, Callable[..., None]] = {}
# By the name of each example's file: what it predicts, and its files for the later steps.
EXAMPLES = {
    "sales.csv": {"target": "price", "queries": "houses", "additions": "new_sales"},
    "penguins.csv": {"target": "species", "queries": "new_penguins"},
}


class Stale(Exception):
    """The page asked about something that has been replaced."""


def _action(function: Callable[..., None]) -> Callable[..., None]:
    checking = validate_call(config=ConfigDict(arbitrary_types_allowed=True))
    ACTIONS[function.__name__] = checking(function)
    return function


def table_of(work: Workspace, about: str) -> Table:
    asked: list[Any] = [job.about for job in work.jobs.pending if job.kind == "read"]
    if not work.table or {work.table.file.key, *(file.key for file, _how in asked)} != {about}:
        raise Stale
    return work.table


def model_of(work: Workspace, about: str) -> Model:
    if not work.model or work.model.file.key != about:
        raise Stale
    return work.model


def queries_of(work: Workspace, about: str) -> tuple[Model, Queries]:
    if not (work.model and work.queries) or work.queries.key != about:
        raise Stale
    return work.model, work.queries


def example_files(work: Workspace) -> dict[str, str]:
    """If the model was trained on an example, return the other files that go with it."""
    trained = work.model and work.model.origin.command
    if not trained or (name := trained.inputs[0].name) not in EXAMPLES:
        return {}
    original = File(name, examples.path(name.removesuffix(".csv")))
    return EXAMPLES[name] if trained.inputs[0].digest == original.digest else {}


@_action
def language(work: Workspace, tag: str) -> None:
    with using_language(tag):
        work.language = (locales.load(tag) or locales.ENGLISH).tag


@_action
def example(work: Workspace, name: Literal["sales", "penguins"]) -> None:
    if not work.is_busy_with("read"):
        file = File.copy_of(work.folder, examples.path(name))
        # Declared so, both are kept in the model and name the comparables.
        naming = ("parcel_id", "address") if name == "sales" else ()
        reading = Reading(column_types=dict.fromkeys(naming, "identifier"))
        work.read_table(file, reading, Training(EXAMPLES[file.name]["target"]))


@_action
def example_rows(work: Workspace, about: str, role: Literal["queries", "additions"]) -> None:
    model_of(work, about)
    if name := example_files(work).get(role):
        work.take(File.copy_of(work.folder, examples.path(name)), role)


@_action
def use_column(work: Workspace, about: str, column: str, is_used: bool) -> None:
    table, reading = table_of(work, about), work.reading
    dropped = {*reading.drop, column} - {column if is_used else None}
    drop = tuple(name for name in table.preview.cells if name in dropped)
    work.read_table(table.file, replace(reading, drop=drop))


@_action
def set_type(work: Workspace, about: str, column: str, kind: str | None) -> None:
    table, reading = table_of(work, about), work.reading
    types = {name: one for name, one in reading.column_types.items() if name != column}
    if kind == "ordinal" and column in table.preview.columns:
        types[column] = list(map(level_key, table.preview.columns[column].levels))
    elif kind:
        types[column] = kind
    work.read_table(table.file, replace(reading, column_types=types))


@_action
def lower_level(work: Workspace, about: str, column: str, level: str) -> None:
    """Move a level of an ordered column one place towards the lowest."""
    table, reading = table_of(work, about), work.reading
    order = list(reading.column_types.get(column, ()))
    if level in order[1:]:
        order.insert(order.index(level) - 1, order.pop(order.index(level)))
        work.read_table(table.file, reading.answered({"column_types": {column: order}}))


@_action
def set_sheet(work: Workspace, about: str, sheet: str) -> None:
    work.read_table(table_of(work, about).file, Reading(sheet=sheet))


@_action
def set_format(work: Workspace, about: str, form: Format, blanks: str | None = None) -> None:
    """Read the table, or the file that was refused, in another way."""
    na = tuple(filter(None, map(str.strip, (blanks or "").split(";"))))
    options = vars(replace(form, na=na))
    if (problem := work.problem) and problem.key == about:
        answer(work, about, options)
    else:
        work.read_table(table_of(work, about).file, replace(work.reading, **options))


@_action
def answer(work: Workspace, about: str, options: dict[str, Any]) -> None:
    """Do something again with more options: those of a question's answer, or of a remedy."""
    if (problem := work.problem) and problem.key == about and problem.retry:
        work.problem = None
        problem.retry(options)
    elif (queries := work.queries) and queries.key == about:
        work.read_queries(work.source, queries.file, queries.format.answered(options))
    else:
        work.read_table(table_of(work, about).file, work.reading.answered(options))


@_action
def check(work: Workspace, about: str) -> None:
    table_of(work, about)
    work.check_table()


@_action
def set_training(work: Workspace, about: str, form: Training) -> None:
    preview = table_of(work, about).preview
    # What kind of target one column is says nothing of another.
    task = form.task if form.target == work.training.target else None
    work.training = replace(form, task=task).among(preview.limitable)


@_action
def train(work: Workspace, about: str, form: Training) -> None:
    set_training(work, about, form)
    work.train()


@_action
def train_with(work: Workspace, about: str, options: dict[str, Any]) -> None:
    table_of(work, about)
    work.train_with(options)


@_action
def undo(work: Workspace, about: str) -> None:
    model_of(work, about)
    if work.earlier_model:
        work.use(work.earlier_model, earlier=None)


@_action
def set_source(work: Workspace, source: Source) -> None:
    work.source = source
    work.predict_again()


@_action
def set_typed(work: Workspace, about: str, texts: dict[str, str]) -> None:
    model_of(work, about)
    work.typed = texts


@_action
def predict_typed(work: Workspace, about: str, texts: dict[str, str]) -> None:
    """Predict a row from the form. It becomes a file, so that a command can repeat this too."""
    model = model_of(work, about)
    work.typed, values = texts, values_in(model.fields, texts)
    if all(value is None for value in values.values()):
        raise VecinosError("fill in at least one value")
    work.source = "typed"
    if work.is_typed_row_predicted:
        return  # A new file would be a new row, without this one's rejections.
    file, written = File.new(work.folder, _("row.xlsx")), model.fitted.schema.file_format
    row = pl.DataFrame({name: [value] for name, value in values.items()})
    columns = [
        one._replace(kind="percent") if written and one.header in written.percents else one
        for one in computed(row.cast({pl.Null: pl.String}), (), values)
    ]
    with table_writer(workbook := file.path.with_suffix(".xlsx"), None) as writer:
        writer.write([one._replace(is_ours=False) for one in columns], "row")
    workbook.replace(file.path)
    work.predicted_values = values
    work.all_queries.pop("typed", None)
    work.read_queries("typed", file, Format(header=True))


@_action
def set_showing(
    work: Workspace,
    about: str,
    top: Annotated[int, Limits(ge=1, le=50)],
    coverage: float | None = None,
) -> None:
    model, queries = queries_of(work, about)
    if coverage and not can_cover(model.fitted, queries.table, coverage):
        raise VecinosError("the model has too few rows to be that sure; choose a lower percentage")
    work.showing = Showing(top, coverage)


@_action
def set_similar(work: Workspace, about: str, form: Similar) -> None:
    table_of(work, about)
    work.similar = form


@_action
def find_similar(work: Workspace, about: str, form: Similar) -> None:
    set_similar(work, about, form)
    make(work, "similar")


@_action
def make(work: Workspace, kind: str) -> None:
    if kind not in (possible := downloads.downloads(work)):
        raise Stale
    downloads.make(work, kind, possible[kind])


@_action
def cancel(work: Workspace, number: int) -> None:
    if any(job.number == number for job in work.jobs.pending):
        title = N_("Cancelled. Everything is as it was before.")
        if work.is_busy_with("train"):
            title = N_("Training was cancelled.")
            if work.model:
                title = N_("Training was cancelled. You still have the earlier model.")
        work.jobs.cancel()
        work.problem = Problem(title)


@_action
def dismiss(work: Workspace, about: str) -> None:
    if work.problem and work.problem.key == about:
        work.problem = None
