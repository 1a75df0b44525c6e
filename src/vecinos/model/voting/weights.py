"""How much each neighbour's vote weighs."""

from collections.abc import Callable
from functools import partial
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from vecinos.engine.search.neighbors import ROUNDING, Neighbors
from vecinos.language import N_

# As in R's kknn, a voter that ties with neighbour k + 1 keeps a sliver of weight.
_FARTHEST = 1 - 1e-6
# Auto's own weighting. It needs a learned covariance, so it is not one that a user can choose.
KRIGING = "kriging"


class Weighting(NamedTuple):
    weigh: Callable[[Neighbors, int, np.ndarray], np.ndarray]  # of neighbours, k and voters
    meaning: str
    depends_on_k: bool = True  # If so, it also needs neighbour k + 1.


def _uniform(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    return np.ones_like(neighbors.distances)


def _inverse_distance(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    """Return 1 / d, scaled so that any exact matches get all the weight."""
    distances = neighbors.distances
    return np.divide(distances[:, :1], distances, out=np.ones_like(distances), where=distances > 0)


def _relative(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    """Return each voter's distance as a fraction of the distance of neighbour k + 1."""
    counts = neighbors.counts[:, : k + 1]
    place = np.minimum((counts.cumsum(axis=1) <= k).sum(axis=1), (counts > 0).sum(axis=1) - 1)
    width = np.take_along_axis(neighbors.distances, place[:, None], axis=1)
    distances = neighbors.distances[:, : n_voters.max()]
    return np.minimum(distances / np.where(width > 0, width, 1), _FARTHEST)


def _triangular(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    return 1 - _relative(neighbors, k, n_voters)


def _quadratic(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    return _triangular(neighbors, k, n_voters) ** 2


def _epanechnikov(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    return 1 - _relative(neighbors, k, n_voters) ** 2


def _biweight(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    return _epanechnikov(neighbors, k, n_voters) ** 2


def _triweight(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    return _epanechnikov(neighbors, k, n_voters) ** 3


def _cos(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    return np.cos(np.pi / 2 * _relative(neighbors, k, n_voters))


def _gaussian(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    z = NormalDist().inv_cdf(1 / (2 * (k + 1)))
    return np.exp(-0.5 * (z * _relative(neighbors, k, n_voters)) ** 2)


def _ranks(neighbors: Neighbors, n_voters: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return the first and last rank of the rows that tie with each voter, and how many vote."""
    distances, counts = (part[:, : n_voters.max()] for part in neighbors[1:])
    last = counts.cumsum(axis=1)
    opens, closes = np.ones((2, *distances.shape), bool)
    opens[:, 1:] = closes[:, :-1] = distances[:, 1:] > distances[:, :-1] * (1 + ROUNDING)
    first_tied = np.maximum.accumulate(np.where(opens, last - counts + 1, 0), axis=1)
    backwards = np.where(closes, last, last[:, -1:])[:, ::-1]
    last_tied = np.minimum.accumulate(backwards, axis=1)[:, ::-1]
    return first_tied, last_tied, np.take_along_axis(last, n_voters[:, None] - 1, axis=1)


def _rank(neighbors: Neighbors, k: int, n_voters: np.ndarray) -> np.ndarray:
    """Weigh the farthest voter 1, the next 2, and so on. Tied rows get their mean rank."""
    first, last, n_rows = _ranks(neighbors, n_voters)
    return n_rows + 1 - (first + last) / 2


def _optimal(neighbors: Neighbors, k: int, n_voters: np.ndarray, dimension: int = 1) -> np.ndarray:
    """Return Samworth's weights for so many columns. Tied rows get the mean of their weights."""
    first, last, n_rows = _ranks(neighbors, n_voters)

    def up_to(rank: np.ndarray) -> np.ndarray:
        """Return the total weight of the nearest `rank` rows. That of all the voters is 1."""
        part = np.minimum(rank / np.maximum(n_rows, 1), 1)
        return part * (1 + dimension / 2 * (1 - part ** (2 / dimension)))

    return n_rows * (up_to(last) - up_to(first - 1)) / np.maximum(last - first + 1, 1)


WEIGHTINGS = {
    "uniform": Weighting(_uniform, N_("every neighbour alike"), depends_on_k=False),
    "distance": Weighting(_inverse_distance, N_("1 / d"), depends_on_k=False),
    "triangular": Weighting(_triangular, N_("1 - d/h, with h the distance of neighbour k + 1")),
    "quadratic": Weighting(_quadratic, N_("(1 - d/h)²")),
    "epanechnikov": Weighting(_epanechnikov, N_("1 - (d/h)²")),
    "biweight": Weighting(_biweight, N_("(1 - (d/h)²)²")),
    "triweight": Weighting(_triweight, N_("(1 - (d/h)²)³")),
    "cos": Weighting(_cos, N_("the cosine of d/h quarter turns")),
    "gaussian": Weighting(_gaussian, N_("the normal density, narrower as k grows")),
    "rank": Weighting(_rank, N_("k for the nearest, down to 1 for the farthest")),
    "optimal": Weighting(_optimal, N_("Samworth's, by rank and by the number of columns")),
}


def weighting_for(name: str, n_columns: int) -> Weighting:
    """Return a weighting for a distance over so many columns, on which only "optimal" depends."""
    found = WEIGHTINGS[name]
    is_optimal = found.weigh is _optimal
    return found._replace(weigh=partial(_optimal, dimension=n_columns)) if is_optimal else found
