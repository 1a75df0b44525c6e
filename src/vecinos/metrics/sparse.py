"""Class probabilities stored without their zeros.

However many classes there are, k neighbours vote for at most k of them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from vecinos.engine.simd.compiler import Floats, Ints, Longs, LongTable, kernel
from vecinos.engine.simd.scalars import at


@dataclass(frozen=True, eq=False)
class SparseProba(NDArrayOperatorsMixin):
    """A stand-in for an array of shape (..., rows, classes), in a form like CSR.

    The scores read it directly. Any other use as an array makes a dense copy.
    """

    spans: np.ndarray  # (..., rows, 2): where each row starts and ends in `classes` and `proba`
    classes: np.ndarray
    proba: np.ndarray
    n_classes: int

    @classmethod
    def of(cls, proba: Any) -> "SparseProba":
        if isinstance(proba, SparseProba):
            return proba
        n_classes, cells = proba.shape[-1], np.flatnonzero(proba != 0)
        ends = np.searchsorted(cells, np.arange(0, proba.size + 1, n_classes))
        spans = np.column_stack([ends[:-1], ends[1:]]).reshape(*proba.shape[:-1], 2)
        return cls(spans, (cells % n_classes).astype(np.int32), proba.take(cells), n_classes)

    @classmethod
    def assembled(cls, shape: Sequence[int], pieces: Sequence[tuple[Any, Any]]) -> "SparseProba":
        """Build an array of this shape from (index, probabilities) pairs that fill parts of it."""
        spans, parts, start = np.zeros((*shape[:-1], 2), np.int64), [], 0
        for index, piece in pieces:
            parts.append(cls.of(piece))
            spans[index] = parts[-1].spans + start
            start += len(parts[-1].proba)
        classes = np.concatenate([np.empty(0, np.int32), *(part.classes for part in parts)])
        return cls(spans, classes, np.concatenate([[], *(p.proba for p in parts)]), shape[-1])

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.spans.shape[:-1], self.n_classes

    @property
    def ndim(self) -> int:
        return self.spans.ndim

    @property
    def size(self) -> int:
        return self.spans.size // 2 * self.n_classes

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        starts, ends = self.spans.reshape(-1, 2).T
        dense, counts = np.zeros((len(starts), self.n_classes), dtype), ends - starts
        kept = np.repeat(ends - counts.cumsum(), counts) + np.arange(counts.sum())
        dense[np.repeat(np.arange(len(starts)), counts), self.classes[kept]] = self.proba[kept]
        return dense.reshape(self.shape)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(ufunc, method)(*map(np.asarray, inputs), **options)

    def __getitem__(self, index: Any) -> Any:
        return replace(self, spans=self.spans[None]) if index is None else np.asarray(self)[index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # NumPy and pickle probe for such names, and must not find them.
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    def split(self, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's probability for its true class, and the sum of the others' squares."""
        true_proba, squares = np.empty((2, *self.shape[:-1]))
        true_classes = np.broadcast_to(truth, true_proba.shape).astype(np.int64).ravel()
        spans = np.ascontiguousarray(self.spans.reshape(-1, 2))
        _split(spans, self.classes, self.proba, true_classes, true_proba.ravel(), squares.ravel())
        return true_proba, squares


@kernel
def _split(
    spans: LongTable,
    classes: Ints,
    proba: Floats,
    truth: Longs,
    true_probas: Floats,
    all_squares: Floats,
) -> None:
    class_of, proba_of = at(classes, 0), at(proba, 0)
    for row in range(len(truth)):
        true_proba, squares, true_class = 0.0, 0.0, at(truth, row)[0]
        for i in range(at(spans, 2 * row)[0], at(spans, 2 * row)[1]):
            true_proba += proba_of[i] if class_of[i] == true_class else 0.0
            squares += 0.0 if class_of[i] == true_class else proba_of[i] * proba_of[i]
        at(true_probas, row)[0], at(all_squares, row)[0] = true_proba, squares
