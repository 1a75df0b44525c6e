from dataclasses import replace

import numpy as np
import oracle
import pytest

from vecinos.engine.kriging import Covariance, Kriging


def problem(seed):
    """Any number of queries, neighbours, numbers and categories, with some lists cut short."""
    random = np.random.default_rng(seed)
    count, listed, n_numbers, n_categories = random.integers([1, 1, 1, 0], [70, 40, 9, 3])
    points = np.hstack(
        [random.normal(size=(200, n_numbers)), random.integers(3, size=(200, n_categories))]
    )
    weights = random.uniform(0.02, 1, points.shape[1])
    covariance = Covariance(weights, int(n_numbers), random.uniform(0.5, 4), random.uniform())
    near = random.integers(70, 200, size=(count, listed))  # so some are listed twice
    noise = 10 ** random.uniform(-4, 1, near.shape)
    noise[np.arange(listed) >= random.integers(1, listed + 1, (count, 1))] = np.inf
    return covariance, points, points[:count], near, noise, random.normal(size=near.shape)


@pytest.mark.parametrize("seed", range(12))
def test_weights_equal_numpys(seed):
    covariance, points, queries, near, noise, _ = given = problem(seed)
    for query, found in enumerate(Kriging(*given).weights):
        listed = np.isfinite(noise[query])
        cells = np.vstack([points[near[query, listed]], queries[query]])
        gaps = abs(cells[:, None] - cells)
        gaps[..., covariance.n_numbers :] = gaps[..., covariance.n_numbers :] > 0
        whole = oracle.covariance(gaps * covariance.weights, covariance.rate, covariance.mix)
        among = whole[:-1, :-1] + np.diag(noise[query, listed])
        assert found[listed] == pytest.approx(
            oracle.kriging_weights(among, whole[-1, :-1]), abs=1e-8
        )
        assert not found[~listed].any()


@pytest.mark.parametrize("seed", range(6))
def test_the_gradient_equals_finite_differences(seed):
    covariance, *places, noise, targets = given = problem(seed)
    width, step = len(covariance.weights), 1e-4

    def estimates(move):
        moved = replace(
            covariance,
            weights=covariance.weights * np.exp(move[:width]),
            rate=covariance.rate * np.exp(move[-3]),
            mix=covariance.mix + move[-2],
        )
        return (Kriging(moved, *places, noise * np.exp(move[-1])).weights * targets).sum(axis=1)

    slopes = [(estimates(m) - estimates(-m)) / (2 * step) for m in step * np.eye(width + 3)]
    found = np.column_stack(Kriging(*given).gradient())
    np.testing.assert_allclose(found, np.transpose(slopes), rtol=1e-3, atol=1e-5)


def test_identical_neighbours_and_a_query_at_any_distance_share_the_weight():
    covariance, queries = Covariance(np.ones(2), 2, 2.0, 0.5), np.array([[0, 0], [1e100, -1e100]])
    near, noise = np.tile(np.arange(200), (2, 1)), np.full((2, 200), 1e-6)
    weights = Kriging(covariance, np.zeros((200, 2)), queries, near, noise).weights
    np.testing.assert_allclose(weights, 1 / 200, rtol=1e-5)
