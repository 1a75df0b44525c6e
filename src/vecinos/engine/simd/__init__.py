"""Explicit SIMD for Numba kernels, and how those kernels are compiled and cached.

LLVM does not reliably vectorise a distance loop by itself, so the kernels say what each vector
register holds. Each lane works on a different point, and no sum for a result is taken across lanes.

    compiler         the decorators `kernel`, `subroutine` and `inlined`, and the argument types
    scalars          pointers and bit operations
    lanes            float64 vectors, which hold one column of a panel of points
    tiles            int16 and int32 vectors, which hold two queries' scores against a strip
    products         float32 vectors, which hold a tile of a matrix product
    layout           NumPy functions that arrange arrays for those vectors
    vector           the Numba type behind lanes and tiles, and how operations are defined on it
    numba_internals  everything that depends on private parts of Numba

Functions in these modules whose first parameter is `builder` run at compile time, and emit LLVM
instructions. A kernel calls them without that argument: `load(pointer)`.
"""
