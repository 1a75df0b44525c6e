"""Texts as TF-IDF vectors of their words, and of the runs of three and four letters in those.

Runs of letters need no dictionary or stemmer, so they suit any language that is written with
spaces, and survive a misspelling. An n-gram is known by its hash, which model files depend on.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np

MOST_NGRAMS = 2**15
_LENGTHS = (3, 4)
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SPACE, _NEXT_WORD = ord(" "), ord("\n")


class Counts(NamedTuple):
    """The n-grams of some texts, as the product of two sparse matrices.

    Words recur, so the factors hold about a tenth as many numbers as their product would.
    """

    words: Any  # (texts, distinct words), with the logarithm of each count plus 1
    ngrams: Any  # (distinct words, distinct n-grams)
    hashes: np.ndarray  # of those n-grams, in increasing order

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Counts":
        from scipy.sparse import csr_array

        position_of, lengths = defaultdict[str, int](count().__next__), []

        def split(text: str) -> list[str]:
            lengths.append(len(words := text.split()))
            return words

        found = np.fromiter(
            map(position_of.__getitem__, chain.from_iterable(map(split, texts))), int
        )
        # With the words in order, a text's terms are added up alike whatever texts come with it.
        distinct = sorted(position_of)
        ranks = np.argsort([position_of[word] for word in distinct])
        shape, starts = (len(texts), len(distinct)), np.cumsum([0, *lengths])
        words = csr_array((np.ones(len(found), np.float32), ranks[found], starts), shape)
        words.sum_duplicates()
        words.data = 1 + np.log(words.data)
        owners, every_hash = _ngrams_in(distinct)
        hashes, places = np.unique(every_hash, return_inverse=True)
        ones = np.ones(len(owners), np.float32)
        return cls(words, csr_array((ones, (owners, places)), (len(distinct), len(hashes))), hashes)


def folded(text: str) -> str:
    """Return a text in lower case, with no mark on any letter."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text).lower())


def _ngrams_in(words: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Return the position of each n-gram's word, and its hash. Case and accents are ignored."""
    plain = folded("\n".join(words))
    # Punctuation is a word of its own, except between digits.
    spaced = re.sub(r"(?<!\d)[.,]|[.,](?!\d)|[^\w\n .,]|_", r" \g<0> ", plain)
    padded = f" {spaced} ".replace("\n", " \n ").encode("utf-32-le", "surrogatepass")
    letters = np.frombuffer(padded, "<u4").astype(np.uint64)
    owners, is_gap = np.cumsum(letters == _NEXT_WORD), np.isin(letters, (_SPACE, _NEXT_WORD))
    inside, first = np.flatnonzero(~is_gap), np.flatnonzero(is_gap[:-1] & ~is_gap[1:]) + 1
    if not len(first):
        return first, np.empty(0, np.int64)
    starts = np.searchsorted(inside, first)
    offsets = inside - np.repeat(first, np.diff(starts, append=len(inside)))
    places = [first]
    hashes = [np.add.reduceat(_mixed(letters[inside] << 32 | offsets.astype(np.uint64)), starts)]
    for length in _LENGTHS:
        at = np.arange(len(letters) - length + 1)
        for step in range(1, length - 1):  # A space may only begin or end an n-gram.
            at = at[~is_gap[at + step]]
        rolling = np.zeros(len(at), np.uint64)
        for step in range(length):
            rolling = (rolling + letters[at + step]) * _MULTIPLIER
        places.append(at)
        hashes.append(rolling)
    return owners[np.concatenate(places)], (_mixed(np.concatenate(hashes)) >> 1).astype(np.int64)


def _mixed(bits: np.ndarray) -> np.ndarray:
    bits = (bits ^ bits >> 32) * _MULTIPLIER
    return bits ^ bits >> 29


class Product:
    """The product of two sparse matrices, which multiplies as a matrix does but is never formed."""

    def __init__(self, left: Any, right: Any) -> None:
        self.left, self.right, self.shape = left, right, (left.shape[0], right.shape[1])

    @property
    def T(self) -> "Product":
        return Product(self.right.T, self.left.T)

    def __matmul__(self, other: np.ndarray) -> np.ndarray:
        return self.left @ (self.right @ other)


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The commonest n-grams of a column, among those that two of its texts have."""

    hashes: np.ndarray  # in increasing order
    rarities: np.ndarray  # Each one's inverse document frequency, and then that of any other.

    @classmethod
    def of(cls, counts: Counts) -> "Vocabulary":
        n_texts, n_words = counts.words.shape
        in_texts = np.bincount(counts.words.indices, minlength=n_words) @ counts.ngrams.sign()
        commonest = np.argsort(-in_texts, kind="stable")[:MOST_NGRAMS]
        kept = np.sort(commonest[in_texts[commonest] >= 2])
        frequencies = np.minimum(np.append(in_texts[kept], 1), n_texts)
        rarities = 1 + np.log((1 + n_texts) / (1 + frequencies))
        return cls(counts.hashes[kept], rarities.astype(np.float32))

    def _places(self, hashes: np.ndarray) -> np.ndarray:
        """Return the position of each n-gram, or the vocabulary's length for an unknown one."""
        places = np.searchsorted(self.hashes, hashes)
        return np.where(np.append(self.hashes, -1)[places] == hashes, places, len(self.hashes))

    def features(self, counts: Counts) -> Product:
        """Return the TF-IDF of the known n-grams, with rows of about unit length.

        The length is what it would be if no two of a text's words shared an n-gram.
        """
        from scipy.sparse import csr_array, diags_array

        places = self._places(counts.hashes)
        known = np.flatnonzero(places < len(self.hashes))
        shape = len(places), len(self.hashes)
        ngrams = counts.ngrams @ csr_array(
            (self.rarities[places[known]], (known, places[known])), shape
        )
        ngrams.sort_indices()
        lengths = np.sqrt(counts.words.power(2) @ ngrams.power(2).sum(axis=1))
        words = diags_array(1 / np.where(lengths > 0, lengths, 1)).tocsr() @ counts.words
        return Product(words.sorted_indices(), ngrams)

    def sketch(self, counts: Counts, width: int) -> np.ndarray:
        """Return vectors with about the angles of the texts' TF-IDF, by the hashing trick.

        Unknown n-grams count too, since a rare name is what best tells two texts apart.
        """
        from scipy.sparse import csr_array

        hashes, rows = counts.hashes, np.arange(len(counts.hashes))
        signed = self.rarities[self._places(hashes)] * np.where(hashes >> 40 & 1, 1, -1).astype("f")
        buckets = csr_array((signed, (rows, hashes % width)), (len(rows), width))
        return (counts.words @ (counts.ngrams @ buckets)).toarray()
