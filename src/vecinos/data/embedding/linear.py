"""Principal axes and ridge regressions of a matrix that is known only by its products."""

from typing import Any

import numpy as np

_SPARE_AXES, _POWER_STEPS = 8, 4
_STEPS, _TOLERANCE = 40, 1e-2


def principal_axes(features: Any, count: int) -> np.ndarray:
    """Return up to `count` right singular vectors, by Halko's randomised method.

    A direction that holds only rounding errors is left out.
    """
    size = min(count + _SPARE_AXES, *features.shape)
    if not size:
        return np.zeros((features.shape[1], 0), np.float32)
    basis = np.random.default_rng(0).standard_normal((features.shape[1], size), np.float32)
    for _ in range(_POWER_STEPS):
        basis = features.T @ np.linalg.qr(features @ basis)[0]
    axes, sizes, _ = np.linalg.svd(basis, full_matrices=False)
    return np.ascontiguousarray(axes[:, : min(count, np.count_nonzero(sizes > 1e-4 * sizes[0]))])


def ridge_slopes(
    features: Any, outputs: np.ndarray, weights: np.ndarray, penalty: float
) -> np.ndarray:
    """Solve a ridge regression for each column of `outputs`, with that column of `weights`.

    There is no intercept. All are solved together by conjugate gradients, to a precision that is
    well within their sampling error.
    """
    transposed = features.T
    residual = transposed @ (weights * outputs)
    slopes, direction, size = np.zeros_like(residual), residual.copy(), _dots(residual, residual)
    enough = _TOLERANCE**2 * size
    for _ in range(_STEPS):
        if (size <= enough).all():
            break
        image = transposed @ (weights * (features @ direction)) + penalty * direction
        step = size / np.maximum(_dots(direction, image), 1e-30)
        slopes += step * direction
        residual -= step * image
        last, size = size, _dots(residual, residual)
        direction = residual + size / np.maximum(last, 1e-30) * direction
    return slopes


def _dots(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", left, right)
