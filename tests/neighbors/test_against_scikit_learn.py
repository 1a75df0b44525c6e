"""A user's code gives the same results and errors with either import, and the engine answers."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn.neighbors as theirs
from imblearn.over_sampling import SMOTE
from scipy import sparse
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.manifold import TSNE, trustworthiness
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import _base, _classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

import vecinos.neighbors as ours

X, y = make_blobs(240, n_features=4, cluster_std=1.5, random_state=0)
QUERIES = X[:40] + 0.1


@pytest.fixture
def both(monkeypatch):
    """Runs a job with their module, and then with ours while their searches are out of order."""

    def refuse(*_, **__):
        raise AssertionError("scikit-learn searched")

    def run(job):
        expected = job(theirs)
        with monkeypatch.context() as patch:
            patch.setattr(_base.KNeighborsMixin, "kneighbors", refuse)
            patch.setattr(_base.RadiusNeighborsMixin, "radius_neighbors", refuse)
            patch.setattr(_classification.ArgKminClassMode, "compute", refuse)
            patch.setattr(_classification.RadiusNeighborsClassMode, "compute", refuse)
            for tree in "KDTree", "BallTree":
                patch.setattr(_base, tree, type(tree, (), {"__init__": refuse}))
            with pytest.raises(AssertionError, match="scikit-learn searched"):
                job(theirs)
            return job(ours), expected

    return run


@pytest.mark.parametrize("metric", ["euclidean", "canberra"])  # The second is left to scikit-learn.
@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("outputs", [1, 2])
@pytest.mark.parametrize("dtype", [np.int64, np.uint8, bool])
def test_no_neighbour_gives_nan_for_an_integer_target(dtype, outputs, weights, metric):
    rows, queries = [[1], [2], [3]], [[1.4], [500]]
    target = np.tile([[0], [5], [9]], outputs).squeeze().astype(dtype)
    options = {"radius": 0.7, "weights": weights, "metric": metric}
    with pytest.warns(UserWarning, match="no neighbors"):
        found = ours.RadiusNeighborsRegressor(**options).fit(rows, target).predict(queries)
    with np.errstate(invalid="ignore"):  # scikit-learn casts NaN even if no query needs it.
        expected = theirs.RadiusNeighborsRegressor(**options).fit(rows, target).predict(queries[:1])
    np.testing.assert_allclose(found[:1], expected)
    assert np.isnan(found[1]).all()


def test_haversine_has_latitude_first_whatever_the_names(both):
    places = pd.DataFrame(X[:, :2] / 10, columns=["lon", "lat"])
    found, expected = both(
        lambda m: m.NearestNeighbors(metric="haversine").fit(places).kneighbors()[0]
    )
    np.testing.assert_allclose(found, expected)


def test_every_name_and_signature():
    assert sorted(ours.__all__) == sorted(theirs.__all__)
    for name in ours.__all__:
        mine, other = getattr(ours, name), getattr(theirs, name)
        if mine is not other:
            described = [
                [(p.name, p.kind, p.default) for p in inspect.signature(f).parameters.values()]
                for f in (mine, other)
            ]
            assert described[0] == described[1]


JOBS = {
    "votes": lambda m, X, Q, o: m.KNeighborsClassifier(4, **o).fit(X, y).predict(Q),
    "shares": lambda m, X, Q, o: m.KNeighborsClassifier(**o).fit(X, y).predict_proba(Q),
    "two targets": lambda m, X, Q, o: (
        m.KNeighborsRegressor(weights="distance", **o).fit(X, np.c_[y, y**2]).predict(Q)
    ),
    "radius votes": lambda m, X, Q, o: (
        m.RadiusNeighborsClassifier(0.9, **o).fit(X, y).predict_proba(Q)
    ),
    "radius means": lambda m, X, Q, o: (
        m.RadiusNeighborsRegressor(2.0, **o).fit(X, y * 1.0).predict(Q)
    ),
    "outliers": lambda m, X, Q, o: m.LocalOutlierFactor(novelty=True, **o).fit(X).score_samples(Q),
    "graph": lambda m, X, Q, o: m.KNeighborsTransformer(**o).fit(X).transform(Q).toarray(),
    "radius graph": lambda m, X, Q, o: (
        m.RadiusNeighborsTransformer(**o).fit(X).transform(Q).toarray()
    ),
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize(
    ("options", "stored"),
    [
        ({}, np.asarray),
        ({"algorithm": "brute"}, np.asarray),
        ({"algorithm": "ball_tree", "p": 3}, np.asarray),
        ({"algorithm": "kd_tree", "metric": "l1"}, np.asarray),
        ({"metric": "chebyshev"}, np.asarray),
        ({"metric": "cosine"}, np.asarray),
        ({"metric": "haversine"}, lambda rows: rows[:, :2] / 10),
        ({}, sparse.csr_matrix),
        ({"p": 1}, sparse.csc_array),
        ({"metric": "cosine"}, sparse.csr_array),
    ],
)
def test_the_engine_gives_the_same_results(both, job, options, stored):
    found, expected = both(lambda module: JOBS[job](module, stored(X), stored(QUERIES), options))
    np.testing.assert_allclose(found, expected, rtol=1e-7, strict=True)


@pytest.mark.parametrize("include_self", [False, True, "auto"])
@pytest.mark.parametrize("mode", ["connectivity", "distance"])
@pytest.mark.parametrize("name", ["kneighbors_graph", "radius_neighbors_graph"])
def test_the_graph_functions(both, name, mode, include_self):
    found, expected = both(lambda m: getattr(m, name)(X, 2, mode=mode, include_self=include_self))
    assert (type(found), found.nnz) == (type(expected), expected.nnz)
    np.testing.assert_allclose(found.toarray(), expected.toarray())


@pytest.mark.parametrize("stored", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_distances_between_float32_rows_have_the_same_type(both, metric, stored):
    def types(module):
        model = module.NearestNeighbors(metric=metric).fit(rows := stored(X.astype(np.float32)))
        lists = model.radius_neighbors(rows)
        return [part.dtype for part in (*model.kneighbors(rows), lists[0][0], lists[1][0])]

    found, expected = both(types)
    assert found == expected


def test_smote(both):
    def resampled(module):
        smote = SMOTE(k_neighbors=module.NearestNeighbors(n_neighbors=6), random_state=0)
        return smote.fit_resample(X, y == 0)[0]

    found, expected = both(resampled)
    assert len(found) == 320
    np.testing.assert_allclose(found, expected)


def test_clustering_and_embedding_on_our_graph():
    graph = ours.RadiusNeighborsTransformer(radius=2).fit_transform(X)
    clusters = DBSCAN(2, metric="precomputed").fit_predict(graph)
    np.testing.assert_array_equal(clusters, DBSCAN(2).fit_predict(X))
    graph = ours.KNeighborsTransformer(n_neighbors=40).fit_transform(X)
    spectral = SpectralClustering(
        3, affinity="precomputed_nearest_neighbors", n_neighbors=30, random_state=0
    )
    with warnings.catch_warnings(action="ignore"):  # that the blobs are not connected
        assert adjusted_rand_score(y, spectral.fit_predict(graph)) > 0.9
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=300, random_state=0)
    assert trustworthiness(X, tsne.fit_transform(graph)) > 0.9


def test_a_sparse_one_hot_pipeline(both):
    random = np.random.default_rng(0)
    codes = random.integers(4, size=(900, 3))
    table = pd.DataFrame(codes).add_prefix("kind").astype(str)

    def predicted(module):
        # Every row has more than k copies, all of its class, so no tie can change a vote.
        pipeline = make_pipeline(OneHotEncoder(), module.KNeighborsClassifier(3))
        return pipeline.fit(table, codes.sum(axis=1) % 3).predict(table[:100])

    np.testing.assert_array_equal(*both(predicted))


def test_tuning_a_classifier_of_texts(both):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{n}" for n in random.zipf(1.3, 30) % 200 + 3 * label) for label in y]

    def scores(module):
        pipeline = make_pipeline(TfidfVectorizer(), module.KNeighborsClassifier(metric="cosine"))
        grid = {"kneighborsclassifier__n_neighbors": [1, 9]}
        search = GridSearchCV(pipeline, grid, cv=2, error_score="raise")
        return search.fit(texts, y).cv_results_["mean_test_score"]

    found, expected = both(scores)
    assert found.min() > 0.8
    np.testing.assert_array_equal(found, expected)


def with_a_blank(rows):
    return np.where(rows == rows.max(), np.nan, rows)


MISTAKES = [
    lambda m: m.NearestNeighbors().kneighbors(X),
    lambda m: m.KNeighborsClassifier().predict_proba(X),
    lambda m: m.NearestNeighbors().fit(with_a_blank(X)),
    lambda m: m.NearestNeighbors().fit([["a"], ["b"]]),
    lambda m: m.NearestNeighbors(algorithm="faster").fit(X),
    lambda m: m.NearestNeighbors(metric="cosine", algorithm="kd_tree").fit(X),
    lambda m: m.NearestNeighbors(metric="infinity", algorithm="brute").fit(X),
    lambda m: m.NearestNeighbors(metric="haversine").fit(X),
    lambda m: m.NearestNeighbors(metric="chebyshev").fit(sparse.csr_array(X)),
    lambda m: m.NearestNeighbors(p=0.5, algorithm="kd_tree").fit(X),
    lambda m: m.NearestNeighbors(algorithm="kd_tree").fit(X).kneighbors(sparse.csr_array(X)),
    lambda m: m.NearestNeighbors(algorithm="kd_tree").fit(X).radius_neighbors(sparse.csr_array(X)),
    lambda m: m.NearestNeighbors(n_jobs=0).fit(X).kneighbors(X),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(with_a_blank(X)),
    lambda m: m.NearestNeighbors().fit(X).radius_neighbors(X + np.inf),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(X[:, :2]),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(X[0]),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(X[:0]),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(X, 0),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(X, 2.5),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(X, 241),
    lambda m: m.NearestNeighbors().fit(X).kneighbors(None, 240),
    lambda m: m.NearestNeighbors().fit(X).radius_neighbors(X, 1, False, sort_results=True),
    lambda m: m.NearestNeighbors(algorithm="brute").fit(X).radius_neighbors(X, -1),
    lambda m: m.NearestNeighbors().fit(pd.DataFrame(X).add_prefix("x")).kneighbors(X),
    lambda m: m.KNeighborsClassifier().fit(X, X[:, 0]),
    lambda m: m.RadiusNeighborsClassifier().fit(X, y).predict(X[:2] + 100),
    lambda m: m.kneighbors_graph(X, 0),
    lambda m: m.kneighbors_graph(X, 3, mode="other"),
    lambda m: m.radius_neighbors_graph(with_a_blank(X), 1),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("mistake", MISTAKES)
def test_bad_input_raises_their_errors(mistake):
    with pytest.raises((ValueError, TypeError, UserWarning)) as expected:
        mistake(theirs)
    with pytest.raises(expected.type) as found:
        mistake(ours)
    assert str(found.value) == str(expected.value)


def test_a_pickle_holds_the_rows_once_and_no_index(both):
    def size_and_answer(module):
        model = module.KNeighborsRegressor(algorithm="brute").fit(X, y)
        model.predict(QUERIES)
        return len(saved := pickle.dumps(model)), pickle.loads(saved).predict(QUERIES)

    (size, found), (their_size, expected) = both(size_and_answer)
    assert size < their_size + 200
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("fitted_by", [ours, theirs])
@pytest.mark.parametrize("module", [ours, theirs])
def test_one_estimator_is_fitted_from_another(module, fitted_by):
    first = fitted_by.NearestNeighbors().fit(X)
    found = module.NearestNeighbors().fit(first).kneighbors(QUERIES)
    np.testing.assert_allclose(found, first.kneighbors(QUERIES))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "name", ["KNeighborsClassifier", "RadiusNeighborsRegressor", "KNeighborsTransformer"]
)
def test_the_common_checks_of_an_estimator(name):
    check_estimator(getattr(ours, name)())
