"""The rows behind a prediction."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from vecinos.display import Block, Shown, Table, Text, figure
from vecinos.errors import counted, on_command_line
from vecinos.estimators.core import Core, Predictions
from vecinos.estimators.description import decision_rule
from vecinos.features.cells import Cells
from vecinos.features.encoding import original
from vecinos.features.remarks import row_label
from vecinos.stats.decision import Decision

if TYPE_CHECKING:
    import polars as pl

_COLUMNS_NAMED = 3
_MOST_PRINTED, _COLUMNS_PRINTED, _QUERIES_PRINTED = 100, 8, 20


@dataclass(frozen=True)
class Voter:
    row: int  # in the table that `fit` was given: from 0 in Python, from 1 on the command line
    identifier: Any
    distance: float
    weight: float
    target: Any
    values: dict[str, Any]
    set_apart_by: list[str]  # the columns that add most to its distance, largest first


@dataclass(frozen=True)
class ExplainedRow:
    name: str
    values: dict[str, Any]
    prediction: Any
    probabilities: dict[Any, float] | None
    rule: str  # how the votes became the prediction
    far_from_training: bool
    neighbours: list[Voter]
    notable: list[str] = field(repr=False)  # the columns that matter most over all of them

    def own_cells(self, voter: Voter) -> dict[str, str]:
        """By heading, what a subclass shows after each voter's target."""
        return {}

    def blocks(self) -> list[Block]:
        shown = self.neighbours[:_MOST_PRINTED]
        names = [name for name in self.values if name in self.notable[:_COLUMNS_PRINTED]]
        has_names, own = shown[0].identifier is not None, self.own_cells(shown[0])
        header = [
            "Row",
            *["Name"] * has_names,
            "Set apart by",
            "Distance",
            "Weight",
            "Target",
            *own,
            *names,
        ]
        lines: list[list[object]] = [
            [
                "query",
                *[""] * (4 + has_names + len(own)),
                *(_cell(self.values[name]) for name in names),
            ]
        ]
        for voter in shown:
            lead = [
                voter.row,
                *[_cell(voter.identifier)] * has_names,
                ", ".join(voter.set_apart_by) or "-",
            ]
            votes = [figure(voter.distance), figure(voter.weight), _cell(voter.target)]
            votes += self.own_cells(voter).values()
            lines.append([*lead, *votes, *(_cell(voter.values[name]) for name in names)])
        blocks: list[Block] = [f"Prediction for {self.name}: {_cell(self.prediction)}"]
        if self.probabilities:
            shares = sorted(self.probabilities.items(), key=lambda pair: -pair[1])
            blocks.append(
                "Probabilities: " + ", ".join(f"{c} {figure(p)}" for c, p in shares if p > 0)
            )
        blocks.append(
            f"{counted(len(self.neighbours), 'training row')} voted; the prediction is {self.rule}."
        )
        if self.far_from_training:
            blocks.append("This row is far from every training row, so trust the prediction less.")
        blocks += ["", Table(header, lines, left=2 + has_names)]
        if len(shown) < len(self.neighbours) or len(names) < len(self.values):
            whole = "--json" if on_command_line.get() else "to_frame()"
            blocks.append(
                f"Shown: {len(shown):,} rows, and the {len(names)} columns that differ most; "
                f"{whole} has all."
            )
        return blocks


def _cell(value: Any) -> str:
    return (
        "(blank)" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
    )


@dataclass(frozen=True, repr=False)
class Explanation(Shown):
    """A sequence with one `ExplainedRow` for each query."""

    rows: list[ExplainedRow]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, position: int) -> ExplainedRow:
        return self.rows[position]

    def text(self) -> Text:
        blocks = [block for row in self.rows[:_QUERIES_PRINTED] for block in (*row.blocks(), "")]
        rest = len(self) - _QUERIES_PRINTED
        return Text([*blocks, f"... and {counted(rest, 'more row')}"] if rest > 0 else blocks[:-1])

    def to_dicts(self) -> list[dict[str, Any]]:
        return [
            {name: value for name, value in vars(row).items() if name != "notable"}
            | {"neighbours": [vars(voter) for voter in row.neighbours]}
            for row in self.rows
        ]

    def to_frame(self) -> "pl.DataFrame":
        """A line for each voter of each query. `values` is a struct of its own columns."""
        import polars as pl

        lines = [
            {"query": at, **vars(voter)}
            for at, row in enumerate(self.rows)
            for voter in row.neighbours
        ]
        return pl.DataFrame(lines, infer_schema_length=None, strict=False)


def explain_rows(
    core: Core,
    queries: np.ndarray,
    cells: list[Cells],
    predictions: Predictions,
    answers: np.ndarray,
    are_far: np.ndarray,
    decision: Decision,
    positive: int,
) -> Explanation:
    target = core.training.y
    labels = None if target.labels is None else target.classes.tolist()
    rule = (
        f"their weighted {core.setting.aggregate}"
        if labels is None
        else decision_rule(decision, labels, positive)
    )
    used, rows = [core.training.columns[at] for at in core.setting.used], []
    for at, (query, answer) in enumerate(zip(queries, answers.tolist(), strict=True)):
        voters, notable = _voters(core, query)
        values = {
            column.name: _unseen_level(given, at) if np.isinf(value) else original(column, value)
            for column, given, value in zip(used, cells, query.tolist(), strict=True)
        }
        shares = labels and dict(zip(labels, predictions.estimates[at].tolist(), strict=True))
        far = bool(are_far[at])
        rows.append(
            ExplainedRow(row_label(at), values, answer, shares or None, rule, far, voters, notable)
        )
    return Explanation(rows)


def _unseen_level(cells: Cells, row: int) -> Any:
    codes, levels = cells.coded()
    return levels[codes[row]]


def _voters(core: Core, query: np.ndarray) -> tuple[list[Voter], list[str]]:
    training, target, found = core.training, core.training.y, core.voters(query)
    names = [training.columns[at].name for at in core.setting.used]
    identifier = next((training.columns[at].name for at in training.naming_columns), None)
    gaps = core.distance.column_gaps(core.values[found.rows], core.clamped(query[None])[0])
    targets = (
        target.values[found.rows]
        if target.labels is None
        else target.classes[target.values[found.rows]]
    )
    numbers = training.row_numbers[found.rows] + on_command_line.get()
    voters = []
    for i, row in enumerate(found.rows):
        cells = zip(training.columns, training.values[row].tolist(), strict=True)
        values = {column.name: original(column, value) for column, value in cells}
        apart = [
            names[j] for j in np.argsort(-gaps[i], kind="stable")[:_COLUMNS_NAMED] if gaps[i, j] > 0
        ]
        vote = found.distances.item(i), found.weights.item(i), targets.item(i)
        voters.append(Voter(int(numbers[i]), values.get(identifier or ""), *vote, values, apart))
    return voters, [names[j] for j in np.argsort(-(found.weights @ gaps), kind="stable")]
