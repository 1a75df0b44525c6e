from contextlib import ExitStack
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

dask = pytest.importorskip("dask")
dd = pytest.importorskip("dask.dataframe")


running = ExitStack()


@cache
def shared_client():
    import vecinos.dask

    running.callback(shared_client.cache_clear)
    workers = vecinos.dask.local_cluster(2, threads_per_worker=1, memory_limit=None)
    return running.enter_context(workers)


@pytest.fixture(scope="module")
def cluster():
    """Two worker processes on loopback, for all tests of this folder."""
    return shared_client()


@pytest.hookimpl(trylast=True)
def pytest_runtest_teardown(item, nextitem):
    """A fixture of the whole session would leave them running under every later test."""
    if nextitem is None or nextitem.path.parent != item.path.parent:
        running.close()


def pytest_sessionfinish():
    running.close()


@pytest.fixture(scope="session")
def joined():
    """Makes a Dask frame whose partitions are the given pandas frames, unchecked."""

    def join(*pieces):
        parts = [dask.delayed(piece, traverse=False) for piece in pieces]
        return dd.from_delayed(parts, pieces[0].iloc[:0], verify_meta=False)

    return join


@pytest.fixture(scope="session")
def cut(joined):
    """Makes a Dask frame that is cut before the given rows."""

    def cut_at(table, *rows):
        return joined(*(table.iloc[a:b] for a, b in pairwise([0, *rows, len(table)])))

    return cut_at


@pytest.fixture(scope="session")
def mixed():
    """Makes predictors of every kind, on coarse grids so that ties are heavy, and two targets.

    Rows are sorted by class, so that partitions lack classes, and categories with them.
    """

    def make(rows, seed, blanks=True):
        random = np.random.default_rng(seed)
        grade = np.sort(random.choice(3, rows, p=[0.55, 0.3, 0.15]))
        table = pd.DataFrame(
            {
                "count": (random.integers(0, 4, rows) + grade).astype(float),
                "far": 1e9 + random.integers(0, 3, rows) / 8,
                "smokes": random.choice(["no", "yes"], rows),
                "town": np.array(list("abcd"))[grade + random.integers(0, 2, rows)],
                "size": pd.Categorical.from_codes(
                    random.integers(0, 3, rows), ["S", "M", "L"], ordered=True
                ),
            }
        )
        if blanks:
            table = table.mask(random.random(table.shape) < 0.08)
        return table.assign(
            label=np.array(["low", "mid", "top"])[grade],
            amount=grade + random.integers(0, 8, rows) / 4,
        )

    return make
