"""The distinct words of a text column, for the rules that depend on all of them."""

import re

import polars as pl

from vecinos.data.words import yes_or_no
from vecinos.io.readers.text import MISSING_TEXT, as_words, case_is_noise, tidy_all

_SAME = {"si": "sí"}


class Spellings:
    """Counts tidy words over any number of chunks."""

    def __init__(self) -> None:
        self._counts = pl.DataFrame(schema={"word": pl.String, "count": pl.UInt32})

    def add(self, cells: pl.Series) -> None:
        found = as_words(cells).alias("word").value_counts().drop_nulls()
        both = pl.concat([self._counts, found.with_columns(tidy_all(found["word"]))])
        self._counts = both.group_by("word").sum()

    @property
    def words(self) -> pl.Series:
        return self._counts["word"]

    @property
    def filled(self) -> pl.Series:
        return self.words.filter(~self.words.is_in(MISSING_TEXT))

    def stand_beside_codes(self) -> bool:
        """Whether the other words are short upper-case codes, so that `NA` is North America."""
        others = self.filled.to_list()
        return (
            all(re.fullmatch("[A-Z]{2,5}", word) for word in others)
            and any(len(word) <= 3 for word in others)
            and any(yes_or_no(word) is None for word in others)
        )

    def merged(self) -> dict[str, str]:
        """Each word that differs only in letter case from a commoner one, with that one."""
        alike = self._counts.filter(self.words.str.to_lowercase().replace(_SAME).is_duplicated())
        kept: dict[str, str] = {}
        merged = {}
        for word, _ in sorted(alike.rows(), key=lambda row: (-row[1], row[0].isupper(), row[0])):
            key = _SAME.get(word.lower(), word.lower())
            if case_is_noise(word) and kept.setdefault(key, word) != word:
                merged[word] = kept[key]
        return merged
