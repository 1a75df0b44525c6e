"""The imputer against a plain NumPy loop over the blank cells."""

import numpy as np
import oracle
import polars as pl
import pytest

from vecinos import KNNImputer

pytestmark = pytest.mark.usefixtures("quietly")


def distances(train, row, is_category, column_weights):
    total, counted = np.zeros(len(train)), 0
    for j in np.flatnonzero(~np.isnan(row) & (column_weights > 0)):
        known = train[~np.isnan(train[:, j]), j]
        unit = known.std(ddof=1) or np.inf

        def gap(a, b, j=j, unit=unit):
            return 1.0 * (a != b) if is_category[j] else abs(a - b) / unit

        typical = gap(known[:, None], known).sum() / (len(known) * (len(known) - 1))
        gaps = np.where(np.isnan(train[:, j]), typical, gap(train[:, j], row[j]))
        total, counted = total + column_weights[j] * gaps, counted + 1
    return total if counted else None


def by_loop(train, queries, is_category, k, weights, column_weights):
    result = queries.copy()
    for i in np.flatnonzero(np.isnan(queries).any(axis=1)):
        apart = distances(train, queries[i], is_category, column_weights)
        for j in np.flatnonzero(np.isnan(queries[i])):
            has = ~np.isnan(train[:, j])
            cells, votes = train[has, j], np.ones(has.sum())
            near = 0 * votes if apart is None else apart[has]
            if apart is not None:
                votes = oracle.vote_weights(near, min(k, len(cells)), weights, tolerance=0)
            if not is_category[j]:
                result[i, j] = np.average(cells, weights=votes)
                continue
            levels, sizes = np.unique(cells, return_counts=True)
            shares = np.array([votes[cells == level].sum() for level in levels])
            spent = np.array([near[(cells == level) & (votes > 0)].sum() for level in levels])
            leaders = shares >= shares.max() * (1 - 1e-11)
            leaders &= spent <= spent[leaders].min() * (1 + 1e-11)
            result[i, j] = levels[np.argmax(sizes * leaders)]
    return result


CASES = oracle.cycled(
    36,
    [25, 90, 260, 400],
    ["nnnn", "nncn", "cc", "wwc", "ncwnnc"],  # any number, a whole number from 2 to 4, a category
    [0.05, 0.3, 0.7],
    [1, 3, 5, 8, 30, 2, 4],
    [
        "uniform",
        "uniform",
        "distance",
        "triangular",
        "uniform",
        "rank",
        "uniform",
        "gaussian",
        "uniform",
    ],
)


@pytest.mark.parametrize(("seed", "case"), list(enumerate(CASES)))
def test_each_blank_is_the_vote_of_its_nearest_donors(seed, case):
    (rows, kinds, blank_share, k, weights), random = case, np.random.default_rng(seed)
    draws = {
        "n": lambda: random.normal(size=rows + 40) * 10.0 ** random.integers(-2, 4),
        "w": lambda: random.integers(2, 5, rows + 40),
        "c": lambda: random.integers(3, size=rows + 40),
    }
    table = np.column_stack([draws[kind]() for kind in kinds]).astype(float)
    table[4:][random.random(table[4:].shape) < blank_share * random.random(len(kinds)) * 1.3] = (
        np.nan
    )
    is_category = np.array([kind == "c" for kind in kinds])
    column_weights = (
        random.choice([0, 1, 2.5], len(kinds)) if seed % 4 == 3 else np.ones(len(kinds))
    )
    column_weights[0] = 1
    imputer = KNNImputer(
        k,
        weights=weights,
        column_types={j: "nominal" if kind == "c" else "numeric" for j, kind in enumerate(kinds)},
        column_weights=dict(enumerate(column_weights)),
    ).fit(table[:rows])
    expected = by_loop(table[:rows], table, is_category, k, weights, column_weights)
    np.testing.assert_allclose(imputer.transform(table), expected, rtol=1e-7, atol=1e-10)


def test_a_large_table_gives_what_its_rows_give_alone():
    """Many queries take a faster search method than a few do."""
    random = np.random.default_rng(0)
    table = random.normal(size=(6000, 5))
    table[random.random(table.shape) < 0.15] = np.nan
    imputer = KNNImputer().fit(table)
    whole = imputer.transform(table)
    assert not np.isnan(whole).any()
    np.testing.assert_allclose(whole[:40], imputer.transform(table[:40]), rtol=1e-12)


def test_a_binary_column_is_standardised_and_its_absences_count():
    table = pl.DataFrame(
        {"flag": [0, 0, 0, 1], "x": [0.0, 2.0, 9.0, 2.1], "y": [10.0, 20.0, 30.0, 40.0]}
    )
    query = pl.DataFrame({"flag": [0, 1], "x": [2.1, 0.0], "y": [None, None]})
    assert KNNImputer(1).fit(table).transform(query)["y"].to_list() == [20, 40]
