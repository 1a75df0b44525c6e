"""Labels that differ in an accent, and columns that never varied."""

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos import workflows
from vecinos.workflows import frames

pytestmark = pytest.mark.usefixtures("quietly")
PLACES = ["Chamberí", "Chamberí", "chamberi", "Peña", "Pena", "té", "te"]


@pytest.fixture
def places(tmp_path):
    table = pl.DataFrame(dict.fromkeys(("place", "client_id", "y"), PLACES * 2))
    table.write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


def test_accents_are_merged_but_not_in_a_target_or_an_identifier(places):
    schema = workflows.train(places, "y", cv=2).model.schema
    assert schema.columns[0].levels == ("Chamberí", "Pena", "Peña", "te", "té")
    assert set(schema.columns[1].levels) == set(schema.y.labels) == set(PLACES)


def test_check_names_them(places, cli):
    said = " ".join(cli("check", places, "-t", "y").err.split())
    assert "'place': merged spellings that differ only in accents" in said
    assert "'chamberi' as 'Chamberí'" in said and "'y':" not in said


def test_a_frames_predictors_are_merged_as_a_files_are(learned):
    found = learned([*PLACES, "CHAMBERÍ", "Peña "])
    assert found.values == [*["Chamberí"] * 3, "Peña", "Pena", "té", "te", "Chamberí", "Peña"]
    assert "'chamberi'" in found.said and "'Peña'" not in found.said


def test_fit_merges_neither_the_target_nor_an_identifier(frame):
    X = frame(dict.fromkeys(("place", "client_id"), PLACES * 2))
    model = vecinos.KNNClassifier(1).fit(X, PLACES * 2)
    assert [len(column.levels) for column in model.columns_] == [5, 6]
    assert model.classes_.tolist() == sorted(set(PLACES))


def test_read_table_keeps_accents_since_any_column_may_be_the_target(places):
    assert vecinos.read_table(places)["y"].to_list() == PLACES * 2


def test_a_column_declared_nominal_keeps_them_apart(places):
    types = {"place": "nominal"}
    declared = vecinos.NearestNeighbors(column_types=types).fit({"place": PLACES})
    as_read = vecinos.NearestNeighbors().fit(vecinos.read_table(places, column_types=types))
    assert declared.columns_[0].levels == as_read.columns_[0].levels == tuple(sorted(set(PLACES)))


def test_an_apostrophe_is_the_same_however_it_is_typed(learned):
    found = learned(["O'Higgins", "O'Higgins", "O\u2019Higgins", "Maule"])
    assert found.values == [*["O'Higgins"] * 3, "Maule"]
    assert found.query(["O\u00b4Higgins"])[0] == ["O'Higgins"]


def test_a_new_label_matches_despite_its_accents(learned):
    found = learned(["Chamberí", "Peña", "Lugo"])
    assert found.query(["CHAMBERI", "Lúgo", "Pena"])[0] == ["Chamberí", "Lugo", None]


def test_a_class_that_differs_in_an_accent_is_another():
    X = pl.DataFrame({"x": [0.5, 1.5]})
    model = vecinos.KNNClassifier(1).fit(X, ["papá", "mamá"])
    assert model.score(X, ["papa", "MAMÁ"]) == 0.5


@pytest.mark.parametrize("auto", [False, True])
@pytest.mark.parametrize("constant", ["ok_2024", 7.5])
def test_a_query_may_lack_a_column_that_never_varied(constant, auto, tmp_path):
    x = np.random.default_rng(0).uniform(size=60)
    table = pl.DataFrame({"x": x, "checked": [constant] * 60})
    model = frames.train(table, 3 * x, auto=auto, cv=3).value
    whole = frames.predict(model, table[:9], coverage=0.8)
    for queries in (table[:9, :1], table[:9, :1].to_pandas(), table[:9, :1].to_dicts()):
        found = frames.predict(model, queries, coverage=0.8)
        assert found.value.equals(whole.value) and found.notices == whole.notices
    vecinos.save(model, tmp_path / "m.vecinos")
    table[:9, :1].write_csv(tmp_path / "new.csv")
    workflows.predict(tmp_path / "m.vecinos", tmp_path / "new.csv", tmp_path / "out.csv")
    assert pl.read_csv(tmp_path / "out.csv")["prediction"].equals(whole.value["prediction"])
    with pytest.raises(vecinos.VecinosError, match="lacks column 'x'"):
        frames.predict(model, table[:9, 1:])
