"""Distances between rows of present/absent columns, packed into bits.

With `both` the weight of the columns present in both rows, `differ` that of the mismatches
and `n` that of all columns, each is a ratio of the same form, and 0 / 0 is 0.
"""

from typing import NamedTuple

import numpy as np

from vecinos.distances import recipe as r
from vecinos.distances.base import Bound, Distance, Space
from vecinos.distances.recipe import COLUMNS, CONSTANTS, HEADER, TERM, WEIGHT
from vecinos.distances.sample import Sample
from vecinos.simd.compiler import Pointer, inlined
from vecinos.simd.lanes import (
    PANEL,
    WORD_BITS,
    differing_bits,
    equal,
    load,
    shared_bits,
    splat,
    where,
)
from vecinos.simd.scalars import at


class _Ratio(NamedTuple):
    """(top_differ * differ + top_rest * (n - both)) / (both * both + differ * differ + n * n)"""

    top_differ: float = 0
    top_rest: float = 0
    both: float = 0
    differ: float = 0
    n: float = 0


RATIOS = {
    "hamming": _Ratio(top_differ=1, n=1),
    "jaccard": _Ratio(top_differ=1, both=1, differ=1),
    "dice": _Ratio(top_differ=1, both=2, differ=1),
    "rogerstanimoto": _Ratio(top_differ=2, n=1, differ=1),
    "sokalsneath": _Ratio(top_differ=2, both=1, differ=2),
    "russellrao": _Ratio(top_rest=1, n=1),
}


@inlined
def bit_ratio(panel: Pointer, query: Pointer, recipe: Pointer) -> Pointer:
    both, differ, ratio = splat(0.0), splat(0.0), at(recipe, CONSTANTS)
    for j in range(int(recipe[COLUMNS])):
        words, weight = load(at(panel, j * PANEL)), recipe[HEADER + TERM * j + WEIGHT]
        both += shared_bits(words, query[j]) * weight
        differ += differing_bits(words, query[j]) * weight
    top = differ * ratio[0] + abs(both - ratio[5]) * ratio[1]
    bottom = both * ratio[2] + differ * ratio[3] + ratio[4] * ratio[5]
    return where(equal(bottom, 0.0), 0.0, top / bottom)


class Binary(Distance):
    """A blank takes the column's commoner value, and any number but 0 is a presence."""

    cell_cost = 1.0

    def __init__(self, space: Space, sample: Sample) -> None:
        space.require("binary")
        self.weights = space.weights
        self.fills = sample.moments.mean > 0.5
        self.with_blanks = sample.with_blanks
        self.learned_nothing = not self.with_blanks.any()
        # Columns of equal weight share words, so that a count of bits has one weight.
        groups = [np.flatnonzero(space.weights == weight) for weight in np.unique(space.weights)]
        self.words = [g[i : i + WORD_BITS] for g in groups for i in range(0, len(g), WORD_BITS)]
        weights = np.array([space.weights[word[0]] for word in self.words])
        n = sum(len(word) * weight for word, weight in zip(self.words, weights, strict=True))
        roles = np.full(len(weights), r.CATEGORY)
        constants = (*RATIOS[space.metric], n)
        self.recipe = r.write_recipe(r.BITS, roles, 1, weights, constants=constants, rounding=-1)

    def _present(self, values: np.ndarray) -> np.ndarray:
        return np.where(np.isfinite(values), values != 0, self.fills)

    def embed(self, values: np.ndarray) -> np.ndarray:
        present = self._present(values)
        # Between 2^52 and 2^53, a float64's fraction is the bits of what is added to 2^52.
        words = [
            (present[:, word] * 2.0 ** np.arange(len(word))).sum(axis=1) for word in self.words
        ]
        return np.column_stack(words) + 2.0**WORD_BITS

    def bound_from(self, other: Distance) -> Bound | None:
        assert isinstance(other, Binary)
        return None if (self.fills != other.fills)[other.with_blanks].any() else Bound()

    def column_gaps(self, values: np.ndarray, query: np.ndarray) -> np.ndarray:
        return (self._present(values) != self._present(query)) * self.weights

    @classmethod
    def preparation(cls, space: Space) -> str:
        return "columns taken as present or absent"
