"""Seeded property tests of predictions."""

import numpy as np
import oracle
import pytest

import vecinos
from vecinos import KNNClassifier, KNNRegressor, VecinosError

pytestmark = pytest.mark.usefixtures("quietly")
KERNELS = ["uniform", "distance", "triangular", "epanechnikov", "gaussian", "rank"]
KERNELS += ["biweight", "triweight", "cos", "optimal"]
KINDS = "nnbcc"


def problem(seed, rows, lattice, kinds=KINDS):
    random = np.random.default_rng(seed)
    train, queries = (oracle.mixed_table(random, n, kinds, 0.05, lattice) for n in (rows, 70))
    return random, train, queries[~np.isnan(queries).all(axis=1)]


@pytest.mark.parametrize("weights", KERNELS)
@pytest.mark.parametrize(
    ("metric", "rows", "lattice", "kinds"),
    [
        ("euclidean", 60, True, KINDS),
        ("gower", 900, False, KINDS),
        ("manhattan", 1500, True, "nbc"),
        ("gower", 700, True, KINDS),
    ],
)
def test_votes_against_the_oracle(weights, metric, rows, lattice, kinds):
    random, train, queries = problem(rows, rows, lattice, kinds)
    labels = random.integers(3, size=rows)
    targets = random.normal(size=rows)
    k = int(random.integers(2, 9))
    X, Q = oracle.as_frame(train, kinds), oracle.as_frame(queries, kinds)
    matrix = oracle.distances(train, queries, kinds, metric, "standard")
    model = KNNClassifier(k, metric=metric, weights=weights).fit(X, labels)
    shares, winners = oracle.classify(matrix, labels, k, weights, dimension=len(kinds))
    np.testing.assert_allclose(model.predict_proba(Q), shares, atol=1e-9)
    np.testing.assert_array_equal(model.predict(Q), winners)
    row_weights = random.uniform(0.1, 3, rows)
    model = KNNRegressor(k, metric=metric, weights=weights).fit(X, targets, row_weights)
    np.testing.assert_allclose(
        model.predict(Q),
        oracle.regress(matrix, targets, k, weights, row_weights, len(kinds)),
        atol=1e-9,
    )


@pytest.mark.parametrize("kinds", [KINDS, "bc"])
def test_the_median_against_the_oracle(kinds):
    random, train, queries = problem(0, 400, True, kinds)
    targets = random.integers(20, size=400)
    model = KNNRegressor(6, aggregate="median").fit(oracle.as_frame(train, kinds), targets)
    matrix = oracle.distances(train, queries, kinds, "gower")
    expected = [np.median(targets[oracle.vote_weights(apart, 6) > 0]) for apart in matrix]
    np.testing.assert_array_equal(model.predict(oracle.as_frame(queries, kinds)), expected)


def test_row_and_class_weights_multiply():
    random, train, queries = problem(1, 200, False)
    labels, row_weights = random.integers(3, size=200), random.uniform(0.5, 2, 200)
    model = KNNClassifier(7, class_weight="balanced").fit(
        oracle.as_frame(train, KINDS), labels, row_weights
    )
    balanced = row_weights / np.bincount(labels, row_weights)[labels]
    shares, _ = oracle.classify(
        oracle.distances(train, queries, KINDS, "gower"), labels, 7, row_weights=balanced
    )
    np.testing.assert_allclose(model.predict_proba(oracle.as_frame(queries, KINDS)), shares)


def test_a_row_of_weight_zero_is_not_there():
    model = KNNRegressor(1).fit([[2], [3], [90]], [1, 2, 3], sample_weight=[0, 1, 1])
    assert model.predict([[2]]).tolist() == [2]
    assert model.kneighbors([[2]])[1].tolist() == [[1]]


@pytest.mark.parametrize(
    ("row_weights", "message"),
    [
        ([1, -2, 1], r"row 1 of sample_weight is negative \(-2\)"),
        ([0, 0, 0], "all zero"),
        ([1, None, 1], "row 1 .* blank"),
        ([1, 1], "3 rows, and sample_weight has 2"),
    ],
)
def test_bad_row_weights(row_weights, message):
    with pytest.raises(VecinosError, match=message):
        KNNRegressor(1).fit([[2], [3], [9]], [1, 2, 3], sample_weight=row_weights)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower"])
@pytest.mark.parametrize("weights", ["uniform", "distance", "rank"])
def test_order_batch_threads_and_library_change_nothing(metric, weights, frame):
    random, train, queries = problem(2, 800, True)
    labels = random.integers(2, size=800)
    model = KNNClassifier(4, metric=metric, weights=weights, n_jobs=1).fit(
        oracle.as_frame(train, KINDS), labels
    )
    Q = oracle.as_frame(queries, KINDS)
    one_by_one = np.vstack([model.predict_proba(Q[i : i + 1]) for i in range(20)])
    shares, winners = model.predict_proba(Q), model.predict(Q)
    np.testing.assert_array_equal(one_by_one, shares[:20])

    rows = random.permutation(800)
    backwards = dict(reversed(oracle.as_columns(train[rows], KINDS).items()))
    other = KNNClassifier(4, metric=metric, weights=weights, n_jobs=3).fit(
        frame(backwards), labels[rows]
    )
    Q = frame(oracle.as_columns(queries, KINDS))
    np.testing.assert_allclose(other.predict_proba(Q), shares, atol=1e-12)
    np.testing.assert_array_equal(other.predict(Q), winners)


def test_knn_takes_a_vector_as_one_row_and_does_not_scale():
    train = [[0, 0], [1, 1000], [1, 2000]]
    assert vecinos.knn(train, [1, 400], ["near", "far", "far"]).tolist() == ["near"]
    assert vecinos.knn([2, 5, 9], [4, 10], ["a", "b", "c"]).tolist() == ["b", "c"]


def test_knn_abstains_below_l_votes():
    train, labels = np.array([1, 2, 4, 10, 11, 13])[:, None], list("aabbbb")
    assert vecinos.knn(train, [[2], [11]], labels, k=3, l=3).tolist() == [None, "b"]
    assert vecinos.knn(train, [[2], [11]], labels, k=3, l=2).tolist() == ["a", "b"]
