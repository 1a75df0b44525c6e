"""Words that are translated late, or not at all."""

from typing import Any


class Phrase(str):
    """English wherever a string will do, as in an error or in JSON.

    `vecinos.language` translates it when it is given as a message, or as a value in one.
    """

    message: str
    values: dict[str, Any]


def N_(message: str, /, **values: Any) -> Phrase:
    """Mark a constant for the catalogue, or a part that errors and results share."""
    phrase = Phrase(message.format(**values) if values else message)
    phrase.message, phrase.values = message, values
    return phrase
