"""Converting a file's cells to their type, once `Typing` has decided how.

A converter judges each cell alone, so every batch of a file is read in the same way. What depends
on all the words of a column is settled beforehand, by `respellings`.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import polars as pl

from vecinos.data.columns.base import Expectation
from vecinos.data.tables.dates import ANY_DATE, parse_dates
from vecinos.data.tables.names import is_id_name
from vecinos.data.tables.spelling import (
    LabelMatcher,
    has_variants,
    merge_spellings,
    tidy,
    yes_or_no,
)
from vecinos.data.tables.strays import MISSING_NUMBERS
from vecinos.io.readers import spellings
from vecinos.io.readers.column_typing.survey import DATES, NUMBERS, Survey
from vecinos.io.readers.spellings import MISSING_TEXT, as_words, tidy_all
from vecinos.notices import Notice, record, typed
from vecinos.phrase import N_

Converter = Callable[[pl.Series], pl.Series]
# This matches a number with a word that may be a unit, such as "39 fanegas", and captures the word.
# A leading zero marks a code, as in "0007VK".
_MEASURE = "^-?(?:0|[1-9][0-9]*)(?:[.,][0-9]+)* ?([A-Za-zñµ°º²³/]{1,6})$"
_MANY = 10  # This many distinct amounts are too many to be meant as categories.
_LONGEST_LABEL = 60  # Cells that average more characters are prose, and stay as they were typed.


class BadCell(Exception):
    """The cell at `position` in the chunk does not fit its column's type, or has that `fault`."""

    def __init__(self, position: int, cell: str, fault: str | None = None) -> None:
        self.position, self.cell, self.fault = position, cell, fault


def _checked(values: pl.Series, tidied: pl.Series) -> pl.Series:
    """Return the values, unless a cell gave none and is not a marker of a missing value."""
    if values.null_count() > tidied.null_count():
        bad = values.is_null() & ~tidied.str.to_lowercase().is_in(MISSING_NUMBERS)
        if len(positions := bad.arg_true()):
            raise BadCell(positions[0], tidied[positions[0]])
    return values


@dataclass(frozen=True)
class Numbers:
    """Converts text to numbers or booleans, under a decimal `mark`."""

    mark: str
    dtype: type[pl.Int64 | pl.Float64 | pl.Boolean]
    takes_yes_no: bool = False  # Words for yes and no count as 1 and 0.

    def lenient(self, cells: pl.Series, known: pl.Series | None = None) -> pl.Series:
        """Convert, with null for a cell that is no number. `known` has values parsed already."""
        dtype = pl.Int64 if self.dtype is pl.Int64 else pl.Float64
        if known is not None:
            values = known.cast(dtype)
        elif dtype is pl.Int64:
            values = cells.cast(dtype, strict=False)
        else:
            values = spellings.plain_numbers(cells, self.mark)
        if values.null_count() == cells.null_count():
            return values
        rest = (values.is_null() & cells.is_not_null()).arg_true()
        tidied = tidy_all(cells.gather(rest))
        if dtype is pl.Int64:
            found = tidied.cast(dtype, strict=False)
        else:
            found = spellings.spelled_numbers(tidied, self.mark)
        if self.takes_yes_no:
            words = tidied.unique()
            answers = pl.Series(list(map(yes_or_no, words)), dtype=pl.Boolean).cast(dtype)
            found = found.fill_null(tidied.replace_strict(words, answers))
        return values.rechunk().clone().scatter(rest, found)

    def __call__(self, cells: pl.Series, known: pl.Series | None = None) -> pl.Series:
        values = self.lenient(cells, known)
        if self.dtype is pl.Boolean:
            values = values.replace_strict({0.0: False, 1.0: True}, default=None).cast(pl.Boolean)
        if values.null_count() > cells.null_count():
            _checked(values, tidy_all(cells.set(values.is_not_null(), None)).fill_null(""))
        return values


def to_dates(order: str, has_times: bool, cells: pl.Series) -> pl.Series:
    tidied = tidy_all(cells)
    distinct = tidied.drop_nulls().unique()
    instants = parse_dates(distinct)[order]
    values = tidied.replace_strict(distinct, instants, default=None).cast(instants.dtype)
    return _checked(values, tidied).cast(instants.dtype if has_times else pl.Date)


def to_iso_text(order: str, cells: pl.Series) -> pl.Series:
    """Write each date with its year first, and leave stray cells as they are."""
    tidied = tidy_all(cells)
    distinct = tidied.drop_nulls().unique()
    both = parse_dates(distinct)
    in_other_order = distinct.filter(
        both[order].is_null() & both.select(pl.coalesce(pl.all())).to_series().is_not_null()
    )
    if len(positions := tidied.is_in(in_other_order.implode()).arg_true()):
        raise BadCell(positions[0], tidied[positions[0]])
    written = both[order].dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    return tidied.replace(distinct, written.fill_null(distinct)).replace("", None)


def to_durations(cells: pl.Series) -> pl.Series:
    tidied = tidy_all(cells)
    return _checked(spellings.parse_durations(tidied), tidied)


def to_words(changes: Mapping[str, str | None], cells: pl.Series) -> pl.Series:
    """Return tidy text, with each key of `changes` replaced by its value."""
    replacements = pl.Series(changes.values(), dtype=pl.String)
    return tidy_all(as_words(cells)).replace(list(changes), replacements)


def to_levels(expected: Expectation, cells: pl.Series) -> pl.Series:
    """Spell each label as the known level that it matches.

    A new label has no rank, so an ordered column that holds one comes back as plain text.
    """
    levels, found = (
        LabelMatcher(expected.levels or (), expected.keeps_accents),
        cells.drop_nulls().unique(),
    )
    matched = pl.Series([_spelling(levels, cell) for cell in found], dtype=pl.String)
    words = cells.replace(found, matched)
    if expected.type != "ordered":
        return words
    ranked = words.cast(pl.Enum(levels.names), strict=False)
    if len(unknown := (ranked.is_null() & words.is_not_null()).arg_true()) and expected.is_closed:
        raise BadCell(unknown[0], words[unknown[0]])
    return words if len(unknown) else ranked


def _spelling(levels: LabelMatcher, cell: str) -> str | None:
    """Return None if a cell means missing, or else the level that it matches, or else the cell."""
    word = tidy(cell)
    is_missing = word in MISSING_TEXT or (levels.is_yes_no and word.lower() in MISSING_NUMBERS)
    # A loose match is not enough to make a marker a level, as ? is not Weka's quoted '?'.
    if is_missing and word not in map(tidy, levels.names):
        return None
    return word if (found := levels.find(cell)) is None else levels.names[found]


def widened(cells: pl.Series) -> pl.Series:
    """Return a column that its file has typed already, as 64-bit numbers if it holds numbers."""
    if cells.dtype.is_integer() and cells.dtype not in (pl.UInt64, pl.Int128):
        return cells.cast(pl.Int64)
    if cells.dtype.is_float() or cells.dtype.is_decimal() or cells.dtype == pl.Null:
        return cells.cast(pl.Float64).fill_nan(None)
    return cells


def check_percents(
    cells: pl.Series, numbers: pl.Series, has_signs: bool, had_signs: bool, largest: float | None
) -> None:
    """Refuse a mix of percentages and proportions, since 80% is read as 80 and never as 0.8.

    `has_signs` says that some cell of the file's column has a percent sign, and `had_signs` that
    one did in training. `largest` is the `largest_proportion` of the column's `Expectation`.
    """

    def refuse(wrong: pl.Series, complaint: Callable[[float], str]) -> None:
        if len(rows := wrong.arg_true()):
            raise BadCell(rows[0], str(cells[rows[0]]), complaint(numbers[rows[0]]))

    def either_size(x: float) -> str:
        reason = N_("among percentages") if has_signs else N_("but training had percentages here")
        return N_(
            "{reason}; write it as {percent:g}% or {x:g}%, whichever is meant",
            reason=reason,
            percent=100 * x,
            x=x,
        )

    size, signed = numbers.abs(), cells.cast(pl.String).str.contains("%").fill_null(False)
    if has_signs or (had_signs and not (size > 1).any()):
        refuse(~signed & (size > 0) & (size < 1), either_size)
    if largest is not None:
        refuse(
            signed & (size > max(5 * largest, 1)),
            lambda x: N_(
                "but its training values were shares of at most {largest:g}; write it as "
                "{proportion:g}, with no percent sign or format",
                largest=largest,
                proportion=x / 100,
            ),
        )


def respellings(name: str, counts: pl.DataFrame, expected: Expectation) -> dict[str, str | None]:
    """Map each word that means missing to None, and each variant spelling to the commonest one.

    `counts` has a row for each tidy `word`, with its `count`.
    """
    filled = counts.filter(~counts["word"].is_in(MISSING_TEXT))
    missing, words = dict.fromkeys(MISSING_TEXT), filled["word"].to_list()
    if "NA" in counts["word"] and _are_codes(words):
        del missing["NA"]
        record(Notice("na_is_a_level", "read_as", (name,), remedy={"na": ["NA"]}))
    if unquoted := _without_quotes(words):
        return missing | unquoted
    are_long = filled["word"].str.len_chars().sum() > _LONGEST_LABEL * len(words)
    if are_long or not has_variants(words):
        return missing
    merged, notices = merge_spellings(name, dict(filled.iter_rows()), expected.keeps_case)
    record(*notices)
    return missing | merged


def _without_quotes(words: list[str]) -> dict[str, str | None]:
    """If every word is in single quotes, as when such a file was saved again, take them off."""
    if len(words) < 2 or not all(word == "nan" or word[0] == word[-1] == "'" for word in words):
        return {}
    inner = {word: word[1:-1] if word != "nan" else "" for word in words}
    return {word: None if text in MISSING_TEXT else text for word, text in inner.items()}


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
    others = (
        words.filter(~words.str.contains(f"{spellings.ANY_NUMBER}|{ANY_DATE}"))
        if amounts
        else words
    )
    measures = others.filter(others.str.contains(_MEASURE))
    units = measures.str.extract(_MEASURE).unique()
    is_a_unit = len(measures) >= _MANY or all(map(spellings.UNIT.fullmatch, units))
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
