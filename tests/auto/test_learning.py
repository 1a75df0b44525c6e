import numpy as np
import pandas as pd
import pytest
from sklearn.utils.estimator_checks import check_estimator

from vecinos import AutoKNNClassifier, AutoKNNRegressor, KNNClassifierCV, column_importance
from vecinos.auto import learning


def test_noise_columns_barely_count():
    random = np.random.default_rng(0)
    X = random.normal(size=(900, 42))
    y = np.hypot(X[:, 0], X[:, 1]) > 1.18
    model = AutoKNNClassifier().fit(X[:600], y[:600])
    weights = list(model.column_weights_.values())
    assert min(weights[:2]) > 2 * max(weights[2:])
    assert len(model.ignored_columns_) >= 10
    plain = KNNClassifierCV(cv=3).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > plain.score(X[600:], y[600:]) + 0.1


def test_columns_that_only_matter_together_are_found_among_noise():
    X = np.random.default_rng(0).normal(size=(1200, 20))
    y = X[:, 3] * X[:, 11] > 0
    model = AutoKNNClassifier().fit(X[:900], y[:900])
    assert set(np.argsort(list(model.column_weights_.values()))[-2:]) == {3, 11}
    assert model.score(X[900:], y[900:]) > 0.85


def test_a_pattern_too_fine_for_the_bins_leaves_the_weights_alike():
    X = np.random.default_rng(0).uniform(0, 6, size=(2500, 2))
    y = X.astype(int).sum(axis=1) % 2
    model = AutoKNNClassifier().fit(X[:2000], y[:2000])
    assert min(model.column_weights_.values()) > 0.8
    assert model.score(X[2000:], y[2000:]) > 0.85


def test_a_large_effect_on_few_rows_is_found():
    X = np.random.default_rng(0).normal(size=(3000, 6))
    y = X[:, 0] + 20 * (X[:, 1] > 2.2)
    model = AutoKNNRegressor().fit(X[:1500], y[:1500])
    weights = list(model.column_weights_.values())
    assert weights[1] > 2 * max(weights[2:])
    assert model.score(X[1500:], y[1500:]) > 0.6


def test_outliers_in_the_target_lend_no_weight_to_noise():
    random = np.random.default_rng(0)
    X = random.normal(size=(1000, 40))
    model = AutoKNNRegressor().fit(X, 3 * X[:, 0] + random.standard_cauchy(1000))
    assert max(list(model.column_weights_.values())[1:]) < 0.3


def test_the_samples_of_a_large_table_keep_a_rare_class(monkeypatch):
    monkeypatch.setattr(learning, "MOST_ROWS_LEARNED", 200)
    monkeypatch.setattr("vecinos.model_selection.validation.USUAL_ROWS_HELD_OUT", 200)
    X, y = np.random.default_rng(0).normal(size=(3000, 4)), np.arange(3000) < 9
    X[y, 2] += 8
    model = AutoKNNClassifier(outer_cv=3).fit(X, y)
    assert model.column_weights_["x2"] == 1
    assert model.best_score_ > 0.99
    assert model.predict([[0, 0, 8, 0], [0, 0, 0, 0]]).tolist() == [True, False]


def test_equal_columns_count_alike_in_any_order():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(200, 2)), columns=["a", "b"]).eval("c = a").eval("d = a")
    queries = pd.DataFrame(random.normal(size=(50, 4)), columns=X.columns)
    one, other = (AutoKNNRegressor().fit(X[list(order)], X.a * X.b) for order in ("abcd", "dcba"))
    np.testing.assert_allclose(one.predict(queries), other.predict(queries), atol=1e-8)


def test_the_adjustment_is_off_where_it_does_not_help():
    X = np.random.default_rng(0).uniform(size=(200, 1))
    X += X > 0.5
    model = AutoKNNRegressor().fit(X, 10.0 * (X[:, 0] > 1))
    assert not model.adjusted_
    assert "off: it did not help" in model.summary()


def test_the_order_of_rows_and_columns_and_the_threads_change_nothing(task, estimates, monkeypatch):
    kind, X, y = task
    monkeypatch.setattr(learning, "MOST_ROWS_LEARNED", 200)
    X, order = X.assign(size=X["area"] * 2), np.random.default_rng(1).permutation(len(y))
    model = kind(n_jobs=1).fit(X, y)
    other = kind(n_jobs=2).fit(X.iloc[order, ::-1], y[order])
    assert model.column_weights_ == pytest.approx(other.column_weights_, rel=1e-9)
    assert model.best_params_ == pytest.approx(other.best_params_)
    queries = X.assign(size=X["area"][::-1].to_numpy())
    np.testing.assert_allclose(estimates(model, queries), estimates(other, queries), atol=1e-8)
    assert model.evaluate_held_out().scores == pytest.approx(other.evaluate_held_out().scores)


def test_any_frame_library_gives_the_same_model(task, estimates, frame):
    kind, X, y = task
    table = frame(X.to_dict("list"))
    expected = estimates(kind().fit(X, y), X)
    np.testing.assert_allclose(estimates(kind().fit(table, y), table), expected, atol=1e-12)


def test_a_row_is_predicted_alike_alone_and_among_others(task, estimates):
    kind, X, y = task
    model = kind().fit(X[:200], y[:200])
    alone = np.vstack([estimates(model, X[at : at + 1]) for at in range(200, 210)])
    np.testing.assert_allclose(alone, estimates(model, X[200:])[:10], atol=1e-10)


def test_a_large_table_is_learned_from_a_sample_and_all_rows_vote(houses, monkeypatch):
    X, price = houses
    monkeypatch.setattr(learning, "MOST_ROWS_LEARNED", 150)
    model = AutoKNNRegressor().fit(X[:250], price[:250])
    assert model.adjusted_ and model.score(X[250:], price[250:]) > 0.9
    complete = X[:250].dropna()  # A rare blank has a cost, even from the row itself.
    assert model.kneighbors(complete, 1)[0].max() == 0


def test_class_weights_move_the_probabilities(houses):
    X, price = houses
    y = price + np.random.default_rng(0).normal(0, 60, len(price)) > np.quantile(price, 0.85)
    plain, balanced, heavy = (
        AutoKNNClassifier(class_weight=weight).fit(X, y).predict_proba(X)[:, 1].mean()
        for weight in (None, "balanced", {True: 20})
    )
    assert plain + 0.05 < balanced < heavy - 0.05


def test_a_neglected_rare_class_moves_the_cut_off():
    random = np.random.default_rng(0)
    X = random.normal(size=(1600, 3))
    y = X[:, 0] + 1.5 * random.normal(size=1600) > 2.4
    moved, plain = (
        AutoKNNClassifier(threshold=t).fit(X[:800], y[:800]) for t in ("balanced_accuracy", None)
    )
    assert moved.threshold_ < 0.3 and plain.threshold_ is None
    assert moved.predict(X[800:])[y[800:]].mean() > 0.5 > plain.predict(X[800:])[y[800:]].mean()
    fixed = AutoKNNClassifier(threshold=0.2, positive=False).fit(X, y)
    assert (fixed.predict(X) == (fixed.predict_proba(X)[:, 0] < 0.2)).all()


def test_the_summary_shows_what_was_learned(houses):
    X, price = houses
    model = AutoKNNRegressor().fit(X.assign(flat=3.0), price)
    summary = model.summary()
    assert model.ignored_columns_ == ["flat"]
    assert all(part in summary for part in ("1.00    " + "#" * 30, "'flat'", "on: each voter"))
    assert "off, as asked" in AutoKNNRegressor(adjust=False).fit(X, price).summary()


def test_column_importance_refits_on_the_models_own_columns(houses):
    X, price = houses
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 6))).add_prefix("noise")
    ranked = column_importance(AutoKNNRegressor().fit(X.join(noise), price), n_repeats=1)
    assert set(ranked.columns[:5]) == set(X.columns)


@pytest.mark.parametrize("kind", [AutoKNNClassifier, AutoKNNRegressor])
@pytest.mark.filterwarnings("ignore")
@pytest.mark.slow
def test_scikit_learns_contract(kind):
    results = check_estimator(kind(), on_fail=None)
    failed = {r["check_name"] for r in results if r["status"] == "failed"}
    assert failed == {"check_sample_weight_equivalence_on_dense_data"}
