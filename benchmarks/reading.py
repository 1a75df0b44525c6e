"""Time `read_table` beside `polars.read_csv` on a large CSV, and print a Markdown table.

    python benchmarks/reading.py [--rows 1000000] [--columns 20]

The budget is three times polars' best time on the clean file, plus one second.
"""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from polars.testing import assert_frame_equal

from vecinos import read_table


def make_table(rows: int, columns: int) -> pl.DataFrame:
    """Mostly decimals, with counts, a column that has gaps, and a text label."""
    rng = np.random.default_rng(0)
    table = {
        f"x{at}": pl.Series(
            rng.integers(0, 5000, rows) if at % 5 == 4 else rng.normal(50, 100, rows).round(4)
        )
        for at in range(columns - 1)
    }
    table["x0"] = table["x0"].scatter(np.arange(0, rows, 50), None)
    return pl.DataFrame({**table, "label": rng.choice(["bought", "left", "waiting"], rows)})


def best_time(read: Callable[[], pl.DataFrame], expected: pl.DataFrame, repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        table = read()
        times.append(time.perf_counter() - start)
        assert_frame_equal(table, expected, check_exact=True)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    table = make_table(arguments.rows, arguments.columns)
    with TemporaryDirectory() as folder:
        clean, spanish = Path(folder, "clean.csv"), Path(folder, "spanish.csv")
        table.write_csv(clean)
        spanish.write_bytes(clean.read_bytes().translate(bytes.maketrans(b",.", b";,")))
        readers = {
            ("clean", "polars.read_csv"): lambda: pl.read_csv(clean),
            ("clean", "vecinos.read_table"): lambda: read_table(clean),
            ("semicolons, decimal commas", "polars.read_csv, told the dialect"): lambda: (
                pl.read_csv(spanish, separator=";", decimal_comma=True)
            ),
            ("semicolons, decimal commas", "vecinos.read_table"): lambda: read_table(spanish),
        }
        times = {case: best_time(read, table, arguments.repeats) for case, read in readers.items()}

    budget = 3 * times["clean", "polars.read_csv"] + 1
    print(
        f"{table.height:,} x {table.width}, best of {arguments.repeats}, polars {pl.__version__} "
        f"with {pl.thread_pool_size()} threads; budget {budget:.2f} s\n"
    )
    print("| File | Reader | Seconds | Within budget |\n| --- | --- | ---: | --- |")
    for (file, reader), seconds in times.items():
        verdict = "" if reader.startswith("polars") else "yes" if seconds <= budget else "NO"
        print(f"| {file} | {reader} | {seconds:.2f} | {verdict} |")


if __name__ == "__main__":
    main()
