"""The first pass over the partitions: which rows count, and what the columns and classes are."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from vecinos.dask.counting import count_values, is_blank, merge_counts
from vecinos.dask.tasks import placed
from vecinos.errors import VecinosError, listing, spelled
from vecinos.features.cells import Cells
from vecinos.features.frames import incoming
from vecinos.features.inference import (
    ColumnType,
    CountedCells,
    by_position,
    describe,
    may_be_identifier,
)
from vecinos.features.target import Target, column_cells, read_labels, read_numbers
from vecinos.features.training import check_length, read_weights
from vecinos.schema.columns import Column

_ENOUGH_TO_TYPE = 4  # of so many values one is neither 0, 1 nor blank
_MOST_LABELS = 100_000  # far over the limit on classes: a measurement is refused, not gathered


class Piece:
    """One partition of the training table, with its target and weights."""

    def __init__(self, table: Any, y: Any, weights: Any, classifies: bool) -> None:
        self.table = incoming(table)
        self.target_name, self.labels, self.label_dtype = column_cells(y, "y")
        check_length("the target", len(self.labels.data), len(self.table))
        self.numbers = None if classifies else read_numbers(y).values
        blank = is_blank(self.labels) if self.numbers is None else np.isnan(self.numbers)
        self.weights = None
        if weights is not None:
            self.weights = read_numbers(weights, "sample_weight").values
            check_length("sample_weight", len(self.weights), len(self.table))
            if self.weights.any():  # they may well be all zero in one partition
                read_weights(weights, len(self.table))
        self.unlabelled = int(blank.sum())
        self.kept = np.flatnonzero(~blank if self.weights is None else ~blank & (self.weights > 0))


@dataclass(frozen=True)
class Survey:
    """What one partition holds."""

    place: str
    named: bool
    rows_given: int
    rows_kept: int
    unlabelled: int
    columns: dict[str, CountedCells]
    target_name: str | None
    labels: CountedCells | None
    label_dtype: np.dtype | None


@dataclass(frozen=True)
class Layout:
    """What all partitions hold."""

    columns: tuple[Column, ...]
    named: bool
    target: Target  # with no rows
    rows_given: list[int]  # for each partition
    rows_kept: list[int]
    unlabelled: int


def declared_types(column_types: Any, names: list[str]) -> dict[int, ColumnType]:
    return by_position(column_types, names, spelled("column_types", "a type option"))


def survey(
    table: Any, y: Any, weights: Any, *, place: str, classifies: bool, column_types: Any
) -> Survey:
    with placed(place):
        piece = Piece(table, y, weights, classifies)
        names, columns = piece.table.names, {}
        declared = declared_types(column_types, names) if len(piece.kept) else {}
        for at, name in enumerate(names):
            cells = piece.table.cells(at)
            most = None if _every_value_counts(cells, declared.get(at)) else _ENOUGH_TO_TYPE
            columns[name] = count_values(cells, piece.kept, most)
    return Survey(
        place,
        piece.table.named,
        len(piece.table),
        len(piece.kept),
        piece.unlabelled,
        columns,
        piece.target_name,
        count_values(piece.labels, piece.kept, _MOST_LABELS) if classifies else None,
        piece.label_dtype,
    )


def _every_value_counts(cells: Cells, declared: ColumnType | None) -> bool:
    if declared is None:
        return cells.levels is not None or may_be_identifier(cells)
    return not (isinstance(declared, str) and declared in ("numeric", "identifier"))


def lay_out(surveys: Sequence[Survey], *, column_types: Mapping[Any, ColumnType] | None) -> Layout:
    given, kept = [s.rows_given for s in surveys], [s.rows_kept for s in surveys]
    if not any(given):
        raise VecinosError("the table is empty: it has no rows to learn from")
    if not any(kept):
        raise VecinosError("no row has both a value for the target and a weight above zero")
    starts = np.cumsum([0, *given])[np.flatnonzero(kept)].tolist()
    filled = [s for s in surveys if s.rows_kept]
    first, places = filled[0], [s.place for s in filled]
    for other in filled[1:]:
        check_names(list(first.columns), first.place, list(other.columns), other.place)
    declared, columns = declared_types(column_types, list(first.columns)), []
    for at, name in enumerate(first.columns):
        cells = merge_counts([s.columns[name] for s in filled], starts, places)
        column = describe(cells, declared.get(at), first.named)
        # An identifier has a level for each row. One is kept, which tells readers its type.
        columns.append(
            replace(column, levels=column.levels[:1]) if column.kind == "identifier" else column
        )
    target = Target(first.target_name, np.empty(0))
    if labels := [s.labels for s in filled if s.labels is not None]:
        target = _classes(first, merge_counts(labels, starts, places))
    unlabelled = sum(s.unlabelled for s in surveys)
    return Layout(tuple(columns), first.named, target, given, kept, unlabelled)


def check_names(first: list[str], first_place: str, other: list[str], other_place: str) -> None:
    sides = [(first, first_place), (other, other_place)]
    for (names, place), (others, lacking) in (sides, sides[::-1]):
        if missing := sorted(set(names) - set(others)):
            raise VecinosError(
                f"the partitions' columns disagree: {place} has {listing(missing)}, and {lacking} "
                "does not"
            )


def _classes(first: Survey, counted: CountedCells) -> Target:
    """Sorted, typed and checked by the local reader, from a few rows of each."""
    if counted.source in ("number", "boolean"):
        exact_type = bool if counted.source == "boolean" else np.int64 if counted.whole else None
        labels = np.asarray(counted.data, exact_type)
    else:
        codes, levels = counted.coded()
        labels = np.array(levels, object)[codes]
    rows = np.repeat(labels, np.minimum(counted.counts, 3))
    target = read_labels(pd.Series(rows, name=first.target_name, dtype=rows.dtype))
    if len(target.labels or ()) < 2:
        raise VecinosError(
            f"{target.called} has only one class in all partitions, {listing(target.labels or ())}"
        )
    is_text_array = first.label_dtype is not None and first.label_dtype.kind == "U"
    return replace(target, values=target.values[:0], dtype="str" if is_text_array else target.dtype)
