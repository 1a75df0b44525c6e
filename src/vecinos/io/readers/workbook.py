"""What calamine does not tell about an .xlsx file: its size, its formulas and its percentages."""

import io
import re
from functools import cache
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from vecinos.errors import VecinosError
from vecinos.io.readers import limits
from vecinos.io.readers.grid import TableFile

_NAMESPACES = (
    "http://schemas.openxmlformats.org/spreadsheetml/2006/main",
    "http://purl.oclc.org/ooxml/spreadsheetml/main",
)


class Markup:
    """What a scan of one sheet's XML found. Rows and columns count from 0."""

    def __init__(self) -> None:
        self.percents: list[tuple[int, int]] = []  # the cells formatted as percentages
        self.formulas: dict[int, list[int]] = {}  # each column's rows with a non-text formula
        self.is_stale = False  # The program that wrote the file left the formulas uncalculated.
        self.height = self.width = self.filled = 0


def inspect_workbook(file: TableFile) -> tuple[io.BytesIO, dict[str, Markup]]:
    """Check the size of a workbook, and return its bytes for calamine and each sheet's markup."""
    content = io.BytesIO(file.path.read_bytes())
    if not content.getvalue().startswith(b"PK"):
        return content, {}  # The old .xls format is not compressed, and its sheets are small.
    archive = ZipFile(content)
    if (size := sum(part.file_size for part in archive.infolist())) > limits.MAX_WORKBOOK_BYTES:
        raise VecinosError(
            f"{file.label} unpacks to {size >> 20:,} MB; the limit for a workbook is "
            f"{limits.MAX_WORKBOOK_BYTES >> 20:,} MB, so save the table as CSV"
        )
    book, links = _tree(archive, "xl/workbook.xml"), _tree(archive, "xl/_rels/workbook.xml.rels")
    parts = {link.get("Id"): "xl/" + link.attrib["Target"].removeprefix("/xl/") for link in links}
    is_stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
    percent_styles, sheets, changed = _percent_styles(archive), {}, {}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        part = next(parts[link] for key, link in sheet.items() if key.endswith("}id"))
        markup = _scan(archive.read(part), percent_styles)
        # calamine loads a full rectangle, so one far cell that holds a space takes gigabytes.
        if markup.height * markup.width > 100_000 + 4 * markup.filled:
            changed[part] = _without_spaces(archive, part)
            markup = _scan(changed[part], percent_styles)
        markup.is_stale, sheets[sheet.attrib["name"]] = is_stale, markup
    if changed:
        with ZipFile(content := io.BytesIO(), "w") as copy:
            for part in archive.namelist():
                copy.writestr(part, changed.get(part) or archive.read(part))
    content.seek(0)
    return content, sheets


def _tree(archive: ZipFile, part: str) -> ElementTree.Element:
    return ElementTree.fromstring(archive.read(part) if part in archive.namelist() else "<none/>")


def _percent_styles(archive: ZipFile) -> set[str]:
    """Return the numbers of the cell styles that show a percentage."""
    styles, formats = _tree(archive, "xl/styles.xml"), {"9", "10"}  # Excel's own 0% and 0.00%
    for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
        # A percent sign that is quoted or escaped is only text.
        if "%" in re.sub(r'"[^"]*"|\\.', "", custom.get("formatCode", "")):
            formats.add(custom.get("numFmtId", ""))
    used = enumerate(styles.iterfind("{*}cellXfs/{*}xf"))
    return {str(number) for number, style in used if style.get("numFmtId") in formats}


def _scan(xml: bytes, percent_styles: set[str]) -> Markup:
    markup, row, column = Markup(), 0, 0
    cell: dict[str, str] = {}
    tags = {f"{space} {tag}": tag for space in _NAMESPACES for tag in ("row", "c", "v", "is", "f")}

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, cell
        tag = tags.get(name)
        if tag == "c":
            cell = attributes
            column = _column_number(cell["r"].rstrip("0123456789")) if "r" in cell else column + 1
        elif tag in ("v", "is"):
            markup.filled += 1
            if row > markup.height or column > markup.width:
                markup.height, markup.width = max(row, markup.height), max(column, markup.width)
            if cell.get("s") in percent_styles:
                markup.percents.append((row - 1, column - 1))
        elif tag == "row":
            row, column = int(attributes.get("r", row + 1)), 0
        elif tag == "f" and cell.get("t") != "str":
            markup.formulas.setdefault(column - 1, []).append(row - 1)

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = start
    parser.Parse(xml, True)
    return markup


def _without_spaces(archive: ZipFile, part: str) -> bytes:
    """Return a sheet's XML, with the cells that hold only spaces made empty."""
    shared = ["".join(text.itertext()) for text in _tree(archive, "xl/sharedStrings.xml")]
    sheet = _tree(archive, part)
    for cell in sheet.iterfind("{*}sheetData/{*}row/{*}c"):
        text = "".join(cell.itertext()).strip()
        if not (shared[int(text)].strip() if text and cell.get("t") == "s" else text):
            cell[:] = []
            cell.attrib.pop("t", None)
    return ElementTree.tostring(sheet)


@cache
def _column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters)))
