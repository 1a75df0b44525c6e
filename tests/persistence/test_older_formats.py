"""Beside each fixture is what the release that wrote it answered. Neither is ever written again."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone

import vecinos
from vecinos.auto.learning import learn

pytestmark = pytest.mark.usefixtures("quietly")
FIXTURES = Path(__file__).parent / "fixtures"
MODELS = sorted(path for path in FIXTURES.iterdir() if path.suffix != ".json")
# Format 1 gave every interval one width. These models' intervals are now sized as a new model's.
RESIZED = ["v1-auto", "v1-plain-weighted", "v1-regressor"]


@pytest.fixture(scope="module")
def table(penguins_path):
    return vecinos.read_table(penguins_path)


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_text())


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.name)
def test_a_file_of_every_released_format_opens_whole(path, table, tmp_path):
    storage = vecinos.dask if path.is_dir() else vecinos
    expected, old = recorded(path.stem), storage.load(path)
    storage.save(old, tmp_path / "again")
    for model in (old, storage.load(tmp_path / "again")):
        found = model.predict_table(table[1::40], coverage=0.9).to_dict(as_series=False)
        assert found.keys() == expected["predictions"].keys()
        for name, cells in expected["predictions"].items():
            if path.stem not in RESIZED or name not in ("lower", "upper"):
                is_text = isinstance(cells[0], str)
                assert found[name] == (cells if is_text else pytest.approx(cells, rel=1e-9))
        assert model.column_types_ == expected["columns"]
        best_score = pytest.approx(expected["best_score"] or 0, rel=1e-12)
        assert getattr(model, "best_score_", 0) == best_score
        assert getattr(model, "best_params_", None) == expected["best_params"]


@pytest.mark.parametrize("name", RESIZED)
def test_format_1_intervals_cover_new_rows_at_about_their_former_width(name, table):
    new = table.filter(np.arange(len(table)) % 3 > 0).drop_nulls("body_mass_g")
    found = vecinos.load(FIXTURES / f"{name}.vecinos").predict_table(new, coverage=0.9)
    assert (new["body_mass_g"] - found["lower"]).is_between(
        0, found["upper"] - found["lower"]
    ).mean() > 0.85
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
    assert again.best_params == model.best_params
