"""Who may be a neighbour: the columns that `same`, `earlier` and `within` name, and the keys."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from vecinos.data.choices import Choices, eligible_counts
from vecinos.data.columns import by_position, declared_types, infer_column
from vecinos.data.columns.coordinates import refuse_blocks
from vecinos.data.columns.number_or_word import AmountOrWordColumn
from vecinos.data.dataset import Dataset
from vecinos.data.limits import Limit, described_limit, limited, limits_named
from vecinos.data.places import Location, check_on_the_globe
from vecinos.data.schema import Schema
from vecinos.data.training.raw import RawPartition
from vecinos.engine.search.constrained import Keys
from vecinos.errors import VecinosError, listing, option_name, spelled
from vecinos.language import N_


@dataclass(frozen=True)
class Constraints:
    """What `same`, `earlier` and `within` ask, with the columns by their positions."""

    same: tuple[int, ...] = ()
    earlier: int | None = None
    within: tuple[Limit, ...] = ()

    @classmethod
    def named(
        cls, same: Any, earlier: Any, names: list[str], within: Any = None, location: Any = None
    ) -> "Constraints":
        """Return the constraints that the user gave, by the columns' names or positions."""
        shared, times = _positions("same", same, names), _positions("earlier", earlier, names)
        if len(times) > 1:
            raise VecinosError(
                "{earlier} takes one column; got {other_earlier!r}",
                earlier=option_name("earlier"),
                other_earlier=earlier,
            )
        if set(times) & set(shared):
            raise VecinosError(
                "column {name!r} cannot be both the same and earlier; choose one",
                name=names[times[0]],
            )
        limits = limits_named(within, location, names)
        for at in {at for limit in limits for at in limit.columns} & set(shared):
            raise VecinosError(
                "column {name!r} cannot be both the same and within a limit; choose one",
                name=names[at],
            )
        return cls(shared, times[0] if times else None, limits)

    def __bool__(self) -> bool:
        return bool(self.columns)

    @property
    def columns(self) -> list[int]:
        limited = (at for limit in self.within for at in limit.columns)
        earlier = [] if self.earlier is None else [self.earlier]
        return list(dict.fromkeys([*self.same, *earlier, *limited]))

    @property
    def location(self) -> Location | None:
        """The latitude and the longitude, if the location is limited."""
        places = (limit.columns for limit in self.within if limit.is_location)
        return next(((north, east) for north, east in places), None)

    def renumbered(self, moved: Callable[[Sequence[int]], Sequence[int]]) -> "Constraints":
        """Return the same constraints, given a function that says where some columns are now."""
        earlier = None if self.earlier is None else moved([self.earlier])[0]
        within = (replace(limit, columns=tuple(moved(limit.columns))) for limit in self.within)
        return Constraints(tuple(moved(self.same)), earlier, tuple(within))

    def check(self, schema: Schema) -> None:
        for at in self.columns:
            column = schema.columns[at]
            option = "same" if at in self.same else "earlier" if at == self.earlier else "within"
            refuse_blocks([column], option_name(option))
            flag = option_name(option)
            if column.is_empty or (column.measured_as == "nominal" and not column.levels):
                raise VecinosError(
                    "{option} names {name!r}, which is blank in every row",
                    option=flag,
                    name=column.name,
                )
            if column.is_identifier:
                kind = "nominal" if at in self.same else "numeric"
                advice = spelled(
                    N_("declare it {kind!r} in column_types", kind=kind),
                    N_("pass it to --{kind}", kind=kind),
                )
                raise VecinosError(
                    "{option} names {name!r}, which is an identifier; {advice}",
                    option=flag,
                    name=column.name,
                    advice=advice,
                )
            if at == self.earlier and column.measured_as == "nominal":
                raise VecinosError(
                    "{option} names {name!r}, which holds text with no order, such as {values}; "
                    "give dates, numbers or ordered levels",
                    option=flag,
                    name=column.name,
                    values=listing(column.levels[:1]),
                )
        for limit in self.within:
            limit.check(schema.columns[limit.columns[0]])

    def named_in(self, schema: Schema) -> dict[str, Any]:
        """Return the arguments of `described`, with the columns by name."""
        names = schema.names
        earlier = None if self.earlier is None else names[self.earlier]
        within = [[limit.name_in(names), limit.text] for limit in self.within]
        named = {"same": [names[at] for at in self.same], "earlier": earlier}
        return named | {"within": within} if within else named

    def described(self, schema: Schema) -> str:
        return described(**self.named_in(schema))


def described(same: list[str], earlier: str | None, within: Sequence[Any] = ()) -> str:
    """Put constraints in words that complete "rows with ..."."""
    parts = [N_("the same {column!r}", column=name) for name in same]
    if earlier is not None:
        parts.append(N_("an earlier {column!r}", column=earlier))
    parts += [described_limit(*limit) for limit in within]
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
        cells = raw.offered(at)
        if isinstance(column := infer_column(cells), AmountOrWordColumn):
            # A constraint takes one value for each cell, and a word has no place in time.
            types[cells.name] = "nominal" if at in constraints.same else "numeric"
        elif column.is_identifier or column.is_subject or column.is_sequence:
            is_number = at not in constraints.same and cells.levels is None
            types[cells.name] = "numeric" if is_number else "nominal"
    return {**(column_types or {}), **types} if types else column_types


class KeyEncoder:
    """Turns the values of the constraints' columns into the `Keys` that a search matches on.

    Each combination of `same` values in the training rows gets a label. `keys` are those rows'.
    """

    def __init__(self, constraints: Constraints, dataset: Dataset) -> None:
        self.constraints, self._schema = constraints, dataset.schema
        # Each `same` column has its distinct values, and its combinations with the columns before.
        self._known: list[tuple[np.ndarray, np.ndarray]] = []
        labels = np.zeros(len(dataset), np.int64)
        for cells in map(dataset.column, constraints.same):
            values = np.unique(cells[~np.isnan(cells)])
            pairs = _paired(labels, values, cells)
            self._known.append((values, np.unique(pairs[pairs >= 0])))
            labels = _places(self._known[-1][1], pairs)
        self.keys = self._keys(labels, {at: dataset.column(at) for at in constraints.columns})

    def _keys(self, labels: np.ndarray, cells: dict[int, np.ndarray]) -> Keys:
        earlier, limits = self.constraints.earlier, self.constraints.within
        # An ordered level that training never saw is infinity, but has no place in the order.
        times = (
            None if earlier is None else np.where(np.isinf(cells[earlier]), np.nan, cells[earlier])
        )
        return Keys(labels, times, limited(limits, self._schema.columns, cells) if limits else None)

    def check(self, values: np.ndarray) -> None:
        """Raise an error if a query's location is limited, and is off the globe."""
        if location := self.constraints.location:
            places = values[:, [*map(self.constraints.columns.index, location)]]
            check_on_the_globe(places, [self._schema.names[at] for at in location])

    def encode(self, values: np.ndarray | None) -> Keys:
        """Return the keys of some queries, from their `Queries.constraint_values`."""
        assert values is not None
        columns, labels = values.T, np.zeros(len(values), np.int64)
        for (known, combinations), cells in zip(self._known, columns, strict=False):
            labels = _places(combinations, _paired(labels, known, cells))
        return self._keys(labels, dict(zip(self.constraints.columns, columns, strict=True)))

    def has_neighbors(
        self, values: np.ndarray | None, choices: Choices | None = None
    ) -> np.ndarray:
        """Return a mask of the queries whose keys match some training row."""
        return (
            eligible_counts(self.keys, self.encode(values), choices, len(self.keys.labels), 1) > 0
        )


def _paired(labels: np.ndarray, values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Combine each label with the code of a cell, giving -1 if either is unknown."""
    codes = _places(values, cells)
    return np.where((labels < 0) | (codes < 0), -1, labels * len(values) + codes)


def _places(known: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Return the positions of values in a sorted array, with -1 for one that it lacks."""
    places = np.searchsorted(known, wanted)
    return np.where(np.append(known, np.nan)[places] == wanted, places, -1)


def none_is_eligible(constraints: Constraints, schema: Schema) -> VecinosError:
    advice = (
        N_("widen the limits")
        if constraints.within
        else N_("constrain by a column whose values more rows share")
    )
    return VecinosError(
        "no held-out row has a training row with {constraints}, so nothing can be scored; {advice}",
        constraints=constraints.described(schema),
        advice=advice,
    )
