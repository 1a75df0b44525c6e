"""A column of text as numbers: its unit, its decimal mark, and how each of its cells is read."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from vecinos.data.tables.numbers import Affixes, Amount, amounts_in, implied_mark, proven_marks
from vecinos.data.tables.spelling import Level
from vecinos.data.tables.strays import Reading, Stray, unread_kind
from vecinos.data.tables.units import currency_of, is_time, seconds_in, unit_of

_MOST_IN_OTHER_UNITS = 0.1  # With a larger proportion, a column has no unit of its own.
_MOST_CLASSES = 10
_CODE = re.compile("[A-Za-z]{1,3}-?[0-9]+|[0-9]+-?[A-Z]").fullmatch
_LEAST_LETTERED = 0.01  # Fewer cells of that shape are slips of the finger.


class NumberText:
    """Some distinct cells, parsed as numbers. `counts` says how often each occurs."""

    def __init__(self, cells: Sequence[Level], counts: Sequence[int] | None = None) -> None:
        self.cells, self.counts = cells, counts or [1] * len(cells)
        self._parsed = amounts_in(cells)
        self.amounts = [amount for amount in self._parsed if amount]

    @property
    def own_mark(self) -> str | None:
        """The decimal mark that the cells show, if they show one."""
        marks = proven_marks(self.amounts)
        return (marks.pop() if len(marks) == 1 else None) if marks else implied_mark(self.amounts)

    @property
    def first_ambiguous(self) -> int | None:
        """The position of the first cell that is a different number under each decimal mark."""
        return next((at for at, a in enumerate(self._parsed) if a and a.mark == "either"), None)

    def unit_counts(self) -> Counter[str]:
        """Count the cells in each unit, under its commonest spelling. Times count as minutes."""
        spellings: dict[str, Counter[str]] = {}
        for amount, count in zip(self._parsed, self.counts, strict=True):
            if amount and amount.affixes.unit and amount.affixes.symbol:
                spellings.setdefault(amount.affixes.unit, Counter())[amount.affixes.symbol] += count
        times = [unit for unit in spellings if seconds_in(unit)]
        if len(times) > 1:
            spellings["min"] = Counter(min=sum(spellings.pop(unit).total() for unit in times))
        # Sorting makes the choice between equals the same in any order of the rows.
        found = ((max(sorted(c), key=c.__getitem__), c.total()) for c in spellings.values())
        return Counter(dict(sorted(found)))

    @property
    def symbol(self) -> str | None:
        """The commonest unit, as it was typed.

        It is "" if nearly all the numbers are bare. A unit then marks an exception to the usual
        one, which has no name. A currency or a percent sign alone may just have been typed once.
        """
        counts = self.unit_counts()
        if not counts:
            return None
        symbol = counts.most_common(1)[0][0]
        n_amounts = sum(n for amount, n in zip(self._parsed, self.counts, strict=True) if amount)
        is_sign = len(counts) == 1 and (symbol == "%" or currency_of(symbol))
        is_rare = counts.total() <= _MOST_IN_OTHER_UNITS * n_amounts
        return "" if is_rare and not is_sign else symbol

    @property
    def mixes_units(self) -> bool:
        """Whether too many cells are in other units than the commonest to be left blank."""
        counts = self.unit_counts()
        in_others = counts.total() - max(counts.values(), default=0)
        return in_others > _MOST_IN_OTHER_UNITS * counts.total() and bool(self.symbol)

    @property
    def are_codes(self) -> bool:
        """Whether the numbers are bare digits, and yet look like codes.

        Some then begin with a zero or are very long, or several cells are like `C536` and `136A`.
        """
        if any(a.affixes.unit or not a.digits.isdigit() for a in self.amounts):
            return False
        counted = zip(self._parsed, self.cells, self.counts, strict=True)
        lettered = [n for amount, cell, n in counted if not amount and _CODE(str(cell))]
        if len(lettered) > 1 and sum(lettered) >= _LEAST_LETTERED * sum(self.counts):
            return True
        return any(re.match("0.|.{19}", amount.digits) for amount in self.amounts)

    @property
    def suits_a_target(self) -> bool:
        """Whether a target of these cells holds amounts. A few, as `36 months`, are classes."""
        counted = zip(self._parsed, self.counts, strict=True)
        n_bare = sum(n for amount, n in counted if amount and amount.affixes[1:] == Affixes()[1:])
        return len(self.amounts) > _MOST_CLASSES or n_bare >= 0.9 * sum(self.counts)

    def reading(self, symbol: str | None, mark: str | None) -> Reading:
        """Read each cell by itself, for a column whose unit is `symbol`."""
        unit = symbol and unit_of(symbol)
        values, strays, units = np.full(len(self.cells), np.nan), dict[int, Stray](), {}
        for at, amount in enumerate(self._parsed):
            if amount is None:
                if kind := unread_kind(self.cells[at]):
                    strays[at] = kind
                continue
            own, value = amount.affixes, amount.value(mark or ".")
            if amount.mark == "either" and not mark and (own.unit or "," in amount.digits):
                strays[at] = "assumed_points"
            if own.is_bound:
                strays[at] = "bounds"
            if own.unit and own.unit != unit:
                if is_time(unit) and (seconds := seconds_in(own.unit)):
                    value = value * seconds / (seconds_in(unit) or 1)
                else:
                    strays[at] = "unknown_units" if symbol is None else "other_units"
                    value, units[at] = value if symbol is None else np.nan, own.symbol or ""
            elif unit == "%" and not own.unit and 0 < abs(value) < 1:
                # Among percentages, 0.8 may as well mean 80% as 0.8%.
                value, strays[at] = np.nan, "stray_texts"
            values[at] = value
        return Reading(values, strays, units)

    def settled(self, mark: str) -> list[str]:
        """Return the cells, respelled where they have two readings so that they have one."""
        pairs = zip(self._parsed, map(str, self.cells), strict=True)
        return [amount.settled(cell, mark) if amount else cell for amount, cell in pairs]

    def shapes(self) -> list[object]:
        """Return a key for each cell. Cells with the same key tell the same about their column."""
        return [_shape(amount, cell) for amount, cell in zip(self._parsed, self.cells, strict=True)]


def _shape(amount: Amount | None, cell: Level) -> object:
    if amount is None:
        return unread_kind(cell)
    digits = amount.digits
    ending = (digits[-4], digits[-1] == "0") if amount.mark == "either" else None
    return amount.mark, amount.affixes, ending, digits.isdigit(), digits[0] == "0"


def are_bare_numbers(cells: Sequence[Level]) -> bool:
    """Return whether every cell is a number as Python writes them."""
    with suppress(ValueError, OverflowError):
        for cell in cells:
            float(cell)
        together = "".join(map(str, cells))
        return together.isascii() and "_" not in together
    return False
