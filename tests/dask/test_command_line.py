"""A folder of Parquet files gives what the same rows give in one file."""

import io
import json
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from vecinos.dask import parquet
from vecinos.workflows.files import open_data

QUICK = ("-k", "1,5", "--folds", 2, "--repeats", 1)


@pytest.fixture
def rows(cli, penguins_path):
    """In the working folder: all.parquet, and the same rows in the folder `rows`."""
    table = pl.read_csv(penguins_path, null_values=["NA", ""])
    table.write_parquet("all.parquet")
    Path("rows").mkdir()
    table[:0].write_parquet("rows/part.1.parquet")
    table[:200].write_parquet("rows/part.2.parquet")
    table[200:].select(table.columns[::-1]).cast({"year": pl.Int16}).write_parquet(
        "rows/part.10.parquet"
    )
    Path("rows/_SUCCESS").touch()
    return table


def test_parquet_files_are_read_under_any_name_and_others_are_named(cli, rows):
    Path("rows/part.10.parquet").rename("rows/000010_0")
    Path("rows/more.csv").write_text("a,b\n")
    result = cli("train", "rows", "-t", "species", *QUICK, "--json")
    assert json.loads(result.out)["n_rows"] == len(rows)
    assert "passed over 'more.csv'" in result.err


@pytest.mark.parametrize("options", [(), ("--na", "Dream"), ("--nominal", "year")])
@pytest.mark.slow
def test_a_file_and_a_folder_that_holds_only_it_give_one_model(cli, rows, options):
    codes = pl.Series([28001, 8002, 41003, 46004] * 86)
    table = rows.with_columns(zip=codes, share=pl.format("{}%", "flipper_length_mm"))
    Path("alone").mkdir()
    table.write_parquet("alone/all.parquet")
    file, folder = (
        cli("train", data, "-t", "species", *QUICK, *options, "-o", model, "--json").json
        for data, model in (("alone/all.parquet", "m"), ("alone", "shards"))
    )
    assert cli("info", "shards").out == cli("info", "m").out
    assert folder["best_score"] == pytest.approx(file["best_score"], abs=1e-12)
    assert folder["columns"]["zip"] == "nominal"


@pytest.mark.slow
def test_every_command_on_a_running_cluster(cli, rows, cluster):
    there = ("--scheduler", cluster.scheduler.address)
    local = cli("train", "all.parquet", "-t", "species", *QUICK, "-o", "one.vecinos")
    sharded = cli("train", "rows", "-t", "species", *QUICK, "-o", "shards", *there)
    assert (sharded.status, sharded.out) == (0, local.out.partition("\nTry --auto")[0])
    assert cli("info", "shards").out == cli("info", "one.vecinos").out

    def predictions(*arguments):
        return pl.read_csv(io.StringIO(cli("predict", *arguments).out))

    expected = predictions("one.vecinos", "all.parquet")
    assert_frame_equal(predictions("shards", "rows", *there), expected, abs_tol=1e-9)
    assert_frame_equal(predictions("one.vecinos", "rows", *there), expected)
    scored = cli("evaluate", "shards", "rows", *there)
    assert scored.out == cli("evaluate", "one.vecinos", "all.parquet").out
    assert "optimistic" in scored.out


@pytest.mark.slow
def test_workers_of_its_own_with_weights_and_groups(cli, rows):
    options = ["-t", "body_mass_g", *QUICK, "--group", "island", "--sample-weight", "year"]
    found = cli("train", "rows", *options, "--json", "--workers", 1).json
    expected = cli("train", "all.parquet", *options, "--json").json
    assert found["best_params"] == expected["best_params"]
    assert found["best_score"] == pytest.approx(expected["best_score"], abs=1e-9)
    assert found["held_out"] == pytest.approx(expected["held_out"], abs=1e-9)


def test_folders_at_home(cli, rows, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(Path.cwd()))
    assert cli("train", "~/rows", "-t", "species", *QUICK, "-o", "~/shards").status == 0
    assert cli("info", "~/shards").out == cli("info", "shards").out
    assert cli("predict", "~/shards", "~/rows", "-o", "~/new.csv").status == 0
    assert len(pl.read_csv("new.csv")) == len(rows)
    assert "part of the table" in cli("predict", "shards", "~/rows", "-o", "rows/new.csv").err
    assert "overwrite" in cli("predict", "shards", "~/rows", "-o", "rows/part.2.parquet").err


def test_a_large_file_is_cut_into_partitions(rows, cluster, monkeypatch):
    monkeypatch.setattr(parquet, "_CELLS_IN_A_PARTITION", 149)
    with open_data("rows", None) as source:
        column = parquet.folder_columns(source, ["year"])["year"]
    assert column.sizes == [150, 50, 144]
    assert column.places[1].endswith("part.2.parquet' after row 150")
    assert column.parts[1].compute()["year"].equals(rows["year"][150:200])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.exclude("sex"), "'rows/part.2.parquet' has 'sex', and 'rows/part.3.parquet' does not"),
        (pl.all().cast(pl.String), "'bill_length_mm' holds String in 'rows/part.3.parquet'"),
    ],
)
def test_files_that_disagree_are_refused_before_any_worker_starts(cli, rows, change, message):
    rows.select(change).write_parquet("rows/part.3.parquet")
    run = cli("train", "rows", "-t", "species", "--workers", 0)
    assert run.status == 2
    assert f"error: the partitions' columns disagree: {message}" in run.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train rows -t species --workers 0", "--workers must be 1 or more"),
        ("train rows -t species --workers 1 --scheduler x", "cannot be used together"),
        ("train all.parquet -t species --workers 1", "takes a folder of Parquet files"),
        ("train rows -t species -o rows", "holds something other than a model"),
        ("train rows -t species --report r.html", "--report is not available"),
        ("train rows -t species --auto", "--auto is not available"),
        ("train rows -t species --within year=1", "--within is not available"),
        ("predict rows all.parquet --exclude no.csv", "--exclude is not available"),
        ("predict rows all.parquet --only yes.csv", "--only is not available"),
        ("predict one.vecinos rows --workers 1 --only yes.csv", "--only is not available"),
        ("predict rows all.parquet --workers 1", "is not a folder of shards"),
        ("predict one.vecinos rows -o rows/new.parquet", "would become part of the table"),
        ("predict one.vecinos rows -o rows/part.2.parquet", "would overwrite the input"),
        ("explain rows all.parquet --row 1", "explain is not available"),
    ],
)
def test_mistakes(cli, rows, arguments, message):
    run = cli(*arguments.split())
    assert (run.status, run.err.count("\n")) == (2, 1)
    assert message in run.err
