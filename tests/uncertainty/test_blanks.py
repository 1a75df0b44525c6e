"""Sets and intervals for rows with a blank or an unseen level."""

import numpy as np
import pandas as pd
import pytest

import vecinos
from vecinos.model.fitted import FittedKNN

pytestmark = pytest.mark.usefixtures("quietly")
REGRESSORS = [vecinos.KNNRegressor, vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor]
CLASSIFIERS = [vecinos.KNNClassifier, vecinos.KNNClassifierCV, vecinos.AutoKNNClassifier]


def table(rows, seed, slopes=(3, 0.5, 0)):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, len(slopes)))).add_prefix("x")
    return X, X.to_numpy() @ slopes + random.normal(0, 0.5, rows)


def covered(model, X, y):
    """Return the proportion of the rows that are covered: for sets, in the worst class."""
    if hasattr(model, "classes_"):
        inside = np.array(
            [label in one for label, one in zip(y, model.predict_set(X), strict=True)]
        )
        return min(inside[y == label].mean() for label in model.classes_)
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def width(model, X):
    return np.diff(model.predict_interval(X)).mean()


@pytest.mark.parametrize("kind", REGRESSORS + CLASSIFIERS)
@pytest.mark.parametrize("blanks", [0, 30, 99, 100, 400])
@pytest.mark.slow
def test_a_blank_in_the_main_column_is_covered_however_many_training_had(kind, blanks):
    (X, y), (new, truth) = table(800, blanks), table(1000, 1)
    X.iloc[:blanks, 0] = np.nan
    if kind in CLASSIFIERS:
        y, truth = y > 1, truth > 1
    assert covered(kind().fit(X, y), new.assign(x0=np.nan), truth) > 0.84


@pytest.mark.parametrize("kind", [vecinos.KNNRegressorCV, vecinos.AutoKNNClassifier])
def test_an_unseen_level_is_covered(kind):
    def with_towns(rows, seed):
        X, y = table(rows, seed, (0.5, 0))
        town = np.arange(rows) % 8
        return X.assign(town=[*np.array([*"abcdefgh"])[town]]), y + town - 3.5

    (X, y), (new, truth) = with_towns(600, 0), with_towns(1000, 1)
    if kind in CLASSIFIERS:
        y, truth = y > 1, truth > 1
    assert covered(kind().fit(X, y), new.assign(town="new"), truth) > 0.85


def test_a_blank_with_a_meaning_keeps_a_narrow_interval():
    def with_meaning(rows, seed):
        X, y = table(rows, seed)
        is_blank = np.arange(rows) % 3 == 0
        return X.assign(x0=X["x0"].mask(is_blank)), y + is_blank * (20 - 3 * X["x0"].to_numpy())

    model, (new, truth) = (
        vecinos.AutoKNNRegressor().fit(*with_meaning(600, 0)),
        with_meaning(900, 1),
    )
    assert covered(model, new[::3], truth[::3]) > 0.84 and width(model, new[::3]) < 3


@pytest.mark.parametrize(
    ("options", "extra"),
    [
        ({"cv": "loo"}, {}),
        ({"cv": "bootstrap"}, {}),
        ({"cv": 0.4}, {}),
        ({"cv": 25}, {"sample_weight": 1 + np.arange(600) % 3}),
        ({"cv": "loo"}, {"groups": np.arange(600) // 3}),
        ({}, {"time": np.arange(600)}),
    ],
)
def test_any_folds_serve_and_a_saved_model_agrees(options, extra, tmp_path):
    model = vecinos.KNNRegressorCV([7], **options).fit(*table(600, 0), **extra)
    new, truth = table(1000, 1)
    new["x0"] = np.nan
    assert 0.85 < covered(model, new, truth) < 0.96
    vecinos.save(model, tmp_path / "m")
    loaded = vecinos.load(tmp_path / "m")
    np.testing.assert_allclose(loaded.predict_interval(new), model.predict_interval(new))


def test_a_held_out_row_gets_no_help_from_its_group():
    def visits(seed):
        X, y = table(150, seed, (1, 1, 1, 1, 0.2))
        rows = np.repeat(np.arange(150), 5)
        return X.iloc[rows] + np.random.default_rng(seed).normal(0, 0.01, (750, 5)), y[rows], rows

    (X, y, groups), (new, truth, _) = visits(0), visits(1)
    model = vecinos.KNNRegressorCV([3], metric="gower").fit(X, y, groups=groups)
    assert covered(model, new.assign(x0=np.nan), truth) > 0.82


def scattered(rows, fraction):
    X, y = table(rows, 1, SLOPES)
    return X.mask(np.random.default_rng(2).random(X.shape) < fraction), y


SLOPES = 3 * 0.7 ** np.arange(14)


@pytest.mark.parametrize("metric", ["euclidean", "gower"])
@pytest.mark.parametrize("fraction", [0.1, 0.5])
def test_many_patterns_are_covered_with_bounded_work(metric, fraction, monkeypatch):
    model = vecinos.KNNRegressor(10, metric=metric).fit(*table(300, 0, SLOPES))
    votes, vote = [], FittedKNN.vote
    monkeypatch.setattr(FittedKNN, "vote", lambda m, q: votes.append(len(q)) or vote(m, q))
    new, truth = scattered(3000, fraction)
    assert 0.86 < covered(model, new, truth) < 0.97
    assert len(new.isna().drop_duplicates()) > 400 and sum(votes) < 130 * 300
    votes.clear()
    model.predict_interval(new)
    assert sum(votes) == len(new)


@pytest.mark.parametrize("kind", [vecinos.KNNRegressor, vecinos.KNNClassifier])
def test_a_result_depends_on_neither_the_batch_nor_the_order_of_the_rows(kind):
    (X, y), new = table(200, 0, SLOPES), scattered(25, 0.2)[0]
    y, method = (y > 0, "predict_set") if kind in CLASSIFIERS else (y, "predict_interval")
    together = getattr(kind().fit(X, y), method)(new)
    other = getattr(kind().fit(X[::-1], y[::-1]), method)
    for row in reversed(range(len(new))):
        assert other(new[row : row + 1])[0] == pytest.approx(together[row])


def test_a_single_blank_among_many_columns_widens_as_much_as_its_column_matters():
    slopes = np.append([4, 2], np.zeros(78))
    model = vecinos.KNNRegressor(column_weights=list(slopes + 0.01)).fit(*table(400, 0, slopes))
    new, truth = table(600, 1, slopes)
    assert covered(model, new.assign(x0=np.nan), truth) > 0.85
    for name in ("x2", "x40", "x60", "x79"):
        assert width(model, new.assign(**{name: np.nan})) < 1.15 * width(model, new)


def test_a_coverage_that_a_complete_row_may_have_is_given_to_a_row_with_a_blank():
    model = vecinos.KNNRegressor().fit(*table(2500, 0))
    assert np.isfinite(model.predict_interval(table(5, 1)[0].assign(x0=np.nan), 0.9995)).all()


def test_a_large_table_keeps_no_fold_and_gets_the_same_intervals(monkeypatch):
    (X, y), new = table(200, 0, SLOPES), scattered(25, 0.2)[0]
    expected = vecinos.KNNRegressor().fit(X, y).predict_interval(new)
    monkeypatch.setattr("vecinos.uncertainty.blanks._MOST_CELLS_KEPT", 0)
    np.testing.assert_array_equal(vecinos.KNNRegressor().fit(X, y).predict_interval(new), expected)


@pytest.mark.parametrize("options", [{"same": "shop"}, {"earlier": "shop"}])
def test_constraints_hold_for_the_rows_that_calibrate(options):
    def with_shops(rows, seed):
        X, y = table(rows, seed)
        shop = 1 + np.arange(rows) % 60
        return X.assign(shop=shop), y + shop / 5

    model, (new, truth) = vecinos.KNNRegressor(3, **options), with_shops(1000, 1)
    assert 0.85 < covered(model.fit(*with_shops(400, 0)), new.assign(x0=np.nan), truth) < 0.97
