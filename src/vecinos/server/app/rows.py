"""Predictions for the page's table and for an open row. They run in the server, to be quick."""

from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel

from vecinos.errors import VecinosError
from vecinos.report.predicted_rows import PredictedRows
from vecinos.report.predictions import script_data
from vecinos.server.app.actions import Stale, queries_of
from vecinos.server.app.fields import values_in
from vecinos.server.app.pages import render
from vecinos.server.app.state import Model, Pairs, Queries, Trial
from vecinos.server.app.workspace import Workspace
from vecinos.workflows import revising
from vecinos.workflows.predictions_page import PageTable

Json = dict[str, Any]


class RowRequest(BaseModel):
    """A row to show, after any change: a neighbour to `reject` or `restore`, or a new trial."""

    about: str
    row: int
    reject: int | None = None
    restore: int | None = None
    texts: dict[str, str | None] | None = None
    holds_neighbors: bool = False


@dataclass(frozen=True)
class _Moment:
    """What the workspace held when a request came, so that the work needs no lock."""

    model: Model
    queries: Queries
    rejected: Pairs
    top: int
    coverage: float | None
    trials: dict[int, Trial]

    @classmethod
    def of(cls, work: Workspace, about: str) -> "_Moment":
        with work.lock:
            model, queries = queries_of(work, about)
            return cls(
                model, queries, work.rejected, work.showing.top, work.coverage, {**queries.trials}
            )

    def predicted(self, table: PageTable, rejected: Pairs, top: int) -> PredictedRows:
        return revising.revised(self.model.fitted, table, rejected, top, self.coverage)


def table_data(work: Workspace, about: str) -> Json:
    """The table lists no neighbours, since a row asks for its own as it opens."""
    now = _Moment.of(work, about)
    data = script_data(now.predicted(now.queries.table, now.rejected, 1))
    return {"data": data, "rejected": [*now.rejected]}


def row_data(work: Workspace, asked: RowRequest) -> Json:
    """Make the change, if the model accepts it, and return the row as it then is."""
    now, row = _Moment.of(work, asked.about), asked.row
    model, table = now.model, now.queries.table
    named = [number for number in (asked.reject, asked.restore) if number is not None]
    if not 1 <= row <= len(table.cells) or not revising.has_rows(model.fitted, named).all():
        raise Stale
    table = table.take([row - 1])
    rejected = _changed(frozenset(pair for pair in now.rejected if pair[0] == row), asked)
    fields = [one for one in model.fields if one.name in table.cells]
    texts = {one.name: one.text(table.cells[0, one.name]) for one in fields}
    trial = now.trials.get(row, Trial())
    if asked.texts is not None:
        typed = {
            name: text for name, text in asked.texts.items() if (text or "") != texts.get(name)
        }
        trial = Trial(values_in(fields, typed), asked.holds_neighbors)
    values = {name: value for name, value in trial.values.items() if name in texts}

    shown = own = now.predicted(table, rejected, now.top)
    reply: Json = {"own": script_data(own), "tried": None, "rejected": [*rejected]}
    problem = None
    try:
        if values:
            tried = revising.with_values(
                model.fitted, table, rejected, own, values, trial.holds_neighbors
            )
            reply["tried"], shown = script_data(tried), tried
    except VecinosError as error:
        if asked.texts is not None:
            raise
        problem = error  # The row must still open, so that its trial can be corrected.
    _store(work, asked, trial)
    numbers = sorted(neighbor for _query, neighbor in rejected)
    reply["neighbors"] = revising.neighbor_numbers(shown)
    reply["panel"] = render(
        "row.html",
        row=row,
        fields=fields,
        own=texts,
        texts=texts
        | {one.name: one.text(values[one.name]) for one in fields if one.name in values},
        holds_neighbors=trial.holds_neighbors,
        rejected=list(zip(numbers, revising.neighbor_names(model.fitted, numbers), strict=True)),
        has_neighbors=bool(reply["neighbors"]),
        problem=problem,
    )
    return reply


def _changed(rejected: Pairs, asked: RowRequest) -> Pairs:
    added = [] if asked.reject is None else [(asked.row, asked.reject)]
    return frozenset(pair for pair in (*rejected, *added) if pair != (asked.row, asked.restore))


def _store(work: Workspace, asked: RowRequest, trial: Trial) -> None:
    with work.lock:
        model, queries = queries_of(work, asked.about)
        if (rejected := _changed(work.rejected, asked)) != work.rejected:
            model.rejected[queries.identity] = rejected
            work.changed()
        if asked.texts is not None:
            queries.trials[asked.row] = trial
