"""A score is one line in a table, and no saved model depends on that table."""

from pathlib import Path

import numpy as np
import pytest

import vecinos
from vecinos.metrics.scores import CLASSIFICATION_SCORES, REGRESSION_SCORES, Score

pytestmark = pytest.mark.usefixtures("quietly")
X = np.random.default_rng(0).normal(size=(60, 2))
y = X @ [2, 1]
WORST = Score("Worst error", lambda p: abs(p.errors).max(axis=-1), direction=-1)


def test_a_new_score_tunes_evaluates_and_prints(monkeypatch):
    monkeypatch.setitem(REGRESSION_SCORES, "max_error", WORST)
    model = vecinos.KNNRegressorCV(scoring="max_error").fit(X, y)
    assert model.best_score_ == model.cv_results_["mean_test_max_error"].min()
    assert model.evaluate(X, y).scores["max_error"] == abs(model.predict(X) - y).max()
    assert "Worst error" in str(model.summary()) and "Worst error" in str(model.evaluate(X, y))


def test_models_open_with_it_and_without_it(monkeypatch, tmp_path):
    before = vecinos.KNNRegressorCV().fit(X, y)
    vecinos.save(before, tmp_path / "before")
    with monkeypatch.context() as patch:
        patch.setitem(REGRESSION_SCORES, "max_error", WORST)
        vecinos.save(vecinos.KNNRegressorCV().fit(X, y), tmp_path / "after")
        loaded = vecinos.load(tmp_path / "before")
        assert np.isnan(loaded.cv_results_["mean_test_max_error"]).all()
        assert loaded.best_score_ == before.best_score_
        released = vecinos.load(Path(__file__).parent / "fixtures" / "v1-regressor.vecinos")
        assert "RMSE" in str(released.summary())
    assert vecinos.load(tmp_path / "after").summary() == before.summary()


def test_a_new_score_of_classes_is_printed_and_tunes_a_cut_off(monkeypatch):
    def youden(counts):
        return (counts.sensitivity() + counts.specificity() - 1)[..., 0]

    score = Score("Youden", lambda p: youden(p.counts), of_counts=youden)
    monkeypatch.setitem(CLASSIFICATION_SCORES, "youden", score)
    labels = y + np.random.default_rng(1).normal(0, 2, 60) > 2
    new, old = (
        vecinos.KNNClassifierCV(15, threshold=name).fit(X, labels)
        for name in ("youden", "balanced_accuracy")
    )
    assert new.threshold_ == old.threshold_ is not None
    assert "Youden" in str(new.evaluate(X, labels))
