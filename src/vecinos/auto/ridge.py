"""One ridge regression, whose penalty is chosen by exact leave-one-out."""

from typing import NamedTuple

import numpy as np

PENALTIES = 10.0 ** np.arange(1.5, -6.1, -0.5)  # for each row; of equals, the first wins


class Ridge(NamedTuple):
    """Without row q, the fitted value of row i falls by influence[q] * (whitened[i] @
    whitened[q]), plus an amount that is the same for all rows."""

    slopes: np.ndarray  # (terms, outcomes)
    whitened: np.ndarray  # (rows, directions)
    influence: np.ndarray  # (rows, outcomes)


def fit_ridge(terms: np.ndarray, outcomes: np.ndarray, masses: np.ndarray, unit: float) -> Ridge:
    shares = masses / masses.sum()
    terms, outcomes = terms - shares @ terms, (outcomes - shares @ outcomes) / unit
    variances, directions = _principal(terms * np.sqrt(shares)[:, None])
    rotated = terms @ directions
    squares, covariances = np.square(rotated), rotated.T @ (outcomes * shares[:, None])

    def left_out_errors(penalty: float) -> np.ndarray:
        inverse = 1 / (variances + penalty)
        leverage = shares * (1 + squares @ inverse)
        errors = outcomes - rotated @ (covariances * inverse[:, None])
        return errors / np.maximum(1 - leverage, 1e-12)[:, None]

    losses = np.array([shares @ np.square(left_out_errors(p)).sum(axis=1) for p in PENALTIES])
    penalty = PENALTIES[first_least(losses)]
    inverse = 1 / (variances + penalty)
    return Ridge(
        directions @ (covariances * inverse[:, None]) * unit,
        rotated * np.sqrt(inverse),
        left_out_errors(penalty) * shares[:, None] * unit,
    )


def first_least(losses: np.ndarray) -> int:
    """The first of those that only rounding sets apart from the least."""
    return int(np.argmax(losses <= losses.min() * (1 + 1e-8) + 1e-20))


def _principal(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvalues and vectors of table.T @ table, by way of the table's shorter side."""
    is_wide = table.shape[1] > len(table)
    variances, vectors = np.linalg.eigh(table @ table.T if is_wide else table.T @ table)
    kept = variances > 1e-12 * max(variances.max(initial=0), 1)
    variances, vectors = variances[kept], vectors[:, kept]
    return variances, table.T @ vectors / np.sqrt(variances) if is_wide else vectors
