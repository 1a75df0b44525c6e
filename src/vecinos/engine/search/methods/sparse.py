"""Exact search of sparse rows, which are never made dense.

An inverted index lists the rows that have a value in each column. A query walks the lists of its
own columns, and adds up what it shares with every row. A reduced distance is then

    the query's norm + the row's norm - 2 * shared

where the norms are squared and `shared` is the dot product, or for Manhattan the overlap. That
difference loses digits where it is far less than the norms. There it serves only as a lower bound,
and the two rows are measured cell by cell.

The commands do not import this module, so they do not wait for its kernel to compile.
"""

from typing import Any, NamedTuple

import numpy as np

from vecinos.engine.search.candidates import LARGEST_REDUCED
from vecinos.engine.search.radius import RowLists
from vecinos.engine.search.threads import query_chunks, run_all
from vecinos.engine.simd.compiler import (
    Floats,
    FloatTable,
    Ints,
    Longs,
    Pointer,
    inlined,
    kernel,
    subroutine,
)
from vecinos.engine.simd.scalars import at

SPARSE_METRICS = "cosine", "euclidean", "manhattan"
Matrix = Any  # a CSR matrix or array of SciPy's
# Rows or columns as the kernel takes them: where each starts, its cells' positions, their values.
Compressed = tuple[Longs, Ints, Floats]

_TRUSTED = 2.0**-10  # a difference that is this share of the norms has lost at most 10 bits
_COMMON = 1 / 3  # a column that this share of the rows have is faster to add whole, with its zeros
_BLOCK = 64  # rows that are ruled out by one test
_LEAST_ROOM = 2**16  # for the neighbours of a chunk of a radius search


class _Rows(NamedTuple):
    cells: Compressed
    norms: np.ndarray


class SparseIndex:
    """As `nearest_rows` and `rows_within`, for a metric of `SPARSE_METRICS`.

    Under the cosine distance, a row of zeros is at distance 1 from every row.
    """

    def __init__(self, matrix: Matrix, metric: str) -> None:
        self.metric = metric
        prepared = self._prepared(matrix)
        by_column = prepared.tocsc()
        self.rows, self.columns = self._rows(prepared), _compressed(by_column)
        is_common = np.diff(by_column.indptr) > _COMMON * matrix.shape[0]
        self.common = by_column[:, np.flatnonzero(is_common)].T.toarray(order="C")
        # For each column, its line of `common`, or -1.
        self.common_lines = np.where(is_common, np.cumsum(is_common, dtype=np.int32) - 1, -1)

    def nearest(self, queries: Matrix, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """Distances and rows, in order of (distance, row)."""
        asked = self._asked(queries)
        shape = len(asked.norms), k
        reduced, rows = np.empty(shape), np.empty(shape, np.int64)

        def fill(part: slice) -> None:
            limits, out = np.full(part.stop - part.start, np.inf), (reduced[part], rows[part])
            self._search(asked, part.start, limits, k, out[0].ravel(), out[1].ravel())

        run_all(fill, self._chunks(asked, k, threads), threads)
        return self._from_reduced(reduced), rows

    def within(
        self, queries: Matrix | None, radii: np.ndarray, threads: int, by_distance: bool
    ) -> RowLists:
        """With no queries, each row's neighbours among the others."""
        asked, lists = self._asked(queries), RowLists(len(radii), by_distance)
        with np.errstate(over="ignore"):
            limits = np.nextafter(self._to_reduced(radii * (1 + 1e-9)), np.inf)

        def fill(part: slice) -> None:
            first, room = part.start, len(self.rows.norms) + _LEAST_ROOM
            reduced, rows = np.empty(room), np.empty(room, np.int64)
            while first < part.stop:
                lengths = self._search(asked, first, limits[first : part.stop], 0, reduced, rows)
                queried = np.repeat(np.arange(len(lengths)), lengths)
                distances = self._from_reduced(reduced[: len(queried)])
                inside = np.flatnonzero(distances <= radii[first + queried])
                lengths = np.bincount(queried[inside], minlength=len(lengths))
                lists.put(first + np.arange(len(lengths)), lengths, distances[inside], rows[inside])
                first += len(lengths)

        run_all(fill, self._chunks(asked, 1, threads), threads)
        return lists

    def _search(
        self, asked: _Rows, first: int, limits: np.ndarray, k: int, *out: np.ndarray
    ) -> np.ndarray:
        """The lengths of the lists that fitted in `out`, from that of query `first` on."""
        lengths, shared = np.empty(len(limits), np.int64), np.zeros(len(self.rows.norms))
        options = k, self.metric == "manhattan", asked is self.rows
        index = *self.rows, self.columns, self.common, self.common_lines
        return lengths[: _search(*index, *asked, first, limits, *options, shared, *out, lengths)]

    def _chunks(self, asked: _Rows, listed: int, threads: int) -> list[slice]:
        starts, columns, count = self.columns[0], asked.cells[1], len(asked.norms)
        some = columns[:: len(columns) // 1000 + 1]
        walked = (starts[some + 1] - starts[some]).sum() * len(columns) / max(len(some), 1)
        cost = walked / count + len(self.rows.norms) / 2 + 100 * listed
        return query_chunks(count, cost, listed, threads)

    def _asked(self, queries: Matrix | None) -> _Rows:
        return self.rows if queries is None else self._rows(self._prepared(queries))

    def _prepared(self, matrix: Matrix) -> Matrix:
        """A copy in float64, with each row's columns in order, and for cosine of length 1."""
        matrix = matrix.astype(np.float64)
        matrix.sum_duplicates()
        if self.metric == "cosine":
            counts = np.diff(matrix.indptr)
            # Dividing by a power of two keeps the squares finite, and changes no digit.
            exponents = np.frexp(_reduce_rows(np.maximum, abs(matrix.data), matrix.indptr))[1]
            if abs(exponents).max() > 300:
                matrix.data = np.ldexp(matrix.data, -np.repeat(exponents, counts))
            lengths = np.sqrt(_reduce_rows(np.add, matrix.data**2, matrix.indptr))
            matrix.data /= np.repeat(np.where(lengths > 0, lengths, 1), counts)
        return matrix

    def _rows(self, matrix: Matrix) -> _Rows:
        if self.metric == "cosine":
            return _Rows(_compressed(matrix), np.ones(matrix.shape[0]))
        with np.errstate(over="ignore"):
            terms = abs(matrix.data) if self.metric == "manhattan" else matrix.data**2
            return _Rows(_compressed(matrix), _reduce_rows(np.add, terms, matrix.indptr))

    def _from_reduced(self, reduced: np.ndarray) -> np.ndarray:
        if self.metric == "cosine":
            return np.minimum(reduced / 2, 2)
        return np.sqrt(reduced) if self.metric == "euclidean" else reduced

    def _to_reduced(self, distances: np.ndarray) -> np.ndarray:
        if self.metric == "cosine":
            return 2 * distances
        return distances**2 if self.metric == "euclidean" else distances


def _compressed(matrix: Matrix) -> Compressed:
    positions = np.ascontiguousarray(matrix.indices, np.int32)
    return matrix.indptr.astype(np.int64), positions, np.ascontiguousarray(matrix.data)


def _reduce_rows(operation: np.ufunc, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """0 for a row with no values."""
    results, filled = np.zeros(len(starts) - 1), np.flatnonzero(starts[1:] > starts[:-1])
    results[filled] = operation.reduceat(values, starts[filled])
    return results


@inlined
def _shared(x: float, y: float, is_manhattan: bool) -> float:
    if not is_manhattan:
        return x * y
    along = x if y > 0 else -x
    overlap = along if along < abs(y) else abs(y)
    return overlap if overlap > 0 else 0.0


@subroutine
def _measure(rows: Compressed, row: int, queries: Compressed, q: int, is_manhattan: bool) -> float:
    """The reduced distance, from a walk along both rows."""
    (starts, columns, values), (own_starts, own_columns, own_values) = rows, queries
    i, end, j, own_end, total = starts[row], starts[row + 1], own_starts[q], own_starts[q + 1], 0.0
    while i < end or j < own_end:
        in_row = j == own_end or (i < end and columns[i] <= own_columns[j])
        in_query = i == end or (j < own_end and own_columns[j] <= columns[i])
        gap = (values[i] if in_row else 0.0) - (own_values[j] if in_query else 0.0)
        total += abs(gap) if is_manhattan else gap * gap
        i, j = i + in_row, j + in_query
    return total


@subroutine
def _replace_farthest(reduced: Pointer, rows: Pointer, size: int, value: float, row: int) -> None:
    """In a heap whose top is the greatest (reduced distance, row)."""
    place, child = 0, 1
    while child < size:
        if child + 1 < size and (reduced[child + 1], rows[child + 1]) > (
            reduced[child],
            rows[child],
        ):
            child += 1
        if (reduced[child], rows[child]) <= (value, row):
            break
        reduced[place], rows[place] = reduced[child], rows[child]
        place, child = child, 2 * child + 1
    reduced[place], rows[place] = value, row


@kernel
def _search(
    rows: Compressed,
    all_norms: Floats,
    columns: Compressed,
    common: FloatTable,
    common_lines: Ints,
    queries: Compressed,
    query_norms: Floats,
    first: int,
    limits: Floats,
    k: int,
    is_manhattan: bool,
    leaves_own_row_out: bool,
    all_shared: Floats,
    out_reduced: Floats,
    out_rows: Longs,
    out_lengths: Longs,
) -> int:
    """List each query's k nearest rows, or with a k of 0 all that are below its limit.

    It stops where the next list might not fit, and returns how many queries it has done.
    `all_shared` starts as zeros, and is left so.
    """
    n_rows, used, norms, shared = len(all_norms), 0, at(all_norms, 0), at(all_shared, 0)
    starts, query_columns, query_values = queries
    column_starts, column_rows, column_values = columns
    for done in range(len(limits)):
        if used + (k or n_rows) > len(out_rows):
            return done
        q, limit, length = first + done, limits[done], k
        reduced, found, own_norm = at(out_reduced, used), at(out_rows, used), query_norms[q]
        for i in range(k):
            reduced[i], found[i] = np.inf, 0
        for i in range(starts[q], starts[q + 1]):
            column, cell = query_columns[i], query_values[i]
            if common_lines[column] >= 0:
                values = at(common, common_lines[column] * n_rows)
                for j in range(n_rows):
                    shared[j] += _shared(values[j], cell, is_manhattan)
            else:
                start = column_starts[column]
                having, values = at(column_rows, start), at(column_values, start)
                for j in range(column_starts[column + 1] - start):
                    shared[having[j]] += _shared(values[j], cell, is_manhattan)
        # Rounding cannot take more than the rest off the sum of the norms.
        kept = 1 - 2.0**-50 * (starts[q + 1] - starts[q] + 64)
        for block in range(0, n_rows, _BLOCK):
            count, n_far = min(_BLOCK, n_rows - block), 0
            some_norms, some_shared = at(norms, block), at(shared, block)
            for i in range(count):
                n_far += (some_norms[i] + own_norm) * kept - 2 * some_shared[i] >= limit
            for i in range(count if n_far < count and limit > 0 else 0):
                both, twice, row = some_norms[i] + own_norm, 2 * some_shared[i], block + i
                if both * kept - twice >= limit or (leaves_own_row_out and row == q):
                    continue
                value = both - twice
                if not both * _TRUSTED <= value < LARGEST_REDUCED:
                    value = min(_measure(rows, row, queries, q, is_manhattan), LARGEST_REDUCED)
                if value < limit and k:
                    _replace_farthest(reduced, found, k, value, row)
                    limit = reduced[0]
                elif value < limit:
                    reduced[length], found[length] = value, row
                    length += 1
            for i in range(count):
                some_shared[i] = 0.0
        for size in range(k - 1, 0, -1):  # a heap sort
            value, row = reduced[size], found[size]
            reduced[size], found[size] = reduced[0], found[0]
            _replace_farthest(reduced, found, size, value, row)
        at(out_lengths, done)[0], used = length, used + length
    return len(limits)
