"""Stray cells: those in a column of numbers or dates that are not simply one of its values."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from vecinos.data.tables.cells import Cells, row_in_table
from vecinos.data.tables.spelling import Level, label_key, tidy
from vecinos.notices import Action, Notice

# Among numbers, dates and booleans these mean "no value", in any letter case.
MISSING_NUMBERS = [
    *("", "?", "na", "n/a", "n.a.", "<na>", "#n/a", "#n/d", "n/d", "nd", "n.d.", "s/d"),
    *("nan", "nat", "null", "none"),
]
# What a spreadsheet shows for a failed formula, or for a number that is too wide for its cell.
ERROR_MARKER = r"^(?:#[A-Z¡¿/0_]+[!?]|#{3,}|Err:[0-9]{3})$"
_NAMED, _LONGEST_QUOTED = 5, 60
_LEAST_PROPORTION = 0.9  # A column holds amounts if this proportion of its cells do.
_MOST_COMMON_WORDS = 3  # This many repeated words may count towards that proportion.
_FEW_AMOUNTS, _MANY_AMOUNTS = 3, 10
_N_SAMPLED, _MOST_SCREENED_WHOLE = 16, 64
_DIGIT = re.compile(r"\d").search
_DASH = re.compile("\\s*[-\u2013\u2014]+\\s*").fullmatch

# Each is also the kind of the notice that reports such cells.
Stray = Literal[
    "bounds",  # `5+` is read as its number.
    "repeated_words",  # `Studio` is a value of its own.
    "error_markers",  # `#DIV/0!` is a blank.
    "stray_texts",  # Any other text is a blank.
    "other_units",  # `900 sqft` among square metres is a blank.
    "unknown_units",  # `85 m²` is read as its number, though training had no unit.
    "assumed_points",  # `1.200 m²` is read with a decimal point, since nothing shows the mark.
    "date_serials",  # Among dates, 45292 is the date that Excel counts so.
]
_ACTIONS: dict[Stray, Action] = dict.fromkeys(
    ("error_markers", "stray_texts", "other_units"), "left_blank"
)


class Reading(NamedTuple):
    """How a column of amounts reads some distinct cells."""

    values: np.ndarray  # NaN for a cell that is read as a blank
    strays: dict[int, Stray]  # by position among the cells
    units: Mapping[int, str] = {}  # by position, the symbols of any units but the column's own


def unread_kind(cell: Level) -> Stray | None:
    """Say what a cell that holds no amount is. None means that it marks a missing value."""
    text = tidy(str(cell))
    if text.lower() in MISSING_NUMBERS:
        return None
    return "error_markers" if re.match(ERROR_MARKER, text) else "stray_texts"


def sampled_positions(counts: np.ndarray) -> np.ndarray:
    """Choose a few distinct cells, each with a chance that grows with its count."""
    if not len(ends := np.cumsum(counts)) or not ends[-1]:
        return np.zeros(0, int)
    return np.unique(ends.searchsorted(np.linspace(1, ends[-1], _N_SAMPLED)))


def sampled_levels(cells: Cells) -> list[Level]:
    """Return a few cells from all over a column, by which to screen it. None lacks a digit."""
    levels = cells.coded[1]
    if len(levels) <= _MOST_SCREENED_WHOLE and not _DIGIT("".join(map(str, levels))):
        return []
    if cells.counts is None:
        codes = cells.data[:: len(cells.data) // _N_SAMPLED + 1]
        if 2 * np.count_nonzero(codes >= 0) < len(codes):
            codes = cells.data[cells.data >= 0]
            codes = codes[:: len(codes) // _N_SAMPLED + 1]
    else:
        codes = cells.data[sampled_positions(cells.counts * (cells.data >= 0))]
    return [levels[code] for code in set(codes.tolist()) if code >= 0 and _DIGIT(str(levels[code]))]


def repeated_words(cells: Cells, reading: Reading) -> Counter[str]:
    """Count the stray words that repeat, each under its commonest spelling.

    Text with digits, such as a range, is no word: it repeats only by chance.
    """
    spellings: dict[str, Counter[str]] = {}
    levels, counts = cells.coded[1], cells.level_counts
    for code, kind in reading.strays.items():
        word = tidy(str(levels[code]))
        is_word = any(map(str.isalpha, word)) and not any(map(str.isdigit, word))
        if kind == "stray_texts" and is_word and len(word) <= _LONGEST_QUOTED:
            spellings.setdefault(label_key(word), Counter())[word] += counts[code]
    found = ((max(sorted(c), key=c.__getitem__), c.total()) for c in spellings.values())
    return Counter({word: count for word, count in sorted(found) if count > 1})


def holds_amounts(cells: Cells, reading: Reading) -> bool:
    """Return whether so few cells are stray that a column is one of numbers, or of dates."""
    counts, by_kind = np.array(cells.level_counts, int), Counter[Stray]()
    is_plain, levels = ~np.isnan(reading.values), cells.coded[1]
    for code, kind in reading.strays.items():
        # A dash only fills an empty cell, so like an error marker it says nothing of the type.
        by_kind["error_markers" if _DASH(str(levels[code])) else kind] += counts[code]
        is_plain[code] = kind in ("other_units", "assumed_points")
    n_plain, n_distinct = counts[is_plain].sum(), np.count_nonzero(counts[is_plain])
    n_filled = n_plain + by_kind["bounds"] + by_kind["stray_texts"] + by_kind["date_serials"]
    if 2 * n_plain <= n_filled and n_distinct <= _MANY_AMOUNTS:
        return False
    n_texts = by_kind["stray_texts"]
    if n_distinct >= _FEW_AMOUNTS:
        n_texts -= sum(n for _, n in repeated_words(cells, reading).most_common(_MOST_COMMON_WORDS))
    return bool((n_filled - n_texts) / n_filled >= _LEAST_PROPORTION)


def stray_rows(cells: Cells, codes: Sequence[int]) -> np.ndarray:
    """Return the positions of the cells that hold one of these levels."""
    return np.flatnonzero(np.isin(cells.data, codes))


def stray_notices(cells: Cells, reading: Reading, symbol: str | None) -> Iterator[Notice]:
    """Yield a notice for each kind of stray cell in a column whose unit is `symbol`."""
    levels = cells.coded[1]
    for kind in sorted(set(reading.strays.values())):
        codes = [code for code, found in reading.strays.items() if found == kind]
        positions, counts = stray_rows(cells, codes), cells.level_counts
        rows = positions if cells.rows is None else cells.rows[positions]
        first = np.argsort(rows)
        quoted = list(dict.fromkeys(cells.data[positions[first]].tolist()))[:_NAMED]
        units = Counter[str]()
        for code in codes if kind in ("other_units", "unknown_units") else ():
            units[reading.units[code]] += counts[code]
        yield Notice(
            kind,
            _ACTIONS.get(kind, "read_as"),
            (cells.name,),
            tuple(map(row_in_table, rows[first[:_NAMED]])),
            sum(counts[code] for code in codes),
            tuple(str(levels[code])[:_LONGEST_QUOTED] for code in quoted),
            {"unit": symbol, **unit_counts(units)} if units else {},
        )


def unit_counts(units: Counter[str]) -> dict[str, list[str] | list[int]]:
    """Return a notice's details for some units, with the commonest first."""
    symbols, counts = zip(*units.most_common(), strict=True)
    return {"units": list(symbols), "counts": list(counts)}


def combined(first: Notice, later: Notice) -> Notice:
    """Join two notices of one kind about one column, from consecutive batches of rows."""
    units = Counter[str]()
    for details in (first.details, later.details):
        units.update(dict(zip(details.get("units", ()), details.get("counts", ()), strict=True)))
    return Notice(
        first.kind,
        first.action,
        first.columns,
        (*first.rows, *later.rows)[:_NAMED],
        first.count + later.count,
        tuple(dict.fromkeys([*first.cells, *later.cells]))[:_NAMED],
        {**first.details, **unit_counts(units)} if units else {},
    )
