"""Scalar quantisation: rounding numbers to small integers, which changes a distance only slightly.

A coordinate becomes the code `round((value - centre) * gain)`, and one unit of a code is a *step*.
Rounding moves a point by a known number of steps, its *error*. By the triangle inequality, the
distance between two points' codes, less both errors, is a lower bound on their real distance.

That bound is useful only if near neighbours are many steps apart. So the gain is chosen from the
distance between neighbours, however widely the data spreads, and some points may then not fit in
an int16. Two operations bring them into range:

- Under the L2 norm, a point outside a sphere is pulled in to the sphere's surface.
- A coordinate that is still too large is reflected from the ends of its range, as often as needed.

Neither ever moves two points apart, so the lower bounds stay true. They can bring distant points
together, which only adds false candidates that verification then rejects.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from vecinos.engine.distances.base import CAPPED_L1, L1, L2, MAX_NORM, CoarseMetric
from vecinos.engine.points import Points, Stored, prefetch_row, read_row
from vecinos.engine.search.methods.integer_loops import Layout
from vecinos.engine.simd.compiler import Floats, FloatTable, Ints, Shorts, inlined, kernel
from vecinos.engine.simd.scalars import add_in_any_order, at

# The limits below are in steps. They keep the integer loops from overflowing.

# Twice a code, and any difference of two codes, must fit in an int16.
_MAX_CODE = 16383
# Where blanks have a code, the others are kept far below it, so that a blank's gap nearly always
# reaches its cap. The greatest difference, 22767 + 10000, still fits in an int16.
BLANK_CODE = 22767
_MAX_CODE_WITH_BLANKS = 10000
# The squared distance between two vectors of this length fits in an int32.
_MAX_LENGTH = 23000
# Outliers are pulled in to a sphere of this radius, which is within both of those limits.
_RADIUS = 16000.0
# The mismatches of categories may have this L2 norm in all. Added to the squared distance of two
# points in the sphere, its square still fits in an int32.
MAX_MISMATCH_NORM = 31000
# Near neighbours are at most this far apart under L1, well below where a 16-bit sum saturates.
_MAX_TYPICAL_L1 = 24000
# The byte scan adds two products, each of a code and a code shifted up by this limit, in an int16.
MAX_BYTE_CODE = 90
# The byte scan holds half a squared distance in 16 bits, which wraps round soon after this.
_MAX_BYTE_DISTANCE = 350
# Coordinates are clipped to this, below which float64 itself errs by under 0.0005 of a step.
_MAX_STEPS = 1e12

# Near neighbours should be at least this many rounding errors apart.
_PRECISION = 150
# If that precision needs more than this many times the range of a code, too many points are
# reflected for the codes to be of much use.
_MAX_RANGE_EXCESS = 4
# The range is made this much wider than the sample's, since a reflected query gets a poor bound.
_HEADROOM = 1.5

_MIN_CODE, _MAX_CAP = -(2**15), 2**15 - 1
# A column with more levels than this reuses codes. That can hide a mismatch, which only makes the
# lower bound lower.
_N_LEVEL_CODES = BLANK_CODE - _MIN_CODE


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
    lacks_range: bool = False  # whether the step had to be so small that many points are reflected

    @classmethod
    def fit(cls, coarse: CoarseMetric, sample: np.ndarray) -> "ScalarQuantizer":
        """Fit an int16 quantiser to the numeric columns of a sample of the points.

        The gain is the largest at which nearly all of the sample fits in range, but never less than
        `min_gain`, which gives near neighbours enough precision. A poor sample only costs speed.
        """
        factors, mismatches = coarse.factors[~coarse.categories], coarse.factors[coarse.categories]
        centres, extents = _centres_and_extents(sample)
        extents = np.maximum(_HEADROOM * extents * factors, 1e-6 * coarse.typical)
        width = len(extents)
        error = 2 * _max_rounding_error(coarse.norm, max(width, 1))
        largest = _MAX_CODE_WITH_BLANKS if coarse.norm == CAPPED_L1 else _MAX_CODE
        min_gain, limits = _PRECISION * error / coarse.typical, np.full(width, float(largest))
        gain, radius = largest / np.append(extents, mismatches / 2).max(), 0.0
        if coarse.norm == L2:
            # Squares are summed in an int32, so whole vectors must be short, and not only cells.
            lengths = np.sort(_lengths((sample - centres) * factors)) + coarse.typical
            length_90, length_99 = (lengths[len(lengths) * percent // 100] for percent in (90, 99))
            for_mismatches = _RADIUS / MAX_MISMATCH_NORM * _lengths(mismatches)
            gain = _RADIUS / max(_HEADROOM * length_99, for_mismatches)
            if length_90 * max(gain, min_gain) <= _RADIUS:
                radius = _RADIUS
            else:
                # Too many points lie outside the sphere. Reflect them all into a box instead.
                wanted = np.minimum(extents * min_gain, largest) + 1
                longest = _RADIUS if len(mismatches) else _MAX_LENGTH
                shrink = (longest - width**0.5) / max(_lengths(wanted), 1)
                limits = np.ceil(np.minimum(wanted * shrink, largest))
        elif coarse.norm != MAX_NORM:
            gain = min(gain, _MAX_TYPICAL_L1 / coarse.typical)
            min_gain = min(min_gain, _MAX_TYPICAL_L1 / coarse.typical)
        lacks_range, gain = min_gain > _MAX_RANGE_EXCESS * gain and not radius, max(gain, min_gain)
        return cls(coarse.norm, centres, factors * gain, limits, radius, gain, lacks_range)

    @classmethod
    def fit_bytes(cls, factors: np.ndarray, sample: np.ndarray) -> "ScalarQuantizer":
        """Fit a byte quantiser for the L2 norm, as fine as keeps nearly every distance in range."""
        centres = sample.mean(axis=0)
        scaled = (sample - centres) * factors
        distances, last = _lengths(scaled - scaled[::-1]), len(sample) * 99 // 100
        extent = np.partition(abs(scaled).max(axis=1), last)[last]
        longest = distances.mean() + 5 * distances.std()
        gain = min(MAX_BYTE_CODE / extent, _MAX_BYTE_DISTANCE / longest)
        limits = np.full(len(factors), float(MAX_BYTE_CODE))
        return cls(L2, centres, factors * gain, limits, 0.0, gain)

    def quantize(self, points: Points, rows: np.ndarray) -> Quantized:
        """Return the codes of the points numbered in `rows`, which must be an int32 array."""
        count, width = len(rows), points.width
        codes, squares = np.zeros((count, width + width % 2), np.int16), np.empty(count, np.int32)
        settings = self.centres, self.gains, self.limits, self.radius
        scratch = np.empty((2, width))
        moved = _quantize(points.stored, rows, *settings, codes.ravel(), squares, scratch)
        error = moved**0.5 if self.norm == L2 else _max_rounding_error(self.norm, width)
        # The small addition covers the rounding of float64 itself; see `_MAX_STEPS`.
        return Quantized(codes, squares, error + 0.001 * _max_rounding_error(self.norm, width))

    def lower_bounds(self, scores: np.ndarray, error: float) -> np.ndarray:
        """Convert integer scores to lower bounds on coarse distances.

        `error` is the sum of the point's rounding error and the query's.
        """
        steps = np.sqrt(scores) if self.norm == L2 else scores
        return np.maximum(steps - error, 0) / self.gain

    def scores_beyond(self, distances: np.ndarray, error: float) -> np.ndarray:
        """Return scores that no point within these coarse distances can reach."""
        steps = np.minimum(distances * self.gain + error, _MAX_STEPS)
        return np.floor(steps**2 if self.norm == L2 else steps) + 1


def _max_rounding_error(norm: int, width: int) -> float:
    """Return how far a point moves if each of its coordinates is rounded by half a step."""
    return {L2: width**0.5, L1: width, CAPPED_L1: width, MAX_NORM: 1}[norm] / 2


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...j,...j->...", vectors, vectors))


def _centres_and_extents(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's median, and its distance to the farther of two extreme quantiles."""
    ordered = np.sort(sample, axis=0)
    last_filled = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
    places = np.rint(np.array([[0.002], [0.5], [0.998]]) * last_filled).astype(int)
    low, centres, high = np.nan_to_num(np.take_along_axis(ordered, places, 0))
    return centres, np.maximum(high - centres, centres - low)


@inlined
def _clamped(x: float) -> float:
    """Clip to `_MAX_STEPS` either way. NaN becomes the upper limit, and so is out of range."""
    x = x if x < _MAX_STEPS else _MAX_STEPS
    return x if x > -_MAX_STEPS else -_MAX_STEPS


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
    """Write the rows' codes and sums of squares. Return the largest squared rounding error.

    Each row is scaled, pulled in to the sphere, rounded, and reflected if it is out of range. The
    steps are separate loops so that LLVM can vectorise each. Reflection comes after rounding and
    maps integers to integers, so it adds no error.
    """
    width, max_moved = scratch.shape[1], 0.0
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
        max_moved = moved if moved > max_moved else max_moved
        for j in range(width if outside else 0):
            # Reflecting at -a and a is a triangle wave with a period of 4 a. A blank is always out
            # of range, so it gets its code here.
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
    return max_moved


@dataclass(frozen=True)
class Codebook:
    """Encodes whole points and queries as the rows of int16 that `integer_loops` reads.

    The quantiser rounds the numbers. The codebook adds the codes of the categories, and the caps
    that limit what a cell can add to a distance. Each of those parts is padded to an even width,
    since the loops read two columns at a time.
    """

    coarse: CoarseMetric
    quantizer: ScalarQuantizer

    @classmethod
    def fit(cls, coarse: CoarseMetric, sample: np.ndarray) -> "Codebook":
        return cls(coarse, ScalarQuantizer.fit(coarse, sample[:, ~coarse.categories]))

    @cached_property
    def layout(self) -> Layout:
        coarse = self.coarse
        n_categories = int(np.count_nonzero(coarse.categories))
        numbers = (len(coarse.factors) - n_categories + 1) // 2
        capped = self._in_order_of_codes(coarse.has_point_caps[None])[0].nonzero()[0]
        n_capped = int(capped.max(initial=-1)) // 2 + 1
        return coarse.norm, numbers, numbers + (n_categories + 1) // 2, n_capped

    def encode_points(self, points: Points, rows: np.ndarray) -> Quantized:
        """Return the codes of the points in `rows`, followed by their caps if there are any."""
        encoded, capped = self._codes(points, rows), self.layout[3]
        if not capped:
            return encoded
        caps = self._caps(self.coarse.point_caps(points[rows]))[:, : 2 * capped]
        return encoded._replace(codes=np.hstack([encoded.codes, caps]))

    def encode_queries(self, queries: np.ndarray) -> tuple[Quantized, Layout]:
        """Return the queries' codes and caps, and the layout of the fastest loop for them."""
        norm, numbers, pairs, capped = self.layout
        encoded = self._codes(Points(queries), np.arange(len(queries), dtype=np.int32))
        if self.coarse.is_euclidean:  # The Euclidean loop reads no caps.
            return encoded, self.layout
        # Only a blank or an unseen level changes a number's cap, so most tables need none.
        caps = self._caps(self.coarse.query_caps(queries))
        n_numbers = np.count_nonzero(~self.coarse.categories)
        if norm == CAPPED_L1 and not capped and (caps[:, :n_numbers] == _MAX_CAP).all():
            norm = L1
        with_caps = encoded._replace(codes=np.hstack([encoded.codes, caps]))
        return with_caps, (norm, numbers, pairs, capped)

    def _codes(self, points: Points, rows: np.ndarray) -> Quantized:
        """Return the codes of the numbers, followed by those of the categories."""
        categories = self.coarse.categories
        if not categories.any():
            return self.quantizer.quantize(points, rows)
        cells = points[rows]
        numbers = Points(cells.compress(~categories, axis=1))
        encoded = self.quantizer.quantize(numbers, np.arange(len(rows), dtype=np.int32))
        levels = cells.compress(categories, axis=1)
        codes = np.fmin(levels, 2**31 - 1).astype(np.int32) % _N_LEVEL_CODES + _MIN_CODE
        codes[levels != levels] = BLANK_CODE
        return encoded._replace(codes=np.hstack([encoded.codes, _as_pairs(codes)]))

    def _caps(self, caps: np.ndarray) -> np.ndarray:
        """Convert caps to steps and to the codes' order. Rounding down keeps the bounds true."""
        categories, gain, max_cap = self.coarse.categories, self.quantizer.gain, float(_MAX_CAP)
        mismatches = self.coarse.factors[categories] * gain
        if self.coarse.norm == L2 and np.linalg.norm(mismatches) > MAX_MISMATCH_NORM + 1:
            max_cap = MAX_MISMATCH_NORM / len(mismatches) ** 0.5
        return self._in_order_of_codes(np.minimum(caps * gain, max_cap).astype(np.int16))

    def _in_order_of_codes(self, table: np.ndarray) -> np.ndarray:
        categories = self.coarse.categories
        return np.hstack([_as_pairs(table[:, ~categories]), _as_pairs(table[:, categories])])


def _as_pairs(table: np.ndarray) -> np.ndarray:
    """Return the table as int16, padded with zeros to an even width."""
    count, width = table.shape
    padded = np.zeros((count, width + width % 2), np.int16)
    padded[:, :width] = table
    return padded
