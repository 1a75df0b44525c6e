"""The names that columns and sheets go by, and finding the one that a user means."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from vecinos.data.schema import Schema
from vecinos.data.tables.spelling import tidy
from vecinos.errors import VecinosError, suggestion
from vecinos.phrase import N_, Nn_, Phrase


def folded(name: str) -> str:
    """Return a key that ignores a name's letter case, spaces, underscores and Unicode form."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFKC", tidy(name)).casefold())


def find_name(label: str, absent: Phrase, wanted: str, names: Sequence[str]) -> str:
    """Return the name that the user means: exactly that one, or the only one that is like it.

    `absent` is the template of the error if there is none, with a `label`, a `name` and `advice`.
    """
    alike = [name for name in names if folded(name) == folded(str(wanted))]
    if wanted not in names and len(alike) != 1:
        raise VecinosError(N_(absent, label=label, name=wanted, advice=suggestion(wanted, names)))
    return wanted if wanted in names else alike[0]


def column_names(label: str, header: Sequence[str], known: Collection[str] | None) -> list[str]:
    """Return tidy, distinct names, spelled as a model's `known` ones where they match."""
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
                "{label}: the column name {name!r} is repeated, in columns {first} and {second} "
                "of the header; rename or delete one",
                label=label,
                name=name,
                first=first,
                second=second,
            )
    return distinct(names)


def numbered_names(label: str, width: int, trained: Schema | None) -> list[str]:
    """Name the columns of a file that has no header.

    A file for a `trained` model may leave out the target, or everything but the predictors.
    """
    names = [f"column_{n + 1}" for n in range(width)]
    expected = trained and trained.file_format and trained.file_format.headerless_width
    if not trained or not expected or width == expected:
        return names
    names = [f"column_{n + 1}" for n in range(expected)]
    without_target = [name for name in names if not trained.target or name != trained.target.name]
    for choice in (without_target, [name for name in names if name in trained.names]):
        if len(choice) == width:
            return choice
    raise VecinosError(
        Nn_(
            "{label} has no header and {n:,} column, where the training file had {expected}; give "
            "it the same columns, with or without the target",
            "{label} has no header and {n:,} columns, where the training file had {expected}; "
            "give it the same columns, with or without the target",
            width,
            label=label,
            expected=expected,
        )
    )


def distinct(names: Sequence[str]) -> list[str]:
    """Number repeated names, and call blank ones `unnamed_1`, which marks a saved index."""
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
