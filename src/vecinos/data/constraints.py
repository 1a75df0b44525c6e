"""Who may be a neighbour: the columns that `same` and `earlier` name, and the rows' keys."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np

from vecinos.data.columns import by_position, declared_types, infer_column
from vecinos.data.columns.coordinates import refuse_blocks
from vecinos.data.columns.number_or_word import AmountOrWordColumn
from vecinos.data.dataset import Dataset
from vecinos.data.schema import Schema
from vecinos.data.training.raw import RawPartition
from vecinos.engine.search.constrained import Keys, SortedKeys
from vecinos.errors import VecinosError, listing, option_name, spelled
from vecinos.language import N_


@dataclass(frozen=True)
class Constraints:
    """The columns that `same` and `earlier` name, as positions among the table's columns."""

    same: tuple[int, ...] = ()
    earlier: int | None = None

    @classmethod
    def named(cls, same: Any, earlier: Any, names: list[str]) -> "Constraints":
        """Return the constraints that the user gave, by the columns' names or positions."""
        shared, times = _positions("same", same, names), _positions("earlier", earlier, names)
        if len(times) > 1:
            raise VecinosError(f"{option_name('earlier')} takes one column; got {earlier!r}")
        if set(times) & set(shared):
            raise VecinosError(
                f"column {names[times[0]]!r} cannot be both the same and earlier; choose one"
            )
        return cls(shared, times[0] if times else None)

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def columns(self) -> list[int]:
        return [*self.same] if self.earlier is None else [*self.same, self.earlier]

    def check(self, schema: Schema) -> None:
        for at in self.columns:
            column, option = schema.columns[at], "earlier" if at == self.earlier else "same"
            refuse_blocks([column], option_name(option))
            about = f"{option_name(option)} names {column.name!r}, which"
            if column.is_empty or (column.measured_as == "nominal" and not column.levels):
                raise VecinosError(f"{about} is blank in every row")
            if column.is_identifier:
                kind = "numeric" if at == self.earlier else "nominal"
                advice = spelled(f"declare it {kind!r} in column_types", f"pass it to --{kind}")
                raise VecinosError(f"{about} is an identifier; {advice}")
            if at == self.earlier and column.measured_as == "nominal":
                raise VecinosError(
                    f"{about} holds text with no order, such as {listing(column.levels[:1])}; "
                    "give dates, numbers or ordered levels"
                )

    def named_in(self, schema: Schema) -> dict[str, Any]:
        """Return the options `same` and `earlier`, with the columns by name."""
        names = schema.names
        earlier = None if self.earlier is None else names[self.earlier]
        return {"same": [names[at] for at in self.same], "earlier": earlier}

    def described(self, schema: Schema) -> str:
        return described(**self.named_in(schema))


def described(same: list[str], earlier: str | None) -> str:
    """Put constraints in words that complete "rows with ..."."""
    parts = [N_("the same {column!r}", column=name) for name in same]
    if earlier is not None:
        parts.append(N_("an earlier {column!r}", column=earlier))
    if not parts:
        return ""
    return reduce(lambda a, b: N_("{first} and {second}", first=a, second=b), parts)


def _positions(option: str, given: Any, names: list[str]) -> tuple[int, ...]:
    if given is None:
        return ()
    listed = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    wanted = [name if isinstance(name, int | np.integer) else str(name) for name in listed]
    return tuple(by_position(dict.fromkeys(wanted), names, option_name(option)))


def types_under(constraints: Constraints, column_types: Any, raw: RawPartition) -> Any:
    """Return the `column_types`, with a type for each constraint that looks like an identifier.

    As an identifier, its values would not be kept, and the rows that share one would be held out
    together, which would leave them no eligible neighbour.
    """
    if not constraints or not len(raw.frame):
        return column_types
    declared, types = declared_types(column_types, raw.frame.names, raw.target), {}
    for at in set(constraints.columns) - declared.keys():
        cells = raw.columns[at]
        if isinstance(column := infer_column(cells), AmountOrWordColumn):
            # A constraint takes one value for each cell, and a word has no place in time.
            types[cells.name] = "numeric" if at == constraints.earlier else "nominal"
        elif column.is_identifier or column.is_subject or column.is_sequence:
            is_number = at == constraints.earlier and cells.levels is None
            types[cells.name] = "numeric" if is_number else "nominal"
    return {**(column_types or {}), **types} if types else column_types


class KeyEncoder:
    """Turns the values of the constraints' columns into the `Keys` that a search matches on.

    Each combination of `same` values in the training rows gets a label. `keys` are those rows'.
    """

    def __init__(self, constraints: Constraints, dataset: Dataset) -> None:
        self.constraints = constraints
        # Each `same` column has its distinct values, and its combinations with the columns before.
        self._known: list[tuple[np.ndarray, np.ndarray]] = []
        labels = np.zeros(len(dataset), np.int64)
        for cells in map(dataset.column, constraints.same):
            values = np.unique(cells[~np.isnan(cells)])
            pairs = _paired(labels, values, cells)
            self._known.append((values, np.unique(pairs[pairs >= 0])))
            labels = _places(self._known[-1][1], pairs)
        earlier = constraints.earlier
        self.keys = Keys(labels, None if earlier is None else dataset.column(earlier))

    def encode(self, values: np.ndarray | None) -> Keys:
        """Return the keys of some queries, from their `Queries.constraint_values`."""
        assert values is not None
        columns, labels = values.T, np.zeros(len(values), np.int64)
        for (known, combinations), cells in zip(self._known, columns, strict=False):
            labels = _places(combinations, _paired(labels, known, cells))
        if self.constraints.earlier is None:
            return Keys(labels)
        # An ordered level that training never saw is infinity, but has no place in the order.
        return Keys(labels, np.where(np.isinf(columns[-1]), np.nan, columns[-1]))

    @cached_property
    def _sorted(self) -> SortedKeys:
        return SortedKeys(self.keys)

    def has_neighbors(self, values: np.ndarray | None) -> np.ndarray:
        """Return a mask of the queries whose keys match some training row."""
        return self._sorted.count(self.encode(values)) > 0


def _paired(labels: np.ndarray, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Combine each label with the code of a cell, giving -1 if either is unknown."""
    codes = _places(values, cells)
    return np.where((labels < 0) | (codes < 0), -1, labels * len(values) + codes)


def _places(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the positions of values in a sorted array, with -1 for one that it lacks."""
    places = np.searchsorted(known, wanted)
    return np.where(np.append(known, np.nan)[places] == wanted, places, -1)


def none_is_eligible(constraints: Constraints, schema: Schema) -> VecinosError:
    return VecinosError(
        f"no held-out row has a training row with {constraints.described(schema)}, so nothing can "
        "be scored; constrain by a column whose values more rows share"
    )
