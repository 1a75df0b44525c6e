import numpy as np
import pytest

import vecinos
from vecinos import plots


def test_the_curve_has_the_means_their_spread_and_the_choice(tuned, legend):
    ax, results = plots.tuning_curve(tuned), tuned.cv_results_
    means, spreads = results["mean_test_roc_auc"], results["std_test_roc_auc"]
    np.testing.assert_allclose(ax.lines[0].get_data(), [[1, 5, 15, 50], means])
    bars = np.array(ax.collections[1].get_segments())[..., 1]
    np.testing.assert_allclose(bars, np.c_[means - spreads, means + spreads])
    assert ax.lines[-1].get_xydata().tolist() == [[tuned.n_neighbors_, tuned.best_score_]]
    assert legend(ax)[-1] == f"Chosen: k = {tuned.n_neighbors_} ({tuned.best_score_:#.4g})"


def test_another_score_can_be_drawn(tuned):
    ax = plots.tuning_curve(tuned, "brier")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), tuned.cv_results_["mean_test_brier"])
    assert ax.get_ylabel() == "Brier (lower is better)"


def test_a_grid_has_a_line_for_each_setting_and_the_chosen_comes_first(sexes, legend):
    grid = {"scale": ["standard", "rank", None], "weights": ["uniform", "distance", "rank"]}
    model = vecinos.KNNClassifierCV([3, 9], cv=3, n_repeats=1, **grid).fit(*sexes)
    ax, best = plots.tuning_curve(model), model.best_params_
    assert legend(ax)[0] == f"{best['scale']}, {best['weights']}"
    assert "2 more, none better" in legend(ax)
    drawn = np.concatenate([line.get_ydata() for line in ax.lines[:9]])
    np.testing.assert_allclose(np.sort(drawn), np.sort(model.cv_results_["mean_test_roc_auc"]))


def test_box_plots_hold_the_chosen_candidates_resamples(tuned):
    ax = plots.resamples(tuned)
    dots = [line.get_ydata() for line in ax.lines if line.get_marker() == "o"]
    medians = [line.get_ydata()[0] for line in ax.lines if line.get_linewidth() == 2]
    expected = [
        [tuned.cv_results_[f"split{fold}_test_{name}"][tuned.best_index_] for fold in range(8)]
        for name in ("roc_auc", "sensitivity", "specificity")
    ]
    np.testing.assert_allclose(dots, expected)
    np.testing.assert_allclose(medians, np.median(expected, axis=1))


def test_leave_one_out_has_one_score_and_no_spread(row_weights, note):
    model = vecinos.KNNRegressorCV([3, 9], cv="loo").fit(*row_weights)
    curve, boxes = plots.tuning_curve(model), plots.resamples(model)
    assert note(curve) == note(boxes) == "Leave-one-out: one score, so no spread"
    assert not curve.collections
    assert boxes.lines[0].get_ydata().tolist() == [model.best_score_]
    assert [text.get_text().split()[0] for text in boxes.get_xticklabels()] == ["RMSE", "MAE"]


def test_scores_by_majority_are_called_so_when_the_model_has_a_cut_off(sexes, note):
    model = vecinos.KNNClassifierCV([9], cv=3, n_repeats=1, threshold=0.2).fit(*sexes)
    assert "by majority vote" in note(plots.resamples(model))
    assert "by majority vote" not in note(plots.tuning_curve(model))


@pytest.mark.parametrize("plot", [plots.tuning_curve, plots.resamples])
def test_an_untuned_model_and_an_unknown_score_are_refused(plot, tuned, sexes):
    with pytest.raises(vecinos.VecinosError, match="KNNClassifier has no tuning run"):
        plot(vecinos.KNNClassifier().fit(*sexes))
    with pytest.raises(vecinos.VecinosError, match="unknown score 'rmse'"):
        plot(tuned, "rmse")
