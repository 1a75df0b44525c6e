"""The rows behind a prediction."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.data.encoding import original
from vecinos.data.frames import as_frame
from vecinos.data.schema import Target
from vecinos.display import Shown
from vecinos.engine.distances.base import UNSEEN
from vecinos.engine.search.threads import slices
from vecinos.explain.gaps import distinct_rows, widest_gaps
from vecinos.explain.voter_batches import voter_batches
from vecinos.language import _, using_language
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN
from vecinos.model.voting.voters import Voters
from vecinos.uncertainty import far

if TYPE_CHECKING:
    import polars as pl

# For classes, an amount is a list in the order of `classes_`, and a voter's own value is 1 for
# its class and 0 for the others.
Amount = float | list[float]
_COLUMNS_NAMED = 3
_LINES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Voter:
    row: int  # in the table that `fit` was given
    identifier: Any  # its cell in the identifier, or else its label in a pandas index
    distance: float
    weight: float
    target: Any
    values: dict[str, Any]
    set_apart_by: list[str]  # the columns that add most to its distance, largest first
    adjustment: Amount | None = None  # under Auto, what the trend adds to its target

    def to_dict(self) -> dict[str, Any]:
        found = vars(self).copy()
        if self.adjustment is None:
            del found["adjustment"]
        return found


@dataclass(frozen=True, eq=False)
class _VoterTable:
    """The voters of all queries as arrays, since there may be millions."""

    voters: Voters  # whose rows are positions in `rows`
    rows: Dataset  # the training rows that vote
    first_row: int  # the number that the first of all training rows is shown with
    identifier: str | None
    names: Sequence[str]  # of the columns that count
    widest: np.ndarray  # for each voter, the columns that set it apart; -1 for none
    adjustments: np.ndarray | None
    _known: dict[int, dict[str, Any]] = field(default_factory=dict)  # a row votes many times

    def described(self, row: int) -> dict[str, Any]:
        """What a `Voter` says of its training row."""
        schema, y = self.rows.schema, self.rows.y.item(row)
        cells = zip(schema.columns, self.rows.values_at(row).tolist(), strict=True)
        values = {column.name: original(column, value) for column, value in cells}
        number, labels = self.rows.row_numbers.item(row), self.rows.row_names
        label = None if labels is None else labels.item(number)
        return {
            "row": number + self.first_row,
            "identifier": label if self.identifier is None else values[self.identifier],
            "target": schema.y.classes.item(y) if schema.y.has_classes else y,
            "values": values,
        }

    def named(self, columns: np.ndarray) -> list[str]:
        return [self.names[at] for at in columns.tolist() if at >= 0]

    def voter(self, line: int) -> Voter:
        row = self.voters.rows.item(line)
        known = self._known.get(row) or self._known.setdefault(row, self.described(row))
        return Voter(
            **known | {"values": known["values"].copy()},
            distance=self.voters.distances.item(line),
            weight=self.voters.weights.item(line),
            set_apart_by=self.named(self.widest[line]),
            adjustment=None if self.adjustments is None else self.adjustments[line].tolist(),
        )

    def frame(self, lines: np.ndarray) -> "pl.DataFrame":
        import polars as pl

        rows, row_of = distinct_rows(self.voters.rows[lines])
        described = list(map(self.described, rows.tolist()))
        known = pl.DataFrame(described, infer_schema_length=None, strict=False)
        parts = slices(len(lines), _LINES_AT_ONCE)
        return pl.concat(self._with_amounts(known[row_of[part]], lines[part]) for part in parts)

    def _with_amounts(self, described: "pl.DataFrame", lines: np.ndarray) -> "pl.DataFrame":
        import polars as pl

        names = pl.Series([*self.names, None], dtype=pl.String)
        widest = names.gather(self.widest[lines].ravel() % len(names))
        is_named = pl.element().is_not_null()  # a filter is four times as fast as drop_nulls
        frame = described.with_columns(
            distance=self.voters.distances[lines],
            weight=self.voters.weights[lines],
            set_apart_by=widest.reshape((len(lines), -1)).arr.to_list().list.filter(is_named),
        ).select(field.name for field in fields(Voter)[:-1])
        if self.adjustments is None:
            return frame
        amounts = pl.Series(self.adjustments[lines])
        is_list = self.adjustments.ndim == 2
        return frame.with_columns(adjustment=amounts.arr.to_list() if is_list else amounts)


@dataclass(frozen=True, eq=False, repr=False)
class VoterList(Sequence[Voter]):
    """One query's voters, nearest first. Each is made when it is asked for."""

    table: _VoterTable
    lines: range

    def __len__(self) -> int:
        return len(self.lines)

    @overload
    def __getitem__(self, position: int) -> Voter: ...
    @overload
    def __getitem__(self, position: slice) -> list[Voter]: ...
    def __getitem__(self, position: int | slice) -> Voter | list[Voter]:
        if isinstance(position, slice):
            return list(map(self.table.voter, self.lines[position]))
        return self.table.voter(self.lines[position])

    def heaviest(self, count: int) -> list[Voter]:
        """Heaviest first."""
        ranks = self.table.voters.ranks[self.lines.start : self.lines.stop]
        return [self[at] for at in np.argsort(ranks)[:count].tolist()]

    def __iter__(self) -> Iterator[Voter]:
        return map(self.table.voter, self.lines)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VoterList | list) and self[:] == other[:]

    def __repr__(self) -> str:
        return repr(self[:])


@dataclass(frozen=True)
class ExplainedRow:
    row: int  # among the queries
    values: dict[str, Any]
    prediction: Any
    probabilities: dict[Any, float] | None
    far_from_training: bool
    neighbours: VoterList
    notable: list[str] = field(repr=False)  # the columns that matter most over all of them
    parts: dict[str, Amount] | None = None  # under Auto, the amounts that sum to the estimate
    label: Any = None  # in the queries' pandas index

    @property
    def name(self) -> str:
        return _("row {row}", row=self.row if self.label is None else self.label)


@dataclass(frozen=True, repr=False)
class Rule(Shown):
    """How the votes became a prediction."""

    target: Target
    aggregate: str
    decision: Decision
    adjusted: bool
    is_learned: bool


@dataclass(frozen=True, repr=False)
class Explanation(Shown):
    """A sequence with one `ExplainedRow` for each query."""

    rows: list[ExplainedRow]
    # How the votes became the prediction.
    target: Target
    aggregate: str
    decision: Decision
    adjusted: bool
    top: int | None = None  # how many of the heaviest voters are printed, if not all

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> ExplainedRow:
        return self.rows[position]

    def rule(self, row: ExplainedRow) -> str:
        return str(Rule(self.target, self.aggregate, self.decision, self.adjusted, bool(row.parts)))

    def listed(self, row: ExplainedRow, most: int | None = None) -> list[Voter]:
        """The `top` voters by weight or, if there is no `top`, the `most` nearest."""
        return row.neighbours[:most] if self.top is None else row.neighbours.heaviest(self.top)

    def rest(self, row: ExplainedRow) -> dict[str, Any] | None:
        """The voters beyond the `top`: how many, their weight, and for a mean their mean target."""
        if self.top is None or self.top >= len(row.neighbours):
            return None
        rest = row.neighbours.heaviest(len(row.neighbours))[self.top :]
        weights = np.array([voter.weight for voter in rest])
        found: dict[str, Any] = {"n_rows": len(rest), "weight": float(weights.sum())}
        if weights.any() and not self.target.has_classes and self.aggregate == "mean":
            found["target"] = float(np.average([voter.target for voter in rest], weights=weights))
        if weights.any() and self.adjusted:
            adjustments = np.array([voter.adjustment for voter in rest])
            found["adjustment"] = np.average(adjustments, axis=0, weights=weights).tolist()
        return found

    @using_language("en")
    def to_dicts(self) -> list[dict[str, Any]]:
        return [
            {
                "name": row.name,
                "values": row.values,
                "prediction": row.prediction,
                "probabilities": row.probabilities,
                "rule": self.rule(row),
                "far_from_training": row.far_from_training,
                "neighbours": [voter.to_dict() for voter in self.listed(row)],
                **({"rest": rest} if (rest := self.rest(row)) else {}),
                **({"parts": row.parts} if row.parts else {}),
            }
            for row in self.rows
        ]

    def to_frame(self) -> "pl.DataFrame":
        """A line for each voter of each query. `values` is a struct of its own columns."""
        import polars as pl

        spans = [row.neighbours.lines for row in self.rows]
        if not any(spans):
            return pl.DataFrame()
        lines = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        labels = [at if row.label is None else row.label for at, row in enumerate(self.rows)]
        queries = pl.Series("query", labels)[np.repeat(range(len(spans)), list(map(len, spans)))]
        return self.rows[0].neighbours.table.frame(lines).insert_column(0, queries)


def explain(model: FittedKNN, X: Any, first_query: int = 0, first_row: int = 0) -> Explanation:
    """The first query and the first training row get the numbers that are given."""
    model.local_index("explain")
    frame, target = as_frame(X), model.schema.y
    queries = model.reader.read(frame)
    predictions, labels = model.predict(queries), target.classes.tolist()
    answers = target.decoded(predictions.predicted).tolist()
    are_far = far.is_unusual(model, queries).tolist()
    names = [None] * len(queries) if (found := frame.row_names) is None else found.tolist()
    columns, rows = model.reader.encoder.columns, []
    cells = [frame.cells(position) for position in model.reader.positions(frame)]
    for at, listed in enumerate(_listed(model, queries, first_row) if len(queries) else ()):
        values = {}
        for column, given, value in zip(columns, cells, queries[at].tolist(), strict=False):
            values[column.name] = (
                given.coded[1][given.coded[0][at]] if value == UNSEEN else original(column, value)
            )
        proba = dict(zip(labels, predictions.estimates[at].tolist(), strict=False)) or None
        answer, proba = (answers[at], proba) if listed[0] else (None, None)
        rows.append(
            ExplainedRow(first_query + at, values, answer, proba, are_far[at], *listed, names[at])
        )
    return Explanation(
        rows, target, model.parameters.aggregate, model.decision, bool(model.adjustment)
    )


def _listed(
    model: FittedKNN, queries: np.ndarray, first_row: int
) -> Iterator[tuple[VoterList, list[str], dict[str, Amount] | None]]:
    """Each query's voters, the columns that set those apart most, and its estimate's parts."""
    index, schema = model.local_index("explain"), model.schema
    has_neighbors = model.has_neighbors(queries)
    voters = _all_voters(model, queries := queries[has_neighbors])
    assert model.aggregator is not None
    explained = model.aggregator.explain(queries, voters) if len(queries) else None
    adjustments, parts = explained or (None, {})
    if adjustments is not None and not schema.y.has_classes:
        adjustments, parts = adjustments[:, 0], {name: part[:, 0] for name, part in parts.items()}
    widest, mean_gaps = widest_gaps(index, queries, voters, _COLUMNS_NAMED, model.threads)
    distinct, places = distinct_rows(voters.rows)
    table = _VoterTable(
        replace(voters, rows=places),
        index.dataset.take(distinct),
        first_row,
        next((schema.names[at] for at in index.dataset.naming_columns), None),
        index.metric.spec.column_names,
        widest,
        adjustments,
    )
    notable, starts = np.argsort(-mean_gaps, kind="stable"), voters.starts.tolist()
    for at, is_listed in zip((has_neighbors.cumsum() - 1).tolist(), has_neighbors, strict=True):
        if not is_listed:
            yield VoterList(table, range(0)), [], None
            continue
        amounts = {name: part[at].tolist() for name, part in parts.items()}
        lines = range(starts[at], starts[at + 1])
        yield VoterList(table, lines), table.named(notable[at]), amounts or None


def _all_voters(model: FittedKNN, queries: np.ndarray) -> Voters:
    """Finding voters takes many times the memory that holds them, so it goes in batches."""
    parts = [
        (asked[voters.queries], voters.rows, voters.distances, voters.weights)
        for asked, _, voters in voter_batches(model, queries, _LINES_AT_ONCE)
    ]
    return Voters(*map(np.concatenate, zip(*parts, strict=True)))
