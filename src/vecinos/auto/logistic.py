"""A logistic regression for each class against the rest, with a ridge penalty that they share.

Leaving a row or a group out is approximated by one step of Newton's method from the full fit, as in
Rahnama Rad and Maleki's approximate leave-one-out. That chooses the penalty.
"""

from typing import NamedTuple

import numpy as np

from vecinos.auto.ridge import (
    CLEARLY_WORSE,
    near_least,
    principal,
    rows_of_groups,
    without_the_group,
)
from vecinos.metrics.counts import effective_rows

PENALTIES = 10.0 ** np.arange(2.5, -2.1, -0.5)
_INTERCEPT_PENALTY = 0.01  # This keeps the intercept of a class with no rows finite.
# A step of Newton's method takes rows * classes * directions² operations. Beyond this many, only
# the terms' main principal directions are used.
_MOST_WORK = 5e8
_MOST_STEPS, _LONGEST_STEP = 30, 4.0  # A step is measured by the most that it moves a score.
_ROUGH, _EXACT = 0.3, 1e-3
_LARGEST_SCORE = 30.0


class Logistic(NamedTuple):
    """The fitted regressions. Of two classes only the second has one, and `by_class` mirrors it.

    Without row q, the score of row i in regression c falls by `influence[q, c]` times
    `design[i] @ inverses[c] @ design[q]`. Without a group, it falls by the sum over its rows.
    """

    slopes: np.ndarray  # (terms, regressions)
    intercepts: np.ndarray
    scores: np.ndarray  # (rows, regressions), as log-odds
    design: np.ndarray  # (rows, directions)
    inverses: np.ndarray  # (regressions, directions, directions), of the Hessians
    influence: np.ndarray  # (rows, regressions)


def by_class(scores: np.ndarray, n_classes: int) -> np.ndarray:
    """Turn a last axis of regressions into one of classes."""
    return np.concatenate([-scores, scores], axis=-1) if n_classes == 2 else scores


def proba_of(scores: np.ndarray) -> np.ndarray:
    """Return probabilities that sum to 1, from each class's log-odds on the last axis."""
    proba = _sigmoid(scores)
    return proba / proba.sum(axis=-1, keepdims=True)


def _sigmoid(scores: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-scores.clip(-_LARGEST_SCORE, _LARGEST_SCORE)))


def fit_logistic(
    terms: np.ndarray, y: np.ndarray, n_classes: int, weights: np.ndarray, groups: np.ndarray | None
) -> Logistic:
    proportions = weights / weights.sum()
    weights, means = proportions * effective_rows(weights), proportions @ terms
    flags = 1.0 * (y == np.arange(n_classes == 2, n_classes)[:, None])
    directions = principal((terms - means) * np.sqrt(proportions)[:, None])[1]
    directions = directions[:, -int(np.sqrt(_MOST_WORK / flags.size)) :]
    design = np.column_stack([np.ones(len(y)), (terms - means) @ directions])
    blocks = [] if groups is None else rows_of_groups(groups)
    regressions = [_Regression(design, own, weights, blocks) for own in flags]

    losses: list[float] = []
    starts = []
    for penalty in PENALTIES:
        scores = np.column_stack([one.fit(penalty, _ROUGH) for one in regressions])
        proba = proba_of(by_class(scores, n_classes))[np.arange(len(y)), y]
        losses.append(-weights @ np.log(proba))
        starts.append([one.coefficients for one in regressions])
        if losses[-1] > min(losses) + CLEARLY_WORSE:
            break
    says = near_least(np.array(losses), CLEARLY_WORSE)
    for one, start in zip(regressions, np.tensordot(says, starts, 1), strict=True):
        one.coefficients = start
        one.fit(np.exp(says @ np.log(PENALTIES[: len(says)])), _EXACT)

    coefficients = np.column_stack([one.coefficients for one in regressions])
    slopes = directions @ coefficients[1:]
    return Logistic(
        slopes,
        coefficients[0] - means @ slopes,
        design @ coefficients,
        design,
        np.array([one.inverse for one in regressions]),
        np.column_stack([one.influence for one in regressions]),
    )


class _Regression:
    """One class against the rest. Each `fit` starts from the last one's coefficients."""

    inverse: np.ndarray
    influence: np.ndarray

    def __init__(
        self, design: np.ndarray, flags: np.ndarray, weights: np.ndarray, blocks: list[np.ndarray]
    ) -> None:
        self.design, self.flags, self.weights, self.blocks = design, flags, weights, blocks
        self.coefficients = np.zeros(design.shape[1])
        self.coefficients[0] = np.log((weights @ flags + 0.5) / (weights @ (1 - flags) + 0.5))

    def fit(self, penalty: float, tolerance: float) -> np.ndarray:
        """Fit by Newton's method, and return each row's score without its group."""
        design, flags, weights = self.design, self.flags, self.weights
        penalties = np.append(_INTERCEPT_PENALTY, np.full(design.shape[1] - 1, penalty))
        scores = design @ self.coefficients

        def loss(scores: np.ndarray, coefficients: np.ndarray) -> float:
            misfit = weights @ (np.logaddexp(0, scores) - flags * scores)
            return float(misfit + penalties @ coefficients**2 / 2)

        for _ in range(_MOST_STEPS):
            proba = _sigmoid(scores)
            variances = proba * (1 - proba)
            scaled = design * np.sqrt(weights * variances)[:, None]
            hessian = scaled.T @ scaled + np.diag(penalties)
            slope = design.T @ (weights * (flags - proba)) - penalties * self.coefficients
            step = np.linalg.solve(hessian, slope)
            moves, before = design @ step, loss(scores, self.coefficients)
            longest = abs(moves).max()
            length = _LONGEST_STEP / max(longest, _LONGEST_STEP)
            # A short step always lowers the loss. A long one may overshoot.
            while length * longest > _ROUGH and (
                loss(scores + length * moves, self.coefficients + length * step) > before
            ):
                length /= 2
            scores, self.coefficients = scores + length * moves, self.coefficients + length * step
            if longest < tolerance:
                break

        root = np.linalg.inv(np.linalg.cholesky(hessian))
        whitened, curvatures = design @ root.T, weights * variances
        errors, squares = (flags - _sigmoid(scores)) / variances, np.square(whitened).sum(axis=1)
        self.inverse = root.T @ root
        self.influence = curvatures * errors / np.maximum(1 - curvatures * squares, 1e-12)
        falls = squares * self.influence
        for rows in self.blocks:
            own = whitened[rows]
            left_out = without_the_group(own, curvatures[rows], errors[rows, None])[..., 0]
            self.influence[rows] = curvatures[rows] * left_out
            change = np.einsum("gr,grd->gd", self.influence[rows], own)
            falls[rows] = np.einsum("grd,gd->gr", own, change)
        return scores - falls
