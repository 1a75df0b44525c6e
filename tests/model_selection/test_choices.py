"""Folds, the choice among candidates, and the cut-off."""

import numpy as np
import pytest
from sklearn.model_selection import LeaveOneOut, PredefinedSplit

from vecinos import KNNClassifierCV, KNNRegressorCV, VecinosError, VecinosWarning
from vecinos.data.schema import Target
from vecinos.metrics.predictions import Predictions
from vecinos.model.cv_result import Candidate, ScoreTable
from vecinos.model.decision import decide, report_missed
from vecinos.notices import collecting


def blobs(shares, rows=900, apart=0.7, seed=0):
    random = np.random.default_rng(seed)
    y = random.choice(len(shares), rows, p=shares)
    return random.normal(size=(rows, len(shares))) + apart * np.eye(len(shares))[y], y


def test_default_folds_are_stratified_repeated_and_seeded():
    X, y = blobs([0.7, 0.3], 203)
    first, again, other = (KNNClassifierCV(3, random_state=seed).fit(X, y) for seed in (0, 0, 1))
    tests = [test for _, test in first.fitted_.cv_result.folds]
    assert len(tests) == 50
    assert np.bincount(np.concatenate(tests)).tolist() == [5] * 203
    assert np.ptp([np.bincount(y[test]) for test in tests], axis=0).max() == 1
    assert first.best_score_ == again.best_score_ != other.best_score_


@pytest.mark.parametrize("cv", [10, 0.2])
def test_regression_folds_are_stratified_by_quantile(cv):
    y = np.random.default_rng(0).permutation(500) ** 2.0
    for _, test in KNNRegressorCV(3, cv=cv).fit(y[:, None], y).fitted_.cv_result.folds:
        assert np.ptp(np.bincount((y[test] ** 0.5 // 100).astype(int))) == 0


def test_the_default_grid_is_cut_to_the_smallest_fold():
    model = KNNRegressorCV().fit(np.arange(30)[:, None], np.arange(30))
    assert model.cv_results_["param_n_neighbors"].tolist() == [*range(1, 11), 15, 20]


def test_the_grid_climbs_while_both_scores_improve():
    model = KNNClassifierCV(cv=5).fit(*blobs([0.5, 0.5], 4000, apart=0.3))
    auc, brier = (model.cv_results_[f"mean_test_{name}"][15:] for name in ("roc_auc", "brier"))
    improved = (np.diff(auc) > 0) & (np.diff(brier) < 0)
    assert model.n_neighbors_ > 100
    assert improved.tolist() == [True] * (len(improved) - 1) + [False]
    assert model.best_score_ == auc.max()


def table(ks, **scores):
    candidates = tuple(Candidate(k, "euclidean", None, "uniform") for k in ks)
    return ScoreTable(
        candidates, {name: np.array(values, float) for name, values in scores.items()}
    )


def test_equal_scores_go_to_the_lower_brier_and_then_the_larger_k():
    assert (
        table([1, 2, 3, 4], roc_auc=[[1], [1], [1], [0.9]], brier=[[0.1], [0.1], [0.2], [0]]).best(
            "roc_auc"
        )
        == 1
    )


def test_an_undefined_fold_is_left_out_of_the_mean_and_the_spread():
    scores = table([1], rmse=[[1, np.nan, 3]])
    assert (scores.mean("rmse")[0], scores.deviation("rmse")[0]) == (2, 2**0.5)


def test_one_standard_error_takes_the_largest_k_within_it():
    scores = table([1, 5, 9], rmse=[[1, 3], [2.9, 2.9], [3.1, 3.1]])
    assert (scores.best("rmse"), scores.within_one_standard_error("rmse")) == (0, 1)
    best, smooth = (
        KNNClassifierCV(cv=5, select=s, scoring="roc_auc").fit(*blobs([0.5, 0.5], 200, 2.5))
        for s in ("best", "one_se")
    )
    assert smooth.n_neighbors_ > best.n_neighbors_


def test_a_grid_over_everything_finds_the_scaling_that_helps():
    X, y = blobs([0.5, 0.5], 300, apart=2)
    X = np.column_stack([X, np.random.default_rng(1).normal(size=300) * 1000])
    grid = {
        "metric": ["euclidean", "manhattan"],
        "scale": [None, "standard"],
        "weights": ["uniform", "gaussian"],
    }
    model = KNNClassifierCV([5, 15], cv=3, scoring="log_loss", **grid).fit(X, y)
    assert len(model.cv_results_["params"]) == 16
    assert model.best_params_["scale"] == "standard"
    assert model.best_score_ == model.cv_results_["mean_test_log_loss"].min()


def test_leave_one_out_chooses_by_brier():
    assert KNNClassifierCV([3, 9], cv="loo").fit(*blobs([0.5, 0.5], 80)).scoring_ == "brier"


@pytest.mark.parametrize("positive", [1, 0])
def test_a_rare_class_that_the_majority_neglects_moves_the_cut_off(positive):
    X, y = blobs([0.9, 0.1])
    moved, plain = (
        KNNClassifierCV(50, cv=5, threshold=t, positive=positive).fit(X, y)
        for t in ("balanced_accuracy", None)
    )
    fresh, truth = blobs([0.9, 0.1], seed=1)
    assert plain.predict(fresh)[truth == 1].mean() < 0.1
    assert moved.predict(fresh)[truth == 1].mean() > 0.5
    assert moved.cv_results_["mean_test_sensitivity"] == plain.cv_results_["mean_test_sensitivity"]
    assert "Majority  This model" in moved.summary()
    held_out = moved.evaluate_held_out()
    shares = held_out.predictions.estimates[:, 1]
    every_cut = [
        (np.mean(shares[y == 1] >= c) + np.mean(shares[y == 0] < c)) / 2 for c in np.unique(shares)
    ]
    assert held_out.scores["balanced_accuracy"] == pytest.approx(max(every_cut))


@pytest.mark.parametrize(("shares", "apart"), [([0.6, 0.4], 0.1), ([0.9, 0.1], 4)])
def test_the_majority_stays_if_no_class_is_rare_or_it_is_found(shares, apart):
    assert KNNClassifierCV(15, cv=5).fit(*blobs(shares, apart=apart)).threshold_ is None


@pytest.mark.usefixtures("quietly")
def test_the_default_cut_off_is_the_best_that_costs_little_accuracy():
    X, y = blobs([0.85, 0.15], 2000)
    model = KNNClassifierCV(50, cv=5).fit(X, y)
    shares = model.evaluate_held_out().predictions.estimates[:, 1]
    plain = np.mean(model.fitted_.cv_result.voted.classes == y)
    allowed = [
        (np.mean(shares[y == 1] >= c) + np.mean(shares[y == 0] < c)) / 2
        for c in np.unique(shares)
        if np.mean((shares >= c) == y) >= max(np.mean(y == 0), plain - 0.02)
    ]
    assert model.evaluate_held_out().scores["balanced_accuracy"] == pytest.approx(max(allowed))


@pytest.mark.usefixtures("quietly")
def test_a_rare_class_among_several_is_not_ignored():
    shares = [0.48, 0.48, 0.04]
    fresh, truth = blobs(shares, 3000, 1.2, seed=1)
    found = [
        np.mean(
            KNNClassifierCV(75, cv=5, threshold=t)
            .fit(*blobs(shares, 1500, 1.2))
            .predict(fresh)[truth == 2]
            == 2
        )
        for t in (None, "auto", "balanced_accuracy")
    ]
    assert found[0] < 0.2 < found[1] < 0.5 < found[2]


def test_a_cut_off_given_as_a_number_or_tuned_for_a_score():
    X, y = blobs([0.8, 0.2])
    model = KNNClassifierCV(10, cv=3, threshold=0.3).fit(X, y)
    np.testing.assert_array_equal(model.predict(X), model.predict_proba(X)[:, 1] >= 0.3)
    tuned = KNNClassifierCV(10, cv=3, threshold="f1").fit(X, y).evaluate_held_out()
    calls = [
        tuned.predictions.estimates[:, 1] >= cut
        for cut in np.unique(tuned.predictions.estimates[:, 1])
    ]
    assert tuned.scores["f1"] == pytest.approx(
        max(2 * (c & y).sum() / (c.sum() + y.sum()) for c in calls)
    )


def test_a_class_rarer_than_the_folds_uses_fewer():
    with pytest.warns(
        VecinosWarning,
        match="class 'b' of the target has only 4 rows, so 4 folds are used and not 10",
    ):
        model = KNNClassifierCV().fit(np.arange(34)[:, None], ["a"] * 30 + ["b"] * 4)
    assert model.n_splits_ == 20


@pytest.mark.usefixtures("quietly")
@pytest.mark.parametrize("cv", [[([0, 1, 2, 3], [4, 5])], PredefinedSplit([-1] * 4 + [0, 0])])
def test_given_folds_count_the_rows_as_given(cv):
    X, y = np.arange(6)[:, None], [None, 1, 2, 3, 4, 5]
    model = KNNRegressorCV(1, cv=cv).fit(X, y)
    assert model.cv_results_["mean_test_mae"].tolist() == [1.5]


@pytest.mark.parametrize(
    ("options", "groups", "message"),
    [
        ({"n_neighbors": [3, 40]}, None, "is 40, but the smallest training fold has only 36 rows"),
        ({"n_neighbors": []}, None, "grid of n_neighbors is empty"),
        ({"scoring": "rmse"}, None, "unknown scoring for classification: 'rmse'"),
        ({"select": "first"}, None, "unknown select 'first'"),
        ({"select": "one_se", "cv": "loo"}, None, "needs several folds"),
        ({"threshold": 1.5}, None, "threshold must be a probability"),
        ({"cv": "loo", "n_repeats": 2}, None, "n_repeats applies to"),
        ({"cv": 1}, None, "2 folds or more"),
        ({"cv": 1.5}, None, "share between 0 and 1"),
        ({"cv": "jackknife"}, None, "unknown cv 'jackknife'"),
        ({"cv": [([0, 1], [40])]}, None, "row numbers from 0 to 39"),
        ({}, np.arange(40) % 3, r"fewer groups \(3\) than folds \(10\)"),
    ],
)
def test_bad_options_name_their_cause(options, groups, message):
    with pytest.raises(VecinosError, match=message):
        KNNClassifierCV(**options).fit(np.arange(40)[:, None], np.arange(40) % 2, groups=groups)


def test_a_class_of_one_row_trains_with_a_notice():
    with pytest.warns(VecinosWarning) as said:
        model = KNNClassifierCV().fit(np.arange(21)[:, None] % 7, ["a"] * 20 + ["b"])
    assert "only one row of the target is 'b'" in str(said[0].message)
    assert model.classes_.tolist() == ["a", "b"]


def test_class_weights_start_the_grid_where_they_can_act():
    model = KNNClassifierCV(class_weight={1: 5}, cv=3).fit(*blobs([0.5, 0.5], 90))
    assert model.cv_results_["param_n_neighbors"].tolist() == [10, 15, 20, 30, 50]


@pytest.mark.parametrize("cv", ["loo", LeaveOneOut()])
def test_leaving_one_group_out_keeps_twins_together_and_pools_the_scores(cv):
    X, y = (np.repeat(part, 2, axis=0) for part in blobs([0.5, 0.5], 60, apart=0))
    model = KNNClassifierCV(1, cv=cv).fit(X, y, groups=np.arange(120) // 2)
    assert model.scoring_ == "brier"
    assert model.cv_results_["mean_test_roc_auc"][0] < 0.7


@pytest.mark.parametrize("room", [0, 2**22])
def test_held_out_predictions_are_the_same_whether_kept_or_searched_again(monkeypatch, room):
    X, y = blobs([0.5, 0.5], 200)
    monkeypatch.setattr("vecinos.model_selection.cross_validation._CELLS_KEPT", room)
    model = KNNClassifierCV(weights=["uniform", "rank"], n_repeats=2).fit(X, y)
    alone = KNNClassifierCV(**model.best_params_, n_repeats=1).fit(X, y)
    np.testing.assert_allclose(
        model.fitted_.cv_result.held_out.estimates, alone.fitted_.cv_result.held_out.estimates
    )


def test_a_majority_vote_that_stays_says_how_little_of_a_rare_class_it_finds():
    """As on Caravan: a few rows are predicted to be rare, and no cut-off keeps the accuracy."""
    proba = np.repeat([0.9, 0.9, 0.2, 0.2, 0.01, 0.01], counts := [1, 3, 40, 200, 9, 747])
    y = np.repeat([1, 0, 1, 0, 1, 0], counts)
    votes = Predictions(np.column_stack([1 - proba, proba]), 1 * (proba > 0.5), 1, y)
    with collecting(warns=False) as notices:
        report_missed("auto", decision := decide("auto", votes), votes, Target("y", (0, 1)))
    (notice,) = notices
    assert decision.is_plain and notice.kind == "still_missed"
    assert (notice.details["found"], notice.details["possible"]) == (0.02, 0.82)
