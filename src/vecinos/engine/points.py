"""A table of points, stored in the type that it came in and widened to float64 as it is read.

Widening is exact, so the type changes how much memory a table takes, and never a result. Python
reads a table by indexing `Points`. Kernels read it through the functions at the end of this file.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vecinos.engine.search.threads import CELLS_PER_BATCH, batches, run_all
from vecinos.engine.simd.compiler import Bytes, Floats, Pointer, inlined, subroutine
from vecinos.engine.simd.lanes import PANEL, gather, gather_two, store
from vecinos.engine.simd.layout import CACHE_LINE
from vecinos.engine.simd.scalars import as_float32, as_float64, as_int16, at, prefetch

_TYPES = tuple(map(np.dtype, (np.uint8, np.int16, np.float32, np.float64)))
_MIN_CELLS_TO_NARROW = 2**20  # A smaller table saves too little memory to repay the test.

# The form in which kernels take a `Points`: its cells as raw bytes, the size of a cell in bytes,
# the number of stored columns, and `inverse_lengths`. So one compiled kernel serves every type.
Stored = tuple[Bytes, int, int, Floats]


def storage_type(dtype: np.dtype) -> np.dtype:
    """Return the narrowest type that kernels can read and that holds every value of `dtype`."""
    return next((kind for kind in _TYPES if np.can_cast(dtype, kind)), _TYPES[-1])


def narrower_types(table: np.ndarray) -> tuple[np.dtype, ...]:
    """Return the narrower storage types that are worth trying for a table, narrowest first.

    Pixels, counts and ratings often come as floats or as int64, though they fit in a byte or two.
    """
    current = _TYPES.index(storage_type(table.dtype))
    return _TYPES[:current] if table.size >= _MIN_CELLS_TO_NARROW else ()


def widened(cells: np.ndarray) -> np.ndarray:
    return cells.astype(np.float64, copy=False)


@dataclass(frozen=True, eq=False)
class Points:
    """Rows of coordinates. Indexing gives them in float64, whatever type they are stored in.

    Attributes
    ----------
    cells : a C-ordered table of a `storage_type`.
    inverse_lengths : empty, except for the cosine distance, which keeps its rows unnormalised to
        save a copy. A point is then its row times this factor, followed by one more coordinate,
        which is 1 for a row of zeros and 0 for any other.
    """

    cells: np.ndarray
    inverse_lengths: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def width(self) -> int:
        return self.cells.shape[1] + bool(len(self.inverse_lengths))

    @property
    def stored(self) -> Stored:
        cells = self.cells
        return cells.ravel().view(np.uint8), cells.itemsize, cells.shape[1], self.inverse_lengths

    def take(self, rows: np.ndarray, threads: int = 1) -> "Points":
        (_, width), lengths = self.cells.shape, self.inverse_lengths
        cells = np.empty((len(rows), width), self.cells.dtype)

        def copy(part: slice) -> None:
            # In the default mode, NumPy would fill a second array and then copy that.
            self.cells.take(rows[part], axis=0, out=cells[part], mode="wrap")

        run_all(copy, batches(len(rows), width, 2 * CELLS_PER_BATCH), threads)
        return Points(cells, lengths[rows] if len(lengths) else lengths)

    def __getitem__(self, rows: Any) -> np.ndarray:
        cells = self.cells[rows] if isinstance(rows, slice) else self.cells.take(rows, axis=0)
        if not len(self.inverse_lengths):
            return widened(cells)
        factors = self.inverse_lengths[rows, None]
        return np.hstack([cells * factors, factors == 0])


@inlined
def width_of(points: Stored) -> int:
    _, _, columns, inverse_lengths = points
    return columns + (len(inverse_lengths) > 0)


@inlined
def is_float64(points: Stored) -> bool:
    """Return whether the stored cells are the points themselves, and so can be read in place."""
    _, cell_bytes, _, inverse_lengths = points
    return cell_bytes == 8 and len(inverse_lengths) == 0


@inlined
def prefetch_row(points: Stored, row: int, max_bytes: int) -> None:
    """Start loading the first `max_bytes` of a point into the processor's cache."""
    cells, cell_bytes, columns, _ = points
    size = cell_bytes * columns
    for offset in range(0, min(size, max_bytes), CACHE_LINE):
        prefetch(at(cells, row * size + offset))
    prefetch(at(cells, row * size + min(size, max_bytes) - 1))


@inlined
def read_cell(points: Stored, row: int, column: int) -> float:
    """Return one coordinate of a point, in float64."""
    cells, cell_bytes, columns, inverse_lengths = points
    factor = at(inverse_lengths, row)[0] if len(inverse_lengths) else 1.0
    if column == columns:
        return 0.0 if factor else 1.0
    cell = at(cells, (row * columns + column) * cell_bytes)
    if cell_bytes == 8:
        return as_float64(cell)[0] * factor
    if cell_bytes == 4:
        return as_float32(cell)[0] * factor
    return as_int16(cell)[0] * factor if cell_bytes == 2 else cell[0] * factor


@inlined
def widen_row(points: Stored, row: int, out: Pointer, count: int) -> None:
    """Write a point to `out` in float64, or at least its first `count` coordinates."""
    cells, cell_bytes, columns, inverse_lengths = points
    first, factor = at(cells, row * columns * cell_bytes), 1.0
    if len(inverse_lengths):
        factor = at(inverse_lengths, row)[0]
        out[columns] = factor == 0
    _widen(first, cell_bytes, factor, out, min(count, columns))


@subroutine
def _widen(first: Pointer, cell_bytes: int, factor: float, out: Pointer, count: int) -> None:
    """These arguments fit in registers, while passing `Stored` costs as much as a narrow row."""
    if cell_bytes == 8:
        for j in range(count):
            out[j] = as_float64(first)[j] * factor
    elif cell_bytes == 4:
        for j in range(count):
            out[j] = as_float32(first)[j] * factor
    elif cell_bytes == 2:
        for j in range(count):
            out[j] = as_int16(first)[j] * factor
    else:
        for j in range(count):
            out[j] = first[j] * factor


@inlined
def read_row(points: Stored, row: int, scratch: Pointer) -> Pointer:
    """Return a pointer to a point in float64: in place if possible, or else in `scratch`."""
    cells, _, columns, _ = points
    if is_float64(points):
        return at(as_float64(cells), row * columns)
    widen_row(points, np.int64(row), scratch, columns)
    return scratch


@subroutine
def read_panel(
    points: Stored, rows: Pointer, count: int, panel: Pointer, scratch: Pointer, offsets: Pointer
) -> None:
    """Copy the `count` points numbered in `rows` into `panel`, column by column.

    Unused lanes repeat the first point. `scratch` must be as large as the panel, and `offsets`
    must have an element for each lane.
    """
    cells, _, _, _ = points
    width, in_place = width_of(points), is_float64(points)
    for lane in range(count):
        offsets[lane] = (rows[lane] if in_place else lane) * width
        if not in_place:
            widen_row(points, np.int64(rows[lane]), at(scratch, lane * width), width)
    for lane in range(count, PANEL):
        offsets[lane] = offsets[0]
    source = as_float64(cells) if in_place else scratch
    for j in range(0, width - 1, 2):
        gather_two(at(source, j), offsets, at(panel, j * PANEL))
    if width % 2:
        store(at(panel, (width - 1) * PANEL), gather(at(source, width - 1), offsets))
