"""The training rows, encoded and kept on the workers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, update_wrapper
from typing import Any

import numpy as np
from dask.delayed import Delayed

from vecinos.dask.counting import is_blank
from vecinos.dask.partitions import beside, partitions_of
from vecinos.dask.survey import Layout, Piece, lay_out, survey
from vecinos.dask.tasks import compute, later, persist, placed
from vecinos.errors import VecinosError, counted, notice
from vecinos.features.encoding import Encoder, positions_in
from vecinos.features.notices import report_columns
from vecinos.features.remarks import Remarks
from vecinos.features.training import Training
from vecinos.resampling.folds import Split
from vecinos.schema.columns import Column


def without_values(training: Training) -> Training:
    return replace(training, values=np.empty((len(training), 0)))


class Shard:
    """One partition's rows, with the columns and classes of the whole table."""

    def __init__(self, training: Training) -> None:
        self.training = training

    def __sizeof__(self) -> int:
        """Dask weighs this when it spills, and when it chooses between moving rows and queries."""
        return self.training.values.nbytes + 24 * len(self.training)


@dataclass(frozen=True)
class Shards:
    """Tasks that give a `Shard` each: all their rows, or those that one fold trains on."""

    parts: list[Delayed]
    splits: list[Delayed] | None = None  # for each shard, every fold's `Split` of its rows
    fold: int = 0

    def each(self, function: Callable[..., Any], *inputs: Any, **constants: Any) -> list[Delayed]:
        """For each shard, a task that calls `function` with its `Training` and the rest."""
        call = update_wrapper(partial(_with_rows, function, self.fold), function, ["__name__"], [])
        splits: list[Any] = self.splits or [None] * len(self.parts)
        return [
            later(call, part, split, *inputs, **constants)
            for part, split in zip(self.parts, splits, strict=True)
        ]


def _with_rows(
    function: Callable[..., Any],
    fold: int,
    shard: Shard,
    splits: list[Split] | None,
    /,
    *inputs: Any,
    **constants: Any,
) -> Any:
    training = shard.training
    if splits is not None:
        training = training.take(splits[fold].training_rows(len(training)))
    return function(training, *inputs, **constants)


def read_shards(
    X: Any, y: Any, sample_weight: Any, classifies: bool, column_types: Any
) -> tuple[Shards, Layout]:
    """The source is computed twice, so that the workers never hold it beside the shards."""
    table = partitions_of(X)
    columns = beside(table, y, "the target"), beside(table, sample_weight, "sample_weight")
    pieces = list(zip(table.parts, *columns, strict=True))
    surveys = [
        later(survey, *piece, place=place, classifies=classifies, column_types=column_types)
        for piece, place in zip(pieces, table.places, strict=True)
    ]
    layout = _surveyed(later(lay_out, surveys, column_types=column_types))
    if layout.unlabelled:
        notice(
            f"left out {counted(layout.unlabelled, 'row')} with no value for {layout.target.called}"
        )
    report_columns(layout.columns)
    encoded = [
        later(_encode, *piece, layout=layout, number=number, place=table.places[number])
        for number, piece in enumerate(pieces)
        if layout.rows_kept[number]
    ]
    return Shards(persist(*encoded)), layout


def _surveyed(layout: Delayed) -> Layout:
    try:
        return compute(layout)[0]
    except VecinosError:
        raise
    except (KeyError, ValueError) as error:  # Dask's own checks may come before ours
        raise VecinosError(
            "Dask cannot compute a partition of the table, as happens when the partitions' columns "
            f"disagree: {type(error).__name__}: {error}"
        ) from error


def _encode(table: Any, y: Any, weights: Any, *, layout: Layout, number: int, place: str) -> Shard:
    labels = layout.target.labels
    with placed(place):
        piece = Piece(table, y, weights, classifies=labels is not None)
        if len(piece.kept) != layout.rows_kept[number]:
            raise VecinosError("its rows differ each time it is computed; persist the table first")
        values = _values(piece, layout.columns)
    targets = piece.numbers
    if targets is None:
        classes = Encoder([Column("y", "nominal", labels or ())])
        targets = classes.column(0, piece.labels, Remarks())
    kept = piece.kept
    return Shard(
        Training(
            layout.columns,
            values if len(kept) == len(values) else values[kept],
            layout.named,
            kept + sum(layout.rows_given[:number]),
            sum(layout.rows_given),
            replace(layout.target, values=targets[kept].astype(layout.target.values.dtype)),
            None if piece.weights is None else piece.weights[kept],
        )
    )


def _values(piece: Piece, columns: tuple[Column, ...]) -> np.ndarray:
    """Of an identifier, only whether it is blank."""
    positions = positions_in(piece.table, columns)
    unread = [
        Column(c.name, "numeric", unit="empty") if c.kind == "identifier" else c for c in columns
    ]
    values = Encoder(unread).table(piece.table, positions, Remarks())
    for at, column in enumerate(columns):
        if column.kind == "identifier":
            values[:, at] = np.where(is_blank(piece.table.cells(positions[at])), np.nan, 0)
    return values
