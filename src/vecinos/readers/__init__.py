"""Reading users' tables."""

import os
from pathlib import Path
from typing import Any

import polars as pl


def read_table(path: str | os.PathLike[str], like: Any = None) -> pl.DataFrame:
    """A CSV or Parquet file as a polars frame."""
    if Path(path).suffix == ".parquet":
        return pl.read_parquet(path, glob=False)
    return pl.read_csv(path, glob=False, null_values="NA", infer_schema_length=None)
