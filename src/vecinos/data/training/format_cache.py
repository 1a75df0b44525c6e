"""Recognising a frame that `read_table` gave, so that its model can keep the file's format.

A frame cannot carry its format through `drop`, a split or `to_pandas`. So each of the latest reads
leaves a hash of its cells here, and a frame is recognised if its rows are among those of a read.
No cell is kept, and the hashes are salted anew in each process.
"""

import secrets
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from vecinos.data.sampling import evenly
from vecinos.data.schema import FileFormat
from vecinos.data.tables.cells import Cells
from vecinos.data.tables.frames import as_frame

if TYPE_CHECKING:
    import polars as pl

_MOST_READS = 32
_MOST_HASHES = 2**23  # Older reads are forgotten once all together have more hashes than this.
_FEWEST_COLUMNS, _MOST_COLUMNS = 6, 256  # A long table has fewer of its columns hashed.
_MOST_TRIES = 4
_ROWS_COMPARED = 32
_SALT = secrets.randbits(63)
_SCRAMBLER, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)

Hashes = dict[str, np.ndarray]  # For some columns, the hash of each cell.


class _Read(NamedTuple):
    file_format: FileFormat
    names: frozenset[str]
    hashes: Hashes


_reads: list[_Read] = []  # The latest comes first.
_lock = threading.Lock()


def remember_format(file_format: FileFormat, table: "pl.DataFrame") -> None:
    """Keep a file's format, with the hashes by which frames of its cells are recognised."""
    import polars as pl

    names = [name for name, dtype in table.schema.items() if not dtype.is_nested()]
    n_hashed = np.clip(_MOST_HASHES // 2 // max(len(table), 1), _FEWEST_COLUMNS, _MOST_COLUMNS)
    # The last column is always among them, since it is often the target.
    chosen = [names[-1 - at] for at in evenly(len(names), n_hashed)]
    hashes = {}
    described = [*file_format.percents, *(one.name for one in file_format.written if one.symbol)]
    for name in dict.fromkeys([*chosen, *(name for name in described if name in names)]):
        if (column := table[name]).dtype in (pl.String, pl.Categorical, pl.Enum):
            hashes[name] = _hashed_text(column.cast(pl.String).fill_null(""))
        elif column.dtype in (pl.Int64, pl.Float64):
            hashes[name] = _hashed_numbers(column.to_numpy())
        else:
            hashes |= _hashes_of([as_frame(table[[name]]).cells(0)], np.arange(len(table)))
    with _lock:
        reads = [_Read(file_format, frozenset(table.columns), hashes), *_reads][:_MOST_READS]
        sizes = np.cumsum([sum(map(len, read.hashes.values())) for read in reads])
        _reads[:] = reads[: max(1, int((sizes <= _MOST_HASHES).sum()))]


def remembered_format(columns: Sequence[Cells]) -> FileFormat | None:
    """Return the format of the latest read that these columns, the target included, came from."""
    by_name = {cells.name: cells for cells in columns}
    sample, hashes = evenly(len(columns[0].data), _ROWS_COMPARED), Hashes()
    for file_format, names, in_file in _reads.copy():
        if 2 * len(names & by_name.keys()) < len(by_name):
            continue
        compared = [name for name in in_file if name in by_name]
        hashes |= _hashes_of([by_name[name] for name in compared if name not in hashes], sample)
        unchanged = _unchanged_columns({name: hashes[name] for name in compared}, in_file)
        # The file's reader left its missing markers blank, so its frames cannot hold one.
        held = (marker in (c.levels or ()) for marker in file_format.missing for c in columns)
        if unchanged and not any(held):
            # A column that was rescaled since, as from 80 to 0.8, no longer has its unit.
            percents = [n for n in file_format.percents if n in unchanged or n not in by_name]
            written = [one for one in file_format.written if one.name in unchanged]
            styles = tuple(pair for pair in file_format.styles if pair[0] in unchanged)
            kept = replace(file_format, percents=tuple(percents), written=tuple(written))
            return replace(kept, styles=styles)
    return None


def _unchanged_columns(rows: Hashes, in_file: Hashes) -> list[str]:
    """List the columns in which some rows are rows of a file, unless chance could explain that."""
    # The user may have changed some columns. Those with the most values are the hardest to match
    # by chance, and rule out most of the file's rows at once, so they are tried first.
    names = sorted(rows, key=lambda name: -len(set(rows[name].tolist())))
    # A changed column can match by itself, as when a blank took another row's value. No other
    # column then matches beside it, so the search is repeated without it.
    tries = (_matching(names[first:], rows, in_file) for first in range(len(names))[:_MOST_TRIES])
    return next(filter(None, tries), [])


def _matching(names: list[str], rows: Hashes, in_file: Hashes) -> list[str]:
    """Take each of the columns in turn, if the rows are still rows of the file with it added."""
    same = []
    candidates = np.arange(len(in_file[names[0]]))  # The file's rows that match in `same`.
    keys, file_keys = (np.zeros(len(one[names[0]]), np.uint64) for one in (rows, in_file))
    for name in names:
        wanted, own = _extended(keys, rows[name]), _extended(file_keys, in_file[name][candidates])
        # The first row alone clears nearly every column that was changed.
        if wanted[0] in own and _is_among(wanted, own[equal := _is_among(own, wanted)]).all():
            same.append(name)
            keys, file_keys, candidates = wanted, own[equal], candidates[equal]
    if len(same) == len(rows):
        return same
    # The columns that are left must all but single out the file's rows, and must stop matching when
    # their cells are dealt into other rows.
    if len(same) < 2 or len(candidates) > 4 * len(wanted):
        return []
    mixed = reduce(_extended, (np.roll(rows[name], at) for at, name in enumerate(same)))
    whole = reduce(_extended, (in_file[name] for name in same))
    return same if np.isin(mixed, whole[_is_among(whole, mixed)]).mean() <= 0.75 else []


def _extended(keys: np.ndarray, hashes: np.ndarray) -> np.ndarray:
    """Combine the rows' keys so far with their hashes in one more column."""
    return keys * _SCRAMBLER + hashes


def _is_among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Do what `np.isin` does, at a far lower fixed cost. `others` must not be empty."""
    others = np.sort(others)
    return others.take(others.searchsorted(keys), mode="clip") == keys


def _hashes_of(columns: Sequence[Cells], rows: np.ndarray) -> Hashes:
    """Hash the cells of some rows, by column. Each call to polars is slow, so there is only one."""
    import polars as pl

    hashes = {c.name: _hashed_numbers(c.data[rows]) for c in columns if c.levels is None}
    if texts := [cells for cells in columns if cells.levels is not None]:
        labels = [
            str(cells.coded[1][code]) if code >= 0 else ""
            for cells in texts
            for code in cells.data[rows].tolist()
        ]
        by_column = _hashed_text(pl.Series(labels, dtype=pl.String)).reshape(len(texts), -1)
        hashes |= zip((cells.name for cells in texts), by_column, strict=True)
    return hashes


def _hashed_text(labels: "pl.Series") -> np.ndarray:
    return labels.hash(_SALT).to_numpy().astype(np.uint32)


def _hashed_numbers(numbers: np.ndarray) -> np.ndarray:
    """Hash each number to 32 bits. All blanks hash alike, and so do 0 and -0."""
    bits = np.fmin(numbers.astype(np.float64) + 0.0, np.inf).view(np.uint64) ^ np.uint64(_SALT)
    return ((bits ^ bits >> _HALF) * _SCRAMBLER >> _HALF).astype(np.uint32)
