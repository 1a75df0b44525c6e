"""Exact search in which each query leaves out its own group, however near that group is."""

from collections.abc import Callable

import numpy as np

from vecinos.engine.search.candidates import Candidates, Wanted
from vecinos.engine.search.neighbors import Visit
from vecinos.engine.search.rounds import Searcher
from vecinos.engine.search.verify import Verifier
from vecinos.engine.search.windows import Filter


class GroupedSearcher:
    """Does what a `Searcher` does, given the group of each point and that of each query."""

    def __init__(self, searcher: Searcher, groups: np.ndarray, own_groups: np.ndarray) -> None:
        self._searcher = searcher
        self._groups, self._own_groups = (np.asarray(one, np.int64) for one in (groups, own_groups))

    def search_until_verified(
        self,
        verifier: Verifier,
        queries: np.ndarray,
        pending: np.ndarray,
        depth: int,
        visit: Visit,
        threads: int,
    ) -> None:
        search = self._searcher.search_until_verified
        search(verifier, queries, pending, depth, visit, threads, subset=self)

    def candidates(
        self, queries: np.ndarray, size: int, threads: int, advance: Callable[[int], None]
    ) -> Candidates:
        return self._searcher.candidates(queries, size, threads, advance, subset=self)

    def narrowed(self, positions: np.ndarray, wanted: Wanted) -> Wanted:
        others = Filter(own_groups=self._own_groups[positions], groups=self._groups)
        return wanted._replace(filter=others)

    def renumbered(self, positions: np.ndarray, candidates: Candidates) -> Candidates:
        return candidates
