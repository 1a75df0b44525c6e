"""What each search method would cost, from a trial on a sample of the points."""

from collections.abc import Callable, Container, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.coarse import L2
from vecinos.engine.distances.measure import distance_matrix
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import SearchMethod
from vecinos.engine.search.methods.codebook import Codebook
from vecinos.engine.search.methods.filtered_scan import ByteFilter, FilteredScan, ProjectionFilter
from vecinos.engine.search.methods.kd_tree import LEAF, KDTree, QuantizedTree, Tree
from vecinos.engine.search.methods.projection import Projection, principal_axes
from vecinos.engine.search.methods.quantized_scan import ByteScan, QuantizedScan
from vecinos.engine.search.methods.quantizer import ScalarQuantizer
from vecinos.engine.simd.tiles import HAS_BYTE_DOT, TILE_ROWS

N_PILOTS = 16
_SAMPLE_SIZE, _LEAST_SAMPLE_SIZE, _SAMPLE_CELLS = 1024, 256, 2**14
_TREE_SAMPLE_SHARE, _TREE_SAMPLE_CELLS = 16, 2**20  # a tree is tried on one point in so many
_MOST_AXES = 144
_RANK = 3  # in the sample, of the point that stands for a pilot's farthest neighbour
_USUAL_LIST = 12  # of candidates; the codes must be fine enough at the distance where it ends
_LEAST_CONTRAST = 1.6  # with less, a tree seldom skips anything, so only a large job tries one
_WORK_PER_TRIAL = 12  # a trial is made only for a job that costs this many times as much

# In nanoseconds.
_SAMPLING = 1e6  # to fit a codebook, or to make a small trial
_CODING_A_POINT, _CODING_A_CELL = 20, 1.5
_ORDERING_A_POINT = 150
_PROJECTING_A_CELL = 0.013  # onto one axis
_FINDING_AXES, _FINDING_AXES_FOR_A_CELL = 1.5e7, 15  # besides, for each cell of the sample


class Job(NamedTuple):
    pilots: np.ndarray
    n_queries: int
    size: int
    threads: int
    exact: bool

    def total(self, estimate: "Estimate") -> float:
        return estimate.building + self.n_queries * estimate.query


class Estimate(NamedTuple):
    building: float
    query: float
    build: Callable[[Job], SearchMethod]


Trial = Callable[[Job], Estimate]


class Estimator:
    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric, self.points = metric, points
        self._coding = len(points) * (_CODING_A_POINT + points.width * _CODING_A_CELL)
        self._most_axes = min(_MOST_AXES, points.width // 3) // TILE_ROWS * TILE_ROWS

    def estimates(
        self, job: Job, to_beat: float, built: Container[type], trials: dict[type, Estimate]
    ) -> list[Estimate]:
        """Of the methods that are not yet `built`, and are worth a trial for this job.

        The caller keeps the `trials`. Kept here, they would form a cycle that held the points in
        memory until the next garbage collection.
        """
        if to_beat < self._coding + _SAMPLING:
            return []
        found: list[Estimate] = []
        for kind, price, trial in self._possible(job, to_beat):
            if kind not in built and price <= min([to_beat, *map(job.total, found)]):
                trials[kind] = trials.get(kind) or trial(job)
                found.append(trials[kind])
        return found

    def _possible(self, job: Job, to_beat: float) -> Iterator[tuple[type, float, Trial]]:
        """The methods that suit the points, each with the cost of a job that repays its trial."""
        codebook, width = None if job.exact else self.codebook, self.points.width
        small_trial = self._coding + _WORK_PER_TRIAL * _SAMPLING
        tree_trial = small_trial + 2 * len(self.points) * _ORDERING_A_POINT
        if codebook:
            yield QuantizedScan, 0, self._scan
            if to_beat > tree_trial and self._contrast < _LEAST_CONTRAST:
                tree_trial *= _WORK_PER_TRIAL

        is_cramped = not codebook or codebook.quantizer.is_cramped
        # In one or two dimensions, neighbours are often closer together than int16 can tell.
        if self.metric.supports_kd_tree and (is_cramped or width < 3):
            yield KDTree, tree_trial, partial(self._tree, KDTree)
        elif codebook:
            yield QuantizedTree, tree_trial, partial(self._tree, QuantizedTree)

        if is_cramped or not self._fitted.coarse.is_euclidean:
            return
        if HAS_BYTE_DOT:
            yield ByteFilter, 2 * small_trial, self._bytes
        price = _WORK_PER_TRIAL * (_FINDING_AXES + _SAMPLE_SIZE * width * _FINDING_AXES_FOR_A_CELL)
        if self._most_axes and to_beat > price and 2 * self._dimension < self._most_axes:
            yield ProjectionFilter, price, self._projection

    @cached_property
    def shuffled(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.points)).astype(np.int32)

    @cached_property
    def sample(self) -> np.ndarray:
        count = min(max(_SAMPLE_CELLS // self.points.width, _LEAST_SAMPLE_SIZE), _SAMPLE_SIZE)
        affordable = max(len(self.points) // 4, _LEAST_SAMPLE_SIZE // 2)
        return self.points[self._some_rows(min(count, affordable))]

    @cached_property
    def _apart(self) -> np.ndarray:
        """From each of a few points of the sample to the others, in order; infinite for 0."""
        distances = distance_matrix(self.metric, self.sample, self.sample[:N_PILOTS])
        np.fill_diagonal(distances, 0)
        return np.sort(np.where(distances > 0, distances, np.inf))

    def _usual_distance(self, rank: int) -> float:
        """To the point of this rank in the sample, or else to the farthest."""
        nearer = self._apart[:, : rank + 1]
        distances = np.sort(np.where(nearer < np.inf, nearer, 0).max(axis=1))
        return float(distances[len(distances) // 2])

    @cached_property
    def codebook(self) -> Codebook | None:
        """None if there is no coarse metric, or the points have no usable typical distance."""
        typical = self._usual_distance(_USUAL_LIST * len(self.sample) // len(self.points))
        coarse = self.metric.coarse_metric(typical) if 1e-100 < typical < 1e100 else None
        return Codebook.fit(coarse, self.sample) if coarse else None

    @cached_property
    def _contrast(self) -> float:
        """How many times as far a usual point is as the nearest, in the sample."""
        return self._usual_distance(len(self.sample) // 2) / self._usual_distance(0)

    @cached_property
    def _dimension(self) -> float:
        """The participation ratio: about how many principal components hold the variance."""
        centred = (self.sample - self.sample.mean(axis=0)) * self._fitted.coarse.factors
        centred /= abs(centred).max()
        products = np.einsum("qj,pj->qp", centred[:N_PILOTS], centred[N_PILOTS:])
        return np.square(centred).sum(axis=1).mean() ** 2 / max(np.square(products).mean(), 1e-100)

    @property
    def _fitted(self) -> Codebook:
        assert self.codebook is not None
        return self.codebook

    def _some_rows(self, count: int) -> np.ndarray:
        """One from each of `count` equal stretches of the table, in random order."""
        total, random = len(self.points), np.random.default_rng(0)
        count = min(count, total)
        starts = random.permutation(count) * total // count
        return starts + random.integers(total // count, size=count)

    def _scan(self, job: Job) -> Estimate:
        return Estimate(
            self._coding,
            QuantizedScan.cost_of(self._fitted.layout, len(self.points), job.size),
            lambda job: QuantizedScan(self._fitted, self.points, self.shuffled, job.threads),
        )

    def _tree(self, kind: type[Tree], job: Job) -> Estimate:
        def build(job: Job, points: Points = self.points) -> Tree:
            if kind is KDTree:
                tree: Tree = KDTree(self.metric, points, job.threads)
            else:
                tree = QuantizedTree(self._fitted, points, job.threads)
            tree.count_work(job.pilots, job.size)
            return tree

        count = len(self.points)
        building = self._coding + count * _ORDERING_A_POINT + _SAMPLING
        affordable = _TREE_SAMPLE_CELLS // self.points.width
        n_tried = max(min(count // _TREE_SAMPLE_SHARE, affordable), _SAMPLE_SIZE)
        if 4 * n_tried > count:  # the tree itself is its own trial
            return Estimate(building, 0, build)
        # Fewer points are asked of the sample, so that they reach about as far.
        fewer = job._replace(size=max(job.size * n_tried // count, 2))
        trial = build(fewer, self.points.take(self._some_rows(n_tried)))
        # More points make smaller leaves, so a larger share of them is skipped. The two constants
        # fit the counts of whole trees, on real and on normal tables, within about a half.
        share = min(trial.strips / len(trial.leaves), 1) ** 1.25 * 0.7
        return Estimate(building, share * count / LEAF * trial.ns_per_strip, build)

    def _bytes(self, job: Job) -> Estimate:
        coarse = self._fitted.coarse
        quantizer = ScalarQuantizer.fit_bytes(coarse.factors, self.sample)
        distances = self._to_sample(job.pilots)
        # Rounding has a variance of 1/12 in each column, and moves both the point and the query.
        error = 2.3 * (np.count_nonzero(coarse.factors) / 12) ** 0.5 / quantizer.gain
        spare = _passed_per_neighbor(distances - error, distances, power=1.5)
        scanning = ByteScan.cost_of(self._fitted.layout, len(self.points), 2 * spare * job.size)
        return self._filter(
            job,
            self._coding,
            scanning,
            spare,
            lambda threads: ByteFilter(coarse, quantizer, self.points, self.shuffled, threads),
        )

    def _projection(self, job: Job) -> Estimate:
        """With as many axes as make this job cheapest."""
        codebook, points, distances = self._fitted, self.points, self._to_sample(job.pilots)
        codes = codebook.quantizer.quantize(points, self.shuffled[-_SAMPLE_SIZE:]).codes
        most = self._most_axes
        axes = principal_axes(codes, most)
        widest = Projection.onto(axes, codebook.quantizer)
        ends = [widest.project(Points(table))[0][:] for table in (job.pilots, self.sample)]
        # The points within a distance are taken to grow as a power of that distance.
        power = np.log(len(points) / _RANK) / np.log(len(self.sample) / _RANK)

        def with_width(width: int) -> Estimate:
            def make(threads: int) -> FilteredScan:
                projection = Projection.onto(axes[: width - 1], codebook.quantizer)
                return ProjectionFilter(codebook.coarse, projection, points, self.shuffled, threads)

            bounds = widest.lower_bounds(_euclidean(*(_shortened(end, width) for end in ends)), 0)
            spare = _passed_per_neighbor(bounds, distances, power)
            layout = L2, width // 2, width // 2, 0
            building = self._coding + len(points) * points.width * width * _PROJECTING_A_CELL
            scanning = QuantizedScan.cost_of(layout, len(points), 2 * spare * job.size)
            return self._filter(job, building, scanning, spare, make)

        return min(map(with_width, range(TILE_ROWS, most + 1, TILE_ROWS)), key=job.total)

    def _filter(
        self,
        job: Job,
        building: float,
        scanning: float,
        spare: float,
        make: Callable[[int], FilteredScan],
    ) -> Estimate:
        def build(job: Job) -> FilteredScan:
            method = make(job.threads)
            method.count_work(job.pilots, job.size, spare)
            return method

        measuring = spare * job.size * FilteredScan.cost_of_measuring(self.points)
        return Estimate(building + _SAMPLING, scanning + measuring, build)

    def _to_sample(self, pilots: np.ndarray) -> np.ndarray:
        """(pilots, sample): the distances of a coarse metric that is Euclidean."""
        origin, factors = self.sample[0], self._fitted.coarse.factors
        with np.errstate(all="ignore"):  # a pilot may be infinite, or absurdly far
            return _euclidean((pilots - origin) * factors, (self.sample - origin) * factors)


def _euclidean(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    # Not a matrix product, for which BLAS would start threads that go on spinning beside ours.
    products = np.einsum("qj,pj->qp", queries, points)
    squares = [np.einsum("ij,ij->i", table, table) for table in (queries, points)]
    return np.sqrt(np.maximum(squares[0][:, None] + squares[1] - 2 * products, 0))


def _shortened(projected: np.ndarray, width: int) -> np.ndarray:
    """As if there had been `width` - 1 axes."""
    rest = np.linalg.norm(projected[:, width - 1 :], axis=1)
    return np.column_stack([projected[:, : width - 1], rest])


def _passed_per_neighbor(bounds: np.ndarray, distances: np.ndarray, power: float) -> float:
    """About how many points a filter passes for each neighbour, from (pilots, sample) tables.

    Among all the points the neighbours are nearer, and the same bounds tell fewer apart. So the
    count in the sample is raised to a `power`.
    """
    radii = np.partition(distances, _RANK, axis=1)[:, _RANK, None]
    return max(float((bounds <= radii).sum(axis=1).mean()) / (_RANK + 1), 1) ** power
