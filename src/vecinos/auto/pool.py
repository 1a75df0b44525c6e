"""Several distances around the learned one, each of which gives a query its own neighbours.

No one set of weights suits every region of a table whose columns interact, and the mistakes of
several partly cancel. Listing neighbours still uses the learned distance.
"""

from dataclasses import replace

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.search.candidates import Candidates
from vecinos.engine.search.neighbors import Neighbors, Visit, count_with_ties
from vecinos.engine.search.request import Request
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters

_PERTURBATION = 2.0
_CANDIDATES_FOR_A_VOTER, _SPARE_CANDIDATES = 2, 16
ROWS_FOR_A_CANDIDATE = 100


def perturbations_of(weights: np.ndarray) -> np.ndarray:
    """Return the factors of the column weights for each distance, as (distances, columns).

    Each distance doubles the weights of half the columns and halves the others. In order of
    weight, the columns are dealt into halves singly or in pairs, so each half has heavy ones.
    """
    if np.count_nonzero(weights) == 1:
        return np.ones((1, len(weights)))
    places = np.argsort(np.argsort(-weights, kind="stable"))
    signs = 2.0 * np.array([places % 2, places // 2 % 2]) - 1
    return _PERTURBATION ** np.vstack([signs, -signs])


def count_candidates(k: int, n_rows: int) -> int | None:
    """Return how many candidates the pool shares, or None if separate searches cost less."""
    count = _CANDIDATES_FOR_A_VOTER * k + _SPARE_CANDIDATES
    return count if n_rows > ROWS_FOR_A_CANDIDATE * count else None


class PooledIndex(LocalIndex):
    """An index that answers each request once under every distance of the pool.

    One search under the learned distance lists the `n_candidates` nearest rows, and each pooled
    distance takes its neighbours from those. With None, each searches the whole table.
    """

    def __init__(
        self,
        dataset: Dataset,
        parameters: Parameters,
        metric: Minkowski,
        perturbations: np.ndarray,
        n_candidates: int | None,
    ) -> None:
        super().__init__(dataset, parameters, metric)
        self._pool = [self.engine.under(metric.reweighted(by)) for by in perturbations]
        self.n_distances = len(self._pool)
        self._n_candidates = n_candidates if self.n_distances > 1 else None

    def _answer(self, request: Request, visit: Visit, threads: int) -> None:
        if self._n_candidates is None:
            for index in self._pool:
                index.search(request, visit, threads)
            return
        shared = replace(request, k=self._n_candidates)
        verifiers = [index.verifier(request) for index in self._pool]

        def measure_again(positions: np.ndarray, found: Neighbors) -> None:
            lengths = count_with_ties(found, np.array([shared.k]), shared.tolerance)
            listed = found.points[:, : lengths.max()]
            listed = np.where(np.arange(listed.shape[1]) < lengths, listed, np.int32(-1))
            # An infinite lower bound tells the verifiers that no other row is to be considered.
            candidates = Candidates(listed, np.full(len(listed), np.inf))
            for verifier in verifiers:
                verifier.verify(positions, candidates, visit)

        self.engine.search(shared, measure_again, threads)
