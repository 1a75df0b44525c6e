"""Which role each of a file's columns has in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from vecinos.data.columns import ColumnType
from vecinos.data.limits import LOCATION, limits_named, means_the_place
from vecinos.errors import VecinosError, option_name
from vecinos.io.readers import Source
from vecinos.phrase import N_

_ROLES = {"target": N_("the target"), "row weight": N_("the row weight"), "group": N_("the group")}


@dataclass(frozen=True)
class Columns:
    """The jobs of a file's columns. A name may differ from the file's in letter case and spaces.

    In place of a name, give a position from "1", or "last".

    Parameters
    ----------
    features, drop : list of str
        The only predictors, or those to leave out. "a,b" is two, unless a column has that name.
    types : dict, or list of pairs
        A name to "numeric", "nominal", "binary", "identifier", or a list of ordered levels.
    weights : dict
        A name to a number that multiplies that column's term in the distance.
    sample_weight, group : str, optional
        The columns of the rows' weights, and of their groups. Neither is a predictor.
    time : str, optional
        The column by which later rows are predicted from earlier ones.
    same : list of str
        Only rows that share these columns' values are neighbours.
    earlier : str, optional
        Only rows with a lower value in this column are neighbours.
    within : dict
        A name, or "location", to how far a neighbour's value may be from the query's.
    location : pair of str, optional
        The columns of the latitude and the longitude. By default they are found by name.

    Examples
    --------
    >>> from vecinos import workflows
    >>> columns = workflows.Columns(features=["island", "year"], types={"year": "nominal"})
    >>> run = workflows.train("examples/penguins.csv", "species", columns=columns, cv=2)
    >>> [column.kind for column in run.model.schema.columns]
    ['nominal', 'nominal']
    """

    features: Sequence[str] = ()
    drop: Sequence[str] = ()
    types: Mapping[str, ColumnType] | Sequence[tuple[str, ColumnType]] = ()
    weights: Mapping[str, float] = field(default_factory=dict)
    sample_weight: str | None = None
    group: str | None = None
    time: str | None = None
    same: Sequence[str] = ()
    earlier: str | None = None
    location: Sequence[str] = ()
    within: Mapping[str, Any] = field(default_factory=dict)

    def names(self) -> list[str]:
        """List every column that is referred to, as the user spelled it."""
        jobs = filter(None, (self.sample_weight, self.group, self.time, self.earlier))
        given = [*self.features, *self.drop, *dict(self.types), *self.weights, *self.same, *jobs]
        given += [*_listed(self.location), *self.within]
        return [name for text in given for name in (text, *text.split(","))]

    def types_in(self, source: Source) -> dict[str, ColumnType]:
        types: dict[str, ColumnType] = {}
        for given, kind in self.types.items() if isinstance(self.types, Mapping) else self.types:
            for name in found_in(source, [given]):
                if types.setdefault(name, kind) != kind:
                    raise VecinosError(
                        "column {name!r} is given two types: {types} and {kind}",
                        name=name,
                        types=types[name],
                        kind=kind,
                    )
        return types

    def predictors_in(self, source: Source, reserved: Mapping[str, str]) -> list[str]:
        """List the predictors. `reserved` maps each column that has another role to that role."""
        chosen, dropped = found_in(source, self.features), found_in(source, self.drop)
        for name in set(chosen) & reserved.keys():
            raise VecinosError(
                "column {name!r} is {role}, so it cannot be in {option}",
                name=name,
                role=_ROLES[reserved[name]],
                option=option_name("features"),
            )
        identifiers = [name for name, kind in self.types_in(source).items() if kind == "identifier"]
        wanted = set(chosen + identifiers if chosen else source.names) - {*dropped, *reserved}
        for name, option in self._constraints_in(source).items():
            if name in dropped or name in reserved:
                if name in reserved:
                    raise VecinosError(
                        "column {name!r} is {role}, so it cannot be in {option}",
                        name=name,
                        role=_ROLES[reserved[name]],
                        option=option_name(option),
                    )
                raise VecinosError(
                    "column {name!r} is dropped, so it cannot be in {option}",
                    name=name,
                    option=option_name(option),
                )
            wanted.add(name)
        return [name for name in source.names if name in wanted]

    def read(
        self, source: Source, target: str | None = None
    ) -> tuple[pl.DataFrame, dict[str, Any]]:
        """Read the chosen columns and the `target`, for a job that fits no model.

        Return the table, and the options that give those columns' types and weights.
        """
        for job in ("sample_weight", "group", "time", "same", "earlier", "within", "location"):
            if getattr(self, job):
                raise VecinosError("{option} does not apply to this job", option=option_name(job))
        names = self.predictors_in(source, {} if target is None else {target: "target"})
        if not names:
            raise VecinosError("no column is left to work on")
        source.declare(types := self.types_in(source), target, is_strict=False)
        read = names if target is None else [*names, target]
        typed = read if target and types.get(target) in ("numeric", "nominal") else names
        return source.read(read), self.options_in(source, typed)

    def _constraints_in(self, source: Source) -> dict[str, str]:
        """Map each column that constrains the neighbours to the option that names it."""
        return dict.fromkeys(self._same_in(source), "same") | self.filters_in(source)

    def filters_in(self, source: Source) -> dict[str, str]:
        """Map the columns that are read even if they are no `features` to their options."""
        location = dict.fromkeys(found_in(source, _listed(self.location)), "location")
        limits = limits_named(self._within_in(source), [*location] or None, source.names)
        limited = {source.names[at]: "within" for limit in limits for at in limit.columns}
        return limited | location | ({source.find(self.earlier): "earlier"} if self.earlier else {})

    def _within_in(self, source: Source) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for given, limit in self.within.items():
            is_place = means_the_place(given.casefold(), limit, map(str.casefold, source.names))
            if (name := LOCATION if is_place else source.find(given)) in found:
                raise VecinosError(
                    "{within} limits {name!r} twice", within=option_name("within"), name=name
                )
            found[name] = limit
        return found

    def _same_in(self, source: Source) -> list[str]:
        return found_in(source, _listed(self.same))

    def options_in(self, source: Source, typed: Sequence[str]) -> dict[str, Any]:
        """Return these choices as an estimator's parameters, typing only the `typed` columns."""
        weights = {source.find(name): weight for name, weight in self.weights.items()}
        if features := found_in(source, self.features):
            only_filters = (name for name in self.filters_in(source) if name not in features)
            weights = dict.fromkeys(only_filters, 0.0) | weights
        options = {
            "column_types": {n: kind for n, kind in self.types_in(source).items() if n in typed},
            "column_weights": weights,
            "same": self._same_in(source),
            "earlier": self.earlier and source.find(self.earlier),
            "within": self._within_in(source),
            "location": found_in(source, _listed(self.location)),
        }
        return {name: value for name, value in options.items() if value}


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def found_in(source: Source, given: Sequence[str]) -> list[str]:
    """Find the file's columns that the user means, where "a,b" is two unless one has that name."""
    listed = [[text] if text in source.names else text.split(",") for text in given]
    return [
        source.find(n if n in source.names else n.strip())
        for names in listed
        for n in names
        if n.strip()
    ]
