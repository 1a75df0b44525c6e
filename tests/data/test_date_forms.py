"""Forms of dates in English and Spanish, each read from a file and from every kind of frame."""

import datetime as dt

import polars as pl
import pytest
from babel.dates import format_date

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")
DAYS = [dt.date(2023, 1, 1) + dt.timedelta(31 * n + n % 7) for n in range(14)]


@pytest.mark.parametrize("locale", ["en_US", "en_GB", "es_ES", "es_MX", "es_PE"])
@pytest.mark.parametrize("form", ["full", "long", "medium", "short", "EEE, d MMM y"])
def test_dates_as_cldr_writes_them(learned, locale, form):
    assert learned([format_date(day, form, locale) for day in DAYS]).values == DAYS


@pytest.mark.parametrize("locale", ["en", "es"])
@pytest.mark.parametrize("form", ["y-MM", "MMM-yy", "MMMM y", "MMMM 'de' y", "MM/y", "MMM ''yy"])
def test_a_month_is_its_first_day(learned, locale, form):
    found = learned([format_date(day, form, locale) for day in DAYS])
    assert found.values == [day.replace(day=1) for day in DAYS]
    assert found.query(["ene-25", "2025-02-03"])[0] == [dt.date(2025, 1, 1), dt.date(2025, 2, 3)]


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("2023/01/09 9:00:00 p.m. GMT-5", dt.datetime(2023, 1, 10, 2)),
        ("Mon, 09 Jan 2023 21:00:00 +0530", dt.datetime(2023, 1, 9, 15, 30)),
        ("MIÉRCOLES 11 de enero de 2023 a las 10:30", dt.datetime(2023, 1, 11, 10, 30)),
        ("March 3rd, 2024 at 5:10 PM", dt.datetime(2024, 3, 3, 17, 10)),
        ("mar 5, 2024 10:00", dt.datetime(2024, 3, 5, 10)),
        ("mar. 5 mar. 2024", dt.date(2024, 3, 5)),
    ],
)
def test_times_zones_and_weekdays(learned, cell, value):
    assert learned([cell, "13 Jan 2020"]).values[0] == value


@pytest.mark.parametrize(
    "cells",
    [
        [f"20{n:02}-{n + 1:02}" for n in range(12)] + ["2012-13"],
        [f"Lot {n}/01/2024" for n in range(10, 22)],
        [f"Mar {n}" for n in range(10, 22)],
    ],
)
def test_text_that_only_resembles_dates(learned, cells):
    assert learned(cells).column.kind == "nominal"


def test_a_frame_of_ambiguous_dates_gets_a_notice():
    table = pl.DataFrame({"x": ["01/02/2024", "03/04/2024"]})
    with pytest.warns(vecinos.VecinosWarning, match="may have the day or the month first"):
        vecinos.NearestNeighbors(1).fit(table)
    model = vecinos.NearestNeighbors(1).fit(pl.DataFrame({"x": DAYS}))
    with pytest.raises(vecinos.VecinosError, match=r"'01/02/2024' in row 0.*two ways"):
        model.kneighbors(table)


def test_months_may_be_the_time():
    months = [format_date(day, "MMM-yy", "es") for day in DAYS for _ in range(3)]
    X, y = pl.DataFrame({"x": [n % 5 / 2 for n in range(42)]}), [n / 2 for n in range(42)]
    by_text, by_date = (
        vecinos.KNNRegressorCV().fit(X, y, time=time).best_score_
        for time in (months, [day for day in DAYS for _ in range(3)])
    )
    assert by_text == by_date


def test_numbers_that_may_be_excels_dates_get_a_notice(tmp_path):
    (tmp_path / "t.csv").write_text("fecha,n\n45292,45292\n45300,45300\n")
    with pytest.warns(vecinos.VecinosWarning, match="'fecha'.*45292 may be Excel's") as caught:
        vecinos.read_table(tmp_path / "t.csv")
    assert len(caught) == 1


def test_days_of_a_month_are_not_its_years(learned):
    assert not learned([f"Mar-{day:02}" for day in range(1, 32)] * 3).column.is_date
    assert learned([f"Mar-{year:02}" for year in range(1, 27)] * 3).column.is_date
