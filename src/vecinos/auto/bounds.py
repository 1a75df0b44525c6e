"""The range within which a numeric target is predicted."""

import numpy as np

_LEAST_IN_A_PILE, _PROPORTION_IN_A_PILE = 3, 0.05


def piled_ends(y: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest target, or infinity for an end at which few rows lie.

    An open tail thins out. An end that has more rows than the value beside it, or that has a good
    part of all the rows, is a limit instead, as 100 is for a mark.
    """
    values, counts = np.unique(y, return_counts=True)
    ends, beside = counts[[0, -1]], counts.take([1, len(counts) - 2], mode="clip")
    is_pile = (ends >= _LEAST_IN_A_PILE) & (
        (ends > beside) | (ends >= _PROPORTION_IN_A_PILE * len(y))
    )
    low, high = np.where(is_pile, values[[0, -1]], [-np.inf, np.inf])
    return float(low), float(high)


def prediction_bounds(y: np.ndarray) -> tuple[float, float]:
    """Return the least and the greatest value that may be predicted.

    A trend may carry a prediction past an open end. But if no target is negative, it stops halfway
    from the least one to 0, so that a price stays positive.
    """
    low, high = piled_ends(y)
    return (max(low, float(y.min()) / 2) if y.min() >= 0 else low), high
