"""Notices about a column whose type follows the rules, and may not be what was meant."""

from vecinos.data.names import is_id_name
from vecinos.errors import listing, notice
from vecinos.io.readers.options import option
from vecinos.io.readers.spellings import Spellings
from vecinos.io.readers.survey import DATES, NUMBERS, Survey


def doubt_categories(name: str, survey: Survey, spellings: Spellings) -> None:
    """Say so when a column that is read as categories may have been meant as numbers."""
    numbers, dates = survey.count(*NUMBERS), survey.count(*DATES)
    stray = survey.first("word", "measure", "boolean")
    if survey.mostly(numbers) or is_id_name(name):
        return  # they are codes
    if stray and 2 * max(numbers, dates) > survey.filled:
        notice(
            f"column {name!r} is read as categories: most of its cells are "
            f"{'numbers' if numbers > dates else 'dates'}, but over a tenth are not, such as "
            f"{stray.cell[:60]!r}; if that means missing, pass {option('na', stray.cell[:60])}"
        )
    elif stray and (words := spellings.placeholders()):
        notice(
            f"column {name!r} is read as categories, but holds only numbers besides "
            f"{listing(words)}; "
            f"if that means missing, pass {option('na', words[0][:60])}"
        )
    elif (measure := survey.first("measure")) and survey.mostly(numbers + survey.count("measure")):
        notice(
            f"column {name!r} is read as categories, since it holds text such as "
            f"{measure.cell!r}; to use it as numbers, move the unit to the column's name"
        )
