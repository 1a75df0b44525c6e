"""From a header as written to the names that columns go by."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from vecinos.errors import VecinosError
from vecinos.io.readers.text import tidy


def folded(name: str) -> str:
    """A name without what varies between copies of a table: case, spaces and Unicode form."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def column_names(label: str, header: Sequence[str], known: Collection[str] | None) -> list[str]:
    """Tidy, distinct names, spelled as a model's `known` ones where they match."""
    names = [tidy(cell) for cell in header]
    if known is not None:
        names = [cell if cell in known else name for cell, name in zip(header, names, strict=True)]
        unmatched = defaultdict(list)
        for name in set(known) - set(names):
            unmatched[folded(name)].append(name)
        for at, name in enumerate(names):
            if name not in known and len(alike := unmatched.get(folded(name), [])) == 1:
                names[at] = alike[0]
    for name, count in Counter(names).items():
        if name and count > 1 and (known is None or name in known):
            first, second = [at + 1 for at, other in enumerate(names) if other == name][:2]
            raise VecinosError(
                f"{label}: the column name {name!r} is repeated, in columns {first} and {second} "
                "of the header; rename or delete one"
            )
    return distinct(names)


def distinct(names: Sequence[str]) -> list[str]:
    """Blank and repeated names made usable. `unnamed_1` reads as the name of an identifier."""
    written, given, result = set(names), set(), []
    blanks = 0
    for name in names:
        blank = not name.strip()
        if blank or name in given:
            stem, number = ("unnamed", blanks + 1) if blank else (name, 2)
            while (name := f"{stem}_{number}") in written or name in given:
                number += 1
            blanks += blank
        given.add(name)
        result.append(name)
    return result
