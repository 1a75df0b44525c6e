import numpy as np
import pytest
from sklearn import metrics

import vecinos
from vecinos import plots
from vecinos.metrics.predictions import Predictions
from vecinos.model_selection.evaluation import Evaluation


def scored(truth, shares, labels):
    shares = np.array(shares, float)
    return Evaluation(Predictions(shares, shares.argmax(1), 1, np.array(truth)), labels)


def many_classes(count):
    """Class i is mistaken for class 0 in i of its rows."""
    truth = np.repeat(np.arange(count), count)
    answers = np.where(np.tile(np.arange(count), count) < truth, 0, truth)
    return scored(truth, np.eye(count)[answers], [f"class {at}" for at in range(count)])


def test_the_roc_curve_is_scikit_learns(sexes, legend):
    X, y = sexes
    model = vecinos.KNNClassifier(9, positive="female").fit(X[::2], y[::2])
    ax = plots.roc_curve(model, X[1::2], y[1::2])
    events, shares = (y[1::2] == "female").to_numpy(), model.predict_proba(X[1::2])[:, 0].round(12)
    alarms, found, _ = metrics.roc_curve(events, shares, drop_intermediate=False)
    np.testing.assert_allclose(ax.lines[0].get_data(), [alarms, found])
    assert legend(ax)[0] == f"female (AUC {metrics.roc_auc_score(events, shares):.4f})"
    called = model.predict(X[1::2]) == "female"
    np.testing.assert_allclose(
        ax.lines[1].get_xydata(), [[called[~events].mean(), called[events].mean()]]
    )


def test_of_many_roc_curves_the_lowest_are_named(legend):
    names = [entry.split(" (")[0] for entry in legend(plots.roc_curve(many_classes(19)))]
    assert names == [
        *(f"class {at}" for at in range(18, 11, -1)),
        "12 more, none lower",
        "Guessing",
    ]


def test_a_roc_curve_needs_two_classes():
    with pytest.raises(vecinos.VecinosError, match="all of one"):
        plots.roc_curve(scored([1, 1], [[0.2, 0.8], [0.6, 0.4]], ["no", "yes"]))


def test_the_confusion_matrix_has_predictions_down_and_the_positive_class_first():
    shares = np.eye(2)[[1, 1, 1, 0, 1, 1]]
    ax = plots.confusion(scored([1, 1, 1, 1, 0, 0], shares, ["no", "yes"]))
    cells = {text.get_position(): text.get_text() for text in ax.texts[:4]}
    assert cells == {(0, 0): "3", (1, 0): "2", (0, 1): "1", (1, 1): "0"}
    assert [text.get_text() for text in ax.get_xticklabels()] == ["yes", "no"]
    np.testing.assert_allclose(ax.collections[0].get_array(), [[0.75, 1], [0.25, 0]])


def test_a_huge_confusion_matrix_keeps_the_most_confused_classes(note):
    ax = plots.confusion(many_classes(40))
    names = [text.get_text() for text in ax.get_yticklabels()]
    assert names[:2] == ["class 0 (1)", "class 17 (2)"] and names[-1] == "class 39 (24)"
    assert "the 24 most confused of 40 classes" in note(ax)


def test_calibration_sets_each_probability_beside_what_happened():
    shares = np.repeat([0.01, 0.05], 100)  # as for a rare class: both are under a tenth
    truth = np.r_[np.arange(100) < 2, np.arange(100) < 10].astype(int)
    ax = plots.calibration(scored(truth, np.c_[1 - shares, shares], ["no", "yes"]))
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0.01, 0.02], [0.05, 0.1]])
    wilson = ax.collections[0].get_segments()[1][:, 1]
    np.testing.assert_allclose(wilson, [0.0552, 0.1744], atol=1e-4)
    assert ax.get_xlabel() == "Predicted probability of yes"


def test_a_few_heavy_rows_widen_the_intervals_of_calibration():
    def interval(weights):
        shares, truth = np.full((len(weights), 2), 0.5), np.arange(len(weights)) % 2
        found = Predictions(shares, truth, 1, truth, weights)
        return plots.calibration(Evaluation(found, ["no", "yes"])).collections[0].get_segments()[0]

    np.testing.assert_allclose(interval(np.r_[[1e6] * 4, [1.0] * 96]), interval(np.ones(4)))


def test_with_more_classes_calibration_is_of_the_likeliest():
    shares = [[0.6, 0.3, 0.1], [0.1, 0.3, 0.6], [0, 1, 0]]
    ax = plots.calibration(scored([0, 1, 1], shares, list("abc")))
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[0.6, 0.5], [1, 1]])


def test_predicted_against_observed_has_a_dot_a_row(row_weights):
    X, y = row_weights
    model = vecinos.KNNRegressor().fit(X[::2], y[::2])
    ax = plots.predicted_vs_observed(model, X[1::2], y[1::2])
    expected = np.c_[y[1::2], model.predict(X[1::2])]
    np.testing.assert_allclose(ax.collections[0].get_offsets(), expected)
    assert ax.get_xlim() == ax.get_ylim()


def test_very_many_rows_become_a_density_that_counts_them_all():
    truth, noise = np.random.default_rng(0).normal(size=(2, 100_000))
    ax = plots.predicted_vs_observed(
        Evaluation(Predictions((truth + noise)[:, None], truth=truth), None)
    )
    cells = ax.collections[0].get_array()
    assert cells.sum() == 100_000 and len(cells) < 4000


def test_a_model_alone_gives_held_out_rows_and_training_rows_are_optimistic(penguins, tuned, note):
    assert note(plots.calibration(tuned)) == "344 held-out rows"
    assert note(plots.calibration(tuned, *penguins)) == "Optimistic: 344 training rows"


def test_the_wrong_source_is_refused(penguins, tuned, row_weights):
    X, y = penguins
    for call, message in [
        (
            lambda: plots.confusion(vecinos.KNNRegressor().fit(*row_weights)),
            "predicted_vs_observed",
        ),
        (lambda: plots.predicted_vs_observed(tuned), "predicts classes"),
        (lambda: plots.roc_curve(tuned, X), "both X and y"),
        (lambda: plots.roc_curve(tuned.evaluate_held_out(), X, y), "already holds its rows"),
        (lambda: plots.roc_curve(X), "got a DataFrame"),
        (lambda: plots.roc_curve(tuned, ax=[]), "one Matplotlib Axes"),
    ]:
        with pytest.raises(vecinos.VecinosError, match=message):
            call()
