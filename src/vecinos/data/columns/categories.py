"""The kinds of column that hold categories: nominal, ordinal and binary."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from vecinos.data.columns.base import Column, Expectation, encode_levels
from vecinos.data.columns.quantities import (
    checked_amounts,
    parse_number,
    refuse_stray_words,
)
from vecinos.data.columns.sequence import are_enough, distinct_whole_numbers, may_be_whole
from vecinos.data.tables.cells import Cells, CellType
from vecinos.data.tables.date_text import is_iso_date, is_iso_month
from vecinos.data.tables.names import is_id_name
from vecinos.data.tables.spelling import (
    LabelMatcher,
    Level,
    is_yes_no_pair,
    level_key,
    positive_position,
    yes_or_no,
)
from vecinos.engine.distances.base import UNSEEN
from vecinos.errors import VecinosError, listing
from vecinos.language import Nn_, _, ngettext

_LEAST_SUBJECTS = 5  # With fewer values, a column such as `sex_code` is a closed list.


class CategoricalColumn(Column):
    """A column whose values are positions among its `levels`."""

    @cached_property
    def _matcher(self) -> LabelMatcher:
        return LabelMatcher(self.levels, keeps_accents=self.is_subject)

    @classmethod
    def declare(cls, cells: Cells) -> Column:
        return cls(cells.name, sorted_levels(cells))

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
        """A model file drops levels that the model does not read. Every filled cell is then 0."""
        return bool(np.isin(values[~np.isnan(values)], np.arange(len(self.levels) or 1)).all())


class NominalColumn(CategoricalColumn):
    """Categories that have no order."""

    kind = "nominal"
    measured_as = "nominal"
    recognises: ClassVar[tuple[CellType, ...]] = ("text", "category", "ordered")
    expected_if_declared = Expectation("text", keeps_case=True)

    @property
    def orders_rows(self) -> bool:
        """A few dates or months stay categories, and their sorted levels are in order of time."""
        are_times = all(map(is_iso_date, self.levels)) or all(map(is_iso_month, self.levels))
        return are_times and len(self.levels) > 1 and not self.declared

    @property
    def expected(self) -> Expectation:
        return Expectation("text", self.levels, keeps_accents=self.is_subject)

    @property
    def detail(self) -> str:
        return ngettext("{n:,} level", "{n:,} levels", len(self.levels))


class SubjectColumn(NominalColumn):
    """A repeated id, of patients or of products. It is a category, and it also groups the rows."""

    unit = "subject"
    recognises = ("number", "text", "category", "ordered")
    is_subject = True

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        if cells.levels is None:
            is_named = may_be_whole(cells) and is_id_name(cells.name)
            distinct = distinct_whole_numbers(cells) if is_named else None
            if distinct is None or not is_subject(cells.name, len(distinct), cells.n_filled):
                return None
            return cls.declare(cells)
        n_levels, n_filled = len(cells.levels), cells.n_filled
        # Text with two rows a value or fewer, such as a link, is an id whatever its name.
        is_sparse = 2 * n_levels >= n_filled and are_enough(n_filled, cells.n_rows)
        if not (is_sparse or is_subject(cells.name, n_levels, n_filled)):
            return None
        refuse_stray_words(cells)
        return cls.declare(cells)


@dataclass(frozen=True)
class OrdinalColumn(CategoricalColumn):
    """Categories that run from a lowest level to a highest.

    A level that is added after training moves no other, so `places` then gives each one's value.
    """

    places: tuple[float, ...] | None = None

    kind = "ordinal"
    measured_as = "ordinal"
    recognises = ("ordered",)

    @classmethod
    def recognise(cls, cells: Cells) -> Column | None:
        """An ordered factor is ordinal unless it names subjects, as R's grouped data often does."""
        levels = tuple(cells.coded[1])
        names_subjects = is_subject(cells.name, len(levels), cells.n_filled)
        return None if names_subjects else cls(cells.name, levels)

    @classmethod
    def with_order(cls, cells: Cells, declared: Any) -> Column:
        """Return the column whose levels the user listed. Every cell must be one of them."""
        order = np.array(declared, dtype=object)
        levels = tuple(v.item() if isinstance(v, np.generic) else v for v in order.ravel())
        has_repeats = len(set(map(level_key, levels))) < len(levels)
        if order.ndim != 1 or has_repeats or not all(isinstance(v, Level) for v in levels):
            raise VecinosError(
                "the levels of column {name!r} must be a list without repeats; got {declared!r}",
                name=cells.name,
                declared=declared,
            )
        column = cls(cells.name, levels)
        if (is_unlisted := column.encode(cells) == UNSEEN).any():
            codes, found = cells.coded
            code = codes[is_unlisted].min()
            raise VecinosError(
                "column {name!r} holds {cell} in {row}, which is not among its ordered levels: "
                "{levels}",
                name=cells.name,
                cell=listing([found[code]]),
                row=cells.first_row_of(code),
                levels=listing(levels, 20),
            )
        return column

    @property
    def values(self) -> np.ndarray:
        """The value of each level."""
        return np.array(self.places or range(len(self.levels)), float)

    def encode(self, cells: Cells) -> np.ndarray:
        values = super().encode(cells)
        if self.places:
            values[np.isfinite(values)] = self.values[values[np.isfinite(values)].astype(np.intp)]
        return values

    def decode(self, values: np.ndarray) -> Cells:
        if self.places:
            values = np.where(np.isfinite(values), self.values.searchsorted(values), values)
        return replace(super().decode(values), type="ordered")

    @property
    def is_valid(self) -> bool:
        return len(self.values) == len(self.levels) and bool((np.diff(self.values) > 0).all())

    def can_hold(self, values: np.ndarray) -> bool:
        return bool(np.isin(values[~np.isnan(values)], self.values).all())

    @property
    def expected(self) -> Expectation:
        return Expectation("ordered", self.levels)

    @property
    def detail(self) -> str:
        levels = [str(level) for level in self.levels]
        return " < ".join(levels if len(levels) <= 6 else [*levels[:3], "...", levels[-1]])


class BinaryColumn(CategoricalColumn):
    """Whether something is absent (0) or present (1).

    If its two levels are a no and a yes, it also takes any later number at face value, since a
    count that happened to be only 0 or 1 in training may well be 2 in a query.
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
        data, levels = cells.data, (False, True) if cells.type == "boolean" else (0, 1)
        sample = data[:: len(data) // 16 + 1].tolist()
        for cell in sample:
            if cell != 0 and cell != 1 and cell == cell:
                return None
        if cells.is_zero_or_one and 0 in sample:
            return cls(cells.name, levels)
        # A column of an array is slow to read in full, so ever larger samples are tried first.
        for step in (*(step for step in (256, 16) if len(data) > 256 * step), 1):
            some = np.ascontiguousarray(data[::step])
            if not ((some == 0) | (some == 1) | (some != some)).all():
                return None
        only_ones = some.dtype.kind == "f" and not (some == 0).any() and (some == 1).any()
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
                Nn_(
                    "column {name!r} cannot be binary: it has {n:,} value ({values}), not 2",
                    "column {name!r} cannot be binary: it has {n:,} values ({values}), not 2",
                    len(seen),
                    name=cells.name,
                    values=listing(seen),
                )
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


def is_subject(name: str, n_distinct: int, n_filled: int) -> bool:
    """Return whether a column names things that have several rows each, such as patients."""
    return _LEAST_SUBJECTS <= n_distinct < n_filled and is_id_name(name)


def sorted_levels(cells: Cells) -> tuple[Level, ...]:
    """Return the distinct cells in order: by value, or as text if their types are mixed."""
    distinct = {level_key(level): level for level in cells.coded[1]}
    with suppress(TypeError):
        return tuple(sorted(distinct.values()))
    return tuple(distinct[key] for key in sorted(distinct))
