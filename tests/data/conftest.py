from dataclasses import dataclass
from typing import Any

import pandas as pd
import polars as pl
import pytest

from vecinos.io.readers import ReadOptions, open_table
from vecinos.model.options import Options
from vecinos.model_selection import training
from vecinos.notices import collecting


@dataclass
class Learned:
    """A model of one column, `x`, and what it made of that column's cells."""

    model: Any
    notices: list
    table_of: Any

    @property
    def column(self):
        return self.model.schema.columns[0]

    @property
    def values(self):
        return self.column.decode(self.model.dataset.column(0)).to_list()

    @property
    def kinds(self):
        return [notice.kind for notice in self.notices if notice.kind != "merged_spellings"]

    @property
    def said(self):
        return "\n".join(map(str, self.notices))

    def query(self, cells):
        """Return the values that the model reads in some new cells, and its notices by kind."""
        with collecting(warns=False) as notices:
            values = self.model.reader.read(self.table_of(cells, like=self.model)[0]).values
        read = self.column.decode(values if self.column.width > 1 else values[:, 0])
        return read.to_list(), {notice.kind: notice for notice in notices}


@pytest.fixture(params=["file", "pandas", "polars", "dicts"])
def learned(request, tmp_path):
    """Trains on a column of cells, given as the commands read a file, or as a frame."""

    def table_of(cells, like=None, column_types=None):
        if request.param == "dicts":
            return [{"x": cell} for cell in cells], None
        if request.param != "file":
            return (pd if request.param == "pandas" else pl).DataFrame({"x": cells}), None
        pl.DataFrame({"x": cells, "other": "a"}).write_csv(tmp_path / "cells.csv")
        options = ReadOptions(column_types, header=True)
        with open_table(tmp_path / "cells.csv", options, like) as source:
            return source.read(["x"]), source.file_format

    def learn(cells, column_types=None):
        with collecting(warns=False) as notices:
            X, file_format = table_of(cells, column_types=column_types)
            options = Options("KNNRegressor", 1, column_types=column_types)
            y = [n % 2 + 0.5 for n in range(len(cells))]
            model = training.train(training.in_memory(options, X, y, file_format=file_format))
        return Learned(model, notices, table_of)

    return learn
