"""Notices about a column whose type follows the rules, and may not be what was meant."""

from vecinos.data.names import is_id_name
from vecinos.errors import listing, notice
from vecinos.io.readers import dates, numbers
from vecinos.io.readers.options import option, type_option
from vecinos.io.readers.spellings import Spellings
from vecinos.io.readers.survey import DATES, NUMBERS, Survey

_MEASURE = "^-?[0-9]+(?:[.,][0-9]+)* ?([A-Za-zñµ°º²³/]{1,6})$"
_VALUE = "|".join([*numbers.PATTERNS.values(), dates.PATTERN])
_MANY = 10


def doubt_categories(name: str, survey: Survey, spellings: Spellings) -> None:
    """Say so when a column that is read as categories may have been meant as amounts."""
    amounts = max(survey.count(*NUMBERS), survey.count(*DATES))
    if survey.mostly(amounts) or is_id_name(name):
        return  # they are codes
    words = spellings.filled
    others = words.filter(~words.str.contains(_VALUE)) if amounts else words
    measures = others.filter(others.str.contains(_MEASURE))
    units = measures.str.extract(_MEASURE).unique()
    is_a_unit = len(measures) >= _MANY or all(map(numbers.UNIT.fullmatch, units))
    noun = "dates" if survey.count(*DATES) == amounts else "numbers"
    start = f"column {name!r} is read as categories"
    if 0 < len(units) <= 3 and is_a_unit and 2 * len(measures) > len(others):
        notice(
            f"{start}, since it holds text such as {measures.min()!r}; to use it as numbers, "
            "write them all in one unit, and move that to the column's name"
        )
    elif 0 < len(others) <= 3 and not others.str.contains("[0-9]").any():
        if 2 * amounts > survey.filled or len(words) - len(others) >= _MANY:
            markers = sorted(others)
            notice(
                f"{start}, but holds only {noun} besides {listing(markers)}; "
                f"if that means missing, pass {option('na', markers)}"
            )
    elif len(others) and 2 * amounts > survey.filled:
        notice(
            f"{start}: most of its cells are {noun}, but over a tenth are not, such as "
            f"{str(others.min())[:60]!r}; correct those, or pass {type_option(name, 'nominal')} "
            "if they are all codes"
        )
