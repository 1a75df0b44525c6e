"""A mistyped target is capped, and a real far one is kept. Both are named."""

import numpy as np
import polars as pl
import pytest

import vecinos

pytestmark = pytest.mark.usefixtures("quietly")


def houses(rows=300, seed=0):
    random = np.random.default_rng(seed)
    area, age = random.uniform(60, 350, rows).round(), random.integers(0, 80, rows)
    town = random.integers(4, size=rows)
    price = 90 + 1.2 * area - 0.6 * age + 25 * town + random.normal(0, 15, rows)
    towns = np.array([*"pqrs"])[town]
    return pl.DataFrame({"area": area, "age": age, "town": towns, "price": price.round(1)})


def times(table, rows, factor):
    return table.with_columns(table["price"].scatter(rows, table["price"][rows] * factor))


def fitted(table, **options):
    return vecinos.KNNRegressor(**options).fit(table.drop("price"), table["price"])


def named(table, kind, **options):
    notices = fitted(table, **options).notices_
    return sorted(row for notice in notices if notice.kind == kind for row in notice.rows)


@pytest.mark.parametrize(("rows", "factor"), [([7], 100), ([7, 90, 150], 1000)])
@pytest.mark.slow
def test_mistyped_targets_cost_little_and_the_reported_score_holds(train, rows, factor):
    new, clean = houses(600, 1), train(houses(), "price")
    trained = train(times(houses(), rows, factor), "price")
    score = trained.model.score(new, new["price"])
    assert score > clean.model.score(new, new["price"]) - 0.03
    assert score - 0.1 < trained.score("r2") < score + 0.03
    assert trained.said("in row 7", "median of") or trained.said("in row 8", "median of")


@pytest.mark.parametrize("size", [40, 200, 3000])
@pytest.mark.parametrize("factor", [100, 1000, -100])
@pytest.mark.parametrize("count", [1, 2, 5])
def test_up_to_five_count_as_the_median_of_their_neighbours(size, factor, count):
    rows = sorted(np.random.default_rng(count).choice(size, count, replace=False).tolist())
    table = times(houses(size, count), rows, factor)
    assert named(table, "capped_targets") == rows
    model = fitted(table, n_neighbors=1)
    nearest = model.kneighbors(n_neighbors=10, return_distance=False)[rows]
    assert model.predict(table[rows]) == pytest.approx(
        np.median(table["price"].to_numpy()[nearest], 1)
    )


def test_more_than_five_are_named_and_kept():
    table = times(houses(), list(range(0, 280, 40)), 100)
    (notice,) = fitted(table).notices_
    assert (notice.kind, notice.count) == ("far_targets", 7)


def with_a_segment(count, mark):
    """Return houses of which the first few cost 100 times as much, and are set apart by `mark`."""
    table, is_in = times(houses(2000), list(range(count)), 100), pl.int_range(2000) < count
    if mark == "level":  # The idle columns keep these rows from being each other's neighbours.
        idle = pl.DataFrame(np.random.default_rng(0).normal(size=(2000, 30)))
        return table.with_columns(town=pl.when(is_in).then(pl.lit("t")).otherwise("town")).hstack(
            idle
        )
    if mark == "size":
        return table.with_columns(area=pl.col("area") * pl.when(is_in).then(30).otherwise(1))
    place = {"area": 200 + pl.int_range(2000) / 10, "age": pl.lit(40), "town": pl.lit("p")}
    return table.with_columns(
        pl.when(is_in).then(v).otherwise(k).alias(k) for k, v in place.items()
    )


@pytest.mark.parametrize("count", [2, 5, 6, 16])
@pytest.mark.parametrize("mark", ["level", "size", "place"])
def test_a_rare_segment_is_named_and_kept(count, mark):
    table = with_a_segment(count, mark)
    assert named(table, "capped_targets") == []
    assert set() < set(named(table, "far_targets")) <= set(range(count))


def test_a_lone_mansion_is_kept():
    assert named(with_a_segment(1, "size"), "far_targets") == [0]


def test_a_slip_beside_a_segment_is_capped_only_if_it_is_far_beyond_that_too():
    table = with_a_segment(16, "place")
    assert named(times(table, [500], 100), "capped_targets") == []
    assert named(times(table, [500], 10_000), "capped_targets") == [500]


@pytest.mark.parametrize("tail", ["lognormal", "pareto", "mostly zero"])
def test_a_long_tail_is_seldom_capped(tail):
    table, n_capped = houses(), 0
    for random in map(np.random.default_rng, range(40)):
        y = random.pareto(1.5, 300) if tail == "pareto" else random.lognormal(0, 1.5, 300)
        y *= (random.random(300) < 0.15) if tail == "mostly zero" else 1
        n_capped += bool(named(table.with_columns(price=y), "capped_targets"))
    assert n_capped <= 1


def test_a_loss_that_repeats_is_not_capped():
    table = houses().with_columns(houses()["price"].scatter([3, 200], -5000.0))
    assert [notice.kind for notice in fitted(table).notices_] == ["low_target"]


def test_the_error_is_also_given_against_the_target_as_typed():
    table = times(houses(), [7], 100)
    _, notice = vecinos.KNNRegressorCV().fit(table.drop("price"), table["price"]).notices_
    assert notice.details["typed"] == pytest.approx(table["price"][7] / 300**0.5, rel=0.02)
    assert notice.details["capped"] < 40


@pytest.mark.parametrize("estimator", [vecinos.KNNRegressor, vecinos.AutoKNNRegressor])
def test_explanations_and_the_file_keep_the_target_as_typed(estimator, tmp_path):
    table = times(houses(80), [7], 100)
    table = table.with_columns(table["price"].scatter(0, None))  # Row 7 is then the seventh kept.
    trained = estimator().fit(table.drop("price"), table["price"])
    vecinos.save(trained, tmp_path / "m")
    loaded, query = vecinos.load(tmp_path / "m"), table[7].drop("price")
    assert list(map(str, loaded.notices_)) == list(map(str, trained.notices_))
    both = table["price"][7], trained.fitted_.dataset.y[6]
    assert both[1] < table["price"].top_k(2).min()
    for model in (trained, loaded):
        explanation = model.explain(query)
        own, *others = explanation[0].neighbours
        assert (own.row, own.target, own.counted_as) == (7, *both)
        assert explanation.to_dicts()[0]["neighbours"][:2] == [own.to_dict(), others[0].to_dict()]
        assert explanation.to_frame().select("target", "counted_as").row(0) == both
        assert "row 7 seems mistyped" in str(explanation)
        listed = model.explain_table(query)
        assert listed.filter(neighbor=7).select("price", "counted_as").row(0) == both
        assert listed["contribution"].sum() == pytest.approx(trained.predict(query)[0])
        assert model.evaluate(table, table["price"]).n_training_rows == 79


def test_the_commands_show_it_as_typed_and_the_report_does_not(cli, tmp_path):
    table = times(houses(80), [7], 100)
    table.write_csv("t.csv")
    table[7].write_csv("q.csv")
    typed = f"{table['price'][7]:.0f}"
    assert typed in cli("train", "t.csv", "-t", "price", "-o", "m", "--report", "r.html").err
    assert typed in cli("explain", "m", "q.csv", "--row", "1").out.replace(",", "")
    cli("predict", "m", "q.csv", "-o", "p.csv", "--report", "p.html")
    page, report = ((tmp_path / name).read_text("utf-8") for name in ("p.html", "r.html"))
    assert typed in page and '"counted":[' in page
    assert "… in row 8" in report


def test_declaring_the_target_keeps_it():
    table = times(houses(), [7], 100)
    model = fitted(table, n_neighbors=1, **fitted(table).notices_[0].remedy)
    assert (model.predict(table[7])[0], model.notices_) == (table["price"][7], ())


def test_a_regression_refuses_a_target_that_is_declared_nominal():
    with pytest.raises(vecinos.VecinosError, match=r"declared nominal.*use a classifier"):
        fitted(houses(), column_types={"price": "nominal"})
