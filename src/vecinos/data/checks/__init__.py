"""The checks of a table: what in it would flatter a score, or mislead a model.

Each check judges values and names, never the order of the rows, and returns what it found. A check
of one column takes its distinct values and their counts, which can be added up across partitions.
"""

from vecinos.data.checks.copies import (
    Repeats,
    find_counted_combinations,
    find_repeats,
    fingerprints,
)
from vecinos.data.checks.drift import Profile, changed_unit, mostly_blank
from vecinos.data.checks.extremes import Extremes, find_extremes, times_beyond
from vecinos.data.checks.leaks import Leak, find_leaks
from vecinos.data.checks.numbers import (
    checked_numbers,
    has_unit_rows,
    is_all_nines,
    missing_code,
    suspect_columns,
)

__all__ = [
    "Extremes",
    "Leak",
    "Profile",
    "Repeats",
    "changed_unit",
    "checked_numbers",
    "find_counted_combinations",
    "find_extremes",
    "find_leaks",
    "find_repeats",
    "fingerprints",
    "has_unit_rows",
    "is_all_nines",
    "missing_code",
    "mostly_blank",
    "suspect_columns",
    "times_beyond",
]
