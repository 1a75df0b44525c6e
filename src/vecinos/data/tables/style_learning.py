"""Finding the style in which some cells of text were written. Where they differ, most decide."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from string import digits
from typing import TypeVar

import numpy as np

from vecinos.data.sampling import evenly
from vecinos.data.tables.cells import CellType
from vecinos.data.tables.date_forms import DATE, month_start
from vecinos.data.tables.date_text import DateText
from vecinos.data.tables.numbers import amounts_in
from vecinos.data.tables.spelling import BOOLEANS, Level, tidy, without_accents
from vecinos.data.tables.styles import (
    NUMBER,
    BooleanStyle,
    DateStyle,
    DurationStyle,
    NumberStyle,
    Style,
    names_of,
)

MOST_SAMPLED = 100
_Found = TypeVar("_Found", bound=Hashable)
_WORDS_FOR_FALSE = {"true": "false", "verdadero": "falso"}


def style_of(cells: Sequence[Level], holds: CellType | None, notation: str | None) -> Style | None:
    """Return the style of the cells that are text, or None if they show none.

    `notation` says how to take a cell that has two readings, as in `Column`.
    """
    sample = (cells[at] for at in evenly(len(cells), MOST_SAMPLED))
    texts = [tidy(cell) for cell in sample if isinstance(cell, str)]
    if holds == "number":
        return _number_style(texts, notation or ".")
    if holds == "date":
        return _date_style(texts, notation)
    if holds == "duration":
        return _commonest(_clock_styles(texts), None)
    return _boolean_style(texts) if holds == "boolean" else None


def _commonest(found: Iterable[_Found], default: _Found) -> _Found:
    return next((one for one, _ in Counter(found).most_common(1)), default)


def _number_style(texts: list[str], mark: str) -> Style | None:
    patterns: dict[bool, list[str]] = {False: [], True: []}  # by whether the number is negative
    numbers, times = [], []
    for text, amount in zip(texts, amounts_in(texts), strict=True):
        if amount is None or amount.affixes.is_bound:
            continue
        if amount.digits in text and "e" not in amount.digits.lower():
            patterns[amount.affixes.sign < 0].append(text.replace(amount.digits, NUMBER, 1))
            mark = amount.mark if amount.mark in (".", ",") else mark
            numbers.append(amount.digits)
        elif amount.affixes.unit == "min":
            times.append(text)
    if len(times) > len(numbers):
        return _hours_and_minutes_style(times)
    if not numbers:
        return None
    negative = _commonest(patterns[True], "")
    positive = _commonest(patterns[False], re.sub("[-()\u2212]", "", negative))
    wholes, fractions = zip(*(number.partition(mark)[::2] for number in numbers), strict=True)
    # In a number of four digits or more, the fourth character from the end is any thousands mark.
    gaps = [
        (whole[-4].strip(digits), sum(map(str.isdigit, whole))) for whole in wholes if whole[3:]
    ]
    of_small = _commonest((gap for gap, size in gaps if size == 4), None)
    thousands = _commonest((gap for gap, size in gaps if size > 4), of_small or "")
    partial = [fraction for fraction in fractions if fraction.strip("0")]
    padded = [fraction for fraction in fractions if fraction.endswith("0")]
    least = min(map(len, partial + padded)) if padded else 0
    return NumberStyle(
        positive,
        negative or f"-{positive.removeprefix('+')}",
        decimal=mark if any(fractions) or thousands in (".", ",") else None,
        thousands=thousands,
        grouped_from=10_000 if of_small == "" else 1000,
        decimals_if_whole=_commonest((len(f) for f in fractions if not f.strip("0")), least),
        least_decimals=least,
        mask="0" * _commonest((len(whole) for whole in wholes if whole[:1] in "0"), 1),
    )


def _hours_and_minutes_style(texts: list[str]) -> Style | None:
    """Return the style of times in several units, such as `2h 50m`."""
    shapes = [re.split("([0-9]+)", text) for text in texts]
    words = _commonest((tuple(shape[::2]) for shape in shapes), ())
    codes = "hns" if words[1].strip().lower().startswith("h") else "ns"
    padded = {at for shape in shapes for at, part in enumerate(shape[1::2]) if part[:-1] == "0"}
    fields = (f"{{{code * (1 + (at in padded))}}}" for at, code in enumerate(codes))
    return DurationStyle("".join(map(str.__add__, fields, words[1:])), seconds_in_unit=60)


def _clock_styles(texts: list[str]) -> Iterable[Style | None]:
    hours = "{h}" if any(text[1:2] == ":" for text in texts) else "{hh}"
    clocks = (text for text in texts if re.fullmatch("[0-9:.]+", text))
    return (DurationStyle(hours + ":{nn}" + ":{ss}" * (t.count(":") > 1)) for t in clocks)


def _boolean_style(texts: list[str]) -> Style | None:
    true, false = (
        _commonest((text for text in texts if BOOLEANS.get(text.lower()) is value), "")
        for value in (True, False)
    )
    if not (seen := true or false):
        return None
    # If the sample has only one of the words, the other is in the same language and case.
    pair = next(pair for pair in _WORDS_FOR_FALSE.items() if seen.lower() in pair)
    case = str.upper if seen.isupper() else str.lower if seen.islower() else str.title
    return BooleanStyle(true or case(pair[0]), false or case(pair[1]))


def _date_style(texts: list[str], order: str | None) -> Style | None:
    """Make a pattern of each date, and return the one that writes the most dates as they were."""
    reading = DateText(texts).reading(order)
    dated = {
        text: float(days)
        for at, (text, days) in enumerate(zip(texts, reading.values, strict=True))
        if not (np.isnan(days) or at in reading.strays)
    }
    # A date such as 12/12/2024 does not show whether a day or a month is padded with a zero.
    codes = {code for text in dated for code, _ in _date_fields(text, order)}
    padded = {code: code not in codes for code in "dmh"}
    candidates = Counter(style for text in dated for style in _date_styles(text, order, padded))

    def n_matched(style: DateStyle) -> int:
        return sum(style.write(days) == text for text, days in dated.items())

    return max((style for style, _ in candidates.most_common(6)), key=n_matched, default=None)


def _date_fields(text: str, order: str | None) -> list[tuple[str, tuple[int, int]]]:
    """Return the code of each part of a date, with its place. A name's code has three letters."""
    if not (found := re.match(DATE, text.lower())):
        parts = list(re.finditer(r"[0-9]+|[^\W0-9]+", text)) if month_start(text) else []
        named = [part for part in parts if part[0].lower() not in ("de", "del", "m")]
        if len(named) != 2:
            return []
        codes = "ym" if named[0][0].isdigit() and len(named[0][0]) == 4 else "my"
        spans = [part.span() for part in named]
    else:
        a, b = found["a"], found["b"]
        is_month_first = a.isalpha() or (order == "mdy" and not b.isalpha())
        is_month_first |= order is None and b.isdigit() and int(b) > 12
        codes = "ymd" if a.isdigit() and len(a) == 4 else "mdy" if is_month_first else "dmy"
        groups = dict(zip("abc", codes, strict=True))
        groups |= {"weekday": "d", "hour": "h", "minute": "n", "half": "a"}
        codes = "".join(code for name, code in groups.items() if found[name]) + "s" * bool(
            found["second"]
        )
        spans = [found.span(name) for name in groups if found[name]]
        spans += [(found.start("second"), found.start("second") + 2)] * bool(found["second"])
    sizes = [
        3 if text[start:end].isalpha() and code != "a" else end - start
        for code, (start, end) in zip(codes, spans, strict=True)
    ]
    return [(code * size, span) for code, size, span in zip(codes, sizes, spans, strict=True)]


def _date_styles(text: str, order: str | None, padded: dict[str, bool]) -> Iterable[DateStyle]:
    """Yield a date's style in each language that has its names."""
    fields = sorted(_date_fields(text, order), key=lambda field: field[1])
    found, zone = re.match(DATE, text.lower()), None
    ending = text[fields[-1][1][1] :] if fields else ""
    if found and found["east"]:
        zone = f"{found['east']}{int(found['zone_hours']):02}:{found['zone_minutes'] or '00'}"
        ending = text[fields[-1][1][1] : found.start("east")] + "{zone}"
    ending = re.sub(r"^\.[0-9]+", ".{fff}", ending)
    for spoken in ("en", "es") if fields else ():
        pattern, end = "", 0
        for code, (start, stop) in fields:
            word, gap = text[start:stop], text[end:start]
            if word.isalpha():
                code = _name_code(code, word, spoken)
            elif code[0] in padded:
                code = code[0] * (1 + padded[code[0]])
            pattern += re.sub("^(st|nd|rd|th)", "{th}", gap) + f"{{{code}}}"
            end = stop
        yield DateStyle(pattern + ending, spoken, zone)


def _name_code(code: str, word: str, spoken: str) -> str:
    if code != "a":
        names = names_of("months" if code[0] == "m" else "days", True, spoken).values()
        is_long = without_accents(word).lower() in (without_accents(n).lower() for n in names)
        code += code[0] * is_long
    return code.upper() if word.isupper() else code if word.islower() else code.title()
