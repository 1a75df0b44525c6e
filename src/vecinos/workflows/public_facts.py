"""What a model may tell anyone who can query it: its columns, and nothing of any one row."""

from typing import Any, Literal

import numpy as np
from msgspec import Struct

from vecinos.data.columns.base import Column
from vecinos.data.tables.spelling import Level
from vecinos.model.fitted import FittedKNN

LEAST_ROWS_OF_A_LEVEL, MOST_LEVELS = 10, 50
JsonType = Literal["number", "boolean", "date", "duration", "label", "text", "vector"]


class ColumnFacts(Struct):
    name: str
    kind: str
    type: JsonType
    optional: bool  # It is an id, or it never varied in training.
    unit: str | None
    levels: list[Level]  # only the common ones
    example: Any


class ModelFacts(Struct):
    task: Literal["classification", "regression", "search"]
    target: str | None
    classes: list[Level]  # only the common ones
    n_rows: int
    n_neighbors: int
    metric: str
    columns: list[ColumnFacts]

    @property
    def example(self) -> dict[str, Any]:
        return {column.name: column.example for column in self.columns}


def facts_of(model: FittedKNN) -> ModelFacts:
    schema, target, parameters = model.schema, model.schema.target, model.parameters
    classes = []
    if target and target.has_classes:
        labels, common = target.classes.tolist(), _common(model.dataset.y)
        classes = [labels[at] for at in target.shown if at in common]
    read, identifier = list(parameters.input_columns), model.reader.identifier
    if identifier:  # It tells which rows training knew, and those may have their own setting.
        read.insert(0, schema.names.index(identifier.name))
    return ModelFacts(
        task="search" if not target else "classification" if target.has_classes else "regression",
        target=target.name if target else None,
        classes=classes,
        n_rows=model.n_rows,
        n_neighbors=parameters.n_neighbors,
        metric=parameters.metric,
        columns=[_column_facts(model, at, schema.columns[at]) for at in read],
    )


def _column_facts(model: FittedKNN, at: int, column: Column) -> ColumnFacts:
    json_type, levels, example = _json_type(column), [], None
    names_rows = column.is_subject or column.is_identifier or column.holds_phrases
    groups_rows = model.groups is not None and model.groups.column == column.name
    if json_type in ("label", "boolean") and not (names_rows or groups_rows):
        codes, known = model.dataset.decoded_column(at).coded
        common = _common(codes)
        levels, example = [known[n] for n in sorted(common)], known[common[0]] if common else None
    elif json_type in ("number", "date"):
        values = model.dataset.column(at).reshape(model.n_rows, -1)[:, 0].astype(float)
        if len(values := values[np.isfinite(values)]) >= LEAST_ROWS_OF_A_LEVEL:
            # The median is rounded, so that it is no row's own cell but by chance.
            middle = float(np.median(values))
            number = float(f"{middle:.2g}")
            month = np.datetime64(int(middle), "D").astype("M8[M]") if column.is_date else None
            example = (
                f"{month}-01" if column.is_date else int(number) if number % 1 == 0 else number
            )
    return ColumnFacts(
        name=column.name,
        kind=column.kind,
        type=json_type,
        optional=column.is_identifier or column.name in model.reader.optional,
        unit=column.symbol or None,
        levels=levels,
        example=example,
    )


def _json_type(column: Column) -> JsonType:
    if column.is_text or column.is_vector:
        return "text" if column.is_text else "vector"
    expected = column.expected.type
    if expected == "number":
        return "label" if column.kind == "binary" else "number"
    return expected if expected in ("boolean", "date", "duration") else "label"


def _common(codes: np.ndarray) -> list[int]:
    """List the codes that many rows have, the commonest first. -1 stands for a blank."""
    counts = np.bincount(codes[codes >= 0].astype(np.intp))
    commonest = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
    return commonest[counts[commonest] >= LEAST_ROWS_OF_A_LEVEL].tolist()
