"""A metric fitted from the merged statistics of partitions, against one fitted from all rows."""

import pickle

import numpy as np
import oracle
import pytest

from vecinos import NearestNeighbors
from vecinos.engine.distances.measure import distance_matrix
from vecinos.engine.distances.registry import (
    METRICS,
    fit_metric,
    mean_gaps_needed,
    quartiles_needed,
)
from vecinos.engine.distances.statistics import (
    ColumnStatistics,
    MergedStatistics,
    mean_gap,
    merge_moments,
    partial_moments,
    zero_or_one_columns,
)


def merged_statistics(spec, values):
    """They hold only what the metric says that it needs."""
    width = values.shape[1]
    partials = [partial_moments(part) for part in np.split(values, [1, 1, 70])]
    quartiles = np.full((3, width), np.nan)
    for line, j in quartiles_needed(spec, np.ones(width, bool)):
        quartiles[line, j] = np.nanquantile(values[:, j], (line + 1) / 4)
    gaps = {
        j: mean_gap(np.sort(values[~np.isnan(values[:, j]), j]), spec.kinds[j])
        for j in mean_gaps_needed(spec, np.isnan(values).any(axis=0))
    }
    return MergedStatistics(len(values), merge_moments(partials), quartiles, gaps)


def matrix(metric, train, queries):
    return distance_matrix(metric, metric.embed(train), metric.embed(queries))


@pytest.mark.parametrize("scale", [None, "standard", "range", "robust"])
@pytest.mark.parametrize(
    ("name", "kinds"),
    [("euclidean", "nnbc"), ("gower", "nnbc"), ("cosine", "nnn"), ("jaccard", "bbbbb")],
)
def test_merged_statistics_give_the_same_distances(spec_for, name, kinds, scale):
    train, queries = np.split(oracle.mixed_table(np.random.default_rng(0), 230, kinds), [200])
    spec = spec_for(train, name, scale, kinds)
    merged = pickle.loads(pickle.dumps(fit_metric(spec, merged_statistics(spec, train))))
    whole = fit_metric(spec, ColumnStatistics(train))
    np.testing.assert_allclose(
        matrix(merged, train, queries), matrix(whole, train, queries), atol=1e-12
    )


@pytest.mark.parametrize("name", METRICS)
def test_every_metric_keeps_what_it_was_fitted_from(spec_for, name):
    kinds = "nn" if name == "haversine" else "bbbb"
    values = oracle.mixed_table(np.random.default_rng(0), 30, kinds) % 90
    spec, statistics = spec_for(values, name, "range", kinds), ColumnStatistics(values)
    metric = fit_metric(spec, statistics)
    assert metric.spec is spec
    assert metric.statistics is statistics


@pytest.mark.parametrize("name", ["euclidean", "manhattan", "mahalanobis"])
def test_reweighting_equals_fitting_with_those_weights(fitted, name):
    values = oracle.mixed_table(np.random.default_rng(0), 30, "nnbc")
    weights = np.array([2, 0.5, 1, 3])
    reweighted = fitted(values, name, "standard", "nnbc").reweighted(weights)
    expected = fitted(values, name, "standard", "nnbc", weights)
    np.testing.assert_array_equal(reweighted.pairwise(values), expected.pairwise(values))


@pytest.mark.parametrize("scale", ["rank", "bins", "blend"])
def test_whole_numbers_get_the_same_ranks_in_one_batch_as_one_by_one(fitted, scale):
    random = np.random.default_rng(0)
    train = random.integers(-20, 20, (300, 2)) * [3.0, 0.5]
    metric, queries = fitted(train, "euclidean", scale), random.integers(-90, 90, (4000, 2)) * 1.0
    one_by_one = np.concatenate([metric.embed(query[None]) for query in queries[:200]])
    np.testing.assert_array_equal(metric.embed(queries)[:200], one_by_one)


def test_moments_in_blocks_are_accurate_and_the_same_on_any_number_of_threads():
    values = np.random.default_rng(0).normal(size=(3000, 1000))
    values[:, 0] += 1e12
    values[:1500, 1], values[:, 2], values[:, 3] = np.nan, np.nan, 0.1
    one, several = ColumnStatistics(values), ColumnStatistics(values)
    several.threads = 3
    np.testing.assert_array_equal(one.moments, several.moments)
    assert np.array(one.moments)[:, 2:4].T.tolist() == [[0] * 5, [3000, 0.1, 0.1, 0.1, 0]]
    others = np.delete(values - values[-1], [2, 3], axis=1)
    np.testing.assert_allclose(
        np.delete(one.moments.deviation, [2, 3]), np.nanstd(others, axis=0, ddof=1), rtol=1e-12
    )
    np.testing.assert_allclose(one.moments.mean[4:], values[:, 4:].mean(axis=0), atol=1e-14)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_one_late_cell_keeps_a_column_of_an_array_from_being_binary(dtype):
    table = np.random.default_rng(0).integers(2, size=(5000, 11)).astype(dtype)
    table[4999, 3], table[70, 8], table[:, 5] = 2, 7, 9
    expected = np.isin(table, [0, 1]).all(axis=0)
    np.testing.assert_array_equal(zero_or_one_columns(table), expected)
    types = NearestNeighbors().fit(table).column_types_.values()
    assert [kind == "binary" for kind in types] == expected.tolist()
