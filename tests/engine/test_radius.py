"""Radius search against the oracle, by every method."""

import numpy as np
import oracle
import pytest
from scipy.spatial.distance import cdist

from vecinos.engine.points import Points
from vecinos.engine.search.index import Index
from vecinos.engine.search.nearest import rows_within
from vecinos.engine.search.request import Eligibility


def assert_within(lists, matrix, radii, by_distance=False):
    for distances, rows, line, radius in zip(
        lists.distances, lists.rows, matrix, radii, strict=True
    ):
        expected = np.flatnonzero(line <= radius)
        if by_distance:
            np.testing.assert_array_equal(rows, expected[line[expected].argsort(kind="stable")])
        np.testing.assert_array_equal(np.sort(rows), expected)
        np.testing.assert_allclose(distances, line[rows], rtol=1e-12)


@pytest.mark.parametrize("by_distance", [False, True])
@pytest.mark.parametrize(
    ("metric", "width"), [("euclidean", 2), ("euclidean", 9), ("manhattan", 4), ("chebyshev", 3)]
)
def test_lists_from_empty_to_the_whole_table(fitted, metric, width, by_distance):
    random = np.random.default_rng(width)
    train, queries = random.normal(size=(9000, width)), random.normal(size=(400, width))
    matrix = oracle.distances(train, queries, metric=metric)
    ranks = np.geomspace(1, 8999, 400).astype(int)
    radii = np.sort(matrix)[np.arange(400), random.permutation(ranks)] * (1 + 1e-10)
    radii[:3] = 0, np.inf, 1e200
    index = Index(fitted(train, metric), Points(train))
    lists = rows_within(index, queries, radii, 2, by_distance=by_distance)
    assert_within(lists, matrix, radii, by_distance)


@pytest.mark.parametrize("levels", [4, 60])
@pytest.mark.parametrize("radius", [0, 1, 5])
def test_duplicates_and_rows_on_the_boundary_count_but_not_the_row_itself(fitted, levels, radius):
    train = np.random.default_rng(0).integers(levels, size=(900, 3)).astype(float)
    index, matrix = Index(fitted(train, "euclidean"), Points(train)), cdist(train, train)
    assert index.duplicates.merged == (levels == 4)
    np.fill_diagonal(matrix, np.inf)
    radii = np.full(900, float(radius))
    lists = rows_within(
        index, train, radii, 2, Eligibility(own_rows=np.arange(900)), by_distance=True
    )
    assert_within(lists, matrix, radii, by_distance=True)


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_gaps_whose_squares_vanish_or_overflow(fitted, size):
    train = np.array([[0, 0], [3, 4], [6, 8]]) * size
    index = Index(fitted(train, "euclidean"), Points(train))
    lists = rows_within(index, train[:2], np.array([6 * size, 0]), 1)
    assert [rows.tolist() for rows in lists.rows] == [[0, 1], [1]]


def test_a_metric_with_categories_and_blanks(fitted):
    random = np.random.default_rng(0)
    train, queries = (oracle.mixed_table(random, n, "nnnbc", 0.1) for n in (6000, 900))
    metric, radii = fitted(train, "gower", "range", "nnnbc"), np.full(900, 0.0512345)
    lists = rows_within(Index(metric, metric.points(train)), metric.embed(queries), radii, 2)
    assert_within(lists, oracle.distances(train, queries, "nnnbc", "gower", "range"), radii)
