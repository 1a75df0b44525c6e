"""Columns that say whether something is absent (0) or present (1)."""

from dataclasses import replace

import numpy as np

from vecinos.data.columns.base import Column, Expectation
from vecinos.data.columns.categorical import CategoricalColumn, encode_levels, sorted_levels
from vecinos.data.columns.number import checked_amounts, parse_number
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.spelling import (
    Level,
    is_yes_no_pair,
    level_key,
    positive_position,
    yes_or_no,
)
from vecinos.errors import VecinosError, listing
from vecinos.language import _


class BinaryColumn(CategoricalColumn):
    """If its two levels are a no and a yes, it also takes any later number at face value.

    A count that happened to be only 0 or 1 in training may well be 2 in a query.
    """

    kind = "binary"
    measured_as = "binary"
    recognises = ("boolean", "number", "text", "category")
    expected_if_declared = Expectation()

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        if cells.levels is None:
            return cls._of_zeros_and_ones(cells)
        if is_yes_no_pair(cells.levels):
            return cls._of_two_values(cells)
        return cls._of_one_label_or_blank(cells)

    @classmethod
    def declare(cls, cells: Cells) -> Column:
        find = cls._of_zeros_and_ones if cells.levels is None else cls._of_one_label_or_blank
        return find(cells) or cls._of_two_values(cells)

    @classmethod
    def _of_zeros_and_ones(cls, cells: Cells) -> Column | None:
        data = cells.data
        for cell in data[:: len(data) // 16 + 1].tolist():
            if cell != 0 and cell != 1 and cell == cell:
                return None
        # A column of an array is slow to read in full, so ever larger samples are tried first.
        for step in (*(step for step in (256, 16) if len(data) > 256 * step), 1):
            some = np.ascontiguousarray(data[::step])
            if not ((some == 0) | (some == 1) | (some != some)).all():
                return None
        only_ones = some.dtype.kind == "f" and not (some == 0).any() and (some == 1).any()
        levels = (False, True) if cells.type == "boolean" else (0, 1)
        return cls(cells.name, levels, blank_is_absent=bool(only_ones and np.isnan(some).any()))

    @classmethod
    def _of_one_label_or_blank(cls, cells: Cells) -> Column | None:
        """Recognise check marks, such as "x" in some rows and nothing in the others."""
        codes, levels = cells.coded
        if len(levels) != 1 or codes.min() >= 0:
            return None
        absent = "no" if yes_or_no(levels[0]) else ""
        return cls(cells.name, (absent, levels[0]), blank_is_absent=True)

    @classmethod
    def _of_two_values(cls, cells: Cells) -> Column:
        counts = dict(zip(map(level_key, cells.coded[1]), cells.level_counts, strict=True))
        seen = [level for level in sorted_levels(cells) if counts[level_key(level)]]
        if seen and all(yes_or_no(level) is not None for level in seen):
            commonest_last = sorted(seen, key=lambda level: counts[level_key(level)])
            words = {yes_or_no(level): level for level in commonest_last}
            return cls(cells.name, (words.get(False, "no"), words.get(True, "yes")))
        if len(seen) != 2:
            raise VecinosError(
                f"column {cells.name!r} cannot be binary: it has {len(seen):,} values "
                f"({listing(seen)}), not 2"
            )
        present = positive_position(seen, [counts[level_key(level)] for level in seen])
        return cls(cells.name, (seen[1 - present], seen[present]))

    @property
    def keeps_numbers(self) -> bool:
        return self.levels == (0, 1) or self._matcher.is_yes_no

    def encode(self, cells: Cells) -> np.ndarray:
        if not self.keeps_numbers:
            return super().encode(cells)
        if cells.levels is None:
            return checked_amounts(cells, "number")
        return encode_levels(cells, self._level_or_number)

    def _level_or_number(self, label: Level) -> float | None:
        code = self._matcher.find(label)
        return parse_number(label) if code is None else code

    def decode(self, values: np.ndarray) -> Cells:
        is_number = np.isfinite(values) & (values != 0) & (values != 1)
        cells = super().decode(np.where(is_number, np.nan, values))
        if not is_number.any():
            return cells
        codes, numbers = Cells(self.name, "number", values[is_number]).coded
        cells.data[is_number] = len(self.levels) + codes
        return replace(cells, levels=[*self.levels, *numbers])

    @property
    def expected(self) -> Expectation:
        return Expectation.of_labels(self.levels)

    @property
    def detail(self) -> str:
        return _("present: {level}", level=self.levels[1])

    @property
    def is_valid(self) -> bool:
        return len(self.levels) == 2
