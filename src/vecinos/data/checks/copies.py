"""Telling rows that are copies of others from rows that repeat by chance."""

from typing import NamedTuple

import numpy as np

from vecinos.data.columns.base import FEW_VALUES, LEAST_ROWS
from vecinos.engine.search.duplicates import row_hashes

# If chance would give a row fewer equals than this, one that it has is no accident.
RARE = 0.01


def fingerprints(values: np.ndarray, targets: np.ndarray | None = None) -> np.ndarray:
    """Return a 64-bit hash of each row. All blanks hash alike, and so do 0 and -0."""
    hashes = np.empty(len(values), np.uint64)
    for start in range(0, len(values), 2**14):
        part = slice(start, start + 2**14)
        cells = values[part] if targets is None else np.column_stack([values[part], targets[part]])
        hashes[part] = row_hashes(cells, by_value=True)
    return hashes


class Repeats(NamedTuple):
    """The sets of rows that have the same predictors and target.

    Every array but `first_of` has an entry for each set of two rows or more.
    """

    first_of: np.ndarray  # For each row of the table, the first row that equals it.
    examples: np.ndarray  # The set's first row.
    counts: np.ndarray  # The set's number of rows.
    expected: np.ndarray  # How many other rows would equal it by chance, given the columns so far.
    disputed: np.ndarray  # Whether its predictors also occur with another target.
    upsampled: np.ndarray  # Whether rows of its class repeat far more often than other rows.
    times_stacked: int  # Every row of the table occurs a multiple of this many times.

    def allowing_for(self, cells: np.ndarray) -> "Repeats":
        """Lower `expected` for one more column, which is taken to be independent of the others."""
        proportions = proportion_alike(cells, self.examples, self.counts)
        return self._replace(expected=self.expected * proportions)

    def originals(self) -> np.ndarray | None:
        """Return, for each row, the row that it copies or else itself. None means no copies.

        Where columns have few distinct values, rows repeat by chance, which raises no doubt.
        """
        copied = self.upsampled | ((self.expected < RARE) & ~self.disputed)
        if self.times_stacked == 1 and not copied.any():
            return None
        # Equal rows are interchangeable, so any `times_stacked` of them are a row and its copies.
        order, originals = np.argsort(self.first_of, kind="stable"), np.empty_like(self.first_of)
        originals[order] = np.repeat(order[:: self.times_stacked], self.times_stacked)
        return np.where(np.isin(self.first_of, self.examples[copied]), self.first_of, originals)


def find_repeats(predictors: np.ndarray, targets: np.ndarray) -> Repeats | None:
    """Find the repeated rows, from the fingerprints of the predictors and from the targets.

    `expected` allows only for the target so far. The caller then allows for each predictor.
    """
    both = np.column_stack([predictors, fingerprints(targets[:, None])])
    hashes = row_hashes(both.view(np.float64))
    if np.diff(np.sort(hashes)).all():
        return None
    _, first, set_of, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    examples, counts = first[sizes > 1], sizes[sizes > 1]
    same_target = proportion_alike(targets, examples, counts)
    # Correlated columns repeat more often than independent ones would. The sign of that is the same
    # predictors occurring with different targets.
    disputed = (_count_equal(predictors, predictors[examples]) > counts) & (same_target > 0.01)
    upsampled = _is_upsampled(targets[first], sizes > 1)[sizes > 1]
    times_stacked = int(np.gcd.reduce(sizes)) if len(sizes) >= LEAST_ROWS else 1
    expected = len(targets) * same_target
    return Repeats(first[set_of], examples, counts, expected, disputed, upsampled, times_stacked)


def _is_upsampled(targets: np.ndarray, repeats: np.ndarray) -> np.ndarray:
    """Return, for each distinct row, whether its class seems to have been upsampled.

    That is so if its rows repeat far more often than those of the class with the most distinct
    rows. By chance alone, it is the larger class that would repeat more.
    """
    classes = np.unique(targets, return_inverse=True)[1]
    sizes = np.bincount(classes)
    proportions = np.bincount(classes, repeats) / sizes
    usual = proportions[sizes.argmax()]
    error = np.sqrt(usual * (1 - usual) / sizes)
    is_far_more = proportions > np.maximum(2 * usual, usual + np.maximum(4 * error, 0.25))
    return (is_far_more & (sizes > FEW_VALUES))[classes]


def find_counted_combinations(predictors: np.ndarray) -> np.ndarray | None:
    """Number each row's combination of predictors, if weighted rows seem to be a table of counts.

    Such a table has one row for each combination and target. Holding out one row alone would leave
    its combination with only the other targets.
    """
    combinations = np.unique(predictors, return_inverse=True)[1]
    return combinations if FEW_VALUES < combinations.max() < 0.75 * len(predictors) else None


def _count_equal(cells: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    ordered = np.sort(cells)
    return np.searchsorted(ordered, wanted, "right") - np.searchsorted(ordered, wanted)


def proportion_alike(cells: np.ndarray, examples: np.ndarray, copies: np.ndarray) -> np.ndarray:
    """Return the proportion of the rows, other than an example's copies, that have its value."""
    others = len(cells) - copies
    equal = _count_equal(cells, cells[examples]) - copies
    return np.where(others > 0, equal / np.maximum(others, 1), 1.0)
