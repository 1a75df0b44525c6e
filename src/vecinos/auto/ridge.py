"""One ridge regression, whose penalty is chosen by leaving each row, or each group, out exactly."""

from typing import NamedTuple

import numpy as np

PENALTIES = 10.0 ** np.arange(1.5, -6.1, -0.5)  # for each row; of equals, the first wins


class Ridge(NamedTuple):
    """Without row q, the fitted value of row i falls by influence[q] * (whitened[i] @
    whitened[q]), plus an amount that is the same for all rows. Without a group, it falls by the
    sum of that over the group's rows."""

    slopes: np.ndarray  # (terms, outputs)
    whitened: np.ndarray  # (rows, directions)
    influence: np.ndarray  # (rows, outputs)


def fit_ridge(
    terms: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray,
    unit: float,
    groups: np.ndarray | None = None,
) -> Ridge:
    shares = weights / weights.sum()
    terms, outputs = terms - shares @ terms, (outputs - shares @ outputs) / unit
    variances, directions = _principal(terms * np.sqrt(shares)[:, None])
    rotated = terms @ directions
    squares, covariances = np.square(rotated), rotated.T @ (outputs * shares[:, None])

    blocks = [] if groups is None else _rows_of_groups(groups)

    def left_out_errors(penalty: float) -> np.ndarray:
        inverse = 1 / (variances + penalty)
        leverage = shares * (1 + squares @ inverse)
        errors = outputs - rotated @ (covariances * inverse[:, None])
        left_out = errors / np.maximum(1 - leverage, 1e-12)[:, None]
        for rows in blocks:
            whitened = np.insert(rotated[rows] * np.sqrt(inverse), 0, 1.0, axis=2)
            left_out[rows] = _without_the_group(whitened, shares[rows], errors[rows])
        return left_out

    losses = np.array([shares @ np.square(left_out_errors(p)).sum(axis=1) for p in PENALTIES])
    penalty = PENALTIES[first_least(losses)]
    inverse = 1 / (variances + penalty)
    return Ridge(
        directions @ (covariances * inverse[:, None]) * unit,
        rotated * np.sqrt(inverse),
        left_out_errors(penalty) * shares[:, None] * unit,
    )


def _rows_of_groups(groups: np.ndarray) -> list[np.ndarray]:
    """For each size of group above 1, a table with a line of rows for each such group."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]


def _without_the_group(whitened: np.ndarray, shares: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Solves (I - H) e = errors for each group's block H of the hat matrix, by its shorter side."""
    weighted = whitened.transpose(0, 2, 1) * shares[:, None]
    _, rows, terms = whitened.shape
    if rows <= terms:
        return np.linalg.solve(np.eye(rows) * (1 + 1e-12) - whitened @ weighted, errors)
    inner = np.eye(terms) * (1 + 1e-12) - weighted @ whitened
    return errors + whitened @ np.linalg.solve(inner, weighted @ errors)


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
