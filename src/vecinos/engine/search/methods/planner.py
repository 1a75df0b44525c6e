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

_QUANTIZED_ROUNDS = 3  # After this many failed rounds, only float64 methods are used.
# Rounding may be why a round failed, so a method is used again only if it is this many times as
# fast as brute force.
_MIN_SPEEDUP_TO_RETRY = 3
_MIN_POINTS_PER_CANDIDATE = 8  # With fewer, no method is much faster than brute force.


class Planner:
    """Chooses and builds methods. `methods` holds those that have been built, by class."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.points, self.estimator = points, Estimator(metric, points)
        self.methods: dict[type, SearchMethod] = {BruteForce: BruteForce(metric, points)}
        self._trials: dict[int, dict[type, Estimate]] = {}
        self._choices: dict[tuple[int, int, bool], SearchMethod] = {}

    def choose(
        self, queries: np.ndarray, n_queries: int, size: int, threads: int, failures: int = 0
    ) -> SearchMethod:
        """Return the fastest method for `n_queries` like these, after `failures` failed rounds."""
        exact, brute_force = failures >= _QUANTIZED_ROUNDS, self.methods[BruteForce]
        # A choice is reused for every job whose sizes are within the same powers of two.
        key = n_queries.bit_length(), size.bit_length(), exact
        if key not in self._choices:
            job = Job(self._pilots(queries), n_queries, size, threads, exact)
            self._choices[key] = self._fastest(job)
        chosen = self._choices[key]
        if failures and brute_force.cost(size) < _MIN_SPEEDUP_TO_RETRY * chosen.cost(size):
            return brute_force
        return chosen

    def _pilots(self, queries: np.ndarray) -> np.ndarray:
        """Return `N_PILOTS` of the queries, adding training points if there are too few."""
        some = queries[:: max(len(queries) // N_PILOTS, 1)][:N_PILOTS]
        missing = N_PILOTS - len(some)
        others = np.arange(missing) * len(self.points) // max(missing, 1)
        return np.concatenate([some, self.points[others]])

    def _fastest(self, job: Job) -> SearchMethod:
        if job.size * _MIN_POINTS_PER_CANDIDATE > len(self.points):
            return self.methods[BruteForce]

        def total(method: SearchMethod) -> float:
            return method.cost_of_a_call + job.n_queries * method.cost(job.size)

        allowed = (BruteForce, KDTree) if job.exact else SearchMethod
        best = min((m for m in list(self.methods.values()) if isinstance(m, allowed)), key=total)
        trials = self._trials.setdefault(job.size.bit_length(), {})
        estimates = self.estimator.estimates(job, total(best), self.methods, trials)
        # Once built, a method counts its real work. If that is worse than the next method's
        # estimate, the next one is built too.
        for estimate in sorted(estimates, key=job.total):
            if job.total(estimate) < total(best):
                method = estimate.build(job)
                self.methods[type(method)], best = method, min(best, method, key=total)
        return best
