"""Whether a counter, such as 1001, 1002, 1004, only names the rows or also measures them."""

import numpy as np

from vecinos.data.columns.base import FEW_VALUES

_SIGNIFICANCE = 0.01  # About this proportion of the counters that tell nothing are kept anyway.
_MOST_CLASSES = 20


def is_sorted(cells: np.ndarray, are_classes: bool) -> bool:
    """Return whether numbers only rise or only fall, or whether each class is one unbroken run."""
    steps = np.diff(cells)
    if are_classes:
        return bool(np.count_nonzero(steps) < len(np.unique(cells)))
    return bool((steps >= 0).all() or (steps <= 0).all())


def depends_on_order(columns: list[tuple[np.ndarray, bool]]) -> bool:
    """Return whether any column varies with the order of its cells, by Neyman's smooth test.

    Each column comes with whether it holds classes. In a random order, every cosine coefficient
    has the same variance. A trend, a hump or a season puts more into the lowest frequencies.
    """
    from scipy.fft import dct
    from scipy.special import chdtrc

    p_values = []
    for cells, are_classes in columns:
        for signal in _signals(cells[~np.isnan(cells)], are_classes):
            power = np.square(dct(signal / signal.std(), norm="ortho")[1:]).cumsum()
            counts = 2 ** np.arange(int(np.log2(len(power))))
            p_values.append(chdtrc(counts, power[counts - 1]).min() * len(counts))
    return bool(min(p_values, default=1.0) * len(p_values or [1]) < _SIGNIFICANCE)


def _signals(cells: np.ndarray, are_classes: bool) -> list[np.ndarray]:
    """Return the ranks of numbers, or an indicator for each of the commonest classes."""
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if len(counts) < 2 or len(cells) < FEW_VALUES:
        return []
    if not are_classes:
        return [(counts.cumsum() - counts / 2)[codes]]
    commonest = np.argsort(-counts, kind="stable")[: 1 if len(counts) == 2 else _MOST_CLASSES]
    return [(codes == code).astype(float) for code in commonest if counts[code] > 2]
