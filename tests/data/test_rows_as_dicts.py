"""A key that a row's dict lacks is a blank, whichever rows come with it."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from vecinos import KNNImputer, KNNRegressor, VecinosError, VecinosWarning

TABLE = {"area": [50.0, 80, 120, 200], "town": list("abab"), "rooms": [2, 3, 4, 6]}
FULL = {"area": 85, "town": "b", "rooms": 3}
pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")


@pytest.fixture
def model():
    return KNNRegressor(2, weights="distance").fit(TABLE, [1, 2, 3, 4])


@pytest.mark.parametrize("lacked", FULL)
@pytest.mark.parametrize("batch", [dict, lambda row: [row], lambda row: [row, FULL]])
def test_one_answer_and_one_notice_in_any_batch(model, lacked, batch):
    partial = {name: cell for name, cell in FULL.items() if name != lacked}
    with pytest.warns(VecinosWarning, match=f"^1 row has no key for '{lacked}'.*: row 0$"):
        predicted = model.predict(batch(partial))
    assert predicted[0] == model.predict(FULL | {lacked: None})[0]


@pytest.mark.parametrize("extra", ["agent", "bathrooms", "roofs_m2"])
def test_another_key_is_no_misspelling_of_a_missing_one(model, extra):
    with pytest.warns(VecinosWarning, match="no key for 'rooms'"):
        model.predict({"area": 85, "town": "b", extra: 1})


def test_an_explanation_shows_the_blank(model):
    with pytest.warns(VecinosWarning, match="no key for 'town'") as caught:
        (row,) = model.explain({"area": 85, "rooms": 3})
    assert row.values == {"area": 85, "town": None, "rooms": 3} and len(caught) == 1


@pytest.mark.usefixtures("quietly")
def test_a_missing_same_key_leaves_no_neighbour():
    model = KNNRegressor(1, same="town").fit(TABLE, [1, 2, 3, 4])
    assert np.isnan(model.predict({"area": 85, "rooms": 3})).all()


@pytest.mark.usefixtures("quietly")
def test_the_imputer_fills_a_missing_key():
    imputer, partial = KNNImputer(1).fit(TABLE), {"town": "b", "rooms": 3}
    alone, beside = imputer.transform([partial]), imputer.transform([FULL, partial])
    assert alone[0].tolist() == beside[1].tolist() == [80, "b", 3]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ({"aera": 85}, "the table lacks column 'area', .*is it 'aera'"),
        ({"area": 85, "town": "b", "room": 3}, "lacks column 'rooms', .*is it 'room'"),
        ([FULL, {"area": 85, "town": "b", "room": 3}], "row 1 lacks .*is it 'room'"),
        ([FULL, {"other": 1}], "row 1 lacks columns 'area'"),
        ([FULL, {}], "row 1 lacks columns 'area'"),
        ({"area": [85], "town": ["b"]}, "lacks column 'rooms'"),
        (pl.DataFrame([FULL]).drop("rooms"), "lacks column 'rooms'"),
    ],
)
def test_other_missing_columns_are_errors(model, X, message):
    with pytest.raises(VecinosError, match=message):
        model.predict(X)


def test_a_pandas_row_or_a_targets_name_is_told_what_to_pass(model):
    with pytest.raises(VecinosError, match=r"X\.iloc\[\[0\]\] is one row"):
        model.predict(pd.DataFrame(TABLE).iloc[0])
    with pytest.raises(VecinosError, match=r"as in table\['area'\], and not its name"):
        KNNRegressor().fit(TABLE, "area")
