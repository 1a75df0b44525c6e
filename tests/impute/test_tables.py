"""What the imputer keeps of a table, and what it says."""

import datetime as dt
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from vecinos import KNNClassifier, KNNImputer, VecinosError, VecinosWarning

X = [0.5, 1.5, 1.0, 50.5, 51.5]  # row 2 is blank, and its two neighbours are rows 0 and 1
DAYS = [dt.date(2024, 3, day) for day in (1, 5, 3, 20, 28)]
MOMENTS = [dt.datetime(2024, 3, 1, hour) for hour in (1, 5, 3, 20, 22)]
SPANS = [dt.timedelta(hours=hours) for hours in (1, 5, 3, 20, 22)]
WORDS, WHOLE = ["a", "a", "a", "b", "c"], [2, 6, 4, 70, 90]
FLAGS = [True, True, True, False, False]


def blanked(cells):
    return [*cells[:2], None, *cells[3:]]


@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        *((WHOLE, dtype) for dtype in ("float32", "Int8", "Float64", "int64[pyarrow]", object)),
        *((WORDS, dtype) for dtype in ("str", "string", object, "category")),
        (WORDS, pd.CategoricalDtype(["c", "b", "a", "unused"], ordered=True)),
        ([7, 7, 7, 8, 9], "category"),
        *((FLAGS, dtype) for dtype in ("boolean", object)),
        *((MOMENTS, dtype) for dtype in ("datetime64[s]", "datetime64[ns, Europe/Madrid]")),
        (DAYS, object),
        (SPANS, "timedelta64[ns]"),
        ([Decimal(f"{n}.25") for n in WHOLE], object),
    ],
)
def test_pandas_keeps_its_dtypes_and_index(cells, dtype):
    def table(values):
        made = pd.DataFrame({"x": X, 7: pd.Series(values, dtype=dtype)})
        return made.set_axis(list("vwwyz"))

    given = table(blanked(cells))
    pd.testing.assert_frame_equal(KNNImputer(2).fit_transform(given), table(cells))
    pd.testing.assert_frame_equal(given, table(blanked(cells)))


@pytest.mark.parametrize("library", ["polars", "arrow"])
@pytest.mark.parametrize(
    ("cells", "dtype"),
    [
        *((WHOLE, dtype) for dtype in (pl.UInt8, pl.Int64, pl.Float32)),
        *((WORDS, dtype) for dtype in (pl.String, pl.Categorical, pl.Enum(["c", "b", "a", "z"]))),
        (FLAGS, pl.Boolean),
        (DAYS, pl.Date),
        *((MOMENTS, pl.Datetime("ms", zone)) for zone in (None, "Asia/Tokyo")),
        (SPANS, pl.Duration("ns")),
        ([moment.time() for moment in MOMENTS], pl.Time),
        ([Decimal(f"{n}.25") for n in WHOLE], pl.Decimal(9, 2)),
    ],
)
def test_polars_and_arrow_keep_their_dtypes(cells, dtype, library):
    given, expected = (
        pl.DataFrame({"x": X, "c": pl.Series(values, dtype=dtype)})
        for values in (blanked(cells), cells)
    )
    if library == "arrow":
        given, expected = given.to_arrow(), expected.to_arrow()
    found = KNNImputer(2).fit_transform(given)
    assert type(found) is type(given) and found.schema == given.schema
    assert pl.DataFrame(found).rows() == pl.DataFrame(expected).rows()


def test_integers_are_rounded_and_large_ones_keep_every_digit():
    table = pl.DataFrame({"x": X, "n": [2, 5, None, 2**60 + 1, 6]})
    assert KNNImputer(2).fit_transform(table)["n"].to_list() == [2, 5, 4, 2**60 + 1, 6]


def test_a_list_of_rows_gives_an_array():
    rows = [[0.5, "a", 2], [1.5, "a", 2.5], [1.0, None, None], [50, "b", 9]]
    assert KNNImputer(2).fit_transform(rows)[2].tolist() == [1.0, "a", 2.25]


def test_dates_written_as_text_stay_text(frame):
    days = [f"2024-03-{day:02}" for day in range(1, 16)]
    table = frame({"x": [n / 2 for n in range(15)], "day": blanked(days)})
    assert pl.DataFrame(KNNImputer(2).fit_transform(table))["day"].to_list() == days


def test_one_later_row_is_filled_from_the_training_rows_alone(frame):
    imputer = KNNImputer(2).fit(frame({"x": X, "word": WORDS, "n": WHOLE, "flag": FLAGS}))
    later = {"extra": ["kept"], "flag": [None], "n": [None], "word": [None], "x": [0.9]}
    assert pl.DataFrame(imputer.transform(frame(later))).rows() == [("kept", True, 3, "a", 0.9)]
    others = frame({"x": [0.9, 0.9], "word": ["new", "new"], "n": [None, 99], "flag": [True] * 2})
    assert pl.DataFrame(imputer.transform(others)).rows()[0] == (0.9, "new", 3, True)


def test_a_level_that_the_later_categories_lack_is_added():
    imputer = KNNImputer(2).fit(pd.DataFrame({"x": X, "word": WORDS}))
    later = pd.DataFrame({"x": [1.0, 50.0], "word": pd.Categorical([None, "b"])})
    assert imputer.transform(later)["word"].tolist() == ["a", "b"]
    empty = pd.DataFrame({"x": [1.0], "word": [np.nan]})
    assert imputer.transform(empty)["word"].tolist() == ["a"]


def test_a_type_too_narrow_for_the_value_is_refused():
    imputer = KNNImputer(1).fit(pl.DataFrame({"x": X, "n": [1000, 1002, 1004, 3, 4]}))
    with pytest.raises(VecinosError, match="column 'n' has a type that cannot hold"):
        imputer.transform(pl.DataFrame({"x": [1.0], "n": pl.Series([None], dtype=pl.Int8)}))


def test_a_wholly_blank_column_stays_and_is_named(frame):
    table = frame({"x": X, "nothing": [None] * 5, "n": blanked(WHOLE)})
    with pytest.warns(VecinosWarning, match="no row has a value to fill it from: 'nothing'"):
        found = pl.DataFrame(KNNImputer(2).fit_transform(table))
    assert (found["nothing"].null_count(), found["n"].to_list()) == (5, WHOLE)


def test_identifiers_codes_and_ticks():
    table = pl.DataFrame(
        {
            "name": [None, *(f"person {n}" for n in range(59))],
            "x": np.arange(60) / 4,
            "score": [None, -999, -999, *(np.arange(57) / 8 + 1)],
            "ticked": [1, None] * 30,
            "crossed": ["x", None] * 30,
        },
        strict=False,
    )
    with pytest.warns(VecinosWarning) as said:
        found = KNNImputer(1, column_weights={"ticked": 0, "crossed": 0}).fit_transform(table)
    assert found.rows()[:2] == [(None, 0, 1, 1, "x"), ("person 0", 0.25, -999, 0, None)]
    for words in ("as an identifier", "-999 in column 'score'", "'ticked', 'crossed'"):
        assert sum(words in str(one.message) for one in said) == 1


def test_a_wild_cell_stays_and_fills_no_other_unless_it_is_declared():
    table = pl.DataFrame({"x": np.arange(60) / 4, "price": [None, 1e6, *np.arange(58) + 100.5]})
    with pytest.warns(VecinosWarning, match="'price' holds 1000000, far beyond"):
        assert KNNImputer(1).fit_transform(table)["price"][:2].to_list() == [100.5, 1e6]
    declared = KNNImputer(1, column_types={"price": "numeric"})
    assert declared.fit_transform(table)["price"][0] == 1e6


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 0}, "at least 1"),
        ({"weights": "near"}, "unknown weights"),
        ({"column_types": {"z": "numeric"}}, "names 'z'"),
        ({"column_weights": {"x": 0}}, "no column is left"),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(VecinosError, match=message):
        KNNImputer(**options).fit(pl.DataFrame({"x": X}))


def test_in_a_pipeline(penguins):
    X, y = (part.to_pandas() for part in penguins)
    numbers = make_pipeline(KNNImputer(), StandardScaler(), LogisticRegression())
    assert cross_val_score(numbers, X.select_dtypes("number"), y, cv=3).mean() > 0.95
    mixed = pickle.loads(pickle.dumps(make_pipeline(KNNImputer(), KNNClassifier()).fit(X, y)))
    assert mixed.score(X, y) > 0.95
    assert mixed[0].get_feature_names_out().tolist() == X.columns.tolist()
    assert isinstance(mixed[0].transform(pa.table(X)), pa.Table)


@pytest.mark.usefixtures("quietly")
@parametrize_with_checks([KNNImputer()])
@pytest.mark.slow
def test_the_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("hours", "kind"), [(12, dt.datetime), (24, dt.date)])
def test_a_vote_for_midnight_has_a_time_of_day_if_its_column_does(hours, kind):
    times = [dt.datetime(2020, 1, 1) + dt.timedelta(hours=hours * row) for row in range(12)]
    imputer = KNNImputer(n_neighbors=1).fit([[float(row), time] for row, time in enumerate(times)])
    assert type(imputer.transform([[2.0, None]])[0, 1]) is kind
