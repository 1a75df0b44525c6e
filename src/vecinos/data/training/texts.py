"""Deciding which columns are free text, and embedding those for a model that learns nothing."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from vecinos.data.checks.quotes import quotes_target
from vecinos.data.columns.base import LEAST_ROWS, Column
from vecinos.data.columns.text import TextColumn
from vecinos.data.dataset import Dataset
from vecinos.data.embedding.embedding import Embedding
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.phrases import are_phrases
from vecinos.notices import Notice, record


def with_phrases_marked(columns: Sequence[Column], cells: Sequence[Cells]) -> list[Column]:
    """Mark the columns that hold phrases. If there is no other predictor, they become text."""
    marked = [
        replace(column, holds_phrases=True) if _holds_phrases(column, own) else column
        for column, own in zip(columns, cells, strict=True)
    ]
    if any(column.is_usable and not column.holds_phrases for column in marked):
        return marked
    pairs = zip(marked, cells, strict=True)
    return [TextColumn.declare(own) if column.holds_phrases else column for column, own in pairs]


def _holds_phrases(column: Column, cells: Cells) -> bool:
    """A few phrases that each recur, such as the answers to a question, are categories."""
    if column.declared or not (column.measured_as == "nominal" or column.is_identifier):
        return False
    levels = column.levels
    is_varied = len(levels) >= LEAST_ROWS or 2 * len(levels) > cells.n_filled
    return cells.levels is not None and is_varied and are_phrases(column.name, levels)


def report_texts(dataset: Dataset) -> None:
    """Give notice of the columns that are text unasked, and of any text that quotes the target."""
    columns, target = dataset.schema.columns, dataset.schema.target
    if unasked := tuple(
        column.name for column in columns if column.is_text and not column.declared
    ):
        record(Notice("only_text", "read_as", unasked))
    for at, column in enumerate(columns):
        if target and column.is_text and quotes_target(dataset, at):
            record(Notice("quotes_target", columns=(column.name,), details={"target": target.name}))


def report_phrases(kind: str, columns: Sequence[Column], **details: str | None) -> None:
    """Say that the words of some phrases are not used, and how to use them."""
    if names := tuple(column.name for column in columns):
        can_be_used = kind != "phrases_on_a_cluster"
        remedy = {"column_types": dict.fromkeys(names, "text")} if can_be_used else {}
        record(Notice(kind, "left_out", names, details=details, remedy=remedy))


def with_texts_sketched(dataset: Dataset) -> Dataset:
    changed: dict[int, tuple[Column, np.ndarray]] = {}
    for at, column in enumerate(dataset.schema.columns):
        if isinstance(column, TextColumn):
            embedded = replace(column, embedding=Embedding.sketching(column.texts))
            changed[at] = embedded, embedded.encode(column.decode(dataset.column(at)))
    return dataset.with_columns(changed)
