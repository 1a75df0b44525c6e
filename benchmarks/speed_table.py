"""Write ROWS x 20 normal numbers and a noisy label into FOLDER, as CSV and as Parquet."""

import sys
from pathlib import Path

import numpy as np
import polars as pl

rows, folder = int(sys.argv[1]), Path(sys.argv[2])
random = np.random.default_rng(0)
values = random.normal(size=(rows, 20)).round(4)
label = np.where(values[:, :5].sum(axis=1) + random.normal(size=rows) > 0, "yes", "no")
table = pl.DataFrame(values).with_columns(label=label)
table.write_csv(folder / "table.csv")
table.write_parquet(folder / "table.parquet")
