"""The tuner against the naive loop: a fresh model for every fold and every k."""

import numpy as np
import oracle
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score
from sklearn.model_selection import KFold

import vecinos
from vecinos.engine.search.folds import FoldSearch
from vecinos.engine.search.rounds import Searcher

pytestmark = pytest.mark.usefixtures("quietly")
KS = [1, 4, 9]


def problem(seed, rows, kinds, blank=0.08, lattice=False):
    random = np.random.default_rng(seed)
    table = oracle.mixed_table(random, rows, kinds, blank, lattice)
    values = np.nan_to_num(table[:, 0]) + random.normal(size=rows)
    return oracle.as_frame(table, kinds), values


def naive_errors(X, y, folds, k, **options):
    """Each fold's errors."""
    return [
        vecinos.KNNRegressor(k, **options).fit(X[train], y[train]).predict(X[test]) - y[test]
        for train, test in folds
    ]


def assert_equals_the_loop(X, y, cv, groups=None, n_repeats=None, **options):
    model = vecinos.KNNRegressorCV(KS, cv=cv, n_repeats=n_repeats, **options).fit(
        X, y, groups=groups
    )
    folds = model.fitted_.cv_result.folds
    for at, k in enumerate(KS):
        errors = naive_errors(X, y, folds, k, **options)
        errors = [np.concatenate(errors)] if folds.is_pooled else errors
        found = [model.cv_results_[f"split{fold}_test_mae"][at] for fold in range(len(errors))]
        np.testing.assert_allclose(found, [abs(e).mean() for e in errors], rtol=1e-10)
        if k == model.n_neighbors_:
            rows = np.concatenate([test for _, test in folds])
            first = np.unique(rows, return_index=True)[1]
            held_out = model.evaluate_held_out().predictions.errors
            np.testing.assert_allclose(held_out, np.concatenate(errors)[first], atol=1e-10)
    return model


@pytest.mark.parametrize(
    ("metric", "scale", "weights", "lattice"),
    oracle.cycled(
        18,
        ["euclidean", "gower", "manhattan", "gower", "chebyshev"],
        ["standard", "range", "robust", None, "rank", "bins"],
        ["uniform", "distance", "epanechnikov", "rank"],
        [False, False, True, True, False, True, False],
    ),
)
def test_one_search_serves_every_fold(metric, scale, weights, lattice):
    X, y = problem(0, 900, "nnnbc", lattice=lattice)
    assert_equals_the_loop(X, y, 4, metric=metric, scale=scale, weights=weights)


def test_the_search_really_is_shared(monkeypatch):
    searches, candidates = [], Searcher.candidates
    monkeypatch.setattr(
        Searcher, "candidates", lambda *given: searches.append(1) or candidates(*given)
    )
    monkeypatch.delattr(FoldSearch, "_search_alone")
    X = np.random.default_rng(0).normal(size=(1500, 5))
    vecinos.KNNRegressorCV(KS).fit(X, X[:, 0])
    assert len(searches) == 1


@pytest.mark.parametrize("metric", ["mahalanobis", "cosine", "spearman", "minkowski", "jaccard"])
@pytest.mark.parametrize("scale", ["standard", None])
def test_the_other_distances_learn_within_each_fold(metric, scale):
    X, y = problem(1, 600, "b" * 14 if metric == "jaccard" else "nnnnn", blank=0.05 if scale else 0)
    assert_equals_the_loop(X, y, KFold(3), metric=metric, scale=scale, p=3)


@pytest.mark.parametrize(
    ("metric", "scale", "kinds", "lattice"),
    [
        ("euclidean", "standard", "nnb", False),
        ("manhattan", "robust", "nnc", True),
        ("euclidean", "range", "nn", False),
        ("euclidean", None, "nn", True),
        ("gower", "standard", "nnbc", False),
        ("gower", "standard", "bc", True),
        ("gower", "rank", "nnc", False),
        ("mahalanobis", "standard", "nnn", False),
    ],
)
def test_leave_one_out_learns_without_each_row(metric, scale, kinds, lattice):
    X, y = problem(2, 70, kinds, 0.15, lattice)
    assert_equals_the_loop(X, y, "loo", metric=metric, scale=scale, weights="distance")


@pytest.mark.parametrize(
    ("metric", "kinds", "blank", "lattice"),
    oracle.cycled(
        12,
        ["euclidean", "gower", "manhattan", "gower", "chebyshev"],
        ["nn", "nnbc", "nnn"],
        [0, 0.1],
        [False, False, True, True],
    ),
)
@pytest.mark.slow
def test_leave_one_out_ranks_without_each_row(metric, kinds, blank, lattice):
    random = np.random.default_rng(0)
    table, y = oracle.mixed_table(random, 300, kinds, blank, lattice), random.normal(size=300)
    table[:2, 0], table[2:4, 1] = (-5, 8.5), 99  # values of one row, at an end and within; of two
    table[np.isnan(table).all(axis=1), 0] = 5
    options = {"metric": metric, "scale": "rank", "weights": "distance"}
    model = vecinos.KNNRegressorCV(4, cv="loo", **options).fit(oracle.as_frame(table, kinds), y)
    found = model.evaluate_held_out().predictions.predicted
    for row in range(40):
        apart = oracle.distances(np.delete(table, row, 0), table[[row]], kinds, metric, "rank")
        expected = oracle.regress(apart, np.delete(y, row), 4, "distance")
        assert found[row] == pytest.approx(expected[0], abs=1e-10)


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_leave_one_out_ranks_of_a_column_that_one_row_makes(metric):
    X = np.random.default_rng(0).normal(size=(30, 4))
    X[:, 1], X[2:, 2], X[1:, 3] = 2.5 * (np.arange(30) == 7), np.nan, np.nan
    # A fresh model would give such a column another type, so the comparison is a fold for each row.
    folds = [(np.delete(np.arange(30), row), np.array([row])) for row in range(30)]
    options = {"metric": metric, "scale": "rank", "weights": "distance"}
    found, expected = (
        vecinos.KNNRegressorCV(KS, cv=cv, **options).fit(X, X[:, 0]).cv_results_["mean_test_mae"]
        for cv in ("loo", folds)
    )
    np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize(("metric", "kinds"), [("dice", "bbbbbb"), ("cosine", "nnn")])
def test_leave_one_out_where_nothing_is_learned(metric, kinds, monkeypatch):
    monkeypatch.delattr(FoldSearch, "_refit_for_each")
    assert_equals_the_loop(*problem(2, 60, kinds, blank=0), "loo", metric=metric, scale=None)


def test_leave_one_out_with_an_outlier_that_is_nearly_all_the_variance():
    X = np.random.default_rng(0).normal(size=(40, 3))
    X[3, 0], X[:, 2] = 1e9, np.arange(40) == 7
    assert_equals_the_loop(X, X[:, 1], "loo")


@pytest.mark.parametrize(("cv", "repeats"), [("bootstrap", 3), (0.25, None), (3, 2), ("loo", None)])
@pytest.mark.parametrize("grouped", [False, True])
def test_each_scheme(cv, repeats, grouped):
    rows = 40 if cv == "loo" else 700
    X, y = problem(3, rows, "nnc")
    groups = np.arange(rows) % 9 if grouped else None
    model = assert_equals_the_loop(
        X, y, cv, groups, repeats, aggregate="median" if grouped else "mean"
    )
    for train, test in model.fitted_.cv_result.folds:
        units = np.arange(rows) if groups is None else groups
        assert not set(units[train]) & set(units[test])


@pytest.mark.parametrize("cv", [3, "loo"])
def test_classes_with_weights_and_twins(cv):
    X, values = problem(4, 90, "bc", lattice=True)
    y, row_weights = values > 0.8, np.random.default_rng(0).integers(1, 4, 90)
    model = vecinos.KNNClassifierCV(KS, cv=cv, class_weight="balanced").fit(X, y, row_weights)
    for at, k in enumerate(KS):
        folds = []
        for train, test in model.fitted_.cv_result.folds:
            naive = vecinos.KNNClassifier(k, class_weight="balanced").fit(
                X[train], y[train], row_weights[train]
            )
            folds.append(
                (
                    y[test],
                    naive.predict_proba(X[test])[:, 1].round(11),
                    naive.predict(X[test]),
                    row_weights[test],
                )
            )
        folds = [list(map(np.concatenate, zip(*folds, strict=True)))] if cv == "loo" else folds
        scores = [
            [
                roc_auc_score(t, p, sample_weight=m),
                brier_score_loss(t, p, sample_weight=m),
                np.average(t == w, weights=m),
            ]
            for t, p, w, m in folds
        ]
        found = [
            model.cv_results_[f"mean_test_{name}"][at] for name in ("roc_auc", "brier", "accuracy")
        ]
        np.testing.assert_allclose(found, np.mean(scores, axis=0), rtol=1e-9)


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
def test_given_the_folds_order_threads_and_library_change_nothing(frame, metric):
    X, values = problem(5, 600, "nnbcc", lattice=True)
    y, fold = np.digitize(values, [5, 8]), np.arange(600) % 3

    def results(X, rows, jobs):
        folds = [(fold[rows] != f, fold[rows] == f) for f in range(3)]
        model = vecinos.KNNClassifierCV(
            KS, metric=metric, weights=["uniform", "distance"], cv=folds, n_jobs=jobs
        )
        table = model.fit(X, y[rows]).cv_results_
        return np.array([scores for name, scores in table.items() if name.startswith("split")])

    rows = np.random.default_rng(0).permutation(600)
    shuffled = frame(X[rows][X.columns[::-1]].to_dict(as_series=False))
    np.testing.assert_allclose(
        results(shuffled, rows, 3), results(X, np.arange(600), 1), atol=1e-12
    )


def test_a_large_table_scores_a_sample_against_whole_folds(monkeypatch):
    monkeypatch.setattr("vecinos.data.sampling.USUAL_ROWS_SCORED", 200)
    X, y = problem(6, 900, "nnn")
    with pytest.warns(vecinos.VecinosWarning, match="sample of 200 of the 900 rows"):
        model = vecinos.KNNRegressorCV(4, cv=3).fit(X, y)
    scored = model.fitted_.cv_result.held_out.rows
    folds = [(train, np.intersect1d(test, scored)) for train, test in model.fitted_.cv_result.folds]
    assert len(scored) == 200
    assert model.cv_results_["mean_test_mae"][0] == pytest.approx(
        np.mean([abs(e).mean() for e in naive_errors(X, y, folds, 4)])
    )
    assert "sample of 200 held-out rows" in model.summary()


@pytest.mark.parametrize(("rare", "scored"), [(450, 200), (90, 300), (6, 900)])
def test_the_sample_grows_to_hold_a_rare_class_in_its_true_share(
    monkeypatch, quietly, rare, scored
):
    monkeypatch.setattr("vecinos.data.sampling.USUAL_ROWS_SCORED", 200)
    X, y = np.random.default_rng(0).normal(size=(900, 2)), np.arange(900) < rare
    rows = vecinos.KNNClassifierCV(4, cv=3).fit(X, y).fitted_.cv_result.held_out.rows
    assert (len(rows), y[rows].sum()) == (scored, rare * scored // 900)
