"""What raises each doubt, and which queries are familiar."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import vecinos
from vecinos.data.doubts import Doubts
from vecinos.data.queries import Queries

pytestmark = pytest.mark.usefixtures("quietly")


def doubts_of(X, y, **options):
    """Return a table's doubts, and a function that tells which rows of another are familiar."""
    model = vecinos.KNNRegressor(**options).fit(X, y).fitted_
    doubts = Doubts.of(replace(model.dataset, groups=model.groups), model.parameters.used)
    return doubts, lambda rows: doubts.familiar(model.reader.read(rows))


def noise(rows, columns=5, seed=0):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(rows, columns))).add_prefix("v")
    return X, random.integers(0, 2, rows).astype(float)


NEAR_COPIES = {
    "equal": lambda X: (X, X),
    "three decimals": lambda X: (X, X.round(3)),
    "one decimal fewer": lambda X: (X.round(3), X.round(3).round(2)),
    "one column rounded": lambda X: (X, X.round({"v2": 1})),
    "float32": lambda X: (X, X.astype(np.float32).astype(float)),
    "source": lambda X: (X.assign(site="a"), X.assign(site="b")),
    "noise": lambda X: (X, X.assign(v0=X.v0.to_numpy()[::-1])),
    "rounded, with a source": lambda X: (X.assign(site="a"), X.round(2).assign(site="b")),
}


@pytest.mark.parametrize("form", NEAR_COPIES)
@pytest.mark.parametrize(("rows", "copied"), [(100, 100), (600, 150), (9000, 9000)])
def test_near_copies_belong_together(form, rows, copied):
    X, y = noise(rows)
    first, second = NEAR_COPIES[form](X)
    doubts, familiar = doubts_of(pd.concat([first, second[:copied]]), np.append(y, y[:copied]))
    codes = doubts.groups.codes
    assert (codes[:copied] == codes[rows:]).mean() > 0.95
    assert codes.max() + 1 >= 0.99 * rows
    assert familiar(second).rows.mean() > 0.95
    assert familiar(NEAR_COPIES[form](noise(200, seed=1)[0])[1]).rows.mean() < 0.02


def test_a_copy_may_have_its_target_rounded_too():
    X, y = noise(200)[0], np.random.default_rng(1).normal(size=200)
    doubts, _ = doubts_of(pd.concat([X, X.round(3)]), np.append(y, y.round(1)))
    assert doubts.groups.codes.max() + 1 == 200


def test_a_column_that_changes_the_target_is_not_idle():
    X, y = noise(200)
    table = pd.concat([X.assign(dose=1), X.assign(dose=2)])
    assert not doubts_of(table, np.append(y, noise(200, seed=1)[1]))[0]


@pytest.mark.parametrize("decimals", [1, 2, 9])
@pytest.mark.parametrize("columns", [2, 3, 8])
@pytest.mark.parametrize("rows", [40, 1000])
def test_rows_that_are_near_by_chance_are_no_near_copies(decimals, columns, rows):
    X = noise(rows, columns)[0].round(decimals).drop_duplicates()
    assert not doubts_of(X, (X.v0 > 0).astype(float))[0]


def test_a_query_that_equals_a_row_by_chance_is_no_copy():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 5, (600, 4))).add_prefix("v")
    doubts, familiar = doubts_of(pd.concat([X, X]), np.tile(noise(600)[1], 2))
    assert doubts.groups and not familiar(X).rows.any()


TIMES = {
    "date": lambda days: {"when": days},
    "month as text": lambda days: {"when": days.strftime("%Y-%m")},
    "a few months": lambda days: {"when": days.strftime("%Y-01")},
    "yyyymm": lambda days: {"when": days.strftime("%Y%m").astype(int)},
    "yyyymmdd": lambda days: {"when": days.strftime("%Y%m%d").astype(int)},
    "seconds": lambda days: {"when": (days - pd.Timestamp(0)) // pd.Timedelta("1s")},
    "milliseconds": lambda days: {"when": (days - pd.Timestamp(0)) // pd.Timedelta("1ms")},
    "year": lambda days: {"año": days.year},
    "year and month": lambda days: {"Mo_Sold": days.month, "Year_Sold": days.year},
    "months counted": lambda days: {"mes": 12 * (days.year - 2015) + days.month},
}


def dated(form, days):
    days = pd.DatetimeIndex(days)
    return noise(len(days), 1)[0].assign(**TIMES[form](days))


@pytest.mark.parametrize("form", TIMES)
def test_time_in_any_form_orders_the_rows(form):
    days = pd.date_range("2015-01-01", "2018-06-30", 200).normalize()
    X = dated(form, days)
    doubts, familiar = doubts_of(X, X.v0)
    assert (np.diff(doubts.order.times) >= 0).all()
    queries = dated(form, ["2016-05-05", "2018-06-30", "2019-01-09", "2016-05-05"])
    queries = queries.assign(**{queries.columns[-1]: queries.iloc[:, -1].where(queries.index < 3)})
    assert familiar(queries).time.tolist() == [True, False, False, False]
    assert doubts_of(X, X.v0, column_weights={X.columns[-1]: 0})[0].order is None


def test_the_months_of_the_last_year_are_told_apart():
    X = dated("year and month", pd.date_range("2018-01-01", "2018-09-30", 100))
    queries = dated("year and month", ["2018-08-31", "2018-09-01", "2019-01-01"])
    assert doubts_of(X, X.v0)[1](queries).time.tolist() == [True, False, False]


def test_the_latest_of_several_times_is_the_order():
    X = dated("year and month", pd.date_range("2015-01-01", "2018-06-30", 200))
    X = X.assign(born=pd.date_range("1950", "1990", 200), Year_Built=1900 + np.arange(200) % 90)
    assert doubts_of(X, X.v0)[0].order.columns == ("Year_Sold", "Mo_Sold")


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("month", 1, 13),
        ("day", 1, 32),
        ("sqft", 1700, 2100),
        ("price", 190_000, 210_000),
        ("revenue", 19_500_000, 20_500_000),
        ("TrainingTimesLastYear", 0, 7),
    ],
)
def test_other_whole_numbers_are_no_time(name, low, high):
    X, y = noise(300)
    assert not doubts_of(X.assign(**{name: np.random.default_rng(1).integers(low, high, 300)}), y)[
        0
    ]


def test_a_declared_type_settles_the_order():
    X = dated("yyyymmdd", pd.date_range("2015-01-01", "2018-06-30", 200))
    assert not doubts_of(X, X.v0, column_types={"when": "numeric"})[0]


def type_of_counter(effect, rows, seed=0, name="z", classes=False):
    random = np.random.default_rng(seed)
    counter, x = random.permutation(rows), random.normal(size=rows)
    y = effect(counter / rows, x)
    model = vecinos.KNNClassifier() if classes else vecinos.KNNRegressor()
    X = pd.DataFrame({name: counter + 1, "x": x})
    return model.fit(X, y > np.median(y) if classes else y).column_types_[name]


@pytest.mark.parametrize("classes", [False, True])
@pytest.mark.parametrize("rows", [100, 2000])
def test_a_counter_stays_if_it_tells_something(rows, classes):
    for effect in (
        lambda t, x: 4 * t + x,
        lambda t, x: 16 * (t - 0.5) ** 2 + x,
        lambda t, x: 2 * np.sin(40 * t) + x,
    ):
        assert type_of_counter(effect, rows, classes=classes) == "numeric"
        assert type_of_counter(effect, rows, name="row_no", classes=classes) == "identifier"
    assert type_of_counter(lambda t, x: -t, rows, classes=classes) == "identifier"
    idle = [type_of_counter(lambda t, x: x, rows, seed, classes=classes) for seed in range(40)]
    assert idle.count("numeric") <= 2


def test_a_counter_that_tells_about_another_column_fills_its_blanks():
    X = pd.DataFrame({"z": np.arange(40), "sales": 10.0 * np.arange(40)})
    X.loc[[5, 30], "sales"] = np.nan
    filled = pd.DataFrame(vecinos.KNNImputer().fit_transform(X), columns=X.columns)
    assert filled.sales[[5, 30]].tolist() == pytest.approx([50, 300], abs=15)


@pytest.mark.parametrize("form", ["months counted", "seconds", "month as text"])
def test_beyond_its_range_a_time_counts_as_the_nearest_end(form, tmp_path):
    X = dated(form, pd.date_range("2015-01-01", "2018-06-30", 200).normalize())
    model = vecinos.KNNRegressor().fit(X, X.v0)
    vecinos.save(model, tmp_path / "m")
    last, later = (dated(form, [day] * 20) for day in ("2018-06-30", "2030-01-01"))
    assert (vecinos.load(tmp_path / "m").predict(later) == model.predict(last)).all()


def visits(ids, seed=0, name="patient_id"):
    X, y = noise(len(ids), 2, seed)
    return X.assign(**{name: ids}), y + np.asarray(pd.factorize(pd.Series(ids))[0] % 7)


@pytest.mark.parametrize(("count", "each"), [(5, 200), (8, 2), (29, 26), (500, 2)])
@pytest.mark.parametrize("spell", [int, "P{}".format])
def test_a_repeated_id_is_a_category_that_groups_the_rows(count, each, spell):
    X, y = visits([spell(n % count) for n in range(count * each)])
    doubts, familiar = doubts_of(X, y)
    assert (doubts.groups.column, doubts.groups.codes.max() + 1) == ("patient_id", count)
    assert doubts.dataset.schema.columns[-1].kind == "nominal"
    queries = X[:3].assign(patient_id=[spell(1), spell(count), None])
    assert familiar(queries).rows.tolist() == [True, False, False]
    assert not familiar(X.drop(columns="patient_id")).rows.any()


def test_a_short_list_of_codes_names_no_subjects():
    assert not doubts_of(*visits(np.arange(200) % 4, name="status_code"))[0]


def test_a_new_patient_of_a_known_doctor_is_new():
    X, y = visits(np.arange(400) // 4)
    familiar = doubts_of(X.assign(doctor_id=np.arange(400) // 8), y)[1]
    queries = X[:2].assign(patient_id=[0, 5000], doctor_id=0)
    assert familiar(queries).rows.tolist() == [True, False]


@pytest.mark.parametrize("relisted", [3, 40, 100])
def test_rows_that_share_an_otherwise_unique_identifier_belong_together(relisted):
    links = [f"https://example.com/{n % 100}" for n in range(100 + relisted)]
    codes = doubts_of(*visits(links, name="url"))[0].groups.codes
    assert codes.max() + 1 == 100 and (codes[:relisted] == codes[100:]).all()


def test_queries_that_are_joined_stay_familiar_by_their_identifier():
    X, y = visits([f"https://example.com/{n % 100}" for n in range(105)], name="url")
    model = vecinos.KNNRegressor().fit(X, y).fitted_
    doubts = Doubts.of(replace(model.dataset, groups=model.groups), model.parameters.used)
    parts = map(model.reader.read, (X[:2], X[:1].assign(url="https://example.com/new")))
    assert doubts.familiar(Queries.concatenate(list(parts))).rows.tolist() == [True, True, False]


def test_the_row_numbers_of_stacked_tables_join_no_rows():
    assert not doubts_of(*visits(np.arange(200) % 100, name="Unnamed: 0"))[0]


@pytest.mark.parametrize("kind", [vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor])
def test_a_query_may_lack_the_id(kind, notices):
    X, y = visits(np.arange(200) % 10)
    model, lacking = kind().fit(X, y), X[:5].drop(columns="patient_id")
    assert (model.predict(lacking) == model.predict(lacking.assign(patient_id=77))).all()
    assert notices(model.predict, lacking) == [
        "5 rows have no 'patient_id', so they are predicted as for a new one"
    ]
    assert notices(model.predict, lacking.assign(patient_id=77)) == []
    assert model.explain(lacking).rows[0].values["patient_id"] is None


def test_a_query_file_may_lack_the_id(cli, tmp_path):
    X, y = visits([f"P{n % 40}" for n in range(200)])
    X.assign(y=y + X.v0).to_csv(tmp_path / "train.csv", index=False)
    X[:5].drop(columns="patient_id").to_csv(tmp_path / "new.csv", index=False)
    cli("train", "train.csv", "-t", "y", "-o", "m.vecinos")
    for command in (
        ["predict", "-o", "out.csv", "--report", "out.html"],
        ["explain", "--row", "1"],
    ):
        run = cli(command[0], "m.vecinos", "new.csv", *command[1:])
        assert run.status == 0 and "no 'patient_id'" in run.err
    assert len(pd.read_csv(tmp_path / "out.csv").dropna()) == 5


@pytest.mark.parametrize("is_read", [False, True])
def test_a_model_file_keeps_a_personal_id_only_to_recognise_it(is_read, tmp_path, notices):
    X, y = visits([f"secret{n % 40}" for n in range(200)], name="dni")
    X["invoice_no"] = np.arange(200)
    model = vecinos.KNNRegressorCV(column_weights={"dni": float(is_read)}).fit(X, y)
    said = " ".join(notices(vecinos.save, model, tmp_path / "m"))
    assert (b"secret" in (tmp_path / "m").read_bytes()) == is_read
    assert ("keeps the values of 'dni'" in said) == is_read
    assert (vecinos.load(tmp_path / "m").predict(X) == model.predict(X)).all()


@pytest.mark.parametrize("kind", [vecinos.KNNRegressorCV, vecinos.AutoKNNRegressor])
def test_copies_stay_together_for_a_known_id(kind, tmp_path):
    X, y = visits(np.arange(600) % 10)
    model = kind().fit(pd.concat([X[:200]] * 2), np.tile(y[:200], 2))
    vecinos.save(model, tmp_path / "m")
    low, high = vecinos.load(tmp_path / "m").predict_interval(X[200:]).T
    assert ((low <= y[200:]) & (y[200:] <= high)).mean() > 0.8


def test_a_few_shared_identifiers_do_not_displace_the_subjects():
    X, y = visits(np.arange(200) % 8, name="shop_id")
    groups = doubts_of(X.assign(url=[f"a/{n % 192}" for n in range(200)]), y)[0].groups
    assert (groups.column, groups.codes.max(), groups.copies.max()) == ("shop_id", 7, 191)


def test_a_blank_month_is_filled_with_a_month():
    X = dated("month as text", pd.date_range("2015-01-01", "2016-12-31", 240).normalize())
    X = X.assign(v0=np.arange(240.0), when=X["when"].where(X.index != 25))
    filled = vecinos.KNNImputer().set_output(transform="pandas").fit_transform(X)
    assert filled["when"][25] == "2015-03"
