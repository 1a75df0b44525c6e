"""A row that is revised in memory is predicted as `predict_table` predicts it."""

import polars as pl
import pytest

import vecinos
from vecinos import workflows
from vecinos.workflows import frames, revising

pytestmark = pytest.mark.usefixtures("quietly")
ROW = 3


@pytest.fixture(scope="module", params=[False, pytest.param(True, marks=pytest.mark.slow)])
def opened(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("revising")
    sales = vecinos.examples.sales()[:200]
    sales[[0, 5], "price"] = None  # A row's number is then not its position.
    sales.write_csv(folder / "sales.csv")
    with vecinos.notices.listening(vecinos.notices.ignore):
        workflows.train(folder / "sales.csv", "price", folder / "model", auto=request.param, cv=2)
        table = revising.first_rows(folder / "model", vecinos.examples.path("houses"))
    return workflows.describe(folder / "model"), table.take([ROW - 1])


def predicted(rows):
    return rows.script_data()["prediction"]["values"][0]


def pairs(numbers):
    return pl.DataFrame({"query": [0] * len(numbers), "neighbor": [n - 1 for n in numbers]})


@pytest.mark.parametrize("holds_neighbors", [False, True])
def test_a_rejection_and_then_another_value(opened, holds_neighbors):
    model, table = opened
    house = vecinos.examples.houses()[ROW - 1]
    heaviest = frames.comparables(model, house).value["neighbor"][0] + 1
    assert heaviest in revising.neighbor_numbers(revising.revised(model, table, (), 1, None))

    rejected, exclude = [(ROW, heaviest)], pairs([heaviest])
    own = revising.revised(model, table, rejected, 1, None)
    left = frames.comparables(model, house, exclude=exclude).value
    assert predicted(own) == pytest.approx(left["prediction"][0])

    tried = revising.with_values(model, table, rejected, own, {"sqft": 3000.0}, holds_neighbors)
    choice = {"only": pairs(left["neighbor"] + 1)} if holds_neighbors else {"exclude": exclude}
    wanted = frames.predict(model, house.with_columns(sqft=3000), **choice).value
    assert predicted(tried) == pytest.approx(wanted["prediction"][0])


def test_neighbours_are_named_by_their_identifiers(opened):
    assert revising.neighbor_names(opened[0], [7]) == [vecinos.examples.sales()[6, "parcel_id"]]
    assert revising.has_rows(opened[0], [1, 2, 201]).tolist() == [False, True, False]


@pytest.mark.slow
def test_auto_refuses_to_hold_a_crowd_of_copies(tmp_path):
    rooms = [n % 20 for n in range(12_000)]
    table = pl.DataFrame({"rooms": rooms, "price": [50.5 * r + n % 7 for n, r in enumerate(rooms)]})
    table.write_csv(data := tmp_path / "sales.csv")
    model = workflows.train(data, "price", tmp_path / "model", auto=True, cv=2).model
    row = revising.first_rows(tmp_path / "model", data).take([0])
    own = revising.revised(model, row, (), 1, None)
    assert predicted(revising.with_values(model, row, (), own, {"rooms": 9.0}, False)) > 400
    with pytest.raises(vecinos.VecinosError, match="at most 500"):
        revising.with_values(model, row, (), own, {"rooms": 9.0}, True)
