"""Messages that are marked for translation when they are made, and translated when shown."""

from collections.abc import Iterable
from typing import Any


class Phrase(str):
    """An English string that remembers its template and values.

    JSON uses it as it is. It is translated when it is given as a message, or as a value in one.
    """

    message: str
    values: dict[str, Any]
    plural: str | None = None  # the template for a count other than 1, which is the value `n`


def N_(message: str, /, **values: Any) -> Phrase:
    """Mark a message for the catalogue without translating it yet, as gettext's `N_` does."""
    phrase = Phrase(message.format(**values) if values else message)
    phrase.message, phrase.values = message, values
    return phrase


def Nn_(singular: str, plural: str, n: int, /, **values: Any) -> Phrase:
    """Mark a message that depends on the count `n`, which it can show as {n:,}."""
    phrase = N_(singular if n == 1 else plural, n=n, **values)
    phrase.message, phrase.plural = singular, plural
    return phrase


def join(separator: str, parts: Iterable[str]) -> Phrase:
    """Join whole clauses, or the items of a list, so that each can still be translated."""
    values = {f"part_{at}": part for at, part in enumerate(parts) if part}
    return N_(separator.join(f"{{{name}}}" for name in values), **values)
