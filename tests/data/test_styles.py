"""A style that is learned from some cells writes their values as those cells had them."""

import datetime as dt

import numpy as np
import pytest

import vecinos
from vecinos.data.tables.cells import days_of
from vecinos.data.tables.date_text import DateText
from vecinos.data.tables.number_text import NumberText
from vecinos.data.tables.style_learning import style_of
from vecinos.data.tables.styles import DateStyle
from vecinos.io.readers.formats.number_formats import BUILT_IN, format_style

EVE = days_of(dt.datetime(2024, 12, 31, 15, 4, 5))


@pytest.mark.parametrize(
    "cells",
    [
        "$250,000|$900|-$1,200",
        "1.250,50 €|900,00 €|12.000,00 €",
        "1.250,50 €|900 €|3,25 €",
        "1250 m²|12.500 m²|85 m²",
        "£1,200.50|(£300.00)|£0.25",
        "12 500,5|3,25|7",
        "1'250.50|3.00",
        "600123456|1999|7",
        "3.0|3.25|10.5",
        ".5|.25|1.5",
        "007|012|100",
        "12.5%|80%",
        "UF 3.500|UF 12.000",
        "74 bhp|103.5 bhp",
        "+5|-3|+12",
        "2h 50m|1h 05m|11h 30m",
        "0.30000000000000004|0.00001",
    ],
)
def test_numbers(cells):
    text = NumberText(cells := cells.split("|"))
    values = text.reading(text.symbol, text.own_mark).values
    assert [style_of(cells, "number", text.own_mark).write(x) for x in values] == cells


@pytest.mark.parametrize(
    "cells",
    [
        "31/12/2024|01/02/2024",
        "12/31/2024|1/2/2024",
        "31.12.24|05.01.23",
        "2024-12-31|2024-01-05 08:30",
        "31-Dec-2024|5-May-2024|7-Sep-2023",
        "May 5, 2024|December 31, 2024",
        "March 1st, 2024|May 22nd, 2024|May 13th, 2024",
        "31 de diciembre de 2024|5 de mayo de 2024",
        "miércoles, 25 de diciembre de 2024|lunes, 6 de mayo de 2024",
        "31-DEC-2024|05-JAN-2024",
        "ene-23|dic-24|mar-24",
        "2023-01|2024-12",
        "March 2024|May 2023",
        "2024-12-31T23:30:00+02:00|2024-06-01T00:00:00+02:00",
        "2024-12-31T23:30:00.250Z|2024-06-01T00:00:00.000Z",
        "12/31/2024 3:04 PM|1/2/2024 12:00 AM",
    ],
)
def test_dates(cells):
    text = DateText(cells := cells.split("|"))
    values = text.reading(text.own_order).values
    assert [style_of(cells, "date", text.own_order).write(x) for x in values] == cells


def test_a_style_rounds_nothing_and_drops_no_part_of_a_date():
    assert style_of(["1.50", "2.25"], "number", ".").write(3.14159) == "3.14159"
    assert style_of(["31/12/2023"], "date", "dmy").write(EVE) == "31/12/2024 15:04:05"
    assert style_of(["Mar-24"], "date", None).write(np.floor(EVE)) == "2024-12-31"


def test_a_zone_is_named_by_its_offset_on_that_day():
    style = DateStyle(zone="Europe/Madrid")
    assert style.write(EVE) == "2024-12-31 16:04:05 +01:00"
    assert style.write(np.floor(EVE) - 183) == "2024-07-01 02:00 +02:00"


def test_the_word_that_a_sample_lacks_matches_the_one_that_it_has():
    assert style_of(["VERDADERO"], "boolean", None).write(False) == "FALSO"


@pytest.mark.parametrize(
    ("code", "value", "english", "spanish"),
    [
        ('#,##0.00\\ "€"', 1250.5, "1,250.50 €", "1.250,50 €"),
        ("[$£-809]#,##0", -250000.4, "-£250,000", "-£250.000"),
        ('_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', -5, "$(5.00)", "$(5,00)"),
        ("#,##0;[Red]#,##0", -1200, "-1,200", "-1.200"),
        ("0.00", 2.675, "2.68", "2,68"),
        ("General", 0.1 + 0.2, "0.3", "0,3"),
        ('General" kg"', 1.5, "1.5 kg", "1,5 kg"),
        ("00000", 801, "00801", "00801"),
        ("000\\-000\\-0000", 6001234567, "600-123-4567", "600-123-4567"),
        ('#,##0,"k"', 12500, "12500", "12500"),
        ("0.00E+00", 12500, "12500", "12500"),
        ("0.0%", 12.5, "12.5%", "12,5%"),
        (BUILT_IN["14"], EVE, "12/31/2024", "31/12/2024"),
        ("dd/mm/yyyy hh:mm", EVE, "31/12/2024 15:04", "31/12/2024 15:04"),
        ("[$-409]d\\-mmm\\-yy;@", EVE, "31-Dec-24", "31-dic-24"),
        ("m/d/yy h:mm AM/PM", EVE, "12/31/24 3:04 PM", "12/31/24 3:04 PM"),
        ("[h]:mm:ss", 1.25, "30:00:00", "30:00:00"),
    ],
)
def test_a_spreadsheets_formats(code, value, english, spanish):
    assert format_style(code).write(value) == english
    with vecinos.using_language("es"):
        assert format_style(code).write(value) == spanish
