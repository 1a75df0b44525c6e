"""The rows behind a prediction."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from vecinos.data.encoding import original
from vecinos.data.frames import as_frame
from vecinos.data.queries import all_blank
from vecinos.data.schema import Target
from vecinos.display import Shown, wording
from vecinos.model.decision import Decision
from vecinos.model.fitted import FittedKNN
from vecinos.model.index import Voters

if TYPE_CHECKING:
    import polars as pl

# For classes, an amount is a list in the order of `classes_`, and a voter's own value is 1 for
# its class and 0 for the others.
Amount = float | list[float]
_COLUMNS_NAMED = 3


@dataclass(frozen=True)
class Voter:
    row: int  # in the table that `fit` was given
    identifier: Any
    distance: float
    weight: float
    target: Any
    values: dict[str, Any]
    set_apart_by: list[str]  # the columns that add most to its distance, largest first
    adjustment: Amount | None = None  # under Auto, what the trend adds to its target

    def to_dict(self) -> dict[str, Any]:
        return {n: v for n, v in vars(self).items() if n != "adjustment" or v is not None}


@dataclass(frozen=True)
class ExplainedRow:
    row: int  # among the queries
    values: dict[str, Any]
    prediction: Any
    probabilities: dict[Any, float] | None
    far_from_training: bool
    neighbours: list[Voter]
    notable: list[str] = field(repr=False)  # the columns that matter most over all of them
    parts: dict[str, Amount] | None = None  # under Auto, the amounts that sum to the estimate


@dataclass(frozen=True, repr=False)
class Explanation(Shown):
    """A sequence with one `ExplainedRow` for each query."""

    rows: list[ExplainedRow]
    # How the votes became the prediction.
    target: Target
    aggregate: str
    decision: Decision
    adjusted: bool

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> ExplainedRow:
        return self.rows[position]

    def to_dicts(self) -> list[dict[str, Any]]:
        return wording().explanation_dicts(self)

    def to_frame(self) -> "pl.DataFrame":
        """A line for each voter of each query. `values` is a struct of its own columns."""
        import polars as pl

        lines = [
            {"query": at, **voter.to_dict()}
            for at, row in enumerate(self.rows)
            for voter in row.neighbours
        ]
        return pl.DataFrame(lines, infer_schema_length=None, strict=False)


def explain(model: FittedKNN, X: Any, first_query: int = 0, first_row: int = 0) -> Explanation:
    """The first query and the first training row get the numbers that are given."""
    model.local_index("explain")
    frame, target = as_frame(X), model.schema.y
    queries = model.reader.read(frame)
    predictions, labels = model.predict(queries), target.classes.tolist()
    answers = target.decoded(predictions.predicted).tolist()
    are_far = (model.is_far(queries) & ~all_blank(queries)).tolist()
    columns, rows = model.reader.encoder.columns, []
    cells = [frame.cells(position) for position in model.reader.positions(frame)]
    for at, query in enumerate(queries):
        values = {}
        for column, given, value in zip(columns, cells, query.tolist(), strict=True):
            is_unseen = np.isinf(value)
            values[column.name] = (
                given.coded[1][given.coded[0][at]] if is_unseen else original(column, value)
            )
        proba = dict(zip(labels, predictions.estimates[at].tolist(), strict=False)) or None
        listed = _listed(model, query, model.voters(query), first_row)
        rows.append(
            ExplainedRow(first_query + at, values, answers[at], proba, are_far[at], *listed)
        )
    return Explanation(
        rows, target, model.parameters.aggregate, model.decision, bool(model.adjustment)
    )


def _listed(
    model: FittedKNN, query: np.ndarray, found: Voters, first_row: int
) -> tuple[list[Voter], list[str], dict[str, Amount] | None]:
    """The voters, the columns by how far they set those apart, and the parts of the estimate."""
    index, schema = model.local_index("explain"), model.schema
    dataset, names = index.dataset, index.metric.spec.column_names
    identifier = next((schema.names[at] for at in dataset.naming_columns), None)
    gaps = index.metric.column_gaps(index.values[found.rows], index.metric.clamped(query[None])[0])
    targets = schema.y.decoded(dataset.y[found.rows]).tolist()

    def amount(outputs: np.ndarray) -> Amount:
        return outputs.tolist() if schema.y.has_classes else outputs.item()

    assert model.aggregator is not None
    adjustments, parts = model.aggregator.explain(query, found) or (None, None)
    voters = []
    for at, row in enumerate(found.rows):
        cells = zip(schema.columns, dataset.values[row].tolist(), strict=True)
        values = {column.name: original(column, value) for column, value in cells}
        widest = np.argsort(-gaps[at], kind="stable")[:_COLUMNS_NAMED]
        voters.append(
            Voter(
                int(dataset.row_numbers[row]) + first_row,
                None if identifier is None else values[identifier],
                found.distances.item(at),
                found.weights.item(at),
                targets[at],
                values,
                [names[column] for column in widest if gaps[at, column] > 0],
                None if adjustments is None else amount(adjustments[at]),
            )
        )
    notable = [names[column] for column in np.argsort(-(found.weights @ gaps), kind="stable")]
    return voters, notable, {name: amount(part) for name, part in parts.items()} if parts else None
