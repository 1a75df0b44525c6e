"""Tables whose later rows may be familiar or new."""

import numpy as np
import polars as pl

START = np.datetime64("2020-01-01")
_NEW_ITEMS = 400


def orders_of(n_known, rows, seed, first_item=0):
    """Return orders of `n_known` items or, from `first_item` on, of new ones.

    An item's fee has little to do with its columns.
    """
    random, n_items = np.random.default_rng(0), n_known + _NEW_ITEMS
    items = random.normal(size=(n_items, 3)).round(3)
    fees = (items[:, 0] + random.normal(0, 1.5, n_items)).round(2)
    n_drawn = _NEW_ITEMS if first_item else n_known
    chosen = first_item + np.random.default_rng(seed).integers(0, n_drawn, rows)
    return pl.DataFrame(items[chosen], schema=["a", "b", "c"]), fees[chosen]


def hires(rows, seed, days=(0, 3000)):
    random = np.random.default_rng(seed)
    day, grade = random.integers(*days, rows), random.normal(size=rows)
    X = pl.DataFrame({"hired": START + day, "grade": grade})
    return X, 90 - day / 60 + 3 * grade + random.normal(0, 2, rows)
