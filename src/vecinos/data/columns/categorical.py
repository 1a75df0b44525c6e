"""What the kinds of column that have levels share."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

import numpy as np

from vecinos.data.columns.base import Column
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import (
    LabelMatcher,
    Level,
    has_variants,
    level_key,
    merge_spellings,
    tidy,
)
from vecinos.engine.distances.base import UNSEEN
from vecinos.notices import Notice


class CategoricalColumn(Column):
    """A column whose values are positions among its `levels`."""

    @cached_property
    def _matcher(self) -> LabelMatcher:
        return LabelMatcher(self.levels)

    def encode(self, cells: Cells) -> np.ndarray:
        return encode_levels(cells, self._matcher.find)

    def decode(self, values: np.ndarray) -> Cells:
        if not self.levels:
            return Cells(self.name, "number", np.full(len(values), np.nan))
        codes = np.where(np.isfinite(values), values, -1).astype(np.intp)
        return Cells(self.name, "text", codes, self.levels)

    @property
    def is_valid(self) -> bool:
        return True

    def can_hold(self, values: np.ndarray) -> bool:
        return bool(np.isin(values[~np.isnan(values)], np.arange(len(self.levels))).all())


def encode_levels(cells: Cells, value_of: Callable[[Level], float | None]) -> np.ndarray:
    """Encode each distinct cell once. A cell for which `value_of` gives None is `UNSEEN`."""
    codes, levels = cells.coded
    values = [UNSEEN if value is None else value for value in map(value_of, levels)]
    return np.array([*values, np.nan])[codes]


def sorted_levels(cells: Cells) -> tuple[Level, ...]:
    """Return the distinct cells in order: by value, or as text if their types are mixed."""
    distinct = {level_key(level): level for level in cells.coded[1]}
    with suppress(TypeError):
        return tuple(sorted(distinct.values()))
    return tuple(distinct[key] for key in sorted(distinct))


def merge_labels(cells: Cells, keeps_case: bool = False) -> tuple[Cells, list[Notice]]:
    """Make one level of the spellings of each training label, as a file's reader does.

    A label that is always spelled in one way keeps that spelling, stray spaces included, so that
    predictions and filled cells still compare equal to the user's own.
    """
    if cells.levels is None or cells.type == "ordered":
        return cells, []
    words = [tidy(level) if isinstance(level, str) else level for level in cells.levels]
    if not has_variants([word for word in words if isinstance(word, str)]):
        return cells, []
    counts: Counter[str] = Counter()
    for word, count in zip(words, cells.level_counts, strict=True):
        if isinstance(word, str):
            counts[word] += count
    merged, notices = merge_spellings(cells.name, counts, keeps_case)
    labels = [merged.get(word, word) if isinstance(word, str) else word for word in words]
    n_spellings, code_of = Counter(labels), dict[Level, int]()
    codes = [
        code_of.setdefault(label if n_spellings[label] > 1 else given, len(code_of))
        for given, label in zip(cells.levels, labels, strict=True)
    ]
    return replace(cells, data=np.array([*codes, -1])[cells.data], levels=list(code_of)), notices
