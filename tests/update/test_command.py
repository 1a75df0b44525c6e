"""`vecinos update`"""

import contextlib
import json
import shlex
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import vecinos
from vecinos.update import updating

pytestmark = pytest.mark.usefixtures("quietly")


def write_sales(path, rows, start=0, shift=0, grades=("poor", "good"), **options):
    random = np.random.default_rng(start)
    area = random.uniform(50, 250, rows).round(1)
    table = {
        "id": [f"H{at:04}" for at in range(start, start + rows)],
        "area": area,
        "grade": random.choice(grades, rows),
        "zone": random.choice(["north", "south"], rows),
        "tax": random.normal(size=rows),
        "price": (area + random.normal(shift, 10, rows)).round(1),
    }
    pl.DataFrame(table).write_csv(path, **options)
    return path


@pytest.fixture
def model(cli):
    write_sales("sold.csv", 120)
    flags = shlex.split("-t price --drop tax --ordinal grade=poor,good -k 3,5 --folds 3")
    assert cli("train", "sold.csv", *flags, "-o", "m.vecinos").status == 0
    return Path("m.vecinos").resolve()


def test_it_gives_the_model_that_the_library_does(cli, model):
    write_sales("new.csv", 20, 200, separator=";", decimal_comma=True)
    new, queries = vecinos.read_table("new.csv"), vecinos.read_table("sold.csv")
    expected = vecinos.load(model).remove_rows(["H0003", "H0009"]).add_rows(new, new["price"])
    run = cli("update", model, "--add", "new.csv", "--remove", "H0003,H0009")
    assert run.status == 0 and "note:" not in run.err
    assert "Scores on 20 new rows" in run.out and "on held-out training rows" in run.out
    assert "Removed 2 rows.\nAdded 20 rows, as rows 121 to 140.\nThe model has 138 rows." in run.out
    assert (vecinos.load(model).predict(queries) == expected.predict(queries)).all()
    assert "138 (since training, 20 added and 2 removed)" in cli("info", model).out


def test_another_output_leaves_the_model_as_it_was(cli, model):
    before = model.read_bytes()
    found = json.loads(
        cli("update", model, "--remove-rows", "1-2", "-o", "new.vecinos", "--json").out
    )
    assert (found["n_removed"], found["n_rows"], found["needs_training"]) == (2, 118, False)
    assert model.read_bytes() == before
    assert vecinos.load("new.vecinos").columns_[0].levels[0] == "H0002"


def test_rows_without_an_identifier_are_numbered_from_one(cli, penguins_path):
    cli("train", penguins_path, "-t", "species", "-k", "3", "--folds", "2", "-o", "p.vecinos")
    assert cli("update", "p.vecinos", "--remove", "1,344").status == 0
    assert vecinos.load("p.vecinos").fitted_.dataset.row_numbers[[0, -1]].tolist() == [1, 342]
    assert "numbered from 1 to 344" in cli("update", "p.vecinos", "--remove", "0").err


def test_the_command_that_it_gives_trains_the_same_kind_of_model(cli):
    write_sales("sold.csv", 120)
    flags = "--drop tax --ordinal grade=poor,good --same zone --column-weight area=2 -k 3,5 "
    flags += "--metric gower,manhattan --aggregate median --folds 3 --repeats 2"
    cli("train", "sold.csv", "-t", "price", *shlex.split(flags), "-o", "my model")
    trained = vecinos.load("my model")
    run = cli("update", "my model", "--add", write_sales("new.csv", 20, 200, shift=60))
    assert "seem to have drifted" in run.err
    command = shlex.split(run.err.partition("current rows: ")[2].splitlines()[0])
    assert cli(*["sold.csv" if word == "TABLE" else word for word in command[1:]]).status == 0
    again = vecinos.load("my model")
    assert again.columns_ == trained.columns_ and again.best_score_ == trained.best_score_
    assert again.fitted_.parameters == trained.fitted_.parameters


def test_a_new_ordered_level_needs_its_place(cli, model):
    write_sales("new.csv", 4, 200, grades=["fair"])
    run = cli("update", model, "--add", "new.csv", "-o", "blank.vecinos")
    assert "'fair' has no place" in run.err and "--ordinal" in run.err
    assert cli("update", model, "--add", "new.csv", "--ordinal", "grade=poor,fair,good").status == 0
    assert vecinos.load(model).columns_[2].levels == ("poor", "fair", "good")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "nothing to change; pass --add FILE or --remove ID"),
        ("--remove H0001,H7", "no training row has the 'id' 'H7'"),
        ("--remove H0001 --add sold.csv", "the 120 rows that were used in training"),
        ("--remove-rows 1-120", "every training row"),
        ("--remove H0001 --add absent.csv", "absent.csv"),
        ("--add narrow.csv", "lacks column 'area'"),
        ("--add unsold.csv", "'price'"),
        ("--add new.csv --add sold.csv", "one file"),
        ("--add new.csv -t area", "one of the model's predictors"),
        ("--add new.csv -o new.csv", "names the model's file"),
        ("--remove H0001 --sample-weight tax", "only applies with --add"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_the_file(cli, model, arguments, message):
    table, before = pl.read_csv(write_sales("new.csv", 5, 200)), model.read_bytes()
    table.drop("area").write_csv("narrow.csv")
    table.drop("price").write_csv("unsold.csv")
    run = cli("update", model, *arguments.split())
    assert run.status == 2 and message in run.err and len(run.err.splitlines()) == 1
    assert model.read_bytes() == before and not list(model.parent.glob(".vecinos-*"))


def test_a_folder_of_shards_is_refused_by_name(cli):
    Path("shards").mkdir()
    run = cli("update", "shards", "--remove", "1")
    assert (
        run.status == 2
        and "update is not available for a model whose rows are in shards" in run.err
    )


def test_a_failure_while_writing_leaves_the_file(cli, model, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    before = model.read_bytes()
    monkeypatch.setattr("os.fsync", fail)
    assert "No space left" in cli("update", model, "--remove", "H0001").err
    assert model.read_bytes() == before and not list(model.parent.glob(".vecinos-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="it has no locks")
def test_updates_at_once_lose_nothing(model, monkeypatch):
    real, together = updating.update, threading.Barrier(3)

    def once_all_have_read(*arguments):
        """Without a lock, all three get here with the same model."""
        with contextlib.suppress(threading.BrokenBarrierError):
            together.wait(0.3)
        return real(*arguments)

    monkeypatch.setattr(updating, "update", once_all_have_read)
    files = [write_sales(f"new{at}.csv", 5, 200 + 5 * at) for at in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda file: vecinos.workflows.update(model, add=file), files))
    assert len(vecinos.load(model).columns_[0].levels) == 135


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="it has no locks")
def test_two_commands_at_once_lose_nothing(model):
    changes = [["--add", write_sales("new.csv", 5, 200)], ["--remove", "H0001"]]
    command = [sys.executable, "-m", "vecinos", "update", model]
    running = [subprocess.Popen([*command, *change]) for change in changes]
    assert [one.wait() for one in running] == [0, 0]
    assert vecinos.load(model).n_samples_fit_ == 124


def test_a_file_that_another_writer_replaced_is_left_as_it_wrote_it(cli, model, monkeypatch):
    real = updating.update

    def after_training_again(*arguments):
        vecinos.save(vecinos.KNNRegressor(1).fit([[1], [2]], [1, 2]), model)
        return real(*arguments)

    monkeypatch.setattr(updating, "update", after_training_again)
    assert "changed by another program" in cli("update", model, "--remove", "H0001").err
    assert vecinos.load(model).n_samples_fit_ == 2


def test_it_speaks_spanish(cli, model):
    with vecinos.using_language("es"):
        run = cli("update", model, "--add", write_sales("new.csv", 40, 200), "--remove", "H0001")
    assert "Se quitó 1 fila." in run.out and "vuelva a entrenar" in run.err
