import numpy as np
import pytest

from vecinos.dask.statistics import bracket, landmarks, quantile, window


def in_two_passes(shards, share):
    within = bracket([landmarks(cells) for cells in shards], share)
    windows = [window(cells, within) for cells in shards]
    return quantile(windows, within), sum(len(found.distinct) for found in windows)


@pytest.mark.parametrize("share", [0.25, 0.5, 0.75])
def test_numpy_is_the_oracle(share):
    random = np.random.default_rng(0)
    for _ in range(300):
        cells = random.normal(size=random.integers(1, 400)).round(random.integers(0, 4))
        cells = np.sort(cells) if random.random() < 0.5 else cells
        cells[1:][random.random(len(cells) - 1) < 0.2] = np.nan
        shards = np.split(cells, np.sort(random.integers(0, len(cells), random.integers(0, 6))))
        assert in_two_passes(shards, share)[0] == pytest.approx(np.nanquantile(cells, share), 1e-13)


def test_few_cells_travel():
    shards = np.random.default_rng(0).normal(size=(4, 250_000))
    median, gathered = in_two_passes(shards, 0.5)
    assert median == pytest.approx(np.median(shards), 1e-13)
    assert gathered < 5000
