"""The method in plain NumPy, one row at a time, sharing no code with the package.

A table is a float array with NaN for a blank, and `kinds` has a letter for each column:
n for numeric, b for binary, c for a category's code.
"""

import itertools

import numpy as np
import polars as pl
from scipy.stats import beta, norm, rankdata


def mixed_table(random, rows, kinds="nnnbcc", blank=0.1, lattice=False):
    draws = {
        "n": lambda: (
            random.integers(0, 5, rows) * 2.0 + 3 if lattice else random.lognormal(size=rows)
        ),
        "b": lambda: random.random(rows) < 0.4,
        "c": lambda: random.integers(0, 4, rows),
    }
    table = np.column_stack([draws[kind]() for kind in kinds]).astype(float)
    table[random.random(table.shape) < blank] = np.nan
    return table


def as_columns(table, kinds):
    def cell(value, kind):
        return None if np.isnan(value) else f"level {value:.0f}" if kind == "c" else value

    return {
        f"{kind}{j}": [cell(v, kind) for v in table[:, j].tolist()] for j, kind in enumerate(kinds)
    }


def as_frame(table, kinds):
    types = {f"{kind}{j}": pl.String if kind == "c" else pl.Float64 for j, kind in enumerate(kinds)}
    return pl.DataFrame(as_columns(table, kinds), schema=types)


def _spread(known, scale):
    if scale is None:
        return 1
    if np.ptp(known) == 0:
        return np.inf
    quartiles = np.subtract(*np.percentile(known, [75, 25]))
    spreads = {
        "standard": known.std(ddof=1),
        "range": np.ptp(known),
        "robust": quartiles or known.std(ddof=1),
    }
    return spreads.get(scale, 1)


def _ranked(known, cells, scale):
    if scale not in ("rank", "bins") or np.ptp(known) == 0:
        return cells
    order = np.argsort(known)
    ranks = np.interp(cells, known[order], (rankdata(known)[order] - 1) / (len(known) - 1))
    return np.minimum(np.floor(ranks * 10 + 1e-9), 9) / 9 if scale == "bins" else ranks


def minkowski(train, queries, kinds, p, scale, weights):
    total = np.zeros((len(queries), len(train)))
    for kind, x, q, weight in zip(kinds, train.T, queries.T, weights, strict=True):
        if kind == "c":
            gap = 1.0 * (np.nan_to_num(q, nan=-1)[:, None] != np.nan_to_num(x, nan=-1))
        else:
            known = x[~np.isnan(x)]
            x, q = (_ranked(known, np.nan_to_num(v, nan=np.median(known)), scale) for v in (x, q))
            gap = abs(q[:, None] - x) / _spread(known, scale)
        total = np.maximum(total, weight * gap) if np.isinf(p) else total + weight * gap**p
    return total if np.isinf(p) else total ** (1 / p)


def gower(train, queries, kinds, scale, weights):
    total, counted = np.zeros((2, len(queries), len(train)))
    shares_absence = np.zeros(total.shape, bool)
    for kind, x, q, weight in zip(kinds, train.T, queries.T, weights, strict=True):
        known = x[~np.isnan(x)]
        if kind == "n":
            x, q, known = (_ranked(known, cells, scale) for cells in (x, q, known))
        span = (np.ptp(known) or np.inf) if kind == "n" else 1

        def gaps(a, b, kind=kind, span=span):
            both_absent = (a[:, None] == 0) & (b == 0) & (kind == "b")
            return (
                1.0 * (a[:, None] != b) if kind == "c" else abs(a[:, None] - b) / span
            ), both_absent

        gap, both_absent = gaps(q, x)
        if len(known) < len(x):
            among, absent = gaps(known, known)
            pairs = among[~absent & ~np.eye(len(known), dtype=bool)]
            gap[:, np.isnan(x)] = pairs.mean() if len(pairs) else 0
        counts = ~np.isnan(q)[:, None] & ~both_absent
        total, counted = total + weight * np.where(counts, gap, 0), counted + weight * counts
        shares_absence |= both_absent
    return np.where(counted > 0, total / np.where(counted > 0, counted, 1), ~shares_absence)


def distances(train, queries, kinds=None, metric="euclidean", scale=None, weights=None, p=2):
    kinds = kinds or "n" * train.shape[1]
    weights = np.ones(len(kinds)) if weights is None else weights
    if metric == "gower":
        return gower(train, queries, kinds, scale, weights)
    p = {"euclidean": 2, "manhattan": 1, "chebyshev": np.inf}.get(metric, p)
    return minkowski(train, queries, kinds, p, scale, weights)


def vote_weights(apart, k, weights="uniform", tolerance=1e-4, dimension=1):
    """For one query, each training row's weight."""
    ordered = np.sort(apart)
    votes = apart**2 <= ordered[k - 1] ** 2 * (1 + tolerance) * (1 + 1e-11)
    ratio = np.minimum(apart / (ordered[min(k, len(apart) - 1)] or 1), 1 - 1e-6)
    ranks = rankdata(np.round(apart / (ordered[-1] or 1), 11))
    formulas = {
        "uniform": lambda: 1.0,
        "distance": lambda: 1.0 * (apart == 0) if ordered[0] == 0 else 1 / apart,
        "triangular": lambda: 1 - ratio,
        "epanechnikov": lambda: 0.75 * (1 - ratio**2),
        "gaussian": lambda: norm.pdf(ratio * norm.ppf(1 / (2 * (k + 1)))),
        "biweight": lambda: beta.pdf((ratio + 1) / 2, 3, 3),
        "triweight": lambda: beta.pdf((ratio + 1) / 2, 4, 4),
        "cos": lambda: np.cos(ratio * np.pi / 2),
        "rank": lambda: votes.sum() + 1 - ranks,
        "optimal": lambda: samworth(ranks, votes, dimension),
    }
    return votes * formulas[weights]()


def samworth(ranks, votes, d):
    """The weight of each place among the voters, averaged over rows that tie."""
    k, i = votes.sum(), np.arange(1, votes.sum() + 1)
    by_place = (1 + d / 2 - d / (2 * k ** (2 / d)) * np.diff(np.r_[0, i] ** (1 + 2 / d))) / k
    ordered = np.sort(ranks[votes])
    return np.array(
        [by_place[ordered == r].mean() if v else 0 for r, v in zip(ranks, votes, strict=True)]
    )


def classify(matrix, labels, k, weights="uniform", row_weights=1.0, dimension=1):
    """Shares, and winners."""
    classes, sizes = np.unique(labels, return_counts=True)
    shares, winners = [], []
    for apart in matrix:
        weight = vote_weights(apart, k, weights, dimension=dimension) * row_weights
        votes = np.array([weight[labels == c].sum() for c in classes]) / weight.sum()
        spent = np.array(
            [(apart * row_weights)[(labels == c) & (weight > 0)].sum() for c in classes]
        )
        leaders = votes >= votes.max() * (1 - 1e-12)
        leaders &= spent <= spent[leaders].min() * (1 + 1e-12)
        shares.append(votes)
        winners.append(classes[np.argmax(sizes * leaders)])
    return np.array(shares), np.array(winners)


def regress(matrix, targets, k, weights="uniform", row_weights=1.0, dimension=1):
    return np.array(
        [
            np.average(
                targets, weights=vote_weights(d, k, weights, dimension=dimension) * row_weights
            )
            for d in matrix
        ]
    )


def cycled(count, *choices):
    """`count` combinations in which every choice of every list turns up."""
    return list(itertools.islice(zip(*map(itertools.cycle, choices), strict=False), count))


def covariance(gaps, rate, mix):
    """Of pairs of points, whose weighted gaps are along the last axis."""
    r = rate * np.linalg.norm(gaps, axis=-1)
    return mix * np.exp(-gaps.sum(axis=-1)) + (1 - mix) * (1 + r) * np.exp(-r)


def kriging_weights(among, to_query):
    """By the system with Lagrange's multiplier, which makes them sum to 1."""
    system = np.pad(among, (0, 1), constant_values=1)
    system[-1, -1] = 0
    return np.linalg.solve(system, np.append(to_query, 1))[:-1]
