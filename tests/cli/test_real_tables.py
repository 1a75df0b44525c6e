import polars as pl
import pytest


@pytest.mark.slow
def test_every_real_table_trains_with_no_option_but_the_target(cli, shared):
    index = pl.read_csv(shared / "tables" / "index.csv")
    for name, task, target, rows, columns in index[
        "name", "task", "target", "rows", "columns"
    ].rows():
        result = cli("train", shared / "tables" / f"{name}.csv", "--target", target, "--json").json
        assert (result["task"], result["n_rows"], len(result["columns"])) == (
            task,
            rows,
            columns,
        ), name
        assert result["held_out"]["roc_auc" if task == "classification" else "r2"] > 0.45, name
