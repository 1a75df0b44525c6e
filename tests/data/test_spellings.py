"""Labels match by one rule in files, frames and dicts."""

import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GroupKFold

import vecinos
from vecinos import KNNClassifier, KNNRegressor, VecinosWarning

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


def test_fit_keeps_a_frames_labels_and_groups_as_scikit_learn_expects():
    y, ids = ["good", "Good", "n", "N", "a", "a "] * 4, ["aXbQ", "AxBq", "siteA", "SITEA"] * 6
    X = {"x": np.arange(24) / 2, "code": ids}
    model = vecinos.KNNClassifierCV(1, cv=GroupKFold(4)).fit(X, y, groups=ids)
    assert model.classes_.tolist() == np.unique(y).tolist()
    assert model.predict(X).tolist() == y and len(model.columns_[1].levels) == 4


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.usefixtures("quietly")
def test_untidy_queries_are_predicted_alike_from_a_frame_and_from_a_file(tmp_path, seed):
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
    pl.DataFrame(columns).write_csv(path := tmp_path / "table.csv")
    table = vecinos.read_table(path, column_types=types)
    model = KNNClassifier(column_types=types).fit(table.drop("y"), table["y"])
    from_file = model.predict_proba(vecinos.read_table(path, like=model))
    frame = [pd.DataFrame, pl.DataFrame][seed % 2](columns)
    np.testing.assert_array_equal(model.predict_proba(frame), from_file)
