"""Getting at a file's bytes, and checking that they are what its name says."""

import bz2
import gzip
import lzma
import shutil
import sys
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from vecinos.atomic import located
from vecinos.errors import VecinosError
from vecinos.io.readers import limits
from vecinos.io.readers.grid import Grid
from vecinos.io.readers.options import ReadOptions

TEXT, EXCEL, PARQUET, R_DATA = "text", "an Excel workbook", "a Parquet file", "an R data file"
_EXTENSIONS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".txt"], TEXT),
    **dict.fromkeys([".xlsx", ".xlsm", ".xls"], EXCEL),
    **dict.fromkeys([".parquet", ".pq"], PARQUET),
    **dict.fromkeys([".rda", ".rdata", ".rds"], R_DATA),
}
_SIGNATURES = {
    EXCEL: (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"),
    PARQUET: (b"PAR1\x15",),
    R_DATA: (b"RDX2\n", b"RDX3\n", b"RDA2\n", b"RDA3\n", b"X\n\0\0\0"),
    "a PDF document": (b"%PDF-",),
    "a picture": (b"\x89PNG", b"\xff\xd8\xff"),
    "a web page or XML": (b"<!DOCTYPE", b"<!doctype", b"<html", b"<HTML", b"<?xml"),
    "JSON": (b'{"', b'[{"', b"{\n", b"[\n"),
}
_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_COMPRESSED_EXTENSIONS = (".gz", ".bz2", ".xz")


def open_grid(path: str, options: ReadOptions, cleanup: ExitStack) -> Grid:
    """The table in a file. Temporary copies last until `cleanup` closes."""
    label = "standard input" if path == "-" else repr(path)
    name = Path(path.lower())
    named_compressed = name.suffix in _COMPRESSED_EXTENSIONS
    extension = name.with_suffix("").suffix if named_compressed else name.suffix
    promised = _EXTENSIONS.get(extension)
    try:
        file = _rereadable(path, cleanup)
        start = _first_bytes(file)
        if not start:
            raise VecinosError(f"{label} is empty")
        opener = next((o for magic, o in _COMPRESSIONS.items() if start.startswith(magic)), None)
        if named_compressed and not opener:
            raise VecinosError(f"{label} is not compressed; remove {name.suffix} from its name")
        if opener:
            if not named_compressed and promised not in (None, R_DATA):
                raise VecinosError(f"{label} is compressed (gzip or the like); add .gz to its name")
            file = _unpacked(file, opener, label, cleanup)
            start = _first_bytes(file)
    except OSError as error:
        raise VecinosError(f"cannot read {label}: {error.strerror or error}") from error

    found = next((kind for kind, magic in _SIGNATURES.items() if start.startswith(magic)), TEXT)
    if found not in _EXTENSIONS.values():
        raise VecinosError(f"{label} holds {found}, not a table; save it as CSV, Excel or Parquet")
    if promised not in (None, found):
        right = next(ending for ending, kind in _EXTENSIONS.items() if kind == found)
        raise VecinosError(
            f"{label} is not what its extension {extension} says: it looks like {found}; "
            f"if so, rename it to end in {right}"
        )
    if found == TEXT:
        from vecinos.io.readers.delimited import DelimitedGrid

        return DelimitedGrid(file, label, options)
    if found == EXCEL:
        from vecinos.io.readers.excel import read_sheet

        return read_sheet(file, label, options)
    if found == PARQUET:
        from vecinos.io.readers.parquet import ParquetGrid

        return ParquetGrid(file, label)
    from vecinos.io.readers.r_data import RGrid

    return RGrid(file, label, options)


def names_a_table(path: str) -> bool:
    return Path(path.lower()).suffix in (*_EXTENSIONS, *_COMPRESSED_EXTENSIONS)


def is_parquet(file: Path) -> bool:
    """By its name or, since Hive's files have no extension, by its content."""
    named_so = _EXTENSIONS.get(file.suffix.lower()) == PARQUET
    return named_so or _first_bytes(file).startswith(_SIGNATURES[PARQUET])


def _first_bytes(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(16)


def _temporary(cleanup: ExitStack) -> Path:
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="vecinos-"))) / "table"


def _rereadable(path: str, cleanup: ExitStack) -> Path:
    """The file itself, or a copy of a pipe: typing needs to see all rows before the first."""
    file = located(path)
    if path != "-" and not file.is_fifo():
        if file.exists() and not file.is_file():
            raise VecinosError(f"cannot read {path!r}: it is a folder or a device, not a file")
        return file
    source = sys.stdin.buffer if path == "-" else cleanup.enter_context(file.open("rb"))
    copy = _temporary(cleanup)
    with copy.open("wb") as stream:
        shutil.copyfileobj(source, stream)
    return copy


def _unpacked(file: Path, opener: Callable[[Path], Any], label: str, cleanup: ExitStack) -> Path:
    most = max(limits.UNPACKED_BYTES, limits.UNPACKED_RATIO * file.stat().st_size)
    copy = _temporary(cleanup)
    try:
        with opener(file) as source, copy.open("wb") as stream:
            while block := source.read(1 << 20):
                stream.write(block)
                if stream.tell() > most:
                    raise VecinosError(
                        f"{label} unpacks to more than {most >> 20:,} MB, the limit for a file "
                        "of its size; if you trust it, unpack it first"
                    )
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise VecinosError(f"{label} is damaged or cut short: {error}") from error
    return copy
