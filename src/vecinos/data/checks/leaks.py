"""Finding columns that give the target away."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from vecinos.data.checks.leaking_pairs import Operation, find_leaking_pair
from vecinos.data.columns.base import LEAST_ROWS, Column

# When the rows are sorted by a leaking column, the target changes from one row to the next by at
# most this proportion of what chance would give.
_MOST_CHANGES_OF_CLASS, _MOST_SQUARED_STEPS = 0.08, 0.002
_LEAST_CHANGES_EXPECTED = 12  # If chance would give fewer changes, finding none proves nothing.
# A column is filled for one class if that class has it in this proportion of its rows or more, and
# the other rows in at most a tenth of its square: 10% against 100%, or 2.5% against 50%.
_LEAST_FILLED, _MOST_FILLED_ELSEWHERE = 0.2, 0.1
_MOST_CHANCE = 1e-5


class Leak(NamedTuple):
    column: int
    only_class: int | None = None  # If the column is filled almost only for one class, that class.
    partner: int | None = None  # If it takes two columns, the other one.
    operation: Operation | None = None  # How those two combine.


def find_leaks(
    columns: Sequence[Column], values: np.ndarray, targets: np.ndarray, are_classes: bool
) -> list[Leak]:
    """Return the columns that give the target away, as one filled in after the outcome does."""
    suspects = [at for at, column in enumerate(columns) if column.is_usable]
    if len(suspects) < 2 or len(values) < LEAST_ROWS:
        return []
    leaks = _single_leaks(columns, suspects, values, targets, are_classes)
    known = {leak.column for leak in leaks}
    amounts = [at for at in suspects if columns[at].is_quantity and at not in known]
    # A date combines only with another date. Beside one, a small number would merely break ties.
    dates = [at for at in amounts if columns[at].is_date]
    for alike in ([at for at in amounts if at not in dates], dates):
        if pair := find_leaking_pair(values, alike, targets, are_classes):
            return [*leaks, Leak(pair.first, None, pair.second, pair.operation)]
    return leaks


def _single_leaks(
    columns: Sequence[Column],
    suspects: list[int],
    values: np.ndarray,
    targets: np.ndarray,
    are_classes: bool,
) -> list[Leak]:
    random = np.random.default_rng(0)
    # A few rows clear nearly every column, so few are left to be judged on many.
    for size, strictness in ((200, 0.2), (5000, 1.0)):
        rows = _with_the_rarest(targets, size, are_classes, random)
        outcomes = targets[rows] if are_classes else _mid_ranks(targets[rows])
        cells, chosen = (
            values[rows].T[suspects].astype(np.float64),
            [columns[at] for at in suspects],
        )
        only = np.full(len(chosen), -1)
        if are_classes:
            only = _only_class(chosen, cells, outcomes, strictness)
        determines = _determines_target(chosen, cells, outcomes, are_classes, strictness)
        leaks = [
            Leak(suspects[at], None if only[at] < 0 else int(only[at]))
            for at in np.flatnonzero(determines | (only >= 0)).tolist()
        ]
        if not (suspects := [leak.column for leak in leaks]):
            break
    return leaks


def _with_the_rarest(
    targets: np.ndarray, size: int, are_classes: bool, random: np.random.Generator
) -> np.ndarray:
    """Return a shuffled sample of rows that is sure to hold some of the rarest class."""
    rows = random.choice(len(targets), min(size, len(targets)), replace=False)
    if not are_classes or len(rows) == len(targets):
        return rows
    rare = np.flatnonzero(targets == np.bincount(targets).argmin())
    return random.permutation(np.union1d(rows, random.permutation(rare)[: size // 4]))


def _mid_ranks(numbers: np.ndarray) -> np.ndarray:
    ordered = np.sort(numbers)
    return (np.searchsorted(ordered, numbers) + np.searchsorted(ordered, numbers, "right")) / 2


def _stably_sorted(cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the stable order of each row of `cells`, and the sorted cells. Blanks become infinity.

    Each cell's position is written into its last bits. A plain sort then gives the order, and is
    much faster than a stable `argsort`.
    """
    cells, (n_columns, count) = np.fmin(cells + 0.0, np.inf, order="C"), cells.shape
    bits, last_bits = cells.view(np.int64), (1 << count.bit_length()) - 1
    keys = bits ^ (bits >> 63 & 2**63 - 1)  # These integers sort as the floats do.
    order = np.sort(keys & ~last_bits | np.arange(count)) & last_bits
    ordered = cells.take(order + count * np.arange(n_columns)[:, None])
    for at in np.flatnonzero((ordered[:, 1:] < ordered[:, :-1]).any(axis=1)):
        # Some of these cells differ only in the bits that were overwritten.
        order[at] = np.argsort(cells[at], kind="stable")
        ordered[at] = cells[at, order[at]]
    return order, ordered


def _only_class(
    columns: Sequence[Column], cells: np.ndarray, classes: np.ndarray, strictness: float
) -> np.ndarray:
    """Return the class that each column is filled almost only for, or -1.

    Each column is a row of `cells`. A `strictness` under 1 lets more columns through, as suspects.
    """
    filled = cells == cells
    if flags := [at for at, column in enumerate(columns) if column.blank_is_absent]:
        filled[flags] = cells[flags] == 1
    found, sizes = np.full(len(cells), -1), np.bincount(classes)
    if len(partly := np.flatnonzero(~filled.all(axis=1))) == 0:
        return found
    counts = np.array([np.bincount(classes[filled[at]], minlength=len(sizes)) for at in partly])
    likeliest = (counts**2 / np.maximum(sizes, 1)).argmax(axis=1)
    inside, size = counts[np.arange(len(partly)), likeliest], np.maximum(sizes[likeliest], 1)
    outside, prior = counts.sum(axis=1) - inside, size / len(classes)
    rate, rate_elsewhere = inside / size, outside / np.maximum(len(classes) - size, 1)
    is_leak = rate >= _LEAST_FILLED * strictness
    is_leak &= rate_elsewhere * strictness <= _MOST_FILLED_ELSEWHERE * rate**2
    # This is Chernoff's bound on the chance that so many of the filled cells fall in that class.
    total = inside + outside
    with np.errstate(divide="ignore", invalid="ignore"):
        terms = [n * np.log(n / (total * p)) for n, p in ((inside, prior), (outside, 1 - prior))]
    is_leak &= np.nansum(terms, axis=0) >= -np.log(_MOST_CHANCE) * strictness
    found[partly[is_leak]] = likeliest[is_leak]
    return found


def _determines_target(
    columns: Sequence[Column],
    cells: np.ndarray,
    outcomes: np.ndarray,
    are_classes: bool,
    strictness: float,
) -> np.ndarray:
    """Return, for each column, whether rows that sort next to each other agree on the target.

    Each column is a row of `cells`. A `strictness` under 1 lets more columns through, as suspects.
    """
    is_numeric = np.array([column.is_quantity for column in columns])
    order, cells = _stably_sorted(cells)
    ordered = outcomes[order]
    steps, n_steps = ordered[:, 1:] - ordered[:, :-1], np.full(len(cells), len(outcomes) - 1)
    if not is_numeric.all():  # Between categories, only steps within one level count.
        levels = cells[~is_numeric]
        is_within = levels[:, 1:] == levels[:, :-1]
        steps[~is_numeric] *= is_within
        n_steps[~is_numeric] = is_within.sum(axis=1)
    if are_classes:
        by_chance = 1 - np.square(np.bincount(outcomes) / len(outcomes)).sum()
        found, allowed = (steps != 0).sum(axis=1), _MOST_CHANGES_OF_CLASS
        evidence = n_steps * by_chance
    else:
        by_chance = 2 * outcomes.var()
        found, allowed = np.einsum("ij,ij->i", steps, steps), _MOST_SQUARED_STEPS
        evidence = n_steps * (by_chance > 0)
        found -= n_steps * is_numeric  # Adjacent ranks differ by at least 1.
    enough = evidence >= _LEAST_CHANGES_EXPECTED * strictness
    enough &= n_steps >= strictness * len(outcomes) / 2
    return enough & (found * strictness <= allowed * by_chance * n_steps)
