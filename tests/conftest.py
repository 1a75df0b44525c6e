import json
import warnings
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import vecinos
from vecinos.cli.app import main

ROOT = Path(__file__).parent.parent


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
