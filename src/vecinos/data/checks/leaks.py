"""Columns that give the target away."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vecinos.data.checks.limits import LEAST_ROWS
from vecinos.data.schema import Column

# Between rows that are next to each other in a column, as shares of what chance would give.
_MOST_CHANGES_OF_CLASS, _MOST_SQUARED_STEPS = 0.08, 0.002
_LEAST_CHANGES_EXPECTED = 12  # with fewer, finding none proves nothing


class Leak(NamedTuple):
    column: int
    only_class: int | None = None  # if it is filled for one class only


def find_leaks(
    columns: Sequence[Column], values: np.ndarray, targets: np.ndarray, are_classes: bool
) -> list[Leak]:
    """The columns that give the target away, as one that was filled in afterwards does."""
    suspects = [at for at, column in enumerate(columns) if column.is_usable]
    if len(suspects) < 2 or len(values) < LEAST_ROWS:
        return []
    random = np.random.default_rng(0)
    # A few rows clear nearly every column, so few are left to be judged on many.
    for size, strictness in ((200, 0.2), (5000, 1.0)):
        rows = _with_the_rarest(targets, size, are_classes, random)
        outcomes = targets[rows] if are_classes else _mid_ranks(targets[rows])
        leaks = []
        for at in suspects:
            cells, column = values[rows, at], columns[at]
            if are_classes and (only := _only_class(column, cells, outcomes)) is not None:
                leaks.append(Leak(at, only))
            elif _determines_target(column, cells, outcomes, are_classes, strictness):
                leaks.append(Leak(at))
        if not (suspects := [leak.column for leak in leaks]):
            break
    return leaks


def _with_the_rarest(
    targets: np.ndarray, size: int, are_classes: bool, random: np.random.Generator
) -> np.ndarray:
    """A shuffled sample of rows, in which the rarest class is not lost."""
    rows = random.choice(len(targets), min(size, len(targets)), replace=False)
    if not are_classes or len(rows) == len(targets):
        return rows
    rare = np.flatnonzero(targets == np.bincount(targets).argmin())
    return random.permutation(np.union1d(rows, random.permutation(rare)[: size // 4]))


def _mid_ranks(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(numbers)
    return (np.searchsorted(ordered, numbers) + np.searchsorted(ordered, numbers, "right")) / 2


def _only_class(column: Column, cells: np.ndarray, classes: np.ndarray) -> int | None:
    filled = classes[cells == 1 if column.blank_is_absent else cells == cells]
    if not len(filled) or np.ptp(filled):
        return None
    size = np.count_nonzero(classes == filled[0])
    is_chance = (size / len(classes)) ** len(filled) > 1e-5
    return None if is_chance or 5 * len(filled) < size else int(filled[0])


def _determines_target(
    column: Column, cells: np.ndarray, outcomes: np.ndarray, are_classes: bool, strictness: float
) -> bool:
    """Whether rows that are next to each other in a column all but always agree on the target."""
    order = np.argsort(cells, kind="stable")
    steps = np.diff(outcomes[order])
    if column.kind != "numeric":
        steps = steps[np.diff(np.nan_to_num(cells[order], nan=-1)) == 0]
    if are_classes:
        by_chance = 1 - np.square(np.bincount(outcomes) / len(outcomes)).sum()
        found, allowed = np.count_nonzero(steps), _MOST_CHANGES_OF_CLASS
        evidence = len(steps) * by_chance
    else:
        by_chance = 2 * outcomes.var()
        found, allowed = np.square(steps).sum(), _MOST_SQUARED_STEPS
        evidence = len(steps) * (by_chance > 0)
        found -= len(steps) * (column.kind == "numeric")  # next ranks differ by 1 at the least
    enough = (
        evidence >= _LEAST_CHANGES_EXPECTED * strictness
        and len(steps) >= strictness * len(cells) / 2
    )
    return bool(enough and found * strictness <= allowed * by_chance * len(steps))
