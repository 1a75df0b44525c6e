"""A delimited file's encoding and separator."""

import csv
import re
from collections import Counter
from pathlib import Path

import charset_normalizer

from vecinos.errors import VecinosError
from vecinos.io.readers import limits
from vecinos.io.readers.header import below_any_title, is_blank
from vecinos.io.readers.numbers import marks_that_fit
from vecinos.io.readers.options import option

_SNIFFED_SIZE = 1 << 12
_SEPARATORS = [",", ";", "\t", "|"]


def find_encoding(file: Path, label: str) -> str:
    with file.open("rb") as stream:
        # The file may exceed the memory, and only text beyond ASCII tells encodings apart.
        blocks = iter(lambda: stream.read(1 << 16) + stream.readline(limits.MAX_LINE_LENGTH), b"")
        sample = next((block for block in blocks if not block.isascii()), b"")
    sample += b"\n" * (len(sample) % 2)  # whole units of UTF-16
    # Judging one byte turns off the scoring of odd text, which takes a valid "°C" for mojibake.
    found = charset_normalizer.from_bytes(
        sample,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    if found is None:
        raise VecinosError(
            f"{label} is not text in UTF-8, UTF-16 or Windows-1252; if it is a table, "
            f"name its encoding, as in {option('encoding', 'latin-1')}"
        )
    return found.encoding


def find_separator(lines: list[str]) -> str:
    if lines and re.fullmatch(r'"[^"]*"( "[^"]*")+\s*', lines[0]):
        return " "  # R's write.table
    split = {
        mark: [row for row in csv.reader(lines, delimiter=mark) if not is_blank(row)]
        for mark in _SEPARATORS
        if any(mark in line for line in lines)
    }
    # The last row is not counted, since the sample may end inside it.
    fitting = [mark for mark, rows in split.items() if _all_split(rows[:-1] or rows)]
    # Commas stand in names and numbers far more often than the other marks do.
    if len(fitting) == 2 and fitting[0] == "," and len(set(map(len, split[fitting[1]]))) == 1:
        del fitting[0]
    # Loading the sniffer takes longer than reading most files, and they leave it no choice.
    separator = fitting[0] if len(fitting) == 1 else _sniff(lines) if split else ""
    if rows := split.get(separator):
        several = [separator.join(row).strip() for row in rows if len(row) > 1]
        titled = len(several) > 1 and usual_width(rows) > 1
        if len(rows[0]) > 1 or (titled and not all(map(marks_that_fit, several))):
            return separator
    if in_header := [mark for mark, rows in split.items() if _all_split(rows[:1])]:
        return in_header[0]
    # One column. A bare comma in it was written by a program that separates with semicolons.
    return ";" if any(len(row) > 1 for row in split.get(",", ())) else ","


def _all_split(rows: list[list[str]]) -> bool:
    return bool(rows) and all(len(row) > 1 for row in rows)


def _sniff(lines: list[str]) -> str:
    import clevercsv

    sample: list[str] = []
    for line in filter(str.strip, lines):
        sample.append(line[:_SNIFFED_SIZE].rstrip("\r\n").replace("\0", ""))
        if len(sample) > 9 and sum(map(len, sample)) > _SNIFFED_SIZE:
            break
    dialect = clevercsv.Sniffer().sniff("\n".join(sample), delimiters=_SEPARATORS)
    return (dialect and dialect.delimiter) or ""


def has_space_before_quotes(lines: list[str], separator: str) -> bool:
    """Whether fields are written `a, "b"`, as opposed to a cell that quotes someone."""
    gap = re.escape(separator)
    return any(re.search(f'{gap} +"[^"{gap}][^"]*" *({gap}|\\s*$)', line) for line in lines)


def usual_width(rows: list[list[str]]) -> int:
    """The commonest number of fields towards the end of a sample, where no title is."""
    widths = Counter(map(len, rows[below_any_title(len(rows)) :]))
    return widths.most_common(1)[0][0]
