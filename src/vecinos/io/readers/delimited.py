"""CSV and its relatives: from lines of text to rows of cells, in blocks."""

import codecs
import re
from collections.abc import Iterator
from itertools import pairwise
from statistics import mode

import polars as pl

from vecinos.errors import VecinosError, counted, option_name
from vecinos.io.readers import limits
from vecinos.io.readers.decoding import Read, find_encoding, opened_text
from vecinos.io.readers.extra_rows import LAST_ROWS, count_notes
from vecinos.io.readers.grid import Chunk, Grid, TableFile, keys
from vecinos.io.readers.header import SAMPLE_ROWS, find_table, is_blank
from vecinos.io.readers.options import SEPARATORS
from vecinos.io.readers.separator import QUOTED, find_separator
from vecinos.language import N_
from vecinos.notices import Notice, record

BLOCK_SIZE = 4 << 20
_SAMPLE_SIZE = 1 << 16
_END = "\x1e"  # a field of our own at the end of each line, since polars pads short rows in silence


class DelimitedGrid(Grid):
    separator: str
    typed_by_hand = True

    def __init__(self, file: TableFile) -> None:
        self._file, self.label, self._encoding = file, file.label, find_encoding(file)
        with file.path.open("rb") as stream:
            is_utf8 = codecs.lookup(self._encoding).name in ("utf-8", "ascii")
            self.needs_bom = not is_utf8 or stream.read(3) == codecs.BOM_UTF8
        with opened_text(file, self._encoding) as read:
            declared = re.fullmatch(r'"?sep=([\t -~])"?[,;\s]*', read(0), re.IGNORECASE)
        top = max(file.options.skip_rows or 0, 1 if declared else 0)
        with opened_text(file, self._encoding, top) as read:
            sample = read(_SAMPLE_SIZE)
            sample += "".join(read(0) for _ in range(10 - sample.count("\n")))
            given = SEPARATORS.get(file.options.sep or "") or (declared and declared[1])
            self.separator = given or find_separator(sample, file.trained)
            self._find_table(self._standard(sample, read, top), top)

    def _find_table(self, sample: str, top: int) -> None:
        sample = "".join(re.findall(f'(?:[^"\n]++|{QUOTED})*+\n', sample)[:SAMPLE_ROWS])
        records = re.sub(QUOTED, "", sample).split("\n")
        width = 1 + max(record.count(self.separator) for record in records)
        limits.check_width(self.label, width)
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
            del self.header[width:]  # a separator ends the header alone
        if self.has_header and width == len(self.header) + 1:
            quoted = records[at + 1].startswith(self.separator)
            if not quoted and is_blank([row[-1] for row in body if len(row) == width]):
                self.header.append("")  # a separator ends every row but the header
            elif _are_row_names([row[0] for row in body], quoted):
                self.header.insert(0, "")
                record(Notice("r_row_names", "read_as", details={"file": self.label}))

    def _standard(self, block: str, read: Read, above: int) -> str:
        """A block as polars needs it: with its last quoted cell complete, no space around quotes,
        a bare inch mark quoted, and one space for each run of those that separate."""
        edge = re.escape(self.separator) + ("\t\n" if self.separator == " " else "\n")
        up_to_odd_cell = re.compile(
            f'((?:[^"]*[{edge}]|{QUOTED}[{edge}])*+)(?: *({QUOTED}) *(?=[{edge}])|([^{edge}]*))'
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
            may_close = len(block) - at < limits.MAX_LINE_LENGTH
            if not (may_close and (more := read(len(block) - at))):
                line = above + 1 + block.count("\n", 0, at)
                raise VecinosError(
                    f"{self.label}, line {line}: a quoted cell is not closed properly; "
                    'end it with a quote, and double any quote inside it ("")'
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
        """Each record with its `line`. A complete one has `_END` after `width` cells."""
        end = f"{self.separator}{_END}\n"
        names = self.separator.join(keys(width + 1)) + "\n"
        data = names.encode() + block.encode().replace(b"\n", end.encode())
        cells = pl.read_csv(
            data, separator=self.separator, infer_schema=False, truncate_ragged_lines=True
        )
        line = pl.int_range(pl.len()) + above + 1
        if '"' in block and '""' in block:  # one character is much quicker to look for
            cells = cells.select(pl.when(pl.all() != "").then(pl.all()))
        if '"' in block and cells.height < block.count("\n"):
            cells = cells.select(pl.all().str.replace_all(end, "\n", literal=True))
            breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
            line += breaks.cum_sum() - breaks
        return cells.with_columns(line=line)

    def _blocks(self) -> Iterator[pl.DataFrame]:
        """The records that hold a cell. The last block has all of the last few."""
        width, above, self.empty_rows = len(self.header), self.first_line - 1, 0
        held = pl.DataFrame()
        with opened_text(self._file, self._encoding, above) as read:
            while block := self._standard(read(BLOCK_SIZE), read, above):
                records = self._parse(block, width, above)
                lines = block.count("\n") if '"' in block else records.height
                records = records[int(self.has_header and above < self.first_line) :]
                above += lines
                is_empty = _are_empty(records.drop("line"))
                # An empty line is no row, unless the table has one column.
                self.empty_rows += int((is_empty & (records[str(width)] == _END)).sum())
                records = records.filter(~is_empty) if is_empty.any() else records
                if held.height and records.height > LAST_ROWS:
                    yield self._complete(held)
                    held = held.clear()
                held = pl.concat([held, records]) if held.height else records
        if held.height and not self._file.options.as_is:
            last = held.drop("line").tail(LAST_ROWS + 1).rows()
            rows = [[cell if cell and cell != _END else "" for cell in row] for row in last]
            held = held.head(held.height - count_notes(self.label, rows))
        if held.height:
            yield self._complete(held)

    def _complete(self, records: pl.DataFrame) -> pl.DataFrame:
        width = len(self.header)
        if (ragged := records[str(width)].ne_missing(_END)).any():
            *cells, line = records.filter(ragged).row(0)
            fault, remedy = "many", f"put quotes around any cell that holds {self.separator!r}"
            if _END in cells:
                fault, remedy = "few", "complete the row or delete it"
            if cells[1] == _END and self.separator in cells[0]:
                remedy = "the whole line is one quoted cell, so take away its outer quotes"
            raise VecinosError(
                f"{self.label}, line {line}: too {fault} fields, where line {self.first_line} has "
                f"{counted(width, 'field')}; {remedy}, or pass {option_name('skip_rows')} if the "
                f"table starts further down, or {option_name('sep')} if it has another separator"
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
        return f"line {records['line'][row]}"


read = DelimitedGrid


def _are_empty(cells: pl.DataFrame) -> pl.Series:
    """Rows of nothing but spaces. One full column settles it, so most files cost one."""
    empty = pl.repeat(True, cells.height, eager=True)
    for column in cells:
        empty &= column.str.strip_chars().fill_null("").is_in(["", _END])
        if not empty.any():
            break
    return empty


def _are_row_names(cells: list[str], quoted: bool) -> bool:
    """R quotes its row names, or else they are row numbers in order."""
    if quoted:
        return len(set(cells)) == len(cells)
    numbered = len(cells) > 2 and all(cell.isdecimal() for cell in cells)
    return numbered and all(int(one) < int(other) for one, other in pairwise(cells))
