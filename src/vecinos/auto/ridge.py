"""One ridge regression, whose penalty is chosen by leaving each row, or each group, out exactly."""

from typing import NamedTuple

import numpy as np

from vecinos.metrics.counts import effective_rows

PENALTIES = 10.0 ** np.arange(1.5, -6.1, -0.5)
CLEARLY_WORSE = 4.0  # A penalty whose log-likelihood is this far below the best has no say.
_NO_ERROR = 1e-20


class Ridge(NamedTuple):
    """A fitted ridge regression, with what it takes to leave rows out of it without refitting.

    Without row q, the fitted value of row i falls by influence[q] * (whitened[i] @ whitened[q]),
    plus an amount that is the same for all rows. Without a group, it falls by the sum of that over
    the group's rows.
    """

    slopes: np.ndarray  # (terms, outputs)
    whitened: np.ndarray  # (rows, directions)
    influence: np.ndarray  # (rows, outputs)


class LeftOutSlopes:
    """How the slopes of a ridge regression change when a group of its rows is left out.

    Without the group, the fitted value of row i falls by `whitened[i]` times that change.
    """

    def __init__(self, whitened: np.ndarray, influence: np.ndarray, groups: np.ndarray) -> None:
        from scipy.sparse import csr_array

        self._whitened, self._groups, places = whitened, groups, (groups, np.arange(len(groups)))
        self._influence_by_group = [csr_array((output, places)) for output in influence.T]

    def changes(self, rows: np.ndarray) -> np.ndarray:
        """Return the change without each row's group, as (rows, directions, outputs)."""
        groups, positions = np.unique(self._groups[rows], return_inverse=True)
        by_output = [influence[groups] @ self._whitened for influence in self._influence_by_group]
        return np.stack(by_output, axis=-1)[positions]


def fit_ridge(
    terms: np.ndarray,
    outputs: np.ndarray,
    weights: np.ndarray,
    unit: float,
    groups: np.ndarray | None = None,
) -> Ridge:
    proportions = weights / weights.sum()
    terms, outputs = terms - proportions @ terms, (outputs - proportions @ outputs) / unit
    variances, directions = principal(terms * np.sqrt(proportions)[:, None])
    rotated = terms @ directions
    squares, covariances = np.square(rotated), rotated.T @ (outputs * proportions[:, None])

    blocks = [] if groups is None else rows_of_groups(groups)

    def left_out_errors(penalty: float) -> np.ndarray:
        inverse = 1 / (variances + penalty)
        leverage = proportions * (1 + squares @ inverse)
        errors = outputs - rotated @ (covariances * inverse[:, None])
        left_out = errors / np.maximum(1 - leverage, 1e-12)[:, None]
        for rows in blocks:
            whitened = np.insert(rotated[rows] * np.sqrt(inverse), 0, 1.0, axis=2)
            left_out[rows] = without_the_group(whitened, proportions[rows], errors[rows])
        return left_out

    losses = np.array([proportions @ np.square(left_out_errors(p)).sum(axis=1) for p in PENALTIES])
    # The penalties that do about as well as the best are averaged, so that no row tips the choice.
    size = effective_rows(np.bincount(groups, weights) if groups is not None else weights)
    says = near_least(size / 2 * np.log(losses + _NO_ERROR), CLEARLY_WORSE)
    penalty = np.exp(says @ np.log(PENALTIES))
    inverse = 1 / (variances + penalty)
    return Ridge(
        directions @ (covariances * inverse[:, None]) * unit,
        rotated * np.sqrt(inverse),
        left_out_errors(penalty) * proportions[:, None] * unit,
    )


def rows_of_groups(groups: np.ndarray) -> list[np.ndarray]:
    """Return, for each group size above 1, the groups' rows as an array of (groups, size)."""
    order = np.argsort(groups, kind="stable")
    sizes = np.bincount(groups)[groups[order]]
    return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes[sizes > 1])]


def without_the_group(
    whitened: np.ndarray, proportions: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """Solve (I - H) e = errors for each group's block H of the hat matrix.

    The system is solved in the space of the rows or of the terms, whichever is smaller.
    """
    weighted = whitened.transpose(0, 2, 1) * proportions[:, None]
    _, rows, terms = whitened.shape
    if rows <= terms:
        return np.linalg.solve(np.eye(rows) * (1 + 1e-12) - whitened @ weighted, errors)
    inner = np.eye(terms) * (1 + 1e-12) - weighted @ whitened
    return errors + whitened @ np.linalg.solve(inner, weighted @ errors)


def first_least(losses: np.ndarray) -> int:
    """Return the position of the first loss that equals the least, up to rounding."""
    return int(np.argmax(losses <= losses.min() * (1 + 1e-8) + 1e-20))


def near_least(losses: np.ndarray, margin: float) -> np.ndarray:
    """Return weights that sum to 1, and fall smoothly to 0 at `margin` above the least loss."""
    weights = np.maximum(1 - (losses - losses.min()) / margin, 0) ** 4
    return weights / weights.sum()


def principal(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rising eigenvalues and the vectors of table.T @ table, by the smaller Gram."""
    is_wide = table.shape[1] > len(table)
    variances, vectors = np.linalg.eigh(table @ table.T if is_wide else table.T @ table)
    kept = variances > 1e-12 * max(variances.max(initial=0), 1)
    variances, vectors = variances[kept], vectors[:, kept]
    return variances, table.T @ vectors / np.sqrt(variances) if is_wide else vectors
