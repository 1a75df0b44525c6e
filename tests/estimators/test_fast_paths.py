"""Each shortcut above the search, against the plain way to the same result."""

import itertools
import pickle

import numpy as np
import oracle
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

import vecinos
from vecinos.data.checks.leaks import _stably_sorted
from vecinos.data.checks.numbers import OddNumbers, suspect_columns
from vecinos.data.columns.quantities import NumberColumn
from vecinos.data.query_notices import Profile
from vecinos.engine.distances.statistics import ColumnStatistics
from vecinos.engine.search.duplicates import row_hashes
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.scores import all_scores
from vecinos.metrics.sparse import SparseProba

pytestmark = pytest.mark.usefixtures("quietly")


def plain_scores(proba, y, weights):
    present, proba = np.unique(y), proba.round(11)
    return {
        "roc_auc": np.mean(
            [roc_auc_score(y == c, proba[:, c], sample_weight=weights) for c in present]
        ),
        "average_precision": np.mean(
            [average_precision_score(y == c, proba[:, c], sample_weight=weights) for c in present]
        ),
        "brier": np.average(
            np.square(proba - np.eye(proba.shape[1])[y]).sum(axis=1), weights=weights
        ),
    }


@pytest.mark.parametrize(("classes", "weighted"), [(3, False), (3, True), (12, False), (12, True)])
def test_scores_of_many_classes(classes, weighted):
    random = np.random.default_rng(classes)
    proba = random.multinomial(4, np.ones(classes) / classes, size=(2, 60)) / 4
    y = random.integers(classes - 1, size=60)  # the last class has no row
    weights = random.lognormal(size=60) if weighted else None
    found = all_scores(Predictions(proba, proba.argmax(axis=-1), truth=y, weights=weights))
    for line in range(2):
        for name, expected in plain_scores(proba[line], y, weights).items():
            assert found[name][line] == pytest.approx(expected, abs=1e-12)


def test_sparse_probabilities_act_as_the_array():
    dense = np.random.default_rng(0).multinomial(2, [0.2] * 5, size=(3, 4)) / 2
    sparse = SparseProba.of(dense)
    assert len(sparse.proba) == np.count_nonzero(dense) and sparse.shape == dense.shape
    for use in (np.asarray, lambda p: 1 - p, lambda p: p.max(axis=-1), lambda p: p[1, :, 2]):
        np.testing.assert_array_equal(use(sparse), use(dense))


@pytest.mark.parametrize(
    ("kinds", "weights"), [("nn", "uniform"), ("bc", "distance"), ("nc", "triangular")]
)
def test_tuning_many_classes(kinds, weights):
    random = np.random.default_rng(1)
    table, y = oracle.mixed_table(random, 210, kinds, blank=0.15), np.arange(210) % 70
    X, test = oracle.as_frame(table, kinds), np.isin(y, [0, 5, 63, 64, 69]) & (np.arange(210) < 140)
    model = vecinos.KNNClassifierCV([2, 30], cv=[(~test, test)], weights=weights).fit(X, y)
    for at, k in enumerate([2, 30]):
        plain = vecinos.KNNClassifier(k, weights=weights).fit(X.filter(~test), y[~test])
        expected = plain_scores(plain.predict_proba(X.filter(test)), y[test], None)
        expected["accuracy"] = np.mean(plain.predict(X.filter(test)) == y[test])
        for name, score in expected.items():
            assert model.cv_results_[f"mean_test_{name}"][at] == pytest.approx(score, abs=1e-9)


def test_labels_of_many_classes_in_batches(monkeypatch):
    monkeypatch.setattr("vecinos.model.fitted._PROBA_PER_BATCH", 1000)
    random = np.random.default_rng(2)
    X, Q, y = random.integers(9, size=(400, 2)) * 2.0, random.random((30, 2)) * 16, np.arange(400)
    model = vecinos.KNNClassifier(20, scale=None).fit(X, y % 130)
    proba, labels = oracle.classify(oracle.distances(X, Q), y % 130, 20)
    np.testing.assert_array_equal(model.predict(Q), labels)
    np.testing.assert_allclose(model.predict_proba(Q), proba, atol=1e-12)


def plain_median(values, weights):
    order = np.argsort(values)
    shares = weights[order].cumsum() / weights.sum()
    return values[order][np.searchsorted(shares, [0.5 - 1e-9, 0.5 + 1e-9])].mean()


@pytest.mark.parametrize(
    ("kinds", "weights", "weighted", "digits"),
    oracle.cycled(
        6, ["cc", "nc", "bcc"], ["uniform", "triangular"], [False] * 3 + [True] * 3, [0, 6]
    ),
)
def test_medians_of_tied_rows_each_left_out(kinds, weights, weighted, digits):
    random = np.random.default_rng(3)
    table, y = oracle.mixed_table(random, 200, kinds, 0), random.normal(size=200).round(digits)
    table[0] = np.nan
    given = random.integers(1, 4, 200) if weighted else np.ones(200)
    options = {"metric": "manhattan", "scale": None, "weights": weights, "aggregate": "median"}
    model = vecinos.KNNRegressorCV(25, cv="loo", **options)
    model.fit(oracle.as_frame(table, kinds), y, given, groups=np.arange(200))
    found = model.evaluate_held_out().predictions.predicted
    assert found[0] == plain_median(y[1:], given[1:])
    for row in range(1, 40):
        (apart,) = oracle.distances(np.delete(table, row, 0), table[[row]], kinds, "manhattan")
        votes = oracle.vote_weights(apart, 25, weights) * np.delete(given, row)
        assert found[row] == plain_median(np.delete(y, row), votes)


@pytest.mark.parametrize("is_auto", [False, True])
def test_rows_explained_together_are_as_each_alone(is_auto):
    random = np.random.default_rng(4)
    table = oracle.mixed_table(random, 130, "nnbc")
    table[-1], table[-2, 0] = np.nan, 1e200
    X, y = oracle.as_frame(table, "nnbc"), np.nan_to_num(table[:120, 0]) > random.random(120)
    model = vecinos.AutoKNNClassifier() if is_auto else vecinos.KNNClassifier(metric="euclidean")
    explanation = model.fit(X[:120], y).explain(X[120:])
    for at, row in enumerate(explanation):
        (alone,) = model.explain(X[120 + at])
        assert row.notable == alone.notable
        for voter, same in zip(row.neighbours, alone.neighbours, strict=True):
            assert (voter.row, voter.set_apart_by) == (same.row, same.set_apart_by)
            assert voter.weight == pytest.approx(same.weight)
            assert voter.adjustment == pytest.approx(same.adjustment)
    lines = [
        {"query": at, **voter.to_dict()}
        for at, row in enumerate(explanation)
        for voter in row.neighbours
    ]
    assert explanation.to_frame().equals(pl.DataFrame(lines, infer_schema_length=None))
    assert pickle.loads(pickle.dumps(explanation))[0] == explanation[0]


def test_importance_is_that_of_one_shuffle_at_a_time():
    random = np.random.default_rng(5)
    X = oracle.mixed_table(random, 150, "nbn", lattice=True)
    y = np.nan_to_num(X[:, 0]) + random.normal(size=150)
    model, Q = vecinos.KNNRegressor().fit(X[:100], y[:100]), X[100:]
    found = vecinos.column_importance(model, Q, y[100:], scoring="mae", n_repeats=1).to_dict()
    shuffles = np.random.default_rng(0)
    for column in range(3):
        shuffled = Q.copy()
        shuffled[:, column] = shuffles.permutation(Q[:, column])
        before, after = (abs(model.predict(rows) - y[100:]).mean() for rows in (Q, shuffled))
        assert found[f"x{column}"] == pytest.approx(after - before, abs=1e-12)


@pytest.mark.parametrize("has_iterator", [True, False])
def test_pandas_columns_are_read_as_those_of_polars(has_iterator, monkeypatch):
    if not has_iterator:
        monkeypatch.setattr(pd.DataFrame, "_iter_column_arrays", None)
    random = np.random.default_rng(6)
    words = random.choice(np.array(["b", "a", " ", None], object), 4100)
    X = pd.DataFrame(
        {
            "text": pd.array(words, "string"),
            "objects": pd.Series(words, dtype=object),
            "category": pd.Categorical(words, ["unused", "b", " ", "a"]),
            "count": pd.array(np.where(words == "a", None, random.integers(9, size=4100)), "Int64"),
            "empty": pd.array([None] * 4100, "string"),
            "flag": words == "b",
            "small": random.normal(size=4100).astype("float32"),
            "day": pd.to_datetime(random.integers(900, size=4100), unit="D"),
        }
    )
    ours, theirs = (vecinos.NearestNeighbors().fit(t).fitted_ for t in (X, pl.from_pandas(X)))
    assert ours.schema == theirs.schema
    for table, rows in itertools.product((X, pl.from_pandas(X)), (4100, 3)):
        np.testing.assert_array_equal(
            ours.reader.read(table[:rows]).values, theirs.index.values[:rows]
        )


def test_the_sort_for_leaks_is_a_stable_one():
    random = np.random.default_rng(7)
    choices = [-2.5, -0.0, 0.0, 3, np.nan]
    cells = np.array(
        [random.normal(size=99), random.choice(choices, 99), 1e15 + random.integers(9, size=99)]
    )
    np.testing.assert_array_equal(_stably_sorted(cells)[0], np.argsort(cells, kind="stable"))


def test_a_profile_holds_the_plain_sums():
    values = np.random.default_rng(8).choice([np.nan, np.inf, 0, -7, 0.3, 2], (50, 2))
    found = Profile.of(values, np.array([0.0, 1.0]), np.array([2.0, 1.0]))
    logs = np.log(np.where(np.isfinite(values) & (values != 0), abs(values), np.nan))
    beyond = ((values < -1) | (values > 3)) & [True, False]
    cells = np.ones((50, 2)), ~np.isnan(values), beyond, ~np.isnan(logs), logs, logs**2
    np.testing.assert_array_equal(found[:4], np.nansum(cells[:4], axis=1))
    np.testing.assert_allclose(found[4:], np.nansum(cells[4:], axis=1), 0.01)  # of rough logarithms


@pytest.mark.parametrize(("rows", "n_wild"), [(15, 1), (99, 1), (100, 2), (250, 3), (900, 5)])
def test_cells_are_wild_from_a_fivefold_deviation(rows, n_wild):
    tame, column = np.random.default_rng(rows).random(rows - n_wild), NumberColumn("x")
    for size in np.geomspace(1.5, 200, 30):
        cells = np.append(tame, [size] * n_wild)[:, None]
        is_wild = np.append(tame, size).std(ddof=1) > 5 * tame.std(ddof=1)
        assert OddNumbers.of(column, *np.unique(cells, return_counts=True)).outliers == (
            size,
        ) * int(is_wild)
        assert not is_wild or suspect_columns([column], ColumnStatistics(cells).moments, cells)


def test_row_hashes_are_those_of_the_formula():
    table = np.random.default_rng(9).choice([0.0, -0.0, np.nan, -np.nan, 1.5, -3], (40, 3))
    salts = np.random.default_rng(0).integers(2**62, size=3, dtype=np.uint64) * 2 + 1
    for by_value, cells in ((False, table), (True, np.where(table == table, table + 0.0, np.nan))):
        mixed = (cells.view(np.uint64) ^ cells.view(np.uint64) >> 32) * salts
        np.testing.assert_array_equal(row_hashes(table, by_value), (mixed ^ mixed >> 29) @ salts)
