"""Ordinary kriging among each query's neighbours: their weights, and the gradient of those.

Each query has a small linear system of its own. The kernels are scalar code in which every number
is a panel of lanes, one for each query, so `PANEL` systems are solved at once.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.engine.simd.compiler import (
    Floats,
    FloatTable,
    Longs,
    Pointer,
    Registers,
    inlined,
    kernel,
    subroutine,
)
from vecinos.engine.simd.lanes import PANEL, equal, gather, load, smaller, splat, sqrt, store, where
from vecinos.engine.simd.layout import as_panels, empty_panels
from vecinos.engine.simd.scalars import at

_ABSENT = 1e200  # the noise of a place in a list that holds no neighbour
_FARTHEST = 40.0  # exp(-40) is lost in rounding beside 1
_SIDES = 3  # right-hand sides: the covariances with the query, ones, and the targets


@dataclass(frozen=True, eq=False)
class Covariance:
    """mix * exp(-m) + (1 - mix) * (1 + r) * exp(-r): an exponential and a Matérn 3/2.

    Here m is the Manhattan norm of the weighted differences of two points, and r is `rate` times
    their Euclidean norm. Coordinates after the first `n_numbers` are categories, 0 or 1 apart.
    """

    weights: np.ndarray
    n_numbers: int
    rate: float
    mix: float

    @property
    def packed(self) -> tuple[np.ndarray, int, float, float]:
        return self.weights, self.n_numbers, self.rate, self.mix


class Gradient(NamedTuple):
    """For each query, by the logarithm of each parameter but `mix`."""

    weights: np.ndarray  # (queries, coordinates)
    rate: np.ndarray
    mix: np.ndarray
    noise: np.ndarray


class Kriging:
    """The solved systems of some queries.

    `weights`, of shape (queries, listed), sum to 1 and minimise the variance of the error.
    """

    def __init__(
        self,
        covariance: Covariance,
        points: np.ndarray,
        queries: np.ndarray,
        near: np.ndarray,
        noise: np.ndarray,
        targets: np.ndarray | float = 0.0,
    ) -> None:
        """`near` lists each query's `points`. `noise` and `targets` are for each of those. A noise
        is positive, which keeps a system solvable; where it is infinite there is no neighbour."""
        (count, listed), width, is_listed = near.shape, points.shape[1], np.isfinite(noise)
        offsets = as_panels(near * is_listed * float(width)).astype(np.int64).ravel()
        self._problem = points, as_panels(queries).ravel(), offsets, listed, *covariance.packed
        self._noise = np.where(is_listed, noise, 0)
        sides = as_panels(
            np.hstack([np.where(is_listed, noise, _ABSENT), is_listed, targets * is_listed])
        )
        room = empty_panels(PANEL, (listed + 1) * width + (listed + _SIDES) * listed).ravel()
        _solve(*self._problem, sides.ravel(), room)
        free, even, self._pulls = _as_rows(sides, count).reshape(count, _SIDES, -1).swapaxes(0, 1)
        free, even = free * is_listed, even * is_listed
        self._even = even / even.sum(axis=1, keepdims=True)
        self.weights = free + self._even * (1 - free.sum(axis=1, keepdims=True))

    def gradient(self) -> Gradient:
        """Of each query's estimate, `weights @ targets`.

        With w the weights, and -1 for the query, a change dK in the covariances moves the estimate
        by -a' dK w, where a solves the same system for the targets.
        """
        points, count = self._problem[0], len(self.weights)
        left = self._even * self._pulls.sum(axis=1, keepdims=True) - self._pulls
        sides = np.column_stack([left, np.zeros(count), self.weights, np.full(count, -1.0)])
        found = empty_panels(count, points.shape[1] + 2)
        room = empty_panels(PANEL, sides.shape[1] // 2 * points.shape[1]).ravel()
        _differentiate(*self._problem, as_panels(sides).ravel(), found.ravel(), room)
        rows, noise = _as_rows(found, count), (left * self.weights * self._noise).sum(axis=1)
        return Gradient(rows[:, :-2], rows[:, -2], rows[:, -1], noise)


def _as_rows(panels: np.ndarray, count: int) -> np.ndarray:
    return panels.swapaxes(1, 2).reshape(-1, panels.shape[1])[:count]


@inlined
def _get(panel: Pointer, place: int) -> Registers:
    return load(at(panel, place * PANEL))


@inlined
def _put(panel: Pointer, place: int, lanes: Registers) -> None:
    store(at(panel, place * PANEL), lanes)


@inlined
def _decay(x: Registers) -> Registers:
    """exp(-x) to 13 digits, as the 128th power of a Taylor series. The library's is scalar."""
    small, series = smaller(x, _FARTHEST) * (-1 / 128), splat(1.0)
    for order in range(8, 0, -1):
        series = series * small * (1 / order) + 1.0
    for _ in range(7):
        series = series * series
    return series


@subroutine
def _gather(
    points: FloatTable,
    query: Pointer,
    offsets: Pointer,
    listed: int,
    weights: Floats,
    n_numbers: int,
    cells: Pointer,
) -> None:
    """The neighbours' coordinates and then the query's, with the numbers weighted."""
    width = len(weights)
    for a in range(listed + 1):
        for j in range(width):
            x = gather(at(points, j), at(offsets, a * PANEL)) if a < listed else _get(query, j)
            _put(cells, a * width + j, x * at(weights, j)[0] if j < n_numbers else x)


@inlined
def _gap(one: Pointer, other: Pointer, j: int, weights: Floats, n_numbers: int) -> Registers:
    if j < n_numbers:
        return abs(_get(one, j) - _get(other, j))
    return where(equal(_get(one, j), _get(other, j)), 0.0, at(weights, j)[0])


@inlined
def _norms(
    one: Pointer, other: Pointer, weights: Floats, n_numbers: int
) -> tuple[Registers, Registers]:
    manhattan = squares = splat(0.0)
    for j in range(len(weights)):
        gap = _gap(one, other, j, weights, n_numbers)
        manhattan, squares = manhattan + gap, squares + gap * gap
    return manhattan, sqrt(squares)


@kernel
def _solve(
    points: FloatTable,
    queries: Floats,
    offsets: Longs,
    listed: int,
    weights: Floats,
    n_numbers: int,
    rate: float,
    mix: float,
    all_sides: Floats,
    room: Floats,
) -> None:
    """By Cholesky's method. `all_sides` come as noise, ones and targets, and leave as solutions.

    The right-hand sides are further rows of the factor, which substitutes them forward.
    """
    width = len(weights)
    cells, factor = at(room, 0), at(room, (listed + 1) * width * PANEL)
    for first in range(0, len(offsets) // listed, PANEL):
        query, sides = at(queries, first * width), at(all_sides, first * _SIDES * listed)
        _gather(points, query, at(offsets, first * listed), listed, weights, n_numbers, cells)
        for a in range(listed + _SIDES):
            row, one = at(factor, a * listed * PANEL), at(cells, a * width * PANEL)
            for b in range(min(a + 1, listed)):
                if a == b:
                    entry = _get(sides, b) + 1.0
                elif a > listed:
                    entry = _get(sides, (a - listed) * listed + b)
                else:
                    m, length = _norms(one, at(cells, b * width * PANEL), weights, n_numbers)
                    r = smaller(length * rate, _FARTHEST)
                    entry = _decay(m) * mix + _decay(r) * (r + 1.0) * (1 - mix)
                above = at(factor, b * listed * PANEL)
                for c in range(b):
                    entry = entry - _get(row, c) * _get(above, c)
                # The diagonal is kept as its inverse.
                _put(row, b, splat(1.0) / sqrt(entry) if a == b else entry * _get(above, b))
        for side in range(_SIDES):
            solution = at(sides, side * listed * PANEL)
            for b in range(listed - 1, -1, -1):
                entry = _get(factor, (listed + side) * listed + b)
                for a in range(b + 1, listed):
                    entry = entry - _get(factor, a * listed + b) * _get(solution, a)
                _put(solution, b, entry * _get(factor, b * listed + b))


@kernel
def _differentiate(
    points: FloatTable,
    queries: Floats,
    offsets: Longs,
    listed: int,
    weights: Floats,
    n_numbers: int,
    rate: float,
    mix: float,
    all_sides: Floats,
    gradients: Floats,
    room: Floats,
) -> None:
    """The derivatives of left' K right, where `all_sides` hold left and then right."""
    width, size, cells = len(weights), listed + 1, at(room, 0)
    for first in range(0, len(offsets) // listed, PANEL):
        query, gradient = at(queries, first * width), at(gradients, first * (width + 2))
        left, right = at(all_sides, first * 2 * size), at(all_sides, (first * 2 + PANEL) * size)
        _gather(points, query, at(offsets, first * listed), listed, weights, n_numbers, cells)
        for a in range(size):
            for b in range(a):
                one, other = at(cells, a * width * PANEL), at(cells, b * width * PANEL)
                m, length = _norms(one, other, weights, n_numbers)
                r = smaller(length * rate, _FARTHEST)
                share = _get(left, a) * _get(right, b) + _get(left, b) * _get(right, a)
                rough, smooth = share * _decay(m), share * _decay(r)
                by_gap, by_square = rough * -mix, smooth * ((mix - 1) * rate * rate)
                for j in range(width):
                    gap = _gap(one, other, j, weights, n_numbers)
                    _put(gradient, j, _get(gradient, j) + gap * (by_gap + by_square * gap))
                _put(gradient, width, _get(gradient, width) + smooth * r * r * (mix - 1))
                _put(gradient, width + 1, _get(gradient, width + 1) + rough - smooth * (r + 1.0))
