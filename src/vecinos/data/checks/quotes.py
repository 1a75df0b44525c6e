"""Finding a text that quotes the target, as the description of a house does its price."""

import re

import numpy as np

from vecinos.data.columns.base import LEAST_ROWS
from vecinos.data.dataset import Dataset
from vecinos.data.sampling import sample_rows

_ROWS_JUDGED, _LETTERS_READ = 1000, 5000
# A leak needs this proportion of the rows, beyond those that would quote their target by chance.
# A title often names its class in good faith, as "HP laptop" does, so classes need far more.
_LEAST_FOR_NUMBERS, _LEAST_FOR_CLASSES = 0.1, 0.9
_STANDARD_ERRORS = 4
_NUMBER = re.compile(r"(?<![\d.,])(?=(\d+(?:[.,' ]\d{3}(?!\d))*(?:[.,]\d+)?) ?([^\W\d]*))")
_MULTIPLES = {"k": 1e3, "mil": 1e3, "m": 1e6, "million": 1e6, "millones": 1e6, "millón": 1e6}


def quotes_target(dataset: Dataset, position: int) -> bool:
    """Return whether the texts of a column hold their own rows' targets, beyond chance."""
    column, target = dataset.schema.columns[position], dataset.schema.y
    codes = dataset.first_coordinate(position)
    rows = np.flatnonzero(codes == codes)
    rows = np.random.default_rng(0).permutation(rows[sample_rows(len(rows), _ROWS_JUDGED)])
    if len(rows) < LEAST_ROWS:
        return False
    texts = [str(column.levels[int(code)])[:_LETTERS_READ].casefold() for code in codes[rows]]
    # Each text is also compared with the target of another row, which measures chance.
    own = dataset.typed_y[rows]
    pairs = zip(texts, np.column_stack([own, np.roll(own, 1)]), strict=True)
    if target.labels is None:
        found = [_holds_numbers(text, numbers) for text, numbers in pairs]
    else:
        labels = [rf"(?<!\w){re.escape(str(label).casefold())}(?!\w)" for label in target.labels]
        found = [np.array([bool(re.search(labels[at], t)) for at in both]) for t, both in pairs]
    rate, chance = np.mean(found, axis=0)
    least = _LEAST_FOR_CLASSES if target.has_classes else _LEAST_FOR_NUMBERS
    margin = _STANDARD_ERRORS * np.sqrt((rate * (1 - rate) + chance * (1 - chance)) / len(rows))
    return bool(rate - chance > max(least * (1 - chance), margin))


def _holds_numbers(text: str, targets: np.ndarray) -> np.ndarray:
    """Return a mask of the targets that a text quotes, as they are or before a logarithm."""
    readings = [one for digits, word in _NUMBER.findall(text) for one in _readings(digits, word)]
    if not readings:
        return np.zeros(len(targets), bool)
    values, units = np.array(readings).T[:, :, None]
    is_quoted = abs(values - abs(targets)) <= np.minimum(units / 2, 0.005 * values)
    with np.errstate(divide="ignore"):
        for logarithm in (np.log, np.log10):
            is_quoted |= abs(logarithm(values) - targets) <= 1e-4
    return is_quoted.any(axis=0)


def _readings(digits: str, word: str) -> list[tuple[float, float]]:
    """Return each value that some digits may have, with the unit of their last place."""
    *groups, last = parts = re.split(r"[.,' ]", digits[:30])
    whole = float("".join(parts))
    units = [1.0, 10.0 ** -len(last)] if groups else [1.0]
    return [(whole * u * by, u * by) for u in units for by in {1.0, _MULTIPLES.get(word, 1.0)}]
