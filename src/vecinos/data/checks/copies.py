"""Rows that are copies of others, told from those that repeat by chance."""

from typing import NamedTuple

import numpy as np

from vecinos.data.limits import FEW_VALUES, LEAST_ROWS
from vecinos.engine.search.duplicates import row_hashes


def fingerprints(values: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
    """A 64-bit hash of each row, in which all blanks are alike, as are 0 and -0."""
    hashes = np.empty(len(values), np.uint64)
    for start in range(0, len(values), 2**14):
        part = slice(start, start + 2**14)
        cells = values[part] if targets is None else np.column_stack([values[part], targets[part]])
        hashes[part] = row_hashes(cells, by_value=True)
    return hashes


class Repeats(NamedTuple):
    """The rows that have the predictors and target of another. Each kind has one example."""

    first_of: np.ndarray  # for each row, the first that is the same
    examples: np.ndarray
    counts: np.ndarray
    expected: np.ndarray  # how many other rows chance would make the same, given the columns so far
    disputed: np.ndarray  # whether the same predictors also occur with another target
    upsampled: np.ndarray  # whether rows of its class repeat far more often than the others
    times_stacked: int  # every row occurs a multiple of this many times

    def allowing_for(self, cells: np.ndarray) -> "Repeats":
        """One more column, taken as independent of the others."""
        shares = _share_of_others(cells, self.examples, self.counts)
        return self._replace(expected=self.expected * shares)

    def originals(self) -> np.ndarray | None:
        """For each row, the one that it is a copy of, or itself; None in a coarse table.

        With few distinct values, rows repeat by chance, and new rows will too. Those are no copies.
        """
        natural = _is_likely(self.counts - 1, self.expected) | self.disputed
        is_coarse = self.counts[~natural].sum() <= self.counts[natural].sum()
        copied = self.upsampled | ((self.expected < 1) & ~is_coarse)
        if self.times_stacked == 1 and not copied.any():
            return None
        # Equal rows are interchangeable, so any `times_stacked` of them are a row and its copies.
        order, originals = np.argsort(self.first_of, kind="stable"), np.empty_like(self.first_of)
        originals[order] = np.repeat(order[:: self.times_stacked], self.times_stacked)
        return np.where(np.isin(self.first_of, self.examples[copied]), self.first_of, originals)


def find_repeats(predictors: np.ndarray, targets: np.ndarray) -> Repeats | None:
    """From the fingerprints of the predictors. No column of those has been allowed for yet."""
    both = np.column_stack([predictors, fingerprints(targets[:, None])])
    hashes = row_hashes(both.view(np.float64))
    if np.diff(np.sort(hashes)).all():
        return None
    _, first, kind_of, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    examples, counts = first[sizes > 1], sizes[sizes > 1]
    same_target = _share_of_others(targets, examples, counts)
    # Dependent columns repeat more than independent ones, and show it by other targets.
    disputed = (_count_equal(predictors, predictors[examples]) > counts) & (same_target > 0.01)
    upsampled = _is_upsampled(targets[first], sizes > 1)[sizes > 1]
    times_stacked = int(np.gcd.reduce(sizes)) if len(sizes) >= LEAST_ROWS else 1
    expected = len(targets) * same_target
    return Repeats(first[kind_of], examples, counts, expected, disputed, upsampled, times_stacked)


def _is_upsampled(targets: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """For each distinct row, whether those of its class repeat far more often than those of the
    class with the most distinct rows. By nature it is the larger class that repeats more."""
    classes = np.unique(targets, return_inverse=True)[1]
    sizes = np.bincount(classes)
    shares = np.bincount(classes, repeats) / sizes
    usual = shares[sizes.argmax()]
    error = np.sqrt(usual * (1 - usual) / sizes)
    is_far_more = shares > np.maximum(2 * usual, usual + np.maximum(4 * error, 0.25))
    return (is_far_more & (sizes > FEW_VALUES))[classes]


def find_counted_combinations(predictors: np.ndarray) -> np.ndarray | None:
    """Each row's combination, if weighted rows that all differ are a table of counts.

    Holding out one such row alone would leave its combination with only the other targets.
    """
    combinations = np.unique(predictors, return_inverse=True)[1]
    return combinations if FEW_VALUES < combinations.max() < 0.75 * len(predictors) else None


def _count_equal(cells: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    ordered = np.sort(cells)
    return np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted)


def _share_of_others(cells: np.ndarray, examples: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Of the rows that are not an example's copies, the share that have its value."""
    others = len(cells) - copies
    equal = _count_equal(cells, cells[examples]) - copies
    return np.where(others > 0, equal / np.maximum(others, 1), 1.0)


def _is_likely(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    from scipy.special import pdtrc

    return (expected >= 1) | (pdtrc(found - 1, expected) > 0.01)
