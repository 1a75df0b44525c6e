"""Which job each of a file's columns has in training."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from vecinos.data.inference import ColumnType
from vecinos.errors import VecinosError, option_name
from vecinos.io.readers import Source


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

    def names(self) -> list[str]:
        """Every column that is referred to, as it was given."""
        jobs = filter(None, (self.sample_weight, self.group, self.time))
        given = [*self.features, *self.drop, *dict(self.types), *self.weights, *jobs]
        return [name for text in given for name in (text, *text.split(","))]

    def types_in(self, source: Source) -> dict[str, ColumnType]:
        types: dict[str, ColumnType] = {}
        for given, kind in self.types.items() if isinstance(self.types, Mapping) else self.types:
            for name in _found(source, [given]):
                if types.setdefault(name, kind) != kind:
                    raise VecinosError(
                        f"column {name!r} is given two types: {types[name]} and {kind}"
                    )
        return types

    def predictors_in(self, source: Source, reserved: Mapping[str, str]) -> list[str]:
        """`reserved` maps the columns that have another job to what that is."""
        chosen, dropped = _found(source, self.features), _found(source, self.drop)
        for name in set(chosen) & reserved.keys():
            raise VecinosError(
                f"column {name!r} is the {reserved[name]}, "
                f"so it cannot be in {option_name('features')}"
            )
        identifiers = [name for name, kind in self.types_in(source).items() if kind == "identifier"]
        wanted = set(chosen + identifiers if chosen else source.names) - {*dropped, *reserved}
        return [name for name in source.names if name in wanted]

    def read(
        self, source: Source, target: str | None = None
    ) -> tuple[pl.DataFrame, dict[str, ColumnType], dict[str, float]]:
        """For a job that fits no model: the chosen columns and the `target`, their declared types,
        and their weights."""
        for job in ("sample_weight", "group", "time"):
            if getattr(self, job) is not None:
                raise VecinosError(f"{option_name(job)} only applies to training")
        names = self.predictors_in(source, {} if target is None else {target: "target"})
        if not names:
            raise VecinosError("no column is left to work on")
        types = self.types_in(source)
        source.declare(types)
        table = source.read(names if target is None else [*names, target])
        weights = {source.find(name): weight for name, weight in self.weights.items()}
        kept = {n: t for n, t in types.items() if n in names or (n, t) == (target, "numeric")}
        return table, kept, weights


def _found(source: Source, given: Sequence[str]) -> list[str]:
    listed = [[text] if text in source.names else text.split(",") for text in given]
    return [
        source.find(n if n in source.names else n.strip())
        for names in listed
        for n in names
        if n.strip()
    ]
