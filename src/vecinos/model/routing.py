"""Dealing queries among the settings of a model, and putting their answers back in order."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from vecinos.data.doubts import Familiar
from vecinos.metrics.predictions import Predictions

Answer = TypeVar("Answer", np.ndarray, Predictions, list[Any])


class Situation(NamedTuple):
    """Which queries a setting serves. Each field is None where that makes no difference."""

    rows: bool | None  # whether training has the query's id, or a row that it is a copy of
    time: bool | None  # whether the query's time lies before the last period of training


def most_familiar_first(situations: Iterable[Situation]) -> list[Situation]:
    """Sort the familiar situations, and add the cautious one, which is all that they leave."""
    listed = sorted(situations, key=lambda situation: [not part for part in situation])
    rows = False if any(situation.rows for situation in listed) else None
    return [*listed, Situation(rows, False if Situation(rows, True) in listed else None)]


def deal(
    situations: Iterable[Situation], found: Familiar
) -> Iterator[tuple[Situation | None, np.ndarray]]:
    """Yield each situation that has queries, with their positions. None takes all the others."""
    is_left = np.ones(len(found.rows), bool)
    for situation in situations:
        fits = is_left.copy()
        for wanted, is_familiar in zip(situation, found, strict=True):
            if wanted is not None:
                fits &= is_familiar == wanted
        if fits.any():
            yield situation, np.flatnonzero(fits)
            is_left &= ~fits
    if is_left.any():
        yield None, np.flatnonzero(is_left)


def in_order(parts: list[Any], positions: Sequence[np.ndarray]) -> Any:
    """Join the answers to the queries at some positions, in the order of the queries."""
    order = np.argsort(np.concatenate(positions))
    if isinstance(parts[0], list):
        joined = [one for part in parts for one in part]
        return [joined[at] for at in order.tolist()]
    if isinstance(parts[0], Predictions):
        return Predictions.concatenate(parts).take(order)
    return np.concatenate(parts)[order]
