"""The files that can be downloaded, each made by the job of the command that is shown with it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from vecinos import language, workflows
from vecinos.language import N_, _
from vecinos.server.app import tasks
from vecinos.server.app.commands import Command
from vecinos.server.app.files import File
from vecinos.server.app.state import Model, Outcome, Problem, Queries
from vecinos.server.app.workspace import Workspace
from vecinos.workflows.revising import pairs_table


@dataclass(frozen=True)
class Download:
    """`command.run(job)` makes it. `shown` are the commands that repeat that, if they differ."""

    command: Command
    job: Callable[..., Any]
    shown: list[Command] | None = None

    @property
    def name(self) -> str:
        return self.command.output or ""

    @property
    def commands(self) -> list[Command]:
        return [self.command] if self.shown is None else self.shown


def downloads(work: Workspace) -> dict[str, Download]:
    """Return, by their kinds, those that the work so far allows."""
    found = {}
    if model := work.model:
        found["report"] = _report(model)
    if model and (queries := work.queries):
        found |= _predictions(work, model, queries)
    if table := work.table:
        stem, options = table.file.stem, table.reading.options()
        findings = replace(table.check, output=_("{name}-findings.xlsx", name=stem))
        found["findings"] = Download(findings, partial(workflows.check, first_row=1))
        filled = Command("impute", (table.file,), options, _("{name}-filled.xlsx", name=stem))
        found["filled"] = Download(filled, workflows.impute)
        options = options | work.similar.options()
        similar = Command("neighbors", (table.file,), options, _("{name}-similar.xlsx", name=stem))
        found["similar"] = Download(similar, tasks.neighbors)
    return found


def _report(model: Model) -> Download:
    origin = model.origin
    name, shown = _("{name}-report.html", name=origin.file.stem), []
    if trained := origin.command:
        shown = [replace(trained, options={**trained.options, "report": name})]
    job = partial(tasks.report, command=shown[0].line if shown else None, notices=origin.notices)
    return Download(Command("info", (origin.file,), {}, name), job, shown)


def _predictions(work: Workspace, model: Model, queries: Queries) -> dict[str, Download]:
    options = queries.format.options()
    if coverage := work.coverage:
        options["coverage"] = coverage
    if rejections := rejections_file(work):
        options["exclude"] = rejections
    inputs, name = (model.file, queries.file), _("{name}-predictions", name=queries.file.stem)
    explain = Command("explain", inputs, {"top": work.showing.top} | options)
    return {
        "workbook": Download(replace(explain, output=f"{name}.xlsx"), workflows.comparables),
        "page": Download(replace(explain, output=f"{name}.html"), workflows.comparables),
        "csv": Download(Command("predict", inputs, options, f"{name}.csv"), workflows.predict),
    }


def rejections_file(work: Workspace) -> File | None:
    """Return the table that gives `--exclude` the rejections of the rows on show."""
    if not (work.model and work.queries and (pairs := work.rejected)):
        return None
    name = _("{name}-rejected.csv", name=work.queries.file.stem)
    if work.made.get("rejections", (None,))[0] != (about := (pairs, name, work.queries.key)):
        file = File.new(work.folder, name)
        pairs_table(work.model.fitted, pairs).write_csv(file.path)
        work.made["rejections"] = about, file
    return work.made["rejections"][1]


def at_risk(work: Workspace) -> list[File]:
    """List the files that exist nowhere else. The page keeps copies, in case the server stops."""
    unsaved = work.model.file if work.model and not work.model.is_saved else None
    return list(filter(None, [unsaved, rejections_file(work)]))


def all_commands(work: Workspace) -> list[Command]:
    """List the commands that make the model, its report and the predictions, in order."""
    possible = downloads(work)
    added = [addition.command for addition in work.model.additions] if work.model else []
    predicting = (
        possible[kind].command for kind in ("workbook", "page", "csv") if kind in possible
    )
    return [*possible["report"].commands, *added, *predicting]


def files_needed(commands: list[Command]) -> list[File]:
    """List the files that some commands read, and that no earlier one of them writes."""
    needed, written = dict[str, File](), set()
    for command in commands:
        needed |= {file.name: file for file in command.files if file.name not in written}
        written.add(command.output)
    return list(needed.values())


def ready(work: Workspace, name: str) -> File | None:
    """Return a download by its kind, if it is up to date, or any file of the work by its key."""
    possible = downloads(work)
    if name in possible:
        about, file = work.made.get(name, (None, None))
        return file if about == _about(possible[name]) else None
    commands = [one.command for one in possible.values()]
    commands += all_commands(work) if work.model else []
    commands += filter(None, [work.training_command])
    files = [file for one in commands for file in one.files] + (
        [work.model.file] if work.model else []
    )
    return next((file for file in files if file.key == name), None)


def _about(download: Download) -> object:
    return download.command, language.current().tag


def make(work: Workspace, kind: str, download: Download) -> None:
    command, about, file = download.command, _about(download), File.new(work.folder, download.name)

    def run() -> None:
        done = work.jobs.call(partial(command.run, download.job, file))
        with work.jobs.finishing():
            work.made[kind] = about, file
            if work.table and work.table.file is command.inputs[0]:
                work.outcomes[kind] = Outcome(command, *done)

    failure = Problem(N_("{file} could not be made", file=file.name))
    work.submit(kind, about, N_("Making {file}", file=file.name), run, failure)
