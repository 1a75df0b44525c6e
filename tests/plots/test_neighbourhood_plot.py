import datetime as dt

import numpy as np
import polars as pl
import pytest
from matplotlib.colors import to_rgba_array
from matplotlib.contour import ContourSet
from scipy.spatial.distance import cdist, pdist

import vecinos
from vecinos import plots
from vecinos.plots.canvas import COLOURS
from vecinos.plots.plane import Plane

PAIR = ["bill_depth_mm", "body_mass_g"]


def enclosed(ax, places):
    """For each outline, the rows inside it."""
    outlines = [drawn.get_paths()[0] for drawn in ax.collections if isinstance(drawn, ContourSet)]
    return [np.flatnonzero(outline.contains_points(places)).tolist() for outline in outlines]


def pixels(ax):
    """A spread of the shading's cells: their centres, and what they show."""
    image, (left, right, low, high) = ax.images[0].get_array(), ax.images[0].get_extent()
    up, across = np.mgrid[: len(image) : 9, : len(image) : 9].reshape(2, -1)
    steps = (np.c_[across, up] + 0.5) / len(image)
    return steps * [right - left, high - low] + [left, low], image[up, across]


@pytest.mark.parametrize(
    ("metric", "oracle"),
    [("euclidean", "euclidean"), ("manhattan", "cityblock"), ("mahalanobis", "mahalanobis")],
)
def test_outlines_hold_the_nearest_rows_under_the_models_distance(metric, oracle):
    places = np.random.default_rng(1).normal(size=(80, 2)) @ [[1, 600], [0, 800]]
    model = vecinos.KNNClassifier(metric=metric).fit(places, places[:, 0] > 0)
    ax = plots.neighbourhoods(model, point=(0.1, 50), ks=(3, 12))
    scaled = np.vstack([places, [0.1, 50]]) / places.std(axis=0)
    given = {"VI": np.linalg.inv(np.cov(scaled[:-1].T))} if metric == "mahalanobis" else {}
    order = cdist(scaled[-1:], scaled[:-1], oracle, **given)[0].argsort()
    assert enclosed(ax, places) == [sorted(order[:3]), sorted(order[:12])]


def test_tied_rows_are_all_inside(legend):
    places = np.mgrid[-3:4, -3:4].reshape(2, -1).T
    model = vecinos.KNNRegressor(1, scale=None).fit(places, np.square(places).sum(axis=1))
    ax = plots.neighbourhoods(model, point=(0, 0), ks=(1, 2))
    assert enclosed(ax, places) == [[24], [17, 23, 24, 25, 31]]
    assert legend(ax)[-2:] == ["k = 1 predicts 0.000", "k = 2 (5 rows with ties) predicts 0.8000"]


def test_regions_are_the_predictions_of_the_model_on_the_two_columns(penguins, note):
    X, y = penguins
    settings = {"n_neighbors": 7, "metric": "manhattan", "scale": "robust"}
    model = vecinos.KNNClassifier(**settings, column_weights={PAIR[0]: 4}).fit(X, y)
    ax = plots.neighbourhoods(model, PAIR[::-1])
    centres, colours = pixels(ax)
    alone = vecinos.KNNClassifier(**settings, column_weights=[1, 4]).fit(X[PAIR[::-1]], y)
    classes = np.searchsorted(alone.classes_, alone.predict(centres))
    np.testing.assert_allclose(colours, to_rgba_array(COLOURS)[classes])
    assert "by manhattan distance on these two columns alone" in note(ax)


def test_a_whole_row_is_joined_to_the_whole_models_voters(row_weights, legend):
    X, y = row_weights
    model, row = vecinos.KNNRegressor(4).fit(X[1:], y[1:]), X[:1]
    names = ["bill_length_mm", "bill_depth_mm"]
    ax = plots.neighbourhoods(model, names, row, ks=[4])
    voters = {tuple(v.values[name] for name in names) for v in model.explain(row)[0].neighbours}
    assert set(map(tuple, ax.lines[-1].get_xydata()[1::3].tolist())) == voters
    assert legend(ax)[-1] == f"k = 4 predicts {model.predict(row)[0]:,.0f}"
    centres, values = pixels(ax)
    moved = row[[0] * len(centres)].with_columns(pl.DataFrame(centres, names))
    np.testing.assert_allclose(values, model.predict(moved))


def test_voters_that_cannot_be_drawn_are_counted(legend):
    X = np.array([[0, 0], [1, 1], [np.nan, 1], [2, 2], [9, 9], [-9, -9]])
    model = vecinos.KNNClassifier(2).fit(X, list("abbaaa"))
    ax = plots.neighbourhoods(model, point=(1, 1), ks=[2])
    assert legend(ax)[-1] == "k = 2 (1 not drawn, having a blank) predicts b (b: 2)"


def voters_on_screen(ax):
    """The large dots, in points from the figure's corner."""
    ax.figure.draw_without_rendering()
    lines = [line.get_xydata() for line in ax.lines if line.get_markersize() == 7]
    places = np.vstack(lines or [ax.collections[1].get_offsets()])
    return ax.transData.transform(places) * 72 / ax.figure.dpi


def test_voters_that_coincide_are_moved_apart_and_counted(legend, note):
    model = vecinos.KNNClassifier(3).fit([[0, 0]] * 3 + [[1, 1]] * 3, list("aababb"))
    ax = plots.neighbourhoods(model, point=(0.2, 0.2), ks=[3])
    dots = voters_on_screen(ax)
    assert len(dots) == 3 and pdist(dots).min() > 6
    assert legend(ax)[-1] == "k = 3 predicts a (a: 2, b: 1)" and "moved apart" in note(ax)


def test_a_prediction_against_the_count_is_explained(legend):
    X = [[0, 0], [5, 5], [5, 6], [9, 9]]
    model = vecinos.KNNClassifier(3, weights="distance").fit(X, list("abbb"))
    ax = plots.neighbourhoods(model, point=(0.1, 0), ks=[3])
    assert legend(ax)[-1] == "k = 3 predicts a (b: 2, a: 1), since the votes do not count equally"
    X, y = [[at, at**2] for at in range(12)], list("abb" * 4)
    model = vecinos.KNNClassifierCV([3], cv=2, threshold=0.3, positive="a").fit(X, y)
    ax = plots.neighbourhoods(model, point=(4, 16), ks=[3])
    assert legend(ax)[-1] == "k = 3 predicts a (b: 2, a: 1), at a cut-off of 0.3"


def test_a_crowd_of_voters_of_one_class_is_one_dot_with_its_number():
    model = vecinos.KNNClassifier(3).fit([[0, 0]] * 20 + [[1, 1]] * 3, ["b"] * 15 + ["a"] * 8)
    ax = plots.neighbourhoods(model, point=(0.2, 0.2), ks=[3])
    assert [len(line.get_xdata()) for line in ax.lines if line.get_markersize() == 7] == [5, 1]
    assert [text.get_text() for text in ax.texts] == ["x15"]


@pytest.mark.usefixtures("quietly")
@pytest.mark.parametrize(
    ("path", "target", "estimator"),
    [
        ("chapter/dp_entr_NUM.csv", "CLS_PRO_pro13", vecinos.KNNClassifier(30)),
        ("tables/ames.csv", "Sale_Price", vecinos.KNNRegressor(15)),
    ],
)
def test_on_real_tables_no_voter_hides_another(shared, path, target, estimator):
    table = vecinos.read_table(shared / path)
    dots = voters_on_screen(plots.neighbourhoods(estimator.fit(table.drop(target), table[target])))
    assert len(dots) >= estimator.n_neighbors and pdist(dots).min() > 6


def test_among_very_many_rows_the_view_closes_in():
    places = np.random.default_rng(0).uniform(size=(100_000, 2))
    model = vecinos.KNNClassifier().fit(places, places[:, 0] > 0.5)
    ax = plots.neighbourhoods(model)
    assert np.ptp(ax.get_xlim()) < 0.03
    assert [len(rows) for rows in enclosed(ax, places)] == [5, 15]


def test_the_default_columns_are_those_that_tell_most():
    X = np.random.default_rng(0).normal(size=(200, 5))
    X[:, 0] = X[:, 3].round()  # it tells much, but its dots would hide one another
    ax = plots.neighbourhoods(vecinos.KNNRegressor().fit(X, 2 * X[:, 3] + X[:, 1]))
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x3", "x1")


def test_categories_and_dates_are_marked_as_such(legend):
    days = [dt.date(2024, 1, 1) + dt.timedelta(9 * at) for at in range(30)]
    X = pl.DataFrame({"day": days, "shop": ["east", "north", "west"] * 10})
    model = vecinos.KNNClassifier(1).fit(X, X["shop"].str.to_uppercase())
    ax = plots.neighbourhoods(model, point=(dt.date(2024, 5, 1), "west"), ks=[2])
    assert [text.get_text() for text in ax.get_yticklabels()] == ["east", "north", "west"]
    assert "2024-05" in [text.get_text() for text in ax.get_xticklabels()]
    assert legend(ax)[-1] == "k = 2 predicts WEST (WEST: 2)"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"columns": ["bill_lenght_mm", "year"]}, "did you mean 'bill_length_mm'"),
        ({"columns": "year"}, "two names or positions"),
        ({"columns": [1, "bill_length_mm"]}, "twice"),
        ({"columns": [1, 99]}, "no column 99"),
        ({"columns": ["year", 1]}, "'year' is left out"),
        ({"point": (1, 2, 3)}, "a value for each of the two"),
        ({"columns": PAIR, "point": (None, 4000)}, "'bill_depth_mm' is blank"),
        ({"columns": PAIR, "point": ("deep", 4000)}, "'bill_depth_mm' is blank"),
        ({"columns": ["island", 1], "point": ("Elba", 40)}, "never saw"),
        ({"point": np.zeros((0, 7))}, "must be one row"),
        ({"ks": 5}, "one or two values"),
        ({"ks": (0, 5)}, "at least 1"),
        ({"ks": (5, 345)}, "only 344 rows"),
    ],
)
def test_bad_arguments_are_named(penguins, arguments, message):
    model = vecinos.KNNClassifier(column_weights={"year": 0}).fit(*penguins)
    with pytest.raises(vecinos.VecinosError, match=message):
        plots.neighbourhoods(model, **arguments)


def test_the_average_row_leaves_wild_cells_out():
    X = np.random.default_rng(0).normal(100, 10, size=(200, 2))
    X[7, 0] = 1e5
    with pytest.warns(vecinos.VecinosWarning, match="far beyond"):
        model = vecinos.KNNRegressor().fit(X, X[:, 1])
    expected = [np.delete(X[:, 0], 7).mean(), X[:, 1].mean()]
    assert Plane.of(model.fitted_, None, None).query == pytest.approx(expected)
