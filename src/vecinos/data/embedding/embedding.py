"""What turns the texts of one column into coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from vecinos.data.embedding.linear import principal_axes
from vecinos.data.embedding.ngrams import Counts, Vocabulary
from vecinos.data.sampling import evenly

MOST_TEXTS_LEARNED = 20_000
# In a sketch of this width, the cosine of two unrelated texts is 0 give or take 0.07. The principal
# components beside it have no such noise, so they count double.
_SKETCH_WIDTH, _COMPONENTS, _WEIGHT_OF_COMPONENTS = 192, 64, 2
_LETTERS_PER_BATCH = 2**22


@dataclass(frozen=True, eq=False)
class Embedding:
    """A text's principal components, followed by Auto's regressions or else by a sketch of it.

    Attributes
    ----------
    axes : the principal axes of the TF-IDF, of shape (n-grams, components).
    slopes : those of the regressions of the target, of shape (n-grams, regressions).
    """

    vocabulary: Vocabulary
    axes: np.ndarray
    slopes: np.ndarray | None = None

    @classmethod
    def sketching(cls, texts: Sequence[str]) -> "Embedding":
        counts = Counts.of([texts[at] for at in evenly(len(texts), MOST_TEXTS_LEARNED)])
        vocabulary = Vocabulary.of(counts)
        return cls(vocabulary, principal_axes(vocabulary.features(counts), _COMPONENTS))

    @property
    def width(self) -> int:
        return self.axes.shape[1] + (_SKETCH_WIDTH if self.slopes is None else self.slopes.shape[1])

    def coordinates(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32 coordinates. Those of a text do not depend on the others."""
        found = np.empty((len(texts), self.width), np.float32)
        batch_numbers = np.cumsum([0, *map(len, texts)])[:-1] // _LETTERS_PER_BATCH
        starts = np.unique(batch_numbers, return_index=True)[1].tolist()
        for start, stop in zip(starts, [*starts[1:], len(texts)], strict=False):
            found[start:stop] = self._coordinates(Counts.of(texts[start:stop]))
        return found

    def _coordinates(self, counts: Counts) -> np.ndarray:
        features = self.vocabulary.features(counts)
        components = features @ self.axes
        if self.slopes is not None:
            return np.hstack([components, features @ self.slopes])
        sketch = _of_unit_length(self.vocabulary.sketch(counts, _SKETCH_WIDTH))
        return _of_unit_length(np.hstack([_WEIGHT_OF_COMPONENTS * components, sketch]))

    def emptied(self) -> "Embedding":
        """Return an embedding of the same width that knows nothing of any text."""
        vocabulary = Vocabulary(self.vocabulary.hashes[:0], np.ones(1, np.float32))
        return Embedding(
            vocabulary, self.axes[:0], None if self.slopes is None else self.slopes[:0]
        )

    @property
    def is_valid(self) -> bool:
        hashes, rarities = self.vocabulary.hashes, self.vocabulary.rarities
        matrices = [one for one in (self.axes, self.slopes) if one is not None]
        return (
            (hashes.dtype, hashes.ndim, rarities.shape) == (np.int64, 1, (hashes.size + 1,))
            and all(one.ndim == 2 and len(one) == len(hashes) for one in matrices)
            and all(np.isfinite(one).all() for one in (rarities, *matrices))
        )


def _of_unit_length(rows: np.ndarray) -> np.ndarray:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return rows / np.where(lengths > 0, lengths, 1)
