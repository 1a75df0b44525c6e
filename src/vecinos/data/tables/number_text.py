"""A column of text as numbers: its unit, its decimal mark, and how each of its cells is read."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from vecinos.data.tables.numbers import (
    LARGEST,
    Affixes,
    Amount,
    amounts_in,
    implied_mark,
    proven_marks,
    settled,
)
from vecinos.data.tables.spelling import Level
from vecinos.data.tables.strays import Reading, Stray, unread_kind
from vecinos.data.tables.units import currency_of, is_listed, is_time, seconds_in, unit_of

_MOST_IN_OTHER_UNITS = 0.1  # With a larger proportion, a column has no unit of its own.
_LEAST_SHARING_WORDS = 0.1
_MOST_CLASSES = 10
_DIGITS_IN_A_UNIT = re.compile(r"(?<=[0-9]) ?[^0-9 .,'][^0-9]*[0-9].*").search
_BARE = re.compile(r"-?[1-9][0-9]{0,17}|-?[0-9]+([.])(?:[0-9]{1,2}|[0-9]{4,})").fullmatch
_ONES = bytes.maketrans(b"23456789", b"1" * 8)
_CODE = re.compile("[A-Za-z]{1,3}-?[0-9]+|[0-9]+-?[A-Z]").fullmatch
_PHONE = re.compile(r"\+(?: ?[0-9]){9,15}").fullmatch
_LEAST_LETTERED = 0.01  # Fewer cells of that shape are slips of the finger.


def _by_shape(cells: Sequence[Level]) -> list[list[int]]:
    """Group the positions of the cells that differ only in a number's digits from 1 to 9."""
    # A column may have millions of distinct cells, so each gets no pattern of its own to match.
    alike: dict[object, list[int]] = defaultdict(list)
    for at, cell in enumerate(cells):
        ones = cell.encode(errors="surrogatepass").translate(_ONES) if type(cell) is str else at
        alike[ones].append(at)
    shapes: dict[object, list[int]] = defaultdict(list)
    for key, positions in alike.items():
        first = cell if isinstance(cell := cells[positions[0]], str) else ""
        if bare := _BARE(first):  # These need only a cast, whatever their length.
            shapes["fraction" if bare.lastindex else "whole"] += positions
        elif later := _DIGITS_IN_A_UNIT(first):  # These digits tell m2 from m3.
            for at in positions:
                shapes[key, str(cells[at])[later.start() :]].append(at)
        else:
            shapes[key] = positions
    return sorted(shapes.values())


class _Shape(NamedTuple):
    amount: Amount | None  # that of its first cell
    positions: list[int]  # of its distinct cells
    n_cells: int


class NumberText:
    """Some distinct cells, parsed as numbers. `counts` says how often each occurs.

    Only the first cell of each shape is parsed in full. `amounts` has those that are numbers.
    """

    def __init__(self, cells: Sequence[Level], counts: Sequence[int] | None = None) -> None:
        self.cells, self.counts = cells, counts or [1] * len(cells)
        shapes = _by_shape(cells)
        parsed = amounts_in(cells[positions[0]] for positions in shapes)
        self._shapes = [
            _Shape(amount, positions, sum(map(self.counts.__getitem__, positions)))
            for amount, positions in zip(parsed, shapes, strict=True)
        ]
        self.amounts = [amount for amount in parsed if amount]

    @property
    def own_mark(self) -> str | None:
        """The decimal mark that the cells show, if they show one."""
        marks = proven_marks(self.amounts)
        return (marks.pop() if len(marks) == 1 else None) if marks else implied_mark(self.amounts)

    @property
    def first_ambiguous(self) -> int | None:
        """The position of the first cell that is a different number under each decimal mark."""
        return next((at[0] for a, at, _ in self._shapes if a and a.mark == "either"), None)

    @cached_property
    def _spellings(self) -> dict[str, Counter[str]]:
        """For each unit, how many cells spell it in each way.

        Other words belong to a unit only if many cells share them, as in `km del centro`. Otherwise
        they are a remark, as in `90 m2 call Ana`, which a notice must not name as a unit: reports
        and model files keep the names of units, and drop the cells that a notice quotes.
        """
        found: dict[str, Counter[str]] = {}
        for amount, _, count in self._shapes:
            if amount and amount.affixes.unit and amount.affixes.symbol:
                found.setdefault(amount.affixes.unit, Counter())[amount.affixes.symbol] += count
        least = _LEAST_SHARING_WORDS * sum(self.counts)
        return {u: c for u, c in found.items() if c.total() > least or is_listed(min(c))}

    def unit_counts(self) -> Counter[str]:
        """Count the cells in each unit, under its commonest spelling. Times count as minutes."""
        spellings = dict(self._spellings)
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
            return "" if any(amount.affixes.unit for amount in self.amounts) else None
        symbol = counts.most_common(1)[0][0]
        n_amounts = sum(n for amount, _, n in self._shapes if amount)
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

        Some then begin with a zero or are very long, or several cells are like `C536` and `136A`,
        or all are telephone numbers with a country's prefix.
        """
        if all(_PHONE(str(self.cells[at[0]])) for amount, at, _ in self._shapes if amount):
            return True
        if any(a.affixes.unit or not a.digits.isdigit() for a in self.amounts):
            return False
        texts = (at for amount, positions, _ in self._shapes if not amount for at in positions)
        lettered = [self.counts[at] for at in texts if _CODE(str(self.cells[at]))]
        if len(lettered) > 1 and sum(lettered) >= _LEAST_LETTERED * sum(self.counts):
            return True
        return any(re.match("0.|.{19}", amount.digits) for amount in self.amounts)

    @property
    def suits_a_target(self) -> bool:
        """Whether a target of these cells holds amounts. A few, as `36 months`, are classes."""
        n_bare = sum(n for a, _, n in self._shapes if a and a.affixes[1:] == Affixes()[1:])
        n_distinct = sum(len(positions) for amount, positions, _ in self._shapes if amount)
        return n_distinct > _MOST_CLASSES or n_bare >= 0.9 * sum(self.counts)

    def reading(self, symbol: str | None, mark: str | None) -> Reading:
        """Read each cell by itself, for a column whose unit is `symbol`."""
        unit = symbol and unit_of(symbol)
        values = np.full(len(self.cells), np.nan)
        strays, units = dict[int, Stray](), dict[int, str]()
        for amount, positions, _ in self._shapes:
            cells = [self.cells[at] for at in positions]
            if amount is None:
                kinds = zip(positions, map(unread_kind, cells), strict=True)
                strays |= {at: unread for at, unread in kinds if unread}
                continue
            if isinstance(cells[0], str) and _BARE(cells[0]):
                own, found = Affixes(), np.array(list(map(float, cells)))
            else:
                own, found = amount.affixes, amount.values_of(cells, mark or ".")
            kind: Stray | None = "bounds" if own.is_bound else None
            if amount.mark == "either" and not mark and (own.unit or "," in amount.digits):
                kind = kind or "assumed_points"
            if own.unit and own.unit != unit:
                if is_time(unit) and (seconds := seconds_in(own.unit)):
                    found = found * seconds / (seconds_in(unit) or 1)
                elif symbol is not None and own.unit not in self._spellings:
                    kind = "stray_texts"
                else:
                    kind = "unknown_units" if symbol is None else "other_units"
                    units |= dict.fromkeys(positions, own.symbol or "")
            if kind:
                strays |= dict.fromkeys(positions, kind)
            is_unread = abs(found) > LARGEST
            if unit == "%" and not own.unit:  # Among percentages, 0.8 may mean 80% or 0.8%.
                is_unread |= (found != 0) & (abs(found) < 1)
            strays |= dict.fromkeys(compress(positions, is_unread.tolist()), "stray_texts")
            is_blank = is_unread | (kind in ("other_units", "stray_texts"))
            values[positions] = np.where(is_blank, np.nan, found)
        return Reading(values, strays, units)

    def settled(self, mark: str) -> list[str]:
        """Return the cells, respelled where they have two readings so that they have one."""
        cells = list(map(str, self.cells))
        for amount, positions, _ in self._shapes:
            for at in positions if amount and amount.mark == "either" else ():
                cells[at] = settled(cells[at], mark)
        return cells

    def examples(self) -> Iterator[tuple[object, int]]:
        """Yield a key and a position for each shape. One cell for each key shows as much as all."""
        for amount, (first, *_), _ in self._shapes:
            if amount is None:
                yield unread_kind(self.cells[first]), first
                continue
            digits = amount.digits
            ending = digits[-4:].encode().translate(_ONES) if amount.mark == "either" else None
            yield (amount.mark, amount.affixes, ending, digits.isdigit(), digits[0] == "0"), first


def are_bare_numbers(cells: Sequence[Level]) -> bool:
    """Return whether every cell is a number as Python writes them."""
    with suppress(ValueError, OverflowError):
        for cell in cells:
            float(cell)
        together = "".join(map(str, cells))
        return together.isascii() and "_" not in together
    return False
