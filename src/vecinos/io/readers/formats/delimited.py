"""CSV and its relatives: finding the separator, and parsing the lines into cells, in blocks."""

import codecs
import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from statistics import mode

import polars as pl

from vecinos.data.tables.dates import parse_dates
from vecinos.data.tables.numbers import amounts_in
from vecinos.errors import VecinosError, option_name
from vecinos.io.readers.formats.header import (
    SAMPLE_ROWS,
    count_notes,
    find_table,
    is_blank,
    later_rows,
)
from vecinos.io.readers.formats.table_file import MAX_LINE_LENGTH, ReadLines, TableFile, check_width
from vecinos.io.readers.grid import LAST_ROWS, Chunk, Grid, keys
from vecinos.io.readers.options import SEPARATORS
from vecinos.io.readers.spellings import marks_that_fit
from vecinos.language import N_, Nn_
from vecinos.notices import Notice, record

BLOCK_SIZE = 4 << 20
_SAMPLE_SIZE = 1 << 16
_QUOTED = '"(?:[^"]++|"")*+"'
_SINGLE_QUOTED = re.compile(r"(?<![^,;|\t\n]) *'((?:[^'\\\n]|\\.|'')*+)' *(?=[,;|\t\n])")
_BARE_NAN = re.compile(r"(?<![^,;|\t\n]) *nan(?=[,;|\t\n])")
# This field is added to the end of each line to detect short rows, which polars silently pads.
_END = "\x1e"


class DelimitedGrid(Grid):
    separator: str
    typed_by_hand = True

    def __init__(self, file: TableFile) -> None:
        self._file, self.label = file, file.label
        with file.path.open("rb") as stream:
            is_utf8 = codecs.lookup(file.encoding).name in ("utf-8", "ascii")
            self.needs_bom = not is_utf8 or stream.read(3) == codecs.BOM_UTF8
        with file.open_text() as read:
            # Excel takes a first line such as `sep=;` to name the separator.
            declared = re.fullmatch(r'"?sep=([\t -~])"?[,;\s]*', read(0), re.IGNORECASE)
        top = max(file.options.skip_rows or 0, 1 if declared else 0)
        with file.open_text(top) as read:
            sample = read(_SAMPLE_SIZE)
            sample += "".join(read(0) for _ in range(10 - sample.count("\n")))
            self._has_single_quotes = _has_single_quotes(sample)
            plain = _double_quoted(sample) if self._has_single_quotes else sample
            given = SEPARATORS.get(file.options.sep or "") or (declared and declared[1])
            self.separator = given or _find_separator(plain, file.trained)
            self._find_table(self._normalised(sample, read, top), top)

    def _find_table(self, sample: str, top: int) -> None:
        sample = "".join(re.findall(f'(?:[^"\n]++|{_QUOTED})*+\n', sample)[:SAMPLE_ROWS])
        records = re.sub(_QUOTED, "", sample).split("\n")
        width = 1 + max(record.count(self.separator) for record in records)
        check_width(self.label, width)
        parsed = self._parse(sample, width, top)
        lines = parsed["line"]
        rows = [list(row[: row.index(_END)]) for row in parsed.drop("line").fill_null("").rows()]
        at, self.has_header = find_table(
            self._file, rows, lambda at: N_("line {line}", line=lines[at])
        )
        self.header = rows[at] if self.has_header else [""] * len(rows[at])
        self.first_line = lines[at]

        body = [row for row in rows[at + 1 :] if not is_blank(row)]
        width = mode(map(len, body or [self.header]))
        if self.has_header and is_blank(self.header[width:]):
            del self.header[width:]  # Only the header has a trailing separator.
        if self.has_header and width == len(self.header) + 1:
            quoted = records[at + 1].startswith(self.separator)
            if not quoted and is_blank([row[-1] for row in body if len(row) == width]):
                self.header.append("")  # Every row but the header has a trailing separator.
            elif _are_row_names([row[0] for row in body], quoted):
                self.header.insert(0, "")
                record(Notice("r_row_names", "read_as", details={"file": self.label}))

    def _normalised(self, block: str, read: ReadLines, above: int) -> str:
        """Rewrite a block of lines, which has `above` lines before it, so that polars can parse it.

        More is read if the block ends inside a quoted cell. Spaces around quotes are dropped, and a
        cell with a bare quote, such as an inch mark, is quoted. If spaces are the separator, each
        run of them becomes one.
        """
        if self._has_single_quotes:
            block = _double_quoted(block)
        edge = re.escape(self.separator) + ("\t\n" if self.separator == " " else "\n")
        up_to_odd_cell = re.compile(
            f'((?:[^"]*[{edge}]|{_QUOTED}[{edge}])*+)(?: *({_QUOTED}) *(?=[{edge}])|([^{edge}]*))'
        )
        parts, at = [], 0
        while '"' in block and at < len(block) and (found := up_to_odd_cell.match(block, at)):
            regular, padded, bare = found.groups("")
            if not (bare.startswith('"') and bare.count('"') % 2):
                parts += [regular, padded or (bare and '"' + bare.replace('"', '""') + '"')]
                at = found.end()
                continue
            parts.append(regular)
            at = found.start(3)
            may_close = len(block) - at < MAX_LINE_LENGTH
            if not (may_close and (more := read(len(block) - at))):
                line = above + 1 + block.count("\n", 0, at)
                raise VecinosError(
                    "{label}, line {line}: a quoted cell is not closed properly; "
                    'end it with a quote, and double any quote inside it ("")',
                    label=self.label,
                    line=line,
                )
            block += more
        block = "".join(parts) or block
        if self.separator != " ":
            return block
        pieces = block.split('"')
        lines = '"'.join(pieces[::2]).split("\n")
        pieces[::2] = "\n".join(" ".join(line.split()) for line in lines).split('"')
        return '"'.join(pieces)

    def _parse(self, block: str, width: int, above: int) -> pl.DataFrame:
        """Return the records, with a column "line". A complete one has `_END` after its cells."""
        end = f"{self.separator}{_END}\n"
        names = self.separator.join(keys(width + 1)) + "\n"
        data = names.encode() + block.encode().replace(b"\n", end.encode())
        cells = pl.read_csv(
            data, separator=self.separator, infer_schema=False, truncate_ragged_lines=True
        )
        line = pl.int_range(pl.len()) + above + 1
        if '"' in block and '""' in block:  # The first test is much quicker than the second.
            cells = cells.select(pl.when(pl.all() != "").then(pl.all()))
        if '"' in block and cells.height < block.count("\n"):  # A quoted cell has a line break.
            cells = cells.select(pl.all().str.replace_all(end, "\n", literal=True))
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            line += breaks.cum_sum() - breaks
        return cells.with_columns(line=line)

    def _blocks(self) -> Iterator[pl.DataFrame]:
        """Yield the records that are not blank, in blocks.

        Each block is held back until the next is read, so that notes below the table can be cut.
        """
        width, above, self.empty_rows = len(self.header), self.first_line - 1, 0
        pending = pl.DataFrame()
        with self._file.open_text(above) as read:
            while block := self._normalised(read(BLOCK_SIZE), read, above):
                records = self._parse(block, width, above)
                lines = block.count("\n") if '"' in block else records.height
                records = records[int(self.has_header and above < self.first_line) :]
                above += lines
                is_empty = _are_empty(records.drop("line"))
                # A line of bare separators counts as a skipped row. An empty line counts as one
                # only in a table of one column.
                self.empty_rows += int((is_empty & (records[str(width)] == _END)).sum())
                records = records.filter(~is_empty) if is_empty.any() else records
                if pending.height and records.height > LAST_ROWS:
                    yield self._checked(pending)
                    pending = pending.clear()
                pending = pl.concat([pending, records]) if pending.height else records
        if pending.height and not self._file.options.as_is:
            last = pending.drop("line").tail(LAST_ROWS + 1).rows()
            rows = [[cell if cell and cell != _END else "" for cell in row] for row in last]
            pending = pending.head(pending.height - count_notes(self.label, rows))
        if pending.height:
            yield self._checked(pending)

    def _checked(self, records: pl.DataFrame) -> pl.DataFrame:
        """Return the records, after refusing any that has too many or too few fields."""
        width = len(self.header)
        if (ragged := records[str(width)].ne_missing(_END)).any():
            *cells, line = records.filter(ragged).row(0)
            fault, remedy = (
                N_("too many fields"),
                N_("put quotes around any cell that holds {separator!r}", separator=self.separator),
            )
            if _END in cells:
                fault, remedy = N_("too few fields"), N_("complete the row or delete it")
            if cells[1] == _END and self.separator in cells[0]:
                remedy = N_("the whole line is one quoted cell, so take away its outer quotes")
            raise VecinosError(
                Nn_(
                    "{label}, line {line}: {fault}, where line {first_line} has {n:,} field; "
                    "{remedy}, or pass {skip_rows} if the table starts further down, or {sep} if "
                    "it has another separator",
                    "{label}, line {line}: {fault}, where line {first_line} has {n:,} fields; "
                    "{remedy}, or pass {skip_rows} if the table starts further down, or {sep} if "
                    "it has another separator",
                    width,
                    label=self.label,
                    line=line,
                    fault=fault,
                    first_line=self.first_line,
                    remedy=remedy,
                    skip_rows=option_name("skip_rows"),
                    sep=option_name("sep"),
                )
            )
        return records

    def chunks(self) -> Iterator[Chunk]:
        first_row = 0
        for records in self._blocks():
            yield Chunk(records[:, : len(self.header)], first_row)
            first_row += records.height

    def place(self, row: int) -> str:
        for records in self._blocks():
            if row < records.height:
                break
            row -= records.height
        return N_("line {line}", line=records["line"][row])


read = DelimitedGrid


def _has_single_quotes(sample: str) -> bool:
    """Return whether cells are in single quotes, as Weka writes them, and never in double ones."""
    if "'" not in sample:
        return False
    filled = list(filter(str.strip, sample.splitlines(keepends=True)))[:SAMPLE_ROWS]
    lines = later_rows(filled)
    n_quoted = sum(bool(_SINGLE_QUOTED.search(line)) for line in lines)
    if 2 * n_quoted <= len(lines) or '"' in _SINGLE_QUOTED.sub("", sample):
        return False
    # Two apostrophes, as in `'Tis,Jones'`, may only seem to enclose a cell.
    respelled = (re.sub(_QUOTED, "", _double_quoted(line)) for line in filled)
    n_fields = [len(re.findall("[,;|\t]", line)) for line in respelled]
    return mode(later_rows(n_fields)) >= n_fields[0]


def _double_quoted(block: str) -> str:
    """Respell single quotes as double ones. Among quoted text, a bare `nan` is a blank."""

    def respelled(found: re.Match[str]) -> str:
        text = re.sub(r"\\(['\\])|'(')", r"\1\2", found[1])
        return '"' + text.replace('"', '""') + '"'

    return _SINGLE_QUOTED.sub(respelled, _BARE_NAN.sub("", block))


def _are_empty(cells: pl.DataFrame) -> pl.Series:
    """Return which rows hold only spaces. It stops early, in most files after one column."""
    empty = pl.repeat(True, cells.height, eager=True)
    for column in cells:
        empty &= column.str.strip_chars().fill_null("").is_in(["", _END])
        if not empty.any():
            break
    return empty


def _are_row_names(cells: list[str], quoted: bool) -> bool:
    """Return whether these could be R's row names: quoted and distinct, or rising row numbers."""
    if quoted:
        return len(set(cells)) == len(cells)
    numbered = len(cells) > 2 and all(cell.isdecimal() for cell in cells)
    return numbered and all(int(one) < int(other) for one, other in pairwise(cells))


def _find_separator(sample: str, trained_names: Collection[str]) -> str:
    """Return the separator of a sample of lines. A space stands for any run of spaces and tabs."""
    unquoted = re.sub(rf"(?<![^,;|\s]){_QUOTED}", '""', sample)
    lines = list(filter(str.strip, unquoted.split("\n")))[:SAMPLE_ROWS] or [""]
    # Of marks that fit equally well the first wins, so a decimal comma loses to a semicolon.
    marks = [mark for mark in "\t;|," if any(mark in line for line in lines)]
    mark = max(marks, key=lambda mark: _count_table_lines(mark, lines), default="")
    if mark and _is_separator(mark, lines):
        return mark
    if lines[0].strip() not in trained_names and _are_space_separated(lines):
        return " "
    # The table has one column. If that holds an unquoted comma, the program that wrote it must
    # separate with semicolons.
    return ";" if "," in marks else ","


def _count_table_lines(mark: str, lines: list[str]) -> int:
    """Count the lines that a mark would split into as many fields as it does the table's rows."""
    counts = [line.count(mark) for line in lines]
    usual = mode(later_rows(counts))
    return counts.count(usual) if usual else 0


def _is_separator(mark: str, lines: list[str]) -> bool:
    """Return whether a mark stands between fields, and is neither a decimal comma nor padding."""
    later = later_rows(lines)
    if mark == "\t" and len({len(line.split()) for line in lines}) == 1:
        is_uneven = len({line.count(mark) for line in lines[1:]}) > 1
        if is_uneven or all(re.search(r"\d  +[-\d]", line) for line in later):
            return False
    words = (word for line in lines for word in line.split() if "," in word)
    if mark == "," and all(marks_that_fit(word) and word[-1] != "," for word in words):
        return mark in lines[0] and len(lines[0].split()) == 1
    return mark in lines[0] or 2 * sum(mark in line for line in later) > max(len(later), 2)


def _are_space_separated(lines: list[str]) -> bool:
    """Return whether the words of a line are fields, and not one name, sentence, number or date."""
    later = [line.strip() for line in later_rows(lines)]
    counts = [len(line.split()) for line in later]
    width, first = mode(counts), len(lines[0].split())
    if min(width, first) < 2 or counts.count(width) < 0.75 * len(counts):
        return False
    if first != width and marks_that_fit(later[-1]):
        return False
    have_units = all(amount and amount.affixes.unit for amount in amounts_in(later))
    if have_units or parse_dates(pl.Series(later))["dmy"].count():
        return False
    has_values = any(word == '""' or marks_that_fit(word) for word in later[-1].split())
    return has_values or "  " in later[-1] or first == width > 2
