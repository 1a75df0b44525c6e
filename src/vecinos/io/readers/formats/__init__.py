"""The file formats: unpacking a file, recognising its format, and calling that format's module."""

import bz2
import gzip
import lzma
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO, NamedTuple

from vecinos.atomic import located
from vecinos.errors import VecinosError, os_reason
from vecinos.io.readers.formats.table_file import TableFile, refusing_damage
from vecinos.io.readers.grid import Grid
from vecinos.io.readers.options import ReadOptions
from vecinos.language import N_


class Format(NamedTuple):
    name: str
    signature: bytes  # a regular expression for the start of the file
    extensions: tuple[str, ...] = ()
    module: str | None = None  # the module whose `read` returns the grid; None if it cannot be read
    extra: str = "all"  # the pip extra that installs the module's library


_PARQUET = Format(N_("a Parquet file"), b"PAR1\x15", (".parquet", ".pq"), "parquet")
_R_START = rb"RD[XA][23]\r?\n|X\n\0\0\0|A\r?\n[23](\r?\n\d{6}){2}\r?\n"
_ARFF_START = rb"(\xef\xbb\xbf)?(\s++|%[^\r\n]*+)*+(?i:@relation)"
_STATA_START = b"<stata_dta>|[h-s][\1\2]\1"
# A file has the first of these formats whose signature it matches.
_FORMATS = (
    Format(N_("an OpenDocument file"), b"PK\3\4.{26}mimetype"),
    Format(N_("a Word document"), b"PK\3\4.*word/(_rels/)?document[.]xml"),
    Format(N_("a binary Excel workbook (.xlsb)"), b"PK\3\4.*workbook[.]bin"),
    Format(N_("a zip archive"), b"PK\3\4(?!.*(xl/|_rels/|docProps/|Content_Types))"),
    Format(
        N_("an Excel workbook"), b"PK\3\4|\xd0\xcf\x11\xe0", (".xlsx", ".xlsm", ".xls"), "excel"
    ),
    _PARQUET,
    Format(N_("an R data file"), _R_START, (".rda", ".rdata", ".rds"), "r_data", "r"),
    Format(N_("an SPSS file"), b"[$]FL[23]", (".sav", ".zsav"), "readstat", "readstat"),
    Format(N_("a Stata file"), _STATA_START, (".dta",), "readstat", "readstat"),
    Format(N_("a Weka ARFF file"), _ARFF_START, (".arff",), "weka"),
    Format(N_("a SAS file"), b"\0{12}\xc2\xea\x81\x60|HEADER RECORD[*]{7}"),
    Format(N_("an SPSS portable file"), b".{0,200}SPSS PORT FILE"),
    Format(N_("a Feather or Arrow file"), b"ARROW1|FEA1"),
    Format(N_("an HDF5 or MATLAB file"), b"\x89HDF|MATLAB .{4}MAT-file"),
    Format(N_("a NumPy array or a pickle"), b"\x93NUMPY|\x80[\2-\5]"),
    Format(N_("an SQLite or Access database"), b"SQLite format 3|\0\1\0\0Standard "),
    Format(N_("a tar, 7z, RAR or zstd archive"), b".{257}ustar[ \0]|7z\xbc|Rar!\x1a|[(]\xb5/\xfd"),
    Format(N_("a PDF document"), b"%PDF-"),
    Format(N_("a picture"), b"\x89PNG|\xff\xd8\xff"),
    Format(N_("a web page or XML"), rb"(\xef\xbb\xbf)?\s*<(?i:!doctype|html|table|\?xml)"),
    Format(N_("JSON"), rb'(\xef\xbb\xbf)?(\[\s*)?\{\s*"|\[\s*[\[\n]'),
    Format(N_("delimited text"), b"", (".csv", ".tsv", ".tab", ".txt"), "delimited"),
)
_BY_EXTENSION = {extension: one for one in _FORMATS for extension in one.extensions}
_COMPRESSIONS: dict[bytes, Callable[[Path], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_DECOMPRESSION_ERRORS = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile)
_COMPRESSED = (".gz", ".bz2", ".xz")


def open_grid(
    path: str, options: ReadOptions, asked: list[str], trained: list[str], cleanup: ExitStack
) -> Grid:
    """Return the table in a file. Any temporary copy of the file lasts until `cleanup` closes."""
    label = N_("standard input") if path == "-" else repr(path)
    name = Path(path.lower())
    extension = name.with_suffix("").suffix if name.suffix in _COMPRESSED else name.suffix
    try:
        file = TableFile(_rereadable(path, cleanup), label, options, asked, trained)
        for signature, opener in _COMPRESSIONS.items():
            if re.match(signature, _first_bytes(file.path)):
                with refusing_damage(label, *_DECOMPRESSION_ERRORS), opener(file.path) as source:
                    file = replace(file, path=_copied(source, cleanup, file.check_unpacked))
        if not (start := _first_bytes(file.path)):
            raise VecinosError("{label} is empty", label=label)
    except OSError as error:
        raise VecinosError(
            "cannot read {label}: {reason}", label=label, reason=os_reason(error)
        ) from error

    found = next(one for one in _FORMATS if re.match(one.signature, start, re.DOTALL))
    if found.module is None:
        remedy = (
            N_("unpack it") if "archive" in found.name else N_("save the table as CSV or Excel")
        )
        raise VecinosError(
            "{label} is {kind}, which vecinos does not read; {remedy}",
            label=label,
            kind=found.name,
            remedy=remedy,
        )
    if _BY_EXTENSION.get(extension, found) != found:
        raise VecinosError(
            "{label} is damaged, or is not what its extension {extension} says: it looks like "
            "{kind}; if so, rename it to end in {ending}",
            label=label,
            extension=extension,
            kind=found.name,
            ending=found.extensions[0],
        )
    try:
        reader = import_module(f"{__name__}.{found.module}")
    except ModuleNotFoundError as error:
        raise VecinosError(
            '{label} is {kind}; to read it, run: pip install "vecinos[{extra}]"',
            label=label,
            kind=found.name,
            extra=found.extra,
        ) from error
    return reader.read(file)


def names_a_table(path: str) -> bool:
    """Return whether the path has the extension of a table, or of a compressed file."""
    return Path(path.lower()).suffix in (*_BY_EXTENSION, *_COMPRESSED)


def is_parquet(file: Path) -> bool:
    """Return whether the extension says Parquet or, as Hive's files have none, the content does."""
    has_extension = file.suffix.lower() in _PARQUET.extensions
    return has_extension or _first_bytes(file).startswith(_PARQUET.signature)


def _first_bytes(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(1 << 16)


def _rereadable(path: str, cleanup: ExitStack) -> Path:
    """Return the file, or a copy of a pipe, since typing the columns takes a first reading."""
    file = located(path)
    if path != "-" and not file.is_fifo():
        if file.exists() and not file.is_file():
            raise VecinosError(
                "cannot read {path!r}: it is a folder or a device, not a file", path=path
            )
        return file
    source = sys.stdin.buffer if path == "-" else cleanup.enter_context(file.open("rb"))
    return _copied(source, cleanup, lambda size: None)


def _copied(source: BinaryIO, cleanup: ExitStack, check_size: Callable[[int], None]) -> Path:
    copy = Path(cleanup.enter_context(TemporaryDirectory(prefix="vecinos-"))) / "table"
    with copy.open("wb") as stream:
        while block := source.read(1 << 20):
            stream.write(block)
            check_size(stream.tell())
    return copy
