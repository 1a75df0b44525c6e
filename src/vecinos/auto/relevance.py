"""Column weights: the root of what each column tells about the target, alone or with another.

What is told is measured as G, which is 2 * rows * mutual information. By chance alone, G is
about chi-squared: its mean is the degrees of freedom, and its variance twice that.
"""

import numpy as np
from scipy.special import chdtri, xlogy

from vecinos.features.training import Training
from vecinos.voting.ties import ROUNDING

BINS = 10
_PAIR_BINS = 3
_MOST_PAIRED = 300  # columns; the work grows with the square
_FALSE_PAIRS = 0.05  # the chance that any pair seems to interact when none does
_SHUFFLES = 8
_CLEAR = 3  # standard deviations above chance
_FINE_BINS = 100
# From fine bins to the usual ones, but for the last 1% and 3% of each tail. Blanks come last.
_WITH_TAILS = np.searchsorted([1, 3, *range(10, 100, 10), 97, 99, 100], range(101), side="right")


def relevance(training: Training, used: np.ndarray) -> np.ndarray:
    """For the `used` columns, from 0 to 1."""
    target = training.y

    def outcomes(bins: int) -> np.ndarray:
        return _by_rank(target.values, bins) if target.labels is None else target.values

    def codes(position: int, bins: int | None) -> np.ndarray:
        cells = training.values[:, position]
        if training.columns[position].kind not in ("nominal", "binary"):
            return _by_rank(cells, bins or BINS)
        levels = np.nan_to_num(cells, nan=-1).astype(np.int64) + 1
        return _commonest(levels, bins) if bins else levels

    fine = outcomes(BINS)
    told, freedom = np.array([_told_alone(codes(at, None), fine) for at in used]).T
    varies = freedom > 0
    if target.labels is None and varies.any():
        amounts = _with_shuffles(target.values)
        for place, at in enumerate(used):
            is_category = training.columns[at].kind in ("nominal", "binary")
            groups = codes(at, None) if is_category else _WITH_TAILS[codes(at, _FINE_BINS)]
            told[place] = max(told[place], _told_of_amounts(groups, amounts))
    if 1 < varies.sum() <= _MOST_PAIRED:
        coarse = np.column_stack([codes(at, _PAIR_BINS) for at in used[varies]])
        told[varies] += _told_in_pairs(coarse, _commonest(outcomes(_PAIR_BINS), BINS))
    if (told > _CLEAR * np.sqrt(2 * freedom)).any():
        return np.sqrt(told / told.max())
    # Such weights would be noise, and the pattern may be one that only the neighbours can see.
    return varies * 1.0 if varies.any() else np.ones(len(used))


def _by_rank(cells: np.ndarray, bins: int) -> np.ndarray:
    """Bins of mid-ranks, so that equal values share one. Blanks have a further bin."""
    known = ~np.isnan(cells)
    _, places, counts = np.unique(cells[known], return_inverse=True, return_counts=True)
    codes = np.full(len(cells), bins)
    codes[known] = ((2 * np.cumsum(counts) - counts) * bins // max(2 * len(places), 1))[places]
    return codes


def _commonest(codes: np.ndarray, bins: int) -> np.ndarray:
    """A bin for each common level, and the last for all the others."""
    places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(places, bins - 1)[codes]


def _log_terms(counts: np.ndarray | int) -> np.ndarray:
    return xlogy(counts, counts, dtype=np.float64)


def _g(codes: np.ndarray, outcomes: np.ndarray) -> float:
    joint = np.unique(codes * (outcomes.max() + 1) + outcomes, return_counts=True)[1]
    both, down, across = (
        _log_terms(counts).sum() for counts in (joint, np.bincount(codes), np.bincount(outcomes))
    )
    return 2 * float(both - down - across + _log_terms(len(codes)))


def _told_alone(codes: np.ndarray, outcomes: np.ndarray) -> tuple[float, float]:
    """Beyond chance, and the degrees of freedom."""
    levels, classes = (np.count_nonzero(np.bincount(part)) for part in (codes, outcomes))
    chance = freedom = float((levels - 1) * (classes - 1))
    # With few rows in a cell, G is far from chi-squared.
    if levels > BINS + 1 or freedom > len(codes):
        random = np.random.default_rng(0)
        shuffled = [_g(codes, random.permutation(outcomes)) for _ in range(_SHUFFLES)]
        chance = float(np.mean(shuffled)) * (1 + ROUNDING)
    return max(_g(codes, outcomes) - chance, 0.0) if freedom else 0.0, freedom


def _with_shuffles(values: np.ndarray) -> np.ndarray:
    """The target, centred and of length 1, and then shuffles of it."""
    centred = (values - values.mean()) / np.ptp(values)
    centred /= np.linalg.norm(centred)
    random = np.random.default_rng(0)
    return np.array([centred, *(random.permutation(centred) for _ in range(_SHUFFLES))])


def _told_of_amounts(groups: np.ndarray, amounts: np.ndarray) -> float:
    """G from the variance that the groups' means explain. Ranks miss a large effect on few rows.

    One outlier can make it large, so it must be well beyond what any shuffle shows.
    """
    sizes = np.maximum(np.bincount(groups), 1)
    explained = np.array([np.square(np.bincount(groups, one)) @ (1 / sizes) for one in amounts])
    told = -len(groups) * np.log(np.maximum(1 - explained, 1 / BINS**2))
    return max(float(told[0] - 2 * told[1:].max()), 0.0)


def _told_in_pairs(codes: np.ndarray, outcomes: np.ndarray) -> np.ndarray:
    """For each column, the most by which it and a partner tell more than the two do apart.

    Only what is clearly beyond chance counts. It saves columns that mean nothing alone.
    """
    rows, width = codes.shape
    bins = int(codes.max()) + 1
    flags = (codes[:, :, None] == np.arange(bins)).reshape(rows, -1).astype(np.float32)
    sizes = np.bincount(outcomes)
    totals, terms = np.zeros((2, width * bins, width * bins))
    for outcome in np.flatnonzero(sizes):
        members = flags[outcomes == outcome]
        counts = members.T @ members
        totals += counts
        terms += _log_terms(counts)

    def by_pair(cells: np.ndarray) -> np.ndarray:
        return cells.reshape(width, bins, width, bins).sum(axis=(1, 3))

    def beyond_each(pairs: np.ndarray) -> np.ndarray:
        return pairs - pairs.diagonal() - pairs.diagonal()[:, None]

    shown = by_pair(terms - _log_terms(totals)) - _log_terms(sizes).sum() + _log_terms(rows)
    freedom = beyond_each((by_pair(totals > 0) - 1) * (np.count_nonzero(sizes) - 1))
    distinct, places = np.unique(np.maximum(freedom, 1), return_inverse=True)
    chance = chdtri(distinct, _FALSE_PAIRS / (width**2 / 2))[places.reshape(freedom.shape)]
    return np.maximum(2 * beyond_each(shown) - chance, 0).max(axis=1)
