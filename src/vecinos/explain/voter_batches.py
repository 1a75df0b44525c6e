"""The voters of many queries, a batch at a time, since ties can give one query thousands."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from vecinos.data.queries import all_blank
from vecinos.model.fitted import FittedKNN
from vecinos.model.voting.voters import Voters

_FIRST_BATCH = 64  # of queries; how many voters they have, with their ties, sizes the next
_OUTPUTS_A_LINE = 16  # that Auto's adjustments hold before a batch shrinks for them


class VoterBatch(NamedTuple):
    asked: np.ndarray  # the positions of the queries that `voters` counts
    unmatched: np.ndarray  # and of those for which no row is eligible
    voters: Voters


def voter_batches(model: FittedKNN, queries: np.ndarray, n_lines: int) -> Iterator[VoterBatch]:
    """Each has about `n_lines` voters. There is one even if there are no queries."""
    has_neighbors = model.has_neighbors(queries)
    is_voted_by_all = all_blank(queries) & has_neighbors
    room = n_lines // (1 + bool(model.learned) * model.schema.y.n_outputs // _OUTPUTS_A_LINE)
    start, size = 0, _FIRST_BATCH
    while True:
        expected = (1 + model.n_rows * is_voted_by_all[start : start + size]).cumsum()
        positions = np.arange(start, start + min(expected.searchsorted(room) + 1, len(expected)))
        asked = positions[has_neighbors[positions]]
        voters = model.voters(queries[asked])
        yield VoterBatch(asked, positions[~has_neighbors[positions]], voters)
        if (start := start + len(positions)) >= len(queries):
            return
        size = min(max(room * len(positions) // (len(voters.rows) + 1), 1), 8 * size)
