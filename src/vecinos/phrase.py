"""Messages that are marked for translation when they are made, and translated when shown."""

from typing import Any


class Phrase(str):
    """An English string that remembers its template and values.

    Errors and JSON use it as it is. `vecinos.language` translates it when it is given as a message,
    or as a value in one.
    """

    message: str
    values: dict[str, Any]


def N_(message: str, /, **values: Any) -> Phrase:
    """Mark a message for the catalogue without translating it yet, as gettext's `N_` does."""
    phrase = Phrase(message.format(**values) if values else message)
    phrase.message, phrase.values = message, values
    return phrase
