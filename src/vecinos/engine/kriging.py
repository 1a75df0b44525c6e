"""Ordinary kriging among each query's neighbours: their weights, and the estimate's gradient.

Each query has a small linear system of its own. The kernels read like code for one system, but
every number in them is a vector with a lane for each query, so `PANEL` systems are solved at once.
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

_PADDING_NOISE = 1e200  # The padding in a list of neighbours gets this noise, and so no weight.
_MAX_EXPONENT = 40.0  # Exponents are clipped to this, since exp(-40) is lost in rounding beside 1.
# Each system is solved for three right-hand sides: the covariances with the query, a vector of
# ones, and the targets.
_N_SIDES = 3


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
    """Each query's derivatives with respect to `mix` and to the other parameters' logarithms."""

    weights: np.ndarray  # (queries, coordinates)
    rate: np.ndarray
    mix: np.ndarray
    noise: np.ndarray


class Kriging:
    """The solved kriging systems of some queries.

    `weights` has shape (queries, neighbours). Each query's weights sum to 1, and minimise the
    variance of its error.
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
        """Solve the systems, where `near` lists each query's neighbours as rows of `points`.

        `noise` and `targets` have a value for each entry of `near`. The noise must be positive,
        which keeps a system solvable. An infinite noise marks an entry that is only padding.
        """
        (count, listed), width, is_listed = near.shape, points.shape[1], np.isfinite(noise)
        offsets = as_panels(near * is_listed * float(width)).astype(np.int64).ravel()
        self._problem = points, as_panels(queries).ravel(), offsets, listed, *covariance.packed
        self._noise = np.where(is_listed, noise, 0)
        sides = as_panels(
            np.hstack([np.where(is_listed, noise, _PADDING_NOISE), is_listed, targets * is_listed])
        )
        scratch = empty_panels(PANEL, (listed + 1) * width + (listed + _N_SIDES) * listed).ravel()
        _solve(*self._problem, sides.ravel(), scratch)
        solutions = _as_rows(sides, count).reshape(count, _N_SIDES, -1)
        simple, for_ones, self._for_targets = solutions.swapaxes(0, 1)
        simple, for_ones = simple * is_listed, for_ones * is_listed
        self._mean_weights = for_ones / for_ones.sum(axis=1, keepdims=True)
        # Simple kriging's weights need not sum to 1. The remainder is spread by the weights that
        # estimate the neighbours' common mean.
        self.weights = simple + self._mean_weights * (1 - simple.sum(axis=1, keepdims=True))

    def gradient(self) -> Gradient:
        """Return the gradient of each query's estimate, `weights @ targets`.

        Let w be the weights, followed by -1 for the query. A change dK in the covariances moves the
        estimate by -a' dK w, where a solves the same system for the targets.
        """
        points, count = self._problem[0], len(self.weights)
        left = self._mean_weights * self._for_targets.sum(axis=1, keepdims=True) - self._for_targets
        sides = np.column_stack([left, np.zeros(count), self.weights, np.full(count, -1.0)])
        found = empty_panels(count, points.shape[1] + 2)
        scratch = empty_panels(PANEL, sides.shape[1] // 2 * points.shape[1]).ravel()
        _differentiate(*self._problem, as_panels(sides).ravel(), found.ravel(), scratch)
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
def _exp_minus(x: Registers) -> Registers:
    """Return exp(-x) to 13 digits, as the 128th power of a Taylor series of exp(-x / 128).

    The library's exp works on one lane at a time, which would be much slower.
    """
    small, series = smaller(x, _MAX_EXPONENT) * (-1 / 128), splat(1.0)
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
    """Copy the neighbours' coordinates and then the query's to `cells`, weighting the numbers."""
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
    """Return the Manhattan and the Euclidean distance between two gathered points."""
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
    scratch: Floats,
) -> None:
    """Solve every query's system by Cholesky factorisation, overwriting `all_sides`.

    On entry it holds the noises, the ones and the targets, and on return the three solutions. The
    right-hand sides are treated as extra rows of the factor, so the loop that factorises also does
    the forward substitution. The loop after it does the back substitution.
    """
    width = len(weights)
    cells, factor = at(scratch, 0), at(scratch, (listed + 1) * width * PANEL)
    for first in range(0, len(offsets) // listed, PANEL):
        query, sides = at(queries, first * width), at(all_sides, first * _N_SIDES * listed)
        _gather(points, query, at(offsets, first * listed), listed, weights, n_numbers, cells)
        for a in range(listed + _N_SIDES):
            row, one = at(factor, a * listed * PANEL), at(cells, a * width * PANEL)
            for b in range(min(a + 1, listed)):
                if a == b:
                    entry = _get(sides, b) + 1.0
                elif a > listed:
                    entry = _get(sides, (a - listed) * listed + b)
                else:
                    m, length = _norms(one, at(cells, b * width * PANEL), weights, n_numbers)
                    r = smaller(length * rate, _MAX_EXPONENT)
                    entry = _exp_minus(m) * mix + _exp_minus(r) * (r + 1.0) * (1 - mix)
                above = at(factor, b * listed * PANEL)
                for c in range(b):
                    entry = entry - _get(row, c) * _get(above, c)
                # The diagonal is stored inverted, so that later steps multiply and do not divide.
                _put(row, b, splat(1.0) / sqrt(entry) if a == b else entry * _get(above, b))
        for side in range(_N_SIDES):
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
    scratch: Floats,
) -> None:
    """Add the derivatives of left' K right to `gradients`. `all_sides` holds left, then right."""
    width, size, cells = len(weights), listed + 1, at(scratch, 0)
    for first in range(0, len(offsets) // listed, PANEL):
        query, gradient = at(queries, first * width), at(gradients, first * (width + 2))
        left, right = at(all_sides, first * 2 * size), at(all_sides, (first * 2 + PANEL) * size)
        _gather(points, query, at(offsets, first * listed), listed, weights, n_numbers, cells)
        for a in range(size):
            for b in range(a):
                one, other = at(cells, a * width * PANEL), at(cells, b * width * PANEL)
                m, length = _norms(one, other, weights, n_numbers)
                r = smaller(length * rate, _MAX_EXPONENT)
                product = _get(left, a) * _get(right, b) + _get(left, b) * _get(right, a)
                exponential, matern = product * _exp_minus(m), product * _exp_minus(r)
                by_gap, by_square = exponential * -mix, matern * ((mix - 1) * rate * rate)
                for j in range(width):
                    gap = _gap(one, other, j, weights, n_numbers)
                    _put(gradient, j, _get(gradient, j) + gap * (by_gap + by_square * gap))
                _put(gradient, width, _get(gradient, width) + matern * r * r * (mix - 1))
                by_mix = _get(gradient, width + 1) + exponential - matern * (r + 1.0)
                _put(gradient, width + 1, by_mix)
