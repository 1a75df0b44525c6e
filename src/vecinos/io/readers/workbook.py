"""What fastexcel does not tell about a workbook: its size, failed formulas, and percentages."""

import re
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from vecinos.errors import VecinosError
from vecinos.io.readers import limits

ErrorCells = dict[tuple[int, int], str]


class SheetNotes(NamedTuple):
    errors: ErrorCells  # by (row, column)
    percent_rows: dict[int, list[int]]  # by column
    uncalculated: str | None = None  # the first formula that was saved with no result


_FILLED_COLUMN = re.compile(rb'c (?:[^>]*? )?r="([A-Z]{1,3})[0-9]+"[^>/]*>')
_FILLED_ROW = re.compile(rb'row (?:[^>]*? )?r="([0-9]+)"[^>/]*>(?:<[^>]*/>)*<(?:\w+:)?c [^>/]*>')
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]{1,3}[0-9]+)"(?: s="[0-9]+")?><f[^>]*>[^<]*</f>(?:<v ?/>|<v></v>)?</c>'
)
_ERROR = re.compile(
    rb'<c r="([A-Z]{1,3})([0-9]+)"[^>]* t="e"[^>/]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>([^<]*)<'
)


def inspect_workbook(file: Path, label: str) -> dict[str, SheetNotes]:
    """Refuse a workbook beyond the limits; give the notes on each sheet."""
    with file.open("rb") as stream:
        if stream.read(2) != b"PK":
            return {}  # the old .xls format is not compressed, and its sheets are small
    try:
        with zipfile.ZipFile(file) as archive:
            size = sum(part.file_size for part in archive.infolist())
            if size > limits.MAX_WORKBOOK_BYTES:
                raise VecinosError(
                    f"{label} unpacks to {size >> 20:,} MB; the limit for a workbook is "
                    f"{limits.MAX_WORKBOOK_BYTES >> 20:,} MB, so save the table as CSV"
                )
            if damaged := archive.testzip():
                raise zipfile.BadZipFile(f"bad part {damaged}")
            percent = _percent_styles(archive)
            return {
                name: _inspect_sheet(archive.read(part), percent, f"{label}, sheet {name!r}")
                for name, part in _sheet_parts(archive).items()
            }
    except (
        *(zipfile.BadZipFile, zlib.error, ElementTree.ParseError),
        *(KeyError, EOFError, OSError, RuntimeError),
    ) as error:
        raise VecinosError(f"{label} is damaged, or is not an Excel workbook: {error}") from error


def _sheet_parts(archive: zipfile.ZipFile) -> dict[str, str]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    return {
        sheet.attrib["name"]: "xl/" + targets[link].removeprefix("/xl/")
        for sheet in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        for attribute, link in sheet.attrib.items()
        if attribute.endswith("}id")
    }


def _percent_styles(archive: zipfile.ZipFile) -> set[int]:
    if "xl/styles.xml" not in archive.namelist():
        return set()
    styles = ElementTree.fromstring(archive.read("xl/styles.xml"))
    formats = {"9", "10"}  # built in
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        if "%" in re.sub(r'"[^"]*"|\\.', "", custom.get("formatCode", "")):  # not a quoted one
            formats.add(custom.get("numFmtId", ""))
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {number for number, style in used if style.get("numFmtId") in formats}


def _inspect_sheet(xml: bytes, percent_styles: set[int], label: str) -> SheetNotes:
    # A sheet is loaded as a full rectangle, so one far cell could take all the memory.
    width = max(map(_column_number, set(_FILLED_COLUMN.findall(xml))), default=0)
    height = max(map(int, _FILLED_ROW.findall(xml)), default=0)
    if width * height > limits.MAX_SHEET_CELLS:
        raise VecinosError(
            f"{label} spans {height:,} rows by {width:,} columns; the limit is "
            f"{limits.MAX_SHEET_CELLS:,} cells, so delete any stray far cell or save it as CSV"
        )
    errors = {
        (int(row) - 1, _column_number(letters) - 1): text.decode(errors="replace")
        for letters, row, text in (_ERROR.findall(xml) if b't="e"' in xml else ())
    }
    styles = b"|".join(b"%d" % style for style in percent_styles)
    number = rb'<c r="([A-Z]{1,3})([0-9]+)" s="(?:%b)"(?: t="n")?>' % styles
    percent: dict[int, list[int]] = {}
    for letters, row in re.findall(number, xml) if styles else ():
        percent.setdefault(_column_number(letters) - 1, []).append(int(row) - 1)
    uncalculated = _UNCALCULATED.search(xml) if b"</f>" in xml else None
    return SheetNotes(errors, percent, uncalculated[1].decode() if uncalculated else None)


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
