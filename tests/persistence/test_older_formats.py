"""Beside each fixture is what the release that wrote it answered. Neither is ever written again."""

import json
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.model_selection import KFold, ShuffleSplit

import vecinos
from vecinos.auto.learning import learn

pytestmark = pytest.mark.usefixtures("quietly")
FIXTURES = Path(__file__).parent / "fixtures"
MODELS = sorted(path for path in FIXTURES.iterdir() if path.suffix != ".json")
# Format 1 gave every interval one width. These models' intervals are now sized as a new model's.
RESIZED = ["v1-auto", "v1-plain-weighted", "v1-regressor"]
# These averaged the votes of four distances, and now vote under the one that those lay around.
POOLED = ["v1-auto", "v1-auto-weighted", "v2-auto-classes"]


@pytest.fixture(scope="module")
def table(penguins_path):
    return vecinos.read_table(penguins_path)


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_text(encoding="utf-8"))


def queries_for(model, expected, penguins, folder):
    if "queries" not in expected:
        return penguins[1::40]
    (folder / "queries.csv").write_text("\n".join(expected["queries"]), encoding="utf-8")
    return vecinos.read_table(folder / "queries.csv", like=model)


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_a_file_of_every_released_format_opens_whole(path, table, tmp_path):
    storage = vecinos.dask if path.is_dir() else vecinos
    expected, old = recorded(path.stem), storage.load(path)
    storage.save(old, tmp_path / "again")
    for model in (old, storage.load(tmp_path / "again")):
        queries = queries_for(model, expected, table, tmp_path)
        found = model.predict_table(queries, coverage=0.9).to_dict(as_series=False)
        assert found.keys() == expected["predictions"].keys()
        for name, cells in expected["predictions"].items():
            is_text = isinstance(cells[0], str)
            if path.stem in POOLED and is_text:
                # A set lists its likeliest class first, and that order may change too.
                new, known = ([set(c.split(" | ")) for c in one] for one in (found[name], cells))
                assert np.mean(np.equal(new, known)) > 0.7
            elif path.stem not in RESIZED or name not in ("lower", "upper"):
                close = {"rel": 0.03, "abs": 0.15} if path.stem in POOLED else {"rel": 1e-9}
                assert found[name] == (cells if is_text else pytest.approx(cells, **close))
        assert model.column_types_ == expected["columns"]
        best_score = pytest.approx(expected["best_score"] or 0, rel=1e-12)
        assert getattr(model, "best_score_", 0) == best_score
        assert getattr(model, "best_params_", None) == expected["best_params"]


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("v3-*.vecinos")), ids=lambda path: path.name)
def test_format_3_keeps_its_rows_its_notices_and_its_assessment(path, table, tmp_path):
    model, expected = vecinos.load(path), recorded(path.stem)
    found = model.neighbors_table(queries_for(model, expected, table, tmp_path), 2)
    assert json.loads(found.write_json()) == [pytest.approx(row) for row in expected["neighbors"]]
    assert [notice.kind for notice in model.notices_] == expected["notices"]
    assert getattr(model, "test_score_", None) == expected["test_score"]
    assert [line["model"] for line in getattr(model, "comparison_", [])] == expected["comparison"]


@pytest.mark.parametrize("name", RESIZED)
def test_format_1_intervals_cover_new_rows_at_about_their_former_width(name, table):
    new = table.filter(np.arange(len(table)) % 3 > 0).drop_nulls("body_mass_g")
    found = vecinos.load(FIXTURES / f"{name}.vecinos").predict_table(new, coverage=0.9)
    covered = (found["lower"] <= new["body_mass_g"]) & (new["body_mass_g"] <= found["upper"])
    # Chance enters through both the 114 rows that size the intervals and the rows that test them.
    standard_error = np.sqrt(0.9 * 0.1 * (1 / 114 + 1 / len(new)))
    assert covered.mean() > 0.9 - 2 * standard_error
    former = recorded(name)["predictions"]
    width = former["upper"][0] - former["lower"][0]
    assert (found["upper"] - found["lower"]).mean() == pytest.approx(width, rel=0.1)


@pytest.mark.parametrize("name", ["v1-plain-weighted", "v1-regressor"])
def test_format_1_intervals_are_those_of_a_new_model_on_the_same_rows(name, table):
    old = vecinos.load(FIXTURES / f"{name}.vecinos")
    dataset, result = old.fitted_.data.parts[0], old.fitted_.cv_result
    rows, new = table[::3][dataset.row_numbers], clone(old)
    if result:
        new.set_params(
            n_neighbors=[old.best_params_["n_neighbors"]], cv=result.folds, n_repeats=None
        )
    new.fit(rows.select(old.feature_names_in_), rows["body_mass_g"], dataset.sample_weight)
    if result:  # Format 1 saved its held-out predictions without the rows' weights.
        result = new.fitted_.cv_result
        result = replace(result, held_out=replace(result.held_out, weights=None))
        new = type(new).from_fitted(replace(new.fitted_, cv_result=result))
    assert_frame_equal(
        old.predict_table(table, coverage=0.9), new.predict_table(table, coverage=0.9), rel_tol=1e-9
    )


def test_the_folds_of_a_format_1_auto_regressor_learn_a_vote_as_it_did():
    """Kriging's smaller errors would make its intervals too narrow."""
    model = vecinos.load(FIXTURES / "v1-auto.vecinos").fitted_
    again, _ = learn(model.options, model.parameters, model.index.dataset, 1)
    assert again.best_params["weights"] == model.best_params["weights"] != "kriging"


@pytest.mark.parametrize("name", POOLED)
def test_a_pooled_model_keeps_its_trend_and_its_k_nearest_rows_vote(name, table):
    model, queries = vecinos.load(FIXTURES / f"{name}.vecinos"), table[1::40]
    rows, nearest = model.explain(queries), model.kneighbors(queries)[0]
    for row, distances in zip(rows, nearest, strict=True):
        found = sorted(voter.distance for voter in row.neighbours)
        assert found[: len(distances)] == pytest.approx(distances)
        assert found[-1] == pytest.approx(distances[-1], rel=1e-3)
    is_moved = any(np.any(row.parts["adjustment"]) for row in rows)
    assert is_moved == (recorded(name)["best_params"]["adjustment"] > 0)


def as_format_2(model, path, sentence=None):
    """Save a model with the keys that format 2 had, and load it."""
    vecinos.save(model, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(members["model.json"]) | {"format_version": 2}
    old = document["model"]
    del old["notices"], document["rows"]["row_ids"]
    old["parameters"]["plain_calibration"] = False
    for column in old["columns"]:
        column["wild"] = column.pop("outliers")
    if old["validation"]:
        resampling = old["validation"]["resampling"]
        resampling["forward"] = resampling.pop("scheme")["method"] == "forward"
        resampling["description"] = sentence
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(document)}).items():
            archive.writestr(name, content)
    return vecinos.load(path)


random = np.random.default_rng(0)
X = pl.DataFrame(random.normal(size=(120, 2)))
y = X[:, 0] + random.normal(size=120)
GROUPS, TIME = {"groups": np.arange(120) // 6}, {"time": np.arange(120)}
SUBJECTS = X.with_columns(patient_id=pl.Series([f"p{row // 4}" for row in range(120)]))
COPIES = np.arange(120) % 80


@pytest.mark.parametrize(
    ("sentence", "options", "table", "extra"),
    [
        ("stratified 10-fold cross-validation, repeated 5 times", {}, X, {}),
        ("grouped 3-fold cross-validation", {"cv": 3}, X, GROUPS),
        ("grouped 3-fold cross-validation, by patient_id", {"cv": 3}, SUBJECTS, {}),
        ("stratified 3-fold cross-validation, with copies together", {"cv": 3}, COPIES, {}),
        ("stratified hold-out of 12.5%, repeated 2 times", {"cv": 0.125, "n_repeats": 2}, X, {}),
        ("grouped hold-out of 29%", {"cv": 0.29}, X, GROUPS),
        ("bootstrap, 25 resamples", {"cv": "bootstrap"}, X, {}),
        ("bootstrap of groups, 1 resample", {"cv": "bootstrap", "n_repeats": 1}, X, GROUPS),
        ("leave-one-out", {"cv": "loo"}, X, {}),
        ("leave-one-out, by patient_id", {"cv": "loo"}, SUBJECTS, {}),
        ("leave-one-out, with copies together", {"cv": "loo"}, COPIES, {}),
        ("leave-one-group-out", {"cv": "loo"}, X, GROUPS),
        ("5 folds forward in time", {}, X, TIME),
        ("1 grouped fold forward in time", {"cv": 0.2}, X, TIME | GROUPS),
        ("1 fold by ShuffleSplit", {"cv": ShuffleSplit(1, random_state=0)}, X, {}),
        ("2 folds as given", {"cv": list(KFold(2).split(X))}, X, {}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_sentence_of_format_2_is_read_as_its_scheme(sentence, options, table, extra, tmp_path):
    rows, target = (X[COPIES], y[COPIES]) if table is COPIES else (table, y)
    model = vecinos.KNNRegressorCV([3], **options).fit(rows, target, **extra)
    resampling = model.fitted_.cv_result.resampling
    assert str(resampling.scheme) == sentence
    assert as_format_2(model, tmp_path / "m", sentence).fitted_.cv_result.resampling == resampling
    with vecinos.using_language("es"):
        assert str(resampling.scheme) == sentence != resampling.scheme.described()


@pytest.mark.parametrize(
    "sentence",
    ["5 folds forward in time, by sold, or\nnot", "bootstrap, 1,001 resamples", "by {lot}"],
)
def test_an_odd_or_unknown_sentence_loads_and_is_printed_as_it_was(sentence, tmp_path):
    loaded = as_format_2(vecinos.KNNRegressorCV([3], cv=2).fit(X, y), tmp_path / "m", sentence)
    vecinos.save(loaded, tmp_path / "again")
    assert str(vecinos.load(tmp_path / "again").fitted_.cv_result.resampling.scheme) == sentence
    assert sentence.partition("\n")[0] in str(loaded.summary())


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)])
def test_an_older_model_gets_the_notices_of_its_table_without_a_warning(cv, tmp_path, notices):
    untidy = SUBJECTS.with_columns(
        size=pl.Series([1e7, *X[1:, 1]]),
        age=pl.Series([-999 if row % 15 == 0 else 20 + row % 50 for row in range(120)]),
        garage=pl.Series(["x" if row % 3 else None for row in range(120)]),
        empty=None,
        leak=2 * y,
        row_no=pl.Series(range(120)),
    )
    model = vecinos.KNNRegressorCV([3], cv=cv).fit(untidy, y)
    sentence = str(model.fitted_.cv_result.resampling.scheme)
    derived = as_format_2(model, tmp_path / "m", sentence).fitted_.notices
    assert derived == model.fitted_.notices
    kinds = {"identifier", "missing_code", "outliers", "leak", "empty_column", "blank_means_absent"}
    assert {notice.kind for notice in derived} > kinds
    assert not notices(vecinos.load, tmp_path / "m")


@pytest.mark.parametrize(("name", "step"), [("v1-auto", 3), ("v2-regressor", 2), ("v2-kriging", 2)])
def test_an_older_model_covers_new_rows_with_blanks(name, step, table):
    new = table.filter(np.arange(len(table)) % step > 0).drop_nulls(["body_mass_g", "sex"])
    blanks = [pl.lit(None).alias(column) for column in ("flipper_length_mm", "species", "sex")]
    model, mass = vecinos.load(FIXTURES / f"{name}.vecinos"), new["body_mass_g"].to_numpy()
    low, high = model.predict_interval(new.with_columns(blanks)).T
    # Every second penguin is nearly always a female, so new rows are weighted to training's mix.
    weights = [
        (table[::step]["sex"] == sex).sum() / (new["sex"] == sex).sum() for sex in new["sex"]
    ]
    effective_rows = np.sum(weights) ** 2 / np.square(weights).sum()
    standard_error = np.sqrt(0.9 * 0.1 * (step / len(table) + 1 / effective_rows))
    assert np.average((low <= mass) & (mass <= high), weights=weights) > 0.9 - 2 * standard_error


@pytest.mark.parametrize("name", ["v1-auto", "v1-auto-weighted", "v2-auto-classes"])
def test_an_older_vote_keeps_its_distance(name):
    assert vecinos.load(FIXTURES / f"{name}.vecinos").fitted_.learned.blank_cost == 0
