"""Turning the answer to a search into predictions, as it arrives in chunks from many threads."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from vecinos.engine.search.neighbors import Neighbors, count_with_ties
from vecinos.engine.search.threads import slices
from vecinos.metrics.predictions import Predictions
from vecinos.metrics.sparse import SparseProba
from vecinos.model.voting.targets import PointTargets, Votes
from vecinos.model.voting.weights import WEIGHTINGS

if TYPE_CHECKING:
    from vecinos.model.voting.aggregators import Aggregator, Tally


class Collector(Protocol):
    """The predictions of one batch of queries. Its `add` is the `visit` of their search."""

    def add(self, positions: np.ndarray, neighbors: Neighbors) -> None:
        """Take in the neighbours of the queries at `positions`. Threads may call this at once."""

    def predictions(self) -> Predictions:
        """Return the predictions, once every query that was searched for has been added."""


class VoteCollector:
    """Collects an aggregator's plain vote at each of some increasing `ks`, from one search.

    The queries in the mask `is_blank` need no search, since all rows vote for them. `own_rows`
    names, for each query, a training row that does not vote.
    """

    def __init__(
        self,
        aggregator: "Aggregator",
        is_blank: np.ndarray,
        ks: list[int],
        own_rows: np.ndarray | None = None,
    ) -> None:
        self.aggregator, self.ks, self.own_rows = aggregator, np.array(ks, np.int64), own_rows
        self._shape = len(is_blank), len(ks), aggregator.target.n_outputs
        self._classes = np.zeros(self._shape[:2], np.int32)
        # Sparse probabilities have no fixed size, so their pieces are kept until the end.
        self._estimates = None if aggregator.is_sparse else np.empty(self._shape)
        self._pieces: list[tuple[Any, Any]] = []
        if is_blank.any():
            vote = aggregator.prior if own_rows is None else aggregator.overall(own_rows[is_blank])
            self._store(is_blank, vote)

    def add(
        self, positions: np.ndarray, neighbors: Neighbors, targets: PointTargets | None = None
    ) -> None:
        """Tally some queries' neighbours. Neighbours from shards bring their own `targets`."""
        aggregator, ks, parameters = self.aggregator, self.ks, self.aggregator.parameters
        targets = targets or aggregator.targets
        own_rows = None if self.own_rows is None else self.own_rows[positions]
        n_voters = count_with_ties(neighbors, ks, parameters.tie_tolerance)
        weighting = WEIGHTINGS[parameters.weights]
        # Weights that are the same at every k let running sums give all the ks in one pass.
        for some in slices(len(ks), 1 if weighting.depends_on_k else len(ks)):
            counts = np.ascontiguousarray(n_voters[:, some])
            weights = weighting.weigh(neighbors, int(ks[some][-1]), counts[:, -1])
            weights = np.ascontiguousarray(weights)
            tally = aggregator.tally(Votes(neighbors, targets, counts, weights, own_rows))
            self._store((positions, some), tally)

    def _store(self, where: Any, tally: "Tally") -> None:
        estimates, self._classes[where] = tally
        if self._estimates is None:
            self._pieces.append((where, estimates))
        else:
            self._estimates[where] = estimates

    def at_each_k(self) -> Predictions:
        """Return the predictions, with a first axis for the values of k."""
        estimates: Any
        if self._estimates is None:
            estimates = SparseProba.assembled(self._shape, self._pieces)
            estimates = replace(estimates, spans=estimates.spans.swapaxes(0, 1).copy())
        else:
            estimates = self._estimates.swapaxes(0, 1)
        return self.aggregator.predictions(estimates, self._classes.T)

    def predictions(self) -> Predictions:
        """Return the predictions at the first k, which is usually the only one."""
        return self.at_each_k().at(0)
