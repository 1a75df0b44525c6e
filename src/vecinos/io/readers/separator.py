"""What separates the fields of a text file: a mark, runs of spaces, or nothing."""

import re
from collections.abc import Collection
from statistics import mode

import polars as pl

from vecinos.io.readers.dates import parse_dates
from vecinos.io.readers.header import SAMPLE_ROWS, later_rows
from vecinos.io.readers.numbers import marks_that_fit

QUOTED = '"(?:[^"]++|"")*+"'
_SNIFFED_SIZE = 1 << 12


def find_separator(sample: str, trained_names: Collection[str]) -> str:
    """A space stands for any run of spaces and tabs."""
    unquoted = re.sub(rf"(?<![^,;|\s]){QUOTED}", '""', sample)
    lines = list(filter(str.strip, unquoted.split("\n")))[:SAMPLE_ROWS] or [""]
    marks = [mark for mark in ",;\t|" if any(mark in line for line in lines)]
    mark = _sniff(sample, marks) if len(marks) > 1 else "".join(marks)
    if mark and _splits(mark, lines):
        return mark
    if lines[0].strip() not in trained_names and _are_spaced(lines):
        return " "
    # One column. A bare comma in it was written by a program that separates with semicolons.
    return ";" if "," in marks else ","


def _sniff(sample: str, marks: list[str]) -> str:
    import clevercsv

    lines = [line[:_SNIFFED_SIZE] for line in sample.replace("\0", "").split("\n") if line.strip()]
    text = "\n".join(lines[: max(10, sample.count("\n", 0, _SNIFFED_SIZE))])
    dialect = clevercsv.Sniffer().sniff(text, delimiters=marks)
    return (dialect and dialect.delimiter) or marks[0]


def _splits(mark: str, lines: list[str]) -> bool:
    """Whether a mark stands between fields, and is neither a decimal comma nor padding."""
    later = later_rows(lines)
    if mark == "\t" and len({len(line.split()) for line in lines}) == 1:
        is_uneven = len({line.count(mark) for line in lines[1:]}) > 1
        if is_uneven or all(re.search(r"\d  +[-\d]", line) for line in later):
            return False
    words = (word for line in lines for word in line.split() if "," in word)
    if mark == "," and all(marks_that_fit(word) and word[-1] != "," for word in words):
        return mark in lines[0] and len(lines[0].split()) == 1
    return mark in lines[0] or 2 * sum(mark in line for line in later) > max(len(later), 2)


def _are_spaced(lines: list[str]) -> bool:
    """Whether the words of each line are fields, and not one name, sentence, number or date."""
    later = [line.strip() for line in later_rows(lines)]
    counts = [len(line.split()) for line in later]
    width, first = mode(counts), len(lines[0].split())
    if min(width, first) < 2 or counts.count(width) < 0.75 * len(counts):
        return False
    if first != width and marks_that_fit(later[-1]):
        return False
    if parse_dates(pl.Series(later))["dmy"].count():
        return False
    has_values = any(word == '""' or marks_that_fit(word) for word in later[-1].split())
    return has_values or "  " in later[-1] or first == width > 2
