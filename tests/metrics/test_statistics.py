import json
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

import vecinos

CARET = json.loads((Path(__file__).parent.parent / "reference" / "confusion.json").read_text())
OVERALL = """accuracy kappa accuracy_lower accuracy_upper no_information_rate accuracy_p_value
    mcnemar_p_value"""


def assert_as_in_r(ours, theirs):
    expected = [np.nan if value is None else value for value in theirs.values()]
    np.testing.assert_allclose(np.array(ours, float), expected, rtol=1e-9)


@pytest.mark.parametrize("name", CARET)
def test_every_statistic_of_carets_confusion_matrix(name):
    labels, counts = np.array(CARET[name]["labels"]), np.array(CARET[name]["counts"])
    predicted, truth = (
        np.repeat(labels[at.ravel()], counts.ravel()) for at in np.indices(counts.shape)
    )
    found = vecinos.confusion_matrix(truth, predicted, positive=labels[0]).to_dict()
    assert_as_in_r([found[key] for key in OVERALL.split()], CARET[name]["overall"])
    for label, theirs in zip(labels, CARET[name]["by_class"], strict=False):
        assert_as_in_r(list(found["by_class"][label].values()), theirs)
    if len(labels) == 2:
        assert found["counts"] == counts.tolist()
        assert found["sensitivity"] == found["by_class"][labels[0]]["sensitivity"]


def test_mcnemar_is_not_corrected_when_the_errors_balance():
    assert vecinos.confusion_matrix([1, 0, 1], [0, 1, 1]).to_dict()["mcnemar_p_value"] == 1


@pytest.mark.parametrize("classes", [2, 4])
def test_class_scores_are_scikit_learns(classes):
    random = np.random.default_rng(classes)
    y = random.integers(classes, size=400)
    X = random.normal(size=(400, 2)) + y[:, None]
    model = vecinos.KNNClassifier(40).fit(X[:250], y[:250])
    truth, shares, winners = y[250:], model.predict_proba(X[250:]), model.predict(X[250:])
    events, average = np.eye(classes)[truth], "binary" if classes == 2 else "macro"
    scored = slice(classes == 2, None)
    expected = {
        "roc_auc": metrics.roc_auc_score(events[:, scored], shares[:, scored]),
        "average_precision": metrics.average_precision_score(events[:, scored], shares[:, scored]),
        "sensitivity": metrics.recall_score(truth, winners, average=average),
        "specificity": np.mean([np.mean(winners[truth != c] != c) for c in range(classes)[scored]]),
        "ppv": metrics.precision_score(truth, winners, average=average),
        "npv": np.mean([np.mean(truth[winners != c] != c) for c in range(classes)[scored]]),
        "f1": metrics.f1_score(truth, winners, average=average),
        "accuracy": metrics.accuracy_score(truth, winners),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, winners),
        "kappa": metrics.cohen_kappa_score(truth, winners),
        "log_loss": -np.log(np.maximum(shares[events > 0], 1e-15)).mean(),
        "brier": np.square(events - shares)[:, scored].sum(axis=1).mean(),
    }
    assert model.evaluate(X[250:], truth).scores == pytest.approx(expected, rel=1e-12)


def test_value_scores_are_scikit_learns():
    X = np.random.default_rng(0).normal(size=(90, 2))
    y = X.sum(axis=1)
    model = vecinos.KNNRegressor().fit(X[:60], y[:60])
    pair = y[60:], model.predict(X[60:])
    expected = {
        "rmse": metrics.root_mean_squared_error(*pair),
        "mae": metrics.mean_absolute_error(*pair),
        "r2": metrics.r2_score(*pair),
        "mape": metrics.mean_absolute_percentage_error(*pair),
    }
    assert model.evaluate(X[60:], y[60:]).scores == pytest.approx(expected)


def test_only_training_rows_are_labelled_optimistic(penguins):
    X, y = penguins
    model = vecinos.KNNClassifier().fit(X[::2], y[::2])
    assert "optimistic" in str(model.evaluate(X[::4], y[::4]))
    assert "optimistic" not in str(model.evaluate(X[1::2], y[1::2]))


def test_new_rows_of_a_small_lattice_are_not_taken_for_training_rows():
    table = np.random.default_rng(0).integers(2, size=(600, 3))
    model = vecinos.KNNClassifier().fit(table[:400, :2], table[:400, 2])
    assert not model.evaluate(table[400:, :2], table[400:, 2]).optimistic
    assert model.evaluate(table[:400, :2], table[:400, 2]).optimistic


def test_a_class_that_training_never_saw_counts_as_an_error():
    model = vecinos.KNNClassifier(1).fit([[2], [9]], ["a", "b"])
    with pytest.warns(vecinos.VecinosWarning, match="never saw, and cannot predict: 'c'"):
        assert model.evaluate([[3], [8], [8]], ["a", "b", "c"]).scores["accuracy"] == pytest.approx(
            2 / 3
        )


def test_labels_stay_text_in_a_terminal_and_a_notebook():
    found = vecinos.confusion_matrix(["<b>$x$", "\x1b[31m"], ["<b>$x$", "\x1b[31m"])
    assert "\x1b" not in str(found)
    assert "\\x1b[31m" in str(found)
    assert "&lt;b&gt;<span>$</span>x" in found._repr_html_()
