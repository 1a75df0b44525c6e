"""The rows behind predictions as one flat table: a line for each query and voter."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from vecinos.data.queries import all_blank
from vecinos.errors import VecinosError, option_name
from vecinos.metrics.predictions import Predictions
from vecinos.model.fitted import FittedKNN
from vecinos.model.row_frames import (
    beside,
    identifiers_among,
    rows_at,
    targets_at,
    training_frame,
    training_labels,
)
from vecinos.model.similar import LINES_AT_ONCE
from vecinos.model.voters import Voters

_FIRST_BATCH = 64  # of queries; how many voters they have, with their ties, sizes the next
_OUTPUTS_A_LINE = 16  # that Auto's adjustments hold before a batch shrinks for them
_AMOUNTS = ("weight", "target", "adjustment", "contribution")


def check_top(top: Any) -> None:
    if top is not None and (not isinstance(top, Integral) or isinstance(top, bool) or top < 1):
        raise VecinosError(f"{option_name('top')} must be a whole number, 1 or more; got {top!r}")


def voter_lines(
    model: FittedKNN,
    queries: np.ndarray,
    predictions: Predictions,
    top: int | None,
    first_row: int,
    taken: list[str],
) -> Iterator[pl.DataFrame]:
    """A batch at a time, with at least one line for each query. `query` is its position.

    The training rows are numbered from `first_row`, and their columns avoid the `taken` names.
    """
    check_top(top)
    has_neighbors = model.has_neighbors(queries)
    is_voted_by_all = all_blank(queries) & has_neighbors
    room = LINES_AT_ONCE // (1 + bool(model.learned) * predictions.n_outputs // _OUTPUTS_A_LINE)
    start, size = 0, _FIRST_BATCH
    while True:
        expected = (1 + model.n_rows * is_voted_by_all[start : start + size]).cumsum()
        positions = np.arange(start, start + min(expected.searchsorted(room) + 1, len(expected)))
        asked = positions[has_neighbors[positions]]
        voters = model.voters(queries[asked])
        lines = _amounts(model, queries[asked], predictions.take(asked), voters, top)
        unmatched = pl.DataFrame({"query": positions[~has_neighbors[positions]]})
        lines = pl.concat(
            [
                lines.with_columns(query=asked[lines["query"].to_numpy()]),
                unmatched.with_columns(note=pl.lit("no eligible row")),
            ],
            how="diagonal",
        )
        yield _described(model, lines.sort("query", maintain_order=True), top, first_row, taken)
        if (start := start + len(positions)) >= len(queries):
            return
        size = min(max(room * len(positions) // (len(voters.rows) + 1), 1), 8 * size)


def _amounts(
    model: FittedKNN, queries: np.ndarray, predictions: Predictions, voters: Voters, top: int | None
) -> pl.DataFrame:
    """The heaviest voters, and then a line for the rest of each query's estimate.

    For classes, that estimate is the predicted class's probability, and a voter's target is 1 if
    it is of that class.
    """
    assert model.aggregator is not None
    owner, weights = voters.queries, voters.weights
    targets = model.data.in_memory("explain").y[voters.rows]
    output = np.zeros(len(queries), int) if predictions.classes is None else predictions.classes
    targets = targets if predictions.classes is None else (targets == output[owner]) * 1.0
    adjustments, correction = np.zeros(len(owner)), np.zeros(len(queries))
    if len(queries) and (explained := model.aggregator.explain(queries, voters)):
        adjustments = explained[0][np.arange(len(owner)), output[owner]]
        corrections = explained[1]["clipping"] + explained[1]["smoothing"]
        correction = corrections[np.arange(len(queries)), output]
    contributions = weights * (targets + adjustments)

    ranks, most = voters.ranks, top or len(owner)
    amounts = dict(zip(_AMOUNTS, (weights, targets, adjustments, contributions), strict=True))
    listed = {"query": owner, "rank": ranks, "row": voters.rows, "distance": voters.distances}
    heaviest = pl.DataFrame(listed | amounts, nan_to_null=True).filter(ranks <= most)

    def of_the_rest(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(owner, amounts * (ranks > most), minlength=len(queries)).astype(float)

    counts, weight = of_the_rest(np.ones(len(owner))).astype(int), of_the_rest(weights)
    divisor = np.where(weight > 0, weight, np.nan)
    means = (of_the_rest(weights * one) / divisor for one in (targets, adjustments))
    totals = weight, *means, of_the_rest(contributions) + correction
    rest = pl.DataFrame(
        {"query": np.arange(len(queries)), **dict(zip(_AMOUNTS, totals, strict=True))},
        nan_to_null=True,
    ).with_columns(note=_notes(counts, correction != 0, model.schema.y.has_classes))
    lines = [heaviest.sort("query", "rank"), rest.filter((counts > 0) | (correction != 0))]
    return pl.concat(lines, how="diagonal")


def _notes(counts: np.ndarray, is_corrected: np.ndarray, has_classes: bool) -> pl.Series:
    """What the line for the rest stands for."""
    distinct, codes = np.unique(2 * counts + is_corrected, return_inverse=True)
    notes = []
    for count, corrected in zip(*divmod(distinct, 2), strict=True):
        parts = [f"{count:,} more row{'s' * int(count > 1)}"] if count else []
        parts += ["smoothing and clipping" if has_classes else "clipping"] if corrected else []
        notes.append("; ".join(parts))
    return pl.Series(notes, dtype=pl.String).gather(codes)


def _described(
    model: FittedKNN, lines: pl.DataFrame, top: int | None, first_row: int, taken: list[str]
) -> pl.DataFrame:
    """With the voters' own cells, and without the amounts that say nothing for this model."""
    target, rows = model.schema.y, lines["row"].fill_null(-1).to_numpy()
    own, is_voter = rows_at(training_frame(model), rows), rows >= 0
    names = identifiers_among(model, own.columns)
    labels = training_labels(model, rows, first_row).scatter(np.flatnonzero(~is_voter), None)
    ours = {"query": lines["query"], "rank": lines["rank"], "neighbor": labels}
    ours |= {f"neighbor_{name}": own[name] for name in names}
    ours |= {"distance": lines["distance"], "weight": lines["weight"], "target": lines["target"]}
    is_median = model.parameters.aggregate == "median"
    if target.has_classes or is_median:  # of these, the rest have no mean to show
        y = model.data.in_memory("explain").y[rows]
        ours["target"] = targets_at(model, np.where(is_voter, y, -1 if target.labels else np.nan))
    wanted = {
        "adjustment": model.adjustment,
        "contribution": not is_median,
        "note": top or model.learned or model.parameters.constraints,
    }
    ours |= {name: lines[name] for name, is_wanted in wanted.items() if is_wanted}
    used = {name.casefold() for name in (*ours, *taken)}
    if target.name and target.name.casefold() not in used:
        ours = {target.name if name == "target" else name: cells for name, cells in ours.items()}
    return beside(ours, (column for column in own if column.name not in names), taken)
