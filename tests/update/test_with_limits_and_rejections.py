"""Any sequence of adding, removing, saving and loading, under limits and rejections.

A plain loop over the rows that the model should hold gives each expected prediction.
"""

import numpy as np
import oracle
import polars as pl
import pytest
from limited_tables import any_limits, distances, eligible, sales, without_filters
from polars.testing import assert_frame_equal

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")
N_QUERIES = 30


def as_pairs(mask, numbers):
    queries, rows = np.nonzero(mask)
    return pl.DataFrame({"query": queries, "neighbor": numbers[rows]})


def by_a_loop(apart, y, allowed, named, k, weights):
    expected = np.full(len(apart), np.nan)
    for at, own in enumerate(named):
        rows = own if own.any() else allowed[at]
        if count := rows.sum() if own.any() else min(k, rows.sum()):
            expected[at] = oracle.regress(apart[at, rows][None], y[rows], count, weights)[0]
    return expected


@pytest.mark.parametrize("seed", range(16))
def test_any_sequence_matches_a_numpy_loop(cli, seed):
    random = np.random.default_rng(seed)
    (X, y), (queries, _) = sales(random, 200, copies=seed % 3 == 0), sales(random, N_QUERIES)
    limits, k = any_limits(random) if seed % 8 else {}, int(random.integers(1, 7))
    weights = ["uniform", "distance"][seed % 2]
    options = {"metric": "euclidean", "weights": weights, "scale": None, **without_filters()}
    model = vecinos.KNNRegressor(k, **options, **limits).fit(X, pl.Series("price", y))
    numbers, n_given, rejected = np.arange(200), 200, np.zeros((N_QUERIES, 200), bool)
    # The rejections pile up, and go on naming rows that have since been removed.
    exclude = as_pairs(rejected, numbers)

    for step in random.choice(["add", "remove", "update", "save"], 7):
        new, new_y = sales(random, int(random.integers(1, 40)) * (step in ("add", "update")))
        if len(new):
            # A new city, and copies of rows that the model has, which a rejection must tell apart.
            new = pl.concat([X[:1], new.with_columns(new["city"].scatter(0, "Nevada"))])
            new_y = np.append(random.normal(), new_y)
        is_gone = (random.random(len(X)) < 0.1) & (step in ("remove", "update"))
        if step == "add":
            model.add_rows(new, new_y)
        elif step == "remove":
            model.remove_rows(numbers[is_gone])
        else:
            vecinos.save(model, "model")
            if step == "update":
                new.with_columns(price=new_y).write_parquet("new.parquet")
                gone = ",".join(map(str, numbers[is_gone] + 1))
                assert cli("update", "model", "--add", "new.parquet", "--remove", gone).status == 0
            model = vecinos.load("model")
        X, y = pl.concat([X.filter(~is_gone), new]), np.append(y[~is_gone], new_y)
        numbers = np.append(numbers[~is_gone], n_given + np.arange(len(new)))
        rejected, n_given = (
            np.pad(rejected[:, ~is_gone], [(0, 0), (0, len(new))]),
            n_given + len(new),
        )

        apart, allowed = distances(X, queries), eligible(X, queries, **limits)
        none = np.zeros_like(allowed)
        plain = by_a_loop(apart, y, allowed, none, k, weights)
        np.testing.assert_allclose(model.predict(queries), plain)

        ranks = np.where(allowed & ~rejected, apart, np.inf).argsort(axis=1).argsort(axis=1)
        more = (ranks < k) & (random.random(ranks.shape) < 0.2)
        rejected, exclude = rejected | more, pl.concat([exclude, as_pairs(more, numbers)])
        named = (random.random(ranks.shape) < 0.02) & (random.random((N_QUERIES, 1)) < 0.2)
        named &= ~rejected
        table = model.predict_table(queries, exclude=exclude, only=as_pairs(named, numbers))
        expected = by_a_loop(apart, y, allowed & ~rejected, named, k, weights)
        np.testing.assert_allclose(table["prediction"], expected)


@pytest.mark.slow
@pytest.mark.parametrize("model", [vecinos.KNNRegressorCV([6], cv=3), vecinos.AutoKNNRegressor()])
def test_added_rows_move_only_the_queries_that_they_are_near(model):
    random = np.random.default_rng(0)
    (X, y), (new, new_y), (queries, _) = (sales(random, count) for count in (400, 5, 60))
    within = {"location": "3km", "sold": "1y"}
    model.set_params(within=within).fit(X, y)
    exclude = model.explain_table(queries).filter(rank=1)
    before = model.predict_table(queries, exclude=exclude)
    after = model.add_rows(new, new_y).predict_table(queries, exclude=exclude)
    is_near = eligible(new, queries, within).any(axis=1)
    assert_frame_equal(after.filter(~is_near), before.filter(~is_near))
    assert not after.equals(before)
    model.remove_rows(range(400, 405))
    assert_frame_equal(model.predict_table(queries, exclude=exclude), before)
