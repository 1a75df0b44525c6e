"""Yes and no, in English and Spanish."""

import unicodedata
from collections.abc import Collection, Sequence

from vecinos.data.schema import level_key

_YES = {"1", "true", "yes", "y", "sí", "si", "s", "verdadero"}
_NO = {"0", "false", "no", "n", "falso"}


def yes_or_no(value: object) -> bool | None:
    """True for an affirmative, False for a negative, None for any other value."""
    word = unicodedata.normalize("NFC", level_key(value)).strip().casefold()
    return True if word in _YES else False if word in _NO else None


def is_yes_no_pair(values: Collection[object]) -> bool:
    """Whether the values are an affirmative and a negative, and nothing else."""
    return len(values) <= len(_YES) + len(_NO) and set(map(yes_or_no, values)) == {True, False}


def marked_value(values: Sequence[object], counts: Sequence[int]) -> int:
    """Which sorted value is the event: the affirmative, else the rarest, else the last."""
    if len(values) == 2 and is_yes_no_pair(values):
        return int(bool(yes_or_no(values[1])))
    return min(range(len(values)), key=lambda at: (counts[at], -at))
