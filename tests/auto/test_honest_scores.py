import numpy as np
import pytest
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.model_selection import StratifiedKFold

from vecinos import AutoKNNClassifier, AutoKNNRegressor, VecinosError


def test_each_outer_fold_is_a_whole_new_model_with_its_own_cut_off():
    random = np.random.default_rng(0)
    X = random.normal(size=(600, 5))
    y, splitter = X[:, 0] + 1.5 * random.normal(size=600) > 2.2, StratifiedKFold(3)
    model, predicted = AutoKNNClassifier(outer_cv=splitter).fit(X, y), np.empty(600, bool)
    aucs = []
    for fold, (train, test) in enumerate(splitter.split(X, y)):
        alone = AutoKNNClassifier().fit(X[train], y[train])
        predicted[test] = alone.predict(X[test])
        aucs.append(roc_auc_score(y[test], alone.predict_proba(X[test])[:, 1]))
        assert alone.threshold_ not in (None, model.threshold_)
        found = model.cv_results_[f"split{fold}_test_sensitivity"]
        assert found == pytest.approx([recall_score(y[test], predicted[test])])
    assert (model.scoring_, model.best_score_) == ("roc_auc", pytest.approx(np.mean(aucs)))
    assert (model.fitted_.cv_result.held_out.classes == predicted).all()
    assert f"{model.best_score_:.4f}" in model.summary()


@pytest.mark.parametrize("shape", [(50, 80), (200, 8)])
@pytest.mark.slow
def test_shuffled_targets_score_no_better_than_chance(shape):
    random = np.random.default_rng(0)
    X, y = random.normal(size=shape), np.arange(shape[0]) % 2
    aucs = [
        AutoKNNClassifier(outer_cv=2).fit(X, random.permutation(y)).best_score_ for _ in range(12)
    ]
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.05)


def test_outer_folds_change_no_prediction_and_without_them_there_is_no_score(task, estimates):
    kind, X, y = task
    model = kind(outer_cv=2, n_repeats=2).fit(X, y)
    scored = estimates(model, X)
    assert model.n_splits_ == 4 and model.evaluate_held_out().n_rows == len(y)
    model.set_params(outer_cv=None, n_repeats=None).fit(X, y).evaluate_held_out()
    assert (estimates(model, X) == scored).all()
    assert not hasattr(model, "best_score_") and "Not scored" in model.summary()


@pytest.mark.parametrize(("scheme", "repeats"), [(0.3, 3), ("loo", None), ("bootstrap", 3)])
@pytest.mark.slow
def test_other_schemes(houses, scheme, repeats):
    X, price = houses
    model = AutoKNNRegressor(outer_cv=scheme, n_repeats=repeats, scoring="r2").fit(
        X[:50], price[:50]
    )
    assert 0 < model.best_score_ < model.score(X[:50], price[:50])


def test_a_small_regression_gets_ten_outer_folds(task):
    kind, X, y = task
    assert kind(outer_cv="auto").fit(X, y).n_splits_ == (10 if kind is AutoKNNRegressor else 5)


def test_shuffled_numbers_score_no_better_than_their_mean():
    X, y = np.split(np.random.default_rng(0).normal(size=(150, 21)), [20], axis=1)
    assert AutoKNNRegressor(outer_cv=3, scoring="r2").fit(X, y[:, 0]).best_score_ < 0


def test_groups_are_held_out_together():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 4)
    X, y = random.normal(size=(60, 4))[groups], random.normal(size=60)[groups]
    X = X + 1e-3 * random.normal(size=X.shape)
    model = AutoKNNRegressor(outer_cv=3, scoring="r2")
    assert model.fit(X, y).best_score_ > 0.7 > 0.1 > model.fit(X, y, groups=groups).best_score_


@pytest.mark.slow
def test_sets_and_intervals_cover_on_a_wide_table_without_outer_folds():
    random = np.random.default_rng(0)
    X = random.normal(size=(1200, 150))
    y = X[:, 0] + 2 * random.normal(size=1200)
    lower, upper = AutoKNNRegressor().fit(X[:200], y[:200]).predict_interval(X[200:], 0.8).T
    assert np.mean((lower <= y[200:]) & (y[200:] <= upper)) == pytest.approx(0.8, abs=0.06)
    sets = AutoKNNClassifier().fit(X[:200], y[:200] > 0).predict_set(X[200:], 0.8)
    covered = [truth in found for truth, found in zip(y[200:] > 0, sets, strict=True)]
    assert np.mean(covered) == pytest.approx(0.8, abs=0.07)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"adjust": "no"}, "adjust must be True or False; got 'no'"),
        ({"scoring": "accuracy"}, "scoring only applies to the outer folds"),
        ({"n_repeats": 2}, "n_repeats only applies to the outer folds"),
        ({"outer_cv": 3, "scoring": "rmse"}, "unknown scoring for classification"),
        ({"threshold": 2}, "threshold must be a probability"),
        ({"class_weight": {"Emperor": 2}}, "'Emperor', which is not a class"),
    ],
)
def test_bad_options(penguins, options, message):
    with pytest.raises(VecinosError, match=message):
        AutoKNNClassifier(**options).fit(*penguins)
