"""Several distances around the learned one, each of which gives a query its own neighbours.

No one set of weights suits every region of a table whose columns interact, and the mistakes of
several partly cancel. Listing neighbours still uses the learned distance.
"""

import numpy as np

from vecinos.data.dataset import Dataset
from vecinos.engine.distances.minkowski import Minkowski
from vecinos.engine.search.candidates import Candidates
from vecinos.engine.search.constrained import ConstrainedSearch, Keys
from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.engine.search.verify import Verifier
from vecinos.model.index import LocalIndex, VisitWithTargets
from vecinos.model.parameters import Parameters
from vecinos.model.voting.targets import PointTargets

_PERTURBATION = 2.0
_CANDIDATES_FOR_A_VOTER, _SPARE_CANDIDATES = 2, 16
ROWS_FOR_A_CANDIDATE = 100


def perturbations_of(weights: np.ndarray) -> np.ndarray:
    """(distances, columns). Each distance doubles the weights of half the columns and halves the
    others. Going down the weights, the halves alternate singly and then in pairs, so that each
    has strong columns and weak ones."""
    if np.count_nonzero(weights) == 1:
        return np.ones((1, len(weights)))
    places = np.argsort(np.argsort(-weights, kind="stable"))
    signs = 2.0 * np.array([places % 2, places // 2 % 2]) - 1
    return _PERTURBATION ** np.vstack([signs, -signs])


def count_candidates(k: int, n_rows: int) -> int | None:
    """None for a table so small that searching it costs less than measuring them again."""
    count = _CANDIDATES_FOR_A_VOTER * k + _SPARE_CANDIDATES
    return count if n_rows > ROWS_FOR_A_CANDIDATE * count else None


class PooledIndex(LocalIndex):
    """One search under the learned distance lists the `n_candidates` nearest rows, and each pooled
    distance takes its neighbours from those. With None, each searches the whole table."""

    def __init__(
        self,
        dataset: Dataset,
        parameters: Parameters,
        metric: Minkowski,
        perturbations: np.ndarray,
        n_candidates: int | None,
    ) -> None:
        super().__init__(dataset, parameters, metric)
        self._pool = [
            ConstrainedSearch(self.engine.under(metric.reweighted(by)), self.keys)
            for by in perturbations
        ]
        self.n_distances = len(self._pool)
        self._n_candidates = n_candidates if self.n_distances > 1 else None

    @property
    def voting_searches(self) -> list[ConstrainedSearch]:
        return self._pool if self._n_candidates is None else [self.constrained]

    def search_from(
        self,
        points: np.ndarray,
        keys: Keys | None,
        k: int,
        tolerance: float,
        visit: VisitWithTargets,
        threads: int,
        left_out: np.ndarray | None = None,
    ) -> None:
        """Nothing is `left_out`: held-out rows of Auto are predicted by models of their own."""
        assert left_out is None
        if (depth := self._n_candidates) is None:
            super().search_from(points, keys, k, tolerance, visit, threads)
            return
        engine, targets = self.engine, self.targets

        def vote(positions: np.ndarray, found: Neighbors) -> None:
            visit(positions, found, targets)

        verifiers = [
            Verifier(one.index.metric, engine.points, engine.counts, points, k, tolerance)
            for one in self._pool
        ]

        def choose(positions: np.ndarray, found: Neighbors, _: PointTargets) -> None:
            lengths = count_with_ties(found, np.array([depth]), tolerance)
            listed = found.points[:, : lengths.max()]
            listed = np.where(np.arange(listed.shape[1]) < lengths, listed, np.int32(-1))
            for verifier in verifiers:
                verifier.verify(positions, Candidates(listed, np.full(len(listed), np.inf)), vote)

        super().search_from(points, keys, depth, tolerance, choose, threads)
