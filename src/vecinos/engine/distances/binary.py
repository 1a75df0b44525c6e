"""Distances between rows of present/absent columns, which are packed into bits.

All are ratios of three weighted counts of columns: `both`, present in both rows; `differ`,
present in just one; and `n`, all columns. 0 / 0 is taken as 0.
"""

from typing import NamedTuple

import numpy as np

from vecinos.engine.distances import kernel_params as kp
from vecinos.engine.distances.base import Metric, MetricSpec, RelativeBound
from vecinos.engine.distances.statistics import Statistics
from vecinos.engine.simd.compiler import Pointer, Registers, inlined
from vecinos.engine.simd.lanes import (
    PANEL,
    WORD_BITS,
    differing_bits,
    equal,
    load,
    shared_bits,
    splat,
    where,
)
from vecinos.engine.simd.scalars import at
from vecinos.language import N_


class _Formula(NamedTuple):
    """What each count is multiplied by, in the numerator (top) and the denominator (bottom)."""

    top_differ: float = 0
    top_not_both: float = 0  # multiplies n - both
    bottom_both: float = 0
    bottom_differ: float = 0
    bottom_n: float = 0


_FORMULAS = {
    "hamming": _Formula(top_differ=1, bottom_n=1),
    "jaccard": _Formula(top_differ=1, bottom_both=1, bottom_differ=1),
    "dice": _Formula(top_differ=1, bottom_both=2, bottom_differ=1),
    "rogerstanimoto": _Formula(top_differ=2, bottom_n=1, bottom_differ=1),
    "sokalsneath": _Formula(top_differ=2, bottom_both=1, bottom_differ=2),
    "russellrao": _Formula(top_not_both=1, bottom_n=1),
}
# The positions of the loop's constants in the kernel parameters: the formula, and then n.
_TOP_DIFFER, _TOP_NOT_BOTH, _BOTTOM_BOTH, _BOTTOM_DIFFER, _BOTTOM_N, _N = range(6)


@inlined
def bit_ratio(panel: Pointer, query: Pointer, params: Pointer) -> Registers:
    """Count the shared and the differing bits of each point of a panel, and apply the formula."""
    both, differ, c = splat(0.0), splat(0.0), at(params, kp.CONSTANTS)
    for j in range(int(params[kp.N_COLUMNS])):
        words = load(at(panel, j * PANEL))
        weight = params[kp.HEADER_SIZE + kp.COLUMN_SIZE * j + kp.WEIGHT]
        both += shared_bits(words, query[j]) * weight
        differ += differing_bits(words, query[j]) * weight
    top = differ * c[_TOP_DIFFER] + abs(both - c[_N]) * c[_TOP_NOT_BOTH]
    bottom = both * c[_BOTTOM_BOTH] + differ * c[_BOTTOM_DIFFER] + c[_BOTTOM_N] * c[_N]
    return where(equal(bottom, 0.0), 0.0, top / bottom)


class Binary(Metric):
    """A blank takes the column's commoner value, and any number but 0 is a presence.

    Each coordinate of a point is a word that holds up to `WORD_BITS` columns.
    """

    blank_rule = "mode"

    def __init__(self, spec: MetricSpec, statistics: Statistics) -> None:
        super().__init__(spec, statistics)
        spec.require("binary")
        formula = _FORMULAS[spec.name]
        self.is_data_independent = not statistics.with_blanks.any()
        self.fill_values = statistics.moments.mean > 0.5
        # Only columns of equal weight share a word, so that a count of its bits has one weight.
        groups = [np.flatnonzero(spec.weights == weight) for weight in np.unique(spec.weights)]
        self._words = [g[i : i + WORD_BITS] for g in groups for i in range(0, len(g), WORD_BITS)]
        weights = np.array([spec.weights[word[0]] for word in self._words])
        n = sum(len(word) * weight for word, weight in zip(self._words, weights, strict=True))
        roles = np.full(len(weights), kp.CATEGORY)
        self.kernel_params = kp.pack_params(
            kp.BIT_RATIO, roles, 1, weights, constants=(*formula, n), rtol=-1
        )

    def _present(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(values), values != 0, self.fill_values)

    def embed(self, values: np.ndarray) -> np.ndarray:
        present = self._present(values)
        words = [
            (present[:, word] * 2.0 ** np.arange(len(word))).sum(axis=1) for word in self._words
        ]
        # Adding 2^52 to a smaller whole number leaves its bits as the float64's 52 lowest bits.
        return np.column_stack(words) + 2.0**WORD_BITS

    def bound_relative_to(self, shared: Metric) -> RelativeBound | None:
        """Return an exact bound if the two metrics fill every blank alike, and so are the same."""
        assert isinstance(shared, Binary)
        differs = self.fill_values != shared.fill_values
        return None if differs[shared.statistics.with_blanks].any() else RelativeBound()

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        return (self._present(values) != self._present(query)) * self.spec.weights

    @classmethod
    def preparation(cls, spec: MetricSpec) -> str:
        return N_("columns taken as present or absent")
