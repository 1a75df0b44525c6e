"""Rounding a sketch to 16-bit integers, so that no distance grows by more than a known error.

Outliers are drawn in onto a sphere, and coordinates that still do not fit are folded back like
a carpenter's rule. Neither moves two points apart, so the step of the grid can suit the distance
between neighbours however far the data spreads, even to tight clusters a long way apart.
"""

from dataclasses import dataclass

import numpy as np

from vecinos.distances.sketch import CAPPED_GAPS, LARGEST_GAP, SQUARES, Sketch
from vecinos.simd.compiler import Floats, FloatTable, Ints, Shorts, inlined, kernel
from vecinos.simd.scalars import at

_WIDEST = 16383  # twice a coordinate, and any gap, fit in an int16
_WIDEST_WITH_BLANKS = 10000
_BLANK = 22767  # further from every folded coordinate than most caps
_LONGEST = 23000  # of a vector, so that the square of twice that fits in an int32
_RADIUS = 16000.0  # within both of those
_TYPICAL_TOTAL = 24000  # well below where a sum of gaps saturates
_PRECISION = 150  # neighbours are at least this many rounding errors apart
_HEADROOM = 1.5  # a folded query has a poor bound, so the usual ones should fit
_FARTHEST = 1e12  # below it, float64 itself errs by under 0.0005 of a step


@dataclass(frozen=True)
class Grid:
    centres: np.ndarray
    gains: np.ndarray  # steps for one unit of each coordinate
    amplitudes: np.ndarray  # each coordinate is folded into plus or minus this
    radius: float  # longer vectors are shortened to this; 0 for never
    gain: float  # steps for one unit of distance
    error: float  # the most steps that rounding adds to a distance

    @classmethod
    def fitted(cls, sketch: Sketch, sample: np.ndarray) -> "Grid":
        ordered = np.sort(sample, axis=0)
        filled = np.maximum(np.isfinite(ordered).sum(axis=0) - 1, 0)
        places = np.array([[0.002], [0.5], [0.998]]) * filled
        low, centres, high = np.nan_to_num(
            np.take_along_axis(ordered, np.rint(places).astype(int), 0)
        )
        extents = _HEADROOM * np.maximum(high - centres, centres - low) * sketch.factors
        extents = np.maximum(extents, 1e-6 * sketch.typical)
        width = len(extents)
        error = 1.001 * {SQUARES: width**0.5, LARGEST_GAP: 1}.get(sketch.step, width)
        widest = _WIDEST_WITH_BLANKS if sketch.step == CAPPED_GAPS else _WIDEST
        least_gain, amplitudes = _PRECISION * error / sketch.typical, np.full(width, float(widest))
        gain, radius = max(widest / extents.max(), least_gain), 0.0
        if sketch.step == SQUARES:
            lengths = np.linalg.norm((sample - centres) * sketch.factors, axis=1)
            most, nearly_all = np.quantile(lengths, [0.9, 0.99]) + sketch.typical
            gain = max(_RADIUS / (_HEADROOM * nearly_all), least_gain)
            if most * gain <= _RADIUS:
                radius = _RADIUS
            else:
                wanted = np.minimum(extents * gain, widest) + 1
                shrink = (_LONGEST - width**0.5) / np.linalg.norm(wanted)
                amplitudes = np.ceil(np.minimum(wanted * shrink, widest))
        elif sketch.step != LARGEST_GAP:
            gain = min(gain, _TYPICAL_TOTAL / sketch.typical)
        return cls(centres, sketch.factors * gain, amplitudes, radius, gain, error)

    def pairs(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows of int16 with an even length, and each row's squared length."""
        count, width = coordinates.shape
        rounded, norms = np.zeros((count, width + width % 2), np.int16), np.empty(count, np.int32)
        grid = self.centres, self.gains, self.amplitudes, self.radius
        _round(coordinates, *grid, rounded.ravel(), norms)
        return rounded, norms

    def caps(self, caps: np.ndarray) -> np.ndarray:
        rounded = np.minimum(caps * self.gain, 2**15 - 1).astype(np.int16)
        return np.pad(rounded, ((0, 0), (0, caps.shape[1] % 2)))

    def bounds(self, steps: np.ndarray) -> np.ndarray:
        """The least distance between two sketches that are `steps` apart on the grid."""
        return np.maximum(steps - self.error, 0) / self.gain


@inlined
def _clamped(x: float) -> float:
    x = x if x < _FARTHEST else _FARTHEST
    return x if x > -_FARTHEST else -_FARTHEST


@kernel
def _round(
    coordinates: FloatTable,
    centres: Floats,
    gains: Floats,
    amplitudes: Floats,
    radius: float,
    rounded: Shorts,
    norms: Ints,
) -> None:
    width = coordinates.shape[1]
    centre, gain, amplitude = at(centres, 0), at(gains, 0), at(amplitudes, 0)
    for i in range(len(coordinates)):
        row, out, norm = at(coordinates, i * width), at(rounded, i * (width + width % 2)), 0
        squares = 0.0
        for j in range(width if radius else 0):
            x = _clamped((row[j] - centre[j]) * gain[j])
            squares += x * x
        shrink = radius / np.sqrt(squares) if squares > radius * radius else 1.0
        for j in range(width):
            x, a = (row[j] - centre[j]) * gain[j], amplitude[j]
            t = np.floor(_clamped(x) * shrink + 0.5)
            t -= 4 * a * np.floor(t / (4 * a) + 0.5)
            t = 2 * a - t if t > a else -2 * a - t if t < -a else t
            step = int(np.int32(t if x == x else _BLANK))
            out[j] = step
            norm += step * step
        at(norms, i)[0] = norm
