"""Choosing the kernel, k and the strength of the adjustment, by leaving each row out.

One search serves every candidate. Each row, with the rest of its group, is taken out of the trend
too, but the column weights have seen it. These predictions are therefore optimistic: they are used
to choose, and are never reported as a score.
"""

import itertools
import math

import numpy as np

from vecinos import progress
from vecinos.auto.order import shuffles
from vecinos.auto.ridge import LeftOutSlopes, Ridge, first_least
from vecinos.auto.trend import error_unit
from vecinos.auto.vote import AdjustedVote
from vecinos.data.dataset import Dataset
from vecinos.data.folds import splits_by_label
from vecinos.data.sampling import count_holding
from vecinos.data.schema import Target
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.engine.search.request import Request
from vecinos.language import N_
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import held_out_of
from vecinos.model.index import LocalIndex

KS = (1, 2, 3, 5, 8, 12, 18, 27, 40, 64, 100, 160, 256)
KERNELS = ("quadratic", "uniform")
STRENGTHS = (0.0, 0.5, 1.0)
_USUAL_ROWS, _LEAST_ROWS = 2000, 300  # how many rows are left out in turn
_ROWS_OF_THE_RAREST_CLASS = 100
_MOST_ESTIMATES = 2**23


def smoothing_at(k: int, target: Target) -> float:
    """Return the weight of the prior in a probability, since k voters cannot rule a class out."""
    return 0.1 / (k + 0.5) if target.has_classes else 0.0


def choose(
    vote: AdjustedVote, ridge: Ridge | None, asked_k: int | None, threads: int
) -> tuple[tuple[float, str, int], Predictions]:
    """Return the best strength, kernel and k, and their leave-one-out predictions.

    The index's rows must be in content order. Of candidates that do equally well the first wins,
    which favours the weaker trend and then the smaller k.
    """
    index, sample, target = vote.index, vote.index.dataset, vote.target
    groups = sample.groups.codes if sample.groups else None
    sizes = np.ones(len(sample), int) if groups is None else np.bincount(groups)[groups]
    most = len(sample) - int(sizes.max()) - 1
    ks = np.array([min(asked_k, most)] if asked_k else [k for k in KS if k <= most])
    strengths, tolerance = STRENGTHS if ridge else STRENGTHS[:1], vote.parameters.tie_tolerance
    choices = list(itertools.product(strengths, KERNELS, ks.tolist()))
    rows = _rows_left_out(index, _count_left_out(sample, len(choices)))
    estimates = np.empty((len(strengths), len(KERNELS), len(ks), len(rows), target.n_outputs))
    totals = vote.by_point(ridge.whitened) if ridge else np.empty(0)
    slopes = None
    if ridge and groups is not None:
        slopes = LeftOutSlopes(ridge.whitened, ridge.influence, groups)

    def visit(positions: np.ndarray, neighbors: Neighbors) -> None:
        own, n_voters = rows[positions], count_with_ties(neighbors, ks, tolerance)
        listed, grouped = neighbors.points[:, : n_voters.max()], np.flatnonzero(sizes[own] > 1)
        own_rows = own if groups is None else None  # A whole group is already out of the lists.
        if ridge:
            shifts = _own_row_shifts(ridge.whitened[own], totals, listed)
            shifts[grouped] = 0
        if ridge and slopes:
            group_shifts = _own_group_shifts(ridge, slopes, own[grouped], totals, listed[grouped])
        for (i, kernel), (j, k) in itertools.product(enumerate(KERNELS), enumerate(ks.tolist())):
            votes, gaps, weights = vote.compare(
                neighbors, kernel, k, n_voters[:, j], vote.trends[own], own_rows
            )
            near = slice(weights.shape[1])
            if ridge:
                mean_shifts = np.einsum("qn,qn->q", weights, shifts[:, near])
                gaps -= mean_shifts[:, None] * ridge.influence[own]
            if slopes:
                gaps[grouped] -= np.einsum("qn,qnw->qw", weights[grouped], group_shifts[:, near])
            adjusted = vote.clipped(votes + np.multiply.outer(strengths, gaps))
            estimates[:, i, j, positions] = vote.smoothed(adjusted, smoothing_at(k, target))

    with progress.task(N_("Choosing k"), len(rows)) as advance:
        engine, depth = index.engine, int(ks[-1]) + 1
        request = Request(engine.points_at(rows), depth, tolerance, engine.leaving_out(rows))
        engine.search(request, progress.counting(visit, advance), threads)
    by_choice = estimates.reshape(len(choices), len(rows), -1)
    best = first_least(_losses(vote, by_choice, rows))
    return choices[best], held_out_of(sample, rows, vote.likeliest(by_choice[best]))


def _losses(vote: AdjustedVote, estimates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return each candidate's loss, from estimates of shape (candidates, rows, outputs).

    For numbers it is the squared error. For classes it is Brier's score plus half the log-loss,
    which keeps a small k from winning by being overconfident.
    """
    sample = vote.index.dataset
    errors = (estimates - vote.outputs(rows)) / error_unit(sample)
    losses = np.einsum("crw,crw->cr", errors, errors)
    if vote.target.has_classes:
        losses -= np.log(estimates[:, np.arange(len(rows)), sample.y[rows]]) / 2
    return losses @ (vote.row_weights[rows] / vote.row_weights.mean()) / len(rows)


def _rows_left_out(index: LocalIndex, count: int) -> np.ndarray:
    """Return about `count` rows, in the classes' proportions. One row more or less changes few."""
    rows, sample = index.rows_with_neighbors(), index.dataset
    if len(rows) <= count:
        return rows
    fraction = count / len(rows)
    rows = rows[np.argsort(shuffles(sample, index.parameters.used, 1)[0][rows])]
    classes = splits_by_label(sample.y[rows] * sample.schema.y.has_classes)
    taken = [one.test[: math.ceil(fraction * len(one.test))] for one in classes]
    return np.sort(rows[np.concatenate(taken)])


def _count_left_out(sample: Dataset, choices: int) -> int:
    """Return how many rows to leave out: more if a class is rare, as far as memory allows."""
    target, wanted = sample.schema.y, _USUAL_ROWS
    if target.has_classes:
        wanted = max(wanted, count_holding(sample.y, _ROWS_OF_THE_RAREST_CLASS))
    affordable = max(_MOST_ESTIMATES // (choices * target.n_outputs), _LEAST_ROWS)
    return min(wanted, affordable)


def _own_row_shifts(whitened: np.ndarray, totals: np.ndarray, listed: np.ndarray) -> np.ndarray:
    """Return how much of each query's gap in trend from each listed point is due to its own row.

    The result, of shape (queries, listed), is for each unit of that row's influence. `whitened` is
    the queries' whitened terms, and `totals` each point's weight and its weighted sums of those.
    One row changes the slopes along its own terms only, so this needs no axis for the outputs.
    """
    shared = np.take_along_axis(whitened @ totals[:, 1:].T, listed, axis=1)
    return np.square(whitened).sum(axis=1, keepdims=True) * totals[:, 0][listed] - shared


def _own_group_shifts(
    ridge: Ridge, slopes: LeftOutSlopes, rows: np.ndarray, totals: np.ndarray, listed: np.ndarray
) -> np.ndarray:
    """Return how much of those gaps is due to the query's group, as (queries, listed, outputs)."""
    shifts = np.empty((*listed.shape, ridge.influence.shape[1]))
    changes, positions = slopes.changes(rows)
    for query, (row, position) in enumerate(zip(rows, positions, strict=True)):
        near, change = totals[listed[query]], changes[position]
        shifts[query] = near[:, :1] * (ridge.whitened[row] @ change) - near[:, 1:] @ change
    return shifts
