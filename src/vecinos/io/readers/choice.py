"""Choosing the table in a file that holds several things."""

from collections.abc import Sequence

from vecinos.errors import VecinosError, listing, suggestion
from vecinos.io.readers.options import option


def named_table(label: str, noun: str, wanted: str, names: Sequence[str]) -> str:
    """The sheet or R object that the user asked for, in any letter case."""
    alike = [name for name in names if name.strip().casefold() == str(wanted).strip().casefold()]
    if wanted not in names and len(alike) != 1:
        raise VecinosError(f"{label} has no {noun} {wanted!r}; {suggestion(wanted, names)}")
    return wanted if wanted in names else alike[0]


def only_table(label: str, noun: str, names: Sequence[str]) -> str:
    if not names:
        raise VecinosError(f"{label} has no {noun} with a table in it")
    if len(names) > 1:
        raise VecinosError(
            f"{label} has several {noun}s that could be the table: {listing(names)}; "
            f"choose one, as in {option('sheet', names[0])}"
        )
    return names[0]
