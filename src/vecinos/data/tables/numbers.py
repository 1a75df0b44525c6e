"""How one cell spells a number: its marks, its unit or currency, and whether it is a bound."""

import re
from collections.abc import Iterable
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from vecinos.data.tables.spelling import Level, tidy
from vecinos.data.tables.units import (
    currency_of,
    has_decimal_comma,
    seconds_in,
    unit_of,
    without_qualifier,
)

LARGEST = 1e300  # The difference of two numbers up to this size still fits in a float64.
GAP = "[ \u00a0\u202f\u2009]"
APOSTROPHES = "'\u2019"


def digits_pattern(mark: str) -> str:
    """Return a pattern, for `re` and for polars, for an unsigned number with this decimal mark."""
    point, thousands = re.escape(mark), re.escape("," if mark == "." else ".")
    groups = "|".join(f"(?:{gap}[0-9]{{3}})+" for gap in (thousands, GAP, f"[{APOSTROPHES}]"))
    return (
        f"(?:(?:[0-9]+(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"
        f"|[1-9][0-9]{{0,2}}(?:{groups})(?:{point}[0-9]+)?)"
    )


_POINT, _COMMA = (re.compile(digits_pattern(mark)).fullmatch for mark in ".,")
_PARTS = re.compile(
    r"(?P<before>[^0-9]{0,20}?)"
    f"(?P<digits>(?:(?<![^\\W0-9]|/)[.,])?[0-9]+(?:[.,][0-9]+|[ {APOSTROPHES}][0-9]{{3}}(?![0-9]))*"
    r"(?:[eE][-+]?[0-9]+|[.,]$)?)(?P<after>(?:[^0-9].{0,40})?)"
).fullmatch
_BOUND_BEFORE = re.compile(
    r"(?i)^(?:[<>]=?|[≤≥]|(?:more|less|fewer) than|over|under|up to|at least|(?:m[aá]s|menos) de"
    r"|hasta|desde) ?"
)
_BOUND_AFTER = re.compile(r"(?i)^ ?\+| ?\+$| (?:or (?:more|less|fewer)|[oy] (?:m[aá]s|menos))\b")
_TIME_PART = r"([0-9]{1,6}) ?([^\W0-9]{1,8})\.?"
_TIME = re.compile(f"{_TIME_PART}(?:,| y| and)? ?{_TIME_PART}(?: ?{_TIME_PART})?").fullmatch
_UNGROUPED = {
    ".": str.maketrans("", "", f", {APOSTROPHES}"),
    ",": str.maketrans(",", ".", f". {APOSTROPHES}"),
}
_FROM_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_LONGEST = 400  # No longer cell is parsed.


class Affixes(NamedTuple):
    """What the text around a number's digits says."""

    sign: int = 1
    unit: str | None = None  # All spellings of a unit have the same key here.
    symbol: str | None = None  # This is the unit as it was typed.
    is_bound: bool = False


class Amount(NamedTuple):
    """A cell that holds one number."""

    digits: str
    mark: str  # The decimal mark that it proves, "either" if it has two readings, or else "".
    affixes: Affixes = Affixes()

    def value(self, mark: str) -> float:
        """Return the number. `mark` matters only if the cell has two readings."""
        own = self.mark if self.mark in _UNGROUPED else mark
        return self.affixes.sign * float(self.digits.translate(_UNGROUPED[own]))

    def values_of(self, cells: list[Level], mark: str) -> np.ndarray:
        """Return the numbers in its own cell, and in others that differ from it only in digits."""
        start = str(cells[0]).find(self.digits)
        if len(cells) == 1 or start < 0:
            parsed = [self] if len(cells) == 1 else amounts_in(cells)
            return np.array([amount.value(mark) if amount else np.inf for amount in parsed])
        digits = "|".join(map(itemgetter(slice(start, start + len(self.digits))), map(str, cells)))
        plain = digits.translate(_UNGROUPED.get(self.mark) or _UNGROUPED[mark]).split("|")
        return self.affixes.sign * np.fromiter(map(float, plain), float, len(cells))


def settled(cell: str, mark: str) -> str:
    """Respell a number that has two readings, so that it has only the one under `mark`."""

    def respelled(found: re.Match[str]) -> str:
        return f"{found[0]}0" if found[1] == mark else found[2]

    return re.sub("(?<=[0-9])([.,])([0-9]{3})", respelled, cell, count=1)


def amounts_in(cells: Iterable[Level]) -> list[Amount | None]:
    """Parse each cell by itself. One that is not a single number gives None."""
    known: dict[tuple[str, str], Affixes | None] = {("", ""): Affixes()}

    def parse(cell: Level) -> Amount | None:
        if not isinstance(cell, str):
            return _of_number(cell)
        if len(cell) > _LONGEST:
            return None
        text = tidy(cell if cell.isascii() else cell.translate(_FROM_FULL_WIDTH))
        if not (parts := _PARTS(text)):
            return None
        before, digits, after = parts.groups()
        if (before, after) not in known:
            known[before, after] = _affixes(before, after)
        if (affixes := known[before, after]) is None:
            return _hours_and_minutes(text)
        if digits.isdigit():
            return Amount(digits, "", affixes)
        point, comma = _POINT(digits), _COMMA(digits)
        if not (point or comma):
            return None
        either = "either" if "." in digits or "," in digits else ""
        return Amount(digits, either if point and comma else "." if point else ",", affixes)

    return list(map(parse, cells))


def _of_number(number: float) -> Amount | None:
    """Wrap a Python number that stands among text. It says nothing about that text's marks."""
    if abs(number) > LARGEST:
        return None
    mantissa, _, exponent = f"{abs(float(number)):.16e}".partition("e")
    digits = f"{mantissa.replace('.', '')}e{int(exponent) - 16}"
    return Amount(digits, "", Affixes(-1 if number < 0 else 1))


def _affixes(before: str, after: str) -> Affixes | None:
    before, n_before = _BOUND_BEFORE.subn("", before)
    after, n_after = _BOUND_AFTER.subn("", after)
    is_bracketed = "(" in before and after.endswith(")")  # Accountants write -12 as (12).
    if is_bracketed:
        before, after = before.replace("(", "", 1), after[:-1]
    # A hyphen after letters is part of a code, as in COP-21.
    signs = re.fullmatch(r"([-+\u2212]?)(.*?)((?<![^\W0-9])[-+\u2212])?", before, re.DOTALL)
    assert signs is not None
    sign = -1 if is_bracketed or (signs[1] or signs[3] or "+") != "+" else 1
    prefix, suffix = signs[2].strip(), without_qualifier(after).strip()
    if prefix and not (currency_of(prefix) or prefix == "%"):
        return None
    if prefix and currency_of(suffix):  # The code in "$12 USD" says which dollar is meant.
        prefix = ""
    symbol = f"{prefix}{'' if suffix.startswith('/') else ' '}{suffix}".strip()
    unit = unit_of(symbol, is_attached=not after.startswith(" ")) if symbol else None
    if symbol and not unit:
        return None
    return Affixes(sign, unit, symbol or None, bool(n_before or n_after))


def _hours_and_minutes(text: str) -> Amount | None:
    """Parse a time in several units, such as `2h 50m`, as minutes."""
    if not (found := _TIME(text)):
        return None
    parts = [part for part in found.groups() if part]
    lengths = [seconds_in(unit_of(symbol)) or 0 for symbol in parts[1::2]]
    if not all(lengths) or lengths != sorted(set(lengths), reverse=True):
        return None
    seconds = sum(int(n) * length for n, length in zip(parts[::2], lengths, strict=True))
    minutes = _of_number(seconds / 60)
    return minutes and minutes._replace(affixes=Affixes(1, "min", "min"))


def proven_marks(amounts: Iterable[Amount]) -> set[str]:
    """Return the decimal marks that some cell cannot be read without."""
    return {amount.mark for amount in amounts} & {".", ","}


def implied_mark(amounts: list[Amount]) -> str | None:
    """Return the decimal mark that a column with a unit implies, though no one cell proves it.

    A currency may imply it. So does `1.200 m²` beside `85 m²`: whoever pads 1.2 to three decimals
    would have padded 85 too, so that point marks the thousands. And so do sums of money such as
    `250.000 €` and `189.500 €`, since no one writes a third decimal that is always zero.
    """
    with_units = [amount for amount in amounts if amount.affixes.unit]
    if any(has_decimal_comma(amount.affixes.unit) for amount in with_units):
        return ","
    endings = {a.digits[-4:] for a in with_units if a.mark == "either"}
    padded = {ending[0] for ending in endings if ending[-1] == "0"}
    has_whole = any(a.digits.isdigit() and int(a.digits) for a in with_units)
    is_money = any(currency_of((a.affixes.unit or "").split("/")[0]) for a in with_units)
    are_round = all(e[-1] == "0" for e in endings) and any(e[1:] == "000" for e in endings)
    if len(padded) == 1 and (has_whole or (is_money and are_round)):
        return "," if padded == {"."} else "."
    return None
