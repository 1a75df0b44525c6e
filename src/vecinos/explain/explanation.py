"""The training rows behind each prediction, as objects that print and convert to data."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from vecinos.data.choices import Choices
from vecinos.data.dataset import Dataset
from vecinos.data.encoding import as_dicts, decode_as_given
from vecinos.data.queries import Queries
from vecinos.data.schema import Target
from vecinos.data.tables.frames import Frame
from vecinos.display import Shown, plain_data
from vecinos.engine.search.threads import slices
from vecinos.explain.adjustments import amount_columns, column_adjustments
from vecinos.explain.places import kilometres_to, query_places
from vecinos.explain.voter_table import VoterTable, distinct_rows, voter_tables, widest_gaps
from vecinos.language import _, using_language
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN
from vecinos.uncertainty import far

if TYPE_CHECKING:
    import polars as pl

# For classes, an amount is a list in the order of `classes_`, and a voter's own value is 1 for
# its class and 0 for the others.
Amount = float | list[float]
_COLUMNS_NAMED = 3
_VOTERS_ITEMISED = 5  # Without a `top`, printing itemises the adjustments of this many voters.
_ROWS_DECODED_TOGETHER = 64
_VOTERS_PER_FRAME = 2**18


@dataclass(frozen=True, repr=False)
class Voter(Shown):
    """A training row that counts in a prediction."""

    row: int  # its number in the table that `fit` was given
    identifier: Any  # its cell in the identifier column, or else its label in a pandas index
    distance: float
    weight: float
    target: Any
    values: dict[str, Any]
    set_apart_by: list[str]  # the columns that add most to its distance, largest first
    adjustment: Amount | None = None  # under Auto, what the trend adds to its target
    counted_as: float | None = None  # what the model uses, if the target seemed mistyped
    # If asked for, each column's part of the adjustment: for classes, of the predicted class's.
    adjustments: dict[str, float] | None = None
    distance_km: float | None = None  # from the query, if both have a location

    def to_dict(self) -> dict[str, Any]:
        optional = "adjustment", "counted_as", "adjustments", "distance_km"
        return {
            k: v for k, v in plain_data(vars(self)).items() if v is not None or k not in optional
        }


@dataclass(frozen=True, eq=False)
class _AllVoters:
    """Makes `Voter` objects from a table's entries on demand, since there may be millions."""

    table: VoterTable
    # Only the training rows that vote are kept, so that a pickled explanation stays small.
    dataset: Dataset
    positions: np.ndarray  # for each voter, its row of `dataset`
    first_row: int  # the number that the first of all training rows is shown with
    identifiers: Sequence[str]  # the names of the columns that identify a row
    names: Sequence[str]  # of the columns in the distance
    widest: np.ndarray  # see `widest_gaps`
    itemised: np.ndarray  # the entries whose `column_adjustments` are known, in order
    by_column: np.ndarray  # a row for each of those
    has_adjustments: bool  # Whether they were asked for, so that every entry is itemised.
    amounts: frozenset[str]  # see `amount_columns`
    kilometres: np.ndarray | None
    # A row votes many times, so its own fields are cached: as they are, and as plain data.
    _decoded: dict[int, dict[str, Any]] = field(default_factory=dict)
    _plain: dict[int, dict[str, Any]] = field(default_factory=dict)

    def voter(self, entry: int) -> Voter:
        return Voter(**self._fields(entry, self._cached_row(self.positions.item(entry))))

    def voter_dict(self, entry: int) -> dict[str, Any]:
        """Return what `self.voter(entry).to_dict()` does, but convert each row's cells once."""
        if (row := self.positions.item(entry)) not in self._plain:
            self._plain[row] = plain_data(self._cached_row(row))
        return self._fields(entry, self._plain[row])

    def _fields(self, entry: int, own: dict[str, Any]) -> dict[str, Any]:
        """Return the fields of a `Voter`, given those that are its training row's `own`."""
        found = {
            "row": own["row"],
            "identifier": own["identifier"],
            "distance": self.table.voters.distances.item(entry),
            "weight": self.table.voters.weights.item(entry),
            "target": own["target"],
            "values": own["values"].copy(),
            "set_apart_by": self.column_names(self.widest[entry]),
        }
        if self.table.adjustments is not None:
            found["adjustment"] = self.amount(self.table.adjustments[entry])
        if own["counted_as"] is not None:
            found["counted_as"] = own["counted_as"]
        if self.has_adjustments:
            found["adjustments"] = self.adjustments(entry)
        if self.kilometres is not None and np.isfinite(self.kilometres[entry]):
            found["distance_km"] = self.kilometres.item(entry)
        return found

    def adjustments(self, entry: int) -> dict[str, float]:
        """Return each column's part of the adjustment of one of the `itemised` entries."""
        parts = self.by_column[self.itemised.searchsorted(entry)]
        return dict(zip(self.names, parts.tolist(), strict=True))

    def _cached_row(self, row: int) -> dict[str, Any]:
        if row not in self._decoded:
            first = row - row % _ROWS_DECODED_TOGETHER
            rows = np.arange(first, min(first + _ROWS_DECODED_TOGETHER, len(self.dataset)))
            self._decoded.update(zip(rows.tolist(), self._row_fields(rows), strict=True))
        return self._decoded[row]

    def amount(self, by_output: np.ndarray) -> Amount:
        return by_output.tolist() if self.dataset.schema.y.has_classes else by_output.item()

    def column_names(self, columns: np.ndarray) -> list[str]:
        return [self.names[at] for at in columns.tolist() if at >= 0]

    def frame(self, entries: np.ndarray) -> "pl.DataFrame":
        """Return a row for each entry, with the fields of a `Voter` as its columns."""
        import polars as pl

        rows, positions = distinct_rows(self.positions[entries])
        own = pl.DataFrame(self._row_fields(rows), infer_schema_length=None, strict=False)
        parts = slices(len(entries), _VOTERS_PER_FRAME)
        return pl.concat(self._with_amounts(own[positions[part]], entries[part]) for part in parts)

    def _row_fields(self, rows: np.ndarray) -> list[dict[str, Any]]:
        """Return, for each row, the fields of a `Voter` that do not depend on the query."""
        values = as_dicts(self.dataset.decoded(rows))
        return list(map(self._fields_of, rows.tolist(), values))

    def _fields_of(self, row: int, values: dict[str, Any]) -> dict[str, Any]:
        schema, y, counted = (
            self.dataset.schema,
            self.dataset.typed_y.item(row),
            self.dataset.y.item(row),
        )
        number, labels = self.dataset.row_numbers.item(row), self.dataset.row_names
        label = None if labels is None else labels.item(number)
        return {
            "row": number + self.first_row,
            "identifier": values[self.identifiers[0]] if self.identifiers else label,
            "target": schema.y.classes.item(y) if schema.y.has_classes else y,
            "values": values,
            "counted_as": None if counted == y else counted,
        }

    def _with_amounts(self, own: "pl.DataFrame", entries: np.ndarray) -> "pl.DataFrame":
        import polars as pl

        names = pl.Series([*self.names, None], dtype=pl.String)
        widest = names.gather(self.widest[entries].ravel() % len(names))
        is_named = pl.element().is_not_null()  # A filter is four times as fast as `drop_nulls`.
        frame = own.with_columns(
            distance=self.table.voters.distances[entries],
            weight=self.table.voters.weights[entries],
            set_apart_by=widest.reshape((len(entries), -1)).arr.to_list().list.filter(is_named),
        ).select(field.name for field in fields(Voter)[:-4])
        if self.dataset.schema.y.capped:
            frame = frame.with_columns(own["counted_as"].cast(pl.Float64))
        if self.kilometres is not None:
            apart = pl.Series(self.kilometres[entries], nan_to_null=True)
            frame = frame.with_columns(distance_km=apart)
        if self.has_adjustments:
            parts = pl.DataFrame(self.by_column[entries], list(self.names), orient="row")
            frame = frame.with_columns(parts.to_struct("adjustments"))
        if self.table.adjustments is None:
            return frame
        adjustments = self.table.adjustments[entries]
        if self.dataset.schema.y.has_classes:
            return frame.with_columns(adjustment=pl.Series(adjustments).arr.to_list())
        return frame.with_columns(adjustment=adjustments[:, 0])


@dataclass(frozen=True, eq=False, repr=False)
class VoterList(Shown, Sequence[Voter]):
    """One query's voters, nearest first. Each is made when it is asked for."""

    source: _AllVoters
    query: int
    entries: range

    def __len__(self) -> int:
        return len(self.entries)

    @overload
    def __getitem__(self, position: int) -> Voter: ...
    @overload
    def __getitem__(self, position: slice) -> list[Voter]: ...
    def __getitem__(self, position: int | slice) -> Voter | list[Voter]:
        if isinstance(position, slice):
            return list(map(self.source.voter, self.entries[position]))
        return self.source.voter(self.entries[position])

    def listed(self, most: int | None = None) -> list[Voter]:
        """Return the `top` heaviest voters or, if no `top` was asked for, the `most` nearest."""
        return list(map(self.source.voter, self.listed_entries(most)))

    def listed_entries(self, most: int | None = None) -> Sequence[int]:
        table, entries = self.source.table, self.entries
        if table.top is None:
            return entries[:most]
        return self._heaviest(table.top)

    def itemised(self) -> list[tuple[Voter, dict[str, float]]]:
        """Return the heaviest few voters, or the `top`, with their adjustments for each column."""
        source = self.source
        entries = (
            self._heaviest(source.table.top or _VOTERS_ITEMISED) if len(source.itemised) else []
        )
        return [(source.voter(entry), source.adjustments(entry)) for entry in entries]

    def _heaviest(self, count: int) -> list[int]:
        ranks = self.source.table.voters.ranks[self.entries.start : self.entries.stop]
        return (np.argsort(ranks)[:count] + self.entries.start).tolist()

    def __iter__(self) -> Iterator[Voter]:
        return map(self.source.voter, self.entries)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, VoterList | list) and self[:] == other[:]


@dataclass(frozen=True, repr=False)
class ExplainedRow(Shown):
    """One query, its prediction and its voters."""

    row: int  # its number among the queries
    values: dict[str, Any]
    prediction: Any
    probabilities: dict[Any, float] | None
    far_from_training: bool
    neighbours: VoterList
    notable: list[str]  # the columns, by their mean gap to the voters
    parts: dict[str, Amount] | None = None  # under Auto, the amounts that sum to the estimate
    label: Any = None  # in the queries' pandas index
    voting: "Rule | None" = None  # that of its own setting
    identifiers: dict[str, Any] = field(default_factory=dict)  # its cells in those that it has
    # The training rows that the user has rejected or named, under "excluded" and "only".
    changes: dict[str, list[Any]] = field(default_factory=dict)

    @property
    def has_blanks(self) -> bool:
        """Whether a column that counts is blank. A blank id only makes the row a new one."""
        schema = self.neighbours.source.dataset.schema
        ids = {schema.names[at] for at in schema.subjects}
        return any(value is None for name, value in self.values.items() if name not in ids)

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
    is_learned: bool = False


@dataclass(frozen=True, repr=False)
class Explanation(Shown):
    """A sequence with one `ExplainedRow` for each query."""

    rows: list[ExplainedRow]
    voting: Rule

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> ExplainedRow:
        return self.rows[position]

    def rule(self, row: ExplainedRow) -> str:
        return str(replace(row.voting or self.voting, is_learned=bool(row.parts)))

    def rest(self, row: ExplainedRow) -> dict[str, Any] | None:
        """Sum up the voters beyond the `top`: their number, weight, mean target and adjustment."""
        source, at = row.neighbours.source, row.neighbours.query
        if source.table.top is None or source.table.top >= len(row.neighbours):
            return None
        rest = source.table.rest
        found = {"n_rows": rest.n_rows.item(at), "weight": rest.weight.item(at)}
        if (
            found["weight"]
            and not self.voting.target.has_classes
            and self.voting.aggregate == "mean"
        ):
            found["target"] = rest.target.item(at)
        if found["weight"] and (row.voting or self.voting).adjusted:
            found["adjustment"] = source.amount(rest.adjustments[at])
        return found

    @using_language("en")
    def to_dicts(self) -> list[dict[str, Any]]:
        """Return a dict of plain data for each query, as `vecinos explain --json` prints it."""
        return list(map(self._as_dict, self.rows))

    def _as_dict(self, row: ExplainedRow) -> dict[str, Any]:
        query = {
            "name": row.name,
            "values": row.values,
            "prediction": row.prediction,
            "probabilities": row.probabilities,
            "rule": self.rule(row),
            "far_from_training": row.far_from_training,
        }
        entries, source = row.neighbours.listed_entries(), row.neighbours.source
        voters = {"neighbours": list(map(source.voter_dict, entries))}
        totals = {"rest": self.rest(row), "parts": row.parts, **row.changes}
        return plain_data(query) | voters | plain_data({k: v for k, v in totals.items() if v})

    def to_frame(self) -> "pl.DataFrame":
        """Return a row for each query and voter. `values` is a struct of the voter's cells."""
        import polars as pl

        spans = [row.neighbours.entries for row in self.rows]
        if not any(spans):
            return pl.DataFrame()
        entries = np.concatenate([np.arange(span.start, span.stop) for span in spans])
        labels = [at if row.label is None else row.label for at, row in enumerate(self.rows)]
        queries = pl.Series("query", labels)[np.repeat(range(len(spans)), list(map(len, spans)))]
        return self.rows[0].neighbours.source.frame(entries).insert_column(0, queries)


def explain(
    model: FittedKNN,
    X: Any,
    first_query: int = 0,
    first_row: int = 0,
    top: int | None = None,
    adjustments: bool = False,
    choices: Choices | None = None,
) -> Explanation:
    """Explain the prediction for each row of `X`.

    The queries are numbered from `first_query`, and the training rows from `first_row`. With `top`,
    printing and `to_dicts` list that many of the heaviest voters, and sum up the rest. With
    `adjustments`, each voter has its adjustment for each column.
    """
    # This loads polars, which a program that only fits and predicts on arrays can do without.
    from vecinos.model.row_frames import given_column

    model.data.require_local("explain")
    frame, target = model.reader.frame(X), model.schema.y
    queries = model.reader.read(frame, choices=choices)
    predictions = model.predict(queries)
    table = VoterTable.concatenate(list(voter_tables(model, queries, predictions, top)))
    widest, mean_gaps = widest_gaps(model, queries, table.voters, _COLUMNS_NAMED)
    distinct, positions = distinct_rows(table.voters.rows)
    identifiers = [model.schema.names[at] for at in model.naming_columns]
    if adjustments or not model.is_adjusted:
        itemised = np.arange(len(table.targets) * bool(adjustments))
    else:
        itemised = np.flatnonzero(table.voters.ranks <= (top or _VOTERS_ITEMISED))
    by_column = column_adjustments(model, queries, table.voters.take(itemised), table.outputs)
    names = [column.name for column in model.reader.encoder.columns]
    places, voters_of = query_places(model, frame), table.voters.queries
    apart = None if places is None else kilometres_to(model, places[voters_of], table.voters.rows)
    source = _AllVoters(
        table,
        model.dataset.take(distinct),
        positions,
        first_row,
        identifiers,
        names,
        widest,
        itemised,
        by_column,
        adjustments,
        amount_columns(model),
        apart,
    )

    classes, predicted = target.classes.tolist(), target.decoded(predictions.predicted).tolist()
    are_far, starts = far.is_unusual(model, queries).tolist(), table.starts.tolist()
    labels = [None] * len(queries) if frame.row_names is None else frame.row_names.tolist()
    rules = model.routed(queries, lambda setting, own, _: [_rule(setting)] * len(own))
    naming = {n: given_column(frame, n).to_list() for n in identifiers if n in frame.names}
    changes = {name: choices.named(name) for name in choices.tables} if choices else {}
    notable, rows = np.argsort(-mean_gaps, kind="stable"), []
    for at, values in enumerate(_query_values(model, frame, queries)):
        voters = VoterList(source, at, range(starts[at], starts[at + 1]))
        proba = dict(zip(classes, predictions.estimates[at].tolist(), strict=False))
        parts = {name: source.amount(part[at]) for name, part in table.parts.items()}
        rows.append(
            ExplainedRow(
                row=first_query + at,
                values=values,
                prediction=predicted[at] if voters else None,
                probabilities=proba if voters and proba else None,
                far_from_training=are_far[at],
                neighbours=voters,
                notable=source.column_names(notable[at]) if voters else [],
                parts=parts if voters and parts else None,
                label=labels[at],
                voting=rules[at],
                changes={name: lists[at] for name, lists in changes.items() if lists[at]},
                identifiers={name: cells[at] for name, cells in naming.items()},
            )
        )
    return Explanation(rows, _rule(model))


def _rule(model: FittedKNN) -> Rule:
    return Rule(model.schema.y, model.parameters.aggregate, model.decision, bool(model.adjustment))


def _query_values(model: FittedKNN, frame: Frame, queries: Queries) -> list[dict[str, Any]]:
    """Return each query's cells as the model read them. A level that training lacks is as given."""
    encoder, positions = model.reader.encoder, model.reader.positions(frame)
    columns = zip(
        encoder.columns, positions, encoder.coordinates.split(queries.values), strict=True
    )
    return as_dicts(
        [decode_as_given(column, values, frame.cells(at)) for column, at, values in columns]
    )
