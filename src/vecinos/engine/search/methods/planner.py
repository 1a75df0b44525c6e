"""Choosing a search method, from the work that a few pilot queries do on a sample of the points.

Costs are nanoseconds of one core, worked out from counts and never from a clock, so the choice is
repeatable. A method is built only if the queries repay it. The constants are empirical, and need
only be roughly right, since a poor choice of method costs time and never changes an answer.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import L2, Metric
from vecinos.engine.distances.measure import distance_matrix
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import SearchMethod
from vecinos.engine.search.methods.brute_force import BruteForce
from vecinos.engine.search.methods.filtered_scan import (
    ByteFilter,
    FilteredScan,
    Projection,
    ProjectionFilter,
    principal_axes,
)
from vecinos.engine.search.methods.kd_tree import LEAF, KDTree, QuantizedTree, Tree
from vecinos.engine.search.methods.quantized_scan import ByteScan, QuantizedScan
from vecinos.engine.search.methods.quantizer import Codebook, ScalarQuantizer
from vecinos.engine.simd.tiles import HAS_BYTE_DOT, TILE_ROWS

_N_PILOTS = 16
# The sample has about `_SAMPLE_CELLS` cells, within these limits on its number of points.
_SAMPLE_SIZE, _MIN_SAMPLE_SIZE, _SAMPLE_CELLS = 1024, 256, 2**14
# A trial tree holds one point in 16, up to this many cells.
_TREE_SUBSAMPLING, _TREE_SAMPLE_CELLS = 16, 2**20
_MAX_AXES = 144
# A pilot's farthest neighbour is represented by the point of this rank within the sample.
_RANK = 3
# The codes must be precise at the distance of a usual list's last candidate, which has this rank.
_USUAL_LIST = 12
# With a lower `_contrast`, a tree seldom skips anything, so only a much larger job tries one.
_MIN_CONTRAST = 1.6
# A trial is made only for a job that costs this many times as much as the trial.
_WORK_PER_TRIAL = 12

_NS_TO_SAMPLE = 1e6  # to fit a codebook, or to make a small trial
_NS_TO_ENCODE_POINT, _NS_TO_ENCODE_CELL = 20, 1.5
_NS_TO_ORDER_POINT = 150
_NS_TO_PROJECT_CELL = 0.013  # onto one axis
_NS_TO_FIND_AXES, _NS_TO_FIND_AXES_PER_CELL = 1.5e7, 15  # a fixed cost, plus one per sampled cell

_QUANTIZED_ROUNDS = 3  # After this many failed rounds, only float64 methods are used.
# Rounding may be why a round failed, so a method is used again only if it is this many times as
# fast as brute force.
_MIN_SPEEDUP_TO_RETRY = 3
_MIN_POINTS_PER_CANDIDATE = 8  # With fewer, no method is much faster than brute force.


class Job(NamedTuple):
    """A batch of queries for which a method must be chosen."""

    pilots: np.ndarray
    n_queries: int
    size: int  # the number of candidates for each query
    threads: int
    exact: bool  # whether only float64 methods are allowed

    def total(self, estimate: "Estimate") -> float:
        return estimate.build_cost + self.n_queries * estimate.query_cost


class Estimate(NamedTuple):
    """A method's predicted costs, and a function that builds it."""

    build_cost: float
    query_cost: float
    build: Callable[[Job], SearchMethod]


Trial = Callable[[Job], Estimate]


class Planner:
    """Chooses and builds methods. `methods` holds those that have been built, by class."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.points, self.estimator = points, Estimator(metric, points)
        self.brute_force = BruteForce(metric, points)
        self.methods: dict[type, SearchMethod] = {BruteForce: self.brute_force}
        # If the estimator kept the trials, a reference cycle would hold the points in memory until
        # the next garbage collection.
        self._trials: dict[int, dict[type, Estimate]] = {}
        self._choices: dict[tuple[int, int, bool], SearchMethod] = {}

    def choose(
        self, queries: np.ndarray, n_queries: int, size: int, threads: int, failures: int = 0
    ) -> SearchMethod:
        """Return the fastest method for `n_queries` like these, after `failures` failed rounds."""
        exact = failures >= _QUANTIZED_ROUNDS
        # A choice is reused for every job whose sizes are within the same powers of two.
        key = n_queries.bit_length(), size.bit_length(), exact
        if key not in self._choices:
            job = Job(self._pilots(queries), n_queries, size, threads, exact)
            self._choices[key] = self._fastest(job)
        chosen = self._choices[key]
        if failures and self.brute_force.cost(size) < _MIN_SPEEDUP_TO_RETRY * chosen.cost(size):
            return self.brute_force
        return chosen

    def _pilots(self, queries: np.ndarray) -> np.ndarray:
        """Return `_N_PILOTS` of the queries, adding training points if there are too few."""
        some = queries[:: max(len(queries) // _N_PILOTS, 1)][:_N_PILOTS]
        missing = _N_PILOTS - len(some)
        others = np.arange(missing) * len(self.points) // max(missing, 1)
        return np.concatenate([some, self.points[others]])

    def _fastest(self, job: Job) -> SearchMethod:
        if job.size * _MIN_POINTS_PER_CANDIDATE > len(self.points):
            return self.brute_force

        def total(method: SearchMethod) -> float:
            return method.cost_of_a_call + job.n_queries * method.cost(job.size)

        allowed = (BruteForce, KDTree) if job.exact else SearchMethod
        best = min((m for m in list(self.methods.values()) if isinstance(m, allowed)), key=total)
        trials = self._trials.setdefault(job.size.bit_length(), {})
        to_beat, estimates = total(best), list[Estimate]()
        for kind, min_job_cost, trial in self.estimator.possible(job, to_beat):
            if kind not in self.methods and min_job_cost <= to_beat:
                trials[kind] = trials.get(kind) or trial(job)
                estimates.append(trials[kind])
                to_beat = min(to_beat, job.total(trials[kind]))
        # Once built, a method counts its real work. If that is worse than the next method's
        # estimate, the next one is built too.
        for estimate in sorted(estimates, key=job.total):
            if job.total(estimate) < total(best):
                method = estimate.build(job)
                self.methods[type(method)], best = method, min(best, method, key=total)
        return best


class Estimator:
    """Predicts what each method would cost on these points, by a trial on a sample of them."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric, self.points = metric, points
        per_point = _NS_TO_ENCODE_POINT + points.width * _NS_TO_ENCODE_CELL
        self._encoding_cost = len(points) * per_point
        self._max_axes = min(_MAX_AXES, points.width // 3) // TILE_ROWS * TILE_ROWS

    def possible(self, job: Job, to_beat: float) -> Iterator[tuple[type, float, Trial]]:
        """Yield each suitable method, the least job cost that repays a trial, and the trial."""
        if to_beat < self._encoding_cost + _NS_TO_SAMPLE:
            return
        codebook, width = None if job.exact else self.codebook, self.points.width
        small_trial = self._encoding_cost + _WORK_PER_TRIAL * _NS_TO_SAMPLE
        tree_trial = small_trial + 2 * len(self.points) * _NS_TO_ORDER_POINT
        if codebook:
            yield QuantizedScan, 0, self._scan
            if to_beat > tree_trial and self._contrast < _MIN_CONTRAST:
                tree_trial *= _WORK_PER_TRIAL

        lacks_range = not codebook or codebook.quantizer.lacks_range
        # In one or two dimensions, neighbours are often closer together than int16 can tell.
        if KDTree.supports(self.metric) and (lacks_range or width < 3):
            yield KDTree, tree_trial, partial(self._tree, KDTree)
        elif codebook:
            yield QuantizedTree, tree_trial, partial(self._tree, QuantizedTree)

        if lacks_range or not self._fitted.coarse.is_euclidean:
            return
        if HAS_BYTE_DOT:
            yield ByteFilter, 2 * small_trial, self._bytes
        finding_axes = _NS_TO_FIND_AXES + _SAMPLE_SIZE * width * _NS_TO_FIND_AXES_PER_CELL
        min_job_cost = _WORK_PER_TRIAL * finding_axes
        if self._max_axes and to_beat > min_job_cost and 2 * self._dimension < self._max_axes:
            yield ProjectionFilter, min_job_cost, self._projection

    @cached_property
    def shuffled(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.points)).astype(np.int32)

    @cached_property
    def sample(self) -> np.ndarray:
        count = min(max(_SAMPLE_CELLS // self.points.width, _MIN_SAMPLE_SIZE), _SAMPLE_SIZE)
        affordable = max(len(self.points) // 4, _MIN_SAMPLE_SIZE // 2)
        return self.points[self._sample_rows(min(count, affordable))]

    @cached_property
    def _sample_distances(self) -> np.ndarray:
        """The sorted distances from a few sampled points to the others. A 0 counts as infinite."""
        distances = distance_matrix(self.metric, self.sample, self.sample[:_N_PILOTS])
        np.fill_diagonal(distances, 0)
        return np.sort(np.where(distances > 0, distances, np.inf))

    def _usual_distance(self, rank: int) -> float:
        """Return the median distance to the sampled point of this rank, or else to the farthest."""
        nearer = self._sample_distances[:, : rank + 1]
        distances = np.sort(np.where(nearer < np.inf, nearer, 0).max(axis=1))
        return float(distances[len(distances) // 2])

    @cached_property
    def codebook(self) -> Codebook | None:
        """The int16 codebook, or None without a coarse metric or a usable typical distance."""
        typical = self._usual_distance(_USUAL_LIST * len(self.sample) // len(self.points))
        coarse = self.metric.coarse_metric(typical) if 1e-100 < typical < 1e100 else None
        return Codebook.fit(coarse, self.sample) if coarse else None

    @cached_property
    def _contrast(self) -> float:
        """The ratio of the distance to a usual point to the distance to the nearest."""
        return self._usual_distance(len(self.sample) // 2) / self._usual_distance(0)

    @cached_property
    def _dimension(self) -> float:
        """The participation ratio: about how many principal components hold the variance."""
        centred = (self.sample - self.sample.mean(axis=0)) * self._fitted.coarse.factors
        centred /= abs(centred).max()
        products = np.einsum("qj,pj->qp", centred[:_N_PILOTS], centred[_N_PILOTS:])
        return np.square(centred).sum(axis=1).mean() ** 2 / max(np.square(products).mean(), 1e-100)

    @property
    def _fitted(self) -> Codebook:
        assert self.codebook is not None
        return self.codebook

    def _sample_rows(self, count: int) -> np.ndarray:
        """Return a row from each of `count` equal stretches of the table, in random order."""
        total, random = len(self.points), np.random.default_rng(0)
        count = min(count, total)
        starts = random.permutation(count) * total // count
        return starts + random.integers(total // count, size=count)

    def _scan(self, job: Job) -> Estimate:
        return Estimate(
            self._encoding_cost,
            QuantizedScan.cost_of(self._fitted.layout, len(self.points), job.size),
            lambda job: QuantizedScan(self._fitted, self.points, self.shuffled, job.threads),
        )

    def _tree(self, kind: type[Tree], job: Job) -> Estimate:
        """Estimate a tree's cost by counting the strips visited in a tree of a sample."""

        def build(job: Job, points: Points = self.points) -> Tree:
            if kind is KDTree:
                tree: Tree = KDTree(self.metric, points, job.threads)
            else:
                tree = QuantizedTree(self._fitted, points, job.threads)
            tree.count_work(job.pilots, job.size)
            return tree

        count = len(self.points)
        build_cost = self._encoding_cost + count * _NS_TO_ORDER_POINT + _NS_TO_SAMPLE
        affordable = _TREE_SAMPLE_CELLS // self.points.width
        n_tried = max(min(count // _TREE_SUBSAMPLING, affordable), _SAMPLE_SIZE)
        if 4 * n_tried > count:  # The table is so small that building the real tree is the trial.
            return Estimate(build_cost, 0, build)
        # The sample is asked for fewer neighbours, so that the last is about as far away.
        fewer = job._replace(size=max(job.size * n_tried // count, 2))
        trial = build(fewer, self.points.take(self._sample_rows(n_tried)))
        # More points make smaller leaves, so a larger fraction of them is skipped. The two
        # constants fit the counts of whole trees, on real and normal tables, within about a half.
        visited = min(trial.strips / len(trial.leaves), 1) ** 1.25 * 0.7
        return Estimate(build_cost, visited * count / LEAF * trial.ns_per_strip, build)

    def _bytes(self, job: Job) -> Estimate:
        """Estimate the byte filter's cost from how many sampled points its bounds would pass."""
        coarse = self._fitted.coarse
        quantizer = ScalarQuantizer.fit_bytes(coarse.factors, self.sample)
        distances = self._to_sample(job.pilots)
        # Rounding has a variance of 1/12 in each column, and moves both the point and the query.
        error = 2.3 * (np.count_nonzero(coarse.factors) / 12) ** 0.5 / quantizer.gain
        oversampling = _passed_per_neighbor(distances - error, distances, power=1.5)
        listed = 2 * oversampling * job.size
        scanning = ByteScan.cost_of(self._fitted.layout, len(self.points), listed)
        make = partial(ByteFilter, Codebook(coarse, quantizer))
        return self._filter(job, self._encoding_cost, scanning, oversampling, make)

    def _projection(self, job: Job) -> Estimate:
        """Estimate the projection filter's cost, with the number of axes that makes it lowest."""
        codebook, points, distances = self._fitted, self.points, self._to_sample(job.pilots)
        codes = codebook.quantizer.quantize(points, self.shuffled[-_SAMPLE_SIZE:]).codes
        axes = principal_axes(codes, self._max_axes)
        widest = Projection(axes, codebook.quantizer)
        projected = [widest.project(Points(table))[0][:] for table in (job.pilots, self.sample)]
        # The points within a distance are taken to grow as a power of that distance.
        power = np.log(len(points) / _RANK) / np.log(len(self.sample) / _RANK)

        def with_width(width: int) -> Estimate:
            make = partial(ProjectionFilter, codebook, axes[: width - 1])
            pilots, sample = (_shortened(table, width) for table in projected)
            bounds = widest.lower_bounds(_euclidean(pilots, sample), 0)
            oversampling = _passed_per_neighbor(bounds, distances, power)
            layout = L2, width // 2, width // 2, 0
            projecting = len(points) * points.width * width * _NS_TO_PROJECT_CELL
            scanning = QuantizedScan.cost_of(layout, len(points), 2 * oversampling * job.size)
            return self._filter(job, self._encoding_cost + projecting, scanning, oversampling, make)

        return min(map(with_width, range(TILE_ROWS, self._max_axes + 1, TILE_ROWS)), key=job.total)

    def _filter(
        self,
        job: Job,
        build_cost: float,
        scanning: float,
        oversampling: float,
        make: Callable[[Points, np.ndarray, int], FilteredScan],
    ) -> Estimate:
        """Complete a filter's estimate by adding the cost of measuring the points that pass."""

        def build(job: Job) -> FilteredScan:
            method = make(self.points, self.shuffled, job.threads)
            method.count_work(job.pilots, job.size, oversampling)
            return method

        measuring = oversampling * job.size * FilteredScan.cost_of_measuring(self.points)
        return Estimate(build_cost + _NS_TO_SAMPLE, scanning + measuring, build)

    def _to_sample(self, pilots: np.ndarray) -> np.ndarray:
        """Return the Euclidean coarse distance from each pilot to each sampled point."""
        origin, factors = self.sample[0], self._fitted.coarse.factors
        with np.errstate(all="ignore"):  # A pilot may be infinite, or far enough to overflow.
            return _euclidean((pilots - origin) * factors, (self.sample - origin) * factors)


def _euclidean(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    # For a matrix product, BLAS would start threads that go on spinning beside ours.
    products = np.einsum("qj,pj->qp", queries, points)
    squares = [np.einsum("ij,ij->i", table, table) for table in (queries, points)]
    return np.sqrt(np.maximum(squares[0][:, None] + squares[1] - 2 * products, 0))


def _shortened(projected: np.ndarray, width: int) -> np.ndarray:
    """Return projected points as they would be with only the first `width` - 1 axes."""
    rest = np.linalg.norm(projected[:, width - 1 :], axis=1)
    return np.column_stack([projected[:, : width - 1], rest])


def _passed_per_neighbor(bounds: np.ndarray, distances: np.ndarray, power: float) -> float:
    """Estimate how many points a filter passes for each neighbour, from (pilots, sample) tables.

    In the whole table the neighbours are nearer than in the sample, so the same bounds rule out a
    smaller proportion. The sample's count is raised to a `power` to allow for that.
    """
    radii = np.partition(distances, _RANK, axis=1)[:, _RANK, None]
    return max(float((bounds <= radii).sum(axis=1).mean()) / (_RANK + 1), 1) ** power
