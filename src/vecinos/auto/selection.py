"""Choosing the kernel and k of a vote, by leaving each row out with the rest of its group.

One search serves every candidate. The column weights have seen each row, so these predictions are
optimistic: they are used to choose, and are never reported as a score.
"""

import itertools
import math

import numpy as np

from vecinos import progress
from vecinos.auto.calibration import losses_of
from vecinos.auto.order import shuffles
from vecinos.auto.ridge import first_least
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
_USUAL_ROWS, _LEAST_ROWS = 2000, 300  # how many rows are left out in turn
_ROWS_OF_THE_RAREST_CLASS = 100
_MOST_ESTIMATES = 2**23


def smoothing_at(k: int, target: Target) -> float:
    """Return the weight of the prior in a probability, since k voters cannot rule a class out."""
    return 0.1 / (k + 0.5) if target.has_classes else 0.0


def choose(
    vote: AdjustedVote, asked_k: int | None, threads: int
) -> tuple[tuple[str, int], Predictions]:
    """Return the best kernel and k, and their leave-one-out predictions.

    The index's rows must be in content order. Of candidates that do equally well the first wins,
    which favours the smaller k.
    """
    index, sample, target = vote.index, vote.index.dataset, vote.target
    most = len(sample) - 1 - int(np.bincount(sample.groups.codes).max() if sample.groups else 1)
    ks = np.array([min(asked_k, most)] if asked_k else [k for k in KS if k <= most])
    choices = list(itertools.product(KERNELS, ks.tolist()))
    rows, tolerance = rows_left_out(index, len(choices)), vote.parameters.tie_tolerance
    estimates = np.empty((len(choices), len(rows), target.n_outputs))

    def visit(positions: np.ndarray, neighbors: Neighbors) -> None:
        n_voters = count_with_ties(neighbors, ks, tolerance)
        own_rows = (
            None if sample.groups else rows[positions]
        )  # A group is already out of the lists.
        for at, (kernel, k) in enumerate(choices):
            votes = vote.votes(neighbors, kernel, k, n_voters[:, at % len(ks)], own_rows)
            voted = vote.tally(votes)[0][:, 0]
            estimates[at, positions] = voted + smoothing_at(k, target) * (vote.mean - voted)

    with progress.task(N_("Choosing k"), len(rows)) as advance:
        engine, depth = index.engine, int(ks[-1]) + 1
        request = Request(engine.points_at(rows), depth, tolerance, engine.leaving_out(rows))
        engine.search(request, progress.counting(visit, advance), threads)
    best = first_least(_losses(vote, estimates, rows))
    return choices[best], held_out_of(sample, rows, vote.likeliest(estimates[best]))


def _losses(vote: AdjustedVote, estimates: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return each candidate's loss, from estimates of shape (candidates, rows, outputs)."""
    sample = vote.index.dataset
    if vote.target.has_classes:
        losses = losses_of(estimates, sample.y[rows])
    else:
        losses = np.square((estimates[..., 0] - sample.y[rows]) / error_unit(sample))
    return losses @ (vote.row_weights[rows] / vote.row_weights.mean()) / len(rows)


def rows_left_out(index: LocalIndex, n_candidates: int) -> np.ndarray:
    """Return the rows that judge some candidates, in the classes' proportions.

    One training row more or less changes few of them.
    """
    rows, sample = index.rows_with_neighbors(), index.dataset
    count = _count_left_out(sample, n_candidates)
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
