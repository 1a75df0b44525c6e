"""What `add_rows` and `remove_rows` accept, say and refuse."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from doubtful_tables import hires

import vecinos
from vecinos import VecinosError
from vecinos.model.row_frames import training_frame

pytestmark = pytest.mark.usefixtures("quietly")
FIXTURES = sorted((Path(__file__).parents[1] / "persistence" / "fixtures").rglob("*.vecinos"))


def sales(rows, start=0, shift=0.0):
    random = np.random.default_rng(start)
    x, z = random.normal(size=(2, rows))
    X = pl.DataFrame({"id": [f"H{at:04}" for at in range(start, start + rows)], "x": x, "z": z})
    return X, 3 * x + random.normal(shift, 1, rows)


def kinds(model):
    return [notice.kind for notice in model.update_.notices]


def reloaded(model, folder):
    vecinos.save(model, folder / "model")
    return vecinos.load(folder / "model")


@pytest.fixture
def model():
    return vecinos.KNNRegressorCV([5, 9], cv=3).fit(*sales(200))


def refuses(model, message, method, *arguments, **options):
    before = model.fitted_
    with pytest.raises(VecinosError, match=message):
        getattr(model, method)(*arguments, **options)
    assert model.fitted_ is before


def test_new_rows_are_scored_before_they_are_added(model):
    X, y = sales(30, 200)
    expected = abs(model.predict(X) - y).mean()
    assert model.add_rows(X, y) is model
    assert model.update_.evaluation.scores["mae"] == pytest.approx(expected)
    assert model.update_.added.tolist() == list(range(200, 230)) and model.n_samples_fit_ == 230
    assert "30 new rows, predicted before" in str(model.update_) and kinds(model) == []


@pytest.mark.parametrize(
    "make",
    [
        vecinos.KNNRegressor,
        lambda: vecinos.KNNRegressorCV([9], cv=5, n_repeats=1),
        pytest.param(vecinos.AutoKNNRegressor, marks=pytest.mark.slow),
    ],
)
def test_drift_is_told_from_chance(make):
    fitted = make().fit(*sales(400)).fitted_

    def drifts(seed, shift):
        model = type(make()).from_fitted(fitted).add_rows(*sales(40, 1000 + seed, shift))
        assert ("drifted" in kinds(model)) == model.update_.needs_training
        return model.update_.has_drifted

    assert not any(drifts(seed, 0) for seed in range(15))
    assert all(drifts(seed, 2.5) for seed in range(5))


def test_changes_add_up_until_it_is_time_to_train_again(model, tmp_path):
    model.add_rows(*sales(30, 200)).remove_rows(sales(20)[0]["id"])
    assert (model.update_.changed, kinds(model)) == (0.25, [])
    model = reloaded(model, tmp_path).remove_rows("H0100")
    assert kinds(model) == ["much_changed"] and "call fit again" in str(model.update_.notices[0])
    assert kinds(model.remove_rows("H0200")) == []


def test_row_numbers_are_never_moved_or_used_again():
    model = vecinos.KNNRegressor(1).fit([[0.5], [10.5], [20.5], [30.5]], [0, None, 2, 3])
    model.remove_rows(0).add_rows([[40.5], [45.5], [50.5]], [4, None, 5]).remove_rows([6])
    model.add_rows([[60.5]], [6])
    assert model.kneighbors([[20], [30], [40], [60]], return_distance=False).tolist() == [
        [2], [3], [4], [7]
    ]  # fmt: skip
    assert model.kneighbors(return_distance=False)[:, 0].tolist() == [-1, -1, 3, 2, 3, -1, -1, 4]
    refuses(model, "row 0 was removed before", "remove_rows", [2, 0])
    refuses(model, "there is no row -1: .* from 0 to 7", "remove_rows", [-1])
    refuses(model, "'H1' is no row number, and the model has no identifier", "remove_rows", "H1")
    refuses(model, "not as True", "remove_rows", np.array([True, False]))


def test_a_model_without_a_target_takes_rows_of_any_storage_type(tmp_path):
    model = vecinos.NearestNeighbors(1, scale=None).fit(
        np.arange(40, dtype=np.uint8).reshape(-1, 2)
    )
    model = reloaded(model.add_rows([[-0.1, 1e6]]).remove_rows(3), tmp_path)
    distances, rows = model.kneighbors([[-0.1, 1e6], [6, 7.5]])
    assert rows.tolist() == [[20], [4]] and distances[0, 0] == 0


def test_a_pandas_index_names_the_rows_of_a_model_without_an_identifier(tmp_path):
    table = pd.DataFrame({"x": np.arange(9) + 0.5}, index=[f"ana{at}" for at in range(9)])
    model = vecinos.KNNRegressor(1).fit(table[:6], range(6)).add_rows(table[6:], [6, 7, 8])
    model = reloaded(model.remove_rows(["ana2", "ana7"]), tmp_path)
    assert b"ana2" not in (tmp_path / "model").read_bytes()
    assert model.neighbors_table(table[8:])["neighbor"].to_list() == ["ana8"]
    refuses(model, "no training row has the index label 2", "remove_rows", 2)
    model.add_rows(table[:1] + 100, [9])
    assert "labels_in_use" in kinds(model)
    assert model.neighbors_table(table[:1] + 100)["neighbor"].to_list() == ["9"]


def test_labels_that_are_numbers_are_not_taken_for_positions():
    table = pd.DataFrame({"x": np.arange(30) + 0.5})
    model = vecinos.KNNRegressor(1).fit(table[:20], range(20)).add_rows(table[22:], range(22, 30))
    assert model.remove_rows(22).predict(table[22:25]).tolist() == [23, 23, 24]


def test_a_batch_is_refused_while_the_model_has_it(tmp_path):
    (X, y), (new, new_y) = sales(100), sales(20, 100)
    X, new = X.drop("id"), new.drop("id")
    model = reloaded(vecinos.KNNRegressor().fit(X, y).add_rows(new, new_y), tmp_path)
    message = "is the 20 rows that were added before, from row 100 on"
    refuses(model, message, "add_rows", new.reverse(), new_y[::-1])
    refuses(model, "is the 100 rows that were used in training", "add_rows", X, y)
    refuses(model, "includes the 20", "add_rows", new.vstack(X[:1] + 1), [*new_y, 0])
    refuses(model.remove_rows(105), message, "add_rows", new, new_y)
    model.remove_rows([*range(100, 105), *range(106, 120)]).add_rows(new, new_y)
    assert model.n_samples_fit_ == 120
    assert "rows_repeated" in kinds(model.add_rows(X[:3], y[:3]))


def test_repeats_are_fine_where_rows_repeat_by_chance():
    random = np.random.default_rng(0)
    X, y = random.integers(2, size=(900, 3)), random.integers(2, size=900)
    model = vecinos.KNNClassifier().fit(X[:800], y[:800]).add_rows(X[800:815], y[800:815])
    assert kinds(model.add_rows(X[815:], y[815:])) == [] and model.n_samples_fit_ == 900


def test_a_resale_is_fine_and_the_same_sale_is_not(model):
    (X, y), (new, new_y) = sales(200), sales(3, 200)
    message = "row 3, whose 'id' is 'H0007', is the same as a row that the model has"
    refuses(model, message, "add_rows", new.vstack(X[7]), [*new_y, y[7]])
    refuses(model, "a row above it", "add_rows", new.vstack(new[0]), [*new_y, new_y[0]])
    model.add_rows(X[7], [y[7] + 1]).add_rows(X[8].with_columns(id=pl.lit("other")), [y[8]])
    message = r"2 training rows have the 'id' 'H0007': rows 7, 200.*\(\[200\], by_number=True\)"
    refuses(model, message, "remove_rows", ["H0001", "H0007"])
    assert model.remove_rows([200], by_number=True).remove_rows("H0007").n_samples_fit_ == 200


def test_an_identifier_is_found_as_a_spreadsheet_or_a_command_spells_it():
    X, y = sales(60)
    padded = X.with_columns(id=pl.col("id").str.slice(1))
    model = vecinos.KNNRegressor(column_types={"id": "identifier"}).fit(padded, y)
    assert model.remove_rows([7, " 0010", 20.0]).update_.removed.tolist() == [7, 10, 20]
    model = vecinos.KNNRegressor().fit(X.with_columns(id=2**60 + pl.int_range(60) * 3), y)
    model.add_rows(X[:1].with_columns(id=pl.lit(str(2**60 + 1))), [0])
    assert model.remove_rows([str(2**60 + 3), 2**60 + 1]).update_.removed.tolist() == [1, 60]


def test_bad_input_is_refused_and_changes_nothing(model):
    X, y = sales(5, 200)
    refuses(model, "no training row has the 'id' 'H9'", "remove_rows", ["H0001", "H9"])
    refuses(model, "no training row has the 'id' 300", "remove_rows", [300])
    refuses(model, "not as a table", "remove_rows", X)
    refuses(model, "not as None", "remove_rows", None)
    refuses(model, "every training row", "remove_rows", sales(200)[0]["id"])
    refuses(model, "leave 2 rows, and k is", "remove_rows", range(198), by_number=True)
    refuses(model, "lacks column 'z'", "add_rows", X.drop("z"), y)
    refuses(model, "lacks column 'id'", "add_rows", X.drop("id"), y)
    refuses(model, "need the target", "add_rows", X)
    refuses(model, "inconsistent numbers", "add_rows", X, y[1:])
    refuses(model, "no rows to add", "add_rows", X[:0], y[:0])
    refuses(model, "nothing to add", "add_rows", X, [None] * 5)
    refuses(model, "infinity", "add_rows", X.with_columns(x=np.inf), y)
    refuses(model, "'x'", "add_rows", X.with_columns(x=pl.date(2020, 1, 1)), y)
    model.add_rows(*sales(30, 200))
    refuses(model, "scores and intervals rest on", "remove_rows", range(200), by_number=True)


def test_the_classes_stay_as_they_are(penguins):
    X, y = penguins
    model = vecinos.KNNClassifier().fit(X, y)
    gone = np.flatnonzero(y == "Chinstrap")
    refuses(model, "every row of class 'Chinstrap'", "remove_rows", gone)
    refuses(model, "holds 'Emperor', first in row 1", "add_rows", X[:2], ["Adelie", "Emperor"])
    assert model.remove_rows(gone[1:]).classes_.tolist() == ["Adelie", "Chinstrap", "Gentoo"]


def test_weighted_rows_need_weights_and_one_of_zero_is_left_out():
    model = vecinos.KNNRegressor(2).fit([[0.5], [1.5], [9.5]], [0, 1, 9], sample_weight=[1, 2, 3])
    refuses(model, "need them too; pass sample_weight", "add_rows", [[10]], [13])
    model.add_rows([[9.9], [10.5]], [100, 13], sample_weight=[0, 9])
    assert model.predict([[10]]) == pytest.approx([12])


@pytest.mark.parametrize(
    ("cells", "levels", "places"),
    [
        (
            pd.Categorical(["2.5"], ["1", "2", "2.5", "3"], ordered=True),
            "1 2 2.5 3",
            [0, 1, 1.5, 2],
        ),
        (pd.Categorical(["no"], ["no", "1", "2", "3"], ordered=True), "no 1 2 3", [-1, 0, 1, 2]),
        (["7"], "1 2 3 7", [0, 1, 2, 3]),
    ],
)
def test_a_new_ordered_level_takes_its_place_and_moves_no_other(cells, levels, places, tmp_path):
    X = pd.DataFrame({"size": list("123")})
    model = vecinos.KNNRegressor(1, column_types={"size": list("123")}).fit(X, [10, 20, 30])
    new = pd.DataFrame({"size": cells})
    model = reloaded(model.add_rows(new, [99]), tmp_path)
    assert model.columns_[0].levels == tuple(levels.split())
    distances, _ = model.kneighbors(X[:1], 4)
    assert distances[0].tolist() == sorted(abs(np.array(places)) / 2)
    assert model.neighbors_table(new)["size"].to_list() == list(cells)
    assert model.remove_rows(3).columns_[0].levels == tuple("123")


def test_a_cell_that_has_no_place_is_blank_with_a_notice(tmp_path):
    X = pl.DataFrame({"size": ["s", "m", "l"], "pool": [0, 1, 0], "x": [0.5, 1.5, 2.5]})
    model = vecinos.KNNRegressor(1, column_types={"size": list("sml")}).fit(X, [1, 2, 3])
    model.add_rows([{"size": "xl", "pool": 2, "x": 90}], [4])
    assert kinds(model)[:2] == ["level_without_place", "third_value"]
    assert "'xl' has no place" in str(model.update_.notices[0])
    row = reloaded(model, tmp_path).neighbors_table(X[:1].with_columns(x=90))
    assert row.select("size", "pool", "x").row(0) == (None, None, 90)


def test_a_row_with_no_eligible_neighbor_is_added_unscored_and_then_serves():
    X = pl.DataFrame({"zone": list("aabb"), "x": [0.5, 1.5, 2.5, 3.5]})
    model = vecinos.KNNRegressor(2, same="zone").fit(X, [1, 2, 3, 4])
    new = pl.DataFrame({"zone": ["c"], "x": [1.0]})
    assert model.add_rows(new, [7]).update_.evaluation is None
    assert model.predict(new) == [7] and np.isnan(model.remove_rows(4).predict(new))


def test_columns_that_a_file_does_not_keep_stay_out_of_it(tmp_path):
    (X, y), (new, new_y) = sales(60), sales(3, 60)
    X, new = (one.with_columns(email=pl.col("id") + "@example.org") for one in (X, new))
    model = reloaded(vecinos.KNNRegressor().fit(X, y), tmp_path).add_rows(new, new_y)
    assert reloaded(model, tmp_path).add_rows(*sales(1, 70)).n_samples_fit_ == 64
    assert b"@example" not in (tmp_path / "model").read_bytes()


def setting_of(model, X):
    fitted = model.fitted_
    ((setting, _),) = fitted.routes(fitted.reader.read(X))
    return next(at for at, one in fitted.situations() if one.cv_result is setting.cv_result)


def test_a_new_id_becomes_familiar_and_joins_its_own_group(tmp_path):
    random = np.random.default_rng(0)
    shop = random.integers(40, size=400)
    X = pl.DataFrame({"shop_id": [f"S{one}" for one in shop], "x": random.normal(size=400)})
    y = random.normal(0, 5, 40)[shop] + random.normal(size=400)
    model = vecinos.KNNRegressorCV([3], cv=3).fit(X, y)
    new = pl.DataFrame({"shop_id": ["S77", "S77", "S77", X[0, 0]], "x": [0.1, 0.2, 0.3, 0.4]})
    assert not setting_of(model, new[:1]).rows
    model = reloaded(model.add_rows(new, [50, 50, 50, y[0]]), tmp_path)
    assert setting_of(model, new[:1]).rows and model.predict(new[:1]) == [50]
    codes = model.fitted_.dataset.groups.codes
    assert codes[-4:].tolist() == [40, 40, 40, codes[0]]
    assert not setting_of(model.remove_rows([400, 401, 402], by_number=True), new[:1]).rows


@pytest.mark.parametrize(
    "make", [vecinos.KNNRegressorCV, pytest.param(vecinos.AutoKNNRegressor, marks=pytest.mark.slow)]
)
def test_later_rows_make_their_dates_familiar_and_are_the_nearest_to_later_ones(make, tmp_path):
    model = make(**{"outer_cv": "auto"} if "Auto" in make.__name__ else {}).fit(*hires(400, 0))
    (soon, _), (later, truth) = hires(20, 1, (3100, 3200)), hires(50, 2, (3900, 4000))
    assert not setting_of(model, soon).time
    error = abs(model.predict(later) - truth).mean()
    model = reloaded(model.add_rows(*hires(130, 3, (3000, 3900))), tmp_path)
    assert setting_of(model, soon).time and not setting_of(model, later).time
    assert abs(model.predict(later) - truth).mean() < error / 3


@pytest.mark.slow
def test_kriging_picks_the_same_of_many_tied_rows():
    random = np.random.default_rng(0)
    X = pl.DataFrame(
        {name: [f"{name}{one}" for one in random.integers(40, size=2000)] for name in "ab"}
    )
    effects = {level: random.normal() for name in "ab" for level in sorted(set(X[name]))}
    y = [effects[a] + effects[b] + random.normal() for a, b in X.rows()]
    model, queries = vecinos.AutoKNNRegressor().fit(X, y), X[:50].filter(pl.col("a") != X[0, "a"])
    queries = queries.filter(pl.col("b") != X[0, "b"])
    before = model.predict(queries)
    model.remove_rows(0).add_rows([{"a": "new", "b": "new"}], [3])
    np.testing.assert_allclose(model.predict(queries), before, rtol=1e-12)


def test_rows_that_would_spoil_many_predictions_get_a_notice(model):
    X, y = sales(4, 200)
    y[2] = 90_000
    (notice,) = model.add_rows(X, y).update_.notices
    assert (notice.kind, notice.rows, notice.cells) == ("far_targets", (2,), (90_000,))
    (notice,) = model.add_rows([{"id": "new", "x": None, "z": None}], [0]).update_.notices
    assert "over half of the columns are blank in row 0" in str(notice)


@pytest.mark.parametrize("path", FIXTURES, ids=lambda path: path.name)
@pytest.mark.slow
def test_a_model_of_an_older_format_takes_changes(path, tmp_path):
    model = vecinos.load(path)
    rows, numbers = training_frame(model.fitted_), model.fitted_.dataset.row_numbers
    target = model.fitted_.schema.target
    y = target and target.decoded(model.fitted_.dataset.y[:1])
    X = rows if model.fitted_.schema.named else rows.rows()
    before = model.kneighbors(X[5:9], 2)
    model = reloaded(model.remove_rows(numbers[0], by_number=True), tmp_path)
    model = reloaded(model.add_rows(X[:1], y, sample_weight=[1]), tmp_path)
    np.testing.assert_allclose(model.kneighbors(X[5:9], 2)[0], before[0], rtol=1e-12)


def test_a_place_off_the_globe_is_refused():
    X, y = sales(42)
    X = X.rename({"x": "lat", "z": "lon"})
    model = vecinos.KNNRegressor().fit(X[:40], y[:40])
    refuses(
        model, "'lat' .*95.* row 1", "add_rows", X[40:].with_columns(lat=pl.Series([1, 95])), y[40:]
    )
