"""A query is known by an otherwise unique identifier that some training rows share."""

import numpy as np
import pandas as pd
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")
N_HOUSES, N_RELISTED = 900, 60


def listings(houses, seed):
    """A house keeps its price and nearly its columns, which tell nothing about another house."""
    random = np.random.default_rng(0)
    cells, prices = random.normal(size=(2 * N_HOUSES, 4)), random.normal(size=2 * N_HOUSES)
    random = np.random.default_rng(seed)
    X = pd.DataFrame(cells[houses] + random.normal(0, 0.02, (len(houses), 4))).add_prefix("x")
    X["url"] = [f"https://example.com/{house}" for house in houses]
    return X, prices[houses] + random.normal(0, 0.05, len(houses))


TRAINING = listings(np.arange(N_HOUSES + N_RELISTED) % N_HOUSES, 1)
KNOWN, NEW = listings(np.arange(300, 500), 2), listings(N_HOUSES + np.arange(200), 3)


def test_a_relisted_house_gets_the_setting_of_known_ones(tmp_path):
    trained = vecinos.KNNRegressorCV().fit(*TRAINING)
    assert trained.columns_[-1].kind == "identifier"
    vecinos.save(trained, tmp_path / "m")
    for model in (trained, vecinos.load(tmp_path / "m")):
        assert model.score(*KNOWN) > 0.9 and abs(model.score(*NEW)) < 0.1
        as_new = model.predict(KNOWN[0].assign(url="elsewhere"))
        assert (model.predict(KNOWN[0].drop(columns="url")) == as_new).all()


def test_a_model_without_folds_calibrates_known_houses_apart():
    model = vecinos.KNNRegressor(1).fit(*TRAINING)
    known, new = (np.diff(model.predict_interval(X)).mean() for X, _ in (KNOWN, NEW))
    assert known < new / 5


def test_the_commands_read_the_identifier(cli, tmp_path):
    TRAINING[0].assign(y=TRAINING[1]).to_csv(tmp_path / "train.csv", index=False)
    KNOWN[0].to_csv(tmp_path / "known.csv", index=False)
    cli("train", "train.csv", "-t", "y", "-o", "m.vecinos")
    assert cli("predict", "m.vecinos", "known.csv", "-o", "p.csv", "--report", "p.html").status == 0
    assert np.corrcoef(pd.read_csv(tmp_path / "p.csv")["prediction"], KNOWN[1])[0, 1] > 0.95
    assert cli("explain", "m.vecinos", "known.csv", "--row", "1").status == 0
