"""A path means the same file to the guards, the readers and the writers."""

import shutil
from pathlib import Path

import pytest

import vecinos
from vecinos.report import save_plots, write_report

QUICK = "-t y -k 1,3 --folds 2 --repeats 1"
TABLE = "x,y\n" + "".join(f"{row / 8},{'ab'[row // 10]}\n" for row in range(20))


@pytest.fixture
def home(cli, tmp_path, monkeypatch):
    """Holds the table p.csv and the model m."""
    folder = tmp_path / "home"
    folder.mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(folder))
    (folder / "p.csv").write_text(TABLE)
    assert cli(*f"train home/p.csv {QUICK} -o home/m".split()).status == 0
    return folder


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("predict home/m ~/p.csv -o home/p.csv", "would overwrite the input"),
        ("predict home/m home/p.csv -o ~/p.csv", "would overwrite the input"),
        ("predict home/m home/p.csv -o missing/../home/p.csv", "would overwrite the input"),
        (f"train ~/table {QUICK} -o home/table", "would overwrite the input"),
        ("train home/p.csv -t y --folds-file ~/table -o home/table", "would overwrite the input"),
        ("evaluate ~/m home/p.csv --report home/m", "would overwrite the input"),
        ("evaluate home/m ~/table --report home/table", "would overwrite the input"),
        (f"train home/p.csv {QUICK} -o ~/new --report home/new", "is named for two files"),
        (f"train home/p.csv {QUICK} -o home/new --plots ~/new", "is named for two files"),
    ],
)
def test_no_spelling_gets_past_a_guard(cli, home, arguments, message):
    shutil.copy(home / "p.csv", home / "table")
    before = {file: file.read_bytes() for file in home.iterdir()}
    run = cli(*arguments.split())
    assert run.status == 2
    assert message in run.err
    assert {file: file.read_bytes() for file in home.iterdir()} == before


def test_commands_read_and_write_at_home(cli, home):
    outputs = "-o ~/new --plots ~/plots --report ~/plots/r.html"
    assert cli(*f"train ~/p.csv {QUICK} {outputs}".split()).status == 0
    assert cli("predict", "~/new", "~/p.csv", "-o", "~/out.csv").status == 0
    assert (home / "out.csv").read_text() == cli("predict", "home/m", "home/p.csv").out
    assert {file.suffix for file in (home / "plots").iterdir()} == {".png", ".html"}


def test_the_library_reads_and_writes_at_home(home):
    model = vecinos.load("~/m")
    vecinos.save(model, Path("~/new"))
    write_report(model, "~/r.html")
    assert set(save_plots(model, "~/plots")) == set((home / "plots").iterdir())
    assert {file.name for file in home.iterdir()} == {"p.csv", "m", "new", "r.html", "plots"}


@pytest.mark.parametrize("start", ["~$draft-", "./~/"])
def test_a_tilde_that_names_no_home_is_part_of_the_name(cli, home, start):
    Path("~").mkdir()
    Path(f"{start}p.csv").write_text("x\n0\n")
    assert cli("predict", "home/m", f"{start}p.csv", "-o", f"{start}out.parquet").status == 0
    assert vecinos.read_table(f"{start}out.parquet")["prediction"].to_list() == ["a"]
    assert {file.name for file in home.iterdir()} == {"p.csv", "m"}
