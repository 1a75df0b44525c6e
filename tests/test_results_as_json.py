"""Every result's `to_dict` is plain data, and is what the command's `--json` prints."""

import datetime as dt
import json
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from vecinos import workflows
from vecinos.cli.terminal import as_json
from vecinos.display import plain_data

pytestmark = pytest.mark.usefixtures("quietly")

ROWS = 40
LABELS = {
    "text": ["no", "yes"],
    "integers": np.array([3, 7], np.int16),
    "decimals": np.array([1, 2], np.float32),
    "booleans": [False, True],
}


def table():
    steps = np.random.default_rng(0).integers(0, 12, ROWS).tolist()
    return pl.DataFrame(
        {
            "day": [dt.date(2024, 1, 1 + n) for n in steps],
            "moment": [dt.datetime(2024, 1, 1, n, 30) for n in steps],
            "time": [dt.time(n, 15) for n in steps],
            "stay": [dt.timedelta(days=n, hours=2) for n in steps],
            "price": [Decimal(n) / 4 for n in steps],
            "size": pl.Series([None, *np.linspace(0, 9, ROWS - 1)], dtype=pl.Float32),
        }
    )


def assert_is_plain(data):
    """Check that `json.dumps` writes it, and that it has no types but JSON's."""
    json.dumps(data)
    if type(data) is dict:
        assert {type(key) for key in data} <= {str, int, float, bool}
        data = list(data.values())
    if type(data) is list:
        for item in data:
            assert_is_plain(item)
    else:
        assert data is None or isinstance(data, str) or type(data) in (int, float, bool)


@pytest.mark.parametrize("labels", LABELS)
def test_the_results_of_a_classifier_are_plain_data(labels):
    X, y = table(), pl.Series("y", LABELS[labels]).gather(np.arange(ROWS) % 2)
    model = vecinos.KNNClassifier(3).fit(X, y)
    explanation = model.explain(pl.concat([X[:2], X.clear(1)]))  # A blank row has NaN distances.
    assert_is_plain(explanation.to_dicts())
    assert_is_plain(explanation[0].neighbours[0].to_dict())
    assert_is_plain(model.evaluate(X, y).to_dict())
    assert_is_plain(vecinos.confusion_matrix(y, y).to_dict())  # McNemar's test is undefined.
    assert_is_plain(vecinos.column_importance(model, X, y, n_repeats=1).to_dict())
    assert_is_plain(vecinos.check_table(X, y).to_dict())
    assert list(explanation.to_dicts()[0]["probabilities"]) == list(LABELS[labels])


def test_the_results_of_a_regressor_are_plain_data():
    X = table().drop("price").to_pandas().set_index(pd.date_range("2020-01-01", periods=ROWS))
    y = np.arange(ROWS, dtype=np.float32)
    model = vecinos.KNNRegressor(3).fit(X, y)
    assert_is_plain(model.explain(X[:2]).to_dicts())
    assert_is_plain(model.evaluate(X[:1], y[:1]).to_dict())  # One row has no R².


def test_an_imputation_with_no_error_to_measure_is_plain_data(tmp_path):
    (tmp_path / "t.csv").write_text("a,b\n1,5.5\n2,\n3.5,\n")
    assert_is_plain(workflows.impute(tmp_path / "t.csv", tmp_path / "out.csv").to_dict())


def test_dates_and_durations_are_written_as_the_command_writes_them():
    X = table()
    model = vecinos.KNNRegressor(1).fit(X, np.arange(ROWS))
    (found,) = model.explain(X[:1]).to_dicts()
    assert found["values"]["day"] == "2024-01-11"
    assert found["values"]["moment"] == "2024-01-01 10:30:00"
    assert found["values"]["stay"] == "10 days, 2:00:00"
    assert found == as_json(found)
    assert model.explain(X[:1])[0].values["day"] == dt.date(2024, 1, 11)


def test_keys_stay_labels_in_python_and_are_text_for_the_command():
    data = {np.int8(2): np.float32("nan"), True: (1, np.arange(2)), dt.date(2020, 1, 2): np.inf}
    assert repr(plain_data(data)) == "{2: nan, True: [1, [0, 1]], '2020-01-02': inf}"
    assert as_json(data) == {"2": None, "True": [1, [0, 1]], "2020-01-02": None}
