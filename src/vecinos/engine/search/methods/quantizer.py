"""Scalar quantisation: rounding numbers to small integers, so that distances grow by a known error.

The quantiser's step is chosen to suit the distance between neighbours, however far the data
spreads. Two things bring the points that then do not fit into range. Outliers are pulled in onto
a sphere, and a coordinate that is still too large is reflected back from the ends of its range,
as often as it takes. Neither moves two points apart, so lower bounds stay true.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.coarse import CAPPED_L1, L1, L2, MAX_NORM, CoarseMetric
from vecinos.engine.points import Points, Stored, prefetch_row, read_row
from vecinos.engine.simd.compiler import Floats, FloatTable, Ints, Shorts, inlined, kernel
from vecinos.engine.simd.scalars import add_in_any_order, at

# These are in steps of the quantiser.
BLANK_CODE = 22767  # so far from the other codes that a blank nearly always costs its whole cap
LARGEST_BYTE = 90  # so that two products, of a code and a code moved up by this, fit in an int16
CATEGORIES_LENGTH = 31000  # the most that mismatches add up to in L2, beside vectors of _RADIUS
_LARGEST_CODE = 16383  # so that twice a code, and any difference of codes, fits in an int16
_LARGEST_CODE_WITH_BLANKS = 10000
_LONGEST_VECTOR = 23000  # so that the squared distance of two such vectors fits in an int32
_RADIUS = 16000.0  # of the sphere; below both _LARGEST_CODE and _LONGEST_VECTOR
_FARTHEST_BYTES = 350  # half the square of a longer distance wraps round in 16 bits
_TYPICAL_L1 = 24000  # the most for near neighbours, well below where an L1 sum saturates
_FARTHEST = 1e12  # below this, float64 itself errs by under 0.0005 of a step

_PRECISION = 150  # near neighbours should be at least this many rounding errors apart
_CRAMPED = 4  # times too little range for that precision
_HEADROOM = 1.5  # range to spare, since a query that is reflected gets a poor bound


class Quantized(NamedTuple):
    codes: np.ndarray  # int16, padded to an even width
    squares: np.ndarray  # each row's sum of squared codes
    error: float  # the most steps that rounding has moved a row, in the quantiser's norm


@dataclass(frozen=True)
class ScalarQuantizer:
    norm: int
    centres: np.ndarray
    gains: np.ndarray  # steps for one unit of each coordinate
    limits: np.ndarray  # each code is reflected into the range from -limit to limit
    radius: float  # longer vectors are shortened to this; 0 for never
    gain: float  # steps for one unit of coarse distance
    is_cramped: bool = False  # whether precision takes so small a step that many points reflect

    @classmethod
    def fit(cls, coarse: CoarseMetric, sample: np.ndarray) -> "ScalarQuantizer":
        """To int16, from the numbers of a sample of the points. A poor sample only costs speed."""
        factors, mismatches = coarse.factors[~coarse.categories], coarse.factors[coarse.categories]
        centres, extents = _centres_and_extents(sample)
        extents = np.maximum(_HEADROOM * extents * factors, 1e-6 * coarse.typical)
        width = len(extents)
        error = 2 * _most_rounding(coarse.norm, max(width, 1))
        largest = _LARGEST_CODE_WITH_BLANKS if coarse.norm == CAPPED_L1 else _LARGEST_CODE
        least_gain, limits = _PRECISION * error / coarse.typical, np.full(width, float(largest))
        gain, radius = largest / np.append(extents, mismatches / 2).max(), 0.0
        if coarse.norm == L2:
            # Here the vectors' lengths must be limited too.
            lengths = np.sort(_lengths((sample - centres) * factors)) + coarse.typical
            most, nearly_all = lengths[len(lengths) * 9 // 10], lengths[len(lengths) * 99 // 100]
            room = max(_HEADROOM * nearly_all, _RADIUS / CATEGORIES_LENGTH * _lengths(mismatches))
            gain = _RADIUS / room
            if most * max(gain, least_gain) <= _RADIUS:
                radius = _RADIUS
            else:
                # Too many points lie outside the sphere. Reflect them all into a box instead.
                wanted = np.minimum(extents * least_gain, largest) + 1
                longest = _RADIUS if len(mismatches) else _LONGEST_VECTOR
                shrink = (longest - width**0.5) / max(_lengths(wanted), 1)
                limits = np.ceil(np.minimum(wanted * shrink, largest))
        elif coarse.norm != MAX_NORM:
            gain = min(gain, _TYPICAL_L1 / coarse.typical)
            least_gain = min(least_gain, _TYPICAL_L1 / coarse.typical)
        is_cramped, gain = least_gain > _CRAMPED * gain and not radius, max(gain, least_gain)
        return cls(coarse.norm, centres, factors * gain, limits, radius, gain, is_cramped)

    @classmethod
    def fit_bytes(cls, factors: np.ndarray, sample: np.ndarray) -> "ScalarQuantizer":
        """To bytes, for a Euclidean metric: as fine as leaves nearly every distance in range."""
        centres = sample.mean(axis=0)
        scaled = (sample - centres) * factors
        apart, last = _lengths(scaled - scaled[::-1]), len(sample) * 99 // 100
        reach = np.partition(abs(scaled).max(axis=1), last)[last]
        gain = min(LARGEST_BYTE / reach, _FARTHEST_BYTES / (apart.mean() + 5 * apart.std()))
        limits = np.full(len(factors), float(LARGEST_BYTE))
        return cls(L2, centres, factors * gain, limits, 0.0, gain)

    def quantize(self, points: Points, rows: np.ndarray) -> Quantized:
        """Of some `rows`, in int32."""
        count, width = len(rows), points.width
        codes, squares = np.zeros((count, width + width % 2), np.int16), np.empty(count, np.int32)
        settings = self.centres, self.gains, self.limits, self.radius
        scratch = np.empty((2, width))
        moved = _quantize(points.stored, rows, *settings, codes.ravel(), squares, scratch)
        error = moved**0.5 if self.norm == L2 else _most_rounding(self.norm, width)
        return Quantized(codes, squares, error + 0.001 * _most_rounding(self.norm, width))

    def lower_bounds(self, scores: np.ndarray, error: float) -> np.ndarray:
        """The least coarse distances at these integer ones, given both points' `error`."""
        steps = np.sqrt(scores) if self.norm == L2 else scores
        return np.maximum(steps - error, 0) / self.gain

    def scores_beyond(self, distances: np.ndarray, error: float) -> np.ndarray:
        """The inverse of `lower_bounds`, rounded up."""
        steps = np.minimum(distances * self.gain + error, _FARTHEST)
        return np.floor(steps**2 if self.norm == L2 else steps) + 1


def _most_rounding(norm: int, width: int) -> float:
    return {L2: width**0.5, L1: width, CAPPED_L1: width, MAX_NORM: 1}[norm] / 2


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...j,...j->...", vectors, vectors))


def _centres_and_extents(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and how far from it all but its few farthest cells are."""
    ordered = np.sort(sample, axis=0)
    last_filled = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    places = np.rint(np.array([[0.002], [0.5], [0.998]]) * last_filled).astype(int)
    low, centres, high = np.nan_to_num(np.take_along_axis(ordered, places, 0))
    return centres, np.maximum(high - centres, centres - low)


@inlined
def _clamped(x: float) -> float:
    x = x if x < _FARTHEST else _FARTHEST
    return x if x > -_FARTHEST else -_FARTHEST


@kernel
def _quantize(
    points: Stored,
    rows: Ints,
    centres: Floats,
    gains: Floats,
    limits: Floats,
    radius: float,
    codes: Shorts,
    sums_of_squares: Ints,
    scratch: FloatTable,
) -> float:
    """Returns the largest squared distance that rounding has moved a row."""
    width, most_moved = scratch.shape[1], 0.0
    ahead = 1 + 256 // (width + 16)
    centre, gain, limit, steps = at(centres, 0), at(gains, 0), at(limits, 0), at(scratch, width)
    for i in range(len(rows)):
        prefetch_row(points, at(rows, min(i + ahead, len(rows) - 1))[0], 4096)
        row, out = read_row(points, at(rows, i)[0], at(scratch, 0)), at(codes, i * (width + 1 & -2))
        squares = 0.0
        for j in range(width):
            steps[j] = _clamped((row[j] - centre[j]) * gain[j])
            squares = add_in_any_order(squares, steps[j] * steps[j])
        shrink = radius / np.sqrt(squares) if radius and squares > radius * radius else 1.0
        moved, outside = 0.0, 0
        for j in range(width):
            x = steps[j] * shrink
            steps[j] = t = np.rint(x)
            moved = add_in_any_order(moved, (t - x) * (t - x))
            outside += abs(t) > limit[j]
        most_moved = moved if moved > most_moved else most_moved
        for j in range(width if outside else 0):
            # Reflecting at -a and a is a triangle wave with a period of 4 a.
            a = limit[j]
            t = steps[j] - 4 * a * np.floor(steps[j] / (4 * a) + 0.5)
            t = 2 * a - t if t > a else -2 * a - t if t < -a else t
            steps[j] = t if row[j] == row[j] else BLANK_CODE
        total = np.int32(0)
        for j in range(width):
            code = np.int32(steps[j])
            out[j] = code
            total = np.int32(total + np.int32(code * code))
        at(sums_of_squares, i)[0] = total
    return most_moved
