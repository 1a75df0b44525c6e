"""Words and names that carry a meaning, in English and Spanish."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from vecinos.schema.columns import level_key

_YES = {"1", "true", "yes", "y", "sí", "si", "s", "verdadero"}
_NO = {"0", "false", "no", "n", "falso"}
_ID_WORDS = {"id", "identifier", "identificador", "uuid", "dni", "nif", "folio"}
_NUMBER = "(n[oº°]|nro|n[uú]m|n[uú]mero)"
_SUBJECT = (
    "(customer|client|user|patient|student|employee|order|invoice|record|case|sample|member"
    "|cliente|usuario|paciente|alumno|empleado|pedido|factura|registro|caso|muestra|socio)"
)
_ID_NAME = re.compile(
    r"(index|idx|índice|indice|row ?(names?|n|nr|no|num|number|id)?"
    r"|fila|key|clave|obs|registro|"
    rf"{_NUMBER}|{_NUMBER}( de)? {_SUBJECT}|{_SUBJECT} ?(id|no|num|number)|id{_SUBJECT})"
)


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


def name_words(name: str) -> list[str]:
    """`PassengerId` and `passenger_id` are the same two words."""
    return re.findall(r"(?:[^\W_]|°)+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def is_saved_index_name(name: str) -> bool:
    """Whether a name is blank, or what pandas, R or our reader put in place of a blank one."""
    return bool(re.fullmatch(r"\s*|(?i:unnamed)[_: ]+\d+|__index_level_\d+__|\.\.\.\d+", name))


def is_identifier_name(name: str) -> bool:
    """Whether a name is blank or reads like `id`, `customer_id`, `PassengerId` or `index`."""
    words = name_words(name)
    if words and (words[0] in _ID_WORDS or words[-1] in _ID_WORDS):
        return True
    return is_saved_index_name(name) or _ID_NAME.fullmatch(" ".join(words)) is not None
