"""Exact search of sparse rows, which are never made dense.

An inverted index lists the rows that have a value in each column. A query walks the lists of its
own columns, and adds up what it shares with every row. A reduced distance is then

    the query's norm + the row's norm - 2 * shared

For the Euclidean and cosine distances the norms are squared, and `shared` is the dot product. For
Manhattan, `shared` is the overlap: the sum of the smaller magnitudes of cells with the same sign.
The subtraction loses digits where its result is far less than the norms. There it serves only as a
lower bound, and the two rows are measured cell by cell.

The commands do not import this module, so they do not wait for its kernel to compile.
"""

from typing import Any, NamedTuple

import numpy as np

from vecinos.engine.search.candidates import LARGEST_REDUCED
from vecinos.engine.search.nearest import RowLists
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
# The kernel takes a CSR or CSC matrix as SciPy's three arrays: indptr, indices and data.
Compressed = tuple[Longs, Ints, Floats]

# A reduced distance that is at least this fraction of the norms has lost at most 10 bits.
_MIN_ACCURATE_FRACTION = 2.0**-10
# A column that is nonzero in more than this fraction of the rows is faster to add as a dense array.
_MAX_SPARSE_DENSITY = 1 / 3
_ROWS_PER_BLOCK = 64  # One vectorised loop tests this many rows, and usually rules them all out.
_EXTRA_CAPACITY = 2**16  # A radius search's output holds the longest possible list, and this many.


class _Rows(NamedTuple):
    cells: Compressed
    norms: np.ndarray


class SparseIndex:
    """An inverted index, for the nearest rows or those within a radius under `SPARSE_METRICS`.

    Under the cosine distance, a row of zeros is at distance 1 from every row.
    """

    def __init__(self, matrix: Matrix, metric: str) -> None:
        self.metric = metric
        prepared = self._prepared(matrix)
        by_column = prepared.tocsc()
        self.rows, self.columns = self._rows(prepared), _compressed(by_column)
        is_dense = np.diff(by_column.indptr) > _MAX_SPARSE_DENSITY * matrix.shape[0]
        self.dense_columns = by_column[:, np.flatnonzero(is_dense)].T.toarray(order="C")
        # This gives each column's position in `dense_columns`, or -1 if it is not there.
        self.dense_positions = np.where(is_dense, np.cumsum(is_dense, dtype=np.int32) - 1, -1)

    def nearest(self, queries: Matrix, k: int, threads: int) -> tuple[np.ndarray, ...]:
        """Return the distances and numbers of the k nearest rows, ordered by (distance, row)."""
        query_rows = self._query_rows(queries)
        shape = len(query_rows.norms), k
        reduced, rows = np.empty(shape), np.empty(shape, np.int64)

        def fill(part: slice) -> None:
            limits, out = np.full(part.stop - part.start, np.inf), (reduced[part], rows[part])
            self._search(query_rows, part.start, limits, k, out[0].ravel(), out[1].ravel())

        run_all(fill, self._chunks(query_rows, k, threads), threads)
        return self._from_reduced(reduced), rows

    def within(
        self, queries: Matrix | None, radii: np.ndarray, threads: int, by_distance: bool
    ) -> RowLists:
        """Return the rows within each radius. With no queries, each row searches the others."""
        query_rows, lists = self._query_rows(queries), RowLists(len(radii), by_distance)
        with np.errstate(over="ignore"):
            limits = np.nextafter(self._to_reduced(radii * (1 + 1e-9)), np.inf)

        def fill(part: slice) -> None:
            first, capacity = part.start, len(self.rows.norms) + _EXTRA_CAPACITY
            reduced, rows = np.empty(capacity), np.empty(capacity, np.int64)
            while first < part.stop:
                remaining = limits[first : part.stop]
                lengths = self._search(query_rows, first, remaining, 0, reduced, rows)
                queried = np.repeat(np.arange(len(lengths)), lengths)
                distances = self._from_reduced(reduced[: len(queried)])
                inside = np.flatnonzero(distances <= radii[first + queried])
                lengths = np.bincount(queried[inside], minlength=len(lengths))
                lists.put(first + np.arange(len(lengths)), lengths, distances[inside], rows[inside])
                first += len(lengths)

        run_all(fill, self._chunks(query_rows, 1, threads), threads)
        return lists

    def _search(
        self, query_rows: _Rows, first: int, limits: np.ndarray, k: int, *out: np.ndarray
    ) -> np.ndarray:
        """Search from query `first` until `out` is full, and return the lists' lengths."""
        lengths, shared = np.empty(len(limits), np.int64), np.zeros(len(self.rows.norms))
        options = k, self.metric == "manhattan", query_rows is self.rows
        index = *self.rows, self.columns, self.dense_columns, self.dense_positions
        n_done = _search(*index, *query_rows, first, limits, *options, shared, *out, lengths)
        return lengths[:n_done]

    def _chunks(self, query_rows: _Rows, listed: int, threads: int) -> list[slice]:
        """Split the queries among threads, by a sampled estimate of the entries that they walk."""
        starts, columns, count = self.columns[0], query_rows.cells[1], len(query_rows.norms)
        some = columns[:: len(columns) // 1000 + 1]
        walked = (starts[some + 1] - starts[some]).sum() * len(columns) / max(len(some), 1)
        cost = walked / count + len(self.rows.norms) / 2 + 100 * listed
        return query_chunks(count, cost, listed, threads)

    def _query_rows(self, queries: Matrix | None) -> _Rows:
        return self.rows if queries is None else self._rows(self._prepared(queries))

    def _prepared(self, matrix: Matrix) -> Matrix:
        """Return a float64 copy with sorted indices, and with unit rows for the cosine distance."""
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
    """Reduce each row's stored values with `operation`. A row with none gives 0."""
    results, filled = np.zeros(len(starts) - 1), np.flatnonzero(starts[1:] > starts[:-1])
    results[filled] = operation.reduceat(values, starts[filled])
    return results


@inlined
def _shared(x: float, y: float, is_manhattan: bool) -> float:
    """Return what two cells add to `shared`: their product, or for Manhattan their overlap."""
    if not is_manhattan:
        return x * y
    along = x if y > 0 else -x
    overlap = along if along < abs(y) else abs(y)
    return overlap if overlap > 0 else 0.0


@subroutine
def _measure(rows: Compressed, row: int, queries: Compressed, q: int, is_manhattan: bool) -> float:
    """Return the reduced distance of a row and a query, by merging their sorted cells."""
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
    """Replace the top of a max-heap of (reduced distance, row), and sift the new entry down."""
    place, child = 0, 1
    while child < size:
        right = child + 1
        if right < size and (reduced[right], rows[right]) > (reduced[child], rows[child]):
            child = right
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
    dense_columns: FloatTable,
    dense_positions: Ints,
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
            if dense_positions[column] >= 0:
                values = at(dense_columns, dense_positions[column] * n_rows)
                for j in range(n_rows):
                    shared[j] += _shared(values[j], cell, is_manhattan)
            else:
                start = column_starts[column]
                rows_of_column, values = at(column_rows, start), at(column_values, start)
                for j in range(column_starts[column + 1] - start):
                    shared[rows_of_column[j]] += _shared(values[j], cell, is_manhattan)
        # Shrinking the norms by this margin covers all rounding, so no near row is ruled out.
        margin = 1 - 2.0**-50 * (starts[q + 1] - starts[q] + 64)
        for block in range(0, n_rows, _ROWS_PER_BLOCK):
            count, n_far = min(_ROWS_PER_BLOCK, n_rows - block), 0
            some_norms, some_shared = at(norms, block), at(shared, block)
            for i in range(count):
                n_far += (some_norms[i] + own_norm) * margin - 2 * some_shared[i] >= limit
            for i in range(count if n_far < count and limit > 0 else 0):
                norm_sum, twice, row = some_norms[i] + own_norm, 2 * some_shared[i], block + i
                if norm_sum * margin - twice >= limit or (leaves_own_row_out and row == q):
                    continue
                value = norm_sum - twice
                if not norm_sum * _MIN_ACCURATE_FRACTION <= value < LARGEST_REDUCED:
                    value = min(_measure(rows, row, queries, q, is_manhattan), LARGEST_REDUCED)
                if value < limit and k:
                    _replace_farthest(reduced, found, k, value, row)
                    limit = reduced[0]
                elif value < limit:
                    reduced[length], found[length] = value, row
                    length += 1
            for i in range(count):
                some_shared[i] = 0.0
        for size in range(k - 1, 0, -1):  # Sort the heap, nearest first.
            value, row = reduced[size], found[size]
            reduced[size], found[size] = reduced[0], found[0]
            _replace_farthest(reduced, found, size, value, row)
        at(out_lengths, done)[0], used = length, used + length
    return len(limits)
