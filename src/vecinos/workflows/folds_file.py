"""A file of folds: a line for each data row, and a column for each repeat."""

from collections.abc import Iterator

import numpy as np

from vecinos.data.tables.names import may_name_rows
from vecinos.errors import VecinosError
from vecinos.io.readers import ReadOptions, open_table, read_table


def read_folds(path: str, rows: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Read the (train, test) pairs of a folds file, for a table of so many `rows`."""
    # A first row such as 1,2 could be names or folds, so the number of rows decides.
    with open_table(path, ReadOptions(header=False)) as source:
        has_header = source.grid.whole().cells.height != rows
    table = read_table(path, header=has_header)
    if len(table) != rows:
        raise VecinosError(
            "the folds file {path!r} has {count:,} rows, and the data has {rows:,}",
            path=path,
            count=len(table),
            rows=rows,
        )
    repeats = [c for c in table if not (may_name_rows(c.name) and c.n_unique() == rows)]
    for repeat in repeats:
        if repeat.null_count():
            row = repeat.is_null().arg_max()
            raise VecinosError(
                "the folds file {path!r} has no fold in row {row} of column {name!r}",
                path=path,
                row=(row or 0) + 1,
                name=repeat.name,
            )
        if repeat.n_unique() < 2:
            raise VecinosError(
                "column {name!r} of the folds file {path!r} puts every row in one fold",
                name=repeat.name,
                path=path,
            )
    held_out = (
        (repeat == fold).to_numpy() for repeat in repeats for fold in repeat.unique().sort()
    )
    return ((np.flatnonzero(~test), np.flatnonzero(test)) for test in held_out)
