"""What turns the texts of one column into coordinates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from vecinos.data.embedding.ngrams import Counts, Vocabulary
from vecinos.data.sampling import evenly

MOST_TEXTS_LEARNED = 20_000
# In a sketch of this width, the cosine of two unrelated texts is 0 give or take 0.06.
SKETCH_WIDTH = 256
_LETTERS_PER_BATCH = 2**22


@dataclass(frozen=True, eq=False)
class Embedding:
    """A text's TF-IDF, as a sketch of all of it, or else along the directions that Auto learned.

    Attributes
    ----------
    axes : the principal axes, of shape (n-grams, components). None for a sketch.
    slopes : those of the regressions of the target, of shape (n-grams, regressions).
    """

    vocabulary: Vocabulary
    axes: np.ndarray | None = None
    slopes: np.ndarray | None = None

    @classmethod
    def sketching(cls, texts: Sequence[str]) -> "Embedding":
        some = [texts[at] for at in evenly(len(texts), MOST_TEXTS_LEARNED)]
        return cls(Vocabulary.of(Counts.of(some)))

    @property
    def width(self) -> int:
        return sum(one.shape[1] for one in self._matrices) if self._matrices else SKETCH_WIDTH

    @property
    def _matrices(self) -> list[np.ndarray]:
        return [one for one in (self.axes, self.slopes) if one is not None]

    def coordinates(self, texts: Sequence[str]) -> np.ndarray:
        """Return float32 coordinates. Those of a text do not depend on the others."""
        found = np.empty((len(texts), self.width), np.float32)
        batch_numbers = np.cumsum([0, *map(len, texts)])[:-1] // _LETTERS_PER_BATCH
        starts = np.unique(batch_numbers, return_index=True)[1].tolist()
        for start, stop in zip(starts, [*starts[1:], len(texts)], strict=False):
            counts = Counts.of(texts[start:stop])
            if self._matrices:
                features = self.vocabulary.features(counts)
                found[start:stop] = np.hstack([features @ one for one in self._matrices])
            else:
                found[start:stop] = self.vocabulary.sketch(counts, SKETCH_WIDTH)
        return found

    def emptied(self) -> "Embedding":
        """Return an embedding of the same width that knows nothing of any text."""
        vocabulary = Vocabulary(self.vocabulary.hashes[:0], np.ones(1, np.float32))
        axes, slopes = (None if one is None else one[:0] for one in (self.axes, self.slopes))
        return replace(self, vocabulary=vocabulary, axes=axes, slopes=slopes)

    @property
    def is_valid(self) -> bool:
        hashes, rarities = self.vocabulary.hashes, self.vocabulary.rarities
        return (
            (self.axes is None) == (self.slopes is None)
            and (hashes.dtype, hashes.ndim, rarities.shape) == (np.int64, 1, (hashes.size + 1,))
            and all(one.ndim == 2 and len(one) == len(hashes) for one in self._matrices)
            and all(np.isfinite(one).all() for one in (rarities, *self._matrices))
        )
