"""Which spellings of a label are the same label, in files, frames and dicts alike.

Stray spaces and Unicode form never matter. Letter case and accents do not matter either, except in
short codes such as `AA` and `Aa`. Accents also count in a target and in an identifier.
`merge_spellings` applies this to a column, and `LabelMatcher` to the labels that a model is given
after training. A file's reader merges only letter case, since any column may be the target.
"""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence

from vecinos.notices import Notice, typed

Level = str | int | float | bool

BOOLEANS = {"true": True, "verdadero": True, "false": False, "falso": False}
# Each pattern, with its replacement. They are valid both in Python's `re` and in polars.
TIDYING = {
    "[\x00\u200b\ufeff]": "",
    "[ \u00a0\u2007\u2009\u202f]+": " ",
    "\r\n?": "\n",
}
_YES = {"1", "true", "yes", "y", "sí", "si", "s", "verdadero"}
_NO = {"0", "false", "no", "n", "falso"}
_LETTERS_IN_A_WORD = 4  # A label with fewer letters is a code, whose case may carry meaning.
_UNACCENTED = str.maketrans(
    "áàâäéèêëíìîïóòôöúùûüÁÀÂÄÉÈÊËÍÌÎÏÓÒÔÖÚÙÛÜ", "aaaaeeeeiiiioooouuuu" + "AAAAEEEEIIIIOOOOUUUU"
)
# Phones curl an apostrophe, and on a Spanish keyboard people type the acute accent for one.
_UNMARKED = _UNACCENTED | str.maketrans("\u2019\u00b4", "''")


def without_accents(text: str) -> str:
    """Take the accents off the vowels of tidy text. `ñ` is a letter of its own, and stays."""
    return text if text.isascii() else text.translate(_UNACCENTED)


def level_key(value: object) -> str:
    """Return the text that identifies a level, so that 1, 1.0 and "1" are the same level."""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def tidy(text: str) -> str:
    """Remove stray spaces and invisible characters, and compose the accents (Unicode NFC)."""
    if not text.isprintable() or "  " in text:
        for pattern, replacement in TIDYING.items():
            text = re.sub(pattern, replacement, text)
    return unicodedata.normalize("NFC", text.strip())


def yes_or_no(value: object) -> bool | None:
    """Return True for an affirmative in English or Spanish, False for a negative, or else None."""
    word = unicodedata.normalize("NFC", level_key(value)).strip().casefold()
    return True if word in _YES else False if word in _NO else None


def is_yes_no_pair(values: Collection[object]) -> bool:
    """Return whether the values are affirmatives and negatives, with at least one of each."""
    return len(values) <= len(_YES) + len(_NO) and set(map(yes_or_no, values)) == {True, False}


def positive_position(values: Sequence[object], counts: Sequence[int]) -> int:
    """Choose the positive one of some sorted values: the affirmative, or else the rarest.

    Among equally rare values, the last is chosen.
    """
    if len(values) == 2 and is_yes_no_pair(values):
        return int(bool(yes_or_no(values[1])))
    return min(range(len(values)), key=lambda at: (counts[at], -at))


def _ignores_case(word: str) -> bool:
    return sum(map(str.isalpha, word)) >= _LETTERS_IN_A_WORD or yes_or_no(word) is not None


def _without_case(word: str) -> str:
    """Return a key that tidy words share if they differ only in a case that does not matter."""
    lower = word.lower()
    return "sí" if lower == "si" else lower if _ignores_case(word) else word


def label_key(word: str) -> str:
    """Return a key that tidy words share if they differ only in a case or accents of no account."""
    key = _without_case(word)
    return key.translate(_UNMARKED) if not key.isascii() and _ignores_case(word) else key


def has_variants(labels: Sequence[Level]) -> bool:
    """Return whether two of some labels may be spellings of one. It is a quick screen."""
    words = [label for label in labels if type(label) is str]
    # There may be a label for each row, and one look at them all usually shows that all are tidy.
    together = " ".join(words)
    if not together.isprintable() or tidy(together) != together:
        words = list(map(tidy, words))
    lower = map(str.lower, words)
    keys = lower if together.isascii() else (word.translate(_UNMARKED) for word in lower)
    return len(set(keys)) < len(words)


def merge_spellings(
    column: str, counts: Mapping[str, int], keeps_case: bool = False, keeps_accents: bool = True
) -> tuple[dict[str, str], list[Notice]]:
    """Map each word that differs only in spaces, case or accents from a commoner one to that.

    Also return the notice of that, if any. With `keeps_case`, only a column of nothing but yes and
    no is merged.
    """
    are_answers = None not in map(yes_or_no, counts)
    if keeps_case and not are_answers:
        return {}, []
    tidied = map(tidy, counts)
    key = dict(zip(counts, map(_without_case if keeps_accents else label_key, tidied), strict=True))
    n_alike = Counter(key.values())
    variants = [word for word in counts if n_alike[key[word]] > 1]
    commonest: dict[str, str] = {}
    merged = {}
    for word in sorted(
        variants, key=lambda word: (-counts[word], word.isupper(), word.isascii(), word)
    ):
        if (kept := commonest.setdefault(key[word], word)) != word:
            merged[word] = kept
    # Stray spaces are dropped without a notice, as they are in a file.
    named = {tidy(word): tidy(kept) for word, kept in merged.items() if tidy(word) != tidy(kept)}
    if not named:
        return merged, []
    cells, remedy = (*named, *named.values()), {} if are_answers else typed(column, "nominal")
    has_accents = any(_without_case(word) != _without_case(kept) for word, kept in named.items())
    details = {"accents": True} if has_accents else {}
    return merged, [Notice("merged_spellings", "merged", (column,), (), 0, cells, details, remedy)]


class LabelMatcher:
    """Finds which of some known levels a label means.

    An exact match always wins. Failing that, ever looser comparisons are tried, and each counts
    only if it fits exactly one level.
    """

    def __init__(self, levels: Iterable[Level], keeps_accents: bool = True) -> None:
        self.names = list(map(level_key, levels))
        self.is_yes_no = len(self.names) == 2 and is_yes_no_pair(self.names)
        self._exact = dict(zip(self.names, range(len(self.names)), strict=True))
        self._comparisons: list[Callable[[str], Hashable]] = [str, _without_case, self._meaning]
        if not keeps_accents:
            self._comparisons.append(label_key)
        self._tables: dict[int, dict[Hashable, int]] = {}

    def find(self, label: object) -> int | None:
        """Return the position of the level that `label` means, or None if it is new."""
        if (found := self._exact.get(name := level_key(label))) is not None:
            return found
        if (found := self._exact.get(word := tidy(name))) is not None:
            return found
        for step, key in enumerate(self._comparisons):
            if (found := self._table(step).get(key(word))) is not None:
                return found
        return None

    def _table(self, step: int) -> dict[Hashable, int]:
        """Map each key that only one level has to that level."""
        # It is built on first use, since most labels match exactly.
        if step not in self._tables:
            keys = [self._comparisons[step](tidy(name)) for name in self.names]
            counts = Counter(keys)
            self._tables[step] = {key: at for at, key in enumerate(keys) if counts[key] == 1}
        return self._tables[step]

    def _meaning(self, word: str) -> Hashable:
        """Return a key that survives another language, or a spreadsheet's loss of leading zeros."""
        word = word.strip("'")  # Weka puts labels in single quotes.
        if self.is_yes_no and (answer := yes_or_no(re.sub("[.,]0+$", "", word))) is not None:
            return ("answer", answer)
        if number := re.fullmatch("(-?)0*([0-9]+)(?:[.,]([0-9]*?)0*)?", word):
            return number.groups("")
        if word.casefold() in BOOLEANS:
            return BOOLEANS[word.casefold()]
        return word.casefold() if _ignores_case(word) else word
