"""What the worker runs where a function of `workflows` returns too much, or too little."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import polars as pl

from vecinos import workflows
from vecinos.errors import VecinosError
from vecinos.io.writers import OutputColumn, table_writer
from vecinos.notices import Notice
from vecinos.update.updating import Update
from vecinos.workflows import previewing
from vecinos.workflows.opening import opened_model

_LINES_SHOWN = 20


def preview(data: str, **options: Any) -> previewing.Preview:
    """Add to a refusal the columns that it names, since leaving one out may settle it."""
    try:
        return previewing.preview(data, **options)
    except VecinosError as error:
        with suppress(VecinosError):
            names = previewing.column_names(data, reading=options.get("reading"))
            vars(error)["columns"] = [n for n in names if f"column {n!r}" in error.message]
        raise


def train(data: str, **options: Any) -> None:
    """The model comes back in its file."""
    workflows.train(data, **options)


def update(model: str, **options: Any) -> Update:
    return workflows.update(model, **options).update


def check_model(model: str) -> None:
    """Refuse a file that is no model, or one that cannot predict."""
    with opened_model(model, None, None):
        pass


def report(model: str, output: str, command: str | None, notices: Sequence[Notice]) -> None:
    """Write the report that training would have, without training again."""
    workflows.Reports(output, None, command).write(workflows.describe(model), None, None, notices)


def neighbors(data: str, **options: Any) -> tuple[int, list[OutputColumn]]:
    """Also return the first few lines, to show."""
    first: list[OutputColumn] = []

    class Copying:
        def __init__(self, written: Any) -> None:
            self.written, self.has_sheets = written, written.has_sheets

        def write(self, columns: Sequence[OutputColumn], sheet: str) -> None:
            if not first:
                count = min(_LINES_SHOWN, len(columns[0].values))
                first.extend(column.take(pl.int_range(count, eager=True)) for column in columns)
            self.written.write(columns, sheet)

    @contextmanager
    def writer(*arguments: Any) -> Iterator[Copying]:
        with table_writer(*arguments) as written:
            yield Copying(written)

    return workflows.neighbors(data, writer=writer, **options), first
