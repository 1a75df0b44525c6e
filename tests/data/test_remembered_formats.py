"""`fit` gives a model a file's format only if its frame holds that file's rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
import pytest

from vecinos import KNNClassifier, read_table
from vecinos.data.training import format_cache

pytestmark = pytest.mark.usefixtures("quietly")


def drawn(seed, rows=120, numbers=True, classes=("A", "B")):
    random = np.random.default_rng(seed)
    words = {name: random.choice([f"{name} {n}" for n in range(9)], rows) for name in "pqr"}
    amounts = {name: random.normal(size=rows).round(4) for name in ("u", "v") if numbers}
    return pl.DataFrame(words | amounts | {"y": random.choice(classes, rows)})


def read(table, path, marker="X"):
    table.write_csv(path)
    return read_table(path, na=[marker])


def markers_of(table):
    X = table[[name for name in table.columns if name != "y"]]
    file_format = KNNClassifier(1).fit(X, table["y"]).fitted_.schema.file_format
    return file_format and file_format.missing


@pytest.mark.parametrize("numbers", [True, False])
@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: table.drop("q"),
        lambda table: table.with_columns(table[:, -2].clone().scatter(0, table[7, -2])),
        lambda table: table[5:15],
        lambda table: table.sample(fraction=0.7, shuffle=True, seed=0),
        lambda table: table.to_pandas(),
        lambda table: table.to_pandas().astype({"p": "category"}),
        lambda table: table.with_columns(extra=pl.col("p") + "!"),
        lambda table: table.with_columns(pl.col("p").reverse()),
    ],
)
def test_a_frame_from_the_file_is_recognised(tmp_path, numbers, change):
    table = read(drawn(0, numbers=numbers, classes=("A", "B", "X")), tmp_path / "t.csv")
    assert markers_of(change(table)) == ("X",)


def test_dates_booleans_and_blanks_survive_pandas(tmp_path):
    lines = [
        f"2024-01-{n + 1:02},{['TRUE', 'FALSE', ''][n % 3]},{n or ''},{n % 2}" for n in range(9)
    ]
    (tmp_path / "t.csv").write_text("\n".join(["day,flag,count,y", *lines]))
    assert markers_of(read_table(tmp_path / "t.csv", na=["X"]).to_pandas()) == ("X",)


@pytest.mark.parametrize("numbers", [True, False])
@pytest.mark.parametrize("classes", [("A", "B"), ("A", "X")])
def test_other_rows_under_the_same_headers_are_not(tmp_path, numbers, classes):
    read(drawn(0, numbers=numbers), tmp_path / "t.csv")
    for seed in range(1, 6):
        assert markers_of(drawn(seed, numbers=numbers, classes=classes)) is None


def test_a_frame_that_holds_the_files_marker_is_not(tmp_path):
    table = read(drawn(0), tmp_path / "t.csv")
    table[1, "y"] = "X"
    assert markers_of(table) is None


def test_a_shared_counter_and_few_values_prove_nothing(tmp_path):
    def table(seed):
        return drawn(seed).select("u", "y", id=pl.int_range(120), year=2024)

    read(table(0), tmp_path / "t.csv")
    assert markers_of(table(1)) is None


def test_a_rescaled_column_is_no_longer_percentages(tmp_path):
    table = read(
        drawn(0).with_columns(rate=pl.format("{}%", pl.int_range(120))), tmp_path / "t.csv"
    )
    for rates, percents in [(pl.col("rate"), ("rate",)), (pl.col("rate") / 100, ())]:
        model = KNNClassifier().fit(table.drop("y").with_columns(rates), table["y"])
        assert model.fitted_.schema.file_format.percents == percents


def test_each_thread_gets_its_own_files_format(tmp_path):
    def work(seed):
        return markers_of(read(drawn(seed + 100), tmp_path / f"{seed}.csv", f"none {seed}"))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(16))) == [(f"none {seed}",) for seed in range(16)]


def test_no_cell_is_kept(tmp_path):
    table = read(drawn(0), tmp_path / "t.csv")
    kept = pickle.dumps(format_cache._reads[0])
    assert b"p 1" not in kept and table["u"].to_numpy()[:1].tobytes() not in kept
