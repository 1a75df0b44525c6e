"""A file that is being read: its text, the limits on its size, and the reporting of damage."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse
from pathlib import Path

from vecinos.errors import Answer, VecinosError
from vecinos.io.readers.options import ReadOptions
from vecinos.phrase import N_

# A file beyond these sizes is refused before it can use up the memory.
MAX_COLUMNS = 50_000
MAX_LINE_LENGTH = 16 << 20
# A file may unpack to this many bytes, or to this many times its size if that is more.
UNPACKED_BYTES = 256 << 20
UNPACKED_RATIO = 100

_BLOCK_SIZE = 1 << 16
_FITS_ANY_BYTES = "latin-1"
_WHICH_ENCODING = N_("What is the file's encoding?")
# Each of these reads any bytes, so only the user can tell which is right.
_OTHER_ENCODINGS = [
    Answer(N_("Western European (Latin-1)"), {"encoding": "latin-1"}),
    Answer(N_("Western European (MS-DOS)"), {"encoding": "cp850"}),
    Answer(N_("Western European (Mac)"), {"encoding": "mac-roman"}),
]
_WINDOWS = Answer(N_("Western European (Windows)"), {"encoding": "cp1252"})
ReadLines = Callable[[int], str]


@dataclass(frozen=True)
class TableFile:
    """A file to be read, with the column names expected in it, which help to find its header."""

    path: Path
    label: str  # how messages refer to the file
    options: ReadOptions
    asked: Collection[str]  # the names that the user's options mention
    trained: Collection[str]  # the names of the model's columns, if there is a model

    @cached_property
    def encoding(self) -> str:
        if self.options.encoding:
            return self.options.encoding
        with self.path.open("rb") as stream:
            start = stream.read(_BLOCK_SIZE)
        # This knows the byte-order marks, and the zeros of UTF-16 that has none.
        found: str = json.detect_encoding(start)
        if found == "utf-8" and (line := _first_line_beyond_ascii(self.path)):
            from bs4 import UnicodeDammit

            # This takes the first encoding that fits, where statistics would misread short tables.
            # It sees one line, so a file that goes on in another encoding is refused on reading.
            in_order = [found, "cp1252", _FITS_ANY_BYTES]
            found = str(UnicodeDammit(line, in_order).original_encoding)
        if found != _FITS_ANY_BYTES and 4 * start.decode(found, "ignore").count("\0") <= len(start):
            return found
        raise VecinosError(
            "{label} is not text in UTF-8, UTF-16 or Windows-1252; if it is a table, name its "
            "encoding, as in {option}",
            label=self.label,
            option=_OTHER_ENCODINGS[0].spelled(),
            question=_WHICH_ENCODING,
            answers=_OTHER_ENCODINGS,
        )

    @property
    def most_unpacked(self) -> int:
        """How many bytes this file may unpack to."""
        return max(UNPACKED_BYTES, UNPACKED_RATIO * self.path.stat().st_size)

    def check_unpacked(self, size: int) -> None:
        if size > (most := self.most_unpacked):
            raise VecinosError(
                "{label} unpacks to more than {most:,} MB, the limit for a file of its size; if "
                "you trust it, unpack it or save it as CSV first",
                label=self.label,
                most=most >> 20,
            )

    @contextmanager
    def open_text(self, skip: int = 0) -> Iterator[ReadLines]:
        """Open the file after its first `skip` lines, and yield a function that reads whole lines.

        `read(size)` returns `size` characters and the rest of their last line.
        """

        def read(size: int) -> str:
            start, rest = stream.read(size), stream.readline(MAX_LINE_LENGTH)
            if len(start) - start.rfind("\n") + len(rest) > MAX_LINE_LENGTH:
                raise VecinosError(
                    "{label} has a line beyond the limit of {max_line_length:,} characters",
                    label=self.label,
                    max_line_length=MAX_LINE_LENGTH,
                )
            text = start + rest
            return text + "\n" if text and text[-1] != "\n" else text

        try:
            with self.path.open(encoding=self.encoding) as stream:
                if stream.read(1) != "\ufeff":
                    stream.seek(0)
                while skip and read(0):
                    skip -= 1
                yield read
        except UnicodeError as error:
            cause = str(error)
            if isinstance(error, UnicodeDecodeError):
                before = error.object[max(error.start - 30, 0) : error.start]
                cause = N_(
                    "it has the byte {byte} after {text!r}",
                    byte=hex(error.object[error.start]),
                    text=before.decode(self.encoding, "ignore"),
                )
            # Latin-1 would lose the euro signs of a file from Windows.
            answers = [_WINDOWS] * (self.encoding != "cp1252") + _OTHER_ENCODINGS
            raise VecinosError(
                "{label} is not all {encoding} text ({cause}); save it as UTF-8, or name its "
                "encoding, as in {option}",
                label=self.label,
                encoding=self.encoding,
                cause=cause,
                option=answers[0].spelled(),
                question=_WHICH_ENCODING,
                answers=answers,
            ) from error


def _first_line_beyond_ascii(path: Path) -> bytes:
    """Return the first line that can tell encodings apart, without holding the file in memory."""
    with path.open("rb") as stream:
        blocks = iter(lambda: stream.read(_BLOCK_SIZE) + stream.readline(MAX_LINE_LENGTH), b"")
        block = next(filterfalse(bytes.isascii, blocks), b"")
    return next(filterfalse(bytes.isascii, block.splitlines()), b"")


def check_width(label: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise VecinosError(
            "{label} has {columns:,} columns; the limit is {max_columns:,}",
            label=label,
            columns=columns,
            max_columns=MAX_COLUMNS,
        )


@contextmanager
def refusing_damage(label: str, *errors: type[BaseException], or_else: str = "") -> Iterator[None]:
    """Report a library's `errors` as a damaged file. `or_else` names another possible cause."""
    try:
        yield
    except (VecinosError, MemoryError):
        raise
    except errors as error:
        cause = str(error).partition("\n")[0][:200]
        if or_else:
            raise VecinosError(
                "{label} is damaged or cut short, {or_else}: {cause}",
                label=label,
                or_else=or_else,
                cause=cause,
            ) from error
        raise VecinosError(
            "{label} is damaged or cut short: {cause}", label=label, cause=cause
        ) from error
