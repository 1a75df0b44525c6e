"""Choosing the kernel, k and the strength of the adjustment, by leaving each row out.

One search serves every candidate. The row, with the rest of its group, is left out of the trend
too, exactly, but not out of the column weights. So these predictions choose, and are never
reported as a score.
"""

import itertools

import numpy as np

from vecinos import progress
from vecinos.auto.left_out import rows_with_neighbors, search_left_out
from vecinos.auto.ridge import Ridge, first_least
from vecinos.auto.trend import error_unit
from vecinos.auto.vote import AdjustedVote
from vecinos.data.dataset import Dataset
from vecinos.data.sampling import count_holding, evenly
from vecinos.data.schema import Target
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import held_out_of

KS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 64, 100, 160, 256)
KERNELS = ("quadratic", "uniform")
STRENGTHS = (0.0, 0.5, 1.0)
_USUAL_ROWS, _LEAST_ROWS = 2000, 300  # that are left out
_ROWS_OF_THE_RAREST_CLASS = 100
_MOST_ESTIMATES = 2**23


def smoothing_at(k: int, target: Target) -> float:
    """Probabilities are mixed with the class shares, since k voters cannot rule a class out."""
    return 0.1 / (k + 0.5) if target.has_classes else 0.0


def choose(
    vote: AdjustedVote, ridge: Ridge | None, asked_k: int | None, threads: int
) -> tuple[tuple[float, str, int], Predictions]:
    """The strength, kernel and k, and their predictions. The rows are in content order.

    Of equal candidates the first wins, so the weaker trend and then the smaller k.
    """
    index, sample, target = vote.index, vote.index.dataset, vote.target
    groups = sample.groups.codes if sample.groups else None
    sizes = np.ones(len(sample), int) if groups is None else np.bincount(groups)[groups]
    most = len(sample) - int(sizes.max()) - 1
    ks = np.array([min(asked_k, most)] if asked_k else [k for k in KS if k <= most])
    strengths, tolerance = STRENGTHS if ridge else STRENGTHS[:1], vote.parameters.tie_tolerance
    choices = list(itertools.product(strengths, KERNELS, ks.tolist()))
    able = rows_with_neighbors(index)
    rows = able[evenly(len(able), _count_left_out(sample, len(choices)))]
    estimates = np.empty((len(strengths), len(KERNELS), len(ks), len(rows), target.n_outputs))
    if ridge:
        whitened = vote.by_point(ridge.whitened)

    def visit(positions: np.ndarray, neighbors: Neighbors) -> None:
        own, n_voters = rows[positions], count_with_ties(neighbors, ks, tolerance)
        listed, grouped = neighbors.points[:, : n_voters.max()], np.flatnonzero(sizes[own] > 1)
        left_out = own if groups is None else None  # a whole group is already out of the lists
        if ridge:
            moves = _moves(ridge.whitened[own], whitened, listed)
            moves[grouped] = 0
            group_moves = _group_moves(ridge, groups, own[grouped], whitened, listed[grouped])
        for (i, kernel), (j, k) in itertools.product(enumerate(KERNELS), enumerate(ks.tolist())):
            votes, gaps, shares = vote.compare(
                neighbors, kernel, k, n_voters[:, j], vote.trends[own], left_out
            )
            if ridge:
                near = slice(shares.shape[1])
                gaps -= (
                    np.einsum("qn,qn->q", shares, moves[:, near])[:, None] * ridge.influence[own]
                )
                gaps[grouped] -= np.einsum("qn,qnw->qw", shares[grouped], group_moves[:, near])
            adjusted = vote.clipped(votes + np.multiply.outer(strengths, gaps))
            estimates[:, i, j, positions] = vote.smoothed(adjusted, smoothing_at(k, target))

    with progress.task(N_("Choosing k"), len(rows)) as advance:
        depth, counted = int(ks[-1]) + 1, progress.counting(visit, advance)
        points = index.engine.points[index.engine.duplicates.group_of[rows]]
        search_left_out(index, index.constrained, rows, points, depth, counted, threads)
    by_choice = estimates.reshape(len(choices), len(rows), -1)
    best = first_least(_losses(vote, by_choice, rows))
    return choices[best], held_out_of(sample, rows, vote.likeliest(by_choice[best]))


def _losses(vote: AdjustedVote, estimates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For (candidates, rows, outputs): the squared error, or Brier's score plus half the
    log-loss, which keeps a small k from winning by being sure."""
    sample = vote.index.dataset
    errors = (estimates - vote.outputs(rows)) / error_unit(sample)
    losses = np.einsum("crw,crw->cr", errors, errors)
    if vote.target.has_classes:
        losses -= np.log(estimates[:, np.arange(len(rows)), sample.y[rows]]) / 2
    return losses @ (vote.row_weights[rows] / vote.row_weights.mean()) / len(rows)


def _count_left_out(sample: Dataset, choices: int) -> int:
    """A sample, which grows to give a rare class enough rows, as far as memory allows."""
    target, wanted = sample.schema.y, _USUAL_ROWS
    if target.has_classes:
        wanted = max(wanted, count_holding(sample.y, _ROWS_OF_THE_RAREST_CLASS))
    affordable = max(_MOST_ESTIMATES // (choices * target.n_outputs), _LEAST_ROWS)
    return min(wanted, affordable)


def _moves(own: np.ndarray, totals: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """(queries, listed): how much of a query's gap in trend from each point is due to its own
    row, for each unit of that row's influence.

    `own` is the rows' whitened terms. `totals` has each point's weight and then its sums of those.
    """
    shared = np.take_along_axis(own @ totals[:, 1:].T, listed, axis=1)
    return np.square(own).sum(axis=1, keepdims=True) * totals[:, 0][listed] - shared


def _group_moves(
    ridge: Ridge, groups: np.ndarray | None, own: np.ndarray, totals: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """(queries, listed, outputs): the same, due to all the rows of each query's group."""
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
