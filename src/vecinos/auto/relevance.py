"""Column weights, from the information that each column gives about the target.

A weight is the root of that information, alone or with another column. Information is
measured by the G statistic, which is 2 * rows * mutual information. By chance alone, G is
about chi-squared: its mean is the degrees of freedom, and its variance twice that. The rows of
a group repeat one another, so G is first divided by Rao and Scott's design effect.

A number is shared between the two nearest bins of its rank. With sharp edges, one training row more
or less would push a row across half of them, in every column.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from vecinos.auto.order import shuffles
from vecinos.data.dataset import Dataset, usual_group_size
from vecinos.engine.distances.statistics import inverse
from vecinos.engine.search.neighbors import ROUNDING
from vecinos.metrics.counts import effective_rows

BINS = 10
_PAIR_BINS = 3
_MOST_PAIRED = 300  # With more columns, pairs are not tried, since the work is quadratic.
_FALSE_PAIRS = 0.05  # the chance that any pair seems to interact when none does
_SHUFFLES = 8
_CLEAR = 3  # Some column must be this many standard deviations above chance.
_CENTRES = np.linspace(0, 1, 13)  # Shared bins tell less apart, so these are worth about 9 others.
# A large effect on a few rows shows best with further bins for the outer 1% and 3%.
_WITH_TAILS = np.union1d(_CENTRES, [0.01, 0.03, 0.97, 0.99])


class _Bins(NamedTuple):
    """Each row's bins, and the proportion of it in each. Both have shape (1 or 2, rows)."""

    codes: np.ndarray
    parts: np.ndarray

    @classmethod
    def of_levels(cls, codes: np.ndarray) -> "_Bins":
        return cls(codes[None], np.ones((1, len(codes))))

    @classmethod
    def of_ranks(cls, ranks: np.ndarray, centres: np.ndarray) -> "_Bins":
        """Share each rank between the centres on its two sides. Blanks get a further bin."""
        places = np.nan_to_num(np.interp(ranks, centres, range(len(centres))), nan=len(centres) + 1)
        below = places.astype(np.int64)
        return cls(np.array([below, below + 1]), np.array([1 - places + below, places - below]))

    def take(self, rows: np.ndarray) -> "_Bins":
        return _Bins(self.codes[:, rows], self.parts[:, rows])

    def sums(self, amounts: np.ndarray | float) -> np.ndarray:
        return np.bincount(self.codes.ravel(), (self.parts * amounts).ravel())

    def freedom(self) -> float:
        """Return the degrees of freedom. If no row is shared, that is one less than the bins."""
        freedom = float(self.sums(self.parts) @ inverse(self.sums(1.0))) - 1
        return freedom if freedom > ROUNDING else 0.0


def relevance(dataset: Dataset, used: np.ndarray) -> np.ndarray:
    """Return a weight from 0 to 1 for each of the `used` columns."""
    if dataset.groups and dataset.groups.source == "copies":
        # One row stands for its copies exactly, whereas a design effect would be set by the row
        # that is copied most, and hide a column of many levels.
        originals = np.unique(dataset.groups.codes, return_index=True)[1]
        dataset = replace(dataset.take(np.sort(originals)), groups=None)
    has_classes = dataset.schema.y.has_classes
    y, weights = dataset.y, dataset.weights
    if dataset.sample_weight is not None:
        weights = weights / weights.sum() * effective_rows(weights)

    def outcomes(bins: int) -> np.ndarray:
        return y if has_classes else _by_rank(y, bins)

    def is_category(position: int) -> bool:
        return dataset.schema.columns[position].measured_as in ("nominal", "binary")

    def codes(position: int, bins: int | None) -> np.ndarray:
        cells = dataset.column(position)
        if not is_category(position):
            return _by_rank(cells, bins or BINS)
        levels = np.nan_to_num(cells, nan=-1).astype(np.int64) + 1
        return _commonest(levels, bins) if bins else levels

    target = _Bins.of_levels(y) if has_classes else _Bins.of_ranks(_ranks(y), _CENTRES)
    # These index the rows by target, so a shift by one place gives a row nearly the same target.
    shuffled = np.argsort(y, kind="stable")[shuffles(dataset, np.sort(used), _SHUFFLES)]
    # The design effects: one row for the binned target, and one for its raw values.
    effects = np.ones((2, len(used)))
    if groups := dataset.groups:
        of_columns = [_agreement(codes(at, None), groups.codes) for at in used]
        of_target = _agreement(outcomes(BINS), groups.codes), _correlation(y, groups.codes)
        effects += (usual_group_size(groups.codes) - 1) * np.outer(of_target, of_columns)
    g, freedom = np.zeros((2, len(used)))
    amounts = None if has_classes or not np.ptp(y) else _with_shuffles(y, shuffled, weights)
    for place, at in enumerate(used):
        if is_category(at):
            bins = with_tails = _Bins.of_levels(codes(at, None))
        else:
            ranks = _ranks(dataset.column(at))
            bins = _Bins.of_ranks(ranks, _CENTRES)
            with_tails = bins if amounts is None else _Bins.of_ranks(ranks, _WITH_TAILS)
        g[place], freedom[place] = _g_alone(bins, target, shuffled, weights, effects[0, place])
        if amounts is not None and freedom[place]:
            g[place] = max(g[place], _g_of_amounts(with_tails, amounts, weights, effects[1, place]))
    varies = freedom > 0
    if 1 < varies.sum() <= _MOST_PAIRED:
        coarse = np.column_stack([codes(at, _PAIR_BINS) for at in used[varies]])
        coarse_outcomes = _commonest(outcomes(_PAIR_BINS), BINS)
        g[varies] += _g_in_pairs(coarse, coarse_outcomes, weights, effects[:, varies].max(axis=0))
    deviations = np.sqrt(2 * freedom)
    if (g > _CLEAR * deviations).any():
        # A root is steep near 0, so within the reach of chance the weight rises in a line instead.
        roots = g * inverse(np.sqrt(g + deviations))
        return roots / roots.max()
    # No column is clearly relevant, so weights would be noise. Neighbours may still find a pattern.
    return varies * 1.0 if varies.any() else np.ones(len(used))


def _agreement(codes: np.ndarray, groups: np.ndarray) -> float:
    """Return how much more often than chance two rows of a group share a code, from 0 to 1."""
    together = np.unique(groups * (codes.max() + 1) + codes, return_counts=True)[1]
    same, pairs = (counts @ (counts - 1.0) for counts in (together, np.bincount(groups)))
    chance = np.square(np.bincount(codes) / len(codes)).sum()
    return float(np.clip((same / pairs - chance) / max(1 - chance, ROUNDING), 0, 1))


def _correlation(values: np.ndarray, groups: np.ndarray) -> float:
    """Return the correlation between two rows of the same group, from 0 to 1."""
    centred, sizes = (values - values.mean()) / (np.ptp(values) or 1), np.bincount(groups)
    products = np.square(np.bincount(groups, centred)).sum() - centred @ centred
    return float(np.clip(products / (sizes @ (sizes - 1.0)) / (centred.var() or 1), 0, 1))


def _ranks(cells: np.ndarray) -> np.ndarray:
    """Return each cell's mid-rank, between 0 and 1, or NaN for a blank."""
    known, ranks = ~np.isnan(cells), np.full(len(cells), np.nan)
    _, places, counts = np.unique(cells[known], return_inverse=True, return_counts=True)
    ranks[known] = ((np.cumsum(counts) - counts / 2) / max(len(places), 1))[places]
    return ranks


def _by_rank(cells: np.ndarray, bins: int) -> np.ndarray:
    """Bin cells by mid-rank, so that equal values share a bin. Blanks get a further bin."""
    return np.nan_to_num(_ranks(cells) * bins + ROUNDING, nan=bins).astype(np.int64)


def _commonest(codes: np.ndarray, bins: int) -> np.ndarray:
    """Give each of the commonest levels a bin, and put all the others in the last."""
    places = np.argsort(np.argsort(-np.bincount(codes), kind="stable"))
    return np.minimum(places, bins - 1)[codes]


def _log_terms(counts: np.ndarray | float) -> np.ndarray:
    from scipy.special import xlogy  # A command without Auto need not load SciPy.

    return xlogy(counts, counts, dtype=np.float64)


def _g(bins: _Bins, target: _Bins, weights: np.ndarray) -> float:
    cells = (bins.codes[:, None] * (target.codes.max() + 1) + target.codes).ravel()
    if cells.max() > 4 * len(cells):
        cells = np.unique(cells, return_inverse=True)[1]
    both = np.bincount(cells, (bins.parts[:, None] * (target.parts * weights)).ravel())
    down, across = (_log_terms(part.sums(weights)).sum() for part in (bins, target))
    return 2 * float(_log_terms(both).sum() - down - across + _log_terms(weights.sum()))


def _g_alone(
    bins: _Bins, target: _Bins, shuffled: np.ndarray, weights: np.ndarray, design_effect: float
) -> tuple[float, float]:
    """Return a column's G less what chance would give, and its degrees of freedom."""
    chance = freedom = bins.freedom() * target.freedom()
    # With few rows in a cell, G is far from chi-squared.
    if bins.freedom() > BINS + ROUNDING or freedom > len(weights):
        by_chance = [_g(bins, target.take(rows), weights) for rows in shuffled]
        chance = float(np.mean(by_chance)) * (1 + ROUNDING)
    g = _g(bins, target, weights) / design_effect - chance
    return max(g, 0.0) if freedom else 0.0, freedom


def _with_shuffles(values: np.ndarray, shuffled: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the target and some shuffles of it, each standardised and times the weights."""
    values = (values - values.mean()) / np.ptp(values)
    amounts = np.vstack([values, values[shuffled]])
    amounts -= np.average(amounts, axis=1, weights=weights, keepdims=True)
    return amounts * weights / np.sqrt(np.square(amounts) @ weights)[:, None]


def _g_of_amounts(
    bins: _Bins, amounts: np.ndarray, weights: np.ndarray, design_effect: float
) -> float:
    """Return G from the variance of the target that the bins' means explain.

    This catches a large effect on a few rows, which the binned target misses.
    One outlier can make it large, so it must be well beyond what any shuffle shows.
    """
    inverse_sizes = inverse(bins.sums(weights))
    explained = np.array([np.square(bins.sums(one)) @ inverse_sizes for one in amounts])
    g = -weights.sum() * np.log(np.maximum(1 - explained, 1 / BINS**2))
    return max(float(g[0] / design_effect - 2 * g[1:].max()), 0.0)


def _g_in_pairs(
    codes: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, design_effects: np.ndarray
) -> np.ndarray:
    """Return the most that each column and a partner add to their separate information.

    Only what is clearly beyond chance counts. This keeps columns that matter only in a pair.
    """
    from scipy.special import chdtri

    rows, width = codes.shape
    bins = int(codes.max()) + 1
    flags = (codes[:, :, None] == np.arange(bins)).reshape(rows, -1).astype(np.float32)
    sizes = np.bincount(outcomes, weights)
    # Sums of ones are exact in float32.
    weighted = flags if (weights == 1).all() else flags * weights[:, None]
    totals, terms = np.zeros((2, width * bins, width * bins))
    for outcome in np.flatnonzero(sizes):
        members = flags[outcomes == outcome]
        counts = (members if weighted is flags else weighted[outcomes == outcome]).T @ members
        totals += counts
        terms += _log_terms(counts)

    def by_pair(cells: np.ndarray) -> np.ndarray:
        return cells.reshape(width, bins, width, bins).sum(axis=(1, 3))

    def beyond_each(pairs: np.ndarray) -> np.ndarray:
        return pairs - pairs.diagonal() - pairs.diagonal()[:, None]

    half_g = by_pair(terms - _log_terms(totals))
    half_g = half_g - _log_terms(sizes).sum() + _log_terms(sizes.sum())
    freedom = beyond_each((by_pair(totals > 0) - 1) * (np.count_nonzero(sizes) - 1))
    distinct, places = np.unique(np.maximum(freedom, 1), return_inverse=True)
    chance = chdtri(distinct, _FALSE_PAIRS / (width**2 / 2))[places.reshape(freedom.shape)]
    g = 2 * beyond_each(half_g) / np.minimum.outer(design_effects, design_effects)
    return np.maximum(g - chance, 0).max(axis=1)
