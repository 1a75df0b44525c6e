import numpy as np
import pytest

from vecinos.metrics.predictions import Predictions
from vecinos.model_selection.evaluation import Evaluation
from vecinos.report.verdict import judge


def classified(counts, labels=("no", "yes"), optimistic=False):
    """From counts[actual][predicted]."""
    cells = np.repeat(np.arange(np.size(counts)), np.ravel(counts))
    truth, winners = np.divmod(cells, len(labels))
    found = Predictions(np.eye(len(labels))[winners], winners, 1, truth)
    return Evaluation(found, list(labels), optimistic)


def test_two_classes_in_plain_words():
    verdict = judge(classified([[50, 10], [5, 35]]))
    assert verdict.headline == "The model clearly beats the baseline."
    assert verdict.sentences == [
        "It is right for 85 (85.0%) of the 100 rows. The baseline, always answering “no”, is "
        "right for 60.0%.",
        "It finds 35 (87.5%) of the 40 rows of “yes”, the positive class.",
        "When it answers “yes”, it is right for 35 (77.8%) of the 45 rows.",
    ]
    assert verdict.comparison.rows == [
        ["Accuracy", "0.8500", "0.6000"],
        ["Balanced accuracy", "0.8542", "0.5000"],
        ["ROC AUC", "0.8542", "0.5000"],
        ["Brier (lower is better)", "0.1500", "0.2400"],
    ]


@pytest.mark.parametrize(
    ("counts", "grade"),
    [
        ([[27, 23], [23, 27]], "unproven"),  # ahead, but within luck
        ([[23, 27], [27, 23]], "unproven"),  # behind, but within luck
        ([[15, 35], [35, 15]], "worse"),
        ([[950, 0], [50, 0]], "unproven"),  # 95% right, and useless
        ([[760, 190], [10, 40]], "mixed"),  # 80% right, and finds the rare class
        ([[0, 0], [0, 9]], "unproven"),  # nothing beats the baseline on rows of one class
    ],
)
def test_accuracy_alone_does_not_decide(counts, grade):
    assert judge(classified(counts)).grade == grade


def test_a_class_that_is_never_predicted_or_is_hardest_is_named():
    assert judge(classified([[950, 0], [50, 0]])).sentences[-1] == "It never answers “yes”."
    three = judge(classified([[9, 1, 0], [0, 0, 0], [3, 0, 1]], "abc"))
    assert (
        three.sentences[-1]
        == "The hardest class is “c”, of which it finds 1 (25.0%) of the 4 rows."
    )


def test_training_rows_earn_no_praise():
    assert "optimistic" in judge(classified([[50, 0], [0, 50]], optimistic=True)).headline


def test_numbers_are_set_beside_the_mean():
    truth = np.tile([10.0, 20.0], 10)
    verdict = judge(Evaluation(Predictions(truth[:, None] + 1, truth=truth), None))
    assert verdict.grade == "better"
    assert verdict.sentences == [
        "On 20 rows, its predictions are off by 1.0000 on average. The baseline, always answering "
        "their mean of 15.0000, is off by 5.0000.",
        "The model accounts for 96.0% of the variation in the target.",
    ]
    assert judge(Evaluation(Predictions(truth[::-1, None], truth=truth), None)).grade == "worse"


def test_amounts_in_the_targets_units_share_a_format():
    truth = np.tile([100_000.0, 500_000.0], 10)
    verdict = judge(Evaluation(Predictions(truth[:, None] + 1234.56, truth=truth), None))
    assert "off by 1,235 on" in verdict.sentences[0]
    assert [row[1:] for row in verdict.comparison.rows[:2]] == [["1,235", "200,000"]] * 2
