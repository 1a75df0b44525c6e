"""Each search method against the oracle: its lower bound must be true, and the answer exact."""

import numpy as np
import oracle
import pytest
from scipy.spatial.distance import cdist

from vecinos import KNNRegressor, NearestNeighbors
from vecinos.engine.search.brute_force import BruteForce
from vecinos.engine.search.index import Index
from vecinos.engine.search.kd_tree import KDTree
from vecinos.engine.search.nearest import nearest_rows
from vecinos.engine.search.pruned_scan import PrunedScan
from vecinos.engine.search.quantized_scan import QuantizedScan

pytestmark = pytest.mark.usefixtures("quietly")


def hard_table(name, random, rows, width):
    normal = random.normal(size=(rows, width))
    centres = np.random.default_rng(1).normal(size=(5, width))
    return {
        "normal": lambda: normal,
        "offset": lambda: normal + 1e9,
        "clusters": lambda: normal * 1e-3 + 1e6 * centres[random.integers(5, size=rows)],
        "scales": lambda: normal * np.logspace(-8, 8, width),
        "heavy tails": lambda: random.standard_cauchy((rows, width)),
        "beyond float32": lambda: normal * 1e60,
        "tiny": lambda: normal * 1e-60,
        "lattice": lambda: random.integers(0, 3, (rows, width)) * 2.0 + 1,
        "sorted": lambda: np.sort(normal, axis=0),
    }[name]()


HARD = [
    "normal",
    "offset",
    "clusters",
    "scales",
    "heavy tails",
    "beyond float32",
    "tiny",
    "lattice",
    "sorted",
]


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize(
    ("metric", "width"),
    [("euclidean", 2), ("euclidean", 13), ("manhattan", 7), ("chebyshev", 6)]
    + [(metric, 4) for metric in ("euclidean", "manhattan", "chebyshev")],  # the pruned scan
)
def test_data_that_defeats_float32_gets_the_float64_answer(name, metric, width):
    random = np.random.default_rng(0)
    train, queries = hard_table(name, random, 3001, width), hard_table(name, random, 259, width)
    apart, rows = NearestNeighbors(7, metric=metric, scale=None).fit(train).kneighbors(queries)
    matrix = oracle.distances(train, queries, metric=metric)
    expected = np.argsort(matrix, axis=1, kind="stable")[:, :7]
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_allclose(apart, np.take_along_axis(matrix, expected, 1), rtol=1e-13)


@pytest.mark.parametrize(
    ("seed", "metric", "kinds", "blank"),
    [
        (seed, *rest)
        for seed, rest in enumerate(
            oracle.cycled(
                30,
                ["euclidean", "gower", "manhattan", "gower", "chebyshev", "minkowski", "gower"],
                ["nnn", "nnnbbcc", "bbbbbbn", "cccn", "nnnnnnnnnnnbc"],
                [0, 0.15],
            )
        )
    ],
)
def test_only_candidates_are_nearer_than_the_lower_bound(fitted, seed, metric, kinds, blank):
    random = np.random.default_rng(seed)
    train, queries = (oracle.mixed_table(random, n, kinds, blank) for n in (700, 61))
    queries[:5] = queries[:5] * 40 if "c" not in kinds and "b" not in kinds else train[:5]
    weights, p = random.uniform(0.2, 3, len(kinds)), [0.5, 1.5, 3, 9][seed % 4]
    distance = fitted(train, metric, "standard", kinds, weights, p)
    index, points = Index(distance, distance.embed(train)), distance.embed(queries)
    matrix = oracle.distances(train, queries, kinds, metric, "standard", weights, p)
    matrix = matrix[:, index.duplicates.representatives]
    methods = [BruteForce(distance, index.points), QuantizedScan.build(distance, index.points, 2)]
    if distance.supports_kd_tree:
        methods += [KDTree(distance, index.points, 2), PrunedScan.build(distance, index.points, 2)]
    for method in methods:
        rows, bounds = method.candidates(points, 20)
        left_off = matrix.copy()
        for line, listed in zip(left_off, rows, strict=True):
            assert len(set(listed[listed >= 0])) == np.count_nonzero(listed >= 0)
            line[listed[listed >= 0]] = np.inf
        assert (left_off.min(axis=1) >= bounds * (1 - 1e-11)).all(), type(method)
        # A bound of zero would be true, and useless.
        assert np.median(bounds / np.maximum(left_off.min(axis=1), 1e-12)) > 0.3, type(method)


@pytest.mark.parametrize(
    ("metric", "theirs", "options"),
    [
        ("euclidean", "euclidean", {}),
        ("manhattan", "cityblock", {}),
        ("chebyshev", "chebyshev", {}),
        ("minkowski", "minkowski", {"p": 3.5}),
        ("mahalanobis", "mahalanobis", {}),
        ("cosine", "cosine", {}),
        ("pearson", "correlation", {}),
        *[
            (name, name, {})
            for name in (
                "hamming",
                "jaccard",
                "dice",
                "rogerstanimoto",
                "sokalsneath",
                "russellrao",
            )
        ],
    ],
)
def test_search_agrees_with_scipy(metric, theirs, options):
    random = np.random.default_rng(0)
    table = random.normal(size=(1600, 6)) @ random.normal(size=(6, 6)) + 1
    if metric in ("hamming", "jaccard", "dice", "rogerstanimoto", "sokalsneath", "russellrao"):
        table = random.random((1600, 70)) < 0.3
    train, queries = table[:1300], table[1300:]
    inverse = {"VI": np.linalg.inv(np.cov(train.T))} if metric == "mahalanobis" else {}
    matrix = cdist(queries, train, theirs, **options, **inverse)
    apart, rows = (
        NearestNeighbors(6, metric=metric, scale=None, **options).fit(train).kneighbors(queries)
    )
    np.testing.assert_allclose(apart, np.sort(matrix, axis=1)[:, :6], rtol=1e-8, atol=1e-14)
    np.testing.assert_allclose(apart, np.take_along_axis(matrix, rows, 1), rtol=1e-8, atol=1e-14)


@pytest.mark.parametrize("metric", ["euclidean", "cityblock", "chebyshev"])
@pytest.mark.parametrize(("width", "method"), [(2, KDTree), (7, PrunedScan), (9, QuantizedScan)])
def test_a_tree_of_several_levels_and_scans_of_several_blocks(fitted, width, method, metric):
    random = np.random.default_rng(0)
    train, queries = random.normal(size=(40_003, width)), random.normal(size=(301, width))
    ours = metric.replace("cityblock", "manhattan")
    index = Index(fitted(train, ours), train)
    expected = np.argsort(cdist(queries, train, metric), axis=1, kind="stable")[:, :40]
    np.testing.assert_array_equal(nearest_rows(index, queries, 40, 2)[1], expected)
    assert method in index.methods


def test_gaps_whose_squares_overflow_or_vanish():
    for size in (1e200, 1e-200):
        train = np.array([[0, 0], [3, 4], [6, 8]]) * size
        apart, rows = NearestNeighbors(2, scale=None).fit(train).kneighbors(train[2:])
        assert rows.tolist() == [[2, 1]]
        np.testing.assert_allclose(apart, [[0, 5 * size]])


def test_a_query_beyond_all_measure_ties_with_everyone():
    model = KNNRegressor(1, weights="distance").fit([[2.0], [3], [7]], [1, 2, 6])
    assert model.predict([[1e299]]) == pytest.approx([3])


def test_identical_rows_are_one_neighbor(fitted):
    random = np.random.default_rng(0)
    train, targets = random.integers(2, 6, (50_000, 3)), random.normal(size=50_000)
    model = KNNRegressor(5).fit(train, targets)
    values = train.astype(float)
    assert len(Index(fitted(values, "euclidean"), values).points) == 4**3
    same = np.flatnonzero((train == train[7]).all(axis=1))
    assert model.predict(train[7:8]) == pytest.approx([targets[same].mean()])
    assert model.kneighbors(train[7:8])[1].tolist() == [same[:5].tolist()]
    assert model.kneighbors()[1][same[2]].tolist() == same[[0, 1, 3, 4, 5]].tolist()


def test_distinct_rows_that_all_tie_all_vote():
    names = [[f"name {i}", f"town {i}"] for i in range(3000)]
    types = dict.fromkeys(range(2), "nominal")
    model = KNNRegressor(3, column_types=types).fit(names, np.arange(3000))
    assert model.predict([["other", "other"]] * 60) == pytest.approx([1499.5] * 60)
