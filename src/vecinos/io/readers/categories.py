"""The rules for a column of categories that depend on all of its distinct words."""

import re

import polars as pl

from vecinos.data.names import is_id_name
from vecinos.data.spelling import has_variants, merge_spellings, yes_or_no
from vecinos.io.readers import dates, numbers
from vecinos.io.readers.survey import DATES, NUMBERS, Survey
from vecinos.io.readers.text import MISSING_TEXT
from vecinos.notices import Notice, record, typed

_MEASURE = "^-?[0-9]+(?:[.,][0-9]+)* ?([A-Za-zñµ°º²³/]{1,6})$"
_VALUE = "|".join([*numbers.PATTERNS.values(), dates.PATTERN])
_MANY = 10


def respellings(name: str, counts: pl.DataFrame, keeps_case: bool) -> dict[str, str | None]:
    """The words that mean missing, and those that differ only in letter case from a commoner one.

    `counts` has each tidy `word` with its `count`.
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


def _filled(words: pl.Series) -> pl.Series:
    return words.filter(~words.is_in(MISSING_TEXT))


def _are_codes(words: list[str]) -> bool:
    """Short and in upper case, so that `NA` beside them is North America."""
    return (
        all(re.fullmatch("[A-Z]{2,5}", word) for word in words)
        and any(len(word) <= 3 for word in words)
        and None in map(yes_or_no, words)
    )


def doubt_categories(name: str, survey: Survey, words: pl.Series) -> None:
    """Say so when a column that is read as categories may have been meant as amounts."""
    amounts, words = max(survey.count(*NUMBERS), survey.count(*DATES)), _filled(words)
    if survey.mostly(amounts) or is_id_name(name):
        return  # they are codes
    others = words.filter(~words.str.contains(_VALUE)) if amounts else words
    measures = others.filter(others.str.contains(_MEASURE))
    units = measures.str.extract(_MEASURE).unique()
    is_a_unit = len(measures) >= _MANY or all(map(numbers.UNIT.fullmatch, units))
    details = {"are_dates": survey.count(*DATES) == amounts}
    if 0 < len(units) <= 3 and is_a_unit and 2 * len(measures) > len(others):
        record(Notice("quantities_as_levels", "read_as", (name,), cells=(measures.min(),)))
    elif 0 < len(others) <= 3 and not others.str.contains("[0-9]").any():
        if 2 * amounts > survey.filled or len(words) - len(others) >= _MANY:
            stray = sorted(others)
            record(
                Notice(
                    "word_among_amounts",
                    "read_as",
                    (name,),
                    cells=tuple(stray),
                    details=details,
                    remedy={"na": stray},
                )
            )
    elif len(others) and 2 * amounts > survey.filled:
        record(
            Notice(
                "text_among_amounts",
                "read_as",
                (name,),
                cells=(str(others.min())[:60],),
                details=details,
                remedy=typed(name, "nominal"),
            )
        )
