"""Choosing the kernel, k and the strength of the adjustment, by leaving each row out.

One search serves every candidate. The row, with the rest of its group, is left out of the trend
too, exactly, but not out of the column weights: these predictions choose, and are never reported
as a score.
"""

import itertools
from typing import NamedTuple

import numpy as np

from vecinos import progress
from vecinos.auto.comparing import Comparer
from vecinos.auto.outcomes import Outcomes
from vecinos.auto.ridge import Ridge, first_least
from vecinos.estimators.core import Core
from vecinos.estimators.held_out import HeldOut
from vecinos.estimators.sampling import count_holding, evenly
from vecinos.voting.ties import Neighbours, count_voters

KS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 64, 100, 160, 256)
KERNELS = ("quadratic", "uniform")
STRENGTHS = (0.0, 0.5, 1.0)
_USUAL_ROWS, _LEAST_ROWS = 2000, 300  # that are left out
_ROWS_OF_THE_RAREST_CLASS = 100
_MOST_ESTIMATES = 2**23


class Choice(NamedTuple):
    strength: float
    kernel: str
    k: int


def choose(
    core: Core, trends: np.ndarray, ridge: Ridge | None, threads: int
) -> tuple[Choice, HeldOut]:
    """`trends` and `ridge` are for the model's rows, which are in the order of their content."""
    outcomes, comparer = Outcomes(core), Comparer(core, trends)
    groups = core.training.groups.codes if core.training.groups else None
    sizes = np.ones(len(trends), int) if groups is None else np.bincount(groups)[groups]
    ks = np.array([k for k in KS if k + sizes.max() < len(trends)])
    strengths = STRENGTHS if ridge else STRENGTHS[:1]
    choices = [Choice(*one) for one in itertools.product(strengths, KERNELS, ks.tolist())]
    rows = _left_out(outcomes, len(choices))
    estimates = np.empty((len(strengths), len(KERNELS), len(ks), len(rows), outcomes.width))
    tolerance, twins = core.setting.tie_tolerance, core.index.twins
    if ridge:
        whitened = comparer.by_group(np.column_stack([np.ones(len(trends)), ridge.whitened]))

    def visit(positions: np.ndarray, neighbours: Neighbours) -> None:
        own, voters = rows[positions], count_voters(neighbours, ks, tolerance)
        listed, grouped = neighbours.groups[:, : voters.max()], np.flatnonzero(sizes[own] > 1)
        if ridge:
            moves = _moves(ridge.whitened[own], whitened, listed)
            moves[grouped] = 0
            group_moves = _group_moves(ridge, groups, own[grouped], whitened, listed[grouped])
        for (i, kernel), (j, k) in itertools.product(enumerate(KERNELS), enumerate(ks.tolist())):
            votes, gaps, shares = comparer.compare(
                neighbours, kernel, k, voters[:, j], trends[own], own if groups is None else None
            )
            if ridge:
                moved = np.einsum("qn,qn->q", shares, moves[:, : shares.shape[1]])
                gaps -= moved[:, None] * ridge.influence[own]
                gaps[grouped] -= np.einsum(
                    "qn,qnw->qw", shares[grouped], group_moves[:, : shares.shape[1]]
                )
            adjusted = outcomes.clipped(votes + np.multiply.outer(strengths, gaps))
            estimates[:, i, j, positions] = outcomes.smoothed(adjusted, k)

    with progress.task("Choosing k", len(rows)) as advance:
        depth, counted = int(ks[-1]) + 1, progress.counting(visit, advance)
        if groups is None:
            points = core.index.points[twins.group_of[rows]]
            core.index.search(points, depth, tolerance, counted, threads, rows)
        else:
            core.index.search_other_groups(rows, groups, depth, tolerance, counted, threads)
    by_choice = estimates.reshape(len(choices), len(rows), -1)
    best = first_least(outcomes.losses(by_choice, rows))
    return choices[best], HeldOut(rows, *outcomes.predictions(by_choice[best]))


def _left_out(outcomes: Outcomes, choices: int) -> np.ndarray:
    """A sample, which grows to give a rare class enough rows, as far as memory allows."""
    rows, wanted = len(outcomes.values), _USUAL_ROWS
    if outcomes.are_classes:
        wanted = max(wanted, count_holding(outcomes.values, _ROWS_OF_THE_RAREST_CLASS))
    affordable = max(_MOST_ESTIMATES // (choices * outcomes.width), _LEAST_ROWS)
    return evenly(rows, min(wanted, affordable))


def _moves(own: np.ndarray, by_group: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """(queries, listed): how much of a query's gap in trend from each group its own row made,
    for each unit of its influence. `by_group` holds masses, and then sums of whitened terms."""
    shared = np.take_along_axis(own @ by_group[:, 1:].T, groups, axis=1)
    return np.square(own).sum(axis=1, keepdims=True) * by_group[:, 0][groups] - shared


def _group_moves(
    ridge: Ridge, groups: np.ndarray | None, own: np.ndarray, totals: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """(queries, listed, outcomes): the same, made by all the rows of each query's group."""
    moves = np.empty((*listed.shape, ridge.influence.shape[1]))
    changes: dict[int, np.ndarray] = {}  # of the slopes, without each group
    for query, row in enumerate(own):
        assert groups is not None
        if groups[row] not in changes:
            members = np.flatnonzero(groups == groups[row])
            changes[groups[row]] = ridge.whitened[members].T @ ridge.influence[members]
        near, change = totals[listed[query]], changes[groups[row]]
        moves[query] = near[:, :1] * (ridge.whitened[row] @ change) - near[:, 1:] @ change
    return moves
