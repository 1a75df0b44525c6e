"""All of a user's work, and the jobs that change it.

A job changes nothing until it has succeeded, so a failure or a cancellation loses nothing.
"""

import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from vecinos import workflows
from vecinos.errors import VecinosError
from vecinos.explain import ahead
from vecinos.language import N_
from vecinos.persistence.file import is_model_file
from vecinos.server.app import tasks
from vecinos.server.app.commands import Command
from vecinos.server.app.fields import values_in
from vecinos.server.app.files import File, safe_stem
from vecinos.server.app.jobs import Job, Jobs
from vecinos.server.app.settings import Format, Reading, Showing, Similar, Training
from vecinos.server.app.state import (
    Addition,
    Model,
    Origin,
    Outcome,
    Pairs,
    Problem,
    Queries,
    Table,
)
from vecinos.workflows import revising

Source = Literal["file", "typed"]
_USUAL_COVERAGE = 0.9


class Workspace:
    """Its callers hold `lock`. `version` grows with each change, by which every tab follows it."""

    def __init__(self, folder: Path, language: str | None) -> None:
        self.folder, self.language = folder, language
        self.lock, self.version = threading.RLock(), 0
        self.table: Table | None = None
        self.training, self.showing, self.similar = Training(), Showing(), Similar()
        self.model: Model | None = None
        self.earlier_model: Model | None = None
        self.source: Source = "file"
        self.all_queries: dict[Source, Queries] = {}
        self.typed: dict[str, str] = {}  # what is in the form's fields
        self.predicted_values: dict[str, Any] = {}  # of the last row that was sent from the form
        self.outcomes: dict[str, Outcome] = {}
        self.made: dict[str, tuple[object, File]] = {}  # the latest of each download
        self.problem: Problem | None = None
        self.jobs = Jobs(folder, self.lock, self.changed)

    def changed(self) -> None:
        self.version += 1

    @property
    def queries(self) -> Queries | None:
        """The rows on show, if they have been read for the present model."""
        found = self.all_queries.get(self.source)
        return found if found and self.model and found.model == self.model.file.key else None

    @property
    def outdated_queries(self) -> Queries | None:
        """The rows that were read for another model, if they have this one's columns too."""
        found = self.all_queries.get(self.source)
        if not (found and self.model) or self.queries:
            return None
        needed = {one.name for one in self.model.fields} - {*self.model.fitted.reader.optional}
        return found if needed <= set(found.table.cells.columns) else None

    @property
    def is_typed_row_predicted(self) -> bool:
        """Whether the prediction on show is for what the form holds, as this language reads it."""
        if self.model and self.queries and self.source == "typed":
            with suppress(VecinosError):
                return (
                    values_in(self.model.fields, self.typed).items()
                    <= self.predicted_values.items()
                )
        return False

    @property
    def rejected(self) -> Pairs:
        if not (self.model and self.queries):
            return frozenset()
        return self.model.rejected.get(self.queries.identity, frozenset())

    @property
    def coverage(self) -> float | None:
        return self.showing.coverage or (self.queries.usual_coverage if self.queries else None)

    @property
    def reading(self) -> Reading:
        """How the table is to be read, with the changes that have not been applied yet."""
        assert self.table is not None
        asked: list[Any] = [job.about for job in self.jobs.pending if job.kind == "read"]
        return [self.table.reading, *(how for file, how in asked if file is self.table.file)][-1]

    @property
    def is_unsaved(self) -> bool:
        return self.is_busy_with("train", "add") or bool(self.model and not self.model.is_saved)

    def is_busy_with(self, *kinds: str) -> bool:
        return any(job.kind in kinds for job in self.jobs.pending)

    def submit(
        self, kind: str, about: object, title: str, work: Callable[[], None], failure: Problem
    ) -> None:
        def fail(error: VecinosError) -> None:
            self.problem = replace(failure, error=error)

        self.jobs.submit(Job(kind, about, title, work, fail))

    def take(self, file: File, role: str) -> None:
        """Start on a file that was given for a role. A model is opened wherever it is dropped."""
        if self.model and role in ("queries", "additions"):
            file.rename_apart_from(one for command in self.model.commands for one in command.files)
        if role == "model" or file.name.lower().endswith(".vecinos") or is_model_file(file.path):
            self.open_model(file)
        elif role == "queries" and self.model:
            self.source = "file"
            self.read_queries("file", file, Format())
        elif role == "rejections" and self.model and self.queries:
            self.read_rejections(self.model, self.queries, file)
        elif role == "additions" and self.model:
            self.add_rows(file, Format())
        else:
            self.read_table(file, Reading())

    def read_table(self, file: File, reading: Reading, training: Training | None = None) -> None:
        command = Command("check", (file,), reading.options())

        def work() -> None:
            preview, notices = self.jobs.call(partial(command.run, tasks.preview))
            with self.jobs.finishing():
                self.table, self.outcomes = Table(file, reading, preview, notices), {}
                names = preview.limitable
                self.training = (training or self.training).among(names)
                same = tuple(name for name in self.similar.same if name in names)
                self.similar = replace(self.similar, same=same)
                if not any(job.kind == "read" for job in self.jobs.pending[1:]):
                    self.check_table()

        def retry(options: Mapping[str, Any]) -> None:
            self.read_table(file, reading.answered(options))

        title = N_("{file} could not be read", file=file.name)
        failure = Problem(title, None, retry, Reading.names(), reading, "table")
        self.submit("read", (file, reading), N_("Reading {file}", file=file.name), work, failure)

    def check_table(self) -> None:
        table = self.table
        assert table is not None

        def work() -> None:
            if self.table is table:
                done = self.jobs.call(partial(table.check.run, workflows.check, first_row=1))
                with self.jobs.finishing():
                    table.findings = done.value

        failure = Problem(N_("{file} could not be checked", file=table.file.name))
        self.submit("check", table, N_("Checking {file}", file=table.file.name), work, failure)

    @property
    def training_command(self) -> Command | None:
        if not (self.table and (target := self.training.target)):
            return None
        options = self.training.options() | self.reading.options()
        return Command("train", (self.table.file,), options, f"{safe_stem(target)}.vecinos")

    def train(self) -> None:
        if not (command := self.training_command):
            raise VecinosError("choose the column to predict")
        (data,), file = command.inputs, File.new(self.folder, command.output or "")
        how = self.reading.format, self.training.target, self.training.test

        def work() -> None:
            done = self.jobs.call(partial(command.run, tasks.train, file))
            fitted = workflows.describe(file.path)
            origin = Origin(file, fitted, (data.digest, how), command, done.notices)
            self._finish_with(Model(file, fitted, origin))

        def retry(options: Mapping[str, Any]) -> None:
            if self.table and self.table.file is data:
                self.train_with(options)

        names = Reading.names() | Training.names()
        failure = Problem(N_("The model could not be trained"), None, retry, names)
        self.submit("train", command, N_("Training the model"), work, failure)

    def train_with(self, options: Mapping[str, Any]) -> None:
        assert self.table is not None
        self.training = self.training.answered(options)
        if (reading := self.reading.answered(options)) != self.reading:
            self.read_table(self.table.file, reading)
        self.train()

    def open_model(self, given: File) -> None:
        def work() -> None:
            self.jobs.call(partial(Command("info", (given,)).run, tasks.check_model))
            fitted = workflows.describe(given.path)
            origin = Origin(given, fitted, given.digest)
            self._finish_with(Model(given, fitted, origin, is_saved=True))

        failure = Problem(N_("{file} could not be opened", file=given.name))
        self.submit("open", given, N_("Opening {file}", file=given.name), work, failure)

    def add_rows(self, rows: File, format: Format) -> None:
        model = self.model
        assert model is not None
        command = Command(
            "update", (model.file,), {"add": rows} | format.options(), model.file.name
        )
        file = File.new(self.folder, model.file.name)

        def work() -> None:
            if self.model is not model:
                raise VecinosError("the model has changed since; add the rows again")
            done = self.jobs.call(partial(command.run, tasks.update, file))
            additions = (*model.additions, Addition(command, *done))
            self._finish_with(Model(file, workflows.describe(file.path), model.origin, additions))

        def retry(options: Mapping[str, Any]) -> None:
            self.add_rows(rows, format.answered(options))

        title = N_("The rows of {file} could not be added", file=rows.name)
        failure = Problem(title, None, retry, Format.names(), format, "additions")
        self.submit("add", (rows.digest, format), N_("Adding rows"), work, failure)

    def _finish_with(self, model: Model) -> None:
        ahead.build(model.fitted, coverage=False)  # Or else the first open row would wait.
        with self.jobs.finishing():
            self.use(model, earlier=self.model)

    def use(self, model: Model, earlier: Model | None) -> None:
        """Change the model, and predict the same rows with it."""
        if self.model:
            model.take_rejections(self.model)
        self.model, self.earlier_model = model, earlier
        self.showing = Showing(self.showing.top)  # Another model may not reach the coverage.
        self.predict_again()

    def predict_again(self) -> None:
        if before := self.outdated_queries:
            self.read_queries(self.source, before.file, before.format)

    def read_queries(self, source: Source, file: File, format: Format) -> None:
        def work() -> None:
            model = self.model  # It may have been replaced while this job waited.
            assert model is not None
            command = Command("predict", (model.file, file), format.options())
            table, notices = self.jobs.call(partial(command.run, revising.first_rows))
            has_intervals = not model.fitted.schema.y.has_classes and revising.can_cover(
                model.fitted, table, _USUAL_COVERAGE
            )
            coverage = _USUAL_COVERAGE if has_intervals else None
            queries = Queries(file, format, model.file.key, table, notices, coverage)
            with self.jobs.finishing():
                before = self.all_queries.get(source)
                if before and before.identity == queries.identity:
                    queries.trials.update(before.trials)
                self.all_queries[source] = queries

        def retry(options: Mapping[str, Any]) -> None:
            self.read_queries(source, file, format.answered(options))

        title = N_("{file} could not be predicted", file=file.name)
        failure = Problem(title, None, retry, Format.names(), format, "queries")
        if source == "typed":
            failure = Problem(N_("This row could not be predicted"))
        self.submit("predict", (file, format, self.model), N_("Predicting the rows"), work, failure)

    def read_rejections(self, model: Model, queries: Queries, file: File) -> None:
        """Add those that a workbook of comparables lists, or has marked."""
        file.rename_apart_from([queries.file])
        options = queries.format.options() | {"exclude": file}
        command = Command("explain", (model.file, queries.file), options)

        def work() -> None:
            pairs = self.jobs.call(partial(command.run, revising.rejections_in)).value
            if not pairs:
                raise VecinosError("it rejects no comparable")
            with self.jobs.finishing():
                earlier = model.rejected.get(queries.identity, frozenset())
                model.rejected[queries.identity] = earlier | pairs

        title = N_("Reading {file}", file=file.name)
        failure = Problem(N_("{file} could not be read", file=file.name))
        self.submit("rejections", file, title, work, failure)
