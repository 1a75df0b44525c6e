"""What fastexcel does not tell about a workbook: how large it is, and where formulas failed."""

import re
import zipfile
import zlib
from pathlib import Path
from xml.etree import ElementTree

from vecinos.errors import VecinosError
from vecinos.readers import limits

ErrorCells = dict[tuple[int, int], str]

_FILLED_COLUMN = re.compile(rb'c (?:[^>]*? )?r="([A-Z]{1,3})[0-9]+"[^>/]*>')
_FILLED_ROW = re.compile(rb'row (?:[^>]*? )?r="([0-9]+)"[^>/]*>(?:<[^>]*/>)*<(?:\w+:)?c [^>/]*>')
_ERROR = re.compile(
    rb'<c r="([A-Z]{1,3})([0-9]+)"[^>]* t="e"[^>/]*>(?:<f[^>]*/>|<f[^>]*>[^<]*</f>)?<v>([^<]*)<'
)


def inspect_workbook(file: Path, label: str) -> dict[str, ErrorCells]:
    """Refuse a workbook beyond the limits; give each sheet's error cells by (row, column)."""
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
            return {
                name: _inspect_sheet(archive.read(part), f"{label}, sheet {name!r}")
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


def _inspect_sheet(xml: bytes, label: str) -> ErrorCells:
    # A sheet is loaded as a full rectangle, so one far cell could take all the memory.
    width = max(map(_column_number, set(_FILLED_COLUMN.findall(xml))), default=0)
    height = max(map(int, _FILLED_ROW.findall(xml)), default=0)
    if width * height > limits.MAX_SHEET_CELLS:
        raise VecinosError(
            f"{label} spans {height:,} rows by {width:,} columns; the limit is "
            f"{limits.MAX_SHEET_CELLS:,} cells, so delete any stray far cell or save it as CSV"
        )
    return {
        (int(row) - 1, _column_number(letters) - 1): text.decode(errors="replace")
        for letters, row, text in (_ERROR.findall(xml) if b't="e"' in xml else ())
    }


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
