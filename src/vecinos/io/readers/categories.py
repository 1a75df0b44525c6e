"""What is decided, or noticed, about a file's column of labels once all its words are known."""

import re
from functools import partial

import polars as pl

from vecinos.data.tables.names import is_id_name
from vecinos.data.tables.spelling import has_variants, merge_spellings, yes_or_no
from vecinos.io.readers import dates, numbers
from vecinos.io.readers.survey import DATES, NUMBERS, Survey
from vecinos.io.readers.text import MISSING_TEXT
from vecinos.notices import Notice, record, typed

# This matches a number with a unit, such as "39 mm", and captures the unit.
_MEASURE = "^-?[0-9]+(?:[.,][0-9]+)* ?([A-Za-zñµ°º²³/]{1,6})$"
_NUMBER_OR_DATE = "|".join([*numbers.PATTERNS.values(), dates.PATTERN])
_MANY = 10


def respellings(name: str, counts: pl.DataFrame, keeps_case: bool) -> dict[str, str | None]:
    """Map each word that means missing to None, and each variant spelling to the commonest one.

    `counts` has a row for each tidy `word`, with its `count`.
    """
    filled = counts.filter(~counts["word"].is_in(MISSING_TEXT))
    missing, words = dict.fromkeys(MISSING_TEXT), filled["word"].to_list()
    if "NA" in counts["word"] and _are_codes(words):
        del missing["NA"]
        record(Notice("na_is_a_level", "read_as", (name,), remedy={"na": ["NA"]}))
    if not has_variants(words):
        return missing
    merged, notices = merge_spellings(name, dict(filled.iter_rows()), keeps_case)
    record(*notices)
    return missing | merged


def _are_codes(words: list[str]) -> bool:
    """Return whether words are short codes in capitals, among which `NA` is North America."""
    return (
        all(re.fullmatch("[A-Z]{2,5}", word) for word in words)
        and any(len(word) <= 3 for word in words)
        and None in map(yes_or_no, words)
    )


def report_doubtful_categories(name: str, survey: Survey, words: pl.Series) -> None:
    """Give notice if a column that is read as categories may have been meant as amounts."""
    amounts = max(survey.count(*NUMBERS), survey.count(*DATES))
    words = words.filter(~words.is_in(MISSING_TEXT))
    if survey.mostly(amounts) or is_id_name(name):
        return  # The numbers were read as codes on purpose.
    others = words.filter(~words.str.contains(_NUMBER_OR_DATE)) if amounts else words
    measures = others.filter(others.str.contains(_MEASURE))
    units = measures.str.extract(_MEASURE).unique()
    is_a_unit = len(measures) >= _MANY or all(map(numbers.UNIT.fullmatch, units))
    details = {"are_dates": survey.count(*DATES) == amounts}
    report = partial(Notice, action="read_as", columns=(name,))
    if 0 < len(units) <= 3 and is_a_unit and 2 * len(measures) > len(others):
        record(report("quantities_as_levels", cells=(measures.min(),)))
    elif 0 < len(others) <= 3 and not others.str.contains("[0-9]").any():
        if 2 * amounts > survey.filled or len(words) - len(others) >= _MANY:
            cells, remedy = tuple(sorted(others)), {"na": sorted(others)}
            record(report("word_among_amounts", cells=cells, details=details, remedy=remedy))
    elif len(others) and 2 * amounts > survey.filled:
        cells, advice = (str(others.min())[:60],), typed(name, "nominal")
        record(report("text_among_amounts", cells=cells, details=details, remedy=advice))
