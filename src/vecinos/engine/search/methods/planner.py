"""Deciding whether the queries repay a tree, and how that tree should hold its points.

A few pilot queries are measured against a sample of the points, which shows how near their
neighbours will be and how many points each kind of code would let through. Costs are nanoseconds of
one core, worked out from those counts and never from a clock, so the choice is repeatable. It need
only be roughly right: near a tie either choice is as good, and no choice changes an answer.
"""

import math
import threading
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from vecinos.engine.distances.base import CoarseMetric, Metric
from vecinos.engine.distances.measure import distance_matrix
from vecinos.engine.points import Points
from vecinos.engine.search.candidates import SearchMethod
from vecinos.engine.search.methods.brute_force import BruteForce
from vecinos.engine.search.methods.kd_tree import Coding, KDTree
from vecinos.engine.search.methods.quantizer import byte_gain
from vecinos.engine.search.methods.rotation import Rotation, one_blas_thread, principal_axes
from vecinos.engine.search.methods.tree_building import FLAT_PROBES
from vecinos.engine.simd.tiles import HAS_BYTE_DOT, MAX_BYTE_CODE
from vecinos.engine.simd.vector import REGISTER_BYTES

MIN_POINTS_FOR_A_TREE = 256
_MIN_POINTS_PER_CANDIDATE = 8  # With fewer, a tree is little faster than brute force.
_GROWTH_TO_PLAN_AGAIN = 8  # A tree is planned again once it has had this many times the queries.
_USUAL_COUNT = 10  # A tree that is built ahead is planned for this many neighbours.
_N_PILOTS, _SAMPLE_SIZE = 16, 512
_MAX_FLAT_RANGE = 200  # Distant rows may be this many times as far as a pilot's neighbours.
_MAX_AXES, _AXES_STEP = 144, 16

_NS_TO_PLAN, _NS_TO_ORDER_POINT, _NS_TO_ENCODE_CELL = 8e5, 150, 2
_NS_PER_QUERY = 500  # what a tree takes for a query beyond what brute force does
_NS_TO_DESCEND = 700  # to find a query's home, and search its first leaves
_NS_TO_ROTATE_CELL = 0.03  # onto one axis
_NS_PER_INT16, _NS_PER_FLAT_INT16 = 0.02, 0.016  # to score one cell of one point
_NS_PER_BYTE = 0.004 if REGISTER_BYTES == 64 else 0.008
_NS_PER_POINT, _NS_PER_POINT_IN_A_BOX = 0.1, 0.4  # the rest of scoring a point, flat and in a tree
_NS_PER_HIT, _NS_PER_BYTE_HIT = 25, 0.07  # to measure a point that the codes let through
_HITS_PER_NEIGHBOR = 3  # Thresholds start high, so this many times the final hits are measured.


class Planner:
    """Holds the brute force of some points and, once it is built, their `tree`."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric, self.points, self.brute_force = metric, points, BruteForce(metric, points)
        self.tree: KDTree | None = None
        self._n_queries, self._planned_for, self._spent = 0, 0.0, 0.0
        self._lock = threading.Lock()  # Threads that share a model build its tree only once.

    def choose(
        self, queries: np.ndarray, positions: np.ndarray, count: int, threads: int
    ) -> SearchMethod:
        """Return the method by which to find `count` candidates for the queries at `positions`."""
        points, brute_force = self.points, self.brute_force
        if len(points) < max(count * _MIN_POINTS_PER_CANDIDATE, MIN_POINTS_FOR_A_TREE):
            return brute_force
        with self._lock:
            self._n_queries += len(positions)
            self._spent += (
                max(brute_force.cost(0) - _NS_PER_QUERY, 0) * len(positions)
                + brute_force.cost_of_a_call
            )
            per_point = _NS_TO_ORDER_POINT / 2 + points.width * _NS_TO_ENCODE_CELL
            is_repaid = self._spent > 3 * _NS_TO_PLAN + len(points) * per_point
            if is_repaid and self._n_queries > _GROWTH_TO_PLAN_AGAIN * self._planned_for:
                pilots = queries[positions[:: math.ceil(len(positions) / _N_PILOTS)]]
                self._plan(pilots, self._n_queries, count, threads)
        return self.tree or brute_force

    def build(self, threads: int) -> None:
        """Build the tree that is best for many queries, and keep it for good."""
        with self._lock:
            if self._planned_for < math.inf and len(self.points) >= MIN_POINTS_FOR_A_TREE:
                self._plan(self.points[:0], 100 * len(self.points), _USUAL_COUNT, threads)
                self._planned_for = math.inf

    def _plan(self, pilots: np.ndarray, n_queries: int, count: int, threads: int) -> None:
        self._planned_for = n_queries
        with np.errstate(all="ignore"):  # A pilot may be infinite, or far enough to overflow.
            trial = _Trial(self.metric, self.points, pilots, n_queries, count)
            if trial.coarse is None:
                return
            coding = min(trial.estimates(), key=lambda estimate: estimate[0])[1]
        if self.tree is None or self.tree.coding.kind != coding.kind:
            self.tree = KDTree(trial.coarse, self.points, coding, threads)


class _Trial:
    """Some pilot queries, measured against a random sample of the points."""

    def __init__(
        self, metric: Metric, points: Points, pilots: np.ndarray, n_queries: int, count: int
    ) -> None:
        self.points, self.n_queries, self.count = points, n_queries, count
        size = min(_SAMPLE_SIZE + _N_PILOTS, len(points) // 2)
        rows = points[np.random.default_rng(0).choice(len(points), size, replace=False)]
        self.sample, stand_ins = rows[_N_PILOTS:], rows[:_N_PILOTS]
        every = np.concatenate([pilots, stand_ins])
        distances = distance_matrix(metric, self.sample, every)
        distances = np.sort(np.where(distances > 0, distances, np.inf))
        # The metric is described from the points alone, since later queries may differ from these.
        typical = _middle(distances[len(pilots) :, _USUAL_COUNT * size // len(points)])
        self.coarse = metric.coarse_metric(typical) if 1e-100 < typical < 1e100 else None
        self.pilots, self._distances = every[:_N_PILOTS], distances[:_N_PILOTS]

    @property
    def _coarse(self) -> CoarseMetric:
        assert self.coarse is not None
        return self.coarse

    def _coarse_at(self, rank: int) -> np.ndarray:
        return self._coarse.coarse_radii(self.pilots, self._distances[:, rank])

    @cached_property
    def _radii(self) -> np.ndarray:
        """The coarse distance of each pilot's last neighbour, in the whole table.

        The number of points within a distance is taken to grow as a power of that distance.
        """
        rank = self.count * len(self.sample) / len(self.points)
        near, far = self._coarse_at(2), self._coarse_at(31)
        return near * (far / near) ** (math.log(rank / 2.5) / math.log(31.5 / 2.5))

    def estimates(self) -> Iterator[tuple[float, Coding]]:
        """Yield the cost of the job under each coding that is worth a trial."""
        n_points, width, n_pairs = (
            len(self.points),
            self.points.width,
            self.n_queries * len(self.points),
        )
        # The nearer the neighbours are, beside a usual point, the more leaves the boxes skip. The
        # two constants fit the counts on real and on normal tables.
        contrasts = self._radii / self._coarse_at(len(self.sample) // 4)
        visited = float(np.fmin((contrasts / 0.6) ** 3.3, 1).mean())
        ordering = n_points * _NS_TO_ORDER_POINT + self.n_queries * _NS_TO_DESCEND
        encoding = n_points * width * _NS_TO_ENCODE_CELL
        scoring = _NS_PER_POINT_IN_A_BOX + width * _NS_PER_INT16
        best = encoding + ordering + n_pairs * visited * scoring
        yield best, Coding()
        # A flat tree has one step, which cannot tell apart the points of a tight cluster.
        spreads = self._coarse_at(len(self.sample) * 3 // 4)
        may_be_flat = visited > 0.05 and not (self._radii < spreads / _MAX_FLAT_RANGE).any()
        if may_be_flat:
            flat = encoding + n_pairs * (_NS_PER_POINT + width * _NS_PER_FLAT_INT16)
            yield flat, Coding(is_flat=True)
            best = min(best, flat)
        if not self._coarse.is_euclidean:
            return
        # Every hit of bytes must be measured, and there are more of them.
        in_bytes = encoding / 2 + n_pairs * (1.4 * _NS_PER_POINT + width * _NS_PER_BYTE)
        in_bytes += self.n_queries * (self.count + _USUAL_COUNT) * _NS_PER_HIT
        if HAS_BYTE_DOT and may_be_flat and in_bytes + 4 * _NS_TO_PLAN < best:
            in_bytes += self._cost_of_hits(self._byte_bounds(), True)
            yield in_bytes, Coding(is_flat=True, in_bytes=True)
            best = min(best, in_bytes)
        n_axes = width if width <= 2 * _AXES_STEP else min(width // 2, _MAX_AXES)
        finding_axes = _NS_TO_PLAN + _SAMPLE_SIZE * width * n_axes * 10 * _NS_TO_ROTATE_CELL
        best += self.n_queries * self.count * _HITS_PER_NEIGHBOR * self._cost_of_a_hit
        if (
            width > 3
            and best > ordering + 6 * (finding_axes + _NS_TO_PLAN)
            and self._is_correlated(n_axes)
        ):
            for cost, rotation in self._rotations(n_axes):
                # Boxes on the principal axes skip more, and later axes are seldom reached.
                scoring = (
                    _NS_PER_POINT_IN_A_BOX
                    + min(rotation.width, 8 + rotation.width / 2) * _NS_PER_INT16
                )
                yield cost + ordering + n_pairs * 0.7 * visited * scoring, Coding(rotation)

    @property
    def _cost_of_a_hit(self) -> float:
        return _NS_PER_HIT + self.points.width * (2 + self.points.cells.itemsize) * _NS_PER_BYTE_HIT

    @cached_property
    def _centred(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The sample's mean, and the pilots and the sample about it, in typical distances."""
        centre, factors = self.sample.mean(axis=0), self._coarse.factors / self._coarse.typical
        pilots, sample = (
            np.clip((part - centre) * factors, -1e15, 1e15) for part in (self.pilots, self.sample)
        )
        return centre, pilots.astype(np.float32), sample.astype(np.float32)

    def _cost_of_hits(self, bounds: np.ndarray, measures_all: bool) -> float:
        """Return the cost of the hits, given lower bounds from each pilot to the sample."""
        passing = np.mean(~(bounds > self._radii[:, None] / self._coarse.typical))
        hits = _HITS_PER_NEIGHBOR * max(passing * len(self.points) - self.count, 0)
        measuring = (
            measures_all * _HITS_PER_NEIGHBOR * self.count * (self._cost_of_a_hit - _NS_PER_HIT)
        )
        return self.n_queries * (hits * self._cost_of_a_hit + measuring)

    def _byte_bounds(self) -> np.ndarray:
        _, pilots, sample = self._centred
        gain, limit = byte_gain(sample[:FLAT_PROBES]), MAX_BYTE_CODE
        # Rounding has a variance of 1/12 in each column, and moves both the point and the query.
        error = 2.1 * (self.points.width / 12) ** 0.5 / gain
        with one_blas_thread():
            squares = _squared_distances(
                *(np.clip(t, -limit / gain, limit / gain) for t in (pilots, sample))
            )
        return np.sqrt(np.maximum(squares, 0)) - error

    def _is_correlated(self, n_axes: int) -> bool:
        """Return whether the variance is in few principal components, and fewer than columns."""
        sample = self._centred[2].astype(np.float64)
        variances, half = np.einsum("ij,ij->j", sample, sample) / len(sample), len(sample) // 2
        with one_blas_thread():  # This is the sum of the squared variances of the components.
            a, b = sample[:half], sample[half:]
            is_narrow = self.points.width < half  # Both forms give the same sum.
            products = (a.T @ a) * (b.T @ b) if is_narrow else np.square(a @ b.T)
        squares = products.sum() / (len(a) * len(b))
        is_few = n_axes == self.points.width or variances.sum() ** 2 / squares < n_axes / 2
        return is_few and squares > 1.15 * np.square(variances).sum()

    def _rotations(self, n_axes: int) -> Iterator[tuple[float, Rotation]]:
        """Yield rotations to more and more axes, with the cost of rotating and of the hits."""
        (centre, pilots, sample), coarse, width = self._centred, self._coarse, self.points.width
        with one_blas_thread():
            axes = principal_axes(sample, n_axes)
            widest = Rotation(axes, centre, coarse.factors, coarse.typical)
            pilots, sample = ((part @ axes.T).astype(np.float64) for part in (pilots, sample))
            counts = [width] if n_axes == width else range(_AXES_STEP, n_axes + 1, _AXES_STEP)
            squares = [_squared_distances(pilots[:, :count], sample[:, :count]) for count in counts]
        errors = widest.errors(self.pilots)[:, None]
        for count, some in zip(counts, squares, strict=True):
            rotating = (len(self.points) + self.n_queries) * (
                width * (count + 16) * _NS_TO_ROTATE_CELL + count * _NS_TO_ENCODE_CELL
            )
            yield (
                rotating + self._cost_of_hits(np.sqrt(np.maximum(some, 0)) - errors, count < width),
                widest.first(count),
            )


def _middle(values: np.ndarray) -> float:
    """Return a median, of the finite values if there are any."""
    values = np.sort(values)
    return float(values[np.count_nonzero(values < np.inf) // 2])


def _squared_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    squares = [np.einsum("ij,ij->i", table, table) for table in (queries, points)]
    return squares[0][:, None] + squares[1] - 2 * queries @ points.T
