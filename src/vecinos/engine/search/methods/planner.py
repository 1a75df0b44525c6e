"""Choosing a search method from the data, by the counted work of a few pilot queries.

Costs are nanoseconds of one core, worked out from counts and never from a clock, so the choice is
repeatable. A method is built only if the queries repay it.
"""

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import SearchMethod
from vecinos.engine.search.methods.brute_force import BruteForce
from vecinos.engine.search.methods.estimates import N_PILOTS, Estimate, Estimator, Job
from vecinos.engine.search.methods.kd_tree import KDTree

_QUANTIZED_ROUNDS = 3  # before a float64 method takes over
_SAVING_WORTH_A_RETRY = 3
_LEAST_POINTS_PER_CANDIDATE = 8  # with fewer, no method saves much on brute force


class Planner:
    """`methods` holds those that have been built so far, by class."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.points, self.estimator = points, Estimator(metric, points)
        self.methods: dict[type, SearchMethod] = {BruteForce: BruteForce(metric, points)}
        self._trials: dict[int, dict[type, Estimate]] = {}
        self._choices: dict[tuple[int, int, bool], SearchMethod] = {}

    def choose(
        self, queries: np.ndarray, n_queries: int, size: int, threads: int, failures: int = 0
    ) -> SearchMethod:
        """The fastest method for `n_queries` like these, which have failed so many rounds."""
        exact, brute_force = failures >= _QUANTIZED_ROUNDS, self.methods[BruteForce]
        key = n_queries.bit_length(), size.bit_length(), exact
        if key not in self._choices:
            job = Job(self._pilots(queries), n_queries, size, threads, exact)
            self._choices[key] = self._fastest(job)
        chosen = self._choices[key]
        # Rounding may be why they failed, so it is tried again only where it saves much.
        is_doubtful = failures and brute_force.cost(size) < _SAVING_WORTH_A_RETRY * chosen.cost(
            size
        )
        return brute_force if is_doubtful else chosen

    def _pilots(self, queries: np.ndarray) -> np.ndarray:
        """Some of the queries, made up with training points if they are few."""
        some = queries[:: max(len(queries) // N_PILOTS, 1)][:N_PILOTS]
        missing = N_PILOTS - len(some)
        others = np.arange(missing) * len(self.points) // max(missing, 1)
        return np.concatenate([some, self.points[others]])

    def _fastest(self, job: Job) -> SearchMethod:
        if job.size * _LEAST_POINTS_PER_CANDIDATE > len(self.points):
            return self.methods[BruteForce]

        def total(method: SearchMethod) -> float:
            return method.cost_of_a_call + job.n_queries * method.cost(job.size)

        allowed = (BruteForce, KDTree) if job.exact else SearchMethod
        best = min((m for m in list(self.methods.values()) if isinstance(m, allowed)), key=total)
        trials = self._trials.setdefault(job.size.bit_length(), {})
        estimates = self.estimator.estimates(job, total(best), self.methods, trials)
        # Once built, a method counts its real work. If that disappoints, the next gets its turn.
        for estimate in sorted(estimates, key=job.total):
            if job.total(estimate) < total(best):
                method = estimate.build(job)
                self.methods[type(method)], best = method, min(best, method, key=total)
        return best
