"""Labels match by one rule in files, frames and dicts, in training and afterwards."""

import unicodedata
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import vecinos
from vecinos import KNNClassifier, KNNRegressor, VecinosError, VecinosWarning

EXAMPLES = Path(__file__).parents[2] / "examples"
RESPELLINGS = {
    "upper": str.upper,
    "lower": str.lower,
    "padded": lambda word: f" {word}  ",
    "no-break": lambda word: word.replace(" ", "\u00a0") + "\u200b",
    "decomposed": lambda word: unicodedata.normalize("NFD", word),
}
TOWNS = ["San José", "Cádiz", "León Norte"]
respelled = pytest.mark.parametrize("respell", RESPELLINGS.values(), ids=RESPELLINGS)
pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")


def with_notices(job):
    with warnings.catch_warnings(record=True, action="always") as caught:
        return job(), sorted(str(warning.message) for warning in caught)


@pytest.mark.usefixtures("quietly")
def test_a_house_has_one_price_in_a_dict_and_in_a_file(cli):
    assert cli("train", EXAMPLES / "sales.csv", "-t", "price", "-o", "m.vecinos").status == 0
    model, house = vecinos.load("m.vecinos"), vecinos.read_table(EXAMPLES / "houses.csv")[:1]
    (town,) = [c.name for c in model.columns_ if "Cedar Bay" in c.levels]
    house = house.with_columns(pl.lit("CEDAR BAY").alias(town))
    house.write_csv("house.csv")
    assert cli("predict", "m.vecinos", "house.csv", "-o", "price.parquet").status == 0
    price = pl.read_parquet("price.parquet")["prediction"].to_list()
    row = house.row(0, named=True)
    assert model.predict(row).tolist() == model.predict(row | {town: "Cedar Bay"}).tolist() == price


@respelled
@pytest.mark.parametrize("declared", [None, "nominal", TOWNS])
def test_a_query_matches_its_level(frame, respell, declared):
    types = declared and {"town": declared}
    model = KNNRegressor(1, column_types=types).fit(frame({"town": TOWNS}), [1, 2, 3])
    towns = list(map(respell, TOWNS))
    assert model.predict(frame({"town": towns})).tolist() == [1, 2, 3]
    assert model.predict([{"town": town} for town in towns]).tolist() == [1, 2, 3]


@respelled
def test_a_same_column_matches_its_level(respell):
    model = KNNRegressor(1, same="town").fit({"town": TOWNS, "x": [2.5, 5, 9]}, [1, 2, 3])
    assert model.predict({"town": respell("San José"), "x": 9}).tolist() == [1]


@respelled
@pytest.mark.usefixtures("quietly")
def test_the_target_of_evaluate_matches_its_class(respell):
    model = KNNClassifier(1).fit([[2], [5], [9]], TOWNS)
    evaluation = model.evaluate([[2.1], [5.1], [9.1]], list(map(respell, TOWNS)))
    assert evaluation.scores["accuracy"] == 1 and evaluation.labels == sorted(TOWNS)


def test_an_exact_match_wins_and_an_ambiguous_label_matches_nothing():
    model = KNNRegressor(1, column_types={"x": "nominal"})
    model.fit({"x": ["Lugo", "LUGO", "AA", "Aa"]}, [1, 2, 3, 4])
    assert model.predict({"x": ["Lugo", "LUGO", "LUGO ", "Aa"]}).tolist() == [1, 2, 2, 4]
    with pytest.warns(VecinosWarning, match="2 cells hold a category never seen"):
        model.predict({"x": ["lugo", "aa"]})


def test_a_code_matches_without_its_leading_zeros():
    model = KNNRegressor(1).fit({"zip": ["08001", "28001"]}, [1, 2])
    assert model.predict({"zip": [8001, 28001]}).tolist() == [1, 2]


def test_a_label_with_one_spelling_comes_back_as_given():
    y = [" low", " high", " low"]
    assert KNNClassifier(1).fit([[2], [5], [9]], y).predict([[2], [5], [9]]).tolist() == y


@pytest.mark.parametrize("y", [["Lugo", "LUGO", "Lugo"], pl.Series("to", ["Lugo", "LUGO", "Lugo"])])
def test_the_advice_keeps_a_targets_spellings_apart(y):
    name, X = getattr(y, "name", "y"), [[2], [5], [9]]
    with pytest.warns(VecinosWarning, match=f"'{name}': 'nominal'"):
        assert len(KNNClassifier(1).fit([*X, [7]], pl.Series(name, [*y, "Vigo"])).classes_) == 2
    with pytest.raises(VecinosError, match="only one class"):
        KNNClassifier(1).fit(X, y)
    assert len(KNNClassifier(1, column_types={name: "nominal"}).fit(X, y).classes_) == 2


@pytest.mark.usefixtures("quietly")
def test_spellings_of_a_subject_are_one_subject_under_same():
    names = [f"Patient {n}" for n in range(40)]
    table = {"patient_id": [*names, *map(str.upper, names)], "x": np.arange(80) / 2}
    model = KNNRegressor(2, same="patient_id").fit(table, np.arange(80))
    assert model.predict({"patient_id": "patient 3", "x": 0}).tolist() == [(3 + 43) / 2]


@pytest.mark.parametrize("seed", range(6))
def test_an_untidy_frame_trains_as_its_file_does(tmp_path, seed):
    random, rows = np.random.default_rng(seed), 90

    def untidy(words):
        spellings = random.choice([str, str, str, *RESPELLINGS.values()], rows)
        return [f(word) for f, word in zip(spellings, random.choice(words, rows), strict=True)]

    columns = {
        "town": untidy(TOWNS),
        "kept": untidy(["Norte", "Oeste"]),
        "size": untidy(["Small", "Large"]),
        "gene": untidy(["AA", "Aa"]),
        "owns": untidy(["Sí", "No"]),
        "x": random.normal(size=rows).round(3).tolist(),
        "y": untidy(["Alto", "Bajo"]),
    }
    types = {"kept": "nominal", "size": ["Small", "Large"]}
    table = [pd.DataFrame, pl.DataFrame][seed % 2](columns)
    pl.DataFrame(columns).write_csv(path := tmp_path / "table.csv")

    def fit(table):
        X = table[[name for name in columns if name != "y"]]
        return KNNClassifier(column_types=types).fit(X, table["y"])

    ours, our_notices = with_notices(lambda: fit(table))
    theirs, their_notices = with_notices(lambda: fit(vecinos.read_table(path, column_types=types)))
    assert our_notices == their_notices and len(our_notices) >= 3
    assert ours.columns_ == theirs.columns_ and list(ours.classes_) == list(theirs.classes_)
    read = vecinos.read_table(path, like=theirs)
    np.testing.assert_array_equal(ours.predict_proba(table), theirs.predict_proba(read))
