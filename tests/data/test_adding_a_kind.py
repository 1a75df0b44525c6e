"""A kind of column with two coordinates, added in one class and one line, against NumPy."""

import numpy as np
import oracle
import polars as pl
import pytest
from sklearn.model_selection import KFold

import vecinos
from vecinos import plots
from vecinos.data import columns
from vecinos.data.columns.base import Column, Expectation
from vecinos.data.tables.cells import Cells
from vecinos.data.targets import as_numbers
from vecinos.report import write_report

pytestmark = pytest.mark.usefixtures("quietly")
TYPES = {"wind": "bearing"}


class BearingColumn(Column):
    """Degrees on a compass, as a point on a circle, so that 359 is next to 1."""

    kind = "bearing"
    width = 2
    expected_if_declared = Expectation("number")

    def encode(self, cells):
        angles = np.radians(as_numbers(cells))
        return np.column_stack([np.cos(angles), np.sin(angles)])

    def decode(self, values):
        degrees = np.degrees(np.arctan2(values[:, 1], values[:, 0]))
        return Cells(self.name, "number", degrees.round(9) % 360)


@pytest.fixture(autouse=True)
def bearing(monkeypatch):
    monkeypatch.setattr(columns, "KINDS", [*columns.KINDS, BearingColumn])


def weather(rows, seed=0):
    """The block stands between an identifier and a column with a missing-value code."""
    random = np.random.default_rng(seed)
    wind, heat = random.integers(360, size=rows), random.normal(20, 5, size=rows)
    X = pl.DataFrame({"id": np.arange(rows), "wind": wind, "heat": heat})
    return X, np.cos(np.radians(wind)) + heat / 10


def numpy_gaps(train, queries, wind_weight=1):
    """Return what the wind and the heat add to each squared distance."""

    def coordinates(table):
        angles = np.radians(table["wind"].to_numpy())
        return np.column_stack([np.cos(angles), np.sin(angles), table["heat"]])

    known = coordinates(train)
    squares = ((coordinates(queries)[:, None] - known) / known.std(axis=0, ddof=1)) ** 2
    return wind_weight * squares[..., :2].mean(axis=-1), squares[..., 2]


@pytest.mark.parametrize("weight", [1, 3])
def test_the_block_weighs_as_one_column(weight):
    (X, y), (new, _) = weather(200), weather(30, seed=1)
    model = vecinos.KNNRegressor(5, column_types=TYPES, column_weights={"wind": weight}).fit(X, y)
    distances = np.sqrt(sum(numpy_gaps(X, new, weight)))
    np.testing.assert_allclose(model.kneighbors(new)[0], np.sort(distances)[:, :5])
    np.testing.assert_allclose(model.predict(new), oracle.regress(distances, y, 5))
    assert model.column_types_ == {"id": "identifier", "wind": "bearing", "heat": "numeric"}


def test_tuning():
    X, y = weather(150)
    model = vecinos.KNNRegressorCV([1, 4], column_types=TYPES, cv=KFold(3)).fit(X, y)
    errors = []
    for train, test in KFold(3).split(y):
        distances = np.sqrt(sum(numpy_gaps(X[train], X[test])))
        errors.append(
            [abs(oracle.regress(distances, y[train], k) - y[test]).mean() for k in (1, 4)]
        )
    np.testing.assert_allclose(model.cv_results_["mean_test_mae"], np.mean(errors, axis=0))
    assert "wind" in model.summary()


def test_an_explanation_shows_the_cell_and_names_the_column_once():
    X, y = weather(200)
    model, query = vecinos.KNNRegressor(9, column_types=TYPES).fit(X, y), {"wind": 359, "heat": 21}
    (row,) = model.explain(query)
    wind, heat = (gaps[0] for gaps in numpy_gaps(X, pl.DataFrame([query])))
    assert row.values == query and "wind" in str(model.explain(query))
    for voter in row.neighbours:
        assert voter.values == X.row(voter.row, named=True)
        names = ["wind", "heat"] if wind[voter.row] > heat[voter.row] else ["heat", "wind"]
        assert voter.set_apart_by == names
    table = model.explain_table(query)
    assert table["wind"].to_list() == X["wind"][table["neighbor"]].to_list()


def test_the_checks_of_later_columns_and_blanks_in_the_block():
    X, y = weather(200)
    X[[3, 4], "heat"] = -999
    model = vecinos.KNNRegressor(column_types=TYPES).fit(X, y)
    assert model.columns_[2].missing_code == -999
    coded, blank = ({"wind": 10, "heat": heat} for heat in (-999, None))
    assert model.predict(coded) == model.predict(blank)
    low, high = model.predict_interval({"wind": None, "heat": 20}, 0.9)[0]
    assert low < 2 < high


def test_files_and_a_saved_model(tmp_path):
    X, y = weather(60)
    X.write_csv(tmp_path / "t.csv")
    table = vecinos.read_table(tmp_path / "t.csv", column_types=TYPES)
    model = vecinos.KNNRegressor(column_types=TYPES).fit(table, y)
    vecinos.save(model, tmp_path / "m.vecinos")
    loaded = vecinos.load(tmp_path / "m.vecinos")
    new = vecinos.read_table(tmp_path / "t.csv", like=loaded)
    np.testing.assert_array_equal(loaded.predict(new), model.predict(X))


@pytest.mark.parametrize("order", [["id", "wind", "heat"], ["heat", "wind"]])
def test_importance_shuffles_a_block_together(order):
    (X, y), (new, truth) = weather(200), weather(60, seed=1)
    new = new.with_columns(wind=pl.when(pl.col("id") > 5).then("wind"))
    model = vecinos.KNNRegressor(column_types=TYPES).fit(X[order], y)
    found = vecinos.column_importance(model, new, truth, scoring="mae", n_repeats=2).to_dict()

    def error(table):
        return abs(model.predict(table) - truth).mean()

    random = np.random.default_rng(0)
    for name in (name for name in order if name != "id"):
        errors = [error(new.with_columns(new[name][random.permutation(60)])) for _ in range(2)]
        assert found[name] == pytest.approx(np.mean(errors) - error(new))
    assert vecinos.column_importance(model).columns == ["wind", "heat"]


def fitted(X, y, estimator=vecinos.KNNRegressor, **options):
    return estimator(column_types=TYPES, **options).fit(X, y)


@pytest.mark.parametrize("has_classes", [False, True])
def test_auto_learns_a_block_as_it_would_its_coordinates(has_classes, tmp_path):
    (X, y), (new, _) = weather(200), weather(30, seed=1)
    X, new = (table.with_columns(site=pl.col("id") % 2).drop("id") for table in (X, new))
    estimator = vecinos.AutoKNNClassifier if has_classes else vecinos.AutoKNNRegressor
    y, predict = (y > 2, "predict_proba") if has_classes else (y, "predict")

    def apart(table):
        angles = np.radians(table["wind"].to_numpy())
        return table.drop("wind").with_columns(east=np.cos(angles), north=np.sin(angles))

    vecinos.save(fitted(X, y, estimator, same="site"), tmp_path / "m.vecinos")
    model, expected = vecinos.load(tmp_path / "m.vecinos"), estimator(same="site").fit(apart(X), y)
    found = getattr(model, predict)(new)
    np.testing.assert_allclose(found, getattr(expected, predict)(apart(new)), atol=1e-6)
    assert list(model.column_weights_) == X.columns and max(model.column_weights_.values()) == 1
    assert model.explain(new[:1])[0].values["wind"] == new["wind"][0]


def test_the_imputer_measures_a_block_and_the_check_passes_over_one():
    X, y = weather(300)
    X = X.with_columns(heat=10 * np.cos(np.radians(X["wind"].to_numpy())))
    blanked = X.with_columns(heat=pl.when(pl.col("id") >= 20).then("heat"))
    filled = vecinos.KNNImputer(column_types=TYPES).fit_transform(blanked)
    np.testing.assert_allclose(filled["heat"], X["heat"], atol=1)
    X[7, "heat"] = 9000
    found = vecinos.check_table(X, y, column_types=TYPES).to_frame().row(0)
    assert found[:3] == ("wild_cell", 7, "heat")


def on_a_cluster(X, y):
    import dask.dataframe as dd

    import vecinos.dask

    table = dd.from_pandas(X.with_columns(y=y).to_pandas(), npartitions=2)
    with vecinos.dask.local_cluster(1, processes=False):
        fitted(table[X.columns], table["y"], vecinos.dask.KNNRegressor)


@pytest.mark.parametrize(
    ("feature", "use"),
    [
        ("same", lambda X, y: fitted(X, y, same="wind")),
        ("same", lambda X, y: fitted(X, y, vecinos.KNNRegressorCV, same="wind")),
        ("earlier", lambda X, y: fitted(X, y, earlier="wind")),
        ("the plot of neighbourhoods", lambda X, y: plots.neighbourhoods(fitted(X, y))),
        pytest.param("a model on a cluster", on_a_cluster, marks=pytest.mark.slow),
    ],
)
def test_a_feature_that_cannot_carry_a_block_names_it(feature, use):
    with pytest.raises(vecinos.VecinosError, match=f"^{feature} cannot use column 'wind'"):
        use(*weather(60))


def test_constraints_on_the_columns_beside_a_block():
    X, y = weather(200)
    X = X.with_columns(site=pl.col("id") % 3, day=pl.col("id") // 2)
    rows = fitted(X, y, same="site", earlier="day").kneighbors(X[100:])[1]
    site, day = X["site"].to_numpy(), X["day"].to_numpy()
    assert (site[rows] == site[100:, None]).all() and (day[rows] < day[100:, None]).all()


@pytest.mark.slow
def test_a_report_leaves_out_the_plot_that_cannot_be_drawn(tmp_path):
    X, y = weather(60)
    model = fitted(X.with_columns(rain=X["heat"].reverse()), y, vecinos.KNNRegressorCV, cv=3)
    write_report(model, tmp_path / "report.html")
    assert "wind" in (tmp_path / "report.html").read_text()
