"""How much each neighbour's vote weighs."""

from collections.abc import Callable
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from vecinos.voting.ties import ROUNDING, Neighbours

# As in R's kknn, a voter that ties with neighbour k + 1 keeps a sliver of weight.
_FARTHEST = 1 - 1e-6


class Weighting(NamedTuple):
    weigh: Callable[[Neighbours, int, np.ndarray], np.ndarray]  # from k, and the voters' count
    meaning: str
    depends_on_k: bool = True  # such a weighting also looks at neighbour k + 1


def _uniform(neighbours: Neighbours, k: int, voters: np.ndarray) -> np.ndarray:
    return np.ones_like(neighbours.distances)


def _inverse_distance(neighbours: Neighbours, k: int, voters: np.ndarray) -> np.ndarray:
    """Relative to the nearest, so that exact matches share all the weight."""
    distances = neighbours.distances
    return np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)


def _relative(neighbours: Neighbours, k: int, voters: np.ndarray) -> np.ndarray:
    """Each voter's distance as a share of the distance of neighbour k + 1."""
    copies = neighbours.copies[:, : k + 1]
    place = np.minimum((copies.cumsum(axis=1) <= k).sum(axis=1), (copies > 0).sum(axis=1) - 1)
    width = np.take_along_axis(neighbours.distances, place[:, None], axis=1)
    distances = neighbours.distances[:, : voters.max()]
    return np.minimum(distances / np.where(width > 0, width, 1), _FARTHEST)


def _triangular(neighbours: Neighbours, k: int, voters: np.ndarray) -> np.ndarray:
    return 1 - _relative(neighbours, k, voters)


def _quadratic(neighbours: Neighbours, k: int, voters: np.ndarray) -> np.ndarray:
    return _triangular(neighbours, k, voters) ** 2


def _epanechnikov(neighbours: Neighbours, k: int, voters: np.ndarray) -> np.ndarray:
    return 1 - _relative(neighbours, k, voters) ** 2


def _gaussian(neighbours: Neighbours, k: int, voters: np.ndarray) -> np.ndarray:
    z = NormalDist().inv_cdf(1 / (2 * (k + 1)))
    return np.exp(-0.5 * (z * _relative(neighbours, k, voters)) ** 2)


def _rank(neighbours: Neighbours, k: int, voters: np.ndarray) -> np.ndarray:
    """The farthest voter weighs 1, the next 2, and so on; tied rows share their mean rank."""
    distances, copies = (part[:, : voters.max()] for part in neighbours[1:])
    last = copies.cumsum(axis=1)
    opens, closes = np.ones((2, *distances.shape), bool)
    opens[:, 1:] = closes[:, :-1] = distances[:, 1:] > distances[:, :-1] * (1 + ROUNDING)
    first_tied = np.maximum.accumulate(np.where(opens, last - copies + 1, 0), axis=1)
    last_tied = np.minimum.accumulate(np.where(closes, last, last[:, -1:])[:, ::-1], axis=1)[
        :, ::-1
    ]
    return np.take_along_axis(last, voters[:, None] - 1, axis=1) + 1 - (first_tied + last_tied) / 2


WEIGHTINGS = {
    "uniform": Weighting(_uniform, "every neighbour alike", depends_on_k=False),
    "distance": Weighting(_inverse_distance, "1 / d", depends_on_k=False),
    "triangular": Weighting(_triangular, "1 - d/h, with h the distance of neighbour k + 1"),
    "quadratic": Weighting(_quadratic, "(1 - d/h)²"),
    "epanechnikov": Weighting(_epanechnikov, "1 - (d/h)²"),
    "gaussian": Weighting(_gaussian, "the normal density, narrower as k grows"),
    "rank": Weighting(_rank, "k for the nearest, down to 1 for the farthest"),
}
