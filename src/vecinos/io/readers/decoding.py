"""From a file's bytes to its lines of text."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vecinos.errors import VecinosError, option
from vecinos.io.readers import limits
from vecinos.io.readers.grid import TableFile

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
Read = Callable[[int], str]


def find_encoding(file: TableFile) -> str:
    if file.options.encoding:
        return file.options.encoding
    with file.path.open("rb") as stream:
        # Plain ASCII does not tell encodings apart, so find the first block that holds anything
        # else. The file is read in blocks, since it may not fit in memory.
        blocks = iter(lambda: stream.read(1 << 16) + stream.readline(limits.MAX_LINE_LENGTH), b"")
        sample = next((b for b in blocks if not b.isascii() or 4 * b.count(0) > len(b)), b"")
    if not sample:
        return "utf-8"
    import chardet

    found = chardet.detect(sample, include_encodings=_ENCODINGS)
    if found["encoding"] is None:
        raise VecinosError(
            f"{file.label} is not text in UTF-8, UTF-16 or Windows-1252; if it is a table, "
            f"name its encoding, as in {option('encoding', 'latin-1')}"
        )
    return found["encoding"]


@contextmanager
def opened_text(file: TableFile, encoding: str, skip: int = 0) -> Iterator[Read]:
    """Open the file after its first `skip` lines, and yield a function that reads whole lines.

    `read(size)` returns `size` characters and the rest of their last line.
    """

    def read(size: int) -> str:
        start, rest = stream.read(size), stream.readline(limits.MAX_LINE_LENGTH)
        if len(start) - start.rfind("\n") + len(rest) > limits.MAX_LINE_LENGTH:
            raise VecinosError(
                f"{file.label} has a line beyond the limit of {limits.MAX_LINE_LENGTH:,} characters"
            )
        text = start + rest
        return text + "\n" if text and text[-1] != "\n" else text

    try:
        with file.path.open(encoding=encoding) as stream:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            while skip and read(0):
                skip -= 1
            yield read
    except UnicodeError as error:
        raise VecinosError(
            f"{file.label} is not all {encoding} text ({error}); save it as UTF-8, "
            f"or name its encoding, as in {option('encoding', 'latin-1')}"
        ) from error
