"""Free text: its n-grams against plain Python, and what each kind of model does with it."""

import re
import zipfile
from collections import Counter

import numpy as np
import oracle
import polars as pl
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import vecinos
from vecinos import workflows
from vecinos.data.embedding import embedding
from vecinos.data.embedding.linear import principal_axes, ridge_slopes
from vecinos.data.embedding.ngrams import Counts, Vocabulary
from vecinos.data.tables.phrases import are_phrases

pytestmark = pytest.mark.usefixtures("quietly")
WORTH = {"piscina": 3, "terraza": 2, "reformado": 1, "interior": -1, "ruinoso": -3}
TEXT = {"notes": "text"}


def nonsense(random, count):
    return ["".join(random.choice(list("bcdfglmnprstaeiou"), 6)) for _ in range(count)]


def listings(rows, seed=0):
    """A price is the area, plus the worth of some words that stand among meaningless ones."""
    random, filler = np.random.default_rng(seed), nonsense(np.random.default_rng(99), 200)
    has = random.random((rows, len(WORTH))) < 0.35
    words = [[*np.array(list(WORTH))[own], *random.choice(filler, 7)] for own in has]
    notes = [" ".join(random.permutation(some)) for some in words]
    area = random.normal(size=rows)
    price = area + has @ list(WORTH.values()) + random.normal(0, 0.3, rows)
    return pl.DataFrame({"area": area, "notes": notes}), price


def kinds(model):
    return [notice.kind for notice in model.notices_]


def saved_document(model, path):
    vecinos.save(model, path)
    return zipfile.ZipFile(path).read("model.json").decode()


def plain_ngrams(text):
    found = Counter()
    for word, count in Counter(text.split()).items():
        runs = [f" {word} "[at : at + n] for n in (3, 4) for at in range(len(word) + 3 - n)]
        for ngram in [(word,), *runs]:
            found[ngram] += 1 + np.log(count)
    return found


def test_the_ngrams_are_those_that_plain_python_counts():
    texts = [*listings(30)[0]["notes"], "a", "no no no", "ab abab"]
    counts, plain = Counts.of(texts), list(map(plain_ngrams, texts))
    found = (counts.words @ counts.ngrams).toarray()
    expected = [[sum(a[key] * b[key] for key in a) for b in plain] for a in plain]
    np.testing.assert_allclose(found @ found.T, expected, rtol=1e-5)


def test_case_accents_and_punctuation_do_not_change_a_word():
    counts = Counts.of(["ÁTICO, Chamberí", "atico , chamberi", "3.5", "3 . 5", "\u0301"])
    found = (counts.words @ counts.ngrams).toarray()
    assert (found[0] == found[1]).all() and (found[2] != found[3]).any() and not found[4].any()


def test_the_hashes_are_those_that_model_files_hold():
    assert Counts.of(["ab"]).hashes.tolist() == [
        169483678467296643,
        2693720890066209793,
        3443741801191391234,
        4399175601036842713,
    ]


def test_axes_and_slopes_against_numpy():
    X, y = listings(120)
    counts = Counts.of(X["notes"].to_list())
    features = Vocabulary.of(counts).features(counts)
    dense, axes = (features.left @ features.right).toarray(), principal_axes(features, 4)
    sizes = np.linalg.svd(dense, compute_uv=False)[:4]
    np.testing.assert_allclose(np.linalg.norm(dense @ axes, axis=0), sizes, rtol=0.02)
    weights = np.random.default_rng(0).integers(3, size=(120, 2)).astype("f")
    slopes = ridge_slopes(features, np.column_stack([y, -y]).astype("f"), weights, 1.0)
    for found, own, sign in zip(slopes.T, weights.T, (1, -1), strict=True):
        dual = np.linalg.solve(own[:, None] * (dense @ dense.T) + np.eye(120), own * sign * y)
        np.testing.assert_allclose(dense @ found, dense @ dense.T @ dual, atol=0.05 * y.std())


@pytest.mark.parametrize("estimator", [vecinos.KNNRegressor, vecinos.AutoKNNRegressor])
def test_a_text_has_the_same_coordinates_in_any_batch(estimator, monkeypatch):
    (X, y), texts = listings(100), listings(40, seed=1)[0]["notes"].to_list()
    learned = estimator(column_types=TEXT).fit(X, y).columns_[1].embedding
    together = learned.coordinates(texts)
    monkeypatch.setattr(embedding, "_LETTERS_PER_BATCH", 1)
    np.testing.assert_array_equal(learned.coordinates(texts), together)


def test_the_search_is_exact_and_the_text_weighs_as_one_column():
    (X, y), (new, _) = listings(300), listings(40, seed=1)
    model = vecinos.KNNRegressor(5, column_types=TEXT).fit(X, y)
    coordinates = model.columns_[1].embedding.coordinates
    known, asked = (coordinates(table["notes"].to_list()).astype(float) for table in (X, new))
    of_text = np.square(asked[:, None] - known).sum(axis=2) / known.var(axis=0, ddof=1).sum()
    of_area = np.subtract.outer(new["area"].to_numpy(), X["area"].to_numpy()) / X["area"].std()
    distances = np.sqrt(of_text + of_area**2)
    np.testing.assert_allclose(model.kneighbors(new)[0], np.sort(distances)[:, :5], rtol=1e-6)
    np.testing.assert_allclose(model.predict(new), oracle.regress(distances, y, 5))


def test_auto_uses_phrases_that_help_and_shows_them_as_one_column(tmp_path):
    (X, y), (new, truth) = listings(400), listings(200, seed=1)
    model = vecinos.AutoKNNRegressor().fit(X, y)
    assert kinds(model) == ["phrases_helped"] and r2_score(truth, model.predict(new)) > 0.85
    assert X["notes"][0] in saved_document(model, tmp_path / "m.vecinos")
    loaded = vecinos.load(tmp_path / "m.vecinos")
    np.testing.assert_array_equal(loaded.predict(new), model.predict(new))
    assert list(loaded.column_weights_) == X.columns
    (row,) = loaded.explain(new[:1])
    assert row.values == new.row(0, named=True)
    assert all(voter.values == X.row(voter.row, named=True) for voter in row.neighbours)


def test_rows_that_differ_only_in_a_useful_text_are_no_copies():
    (X, y), (new, truth) = listings(300), listings(200, seed=1)
    X, new = (table.with_columns(pl.col("area") > 0) for table in (X, new))
    model = vecinos.AutoKNNClassifier().fit(X, y > 0)
    assert kinds(model) == ["phrases_helped"]
    assert roc_auc_score(truth > 0, model.predict_proba(new)[:, 1]) > 0.8


@pytest.mark.parametrize("n_classes", [2, 3])
def test_auto_classifies_by_text(n_classes):
    (X, y), (new, truth) = listings(400), listings(200, seed=1)
    cuts = np.quantile(y, np.arange(1, n_classes) / n_classes)
    model = vecinos.AutoKNNClassifier().fit(X, np.digitize(y, cuts))
    assert roc_auc_score(truth > cuts[-1], model.predict_proba(new)[:, -1]) > 0.93


@pytest.mark.parametrize("estimator", [vecinos.AutoKNNRegressor, vecinos.KNNRegressorCV])
def test_an_unused_text_changes_nothing_and_is_not_saved(estimator, tmp_path):
    X, _ = listings(300)
    y = X["area"].to_numpy() + np.random.default_rng(5).normal(size=300)
    model, without = estimator().fit(X, y), estimator().fit(X[["area"]], y)
    np.testing.assert_allclose(model.predict(X[["area"]]), without.predict(X[["area"]]))
    (notice,) = model.notices_
    assert notice.kind.startswith("phrases_") and notice.remedy == {"column_types": TEXT}
    assert X["notes"][0] not in saved_document(model, tmp_path / "m.vecinos")


def test_a_declared_text_of_no_weight_is_not_saved(tmp_path):
    X, y = listings(60)
    model = vecinos.KNNRegressor(column_types=TEXT, column_weights={"notes": 0}).fit(X, y)
    assert X["notes"][0] not in saved_document(model, tmp_path / "m.vecinos")
    loaded = vecinos.load(tmp_path / "m.vecinos")
    assert not len(loaded.columns_[1].embedding.vocabulary.hashes)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.slow
def test_no_fold_learns_from_a_held_out_target():
    X, y = listings(200)
    folds, options = [(np.arange(150), np.arange(150, 200))], {"column_types": TEXT}
    changed = np.append(y[:150], -y[150:])
    models = [vecinos.AutoKNNRegressor(outer_cv=folds, **options).fit(X, t) for t in (y, changed)]
    first, second = (model.fitted_.cv_result.voted.estimates for model in models)
    np.testing.assert_allclose(first, second)
    shuffled = np.random.default_rng(0).permutation(y)
    model = vecinos.AutoKNNRegressor(outer_cv=5, scoring="r2", **options).fit(X, shuffled)
    assert model.best_score_ < 0.05


@pytest.mark.slow
def test_notes_that_only_tell_the_patient_do_not_flatter_the_score():
    random = np.random.default_rng(0)
    patients, habits = np.repeat(np.arange(60), 6), np.reshape(nonsense(random, 300), (60, 5))
    notes = [" ".join([*habits[at], *nonsense(random, 2)]) for at in patients]
    X = pl.DataFrame({"patient_id": patients, "notes": notes, "age": random.normal(size=360)})
    y = random.normal(size=60)[patients] + random.normal(0, 0.2, 360)
    assert "phrases_did_not_help" in kinds(vecinos.AutoKNNRegressor().fit(X, y))
    model = vecinos.AutoKNNRegressor(column_types=TEXT, outer_cv="auto", scoring="r2").fit(X, y)
    assert model.best_score_ < 0.1 and r2_score(y, model.predict(X)) > 0.9


@pytest.mark.slow
def test_a_text_that_training_has_gets_the_setting_of_known_rows():
    X, y = listings(300)
    y = y + np.random.default_rng(1).normal(0, 2, 300)
    twice = pl.concat([X, X.with_columns(pl.col("area") + 1)])
    model = vecinos.AutoKNNRegressor().fit(twice, np.append(y, y + 1))
    assert model.column_types_["notes"] == "text"
    assert r2_score(y + 0.5, model.predict(X.with_columns(pl.col("area") + 0.5))) > 0.95
    new, truth = listings(200, seed=2)
    assert r2_score(truth, model.predict(new)) > 0.5


@pytest.mark.parametrize("form", ["{:,.0f} €", "${:.2f}", "precio {:_.0f}", "{k:.0f}k"])
def test_a_text_that_quotes_the_target_is_a_leak(form):
    X, y = listings(200)
    y = np.round(y * 20 + 300) * 1000
    quotes = [form.format(price, k=price / 1000).replace("_", ".") for price in y]
    X = X.with_columns(notes=pl.col("notes") + " " + pl.Series(quotes).scatter(range(140), "3"))
    model = vecinos.AutoKNNRegressor().fit(X, y)
    assert kinds(model) == ["phrases_quote_target"] and not model.column_weights_["notes"]
    declared = vecinos.KNNRegressor(column_types=TEXT).fit(X, y)
    assert kinds(declared) == ["quotes_target", "score_without"]
    assert ("leak", None, "notes") in [
        row[:3] for row in vecinos.check_table(X, y).to_frame().rows()
    ]


@pytest.mark.parametrize(("quoting", "is_leak"), [(200, True), (140, False)])
def test_a_text_is_a_leak_only_if_it_nearly_always_names_its_class(quoting, is_leak):
    X, y = listings(200)
    labels = np.where(y > 0, "dear", "cheap")
    X = X.with_columns(pl.col("notes") + " " + pl.Series([*labels[:quoting], *["x"] * 200][:200]))
    assert ("phrases_quote_target" in kinds(vecinos.AutoKNNClassifier().fit(X, labels))) == is_leak


def test_messages_and_their_labels_make_a_model():
    (X, _), (new, _) = listings(300), listings(100, seed=1)
    y, truth = (table["notes"].str.contains("piscina") for table in (X, new))
    model = vecinos.KNNClassifierCV().fit(X[["notes"]], y)
    assert kinds(model)[0] == "only_text"
    assert roc_auc_score(truth, model.predict_proba(new)[:, 1]) > 0.85


def test_addresses_are_matched_however_they_are_abbreviated(tmp_path):
    random = np.random.default_rng(0)
    streets = random.choice(["Oak", "Maple", "Cedar", "Park", "Lake", "Hill", "Church"], 200)
    short = [f"{n} {name} St" for n, name in zip(random.permutation(900), streets, strict=False)]
    pl.DataFrame({"address": short}).write_csv(tmp_path / "a.csv")
    pl.DataFrame({"address": [f"{one}reet" for one in short]}).write_csv(tmp_path / "b.csv")
    workflows.neighbors(*(tmp_path / f"{name}.csv" for name in "abc"), n_neighbors=1)
    assert (pl.read_csv(tmp_path / "c.csv")["neighbor"] == np.arange(1, 201)).mean() >= 0.98


def test_the_imputer_finds_donors_by_their_text_and_leaves_a_blank_text():
    X, _ = listings(300)
    truth = X["notes"].str.contains("piscina").cast(float)
    X = pl.DataFrame(
        {"notes": X["notes"].scatter(299, None), "pool": truth.clone().scatter(range(40), None)}
    )
    X = X.with_columns(pl.col("pool") * 2.5)
    filled = vecinos.KNNImputer(column_types=TEXT).fit_transform(X)
    assert roc_auc_score(truth[:40], filled["pool"][:40]) > 0.8 and filled["notes"].equals(
        X["notes"]
    )


def test_a_blank_text_is_not_near_to_every_text():
    (X, y), (new, _) = listings(300), listings(50, seed=1)
    X = pl.DataFrame({"notes": X["notes"].scatter(range(30), "  ")})
    assert vecinos.KNNRegressor().fit(X, y).kneighbors(new)[1].min() >= 30


def test_rows_of_training_are_recognised_by_evaluate():
    X, y = listings(200)
    found = vecinos.AutoKNNRegressor().fit(X, y).evaluate(X, y)
    assert found.n_training_rows == 200


SURNAMES = ["Okafor", "Lindqvist", "Tanaka", "Moreau", "Kowalski", "Haddad", "Quispe", "Novak"]
PAIRS = [f"{first} {last}" for first in SURNAMES for last in SURNAMES]


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("product_name", PAIRS, True),
        ("name", PAIRS, False),
        ("Nombre del cliente", PAIRS, False),
        ("name", [f"{one} 1.{at % 9} TDI" for at, one in enumerate(PAIRS)], True),
        (
            "who",
            [f"{first} {last}" for first in ("José", "Mary", "Wei") for last in SURNAMES],
            False,
        ),
        ("who", [f"{one} <{one.split()[0]}@example.com>" for one in PAIRS], False),
        ("info", [f"{one} +34 600 12 34 {at + 10}" for at, one in enumerate(PAIRS)], False),
        ("order_id", PAIRS, False),
        ("Nombre del inquilino", PAIRS, False),
        ("created_by", PAIRS, False),
        ("assigned_to", PAIRS, False),
        ("nombre", [f"Sra. María de los Ángeles {one}" for one in PAIRS], False),
        ("nombre", [f"Ana {one} ({at}Z)" for at, one in enumerate(PAIRS)], False),
        ("client_address", [f"Calle Juan {one} {at}" for at, one in enumerate(PAIRS)], True),
        ("shop", [f"Tienda {at}" for at in range(60)], False),
        ("address", [f"{at} {one}" for at, one in enumerate(PAIRS)], True),
        (
            "email",
            [f"Dear Mary, please write to a@example.com about {one} soon" for one in PAIRS],
            True,
        ),
    ],
)
def test_what_is_taken_for_text_unasked(name, cells, expected):
    assert are_phrases(name, cells) == expected


def test_a_text_that_the_model_file_dropped_is_no_column_of_its_tables(tmp_path):
    X, y = listings(50)
    model = vecinos.KNNRegressor(column_types=TEXT, column_weights={"notes": 0}).fit(X, y)
    vecinos.save(model, tmp_path / "m.vecinos")
    assert "notes" in model.explain_table(X[:1]).columns
    assert "notes" not in vecinos.load(tmp_path / "m.vecinos").explain_table(X[:1]).columns


def test_a_printed_explanation_cuts_a_long_text_short():
    X, y = listings(50)
    X = X.with_columns(pl.col("notes") + " and more" * 40)
    found = vecinos.KNNRegressor(column_types=TEXT).fit(X, y).explain(X[:1])
    assert X["notes"][0][:67] + "..." in str(found) and found[0].values["notes"] == X["notes"][0]


def test_bad_text_gets_one_clear_message():
    X, y = listings(100)
    model = vecinos.KNNRegressor(column_types=TEXT).fit(X, y)
    long = X.with_columns(X["notes"].scatter(3, "piscina " * 2**17))
    message = re.escape("holds a text of 1,048,576 characters in row 3")
    for use in (model.predict, lambda table: vecinos.AutoKNNRegressor().fit(table, y)):
        with pytest.raises(vecinos.VecinosError, match=message):
            use(long)
    with pytest.raises(vecinos.VecinosError, match="cannot be text: it is blank in every row"):
        model.fit(X.with_columns(notes=pl.lit("")), y)
