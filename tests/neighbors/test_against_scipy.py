"""Dense and sparse searches against a whole matrix of distances."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import cosine_distances, haversine_distances

from vecinos.neighbors import NearestNeighbors


def distances(queries, train, metric):
    queries, train = queries.astype(float), train.astype(float)
    if metric in ("cosine", "haversine"):
        return (cosine_distances if metric == "cosine" else haversine_distances)(queries, train)
    return cdist(queries, train, metric.replace("manhattan", "cityblock"))


def check(model, queries, matrix, radius, rtol=1e-11, atol=1e-14):
    apart, rows = model.kneighbors(queries, 7)
    np.testing.assert_allclose(apart, np.sort(matrix)[:, :7], rtol, atol)
    np.testing.assert_allclose(apart, np.take_along_axis(matrix, rows, 1), rtol, atol)
    assert (np.diff(np.sort(rows)) > 0).all()
    lists = model.radius_neighbors(queries, radius, sort_results=True)
    assert any(map(len, lists[1]))
    for apart, rows, line in zip(*lists, matrix, strict=True):
        np.testing.assert_array_equal(np.sort(rows), np.flatnonzero(line <= radius))
        np.testing.assert_allclose(apart, np.sort(line[rows]), rtol, atol)
        np.testing.assert_allclose(apart, line[rows], rtol, atol)


def mostly_zeros(kind, count, random):
    table = random.normal(size=(count, 40)) * (random.random((count, 40)) < 0.1)
    table[::2, 5] = random.normal(size=count // 2)  # a column that many rows have
    table[::50], table[1::50] = 0, table[1]
    if kind == "counts":
        return np.rint(abs(table) * 2).astype(np.int64)
    if kind == "large offset":  # where |x|^2 + |q|^2 - 2 x.q has no digit left
        table[:, 0] = 1e9 + random.normal(size=count)
    return table


@pytest.mark.parametrize("stored", [sparse.csr_array, sparse.coo_matrix, np.asarray])
@pytest.mark.parametrize(
    ("metric", "kind"),
    [
        (metric, kind)
        for metric in ("euclidean", "manhattan", "cosine")
        for kind in ("signed", "counts", "large offset")
        if (metric, kind) != ("cosine", "large offset")
    ],
)
@pytest.mark.slow
def test_rows_that_are_mostly_zeros(metric, kind, stored):
    train, queries = np.split(mostly_zeros(kind, 760, np.random.default_rng(0)), [650])
    model = NearestNeighbors(metric=metric, n_jobs=2).fit(stored(train))
    radius = 1.0 if metric == "cosine" else 2.0
    check(model, stored(queries), distances(queries, train, metric), radius)
    check(model, queries, distances(queries, train, metric), radius * 0.77)
    among_themselves = distances(train, train, metric)
    np.fill_diagonal(among_themselves, np.inf)
    check(model, None, among_themselves, radius)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_dense_one_hot_rows(metric):
    levels = np.random.default_rng(0).integers(60, size=(700, 2))
    train, queries = np.split(np.eye(60, dtype=np.uint8)[levels].reshape(700, -1), [600])
    model = NearestNeighbors(metric=metric).fit(train)
    check(model, queries, distances(queries, train, metric), 0.6 if metric == "cosine" else 2)


def test_sparse_ties_go_to_the_first_row_and_copies_are_at_zero():
    train = np.random.default_rng(0).integers(2, size=(500, 6)) * 0.5
    for metric in "euclidean", "manhattan":
        model = NearestNeighbors(n_neighbors=40, metric=metric).fit(sparse.csr_array(train))
        expected = distances(train, train, metric).argsort(kind="stable")[:, :40]
        np.testing.assert_array_equal(model.kneighbors(train)[1], expected)
    rows = sparse.random_array((50, 300), density=0.3, format="csr", rng=0)
    assert not NearestNeighbors(metric="cosine").fit(rows).kneighbors(rows, 1)[0].any()


@pytest.mark.parametrize("size", [1e-200, 1e200])
def test_sparse_angles_between_rows_whose_squares_vanish_or_overflow(size):
    rows = sparse.csr_array(np.array([[3, 4, 0], [0, 5, 0]]) * size)
    apart, _ = NearestNeighbors(n_neighbors=1, metric="cosine").fit(rows).kneighbors()
    np.testing.assert_allclose(apart, 0.2)


def test_cells_that_are_repeated_or_out_of_order_are_summed_in_a_copy():
    rows = sparse.csr_array(([1.0, 2, 3, 0], [2, 0, 2, 1], [0, 3, 4]), shape=(2, 3))
    apart, _ = NearestNeighbors(n_neighbors=2).fit(rows).kneighbors(rows)
    np.testing.assert_allclose(apart, [[0, 20**0.5]] * 2)
    assert rows.indices.tolist() == [2, 0, 2, 1]


def test_sparse_rows_too_wide_to_be_dense():
    random, count, width = np.random.default_rng(0), 20_000, 2**22
    columns = random.choice(width, count + 1, replace=False)
    cells = np.repeat(np.arange(count), 2), np.repeat(columns, 2)[1:-1]  # a chain of rows
    rows = sparse.csr_array((np.ones(2 * count), cells), shape=(count, width))
    model = NearestNeighbors(n_neighbors=3, radius=0.6, metric="cosine").fit(rows)
    assert model.kneighbors(rows[[9]])[1].tolist() == [[9, 8, 10]]
    assert model.radius_neighbors_graph().nnz == 2 * (count - 1)


def test_places_at_the_poles_the_date_line_and_the_antipodes():
    random = np.random.default_rng(0)
    spread = np.column_stack([np.arcsin(random.uniform(-1, 1, 3000)), random.uniform(-4, 4, 3000)])
    centres = np.array([[np.pi / 2, 0], [0.3, np.pi], [0.3, -np.pi], [0.7, -1.3]])
    close = centres[random.integers(4, size=3000)] + random.normal(size=(3000, 2)) * 1e-4
    queries, train = np.split(random.permutation(np.vstack([spread, close])), [200])
    model = NearestNeighbors(metric="haversine").fit(train)
    matrix = distances(queries, train, "haversine")
    for radius in 2e-5, 0.1, 3.1, 4:
        check(model, queries[:60], matrix[:60], radius, rtol=1e-8)
    check(model, queries, matrix, 1e-4, rtol=1e-8)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float16, np.float32])
@pytest.mark.parametrize("metric", ["euclidean", "chebyshev"])
def test_every_type_of_number(dtype, metric):
    table = np.random.default_rng(0).uniform(0, 9, (700, 5)).round(1)
    train, queries = np.split(table > 4 if dtype is bool else table.astype(dtype), [600])
    model = NearestNeighbors(metric=metric).fit(np.asfortranarray(train))
    check(model, np.asfortranarray(queries), distances(queries, train, metric), 2.345)
