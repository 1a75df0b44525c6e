"""One partition of a training table, as the user gave it and before its columns are typed.

On a cluster, each partition counts its columns' distinct values, and the counts are then merged.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from vecinos.data.columns import ColumnType, declared_types
from vecinos.data.columns.coordinates import refuse_blocks
from vecinos.data.columns.identifier import may_be_identifier
from vecinos.data.columns.number_or_word import still_numbers
from vecinos.data.columns.vector import VectorColumn
from vecinos.data.dataset import Dataset, Groups
from vecinos.data.encoding import Encoder, is_missing, positions_in
from vecinos.data.schema import FileFormat, Schema, Target
from vecinos.data.tables.cells import CONTENTS, Cells
from vecinos.data.tables.frames import as_frame
from vecinos.data.tables.spelling import Level
from vecinos.data.tables.units import unit_of
from vecinos.data.targets import (
    as_numbers,
    as_times,
    check_length,
    class_codes,
    column_cells,
    number_column,
    read_weights,
)
from vecinos.data.training.format_cache import remembered_format
from vecinos.engine.distances.statistics import zero_or_one_columns
from vecinos.engine.points import storage_type
from vecinos.errors import VecinosError, listing, row_name, spelled, suggestion
from vecinos.phrase import N_, join

# Of four distinct numbers, at least one is neither 0, 1 nor blank, so the column is not binary.
_ENOUGH_TO_TYPE = 4
# This is far above the limit on classes. It only keeps a target of measurements, which will be
# refused, from being gathered whole.
_MOST_LABELS = 100_000
_ROWS_FOR_SCREENING = 64


class Contents(NamedTuple):
    """What a partition holds in the rows that are kept, which is enough to type the columns."""

    place: str
    named: bool
    n_rows: int
    n_kept: int
    n_unlabelled: int
    any_weight: bool  # Some row has a weight above zero.
    columns: dict[str, Cells]
    target: Target | None  # Only its name and how it is written are known so far.
    labels: Cells | None
    n_labels_given: int  # This counts the classes in rows of weight zero too.
    negative_targets: set[float]  # Each partition gives its lowest two, to screen for a code.
    groups: Cells | None

    @classmethod
    def merged(cls, parts: Sequence["Contents"]) -> "Contents":
        """Return the contents of the whole table, by adding up its partitions' counts."""
        # A table in memory is one partition, which gives its columns whole and uncounted.
        if next(iter(parts[0].columns.values())).counts is None:
            return parts[0]
        starts = accumulate((part.n_rows for part in parts), initial=0)
        kept = {start: part for start, part in zip(starts, parts, strict=False) if part.n_kept}
        first, *others = kept.values()
        for other in others:
            check_names(list(first.columns), first.place, list(other.columns), other.place)
        target = first.target and _merged_target(list(kept.values()))

        def added(pieces: list[Any]) -> Cells:
            return _merge_counts(pieces, list(kept), [part.place for part in kept.values()])

        return first._replace(
            n_rows=sum(part.n_rows for part in parts),
            n_kept=sum(part.n_kept for part in parts),
            n_unlabelled=sum(part.n_unlabelled for part in parts),
            any_weight=any(part.any_weight for part in parts),
            target=target,
            columns={n: added([part.columns[n] for part in kept.values()]) for n in first.columns},
            labels=first.labels and added([part.labels for part in kept.values()]),
            n_labels_given=max(part.n_labels_given for part in parts),
            negative_targets=set().union(*(part.negative_targets for part in parts)),
            groups=first.groups and added([part.groups for part in kept.values()]),
        )


class RawPartition:
    """The predictors of some training rows, with their target, weights, groups and times.

    `groups` and `time` are each a predictor's name, or a column of their own. `place` is what a
    message calls the partition. The rows in the mask `set_aside` keep their numbers, and are not
    used.
    """

    def __init__(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        time: Any = None,
        *,
        has_classes: bool = False,
        place: str = "",
        set_aside: np.ndarray | None = None,
    ) -> None:
        self.set_aside = set_aside
        self.target: Target | None = None
        self.labels = self.numbers = None
        self._target_cells: list[Cells] = []
        if y is not None:
            name, cells = column_cells(y, "y")
            self.target, self._target_cells = Target(name), [replace(cells, name=name or "")]
            if set_aside is not None:
                cells = cells.blanked(set_aside)
            if has_classes:
                self.labels = cells
            else:
                column = number_column(cells)
                style = column.styled_as(cells).style
                self.target = Target(
                    name, symbol=column.symbol, notation=column.notation, style=style
                )
                self.numbers = as_numbers(cells, column)
        self.frame, self.place = as_frame(X), place
        rows = len(self.frame)
        if not self.frame.names:
            shape = N_(
                "0 feature(s) (shape=({rows}, 0)) while a minimum of 1 is required.", rows=rows
            )
            raise VecinosError(
                join(": ", [N_("the table has no predictor columns"), spelled(shape, "")])
            )
        if self.target:
            check_length(self.target.called, len(cells.data), rows)
        self.weights = None if sample_weight is None else read_weights(sample_weight, rows)
        self.groups = None if groups is None else self._role_cells(groups, "groups")
        self.time = None if time is None else as_times(self._role_cells(time, "time"))

    def _role_cells(self, column: Any, role: str) -> Cells:
        names = self.frame.names
        if not isinstance(column, str):
            cells = column_cells(column, role)[1]
            check_length(role, len(cells.data), len(self.frame))
            return cells
        if column not in names:
            raise VecinosError(
                "{role} names {column!r}, which is no column; {advice}",
                role=role,
                column=column,
                advice=suggestion(column, names),
            )
        return self.columns[names.index(column)]

    @cached_property
    def columns(self) -> list[Cells]:
        columns, table = (
            list(map(self.frame.cells, range(len(self.frame.names)))),
            self.frame.numbers,
        )
        if (
            table is not None
            and table.flags.c_contiguous
            and table.dtype == storage_type(table.dtype)
        ):
            for at in np.flatnonzero(zero_or_one_columns(table)).tolist():
                columns[at].is_zero_or_one = True
        return columns

    def offered(self, position: int) -> Cells:
        """Return a column's cells, without those that are set aside."""
        cells = self.columns[position]
        return cells if self.set_aside is None else cells.take(np.flatnonzero(~self.set_aside))

    def remembered_format(self) -> FileFormat | None:
        """Return the format of the file that `read_table` read these rows from, if it did."""
        return remembered_format([*self.columns, *self._target_cells]) if self.frame.named else None

    @property
    def _n_set_aside(self) -> int:
        return 0 if self.set_aside is None else int(self.set_aside.sum())

    def _unlabelled(self, missing_code: float | None) -> np.ndarray:
        if self.numbers is not None:
            return is_missing(self.numbers, missing_code)
        return np.zeros(len(self.frame), bool) if self.labels is None else self.labels.blank

    def _kept(self, missing_code: float | None) -> np.ndarray:
        """Return the rows that have a target and a weight above zero. No other row is used."""
        labelled = ~self._unlabelled(missing_code)
        return np.flatnonzero(labelled if self.weights is None else labelled & (self.weights > 0))

    def contents(self, *, column_types: Any, missing_code: float | None, counted: bool) -> Contents:
        """Summarise the kept rows.

        With `counted`, each column comes as its distinct values and their counts, which are cheaper
        to send from a worker.
        """
        kept = self._kept(missing_code)

        def part_of(cells: Cells, most: int | None = None) -> Cells:
            if counted:
                return _count_values(cells, kept, most)
            return cells if len(kept) == len(cells.data) else cells.take(kept)

        if self.groups is not None and (blank := self.groups.blank[kept]).any():
            row = row_name(int(kept[blank.argmax()]))
            raise VecinosError(
                "{name!r} is blank in {row}; every row needs a group",
                name=self.groups.name,
                row=row,
            )
        columns, names = list(self.columns), self.frame.names
        limits: list[int | None] = [None] * len(columns)
        declared = declared_types(column_types, names, self.target) if len(kept) else {}
        for at, cells in enumerate(columns) if counted and len(kept) else ():
            columns[at], limits[at] = _for_counting(cells, declared.get(at))
        parts = list(map(part_of, columns, limits))
        for at, cells in enumerate(columns) if 0 < len(kept) < len(self.frame) else ():
            parts[at] = parts[at] if at in declared else still_numbers(parts[at], cells)
        numbers = self.numbers
        return Contents(
            self.place,
            self.frame.named,
            len(self.frame),
            len(kept),
            int(self._unlabelled(missing_code).sum()) - self._n_set_aside,
            self.weights is None or bool(self.weights.any()),
            dict(zip(names, parts, strict=True)),
            self.target,
            None if self.labels is None else part_of(self.labels, _MOST_LABELS),
            0 if self.labels is None else len(self.labels.coded[1]),
            set() if numbers is None else set(np.unique(numbers[numbers < 0])[:2].tolist()),
            None if self.groups is None else part_of(self.groups.as_levels()),
        )

    def target_numbers(self) -> np.ndarray:
        assert self.numbers is not None
        return self.numbers

    def encoded(
        self,
        *,
        schema: Schema,
        group_levels: list[Level] | None,
        first_row: int,
        n_kept: int,
        n_rows_given: int,
        threads: int,
    ) -> Dataset:
        """Encode the kept rows. `first_row` is this partition's place in the whole table."""
        kept = self._kept(schema.target.missing_code if schema.target else None)
        if len(kept) != n_kept:
            raise VecinosError("its rows differ each time it is computed; persist the table first")
        rows = slice(None) if len(kept) == len(self.frame) else kept
        positions = positions_in(self.frame, schema.columns)
        values = Encoder(schema.columns).table(
            self.frame, positions, cells=self.columns, narrow=True, threads=threads
        )
        y = np.zeros(len(values)) if self.numbers is None else self.numbers
        if self.labels is not None:
            y = class_codes(self.labels, schema.y.labels or ())
        groups = None
        if self.groups is not None:
            codes = class_codes(self.groups, group_levels or ())[rows].astype(np.int64)
            groups = Groups(codes, "given")
        weights, time = (None if a is None else a[rows] for a in (self.weights, self.time))
        places = kept + first_row
        return Dataset(schema, values[rows], places, n_rows_given, y[rows], weights, groups, time)


def _for_counting(cells: Cells, declared: ColumnType | None) -> tuple[Cells, int | None]:
    """Return the cells to count, and how many values are enough to type them, or None for all."""
    if cells.type == "vector":
        refuse_blocks([VectorColumn(cells.name)], N_("a model on a cluster"))
    if declared is None:
        needs_all = cells.levels is not None or may_be_identifier(cells)
    else:
        needs_all = not (isinstance(declared, str) and declared == "numeric")
        if isinstance(declared, str) and declared == "nominal":
            # As numbers, long codes would lose digits when joined with another partition's blanks.
            cells = cells.as_levels()
    return cells, None if needs_all else _ENOUGH_TO_TYPE


def _count_values(cells: Cells, rows: np.ndarray, most: int | None = None) -> Cells:
    """Return the distinct values in `rows`, each with its count and its first row.

    With `most`, any that many of the values are enough.
    """
    if most and len(np.unique(cells.data[rows[:_ROWS_FOR_SCREENING]])) >= most:
        rows = rows[:_ROWS_FOR_SCREENING]
    _, first, counts = np.unique(cells.data[rows], return_index=True, return_counts=True)
    return replace(cells.take(rows[first[:most]]), counts=counts[:most])


def _merge_counts(columns: Sequence[Cells], starts: Sequence[int], places: Sequence[str]) -> Cells:
    """Add up a column's counts over the partitions, which begin at the rows in `starts`."""
    # A partition in which the column is all blank says nothing of its type.
    filled = [at for at, cells in enumerate(columns) if not cells.blank.all()] or [0]
    first = columns[filled[0]]
    for at in filled[1:]:
        _check_alike(first, places[filled[0]], columns[at], places[at])
    levels: dict[Level, int] = {}
    pieces, rows, counts = [], [], []
    for at, (cells, start) in enumerate(zip(columns, starts, strict=True)):
        assert cells.rows is not None and cells.counts is not None
        rows.append(cells.rows + start)
        counts.append(cells.counts)
        if at not in filled:
            pieces.append(np.full(len(cells.data), np.nan if first.levels is None else -1))
        elif cells.levels is None:
            pieces.append(cells.data)
        else:
            codes = [levels.setdefault(level, len(levels)) for level in cells.levels]
            pieces.append(np.array([*codes, -1])[cells.data])
    data, where, inverse = np.unique(np.concatenate(pieces), return_index=True, return_inverse=True)
    are_whole = all(columns[at].whole or columns[at].data.dtype.kind in "iu" for at in filled)
    return replace(
        first,
        data=data,
        levels=None if first.levels is None else list(levels),
        whole=are_whole and data.dtype.kind == "f",
        rows=np.concatenate(rows)[where],
        exact=None,
        counts=np.bincount(inverse, np.concatenate(counts)).astype(np.int64),
    )


def _merged_target(parts: Sequence[Contents]) -> Target:
    """Each partition reads its own targets, so they must agree on the unit and the decimal mark."""
    targets = [part.target for part in parts if part.target]
    symbols = {unit_of(target.symbol): target.symbol for target in targets if target.symbol}
    marks = {target.notation for target in targets} - {None}
    if len(symbols) > 1 or (marks - {"."} and len({one.notation for one in targets}) > 1):
        found = (
            N_("the units {values}", values=listing(symbols.values()))
            if len(symbols) > 1
            else N_("decimal marks")
        )
        raise VecinosError(
            "the partitions' columns disagree: {target} is text with {found} that differ between "
            "them; convert it to numbers in one unit",
            target=targets[0].called,
            found=found,
        )
    symbol, mark = next(iter(symbols.values()), None), next(iter(marks), None)
    return replace(targets[0], symbol=symbol, notation=mark)


def _check_alike(first: Cells, first_place: str, other: Cells, other_place: str) -> None:
    holds = [CONTENTS[cells.type] for cells in (first, other)]
    if first.type == other.type == "ordered" and first.levels != other.levels:
        holds = [
            N_("the ordered levels {values}", values=listing(cells.levels or ()))
            for cells in (first, other)
        ]
    elif holds[0] == holds[1]:
        return
    raise VecinosError(
        "the partitions' columns disagree: {name!r} holds {first} in {first_place}, and {other} "
        "in {other_place}; give it one type throughout",
        name=first.name,
        first=holds[0],
        first_place=first_place,
        other=holds[1],
        other_place=other_place,
    )


def check_names(first: list[str], first_place: str, other: list[str], other_place: str) -> None:
    """Refuse two partitions that do not have the same columns."""
    sides = [(first, first_place), (other, other_place)]
    for (names, place), (others, lacking) in (sides, sides[::-1]):
        if missing := sorted(set(names) - set(others)):
            raise VecinosError(
                "the partitions' columns disagree: {place} has {values}, and {lacking} does not",
                place=place,
                values=listing(missing),
                lacking=lacking,
            )
