"""Choosing a search method from the data, by the counted work of a few pilot queries.

Costs are in nanoseconds of one core, worked out from counts and never from a clock, so the choice
is repeatable. A method is built only if the queries repay it, and tried on a sample first.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from vecinos.engine.distances.base import Metric
from vecinos.engine.distances.measure import distance_matrix
from vecinos.engine.points import Points
from vecinos.engine.search.brute_force import BruteForce
from vecinos.engine.search.candidates import SearchMethod
from vecinos.engine.search.codebook import Codebook
from vecinos.engine.search.filtered_scan import ByteFilter, FilteredScan, ProjectionFilter
from vecinos.engine.search.kd_tree import KDTree, QuantizedTree
from vecinos.engine.search.projection import Projection, principal_axes
from vecinos.engine.search.quantized_scan import ByteScan, QuantizedScan
from vecinos.engine.search.quantizer import ScalarQuantizer
from vecinos.engine.simd.tiles import HAS_BYTE_DOT, TILE_ROWS

_N_PILOTS = 16
_SAMPLE_SIZE, _LEAST_SAMPLE_SIZE, _SAMPLE_CELLS = 1024, 256, 2**15
_LEAST_POINTS_PER_CANDIDATE = 8  # with fewer, no method saves much on brute force
_NS_TO_START = 1e6  # to sample the points and fit a codebook
_NS_PER_CELL_CODED = 1.5
_NS_PER_POINT_OF_A_TREE = 150
_SAVING_WORTH_A_TRIAL = 5e6
_TRIAL_SHARE = 16  # a tree is first tried on one point in so many
_LEAST_COLUMNS_PROJECTED, _MOST_AXES = 96, 144


class Planner:
    """`methods` holds those that have been built so far, by class."""

    def __init__(self, metric: Metric, points: Points) -> None:
        self.metric, self.points = metric, points
        self.brute_force = BruteForce(metric, points)
        self.methods: dict[type, Any] = {}
        self._choices: dict[tuple[int, int, bool], SearchMethod] = {}

    def choose(
        self, queries: np.ndarray, n_queries: int, size: int, threads: int, exact: bool = False
    ) -> SearchMethod:
        """The fastest method for `n_queries` like these. With `exact`, one in float64."""
        key = n_queries.bit_length(), size.bit_length(), exact
        if key not in self._choices:
            job = _Job(self, self._pilots(queries), n_queries, size, threads)
            self._choices[key] = job.fastest(exact)
        return self._choices[key]

    def _pilots(self, queries: np.ndarray) -> np.ndarray:
        """Some of the queries, made up with training points if they are few."""
        some = queries[:: max(len(queries) // _N_PILOTS, 1)][:_N_PILOTS]
        others = np.linspace(0, len(self.points) - 1, _N_PILOTS - len(some)).astype(int)
        return np.concatenate([some, self.points[others]])

    def built(self, kind: type, *arguments: Any) -> Any:
        if kind not in self.methods:
            self.methods[kind] = kind(*arguments)
        return self.methods[kind]

    @cached_property
    def shuffled(self) -> np.ndarray:
        return np.random.default_rng(0).permutation(len(self.points)).astype(np.int32)

    @cached_property
    def sample(self) -> np.ndarray:
        count = np.clip(_SAMPLE_CELLS // self.points.width, _LEAST_SAMPLE_SIZE, _SAMPLE_SIZE)
        return self.points[self.some_rows(int(count))]

    def some_rows(self, count: int) -> np.ndarray:
        """In random order."""
        total, random = len(self.points), np.random.default_rng(0)
        count = min(count, total)
        return random.permutation(count) * total // count + random.integers(
            total // count, size=count
        )

    @cached_property
    def codebook(self) -> Codebook | None:
        """None if there is no coarse metric, or the points have no usable typical distance."""
        distances = distance_matrix(self.metric, self.sample, self.sample[:_N_PILOTS])
        np.fill_diagonal(distances, 0)
        nearest = np.sort(np.where(distances > 0, distances, np.inf).min(axis=1))
        typical = float(nearest[len(nearest) // 2])
        coarse = self.metric.coarse_metric(typical) if 1e-100 < typical < 1e100 else None
        return coarse and Codebook.fit(coarse, self.sample)


class _Job:
    """One choice. `best` gives the cheapest method so far, and `total` is its cost with building."""

    def __init__(
        self, planner: Planner, pilots: np.ndarray, n_queries: int, size: int, threads: int
    ) -> None:
        self.planner, self.points, self.pilots = planner, planner.points, pilots
        self.n_queries, self.size, self.threads = n_queries, size, threads
        self.best: Callable[[], SearchMethod] = lambda: planner.brute_force
        self.total = n_queries * planner.brute_force.cost(size)
        self.coding = len(self.points) * (20 + self.points.width * _NS_PER_CELL_CODED)

    def fastest(self, exact: bool) -> SearchMethod:
        planner = self.planner
        is_deep = self.size * _LEAST_POINTS_PER_CANDIDATE > len(self.points)
        if is_deep or not (planner.methods or self._is_cheaper(self.coding + _NS_TO_START, 0)):
            return planner.brute_force
        for method in planner.methods.values():
            if not exact or isinstance(method, KDTree):
                self._offer(method)
        codebook = None if exact else planner.codebook
        if codebook:
            self._offer_scan(codebook)
        is_too_coarse = not codebook or codebook.quantizer.is_cramped or self.points.width < 3
        if planner.metric.supports_kd_tree and is_too_coarse:
            self._try_tree(KDTree, planner.metric)
        elif codebook:
            self._try_tree(QuantizedTree, codebook)
        if codebook and codebook.coarse.is_euclidean and not codebook.quantizer.is_cramped:
            self._try_filters(codebook)
        return self.best()

    def _is_cheaper(self, building: float, cost: float) -> bool:
        return building + self.n_queries * cost < self.total

    def _offer(self, method: SearchMethod) -> None:
        if self._is_cheaper(0, cost := method.cost(self.size)):
            self.best, self.total = lambda: method, self.n_queries * cost

    def _offer_scan(self, codebook: Codebook) -> None:
        """Its cost is known in advance, so it is built only if nothing beats it."""
        planner, cost = (
            self.planner,
            QuantizedScan.cost_of(codebook.layout, len(self.points), self.size),
        )
        if self._is_cheaper(self.coding, cost):
            self.total = self.coding + self.n_queries * cost
            self.best = lambda: planner.built(
                QuantizedScan, codebook, self.points, planner.shuffled, self.threads
            )

    def _try_tree(self, kind: type[KDTree | QuantizedTree], measure: Any) -> None:
        planner, count = self.planner, len(self.points)
        building = self.coding + count * _NS_PER_POINT_OF_A_TREE + _NS_TO_START
        if kind in planner.methods or self.total < _SAVING_WORTH_A_TRIAL + 2 * building:
            return
        n_tried = max(count // _TRIAL_SHARE, _SAMPLE_SIZE)
        if 4 * n_tried < count and self.total < 50 * building:
            trial = kind(measure, self.points.take(planner.some_rows(n_tried)), self.threads)
            # Fewer points are asked of the sample, so that they reach about as far.
            trial.count_work(self.pilots, max(self.size * n_tried // count, 2))
            # More points make smaller leaves, so a larger share of them is skipped.
            share = trial.strips / len(trial.leaves)
            strips = 0.7 * share**1.5 * count / n_tried * len(trial.leaves)
            if not self._is_cheaper(building, strips * trial.ns_per_strip):
                return
        tree = planner.built(kind, measure, self.points, self.threads)
        tree.count_work(self.pilots, self.size)
        self._offer(tree)

    def _try_filters(self, codebook: Codebook) -> None:
        planner, points, coarse = self.planner, self.points, codebook.coarse
        if self.total < _SAVING_WORTH_A_TRIAL + self.coding:
            return
        count, width, sample = len(points), points.width, planner.sample
        distances = _distances(sample * coarse.factors, self.pilots * coarse.factors)
        measuring = FilteredScan.cost_of_measuring(points)
        options = []
        if HAS_BYTE_DOT and ByteFilter not in planner.methods:
            quantizer = ScalarQuantizer.fit_bytes(coarse.factors, sample)
            error = 2.3 * (np.count_nonzero(coarse.factors) / 12) ** 0.5 / quantizer.gain
            spare = _spare(distances - error, distances)
            listed = int(1.5 * spare * self.size)
            cost = ByteScan.cost_of(codebook.layout, count, listed) + spare * self.size * measuring
            options.append((cost, spare, ByteFilter, quantizer))
        n_axes = min(_MOST_AXES, width // 3) // TILE_ROWS * TILE_ROWS
        fitting = 0.2 * _SAMPLE_SIZE * width * n_axes + 10 * _NS_TO_START
        least = min([self.total, *(self.n_queries * option[0] for option in options)])
        is_wide = width >= _LEAST_COLUMNS_PROJECTED and n_axes
        if is_wide and ProjectionFilter not in planner.methods and least > 12 * fitting:
            rows = planner.shuffled[-_SAMPLE_SIZE:]
            axes = principal_axes(codebook.quantizer.quantize(points, rows).codes, n_axes)
            for used in range(TILE_ROWS, n_axes + 1, TILE_ROWS):
                projection = Projection.onto(axes[: used - 1], codebook.quantizer)
                ends = [projection.project(Points(table))[0][:] for table in (sample, self.pilots)]
                spare = _spare(projection.lower_bounds(_distances(*ends), 0), distances)
                layout = coarse.norm, used // 2, used // 2, False
                cost = QuantizedScan.cost_of(layout, count, int(2 * spare * self.size))
                cost += (
                    spare * self.size * measuring + count * width * used * 0.013 / self.n_queries
                )
                options.append((cost, spare, ProjectionFilter, projection))
        if not options:
            return
        cost, spare, kind, codes = min(options, key=lambda option: option[0])
        if self._is_cheaper(_NS_TO_START + self.coding, cost):
            method = planner.built(kind, coarse, codes, points, planner.shuffled, self.threads)
            method.calibrate(self.pilots, self.size, spare)
            self._offer(method)


def _distances(points: np.ndarray, queries: np.ndarray) -> np.ndarray:
    products = np.einsum("qj,pj->qp", queries, points)
    squares = [np.einsum("ij,ij->i", table, table) for table in (queries, points)]
    return np.sqrt(np.maximum(squares[0][:, None] + squares[1] - 2 * products, 0))


def _spare(bounds: np.ndarray, distances: np.ndarray) -> float:
    """About how many points a filter passes for each neighbour, from (pilots, sample) tables."""
    rank = 3
    radii = np.partition(distances, rank, axis=1)[:, rank, None]
    # Among all the points the neighbours are nearer, and the same bounds tell fewer apart.
    return max(float((bounds <= radii).sum(axis=1).mean()) / (rank + 1), 1) ** 1.5
