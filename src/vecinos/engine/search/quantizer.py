"""Scalar quantisation: rounding coordinates to int16, so that distances grow by a known error.

The quantiser's step is chosen to suit the distance between neighbours, however far the data
spreads. Two things bring the points that then do not fit into range. Outliers are pulled in onto
a sphere, and a coordinate that is still too large is reflected back from the ends of its range,
as often as it takes. Neither moves two points apart, so lower bounds stay true.
"""

from dataclasses import dataclass

import numpy as np

from vecinos.engine.distances.coarse import CAPPED_L1, L2, MAX_NORM, CoarseMetric
from vecinos.engine.simd.compiler import Floats, FloatTable, Ints, Shorts, inlined, kernel
from vecinos.engine.simd.scalars import at

# These are in steps of the quantiser.
_LARGEST_CODE = 16383  # so that twice a code, and any difference of codes, fits in an int16
_LARGEST_CODE_WITH_BLANKS = 10000
_BLANK_CODE = 22767  # so far from those codes that a blank nearly always costs its whole cap
_LONGEST_VECTOR = 23000  # so that the squared distance of two such vectors fits in an int32
_RADIUS = 16000.0  # of the sphere; below both _LARGEST_CODE and _LONGEST_VECTOR
_TYPICAL_L1 = 24000  # the most for near neighbours, well below where an L1 sum saturates
_FARTHEST = 1e12  # below this, float64 itself errs by under 0.0005 of a step

_PRECISION = 150  # near neighbours should be at least this many rounding errors apart
_HEADROOM = 1.5  # range to spare, since a query that is reflected gets a poor bound


@dataclass(frozen=True)
class ScalarQuantizer:
    centres: np.ndarray
    gains: np.ndarray  # steps for one unit of each coordinate
    limits: np.ndarray  # each code is reflected into the range from -limit to limit
    radius: float  # longer vectors are shortened to this; 0 for never
    gain: float  # steps for one unit of coarse distance
    error: float  # the most steps that rounding can add to a distance

    @classmethod
    def fit(cls, coarse: CoarseMetric, sample: np.ndarray) -> "ScalarQuantizer":
        """From the coordinates of a sample of the points. A poor sample only costs speed."""
        ordered = np.sort(sample, axis=0)
        last_filled = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
        places = np.array([[0.002], [0.5], [0.998]]) * last_filled
        low, centres, high = np.nan_to_num(
            np.take_along_axis(ordered, np.rint(places).astype(int), 0)
        )
        extents = _HEADROOM * np.maximum(high - centres, centres - low) * coarse.factors
        extents = np.maximum(extents, 1e-6 * coarse.typical)
        width = len(extents)
        # Rounding two points changes each difference by at most one step.
        error = 1.001 * {L2: width**0.5, MAX_NORM: 1}.get(coarse.norm, width)
        largest = _LARGEST_CODE_WITH_BLANKS if coarse.norm == CAPPED_L1 else _LARGEST_CODE
        least_gain, limits = _PRECISION * error / coarse.typical, np.full(width, float(largest))
        gain, radius = max(largest / extents.max(), least_gain), 0.0
        if coarse.norm == L2:
            # Here the vectors' lengths must be limited too.
            lengths = np.linalg.norm((sample - centres) * coarse.factors, axis=1)
            most, nearly_all = np.quantile(lengths, [0.9, 0.99]) + coarse.typical
            gain = max(_RADIUS / (_HEADROOM * nearly_all), least_gain)
            if most * gain <= _RADIUS:
                radius = _RADIUS
            else:
                # Too many points lie outside the sphere. Reflect them all into a box instead.
                wanted = np.minimum(extents * gain, largest) + 1
                shrink = (_LONGEST_VECTOR - width**0.5) / np.linalg.norm(wanted)
                limits = np.ceil(np.minimum(wanted * shrink, largest))
        elif coarse.norm != MAX_NORM:
            gain = min(gain, _TYPICAL_L1 / coarse.typical)
        return cls(centres, coarse.factors * gain, limits, radius, gain, error)

    def encode(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The int16 codes, padded to an even width, and each row's sum of squared codes."""
        count, width = coordinates.shape
        codes, squares = np.zeros((count, width + width % 2), np.int16), np.empty(count, np.int32)
        _encode(
            coordinates, self.centres, self.gains, self.limits, self.radius, codes.ravel(), squares
        )
        return codes, squares

    def encode_caps(self, caps: np.ndarray) -> np.ndarray:
        """Caps in steps, rounded down, and padded as the codes are."""
        rounded = np.minimum(caps * self.gain, 2**15 - 1).astype(np.int16)
        return np.pad(rounded, ((0, 0), (0, caps.shape[1] % 2)))

    def lower_bounds(self, steps: np.ndarray) -> np.ndarray:
        """The least coarse distance between two points whose codes are `steps` apart."""
        return np.maximum(steps - self.error, 0) / self.gain


@inlined
def _clamped(x: float) -> float:
    x = x if x < _FARTHEST else _FARTHEST
    return x if x > -_FARTHEST else -_FARTHEST


@kernel
def _encode(
    coordinates: FloatTable,
    centres: Floats,
    gains: Floats,
    limits: Floats,
    radius: float,
    codes: Shorts,
    sums_of_squares: Ints,
) -> None:
    width = coordinates.shape[1]
    centre, gain, limit = at(centres, 0), at(gains, 0), at(limits, 0)
    for i in range(len(coordinates)):
        row, out, total = at(coordinates, i * width), at(codes, i * (width + width % 2)), 0
        squares = 0.0
        for j in range(width if radius else 0):
            x = _clamped((row[j] - centre[j]) * gain[j])
            squares += x * x
        shrink = radius / np.sqrt(squares) if squares > radius * radius else 1.0
        for j in range(width):
            x, a = (row[j] - centre[j]) * gain[j], limit[j]
            t = np.floor(_clamped(x) * shrink + 0.5)
            # Reflecting at -a and a is a triangle wave with a period of 4 a.
            t -= 4 * a * np.floor(t / (4 * a) + 0.5)
            t = 2 * a - t if t > a else -2 * a - t if t < -a else t
            code = int(np.int32(t if x == x else _BLANK_CODE))
            out[j] = code
            total += code * code
        at(sums_of_squares, i)[0] = total
