from datetime import date

import polars as pl
import pytest

from vecinos import VecinosError, VecinosWarning, read_table
from vecinos.io.readers import open_table

pytestmark = pytest.mark.filterwarnings("error::vecinos.VecinosWarning")


def test_one_row_is_typed_as_in_training(read, fitted):
    model = fitted(area=["08001", "28001"], region=["EU", "NA"], size=[1.5, 2.5], y=["1", "2"])
    table = read("area;region;size;y\n28001;NA;07;2\n", like=model)
    assert table.row(0) == ("28001", "NA", 7, "2")


def test_names_take_the_models_spelling_and_cells_keep_the_files(saved, fitted):
    model = fitted(**{"año_alta": [1.5, 2.5], "Max": [1, 5], "max": [2, 7]})
    with open_table(saved(" AN\u0303O ALTA,max,Max\n1.50,2,3\n"), like=model) as source:
        (batch,) = source.batches(["año_alta", "Max"])
        assert source.names == ["año_alta", "max", "Max"]
    assert batch.typed.to_dicts() == [{"año_alta": 1.5, "Max": 3}]
    assert batch.cells.to_dicts() == [{" AN\u0303O ALTA": "1.50", "max": "2", "Max": "3"}]


def test_unused_columns_raise_nothing(read, fitted):
    rows = ["1.5;2,5;01/02/2024;Lugo;1;1;3"] * 10 + ["2;oops;01/02/2024;LUGO;1;1;4"]
    table = read("\n".join(["x;a;b;c;d;d;e", *rows]), like=fitted(x=[1.5, 2.5]))
    assert table.row(-1) == (2.0, "oops", "01/02/2024", "LUGO", 1, 1, 4)


def test_two_columns_for_one_predictor_are_refused(read, fitted):
    with pytest.raises(VecinosError, match="'size' is repeated"):
        read("SIZE,Size\n1,2\n", like=fitted(size=[1, 5]))


def test_missing_column_is_left_for_the_model_to_report(read, fitted):
    model = fitted(a=[1, 5], b=[2, 7])
    table = read("a\n1\n", like=model, columns=["a", "b"])
    with pytest.raises(VecinosError, match="'b'"):
        model.predict(table)


def test_a_stray_cell_is_judged_by_itself(read, fitted):
    with pytest.warns(VecinosWarning, match="read as a blank: 'ten'"):
        assert read("x,z\nten,1\n", like=fitted(x=[1, 5]))["x"].to_list() == [None]
    with pytest.warns(VecinosWarning, match="Excel's count of days: '45000'"):
        table = read("x,z\n45000,1\n", like=fitted(x=[date(2024, 1, 1), date(2024, 2, 1)]))
    assert table["x"].to_list() == [date(2023, 3, 15)]


def test_short_codes_keep_their_case_and_new_categories_pass(column, fitted):
    model = fitted(x=["AA", "Aa", "Lugo"])
    assert column("aa", "Aa", "LUGO", "Vigo", like=model).to_list() == ["aa", "Aa", "Lugo", "Vigo"]


def test_ordered_column(column, fitted):
    levels = pl.Enum(["small", "large"])
    model = fitted(x=pl.Series(["large", "small"], dtype=levels))
    assert column("LARGE", like=model).dtype == levels
    assert column("LARGE", "huge", like=model).to_list() == ["large", "huge"]


def test_zero_or_one_takes_words_and_a_later_two(column, fitted):
    assert column("TRUE", "no", "2", "?", like=fitted(x=[0, 1])).to_list() == [1, 0, 2, None]


@pytest.mark.parametrize(
    ("classes", "cells", "values"),
    [
        ([True, False], ["1", "FALSO", "NA"], [True, False, None]),
        ([0, 1], ["TRUE", "0.0"], [1, 0]),
        ([3, 7], ["7", "3,0"], [7, 3]),
        (["S", "N"], ["s", "n", "NA"], ["S", "N", None]),
        (["01", "02"], ["1", "02"], ["01", "02"]),
    ],
)
def test_target_takes_the_type_of_the_classes(column, fitted, classes, cells, values):
    found = column(*cells, name="y", like=fitted(x=[1, 5], y=classes)).to_list()
    assert [(type(value), value) for value in found] == [(type(value), value) for value in values]


def test_regression_target_is_numeric(column, fitted):
    model = fitted(regression=True, x=[1, 5], y=[1.5, 2.5])
    assert column("012", "3,5", name="y", like=model).to_list() == [12, 3.5]


def test_stored_types_yield_to_the_model(tmp_path, fitted):
    path = tmp_path / "table.parquet"
    pl.DataFrame({"area": [8001.0], "size": ["2,5"], "member": [1]}).write_parquet(path)
    model = fitted(area=["08001", "28001"], size=[1.5, 2.5], member=[True, False])
    assert read_table(path, like=model).row(0) == ("08001", 2.5, True)
    with pytest.warns(VecinosWarning, match="column 'member': 1 cell holds stray text"):
        read_table(path, like=fitted(member=[date(2024, 1, 1), date(2024, 2, 1)]))


@pytest.mark.parametrize("marker", ["?", "NA", "#N/A"])
def test_a_missing_marker_is_only_a_level_that_is_spelled_as_it_is(read, fitted, marker):
    content = f"x,other\n{marker},1\nred,1\n"
    quoted = fitted(x=[f"'{marker}'", "'red'", "'blue'"])
    assert read(content, like=quoted)["x"].to_list() == [None, "'red'"]
    padded = fitted(x=[f"{marker} ", "red", "blue"])
    assert read(content, like=padded)["x"].null_count() == 0
