import numpy as np
import pytest

from vecinos.engine.distances.base import MetricSpec
from vecinos.engine.distances.registry import fit_metric
from vecinos.engine.distances.statistics import ColumnStatistics

KINDS = {"n": "numeric", "b": "binary", "c": "nominal"}


@pytest.fixture
def spec_for():
    """Builds the spec of a table of the oracle's, in which `kinds` has a letter for each column."""

    def build(values, name, scale=None, kinds=None, weights=None, p=2.0):
        kinds = kinds or "n" * values.shape[1]
        return MetricSpec(
            name=name,
            scale=scale,
            p=p,
            weights=np.ones(len(kinds)) if weights is None else weights,
            kinds=tuple(KINDS[kind] for kind in kinds),
            column_names=tuple(f"{kind}{j}" for j, kind in enumerate(kinds)),
        )

    return build


@pytest.fixture
def fitted(spec_for):
    """Fits a metric to a table, given the arguments of `spec_for`."""
    return lambda values, *options: fit_metric(spec_for(values, *options), ColumnStatistics(values))
