import json
import os
import sys
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vecinos
from vecinos.cli.app import main

os.environ["MPLBACKEND"] = "agg"  # Plots open no window, even where there is a screen.

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "data" / "cases"


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not (folder / "chapter").is_dir():
        pytest.skip("the textbook's data and the real tables belong to others: no ../shared here")
    return folder


@pytest.fixture(scope="session")
def penguins_path():
    return ROOT / "examples" / "penguins.csv"


@pytest.fixture(scope="session")
def penguins(penguins_path):
    table = vecinos.read_table(penguins_path)
    return table.drop("species"), table["species"]


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "arrow"])
def frame(request):
    """Builds a frame from a dict of lists, in each library."""
    return request.param


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def quietly():
    with warnings.catch_warnings(action="ignore", category=vecinos.VecinosWarning):
        yield


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Run(ended.value.code or 0, *capsys.readouterr())

    return run


@dataclass
class Trained:
    model: Any
    notices: list[str]

    def score(self, name):
        return self.model.cv_results_[f"mean_test_{name}"][self.model.best_index_]

    def said(self, *words):
        return [line for line in self.notices if all(word in line for word in words)]


@pytest.fixture(
    params=["tuned", "auto", "tuned command", pytest.param("auto command", marks=pytest.mark.slow)]
)
def train(request, cli, tmp_path):
    """Fits a table with default settings: tuned and Auto, in Python and as a command."""
    is_auto = "auto" in request.param

    def in_python(table, target, groups):
        kind = "Regressor" if table[target].dtype.is_float() else "Classifier"
        model = getattr(vecinos, f"AutoKNN{kind}" if is_auto else f"KNN{kind}CV")()
        model.set_params(**{"outer_cv": "auto"} if is_auto else {})
        X = table.drop(target, *[groups] * bool(groups))
        with warnings.catch_warnings(record=True, action="always") as caught:
            model.fit(X, table[target], groups=table[groups] if groups else None)
        return Trained(model, [str(warning.message) for warning in caught])

    def as_a_command(table, target, groups):
        table.write_csv(tmp_path / "table.csv")
        options = [*["--auto"] * is_auto, *["--group", groups] * bool(groups)]
        run = cli("train", "table.csv", "-t", target, "-o", "m.vecinos", *options)
        if run.status:
            raise vecinos.VecinosError(run.err)
        return Trained(vecinos.load(tmp_path / "m.vecinos"), run.err.splitlines())

    def run(table, target, groups=None):
        table = table if isinstance(table, pl.DataFrame) else pl.read_csv(CASES / table)
        return (as_a_command if "command" in request.param else in_python)(table, target, groups)

    run.is_auto = is_auto
    return run


@pytest.fixture(scope="session")
def real(shared):
    """Gives a real table's training rows, and the 30% of its rows that are new."""

    def split(name, folder="tables"):
        table = pl.read_csv(shared / folder / f"{name}.csv", infer_schema_length=None)
        table = table.sample(fraction=1, shuffle=True, seed=0)
        return table[: len(table) * 7 // 10], table[len(table) * 7 // 10 :]

    return split


@pytest.fixture
def notices():
    """Gives the notices of a call."""

    def of(call, *arguments, **options):
        with warnings.catch_warnings(record=True, action="always") as caught:
            call(*arguments, **options)
        return [str(warning.message) for warning in caught]

    return of
