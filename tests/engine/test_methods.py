"""Each search method against the oracle: its lower bound must be true, and the answer exact."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import oracle
import pytest
from scipy.spatial.distance import cdist

from vecinos import KNNRegressor, NearestNeighbors
from vecinos.engine.distances.measure import distance_matrix
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import Wanted
from vecinos.engine.search.constrained import Keys
from vecinos.engine.search.index import Index
from vecinos.engine.search.methods import kd_tree, tree_building
from vecinos.engine.search.methods.brute_force import BruteForce
from vecinos.engine.search.methods.kd_tree import Coding, KDTree
from vecinos.engine.search.methods.rotation import Rotation, principal_axes
from vecinos.engine.search.nearest import nearest_rows, rows_within
from vecinos.engine.search.request import Eligibility
from vecinos.engine.simd.tiles import HAS_BYTE_DOT

pytestmark = pytest.mark.usefixtures("quietly")


def every_method(metric, points):
    """All that can serve the metric, whether or not the planner would choose them."""
    sample = points[:200]
    apart = distance_matrix(metric, sample, sample[:9])
    coarse = metric.coarse_metric(np.quantile(apart[apart > 0], 0.03))
    codings = [Coding(), Coding(is_flat=True)]
    if coarse.is_euclidean:
        centre = sample.mean(axis=0)
        centred = ((sample - centre) * coarse.factors / coarse.typical).astype(np.float32)
        axes = principal_axes(centred, 16 if points.width > 16 else points.width)
        codings += [
            Coding(None, True, True),
            Coding(Rotation(axes, centre, coarse.factors, coarse.typical)),
        ]
    return [BruteForce(metric, points), *(KDTree(coarse, points, coding, 2) for coding in codings)]


def nearest_left_off(method, queries, size, matrix, radii=None, stops=None):
    """Check the method's lower bounds, and give them with the distances that they bound."""
    rows, bounds = method.candidates(queries, Wanted(size, radii=radii, stops=stops))
    bounds, left_off = np.nan_to_num(bounds, posinf=np.inf), matrix.copy()
    if stops is not None:
        assert (rows < stops[:, None]).all()
        left_off[np.arange(matrix.shape[1]) >= stops[:, None]] = np.inf
    for line, listed in zip(left_off, rows, strict=True):
        assert len(set(listed[listed >= 0])) == np.count_nonzero(listed >= 0)
        line[listed[listed >= 0]] = np.inf
    assert (left_off.min(axis=1) >= bounds * (1 - 1e-11)).all(), getattr(method, "coding", method)
    return bounds, left_off.min(axis=1)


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
    + [(metric, 4) for metric in ("euclidean", "manhattan", "chebyshev")],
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
    index, points = Index(distance, distance.points(train)), distance.embed(queries)
    matrix = oracle.distances(train, queries, kinds, metric, "standard", weights, p)
    matrix = matrix[:, index.duplicates.representatives]
    for method in every_method(distance, index.points):
        bounds, left_off = nearest_left_off(method, points, 20, matrix)
        # A bound of zero would be true, and useless.
        assert np.median(bounds / np.maximum(left_off, 1e-12)) > 0.3, type(method)


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize(("metric", "width"), [("euclidean", 3), ("euclidean", 41), ("gower", 5)])
def test_bounds_hold_on_data_that_defeats_float32(fitted, name, metric, width):
    random = np.random.default_rng(0)
    train, queries = hard_table(name, random, 1500, width), hard_table(name, random, 50, width)
    queries[:5], queries[5:10] = train[:5], queries[5:10] * 7
    distance, matrix = fitted(train, metric), oracle.distances(train, queries, metric=metric)
    for method in every_method(distance, Points(train)):
        nearest_left_off(method, queries, 9, matrix)


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize(
    ("metric", "width"), [("euclidean", 3), ("euclidean", 41), ("manhattan", 6), ("minkowski", 5)]
)
def test_a_bound_clears_the_radius_unless_the_buffer_overflows(fitted, name, metric, width):
    random = np.random.default_rng(0)
    train, queries = hard_table(name, random, 1500, width), hard_table(name, random, 50, width)
    distance = fitted(train, metric, None, None, None, 3.0)
    matrix = oracle.distances(train, queries, metric=metric, p=3.0)
    radii = np.sort(matrix)[np.arange(50), np.repeat([5, 700], 25)]
    for method in every_method(distance, Points(train)):
        nearest_left_off(method, queries, 100, matrix, radii)
        bounds, _ = nearest_left_off(method, queries, 4000, matrix, radii * (1 + 1e-9))
        if name == "normal":
            assert (bounds > radii).all(), type(method)
            assert np.median(bounds / radii) < 1.05, type(method)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "gower"])
def test_a_mismatch_counts_in_full_among_thousands_of_levels(fitted, metric):
    random = np.random.default_rng(0)
    table = np.column_stack([random.normal(size=(3060, 3)), random.integers(1000, size=3060) * 3.0])
    train, queries = table[:3000], table[3000:]
    queries[0, 3] = np.inf  # a level that training never saw
    matrix = oracle.distances(train, queries, "nnnc", metric, "standard")
    for method in every_method(fitted(train, metric, "standard", "nnnc"), Points(train)):
        bounds, left_off = nearest_left_off(method, queries, 12, matrix)
        assert np.median(bounds / left_off) > 0.98, type(method)


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32])
def test_narrow_rows_are_searched_as_they_are_stored(fitted, dtype, metric):
    random = np.random.default_rng(0)
    table = (random.uniform(0, 250, (1040, 37)) - 100 * (dtype != np.uint8)).astype(dtype)
    table[[7, -1]] = 0
    train, queries = table[:1000], table[1000:].astype(float)
    distance = fitted(train.astype(float), metric)
    points, queries = distance.points(train), distance.embed(queries)
    assert points.cells is train
    np.testing.assert_array_equal(points[:], distance.embed(train.astype(float)))
    matrix = distance.from_reduced(cdist(queries, points[:], "sqeuclidean"))
    for method in every_method(distance, points):
        nearest_left_off(method, queries, 9, matrix)
    apart, _ = nearest_rows(Index(distance, points), queries, 5, 2)
    np.testing.assert_allclose(apart, np.sort(matrix)[:, :5], rtol=1e-12)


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


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
def test_trees_of_several_levels_and_scans_of_several_blocks(fitted, metric):
    random = np.random.default_rng(0)
    train, queries = random.normal(size=(40_003, 5)), random.normal(size=(31, 5))
    matrix = cdist(queries, train, metric.replace("manhattan", "cityblock"))
    for method in every_method(fitted(train, metric), Points(train)):
        for size in (40, 300):
            bounds, left_off = nearest_left_off(method, queries, size, matrix)
            assert np.median(bounds / left_off) > 0.6, type(method)


@pytest.mark.parametrize(
    ("rank", "width", "n_queries", "kind"),
    [
        (2, 2, 12_000, (0, False, False)),
        (8, 24, 12_000, (24, False, False)),
        (48, 48, 3000, (0, True, HAS_BYTE_DOT)),
        (30, 600, 3000, (32, False, False)),
        (4, 24, 2, None),
    ],
)
def test_the_coding_follows_the_data_and_not_its_shape(fitted, rank, width, n_queries, kind):
    random = np.random.default_rng(0)
    axes = np.linalg.qr(random.normal(size=(width, rank)))[0].T
    train, queries = (random.normal(size=(n, rank)) @ axes for n in (30_000, n_queries))
    index = Index(fitted(train, "euclidean"), Points(train))
    _, rows = nearest_rows(index, queries, 10, 2)
    tree = index.searcher.planner.tree
    assert (tree and tree.coding.kind) == kind
    np.testing.assert_array_equal(rows[:40], cdist(queries[:40], train).argsort()[:, :10])


@pytest.mark.parametrize("name", HARD)
@pytest.mark.parametrize("width", [1, 3, 21, 150, 301])
def test_one_pass_finds_the_nearest_points_and_their_ties(fitted, name, width):
    random = np.random.default_rng(width)
    train, queries = hard_table(name, random, 2100, width), hard_table(name, random, 45, width)
    queries[:5], queries[5:10] = train[:5], queries[5:10] + 300 * train.std(axis=0)
    matrix = oracle.distances(train, queries, metric="euclidean")
    kth = np.sort(matrix)[:, 6]
    is_easy = (matrix <= kth[:, None] * 1.001).sum(axis=1) < 50
    for method in every_method(fitted(train, "euclidean"), Points(train)):
        rows, bounds = method.candidates(queries, Wanted(7, tolerance=1e-3))
        listed = (rows[:, :, None] == np.arange(len(train))).any(axis=1)
        assert listed[matrix < bounds[:, None] * (1 - 1e-11)].all()
        # A flat tree guesses its thresholds, and any tree may leave a query to brute force.
        assert np.count_nonzero(bounds[is_easy] <= kth[is_easy] * 1.00049) <= 1
        assert name != "normal" or not np.isnan(bounds[10:]).any()


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "gower"])
def test_rows_beyond_a_stop_are_skipped_inside_the_search(fitted, metric):
    random = np.random.default_rng(0)
    train, queries = random.normal(size=(20_000, 4)), random.normal(size=(70, 4))
    train, stops = train[train[:, 0].argsort()], np.geomspace(1, 20_000, 70).astype(np.int64)
    matrix = oracle.distances(train, queries, metric=metric)
    for method in every_method(fitted(train, metric), Points(train)):
        bounds, left_off = nearest_left_off(method, queries, 10, matrix, stops=stops)
        assert (bounds[stops < 3] == np.inf).all()
        assert np.median(bounds[stops > 20] / left_off[stops > 20]) > 0.9


def test_distant_queries_are_not_measured_against_every_row(fitted):
    random = np.random.default_rng(0)
    train, queries = random.normal(size=(20_000, 60)), random.normal(size=(300, 60)) + 30
    index = Index(fitted(train, "euclidean"), Points(train))
    _, rows = nearest_rows(index, queries, 10, 2)
    np.testing.assert_array_equal(rows, cdist(queries, train).argsort()[:, :10])
    assert index.searcher.planner.tree.work[-1] < 0.02 * len(train) * len(queries)


@pytest.mark.parametrize("has_copies", [False, True])
def test_of_thousands_of_ties_the_first_rows_are_taken(has_copies):
    random = np.random.default_rng(0)
    table = random.integers(3, size=(6100, 30)).astype(float)
    train, queries = (
        table[random.integers(3000, size=6000) if has_copies else slice(6000)],
        table[6000:],
    )
    model = NearestNeighbors(10, metric="chebyshev", scale=None).fit(train)
    expected = cdist(queries, train, "chebyshev").argsort(kind="stable")[:, :10]
    np.testing.assert_array_equal(model.kneighbors(queries)[1], expected)


@pytest.mark.parametrize("has_keys", [False, True])
def test_an_index_built_ahead_builds_nothing_more_for_any_thread(fitted, monkeypatch, has_keys):
    random = np.random.default_rng(0)
    train, queries = random.normal(size=(9000, 5)), random.normal(size=(4, 600, 5))
    keys = Keys(np.zeros(9000, int), np.arange(9000.0)) if has_keys else None
    index = Index(fitted(train, "euclidean"), Points(train), keys=keys)
    index.build(2)
    monkeypatch.delattr(kd_tree, "build_nodes")
    stops = random.integers(5, 9000, 600) if has_keys else np.full(600, 9000)
    rules = Eligibility(keys and keys.take(stops))
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda some: nearest_rows(index, some, 5, 1, rules)[1], queries)
    for some, rows in zip(queries, answers, strict=True):
        matrix = np.where(np.arange(9000) < stops[:, None], cdist(some, train), np.inf)
        np.testing.assert_array_equal(rows, matrix.argsort()[:, :5])


@pytest.mark.parametrize("n_rows", [60, 6000])
def test_rows_that_differ_only_by_rounding_tie_even_beyond_k_exact_copies(n_rows):
    lengths = np.random.default_rng(0).uniform(1, 9, n_rows)
    lengths[::4] = 1
    train = np.array([[1.0, 3.0], [2.0, -1.0]])[np.arange(n_rows) % 2] * lengths[:, None]
    model = KNNRegressor(2, metric="cosine").fit(train, lengths)
    assert model.predict(train[[0] * 300]) == pytest.approx([lengths[::2].mean()] * 300)


def test_a_model_that_is_dropped_frees_its_rows_at_once():
    random = np.random.default_rng(0)
    model = NearestNeighbors().fit(random.normal(size=(20_000, 20)))
    model.kneighbors(random.normal(size=(9000, 20)))
    rows = weakref.ref(model.fitted_.index.cells.base)
    gc.disable()
    try:
        del model
        assert rows() is None
    finally:
        gc.enable()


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
    assert len(Index(fitted(values, "euclidean"), Points(values)).points) == 4**3
    same = np.flatnonzero((train == train[7]).all(axis=1))
    assert model.predict(train[7:8]) == pytest.approx([targets[same].mean()])
    assert model.kneighbors(train[7:8])[1].tolist() == [same[:5].tolist()]
    assert model.kneighbors()[1][same[2]].tolist() == same[[0, 1, 3, 4, 5]].tolist()


def test_distinct_rows_that_all_tie_all_vote():
    names = [[f"name {i}", f"town {i}"] for i in range(3000)]
    types = dict.fromkeys(range(2), "nominal")
    model = KNNRegressor(3, column_types=types).fit(names, np.arange(3000))
    assert model.predict([["other", "other"]] * 60) == pytest.approx([1499.5] * 60)


@pytest.mark.parametrize("name", ["normal", "heavy tails", "lattice", "clusters"])
def test_long_lists_come_in_order_of_distance_and_row(name):
    train, queries = np.split(hard_table(name, np.random.default_rng(0), 2020, 9), [2000])
    matrix, model = cdist(queries, train), NearestNeighbors(scale=None).fit(train)
    for k in (300, 2000):
        expected = np.argsort(matrix, axis=1, kind="stable")[:, :k]
        np.testing.assert_array_equal(model.kneighbors(queries, k)[1], expected)


@pytest.mark.parametrize("in_queries", [[], [1]])
@pytest.mark.parametrize("in_training", [[], [0], [3], [6], [2, 7]])
def test_bounds_hold_whichever_columns_have_blanks(fitted, in_training, in_queries):
    random, kinds = np.random.default_rng(0), "cnnnnbcn"
    train, queries = (oracle.mixed_table(random, n, kinds, 0) for n in (700, 61))
    train[::4, in_training] = queries[::3, in_queries] = np.nan
    matrix = oracle.distances(train, queries, kinds, "gower")
    for method in every_method(fitted(train, "gower", None, kinds), Points(train)):
        bounds, left_off = nearest_left_off(method, queries, 12, matrix)
        assert np.median(bounds / left_off) > 0.8, type(method)


def test_near_copies_do_not_set_the_precision(fitted):
    random = np.random.default_rng(0)
    train = (
        np.repeat(random.normal(size=(200, 12)), 4, axis=0) + random.normal(size=(800, 12)) / 1e3
    )
    for method in every_method(fitted(train, "euclidean"), Points(train)):
        bounds, left_off = nearest_left_off(method, train[:60], 15, cdist(train[:60], train))
        assert np.median(bounds / left_off) > 0.98, type(method)


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(12, 150))]
)
def test_every_coding_gives_the_answer_of_brute_force(fitted, seed, monkeypatch):
    random = np.random.default_rng(seed)
    monkeypatch.setattr(tree_building, "_BYTES_PER_RUN", [2**19, 1][seed // 6 % 2])
    metric = ["euclidean", "gower", "manhattan", "euclidean", "chebyshev", "cosine"][seed % 6]
    n_rows, width = int(random.choice([300, 1025, 5000, 18_000])), int(random.choice([2, 9, 70]))
    table = hard_table(random.choice(HARD), random, n_rows + 70, width)
    kinds = "n" * width
    if metric == "gower" or (metric != "cosine" and random.random() < 0.3):
        others = oracle.mixed_table(random, len(table), "nbcc", random.choice([0, 0.1]))
        table, kinds = np.hstack([table, others]), kinds + "nbcc"
    elif random.random() < 0.5 and 1e-20 < abs(table).max() < 1e8:
        table = table.astype(np.float32)
    train = table[random.integers(n_rows // 3, size=n_rows) if seed % 5 == 0 else slice(n_rows)]
    distance = fitted(train.astype(float), metric, None, kinds)
    queries = distance.embed(np.concatenate([table[n_rows:], train[:9]]).astype(float))
    index, k = Index(distance, distance.points(train)), int(random.choice([1, 10, 33]))
    answers = []
    for method in every_method(distance, index.points):
        index.searcher.planner.choose = lambda *_, method=method: method
        apart, rows = nearest_rows(index, queries, k, 2)
        within = rows_within(index, queries[:20], apart[:20, -1], 2, by_distance=True).rows
        answers.append((apart, rows, np.concatenate(within)))
    for answer in answers[1:]:
        np.testing.assert_equal(answer, answers[0])
