import json
from pathlib import Path

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import spearmanr

from vecinos import NearestNeighbors, VecinosError, VecinosWarning, pairwise_distances

REFERENCE = Path(__file__).parent.parent / "reference"
SCALES = ["standard", "range", "robust", "rank", "bins", None]


@pytest.mark.parametrize("weighted", [False, True])
def test_gower_is_rs_daisy(weighted):
    daisy = json.loads((REFERENCE / "gower.json").read_text())
    table = pl.read_csv(REFERENCE / "gower_table.csv")
    weights = dict(zip(table.columns, daisy["weights"], strict=True)) if weighted else None
    found = pairwise_distances(
        table, column_types={"size": daisy["size_order"]}, column_weights=weights
    )
    np.testing.assert_allclose(
        found, daisy["weighted_distances" if weighted else "distances"], rtol=1e-9
    )


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "minkowski", "gower"])
@pytest.mark.usefixtures("quietly")
def test_mixed_rows_with_blanks_against_the_oracle(metric, scale):
    random, kinds = np.random.default_rng(0), "nnbbcc"
    train, queries = (oracle.mixed_table(random, n, kinds) for n in (50, 20))
    queries[0, 4] = 9  # never seen
    weights = random.uniform(0.5, 2, 6)
    model = NearestNeighbors(50, metric=metric, p=3, scale=scale, column_weights=weights)
    apart, rows = model.fit(oracle.as_frame(train, kinds)).kneighbors(
        oracle.as_frame(queries, kinds)
    )
    matrix = oracle.distances(train, queries, kinds, metric, scale, weights, p=3)
    np.testing.assert_allclose(apart, np.take_along_axis(matrix, rows, 1), rtol=1e-12)


@pytest.mark.parametrize(
    ("metric", "theirs"),
    [
        ("cosine", "cosine"),
        ("pearson", "correlation"),
        ("manhattan", "cityblock"),
        ("hamming", "hamming"),
        ("jaccard", "jaccard"),
    ],
)
def test_column_weights_are_scipys(metric, theirs):
    random = np.random.default_rng(0)
    table, weights = random.normal(size=(20, 9)), random.integers(1, 4, 9)
    table = table > 0 if metric in ("hamming", "jaccard") else table
    found = pairwise_distances(table, metric=metric, column_weights=weights)
    np.testing.assert_allclose(found, cdist(table, table, theirs, w=weights), atol=1e-14)


def test_spearman_is_one_less_the_rank_correlation():
    table = np.random.default_rng(0).integers(2, 9, (12, 7))
    expected = 1 - spearmanr(table, axis=1).statistic
    np.testing.assert_allclose(pairwise_distances(table, metric="spearman"), expected, atol=1e-14)


def test_a_row_with_no_direction_is_at_one_from_the_others():
    assert pairwise_distances([[2, 2, 2], [1, 5, 3]], metric="pearson")[0, 1] == pytest.approx(1)


def test_collinear_and_constant_columns_leave_mahalanobis_unchanged():
    table = np.random.default_rng(0).normal(size=(40, 3)) * [1, 1e6, 1e-6]
    padded = np.column_stack([table, 2 * table[:, 0] + 1e-6 * table[:, 1], np.full(40, 7)])
    found, expected = (pairwise_distances(t, metric="mahalanobis") for t in (padded, table))
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize("scale", SCALES[:-1])
def test_scaled_a_constant_column_adds_nothing(scale):
    found = pairwise_distances([[0.1, 2], [0.1, 4], [0.1, 9]], [[50, 2]], scale=scale)
    assert found[0, 0] == 0


def test_gower_with_no_column_left_is_zero_only_for_a_shared_absence():
    table = pd.DataFrame({"smokes": [False, False, None, True], "age": [None, None, 30, 40]})
    found = pairwise_distances(table, metric="gower")
    assert (found[0, 1], found[0, 2], found[0, 3]) == (0, 1, 1)


def test_a_later_two_in_a_binary_column_is_the_number_it_is():
    assert pairwise_distances([[0], [1]], [[2]], metric="gower")[:, 0].tolist() == [2, 1]


@pytest.mark.parametrize("metric", ["gower", "euclidean"])
def test_an_unseen_level_of_an_ordinal_differs_from_every_other(metric):
    types = {"size": ["low", "mid", "high"]}
    with pytest.warns(VecinosWarning, match="1 cell holds a category never seen.*'size'.*'huge'"):
        found = pairwise_distances(
            pl.DataFrame(types), pl.DataFrame({"size": ["huge"]}), metric, column_types=types
        )
    assert found[:, 0].tolist() == [1, 1, 1]


def test_a_difference_of_rounding_is_no_distance():
    apart, _ = (
        NearestNeighbors(2, scale=None)
        .fit([[0.3, 5], [0.3, 5 + 1e-12]])
        .kneighbors([[0.1 + 0.2, 5]])
    )
    assert apart[0, 0] == 0 < apart[0, 1]


@pytest.mark.parametrize("metric", ["jaccard", "cosine"])
def test_a_distance_refuses_columns_that_it_cannot_take(metric):
    with pytest.raises(
        VecinosError, match=f"{metric} distance takes .* column 'colour' is nominal"
    ):
        pairwise_distances(pl.DataFrame({"a": [0, 1], "colour": ["red", "blue"]}), metric=metric)
