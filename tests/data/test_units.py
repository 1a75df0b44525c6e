"""Numbers with units, each read from a file and from every kind of frame."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from vecinos import VecinosError, workflows
from vecinos.data.tables.number_text import NumberText
from vecinos.workflows import frames

pytestmark = pytest.mark.usefixtures("quietly")
NUMBERS = [round(20 + 7.3 * n, 1) for n in range(12)]


@pytest.mark.parametrize(
    ("form", "symbol"),
    [
        ("{} m²", "m²"),
        ("{}m2", "m2"),
        ("{} m² totales", "m²"),
        ("{} metros cuadrados", "metros cuadrados"),
        ("{} sq. ft.", "sq. ft."),
        ("{} bhp", "bhp"),
        ("{} CC", "CC"),
        ("{} kmpl", "kmpl"),
        ("{} años", "años"),
        ("{} years old", "years"),
        ("{} °C", "°C"),
        ("{} l/100km", "l/100km"),
        ("{} km del centro", "km del centro"),
        ("{} €/mes", "€/mes"),
        ("${}", "$"),
        ("${} USD", "USD"),
        ("Rs. {}", "Rs."),
        ("₹{}", "₹"),
        ("{}%", "%"),
    ],
)
def test_numbers_that_share_a_unit(learned, form, symbol):
    found = learned([form.format(number) for number in NUMBERS])
    assert (found.column.symbol, found.values, found.kinds) == (symbol, NUMBERS, [])
    assert found.column.detail == symbol


@pytest.mark.parametrize(
    "form", ["Tienda {}", "{}B", "{}A", "P-078{}", "COP-{}", "{}st", "{} pm", "19{}s", "{} Elm St"]
)
def test_numbers_beside_any_other_word_are_codes(learned, form):
    assert learned([form.format(n) for n in range(10, 22)]).column.kind == "nominal"


def test_spellings_of_one_unit_and_bare_numbers_may_mix(learned):
    found = learned(["85 m²", "90 m2", "70 mts2", "60 square meters", "55", "-3 M2", "9 m²"])
    assert (found.column.symbol, found.values) == ("m²", [85, 90, 70, 60, 55, -3, 9])


def test_hours_and_minutes_are_converted(learned):
    found = learned(["2h 50m", "19h", "45m", "1 hr 30 min", "2 horas y 5 minutos", "1.5 h", "30 s"])
    assert (found.column.symbol, found.values) == ("min", [170, 1140, 45, 90, 125, 90, 0.5])
    hours = learned(["1 h", "2 h", "3 h"])
    assert hours.query(["90 min", "2h 30m", "4", "15m"])[0] == [1.5, 2.5, 4, 0.25]


def test_new_rows_may_have_the_unit_or_not_and_another_is_a_blank(learned):
    values, notices = learned(["85 m²", "90 m²", "70 m²"]).query(
        ["80", "81 m2", "900 sqft", "$5", "950 sqft"]
    )
    assert values == [80, 81, None, None, None]
    assert "is in 'm²', so 3 cells in other units" in str(notices["other_units"])
    assert "'sqft' (2), '$' (1)" in str(notices["other_units"])


def test_another_currency_is_a_blank(learned):
    assert learned(["€5", "€6", "7 EUR"]).query(["$5"])[0] == [None]


def test_a_unit_that_training_lacked_gets_a_notice(learned):
    values, notices = learned([85, 90, 70]).query(["80 m²"])
    assert values == [80]
    assert "had no unit in training, and here has 'm²' (1)" in str(notices["unknown_units"])


def test_a_rare_second_unit_is_a_blank(learned):
    found = learned([f"{n} kmpl" for n in range(10, 28)] + ["26.6 km/kg"] * 2)
    assert found.values == [*range(10, 28), None, None]
    assert "is in 'kmpl'" in found.said and "'km/kg' (2)" in found.said


def test_a_rare_unit_among_bare_numbers_is_not_theirs(learned):
    found = learned([*map(str, range(1000, 1030)), "34.46Sq. Meter", "1100Sq. Yards", "5 Acres"])
    assert found.values == [*range(1000, 1030), None, None, None]
    assert "holds bare numbers, so 3 cells with a unit" in found.said
    assert found.query(["1200", "90 m²"])[0] == [1200, None]
    assert learned([*map(str, range(30)), "$30"]).values == list(range(31))


def test_one_amount_or_nothing_is_a_flag(learned):
    assert learned(["$70/mo", None, None, "$70/mo"]).column.kind == "binary"


@pytest.mark.parametrize("units", [("{} m²", "{} sqft"), ("${}", "€{}")])
def test_a_common_second_unit_is_named_and_counted(learned, units):
    cells = [units[n < 3].format(n % 5 + 1) for n in range(20)]
    found = learned(cells)
    assert found.column.kind == "nominal"
    counts = r"mixes the units '\S+' \(17\), '\S+' \(3\)"
    assert found.kinds == ["mixed_units"]
    with pytest.raises(VecinosError, match=counts):
        learned(cells, column_types={"x": "numeric"})


def test_a_point_marks_thousands_where_the_unit_shows_it(learned):
    assert learned(["UF 10.200", "UF 5.801"]).values == [10200, 5801]
    areas = learned(["85 m²", "1.200 m²", "2.345 m²"])
    assert areas.values == [85, 1200, 2345]
    assert areas.query(["1.111 m²"])[0] == [1111]


def test_a_mark_that_nothing_shows_is_never_guessed_in_silence(learned):
    found = learned(["1.250 kg", "2.375 kg"])
    assert found.values == [1.25, 2.375]
    assert "'1.250 kg' can be read two ways" in found.said


def test_marks_may_differ_by_column(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("area,precio\n146.0,$4.380.000\n41.5,$950.000\n")
    assert vecinos.read_table(path).rows() == [(146, 4380000), (41.5, 950000)]
    table = pd.read_csv(path)
    model = vecinos.KNNRegressor(1).fit(table[["area"]], table["precio"])
    assert model.predict({"area": 146}).tolist() == [4380000]

    path.write_text("area,precio,x\n146.0,$4.380.000,1.250\n41.5,$950.000,2.500\n")
    with pytest.raises(VecinosError, match=r"'1.250'.*two ways"):
        vecinos.read_table(path)
    assert vecinos.read_table(path, decimal=",").row(0) == (146, 4380000, 1250)


def test_a_column_keeps_its_own_mark_for_new_files(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a,b,y\n146.5,4.380.000,p\n41.5,950.000,q\n")
    table = vecinos.read_table(path)
    model = vecinos.KNNClassifier(1).fit(table["a", "b"], table["y"])
    path.write_text("a,b\n1.5,900.000\n")
    assert vecinos.read_table(path, like=model).row(0) == (1.5, 900000)


@pytest.fixture
def rents(tmp_path):
    rng = np.random.default_rng(0)
    area = rng.uniform(30, 220, 120).round(1)
    price = (area * rng.normal(50, 3, 120)).round(-1).astype(int)
    plain = pl.DataFrame({"area": area, "baths": rng.integers(1, 4, 120), "price": price})
    typed = plain.with_columns(
        area=pl.format("{} m²", "area"),
        price=pl.Series([f"UF {one:,}".replace(",", ".") for one in price]),
    )
    typed.write_csv(tmp_path / "rents.csv")
    return plain, typed


@pytest.mark.parametrize("kind", ["KNNRegressor", "KNNRegressorCV", "AutoKNNRegressor"])
def test_units_change_no_prediction_and_are_saved(rents, kind, tmp_path):
    plain, typed = rents
    with_units, without = (
        getattr(vecinos, kind)().fit(one.drop("price"), one["price"]) for one in (typed, plain)
    )
    vecinos.save(with_units, tmp_path / "m.vecinos")
    loaded = vecinos.load(tmp_path / "m.vecinos")
    assert loaded.fitted_.schema.y.symbol == "UF"
    for queries in (typed, plain, typed.to_dicts()):
        assert loaded.predict(queries).tolist() == without.predict(plain).tolist()
    assert loaded.score(typed, typed["price"]) == without.score(plain, plain["price"])


def test_the_commands_show_the_unit(rents, cli, tmp_path):
    run = cli("train", "rents.csv", "-t", "price", "-o", "m.vecinos", "--folds", "3")
    assert "regression of price" in run.out and ", in UF" in run.out and "area (m²)" in run.out
    assert "rows, in UF" in cli("evaluate", "m.vecinos", "rents.csv").out
    explained = str(vecinos.load("m.vecinos").explain({"area": 80, "baths": 1}))
    assert re.search(r"Prediction for .*: UF \d", explained) and "area (m²)" in explained
    cli("predict", "m.vecinos", "rents.csv", "-o", "out.parquet", "--report", "p.html")
    assert pl.read_parquet(tmp_path / "out.parquet")["area"].equals(rents[1]["area"])
    assert re.search(r'"before": ?"UF', (tmp_path / "p.html").read_text())


def test_a_frame_from_read_table_passes_on_its_units(rents, tmp_path):
    table = vecinos.read_table(tmp_path / "rents.csv")
    assert table.equals(rents[0])
    schema = vecinos.KNNRegressor().fit(table.drop("price"), table["price"]).fitted_.schema
    assert (schema.columns[0].symbol, schema.y.symbol) == ("m²", "UF")
    in_feet = table.with_columns(pl.col("area") * 10.76)
    schema = vecinos.KNNRegressor().fit(in_feet.drop("price"), table["price"]).fitted_.schema
    assert schema.columns[0].symbol is None


def test_a_column_that_was_read_as_nominal_stays_so(rents, tmp_path):
    table = vecinos.read_table(tmp_path / "rents.csv", column_types={"area": "nominal"})
    model = vecinos.KNNRegressor().fit(table.drop("price"), table["price"])
    assert model.fitted_.schema.columns[0].kind == "nominal"


def test_a_few_amounts_in_a_target_are_classes(tmp_path):
    table = pl.DataFrame({"x": np.linspace(0, 1, 20), "term": ["36 months", "60 months"] * 10})
    table.write_csv(tmp_path / "t.csv")
    from_file = workflows.train(tmp_path / "t.csv", "term", cv=2).model
    from_frame = frames.train(table[["x"]], table["term"], cv=2).value
    assert from_file.schema.y.labels == from_frame.schema.y.labels == ("36 months", "60 months")


def test_a_target_in_another_unit_is_refused(rents, tmp_path):
    typed = rents[1]
    model = frames.train(typed.drop("price"), typed["price"], cv=2).value
    with pytest.raises(VecinosError, match=r"must hold numbers in UF, but holds '\$5' in row 0"):
        frames.evaluate(model, typed[:1], ["$5"])
    mixed = typed.with_columns(
        price=pl.Series([f"${n}" for n in range(40)] + [*typed["price"][40:]])
    )
    mixed.write_csv(tmp_path / "t.csv")
    message = r"mixes the units 'UF' \(80\), '\$' \(40\)"
    with pytest.raises(VecinosError, match=message):
        frames.train(mixed.drop("price"), mixed["price"])
    with pytest.raises(VecinosError, match=message):
        workflows.train(tmp_path / "t.csv", "price")


def test_a_fill_is_written_with_the_unit(tmp_path, frame):
    table = {"x": [1.0, 1.1, 1.2, 9.0], "area": ["10,5 m²", None, "12,5 m²", "90 m²"]}
    filled = pl.DataFrame(vecinos.KNNImputer(2).fit_transform(frame(table)))
    assert filled["area"].to_list() == ["10,5 m²", "11,5 m²", "12,5 m²", "90 m²"]
    pl.DataFrame(table).write_csv(tmp_path / "t.csv")
    workflows.impute(tmp_path / "t.csv", tmp_path / "out.csv", n_neighbors=2)
    assert pl.read_csv(tmp_path / "out.csv").equals(filled)


def test_a_workbook_may_mix_stored_numbers_and_text(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column(0, 0, ["x", 1.234, "2,5 kg", "1.500 kg", 7])
        sheet.write_column(0, 1, ["y", *"abab"])
    assert vecinos.read_table(tmp_path / "t.xlsx")["x"].to_list() == [1.234, 2.5, 1500, 7]


@pytest.mark.parametrize("seed", range(12))
def test_any_spelling_gives_the_true_numbers(learned, seed):
    rng = np.random.default_rng(seed)
    places = rng.choice([1, 2, 4])
    values = (rng.normal(size=15) * 10.0 ** rng.integers(0, 7)).round(places)
    mark, thousands = [(".", ""), (".", ","), (",", ""), (",", "."), (",", " ")][seed % 5]
    form = rng.choice(["{} kg", "{}km", " {}\u00a0m² ", "US$ {}", "{} soles"])
    spelled = (
        f"{value:_.{places}f}".replace(".", mark).replace("_", thousands) for value in values
    )
    assert learned([form.format(one) for one in spelled]).values == values.tolist()


@pytest.mark.parametrize("seed", range(5))
def test_a_column_reads_each_cell_as_it_would_that_cell_alone(seed):
    rng = np.random.default_rng(seed)
    numbers = ["{a}", "-{a}", "{a}.{a}", "{a},{b}", "{a}.{b}", "0{a}", "{a} {b}", "{a}e{b}", ".{a}"]
    forms = [
        "{}",
        " {}",
        "{} m2",
        "{} m3",
        "${}",
        "<{}",
        "({})",
        "{}h 35m",
        "{}h 25m",
        "{} %",
        "x{}",
    ]
    cells = list(
        dict.fromkeys(
            form.format(number.format(a=rng.integers(120), b=rng.integers(100, 999)))
            for form, number in zip(rng.choice(forms, 600), rng.choice(numbers, 600), strict=True)
        )
    )
    for symbol, mark in [("m²", ","), ("min", "."), ("%", "."), (None, None)]:
        whole = NumberText(cells).reading(symbol, mark)
        alone = [NumberText([cell]).reading(symbol, mark) for cell in cells]
        np.testing.assert_array_equal(whole.values, [one.values[0] for one in alone])
        assert whole.strays == {at: one.strays[0] for at, one in enumerate(alone) if one.strays}


@pytest.mark.parametrize("usual", ["{} m²", "{}", "{} km del centro"])
def test_a_remark_after_a_unit_is_stray_text(learned, usual):
    found = learned([*(usual.format(n) for n in range(20, 50)), "90 m2 call Zoraida"])
    assert found.values == [*range(20, 50), None] and found.kinds == ["stray_texts"]


def test_unused_words_after_a_unit_reach_neither_the_model_file_nor_the_report(tmp_path):
    notes = [
        f"{n % 4 + 1} hab llamar a Zoraida {chr(97 + n % 26) * (n // 26 + 2)}" for n in range(60)
    ]
    areas = [*(f"{n} m²" for n in range(59)), "90 m2 Eustaquio"]
    table = pl.DataFrame({"notes": notes, "area": areas})
    trained = frames.train(table, np.arange(60) / 7, cv=2)
    vecinos.save(trained.value, tmp_path / "m.vecinos")
    kept = [
        *vecinos.load(tmp_path / "m.vecinos").notices_,
        *(n.without_cells() for n in trained.notices),
    ]
    assert not re.search("Zoraida|Eustaquio", repr(kept))
    assert "mixed_units" not in [notice.kind for notice in kept]


def test_words_that_many_cells_share_are_named_as_units(learned):
    found = learned([f"USD {n} {'mil' if n % 2 else 'millones'}" for n in range(1, 21)])
    assert "'USD mil' (10), 'USD millones' (10)" in found.said


@pytest.mark.parametrize("form", ["{} €", "${}", "{} €/mes"])
@pytest.mark.parametrize("gap", ".,")
def test_round_sums_of_money_have_thousands(learned, form, gap):
    sums = [189_500, 250_000, 99_990]
    assert learned([form.format(f"{n:,}".replace(",", gap)) for n in sums]).values == sums


def test_money_that_uses_its_third_decimal_keeps_it(learned):
    assert learned(["1.459 €", "2.000 €", "1.530 €"]).values == [1.459, 2, 1.53]
