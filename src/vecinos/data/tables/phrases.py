"""Telling free text from labels, and from ids, people's names and ways to reach a person."""

import re
from collections.abc import Sequence

import numpy as np

from vecinos.data.embedding.ngrams import folded
from vecinos.data.sampling import evenly
from vecinos.data.tables.names import is_contact_name, is_id_name, is_person_name
from vecinos.data.tables.spelling import Level

_TEXTS_JUDGED = 200
_LEAST_WORDS = 5  # With fewer different words, the cells are codes such as "Tienda 12".
_LONGEST_NAME = 6  # A name or a contact has at most this many words, as a rule.
_WITH_DIGITS, _WITH_GIVEN_NAMES = 0.1, 0.15
_CONTACT = re.compile(r"[^\s@]@\w[\w.-]*\.\w|\d(?:[ .()-]{0,2}\d){6,}")
# Together these are about a third of the given names of English and Spanish speakers.
_GIVEN_NAMES = (
    "aaron adam adriana alberto alejandra alejandro alex alexander alfonso alice alicia alvaro "
    "amanda amy ana andrea andres andrew angela anna anne anthony antonio ashley barbara beatriz "
    "ben benjamin betty brandon brian camila carla carlos carmen carol carolina catherine charles "
    "chris christopher claudia cristina cynthia daniel daniela david deborah diana diego dolores "
    "donald donna dorothy eduardo edward elena elizabeth emily emma enrique eric eva federico "
    "felipe fernando francisca francisco frank gabriel gabriela gary george gonzalo guadalupe "
    "guillermo hannah hector helen henry hugo ignacio irene isabel ivan jack jacob jaime james "
    "jane jason javier jeffrey jennifer jessica jesus joaquin john jonathan jorge jose josefa "
    "joseph joshua juan juana julia julie julio justin karen katherine kenneth kevin kimberly "
    "laura lauren linda lisa lucas lucia luis luisa manuel marco margaret maria mario mark marta "
    "martha martin martina mary mateo matthew melissa michael michelle miguel monica nancy "
    "natalia nicholas nicolas nicole olivia oscar pablo patricia patrick paul paula pedro peter "
    "pilar rachel rafael ramon raquel raul rebecca ricardo richard robert roberto rodrigo ronald "
    "rosa ruben ruth ryan samuel sandra sara sarah scott sebastian sergio sharon silvia sofia "
    "sophie stephanie stephen steven susan teresa thomas timothy tomas valentina valeria veronica "
    "victor william "
)


def are_phrases(name: str, levels: Sequence[Level]) -> bool:
    """Return whether a column's distinct cells are free text, which a model may use unasked."""
    # A few cells rule out nearly every column of labels.
    if not any(" " in str(level) for level in levels[:: len(levels) // 16 + 1]):
        return False
    ordered = sorted(map(str, levels))
    texts = [ordered[at][:1000] for at in evenly(len(ordered), _TEXTS_JUDGED)]
    length = np.median([len(_CONTACT.sub("@", text).split()) for text in texts])
    words = list(map(_plain_words, texts))
    if length < 2 or len(set().union(*words)) < _LEAST_WORDS:
        return False
    given_names = set(_GIVEN_NAMES.split())
    has_names = np.mean([not some.isdisjoint(given_names) for some in words]) >= _WITH_GIVEN_NAMES
    # Where the heading and the cells agree, even long names or those with a number are people's.
    if has_names and is_person_name(name) and length <= 2 * _LONGEST_NAME:
        return False
    if length > _LONGEST_NAME:
        return True
    has_contacts = np.mean([bool(_CONTACT.search(text)) for text in texts]) >= 0.5
    if has_contacts or is_id_name(name) or is_contact_name(name):
        return False
    if np.mean([bool(re.search(r"\d", text)) for text in texts]) >= _WITH_DIGITS:
        return True
    return not (has_names or is_person_name(name))


def _plain_words(text: str) -> set[str]:
    return set(re.findall(r"\b[^\W\d_]{2,}\b", folded(text)))
