"""What a workspace holds. Results are kept as data, and worded in the language of the moment."""

import secrets
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from vecinos import language
from vecinos.checks.findings import Findings
from vecinos.display import Block
from vecinos.errors import Answer, VecinosError
from vecinos.model.fitted import FittedKNN
from vecinos.model_selection.evaluation import evaluate_held_out
from vecinos.notices import Notice
from vecinos.report.verdict import Verdict, about_the_model, judge, usual_voters
from vecinos.server.app.commands import Command
from vecinos.server.app.fields import Field, fields_of
from vecinos.server.app.files import File
from vecinos.server.app.settings import Format, Reading
from vecinos.text.assessment import assessment_blocks
from vecinos.update.updating import Update
from vecinos.workflows.predictions_page import PageTable
from vecinos.workflows.previewing import Preview


@dataclass(eq=False)
class Table:
    """The table to learn from. Its `findings` come a little later than the rest."""

    file: File
    reading: Reading
    preview: Preview
    notices: tuple[Notice, ...]
    findings: Findings | None = None

    @property
    def check(self) -> Command:
        return Command("check", (self.file,), self.reading.options())


class Summary(NamedTuple):
    verdict: Verdict | None  # A model that was not tuned has no held-out predictions.
    assessment: list[Block]
    method: str


@dataclass(frozen=True, eq=False)
class Origin:
    """A model as it was trained by `command`, or else opened, before any rows were added.

    Models with equal `rows` give their training rows the same numbers.
    """

    file: File
    fitted: FittedKNN
    rows: object
    command: Command | None = None
    notices: tuple[Notice, ...] = ()
    _summaries: dict[str, Summary] = field(default_factory=dict, init=False)

    @property
    def summary(self) -> Summary:
        """The top of its report, in the current language."""
        model, tag = self.fitted, language.current().tag
        if tag not in self._summaries:
            self._summaries[tag] = Summary(
                judge(evaluate_held_out(model)) if model.cv_result else None,
                assessment_blocks(model),
                about_the_model(model, usual_voters(model)),
            )
        return self._summaries[tag]


class Addition(NamedTuple):
    command: Command
    update: Update
    notices: tuple[Notice, ...]


Pairs = frozenset[tuple[int, int]]


@dataclass(eq=False)
class Model:
    """`rejected` has the pairs of a query and a neighbour, for each `Queries.identity`."""

    file: File
    fitted: FittedKNN
    origin: Origin
    additions: tuple[Addition, ...] = ()
    is_saved: bool = False
    rejected: dict[object, Pairs] = field(default_factory=dict)

    @cached_property
    def fields(self) -> list[Field]:
        return fields_of(self.fitted)

    @property
    def commands(self) -> list[Command]:
        """Those that made it."""
        return [*filter(None, [self.origin.command]), *(one.command for one in self.additions)]

    def take_rejections(self, other: "Model") -> None:
        """Carry over another model's rejections, of the rows that both have."""
        if other.origin.rows == self.origin.rows:
            last = min(one.fitted.dataset.n_rows_given for one in (self, other))
            self.rejected = {
                identity: frozenset(pair for pair in pairs if pair[1] <= last)
                for identity, pairs in other.rejected.items()
            }


class Trial(NamedTuple):
    """Other values for one row, which are only tried: no download has them."""

    values: Mapping[str, Any] = {}
    holds_neighbors: bool = False


@dataclass(frozen=True, eq=False)
class Queries:
    """Rows to predict, as they were read for the model whose file has the key `model`."""

    file: File
    format: Format
    model: str
    table: PageTable
    notices: tuple[Notice, ...]
    usual_coverage: float | None  # None if the model has classes, or too few rows for intervals.
    trials: dict[int, Trial] = field(default_factory=dict)

    @property
    def identity(self) -> object:
        return self.file.digest, self.format.sheet, self.format.header, self.format.skip_rows

    @property
    def key(self) -> str:
        return f"{self.model}-{self.file.key}-{hash(self.format):x}"


class Outcome(NamedTuple):
    """What a job on the table alone found."""

    command: Command
    value: Any
    notices: tuple[Notice, ...]


@dataclass(frozen=True, eq=False)
class Problem:
    """A job that failed or, with no `error`, was cancelled.

    `retry` runs it again with more options, of which it takes those named in `options`. If it
    failed to read a file, `format` says how it tried, and `role` what the file was given for.
    """

    title: str
    error: VecinosError | None = None
    retry: Callable[[Mapping[str, Any]], None] | None = None
    options: set[str] = field(default_factory=set)
    format: Format | None = None
    role: str | None = None
    key: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def answers(self) -> list[Answer]:
        given = self.error.answers if self.error else ()
        return [answer for answer in given if answer.options.keys() <= self.options]

    @property
    def columns(self) -> list[str]:
        """The columns that could be left out to settle it."""
        return getattr(self.error, "columns", []) if "drop" in self.options else []
