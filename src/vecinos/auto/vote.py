"""Auto's kernel-weighted vote, which predicts classes, and numbers if `adjust` is off.

The vote is averaged over a pool of distances around the learned one, each of which gives a query
its own neighbours. No one set of weights suits every region of a table whose columns interact, and
the mistakes of several partly cancel. Listing neighbours still uses the learned distance.
"""

from dataclasses import dataclass, replace

import numpy as np

from vecinos.auto.adjusted import Adjusted
from vecinos.auto.flags import vote_metric
from vecinos.auto.trend import Blend, Trend
from vecinos.data.dataset import Dataset
from vecinos.data.queries import Queries
from vecinos.engine.search.candidates import Candidates
from vecinos.engine.search.neighbors import Neighbors, Visit, count_with_ties
from vecinos.engine.search.request import Request
from vecinos.model.index import LocalIndex
from vecinos.model.parameters import Parameters
from vecinos.model.voting.targets import Votes
from vecinos.model.voting.weights import WEIGHTINGS

_PERTURBATION = 2.0
_CANDIDATES_FOR_A_VOTER, _SPARE_CANDIDATES = 2, 16
ROWS_FOR_A_CANDIDATE = 100


@dataclass(frozen=True, eq=False)
class LearnedVote:
    """What Auto's vote learns beyond the `Parameters`. The first two are for `PooledIndex`."""

    perturbations: np.ndarray
    n_candidates: int | None
    trend: Trend | None
    smoothing: float
    blank_cost: float  # as in `FlaggedMetric`

    @property
    def adjustment(self) -> float:
        return self.trend.strength if self.trend else 0.0

    def build(self, dataset: Dataset, parameters: Parameters) -> tuple[LocalIndex, "AdjustedVote"]:
        blend = Blend(dataset, parameters)
        index = PooledIndex(dataset, parameters, blend, self)
        return index, AdjustedVote(index, blend, self.trend, self.smoothing)


class AdjustedVote(Adjusted):
    def __init__(
        self, index: LocalIndex, blend: Blend, trend: Trend | None = None, smoothing: float = 0.0
    ) -> None:
        from scipy.sparse import csr_array

        super().__init__(index)
        self.blend, self.trend, self.smoothing = blend, trend, smoothing
        self.trends, rows = self._trend_at(index.cells), np.arange(len(index.cells))
        self._membership = csr_array((self.row_weights, (index.engine.duplicates.group_of, rows)))
        self._sums = self.by_point(self.trends)

    def trend_of(self, queries: Queries, points: np.ndarray) -> np.ndarray:
        return self._trend_at(self.blend.metric.clamped(queries.values))

    def _trend_at(self, values: np.ndarray) -> np.ndarray:
        return self.trend.at(self.blend, values) if self.trend else np.zeros((len(values), 1))

    def adjusted_means(
        self, points: np.ndarray, trends: np.ndarray, neighbors: Neighbors
    ) -> np.ndarray:
        parameters, k = self.parameters, self.parameters.n_neighbors
        n_voters = count_with_ties(neighbors, np.array([k]), parameters.tie_tolerance)[:, 0]
        votes, gaps, _ = self.compare(neighbors, parameters.weights, k, n_voters, trends)
        return votes + gaps

    def compare(
        self,
        neighbors: Neighbors,
        weighting: str,
        k: int,
        n_voters: np.ndarray,
        trends: np.ndarray,
        own_rows: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the vote of each query's first `n_voters` neighbours, its gap and its weights.

        The gap is the query's trend less the voters' mean trend. The weights, of shape (queries,
        listed), are the part of the vote that a unit of row weight has at each point.
        """
        from scipy.sparse import csr_array

        listed = int(n_voters.max())
        near = Neighbors(*(part[:, : listed + 1] for part in neighbors))
        weights = WEIGHTINGS[weighting].weigh(near, k, n_voters)[:, :listed]
        weights = weights * (np.arange(listed) < n_voters[:, None])
        votes = Votes(neighbors, self.targets, n_voters[:, None].copy(), weights, own_rows)
        points, duplicates = neighbors.points[:, :listed], self.index.engine.duplicates
        starts = np.arange(len(points) + 1, dtype=np.int32) * listed
        shape = len(points), len(self._sums)
        sums = csr_array((weights.ravel(), points.ravel(), starts), shape=shape) @ self._sums
        # A query's own row has no gap from it, so only its weight needs taking out.
        gaps, total = sums[:, :1] * trends - sums[:, 1:], sums[:, :1]
        if own_rows is not None and duplicates.merged:
            own = (weights * (points == duplicates.group_of[own_rows, None])).sum(axis=1)
            total = total - (own * self.row_weights[own_rows])[:, None]
        estimates, _ = self.tally(votes)
        return estimates[:, 0], gaps / total, weights / total

    def by_point(self, amounts: np.ndarray) -> np.ndarray:
        """Return, for each point, its rows' total weight and then their weighted sums."""
        return self._membership @ np.column_stack([np.ones(len(amounts)), amounts])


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
        self, dataset: Dataset, parameters: Parameters, blend: Blend, learned: LearnedVote
    ) -> None:
        metric = vote_metric(blend, learned.blank_cost)
        super().__init__(dataset, parameters, metric)
        self._pool = [self.engine.under(metric.reweighted(by)) for by in learned.perturbations]
        self.n_distances = len(self._pool)
        self._n_candidates = learned.n_candidates if self.n_distances > 1 else None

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
