import pickle

import numpy as np
import pytest
from sklearn.model_selection import KFold

import vecinos
from vecinos.persistence.writing import write_model


@pytest.mark.parametrize("options", [{}, {"adjust": False, "outer_cv": 2}, {"outer_cv": KFold(2)}])
@pytest.mark.slow
def test_a_saved_or_pickled_model_is_the_same_model(task, tmp_path, options):
    kind, X, y = task
    model = kind(**options).fit(X, y)
    vecinos.save(model, tmp_path / "model")
    expected = model.predict_table(X, coverage=0.8)
    for copy in (vecinos.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert copy.predict_table(X, coverage=0.8).equals(expected)
        assert copy.summary() == model.summary()
        assert str(copy.explain(X[:2])) == str(model.explain(X[:2]))
        assert copy.fit(X, y).summary() == model.summary()


@pytest.mark.parametrize(
    ("path", "damage", "message"),
    [
        ("learned.trend.slopes", lambda slopes: slopes[1:], "trend"),
        ("learned.trend.slopes", lambda slopes: slopes * np.nan, "trend"),
        ("learned.trend.slopes", lambda _: None, "learned"),
        ("learned.trend.terms.numbers", lambda columns: columns + 50, "trend"),
        ("learned.weights", lambda weights: weights[:, 1:], "learned distance"),
        ("learned.weights", lambda weights: -weights, "learned distance"),
        ("learned.noise", lambda _: 0.0, "covariance"),
        ("parameters.weights", lambda _: "uniform", "vote"),
        ("learned.calibration", lambda _: None, "calibration"),
        ("learned.calibration.power", lambda _: 1e6, "calibration"),
        ("learned.calibration.trend_weight", lambda _: 2.0, "calibration"),
        ("learned.trend.intercepts", lambda intercepts: intercepts[1:], "trend"),
        ("learned.trend.intercepts", lambda _: None, "trend"),
        ("learned.trend.terms.curved", lambda columns: columns + 50, "trend"),
        ("learned.trend.terms.rank_ends", lambda ends: ends * 0, "trend"),
        ("parameters.metric", lambda _: "gower", "metric"),
        ("validation.held_out.rows", lambda rows: rows + 5, "held-out"),
    ],
)
def test_a_damaged_file_is_refused(houses, tmp_path, monkeypatch, path, damage, message):
    X, price = houses
    if any(key in path for key in ("calibration", "intercepts", "curved", "rank_ends")):
        model = vecinos.AutoKNNClassifier().fit(X, price > np.median(price))
    else:
        model = vecinos.AutoKNNRegressor(outer_cv=2).fit(X, price)
    document = part = write_model(model.fitted_, model.fitted_.schema)
    *parents, key = path.split(".")
    for parent in parents:
        part = getattr(part, parent)
    setattr(part, key, damage(getattr(part, key)))
    monkeypatch.setattr("vecinos.persistence.file.write_model", lambda *_: document)
    vecinos.save(model, tmp_path / "model")
    with pytest.raises(vecinos.VecinosError, match=f"is damaged: .*{message}"):
        vecinos.load(tmp_path / "model")


def test_the_commands_take_a_saved_model(cli, penguins, penguins_path):
    model = vecinos.AutoKNNClassifier().fit(*penguins)
    vecinos.save(model, "auto.vecinos")
    explained = cli("explain", "auto.vecinos", penguins_path, "--row", 1, "--json").json[0]
    assert np.sum(list(explained["parts"].values()), axis=0) == pytest.approx(
        list(explained["probabilities"].values())
    )
    assert cli("evaluate", "auto.vecinos", penguins_path, "--json").json["optimistic"]
    assert "Adjustment" in cli("info", "auto.vecinos").out
    assert cli("predict", "auto.vecinos", penguins_path).out.count("\n") == 345
