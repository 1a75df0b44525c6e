"""A file that is being read: its text, the limits on its size, and the reporting of damage."""

import json
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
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

_FITS_ANY_BYTES = "latin-1"
_WHICH_ENCODING = N_("What is the file's encoding?")
# Each of these reads any bytes, so only the user can tell which is right.
_OTHER_ENCODINGS = [
    Answer(N_("Western European (Latin-1)"), {"encoding": "latin-1"}),
    Answer(N_("Western European (MS-DOS)"), {"encoding": "cp850"}),
    Answer(N_("Western European (Mac)"), {"encoding": "mac-roman"}),
]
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
            # Plain ASCII does not tell encodings apart, so find the first block that holds anything
            # else. The file is read in blocks, since it may not fit in memory.
            blocks = iter(lambda: stream.read(1 << 16) + stream.readline(MAX_LINE_LENGTH), b"")
            sample = next((b for b in blocks if not b.isascii() or 4 * b.count(0) > len(b)), b"")
        if not sample:
            return "utf-8"
        from bs4 import UnicodeDammit

        # This takes the first encoding that fits. Detectors that go by statistics misread short
        # tables, but for chardet 7, beside which the `requests` of Google Colab warns.
        sample += bytes(len(sample) % 2)  # A line of UTF-16 ends one byte after its line feed.
        in_order = [json.detect_encoding(sample), "cp1252", _FITS_ANY_BYTES]
        read = UnicodeDammit(sample, user_encodings=in_order)
        is_text = 4 * str(read.unicode_markup).count("\0") <= len(sample)
        if is_text and (found := read.original_encoding) and found != _FITS_ANY_BYTES:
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
                cause = N_("it has the byte {byte}", byte=hex(error.object[error.start]))
            raise VecinosError(
                "{label} is not all {encoding} text ({cause}); save it as UTF-8, or name its "
                "encoding, as in {option}",
                label=self.label,
                encoding=self.encoding,
                cause=cause,
                option=_OTHER_ENCODINGS[0].spelled(),
                question=_WHICH_ENCODING,
                answers=_OTHER_ENCODINGS,
            ) from error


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
